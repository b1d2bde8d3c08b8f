"""Tables of genes with values, and the rows that --where, --top and --bottom take of them.

--where is parsed, never run: pandas' `query` would run a user's text as code.
"""

import logging
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, filterfalse, islice, product
from typing import Any, Self

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.statistics import mid_ranks
from cismo.errors import CismoError, examples
from cismo.io import headings
from cismo.io.gene_layout import read_layout
from cismo.io.genome.intervals import SAMPLE_ROWS, IntervalLayout
from cismo.io.places import Locator
from cismo.io.tables import Rows, TableSource, column_of, index_of, is_missing, to_number

log = logging.getLogger(__name__)
_OPERATORS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_QUOTED = r"""(?<!\w)(?:"[^"]*"|'[^']*'|`[^`]*`)"""
_OR = r"\s+(?:or|OR|\|\|?)\s+"
_AND = r"\s+(?:and|AND)\s+|&&?"
# A heading may hold a sign of comparison, as Pr(>F) does, so the last one outside quotes counts.
_COMPARISON = re.compile(
    rf"(?P<left>.*[^<>=!\s])\s*(?P<sign>{'|'.join(_OPERATORS)})\s*(?P<right>{_QUOTED}|[^<>=\"'`]+)"
)
_ABSOLUTE = re.compile(r"abs\((.+)\)|\|(.+)\|")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,.' \u00a0\u202f])\d{3}(\1\d{3})*")
_LIKE_A_NUMBER = re.compile(r"[-+\u2212]?[\d.,' \u00a0]*\d.{0,6}")  # also with a unit or a thousands separator
FOLLOWS = 0.8  # the rank correlation from which a column says the same as the p-values
SMALL_P = 1e-3  # shares and correlations seldom come this close to 0


@dataclass(frozen=True)
class Condition:
    column: str
    absolute: bool
    holds: Callable[[Any, Any], Any]
    value: str

    @property
    def suits_text(self) -> bool:
        return self.holds in (operator.eq, operator.ne) and not self.absolute


def parse_where(expression: str) -> list[list[Condition]]:
    """Alternatives, each a list of comparisons that must all hold."""
    text = expression.strip()
    if len(parts := _split(text, _OR)) > 1:
        return [alternative for part in parts for alternative in parse_where(part)]
    if len(parts := _split(text, _AND)) > 1:
        return [list(chain(*choice)) for choice in product(*map(parse_where, parts))]
    if text.startswith("(") and text.endswith(")"):
        return parse_where(text[1:-1])
    return [[_condition(text)]]


def _split(text: str, separator: str) -> list[str]:
    """At each separator outside quotes and brackets."""
    parts, start, depth = [], 0, 0
    for match in re.finditer(f"{_QUOTED}|[()]|(?P<separator>{separator})", text):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if match["separator"] and not depth:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]


def _condition(text: str) -> Condition:
    bare = re.sub(_QUOTED, "", text)
    if not (match := _COMPARISON.fullmatch(text)) or bare.count("(") != bare.count(")"):
        raise CismoError(f'Cannot read {text!r} in --where; write it like "padj < 0.05 and abs(logFC) > 1".')
    absolute = _ABSOLUTE.fullmatch(match["left"])
    column = (absolute[1] or absolute[2]) if absolute else match["left"]
    return Condition(column, bool(absolute), _OPERATORS[match["sign"]], match["right"].strip("\"'` "))


