"""What alleles do to sites and to a model's prediction."""
