"""Cutting windows out of chromosome MAFs, in two passes.

First the slices of blocks that fall in a window go to a scratch file. Then each window's slices, and the genome, become
one region.
"""

import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
from msgspec import structs

from cismo.engine.dna import Array, N, encode
from cismo.engine.masking import UNALIGNED, is_base
from cismo.errors import CismoError, examples
from cismo.io import maf
from cismo.io.genome.features import Chromosomes, Feature
from cismo.io.genome.sequence import Genome, other_strand
from cismo.io.genome.species import Leaders, Naming
from cismo.io.maf import MafPiece
from cismo.io.parts import PART_BYTES
from cismo.io.region import Anchor, Locus, Region

AGREEING = 0.9  # the share of bases in which two copies of one assembly must agree


class Slice(msgspec.Struct, array_like=True):
    """On the plus strand; `rows` holds the reference's row, then those of `species`."""

    window: int
    start: int
    leads: bool  # the reference row is its block's first
    species: list[str]
    rows: bytes


@dataclass(frozen=True)
class Spill:
    path: Path
    offset: int
    size: int

    def read(self) -> list[Slice]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return msgspec.msgpack.decode(file.read(self.size), type=list[Slice])


@dataclass
class Sliced:
    spills: dict[int, list[Spill]] = field(default_factory=lambda: defaultdict(list))  # by bucket
    lengths: dict[str, tuple[str, int]] = field(default_factory=dict)  # by chromosome key, with its name
    windows: set[int] = field(default_factory=set)  # those with a slice
    sequences: set[tuple[str, int]] = field(default_factory=set)  # the reference's, each with its length
    leaders: Leaders = field(default_factory=Leaders)
    ancestors: set[str] = field(default_factory=set)  # left out
    tallies: Counter[str] = field(default_factory=Counter)

    def extend(self, other: "Sliced") -> None:
        for bucket, spills in other.spills.items():
            self.spills[bucket] += spills
        self.lengths |= other.lengths
        self.windows |= other.windows
        self.sequences |= other.sequences
        self.ancestors |= other.ancestors
        self.leaders.first.update(other.leaders.first)
        self.leaders.present.update(other.leaders.present)
        self.tallies.update(other.tallies)

    def check_reference(self, naming: Naming, was_named: bool, chromosomes: Chromosomes) -> None:
        """Whether the whole alignment bears out what its first blocks showed."""
        if naming.reference not in self.leaders.present:
            present = examples(sorted(self.leaders.present), 30)
            raise CismoError(f"The alignment has no species {naming.reference}; it has {present}.")
        if not was_named and (usual := self.leaders.clear_reference(naming.ancestors)) != naming.reference:
            raise CismoError(
                f"The alignment's first blocks begin with {naming.reference} and most with {usual}; "
                "name the annotation's species with --reference."
            )
        chromosomes.require_distinct(sorted(name for name, _ in self.sequences), "the alignment")
        for name, length in sorted(self.sequences):
            other, other_length = self.lengths[chromosomes.key(name)]
            if name != other and length != other_length:
                raise CismoError(f"The alignment has two sequences for one chromosome, {name} and {other}; rename one.")


