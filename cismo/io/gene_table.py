"""Tables of genes with values, and the rows that --where, --top and --bottom take of them.

--where is parsed, never run: pandas' `query` would run a user's text as code.
"""

import logging
import math
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, pairwise
from typing import Self

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError, examples
from cismo.io import headings
from cismo.io.columns import FOLLOWS, Table
from cismo.io.gene_layout import read_layout
from cismo.io.genome.intervals import IntervalLayout
from cismo.io.places import Locator, place_of
from cismo.io.tables import Rows, TableSource, column_of, hides_rows, is_missing, numbers_of, to_number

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
EFFECTS = "log_fold_change", "effect", "signed", "ratio"


def _split(text: str, separator: str) -> list[str]:
    """At each separator outside quotes and brackets."""
    parts, start, depth = [], 0, 0
    for match in re.finditer(f"{_QUOTED}|[()]|(?P<separator>{separator})", text):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if match["separator"] and not depth:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]


@dataclass(frozen=True)
class GeneTable:
    whole: Table  # the meanings of the columns are judged by all rows
    rows: Rows  # those that `where` has kept
    genes_in: int
    intervals: IntervalLayout | None  # if the rows are intervals
    has_several_tests: bool  # side by side, such as two contrasts
    groups_in: list[int]  # the columns of clusters or comparisons
    hides_rows: bool
    named: tuple[int, ...] = ()  # the columns that the user has filtered or ranked by
    capped: tuple[int, ...] = ()  # those of which the user has asked for low values

    @classmethod
    def read(cls, path: TableSource, locator: Locator, gene_column: str | None = None) -> Self:
        table, genes_in, intervals = read_layout(path, locator, gene_column)
        several = not table.are_one_test(tests := table.columns(*headings.EVIDENCE))
        if len(table.header) > 1:
            roles = {} if several else {"p-values": tests, "up or down": table.columns(*EFFECTS)}
            taken = {"names": genes_in} | {role: next(iter(found), None) for role, found in roles.items()}
            log.info("%s: %s.", path, table.describe(taken))
        if not table.header[genes_in] and "gene" not in table.header:
            table.header[genes_in] = "gene"
        if is_filtered := hides_rows(path):
            log.warning("%s: the rows that the workbook hides are read like the others.", path)
        return cls(table, table.rows, genes_in, intervals, several, table.groups_of(genes_in), is_filtered)

    @property
    def path(self) -> TableSource:
        return self.whole.origin

    @property
    def header(self) -> list[str]:
        return self.whole.header

    @property
    def names(self) -> list[str]:
        return column_of(self.rows, self.genes_in)

    def headed(self, *meanings: str) -> list[str]:
        """Those of the comparisons that the user has named come first. In a table of several tests, they alone."""
        found = [self.header[at] for at in self.whole.columns(*meanings)]
        named = {headings.comparison(self.header[at]) for at in self.named}
        own = [heading for heading in found if headings.comparison(heading) in named]
        return own if self.has_several_tests and len(found) > 1 else sorted(found, key=lambda other: other not in own)

    @property
    def p_columns(self) -> list[str]:
        return self.headed("p_value")

    @cached_property
    def effect_column(self) -> str | None:
        """The one that says up or down, and how much."""
        return next(iter(self.headed(*EFFECTS)), None)

    @cached_property
    def numeric_columns(self) -> list[str]:
        """Those that measure something, unlike ids and the numbers of rows or clusters."""
        roles = "chromosome", "start", "end", "name", "strand", "width", "summit"
        labels = {self.genes_in, *(getattr(self.intervals, role) for role in roles if self.intervals)}
        return [
            heading
            for at, heading in enumerate(self.header)
            if headings.words(heading) and at not in labels and not self.whole.means(at, *headings.LABELS)
            if self.whole.holds_numbers(at) and not self.whole.counts_rows(at)
        ]

    @property
    def score_column(self) -> str | None:
        """That of intervals."""
        return self.header[self.intervals.score] if self.intervals and self.intervals.score is not None else None

    @property
    def is_in_genome_order(self) -> bool:
        """Whether the rows are places, whose starts rise until the chromosome changes."""
        if layout := self.intervals:
            starts = numbers_of(self.rows, layout.start).tolist()
            places = list(zip(column_of(self.rows, layout.chromosome), starts, strict=True))
        else:
            places = [(place.chromosome, place.start) for place in map(place_of, self.names) if place]
        n_rising = sum(earlier[0] == later[0] and earlier <= later for earlier, later in pairwise(places))
        return 0 < n_rising == len(places) - len({chromosome for chromosome, _ in places})

    @property
    def is_unfiltered(self) -> bool:
        """Whether it has p-values, and many that nobody would call significant."""
        first = self.whole.columns("p_value")[:1]
        return any(4 * np.sum(numbers_of(self.rows, at) > 0.2) > len(self.rows) for at in first)

    def values(self, column: str) -> Array:
        """A float for each row, NaN where it is missing."""
        values = _numbers(column_of(self.rows, self.whole.index(column)), f"{self.path}, column {column}")
        if missing := list(compress(self.rows, np.isnan(values).tolist())):
            log.info("%s: %d rows have no %s.", self.path, self.whole.n_lines(missing), column)
        return values

    def loose_values(self, column: str) -> Array:
        """NaN for whatever is no number: a column that was not asked for causes no error."""
        return numbers_of(self.rows, self.header.index(column))

    def unchanged(self, effect: str) -> int:
        """The value that means no change. A ratio may be written with a sign, as -2 for a half."""
        values = numbers_of(self.whole.sample, self.header.index(effect))
        return int(headings.says(effect, "ratio") and not np.any(values < 0))

    def effects(self, column: str) -> Array:
        """Above 0 for up."""
        values = self.loose_values(column)
        return np.log(np.maximum(values, np.finfo(float).tiny)) if self.unchanged(column) else values

    @property
    def going_up(self) -> str | None:
        """The condition that keeps the genes that go up, if the rows are of both kinds."""
        if (effect := self.effect_column) and np.any((effects := self.effects(effect)) > 0) and np.any(effects < 0):
            return f"{effect} > {self.unchanged(effect)}"
        return None

    def value_column(self) -> str:
        """The only column of numbers, or else the only log fold change, or else the score of intervals."""
        numeric = self.numeric_columns
        chosen = numeric if len(numeric) == 1 else [self.header[at] for at in self.whole.columns("log_fold_change")]
        if not chosen and self.score_column:
            chosen = [self.score_column]
        if not numeric:
            raise CismoError(f"{self.path} has names but no values; give it as --genes.")
        if len(chosen) != 1:
            raise CismoError(f"Say with --column which values of {self.path} to use: {examples(numeric, 30)}.")
        return chosen[0]

    def where(self, expression: str) -> Self:
        """The rows that pass. A missing value passes no comparison."""
        named, capped = list(self.named), list(self.capped)
        if not (kept := list(compress(self.rows, self._passes(expression.strip(), named, capped)))):
            raise CismoError(f"No row of {self.path} has {expression}; loosen --where.")
        log.info("%s: %d of %d rows have %s.", self.path, *map(self.whole.n_lines, (kept, self.rows)), expression)
        return replace(self, rows=kept, named=tuple(named), capped=tuple(capped))

    def markers(self) -> Self:
        """A cluster's markers are those that go up, unless the --where that kept these rows speaks of direction."""
        if (effect := self.effect_column) and self.going_up and not self.speaks_of(*EFFECTS):
            return self.where(f"`{effect}` > {self.unchanged(effect)}")
        return self

    def speaks_of(self, *meanings: str) -> bool:
        return any(self.whole.means(at, *meanings) for at in self.named)

    def groups(self, column: str) -> dict[str, Self]:
        """The rows of each value in that column, in the order of first appearance."""
        place = self.whole.index(column)
        if place == self.genes_in:
            raise CismoError(f"{column} in {self.path} holds the genes; --by needs a column of clusters.")
        groups: dict[str, Rows] = {}
        for label, row in zip(column_of(self.rows, place), self.rows, strict=True):
            if not is_missing(label):
                groups.setdefault(label, []).append(row)
        if n_unlabelled := self.whole.n_lines(self.rows) - self.whole.n_lines(chain(*groups.values())):
            log.warning("%s: %d rows have no %s and are left out.", self.path, n_unlabelled, column)
        if 2 * len(groups) > len(self.rows) or not groups:
            raise CismoError(
                f"{column} in {self.path} has {len(groups)} different values in {len(self.rows)} rows; "
                "--by needs a column of clusters."
            )
        return {label: replace(self, rows=rows) for label, rows in groups.items()}

    def column_that_repeats_genes(self) -> str | None:
        """One of clusters or comparisons, in several of which the same gene has a row."""
        for at in self.groups_in:
            pairs = {pair for pair in zip(self.names, column_of(self.rows, at), strict=True) if not is_missing(pair[0])}
            if len(pairs) > len({name for name, _ in pairs}):
                return self.header[at]
        return None

    def _passes(self, text: str, named: list[int], capped: list[int]) -> Array:
        """Adds the columns that it compares to `named`, and those that must stay below a limit to `capped`."""
        for separator, combine in ((_OR, np.logical_or), (_AND, np.logical_and)):
            if len(parts := _split(text, separator)) > 1:
                return combine.reduce([self._passes(part.strip(), named, capped) for part in parts])
        if text.startswith("(") and text.endswith(")"):
            return self._passes(text[1:-1].strip(), named, capped)
        bare = re.sub(_QUOTED, "", text)
        if not (match := _COMPARISON.fullmatch(text)) or bare.count("(") != bare.count(")"):
            raise CismoError(f'Cannot read {text!r} in --where; write it like "padj < 0.05 and abs(logFC) > 1".')
        absolute = _ABSOLUTE.fullmatch(match["left"])
        column = (absolute[1] or absolute[2]) if absolute else match["left"]
        holds, wanted = _OPERATORS[match["sign"]], match["right"].strip("\"'` ")
        named.append(at := self.whole.index(column))
        cells, limit = column_of(self.rows, at), to_number(wanted)
        # Clusters may be called 1, 2a and NK, or 1.1 and 1.10.
        is_label = wanted in cells and (wanted != match["right"].strip() or headings.says(self.header[at], "group"))
        is_text = is_label or limit is None or any(to_number(cell) is None and not is_missing(cell) for cell in cells)
        if holds in (operator.eq, operator.ne) and not absolute and is_text:
            is_given = np.array([not is_missing(cell) or cell == wanted for cell in cells])
            return is_given & [holds(cell.casefold(), wanted.casefold()) for cell in cells]
        if limit is None:
            raise CismoError(f"In --where, {wanted!r} is not a number; join comparisons with 'and' or 'or'.")
        if holds in (operator.lt, operator.le):
            capped.append(at)
        values = self.values(column)
        return holds(np.abs(values) if absolute else values, limit) & ~np.isnan(values)


