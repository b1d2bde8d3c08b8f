"""From lists and tables of genes, or the scores of peaks, to a set and its control or to a ranking."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.masking import Mask
from cismo.engine.ranking import Ranking
from cismo.errors import CismoError
from cismo.io.gene_layout import is_name
from cismo.io.gene_table import EFFECTS, GeneTable, take_end, warn_of_mixed_groups
from cismo.io.genes import Matched, match_names
from cismo.io.promoters import Promoters
from cismo.io.source import Source
from cismo.io.tables import FrameTable, TableSource, is_missing
from cismo.methods.controls import Comparison, GivenControl, find_comparison
from cismo.methods.job import Job
from cismo.options.analyses import SpacingOptions
from cismo.options.kinds import DataFrame, Genes
from cismo.options.shared import ComparisonOptions, GeneChoice, RankingOptions
from cismo.options.values import is_gmt
from cismo.questions.inputs import open_control, open_source

log = logging.getLogger(__name__)


def masked(source: Source, rows: Array, mask: str) -> Promoters:
    return Promoters(source, rows, Mask.parse(mask, len(source.species)))


def choose_set(job: Job, source: Source, options: ComparisonOptions | SpacingOptions) -> tuple[Matched, Promoters]:
    """Each gene once."""
    matched = find_chosen_genes(job, source, options)
    if (origin := table_of(job, options.genes)) is not None and not options.picks_rows:
        table = gene_table(job, source, origin, options.gene_column)
        refuse_unfiltered(table, options, 2 * len(matched.rows) > len(source))
    rows = source.regions.once_each(matched.rows)
    if n_copies := len(matched.rows) - len(rows):
        log.info("Isoforms and identical regions count once: %d left out.", n_copies)
    return matched, masked(source, rows, options.mask)


def given_control(job: Job, source: Source, options: ComparisonOptions) -> GivenControl | None:
    if options.control is not None:
        other = job.once(("control", source.identity), partial(open_control, job, options.control, source.regions))
        return GivenControl(other, np.arange(len(other)), is_other_input=True)
    if options.control_genes is not None:
        matched = job.once("control genes", partial(find_genes, job, source, options.control_genes))
        return GivenControl(source, matched.rows, is_other_input=False)
    return None


def choose_comparison(
    job: Job, source: Source, options: ComparisonOptions, fewest_given: int = 1, disjoint: bool = False
) -> tuple[Matched, Comparison]:
    """The set and what it is compared with, or a ranking. See `find_comparison` for the last two arguments."""
    if isinstance(options, RankingOptions) and options.expression is not None:
        matched, rows, values = _read_ranking(job, source, options)
        return matched, Comparison(masked(source, rows, options.mask), None, ranking=Ranking(values))
    matched, promoters = choose_set(job, source, options)
    return matched, find_comparison(promoters, given_control(job, source, options), fewest_given, disjoint)


def table_of(job: Job, given: object) -> TableSource | None:
    if isinstance(given, str | Path):
        return job.read(given)
    return FrameTable(given) if not isinstance(given, list) and isinstance(given, DataFrame) else None


def find_genes(job: Job, source: Source, genes: Genes | None, choice: GeneChoice | None = None) -> Matched:
    """The regions that `genes` names, by the rows of its table that `choice` asks for. None stands for all regions."""
    if genes is None:
        return Matched(np.arange(len(source)), len(source), [], [])
    if is_gmt(genes):
        raise CismoError(f"{genes} holds many sets; give a plain list here, or in Python use cismo.batch.")
    if (origin := table_of(job, genes)) is None:
        names: Any = genes
        return match_names(map(str, names), source.locator, "the gene list")
    choice = choice or GeneChoice()
    table, where = gene_table(job, source, origin, choice.gene_column), choice.where
    if where is not None:
        table = table.where(where)
        if choice.command == "find" and not choice.bottom and table.speaks_of("group"):
            table = table.markers()
        if not (choice.top or choice.bottom or table.speaks_of(*EFFECTS)):
            warn_of_mixed_groups({"the chosen rows": table})
    return match_names(chosen_names(source, table, choice), source.locator, origin)


def find_chosen_genes(job: Job, source: Source, choice: GeneChoice) -> Matched:
    return find_genes(job, source, choice.genes, choice)


def gene_table(job: Job, source: Source, origin: TableSource, gene_column: str | None = None) -> GeneTable:
    key = id(origin.frame) if isinstance(origin, FrameTable) else origin
    read = partial(GeneTable.read, origin, source.locator, gene_column)
    return job.once(("table", key, gene_column, source.identity), read)


def chosen_names(source: Source, table: GeneTable, choice: GeneChoice) -> list[str]:
    """Those of --top or --bottom, or else all."""
    if table.hides_rows and not table.named:
        raise CismoError(f"{table.path} hides rows; choose rows with --where, or copy those you mean to a new file.")
    is_gene = partial(is_name, lookup=source.lookup)
    if count := choice.top or choice.bottom:
        return take_end(table, count, choice.column, choice.bottom is not None, is_gene)
    return list(filter(is_gene, table.names))


def refuse_unfiltered(table: GeneTable, choice: GeneChoice, has_most_genes: bool = False) -> None:
    """A table of all genes is no set to compare with other genes."""
    if (has_most_genes and table.numeric_columns and not table.intervals) or table.is_unfiltered:
        example = f"{table.p_columns[-1]} < 0.05" if table.p_columns else f"{table.numeric_columns[0]} > 1"
        whole = ", or give it as --expression" if isinstance(choice, RankingOptions) else ""
        raise CismoError(
            f'{table.path} looks like a table of all genes, not a set; add --where "{example}" or --top 200{whole}.'
        )


def _read_ranking(job: Job, source: Source, options: RankingOptions) -> tuple[Matched, Array, Array]:
    """A region for each gene, and the mean of its finite values."""
    subject = str(table_of(job, options.expression) or "the ranking")
    names, values = _named_values(job, source, options)
    values = _infinities_placed(values, options)
    is_usable = np.isfinite(values) & ~np.array(list(map(is_missing, names)), bool)
    if not is_usable.any():
        raise CismoError(f"No row of {subject} has a name and a finite value; check it, or choose another --column.")
    if not is_usable.all():
        log.warning("%s: %d rows without a name or a finite value are left out.", subject, (~is_usable).sum())
    usable = tuple(name for name, is_kept in zip(names, is_usable, strict=True) if is_kept)
    matched, rows, pairs = job.once(("ranked genes", usable), partial(_place_names, source, usable, subject))
    name_numbers, row_numbers = pairs.T
    n_values = np.bincount(row_numbers, minlength=len(rows))
    means = np.bincount(row_numbers, values[is_usable][name_numbers], len(rows)) / n_values
    if np.ptp(means) == 0:
        raise CismoError(f"The expression in {subject} is constant ({means[0]:g}); choose another --column.")
    return matched, rows, means


def _infinities_placed(values: Array, options: RankingOptions) -> Array:
    """An infinite fold change or -log p is the strongest of all, so where only the order counts it joins that end."""
    finite = values[np.isfinite(values)]
    return np.clip(values, finite.min(), finite.max()) if options.ranks_only and finite.size else values


def mean_by_name(table: GeneTable, options: RankingOptions) -> dict[str, float]:
    by_name = defaultdict(list)
    values = _infinities_placed(table.values(options.column or table.value_column()), options)
    for name, value in zip(table.names, values.tolist(), strict=True):
        if math.isfinite(value):
            by_name[name].append(value)
    return {name: math.fsum(own) / len(own) for name, own in by_name.items()}


def _named_values(job: Job, source: Source, options: RankingOptions) -> tuple[list[str], Array]:
    expression: Any = options.expression
    column, where = options.column, options.where
    origin = table_of(job, expression)
    if origin is None:
        try:
            pairs = [(str(name), _as_float(value)) for name, value in expression.items()]
        except (TypeError, ValueError) as error:
            raise CismoError(f"--expression must have a number for each gene: {error}.") from None
        return [name for name, _ in pairs], np.array([value for _, value in pairs], float)
    if isinstance(origin, Path) and origin.is_dir():
        peaks = open_source(job, origin).regions
        if np.isnan(peaks.score).all():
            raise CismoError(f"The regions of {origin} have no scores, or all the same; give a table of values.")
        return peaks.name.tolist(), peaks.score
    table = gene_table(job, source, origin, options.gene_column)
    if column is None:
        column = table.value_column()
        log.info("%s: ranking by %s.", origin, column)
    table = table.where(where) if where else table
    if heading := table.column_that_repeats_genes():
        raise CismoError(
            f"{origin} has a gene's values for each {heading}, which make no one ranking; "
            f'add --by {heading} for a ranking each, or keep one with --where "{heading} == ...".'
        )
    return table.names, table.values(column)


def _as_float(value: Any) -> float:
    """NaN for None and for pandas' NA."""
    return math.nan if not isinstance(value, float) and is_missing(str(value)) else float(value)


def _place_names(source: Source, names: Sequence[str], subject: str) -> tuple[Matched, Array, Array]:
    """A region for each gene that is named, and pairs of the number of a name and that of its gene's region."""
    matched = match_names(names, source.locator, subject)
    rows, genes = source.regions.once_each(matched.rows), source.regions.gene_number.tolist()
    place_of = {genes[row]: place for place, row in enumerate(rows.tolist())}
    pairs = [
        (number, place_of[gene])
        for number, name in enumerate(names)
        for gene in {genes[row] for row in source.locator.find(name).rows}
        if gene in place_of
    ]
    if repeated := np.count_nonzero(np.bincount([place for _, place in pairs]) > 1):
        log.warning("%s: %d genes have several rows and get their mean.", subject, repeated)
    return matched, rows, np.array(pairs)