@dataclass(frozen=True)
class Slicer:
    """`windows` has, by chromosome key, rows of start, end, window and bucket, in order of start."""

    windows: dict[str, Array]
    naming: Naming
    chromosomes: Chromosomes
    folder: Path
    report: Callable[[float], None]

    def __call__(self, piece: MafPiece) -> Sliced:
        sliced, path = Sliced(), self.folder / uuid.uuid4().hex  # a retry must not write where its twin does
        waiting: dict[int, list[Slice]] = defaultdict(list)
        reaches = {key: (rows[:, 0].copy(), np.maximum.accumulate(rows[:, 1])) for key, rows in self.windows.items()}
        n_bytes = 0
        with path.open("wb") as file:

            def flush() -> None:
                for bucket, slices in waiting.items():
                    sliced.spills[bucket].append(Spill(path, file.tell(), file.write(msgspec.msgpack.encode(slices))))
                waiting.clear()

            for block in piece.blocks(self.report, same_rows=False):
                for bucket, piece_of_block in self._slices(block, piece.complain, reaches, sliced):
                    sliced.windows.add(piece_of_block.window)
                    waiting[bucket].append(piece_of_block)
                    n_bytes += len(piece_of_block.rows) + 500
                if n_bytes > PART_BYTES:
                    flush()
                    n_bytes = 0
            flush()
        return sliced

    def _slices(
        self, block: maf.Block, complain: maf.Complaint, reaches: dict[str, tuple[Array, Array]], sliced: Sliced
    ) -> Iterator[tuple[int, Slice]]:
        naming, sources = self.naming, self.naming.sources(block, complain)
        sliced.leaders.add([species for species, _ in sources])
        if all(species != naming.reference for species, _ in sources):
            sliced.tallies["blocks without the reference, skipped"] += 1
        for row, (species, chromosome) in zip(block.rows, sources, strict=True):
            if species != naming.reference:
                continue
            reference, key = maf.read_reference(row, complain), self.chromosomes.key(chromosome or species)
            sliced.lengths[key] = chromosome or species, int(row.fields[5])
            sliced.sequences.add(sliced.lengths[key])
            if key not in reaches or not reference.size:
                continue
            (starts, furthest), stop = reaches[key], reference.start + reference.size
            near = self.windows[key][furthest.searchsorted(reference.start, "right") : starts.searchsorted(stop)]
            if not len(near):
                continue
            ancestors = {source[0] for source in sources if naming.is_left_out(*source)} - {species}
            sliced.ancestors |= ancestors
            others = [
                (name, other)
                for (name, _), other in zip(sources, block.rows, strict=True)
                if name != species and name not in ancestors
            ]
            letters = dict(sorted(maf.read_others(others, reference.letters, naming.wanted, complain).items()))
            rows = np.array([reference.letters, *letters.values()])
            rows = rows if reference.strand > 0 else other_strand(rows)
            # A base takes the gap columns before it along, and the block's last base those after it.
            edges = np.concatenate([[0], np.flatnonzero(is_base(rows[0]))[:-1] + 1, [rows.shape[1]]])
            for start, end, window, bucket in near[near[:, 1] > reference.start].tolist():
                first, last = max(start, reference.start) - reference.start, min(end, stop) - reference.start
                cut = rows[:, edges[first] : edges[last]].tobytes()
                yield bucket, Slice(window, reference.start + first, row is block.rows[0], list(letters), cut)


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
        letters = None
        if genome is not None and key in genome.places:
            letters = genome.fetch(key, window.start, window.end)
            if 0 < window.circumference < window.end:
                letters = np.concatenate([letters, genome.fetch(key, 0, window.end - window.circumference)])
        if letters is not None and not own:
            species, rows = list[str](), letters[None]
        else:
            species, rows = _stitch(own, window.start, window.end)
            if (reference := rows[0] if letters is None else with_genome(rows[0], letters)) is None:
                raise CismoError(
                    f"The alignment and the genome differ at {window.name}; they must be of the same assembly, "
                    "and --reference must be the genome's species."
                )
            rows[0] = reference
        rows = rows if window.strand > 0 else other_strand(rows)
        locus = Locus(window.chromosome, window.start, window.strand, window.circumference)
        others = {name: rows[row] for row, name in enumerate(species, 1)}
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


def with_genome(reference: Array, letters: Array) -> Array | None:
    """None if they differ. The genome fills what is unaligned, and its case tells repeats from unaligned sequence."""
    bases = is_base(reference)
    ours, theirs = encode(reference[bases]), encode(letters)
    if len(ours) != len(theirs):
        return None
    known = (ours != N) & (theirs != N)
    if np.count_nonzero(known & (ours == theirs)) + 10 < AGREEING * (known.sum() + 10):
        return None
    reference = reference.copy()
    reference[bases] = letters
    return reference
