"""Lists of genes, and finding a table's header and its column of genes."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError, examples
from cismo.io import headings
from cismo.io.files import read_text
from cismo.io.names import Lookup
from cismo.io.region_table import RegionTable
from cismo.io.tables import Rows, TableSource, column_of, is_missing, read_rows, to_number
from cismo.io.tsv import as_text, unguarded
from cismo.options.values import is_gmt

log = logging.getLogger(__name__)
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(
    rf"\d\d?[-./ ]+({_MONTH})\w*([-/ ]\d+)?|({_MONTH})-\d\d|\d{{4}}-\d\d-\d\d( .*)?|\d\d?[/.]\d\d?[/.]\d{{2,4}}",
    re.IGNORECASE,
)
_HEADING = re.compile(r"x|v1|0|.* .*|.*(gene|symbol|name|orf|transcript|feature|locus|list|id)s?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+\u2212]?[\d.,]+(e[-+]?\d+)?%?", re.IGNORECASE)
SAMPLE_ROWS = 5000
SAME_GENES = 0.98  # the share of rows in which two kinds of id for one gene agree


@dataclass(frozen=True)
class Matched:
    """The regions that a list of names finds, in the store's order, and the names that found none."""

    rows: Array
    n_names: int
    unmatched: list[str]
    ambiguous: list[str]

    @property
    def n_matched(self) -> int:
        return self.n_names - len(self.unmatched) - len(self.ambiguous)

    def summary(self) -> dict[str, Any]:
        return {
            "names": self.n_names,
            "matched": self.n_matched,
            "unmatched": self.unmatched,
            "ambiguous": self.ambiguous,
        }


def match_names(names: Iterable[str], regions: RegionTable, lookup: Lookup, origin: object) -> Matched:
    distinct = dict.fromkeys(names)
    if not distinct:
        raise CismoError(f"{origin} names no genes; give at least one.")
    found = lookup.find_all(distinct)
    missed = {name: hit for name, hit in zip(distinct, found, strict=True) if not hit.rows}
    unmatched = [name for name, hit in missed.items() if not hit.ambiguous]
    ambiguous = [name for name, hit in missed.items() if hit.ambiguous]
    rows = np.unique(np.array([row for hit in found for row in hit.rows], np.int64))
    matched = Matched(rows, len(found), unmatched, ambiguous)
    dates = [name for name in unmatched if _DATE.fullmatch(name)]
    spoilt = (
        f" A spreadsheet turned gene names into dates ({examples(dates)}); type them again as text." if dates else ""
    )
    if 2 * matched.n_matched < matched.n_names:
        few = f"Only {matched.n_matched}" if matched.n_matched else "None"
        raise CismoError(
            f"{few} of the {matched.n_names} names in {origin} match a region. Not found: "
            f"{examples(unmatched + ambiguous)}. Regions are named like {examples(regions.name, 3)}. "
            f"Check the spelling and species, or give --names a table that links the two kinds of id.{spoilt}"
        )
    log.info("%s: %d of %d names matched.", origin, matched.n_matched, matched.n_names)
    if unmatched:
        log.warning("%s: %d not found: %s.%s", origin, len(unmatched), examples(unmatched, 10), spoilt)
    if ambiguous:
        log.warning("%s: %d fit several genes and are left out: %s.", origin, len(ambiguous), examples(ambiguous, 10))
    return matched


def read_gmt(path: Path) -> dict[str, list[str]]:
    """A line per set: its name, a description, then its genes, separated by tabs."""
    sets: dict[str, list[str]] = {}
    # Cached, so that a gene's name is in memory once.
    cleaned = cache(lambda cell: unguarded(re.sub(r'^"(.*)"$', r"\1", cell.strip())))
    for number, line in enumerate(read_text(path).splitlines(), 1):
        name, *rest = map(cleaned, line.split("\t"))
        genes = list(filter(None, rest[1:]))
        if line.strip() and not line.startswith("#"):
            if not name or not rest:
                raise CismoError(
                    f"{path}, line {number}: a set needs a name, a description and genes, separated by tabs."
                )
            if sets.setdefault(name, genes) != genes:
                raise CismoError(f"{path}, line {number}: a second, different set is named {name}; rename one.")
    if not sets:
        raise CismoError(f"{path} holds no sets; check that it is the right file.")
    return sets


