"""Reading a store, and writing one beside its target, to be published by one rename.

Every array is checked against the manifest, because zarr reads a lost chunk as the fill value.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import CRC32C, Blosc, Zstd
from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

from cismo.engine.dna import Array
from cismo.errors import CismoError
from cismo.io.cache import note_cache
from cismo.io.claims import check_still_claimed, claimed_file
from cismo.io.files import BLOCK_BYTES
from cismo.io.parts import Packed, Part, pack
from cismo.io.region import Region
from cismo.io.region_table import TEXT, RegionTable
from cismo.io.resident import resident
from cismo.io.source import Source, describe_columns, describe_part, digest, identity_of

FORMAT, VERSION = "cismo-store", 3
CACHE, CONTROLS = "cache", "controls"
# Most bits of a base are zero. Apart, they are read twice as quickly as by zstd, and take less room. Blosc would
# read beyond the end of a chunk that was cut short, so a checksum is tested first.
_BY_BIT = BloscCodec(cname="lz4", shuffle="bitshuffle", typesize=1), Crc32cCodec()
_ZSTD = bytes.fromhex("28b52ffd")  # begins each chunk of that codec
_OURS = re.compile(
    rf"({CONTROLS}/)?((.+/)?zarr\.json|(regions|parts/[\d-]+)/\w+/c(\.\d+)+|{CACHE}/\.?[0-9a-f]{{32}}[\w.]*\.(npy|tmp))"
)


def read_attributes(path: Path) -> dict[str, Any]:
    """The root's attributes, or nothing if this is not a store of ours."""
    try:
        attributes = json.loads((path / "zarr.json").read_bytes())["attributes"]
        return attributes if attributes["format"] == FORMAT else {}
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}


class Store(Source):
    def __init__(self, path: Path) -> None:
        self.folder = path.resolve()
        attributes = read_attributes(path)
        if not attributes:
            raise CismoError(f"{path} is not a cismo store, or its zarr.json is damaged; make one with `cismo build`.")
        if attributes.get("version") not in range(1, VERSION + 1):
            version = attributes.get("version")
            raise CismoError(f"{path} has store format {version} and this cismo reads up to {VERSION}; upgrade cismo.")
        manifest = attributes.get("manifest", {})
        if identity_of(manifest) != attributes.get("identity"):
            raise CismoError(f"{path} is damaged: its zarr.json was changed. Build it again.")
        columns = {
            name: _read(self.folder, f"regions/{name}", expected, attributes["identity"])
            for name, expected in manifest["regions"].items()
        }
        super().__init__(path, manifest, RegionTable.from_stored(columns, manifest))

    def __reduce__(self) -> tuple[Any, ...]:
        """A task carries only the path; its worker reads the store."""
        return _Reopened, (self.folder, self.identity, self.species)

    @property
    def cache_folder(self) -> Path:
        return self.folder / CACHE

    def control_windows(self) -> "Store | None":
        if "controls" not in self.manifest:
            return None
        if read_attributes(self.folder / CONTROLS).get("identity") != self.manifest["controls"]:
            _require_unchanged(self.folder, self.identity)
            raise CismoError(f"{self.folder} is damaged: {CONTROLS} is missing or changed. Build or copy it again.")
        return open_store(self.folder / CONTROLS).with_species(self.species)

    def read_array(self, part: int, name: str) -> Array:
        if name == "rows":  # too large to keep, and seldom read twice
            return self.read_from_disk(part, name)
        return resident.tracks.get((self.folder, self.identity, part, name), partial(self.read_from_disk, part, name))

    def read_from_disk(self, part: int, name: str) -> Array:
        entry = self.manifest["parts"][part]
        path, expected = f"parts/{entry['name']}/{name}", entry["digests"][name]
        if name != "rows":  # nearly always one chunk, which zarr takes longer to open than to decode
            with suppress(OSError, RuntimeError, ValueError, MemoryError):
                chunk = self.folder.joinpath(path, "c.0").read_bytes()
                track = Zstd().decode(chunk) if chunk.startswith(_ZSTD) else Blosc().decode(CRC32C().decode(chunk))
                if digest(array := np.frombuffer(track, "<u2" if name == "votes" else np.uint8)) == expected:
                    return array
        return _read(self.folder, path, expected, self.identity)


def open_store(path: Path) -> Store:
    """The one that this process has open, unless the store has been built again."""
    attributes = read_attributes(path)
    return resident.sources.get((path, path.resolve(), identity_of(attributes)), partial(Store, path))


