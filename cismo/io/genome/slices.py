"""The first pass over chromosome MAFs: the slices of blocks that fall in a window go to a scratch file."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from cismo.engine.alignment import is_base
from cismo.engine.dna import Array
from cismo.errors import CismoError, examples
from cismo.io import maf
from cismo.io.genome.chromosomes import Chromosomes
from cismo.io.genome.sequence import other_strand
from cismo.io.upstream import Piece

BUFFER_BYTES = 1 << 25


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
    species: set[str] = field(default_factory=set)
    tallies: Counter[str] = field(default_factory=Counter)


def first_blocks(paths: Sequence[Path], count: int = 300) -> Iterator[maf.Block]:
    for path in sorted(paths)[:20]:
        yield from islice(Piece(path).blocks(lambda share: None, same_rows=False), count)


def find_reference(paths: Sequence[Path], known: Sequence[str]) -> str:
    """The species that most often comes first."""
    leaders = Counter(maf.split_source(block.rows[0].source, tuple(known))[0] for block in first_blocks(paths))
    if not leaders:
        raise CismoError(f"{examples(paths)} holds no alignment blocks; check that it is the right file, and whole.")
    return leaders.most_common(1)[0][0]


@dataclass(frozen=True)
class Slicer:
    """`windows` has, by chromosome key, rows of start, end, window and bucket, in order of start."""

    windows: dict[str, Array]
    reference: str
    species: tuple[str, ...]
    chromosomes: Chromosomes
    folder: Path
    report: Callable[[float], None]

    def __call__(self, piece: Piece) -> Sliced:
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
                if n_bytes > BUFFER_BYTES:
                    flush()
                    n_bytes = 0
            flush()
        return sliced

    def _slices(
        self, block: maf.Block, complain: maf.Complaint, reaches: dict[str, tuple[Array, Array]], sliced: Sliced
    ) -> Iterator[tuple[int, Slice]]:
        known = (self.reference, *self.species)
        sources = [maf.split_source(row.source, known) for row in block.rows]
        sliced.species.update(species for species, _ in sources)
        others = [
            (species, row) for (species, _), row in zip(sources, block.rows, strict=True) if species != self.reference
        ]
        sliced.tallies["blocks without the reference, skipped"] += len(others) == len(sources)
        for row, (species, chromosome) in zip(block.rows, sources, strict=True):
            if species != self.reference:
                continue
            reference, key = maf.read_reference(row, complain), self.chromosomes.key(chromosome or species)
            sliced.lengths[key] = chromosome or species, int(row.fields[5])
            if key not in reaches or not reference.size:
                continue
            (starts, furthest), stop = reaches[key], reference.start + reference.size
            near = self.windows[key][furthest.searchsorted(reference.start, "right") : starts.searchsorted(stop)]
            if not len(near):
                continue
            letters = dict(sorted(maf.read_others(others, reference.letters, self.species, complain).items()))
            rows = np.array([reference.letters, *letters.values()])
            rows = rows if reference.strand > 0 else other_strand(rows)
            # A base takes the gap columns before it along, and the block's last base those after it.
            edges = np.concatenate([[0], np.flatnonzero(is_base(rows[0]))[:-1] + 1, [rows.shape[1]]])
            for start, end, window, bucket in near[near[:, 1] > reference.start].tolist():
                first, last = max(start, reference.start) - reference.start, min(end, stop) - reference.start
                cut = rows[:, edges[first] : edges[last]].tobytes()
                yield bucket, Slice(window, reference.start + first, row is block.rows[0], list(letters), cut)
