"""Editing DNA as alleles say, and the sites that this makes or breaks."""
