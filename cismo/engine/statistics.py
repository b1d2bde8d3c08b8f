"""The general statistics that every method uses."""

import math

import numpy as np

from cismo.engine.dna import Array

# SciPy's special functions are imported where they are used, and its statistics never: they slow every start.
SIGNIFICANT = 0.05
SMALLEST_P = 1e-300


def q_values(p_values: Array, n_tests: int | None = None, is_discovery: Array | None = None) -> Array:
    """Benjamini and Hochberg's. A p-value of NaN is no test, and its q-value is NaN.

    With `n_tests`, these are the lowest p-values of so many. With `is_discovery`, the others repeat a lower one, and
    do not loosen the bar for the rest.
    """
    adjusted, (tested,) = np.full(len(p_values), np.nan), np.nonzero(~np.isnan(p_values))
    rising = tested[np.argsort(p_values[tested], kind="stable")]
    n_discoveries = np.arange(1, len(rising) + 1) if is_discovery is None else is_discovery[rising].cumsum()
    ratios = np.minimum(p_values[rising] * (n_tests or len(rising)) / np.maximum(n_discoveries, 1), 1)
    adjusted[rising] = np.minimum.accumulate(ratios[::-1])[::-1]
    return adjusted


def two_sided(z: Array) -> Array:
    from scipy.special import ndtr

    return np.maximum(2 * ndtr(-np.abs(z)), SMALLEST_P)


def mid_ranks(values: Array) -> Array:
    """From 1. Ties share their mean rank."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[which]


def normal_scores(values: Array) -> Array:
    """Each value's rank as a quantile of the normal distribution."""
    from scipy.special import ndtri

    return ndtri(mid_ranks(values) / (len(values) + 1))


def kolmogorov_p_value(gap: float, size: float) -> float:
    """Of the greatest gap between two cumulative distributions, with Stephens' correction for a small `size`."""
    from scipy.special import kolmogorov

    root = math.sqrt(size)
    return max(float(kolmogorov(gap * (root + 0.12 + 0.11 / root))), SMALLEST_P)


def logistic_log_odds(design: Array, labels: Array) -> Array:
    """Those that a logistic regression fits. A ridge of 1 keeps them finite where the design alone tells the labels."""
    design = design / np.maximum(np.sqrt((design**2).mean(axis=0)), 1e-9)
    factors, ridge = np.zeros(design.shape[1]), np.eye(design.shape[1])
    for _ in range(100):
        chances = logistic(design @ factors)
        curvature = design.T * (chances * (1 - chances)) @ design + ridge
        step = np.linalg.solve(curvature, design.T @ (labels - chances) - factors)
        if np.abs(step).max() < 1e-9:
            break
        factors += step / max(1.0, np.abs(step).max())  # Newton's long steps may overshoot
    return design @ factors


def logistic(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
