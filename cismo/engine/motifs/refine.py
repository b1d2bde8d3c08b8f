"""From seeds to matrices of the right width, and the evidence for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import gammaln

from cismo.engine.dna import Array, encode
from cismo.engine.fixed import ONE
from cismo.engine.motifs.dataset import Dataset
from cismo.engine.motifs.likelihood import FLANK, MAX_WIDTH, expect, tally

MIN_WIDTH = 6
SEED_WEIGHT = 0.85
OCCAM = 0.5  # of the cost of the columns: a motif's shifts and variants share it
MARGIN, FREE_STEPS = 2, 2  # of `loosened`: columns on each side, and steps
SETTLED = 0.03  # a matrix whose frequencies all change less is refined no further
WINDOWS_AT_ONCE = 1 << 24  # matrices times bases, which bounds the memory of a step
_COLUMNS = np.arange(-FLANK, MAX_WIDTH + FLANK)  # of a tally, counted from its matrix's first


def _kinds(*families: tuple[float, int, float]) -> Array:
    """Rows of ln(share), four frequencies and their logarithms."""
    rows = []
    for share, size, favoured in families:
        choices = list(combinations(range(4), size))
        for letters in choices:
            f = [favoured / size if letter in letters else (1 - favoured) / (4 - size) for letter in range(4)]
            rows.append([math.log(share / len(choices)), *f, *map(math.log, f)])
    return np.array(rows)


# A few dozen sites cannot pin down three free numbers per column, and a search that tries fits noise. So a column is of
# one of 15 kinds, and a matrix pays for the choice of each. Only with many sites does the free kind repay its cost.
# Share, how many letters are favoured, and their frequency together.
KINDS = _kinds((0.55, 1, 0.97), (0.12, 1, 0.7), (0.15, 2, 0.92), (0.18, 4, 1.0))
FREE_SHARE = 0.01


@dataclass(frozen=True)
class Fit:
    """A matrix after a step of refinement. The sites and the evidence are those of the matrix before that step."""

    frequencies: Array  # (width, 4)
    counts: Array  # (width, 4) the letters of its sites
    places: Array  # of the candidates for sites: position << 1 | reverse
    weights: Array  # the chance that each is a site
    odds: Array  # the likelihood ratio of each sequence, if it has sites
    evidence: float  # about the ln of the Bayes factor against the background alone
    cost: float  # in nats, of choosing the columns of `frequencies`

    @property
    def width(self) -> int:
        return len(self.frequencies)


def seed_frequencies(seed: str) -> Array:
    rows = np.vstack([np.where(np.eye(4), SEED_WEIGHT, (1 - SEED_WEIGHT) / 3), np.full(4, 0.25)])
    return rows[encode(seed)]


def refine(
    dataset: Dataset, matrices: Sequence[Array], both_strands: bool, n_steps: int, resize: bool = False
) -> list[Fit]:
    """Expectation maximisation of each matrix; with `resize`, every other step also chooses its columns anew."""
    at_once = max(1, WINDOWS_AT_ONCE // max(1, len(dataset.sequences.codes)))
    parts = (matrices[first : first + at_once] for first in range(0, len(matrices), at_once))
    return [fit for part in parts for fit in _refine(dataset, part, both_strands, n_steps, resize)]


def _refine(dataset: Dataset, matrices: Sequence[Array], both_strands: bool, n_steps: int, resize: bool) -> list[Fit]:
    unsettled, fits = dict(enumerate(matrices)), {}
    for step in range(1, n_steps + 1):
        resizing = resize and step % 2 == 1 and step < n_steps
        expectation = expect(dataset, list(unsettled.values()), both_strands)
        widths = expectation.candidates.widths
        flanks = np.minimum(MAX_WIDTH - widths, FLANK) * resizing
        sums = tally(dataset, expectation.candidates, expectation.weights, flanks)
        counted = (-flanks[:, None] <= _COLUMNS) & ((widths + flanks)[:, None] > _COLUMNS)
        log_chances, frequencies = np.zeros(counted.shape), np.zeros((*counted.shape, 4))
        log_chances[counted], frequencies[counted] = weigh_columns(sums[counted, :4])
        starts, stops = np.full(len(widths), FLANK), FLANK + widths
        if resizing:
            starts, stops = _best_columns(log_chances + sums[:, :, 4], frequencies, counted, widths)
        for k, (number, used) in enumerate(list(unsettled.items())):
            new = unsettled[number] = frequencies[k, starts[k] : stops[k]]
            is_same_span = resizing and starts[k] == FLANK and len(new) == len(used)
            if step == n_steps or (is_same_span and np.abs(new - used).max() < SETTLED):
                own, columns = expectation.of_matrix(k), slice(starts[k], stops[k])
                counts = sums[k, columns, :4]
                sites = expectation.candidates.places[own], expectation.weights[own], expectation.odds[k]
                # What a variational bound charges for choosing these frequencies, given the counts that they gave.
                old_cost, cost = ((counts * np.log(f)).sum() - log_chances[k, columns].sum() for f in (used, new))
                fits[number] = Fit(new, counts, *sites, round(expectation.likelihood[k] - OCCAM * old_cost, 6), cost)
                del unsettled[number]
        if not unsettled:
            break
    return [fits[number] for number in range(len(matrices))]


def loosened(dataset: Dataset, matrices: Sequence[Array], both_strands: bool) -> list[Array]:
    """Each matrix with more columns on both sides, refined with free frequencies.

    A short core keeps to its own exact matches. This lets sites in that make up for a mismatch with their flanks, which
    is how a long or degenerate motif grows from a word.
    """
    margins = [np.full((min(MARGIN, (MAX_WIDTH - len(matrix)) // 2), 4), 0.25) for matrix in matrices]
    wide = [np.vstack([margin, matrix, margin]) for margin, matrix in zip(margins, matrices, strict=True)]
    for _ in range(FREE_STEPS):
        expectation = expect(dataset, wide, both_strands)
        counts = (
            tally(dataset, expectation.candidates, expectation.weights, np.zeros(len(wide), np.int64))[:, FLANK:, :4]
            + 0.5
        )
        wide = [
            own[: len(matrix)] for own, matrix in zip(counts / counts.sum(axis=2, keepdims=True), wide, strict=True)
        ]
    return wide


def telling_bases(frequencies: Array, places: Array) -> Array:
    """The positions of the bases of these sites, but for those that face a spacer on both strands."""
    is_telling = ~_is_spacer(frequencies)
    return ((places >> 1)[:, None] + np.flatnonzero(is_telling | is_telling[::-1])).ravel()


def _is_spacer(frequencies: Array) -> Array:
    return frequencies.max(axis=-1) < 0.4


def _best_columns(gains: Array, frequencies: Array, counted: Array, widths: Array) -> tuple[Array, Array]:
    """For each matrix, the run of counted columns that gains most and keeps at least three of its own."""
    # A spacer earns nothing, or it would gain from any flaw in the background.
    gains = np.where(_is_spacer(frequencies), np.minimum(gains, KINDS[-1, 0]), gains)
    gains = np.rint(gains * ONE) / ONE  # so that sums are exact, and of equal runs the first wins
    running = np.zeros((len(gains), gains.shape[1] + 1))
    np.cumsum(np.where(counted, gains, -1e7), axis=1, out=running[:, 1:])
    totals = np.where(FLANK + widths[:, None] - 2 > _STARTS, running[:, _STOPS] - running[:, _STARTS], -np.inf)
    best = totals.argmax(axis=1)
    return _STARTS[best], _STOPS[best]


_STARTS, _STOPS = np.array(
    [
        (start, stop)
        for start in range(len(_COLUMNS))
        for stop in range(max(start + MIN_WIDTH, FLANK + 3), min(start + MAX_WIDTH, len(_COLUMNS)) + 1)
    ]
).T


def weigh_columns(counts: Array) -> tuple[Array, Array]:
    """For `counts` of shape (columns, 4): ln of the chance of each column's letters with its kind unknown, and the
    expected frequencies."""
    n = counts.sum(axis=1)
    free = math.log(6 * FREE_SHARE) - gammaln(n + 4) + gammaln(counts + 1).sum(axis=1)
    logs = KINDS[:, :1] + KINDS[:, 5:] @ counts.T  # (kinds, columns)
    highest = np.maximum(logs.max(axis=0), free)
    weights, free_weight = np.exp(np.maximum(logs - highest, -50)), np.exp(free - highest)
    total = weights.sum(axis=0) + free_weight
    mean = weights.T @ KINDS[:, 1:5] + (counts + 1) * (free_weight / (n + 4))[:, None]
    return highest + np.log(total), mean / total[:, None]
