"""The affinity model's fitness: what a model explains, less what its parts cost, both as twice a log likelihood."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.regression import Regression, RidgeFit
from cismo.engine.modules.affinity.score import AffinityScorer
from cismo.engine.modules.affinity.strengths import LEAST_LOG_ODDS, MOST_LOG_ODDS
from cismo.engine.modules.encoding import Limits
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.logic import LEFT_OUT, N_SUMS, A, B, Target, Targets, r_squared
from cismo.engine.modules.objective import Appraisal, Objective, SearchGoal, SearchSpace, Tuning
from cismo.engine.portable import launch, threads

PARTS = ("explained", "cost")
# The best of m unrelated matrices explains about 2 ln(m) by chance; a single costs that less the rebate.
SINGLE_REBATE, LEAST_SINGLE_COST = 6.5, 3.0
SPACING_COST = 8.0  # a pair costs 2 ln(m) for each member, and this for its distances and orientations
WINDOW_COST, MODULE_COST, NEGATIVE_COST = 5.0, 8.0, 4.0
# Each term after the first must also add this share of what the model explains. A clear model thus stays free of
# strangers, while a faint one may draw on faint terms.
TERM_SHARE = 0.055
# That share is waived where, beside the best single, the median matrix still explains this much. Chance gives 0.45,
# and among many faint signals a faint term is likely to be one of them.
FAINT_SIGNALS, FEWEST_FOR_MEDIAN = 0.7, 50
_SCREENED_CUTOFFS = np.array([1, 4])  # above a matrix's lowest


def affinity_space(device: Device, index: SiteIndex, twins: Array, origins: Array, distance: int) -> SearchSpace:
    """For pairs up to `distance` apart. Twins may share a module, as the regression counts nothing twice."""
    scorer, lengths = AffinityScorer(device, index, origins, distance), device.get(index.lengths)
    # A window may lie as far to each side of the origin as a tenth of the promoters reach.
    after, before = (int(np.quantile(reach, 0.9)) for reach in (lengths - origins, origins))
    lowest, highest = np.full(len(twins), LEAST_LOG_ODDS), np.full(len(twins), MOST_LOG_ODDS - 1)
    return SearchSpace(scorer, lowest, highest, twins, np.eye(len(twins), dtype=bool), (-after, before))


def _flattery(target: Target) -> float:
    """By what factor least squares overrates a rare term, such as a pair, that only a small set has.

    Where k of its promoters have it, the term explains k (1 - p) / p for a set that is a share p of all promoters,
    while twice its log likelihood ratio is -2 k ln(p).
    """
    is_counted = target.labels != LEFT_OUT
    share = np.mean(target.labels[is_counted] == A)
    if len(np.unique(target.values[is_counted])) != 2 or not 0 < share < 1:
        return 1.0
    share = min(share, 1 - share)
    return max(1.0, round((1 - share) / share / (-2 * math.log(share)), 2))


class _Costs(NamedTuple):
    """All but the first have an element for each search."""

    single: float
    pair: DeviceArray
    negative: DeviceArray
    term_share: DeviceArray
    bars_negatives: DeviceArray
    may_negate: DeviceArray


class AffinityObjective(Objective):
    tuning = Tuning(
        single_fields=(enc.CUTOFF,),
        pair_fields=(enc.CUTOFF, enc.SECOND_CUTOFF, enc.FACING, enc.SECOND_FACING) + (enc.NEAREST, enc.FARTHEST) * 2,
        impacts=(0, 0),  # they are fitted
        window_step=25,
    )
    n_parts, tuning_generations = len(PARTS), 0

    def __init__(self, space: SearchSpace, searches: Sequence[SearchGoal]) -> None:
        super().__init__(space, searches)
        assert isinstance(space.scorer, AffinityScorer)
        self._scorer = space.scorer
        self._regression = Regression(self.device, [search.target for search in searches])
        rules = np.array([search.settings.negative_weights for search in searches])
        chance = round(2 * math.log(len(space.lowest)), 3)
        by_search = (
            (2 * chance + SPACING_COST) * np.array([_flattery(search.target) for search in searches]),
            NEGATIVE_COST * (rules != "free"),
            np.full(len(searches), TERM_SHARE),
            rules == "barred",
            np.array([search.settings.limits.modules[1] > 1 for search in searches]),
        )
        self._costs = _Costs(max(chance - SINGLE_REBATE, LEAST_SINGLE_COST), *map(self.device.put, by_search))

    def _evaluate(self, models: DeviceArray, search_of: DeviceArray, into: Appraisal) -> None:
        """Each module is fitted to the target by itself."""
        values = self._scorer.term_values(models)
        fit, sums = self._regression.fit(values, search_of), self.device.xp.empty((0, N_SUMS), np.int64)
        if models.shape[1] > 1:
            scores = self._scorer.weigh(self._weighted(models, search_of, fit), values)
            sums = self.targets.sums(self.device, scores, models, search_of)
        launch(self.device, _appraise, len(models), models, search_of, fit, self.targets, sums, self._costs, into)

    def completed(self, models: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        fit = self._regression.fit(self._scorer.term_values(models), search_of, shrink=True)
        return self._weighted(models, search_of, fit)

    def _weighted(self, models: DeviceArray, search_of: DeviceArray, fit: RidgeFit) -> DeviceArray:
        models = models.copy()
        launch(self.device, _set_weights, len(fit.weights), models, search_of, fit, self._costs.bars_negatives)
        return models

    def lone_singles(self, limits: Limits) -> tuple[Array, Array]:
        return enc.lone_singles(self.space.lowest[:, None] + _SCREENED_CUTOFFS, limits.window[1], enc.WHOLE, 0, 1)

    def negligible(self, fitness: Array) -> Array:
        return np.maximum(1.0, 0.01 * fitness)

    def margins(self, whole: Appraisal, without: Appraisal, alone: Appraisal, sizes: Array) -> Array:
        return whole.fitness - without.fitness

    def settle(self, best_singles: Array) -> None:
        if len(self.space.lowest) >= FEWEST_FOR_MEDIAN:
            device, searches = self.device, np.arange(len(best_singles))
            others = device.put(self.lone_singles(self.searches[0].settings.limits)[1].reshape(-1, enc.FIELDS))
            together = device.get(self.try_terms(searches, best_singles[:, 0], others).explained)
            medians = np.median(together, axis=1) - self.appraise(best_singles, searches).explained
            self._costs = self._costs._replace(term_share=device.put(TERM_SHARE * (medians < FAINT_SIGNALS)))


@helper
def _sign(model: Array, number: int) -> int:
    """-1 in a negated group, whose modules should score high where the target is low."""
    while number and model[number, 0, enc.JOINED]:
        number -= 1
    return 1 - 2 * model[number, 0, enc.NEGATED]


@helper
def _explained(share: float, n: int) -> float:
    """Padé's approximation of -n ln(1 - R^2), which near a perfect fit would pay any price for the least gain."""
    return n * share / (1 - share / 2)


