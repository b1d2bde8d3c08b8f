"""How well a matrix's sites predict which regions are in a set, or how high they rank, beyond their composition."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from cismo.engine.dna import Array
from cismo.engine.motifs.dataset import Dataset
from cismo.engine.motifs.sites import find_candidates, sum_by_sequence

LEAST_LOG_ODDS = 3.0  # weaker windows would add almost nothing to an affinity
AFFINITY_SCALE = 3.0
RIDGE, MOST_LOG_ODDS = 1e-4, 15.0  # they keep a regression finite where composition alone tells the set apart


def affinities(dataset: Dataset, matrices: Sequence[Array], both_strands: bool, rows: Array, exposure: Array) -> Array:
    """Shape (matrices, rows): about the ln of the odds of a region's best sites, and 0 without any."""
    sums = [
        sum_by_sequence(find_candidates(dataset, [matrix], both_strands, rows, LEAST_LOG_ODDS))[0]
        for matrix in matrices
    ]
    return np.log1p(AFFINITY_SCALE * exposure * np.array(sums))


def composition_basis(composition: Array) -> Array:
    """Orthonormal columns that span 1, and length, GC and CpG content up to their squares; shape (regions, terms)."""
    scaled = (composition - composition.mean(axis=0)) / (composition.std(axis=0) + 1e-6)
    terms = np.column_stack([np.ones(len(scaled)), scaled, scaled**2, scaled[:, 1] * scaled[:, 2]])
    vectors, sizes, _ = np.linalg.svd(terms, full_matrices=False)
    return vectors[:, sizes > 1e-4 * sizes[0]]


def beyond(values: Array, basis: Array) -> Array:
    """What the columns of `basis` do not explain of `values`, whose last axis is the regions."""
    return values - values @ basis @ basis.T


def correlation_z(affinity: Array, weights: Array, basis: Array) -> Array:
    """For each matrix, the partial correlation with the weights in standard deviations of its chance value."""
    x, y = beyond(affinity, basis), beyond(weights, basis)
    return x @ y / np.sqrt(((x * x).sum(axis=1) + 1e-6) * (y.var() + 1e-12))


def membership_log_odds(is_member: Array, basis: Array) -> Array:
    """Of each region's being in the set, by logistic regression on its composition alone."""
    overall = np.log(is_member.mean() / (1 - is_member.mean()))

    def loss(slopes: Array) -> float:
        log_odds = overall + basis @ slopes
        return np.logaddexp(0, log_odds).sum() - log_odds[is_member].sum() + RIDGE * (slopes @ slopes) / 2

    slopes = np.zeros(basis.shape[1])
    for _ in range(6):  # Newton's method
        chance, before = expit(overall + basis @ slopes), loss(slopes)
        curvature = (basis.T * (chance * (1 - chance))) @ basis + RIDGE * np.eye(len(slopes))
        step = np.linalg.solve(curvature, basis.T @ (is_member - chance) - RIDGE * slopes)
        while loss(slopes + step) > before + 1e-6:  # it overshoots where a few regions are unlike all others
            step /= 2
        slopes += step
    return np.clip(overall + basis @ slopes, -MOST_LOG_ODDS, MOST_LOG_ODDS)


def membership_gain(affinity: Array, is_member: Array, log_odds: Array, basis: Array) -> Array:
    """For each matrix, what its affinity adds to the log likelihood of that regression; 0 if the set has less of it."""
    chance = expit(log_odds)
    variance = chance * (1 - chance)
    explained = np.linalg.solve(
        (basis.T * variance) @ basis + 1e-9 * np.eye(basis.shape[1]), (basis.T * variance) @ affinity.T
    )
    x, slopes = (affinity - (basis @ explained).T).astype(np.float32), np.zeros((len(affinity), 1), np.float32)
    log_odds, is_member = log_odds.astype(np.float32), is_member.astype(np.float32)
    for _ in range(5):  # Newton's method, in short steps
        chance = 1 / (1 + np.exp(np.minimum(-log_odds - slopes * x, 50)))
        step = (x * (is_member - chance)).sum(axis=1) / ((x * x * chance * (1 - chance)).sum(axis=1) + 1e-3)
        slopes = np.maximum(slopes + np.clip(step, -0.5, 0.5)[:, None], 0)
    change = slopes * x
    gains = is_member * change - np.log1p(np.exp(np.minimum(log_odds + change, 50))) + np.log1p(np.exp(log_odds))
    return np.maximum(gains.sum(axis=1, dtype=float), 0)
