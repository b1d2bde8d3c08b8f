"""How well a search does on promoters that it has not seen."""

import math
from collections.abc import Sequence

import numpy as np

from cismo.engine.dna import Array

# No smooth function fits exactly. Where scores and values both follow composition, this share of what it explains of
# them is taken to be left in both. Without that, values that are nearly free of noise would pass on the leftovers.
MISFIT = 0.01


def assign_folds(in_a: Array, families: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Relatives share a fold, and both sets are spread as evenly as that allows."""
    _, family = np.unique(families, return_inverse=True)
    sizes = np.stack([np.bincount(family, ~in_a), np.bincount(family, in_a)], axis=1)
    order = rng.permutation(len(sizes))
    loads, fold_of = np.zeros((n_folds, 2)), np.zeros(len(sizes), np.int64)
    for number in order[np.argsort(-sizes[order].sum(axis=1), kind="stable")]:
        fold_of[number] = (loads * sizes[number] / sizes.sum(axis=0) ** 2).sum(axis=1).argmin()
        loads[fold_of[number]] += sizes[number]
    return fold_of[family]


def mid_ranks(values: Array) -> Array:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[which]


def _rank_sum(scores: Array, in_a: Array) -> tuple[float, float, int]:
    """Mann-Whitney's U less its mean, its variance given the ties, and the number of pairs."""
    n, n_pairs = len(scores), int(in_a.sum() * (~in_a).sum())
    if not n_pairs:
        return 0.0, 0.0, 0
    centred = mid_ranks(scores) - (n + 1) / 2
    return float(centred[in_a].sum()), float(n_pairs * (centred @ centred) / (n * (n - 1))), n_pairs


def held_out_auc(fold_scores: Sequence[Array], folds: Array, in_a: Array) -> float:
    """Promoters are compared only within a fold, since each fold has a model of its own."""
    sums = [_rank_sum(scores[folds == fold], in_a[folds == fold]) for fold, scores in enumerate(fold_scores)]
    return 0.5 + sum(excess for excess, _, _ in sums) / max(1, sum(n_pairs for _, _, n_pairs in sums))


def held_out_p_value(
    fold_scores: Sequence[Array],
    folds: Array,
    in_a: Array,
    families: Array,
    design: Array,
    usual_auc: float = 0.5,
    values: Array | None = None,
) -> float:
    """A one-sided rank test of an AUC above `usual_auc`, over the folds, with one promoter for each family and set.

    What `design`, of shape (promoters, terms), explains of the sets is left out: a model gets no credit for
    telling longer or GC-richer promoters from others. Given `values`, it tests whether the scores rise with those.
    """
    counted = np.zeros(len(folds), bool)
    counted[np.unique(2 * families + in_a, return_index=True)[1]] = True
    counted &= folds >= 0
    folds, in_a = folds[counted], in_a[counted]
    ranks, n_pairs = np.zeros(len(folds)), 0.0
    for fold, scores in enumerate(fold_scores):
        own = folds == fold
        ranks[own] = mid_ranks(scores[counted][own]) / (own.sum() + 1)
        n_pairs += int(in_a[own].sum() * (~in_a[own]).sum()) / (own.sum() + 1)
    design = np.column_stack([folds[:, None] == np.unique(folds), design[counted]]).astype(float)
    weights, label_trend, labels = _logistic(design, in_a) if values is None else _linear(design, values[counted])
    roots = np.sqrt(weights)
    fitted, _, n_terms, _ = np.linalg.lstsq(design * roots[:, None], ranks * roots, rcond=1e-9)
    rank_trend = design @ fitted
    ranks -= rank_trend
    spreads = [weights @ (own - np.average(own, weights=weights)) ** 2 for own in (rank_trend, label_trend)]
    allowance = (usual_auc - 0.5) * n_pairs + MISFIT * math.sqrt(math.prod(spreads))
    variance = weights @ ranks**2 * len(folds) / max(len(folds) - n_terms, 1)
    if variance < 1e-9:
        return 1.0
    # Folds train on each other's test promoters, which widens the null distribution (Nadeau & Bengio 2003).
    variance *= 1 + len(fold_scores) / (len(fold_scores) - 1)
    z = round(float(ranks @ labels - allowance) / math.sqrt(variance), 9)
    return max(0.5 * math.erfc(z / math.sqrt(2)), 1e-300)


def _linear(design: Array, values: Array) -> tuple[Array, Array, Array]:
    """As `_logistic`, for values in units of their noise."""
    trend = design @ np.linalg.lstsq(design, values, rcond=1e-9)[0]
    noise = max(float((values - trend).std()), 1e-6)
    return np.ones(len(values)), trend / noise, (values - trend) / noise


def _logistic(design: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Each label's variance, log odds and residual. Unlike a straight line, this fits a set that was cut at a certain
    length, and leaves only the promoters near the cut to compare. A ridge of 1 keeps the log odds finite."""
    design = design / np.maximum(np.sqrt((design**2).mean(axis=0)), 1e-9)
    factors, ridge = np.zeros(design.shape[1]), np.eye(design.shape[1])
    for _ in range(100):
        log_odds = design @ factors
        chances = 0.5 + 0.5 * np.tanh(log_odds / 2)
        variances = np.maximum(chances * (1 - chances), 1e-12)
        step = np.linalg.solve(design.T * variances @ design + ridge, design.T @ (labels - chances) - factors)
        if np.abs(step).max() < 1e-9:
            break
        factors += step / max(1.0, np.abs(step).max())  # Newton's long steps may overshoot
    return variances, log_odds, labels - chances


def chance_shares(scores: Array, chance_scores: Array, thresholds: Array) -> Array:
    """For each threshold, the share of the `scores` that reach it which chance would give as well; 1 if none do."""
    n_reaching, n_by_chance = (len(own) - np.searchsorted(np.sort(own), thresholds) for own in (scores, chance_scores))
    expected = len(scores) * (n_by_chance + 1) / (len(chance_scores) + 1)
    return np.where(n_reaching > 0, np.minimum(expected / np.maximum(n_reaching, 1), 1), 1)
