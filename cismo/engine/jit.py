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
from functools import cache, cached_property
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

import cismo

Function = TypeVar("Function", bound=Callable[..., Any])
KEPT_DAYS = 30  # compiled code that has not been used for this long is removed
_STARTED = time.time()
PACKAGE = Path(cismo.__file__).parent
# Parsing every file would slow each start. A match within a string does no harm.
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)
_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CODE_SETTINGS = ("BOUNDSCHECK", "CPU_FEATURES", "CPU_NAME", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")


def helper(function: Function) -> Function:
    """A piece of a kernel: inlined, and without reference counting.

    So it may neither allocate nor return an array, even within a tuple.
    """
    return cast(Function, _Compiled(function, {}, _OPTIONS | {"forceinline": True, "_nrt": False}))


def kernel(function: Function) -> Function:
    """A serial loop that releases the GIL, compiled on first use and cached where a folder is writable.

    Plain loops compile quickly. Each of NumPy's functions and each array expression adds up to a second to a user's
    first run, and assigning an array to a slice adds more, so leave those to the caller.
    """
    return cast(Function, _Compiled(function, {}, _OPTIONS | {"nogil": True}))


class _Compiled(CPUDispatcher):
    """A function that Python calls. Compiled code calls a copy of it, which becomes part of that code."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, pipeline_class=_Pipeline)
        self._cache = _KernelCache(self.py_func)

    @cached_property
    def _as_part(self) -> Any:
        return CPUDispatcher(self.py_func, {}, self.targetoptions | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        return self._as_part._numba_type_


class _Pipeline(Compiler):
    """Runs under numba's global lock, so only a kernel and its parts get our kind of library."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        codegen = self.state.targetctx.codegen()
        usual, codegen._library_class = codegen._library_class, _Library
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = usual


class _Library(JITCodeLibrary):
    """The LLVM code of one function, which is optimised and made machine code only if Python calls it.

    numba would do both for every helper, and for every `min` and `np.empty`, and then again within the kernel.
    """

    _wrapper = ""  # the function that unpacks Python's arguments

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":
            wrapper = next(function for function in module.functions if not function.is_declaration)
            wrapper.attributes.add("noinline")
            wrapper.attributes.add("optnone")  # it is longer than most kernels, and runs once for each call
            self._wrapper = wrapper.name
        if self._wrapper or module.name != "cfunc_wrapper":
            super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        if self._wrapper:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if not self._wrapper:
            self._set_aside_for_linking()
        super()._finalize_final_module()

    def _set_aside_for_linking(self) -> None:
        """All that is left to load is the variables in which numba notes the functions' Python modules."""
        self._finalized = True
        variables = self._get_module_for_linking().global_variables
        environments = [variable for variable in variables if variable.name.startswith("_ZN08NumbaEnv")]
        for variable in environments:
            variable.linkage = "linkonce_odr"  # dropped if unused, or loading a kernel would import those modules
        self._final_module = _module_of(variable.name for variable in environments)

    def serialize_using_object_code(self) -> Any:
        """A kernel from the cache is never linked into another, so it needs only the name of its entry."""
        return self.name, "object", (self._get_compiled_object(), _module_of([self._wrapper]).as_bitcode())


def _module_of(symbols: Iterable[str]) -> Any:
    return llvmlite.binding.parse_assembly("\n".join(f'@"{name}" = common global i64 0' for name in symbols))


class _KernelCache(NullCache):
    """numba's own cache notices only edits to a kernel's own file. This one goes by all that the kernel imports.

    Each signature has a file, which appears whole and begins with its checksum, so that no lock is needed.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all of numba that machine code needs; its own cache imports the whole compiler
        for path in self._paths(signature):
            with suppress(OSError):
                expected, _, content = path.read_bytes().partition(b"\n")
                if expected == _checksum(content).encode():
                    with suppress(OSError):
                        os.utime(path.parent)
                    return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses within this process
            return
        for path in self._paths(signature):
            with suppress(OSError):
                _write_whole(path, dumps(result._replace(type_annotation=None)._reduce()))
                break
        _remove_unused(_cache_root())

    def _paths(self, signature: Any) -> list[Path]:
        """In the cache's folder, and for want of that beside the source."""
        function = self._function
        with suppress(OSError):
            if (files := source_files(function.__module__)) and not function.__closure__:
                fingerprint = _fingerprint(files)
                key = repr([fingerprint, function.__module__, function.__qualname__, signature])
                name = f"{function.__name__}.{_checksum(key.encode())}.nbc"
                folders = _cache_root() / fingerprint, files[0].parent / "__pycache__"
                return [folder / name for folder in folders if fingerprint]
        return []


def _cache_root() -> Path:
    configured = numba.config.CACHE_DIR
    return Path(configured, "cismo") if configured else platformdirs.user_cache_path("cismo") / "numba"


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(_checksum(content).encode() + b"\n" + content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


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
    """Empty if it cannot be known."""
    source = b"".join(file.read_bytes() for file in files)
    return _checksum(_toolchain().encode() + source) if is_as_imported(files) else ""


@cache
def _toolchain() -> str:
    """All that shapes machine code besides its source. Nodes with different CPUs may share a home."""
    versions = [sys.version, *(package.__version__ for package in (cismo, numba, llvmlite, np))]
    cpu = [llvmlite.binding.get_process_triple(), llvmlite.binding.get_host_cpu_name(), get_host_cpu_features()]
    return repr([versions, cpu, [getattr(numba.config, name) for name in _CODE_SETTINGS]])


@cache
def _remove_unused(root: Path) -> None:
    """Once in each process that compiles."""
    oldest = time.time() - KEPT_DAYS * 24 * 3600
    for folder in list(root.glob("[0-9a-f]" * 16)):
        with suppress(OSError):
            if folder.stat().st_mtime < oldest:
                shutil.rmtree(folder)
