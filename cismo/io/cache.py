"""Derived arrays, kept between runs, and the rule for when anything that was kept is stale.

Losing an entry costs only time, so the cache gives way to whatever else needs the disk.
"""

import io
import logging
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import platformdirs
import xxhash

from cismo.engine.dna import Array
from cismo.engine.jit import PACKAGE, is_as_imported, source_files
from cismo.errors import CismoError, is_disk_full
from cismo.io.files import checksum
from cismo.io.source import Source, identity_of

log = logging.getLogger(__name__)
Value = TypeVar("Value")
_ENTRY = re.compile(r"\.?[0-9a-f]{32}\.[0-9a-f]{32}\.(npy|tmp)")
_needed: ContextVar[list[tuple["Cache", Any]] | None] = ContextVar("needed", default=None)
_noted: set[Path] = set()  # the caches of stores, for when there is no room to record them
_writing_again: list[Path] = []  # outputs that met a full disk; nothing is cached meanwhile
CHECKPOINTS = ".cismo-checkpoints"  # within an output folder; it holds a folder for each unfinished task


@cache
def code_fingerprint(module: str = "cismo") -> str:
    """Whatever is kept, here or in an output folder, is reused only under the fingerprint that it was made with.

    It covers a module and all that it imports, or else all of cismo, and is the same on every machine.
    """
    if module == "cismo":
        files = [path for path in PACKAGE.rglob("*.*") if path.suffix in (".py", ".cu", ".cuh", ".html")]
    else:
        files = list(source_files(module))
        files += [path for folder in {file.parent for file in files} for path in folder.glob("*.cu*")]
    if not is_as_imported(files):  # upgraded under a running program, whose code is now unknown
        return uuid.uuid4().hex
    return identity_of({path.relative_to(PACKAGE).as_posix(): checksum(path) for path in files})


def recipe_of(description: Any, made_by: str = "cismo") -> str:
    """The identity of a result outside the cache: that of its inputs and settings, and then that of its code."""
    return f"{identity_of(description)}-{code_fingerprint(made_by)}"


def is_stale(recipe: str | None, made_by: str = "cismo") -> bool:
    """Whether an earlier result has a recipe, and one of other code."""
    return bool(recipe) and not str(recipe).endswith(f"-{code_fingerprint(made_by)}")


