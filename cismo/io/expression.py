"""Tables of genes with values: expression, or the output of a differential-expression tool."""

import logging
import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError, examples
from cismo.io.genes import gene_column
from cismo.io.lookup import Lookup
from cismo.io.tables import Rows, column_of, is_missing, read_rows

log = logging.getLogger(__name__)
_P_VALUE = re.compile(
    r"(adj\.?)?[pq]|(.*[^a-z])?(adj|raw|nom)?"
    r"([pqs][._ -]?(val(ue)?s?|adj(ust(ed)?)?)|fdr|fwer|bh|bonferroni)([^a-z].*)?",
    re.IGNORECASE,
)
_LARGE_IS_GOOD = re.compile(r"log|^-", re.IGNORECASE)  # as in -log10(p)
_FOLD_CHANGE = re.compile(r"(avg_)?log2?[._ (]?(fc|fold.?change\)?|ratio)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.' \u00a0\u202f])\d{3}(\1\d{3})*")
_COMPARISON = re.compile(r"\s*(?:abs\((.+)\)|\|(.+)\||(.+?))\s*(<=|>=|==|!=|<|>|=)\s*(\S.*?)\s*")
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}


@dataclass(frozen=True)
class GeneTable:
    path: Path
    header: list[str]
    rows: Rows
    genes_in: int

    @classmethod
    def read(cls, path: Path, lookup: Lookup) -> Self:
        rows = read_rows(path)
        genes_in = gene_column(rows, lookup, path)
        names = column_of(rows, genes_in)
        first = next((n for n, row in enumerate(rows) if lookup.find(names[n]).rows or _is_data(row)), 0)
        # A header of numbers, such as time points, still stands above the first gene.
        first += first == 0 and not lookup.find(names[0]).rows and names[0].lower() in ("", "gene", "id", "name", "orf")
        above = [
            row for row in rows[:first] if row[genes_in : genes_in + 1] != [""] or not any(map(is_missing, row[1:]))
        ]
        body, header = rows[first:], (above or rows[:first] or [[]])[-1]  # a row of units may lie between
        width = max(map(len, body), default=0)
        if len(header) == width - 1 and len(header) > 0 and genes_in == 0 and _lacks_row_names(header):
            header = ["gene", *header]  # R leaves out the heading of its row names
        return cls(path, header + [str(n + 1) for n in range(len(header), width)], body, genes_in)

    @property
    def names(self) -> list[str]:
        return column_of(self.rows, self.genes_in)

    @property
    def p_columns(self) -> list[str]:
        return [name for name in self.header if _is_p_value(name)]

    def find(self, column: str) -> int:
        column = column.strip("`\"' ")
        for same in (str, str.casefold):
            places = [place for place, name in enumerate(self.header) if same(name) == same(column)]
            if len(places) > 1:
                raise CismoError(f"{self.path} has {len(places)} columns named {column!r}; rename all but one.")
            if places:
                return places[0]
        raise CismoError(f"{self.path} has no column {column!r}; its columns are {examples(self.header, 30)}.")

    def values(self, column: str) -> Array:
        """NaN where a value is missing."""
        values = _numbers(column_of(self.rows, self.find(column)), f"{self.path}, column {column}")
        if n_missing := np.count_nonzero(np.isnan(values)):
            log.info("%s: %d rows have no %s.", self.path, n_missing, column)
        return values

    @property
    def numeric_columns(self) -> list[str]:
        places = (place for place in range(len(self.header)) if place != self.genes_in and self.header[place])
        return [self.header[place] for place in places if _mostly_numbers(column_of(self.rows, place))]

    @property
    def is_unfiltered(self) -> bool:
        """Whether it has p-values, and many that nobody would call significant."""
        cells = column_of(self.rows, self.header.index(self.p_columns[0])) if self.p_columns else []
        return 4 * sum((_number(cell) or 0) > 0.2 for cell in cells) > len(cells)

    def value_column(self) -> str:
        """The only column of numbers, or else the only log fold change."""
        numeric = self.numeric_columns
        chosen = numeric if len(numeric) == 1 else [name for name in numeric if _FOLD_CHANGE.fullmatch(name)]
        if len(chosen) != 1:
            raise CismoError(
                f"Say with --column which values of {self.path} to use: {examples(numeric or self.header, 30)}."
            )
        return chosen[0]

    def where(self, expression: str) -> Self:
        """Comparisons of a column with a value, joined by `and` and `or`. A missing value passes none."""
        kept = np.zeros(len(self.rows), bool)
        for alternative in re.split(r"\s+(?:or|OR|\|\|?)\s+", expression):
            kept |= np.all([self._compare(part) for part in re.split(r"\s+(?:and|AND)\s+|&&?", alternative)], axis=0)
        if not kept.any():
            raise CismoError(f"No row of {self.path} has {expression}; loosen --where.")
        log.info("%s: %d of %d rows have %s.", self.path, kept.sum(), len(kept), expression)
        return replace(self, rows=[row for row, keep in zip(self.rows, kept, strict=True) if keep])

    def _compare(self, text: str) -> Array:
        if text.strip().startswith("(") and text.strip().endswith(")"):
            text = text.strip()[1:-1]
        if not (match := _COMPARISON.fullmatch(text)):
            raise CismoError(f'Cannot read {text!r} in --where; write it like "padj < 0.05 and abs(logFC) > 1".')
        column, compare = match[1] or match[2] or match[3], _OPERATORS.get(match[4], operator.eq)
        if (limit := _number(match[5])) is not None:
            values = self.values(column)
            return compare(values if match[3] else np.abs(values), limit) & ~np.isnan(values)
        if compare not in (operator.eq, operator.ne):
            raise CismoError(f"In --where, {match[5]!r} is not a number; join comparisons with 'and' or 'or'.")
        cells, wanted = column_of(self.rows, self.find(column)), match[5].strip("\"'").casefold()
        return np.array([compare(cell.casefold(), wanted) and not is_missing(cell) for cell in cells])

    def top(self, count: int, column: str | None) -> list[str]:
        """By `column`, else by the first p-value, else by the only values, else as listed. Small p-values lead."""
        if count < 1:
            raise CismoError(f"--top must be 1 or more, not {count}.")
        column = column or next(iter(self.p_columns), None) or (self.value_column() if self.numeric_columns else None)
        names = self.names
        if column is not None:
            rising = _is_p_value(column) or column.lower() == "rank"
            values = self.values(column) * (1 if rising else -1)
            names = [names[row] for row in np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]]
            log.info("%s: taking the %d %s by %s.", self.path, count, "lowest" if rising else "highest", column)
        return list(dict.fromkeys(name for name in names if not is_missing(name)))[:count]


