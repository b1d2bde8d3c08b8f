"""python -m benchmarks [--device gpu] [NAME...]: see docs/benchmarks.md."""