def _numbers(cells: list[str], origin: str) -> Array:
    with suppress(ValueError):
        return np.array(cells, float)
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
    for at in table.groups_in:
        if len(groups := sorted(set(column_of(table.rows, at)) - {""})) > 1:
            message = '%s: %s takes from all %d values of %s at once; --where "%s == %r" keeps one.'
            log.warning(message, table.path, option, len(groups), table.header[at], table.header[at], groups[0])
    if column is None and not table.numeric_columns:
        if table.is_in_genome_order:
            raise CismoError(f"{table.path} is in the genome's order; {option} needs a --column of scores to rank by.")
        log.info("%s: taking the %s %d as listed.", table.path, "last" if bottom else "first", count)
        listed = list(dict.fromkeys(filter(is_name, table.names)))
        return listed[-count:] if bottom else listed[:count]

    wanted, stated, *_ = [*re.split(r":(highest|lowest)$", column or _usual_column(table, bottom)), ""]
    heading = table.header[at := table.whole.index(wanted)]
    if table.whole.means(at, *headings.LABELS):
        raise CismoError(
            f"{heading} in {table.path} is a label, which {option} cannot rank by; "
            f'to keep the rows of one value, use --where "{heading} == 1".'
        )
    values = table.values(wanted)
    if np.isnan(values).all():
        raise CismoError(f"No row of {table.path} that is kept has a {heading}; choose another --column.")
    by_evidence = stated == "lowest" if stated else _small_is_significant(table.whole, at)
    if by_evidence is not None:
        lowest = by_evidence != bottom
    else:
        lowest = bottom or _lowest_is_best(table, at, np.nanmax(values), column is not None)
    log.info("%s: taking the %d %s by %s.", table.path, count, "lowest" if lowest else "highest", heading)

    table = replace(table, named=(at,))
    effect, names = table.effect_column, table.names
    effects = table.effects(effect) if effect else np.zeros(len(names))
    # Ties go by the p-values, the size of the effect and the name, in turn.
    tests = map(table.header.index, table.headed(*headings.EVIDENCE))
    evidence = np.array([*(table.whole.weakness(table.rows, own) for own in tests), -np.abs(effects)])
    ties = -evidence if bottom and by_evidence is not None else evidence
    order = np.lexsort([np.array(names), *ties[::-1], values if lowest else -values])
    best_rows: dict[str, int] = {}
    for row in order[~np.isnan(values[order])].tolist():
        if len(best_rows) < count and is_name(names[row]):
            best_rows.setdefault(names[row], row)
    n_up, n_down = (np.count_nonzero(sign * effects[list(best_rows.values())] > 0) for sign in (1, -1))
    if effect and not bottom and n_down and (n_up or (by_evidence is not None and np.any(effects > 0))):
        what = f"mix {n_up} up- and {n_down} down-regulated genes" if n_up else "are all down-regulated"
        message = '%s: the chosen rows %s; --where "%s > %d" keeps those that go up.'
        log.warning(message, table.path, what, effect, table.unchanged(effect))
    return list(best_rows)


