"""Choosing control DNA that resembles a set in length, GC and CpG content.

`matching_weights` matches the means, which is quick enough for every null set. `matched_sample` matches region by
region. `look_alikes` does so where the candidates are the windows of a chromosome, which are too many to list.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cismo.engine.composition.features import CPG_UNIT, GC_UNIT, LENGTH_UNIT, orthonormal
from cismo.engine.dna import Array
from cismo.engine.fixed import exact_exp, exact_log
from cismo.engine.jit import helper, kernel
from cismo.engine.randomness import below, new_state

MOST_CANDIDATES = 30_000
STIFFNESS = 0.05  # keeps the weights finite for a target that no sample can reach
BALANCED = 0.25
MOST_TRIES = 400  # for a window of a chromosome; enough to hit a CpG island, which is about 1% of a mammal's genome
CLOSE_ENOUGH = 2.0  # a squared distance, in the units of `features`
_CELL_BASES = 16  # what is taken is noted in cells of this size


def matching_weights(features: Array, target: Array, size: int) -> Array:
    """The most even weights, summing to 1, under which the regions' mean features is near `target`.

    They are in proportion to the chances of being among twice `size` regions, or half of all. No chance is above 1, so
    a few regions of extreme composition cannot stand for all.
    """
    n_taken = min(2 * size + 30, len(features) / 2)
    chances = np.empty(len(features))
    _tilt(features, target, n_taken, chances)
    return chances / chances.sum()


@kernel
def _tilt(features: Array, target: Array, n_taken: float, chances: Array) -> None:
    """Newton's method, for the slopes of the log odds of the `chances`. Each sum is made in one order."""
    slopes, sums = np.zeros(4), np.empty((5, 4))  # the curvature, and the gradient under it
    slopes[0] = exact_log(n_taken / (len(features) - n_taken))
    for _ in range(50):
        for i in range(len(chances)):
            a, b, c = features[i, 0] - target[0], features[i, 1] - target[1], features[i, 2] - target[2]
            chances[i] = 1 / (1 + exact_exp(-slopes[0] - slopes[1] * a - slopes[2] * b - slopes[3] * c)) + 1e-12
        sums[:] = 0
        for i in range(len(chances)):
            terms = 1.0, features[i, 0] - target[0], features[i, 1] - target[1], features[i, 2] - target[2]
            spread = chances[i] * (1 - chances[i]) + 1e-9
            factors = spread, spread * terms[1], spread * terms[2], spread * terms[3], chances[i]
            for j in range(5):
                for k in range(4):
                    sums[j, k] += factors[j] * terms[k]
        sums[4, 0] -= n_taken
        for k in range(1, 4):
            sums[k, k] += STIFFNESS * n_taken
            sums[4, k] += STIFFNESS * n_taken * slopes[k]
        step, longest = np.zeros(4), 0.0
        for mixture in orthonormal(sums[:4], 0.0):
            for j in range(4):
                for k in range(4):
                    step[k] += mixture[k] * mixture[j] * sums[4, j]
        for k in range(4):
            longest = max(longest, abs(step[k]))
        if longest < 1e-3:
            break
        for k in range(4):
            slopes[k] -= step[k] / max(1.0, longest)


@dataclass(frozen=True)
class Neighbours:
    """For each input region, candidates in order of likeness."""

    ranked: Array

    @classmethod
    def find(cls, wanted: Array, candidates: Array, count: int, rng: np.random.Generator) -> "Neighbours":
        order = rng.permutation(len(candidates))[: max(MOST_CANDIDATES, 2 * len(wanted))]  # also breaks ties at random
        count, pool = min(count, len(order)), np.ascontiguousarray(candidates[order].T)
        rows = []
        for row in wanted:
            keys = _distance_keys(row, pool)
            rows.append(np.sort(np.partition(keys, count - 1)[:count]) & 0xFFFFFF)
        return cls(order[np.array(rows)])

    def rounds(self) -> Iterator[list[int]]:
        """In each round every region takes the closest candidate that is still free, while it has any."""
        taken: set[int] = set()
        queues = [iter(row) for row in self.ranked]
        while True:
            chosen = []
            for queue in queues:
                if (choice := next((int(c) for c in queue if c not in taken), None)) is not None:
                    taken.add(choice)
                    chosen.append(choice)
            if not chosen:
                return
            yield chosen