class Cache:
    """Arrays derived from one source: inside its store if that is writable, else in the user's cache folder.

    Without a source, arrays that depend on none. `made_by` is the module whose code, with its imports, makes them.
    """

    def __init__(self, source: Source | None, made_by: str = "cismo") -> None:
        self._own = None if source is None else source.cache_folder
        self._folders = [user_folder()] if self._own is None else [self._own, user_folder()]
        self._source, self._made_by = None if source is None else source.identity, made_by
        self._prefix = identity_of(self._source)[:8]  # tells a source's entries in the user's folder

    def key(self, parameters: Any) -> str:
        """NumPy counts too, since its releases may draw other random numbers."""
        return (
            self._prefix + identity_of([code_fingerprint(self._made_by), np.__version__, self._source, parameters])[8:]
        )

    def get(self, parameters: Any) -> Array | None:
        self._note(parameters)
        return self._read(parameters)

    def has(self, parameters: Any) -> bool:
        """Without reading it, so `get` may still find it damaged; but within `all_kept` it is read."""
        if _needed.get() is not None:
            return self.get(parameters) is not None
        return bool(self._paths(parameters))

    def put(self, parameters: Any, array: Array) -> None:
        self._note(parameters)
        self._write(parameters, array)

    def fetch(self, parameters: Any, compute: Callable[[], Array]) -> Array:
        array = self._read(parameters)
        if array is None:
            array = compute()
            self._write(parameters, array)
        return array

    def size(self) -> int:
        """In bytes, with the entries of other code."""
        return sum(entry.size for entry in self._own_entries())

    def clear(self) -> int:
        """Returns the bytes freed."""
        return _remove(self._own_entries())

    def _own_entries(self) -> list["_Entry"]:
        shared = [
            entry for entry in _entries(self._folders[-1]) if Path(entry.path).name.lstrip(".").startswith(self._prefix)
        ]
        return shared + (_entries(self._own) if self._own else [])

    def _note(self, parameters: Any) -> None:
        if (needed := _needed.get()) is not None:
            needed.append((self, parameters))

    def _paths(self, parameters: Any) -> list[Path]:
        key = self.key(parameters)  # not by `glob`, which would compile a pattern for each key
        return [folder / name for folder in self._folders for name in _names_in(folder) if name.startswith(key)]

    def _read(self, parameters: Any) -> Array | None:
        """Into memory, since removing a file that is mapped frees no room."""
        for path in self._paths(parameters):
            with suppress(OSError):
                if checksum(path).partition(":")[2] == path.name.split(".")[1]:
                    with suppress(OSError):
                        os.utime(path)
                    return np.load(path)
                log.warning("%s is damaged and will be computed again.", path)
                path.unlink()
        return None

    def _write(self, parameters: Any, array: Array) -> None:
        key, (signature, content) = self.key(parameters), _as_npy(array)
        for folder in [] if _writing_again else self._folders:
            temporary = folder / f".{key}.{uuid.uuid4().hex}.tmp"
            try:
                # No parents for a store's own folder: the store may have been removed meanwhile.
                if not folder.is_dir():
                    folder.mkdir(parents=folder != self._own, exist_ok=True)
                if not _make_room(folder, array.nbytes):
                    continue
                with temporary.open("wb") as file:
                    file.writelines(content)
                temporary.replace(folder / f"{key}.{signature}.npy")
                if self._own not in _noted:
                    note_cache(self._own)
                return
            except OSError as error:
                log.debug("Could not cache in %s: %s", folder, error)
            finally:
                with suppress(OSError):
                    temporary.unlink()


@contextmanager
def all_kept() -> Iterator[None]:
    """Fail unless all that this thread asks for in the block, but by `fetch`, is in the cache at its end."""
    needed: list[tuple[Cache, Any]] = []
    token = _needed.set(needed)
    try:
        yield
    finally:
        _needed.reset(token)
    if lost := next((own for own, parameters in needed if not own._paths(parameters)), None):
        raise NotKeptError(
            f"What was built could not all be kept in {' or '.join(map(str, lost._folders))}. The cache takes at most "
            f"CISMO_CACHE_GB ({_limit() / 1e9:g}) gigabytes, and no more than it leaves free on its disk. Raise that "
            "limit, free some space, or set CISMO_CACHE_DIR to a folder with room that you may write."
        )


class NotKeptError(CismoError):
    pass


def with_room(output: Path, write: Callable[[], Value], is_slow: bool = False) -> Value:
    """Call `write`. If the disk or the quota is full, empty the caches on the disk of `output` and call it again.

    Another job may have emptied them a moment ago, so only what `is_slow` is given up when none are left.
    """
    try:
        return write()
    except Exception as error:
        if not is_disk_full(error):
            raise
        disk = next(path for path in (output.absolute(), *output.absolute().parents) if path.exists()).stat().st_dev
        if freed := clear_all(disk):
            log.warning("The disk was full, so %.1f MB of cache were given back.", freed / 1e6)
        elif is_slow:
            raise
    _writing_again.append(output)
    try:
        return write()
    finally:
        _writing_again.remove(output)


def clear_all(disk: int | None = None) -> int:
    """Empty the user's cache folder and the caches of the stores that they have used, or those on one `disk`.

    Returns the bytes freed.
    """
    folders = {user_folder(), *_noted}
    for note in user_folder().glob("stores/*"):
        with suppress(OSError):
            folders.add(folder := Path(os.fsdecode(note.read_bytes())))
            if not (folder.is_absolute() and folder.exists()):
                note.unlink()
    return _remove([entry for folder in folders for entry in _entries(folder) if disk in (None, entry.disk)])


