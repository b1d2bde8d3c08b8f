"""Cutting promoters out of genomes and chromosome alignments."""
