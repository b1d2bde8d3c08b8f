"""The affinity model's fitness: what a model explains, less what its parts cost, both as twice a log likelihood."""

import math
from collections.abc import Sequence

import numpy as np

from cismo.engine.compare import twins
from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Matrix
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.odds import LEAST_LOG_ODDS, MOST_LOG_ODDS, odds_index
from cismo.engine.modules.affinity.regression import Fit, Regression
from cismo.engine.modules.affinity.score import AffinityScorer, length_factors
from cismo.engine.modules.affinity.stepwise import stepwise_modules, surplus
from cismo.engine.modules.index import STRAND_BITS, SiteIndex
from cismo.engine.modules.logic import logic_of
from cismo.engine.modules.objective import Evaluation, Mutations, Objective, Search, SearchSpace
from cismo.engine.modules.settings import Limits
from cismo.engine.modules.target import LEFT_OUT, A, Target

PARTS = ("explained", "cost")
# The best of m unrelated matrices explains about 2 ln(m) by chance; a single costs that less the rebate.
SINGLE_REBATE, LEAST_SINGLE_COST = 6.5, 3.0
SPACING_COST = 8.0  # a pair costs 2 ln(m) for each member, and this for its distances and orientations
CUTOFF_COST = 1.0  # for each step of a single's cut-off from the usual one
WINDOW_COST, MODULE_COST = 5.0, 8.0
# Each term after the first must also add this share of what the model explains, up to a limit. A clear model thus
# stays free of strangers, while a faint one may draw on faint terms.
SHARE, MOST_SHARE_COST = 0.055, 10.0
# That share is waived, by degrees, where the rest of the library explains more than chance would: among many faint
# signals, a faint term is likely to be one of them.
SURPLUS_RANGE, FEWEST_FOR_SURPLUS = (0.4, 0.8), 50
# With enough promoters anything explains something, so terms and windows also pay a share of what is beyond ample.
AMPLE, EXCESS_SHARE = 400, 0.025
NEGATIVE_COST, WARY_NEGATIVE_COST = 1.0, 3.0  # where negative weights are dear; the second is waived as the share is
LINEAR_BEYOND = 0.5  # of R squared. Near a perfect fit the logarithm would pay any price for the least gain.
# A term that explains this share by itself may not get the opposite sign. It would only bend the curve of a like term.
CONTRARY_SHARE = 0.15
_SCREENED_CUTOFFS = np.array([1, 4])  # above a matrix's lowest


def affinity_space(
    device: Device,
    matrices: Sequence[Matrix],
    gc: float,
    sequences: Sequences,
    origins: Array,
    distance: int,
    weights: Array | None = None,
) -> SearchSpace:
    """For pairs up to `distance` apart. Twins may share a module, as the regression counts nothing twice."""
    index = odds_index(device, matrices, gc, sequences, weights)
    scorer = AffinityScorer(device, index, origins, distance)
    # A window may lie as far to each side of the origin as a tenth of the promoters reach.
    after, before = (int(np.quantile(reach, 0.9)) for reach in (index.lengths - origins, origins))
    rivals = np.eye(len(matrices), dtype=bool)
    return SearchSpace(scorer, *_cutoff_ranges(index), twins(matrices), rivals, (-after, before))


def _cutoff_ranges(index: SiteIndex) -> tuple[Array, Array]:
    """Each matrix's least and greatest cut-off. Far below its mean affinity, a cut-off makes no more difference."""
    strengths = np.diff(np.append(0, (index.marks >> STRAND_BITS).cumsum(dtype=np.int64))[index.offsets])
    means = strengths.reshape(len(index.widths), -1) @ length_factors(index.lengths) / index.n_promoters
    lowest = (np.log2(means + 1).round() - 3).clip(LEAST_LOG_ODDS, MOST_LOG_ODDS - 4).astype(np.int64)
    return lowest, np.minimum(lowest + 7, MOST_LOG_ODDS - 1)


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


