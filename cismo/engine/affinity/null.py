"""What affinities are like in a sample of reference regions, and how far a set or a ranking departs from that.

An affinity is the logarithm of a region's summed odds above a floor. It is regressed on length and composition, and
the statistic is a weighted sum of what is left. The regression acts on the weights, so the sum over the table is exact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cismo.engine.affinity.odds import CODES_PER_BIT
from cismo.engine.composition.features import Basis
from cismo.engine.dna import Array
from cismo.engine.jit import kernel

FLOOR_QUANTILE = 0.75  # differences among the regions with less than this say little of binding
WEIGHT_UNIT = 840  # a weight of 1; it divides by up to 8 copies
NEVER_SIGNIFICANT = 1.9  # standard deviations; what is discounted stays below this, and keeps its order
MATRICES_AT_ONCE = 64
LOWEST_BIN, BIN_WIDTH, N_BINS = -8.0, 0.125, 384  # of the histograms of standardised scores
BLUR = 0.3  # normal noise on each score, which gives the largest that was seen a tail of its own
_TILTS = np.geomspace(0.005, 100, 80)
_MEANS = np.geomspace(0.02, 40, 48)
_BELOW_FLOOR = 10 * CODES_PER_BIT
_LIFT = np.rint(CODES_PER_BIT * np.logaddexp2(0, np.arange(-_BELOW_FLOOR, 1 << 14) / CODES_PER_BIT)).astype(np.int16)
REFERENCE_SHARES = (0.3, 0.1, 0.03, 0.01)  # that reach each of the cut-offs tried
MOST_REGIONS = 2048  # of the reference, for placing the cut-offs


class Weighting(NamedTuple):
    """A set or a ranking. The arrays have a row for each of its regions."""

    weights: Array  # int16, in WEIGHT_UNIT: 1 in a set or a normal score in a ranking, divided by the copies
    copies: Array
    design: Array  # shape (regions, terms)
    in_reference: Array


class Departures(NamedTuple):
    """Each of shape (weightings, matrices)."""

    z: Array  # the normal score with the same chance
    slope: Array  # bits of affinity for each unit of weight
    standard_error: Array  # of the slope


class Floors(NamedTuple):
    """By matrix: the code below which odds count for little, and the highest of the reference."""

    floors: Array
    ceilings: Array

    @classmethod
    def of(cls, odds: Array) -> "Floors":
        """`odds` are the reference's codes, of shape (regions, matrices)."""
        slices = (odds[:, at : at + MATRICES_AT_ONCE].T.copy() for at in range(0, odds.shape[1], MATRICES_AT_ONCE))
        return cls(*np.hstack([_floors_and_ceilings(codes, FLOOR_QUANTILE) for codes in slices]))

    def affinities(self, odds: Array, columns: slice = slice(None), reuse: bool = False) -> Array:
        """Int16, in codes above the floor, and no higher than the ceiling. With `reuse`, they overwrite the odds."""
        codes = np.ascontiguousarray(odds[:, columns])
        lifted = codes.view(np.int16) if reuse else np.empty(codes.shape, np.int16)
        _lift(codes, self.floors[columns], self.ceilings[columns], _LIFT, lifted)
        return lifted


class NullModel:
    def __init__(self, odds: Array, features: Array) -> None:
        """`odds` are the reference's codes, of shape (regions, matrices)."""
        n_regions, n_matrices = odds.shape
        self.basis = Basis(features)
        self.design = self.basis.design(features)
        self.affinities = Floors.of(odds).affinities
        self._means, self._variances = np.empty((2, self.design.shape[1], n_matrices))  # coefficients of the terms
        self._averages = np.empty(n_matrices)
        self.spread = np.empty(n_matrices)  # of the adjusted affinities
        histograms = np.empty((n_matrices, N_BINS))
        for at in range(0, n_matrices, MATRICES_AT_ONCE):
            columns = slice(at, at + MATRICES_AT_ONCE)
            affinities = self.affinities(odds, columns).astype(float)
            self._averages[columns] = affinities.mean(axis=0)
            self._means[:, columns] = self.design.T @ affinities
            affinities -= self.design @ self._means[:, columns]
            squares = affinities**2 * (n_regions / max(1, n_regions - self.design.shape[1]))
            self._variances[:, columns] = self.design.T @ squares
            self.spread[columns] = np.sqrt(np.maximum(squares.mean(axis=0), 1))  # no less than one code
            histograms[columns] = _histograms(affinities, self.spread[columns])
        self._tails = _Tails(histograms, n_regions)

    def standardised(self, odds: Array, design: Array) -> Array:
        """The adjusted affinities, in standard deviations."""
        return (self.affinities(odds) - design @ self._means) / self.spread

    def departures(self, weightings: Sequence[Weighting], sums: Array, allowance: Array) -> Departures:
        """`sums` are those of the weights times `affinities`, of shape (weightings, matrices).

        A slope within a matrix's `allowance`, in standard deviations, is never significant.
        """
        shapes = [_Leverage.of(weighting, len(self.design)) for weighting in weightings]
        fitted, typical, size, leverage, n_high, n_low = (np.array(field) for field in zip(*shapes, strict=True))
        excess = sums / WEIGHT_UNIT - fitted @ self._means
        variance = size[:, None] * np.maximum(typical @ self._variances, self.spread**2)
        deviation = np.sqrt(variance)
        beyond, allowed = np.abs(excess) / deviation, np.outer(leverage, allowance * self.spread) / deviation
        beyond = np.maximum(beyond - allowed, beyond * NEVER_SIGNIFICANT / (NEVER_SIGNIFICANT + allowed))
        # Many sites of one factor change a set's composition, after which others seem rare. So that is no depletion.
        totals = np.array([weighting.weights.sum(dtype=np.int64) for weighting in weightings])
        plain_lack = (np.outer(totals, self._averages) - sums) / WEIGHT_UNIT / deviation
        is_lack_in_set = np.array([weighting.weights.min() > 0 for weighting in weightings])[:, None] & (excess < 0)
        beyond = np.where(
            is_lack_in_set, np.minimum(beyond, np.maximum(plain_lack - allowed, NEVER_SIGNIFICANT)), beyond
        )
        z = np.sign(excess) * self._tails.normal_scores(beyond, excess > 0, n_high, n_low)
        per_bit = leverage[:, None] * CODES_PER_BIT
        # Rounded, since the last bits of a matrix product depend on its shape and on the library that does it.
        return Departures(z.round(4) + 0.0, (excess / per_bit).round(6), (np.sqrt(variance) / per_bit).round(6))


