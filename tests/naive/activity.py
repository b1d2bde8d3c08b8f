"""The activity of matrices in cells, with dense counts."""

import numpy as np

from cismo.engine.composition.features import LENGTH_UNIT, design_of


def features(counts):
    """Their shares, weights and dispersions."""
    shares = counts.sum(axis=0) / counts.sum()
    expected = np.outer(counts.sum(axis=1), shares)
    pearson = np.divide((counts - expected) ** 2, expected, where=expected > 0, out=np.zeros(counts.shape))
    dispersions = np.maximum(pearson.sum(axis=0) / (len(counts) - 1), 1)
    return shares, 1 / dispersions / (1 + shares / shares.mean()), dispersions


def z(counts, affinities, composition):
    shares, weights, dispersions = features(counts)
    design, root = design_of(np.c_[composition, np.log(shares) / LENGTH_UNIT]), np.sqrt(weights * shares)[:, None]
    adjusted = affinities - design @ np.linalg.lstsq(design * root, affinities * root, rcond=None)[0]
    variances = np.average(adjusted**2, axis=0, weights=weights**2 * shares * dispersions)
    scores = np.zeros((len(counts), affinities.shape[1]))
    for cell, own in enumerate(counts):
        if own.any():
            residuals = weights * (own - own.sum() * shares)
            scores[cell] = residuals @ adjusted / np.sqrt((residuals**2).sum() * variances)
    return scores
