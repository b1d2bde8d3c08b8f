"""Null sets, and the p-values that a few dozen of their best scores give.

They depend only on the class of a set, its size and composition rounded, so that sets can share them.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cismo.engine.conservation import MAX_IDENTITY, prior_by_sum, window_sums
from cismo.engine.dna import Array, Sequences
from cismo.engine.motifs.contrasts import LARGE_SET, Alone, Contrast, SearchSettings, is_large, of_set
from cismo.engine.motifs.pool import Pool, is_ample, mean_features
from cismo.engine.randomness import stream
from cismo.options.values import NULL_ROUNDS

SIZE_STEP, LENGTH_STEP = 1.25, 2.0  # factors
COMPOSITION_STEP = 1.5  # in the units of `features`
# Chance scores do not rise with the number of regions, so null sets need have no more bases than these.
MOST_DRAWN_BASES, MOST_RANDOM_BASES, FEWEST_CAPPED = 400_000, 12_500, 41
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
            size = _rounded_size(min(size, max(LARGE_SET, MOST_DRAWN_BASES / sequences.lengths.mean())))
        elif is_ample(size, len(pool)):  # or else the size of the control matters too
            size = _rounded_size(size)
        difference = mean_features(sequences) - pool.dataset.features.mean(axis=0)
        return cls(size, tuple(round(value) for value in difference / COMPOSITION_STEP))

    def draw(self, settings: SearchSettings, pool: Pool, rng: np.random.Generator) -> Contrast:
        target = pool.dataset.features.mean(axis=0) + COMPOSITION_STEP * np.array(self.steps)
        weights = pool.weights_for(target, self.size, left_out=np.empty(0, int))
        rows = np.argsort(-weights / rng.exponential(size=len(pool)))[: min(self.size, len(pool) - 1)]
        return of_set(settings, pool.take(np.sort(rows)), pool)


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

    def draw(self, settings: SearchSettings, rng: np.random.Generator) -> Contrast:
        n_bases, prior = self.size * self.length, None
        sequences = Sequences(rng.integers(0, 4, n_bases, np.uint8), np.arange(self.size + 1) * self.length)
        if self.is_aligned:
            sums = window_sums(MAX_IDENTITY * (rng.random(n_bases) < RANDOM_IDENTITY), sequences.offsets)
            prior = prior_by_sum(sums)[sums]
        return Alone.of_random_dna(settings, sequences, prior)


def _rounded_size(size: float) -> int:
    """Down, since smaller sets score higher by chance, and so that LARGE_SET begins a class."""
    return math.ceil(LARGE_SET * SIZE_STEP ** math.floor(math.log(size / LARGE_SET, SIZE_STEP) + 1e-9) - 1e-9)


@cache
def _simulated(n: int) -> tuple[Array, Array]:
    samples = stream(0, "gumbel", n).gumbel(size=(max(200, 100_000 // n), n))
    return samples.mean(axis=1), samples.std(axis=1)


def tail_probability(score: float, null: Array) -> float:
    """The chance that one more null score reaches `score`, if the scores follow a Gumbel distribution.

    It is averaged over the distributions that could have given this sample, so few null sets cost power, not validity.
    """
    if null.std() < 1e-9:
        return (1 + np.count_nonzero(null >= score - 1e-9)) / (1 + len(null))
    means, spreads = _simulated(len(null))
    standard = means + (score - null.mean()) / null.std() * spreads
    fitted = float(-np.expm1(-np.exp(-np.maximum(standard, -30))).mean())
    # Where null sets did score this high, they count for more than the fit, and so does the real set.
    n_as_high = int(np.count_nonzero(null >= score))
    return max(fitted, (n_as_high + 1) / (len(null) + 1) if n_as_high else SMALLEST)


def null_sets_needed(scores: Sequence[float], null: Array) -> int:
    """How many null sets settle these scores, as far as the first ones, in `null`, can tell."""
    for count, (low, high) in ROUNDS.items():
        if count > len(null) or not any(low < tail_probability(score, null[:count]) < high for score in scores):
            break
    return count
