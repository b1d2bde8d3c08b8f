"""Values for all genes: a column of an expression table, or the scores of peaks."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cismo.api.genes import gene_table, table_of
from cismo.api.inputs import open_source
from cismo.engine.dna import Array
from cismo.errors import CismoError
from cismo.io.gene_table import GeneTable
from cismo.io.genes import Matched, match_names
from cismo.io.genome.annotation import read_annotation
from cismo.io.source import Source
from cismo.io.tables import is_missing
from cismo.methods.job import Job
from cismo.options.shared import RankingOptions

log = logging.getLogger(__name__)
_PEAK_SUFFIXES = {".bed", ".narrowpeak", ".broadpeak", ".gappedpeak", ".regionpeak"}


class Ranking(NamedTuple):
    matched: Matched
    rows: Array  # a region for each gene
    values: Array  # for each of those, the mean of its finite values


def read_ranking(job: Job, source: Source, options: RankingOptions) -> Ranking:
    subject = str(table_of(job, options.expression) or "the ranking")
    names, values = _named_values(job, source, options.expression, options.column, options.where)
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
    return Ranking(matched, rows, means)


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


def _named_values(
    job: Job, source: Source, expression: Any, column: str | None, where: str | None
) -> tuple[list[str], Array]:
    origin = table_of(job, expression)
    if origin is None:
        try:
            pairs = [(str(name), _as_float(value)) for name, value in expression.items()]
        except (TypeError, ValueError) as error:
            raise CismoError(f"--expression must have a number for each gene: {error}.") from None
        return [name for name, _ in pairs], np.array([value for _, value in pairs], float)
    if isinstance(origin, Path) and column is None and where is None and _holds_peaks(origin):
        return _peak_scores(job, origin)
    table = gene_table(job, source, origin)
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


def _holds_peaks(path: Path) -> bool:
    is_macs_table = "_peaks.xls" in path.name.lower()
    return path.is_dir() or is_macs_table or not _PEAK_SUFFIXES.isdisjoint(map(str.lower, path.suffixes[-2:]))


def _peak_scores(job: Job, path: Path) -> tuple[list[str], Array]:
    """Of a file of peaks, or of the store that was built from one."""
    if path.is_dir():
        catalog = open_source(job, path).catalog
        names, scores = catalog.name.tolist(), catalog.score
    else:
        peaks = read_annotation(path)
        if len({(peak.name, peak.chromosome, peak.start, peak.end) for peak in peaks}) > len({p.name for p in peaks}):
            raise CismoError(
                f"Different peaks of {path} share a name, so their scores cannot be told apart; "
                "give the store that was built from it as --expression."
            )
        names, scores = [peak.name for peak in peaks], np.array([peak.score for peak in peaks])
    if np.isnan(scores).all():
        raise CismoError(f"The regions of {path} have no scores, or all the same; give a table of names and values.")
    return names, scores


def _place_names(source: Source, names: Sequence[str], subject: str) -> tuple[Matched, Array, Array]:
    """A region for each gene that is named, and pairs of the number of a name and that of its gene's region."""
    matched = match_names(names, source.catalog, source.lookup, subject)
    rows, genes = source.catalog.once_each(matched.rows), source.catalog.gene.tolist()
    place_of = {genes[row]: place for place, row in enumerate(rows.tolist())}
    pairs = [
        (number, place_of[gene])
        for number, name in enumerate(names)
        for gene in {genes[row] for row in source.lookup.find(name).rows}
        if gene in place_of
    ]
    if repeated := np.count_nonzero(np.bincount([place for _, place in pairs]) > 1):
        log.warning("%s: %d genes have several rows and get their mean.", subject, repeated)
    return matched, rows, np.array(pairs)
