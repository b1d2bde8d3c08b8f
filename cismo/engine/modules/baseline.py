"""What length and composition alone predict, which a model's matrices must add to.

A `design` has a row for each promoter, and a column for each smooth function of them, the constant included.
"""

from collections.abc import Sequence

import numpy as np

from cismo.engine.dna import Array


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


def baselines(design: Array, values: Array, folds: Array, n_folds: int) -> list[Array]:
    """For each fold, the trend of the others."""
    return [trend(design, values, folds != fold) for fold in range(n_folds)]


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
