"""Pools of real DNA as recipes, so that a task carries row numbers and each process makes a pool once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.conservation import weight_by_sum
from cismo.engine.device import get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.motifs.pool import Pool, Regions
from cismo.engine.randomness import stream
from cismo.engine.relatives import without_redundancy
from cismo.engine.words import count_words
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import identity_of
from cismo.methods.backgrounds import word_counts
from cismo.methods.conservation import conservation_sums

# A pool has these bases, doubled until they are POOL_PER_BASE times the set's. One that serves a single set is smaller.
SHARED_BASES, OWN_BASES, MOST_BASES, POOL_PER_BASE = 6_000_000, 3_000_000, 48_000_000, 6
BASES_COMPARED = 1 << 23  # shared DNA is sought among so many bases of a ranking at a time


@dataclass(frozen=True)
class PoolPlan:
    parts: tuple[Promoters, ...]
    conserved: bool  # conservation is a prior on where sites lie
    both_strands: bool
    counts: Array | None = None  # of the words of a whole store, if the pool is a part of it
    once_each: bool = False  # DNA that regions share is kept in the first of them only

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @cached_property
    def key(self) -> str:
        flags = self.conserved, self.both_strands, self.counts is None, self.once_each
        return identity_of([[part.key for part in self.parts], flags])

    @property
    def n_bases(self) -> int:
        return sum(int(part.lengths.sum()) for part in self.parts)

    def load(self, device: str) -> Pool:
        return resident.pools.get((device, self.key), partial(self._build, device))

    def _build(self, device: str) -> Pool:
        sequences = Sequences.join([part.load() for part in self.parts])
        counts = count_words(sequences) if self.counts is None else self.counts
        prior = np.concatenate(list(map(conservation_weights, self.parts))) if self.conserved else None
        unmasked = Sequences.join([part.load_unmasked() for part in self.parts])
        if self.once_each:
            slices = sequences.split(BASES_COMPARED), unmasked.split(BASES_COMPARED)
            sequences = Sequences.join(list(map(without_redundancy, *slices)))
        regions = Regions(sequences, unmasked, prior, np.arange(len(sequences)))
        return Pool.of(get_device(device), regions, counts, self.both_strands)


def conservation_weights(promoters: Promoters) -> Array:
    return weight_by_sum()[conservation_sums(promoters)]


def shared_pool(runner: Runner, promoters: Promoters, conserved: bool, both_strands: bool) -> PoolPlan:
    """Of the whole source of a set. It depends on the set only if that is very large."""
    source = promoters.source
    everything = replace(promoters, rows=source.catalog.once_each(np.arange(len(source))))
    part = _part_of(everything, SHARED_BASES, promoters)
    counts = None if len(part) == len(everything) else word_counts(runner, source, [promoters.mask])[0]
    return PoolPlan((part,), conserved, both_strands, counts)


def own_pool(promoters: Promoters, control: Promoters, conserved: bool, both_strands: bool) -> PoolPlan:
    """Of a control, and then of the set: null sets are part of their background, so the set must be too."""
    return PoolPlan((_part_of(control, OWN_BASES, promoters), promoters), conserved, both_strands)


def _part_of(regions: Promoters, n_bases: int, promoters: Promoters) -> Promoters:
    """The same regions for any seed."""
    while n_bases < min(POOL_PER_BASE * promoters.lengths.sum(), MOST_BASES):
        n_bases *= 2
    return regions.sample(n_bases, stream(0, "pool"))
