"""The second pass: each window's slices, and the genome, become one region."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from cismo.engine.dna import Array, N, encode
from cismo.engine.masking import UNALIGNED, is_base
from cismo.errors import CismoError
from cismo.io.genome.chromosomes import Chromosomes
from cismo.io.genome.features import Feature
from cismo.io.genome.sequence import Genome, other_strand
from cismo.io.genome.slices import Slice, Spill
from cismo.io.lookup import relax
from cismo.io.region import Anchor, Locus, Region

AGREEING = 0.9  # the share of bases in which two copies of one assembly must agree


def assemble(
    windows: Sequence[tuple[int, str, Feature]], spills: Sequence[Spill], genome: Genome | None
) -> Iterator[Region]:
    """Each window comes with its number and chromosome key, and lies within its chromosome unless that is a circle."""
    slices = defaultdict(list)
    for spill in spills:
        for piece in spill.read():
            slices[piece.window].append(piece)
    for number, key, window in windows:
        # What lies beyond a circle's origin counts on from its end.
        own = [
            piece if piece.start >= window.start else structs.replace(piece, start=piece.start + window.circumference)
            for piece in slices[number]
        ]
        species, rows = _stitch(own, window.start, window.end)
        if genome is not None and key in genome.places:
            letters = genome.fetch(key, window.start, window.end)
            if 0 < window.circumference < window.end:
                letters = np.concatenate([letters, genome.fetch(key, 0, window.end - window.circumference)])
            rows[0] = _with_genome(rows[0], letters, window.name)
        rows = rows if window.strand > 0 else other_strand(rows)
        locus = Locus(window.chromosome, window.start, window.strand, window.circumference)
        others = dict(zip(species, rows[1:], strict=True))
        anchor = Anchor("start" if window.summit is None else "summit", window.downstream)
        yield Region(
            window.name, rows[0], others, locus, window.gene, window.aliases, score=window.score, anchor=anchor
        )


def _stitch(slices: list[Slice], start: int, end: int) -> tuple[list[str], Array]:
    """Where blocks overlap, the one with most species has the base, whatever their order in the files."""
    slices = sorted(slices, key=lambda piece: (piece.leads, len(piece.species), -piece.start, piece.rows))
    tables = [np.frombuffer(piece.rows, np.uint8).reshape(len(piece.species) + 1, -1) for piece in slices]
    columns = [np.flatnonzero(is_base(table[0])) for table in tables]
    owner = np.full(end - start, -1)
    for number, piece in enumerate(slices):
        owner[piece.start - start :][: len(columns[number])] = number
    species = sorted({name for number in np.unique(owner[owner >= 0]) for name in slices[number].species})
    row_of = {name: row for row, name in enumerate(species, 1)}
    edges = [*np.flatnonzero(np.diff(owner, prepend=-2)).tolist(), len(owner)]
    runs = []
    for first, stop in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        if (number := owner[first]) < 0:
            cut, names = np.full((1, stop - first), ord("N"), np.uint8), []
        else:
            own, offset, names = columns[number], start - slices[number].start, slices[number].species
            left = own[first + offset - 1] + 1 if first + offset else 0
            cut = tables[number][:, left : own[stop + offset - 1] + 1 if stop + offset < len(own) else None]
        runs.append(np.full((len(species) + 1, cut.shape[1]), UNALIGNED, np.uint8))
        runs[-1][[0, *map(row_of.__getitem__, names)]] = cut
    rows = np.hstack(runs)
    bases = np.flatnonzero(is_base(rows[0]))
    return species, rows[:, bases[0] : bases[-1] + 1]


def _agreement(ours: Array, theirs: Array) -> float:
    if len(ours) != len(theirs):
        return 0.0
    a, b = encode(ours), encode(theirs)
    known = (a != N) & (b != N)
    return float((np.count_nonzero(known & (a == b)) + 10) / (known.sum() + 10))


def _with_genome(reference: Array, letters: Array, name: str) -> Array:
    """The genome fills what is unaligned, and its letter case tells repeats from unaligned sequence."""
    if _agreement(reference[is_base(reference)], letters) < AGREEING:
        raise CismoError(
            f"The alignment and the genome differ at {name}; they must be of the same assembly, "
            "and --reference must be the genome's species."
        )
    reference = reference.copy()
    reference[is_base(reference)] = letters
    return reference


def locate_upstream(
    region: Region,
    features: Mapping[str, Sequence[Feature]],
    genome: Genome | None,
    chromosomes: Chromosomes,
    downstream: int,
) -> Region:
    """Give a block of an upstream MAF its gene and its place. With a genome, turn it if it runs the wrong way."""
    candidates, letters = features.get(relax(region.name), ()), region.reference[is_base(region.reference)]
    if candidates:
        region = replace(region, gene=candidates[0].gene, aliases=candidates[0].aliases)
    loci = [region.locus]
    if region.locus.start < 0:
        upstream = len(letters) - downstream
        places = (
            Locus(f.chromosome, f.start - upstream if f.strand > 0 else f.end - downstream, f.strand)
            for f in candidates
        )
        loci = [locus for locus in dict.fromkeys(places) if locus.start >= 0 and locus.strand]
    if genome is None:
        return replace(region, locus=loci[0]) if len(loci) == 1 else region
    for locus in loci:
        if (key := chromosomes.key(locus.chromosome)) not in genome.places:
            continue
        expected = genome.fetch(key, locus.start, locus.start + len(letters))
        expected, locus = (
            expected if locus.strand > 0 else other_strand(expected),
            replace(locus, chromosome=genome.places[key][0]),
        )
        if _agreement(letters, expected) < AGREEING <= _agreement(other_strand(letters), expected):
            others = {name: other_strand(row) for name, row in region.others.items()}
            region, letters = (
                replace(region, reference=other_strand(region.reference), others=others),
                other_strand(letters),
            )
        if _agreement(letters, expected) >= AGREEING:
            return replace(region, reference=_with_genome(region.reference, expected, region.name), locus=locus)
    return replace(region, locus=Locus())
