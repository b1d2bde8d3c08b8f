"""Where in their regions a motif's sites lie."""

import math

import numpy as np

from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Sites
from cismo.engine.scan.scanner import words_and_reach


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
    x = gap * (math.sqrt(n) + 0.12 + 0.11 / math.sqrt(n))
    p = 2 * sum((-1) ** (k - 1) * math.exp(-2 * (k * x) ** 2) for k in range(1, 100))
    return float(np.median(starts + width // 2)), min(1.0, max(p, 1e-300))
