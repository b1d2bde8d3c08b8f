"""Slow, obviously right versions of the kernels, straight from docs/methods.md."""
