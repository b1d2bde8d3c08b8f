"""The five-part fitness. Kernels gather exact sums, and single IEEE operations finish them, so all devices agree."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array
from cismo.engine.fixed import ONE, fixed_log
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.encoding import Limits
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.logic import FALSE_CALLS, MISSED, A, B, Targets, r_squared, ratio
from cismo.engine.modules.objective import Appraisal, Objective, SearchGoal, SearchSpace, Tuning
from cismo.engine.modules.paper.score import PaperScorer
from cismo.engine.portable import launch, threads

PARTS = ("R", "T", "E", "N", "P")
STRICT = 15  # an allowance, in pruning, for the cut-offs and counts that the search has tried
_SCREENED_CUTOFFS = np.array([0, 0.2, 0.4, 0.6, 0.8, 0.95])  # of the way from a matrix's lowest to 1
_PENALTY = (np.maximum(np.arange(1024), 1) ** -0.3).round(9)  # rounded, as libraries differ in the last bit
_R_SQUARED_STEPS = 1 << 20


def paper_space(device: Device, index: SiteIndex, twins: Array, levels: Array, window: int) -> SearchSpace:
    """For windows up to `window`. `index` has the sites that reach each matrix's level."""
    highest = np.full(len(levels), enc.CUTOFF_UNITS)
    return SearchSpace(PaperScorer(device, index, window), levels // enc.PER_UNIT, highest, twins, twins)


class _Weights(NamedTuple):
    of_parts: DeviceArray  # (searches, parts), which sum to 1
    of_misses: DeviceArray  # (searches)
    penalties: DeviceArray  # by the number of matrices


class PaperObjective(Objective):
    tuning = Tuning(
        single_fields=(enc.CUTOFF, enc.IMPACT) * 2 + (enc.COUNT,),
        pair_fields=(enc.CUTOFF, enc.SECOND_CUTOFF, enc.COUNT, enc.FACING, enc.SECOND_FACING)
        + (enc.IMPACT, enc.NEAREST, enc.FARTHEST) * 2,
        impacts=(5, enc.IMPACT_UNITS),
        window_step=1,
    )
    n_parts, tuning_generations = len(PARTS), 25

    def __init__(self, space: SearchSpace, searches: Sequence[SearchGoal]) -> None:
        super().__init__(space, searches)
        weights = np.array([search.settings.weights for search in searches], float)
        miss_costs = np.array([search.settings.miss_cost for search in searches])
        self._weights = _Weights(*map(self.device.put, (weights / weights.sum(axis=1)[:, None], miss_costs, _PENALTY)))

    def _evaluate(self, models: DeviceArray, search_of: DeviceArray, into: Appraisal) -> None:
        sums = self.targets.sums(self.device, self.space.scorer.score(models), models, search_of)
        launch(self.device, _appraise, len(models), models, search_of, self.targets, sums, self._weights, into)

    def lone_singles(self, limits: Limits) -> tuple[Array, Array]:
        lowest = self.space.lowest[:, None]
        cutoffs = np.repeat(lowest + (_SCREENED_CUTOFFS * (enc.CUTOFF_UNITS - lowest)).astype(np.int64), 2, axis=1)
        counts = np.resize(limits.count, cutoffs.shape[1])
        return enc.lone_singles(cutoffs, limits.window[1], enc.SLIDING, enc.IMPACT_UNITS, counts)

    def negligible(self, fitness: Array) -> float:
        return 0.002

    def least_gain(self, fitness: Array) -> float:
        return 2e-4

    def margins(self, whole: Appraisal, without: Appraisal, alone: Appraisal, sizes: Array) -> Array:
        """A part must explain more than the best of a library of unrelated matrices would by chance."""
        chance = 2 * math.log(len(self.space.lowest))
        adds = (whole.explained - without.explained) / sizes
        # A stranger is fitted to what the other parts miss, and so explains next to nothing by itself.
        allowance = np.where(alone.explained / sizes >= chance + STRICT / 2, 0, STRICT)
        return (adds - chance - allowance).round(6) - chance * (without.fitness >= whole.fitness)


@helper
def _moments(sums: Array, label: int, size: int) -> tuple[float, float, float]:
    """Of one set's scores: their mean, the squared error of that, and how normal they are."""
    first, second = sums[4 * label], sums[4 * label + 1]
    m1, m2 = ratio(first, size), ratio(second, size)
    m3, m4 = ratio(sums[4 * label + 2], size), ratio(sums[4 * label + 3], size)
    variance = ratio(size * second - first * first, size * size)
    third = m3 - m1 * (3 * m2 - 2 * m1 * m1)
    fourth = m4 - m1 * (4 * m3 - m1 * (6 * m2 - 3 * m1 * m1))
    excess, skew = ratio(fourth, variance * variance) - 3, ratio(third * third, variance * variance * variance)
    return m1, variance / max(size - 1, 1), (variance > 0) / (1 + skew / 6 + excess * excess / 24)


@kernel
def _appraise(
    models: Array, search_of: Array, targets: Targets, sums: Array, weights: _Weights, into: Appraisal
) -> None:
    """The parts are R, T, E, N and P. One whose variance is zero scores 0."""
    for k in threads(len(models)):
        search, own, parts, n_matrices = search_of[k], sums[k], into.parts[k], 0
        for number in range(models.shape[1]):
            n_matrices += enc.count_terms(models[k, number]) + enc.count_pairs(models[k, number])
        size_b, size_a, miss_cost = targets.sizes[search, B], targets.sizes[search, A], weights.of_misses[search]
        mean_b, error_b, normal_b = _moments(own, B, size_b)
        mean_a, error_a, normal_a = _moments(own, A, size_a)
        t = ratio(max(mean_a - mean_b, 0.0), np.sqrt(error_b + error_a))
        parts[0], parts[1] = r_squared(targets, search, own), t / (t + 10)
        parts[2] = 1 - ratio(miss_cost * own[MISSED], size_a) - ratio((1 - miss_cost) * own[FALSE_CALLS], size_b)
        parts[3], parts[4] = (normal_b + normal_a) / 2, weights.penalties[n_matrices]
        into.fitness[k], into.promise[k] = 0, parts[0] + parts[1] + parts[2]
        for part in range(len(parts)):
            into.fitness[k] += parts[part] * weights.of_parts[search, part]
        left = min(max(np.rint((1 - parts[0]) * _R_SQUARED_STEPS), 1), _R_SQUARED_STEPS)
        into.explained[k] = (fixed_log(float(_R_SQUARED_STEPS)) - fixed_log(left)) * (size_b + size_a) / ONE
