"""Promoters to analyse, whether they lie in a store or came from a FASTA file."""

import json
import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import xxhash

from cismo.engine.dna import LETTER, Array, Sequences, offsets_of
from cismo.engine.masking import Tracks, summarise
from cismo.errors import CismoError, examples
from cismo.io.maf import is_ancestor
from cismo.io.names import Lookup
from cismo.io.parts import Packed, Part, describe_bases, pack
from cismo.io.places import Locator
from cismo.io.region import AnchorKind, Region
from cismo.io.region_table import TEXT, RegionTable
from cismo.io.resident import resident

log = logging.getLogger(__name__)


def digest(array: Array) -> str:
    if array.dtype == TEXT:
        return xxhash.xxh3_128_hexdigest("\0".join(array.tolist()).encode())
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)


def identity_of(description: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(description, sort_keys=True).encode())


def describe_part(part: Part) -> dict[str, Any]:
    return {"species": part.species, "digests": {name: digest(array) for name, array in part.arrays.items()}}


def describe_columns(regions: RegionTable) -> dict[str, str]:
    return {name: digest(column) for name, column in regions.stored().items()}


def _describe_regions(regions: RegionTable) -> dict[str, Any]:
    return {"regions": describe_columns(regions), "anchor": regions.anchor_kind, "downstream": regions.downstream}


def make_region_table(packed: Packed, origin: object) -> RegionTable:
    if not packed.records:
        raise CismoError(f"{origin} holds no sequences; check that it is the right file, and whole.")
    regions = packed.table()
    for what, count in packed.tallies.items():
        if count and what not in ("upper case", "lower case"):
            log.warning("%s: %s: %d.", origin, what, count)
    return regions


def make_manifest(packed: Packed, regions: RegionTable, repeats: str) -> dict[str, Any]:
    if repeats == "lowercase" and packed.tallies["lower case"] and not packed.tallies["upper case"]:
        log.warning("The sequences are wholly in lower case, so letter case is not read as repeats.")
        repeats = "none"
    species = [{"name": name, "aligned": n, "identical": packed.identical[name]} for name, n in packed.aligned.items()]
    manifest: dict[str, Any] = {
        "repeats": repeats,
        "species": species,
        "parts": packed.parts,
    } | _describe_regions(regions)
    if any(map(is_ancestor, packed.aligned)):  # a build keeps only those that were asked for
        manifest["ancestors_vote"] = True
    return manifest


