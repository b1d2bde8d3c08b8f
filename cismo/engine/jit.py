"""How the CPU kernels are compiled and cached. All use of numba's private API is in this file."""

import hashlib
import os
import pickle
import re
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

import cismo

Function = TypeVar("Function", bound=Callable[..., Any])
KEPT_DAYS = 30  # compiled code that has not been used for this long is removed
_STARTED = time.time()
PACKAGE = Path(cismo.__file__).parent
# Parsing every file would slow each start. A match within a string does no harm.
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)
_CODE_SETTINGS = ("BOUNDSCHECK", "CPU_FEATURES", "CPU_NAME", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")


@dataclass(frozen=True)
class _KernelFiles:
    """A file for each signature, which appears whole and begins with its checksum, so that no lock is needed.

    With numba's index, two processes that add signatures at once could pair one's entry with the other's code.
    """

    folder: Path
    stem: str

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            expected, _, content = self._path(key).read_bytes().partition(b"\n")
            if expected == _checksum(content).encode():
                return pickle.loads(content)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        content, temporary = dumps(compiled), self.folder / f"{uuid.uuid4().hex}.tmp"
        try:
            temporary.write_bytes(_checksum(content).encode() + b"\n" + content)
            temporary.replace(self._path(key))
        finally:
            temporary.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return self.folder / f"{self.stem}.{_checksum(repr(key).encode())}.nbc"


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class _KernelCache(FunctionCache):
    """numba's own cache notices only edits to a kernel's own file. This one is kept under a `fingerprint`."""

    def __init__(self, function: Callable[..., Any], fingerprint: str) -> None:
        configured = numba.config.CACHE_DIR
        self._root = Path(configured, "cismo") if configured else platformdirs.user_cache_path("cismo") / "numba"
        self._fingerprint = fingerprint
        numba.config.CACHE_DIR = str(self._root / fingerprint)
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = configured
        self._cache_file = _KernelFiles(Path(self.cache_path), self._impl.filename_base)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Where our folder cannot be written, numba turns to __pycache__, which all fingerprints share.
        return super()._index_key(signature, codegen), self._fingerprint

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Before it loads machine code, numba would import its whole compiler. Only its runtime is needed.
        rtsys.initialize(context)
        with suppress(OSError):
            os.utime(self.cache_path)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
        _remove_unused(self._root)


def helper(function: Function) -> Function:
    """A piece of a kernel: inlined, and without reference counting, so it may not allocate."""
    return cast(
        Function, numba.njit(function, forceinline=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
    )


def kernel(function: Function) -> Function:
    """A serial loop that releases the GIL, compiled on first use and cached where a folder is writable.

    It compiles in half the time if its caller makes its arrays and it calls no other kernel.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    files = source_files(function.__module__)
    with suppress(RuntimeError, OSError):
        if files and is_as_imported(files):
            compiled._cache = _KernelCache(function, _fingerprint(files))
    return cast(Function, compiled)


def is_as_imported(files: Iterable[Path]) -> bool:
    """A file that changed under a running program may no longer be the code that was imported from it."""
    return all(file.stat().st_ctime < _STARTED for file in files)


@cache
def source_files(module: str) -> tuple[Path, ...]:
    """The files of one of cismo's modules and of all that it imports from cismo, directly or not."""
    modules = [module]
    for current in modules:
        modules += [name for name in _imported_by(current) if name not in modules]
    return tuple(file for name in modules if (file := _file_of(name)))


@cache
def _file_of(module: str) -> Path | None:
    """Not the top `__init__.py`, which names every module: a kernel could take only the version from it."""
    if not module.startswith("cismo."):
        return None
    stem = PACKAGE.parent.joinpath(*module.split("."))
    return next((file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()), None)


@cache
def _imported_by(module: str) -> list[str]:
    if (file := _file_of(module)) is None:
        return []
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    candidates = []
    for origin, listed in _IMPORT.findall(file.read_text("utf-8")):
        names = re.findall(r"\w[\w.]*", listed)
        if origin:
            parent = resolve_name(origin, package)
            candidates += [parent, *(f"{parent}.{name}" for name in names)]
        else:
            candidates += names
    return [name for name in dict.fromkeys(candidates) if _file_of(name)]


@cache
def _fingerprint(files: tuple[Path, ...]) -> str:
    return _checksum(_toolchain().encode() + b"".join(file.read_bytes() for file in files))


@cache
def _toolchain() -> str:
    """All that shapes machine code besides its source. Nodes with different CPUs may share a home."""
    versions = [sys.version, *(package.__version__ for package in (cismo, numba, llvmlite, np))]
    cpu = [llvmlite.binding.get_host_cpu_name(), get_host_cpu_features()]
    return repr([versions, cpu, [getattr(numba.config, name) for name in _CODE_SETTINGS]])


@cache
def _remove_unused(root: Path) -> None:
    """Once in each process that compiles. A fingerprint's folder holds one for each installation of cismo."""
    oldest = time.time() - KEPT_DAYS * 24 * 3600
    for folder in list(root.glob("[0-9a-f]" * 16 + "/*")):
        with suppress(OSError):
            if folder.stat().st_mtime < oldest:
                shutil.rmtree(folder)
                folder.parent.rmdir()  # fails unless it is now empty