class _Leverage(NamedTuple):
    """What the null distribution of a weighting's statistic owes to its weights."""

    fitted: Array  # the weighted sum of the terms, which says what composition alone would give
    typical: Array  # the terms of the regions that contribute the variance, on average
    size: float  # the statistic's variance, in that of one region
    leverage: float  # the statistic's rise if every affinity rose by its weight
    n_high: float  # the number of equal weights that would give the upper tail as much skew
    n_low: float

    @classmethod
    def of(cls, weighting: Weighting, n_reference: int) -> "_Leverage":
        weights, copies = weighting.weights / WEIGHT_UNIT, weighting.copies
        fitted, squares = weights @ weighting.design, weights**2 * copies  # copies rise and fall together
        within = fitted @ ((weights * weighting.in_reference) @ weighting.design)
        size = max(squares.sum() - 2 * within + fitted @ fitted, 1e-3 * squares.sum())
        leverage = max(squares.sum() - within, 1e-3 * squares.sum())

        # The reference's other regions have the opposite weight, and give the opposite skew.
        n_others = n_reference - np.count_nonzero(weighting.in_reference)
        opposite = weights.sum() / n_reference
        adjusted = weights * copies - (weighting.design @ fitted) * weighting.in_reference
        variances, cubes = adjusted**2 / copies + 1e-12, adjusted**3 / copies
        variance = variances.sum() + n_others * opposite**2
        high, low = cubes[cubes > 0].sum(), -cubes[cubes < 0].sum() + n_others * abs(opposite) ** 3
        n_high, n_low = (max(1.0, variance**3 / max(side**2, 1e-12)) for side in (high, low))
        return cls(fitted, variances @ weighting.design / variances.sum(), size, leverage, n_high, n_low)


@kernel
def _floors_and_ceilings(codes: Array, quantile: float) -> Array:
    """Of each row, by counting, which is quicker than sorting."""
    both = np.empty((2, len(codes)), np.int32)
    floors, ceilings = both[0], both[1]
    for matrix, column in enumerate(codes):
        least = most = column[0]
        for at in range(len(column)):
            least, most = min(least, column[at]), max(most, column[at])
        ceilings[matrix] = most
        counts = np.zeros(ceilings[matrix] - least + 1, np.int32)
        for code in column:
            counts[code - least] += 1
        code = n_below = 0
        while n_below + counts[code] < quantile * len(column):
            code, n_below = code + 1, n_below + counts[code]
        floors[matrix] = least + code
    return both


@kernel
def _lift(codes: Array, floors: Array, ceilings: Array, lift: Array, lifted: Array) -> None:
    """log2(1 + odds / floor), from the table `lift`."""
    for region in range(len(codes)):
        for matrix in range(codes.shape[1]):
            above = min(np.int32(codes[region, matrix]), ceilings[matrix]) - floors[matrix] + _BELOW_FLOOR
            lifted[region, matrix] = lift[np.uint32(min(max(above, 0), len(lift) - 1))]


@kernel
def _histograms(values: Array, spreads: Array) -> Array:
    counts, scales = np.zeros((values.shape[1], N_BINS), np.int32), 1 / (spreads * BIN_WIDTH)
    for row in values:
        for matrix in range(len(row)):
            place = int(row[matrix] * scales[matrix] - LOWEST_BIN / BIN_WIDTH + 1e-6)
            counts[matrix, min(max(place, 0), N_BINS - 1)] += 1
    return counts