def imbalance(wanted: Array, chosen: Array) -> float:
    """The greatest difference between the means of a feature, in its units."""
    return float(np.abs(wanted.mean(axis=0) - chosen.mean(axis=0)).max())


def matched_sample(wanted: Array, candidates: Array, per_region: int, rng: np.random.Generator) -> Array:
    """Up to `per_region` candidates for each region; fewer where more would no longer resemble the regions."""
    depth = min(len(wanted) * per_region, 20 * per_region + 200)
    rounds = Neighbours.find(wanted, candidates, depth, rng).rounds()
    chosen = next(rounds)
    tolerance = max(BALANCED, 1.2 * imbalance(wanted, candidates[chosen]))
    for more in islice(rounds, per_region - 1):
        if imbalance(wanted, candidates[chosen + more]) > tolerance:
            break
        chosen += more
    return np.sort(chosen)


@kernel
def _distance_keys(wanted: Array, pool: Array) -> Array:
    keys = np.empty(pool.shape[1], np.int64)
    for i in range(len(keys)):
        square = (pool[0, i] - wanted[0]) ** 2 + (pool[1, i] - wanted[1]) ** 2 + (pool[2, i] - wanted[2]) ** 2
        keys[i] = int(square * 4096) << 24 | i
    return keys


def look_alikes(
    letters: Array, avoided: Array, models: Array, bounds: tuple[int, int], rng: np.random.Generator
) -> Array:
    """For each model, the start of a random window of its length and about its composition; -1 if none is free.

    `letters` is the chromosome in ASCII, with repeats in lower case. `avoided` and `models` have shape (n, 2): start
    and end. The new windows lie within `bounds`, and overlap neither the avoided ones nor each other.
    """
    return _look_alikes(letters, avoided, models, bounds[0], bounds[1], new_state(rng))


@helper
def _composition(letters: Array, start: int, end: int) -> tuple[float, float, float]:
    """As `features`, but the length leaves out repeats, since they are masked."""
    n_acgt = n_upper = n_gc = n_cpg = previous = 0
    for at in range(start, end):
        letter = letters[at] & 0xDF
        is_gc = (letter == ord("C")) | (letter == ord("G"))
        is_base = is_gc | (letter == ord("A")) | (letter == ord("T"))
        n_acgt += is_base
        n_upper += is_base & (letter == letters[at])
        n_gc += is_gc
        n_cpg += (previous == ord("C")) & (letter == ord("G"))
        previous = letter
    n_acgt = max(n_acgt, 1)
    return math.log(n_upper + 1) / LENGTH_UNIT, n_gc / n_acgt / GC_UNIT, math.sqrt(n_cpg / n_acgt) / CPG_UNIT


@helper
def _cells(start: int, end: int) -> slice:
    return slice(start // _CELL_BASES, (end - 1) // _CELL_BASES + 1)


@kernel
def _look_alikes(letters: Array, avoided: Array, models: Array, low: int, high: int, state: Array) -> Array:
    taken = np.zeros(len(letters) // _CELL_BASES + 1, np.bool_)
    for start, end in avoided:
        taken[_cells(start, end)] = True
    starts = np.full(len(models), -1)
    for number in range(len(models)):
        length = models[number, 1] - models[number, 0]
        wanted = _composition(letters, models[number, 0], models[number, 1])
        closest = np.inf
        for _ in range(MOST_TRIES if length <= high - low else 0):
            start = low + below(state, high - low - length + 1)
            if taken[_cells(start, start + length)].any():
                continue
            found = _composition(letters, start, start + length)
            distance = (found[0] - wanted[0]) ** 2 + (found[1] - wanted[1]) ** 2 + (found[2] - wanted[2]) ** 2
            if distance < closest:
                closest, starts[number] = distance, start
            if closest < CLOSE_ENOUGH:
                break
        if starts[number] >= 0:
            taken[_cells(starts[number], starts[number] + length)] = True
    return starts
