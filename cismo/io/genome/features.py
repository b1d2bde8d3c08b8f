"""What the readers of annotations share, and one chromosome under several names: chr1, 1, NC_000001.11."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from cismo.errors import CismoError, examples
from cismo.io.files import open_input
from cismo.io.tables import Rows, column_of, is_missing, read_rows

_NUMBER = re.compile(r"[0-9]{1,12}\.0|[1-9](\.[0-9]+)?[eE]\+?(0?[0-9]|1[01])")
ID_PREFIX = re.compile(r"^(rna-|gene-|cds-|transcript:|gene:)")  # in the GFF3 of NCBI and Ensembl
STRANDS = {"+": 1, "-": -1, ".": 0, "*": 0, "?": 0, "": 0}
_BIN_LEVELS = {17: 585, 20: 73, 23: 9, 26: 1, 29: 0}  # the bits of a bin's size, and the number of that size's first
_SOURCES = re.compile(r"((ensembl|refseq|genbank|ucsc|assembly|ncbi),?)+")  # the third column of UCSC's chromAlias
# NCBI's assembly and sequence reports. Their other columns give a scaffold's chromosome, its role and the like.
_REPORT_NAMES = re.compile(r"sequence.name|(genbank|refseq).(accn|seq.accession)|ucsc.style.name", re.IGNORECASE)
_REPORT_ROLES = re.compile(r"assembled-molecule|\w+-(scaffold|patch)")
_REPORT_COLUMNS = (0, 4, 6, 9)
_NOT_NAMES = re.compile(r".*(length|size|role|type|molecule|unit)|index|order", re.IGNORECASE)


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
    path: object
    number: int
    text: str = ""

    def error(self, cause: str) -> CismoError:
        return CismoError(f"{self.path}, line {self.number}: {cause}.")


def lines_of(path: Path) -> Iterator[Line]:
    """Without blank lines, comments and headings, and up to any sequences at the end."""
    with open_input(path) as reader:
        texts = (text for raw in reader.lines() for text in raw.decode(errors="replace").rstrip("\r").split("\r"))
        for number, text in enumerate(texts, 1):
            if text.startswith(("##FASTA", ">")):
                return
            if _is_record(text.split(None, 4)):
                yield Line(path, number, text)


def _is_record(words: Sequence[str]) -> bool:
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
    if is_whole(start) and is_whole(end) and first_base <= (low := int(float(start))) <= (high := int(float(end))):
        return low - first_base, high
    raise line.error(
        f"start and end must be whole numbers in rising order from {first_base}, not {start!r} and {end!r}"
    )


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    name = re.sub(r"^chr(omosome)?_?(?=.)", "", name.casefold())
    return "m" if name in ("mt", "mito") else name


@dataclass(frozen=True)
class Chromosomes:
    aliases: dict[str, str] = field(default_factory=dict)
    exact: frozenset[str] = frozenset()  # names that stand only for themselves

    @classmethod
    def read(cls, path: Path) -> Self:
        """A table whose rows each list names of one chromosome."""
        columns = _name_columns([list(row) for row in dict.fromkeys(map(tuple, read_rows(path)))])
        if len(columns) < 2:
            raise CismoError(f"{path} needs two or more columns, with the names of one chromosome in each row.")
        aliases: dict[str, str] = {}
        for row in zip(*columns, strict=True):
            names = [_plain(cell) for cell in row if cell]
            key = next((aliases[name] for name in names if name in aliases), "".join(names[:1]))
            aliases |= {name: key for name in names if name not in aliases}
        return cls(aliases)

    def key(self, name: str) -> str:
        """Equal for all names of one chromosome."""
        if self.exact and (spelt := next((own for own in (name, f"chr{name}") if own in self.exact), None)):
            return f"={spelt}"
        return self.aliases.get(plain := _plain(name), plain)

    def keeping_apart(self, names: Collection[str]) -> Self:
        """For the sequences of one genome, which differ even if their names are alike: hg19 has chrM and chrMT."""
        counts = Counter(map(self.key, names))
        return type(self)(self.aliases, frozenset(name for name in names if counts[self.key(name)] > 1))

    def require_distinct(self, names: Iterable[str], origin: object) -> None:
        """Two names in one input are two sequences, whatever the aliases say, unless they differ as chr1 and 1 do."""
        seen: dict[str, str] = {}
        for name in dict.fromkeys(names):
            if _plain(earlier := seen.setdefault(self.key(name), name)) != _plain(name):
                raise CismoError(
                    f"--chrom-aliases makes one chromosome of {earlier} and {name}, which are both in {origin}; "
                    "keep only names of the same sequence in each of its rows."
                )


def _name_columns(rows: Rows) -> list[list[str]]:
    """With "" for each cell that names no sequence."""

    def cells(index: int) -> list[str]:
        return ["" if is_missing(cell) or _SOURCES.fullmatch(cell) else cell for cell in column_of(rows, index)]

    for row in rows[:5]:
        if len(headed := [index for index, cell in enumerate(row) if _REPORT_NAMES.fullmatch(cell)]) > 1:
            return list(map(cells, headed))
    if len(rows[-1]) > 8 and _REPORT_ROLES.fullmatch(rows[-1][1]):
        return list(map(cells, _REPORT_COLUMNS))

    columns = [column for column in map(cells, range(max(map(len, rows)))) if _holds_names(column)]
    counts = [Counter(filter(None, column)) for column in columns]
    # What several rows share is a category, except in a table with a row for each alias and its chromosome.
    is_by_alias = sum(max(count.values()) == 1 for count in counts) < 2
    return [
        [cell if count[cell] == 1 or (is_by_alias and index < 2) else "" for cell in column]
        for index, (column, count) in enumerate(zip(columns, counts, strict=True))
    ]


def _holds_names(column: list[str]) -> bool:
    """Not lengths or row numbers."""
    body = column[1:] or column
    is_lengths = all(re.fullmatch(r"\d{4,}", cell) for cell in body)
    is_counting = list(filter(None, column)) == list(map(str, range(len(body) + bool(column[0]))))
    return any(body) and not (is_lengths or is_counting or _NOT_NAMES.fullmatch(column[0]))


def mismatch(
    first: object, first_names: Iterable[str], second: object, second_names: Iterable[str], other_fix: str = ""
) -> CismoError:
    return CismoError(
        f"No chromosome of {first} ({examples(dict.fromkeys(first_names), 3)}) is in {second} "
        f"({examples(dict.fromkeys(second_names), 3)}); give --chrom-aliases a table that links their names{other_fix}."
    )
