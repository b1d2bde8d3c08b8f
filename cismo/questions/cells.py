"""Opening the counts of cells, and finding the regions of their features."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError, examples
from cismo.io import headings
from cismo.io.counts import Counts, read_counts, with_annotations
from cismo.io.places import place_of
from cismo.io.region_table import summits_of
from cismo.io.source import Source
from cismo.io.tables import is_missing
from cismo.methods.activity import Cells
from cismo.methods.enrich.scores import FEWEST_RANKED
from cismo.methods.job import Job
from cismo.options.activity import ActivityOptions
from cismo.options.stores import StoreSources
from cismo.questions.genes import table_of
from cismo.questions.inputs import open_input_of

log = logging.getLogger(__name__)
MOST_GROUPS = 500


def open_cells(job: Job, options: ActivityOptions) -> Cells:
    source = None if options.input is None else open_input_of(job, options)

    def is_feature(name: str) -> bool:
        return bool(source.locator.find(name).rows if source else place_of(name))

    with job.timed("counts"):
        given = options.counts
        counts = read_counts(job.read(given) if isinstance(given, str | Path) else given, options.layer, is_feature)
        if annotations := table_of(job, options.cells):
            counts = with_annotations(counts, annotations)
        names, groups = _groups(counts, options.group_by)
        spellings, is_peak, is_gene = _kinds_of_features(counts.features, is_feature)
    if source is None:
        peaks = [name for name, own in zip(spellings[0], is_peak, strict=True) if own]
        source = open_input_of(job, _with_peaks(options, peaks, counts.subject, bool(is_gene.any())))
    has_peaks = summits_of(source.regions, np.arange(1), options.treat_as) is not None
    is_wanted = is_peak if is_peak.any() and (has_peaks or not is_gene.any()) else is_gene
    kind = "peaks" if has_peaks or is_wanted is is_peak else "genes"
    if not is_wanted.all():
        log.info(
            "%s: using its %d %s, and not its %d other features.",
            counts.subject,
            is_wanted.sum(),
            kind,
            (~is_wanted).sum(),
        )
    with job.timed("features"):
        rows = _regions_of(source, counts.subject, [np.array(own, object)[is_wanted] for own in spellings], has_peaks)
    regions = np.full(len(is_wanted), -1)
    regions[is_wanted] = rows
    return Cells(counts, source, regions, kind, names, groups)


def _kinds_of_features(features: Any, is_feature: Callable[[str], bool]) -> tuple[list[list[str]], Array, Array]:
    """The ways in which they are named, the likeliest first; and which are peaks, and which genes."""
    header = list(map(str, features.columns))

    def headed(meaning: str) -> list[list[str]]:
        return [features.iloc[:, at].astype(str).tolist() for at in headings.find(header, meaning)]

    spellings = [features.index.astype(str).tolist()]
    types = np.array(features.get("feature_types", [""] * len(features)), str)
    is_peak = np.array([place_of(name) is not None for name in spellings[0]], bool)
    if not is_peak.any() and all(places := [headed(meaning) for meaning in ("chromosome", "start", "end")]):
        # Genes may have coordinates too, but they lie on both strands, or the input knows their names.
        has_strands = any("-" in strand for strands in headed("strand") for strand in strands)
        if not (has_strands or "Gene Expression" in types or 2 * sum(map(is_feature, spellings[0])) > len(features)):
            spellings = [list(map("{}:{}-{}".format, *(own[0] for own in places)))]
            is_peak = np.array([place_of(name) is not None for name in spellings[0]], bool)
    if not is_peak.all():
        spellings += headed("gene") + headed("name")
    # An antibody may have its gene's name.
    return spellings, is_peak, ~is_peak & ((types == "Gene Expression") | ("Gene Expression" not in types))


def _with_peaks(options: ActivityOptions, peaks: list[str], subject: str, has_genes: bool) -> ActivityOptions:
    """The regions to build are the peaks that the counts name, unless the options say otherwise."""
    import pandas as pd

    if options.regions is not None or options.fasta is not None or (options.annotation and has_genes) or not peaks:
        StoreSources(**{name: getattr(options, name) for name in StoreSources.declarations()}).check_sources()
        return options
    places = {name: place for name in peaks if (place := place_of(name))}
    regions = pd.DataFrame(list(places.values()), columns=["chrom", "start", "end"]).assign(name=list(places))
    regions.attrs["subject"] = f"the peaks of {subject}"
    return replace(options, regions=regions)


def _regions_of(source: Source, subject: str, spellings: list[Array], has_peaks: bool) -> Array:
    """For each feature, or -1. A gene gets the promoter that `enrich` gives it, and never the peaks near it."""
    locator, regions = source.locator, source.regions
    step = 1 + len(spellings[0]) // 1000
    names = max(spellings, key=lambda own: sum(bool(hit.rows) for hit in locator.find_all(own[::step]))).tolist()
    found = [hit.rows for hit in locator.find_all(names)]
    is_usual = np.isin(np.arange(len(source)), regions.once_each(np.arange(len(source))))
    rows = np.array([max(own, key=is_usual.__getitem__) if own else -1 for own in found], np.int64)
    if has_peaks and not np.isnan(regions.gene_distance).all():
        rows[[not place_of(name) and name != regions.name[row] for name, row in zip(names, rows, strict=True)]] = -1
    n_found = len(np.unique(rows[rows >= 0]))
    if 2 * n_found < min(len(names), is_usual.sum()) or n_found < FEWEST_RANKED:
        raise CismoError(
            f"Only {n_found:,} of the {len(names):,} features of {subject} find a region of their own. They are named "
            f"like {examples(names, 3)}, and the regions like {examples(regions.name, 3)}. Give the promoters of these "
            "genes, or for peaks their --genome or --assembly; --names links two kinds of gene id."
        )
    log.info("%s: %d of %d features have a region.", subject, np.count_nonzero(rows >= 0), len(names))
    return rows


def _groups(counts: Counts, column: str | None) -> tuple[list[str], Array]:
    """The groups' names, and each cell's number among them; one more for a cell of none."""
    import pandas as pd

    cells = counts.cells
    if column is None:
        return [], np.zeros(len(cells), np.int64)
    if column not in cells:
        has = f"they have {examples(cells.columns, 30)}" if len(cells.columns) else "give a table of them as --cells"
        raise CismoError(f"The cells of {counts.subject} have no column {column!r}; {has}.")
    labels = pd.Categorical(cells[column]).remove_unused_categories()
    labels = labels.remove_categories([name for name in labels.categories if is_missing(str(name))])
    names, n_labelled = list(map(str, labels.categories)), int(np.count_nonzero(labels.codes >= 0))
    if not 2 <= len(names) <= min(MOST_GROUPS, n_labelled - 1):
        raise CismoError(
            f"{column} has {len(names):,} different values in {n_labelled:,} cells; --group-by needs from 2 to "
            f"{MOST_GROUPS} groups, such as clusters, and several cells or samples in one of them."
        )
    return names, np.where(labels.codes < 0, len(names), labels.codes).astype(np.int64)