class Source(ABC):
    """Regions in parts. `species` are the aligned species in use, without the reference."""

    def __init__(self, path: Path, manifest: dict[str, Any], regions: RegionTable) -> None:
        self.path, self.manifest, self.regions = path, manifest, regions
        self.identity = identity_of(manifest)
        self.species: list[str] = [
            name for name in self.stored_species if manifest.get("ancestors_vote") or not is_ancestor(name)
        ]

    @property
    def stored_species(self) -> list[str]:
        """Also the inferred ancestors that release 0.1.0 kept."""
        return [entry["name"] for entry in self.manifest["species"]]

    @abstractmethod
    def read_array(self, part: int, name: str) -> Array: ...

    @property
    def cache_folder(self) -> Path | None:
        """Where derived data belongs, if the source has a place for it."""
        return None

    def control_windows(self) -> "Source | None":
        """Other DNA like the regions', if the source keeps some."""
        return None

    @property
    def lookup(self) -> Lookup:
        # A lookup holds its table, so no other can get that id while it is kept.
        return resident.lookups.get(id(self.regions), partial(Lookup, self.regions))

    @property
    def locator(self) -> Locator:
        """Like `lookup`, and it also finds the regions at a place such as chr1:100-400."""
        return resident.lookups.get(("places", id(self.regions)), lambda: Locator(self.lookup))

    def __len__(self) -> int:
        return len(self.regions)

    def __repr__(self) -> str:
        return f"<{self.path}: {len(self):,} regions, {len(self.species)} aligned species>"

    @property
    def n_parts(self) -> int:
        return len(self.manifest["parts"])

    def _copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def with_species(self, species: Sequence[str]) -> Self:
        stored = self.stored_species
        if unknown := [name for name in species if name not in stored]:
            known = f"Its species beside the reference: {examples(stored, 30)}" if stored else "It has none"
            raise CismoError(f"{self.path} has no aligned species {examples(unknown)}. {known}.")
        chosen = self._copy()
        chosen.species = [name for name in stored if name in species]
        return chosen

    def with_regions(self, regions: RegionTable) -> Self:
        renamed = self._copy()
        renamed.regions = regions
        return renamed

    def rows_in(self, part: int) -> Array:
        return np.flatnonzero(self.regions.part == part)

    def species_rows(self, part: int) -> tuple[Array, dict[str, Array]]:
        """The part's alignment, which it must have: the reference row, and the rows of the species in use."""
        reference, *others = self.read_array(part, "rows")
        present = self.manifest["parts"][part]["species"]
        return reference, {name: row for name, row in zip(present, others, strict=True) if name in self.species}

    def tracks(self, rows: Array, conservation: bool = True) -> Tracks:
        """The regions' tracks in the order asked for. Without `conservation`, votes and gaps are empty."""
        lengths = self.regions.length[rows]
        offsets = offsets_of(lengths)
        bases = np.empty(offsets[-1], np.uint8)
        votes, gaps = (np.zeros(offsets[-1] if conservation else 0, dtype) for dtype in (np.uint16, np.uint8))
        for part, moves in self.by_part(rows):
            for target, array in zip((bases, votes, gaps), self._part_tracks(part, conservation), strict=False):
                for to, of in moves:
                    target[to] = array[of]
        if conservation:
            gaps[offsets[:-1]] = 0
        if self.manifest["repeats"] == "none":
            bases &= LETTER
        return Tracks(bases, votes, gaps, offsets)

    def by_part(self, rows: Array) -> list[tuple[int, list[tuple[slice, slice]]]]:
        """For each part that holds some of the regions: where their bases go, end to end, and where they lie."""
        parts, starts, lengths = self.regions.part[rows], self.regions.start[rows], self.regions.length[rows]
        # Regions that follow one another in a part move as one.
        is_first = np.ones(len(rows), bool)
        is_first[1:] = (parts[1:] != parts[:-1]) | (starts[1:] != starts[:-1] + lengths[:-1])
        targets, moves = pairwise(offsets_of(lengths)[np.append(is_first, True)].tolist()), defaultdict(list)
        for part, of, (to, stop) in zip(parts[is_first].tolist(), starts[is_first].tolist(), targets, strict=True):
            moves[part].append((slice(to, stop), slice(of, of + stop - to)))
        return sorted(moves.items())

    def _part_tracks(self, part: int, conservation: bool) -> list[Array]:
        bases, present = self.read_array(part, "bases"), self.manifest["parts"][part]["species"]
        if not (conservation and present):
            return [bases]
        if set(present) <= set(self.species):
            return [bases, self.read_array(part, "votes"), self.read_array(part, "gaps")]
        reference, others = self.species_rows(part)
        tracks = summarise(reference, others.values())
        return [bases, tracks.votes, tracks.gaps]


class MemorySource(Source):
    def __init__(self, path: Path, regions: Iterable[Region]) -> None:
        self._parts: list[Part] = []
        packed = pack(regions, self._keep)
        table = make_region_table(packed, path)
        super().__init__(path, make_manifest(packed, table, "lowercase"), table)

    def _keep(self, part: Part) -> dict[str, Any]:
        self._parts.append(part)
        return describe_part(part)

    def read_array(self, part: int, name: str) -> Array:
        return self._parts[part].arrays[name]

    def anchored(self, kind: AnchorKind, downstream: int) -> Self:
        """As `RegionTable.anchored`."""
        moved = self.with_regions(self.regions.anchored(kind, downstream))
        moved.manifest = self.manifest | _describe_regions(moved.regions)
        moved.identity = identity_of(moved.manifest)
        return moved


class Pieces(Source):
    """Stretches of another source's regions, each a region of its own that stands in for one that is cut alike."""

    def __init__(self, whole: Source, rows: Array, starts: Array, lengths: Array) -> None:
        """`starts` count within the regions of `rows`."""
        self._whole, self.path, self.manifest, self.species = whole, whole.path, whole.manifest, whole.species
        self.identity = identity_of([whole.identity, digest(rows), digest(starts), digest(lengths)])
        no_aliases = {name: getattr(whole.regions, name)[:0] for name in ("alias", "alias_row")}
        columns: dict[str, Any] = {
            name: column[rows] for name, column in whole.regions.columns().items() if name not in no_aliases
        }
        names = np.array([f"{name}:{start}" for name, start in zip(columns["name"], starts, strict=True)], TEXT)
        placed = {"name": names, "gene": names, "start": columns["start"] + starts, "length": lengths}
        columns |= no_aliases | placed | {"position": np.full(len(rows), -1)}
        unplaced = replace(whole.regions, **columns)
        self.regions = unplaced.anchored(unplaced.anchor_kind, unplaced.downstream)
        tracks = self.tracks(np.arange(len(rows)), conservation=False)
        pieces = describe_bases(Sequences(tracks.bases, tracks.offsets))
        measured: dict[str, Any] = {name: pieces[name].copy() for name in ("n_acgt", "n_gc", "n_cpg", "fingerprint")}
        self.regions = replace(self.regions, **measured)

    def read_array(self, part: int, name: str) -> Array:
        return self._whole.read_array(part, name)