class AffinityObjective(Objective):
    mutations = Mutations(
        move_window=20,
        tune=25,
        replace_matrix=18,
        drop_term=7,
        add_term=20,
        pair_up=5,
        merge=5,
        single_fields=(enc.CUTOFF,),
        pair_fields=(enc.CUTOFF, enc.SECOND_CUTOFF, enc.FACING, enc.SECOND_FACING) + (enc.NEAREST, enc.FARTHEST) * 2,
        impacts=(0, 0),  # they are fitted
        window_step=25,
    )
    progress, tuning_generations = 1.0, 0

    def __init__(self, space: SearchSpace, searches: Sequence[Search]) -> None:
        super().__init__(space, searches)
        assert isinstance(space.scorer, AffinityScorer)
        self._scorer = space.scorer
        self._regression = Regression(self.device, [search.target for search in searches])
        rules = np.array([search.settings.negative_weights for search in searches])
        self._charges_negatives = self.device.put(rules != "free")
        self._bars_negatives = self.device.put(rules == "barred")
        self._may_negate = self.device.put(np.array([s.settings.limits.modules[1] > 1 for s in searches]))
        self._usual_cutoffs = self.device.put(space.lowest + 1)
        self._flattery = self.device.put(np.array([_flattery(search.target) for search in searches]))
        self._wariness = self.xp.ones(len(searches))
        chance = round(2 * math.log(len(space.lowest)), 3)
        self._single_cost = max(chance - SINGLE_REBATE, LEAST_SINGLE_COST)
        self._pair_cost = 2 * chance + SPACING_COST

    def _evaluate(self, models: DeviceArray, search_of: DeviceArray) -> Evaluation:
        explained, cost, fit = self._assess(models, search_of)
        whatever_the_signs = self.explained(fit.r_squared[:: models.shape[1]], search_of)
        # A matrix that marks the control is as promising as any where a module may be negated.
        promise = self.xp.where(self._may_negate[search_of], whatever_the_signs, explained - cost)
        return Evaluation(explained - cost, whatever_the_signs, promise)

    def complete(self, models: DeviceArray, search_of: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        explained, cost, fit = self._assess(models, search_of)
        return self._with_weights(models, fit, search_of), self.xp.stack([explained, cost], axis=1)

    def _assess(self, models: DeviceArray, search_of: DeviceArray) -> tuple[DeviceArray, DeviceArray, Fit]:
        """What each model explains and costs. Each of its modules is fitted to the target by itself."""
        xp, n_modules = self.xp, models.shape[1]
        modules = models.reshape(-1, *models.shape[2:])
        values = self._scorer.term_values(modules)
        fit = self._regression.fit(values, xp.repeat(search_of, n_modules))
        r_squared, weights, lone = fit.r_squared, fit.weights, fit.lone_correlations
        if n_modules > 1:
            scores = self._scorer.weigh(self._with_weights(models, fit, search_of).reshape(modules.shape), values)
            sums = self.sums.gather(scores.table, logic_of(xp, models, scores.row_of), search_of)
            r_squared, weights = self.sums.r_squared(sums, search_of), weights * self._signs(models)

        is_contrary = (lone * fit.weights < 0) & (lone * lone > CONTRARY_SHARE * fit.r_squared)
        n_negative, n_contrary = (
            flags.reshape(len(flags), -1, n_modules).sum(axis=(0, 2)) for flags in (weights < 0, is_contrary)
        )
        is_allowed = n_contrary + n_negative * self._bars_negatives[search_of] == 0
        explained = self.explained(r_squared * is_allowed, search_of)
        each_negative = (NEGATIVE_COST + WARY_NEGATIVE_COST * self._wariness) * self._charges_negatives
        cost = self._cost(models, explained, search_of) + n_negative * each_negative[search_of]
        return explained, cost, fit

    def explained(self, r_squared: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        bent = self.xp.minimum(r_squared, LINEAR_BEYOND)
        return super().explained(bent, search_of) + (r_squared - bent) / (1 - LINEAR_BEYOND) * self.sums.n[search_of]

    def _cost(self, models: DeviceArray, explained: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        xp, flattery = self.xp, self._flattery[search_of]
        n_terms, n_pairs = enc.has_term(models).sum(axis=(1, 2)), enc.has_pair(models).sum(axis=(1, 2))
        n_windows, n_modules = (models[:, :, 0, enc.ANCHOR] > enc.WHOLE).sum(axis=1), enc.is_present(models).sum(axis=1)
        cost = (n_terms - n_pairs) * self._single_cost + n_pairs * self._pair_cost * flattery
        terms, is_single = models[:, :, 1:], enc.has_term(models) & ~enc.has_pair(models)
        steps = abs(terms[..., enc.CUTOFF] - self._usual_cutoffs[terms[..., enc.FIRST]])
        cost += (steps * is_single).sum(axis=(1, 2)) * CUTOFF_COST * flattery
        cost += n_windows * WINDOW_COST + (n_modules - 1) * MODULE_COST
        cost += (n_terms - 1) * xp.minimum(SHARE * explained, MOST_SHARE_COST) * self._wariness[search_of]
        return cost + (n_terms - 1 + n_windows) * EXCESS_SHARE * xp.maximum(explained - AMPLE, 0)

    def _signs(self, models: DeviceArray) -> DeviceArray:
        """Shape (models * modules): -1 in a negated group, whose modules should score high where the target is low."""
        negated = models[:, :, 0, enc.NEGATED].copy()
        for number in range(1, models.shape[1]):
            negated[:, number] |= negated[:, number - 1] & models[:, number, 0, enc.JOINED]
        return 1 - 2 * negated.ravel()

    def _with_weights(self, models: DeviceArray, fit: Fit, search_of: DeviceArray) -> DeviceArray:
        """The intercept gives the average promoter a sum of 0."""
        xp, modules = self.xp, models.reshape(-1, *models.shape[2:]).copy()
        weights = xp.rint(fit.weights * self._signs(models) * enc.WEIGHT_UNITS).clip(-enc.MOST_WEIGHT, enc.MOST_WEIGHT)
        weights *= (weights > 0) | ~xp.repeat(self._bars_negatives[search_of], models.shape[1])
        modules[:, 1:, enc.IMPACT] = weights.T.astype(np.int32)
        modules[:, 0, enc.INTERCEPT] = xp.rint(-sum(weights * fit.means)).astype(np.int32)
        return modules.reshape(models.shape)

    def lone_singles(self, limits: Limits) -> Array:
        cutoffs = self.space.lowest[:, None] + _SCREENED_CUTOFFS
        models = enc.empty_population(cutoffs.size, 1, 1).reshape(*cutoffs.shape, 1, 2, enc.FIELDS)
        models[:, :, 0, 0, enc.WINDOW], models[:, :, 0, 0, enc.ANCHOR] = limits.window[1], enc.WHOLE
        terms = models[:, :, 0, 1]
        terms[..., enc.FIRST], terms[..., enc.CUTOFF], terms[..., enc.COUNT] = (
            np.arange(len(cutoffs))[:, None],
            cutoffs,
            1,
        )
        return models

    def prepare(self, singles: Sequence[Array]) -> list[list[Array]]:
        def regress() -> list[list[Array]]:
            step = self.mutations.window_step
            inquiries = (stepwise_modules(self.space, limits[k], singles[k], step) for k in numbers)
            return self.answer(inquiries, numbers)

        limits, numbers = [search.settings.limits for search in self.searches], range(len(singles))
        seeds = regress()
        judged = [k for k in numbers if seeds[k] and len(singles[k]) >= FEWEST_FOR_SURPLUS]
        surpluses = self.answer((surplus(self.space, seeds[k][0]) for k in judged), judged)
        wariness = np.ones(len(singles))
        wariness[judged] = np.interp(surpluses, SURPLUS_RANGE, (1, 0)).round(2)
        self._wariness = self.device.put(wariness)
        return regress()

    def negligible(self, fitness: float) -> float:
        return max(1.0, 0.01 * fitness)

    def margins(self, whole: Evaluation, without: Evaluation, alone: Evaluation, sizes: Array) -> Array:
        return whole.fitness - without.fitness
