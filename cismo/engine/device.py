"""Where arrays live and kernels run."""

import logging
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError

log = logging.getLogger(__name__)
Item = TypeVar("Item")
DeviceArray = Any  # NumPy's on the CPU, CuPy's on the GPU

COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")
THREADS = 256
NO_DRIVER, NO_CARD = "this machine has no NVIDIA driver", "CUDA sees no card here"
C_TYPES = {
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
_first_use = defaultdict[object, Any](threading.Lock)  # threads that ask at once share one probe and one warning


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
    """One card. `number` is CUDA's for it; `name` is "gpu" for the first that works, then "gpu:1" and so on."""

    def __init__(self, cupy: Any, number: int = 0, name: str = "gpu") -> None:
        self.xp, self.number, self.name = cupy, number, name
        self._modules: dict[str, Any] = {}
        self._kernels: dict[tuple[str, str], Any] = {}
        self._loading = threading.Lock()

    def put(self, array: Array) -> DeviceArray:
        return self.xp.asarray(np.ascontiguousarray(array))

    def get(self, array: DeviceArray) -> Array:
        return self.xp.asnumpy(array)

    def make_current(self) -> None:
        """For the calling thread, whose new arrays and launches then go to this card."""
        self.xp.cuda.Device(self.number).use()

    def give_back(self, spared_share: float = 0) -> None:
        """Leave to other programs the memory that CuPy holds unused, if it is more than that share of the card's."""
        pool = self.xp.get_default_memory_pool()
        if pool.free_bytes() > spared_share * self._n_bytes:
            pool.free_all_blocks()

    @cached_property
    def _n_bytes(self) -> int:
        return self.xp.cuda.Device(self.number).mem_info[1]

    def launch(self, file: str, name: str, grid: tuple[int, ...], *arguments: Any, threads: int = THREADS) -> None:
        """Run a kernel. CuPy checks no arguments, so they are held to the kernel's C signature here."""
        checked = []
        for (parameter, dtype, is_pointer), value in zip(_parameters(file, name), arguments, strict=True):
            if not is_pointer:
                checked.append(_as_scalar(dtype, value))
            elif self._holds(value) and value.dtype == dtype and value.flags.c_contiguous:
                checked.append(value)
            else:
                raise TypeError(f"{name}: {parameter} must be a contiguous {dtype.__name__} array on this GPU")
        if 0 in grid:
            return
        self._kernel(file, name)(tuple(map(int, grid)), (threads,), tuple(checked))

    def _holds(self, array: Any) -> bool:
        return isinstance(array, self.xp.ndarray) and (array.data.device_id == self.number or not array.size)

    def _kernel(self, file: str, name: str) -> Any:
        if (file, name) not in self._kernels:
            with self._loading:  # so that threads do not all compile the same file
                if file not in self._modules:
                    self._modules[file] = self.xp.RawModule(code=cuda_source(file), options=COMPILE_OPTIONS)
                self._kernels[file, name] = self._modules[file].get_function(name)
        return self._kernels[file, name]


Device = Cpu | Gpu


def _as_scalar(dtype: Any, value: Any) -> Any:
    """A large card holds arrays whose length no int does. They are split, or go to the CPU, as if too large."""
    try:
        return dtype(value.item() if isinstance(value, np.generic) else value)
    except OverflowError as error:
        raise MemoryError(str(error)) from error


def blocks(n_threads: int, per_block: int = THREADS) -> int:
    return -(-int(n_threads) // per_block)


@cache
def cuda_source(file: str) -> str:
    """A file under `engine/`, or CUDA text, made whole, so that CuPy's cache sees a change to anything that it uses.

    `#include "file"` pastes in another file. `#from module import A, B` defines Python's constants as macros.
    """
    text = file if "\n" in file else files("cismo.engine").joinpath(file).read_text()
    text = re.sub(r"^#from (\S+) import (.+)$", _definitions, text, flags=re.MULTILINE)
    return re.sub(r'^#include "(.+)"$', lambda match: cuda_source(match[1]), text, flags=re.MULTILINE)


def _definitions(directive: re.Match[str]) -> str:
    module = import_module(directive[1])
    return "\n".join(f"#define {name} ({_literal(getattr(module, name))})" for name in directive[2].split(", "))


def _literal(value: int | float | np.float32) -> str:
    """The same value in C, of the same width. Floats are written in hexadecimal, which is exact."""
    if isinstance(value, np.float32):
        return f"{float(value).hex()}f"
    if isinstance(value, float):
        return value.hex()
    return f"{value:d}" if abs(value) < 2**31 else f"{value:d}ll"


@cache
def _parameters(file: str, name: str) -> list[tuple[str, Any, bool]]:
    (declared,) = re.findall(rf"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?{name}\(([^)]*)\)", cuda_source(file))
    parameters = []
    for declaration in declared.split(","):
        *words, parameter = (word for word in re.findall(r"\w+", declaration) if word not in ("const", "__restrict__"))
        parameters.append((parameter, C_TYPES[" ".join(words)], "*" in declaration))
    return parameters


def has_cupy() -> bool:
    return find_spec("cupy") is not None


@cache
def count_gpus() -> int | str:
    """How many this process sees, none without CuPy; or else the reason why they cannot be counted."""
    try:
        if not has_cupy():
            return 0
        runtime = import_module("cupy").cuda.runtime
        return runtime.getDeviceCount() if runtime.driverGetVersion() else NO_DRIVER
    except Exception as error:  # a missing library and the driver each raise their own kind
        return NO_CARD if "cudaErrorNoDevice" in str(error) else cuda_words(error)


@cache
def _probe(number: int, name: str) -> Gpu | str:
    """Counting devices is not enough: one that is busy, or too old for the installed CUDA, is listed all the same."""
    try:
        gpu = Gpu(import_module("cupy"), number, name)
        gpu.make_current()
        numbers = gpu.put(np.zeros(THREADS, np.int32))
        gpu.launch("probe.cu", "number_threads", (1,), numbers)
        is_right = np.array_equal(gpu.get(numbers), np.arange(THREADS))
    except Exception as error:  # the driver and the compiler each raise their own kind
        return cuda_words(error)
    return gpu if is_right else "a test kernel gave a wrong answer"


def probed_gpus() -> Iterator[Gpu | str]:
    """Each visible GPU once it has run a kernel, or else why it cannot. None starts before it is reached."""
    with _first_use["count"]:
        count, n_usable = count_gpus(), 0
    if isinstance(count, str):
        yield count
        return
    for number in range(count):
        with _first_use[number]:
            found = _probe(number, f"gpu:{n_usable}" if n_usable else "gpu")
        n_usable += isinstance(found, Gpu)
        yield found


def find_gpu(place: int = 0) -> Gpu | None:
    """The usable GPU at this place, counting round and round. It becomes the calling thread's."""
    usable = list(islice((found for found in probed_gpus() if isinstance(found, Gpu)), place + 1))
    if not usable:
        return None
    gpu = usable[place % len(usable)]
    gpu.make_current()
    return gpu


def check_device(name: str) -> None:
    if name not in ("auto", "cpu", "gpu"):
        raise CismoError(f"Unknown device {name!r}: use auto, cpu or gpu.")


def get_device(name: str, threads: int = 1) -> Device:
    kind, _, place = name.partition(":")
    check_device(kind)
    if kind == "cpu":
        return Cpu(threads)
    if gpu := find_gpu(int(place or 0)):
        return gpu
    reason = next((found for found in probed_gpus() if isinstance(found, str)), None)
    do_without_gpu("auto" if is_full(reason) else kind, reason)
    return Cpu(threads)


def do_without_gpu(name: str, reason: str | None) -> None:
    """Stop if the device `name` insists on a GPU, or else say why one is of no use. `reason` is None without CuPy."""
    if name == "gpu":
        cause = reason or "it needs an NVIDIA driver and cismo's cuda12 or cuda13 extra"
        raise CismoError(f"No usable GPU: {cause}. Use --device cpu to run without one.")
    if reason not in (None, NO_DRIVER, NO_CARD):  # one environment often serves nodes with and without cards
        with _first_use["warning"]:
            _warn_once(reason)


@cache
def _warn_once(reason: str) -> None:
    log.warning("Using the CPU, because the GPU cannot be used: %s.", reason)


def is_cuda_fault(error: BaseException) -> bool:
    """By name, so that CuPy need not be imported. Its sort reports CUDA's errors as plain RuntimeErrors."""
    if type(error).__name__ in ("CUDARuntimeError", "CUDADriverError", "NVRTCError", "CompileException"):
        return True
    return isinstance(error, RuntimeError) and "cudaError" in str(error)


def is_full(words: str | None) -> bool:
    """Whether CUDA or CuPy says that a card is out of memory, as when another program shares it. It is still sound."""
    return "out of memory" in str(words).lower()


def cuda_words(error: BaseException) -> str:
    """What the driver, the compiler or CuPy said, on one line."""
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__
