"""How well a search does on promoters that it has not seen, beyond what length and composition alone predict.

A `design` has a row for each promoter, and a column for each function of those, the constant included.
"""

import math
from collections.abc import Sequence

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.statistics import SMALLEST_P, logistic, logistic_log_odds, mid_ranks


def assign_folds(in_a: Array, families: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Relatives share a fold, and both sets are spread as evenly as that allows."""
    _, family = np.unique(families, return_inverse=True)
    sizes = np.stack([np.bincount(family, ~in_a), np.bincount(family, in_a)], axis=1)
    order, squared_totals = rng.permutation(len(sizes)), sizes.sum(axis=0) ** 2
    loads, fold_of = np.zeros((n_folds, 2)), np.zeros(len(sizes), np.int64)
    for number in order[np.argsort(-sizes[order].sum(axis=1), kind="stable")]:
        fold_of[number] = (loads * sizes[number] / squared_totals).sum(axis=1).argmin()
        loads[fold_of[number]] += sizes[number]
    return fold_of[family]


def held_out_auc(fold_scores: Sequence[Array], folds: Array, in_a: Array) -> float:
    """Promoters are compared only within a fold, since each fold has a model of its own."""
    excess, n_pairs = 0.0, 0
    for fold, scores in enumerate(fold_scores):
        ranks, own = mid_ranks(scores[folds == fold]), in_a[folds == fold]
        excess += float((ranks[own] - (len(ranks) + 1) / 2).sum())
        n_pairs += int(own.sum() * (~own).sum())
    return 0.5 + excess / max(1, n_pairs)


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
    weights, labels = _residuals(design, in_a, None if values is None else values[counted])
    roots = np.sqrt(weights)
    fitted, _, n_terms, _ = np.linalg.lstsq(design * roots[:, None], ranks * roots, rcond=1e-9)
    ranks -= design @ fitted
    variance = weights @ ranks**2 * len(folds) / max(len(folds) - n_terms, 1)
    if variance < 1e-9:
        return 1.0
    # Folds train on each other's test promoters, which widens the null distribution (Nadeau & Bengio 2003).
    variance *= 1 + len(fold_scores) / (len(fold_scores) - 1)
    z = round(float(ranks @ labels - (usual_auc - 0.5) * n_pairs) / math.sqrt(variance), 9)
    return max(0.5 * math.erfc(z / math.sqrt(2)), SMALLEST_P)


def _residuals(design: Array, in_a: Array, values: Array | None) -> tuple[Array, Array]:
    """Each promoter's variance, and what the design leaves of its label, or of its value in units of the noise."""
    if values is None:
        # Unlike a line, this fits a set that was cut at some length, and leaves those near the cut to compare.
        chances = logistic(logistic_log_odds(design, in_a))
        return np.maximum(chances * (1 - chances), 1e-12), in_a - chances
    left = values - design @ np.linalg.lstsq(design, values, rcond=1e-9)[0]
    return np.ones(len(values)), left / max(float(left.std()), 1e-6)


def correlation(first: Array, second: Array) -> float:
    """Pearson's; 0 if either does not vary."""
    if not (len(first) and np.ptp(first) and np.ptp(second)):
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    return round(float((first * second).sum() / math.sqrt((first**2).sum() * (second**2).sum())), 9)


def best_threshold(scores: Array, in_a: Array, miss_cost: float) -> float:
    """The score from which calls make the fewest errors, as the paper's E counts them."""
    levels, which = np.unique(scores, return_inverse=True)
    a, b = (np.bincount(which[side], minlength=len(levels)) / side.sum() for side in (in_a, ~in_a))
    return float(levels[np.argmin(miss_cost * (a.cumsum() - a) + (1 - miss_cost) * b[::-1].cumsum()[::-1])])


def chance_shares(scores: Array, chance_scores: Array, thresholds: Array) -> Array:
    """For each threshold, the share of the `scores` that reach it which chance would give as well; 1 if none do."""
    n_reaching, n_by_chance = (len(own) - np.searchsorted(np.sort(own), thresholds) for own in (scores, chance_scores))
    expected = len(scores) * (n_by_chance + 1) / (len(chance_scores) + 1)
    return np.where(n_reaching > 0, np.minimum(expected / np.maximum(n_reaching, 1), 1), 1)


def trend(design: Array, values: Array, is_training: Array) -> Array:
    """For every promoter. A regression that is shrunk by the share of its fit that chance would give (James and
    Stein), so values without a trend get next to none."""
    mean = values[is_training].mean()
    centred = values[is_training] - mean
    weights, _, n_terms, _ = np.linalg.lstsq(design[is_training], centred, rcond=1e-3)
    fitted = design @ weights
    explained = fitted[is_training] @ fitted[is_training]
    by_chance = (centred @ centred - explained) * (n_terms - 1) / max(len(centred) - n_terms, 1)
    return (mean + fitted * max(0.0, 1 - by_chance / max(explained, 1e-9))).round(9)


def with_model(
    design: Array, values: Array, folds: Array, fold_baselines: Sequence[Array], fold_scores: Sequence[Array]
) -> list[Array]:
    """Each fold's baseline, plus the part of its scores that does not follow length and composition.

    That part's weight comes from the held-out scores of the other folds, as a model flatters those it was fitted to.
    """
    held_out = np.zeros(len(folds))
    for fold, scores in enumerate(fold_scores):
        if len(own := scores[folds == fold]) and np.ptp(own):
            held_out[folds == fold] = (own - own.mean()) / own.std()
    combined = []
    for fold, baseline in enumerate(fold_baselines):
        is_training, added = (folds != fold) & (folds >= 0), np.zeros(len(folds))
        if is_training.any():
            rest = held_out - trend(design, held_out, is_training)
            known = rest[is_training]
            added = rest * max(0.0, known @ (values - baseline)[is_training]) / max(known @ known, 1e-9)
        combined.append((baseline + added).round(9))
    return combined