@dataclass(frozen=True)
class GeneTable:
    path: TableSource
    header: list[str]  # a column without a heading goes by its number
    rows: Rows
    genes_in: int
    all_rows: Rows  # before `where`
    intervals: IntervalLayout | None  # if the rows are intervals

    @classmethod
    def read(cls, path: TableSource, locator: Locator, gene_column: str | None = None) -> Self:
        layout = read_layout(path, locator, gene_column)
        width = max(map(len, layout.body))
        header = layout.header + [str(index + 1) for index in range(len(layout.header), width)]
        if width > 1 and layout.genes_in < width - bool(layout.intervals):
            log.info("%s: the names are in column %s.", path, header[layout.genes_in] or layout.genes_in + 1)
        if not header[layout.genes_in] and "gene" not in header:
            header[layout.genes_in] = "gene"
        intervals = layout.intervals.layout if layout.intervals else None
        return cls(path, header, layout.body, layout.genes_in, layout.body, intervals)

    @property
    def whole(self) -> Self:
        return replace(self, rows=self.all_rows)

    @property
    def names(self) -> list[str]:
        return column_of(self.rows, self.genes_in)

    @property
    def p_columns(self) -> list[str]:
        return [heading for heading in self.numeric_columns if headings.is_p_value(heading)]

    @cached_property
    def numeric_columns(self) -> list[str]:
        """Those that measure something, unlike ids and the numbers of rows or clusters."""
        labels = {self.genes_in, *(self.intervals.describing if self.intervals else ())}
        return [
            heading
            for index, heading in enumerate(self.header)
            if heading and index not in labels and not headings.is_label(heading)
            if _mostly_numbers(column_of(self.all_rows, index))
        ]

    @property
    def is_unfiltered(self) -> bool:
        """Whether it has p-values, and many that nobody would call significant."""
        if not (p_columns := self.p_columns):
            return False
        cells = column_of(self.rows, self.header.index(p_columns[0]))
        return 4 * sum((to_number(cell) or 0) > 0.2 for cell in cells) > len(cells)

    def find(self, column: str) -> int:
        return index_of(column, self.header, len(self.header), self.path)

    def values(self, column: str) -> Array:
        """A float for each row, NaN where it is missing."""
        values = _numbers(column_of(self.rows, self.find(column)), f"{self.path}, column {column}")
        if n_missing := np.count_nonzero(np.isnan(values)):
            log.info("%s: %d rows have no %s.", self.path, n_missing, column)
        return values

    def loose_values(self, column: str) -> Array:
        """NaN for whatever is no number: a column that was not asked for causes no error."""
        return np.array(list(map(to_number, column_of(self.rows, self.header.index(column)))), float)

    @property
    def effect_column(self) -> str | None:
        """The one that says up or down, and how much."""
        kinds = headings.is_log_fold_change, headings.is_signed, headings.is_ratio
        return next((heading for kind in kinds for heading in self.numeric_columns if kind(heading)), None)

    def effects(self, column: str) -> Array:
        """Above 0 for up. A ratio may be written with a sign, as -2 for a half."""
        values = self.loose_values(column)
        is_ratio = headings.is_ratio(column) and not np.any(self.whole.loose_values(column) < 0)
        return np.log(np.maximum(values, np.finfo(float).tiny)) if is_ratio else values

    def value_column(self) -> str:
        """The only column of numbers, or else the only log fold change, or else the score of intervals."""
        numeric = self.numeric_columns
        chosen = numeric if len(numeric) == 1 else list(filter(headings.is_log_fold_change, numeric))
        if not chosen and self.intervals and self.intervals.score is not None:
            chosen = [self.header[self.intervals.score]]
        if not numeric and (len(self.header) == 1 or self.intervals):
            raise CismoError(f"{self.path} has names but no values; give it as --genes.")
        if len(chosen) != 1:
            raise CismoError(
                f"Say with --column which values of {self.path} to use: {examples(numeric or self.header, 30)}."
            )
        return chosen[0]

    def where(self, expression: str) -> Self:
        """The rows that pass. A missing value passes no comparison."""
        kept = np.zeros(len(self.rows), bool)
        for conditions in parse_where(expression):
            kept |= np.all([self._passes(condition) for condition in conditions], axis=0)
        if not kept.any():
            raise CismoError(f"No row of {self.path} has {expression}; loosen --where.")
        log.info("%s: %d of %d rows have %s.", self.path, kept.sum(), len(kept), expression)
        return replace(self, rows=list(compress(self.rows, kept)))

    def groups(self, column: str) -> dict[str, Self]:
        """The rows of each value in that column, in the order of first appearance."""
        place = self.find(column)
        if place == self.genes_in:
            raise CismoError(f"{column} in {self.path} holds the genes; --by needs a column of clusters.")
        groups: dict[str, Rows] = {}
        for label, row in zip(column_of(self.rows, place), self.rows, strict=True):
            if not is_missing(label):
                groups.setdefault(label, []).append(row)
        if n_unlabelled := len(self.rows) - sum(map(len, groups.values())):
            log.warning("%s: %d rows have no %s and are left out.", self.path, n_unlabelled, column)
        if 2 * len(groups) > len(self.rows) or not groups:
            raise CismoError(
                f"{column} in {self.path} has {len(groups)} different values in {len(self.rows)} rows; "
                "--by needs a column of clusters."
            )
        return {label: replace(self, rows=rows) for label, rows in groups.items()}

    def column_that_repeats_genes(self) -> str | None:
        """One of clusters or comparisons, in several of which the same gene has a row."""
        names = self.names
        for place, heading in enumerate(self.header):
            if headings.is_group(heading):
                pairs = {
                    pair for pair in zip(names, column_of(self.rows, place), strict=True) if not is_missing(pair[0])
                }
                if len(pairs) > len({name for name, _ in pairs}):
                    return heading
        return None

    def _passes(self, condition: Condition) -> Array:
        cells, limit = column_of(self.rows, self.find(condition.column)), to_number(condition.value)
        # Clusters may be called 1, 2a and NK.
        has_words = any(to_number(cell) is None and not is_missing(cell) for cell in cells)
        if condition.suits_text and (limit is None or has_words):
            wanted = condition.value.casefold()
            return np.array([condition.holds(cell.casefold(), wanted) and not is_missing(cell) for cell in cells])
        if limit is None:
            raise CismoError(f"In --where, {condition.value!r} is not a number; join comparisons with 'and' or 'or'.")
        values = self.values(condition.column)
        return condition.holds(np.abs(values) if condition.absolute else values, limit) & ~np.isnan(values)


