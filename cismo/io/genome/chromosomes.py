"""One chromosome under several names: chr1, 1, NC_000001.11."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cismo.errors import CismoError, examples
from cismo.io.tables import column_of, is_missing, read_rows

_SOURCES = re.compile(r"((ensembl|refseq|genbank|ucsc|assembly|ncbi),?)+")  # the third column of UCSC's chromAlias


def _plain(name: str) -> str:
    name = re.sub(r"^chr(omosome)?_?(?=.)", "", name.casefold())
    return "m" if name in ("mt", "mito") else name


@dataclass(frozen=True)
class Chromosomes:
    aliases: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        """A table whose rows each list names of one chromosome."""
        rows = read_rows(path)
        columns = [column_of(rows, index) for index in range(max(map(len, rows)))]
        # Columns of lengths or categories name nothing.
        columns = [
            c for c in columns if 5 * len(set(c)) >= len(c) and not all(re.fullmatch(r"\d{4,}", x) for x in c[1:] or c)
        ]
        if len(columns) < 2:
            raise CismoError(f"{path} needs two or more columns, with the names of one chromosome in each row.")
        aliases: dict[str, str] = {}
        for row in zip(*columns, strict=True):
            names = [_plain(cell) for cell in row if not is_missing(cell) and not _SOURCES.fullmatch(cell)]
            key = next((aliases[name] for name in names if name in aliases), "".join(names[:1]))
            aliases |= {name: key for name in names if name not in aliases}
        return cls(aliases)

    def key(self, name: str) -> str:
        """Equal for all names of one chromosome."""
        return self.aliases.get(plain := _plain(name), plain)


def mismatch(first: object, first_names: Iterable[str], second: object, second_names: Iterable[str]) -> CismoError:
    return CismoError(
        f"No chromosome of {first} ({examples(dict.fromkeys(first_names), 3)}) is in {second} "
        f"({examples(dict.fromkeys(second_names), 3)}); give --chrom-aliases a table that links their names."
    )
