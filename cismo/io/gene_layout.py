"""Which column of a list or a table says what each row is about: a gene, a peak or a place."""

import re
from dataclasses import dataclass, replace

from cismo.errors import CismoError
from cismo.io import headings
from cismo.io.columns import SAMPLE_ROWS, Table, table_of_lines
from cismo.io.genome.intervals import IntervalLayout, features_of, find_layout
from cismo.io.names import Lookup
from cismo.io.places import Locator, place_of
from cismo.io.tables import TableSource, column_of, is_missing, read_lines

_BETWEEN_NAMES = re.compile(r"[\s,;|+]+|///?|(?<=\w\w)/(?=[A-Za-z]\w)|(?<=[\d.]{9})_(?=[A-Za-z])")  # ENSG..._TP53
MOST_ROWS = 100_000  # of a table of genes
SAME_GENES = 0.98  # the share of rows in which two kinds of id for one gene agree
# With a row for each gene, also where a cell named several; the column of genes; and the layout of any intervals.
GeneLayout = tuple[Table, int, IntervalLayout | None]


def read_layout(origin: TableSource, locator: Locator, column: str | None = None) -> GeneLayout:
    """`column` is the heading or the number of the column of genes, if the user has named it."""
    lines = _as_list(read_lines(origin, with_hidden_rows=True), locator)
    table = table_of_lines(origin, lines, lambda cell: bool(_regions(cell, locator)))
    if (intervals := find_layout(table)) and not _are_intervals(table, intervals, locator):
        intervals = None
    at = _key_column(table, intervals, locator) if column is None else table.index(column)
    if intervals and at == intervals.chromosome:
        return _by_place(table, intervals, locator)
    split, lines_of_split = [], []
    for line, row, cell in zip(table.line_numbers, table.rows, column_of(table.rows, at), strict=True):
        names = _names_in(cell, locator)
        split += [[*row[:at], name, *row[at + 1 :]] for name in names] if names != [cell] else [row]
        lines_of_split += [line] * len(names)
    return replace(table, rows=split, line_numbers=lines_of_split), at, intervals


def is_name(cell: str, lookup: Lookup) -> bool:
    """Flies have a gene called nan."""
    return not is_missing(cell) or bool(lookup.find(cell).rows)


def _as_list(lines: dict[int, list[str]], lookup: Lookup) -> dict[int, list[str]]:
    """A list may be written across. One of genes such as ADE5,7 or PIP1;2, or of places, may look like a table."""

    def n_found(cells: list[str]) -> int:
        return sum(bool(lookup.find(cell).rows) for cell in cells)

    *above, last = rows = list(lines.values())[:SAMPLE_ROWS]
    for mark in ",;":
        if n_found([mark.join(row) for row in rows if len(row) < 9]) >= max(1, n_found(column_of(rows, 0))):
            return {number: [mark.join(row)] for number, row in lines.items()}
    is_title = len(above) < 2 and not any(n_found(row) or headings.find(row[1:], "gene") for row in above)
    return {number: [cell] for number, cell in enumerate(last)} if is_title and n_found(last) > 1 else lines


def _names_in(cell: str, lookup: Lookup) -> list[str]:
    """A cell that is no name may hold several, or a name with a remark or another id."""
    if not _BETWEEN_NAMES.search(cell) or lookup.find(cell).rows:
        return [cell]
    names = list(filter(None, _BETWEEN_NAMES.split(cell.partition(" #")[0])))
    found = {rows: name for name in reversed(names) if (rows := lookup.find(name).rows)}
    # What is unknown in a list of genes is reported. In TP53|7157 it is another id.
    unknown = [name for name in names if not lookup.find(name).rows] if re.search("[,;/]", cell) else []
    return [*reversed(found.values()), *unknown] if found else [cell]


def _regions(cell: str, lookup: Lookup) -> tuple[int, ...]:
    """Those of the cell's first name. Prose, such as a description or a title, has none."""
    first = (_BETWEEN_NAMES.split(cell, 1)[0],) if len(re.findall(r"\w\s+\w", cell)) < 2 else ()
    return next(filter(None, (lookup.find(name).rows for name in (cell, *first))), ())


def _candidates(table: Table) -> list[int]:
    """Counts and row numbers would pass for Entrez ids, so numbers need a heading, or else to stand first."""
    cells, headed = column_of(table.rows, 0), table.columns(*headings.NAMES)
    # Sorting and filtering leave row numbers in any order, but smaller than many ids.
    most = MOST_ROWS if headed else len(cells)
    are_row_numbers = 0 not in headed and all(cell.isdecimal() and int(cell) <= most for cell in cells)
    first = int(are_row_numbers and len(table.header) > 1)
    return [first, *(at for at in range(first + 1, len(table.header)) if at in headed or not table.holds_numbers(at))]


