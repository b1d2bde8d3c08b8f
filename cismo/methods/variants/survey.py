"""From a file of variants to tables on disk, a few batches at a time, so that memory does not grow with the file."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from cismo.cluster.runner import Load
from cismo.engine.matrix import Matrix
from cismo.io.genome.features import Chromosomes
from cismo.io.genome.whole import WholeGenome
from cismo.io.model_file import SavedModel
from cismo.io.promoters import Promoters
from cismo.io.table_file import TableFile
from cismo.io.tables import TableSource
from cismo.io.tsv import Table, columns_of
from cismo.io.variants import VariantReader
from cismo.methods.conservation import conservation
from cismo.methods.job import Job
from cismo.methods.modules.regions import warn_of_other_cuts
from cismo.methods.variants.effects import EditedRegions, window_of
from cismo.methods.variants.placing import Placed, Placer
from cismo.methods.variants.rows import N_STRONGEST, Batch, Scoring

log = logging.getLogger(__name__)
MOST_AT_ONCE = 32  # batches; one reader cannot keep more workers busy
FATES = "scored outside unknown_chromosome past_end no_position mismatched symbolic unknown_letters no_change"


@dataclass(frozen=True)
class Survey:
    files: dict[str, TableFile]
    strongest: Table
    matrices: list[Matrix]  # of the strongest changes
    facts: dict[str, Any]  # for run.json


def survey(job: Job, promoters: Promoters, chromosomes: Chromosomes, variants: TableSource, scoring: Scoring) -> Survey:
    source, reader, saved, matrices = promoters.source, VariantReader(variants), scoring.saved, scoring.matrices
    placer, window = Placer(source, promoters.rows, chromosomes, reader), _window(saved, promoters)
    scoring = replace(scoring, saved=saved and replace(saved, training=None))  # which a task need not carry
    files = {name: TableFile("\t".join(scoring.headings(name)).encode() + b"\n") for name in ("variants", "changes")}
    batches = (_batch(promoters, saved, placed) for placed in placer.batches())
    counts, strongest = Counter[str](), list[Any]()
    with job.timed("variants"):
        while some := list(islice(batches, min(2 * job.runner.width, MOST_AT_ONCE))):
            label = f"Scoring alleles, {reader.counts['scored']:,} so far"
            for scored in job.runner.compute(label, scoring, some, Load.MIXED):
                for name, lines in scored.lines.items():
                    files[name].append(lines)
                counts.update(scored.counts)
                strongest = sorted(strongest + scored.strongest, key=lambda one: one[0], reverse=True)[:N_STRONGEST]
    table = columns_of([row for _, rows in strongest for row in rows], scoring.headings("strongest"))
    shown = set(table["motif"])
    facts = {
        "alleles": {fate: reader.counts[fate] for fate in FATES.split()},
        "alleles_by_change": {
            name: counts[name] for name in ("changed", "gained", "lost", "raised", "lowered", "masked")
        },
        "n_matrices": len(matrices),
        "site_p": scoring.site_p,
        "species": source.species,
        "model": saved and {"p_value": saved.p_value, "mask": str(promoters.mask), "window": window},
    }
    drawn = [replace(matrix, origin=None) for matrix in matrices if matrix.id in shown]
    return Survey(files | {"mismatches": placer.mismatches}, table, drawn, facts)


def _window(saved: SavedModel | None, promoters: Promoters) -> int | None:
    """The bases around each variant that the model reads; None if it reads whole regions."""
    if saved is None:
        return None
    if not isinstance(promoters.source, WholeGenome):
        warn_of_other_cuts(saved, promoters)
        return None
    log.info(
        "On a whole genome, the model reads the %d bp around each variant, on the plus strand. For a model of "
        "promoters, give a store of promoters in its place.",
        window_of(saved),
    )
    return window_of(saved)


def _batch(promoters: Promoters, saved: SavedModel | None, placed: Placed) -> Batch:
    source, rows = promoters.source, placed.rows
    regions = source.regions
    genes, anchors = regions.gene[rows].tolist(), regions.anchor[rows].astype(float)
    if isinstance(source, WholeGenome):
        genes, anchors = [""] * len(rows), np.full(len(rows), np.nan)
    identity = conservation(source, rows) if source.species else None
    for_model = EditedRegions.of(saved, promoters, placed) if saved else None
    return Batch(placed, regions.name[rows].tolist(), genes, anchors, identity, for_model)
