"""Scanning many promoters: a task per batch."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cismo.cluster.promoters import Promoters
from cismo.cluster.resident import Resident
from cismo.cluster.runner import Runner
from cismo.engine.device import get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Matrix
from cismo.engine.scan.scanner import Hits, Scanner, check_count
from cismo.errors import CismoError
from cismo.io.source import digest, identity_of

BATCH_BASES = 1 << 20
_scanners: Resident[Scanner] = Resident(2)


@dataclass(frozen=True)
class Profile:
    """Matrices with their cut-offs."""

    matrices: list[Matrix]
    levels: Array
    core_cutoff: float = 0.0
    both_strands: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.core_cutoff <= 1:
            raise CismoError(f"--core-cutoff is a similarity from 0 to 1, not {self.core_cutoff}.")

    @cached_property
    def key(self) -> str:
        counts = [digest(matrix.counts) for matrix in self.matrices]
        return identity_of([counts, digest(self.levels), self.core_cutoff, self.both_strands])

    @property
    def widths(self) -> Array:
        return np.array([matrix.width for matrix in self.matrices], np.int32)

    def scan(self, device: str, sequences: Sequences) -> Hits:
        build = partial(Scanner, get_device(device), self.matrices, self.levels, self.core_cutoff, self.both_strands)
        return _scanners.get((device, self.key), build).scan(sequences)


def scan_promoters(runner: Runner, promoters: Promoters, profile: Profile) -> Hits:
    """Positions count through all the promoters, end to end."""
    batches = promoters.batches(BATCH_BASES)
    starts = np.cumsum([0, *(batch.lengths.sum() for batch in batches)])
    runner.choose_device(2e-10 * starts[-1] * len(profile.matrices))
    task = partial(_scan_batch, profile, int(starts[-1]))
    keys = np.concatenate(runner.compute("Scanning", task, list(zip(starts.tolist(), batches, strict=False))))
    keys.sort()
    return Hits(keys)


def _scan_batch(profile: Profile, all_bases: int, item: tuple[int, Promoters], device: str) -> Array:
    start, batch = item
    keys = profile.scan(device, batch.load()).keys
    check_count(len(keys) * all_bases // max(int(batch.lengths.sum()), min(BATCH_BASES, all_bases)))
    return keys + (start << 16)