@kernel
def _set_weights(models: Array, search_of: Array, fit: RidgeFit, bars_negatives: Array) -> None:
    """The intercept gives the average promoter a sum of 0."""
    for at in threads(len(fit.weights)):
        k, number, total = at // models.shape[1], at % models.shape[1], 0.0
        least = 0 if bars_negatives[search_of[k]] else -enc.MOST_WEIGHT
        for place in range(fit.weights.shape[1]):
            weight = np.rint(fit.weights[at, place] * _sign(models[k], number) * enc.WEIGHT_UNITS)
            models[k, number, 1 + place, enc.IMPACT] = min(max(weight, least), enc.MOST_WEIGHT)
            total += models[k, number, 1 + place, enc.IMPACT] * fit.means[at, place]
        models[k, number, 0, enc.INTERCEPT] = np.rint(-total)


@kernel
def _appraise(
    models: Array, search_of: Array, fit: RidgeFit, targets: Targets, sums: Array, costs: _Costs, into: Appraisal
) -> None:
    """`sums` are needed only where models may have several modules."""
    for k in threads(len(models)):
        model, search, first, n_modules = models[k], search_of[k], k * models.shape[1], enc.count_modules(models[k])
        n_terms, n_pairs, n_windows, n_negative = 0, 0, 0, 0
        for number in range(n_modules):
            n_terms += enc.count_terms(model[number])
            n_pairs += enc.count_pairs(model[number])
            n_windows += model[number, 0, enc.ANCHOR] > enc.WHOLE
            for place in range(fit.weights.shape[1]):
                n_negative += fit.weights[first + number, place] * _sign(model, number) < 0
        n = targets.sizes[search, B] + targets.sizes[search, A]
        share = r_squared(targets, search, sums[k]) if len(model) > 1 else fit.r_squared[k]
        explained = 0.0 if n_negative and costs.bars_negatives[search] else _explained(share, n)
        cost = (n_terms - n_pairs) * costs.single + n_pairs * costs.pair[search]
        cost += n_windows * WINDOW_COST + (n_modules - 1) * MODULE_COST
        cost += (n_terms - 1) * explained * costs.term_share[search]
        cost += n_negative * costs.negative[search]
        into.fitness[k], into.parts[k, 0], into.parts[k, 1] = explained - cost, explained, cost
        into.explained[k] = _explained(fit.r_squared[first], n)  # whatever the signs
        # A matrix that marks the control is as promising as any where a module may be negated.
        into.promise[k] = into.explained[k] if costs.may_negate[search] else explained - cost
