"""What the readers of annotations share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cismo.errors import CismoError
from cismo.io.files import open_input

WHOLE_NUMBER = re.compile(r"[0-9]{1,12}|[1-9]e\+0[0-9]")  # R writes 100000 as 1e+05


@dataclass(frozen=True, slots=True)
class Feature:
    """A transcript or an interval; 0-based and half-open."""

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


class Line(NamedTuple):
    path: Path
    number: int
    text: str

    def error(self, cause: str) -> CismoError:
        return CismoError(f"{self.path}, line {self.number}: {cause}.")


def lines_of(path: Path) -> Iterator[Line]:
    """Without blank lines, comments and headings, and up to any sequences at the end."""
    with open_input(path) as reader:
        for number, raw in enumerate(reader.lines(), 1):
            text = raw.decode(errors="replace").rstrip("\r")
            if text.startswith(("##FASTA", ">")):
                return
            first = text.split(None, 1)[:1]
            if first and first[0][0] != "#" and first[0] not in ("track", "browser", "chrom", "chr", "bin"):
                yield Line(path, number, text)


def span(line: Line, start: str, end: str, first_base: int = 0) -> tuple[int, int]:
    if not all(map(WHOLE_NUMBER.fullmatch, (start, end))) or not first_base <= float(start) <= float(end):
        raise line.error(
            f"start and end must be whole numbers in rising order from {first_base}, not {start!r} and {end!r}"
        )
    return int(float(start)) - first_base, int(float(end))
