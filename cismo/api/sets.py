"""Many sets in one file: a .gmt file, a table of clusters, or a table of conditions."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from cismo.api.genes import chosen_names, gene_table, refuse_unfiltered, table_of
from cismo.api.inputs import open_input_of
from cismo.api.rankings import mean_by_name
from cismo.errors import CismoError, examples
from cismo.io.gene_table import warn_of_mixed_groups
from cismo.io.genes import read_gmt
from cismo.methods.job import Job
from cismo.options.kinds import GeneSets
from cismo.options.shared import RankingOptions, SetOptions
from cismo.options.syntax import is_gmt

Given = TypeVar("Given", bound=SetOptions)


def _with_each_set(options: Given, sets: GeneSets) -> dict[str, Given]:
    if not sets:
        raise CismoError("There are no sets; give at least one.")
    return {str(name): replace(options, genes=genes) for name, genes in sets.items()}


def split_into_sets(job: Job, options: Given) -> dict[str, Given]:
    """By the name of each set, the options that analyse it alone."""
    if isinstance(options.genes, Mapping):
        return _with_each_set(options, options.genes)
    if is_gmt(options.genes):
        return _with_each_set(options, read_gmt(job.read(Path(options.genes))))
    source = open_input_of(job, options)
    origin = table_of(job, options.genes if options.ranking is None else options.ranking)
    assert origin is not None  # the options were checked
    table, changes = gene_table(job, source, origin), dict[str, dict[str, Any]]()
    if isinstance(options, RankingOptions) and options.each_column:
        if not table.numeric_columns:
            raise CismoError(f"{origin} has no column of numbers; its columns are {examples(table.header, 30)}.")
        changes = {column: {"each_column": False, "column": column} for column in table.numeric_columns}
    elif options.by is not None:
        picked = {"by": None, "where": None, "top": None, "bottom": None, "column": None}
        if options.ranking is None and not options.picks_rows:
            refuse_unfiltered(table, options)
        groups = (table.where(options.where) if options.where else table).groups(options.by)
        if options.ranking is None and options.top is None and options.bottom is None:
            warn_of_mixed_groups(groups)
        for name, group in groups.items():
            if isinstance(options, RankingOptions) and options.expression is not None:
                changes[name] = picked | {"expression": mean_by_name(group, options)}
            else:
                changes[name] = picked | {"genes": chosen_names(source, group, options)}
    return {name: replace(options, **own) for name, own in changes.items()}
