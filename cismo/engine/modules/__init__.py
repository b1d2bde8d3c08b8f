"""Composite modules (Kel et al. 2006)."""
