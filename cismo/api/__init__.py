"""The public functions, which `cismo` exports and the command line calls."""
