"""MAF files: their blocks, the pieces that tasks read, and UCSC's upstream files with one block per transcript.

Biopython reads UCSC's '.' as a match and bx-python drops the `r` line, so the reader is ours.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.masking import is_base
from cismo.errors import CismoError
from cismo.io.fasta import IUPAC
from cismo.io.files import BLOCK_BYTES, open_input, require_file, split_blocks
from cismo.io.region import Locus, Region

_LETTERS = IUPAC + b"-."
# Upper case with U as T; 0 marks what may not stand in a row.
_CLEAN = bytes(ord(chr(byte).upper().replace("U", "T")) if byte in _LETTERS else 0 for byte in range(256))
_ACCESSION = re.compile(r"(GC[AF]_\d+\.\d+)(?:\.(.+))?")
_BEFORE_CHROMOSOME = re.compile(r"(.+?)\.((?:chr|scaf|contig|ctg|super|N[CTWZ]_).*)", re.IGNORECASE)
# Cactus's Anc0 and fullTreeAnc238, Ensembl's ancestral_sequences, and Minigraph-Cactus's graph.
_ANCESTOR = re.compile(r"\w*Anc\d+|(?i:anc_?\d+|ancest(or|ral)[\w-]*)|_MINIGRAPH_")

Complaint = Callable[[int, str], CismoError]
PIECE_BYTES = 1 << 26


@dataclass(slots=True)
class Row:
    line: int
    fields: list[bytes]  # s, source, start, size, strand, source size, letters

    @property
    def source(self) -> str:
        return self.fields[1].decode(errors="replace")

    @property
    def is_placeholder(self) -> bool:
        """UCSC's upstream files name such a row by its species alone and give it no true coordinates."""
        return self.fields[2] == b"0" and self.fields[3] == self.fields[5]


@dataclass(slots=True)
class Block:
    line: int
    rows: list[Row] = field(default_factory=list)
    name: str = ""  # from an `r` line
    closed: bool = False  # by a blank line


@dataclass(frozen=True, slots=True)
class ReferenceRow:
    letters: Array
    start: int  # on the plus strand
    size: int
    strand: int


def read_blocks(lines: Iterable[bytes], complain: Complaint) -> Iterator[Block]:
    block, after_blank = None, False
    for number, line in enumerate(lines, 1):
        fields = line.split(None, 6)
        kind = fields[0] if fields else b"#"
        if block is not None and after_blank:
            block.closed = True
        after_blank = not fields  # what follows the last line break is no blank line
        if kind == b"s" and block is not None:
            if len(fields) < 7:
                raise complain(number, "an 's' line needs 7 fields; the file may be cut short")
            fields[6] = fields[6].rstrip()
            if block.rows and len(fields[6]) != len(block.rows[0].fields[6]):
                lengths = f"{len(fields[6])} columns and the block's first has {len(block.rows[0].fields[6])}"
                raise complain(number, f"this row has {lengths}; the file may be cut short")
            block.rows.append(Row(number, fields))
        elif kind == b"a":
            if block is not None:
                yield _whole(block, complain)
            block = Block(number)
        elif kind == b"r" and block is not None and len(fields) > 1:
            block.name = fields[-1].strip().decode(errors="replace")
        elif kind not in (b"i", b"e", b"q", b"track", b"browser") and not kind.startswith(b"#"):
            hint = "this is FASTA, so use --fasta" if kind.startswith(b">") else "expected an 'a' line, then 's' lines"
            raise complain(number, f"not MAF: {hint}")
    if block is not None:
        yield _whole(block, complain)


def _whole(block: Block, complain: Complaint) -> Block:
    if not block.rows:
        raise complain(block.line, "a block without rows; the file may be cut short")
    return block


def read_letters(row: Row, complain: Complaint) -> Array:
    letters = row.fields[6].translate(_CLEAN)
    if (bad := letters.find(0)) >= 0:
        raise complain(row.line, f"{chr(row.fields[6][bad])!r} is not a DNA letter or a gap")
    return np.frombuffer(letters, np.uint8)


def read_reference(row: Row, complain: Complaint) -> ReferenceRow:
    """The row whose fields must be right, with its letter case kept."""
    letters = read_letters(row, complain) | np.frombuffer(row.fields[6], np.uint8) & 0x20
    _, _, start, size, strand, source_size, _ = row.fields
    if not all(number.isdigit() and len(number) < 16 for number in (start, size, source_size)):
        raise complain(row.line, "the reference row's start and sizes must be whole numbers")
    if strand not in (b"+", b"-"):
        raise complain(row.line, "the reference row's strand must be + or -")
    if (n_bases := np.count_nonzero(is_base(letters))) != int(size):
        raise complain(row.line, f"the reference row says {int(size)} bases and holds {n_bases}")
    if int(start) + int(size) > int(source_size):
        raise complain(row.line, "the reference row runs past the end of its sequence")
    if strand == b"+":
        return ReferenceRow(letters, int(start), int(size), 1)
    return ReferenceRow(letters, int(source_size) - int(start) - int(size), int(size), -1)


