"""Pools as recipes, so that a task carries row numbers and each process makes a pool once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.conservation import prior_by_sum
from cismo.engine.device import Cpu, get_device
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.motifs.pool import CHAIN_WIDTH, Pool, PoolArrays, Regions
from cismo.engine.randomness import stream
from cismo.engine.relatives import counted_once
from cismo.engine.words import count_words
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import identity_of
from cismo.methods.backgrounds import word_counts
from cismo.methods.conservation import conservation_sums
from cismo.methods.job import Job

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

    @cached_property
    def n_bases(self) -> int:
        return sum(int(part.lengths.sum()) for part in self.parts)

    def load(self, cpu: Cpu) -> Pool:
        return self._loaded(cpu)[0]

    def on(self, device: str) -> PoolArrays:
        if device == "cpu":
            return self.load(Cpu()).arrays
        return resident.pools.get((device, self.key), lambda: self.load(Cpu()).arrays.on(get_device(device)))

    def prior_of(self, promoters: Promoters, cpu: Cpu) -> Array | None:
        """For each base, from how its conservation ranks in the pool."""
        by_sum = self._loaded(cpu)[1]
        return None if by_sum is None else by_sum[conservation_sums(promoters)]

    def _loaded(self, cpu: Cpu) -> tuple[Pool, Array | None]:
        return resident.pools.get(("cpu", self.key), partial(self._build, cpu))

    def _build(self, cpu: Cpu) -> tuple[Pool, Array | None]:
        sequences, by_sum, prior = Sequences.join([part.load() for part in self.parts]), None, None
        counts = count_words(sequences, CHAIN_WIDTH) if self.counts is None else self.counts
        if self.conserved:
            sums = np.concatenate([conservation_sums(part) for part in self.parts])
            by_sum = prior_by_sum(sums[sequences.codes & N == 0])
            prior = by_sum[sums]
        unmasked = Sequences.join([part.load_unmasked() for part in self.parts])
        if self.once_each:
            slices = zip(sequences.split(BASES_COMPARED), unmasked.split(BASES_COMPARED), strict=True)
            sequences = Sequences.join([counted_once(*own, cpu)[0] for own in slices])
        regions = Regions(sequences, unmasked, prior, np.arange(len(sequences)))
        return Pool.of(cpu, regions, counts, self.both_strands), by_sum


def shared_pool(job: Job, promoters: Promoters, conserved: bool, both_strands: bool) -> PoolPlan:
    """Of the whole source of a set. It depends on the set only if that is very large."""
    source, n_bases = promoters.source, _enough_for(promoters, SHARED_BASES)
    key = "pool", source.identity, tuple(source.species), str(promoters.mask), n_bases, conserved, both_strands
    return job.once(key, partial(_of_source, job.runner, promoters, n_bases, conserved, both_strands))


def _of_source(runner: Runner, promoters: Promoters, n_bases: int, conserved: bool, both_strands: bool) -> PoolPlan:
    source = promoters.source
    everything = replace(promoters, rows=source.regions.once_each(np.arange(len(source))))
    part, counts = everything.sample(n_bases, stream(0, "pool")), None
    if len(part) < len(everything):
        counts = word_counts(runner, source, [promoters.mask])[0][: 4 ** (CHAIN_WIDTH + 1) // 3]
    return PoolPlan((part,), conserved, both_strands, counts)


def own_pool(promoters: Promoters, control: Promoters, conserved: bool, both_strands: bool) -> PoolPlan:
    """Of a control, and then of the set: null sets are part of their background, so the set must be too."""
    return PoolPlan((part_of(control, promoters), promoters), conserved, both_strands)


def part_of(control: Promoters, promoters: Promoters) -> Promoters:
    """As much as a set needs; the same regions for any seed."""
    return control.sample(_enough_for(promoters, OWN_BASES), stream(0, "pool"))


def _enough_for(promoters: Promoters, n_bases: int) -> int:
    while n_bases < min(POOL_PER_BASE * promoters.lengths.sum(), MOST_BASES):
        n_bases *= 2
    return n_bases
