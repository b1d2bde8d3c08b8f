"""p-values from a few dozen best scores of null sets."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.randomness import stream
from cismo.options.limits import NULL_ROUNDS

SMALLEST = 1e-10  # a few dozen null sets can say nothing of less
# The number of null sets after each round, and the p-values that are then still in doubt.
ROUNDS = dict(zip(NULL_ROUNDS, [(0.001, 0.3), (0.002, 0.25), (0.015, 0.12), (1.0, 0.0)], strict=True))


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
