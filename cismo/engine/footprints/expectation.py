"""How often a word should be conserved, given its surroundings and its composition, and how far it exceeds that."""

import math

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.footprints.marks import N_LEVELS
from cismo.engine.jit import kernel
from cismo.engine.words import SHAPES, Shape, counted_as, letters_of

RIDGE = 4.0  # the prior precision of a feature's effect on the log odds
FITTING_ROUNDS = 12
CONVERGED = 0.02  # in log odds
MISFIT = 0.15  # the standard deviation, in log odds, by which the model may miss a word that is no motif
LEAST_EXCESS = 2.0  # standard deviations; a word with less scores 0


def fit_chances(counts: Array) -> Array:
    """[word, level]: the chance that an occurrence is conserved."""
    chances = []
    for shape in SHAPES:
        words, which = np.unique(counted_as(shape.n_letters), return_inverse=True)
        features = _features(letters_of(words, shape.n_letters), shape)
        chances.append(_fit_shape(counts[shape.columns][words], features)[which])
    return np.concatenate(chances)


def _features(letters: Array, shape: Shape) -> Array:
    """[word, feature]: a word's triplets, the letters at its ends, which may be half of a CpG, and its CpG and GC."""
    triplets = np.unique(counted_as(3), return_inverse=True)[1]
    features, rows = np.zeros((len(letters), 4 + 32)), np.arange(len(letters))
    runs = np.hsplit(letters, [shape.left]) if shape.gap else [letters]
    for run in runs:
        for start in range(run.shape[1] - 2):
            features[rows, 4 + triplets[run[:, start : start + 3] @ [16, 4, 1]]] += 1
        features[rows, run[:, 0]] += 1
        features[rows, 3 - run[:, -1]] += 1
    # A word rich in CpG or GC mostly occurs in CpG islands, where a CpG does not decay. So the effects do not add up.
    n_cpg = sum(((run[:, :-1] == 1) & (run[:, 1:] == 2)).sum(axis=1) for run in runs)
    gc = np.isin(letters, (1, 2)).mean(axis=1) * 2 - 1
    features = np.c_[features, n_cpg == 2, n_cpg > 2, gc * (n_cpg == 1), gc * (n_cpg > 1), gc**2]
    return features - features.mean(axis=0)


def _fit_shape(counts: Array, features: Array) -> Array:
    """Logistic regression by Newton's method: a term for each level, and effects of features that drift with it."""
    n, conserved, n_features = counts.sum(axis=2), counts[:, :, 1], features.shape[1]
    trend = np.stack([np.ones(N_LEVELS), np.linspace(-1, 1, N_LEVELS)])
    shares = (conserved.sum(axis=0) + 0.5) / (n.sum(axis=0) + 1)
    prior = np.r_[np.log(shares / (1 - shares)), np.zeros(2 * n_features)]
    precision, terms = np.r_[np.ones(N_LEVELS), np.full(2 * n_features, RIDGE)], prior.copy()
    for _ in range(FITTING_ROUNDS):
        log_odds = terms[:N_LEVELS] + features @ terms[N_LEVELS:].reshape(2, -1).T @ trend
        chance = 1 / (1 + np.exp(-log_odds))
        excess, variance = conserved - n * chance, n * chance * (1 - chance)
        gradient = np.r_[excess.sum(axis=0), (trend @ excess.T @ features).ravel()] - precision * (terms - prior)
        flat, mixed, steep = (features.T * (variance @ trend[1] ** power) @ features for power in range(3))
        by_level = np.vstack([features.T @ variance * own for own in trend])
        of_features = np.block([[flat, mixed], [mixed, steep]])
        curvature = np.block([[np.diag(variance.sum(axis=0)), by_level.T], [by_level, of_features]])
        step = np.linalg.solve(curvature + np.diag(precision), gradient)
        if np.abs(step).max() < CONVERGED:
            break
        terms += step / max(1, np.abs(step).max())
    return chance


@kernel
def excess_scores(counts: Array, chance: Array) -> Array:
    """For each word, by how many standard deviations it is conserved too often.

    That is the root of the likelihood ratio statistic for raised odds, which holds for rare words too.
    """
    scores = np.zeros(len(counts))
    for word in range(len(counts)):
        conserved, expected, variance = -0.5, 0.0, 0.0  # the half is for continuity
        for level in range(N_LEVELS):
            n, p = counts[word, level, 0] + counts[word, level, 1], chance[word, level]
            conserved += counts[word, level, 1]
            expected += n * p
            variance += n * p * (1 - p)
        if conserved - expected <= LEAST_EXCESS * math.sqrt(variance):
            continue
        # The factor on the odds under which as many are expected as were seen. Newton's steps rise to it.
        factor = 1.0
        for _ in range(50):
            mean = slope = 0.0
            for level in range(N_LEVELS):
                n, p = counts[word, level, 0] + counts[word, level, 1], chance[word, level]
                mean += n * p * factor / (1 - p + p * factor)
                slope += n * p * (1 - p) / (1 - p + p * factor) ** 2
            if conserved - mean < 1e-6:
                break
            factor += (conserved - mean) / slope
        gain = conserved * math.log(factor)
        for level in range(N_LEVELS):
            gain -= (counts[word, level, 0] + counts[word, level, 1]) * math.log1p(chance[word, level] * (factor - 1))
        scores[word] = math.sqrt(max(2 * gain, 0.0) / (1 + MISFIT**2 * variance))
    return scores
