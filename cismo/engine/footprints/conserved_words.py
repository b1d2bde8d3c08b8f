"""How often each word and each dyad is conserved, how often it should be, and how far it exceeds that."""

import math

import numpy as np

from cismo.engine.dna import Array, N, Sequences, offsets_of
from cismo.engine.jit import helper, kernel
from cismo.engine.relatives import copied_stretches
from cismo.engine.statistics import logistic
from cismo.engine.words import N_WORDS, SHAPES, Shape, counted_as, letters_of

# Beside a letter's code. `Sequences` whose codes hold these bits are called *marked*.
CONSERVED = 32
COPY = 64  # of DNA that an earlier base has
EXPLAINED = 128  # by a better motif
UNCOUNTED = N | COPY | EXPLAINED

FLANK = 20  # bases on either side of a word that are its surroundings
LEVEL_BASES = 3  # conserved bases of the surroundings from one level to the next
N_LEVELS = 2 * FLANK // LEVEL_BASES + 1

COPY_SAMPLING = 8  # one word in so many is remembered, so that a genome's promoters fit in memory
CONVERGED = 0.02  # in log odds
MISFIT = 0.15  # the standard deviation, in log odds, by which the model may miss a word that is no motif
LEAST_EXCESS = 2.0  # standard deviations; a word with less scores 0


def mark_copies(marked: Sequences) -> None:
    for start, stop in copied_stretches(marked, COPY_SAMPLING)[:, 2:].tolist():
        marked.codes[start:stop] |= COPY


@helper
def level_of(running: Array, start: int, width: int) -> int:
    """How well a word's surroundings are conserved, below N_LEVELS. At a region's ends they move inwards.

    `running[i]` counts the conserved bases of the region before base i.
    """
    length, span = len(running) - 1, width + 2 * FLANK
    left = max(min(start - FLANK, length - span), 0)
    around = running[min(left + span, length)] - running[left] - running[start + width] + running[start]
    return around // LEVEL_BASES


@kernel
def _running_conserved(codes: Array) -> Array:
    running = np.zeros(len(codes) + 1, np.int32)
    for at in range(len(codes)):
        running[at + 1] = running[at] + (codes[at] & CONSERVED != 0)
    return running


def count_shapes(marked: Sequences) -> Array:
    """int32 [word, level of the surroundings, whether all the word's letters are conserved]."""
    counts = np.zeros((N_WORDS, N_LEVELS, 2), np.int32)
    _add_counts(counts, marked, np.ones(len(marked.codes), bool), 1)
    return counts


def _add_counts(counts: Array, marked: Sequences, is_chosen: Array, sign: int) -> None:
    """Add the occurrences that have a letter on a chosen base, or with a `sign` of -1 take them away."""
    running = _running_conserved(marked.codes)
    for shape in SHAPES:
        own, counted = counts[shape.columns], counted_as(shape.n_letters)
        last_end = np.full(len(own), -shape.width, np.int32)
        _count(own, marked.codes, marked.offsets, is_chosen, running, *shape, counted, last_end, sign)


def explain(marked: Sequences, counts: Array, bases: Array) -> None:
    """Mark the bases, given in order, and take the words that have a letter on one of them out of `counts`."""
    margin = SHAPES[-1].width + 2 * FLANK  # further away, a base has no bearing on how a word is counted
    region = np.searchsorted(marked.offsets, bases, side="right") - 1
    is_first = np.r_[True, (np.diff(bases) > 2 * margin) | (np.diff(region) > 0)]
    starts = np.maximum(bases - margin, marked.offsets[region])[is_first]
    stops = np.minimum(bases + 1 + margin, marked.offsets[region + 1])[np.roll(is_first, -1)]
    offsets = offsets_of(stops - starts)
    around = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)
    is_chosen = np.zeros(len(around), bool)
    is_chosen[around.searchsorted(bases)] = True
    _add_counts(counts, Sequences(marked.codes[around], offsets), is_chosen, -1)
    marked.codes[bases] |= EXPLAINED


@kernel
def _count(
    counts: Array,
    codes: Array,
    offsets: Array,
    is_chosen: Array,
    running: Array,
    left: int,
    gap: int,
    right: int,
    counted: Array,
    last_end: Array,
    sign: int,
) -> None:
    """An occurrence that overlaps an earlier one of its word is left out: the two are conserved or lost together."""
    width = left + gap + right
    columns = (1 << right) - 1 | (1 << left) - 1 << gap + right
    left_bits, right_bits = (1 << 2 * left) - 1 << 2 * right, (1 << 2 * right) - 1
    for region in range(len(offsets) - 1):
        first, stop = offsets[region], offsets[region + 1]
        own = running[first : stop + 1]
        letters = present = conserved = explained = chosen = 0  # of the latest bases, the last one lowest
        for at in range(first, stop):
            code = codes[at]
            letters = letters << 2 | code & 3
            present = present << 1 | (code & (N | COPY) == 0)
            conserved = conserved << 1 | (code & CONSERVED != 0)
            explained = explained << 1 | (code & EXPLAINED != 0)
            chosen = chosen << 1 | is_chosen[at]
            if present & columns != columns:
                continue
            word = counted[letters >> 2 * gap & left_bits | letters & right_bits]
            if chosen & columns and not explained & columns and at - last_end[word] >= width:
                level = level_of(own, at + 1 - width - first, width)
                counts[word, level, np.int64(conserved & columns == columns)] += sign
            last_end[word] = at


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
    """Logistic regression by Newton's method, with a term for each level and for each feature, and a ridge of 1."""
    n, conserved = counts.sum(axis=2), counts[:, :, 1]
    shares = (conserved.sum(axis=0) + 0.5) / (n.sum(axis=0) + 1)
    prior = np.r_[np.log(shares / (1 - shares)), np.zeros(features.shape[1])]
    terms = prior.copy()
    for _ in range(100):
        chance = logistic(terms[:N_LEVELS] + (features @ terms[N_LEVELS:])[:, None])
        excess, variance = conserved - n * chance, n * chance * (1 - chance)
        gradient = np.r_[excess.sum(axis=0), excess.sum(axis=1) @ features] - (terms - prior)
        mixed, of_features = features.T @ variance, features.T * variance.sum(axis=1) @ features
        curvature = np.block([[np.diag(variance.sum(axis=0)), mixed.T], [mixed, of_features]])
        step = np.linalg.solve(curvature + np.eye(len(terms)), gradient)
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