class _Reopened(Store):
    """Opens on first use: an error while a task is unpacked would not reach the user as itself."""

    def __init__(self, folder: Path, identity: str, species: list[str]) -> None:
        self.path = self.folder = folder
        self.identity, self.species = identity, species

    def __getattr__(self, name: str) -> Any:
        if name not in ("manifest", "regions"):
            raise AttributeError(name)
        return getattr(_open_unchanged(self.folder, self.identity), name)


def _open_unchanged(folder: Path, identity: str) -> Store:
    def open_anew() -> Store:
        _require_unchanged(folder, identity)
        return open_store(folder)

    return resident.sources.get((folder, identity), open_anew)


def _require_unchanged(folder: Path, identity: str) -> None:
    if read_attributes(folder).get("identity") != identity:
        raise CismoError(f"{folder} was rebuilt or removed while this job was reading it, or a worker cannot see it.")


def _read(folder: Path, name: str, expected: str, identity: str) -> Array:
    try:
        array: Any = zarr.open_array(folder / name, mode="r", zarr_format=3)[...]
        if digest(array) == expected:
            array.flags.writeable = False
            return array
    except (MemoryError, PermissionError):
        raise
    except Exception:  # damage surfaces as any codec's or parser's own exception
        pass
    _require_unchanged(folder, identity)
    raise CismoError(f"{folder} is damaged: {name} is missing or changed. Build it again, or copy it again.")


def write_parts(folder: Path, piece: int, regions: Iterable[Region], part_bases: int) -> Packed:
    """Write the regions of one piece of the input. No other piece touches these files, and a retry rewrites them."""
    numbers = count()

    def keep(part: Part) -> dict[str, Any]:
        name = f"{piece}-{next(numbers)}"
        _write_group(folder / "parts" / name, part.arrays)
        return {"name": name} | describe_part(part)

    return pack(regions, keep, part_bases)


def write_root(folder: Path, manifest: dict[str, Any], regions: RegionTable, recipe: str = "") -> None:
    _write_group(folder / "regions", regions.stored())
    zarr.create_group(folder / "parts")
    attributes = {"format": FORMAT, "version": VERSION, "identity": identity_of(manifest), "manifest": manifest}
    zarr.create_group(folder, attributes=attributes | {"recipe": recipe})


def write_controls(folder: Path, manifest: dict[str, Any], packed: Packed) -> str:
    """Finish the store of control windows inside `folder`, and return its identity.

    It takes the repeats and the species from its owner's `manifest`, so that both are masked and weighted alike.
    """
    regions = packed.table()
    own = manifest | {"parts": packed.parts, "regions": describe_columns(regions)}
    write_root(folder / CONTROLS, own, regions)
    return identity_of(own)


def _write_group(folder: Path, arrays: dict[str, Array]) -> None:
    zarr.create_group(folder, overwrite=True)
    for name, array in arrays.items():
        length = max(1, min(array.shape[-1], BLOCK_BYTES // array.itemsize))
        stored = zarr.create_array(
            folder / name,
            shape=array.shape,
            dtype=str if array.dtype == TEXT else array.dtype,
            chunks=(length,) if array.ndim == 1 else (min(len(array), BLOCK_BYTES // length), length),
            fill_value=_unlikely_value(array),  # so that any lost chunk shows
            compressors=_BY_BIT if name == "bases" else ZstdCodec(level=1),
            chunk_key_encoding={"name": "default", "separator": "."},
            config={"write_empty_chunks": True},
        )
        stored[...] = array


def _unlikely_value(array: Array) -> str | float:
    if array.dtype == TEXT:
        return "?"
    return float(np.finfo(array.dtype).max) if array.dtype.kind == "f" else np.iinfo(array.dtype).max


@contextmanager
def staged_store(target: Path, force: bool) -> Iterator[tuple[Path, Path]]:
    """A folder to build in, which replaces `target` if the block ends well, and one for scratch files."""
    _check_replaceable(target, force)
    final = target.resolve()
    note_cache(final / CACHE)
    with claimed_file(final) as work:
        (work / "scratch").mkdir()
        yield work / "new", work / "scratch"
        check_still_claimed(work)
        _check_replaceable(target, force)
        try:
            if final.exists():
                final.rename(work / "old")
            (work / "new").rename(final)
        finally:
            if (work / "old").exists() and not final.exists():
                (work / "old").rename(final)


def _check_replaceable(target: Path, force: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir()) and not target.samefile(Path())):
        return
    if not read_attributes(target):
        raise CismoError(f"{target} exists and is not a cismo store, so it is not replaced; choose a new name.")
    if not force:
        raise CismoError(f"{target} exists; add --force to replace it.")
    for path in target.rglob("*"):
        if (path.is_symlink() or not path.is_dir()) and not _OURS.fullmatch(path.relative_to(target).as_posix()):
            raise CismoError(f"{target} holds {path}, which cismo did not write; move it out first.")