def note_cache(folder: Path | None) -> None:
    """Record where a store has its cache, so that a job which does not read that store can take the room back too."""
    if folder and folder.is_dir():
        _noted.add(folder)
        with suppress(OSError):
            if not (note := user_folder() / "stores" / identity_of(str(folder))).exists():
                note.parent.mkdir(parents=True, exist_ok=True)
                note.write_bytes(bytes(folder))


def user_folder() -> Path:
    return Path(os.environ.get("CISMO_CACHE_DIR") or platformdirs.user_cache_path("cismo") / "derived")


def _as_npy(array: Array) -> tuple[str, list[Any]]:
    """The checksum of its file, and that file's header and data. The data is not copied."""
    array = np.asarray(array, order="C")
    header, data = _npy_header(array.dtype, array.shape), array.reshape(-1).view(np.uint8).data
    (hashed := xxhash.xxh3_128(header)).update(data)
    return hashed.hexdigest(), [header, data]


@lru_cache(64)
def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    fields = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), fields)
    return header.getvalue()


class _Entry(NamedTuple):
    used: float
    size: int
    disk: int
    path: str  # a Path for each of thousands would slow every write


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []


def _entries(folder: Path) -> list[_Entry]:
    entries = []
    for name in filter(_ENTRY.fullmatch, _names_in(folder)):
        with suppress(OSError):  # another job removes entries too
            status = os.stat(path := f"{folder}/{name}")  # noqa: PTH116
            entries.append(_Entry(status.st_mtime, status.st_size, status.st_dev, path))
    return entries


@lru_cache(1 << 16)
def _size_of(folder: str, name: str) -> int:
    """An entry is named after its content, so its size need not be looked up again before every write."""
    return Path(folder, name).stat().st_size if _ENTRY.fullmatch(name) else 0


def _remove(entries: list[_Entry]) -> int:
    freed = 0
    for entry in entries:
        with suppress(OSError):
            Path(entry.path).unlink()
            freed += entry.size
    return freed


def _limit() -> float:
    with suppress(ValueError):
        if (gigabytes := float(os.environ.get("CISMO_CACHE_GB", "4"))) >= 0:
            return gigabytes * 1e9
    raise CismoError("CISMO_CACHE_GB must be a number of gigabytes, such as 4.")


def _make_room(folder: Path, n_bytes: int) -> bool:
    """Whether a new entry fits, once the least recently used are dropped. The cache leaves as much free as it takes."""
    disk = shutil.disk_usage(folder)
    try:
        held = sum(map(partial(_size_of, str(folder)), _names_in(folder)))
    except OSError:  # another job removed one meanwhile
        held = sum(entry.size for entry in _entries(folder))
    room = min(_limit(), (disk.free + held) / 2) if disk.total else _limit()  # some file systems tell no size
    fits = n_bytes <= room
    for entry in sorted(_entries(folder)) if held + fits * n_bytes > room else []:
        if held + fits * n_bytes > room:
            held -= _remove([entry])
    return fits and held + n_bytes <= room


@dataclass(frozen=True)
class Checkpoints:
    """One that cannot be written or read costs only time, and never stops a search."""

    folder: Path

    def load(self, key: str) -> dict[str, Any] | None:
        try:
            with self._path(key).open("rb") as raw, np.load(raw) as file:
                return {name: file[name].item() if file[name].ndim == 0 else file[name] for name in file.files}
        except Exception:  # damage surfaces as any parser's own exception
            return None

    def save(self, key: str, arrays: Mapping[str, Any]) -> None:
        temporary = self.folder / f"{uuid.uuid4().hex}.npz"

        def write() -> None:
            self.folder.mkdir(parents=True, exist_ok=True)
            np.savez(temporary, allow_pickle=False, **arrays)
            temporary.replace(self._path(key))

        try:
            with_room(self.folder, write)
        except OSError as error:
            log.debug("Could not write a checkpoint in %s: %s", self.folder, error)
            with suppress(OSError):
                temporary.unlink()

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.{code_fingerprint()}.npz"
