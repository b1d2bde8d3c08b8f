"""UCSC's upstream MAF files, with one block per transcript."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.masking import is_base
from cismo.errors import CismoError
from cismo.io import maf
from cismo.io.files import open_input, require_file, split_blocks
from cismo.io.region import Locus, Region

PIECE_BYTES = 1 << 26


@dataclass(frozen=True)
class Piece:
    """Whole blocks of a file that one task reads: a byte range of plain text, or all of a compressed file."""

    path: Path
    start: int = 0
    stop: int | None = None

    def blocks(self, report: Callable[[float], None], same_rows: bool = True) -> Iterator[maf.Block]:
        """`report` hears the share read so far. Where all blocks have the `same_rows`, a last with fewer was cut."""
        shapes, block = Counter[tuple[int, bool]](), None
        for block in maf.read_blocks(split_blocks(self._bytes(report), b"\n"), self.complain):
            shapes[len(block.rows), block.closed] += 1
            yield block
        if same_rows and block and not block.closed and len(shapes) == 2:
            (n_rows, closed), n_blocks = shapes.most_common(1)[0]
            if closed and 1 < n_blocks == shapes.total() - 1 and len(block.rows) < n_rows:
                raise self.complain(
                    block.line, f"the last block has {len(block.rows)} of {n_rows} rows; the file is cut short"
                )

    def _bytes(self, report: Callable[[float], None]) -> Iterator[bytes]:
        if self.stop is None:
            with open_input(self.path) as reader:
                for data in reader.blocks():
                    yield data
                    report(reader.fraction_read)
            return
        with self.path.open("rb") as file:
            file.seek(self.start)
            for at in range(self.start, self.stop, 1 << 22):
                report((at - self.start) / (self.stop - self.start))
                yield file.read(min(1 << 22, self.stop - at))

    def complain(self, line: int, cause: str) -> CismoError:
        with self.path.open("rb") as file:
            sizes = (min(1 << 22, self.start - at) for at in range(0, self.start, 1 << 22))
            line += sum(file.read(size).count(b"\n") for size in sizes)
        return CismoError(f"{self.path}, line {line}: {cause}.")


def split_file(path: Path, piece_bytes: int = PIECE_BYTES) -> list[Piece]:
    size = require_file(path).stat().st_size
    edges = [0]
    with path.open("rb") as file:
        if size <= piece_bytes or not file.read(8).startswith((b"#", b"a", b"track")):
            return [Piece(path)]
        while edges[-1] + piece_bytes < size:
            file.seek(edges[-1] + piece_bytes)
            file.readline()
            while (line := file.readline()) and line.split(None, 1)[:1] != [b"a"]:
                pass
            edges.append(file.tell() - len(line))
    return [Piece(path, start, stop) for start, stop in pairwise([*edges, size]) if start < stop]


def to_region(block: maf.Block, species: Sequence[str], complain: maf.Complaint) -> Region:
    first, *rest = block.rows
    reference = maf.read_reference(first, complain)
    if block.name:
        name, locus = block.name, Locus(maf.split_source(first.source)[1], reference.start, reference.strand)
    elif first.is_placeholder:
        name, locus = first.source, Locus()
    else:
        raise complain(first.line, "this aligns a chromosome, not an upstream region; add --annotation")
    named = [(maf.split_source(row.source, tuple(species), row.is_placeholder)[0], row) for row in rest]
    others = maf.read_others(named, reference.letters, species, complain)
    return Region(name, reference.letters, others, locus, gene=name)


def format_block(rows: Mapping[str, Array]) -> bytes:
    """A block whose first row is named by its transcript."""
    lines = [b"a score=0.000000"]
    for name, letters in rows.items():
        size = np.count_nonzero(is_base(letters))
        lines.append(f"s {name:10} 0 {size:5} + {size:5} ".encode() + letters.tobytes())
    return b"\n".join(lines) + b"\n\n"
