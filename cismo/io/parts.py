"""Packing regions into parts, the units in which a store is written and read."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import xxhash

from cismo.engine.composition.features import count_bases
from cismo.engine.dna import LETTER, REPEAT, Array, N, Sequences, offsets_of
from cismo.engine.masking import UNALIGNED, is_base, summarise
from cismo.errors import CismoError
from cismo.io.region import Record, Region
from cismo.io.region_table import STORED, RegionTable
from cismo.options.values import MOST_REGION_BASES, MOST_SPECIES, PART_BASES

PART_BYTES = 1 << 25
_NO_BASES = bytes(code for code in range(256) if not is_base(np.array(code)))


@dataclass(frozen=True)
class Part:
    species: list[str]
    arrays: dict[str, Array]  # bases, votes and gaps by base; rows by column, the reference first


@dataclass
class Packed:
    """What packing leaves in memory: a line per region and per part, and tallies."""

    records: list[Record] = field(default_factory=list)
    stored: list[Array] = field(default_factory=list)  # by part, with a row of STORED for each distinct alignment
    parts: list[dict[str, Any]] = field(default_factory=list)
    aligned: Counter[str] = field(default_factory=Counter)  # by species, bases facing a reference base
    identical: Counter[str] = field(default_factory=Counter)
    tallies: Counter[str] = field(default_factory=Counter)

    def extend(self, other: "Packed") -> None:
        n_stored = sum(map(len, self.stored))
        self.records += [record._replace(stored_as=record.stored_as + n_stored) for record in other.records]
        for stored in other.stored:
            stored["part"] += len(self.parts)
        self.stored += other.stored
        self.parts += other.parts
        self.aligned.update(other.aligned)
        self.identical.update(other.identical)
        self.tallies.update(other.tallies)

    def table(self) -> RegionTable:
        return RegionTable.of(self.records, np.concatenate(self.stored), self.tallies)


def pack(regions: Iterable[Region], keep: Callable[[Part], dict[str, Any]], part_bases: int = PART_BASES) -> Packed:
    """Hand each full part to `keep`, which describes where it went. Identical alignments are stored once."""
    packed = Packed()
    numbers: dict[int, int] = {}  # of the distinct alignments, by their content
    waiting: list[Region] = []
    species: dict[str, None] = {}
    n_bases = n_columns = 0
    for region in regions:
        reference = region.reference.tobytes()
        if not (length := len(reference.translate(None, _NO_BASES))):
            packed.tallies["records without a sequence, left out"] += 1
            continue
        if length > MOST_REGION_BASES:
            raise CismoError(
                f"{region.name} has {length:,} bases and a region may have {MOST_REGION_BASES:,}. To cut "
                "promoters out of chromosomes, run `cismo build --genome FILE --annotation FILE`."
            )
        content = _content(reference, region.others)
        if content not in numbers:
            numbers[content] = len(numbers)
            waiting.append(region)
            species |= dict.fromkeys(region.others)
            n_bases, n_columns = n_bases + length, n_columns + len(reference)
        naming = region.name, region.gene, region.aliases, region.label
        packed.records.append(Record(*naming, region.locus, region.score, region.anchor, content, numbers[content]))
        if len(species) > MOST_SPECIES:
            raise CismoError(f"The alignment has over {MOST_SPECIES} species; name the ones to keep with --species.")
        if n_bases >= part_bases or n_columns * (len(species) + 1) >= PART_BYTES:
            packed.parts.append(keep(_assemble(waiting, list(species), packed)))
            waiting, species, n_bases, n_columns = [], {}, 0, 0
    if waiting:
        packed.parts.append(keep(_assemble(waiting, list(species), packed)))
    return packed


def _content(reference: bytes, others: dict[str, Array]) -> int:
    rows = [species.encode() + row.tobytes() for species, row in sorted(others.items())] if others else []
    return xxhash.xxh3_64_intdigest(b"".join([reference, *rows]))


def describe_bases(sequences: Sequences) -> Array:
    """A row of STORED for each, with the fields that its bases decide."""
    described, letters = np.zeros(len(sequences), STORED), (sequences.codes & LETTER).data
    described["start"], described["length"] = sequences.offsets[:-1], sequences.lengths
    described["n_acgt"], described["n_gc"], described["n_cpg"] = count_bases(sequences).T
    spans = pairwise(sequences.offsets.tolist())
    described["fingerprint"] = [xxhash.xxh3_64_intdigest(letters[start:stop]) for start, stop in spans]
    return described


def _assemble(regions: list[Region], species: list[str], packed: Packed) -> Part:
    references = [region.reference for region in regions]
    columns = offsets_of(map(len, references))
    rows = np.full((len(species) + 1, columns[-1]), UNALIGNED, np.uint8)
    np.concatenate(references, out=rows[0])
    row_of = {name: row for row, name in enumerate(species, 1)}
    for region, (start, stop) in zip(regions, pairwise(columns.tolist()), strict=True):
        for name, letters in region.others.items():
            rows[row_of[name], start:stop] = letters
    tracks = summarise(rows[0], rows[1:])
    n_gaps_before = np.flatnonzero(~is_base(rows[0])).searchsorted(columns)
    stored = describe_bases(Sequences(tracks.bases, columns - n_gaps_before))
    stored["part"], stored["column"], stored["n_columns"] = len(packed.parts), columns[:-1], np.diff(columns)
    packed.stored.append(stored)
    packed.tallies["upper case"] += int(np.count_nonzero(tracks.bases < N))
    packed.tallies["lower case"] += int(np.count_nonzero((tracks.bases & LETTER < N) & (tracks.bases >= REPEAT)))
    arrays = {"bases": tracks.bases}
    if species:
        arrays |= {"votes": tracks.votes, "gaps": tracks.gaps, "rows": rows}
        upper = rows[0] & 0xDF
        known = is_base(rows[0]) & (upper != ord("N"))
        for name, row in zip(species, rows[1:], strict=True):
            packed.aligned[name] += int(np.count_nonzero(known & is_base(row) & (row != ord("N"))))
            packed.identical[name] += int(np.count_nonzero(known & (row == upper)))
    return Part(species, arrays)
