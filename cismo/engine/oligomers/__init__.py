"""Exhaustive oligomer search."""
