"""Where a list or a table has its header, and which column says what each row is about: a gene, a peak or a place."""

import re
from dataclasses import dataclass, replace

from cismo.errors import CismoError, examples
from cismo.io import headings
from cismo.io.genome.features import are_whole
from cismo.io.genome.intervals import SAMPLE_ROWS, IntervalTable
from cismo.io.names import Lookup
from cismo.io.places import Locator, place_of
from cismo.io.tables import Rows, TableSource, column_of, index_of, is_missing, read_rows, to_number

_TITLE = re.compile(r"x|v1|0|.* .*|.*(gene|symbol|name|orf|transcript|feature|locus|list|id|peak|region)s?", re.I)
_BETWEEN_NAMES = re.compile(r"[\s,;|]+|///")
SAME_GENES = 0.98  # the share of rows in which two kinds of id for one gene agree


@dataclass(frozen=True)
class GeneLayout:
    header: list[str]  # over the columns that it names; empty if the table has none
    body: Rows  # a row for each gene, also where a cell named several
    genes_in: int  # the index of the column of genes
    intervals: IntervalTable | None = None  # if the rows are intervals


def read_layout(origin: TableSource, locator: Locator, column: str | None = None) -> GeneLayout:
    """`column` is the heading or the number of the column of genes, if the user has named it."""
    rows = _as_list(read_rows(origin), locator)
    words = [word for row in rows[-3:] for cell in row for word in cell.split()]
    intervals = IntervalTable.find(origin) if any(are_whole(words, at) for at in range(len(words))) else None
    places_in = _column_of_places(rows, intervals, locator)
    if column is None and places_in is not None and not _is_about_genes(rows, places_in, locator.by_name):
        return _by_place(intervals, locator) if intervals else _find_layout(rows, locator, origin, places_in)
    layout = _find_layout(rows, locator if column else locator.by_name, origin, column)
    # Genes with two counts each look like BED.
    return (
        replace(layout, intervals=intervals) if intervals and layout.genes_in != intervals.layout.chromosome else layout
    )


def is_name(cell: str, lookup: Lookup) -> bool:
    """Flies have a gene called nan."""
    return not is_missing(cell) or bool(lookup.find(cell).rows)


def _as_list(rows: Rows, lookup: Lookup) -> Rows:
    """A list may be written across. One of yeast genes such as ADE5,7, or of places, may look like a table."""

    def n_found(cells: list[str]) -> int:
        return sum(bool(lookup.find(cell).rows) for cell in cells)

    *above, last = rows
    has_title_at_most = len(above) < 2 and not any(n_found(row) or any(map(headings.is_gene, row[1:])) for row in above)
    if has_title_at_most and n_found(last) > 1:
        return [[cell] for cell in last]
    is_joined = n_found([",".join(row) for row in rows[:SAMPLE_ROWS]]) > n_found(column_of(rows[:SAMPLE_ROWS], 0))
    return [[",".join(row)] for row in rows] if is_joined else rows


def _column_of_places(rows: Rows, intervals: IntervalTable | None, locator: Locator) -> int | None:
    """That of the chromosomes, or of names such as chr1:100-400, if most lie on chromosomes that have regions."""

    def are_known(names: list[str]) -> bool:
        return 2 * sum(map(locator.has_chromosome, names)) >= len(names)

    if intervals:
        names = column_of(intervals.rows[:SAMPLE_ROWS], at := intervals.layout.chromosome)
        # If nothing else finds a region either, the error should speak of the places.
        is_all = len(set(names)) < len(names) and not any(own.n_found for own in _columns(rows, locator.by_name))
        return at if are_known(names) or is_all else None
    columns = [
        _Column(at, column_of(rows[-SAMPLE_ROWS:], at), []) for at, cell in enumerate(rows[-1]) if place_of(cell)
    ]
    columns = [own for own in columns if are_known([(place_of(cell) or [""])[0] for cell in own.cells])]
    originals = (
        own for n, own in enumerate(columns) if not any(_is_made_unique(own, later) for later in columns[n + 1 :])
    )
    return next((own.index for own in originals), None)


def _is_about_genes(rows: Rows, places_in: int, lookup: Lookup) -> bool:
    """For a table that has places too. Promoters go by genes if it has any; peaks, if those come before the places."""
    regions, columns = lookup.regions, _columns(rows, lookup)
    for column in columns:
        is_headed = any(map(headings.is_gene, column.cells[:10]))
        is_list = 2 * len(set(column.cells)) > len(column.cells) and not all(map(str.isdecimal, column.cells[1:]))
        if column.index == places_in or not (is_headed or is_list):
            continue
        if regions.anchor_kind == "start" and not regions.has_nearest_genes:
            if is_headed or 2 * column.n_found > len(column.cells):
                return True
        elif column.index < places_in:
            hits = zip(column.cells, column.regions, strict=True)
            if any(found and regions.name[found[0]] != cell for cell, found in hits):
                return True
    return False


