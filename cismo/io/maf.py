"""Blocks of a MAF file. Biopython reads UCSC's '.' as a match and bx-python drops the `r` line, so this is ours."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.masking import is_base
from cismo.errors import CismoError
from cismo.io.fasta import IUPAC

_LETTERS = IUPAC + b"-."
# Upper case with U as T; 0 marks what may not stand in a row.
_CLEAN = bytes(ord(chr(byte).upper().replace("U", "T")) if byte in _LETTERS else 0 for byte in range(256))
_ACCESSION = re.compile(r"(GC[AF]_\d+\.\d+)(?:\.(.+))?")
_BEFORE_CHROMOSOME = re.compile(r"(.+?)\.((?:chr|scaf|contig|ctg|super|N[CTWZ]_).*)", re.IGNORECASE)
# Cactus's Anc0 and fullTreeAnc238, Ensembl's ancestral_sequences, and Minigraph-Cactus's graph.
_ANCESTOR = re.compile(r"\w*Anc\d+|(?i:anc_?\d+|ancest(or|ral)[\w-]*)|_MINIGRAPH_")

Complaint = Callable[[int, str], CismoError]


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
class Reference:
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


def read_reference(row: Row, complain: Complaint) -> Reference:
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
        return Reference(letters, int(start), int(size), 1)
    return Reference(letters, int(source_size) - int(start) - int(size), int(size), -1)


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