def read_others(
    rows: Iterable[tuple[str, Row]], reference: Array, wanted: Sequence[str], complain: Complaint
) -> dict[str, Array]:
    """A row per species. Where one stands twice, a copy that matches the reference wins, so that it votes once."""
    others: dict[str, Array] = {}
    for species, row in rows:
        if species not in wanted and (wanted or is_ancestor(species)):
            continue
        letters = read_letters(row, complain)
        if (earlier := others.get(species)) is not None:
            upper = reference & 0xDF
            letters = np.where((letters == upper) | (earlier == upper), upper, np.maximum(letters, earlier))
        others[species] = letters
    return others


@lru_cache(1 << 12)
def is_ancestor(species: str) -> bool:
    """Whether rows of this name were inferred from the others, so that their agreement shows nothing."""
    return bool(_ANCESTOR.fullmatch(species))


@lru_cache(1 << 16)
def split_source(source: str, known: tuple[str, ...] = (), placeholder: bool = False) -> tuple[str, str]:
    """Species and chromosome, either of which may hold dots."""
    for species in sorted(known, key=len, reverse=True):
        if f"{source}.".startswith(f"{species}."):
            return species, source[len(species) + 1 :]
    if match := _ACCESSION.fullmatch(source) or _BEFORE_CHROMOSOME.fullmatch(source):
        return match[1], match[2] or ""
    if placeholder:
        return source, ""
    # A single letter is an abbreviated genus, as in Z.tritici.
    species, dot, chromosome = source[2:].partition(".")
    return (source[:2] + species, chromosome) if dot or source[1:2] != "." else (source[0], source[2:])


@dataclass(frozen=True)
class MafPiece:
    """Whole blocks of a file that one task reads: a byte range of plain text, or all of a compressed file."""

    path: Path
    start: int = 0
    stop: int | None = None

    def blocks(self, report: Callable[[float], None], same_rows: bool = True) -> Iterator[Block]:
        """`report` hears the share read so far. Where all blocks have the `same_rows`, a last with fewer was cut."""
        shapes, block = Counter[tuple[int, bool]](), None
        for block in read_blocks(split_blocks(self._bytes(report), b"\n"), self.complain):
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
            for at in range(self.start, self.stop, BLOCK_BYTES):
                report((at - self.start) / (self.stop - self.start))
                yield file.read(min(BLOCK_BYTES, self.stop - at))

    def complain(self, line: int, cause: str) -> CismoError:
        with self.path.open("rb") as file:
            sizes = (min(BLOCK_BYTES, self.start - at) for at in range(0, self.start, BLOCK_BYTES))
            line += sum(file.read(size).count(b"\n") for size in sizes)
        return CismoError(f"{self.path}, line {line}: {cause}.")


def split_file(path: Path, piece_bytes: int = PIECE_BYTES) -> list[MafPiece]:
    size = require_file(path).stat().st_size
    edges = [0]
    with path.open("rb") as file:
        if size <= piece_bytes or not file.read(8).startswith((b"#", b"a", b"track")):
            return [MafPiece(path)]
        while edges[-1] + piece_bytes < size:
            file.seek(edges[-1] + piece_bytes)
            file.readline()
            while (line := file.readline()) and line.split(None, 1)[:1] != [b"a"]:
                pass
            edges.append(file.tell() - len(line))
    return [MafPiece(path, start, stop) for start, stop in pairwise([*edges, size]) if start < stop]


def to_region(block: Block, species: Sequence[str], complain: Complaint) -> Region:
    first, *rest = block.rows
    reference = read_reference(first, complain)
    if block.name:
        name, locus = block.name, Locus(split_source(first.source)[1], reference.start, reference.strand)
    elif first.is_placeholder:
        name, locus = first.source, Locus()
    else:
        raise complain(first.line, "this aligns a chromosome, not an upstream region; add --annotation")
    named = [(split_source(row.source, tuple(species), row.is_placeholder)[0], row) for row in rest]
    others = read_others(named, reference.letters, species, complain)
    return Region(name, reference.letters, others, locus, gene=name)


def format_block(rows: Mapping[str, Array]) -> bytes:
    """A block whose first row is named by its transcript."""
    lines = [b"a score=0.000000"]
    for name, letters in rows.items():
        size = np.count_nonzero(is_base(letters))
        lines.append(f"s {name:10} 0 {size:5} + {size:5} ".encode() + letters.tobytes())
    return b"\n".join(lines) + b"\n\n"
