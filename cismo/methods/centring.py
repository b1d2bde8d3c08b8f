"""Testing matrices for sites at the summits of peaks: a task per batch of matrices."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cismo.cluster.runner import Load
from cismo.engine.device import get_device
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.placement.summits import Peaks, centre_p_values
from cismo.engine.scan.sites import Core, find_sites
from cismo.io.promoters import Promoters
from cismo.io.region_table import anchors_of, summits_of
from cismo.io.resident import resident
from cismo.io.source import digest, identity_of
from cismo.methods.controls import Comparison
from cismo.methods.job import Job

BATCH = 128


class Centring(NamedTuple):
    summits: Array | None  # None for promoters
    p_values: Array | None  # for each matrix, if the regions are peaks or may be

    def column(self) -> dict[str, list[float]]:
        return {} if self.p_values is None else {"centre_p_value": self.p_values.tolist()}


def find_centring(
    job: Job, comparison: Comparison, matrices: Sequence[Matrix], treat_as: str, both_strands: bool
) -> Centring:
    promoters = comparison.promoters
    regions, rows = promoters.source.regions, promoters.rows
    kind, anchors = anchors_of(regions, rows, treat_as)
    summits = summits_of(regions, rows, "peaks" if treat_as == "auto" and _may_be_peaks(comparison) else treat_as)
    if summits is None:
        return Centring(None, None)
    batches = [matrices[at : at + BATCH] for at in range(0, len(matrices), BATCH)]
    task = partial(_test, promoters, summits, both_strands)
    with job.timed("centring"):
        p_values = job.runner.compute("Testing the peaks' centres", task, batches, Load.MIXED) if batches else []
    return Centring(anchors if kind == "summit" else None, np.concatenate([np.empty(0), *p_values]))


def _may_be_peaks(comparison: Comparison) -> bool:
    """Peaks may have any names, but they come as bare sequences and are analysed all together."""
    source = comparison.promoters.source
    is_bare = not (source.species or source.regions.downstream or (source.regions.position >= 0).any())
    if comparison.ranking is not None or not is_bare:
        return False
    n_chosen = len(comparison.promoters)
    return 2 * n_chosen > len(source) and n_chosen == len(source.regions.once_each(np.arange(len(source))))


def _test(promoters: Promoters, summits: Array, both_strands: bool, matrices: Sequence[Matrix], device: str) -> Array:
    key = identity_of([promoters.key, digest(summits)])
    peaks = resident.peaks.get(key, lambda: Peaks(promoters.load_once_each(), summits))
    cores = [Core.of(matrix) for matrix in matrices]
    hits = find_sites(get_device(device), cores, peaks.sequences, both_strands)
    return centre_p_values(hits, [core.width for core in cores], peaks)
