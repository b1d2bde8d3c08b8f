"""What the columns of a binding site tend to look like.

A few dozen sites cannot pin down three free numbers per column, and a search that tries fits noise. So a column is one
of 15 kinds, and a matrix pays for the choice of each. Only with many sites does the rare free kind repay its cost.
"""

import math
from itertools import combinations

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel


def _kinds(*families: tuple[float, int, float]) -> Array:
    """Rows of ln(share), four frequencies and their logarithms."""
    rows = []
    for share, size, favoured in families:
        choices = list(combinations(range(4), size))
        for letters in choices:
            f = [favoured / size if letter in letters else (1 - favoured) / (4 - size) for letter in range(4)]
            rows.append([math.log(share / len(choices)), *f, *map(math.log, f)])
    return np.array(rows)


# Share, how many letters are favoured, and their frequency together.
KINDS = _kinds((0.55, 1, 0.97), (0.12, 1, 0.7), (0.15, 2, 0.92), (0.18, 4, 1.0))
FREE_SHARE = 0.01


@helper
def _log_factorials(counts: Array) -> float:
    return (
        math.lgamma(counts[0] + 1)
        + math.lgamma(counts[1] + 1)
        + math.lgamma(counts[2] + 1)
        + math.lgamma(counts[3] + 1)
    )


@kernel
def weigh_columns(counts: Array, kinds: Array) -> tuple[Array, Array]:
    """For each column: ln of the chance of its letters with the kind unknown, and the expected frequencies."""
    evidence, mean, logs = np.empty(len(counts)), np.zeros(counts.shape), np.empty(len(kinds))
    for j in range(len(counts)):
        n = counts[j, 0] + counts[j, 1] + counts[j, 2] + counts[j, 3]
        highest = free = math.log(6 * FREE_SHARE) - math.lgamma(n + 4) + _log_factorials(counts[j])
        for kind in range(len(kinds)):
            logs[kind] = kinds[kind, 0]
            for letter in range(4):
                logs[kind] += counts[j, letter] * kinds[kind, 5 + letter]
            highest = max(highest, logs[kind])
        total = math.exp(free - highest)
        for letter in range(4):
            mean[j, letter] = total * (counts[j, letter] + 1) / (n + 4)
        for kind in range(len(kinds)):
            weight = math.exp(logs[kind] - highest)
            total += weight
            for letter in range(4):
                mean[j, letter] += weight * kinds[kind, 1 + letter]
        evidence[j] = highest + math.log(total)
        for letter in range(4):
            mean[j, letter] /= total
    return evidence, mean
