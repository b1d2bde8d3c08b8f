"""Reading a store. Every array is checked against the manifest, because zarr reads a lost chunk as the fill value."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import zarr

from cismo.engine.dna import Array
from cismo.errors import CismoError
from cismo.io.catalog import Catalog
from cismo.io.resident import resident
from cismo.io.source import Source, digest, identity_of

FORMAT, VERSION = "cismo-store", 3
CACHE, CONTROLS = "cache", "controls"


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
        super().__init__(path, manifest, Catalog.from_stored(columns, manifest))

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
        return _read(self.folder, f"parts/{entry['name']}/{name}", entry["digests"][name], self.identity)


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
        if name not in ("manifest", "catalog"):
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
