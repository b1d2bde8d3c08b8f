"""Which windows are listed as the sites of a motif."""

import math

import numpy as np

from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Sites
from cismo.engine.motifs.dataset import Dataset
from cismo.engine.motifs.likelihood import expect
from cismo.engine.scan.scanner import words_and_reach
from cismo.engine.scan.sites import best_of_overlapping
from cismo.engine.statistics import kolmogorov_p_value

LIKELY = 0.5


def locate(dataset: Dataset, frequencies: Array, both_strands: bool) -> Sites:
    """A site's score is the chance that it is one. Overlapping windows, as a palindrome's strands, pool theirs."""
    candidates, weights, _, _ = expect(dataset, [frequencies], both_strands)
    places, width = candidates.places, len(frequencies)
    positions = places >> 1
    near = np.searchsorted(positions, positions - 2), np.searchsorted(positions, positions + 2, "right")

    def pooled(values: Array) -> Array:
        running = np.concatenate([[0], values.cumsum(dtype=float)])
        return running[near[1]] - running[near[0]]

    # The search allows a sequence three sites, so in a cluster each window is judged by itself.
    alone = pooled(candidates.ratios) * weights.sum() / len(dataset.sequences)
    chances = np.minimum(np.maximum(pooled(weights), alone / (1 + alone)), 1).round(6)
    # A weak motif has no likely site, and lists the windows that hold half of its weight.
    least = min(LIKELY, np.quantile(chances, 0.5, weights=weights, method="inverted_cdf")) if weights.any() else 1
    (likely,) = np.nonzero(chances >= least)
    kept = likely[best_of_overlapping(positions[likely], weights[likely].round(6), width)]
    return Sites.at(dataset.sequences, positions[kept], places[kept] & 1, chances[kept])


def position_preference(sites: Sites, width: int, sequences: Sequences, anchors: Array) -> tuple[float, float]:
    """The median centre, counted from each region's anchor, and a p-value against an even spread.

    The test is Kolmogorov and Smirnov's, against the positions that the sites would have if each were moved to any
    place in its region where one fits.
    """
    if not len(sites):
        return math.nan, math.nan
    regions, n_sites = np.unique(sites.sequence, return_counts=True)
    own, origin = sequences.take(regions), anchors[regions].max()
    (places,) = np.nonzero(words_and_reach(own)[1][: len(own.codes)] >= width)
    n_places = np.diff(places.searchsorted(own.offsets))
    lined_up = places + np.repeat(origin - anchors[regions] - own.offsets[:-1], n_places)
    starts = sites.start - anchors[sites.sequence]
    shares = np.repeat(n_sites / np.maximum(n_places, 1) / len(sites), n_places)
    expected = np.bincount(lined_up, shares, starts.max() + origin + 1)
    ranks = (expected.cumsum() - expected / 2)[np.sort(starts) + origin]
    n = len(ranks)
    gap = np.abs(ranks - (np.arange(n) + 0.5) / n).max() + 0.5 / n
    return float(np.median(starts + width // 2)), kolmogorov_p_value(gap, n)
