"""Where arrays live and kernels run."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError

Item = TypeVar("Item")
DeviceArray = Any  # NumPy's on the CPU, CuPy's on the GPU

COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")
THREADS = 256
_DTYPES = {
    "unsigned char": np.uint8,
    "short": np.int16,
    "unsigned short": np.uint16,
    "int": np.int32,
    "unsigned": np.uint32,
    "long long": np.int64,
    "unsigned long long": np.uint64,
    "float": np.float32,
    "double": np.float64,
}


class Cpu:
    name = "cpu"
    xp: Any = np

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads

    def put(self, array: Array) -> DeviceArray:
        return np.ascontiguousarray(array)

    def get(self, array: DeviceArray) -> Array:
        return array

    def each(self, function: Callable[[Item], object], items: Iterable[Item]) -> None:
        """Call `function` on every item, in any order."""
        if self.threads == 1:
            list(map(function, items))
            return
        pool = ThreadPoolExecutor(self.threads)
        try:
            list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)


class Gpu:
    name = "gpu"

    def __init__(self, cupy: Any) -> None:
        self.xp = cupy
        self._modules: dict[str, Any] = {}

    def put(self, array: Array) -> DeviceArray:
        return self.xp.asarray(np.ascontiguousarray(array))

    def get(self, array: DeviceArray) -> Array:
        return self.xp.asnumpy(array)

    def launch(self, file: str, name: str, grid: tuple[int, ...], *arguments: Any, threads: int = THREADS) -> None:
        """Run a kernel. CuPy checks no arguments, so they are held to the kernel's C signature here."""
        checked = []
        for (parameter, dtype, is_pointer), value in zip(_parameters(file, name), arguments, strict=True):
            if not is_pointer:
                checked.append(dtype(value.item() if isinstance(value, np.generic) else value))
            elif isinstance(value, self.xp.ndarray) and value.dtype == dtype and value.flags.c_contiguous:
                checked.append(value)
            else:
                raise TypeError(f"{name}: {parameter} must be a contiguous {dtype.__name__} array on the GPU")
        if 0 in grid:
            return
        if file not in self._modules:
            self._modules[file] = self.xp.RawModule(code=cuda_source(file), options=COMPILE_OPTIONS)
        self._modules[file].get_function(name)(tuple(map(int, grid)), (threads,), tuple(checked))


Device = Cpu | Gpu


def blocks(n_threads: int, per_block: int = THREADS) -> int:
    return -(-int(n_threads) // per_block)


@cache
def cuda_source(file: str) -> str:
    """A file under `engine/` with its includes pasted in, so that CuPy's cache sees a change to any of them."""
    text = files("cismo.engine").joinpath(file).read_text()
    return re.sub(r'^#include "(.+)"$', lambda match: cuda_source(match[1]), text, flags=re.MULTILINE)


@cache
def _parameters(file: str, name: str) -> list[tuple[str, Any, bool]]:
    (declared,) = re.findall(rf"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?{name}\(([^)]*)\)", cuda_source(file))
    parameters = []
    for declaration in declared.split(","):
        *words, parameter = (word for word in re.findall(r"\w+", declaration) if word not in ("const", "__restrict__"))
        parameters.append((parameter, _DTYPES[" ".join(words)], "*" in declaration))
    return parameters


@cache
def find_gpu() -> Gpu | None:
    if find_spec("cupy") is None:
        return None
    import cupy

    # The import succeeds without a driver, and is_available() raises for some kinds of missing one.
    try:
        return Gpu(cupy) if cupy.cuda.is_available() else None
    except cupy.cuda.runtime.CUDARuntimeError:
        return None


def get_device(name: str, threads: int = 1) -> Device:
    if name not in ("auto", "cpu", "gpu"):
        raise CismoError(f"Unknown device {name!r}: use auto, cpu or gpu.")
    gpu = None if name == "cpu" else find_gpu()
    if gpu is None and name == "gpu":
        raise CismoError(
            "No usable GPU: it needs an NVIDIA driver and cismo's cuda12 or cuda13 extra. Use --device cpu without one."
        )
    return gpu or Cpu(threads)


def is_cuda_fault(error: BaseException) -> bool:
    return type(error).__name__ in ("CUDARuntimeError", "CUDADriverError")