class _Tails:
    """The far tail of a sum of a few skewed scores, where the normal distribution gives p-values far too small.

    The chance that the mean of n scores exceeds m is about that of a normal score of sqrt(2 n I(m)), where I is the
    greatest value of t m - log E[exp(t score)]. This is the leading term of the saddlepoint approximation.
    """

    def __init__(self, histograms: Array, n_reference: int) -> None:
        """`histograms` has shape (matrices, N_BINS)."""
        self._n_reference = n_reference
        shares = histograms / histograms.sum(axis=1, keepdims=True)
        centres = LOWEST_BIN + BIN_WIDTH * (np.arange(N_BINS) + 0.5)
        mean = (shares @ centres)[:, None]
        spread = np.sqrt((shares @ centres**2)[:, None] - mean**2 + BLUR**2)
        # Beyond a tilt at which exp() would overflow, the largest score is all that matters.
        tilts, largest = np.minimum(_TILTS, 15), centres[N_BINS - 1 - (histograms[:, ::-1] > 0).argmax(axis=1)]
        log_moments = np.log(shares @ np.exp(np.outer(centres, tilts))) + np.outer(largest, _TILTS - tilts)
        log_moments += 0.5 * (BLUR * _TILTS) ** 2 - mean * _TILTS
        rates = np.stack([(_TILTS * spread * excess - log_moments).max(axis=1) for excess in _MEANS], axis=1)
        self._shrinkage = np.minimum(np.sqrt(2 * np.maximum(rates, 0)) / _MEANS, 1)

    def normal_scores(self, z: Array, is_high: Array, n_high: Array, n_low: Array) -> Array:
        """For sums that lie `z` > 0 standard deviations from their mean; shape (sets, matrices).

        A set's sum is like one of `n_high` scores where it `is_high`, and else like one of `n_low`.
        """
        n_scores = np.where(is_high, n_high[:, None], n_low[:, None])
        most = np.where(is_high, self._most(n_high)[:, None], self._most(n_low)[:, None])
        log_excess = np.log(np.maximum(z / np.sqrt(n_scores), _MEANS[0]) / _MEANS[0])
        place = np.minimum(log_excess / np.log(_MEANS[1] / _MEANS[0]), len(_MEANS) - 1.001)
        below = place.astype(np.int64)
        cell = below + len(_MEANS) * np.arange(z.shape[1])
        lower, upper = self._shrinkage.take(cell), self._shrinkage.take(cell + 1)
        return np.minimum(z * (lower + (place - below) * (upper - lower)), most)

    def _most(self, n_scores: Array) -> Array:
        """No set can be shown to be rarer than the best of all that the reference holds."""
        from scipy.special import gammaln, ndtri_exp

        n, size = np.minimum(n_scores, self._n_reference / 2), self._n_reference
        return -ndtri_exp(gammaln(n + 1) + gammaln(size - n + 1) - gammaln(size + 1))


class Shares(NamedTuple):
    """Each by matrix."""

    cutoff: Array  # the code that a site's odds must reach
    n_with_site: Array
    n_tested: Array
    share: Array
    expected: Array  # in other regions of the same length and composition


class SiteShares:
    def __init__(self, best: Array, design: Array) -> None:
        """`best` has the code of each reference region's best window, and `design` their terms."""
        sample = np.sort(best[:: -(-len(best) // MOST_REGIONS)].T, axis=1, kind="stable")
        self._cutoffs = sample[:, [int((1 - share) * sample.shape[1]) for share in REFERENCE_SHARES]].T
        slices = [slice(at, at + MATRICES_AT_ONCE) for at in range(0, best.shape[1], MATRICES_AT_ONCE)]
        self._fits = np.array(
            [np.hstack([design.T @ (best[:, own] >= cutoffs[own]) for own in slices]) for cutoffs in self._cutoffs]
        )

    def of(self, best: Array, weights: Array, design: Array, in_reference: Array, is_rich: Array) -> Shares:
        """At the cut-off that sets these regions apart best: upwards for a matrix that `is_rich`, else downwards."""
        fitted, total = weights @ design, weights.sum()
        with_site = np.array([np.einsum("r,rm->m", weights, best >= cutoffs) for cutoffs in self._cutoffs])
        # The fit holds a share of the set itself, which is no part of its control.
        leverage = max(total - fitted @ ((weights * in_reference) @ design), 0.05 * total)
        share = (with_site / total).round(6)
        expected = np.clip(share - (with_site - fitted @ self._fits) / leverage, 0, 1).round(6)
        gain = np.arcsin(np.sqrt(share)) - np.arcsin(np.sqrt(expected))
        chosen = np.where(is_rich, gain, -gain).round(6).argmax(axis=0), np.arange(best.shape[1])
        n_with_site, n_tested = np.rint(with_site[chosen]).astype(int), np.full(best.shape[1], round(total))
        return Shares(self._cutoffs[chosen], n_with_site, n_tested, share[chosen], expected[chosen])
