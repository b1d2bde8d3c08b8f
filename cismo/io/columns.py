"""A table under its header, be it of genes, intervals or cells, and the one rule for what its columns mean.

A column has a meaning only if its heading says so and its cells bear that out.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, count, filterfalse, islice, pairwise

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.statistics import mid_ranks
from cismo.errors import CismoError, examples
from cismo.io import headings
from cismo.io.genome.features import are_whole, is_whole
from cismo.io.tables import Rows, TableSource, column_of, is_missing, numbers_of, read_lines, to_number

SAMPLE_ROWS = 1000
FOLLOWS = 0.8  # the rank correlation from which a column says the same as the p-values
SMALL_P = 1e-3  # shares and correlations seldom come this close to 0
# Also with a thousands separator, or as 5% or <0.001.
_LIKE_A_NUMBER = re.compile(r"[-+\u2212<]?([\d.,' \u00a0]*\d\.?(e[-+\u2212]?\d+)?\s?%?|inf(inity)?)", re.IGNORECASE)
_TITLE = re.compile(r"x|v1|0|.* .*|.*(gene|symbol|name|orf|transcript|feature|locus|list|id|peak|region)s?", re.I)


@dataclass(frozen=True)
class Table:
    origin: TableSource
    given_header: list[str]  # empty if it has none
    rows: Rows
    line_numbers: list[int]

    @cached_property
    def header(self) -> list[str]:
        """A column without a heading goes by its number."""
        return self.given_header + [str(at + 1) for at in range(len(self.given_header), max(map(len, self.rows)))]

    @cached_property
    def sample(self) -> Rows:
        return self.rows[:: 1 + len(self.rows) // SAMPLE_ROWS]

    @cached_property
    def _line_of_row(self) -> dict[int, int]:
        return dict(zip(map(id, self.rows), self.line_numbers, strict=True))

    def title(self, at: int) -> str:
        return "".join(self.given_header[at : at + 1]) or f"column {at + 1}"

    def describe(self, roles: dict[str, int | None]) -> str:
        return ", ".join(f"no {role}" if at is None else f"{role} from {self.title(at)}" for role, at in roles.items())

    def n_lines(self, rows: Iterable[list[str]]) -> int:
        """How many of the file's rows these come from: one that names several genes has been split."""
        return len({self._line_of_row[id(row)] for row in rows})

    def index(self, column: str) -> int:
        """Of the column with this heading, or else with this number."""
        column = column.strip("`\"' ")
        for same in (str, str.casefold):
            places = [at for at, heading in enumerate(self.header) if same(heading) == same(column)]
            if len(places) > 1:
                raise CismoError(f"{self.origin} has {len(places)} columns named {column!r}; rename all but one.")
            if places:
                return places[0]
        if column.isdecimal() and 0 < int(column) <= len(self.header):
            return int(column) - 1
        raise CismoError(f"{self.origin} has no column {column!r}; its columns are {examples(self.header, 30)}.")

    def holds_numbers(self, at: int) -> bool:
        """Mostly: a stray word is for the reader of the values to report."""
        given = list(islice(filterfalse(is_missing, (row[at] for row in self.sample if at < len(row))), 25))
        return 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(cell)) for cell in given) > len(given)

    def columns(self, *meanings: str) -> list[int]:
        """Those with one of these meanings, the surest first."""
        return [at for own in meanings for at in headings.find(self.header, own) if self._bears_out(at, own)]

    def means(self, at: int, *meanings: str) -> bool:
        return any(headings.says(self.header[at], own) and self._bears_out(at, own) for own in meanings)

    def _bears_out(self, at: int, meaning: str) -> bool:
        cells = column_of(self.sample, at)
        if meaning in ("start", "width", "summit"):
            return any(map(is_whole, cells))
        if meaning == "end":
            starts = (column_of(self.sample, start) for start in self.columns("start"))
            pairs = (pair for own in starts for pair in zip(own, cells, strict=True))
            return any(are_whole(pair, 0) and float(pair[0]) <= float(pair[1]) for pair in pairs)
        if meaning == "group" and 2 * len(set(cells)) <= len(cells):  # clusters may be called 1.1, or 0 and NK
            return True
        if meaning in (*headings.LABELS, "symbol", "gene_id"):
            return not self.holds_numbers(at) or all(is_whole(cell.lstrip("-")) or is_missing(cell) for cell in cells)
        values, words = numbers_of(self.sample, at), headings.words(self.header[at])
        falls, may_exceed_1 = np.any(values < 0), words.replace(" ", "").endswith(("evalue", "eval"))
        if meaning == "p_value" and re.search("adj|bonf", words) and np.any(values > 1):  # p times N, and not -log p
            may_exceed_1 = any(0 < value < SMALL_P / len(self.rows) for value in numbers_of(self.rows, at))
        is_belied = {
            "p_value": falls or (np.any(values > 1) and not may_exceed_1) or set(cells) == {"0", "1"},
            "log_p_value": not np.any(np.abs(values) > 1) or (falls and np.any(values > 0)),
            "rank": falls or np.any(values % 0.5 > 0) or re.search("percent|pct|quantile|%", self.header[at], re.I),
            "signed": not falls,
        }
        return self.holds_numbers(at) and not is_belied.get(meaning)

    def weakness(self, rows: Rows, at: int) -> Array:
        """Of p-values or their logarithms: lowest for the most significant."""
        return -np.abs(numbers_of(rows, at)) if self.means(at, "log_p_value") else numbers_of(rows, at)

    def are_one_test(self, columns: list[int]) -> bool:
        """Whether these p-values are named for one comparison, or else put the rows in one order."""
        comparisons = [headings.comparison(self.header[at]) for at in columns]
        with_effects = {headings.comparison(self.header[at]) for at in self.columns("log_fold_change", "signed")}
        # Beside a plain `pvalue` and its fold change, a name without an effect of its own is that of a correction.
        are_corrections = with_effects & {*comparisons} == {""} and not comparisons[0]
        if len(set(comparisons)) < 2 or are_corrections:
            return True
        values = np.array([self.weakness(self.sample, at) for at in columns])
        values = values[:, np.isfinite(values).all(axis=0)]
        return values.size > 0 and bool(np.all(np.diff(values[:, np.lexsort(values)]) >= 0))

    def agreement_with_p_values(self, at: int) -> float:
        """The highest rank correlation with a column of them; 0 where there is too little to tell."""
        values = numbers_of(self.sample, at)
        pairs = (np.array([values, numbers_of(self.sample, other)]) for other in self.columns("p_value"))
        known = (pair[:, ~np.isnan(pair).any(axis=0)] for pair in pairs)
        ranks = (list(map(mid_ranks, pair)) for pair in known if pair.shape[1] >= 5)
        return max((np.corrcoef(pair)[0, 1] for pair in ranks if np.ptp(pair, axis=1).all()), default=0)

    def is_like_p_values(self, at: int) -> bool:
        """From 0 to 1, and some very small: under the heading of a score, far smaller than one of so many would be."""
        values = numbers_of(self.rows, at)
        small = SMALL_P / len(values) if headings.says(self.header[at], "any_score", "amount") else SMALL_P
        return not np.any((values < 0) | (values > 1)) and bool(np.any((values > 0) & (values < small)))

    def groups_of(self, genes_in: int) -> list[int]:
        """The columns of clusters or comparisons: by their headings, or else because the genes repeat across them."""
        headed, names = headings.find(self.header, "group"), column_of(self.rows, genes_in)
        rows = [row for row, name in zip(self.rows, names, strict=True) if not is_missing(name)]
        names = column_of(rows, genes_in)
        n_repeats = len(names) - len(set(names))
        if 10 * n_repeats <= len(names):  # a few symbols repeat in any table
            return headed

        def parts_the_repeats(at: int) -> bool:
            """Unlike up and down, within each of which a gene's probes or peaks repeat again."""
            labels = column_of(rows, at)
            n_left = len(rows) - len(set(zip(names, labels, strict=True)))
            return len(set(labels)) ** 2 <= len(rows) and 20 * n_left <= n_repeats

        labelled = (at for at in range(len(self.header)) if at not in headed and self._bears_out(at, "label"))
        return headed if any(map(parts_the_repeats, headed)) else [*headed, *filter(parts_the_repeats, labelled)]

    def counts_rows(self, at: int) -> bool:
        numbers = (to_number("".join(row[at : at + 1])) or 0 for row in self.rows)
        is_counting = len(self.rows) > 2 and all(later - earlier == 1 for earlier, later in pairwise(numbers))
        return is_counting and not headings.meanings(self.header[at])