def _is_p_value(heading: str) -> bool:
    return bool(_P_VALUE.fullmatch(heading)) and not _LARGE_IS_GOOD.search(heading)


def _lacks_row_names(header: list[str]) -> bool:
    return not re.fullmatch(r"(.*[ _.])?(gene|symbol|name|orf|id|transcript)s?|geneid", header[0], re.IGNORECASE)


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace("\u2212", "-").replace(",", "."))
    except ValueError:
        return None


def _is_data(row: list[str]) -> bool:
    return len(row) > 1 and any(_number(cell) is not None for cell in row[1:])


def _mostly_numbers(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(bool(re.fullmatch(r"[-+\u2212]?[\d.,' \u00a0]*\d.{0,6}", cell)) for cell in given) > len(given)


def _numbers(cells: Sequence[str], origin: str) -> Array:
    given = [cell for cell in cells if not is_missing(cell)]
    with_commas = [cell for cell in given if "," in cell]
    if with_commas and (all(map(_GROUPED.fullmatch, with_commas)) or any("." in cell for cell in given)):
        raise CismoError(
            f"{origin}: the comma in {with_commas[0]!r} may mark thousands or decimals; "
            "save the numbers with one decimal mark and no thousands separator."
        )
    if (strange := next((cell for cell in given if _number(cell) is None), None)) is not None:
        raise CismoError(f"{origin}: {strange!r} is not a plain number; correct it, or write NA.")
    return np.array([math.nan if is_missing(cell) else _number(cell) for cell in cells], float)
