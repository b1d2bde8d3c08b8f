"""Null sets, and the p-values that a few dozen of their best scores give.

They depend only on the class of a set, its size and composition rounded, so that sets can share them.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cismo.engine.conservation import MAX_IDENTITY, prior_by_sum, window_sums
from cismo.engine.device import Cpu
from cismo.engine.dna import Array, Sequences
from cismo.engine.fixed import exps, logs
from cismo.engine.motifs.pool import Pool, is_ample, mean_features
from cismo.engine.motifs.searches import LARGE_SET, Search, is_large, of_random_dna, of_set, of_upper_end
from cismo.engine.randomness import stream
from cismo.engine.ranking import END_SHARE, Ranking
from cismo.options.values import NULL_ROUNDS

SIZE_STEP, LENGTH_STEP = 1.25, 2.0  # factors
COMPOSITION_STEP = 1.5  # in the units of `features`
# Chance scores do not rise with the number of regions, so null sets need have no more bases than these.
MOST_RANDOM_BASES, FEWEST_CAPPED = 12_500, 41
RANDOM_IDENTITY = 0.6  # the share of the bases of random DNA that are conserved
SMALLEST = 1e-10  # a few dozen null sets can say nothing of less
# The number of null sets after each round, and the p-values that are then still in doubt.
ROUNDS = dict(zip(NULL_ROUNDS, [(0.001, 0.3), (0.002, 0.25), (0.015, 0.12), (1.0, 0.0)], strict=True))


class PoolClass(NamedTuple):
    """Sets whose null sets are drawn from a pool."""

    size: int
    steps: tuple[int, ...]  # from the pool's mean length, GC and CpG content

    @classmethod
    def of(cls, sequences: Sequences, pool: Pool) -> "PoolClass":
        size = len(sequences)
        if is_large(size, len(pool)):
            # Its score is a likelihood ratio beyond composition. By chance it is highest in the smallest usual sets.
            return cls(LARGE_SET, (0, 0, 0))
        if is_ample(size, len(pool)):  # or else the size of the control matters too
            size = _rounded_size(size)
        difference = mean_features(sequences) - pool.features.mean(axis=0)
        return cls(size, tuple(round(value) for value in difference / COMPOSITION_STEP))

    def draw(self, pool: Pool, rngs: Iterable[np.random.Generator]) -> Iterator[list[Search]]:
        target = pool.features.mean(axis=0) + COMPOSITION_STEP * np.array(self.steps)
        weights, size = pool.weights_for(target, self.size, left_out=np.empty(0, int)), min(self.size, len(pool) - 1)
        for rng in rngs:
            keys = weights / rng.exponential(size=len(pool))
            yield [of_set(pool.take(np.flatnonzero(keys >= np.partition(keys, -size)[-size])[:size]), pool, Cpu())]


class RankingClass(NamedTuple):
    """Rankings of one pool with about the same large ties. Smaller ties make no difference to chance scores."""

    ties: tuple[tuple[int, int], ...]  # the ranks at which each begins and ends

    @classmethod
    def of(cls, ranking: Ranking) -> "RankingClass":
        n, counts = len(ranking.values), np.unique(ranking.values, return_counts=True)[1]

        def rounded(rank: int) -> int:
            return rank and _rounded_size(rank) if 2 * rank <= n else n - rounded(n - rank)

        ties = np.column_stack([counts.cumsum() - counts, counts.cumsum()])[counts > END_SHARE * n]
        return cls(tuple((rounded(first), rounded(stop)) for first, stop in ties.tolist()))

    def draw(self, pool: Pool, rngs: Iterable[np.random.Generator]) -> Iterator[list[Search]]:
        values = np.arange(len(pool))
        for first, stop in self.ties:
            values[first:stop] = first
        for ranking in (Ranking(rng.permutation(values)) for rng in rngs):
            yield [of_upper_end(own, pool)[0] for own in (ranking, ranking.reversed())]


class AloneClass(NamedTuple):
    """Sets that are their own background. Their null sets are random DNA, whose composition makes no difference."""

    size: int
    length: int
    is_aligned: bool

    @classmethod
    def of(cls, lengths: Array, is_aligned: bool) -> "AloneClass":
        length = round(100 * LENGTH_STEP ** round(math.log(max(lengths.mean(), 10) / 100, LENGTH_STEP)))
        size = min(int(np.count_nonzero(lengths)), max(FEWEST_CAPPED, MOST_RANDOM_BASES / length))
        return cls(_rounded_size(max(size, 1)), length, is_aligned)

    def draw(self, pool: object, rngs: Iterable[np.random.Generator]) -> Iterator[list[Search]]:
        n_bases, prior = self.size * self.length, None
        for rng in rngs:
            sequences = Sequences(rng.integers(0, 4, n_bases, np.uint8), np.arange(self.size + 1) * self.length)
            if self.is_aligned:
                sums = window_sums(MAX_IDENTITY * (rng.random(n_bases) < RANDOM_IDENTITY), sequences.offsets)
                prior = prior_by_sum(sums)[sums]
            yield [of_random_dna(sequences, prior)]


NullClass = PoolClass | RankingClass | AloneClass


def _rounded_size(size: float) -> int:
    """Down, since smaller sets score higher by chance, and so that LARGE_SET begins a class."""
    return math.ceil(LARGE_SET * SIZE_STEP ** math.floor(math.log(size / LARGE_SET, SIZE_STEP) + 1e-9) - 1e-9)


@cache
def _simulated(n: int) -> tuple[Array, Array]:
    samples = -logs(-logs(stream(0, "gumbel", n).random((max(200, 100_000 // n), n))))
    return samples.mean(axis=1), samples.std(axis=1)


def tail_probability(score: float, null: Array) -> float:
    """The chance that one more null score reaches `score`, if the scores follow a Gumbel distribution.

    It is averaged over the distributions that could have given this sample, so few null sets cost power, not validity.
    """
    if null.std() < 1e-9:
        return (1 + np.count_nonzero(null >= score - 1e-9)) / (1 + len(null))
    means, spreads = _simulated(len(null))
    standard = means + (score - null.mean()) / null.std() * spreads
    fitted = float(1 - exps(-exps(-standard)).mean())
    # Where null sets did score this high, they count for more than the fit, and so does the real set.
    n_as_high = int(np.count_nonzero(null >= score))
    return max(fitted, (n_as_high + 1) / (len(null) + 1) if n_as_high else SMALLEST)


def is_in_doubt(scores: Sequence[float], null: Array) -> bool:
    """Whether, after one of the ROUNDS, any of these scores needs more null sets."""
    low, high = ROUNDS[len(null)]
    return low < high and any(low < tail_probability(score, null) < high for score in scores)
