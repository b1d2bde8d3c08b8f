"""Writing a store beside its target, to be published by one rename."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import ZstdCodec

from cismo.engine.dna import Array
from cismo.errors import CismoError
from cismo.io.cache import note_cache
from cismo.io.catalog import TEXT, Catalog
from cismo.io.claims import check_still_claimed, claimed_file
from cismo.io.parts import Packed, Part, pack
from cismo.io.region import Region
from cismo.io.source import describe_catalog, describe_part, identity_of
from cismo.io.store import CACHE, CONTROLS, FORMAT, VERSION, read_attributes
from cismo.options.limits import PART_BASES

CHUNK_BYTES = 1 << 22
_OURS = re.compile(
    rf"({CONTROLS}/)?((.+/)?zarr\.json|(regions|parts/[\d-]+)/\w+/c(\.\d+)+|{CACHE}/\.?[0-9a-f]{{32}}[\w.]*\.(npy|tmp))"
)


def write_parts(folder: Path, piece: int, regions: Iterable[Region], part_bases: int = PART_BASES) -> Packed:
    """Write the regions of one piece of the input. No other piece touches these files, and a retry rewrites them."""
    numbers = count()

    def keep(part: Part) -> dict[str, Any]:
        name = f"{piece}-{next(numbers)}"
        _write_group(folder / "parts" / name, part.arrays)
        return {"name": name} | describe_part(part)

    return pack(regions, keep, part_bases)


def write_root(folder: Path, manifest: dict[str, Any], catalog: Catalog, recipe: str = "") -> None:
    _write_group(folder / "regions", catalog.stored())
    zarr.create_group(folder / "parts")
    attributes = {"format": FORMAT, "version": VERSION, "identity": identity_of(manifest), "manifest": manifest}
    zarr.create_group(folder, attributes=attributes | {"recipe": recipe})


def write_controls(folder: Path, manifest: dict[str, Any], packed: Packed) -> str:
    """Finish the store of control windows inside `folder`, and return its identity.

    It takes the repeats and the species from its owner's `manifest`, so that both are masked and weighted alike.
    """
    catalog = Catalog.of(packed.regions, packed.tallies)
    own = manifest | {"parts": packed.parts, "regions": describe_catalog(catalog)}
    write_root(folder / CONTROLS, own, catalog)
    return identity_of(own)


def _write_group(folder: Path, arrays: dict[str, Array]) -> None:
    zarr.create_group(folder, overwrite=True)
    for name, array in arrays.items():
        length = max(1, min(array.shape[-1], CHUNK_BYTES // array.itemsize))
        stored = zarr.create_array(
            folder / name,
            shape=array.shape,
            dtype=str if array.dtype == TEXT else array.dtype,
            chunks=(length,) if array.ndim == 1 else (min(len(array), CHUNK_BYTES // length), length),
            fill_value=_unlikely_value(array),  # so that any lost chunk shows
            compressors=ZstdCodec(level=1),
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
