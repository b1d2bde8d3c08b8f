"""How the CPU kernels are compiled and cached."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):
    """Before it loads machine code, numba imports its whole compiler. Only its runtime is needed."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        import filelock

        # Two processes that add different signatures at once could otherwise pair one's index with the other's code.
        with suppress(OSError), filelock.FileLock(Path(self.cache_path, "lock")):
            super().save_overload(signature, result)


def helper(function: Function) -> Function:
    """A piece of a kernel: inlined, and without reference counting, so it may not allocate."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy", _nrt=False))


def kernel(function: Function) -> Function:
    """A serial loop that releases the GIL, compiled on first use and cached where a folder is writable."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    configured = numba.config.CACHE_DIR
    root = Path(configured) if configured else platformdirs.user_cache_path("cismo") / "numba"
    numba.config.CACHE_DIR = str(root / _fingerprint(sys.modules[function.__module__]))
    try:
        with suppress(RuntimeError):
            compiled._cache = _QuickCache(function)
    finally:
        numba.config.CACHE_DIR = configured
    return cast(Function, compiled)


def _fingerprint(module: ModuleType) -> str:
    """numba notices only edits to a kernel's own file, and nodes with different CPUs may share a home."""
    digest = hashlib.sha256(llvmlite.binding.get_host_cpu_name().encode())
    modules = [module]
    for current in modules:
        digest.update(Path(inspect.getfile(current)).read_bytes())
        for value in list(vars(current).values()):
            name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if isinstance(name, str) and name.startswith("cismo.engine.") and sys.modules[name] not in modules:
                modules.append(sys.modules[name])
    return digest.hexdigest()[:16]
