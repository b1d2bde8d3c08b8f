"""A stand-in for the part of CuPy that cismo uses. It runs the same CUDA source through g++.

Like CuPy, it refuses to mix host and device arrays, and leaves `empty` arrays dirty.
"""

import ctypes
import re
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np

LARGEST_ARRAY = 1 << 40
_one_launch = threading.Lock()  # the header's state is global


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, data):
        self._data = np.asarray(data)
        if self._data.nbytes > LARGEST_ARRAY:
            raise MemoryError  # as CuPy's OutOfMemoryError is

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return _lift(getattr(ufunc, method))(*inputs, **kwargs)

    def __getattr__(self, name):
        if name in ("shape", "dtype", "flags", "nbytes", "size", "ndim"):
            return getattr(self._data, name)
        if name in ("astype", "reshape", "ravel", "sum", "max", "copy"):
            return _lift(getattr(self._data, name))
        raise AttributeError(name)

    def __getitem__(self, key):
        return ndarray(self._data[_unwrap(key)])

    def __setitem__(self, key, value):
        self._data[_unwrap(key)] = _unwrap(value)

    def __len__(self):
        return len(self._data)

    def __int__(self):
        return int(self._data)

    def __bool__(self):
        return bool(self._data)


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("A host array was mixed with device arrays.")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    return value._data if isinstance(value, ndarray) else value


def _lift(function):
    return lambda *args, **kwargs: ndarray(function(*_unwrap(args), **{k: _unwrap(v) for k, v in kwargs.items()}))


zeros, sort, concatenate, searchsorted, maximum, flatnonzero, cumsum = map(
    _lift, (np.zeros, np.sort, np.concatenate, np.searchsorted, np.maximum, np.flatnonzero, np.cumsum)
)


def empty(shape, dtype):
    return ndarray(np.full(shape, 91, dtype))


def asarray(array):
    return ndarray(np.array(array))


def asnumpy(array):
    return array._data.copy()


class RawModule:
    def __init__(self, code, options):
        entry = 'extern "C" void run_{0}(U x, U y, U n, void** a) {{ launch({0}, {{x, y, 1}}, n, a); }}'
        names = re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)", code)
        contraction = "off" if "--fmad=false" in options else "fast"
        header = Path(__file__).with_name("host_cuda.h")
        flags = ["-std=c++20", "-O2", f"-ffp-contract={contraction}", "-fcf-protection=none", "-shared", "-fPIC"]
        with tempfile.TemporaryDirectory() as folder:
            command = ["g++", *flags, "-include", header, "-xc++", "-", "-o", f"{folder}/kernels.so"]
            subprocess.run(command, input="\n".join([code, *map(entry.format, names)]), text=True, check=True)
            self._library = ctypes.CDLL(f"{folder}/kernels.so")

    def get_function(self, name):
        def launch(grid, block, arguments):
            x, y = (*grid, 1)[:2]
            if not (0 < x < 2**31 and 0 < y < 2**16 and 0 < block[0] <= 1024):
                raise ValueError(f"CUDA would refuse the grid {grid} of blocks {block}")
            values = [np.array(a._data.ctypes.data if isinstance(a, ndarray) else a) for a in arguments]
            pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            with _one_launch:
                getattr(self._library, f"run_{name}")(x, y, block[0], pointers)

        return launch