def _mostly_numbers(cells: list[str]) -> bool:
    given = list(islice(filterfalse(is_missing, cells), SAMPLE_ROWS))
    return 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(cell)) or to_number(cell) is not None for cell in given) > len(given)


def _numbers(cells: list[str], origin: str) -> Array:
    given = [cell for cell in cells if not is_missing(cell)]
    with_commas = [cell for cell in given if "," in cell]
    if with_commas and (all(map(_THOUSANDS.fullmatch, with_commas)) or any("." in cell for cell in given)):
        raise CismoError(
            f"{origin}: the comma in {with_commas[0]!r} may mark thousands or decimals; "
            "save the numbers with one decimal mark and no thousands separator."
        )
    if strange := [cell for cell in given if to_number(cell) is None]:
        raise CismoError(f"{origin}: {strange[0]!r} is not a plain number; correct it, or write NA.")
    return np.array([math.nan if is_missing(cell) else to_number(cell) for cell in cells], float)


def take_end(
    table: GeneTable, count: int, column: str | None, bottom: bool, is_name: Callable[[str], bool]
) -> list[str]:
    """The `count` best genes or, with `bottom`, those of the other end. A repeated gene counts once."""
    option = "--bottom" if bottom else "--top"
    if column is None and not table.numeric_columns:
        _warn_of_several_groups(table, option)
        listed = list(dict.fromkeys(filter(is_name, table.names)))
        return listed[-count:] if bottom else listed[:count]

    heading = _usual_column(table, bottom) if column is None else table.header[table.find(column)]
    if headings.is_label(heading):
        raise CismoError(
            f"{heading} in {table.path} is a label, which {option} cannot rank by; "
            f'to keep the rows of one value, use --where "{heading} == 1".'
        )
    _warn_of_several_groups(table, option)
    values = table.values(heading)
    if np.isnan(values).all():
        raise CismoError(f"No row of {table.path} that is kept has a {heading}; choose another --column.")
    by_evidence = _small_is_significant(table, heading)
    if by_evidence is not None:
        lowest = by_evidence != bottom
    else:
        lowest = bottom or _lowest_is_best(table, heading, values, was_named=column is not None)
    log.info("%s: taking the %d %s by %s.", table.path, count, "lowest" if lowest else "highest", heading)

    effect, names = table.effect_column, table.names
    effects = table.effects(effect) if effect else np.zeros(len(names))
    # Ties go by the p-values, the size of the effect and the name, in turn.
    evidence = np.array([*map(table.loose_values, table.p_columns), -np.abs(effects)])
    ties = -evidence if bottom and by_evidence is not None else evidence
    order = np.lexsort([np.array(names), *ties[::-1], values if lowest else -values])
    best_rows: dict[str, int] = {}
    for row in order[~np.isnan(values[order])].tolist():
        if len(best_rows) < count and is_name(names[row]):
            best_rows.setdefault(names[row], row)
    n_up, n_down = (np.count_nonzero(sign * effects[list(best_rows.values())] > 0) for sign in (1, -1))
    if by_evidence is not None and not bottom and n_down and np.any(effects > 0):
        what = f"mix {n_up} up- and {n_down} down-regulated genes" if n_up else "are all down-regulated"
        log.warning("%s: the chosen rows %s; %s.", table.path, what, _how_to_keep_up(effect))
    return list(best_rows)