def _by_place(intervals: IntervalTable, locator: Locator) -> GeneLayout:
    """With a further column that finds each row's regions.

    It holds the row's name where that tells apart the regions at its place, as with the summits of one peak.
    """
    width, body = max(len(intervals.header), *map(len, intervals.rows)), []
    for feature, row in zip(intervals.features(), intervals.rows, strict=True):
        place = f"{feature.chromosome}:{feature.start}-{feature.end}"
        there = locator.find(place).rows
        is_named = len(there) > 1 and set() < set(locator.by_name.find(feature.name).rows) < set(there)
        body.append([*row, *[""] * (width - len(row)), feature.name if is_named else place])
    return GeneLayout(intervals.header, body, width, intervals)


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


def _find_layout(rows: Rows, lookup: Lookup, origin: object, column: str | int | None) -> GeneLayout:
    likeliest = max(_candidates(_columns(rows, lookup)), key=_Column.merit)
    header, body = _split_header(rows, likeliest.index, lookup)
    if not body:
        raise CismoError(f"{origin} has headings ({examples(header)}) and no rows; check how it was filtered.")
    columns = _columns(body, lookup)
    if _lacks_first_heading(header, columns):
        header = ["", *header]
    if isinstance(column, str):
        column = index_of(column, header, len(columns), origin)
    genes_in = _column_of_genes(header, columns, origin) if column is None else column
    split = []
    for row in body:
        cell = "".join(row[genes_in : genes_in + 1])
        names = _names_in(cell, lookup)
        split += [[*row[:genes_in], name, *row[genes_in + 1 :]] for name in names] if names != [cell] else [row]
    return GeneLayout(header, split, genes_in)


def _names_in(cell: str, lookup: Lookup) -> list[str]:
    """A cell that is no name may hold several, or a name and a remark."""
    if not _BETWEEN_NAMES.search(cell) or lookup.find(cell).rows:
        return [cell]
    names = list(filter(None, _BETWEEN_NAMES.split(cell.partition(" #")[0])))
    return names if any(lookup.find(name).rows for name in names) else [cell]


def _columns(rows: Rows, lookup: Lookup) -> list[_Column]:
    sample = rows[: 5 * SAMPLE_ROWS]
    cells = (column_of(sample, index) for index in range(max(map(len, sample))))
    return [_Column(index, own, [lookup.find(cell).rows for cell in own]) for index, own in enumerate(cells)]


def _candidates(columns: list[_Column]) -> list[_Column]:
    """Row numbers would pass for Entrez ids."""
    n_rows = len(columns[0].cells)
    counting = [str(number) for number in range(n_rows + 1)]
    others = [column for column in columns if n_rows < 3 or column.cells not in (counting[1:], counting[:-1])]
    return others or columns[:1]


def _column_of_genes(header: list[str], columns: list[_Column], origin: object) -> int:
    """The one that is headed so, or one with other ids of the same genes. Without a heading, the only list of genes."""
    candidates = _candidates(columns)
    if headed := [column for column in candidates if any(map(headings.is_gene, header[column.index :][:1]))]:
        named = max(headed, key=_Column.merit)
        candidates = [column for column in candidates if column in headed or _is_other_id(column, named)]
    best = max(candidates, key=_Column.merit)
    for other in candidates:
        agreed = other.agreement(best)
        n_words = sum(bool(cell) and to_number(cell.rstrip("%")) is None for cell in other.cells)
        if 2 * sum(agreed) < len(agreed) and 0 < n_words < 2 * len(agreed):
            first, second = sorted([best.index + 1, other.index + 1])
            raise CismoError(
                f"{origin} lists different genes in columns {first} and {second}; choose one with --gene-column."
            )
    return best.index


def _split_header(rows: Rows, genes_in: int, lookup: Lookup) -> tuple[list[str], Rows]:
    """The header and the rows of data. Titles may lie above the header, and a row of units below it."""
    names, is_list = column_of(rows, genes_in), max(map(len, rows)) == 1

    def is_data(number: int) -> bool:
        name = names[number]
        if lookup.find(name).rows or (len(name.split()) == 2 and lookup.find(name.split()[0]).rows):
            return True
        # A header may hold numbers too, such as time points.
        if headings.is_gene(name) or (number == 0 and name.lower() in ("", "id", "name")):
            return False
        if is_list:  # a misspelt gene is to be reported
            return not _TITLE.fullmatch(name)
        return any(to_number(cell) is not None for cell in rows[number][1:])

    first = next(filter(is_data, range(len(rows))), int(len(rows) == 1))
    headed = [number for number in range(first) if headings.is_gene(names[number]) and any(rows[number][1:])]
    if headed:
        unknown_genes = [rows[number] for number in range(headed[-1] + 1, first) if names[number]]
        return rows[headed[-1]], unknown_genes + rows[first:]
    above = [rows[number] for number in range(first) if names[number] or not any(map(is_missing, rows[number][1:]))]
    above = above or rows[:first]
    return (above[-1] if above else []), rows[first:]


def _lacks_first_heading(header: list[str], columns: list[_Column]) -> bool:
    """R's write.table leaves out the heading of its row names."""
    if not header or len(header) != len(columns) - 1:
        return False
    if not any(columns[-1].cells):  # an empty column, or only a separator at each row's end
        return headings.is_measure(header[0])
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