def _small_is_significant(table: Table, at: int) -> bool | None:
    """None unless the column measures significance, by its heading or because it follows the table's p-values."""
    if table.means(at, "p_value"):
        return True
    if table.means(at, "log_p_value"):
        return not np.any(numbers_of(table.sample, at) > 0)  # log p, not -log p
    agreement = table.agreement_with_p_values(at)
    if abs(agreement) >= FOLLOWS and not table.means(at, *EFFECTS, "amount"):
        return bool(agreement > 0)
    return bool(agreement > -FOLLOWS) if table.means(at, "rank") else None


def _usual_column(table: GeneTable, bottom: bool) -> str:
    # Scanpy ranks a group's markers by `scores`. Its p-values are as small for the genes that the group lacks.
    if "scores" in table.numeric_columns:
        return "scores"
    if table.score_column and not table.whole.columns(*headings.EVIDENCE, "log_fold_change"):
        return table.score_column
    # Numbers that are not what their heading says are asked about, and not passed over.
    claimed = [heading for heading in table.numeric_columns if headings.says(heading, *headings.EVIDENCE)]
    if not claimed:
        chosen = table.value_column()
        for other in table.numeric_columns:
            if other != chosen and table.whole.is_like_p_values(table.header.index(other)):
                raise CismoError(
                    f"Column {other} of {table.path} may hold p-values. Say what to rank by: "
                    f'--column "{other}:lowest" with --top for the most significant, or --column "{chosen}".'
                )
        return chosen
    tests = table.headed(*headings.EVIDENCE) or claimed
    if not table.whole.are_one_test(list(map(table.header.index, tests))):
        raise CismoError(f"{table.path} holds several tests; choose one with --column: {examples(tests, 30)}.")
    if bottom and (effect := table.effect_column):
        raise CismoError(
            f"Say which end of {table.path} --bottom means: add --column {effect} for the most down-regulated genes, "
            f"or --column {tests[0]} for the least significant."
        )
    return tests[0]


