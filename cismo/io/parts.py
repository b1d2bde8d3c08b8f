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
from cismo.io.region import Region
from cismo.options.values import MOST_REGION_BASES, MOST_SPECIES, PART_BASES

PART_BYTES = 1 << 25


@dataclass(frozen=True)
class Part:
    species: list[str]
    arrays: dict[str, Array]  # bases, votes and gaps by base; rows by column, the reference first


@dataclass
class Packed:
    """What packing leaves in memory: a line per region and per part, and tallies."""

    regions: list[dict[str, Any]] = field(default_factory=list)
    parts: list[dict[str, Any]] = field(default_factory=list)
    aligned: Counter[str] = field(default_factory=Counter)  # by species, bases facing a reference base
    identical: Counter[str] = field(default_factory=Counter)
    tallies: Counter[str] = field(default_factory=Counter)

    def extend(self, other: "Packed") -> None:
        self.regions += [region | {"part": region["part"] + len(self.parts)} for region in other.regions]
        self.parts += other.parts
        self.aligned.update(other.aligned)
        self.identical.update(other.identical)
        self.tallies.update(other.tallies)


def pack(regions: Iterable[Region], keep: Callable[[Part], dict[str, Any]], part_bases: int = PART_BASES) -> Packed:
    """Hand each full part to `keep`, which describes where it went. Identical alignments are stored once."""
    packed = Packed()
    waiting: dict[int, Region] = {}  # by their content
    places: dict[int, dict[str, Any]] = {}
    species: dict[str, None] = {}
    n_bases = n_columns = 0

    def close_part() -> None:
        part = _assemble(list(waiting.values()), list(species), packed)
        bases = Sequences(part.arrays["bases"], offsets_of(places[content]["length"] for content in waiting))
        for content, described in zip(waiting, describe_bases(bases), strict=True):
            places[content] |= described
        packed.parts.append(keep(part))

    for region in regions:
        if not (length := int(np.count_nonzero(is_base(region.reference)))):
            packed.tallies["records without a sequence, left out"] += 1
            continue
        if length > MOST_REGION_BASES:
            raise CismoError(
                f"{region.name} has {length:,} bases and a region may have {MOST_REGION_BASES:,}. To cut "
                "promoters out of chromosomes, run `cismo build --genome FILE --annotation FILE`."
            )
        content = _content(region)
        if content not in places:
            places[content] = {"part": len(packed.parts), "start": n_bases, "length": length, "column": n_columns}
            places[content]["n_columns"], waiting[content] = len(region.reference), region
            species |= dict.fromkeys(region.others)
            n_bases, n_columns = n_bases + length, n_columns + len(region.reference)
        locus = region.locus
        naming = {"name": region.name, "gene": region.gene, "aliases": region.aliases, "label": region.label}
        where = {"chromosome": locus.chromosome, "position": locus.start, "strand": locus.strand, "content": content}
        optional = {"score": region.score, "circumference": locus.circumference, "anchor": region.anchor}
        packed.regions.append(naming | where | optional)
        if len(species) > MOST_SPECIES:
            raise CismoError(f"The alignment has over {MOST_SPECIES} species; name the ones to keep with --species.")
        if n_bases >= part_bases or n_columns * (len(species) + 1) >= PART_BYTES:
            close_part()
            waiting, species, n_bases, n_columns = {}, {}, 0, 0
    if waiting:
        close_part()
    for row in packed.regions:
        row |= places[row["content"]]
    return packed


def _content(region: Region) -> int:
    digest = xxhash.xxh3_64(np.ascontiguousarray(region.reference).data)
    for species, row in sorted(region.others.items()):
        digest.update(species.encode())
        digest.update(np.ascontiguousarray(row).data)
    return digest.intdigest()


def describe_bases(sequences: Sequences) -> list[dict[str, Any]]:
    letters, counts = (sequences.codes & LETTER).data, count_bases(sequences).astype(int).tolist()
    prints = (xxhash.xxh3_64_intdigest(letters[start:stop]) for start, stop in pairwise(sequences.offsets.tolist()))
    return [
        {"length": length, "n_acgt": n_acgt, "n_gc": n_gc, "n_cpg": n_cpg, "fingerprint": fingerprint}
        for length, (n_acgt, n_gc, n_cpg), fingerprint in zip(sequences.lengths.tolist(), counts, prints, strict=True)
    ]


def _assemble(regions: list[Region], species: list[str], packed: Packed) -> Part:
    columns = offsets_of(len(region.reference) for region in regions)
    rows = np.full((len(species) + 1, columns[-1]), UNALIGNED, np.uint8)
    row_of = {name: row for row, name in enumerate(species, 1)}
    for region, start, stop in zip(regions, columns, columns[1:], strict=False):
        rows[0, start:stop] = region.reference
        for name, letters in region.others.items():
            rows[row_of[name], start:stop] = letters
    tracks = summarise(rows[0], rows[1:])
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
