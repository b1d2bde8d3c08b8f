"""The five-part fitness. Kernels gather exact sums, and single IEEE operations finish them, so all devices agree."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from cismo.engine import fixed
from cismo.engine.compare import twins
from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.logic import FALSE_CALLS, MISSED, logic_of, ratio
from cismo.engine.modules.objective import Appraisal, Limits, Mutations, Objective, SearchGoal, SearchSpace
from cismo.engine.modules.paper.score import PaperScorer

PARTS = ("R", "T", "E", "N", "P")
LENIENT, STRICT = 0, 15  # allowances, in pruning, for the cut-offs and counts that the search has tried
_SCREENED_CUTOFFS = np.array([0, 0.2, 0.4, 0.6, 0.8, 0.95])  # of the way from a matrix's lowest to 1
_PENALTY = (np.maximum(np.arange(1024), 1) ** -0.3).round(9)  # rounded, as libraries differ in the last bit
_R_SQUARED_STEPS = 1 << 20


@cache
def _log_table() -> Array:
    return fixed.log_table(_R_SQUARED_STEPS)


def paper_space(
    device: Device, matrices: Sequence[Matrix], index: SiteIndex, levels: Array, window: int
) -> SearchSpace:
    """For windows up to `window`. `index` has the sites that reach each matrix's level."""
    alike, highest = twins(matrices), np.full(len(matrices), enc.CUTOFF_UNITS)
    return SearchSpace(PaperScorer(device, index, window), levels // enc.PER_UNIT, highest, alike, alike)


class PaperObjective(Objective):
    mutations = Mutations(
        move_window=10,
        tune=48,
        replace_matrix=18,
        drop_term=6,
        add_term=12,
        pair_up=6,
        merge=6,
        single_fields=(enc.CUTOFF, enc.IMPACT) * 2 + (enc.COUNT,),
        pair_fields=(enc.CUTOFF, enc.SECOND_CUTOFF, enc.COUNT, enc.FACING, enc.SECOND_FACING)
        + (enc.IMPACT, enc.NEAREST, enc.FARTHEST) * 2,
        impacts=(5, enc.IMPACT_UNITS),
        window_step=1,
    )
    tuning_generations = 25

    def __init__(self, space: SearchSpace, searches: Sequence[SearchGoal]) -> None:
        super().__init__(space, searches)
        weights = np.array([search.settings.weights for search in searches], float)
        self._weights = self.device.put((weights / weights.sum(axis=1, keepdims=True)).T)
        self._miss_costs = self.device.put(np.array([search.settings.miss_cost for search in searches]))
        self._penalties, self._logs = self.device.put(_PENALTY), self.device.put(_log_table())

    def _evaluate(self, models: DeviceArray, search_of: DeviceArray) -> Appraisal:
        parts = self._parts(models, search_of)
        fitness = sum(part * weight for part, weight in zip(parts, self._weights[:, search_of], strict=True))
        return Appraisal(fitness, self._explained(parts[0], search_of), parts[0] + parts[1] + parts[2])

    def _explained(self, r_squared: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        """-n ln(1 - R^2). It comes from a table, since devices differ in the last bit of a logarithm."""
        left = self.xp.rint((1 - r_squared) * _R_SQUARED_STEPS).astype(np.int64).clip(1, _R_SQUARED_STEPS)
        return (self._logs[_R_SQUARED_STEPS] - self._logs[left]) * self.sums.n[search_of] / fixed.ONE

    def complete(self, models: DeviceArray, search_of: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        return models, self.xp.stack(self._parts(models, search_of), axis=1)

    def _parts(self, models: DeviceArray, search_of: DeviceArray) -> list[DeviceArray]:
        """R, T, E, N and P. A part whose variance is zero scores 0."""
        xp = self.xp
        scores = self.space.scorer.score(models.reshape(-1, *models.shape[2:]))
        sums = self.sums.gather(scores.table, logic_of(xp, models, scores.row_of), search_of)
        (size_b, size_a), miss_cost = self.sums.sizes[:, search_of], self._miss_costs[search_of]
        mean_b, error_b, normal_b = self._moments(sums[:4], size_b)
        mean_a, error_a, normal_a = self._moments(sums[4:8], size_a)
        t = ratio(xp, xp.maximum(mean_a - mean_b, 0.0), xp.sqrt(error_b + error_a))
        return [
            self.sums.r_squared(sums, search_of),
            t / (t + 10),
            1 - ratio(xp, miss_cost * sums[MISSED], size_a) - ratio(xp, (1 - miss_cost) * sums[FALSE_CALLS], size_b),
            (normal_b + normal_a) / 2,
            self._penalties[enc.n_matrices(models)],
        ]

    def _moments(self, powers: DeviceArray, size: DeviceArray) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """From one set's sums of powers: its mean, the squared error of that, and how normal its scores are."""
        xp = self.xp
        m1, m2, m3, m4 = ratio(xp, powers, size)
        variance = ratio(xp, size * powers[1] - powers[0] * powers[0], size * size)
        third = m3 - m1 * (3 * m2 - 2 * m1 * m1)
        fourth = m4 - m1 * (4 * m3 - m1 * (6 * m2 - 3 * m1 * m1))
        excess = ratio(xp, fourth, variance * variance) - 3
        skew = ratio(xp, third * third, variance * variance * variance)
        return m1, variance / xp.maximum(size - 1, 1), (variance > 0) / (1 + skew / 6 + excess * excess / 24)

    def lone_singles(self, limits: Limits) -> Array:
        lowest = self.space.lowest[:, None]
        cutoffs = np.repeat(lowest + (_SCREENED_CUTOFFS * (enc.CUTOFF_UNITS - lowest)).astype(np.int64), 2, axis=1)
        counts = np.resize(limits.count, cutoffs.shape[1])
        return enc.lone_singles(cutoffs, limits.window[1], enc.SLIDING, enc.IMPACT_UNITS, counts)

    def negligible(self, fitness: float) -> float:
        return 0.002

    def least_gain(self, fitness: float) -> float:
        return 2e-4

    def margins(self, whole: Appraisal, without: Appraisal, alone: Appraisal, sizes: Array) -> Array:
        """A part must explain more than the best of a library of unrelated matrices would by chance."""
        chance = 2 * math.log(len(self.space.lowest))
        adds = (whole.explained - without.explained) / sizes
        # A stranger is fitted to what the other parts miss, and so explains next to nothing by itself.
        allowance = np.where(alone.explained / sizes >= chance + STRICT / 2, LENIENT, STRICT)
        return (adds - chance - allowance).round(6) - chance * (without.fitness >= whole.fitness)
