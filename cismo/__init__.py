"""Find the DNA motifs, and the combinations of them, that regulate a set of genes."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so that `cismo --help` need not wait for numba, zarr and dask.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
