"""Every matrix's activity in every cell. The counts are read twice, a task for each chunk of cells."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cismo.cluster.runner import Load, Runner
from cismo.engine.activity import AdjustedTable, Contrasts, Features, tally
from cismo.engine.affinity.null import Floors
from cismo.engine.device import get_device
from cismo.engine.dna import Array
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix
from cismo.engine.statistics import q_values
from cismo.errors import CismoError, examples
from cismo.io.activity_file import COLUMNS_AT_ONCE, ActivityFile
from cismo.io.counts import Chunk, Counts
from cismo.io.resident import resident
from cismo.io.source import Source, digest, identity_of
from cismo.methods.enrich.scores import FEWEST_RANKED, Tables
from cismo.methods.enrich.table import AffinityTable, Scoring
from cismo.methods.job import Job
from cismo.options.activity import ActivityOptions

log = logging.getLogger(__name__)
SECONDS_PER_PRODUCT = 1e-10  # about, of one count and one matrix on one core


class Cells(NamedTuple):
    counts: Counts
    source: Source
    regions: Array  # for each column of the counts, its row of the source or -1
    kind: str  # peaks or genes
    group_names: list[str]
    groups: Array  # each cell's number among those, or one more if it is of none


class Marks(NamedTuple):
    """What sets each group apart."""

    names: list[str]
    sizes: Array
    contrasts: Contrasts
    z_of_pools: Array
    q_values: Array


class Activities(NamedTuple):
    matrices: Sequence[Matrix]
    file: ActivityFile
    spreads: Array  # of each matrix's z, over the cells that have reads
    marks: Marks | None
    facts: dict[str, object]


def find_activities(job: Job, options: ActivityOptions, cells: Cells, matrices: Sequence[Matrix]) -> Activities:
    import pandas as pd

    counts, runner = cells.counts, job.runner
    described = {"name": [matrix.name for matrix in matrices], "family": [matrix.family for matrix in matrices]}
    described["label"] = [matrix.label for matrix in matrices]  # names repeat, which scanpy's plots do not allow
    file = ActivityFile.temporary(
        counts.cells, pd.DataFrame(described, [own.id for own in matrices]), counts.embeddings
    )
    table, chunks = Tables(runner, options, matrices).of_source(cells.source), counts.chunks(len(matrices))
    task, totals, adjusted = _prepare(job, cells, table, chunks)
    features, depths = task.features, np.zeros(len(counts.cells))
    with job.timed("activity"):
        runner.choose_device(SECONDS_PER_PRODUCT * counts.n_entries * len(matrices))
        file.fill((len(depths), len(matrices)), _z_in_order(runner, task, chunks, depths))
    if len(empty := counts.cells.index[depths == 0]):
        log.warning("No reads in these regions, and so a z of 0, in %d: %s.", len(empty), examples(empty))
    with job.timed("groups"):
        groups = np.where(depths > 0, cells.groups, -1)
        spreads, marks = _summarise(job, file, len(matrices), cells.group_names, groups, adjusted, totals, features)
    facts = {"cells": len(depths), "cells_without_reads": int(np.count_nonzero(depths == 0)), "kind": cells.kind}
    facts |= {"features": len(cells.regions), "features_used": len(task.regions)}
    facts["median_reads"] = float(np.median(depths))
    return Activities(matrices, file, spreads, marks, facts | {"counts": counts.subject, "mask": str(table.mask)})


def _prepare(
    job: Job, cells: Cells, table: AffinityTable, chunks: list[Chunk]
) -> tuple["_Scorer", Array, AdjustedTable]:
    """With each group's reads of the features that have both reads and unmasked DNA, and the table of those."""
    counts, is_used = cells.counts, cells.regions >= 0
    with job.timed("table"):
        (placed,) = np.nonzero(is_used)
        table.provide(np.unique(cells.regions[placed]))
        is_used[placed], odds, composition = table.take(cells.regions[placed], ["is_usable", "summed", "features"])
    with job.timed("totals"):
        grouped = [(chunk, cells.groups[chunk.start : chunk.stop]) for chunk in chunks]
        sums = job.runner.sum("Counting reads", partial(_tally, is_used, len(cells.group_names) + 1), grouped)
    (used,) = np.nonzero(sums[:-1].any(axis=0))
    if len(used) < FEWEST_RANKED:
        raise CismoError(
            f"Only {len(used)} features of {counts.subject} have both reads and unmasked DNA, and {FEWEST_RANKED} are "
            "needed; check the counts, or try --mask none."
        )
    totals, feature_of = sums[:-1, used], np.full(len(is_used), -1, np.int32)
    feature_of[used] = np.arange(len(used))
    features = Features.of(totals.sum(axis=0), sums[-1, used], len(counts.cells))
    task = _Scorer(table.source, table.mask, table.scoring, cells.regions[used].astype(np.int32), feature_of, features)
    with job.timed("table"):
        odds, composition = odds[own := placed.searchsorted(used)], composition[own]
        return task, totals, task.adjusted(lambda: [odds, composition])


