"""Expression values as the target of a module search."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cismo.api.job import Job
from cismo.engine.dna import Array
from cismo.errors import CismoError
from cismo.io.expression import GeneTable
from cismo.io.files import PathLike
from cismo.io.genes import Matched, match_names
from cismo.io.lookup import Lookup
from cismo.io.source import Source
from cismo.io.tables import is_missing

log = logging.getLogger(__name__)
Expression = PathLike | Mapping[str, float]


def read_expression(
    job: Job, source: Source, expression: Expression, column: str | None, where: str | None
) -> tuple[Matched, Array, Array]:
    """The names' fate, a region for each gene, and its value: the mean of its finite values."""
    lookup, catalog = Lookup(source.catalog), source.catalog
    if isinstance(expression, str | Path):
        table, origin = GeneTable.read(job.read(expression), lookup), str(expression)
        column = column or table.value_column()
        table = table.where(where) if where else table
        pairs = list(zip(table.names, table.values(column).tolist(), strict=True))
    else:
        pairs, origin = [(str(name), float(value)) for name, value in expression.items()], "the expression values"
    usable = [(name, value) for name, value in pairs if math.isfinite(value) and not is_missing(name)]
    if len(usable) < len(pairs):
        log.warning("%s: %d rows without a name or a finite value are left out.", origin, len(pairs) - len(usable))
    matched = match_names((name for name, _ in usable), catalog, lookup, origin)
    by_gene = defaultdict(list)
    for name, value in usable:
        for gene in {catalog.gene[row] for row in lookup.find(name).rows}:
            by_gene[gene].append(value)
    if repeated := sum(len(values) > 1 for values in by_gene.values()):
        log.warning("%s: %d genes have several rows and get their mean.", origin, repeated)
    rows = catalog.once_each(matched.rows)
    values = np.array([math.fsum(by_gene[gene]) / len(by_gene[gene]) for gene in catalog.gene[rows].tolist()])
    if np.ptp(values) == 0:
        raise CismoError(f"The expression in {origin} is constant ({values[0]:g}); choose another --column.")
    return matched, rows, values


def default_split(values: Array) -> float:
    """The median, or the value below it where more than half of the genes share the greatest."""
    median = float(np.median(values))
    return median if median < values.max() else float(values[values < median].max())