def read_table(origin: TableSource, is_name: Callable[[str], bool] = lambda cell: False) -> Table:
    return table_of_lines(origin, read_lines(origin), is_name)


def table_of_lines(origin: TableSource, lines: dict[int, list[str]], is_name: Callable[[str], bool]) -> Table:
    """`is_name` knows the names that a row of data may hold."""
    whole = Table(origin, [], list(lines.values()), list(lines))
    texts = [at for at in range(len(whole.header)) if not at or not whole.holds_numbers(at)]
    key = max(texts, key=lambda at: sum(map(is_name, set(column_of(whole.sample, at)))))
    header, first = _header_and_first_row(whole.rows[:100], key, is_name)
    # Joined files repeat their header.
    body = {number: row for number, row in islice(lines.items(), first, None) if row != header}
    if not body:
        raise CismoError(f"{origin} has headings ({examples(header)}) and no rows; check how it was filtered.")
    is_filled = len(header) > 1 and bool(header[0]) and not header[-1]  # as a spreadsheet fills up a short header
    table = Table(origin, header[:-1] if is_filled else header, list(body.values()), list(body))
    return _aligned(table, is_filled) if header and len(table.given_header) == len(table.header) - 1 else table


def _header_and_first_row(rows: Rows, key: int, is_name: Callable[[str], bool]) -> tuple[list[str], int]:
    """Titles may lie above the header, and a row of units below it. `key` is the column of names."""
    names, width = column_of(rows, key), max(map(len, rows))
    if width == 1:  # a misspelt gene is to be reported
        first = next((n for n, name in enumerate(names) if is_name(name) or not _TITLE.fullmatch(name)), len(rows))
        return (rows[first - 1] if first else []), first

    def n_headings(row: list[str]) -> int:
        return sum(bool(headings.meanings(cell).keys() - {"amount", "any_score"}) for cell in row[:100])

    def n_numbers(row: list[str]) -> int:
        return sum(to_number(cell) is not None for cell in row)

    def is_header(row: list[str], name: str) -> bool:
        """It may hold numbers too, such as time points."""
        is_over_index = not name or ((len(row) < width or not row[0]) and is_whole(name) and not is_whole(names[-1]))
        is_numbering = len(row) > 1 and row == list(map(str, range(len(row))))  # pandas' stand-in for headings
        is_named = headings.says(name, *headings.NAMES, "row_number") or n_headings(row) > 1 + bool(n_numbers(row))
        is_named &= len(row) < width or not is_name(name)
        return is_named or ((is_over_index or is_numbering) and row is rows[0])

    in_title = any(map(is_header, rows[:9], names))  # above a header, one number may be a year
    are_data = (
        not is_header(row, name) and (n_numbers(row) > in_title or is_name(name))
        for row, name in zip(rows, names, strict=True)
    )
    n_above = next(compress(count(), are_data), len(rows) if in_title or len(rows) == 1 else 0)
    if not n_above:
        return [], 0

    def merit(n: int) -> tuple[int, bool, int]:
        return is_header(rows[n], names[n]) * n_headings(rows[n]), len(rows[n]) <= width, sum(map(bool, rows[n]))

    top = max(range(n_above), key=merit)
    return rows[top], next((n for n in range(top + 1, len(rows)) if names[n] or n_numbers(rows[n])), top + 1)


def _aligned(table: Table, is_filled: bool) -> Table:
    """One heading is lacking: that of R's row names, or else the last. It is where more of the others are borne out."""

    def n_borne_out(own: Table) -> int:
        return sum(own.means(at, *headings.meanings(heading)) for at, heading in enumerate(own.header[:100]))

    shifted, names = replace(table, given_header=["", *table.given_header]), column_of(table.rows, 0)
    may_be_named = len(set(names)) == len(names) and any(column_of(table.sample, len(table.given_header)))
    may_be_named &= not (is_filled and table.means(0, *headings.NAMES))
    return shifted if n_borne_out(shifted) + may_be_named > n_borne_out(table) else table
