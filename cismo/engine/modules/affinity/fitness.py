"""The affinity model's fitness: what a model explains, less what its parts cost, both as twice a log likelihood."""

import math
from collections.abc import Sequence

import numpy as np

from cismo.engine.compare import twins
from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Matrix
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.regression import Regression, RidgeFit
from cismo.engine.modules.affinity.score import (
    LEAST_LOG_ODDS,
    MOST_LOG_ODDS,
    AffinityScorer,
    length_factors,
    odds_index,
)
from cismo.engine.modules.index import STRAND_BITS, SiteIndex
from cismo.engine.modules.logic import LEFT_OUT, A, Target, logic_of
from cismo.engine.modules.objective import Appraisal, Inquiry, Limits, Mutations, Objective, SearchGoal, SearchSpace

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
    tuning_generations = 0

    def __init__(self, space: SearchSpace, searches: Sequence[SearchGoal]) -> None:
        super().__init__(space, searches)
        assert isinstance(space.scorer, AffinityScorer)
        self._scorer = space.scorer
        self._regression = Regression(self.device, [search.target for search in searches])
        rules = np.array([search.settings.negative_weights for search in searches])
        self._charges_negatives = self.device.put(rules != "free")
        self._bars_negatives = self.device.put(rules == "barred")
        self._may_negate = self.device.put(np.array([s.settings.limits.modules[1] > 1 for s in searches]))
        self._term_shares = self.xp.full(len(searches), TERM_SHARE)
        chance = round(2 * math.log(len(space.lowest)), 3)
        self._single_cost = max(chance - SINGLE_REBATE, LEAST_SINGLE_COST)
        self._pair_costs = self.device.put(
            (2 * chance + SPACING_COST) * np.array([_flattery(s.target) for s in searches])
        )

    def _evaluate(self, models: DeviceArray, search_of: DeviceArray) -> Appraisal:
        explained, cost, fit = self._assess(models, search_of)
        whatever_the_signs = self._explained(fit.r_squared[:: models.shape[1]], search_of)
        # A matrix that marks the control is as promising as any where a module may be negated.
        promise = self.xp.where(self._may_negate[search_of], whatever_the_signs, explained - cost)
        return Appraisal(explained - cost, whatever_the_signs, promise)

    def complete(self, models: DeviceArray, search_of: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        explained, cost, fit = self._assess(models, search_of)
        return self._with_weights(models, fit, search_of), self.xp.stack([explained, cost], axis=1)

    def _assess(self, models: DeviceArray, search_of: DeviceArray) -> tuple[DeviceArray, DeviceArray, RidgeFit]:
        """What each model explains and costs. Each of its modules is fitted to the target by itself."""
        xp, n_modules = self.xp, models.shape[1]
        modules = models.reshape(-1, *models.shape[2:])
        values = self._scorer.term_values(modules)
        fit = self._regression.fit(values, xp.repeat(search_of, n_modules))
        r_squared, weights = fit.r_squared, fit.weights
        if n_modules > 1:
            scores = self._scorer.weigh(self._with_weights(models, fit, search_of).reshape(modules.shape), values)
            sums = self.sums.gather(scores.table, logic_of(xp, models, scores.row_of), search_of)
            r_squared, weights = self.sums.r_squared(sums, search_of), weights * self._signs(models)

        n_negative = (weights < 0).reshape(len(weights), -1, n_modules).sum(axis=(0, 2))
        explained = self._explained(r_squared * (n_negative * self._bars_negatives[search_of] == 0), search_of)
        cost = self._cost(models, explained, search_of)
        cost += n_negative * NEGATIVE_COST * self._charges_negatives[search_of]
        return explained, cost, fit

    def _explained(self, r_squared: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        """Padé's approximation of -n ln(1 - R^2), which near a perfect fit would pay any price for the least gain."""
        return self.sums.n[search_of] * r_squared / (1 - r_squared / 2)

    def _cost(self, models: DeviceArray, explained: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        n_terms, n_pairs = enc.has_term(models).sum(axis=(1, 2)), enc.has_pair(models).sum(axis=(1, 2))
        n_windows, n_modules = (models[:, :, 0, enc.ANCHOR] > enc.WHOLE).sum(axis=1), enc.is_present(models).sum(axis=1)
        cost = (n_terms - n_pairs) * self._single_cost + n_pairs * self._pair_costs[search_of]
        cost += n_windows * WINDOW_COST + (n_modules - 1) * MODULE_COST
        return cost + (n_terms - 1) * explained * self._term_shares[search_of]

    def _signs(self, models: DeviceArray) -> DeviceArray:
        """Shape (models * modules): -1 in a negated group, whose modules should score high where the target is low."""
        negated = models[:, :, 0, enc.NEGATED].copy()
        for number in range(1, models.shape[1]):
            negated[:, number] |= negated[:, number - 1] & models[:, number, 0, enc.JOINED]
        return 1 - 2 * negated.ravel()

    def _with_weights(self, models: DeviceArray, fit: RidgeFit, search_of: DeviceArray) -> DeviceArray:
        """The intercept gives the average promoter a sum of 0."""
        xp, modules = self.xp, models.reshape(-1, *models.shape[2:]).copy()
        weights = xp.rint(fit.weights * self._signs(models) * enc.WEIGHT_UNITS).clip(-enc.MOST_WEIGHT, enc.MOST_WEIGHT)
        weights *= (weights > 0) | ~xp.repeat(self._bars_negatives[search_of], models.shape[1])
        modules[:, 1:, enc.IMPACT] = weights.T.astype(np.int32)
        modules[:, 0, enc.INTERCEPT] = xp.rint(-sum(weights * fit.means)).astype(np.int32)
        return modules.reshape(models.shape)

    def lone_singles(self, limits: Limits) -> Array:
        return enc.lone_singles(self.space.lowest[:, None] + _SCREENED_CUTOFFS, limits.window[1], enc.WHOLE, 0, 1)

    def negligible(self, fitness: float) -> float:
        return max(1.0, 0.01 * fitness)

    def margins(self, whole: Appraisal, without: Appraisal, alone: Appraisal, sizes: Array) -> Array:
        return whole.fitness - without.fitness

    def settle(self, best_singles: Sequence[Array]) -> None:
        if len(self.space.lowest) >= FEWEST_FOR_MEDIAN:
            medians = np.array(self.answer(map(self._median_beside, best_singles), range(len(best_singles))))
            self._term_shares = self.device.put(TERM_SHARE * (medians < FAINT_SIGNALS))

    def _median_beside(self, model: Array) -> Inquiry[float]:
        others = self.lone_singles(self.searches[0].settings.limits)[:, :, 0, 1].reshape(-1, enc.FIELDS)
        candidates = np.repeat(np.vstack([model[0], enc.NO_TERM])[None], 1 + len(others), axis=0)
        candidates[1:, -1] = others
        explained = (yield candidates[:, None]).explained
        return float(np.median(explained[1:] - explained[0]))