def write_gmt(path: Path, sets: Mapping[str, Sequence[str]], descriptions: Mapping[str, str]) -> None:
    lines = ("\t".join(map(as_text, [name, descriptions[name] or "na", *genes])) for name, genes in sets.items())
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def read_gene_list(path: TableSource, lookup: Lookup) -> list[str]:
    if is_gmt(path):
        raise CismoError(f"{path} holds many sets; give a plain list here, or in Python use cismo.batch.")
    rows = read_rows(path)
    # A list of yeast genes such as ADE5,7 looks like a table.
    joined = [[",".join(row)] for row in rows]
    is_list = sum(bool(lookup.find(row[0]).rows) for row in joined) > sum(
        bool(lookup.find(row[0]).rows) for row in rows
    )
    return names_in(joined if is_list else rows, lookup, path)


def is_name(cell: str, lookup: Lookup) -> bool:
    """Flies have a gene called nan."""
    return not is_missing(cell) or bool(lookup.find(cell).rows)


def names_in(rows: Rows, lookup: Lookup, origin: object) -> list[str]:
    body = _without_headings(rows, lookup)
    is_one_row = len(body) == 1 and not any(map(headings.is_gene, rows[0][1:]))
    if is_one_row and sum(bool(lookup.find(cell).rows) for cell in body[0]) > 1:  # a list written across
        return [cell for cell in body[0] if not is_missing(cell)]
    layout = find_layout(rows, lookup, origin)
    # Without a telling header, a first row that finds nothing may be a misspelt gene, which is to be reported.
    cells = column_of(layout.body if layout.is_headed else body, layout.genes_in)
    names = [cell for cell in cells if is_name(cell, lookup)]
    return [name for cell in names for name in ([cell] if lookup.find(cell).rows else _split(cell, lookup))]


def _split(cell: str, lookup: Lookup) -> list[str]:
    """A cell that is no name may hold several, or a name and a remark."""
    names = [name for name in re.split(r"[\s,;|]+", cell.partition(" #")[0]) if name]
    return names if any(lookup.find(name).rows for name in names) else [cell]


def _without_headings(rows: Rows, lookup: Lookup) -> Rows:
    def is_heading(row: list[str]) -> bool:
        leading = [*row, *row[0].split()[:1]] if len(row[0].split()) == 2 else row
        return not any(lookup.find(cell).rows for cell in leading) and any(map(_HEADING.fullmatch, row[:1] + row[1:2]))

    # Rows of a table of genes may hold prose too, so only those above the last plain heading go.
    first = next((n for n, row in enumerate(rows) if not is_heading(row) or _has_numbers(row)), 0)
    return rows[first:]


def _has_numbers(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) and cell != "0" for cell in row[1:])


@dataclass(frozen=True)
class GeneLayout:
    header: list[str]  # over the columns that it names; empty if the table has none
    body: Rows
    genes_in: int  # the index of the column of genes

    @property
    def is_headed(self) -> bool:
        return self.genes_in < len(self.header) and headings.is_gene(self.header[self.genes_in])


@dataclass(frozen=True)
class _Column:
    index: int
    cells: list[str]
    regions: list[tuple[int, ...]]  # those that each cell finds

    @property
    def n_found(self) -> int:
        return sum(map(bool, self.regions))

    def merit(self) -> tuple[int, int, int]:
        return len(set(self.regions) - {()}), self.n_found, -self.index

    def agreement(self, other: "_Column") -> list[bool]:
        """For each row in which both find a region, whether it is the same."""
        pairs = zip(self.regions, other.regions, strict=True)
        return [not set(ours).isdisjoint(theirs) for ours, theirs in pairs if ours and theirs]