def _lowest_is_best(kept: GeneTable, at: int, highest_kept: float, was_named: bool) -> bool:
    """For a column that is not known to measure significance. Where it may, the user is asked."""
    table = kept.whole
    heading, values = table.header[at], numbers_of(table.rows, at)
    values = values[~np.isnan(values)]
    # Among down-regulated genes alone, the strongest is the lowest.
    if table.means(at, *EFFECTS) or (values.min() < 0 < values.max() and not headings.says(heading, "p_value")):
        return highest_kept <= int(table.means(at, "ratio"))
    are_distinct_and_whole = len(np.unique(values)) == len(values) and not np.any(values % 1)
    low_may_be_best = (
        at in kept.capped
        or table.agreement_with_p_values(at) >= FOLLOWS / 2
        or (are_distinct_and_whole and ((not at and not was_named) or np.ptp(values) == len(values) - 1))
        or (values.max() <= 1 and not was_named)
    )
    is_unclear = headings.says(heading, *headings.EVIDENCE, "rank") or table.is_like_p_values(at)
    if heading != "score" and (is_unclear or (low_may_be_best and not table.means(at, "amount", "any_score"))):
        raise CismoError(
            f"Column {heading} of {table.origin} may hold p-values, ranks or ratios, so it is unclear which end is "
            f'best. Say which, with --column "{heading}:lowest" or "{heading}:highest".'
        )
    return False


def warn_of_mixed_groups(groups: Mapping[str, GeneTable]) -> None:
    """Seurat's markers of a cluster include the genes that it lacks, unless `only.pos` was set."""
    if mixed := {name: condition for name, group in groups.items() if (condition := group.going_up)}:
        message = '%s: up- and down-regulated genes are mixed in %s; --where "%s" keeps those that go up.'
        log.warning(message, next(iter(groups.values())).path, examples(mixed), next(iter(mixed.values())))
