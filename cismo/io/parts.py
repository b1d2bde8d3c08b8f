"""Packing regions into parts, the units in which a store is written and read."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash

from cismo.engine.dna import LETTER, REPEAT, Array, N, encode, offsets_of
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
    waiting: list[Region] = []
    places: dict[int, dict[str, Any]] = {}
    species: dict[str, None] = {}
    n_bases = n_columns = 0
    for region in regions:
        codes = encode(region.reference[is_base(region.reference)])
        if not len(codes):
            packed.tallies["records without a sequence, left out"] += 1
            continue
        if len(codes) > MOST_REGION_BASES:
            raise CismoError(
                f"{region.name} has {len(codes):,} bases and a region may have {MOST_REGION_BASES:,}. To cut "
                "promoters out of chromosomes, run `cismo build --genome FILE --annotation FILE`."
            )
        content = _content(region)
        if content not in places:
            places[content] = describe_bases(codes) | {"part": len(packed.parts), "start": n_bases, "column": n_columns}
            places[content] |= {"n_columns": len(region.reference), "content": content}
            waiting.append(region)
            species |= dict.fromkeys(region.others)
            n_bases, n_columns = n_bases + len(codes), n_columns + len(region.reference)
        locus = region.locus
        naming = {"name": region.name, "gene": region.gene, "aliases": region.aliases, "label": region.label}
        where = {"chromosome": locus.chromosome, "position": locus.start, "strand": locus.strand}
        optional = {"score": region.score, "circumference": locus.circumference, "anchor": region.anchor}
        packed.regions.append(places[content] | naming | where | optional)
        if len(species) > MOST_SPECIES:
            raise CismoError(f"The alignment has over {MOST_SPECIES} species; name the ones to keep with --species.")
        if n_bases >= part_bases or n_columns * (len(species) + 1) >= PART_BYTES:
            packed.parts.append(keep(_assemble(waiting, list(species), packed)))
            waiting, species, n_bases, n_columns = [], {}, 0, 0
    if waiting:
        packed.parts.append(keep(_assemble(waiting, list(species), packed)))
    return packed


def _content(region: Region) -> int:
    digest = xxhash.xxh3_64(np.ascontiguousarray(region.reference).data)
    for species, row in sorted(region.others.items()):
        digest.update(species.encode())
        digest.update(np.ascontiguousarray(row).data)
    return digest.intdigest()


def describe_bases(codes: Array) -> dict[str, Any]:
    is_c, is_g = codes == 1, codes == 2
    return {
        "length": len(codes),
        "n_acgt": np.count_nonzero(codes != N),
        "n_gc": np.count_nonzero(is_c | is_g),
        "n_cpg": np.count_nonzero(is_c[:-1] & is_g[1:]),
        "fingerprint": xxhash.xxh3_64_intdigest(codes.data),
    }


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