def find_layout(rows: Rows, lookup: Lookup, origin: object) -> GeneLayout:
    likeliest = max(_candidates(_columns(rows, lookup)), key=_Column.merit)
    header, body = _split_header(rows, likeliest.index, lookup)
    columns = _columns(body, lookup)
    if _lacks_first_heading(header, columns):
        header = ["", *header]
    candidates = _candidates(columns)
    headed = [column for column in candidates if column.index < len(header) and headings.is_gene(header[column.index])]
    if headed:
        named = max(headed, key=_Column.merit)
        candidates = [column for column in candidates if column in headed or _is_other_id(column, named)]
    best = max(candidates, key=_Column.merit)
    for other in candidates:
        if _is_second_list(other, best):
            first, second = sorted([best.index + 1, other.index + 1])
            raise CismoError(
                f"{origin} lists different genes in columns {first} and {second}; "
                "save one list per file, with one gene per line."
            )
    return GeneLayout(header, body, best.index)


def _columns(rows: Rows, lookup: Lookup) -> list[_Column]:
    sample, columns = rows[:SAMPLE_ROWS], []
    for index in range(max(map(len, sample))):
        cells = column_of(sample, index)
        columns.append(_Column(index, cells, [lookup.find(cell).rows for cell in cells]))
    return columns


def _candidates(columns: list[_Column]) -> list[_Column]:
    """Row numbers would pass for Entrez ids."""
    n_rows = len(columns[0].cells)
    counting = [str(number) for number in range(n_rows + 1)]
    others = [column for column in columns if n_rows < 3 or column.cells not in (counting[1:], counting[:-1])]
    return others or columns[:1]


def _split_header(rows: Rows, genes_in: int, lookup: Lookup) -> tuple[list[str], Rows]:
    """The header and the rows of data. Titles may lie above the header, and a row of units below it."""
    names = column_of(rows, genes_in)

    def is_data(number: int) -> bool:
        if lookup.find(names[number]).rows:
            return True
        # A header may hold numbers too, such as time points.
        if headings.is_gene(names[number]) or (number == 0 and names[0].lower() in ("", "id", "name")):
            return False
        return any(to_number(cell) is not None for cell in rows[number][1:])

    first = next(filter(is_data, range(len(rows))), 0)
    headed = [number for number in range(first) if headings.is_gene(names[number]) and any(rows[number][1:])]
    if headed:
        unknown_genes = [rows[number] for number in range(headed[-1] + 1, first) if names[number]]
        return rows[headed[-1]], unknown_genes + rows[first:]
    above = [rows[number] for number in range(first) if names[number] or not any(map(is_missing, rows[number][1:]))]
    above = above or rows[:first]
    return (above[-1] if above else []), rows[first:]


def _lacks_first_heading(header: list[str], columns: list[_Column]) -> bool:
    """R's write.table leaves out the heading of its row names."""
    if not header or len(header) != len(columns) - 1 or not any(columns[-1].cells):
        return False
    places = [place for place, heading in enumerate(header) if headings.is_any_name(heading)]
    if not places:
        return True
    under, beside = columns[places[-1]], columns[places[-1] + 1]
    return beside.n_found >= under.n_found or _is_made_unique(under, beside)


def _is_made_unique(column: _Column, original: _Column) -> bool:
    """R adds digits to repeated row names, which can turn CCL2 into another gene, CCL21."""
    pairs = list(zip(column.cells, original.cells, strict=True))
    return 2 * sum(bool(name) and cell.startswith(name) for cell, name in pairs) > len(pairs)


def _is_other_id(column: _Column, named: _Column) -> bool:
    """Whether it names the same genes in another way, as Ensembl ids do beside symbols."""
    agreed = column.agreement(named)
    return sum(agreed) >= SAME_GENES * len(agreed) and not _is_made_unique(column, named)


def _is_second_list(column: _Column, best: _Column) -> bool:
    """Whether it holds mostly genes, and mostly other ones."""
    agreed = column.agreement(best)
    n_words = sum(bool(cell) and to_number(cell.rstrip("%")) is None for cell in column.cells)
    return 2 * sum(agreed) < len(agreed) and 0 < n_words < 2 * len(agreed)