def _tally(is_used: Array, n_groups: int, grouped: tuple[Chunk, Array]) -> Array:
    chunk, groups = grouped
    reads = chunk.read()
    if len(reads.columns) and not 0 <= reads.columns.min() <= reads.columns.max() < len(is_used):
        raise CismoError(f"{chunk.subject} has counts of features that it does not list; save it again.")
    return tally(*reads, is_used, groups, n_groups)


@dataclass(frozen=True)
class _Scorer:
    """What a task carries. Its worker makes the table of these features once, and keeps it."""

    source: Source
    mask: Mask
    scoring: Scoring
    regions: Array  # of the features
    feature_of: Array
    features: Features

    @cached_property
    def key(self) -> str:
        arrays = list(map(digest, (self.regions, *self.features)))
        return identity_of([self.source.identity, self.source.species, str(self.mask), self.scoring.key, arrays])

    def adjusted(self, take: Callable[[], list[Array]]) -> AdjustedTable:
        def build() -> AdjustedTable:
            odds, composition = take()
            return AdjustedTable.of(Floors.of(odds).affinities(odds, reuse=True), composition, self.features)

        return resident.adjusted_tables.get(self.key, build)

    def z(self, chunk: Chunk, device_name: str) -> tuple[Array, Array]:
        device = get_device(device_name)

        def take() -> list[Array]:
            table = AffinityTable(Runner.of_task(device_name), self.source, self.mask, self.scoring)
            table.provide(np.unique(self.regions))
            return table.take(self.regions, ["summed", "features"])

        def on_device() -> AdjustedTable:
            adjusted = self.adjusted(take)
            return replace(adjusted, values=device.put(adjusted.values))

        table = resident.tables_on_devices.get((device_name, self.key), on_device)
        return table.z(device, chunk.read(), self.feature_of, self.features)


def _z_in_order(runner: Runner, task: _Scorer, chunks: Sequence[Chunk], depths: Array) -> Iterator[Array]:
    """So that the file is the same whichever task ends first. It also fills `depths`."""
    early, n_done = {}, 0
    with closing(runner.as_computed("Scoring cells", task.z, chunks, Load.MIXED)) as results:
        for number, (z, own_depths) in results:
            early[number], depths[chunks[number].start : chunks[number].stop] = z, own_depths
            while n_done in early:
                yield early.pop(n_done)
                n_done += 1


def _summarise(
    job: Job,
    file: ActivityFile,
    n_matrices: int,
    names: list[str],
    groups: Array,
    adjusted: AdjustedTable,
    totals: Array,
    features: Features,
) -> tuple[Array, Marks | None]:
    """`groups` is -1 for a cell without reads."""
    is_grouped = (groups >= 0) & (groups < len(names))
    present, numbers, sizes = np.unique(groups[is_grouped], return_inverse=True, return_counts=True)
    if names and not 2 <= len(present) < len(numbers):
        raise CismoError("Too few of the groups' cells have reads in these regions to compare the groups.")
    step = COLUMNS_AT_ONCE * max(1, (1 << 17) // len(groups))
    spreads, contrasts = np.empty(n_matrices), Contrasts(*np.empty((3, len(present), n_matrices)))

    def of_columns(start: int) -> None:
        z, own = file.columns(start, start + step), slice(start, start + step)
        spreads[own] = z[groups >= 0].std(axis=0, dtype=float)
        for whole, part in zip(contrasts, Contrasts.of(z[is_grouped], numbers), strict=True) if names else ():
            whole[:, own] = part

    job.cpu.each(of_columns, range(0, n_matrices, step))
    if not names:
        return spreads, None
    pooled = adjusted.z_of_pools(totals[present], features)
    q = q_values(contrasts.p_values(len(numbers), pooled).ravel()).reshape(pooled.shape)
    return spreads, Marks([names[number] for number in present], sizes, contrasts, pooled, q)
