"""A pytest plugin. CuPy's memory pool would hide an overrun from one array into the next."""

import cupy

cupy.cuda.set_allocator(None)