@dataclass(frozen=True)
class _Column:
    index: int
    is_headed: bool  # as the genes
    cells: list[str]
    regions: list[tuple[int, ...]]  # those that each cell finds

    @classmethod
    def of(cls, table: Table, at: int, locator: Locator) -> "_Column":
        cells = column_of(table.sample, at)
        return cls(at, table.means(at, "gene"), cells, [_regions(cell, locator) for cell in cells])

    def merit(self) -> tuple[int, int, int]:
        return len(set(self.regions) - {()}), sum(map(bool, self.regions)), -self.index

    def holds_places(self, locator: Locator) -> bool:
        places = filter(None, map(place_of, self.cells))
        return 2 * sum(locator.has_chromosome(place.chromosome) for place in places) >= len(self.cells)

    def comes_before(self, places_in: int, locator: Locator) -> bool:
        """In a table that has places too. Promoters go by its genes, and peaks by whichever stand first."""
        regions = locator.regions
        if not self.is_headed and (2 * len(set(self.cells)) <= len(self.cells) or all(map(str.isdecimal, self.cells))):
            return False
        if regions.anchor_kind == "start" and not regions.has_nearest_genes:
            return self.is_headed or 2 * sum(map(bool, self.regions)) > len(self.cells)
        hits = zip(self.cells, self.regions, strict=True)
        return self.index < places_in and any(found and regions.name[found[0]] != cell for cell, found in hits)

    def agreement(self, other: "_Column") -> list[bool]:
        """For each row in which both find a region, whether it is the same."""
        pairs = zip(self.regions, other.regions, strict=True)
        return [not set(ours).isdisjoint(theirs) for ours, theirs in pairs if ours and theirs]

    def has_other_ids_of(self, named: "_Column") -> bool:
        """As Ensembl ids beside symbols. R adds digits to repeated row names, which turns CCL2 into another gene."""
        agreed, pairs = self.agreement(named), zip(self.cells, named.cells, strict=True)
        is_made_unique = 2 * sum(bool(name) and cell.startswith(name) for cell, name in pairs) > len(self.cells)
        return sum(agreed) >= SAME_GENES * len(agreed) and not is_made_unique


def _key_column(table: Table, intervals: IntervalLayout | None, locator: Locator) -> int:
    columns = [_Column.of(table, at, locator) for at in _candidates(table)]
    places = [own for own in columns if own.holds_places(locator)]
    if not (intervals or places):
        return _best(columns, table).index
    at = intervals.chromosome if intervals else _best(places, table).index
    genes = [own for own in columns if own not in places and own.index != at]
    return _best(genes, table).index if any(own.comes_before(at, locator) for own in genes) else at


def _best(columns: list[_Column], table: Table) -> _Column:
    """The one that is headed as the genes, or one with other ids of them. Without a heading, the only list of genes."""
    if headed := [own for own in columns if own.is_headed]:
        named = max(headed, key=_Column.merit)
        columns = [own for own in columns if own.is_headed or own.has_other_ids_of(named)]
    best = max(columns, key=_Column.merit)
    for other in columns:
        agreed, n_names = other.agreement(best), sum(not is_missing(cell) for cell in other.cells)
        if 2 * sum(agreed) < len(agreed) and n_names < 2 * len(agreed) and not table.holds_numbers(other.index):
            both = " and ".join(map(table.title, sorted([best.index, other.index])))
            raise CismoError(f"{table.origin} lists different genes in {both}; choose one with --gene-column.")
    return best


def _are_intervals(table: Table, intervals: IntervalLayout, locator: Locator) -> bool:
    """Genes with two counts each look like BED. Chromosomes have a heading, or regions, or several rows each."""
    names = column_of(table.sample, at := intervals.chromosome)
    if table.means(at, "chromosome") or 2 * sum(map(locator.has_chromosome, names)) >= len(names):
        return True
    n_genes = sum(bool(locator.find(name).rows) and not name.isdecimal() for name in set(names))
    return 4 * n_genes < 2 * len(set(names)) <= len(names) and not table.means(at, *headings.NAMES)


def _by_place(table: Table, intervals: IntervalLayout, locator: Locator) -> GeneLayout:
    """With a further column that finds each row's regions, on either strand.

    It holds the row's name where that tells apart the regions at its place, as with the summits of one peak.
    """
    width, rows = len(table.header), []
    for feature, row in zip(features_of(table, replace(intervals, strand=None)), table.rows, strict=True):
        place = f"{feature.chromosome}:{feature.start}-{feature.end}"
        there = locator.find(place).rows
        is_named = len(there) > 1 and set() < set(locator.by_name.find(feature.name).rows) < set(there)
        rows.append([*row, *[""] * (width - len(row)), feature.name if is_named else place])
    return replace(table, given_header=[*table.header, "the intervals"], rows=rows), width, intervals
