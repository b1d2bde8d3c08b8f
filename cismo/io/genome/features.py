"""What the readers of annotations share."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from cismo.errors import CismoError
from cismo.io.files import open_input

_NUMBER = re.compile(r"[0-9]{1,12}\.0|[1-9](\.[0-9]+)?[eE]\+?(0?[0-9]|1[01])")
STRANDS = {"+": 1, "-": -1, ".": 0, "*": 0, "?": 0, "": 0}
_BIN_LEVELS = {17: 585, 20: 73, 23: 9, 26: 1, 29: 0}  # the bits of a bin's size, and the number of that size's first


class Feature(msgspec.Struct, frozen=True, gc=False):
    """A transcript or an interval; 0-based and half-open. A Struct, since an annotation may hold a million."""

    name: str
    chromosome: str
    start: int
    end: int
    strand: int  # 0 if it has none
    symbol: str = ""
    gene_id: str = ""
    aliases: tuple[str, ...] = ()
    canonical: bool = False
    summit: int | None = None
    gene: str = ""  # shared by isoforms
    score: float = math.nan  # of a peak; higher is stronger
    circumference: int = 0  # the chromosome's length if it is circular; `end` may then lie beyond it
    anchor: int = 0  # of a window: the base that positions count from, less `start`; a peak's if it has a `summit`

    @property
    def downstream(self) -> int:
        """The window's bases from its anchor on, along its strand."""
        return self.anchor + 1 if self.strand < 0 else self.end - self.start - self.anchor


class Line(NamedTuple):
    path: Path
    number: int
    text: str

    def error(self, cause: str) -> CismoError:
        return CismoError(f"{self.path}, line {self.number}: {cause}.")


def all_lines(path: Path) -> Iterator[Line]:
    """Up to any sequences at the end."""
    with open_input(path) as reader:
        texts = (text for raw in reader.lines() for text in raw.decode(errors="replace").rstrip("\r").split("\r"))
        for number, text in enumerate(texts, 1):
            if text.startswith(("##FASTA", ">")):
                return
            yield Line(path, number, text)


def lines_of(path: Path) -> Iterator[Line]:
    """Without blank lines, comments and headings."""
    return (line for line in all_lines(path) if is_record(line.text.split(None, 4)))


def is_record(words: Sequence[str]) -> bool:
    if not words or words[0].startswith("#") or (words[0] == "track" and "=" in "".join(words[1:2])):
        return False
    # A chromosome may be called chr, too.
    return words[0] not in ("track", "browser", "chrom", "chr", "bin") or any(map(is_whole, words[1:4]))


def is_whole(text: str) -> bool:
    """Also as R and pandas may write a whole number: 1.2e+07, 100.0."""
    if text.isascii() and text.isdecimal():
        return len(text) <= 12
    return bool(_NUMBER.fullmatch(text)) and float(text).is_integer()


def are_whole(cells: Sequence[str], first: int, count: int = 2) -> bool:
    return len(cells) >= first + count and all(map(is_whole, cells[first : first + count]))


def has_bin(cells: Sequence[str]) -> bool:
    """Whether a row begins as in UCSC's database dumps: an index that follows from the chromosome's start and end."""
    if not are_whole(cells, 2) or is_whole(cells[1]):
        return False
    first, last = int(float(cells[2])), int(float(cells[3])) - 1
    bins = (offset + (first >> bits) for bits, offset in _BIN_LEVELS.items() if first >> bits == last >> bits)
    return cells[0] == str(next(bins, None))


def is_gff(columns: Sequence[str]) -> bool:
    return len(columns) >= 8 and are_whole(columns, 3) and columns[6] in STRANDS and not are_whole(columns, 1)


def span(line: Line, start: str, end: str, first_base: int = 0) -> tuple[int, int]:
    if not (is_whole(start) and is_whole(end) and first_base <= float(start) <= float(end)):
        raise line.error(
            f"start and end must be whole numbers in rising order from {first_base}, not {start!r} and {end!r}"
        )
    return int(float(start)) - first_base, int(float(end))
