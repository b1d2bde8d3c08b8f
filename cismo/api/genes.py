"""From lists and tables of genes to the rows of a source."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cismo.errors import CismoError
from cismo.io.gene_table import GeneTable, take_end
from cismo.io.genes import Matched, is_name, match_names, read_gene_list
from cismo.io.source import Source
from cismo.io.tables import FrameTable, TableSource
from cismo.methods.job import Job
from cismo.options.kinds import DataFrame, Genes
from cismo.options.shared import GeneChoice, RankingOptions


def table_of(job: Job, given: object) -> TableSource | None:
    if isinstance(given, str | Path):
        return job.read(given)
    return FrameTable(given) if not isinstance(given, list) and isinstance(given, DataFrame) else None


def find_genes(job: Job, source: Source, genes: Genes | None) -> Matched:
    """The regions that `genes` names. None stands for all regions."""
    if genes is None:
        return Matched(np.arange(len(source)), len(source), [], [])
    if table := table_of(job, genes):
        return match_names(read_gene_list(table, source.lookup), source.catalog, source.lookup, table)
    names: Any = genes
    return match_names(map(str, names), source.catalog, source.lookup, "the gene list")


def find_chosen_genes(job: Job, source: Source, choice: GeneChoice) -> Matched:
    """As `find_genes`, of the table's rows that were asked for."""
    origin = table_of(job, choice.genes)
    if origin is None or not choice.picks_rows:
        return find_genes(job, source, choice.genes)
    table = gene_table(job, source, origin)
    names = chosen_names(source, table if choice.where is None else table.where(choice.where), choice)
    return match_names(names, source.catalog, source.lookup, origin)


def gene_table(job: Job, source: Source, origin: TableSource) -> GeneTable:
    key = id(origin.frame) if isinstance(origin, FrameTable) else origin
    return job.once(("table", key, source.identity), partial(GeneTable.read, origin, source.lookup))


def chosen_names(source: Source, table: GeneTable, choice: GeneChoice) -> list[str]:
    """Those of --top or --bottom, or else all."""
    is_gene = partial(is_name, lookup=source.lookup)
    if count := choice.top or choice.bottom:
        return take_end(table, count, choice.column, choice.bottom is not None, is_gene)
    return list(filter(is_gene, table.names))


def refuse_whole_table(job: Job, source: Source, choice: GeneChoice, matched: Matched) -> None:
    """A table of all genes is no set to compare with other genes."""
    origin = table_of(job, choice.genes)
    if origin is not None and not choice.picks_rows:
        refuse_unfiltered(gene_table(job, source, origin), choice, 2 * len(matched.rows) > len(source))


def refuse_unfiltered(table: GeneTable, choice: GeneChoice, has_most_genes: bool = False) -> None:
    if (has_most_genes and table.numeric_columns) or table.is_unfiltered:
        example = f"{table.p_columns[-1]} < 0.05" if table.p_columns else f"{table.numeric_columns[0]} > 1"
        whole = ", or give it as --expression" if isinstance(choice, RankingOptions) else ""
        raise CismoError(
            f'{table.path} looks like a table of all genes, not a set; add --where "{example}" or --top 200{whole}.'
        )