def _small_is_significant(table: GeneTable, heading: str) -> bool | None:
    """None unless the column measures significance, by its heading or because it follows the table's p-values."""
    values = table.whole.loose_values(heading)
    if headings.is_p_value(heading):
        return True
    if headings.is_log_p_value(heading):
        return bool(np.nanmax(values) <= 0)  # log p, not -log p
    agreement = max((_agreement(values, table.whole.loose_values(p)) for p in table.p_columns), default=0)
    if headings.is_rank(heading) or (headings.may_be_rank(heading) and not np.any(np.nan_to_num(values) % 1)):
        return agreement > -FOLLOWS
    is_certain = headings.is_signed(heading) or headings.is_ratio(heading) or headings.is_amount(heading)
    return True if agreement >= FOLLOWS and (not is_certain or headings.is_score(heading)) else None


def _agreement(first: Array, second: Array) -> float:
    """Spearman's correlation; 0 where there is too little to tell."""
    known = ~np.isnan(first + second)
    if known.sum() < 5 or not (np.ptp(first[known]) > 0 and np.ptp(second[known]) > 0):
        return 0
    return float(np.corrcoef(mid_ranks(first[known]), mid_ranks(second[known]))[0, 1])


def _usual_column(table: GeneTable, bottom: bool) -> str:
    # Scanpy ranks a group's markers by `scores`. Its p-values are as small for the genes that the group lacks.
    if "scores" in table.numeric_columns:
        return "scores"
    if not table.p_columns:
        return table.value_column()
    if bottom and (effect := table.effect_column):
        raise CismoError(
            f"Say which end of {table.path} --bottom means: add --column {effect} for the most down-regulated genes, "
            f"or --column {table.p_columns[0]} for the least significant."
        )
    return table.p_columns[0]


def _lowest_is_best(table: GeneTable, heading: str, values: Array, was_named: bool) -> bool:
    """For a column that is no p-value by its heading. `values` are those of the rows that --where kept."""
    kept, whole = values[~np.isnan(values)], table.whole.loose_values(heading)
    whole = whole[~np.isnan(whole)]
    # Among down-regulated genes alone, the strongest is the lowest.
    if kept.max() <= 0 and (headings.is_signed(heading) or whole.max() > 0):
        return True
    if headings.is_ratio(heading):
        return bool(kept.max() <= 1)
    if headings.is_signed(heading) or headings.is_amount(heading):
        return False

    doubt = None
    if whole.min() >= 0 and whole.max() <= 1 and (not was_named or np.any((whole > 0) & (whole < SMALL_P))):
        doubt = "p-values"
    elif not was_named and whole.max() <= 0:
        doubt = "logarithms of p-values or fold changes"
    elif not was_named and np.array_equal(np.sort(whole), np.arange(len(whole)) + 1):
        doubt = "ranks"
    if doubt:
        raise CismoError(
            f"Column {heading} of {table.path} may hold {doubt}, so it is unclear which end is best. For the lowest "
            "values use --bottom in place of --top; for the highest, give the column the heading `score`."
        )
    return False


def _how_to_keep_up(effect: str | None) -> str:
    return f'--where "{effect} > {int(headings.is_ratio(str(effect)))}" keeps those that go up'


def warn_of_mixed_groups(groups: Mapping[str, GeneTable]) -> None:
    """Seurat's markers of a cluster include the genes that it lacks, unless `only.pos` was set."""
    table = next(iter(groups.values()))
    if effect := table.effect_column:
        effects = {name: group.effects(effect) for name, group in groups.items()}
        if mixed := [name for name, own in effects.items() if np.any(own > 0) and np.any(own < 0)]:
            message = "%s: up- and down-regulated genes are mixed in %s; %s."
            log.warning(message, table.path, examples(mixed), _how_to_keep_up(effect))


def _warn_of_several_groups(table: GeneTable, option: str) -> None:
    for index, heading in enumerate(table.header):
        if headings.is_group(heading) and len(groups := sorted(set(column_of(table.rows, index)) - {""})) > 1:
            message = '%s: %s takes from all %d values of %s at once; --where "%s == %s" keeps one.'
            log.warning(message, table.path, option, len(groups), heading, heading, repr(groups[0]))
