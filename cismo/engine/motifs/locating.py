"""Which windows are listed as the sites of a motif, and erased before the next one is sought."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cismo.engine.device import DeviceArray
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.fixed import ONE
from cismo.engine.jit import kernel
from cismo.engine.matrix import Sites
from cismo.engine.motifs.candidates import Cells, in_parts
from cismo.engine.motifs.dataset import Scope
from cismo.engine.motifs.likelihood import expect
from cismo.engine.motifs.matrices import Matrices
from cismo.engine.motifs.refine import SPACER
from cismo.engine.scan.scanner import words_and_reach
from cismo.engine.scan.sites import best_of_overlapping
from cismo.engine.statistics import kolmogorov_p_value

LIKELY = 0.5


class Windows(NamedTuple):
    """The candidates of one matrix, in order."""

    places: Array  # position in its set << 1 | reverse
    ratios: Array  # over the number of windows in its region
    weights: Array  # the chance that each is a site


def windows_of(scope: Scope, matrices: Matrices) -> list[Windows]:
    def of_part(cells: Cells, frequencies: DeviceArray, widths: DeviceArray) -> list[Windows]:
        candidates, weights, _, _ = expect(cells, frequencies, widths)
        n_windows, firsts, places, ratios, weights = map(scope.device.get, (*candidates[1:], weights))
        ratios = ratios / n_windows.repeat(np.diff(firsts))
        return [Windows(places[a:b], ratios[a:b], weights[a:b] / ONE) for a, b in pairwise(firsts[cells.bounds])]

    found = [windows for part in in_parts(scope, matrices, of_part) for windows in part]
    starts = (scope.n_bases.cumsum() - scope.n_bases)[matrices.owners]
    return [windows._replace(places=windows.places - 2 * start) for windows, start in zip(found, starts, strict=True)]


def erase(scope: Scope, matrices: Matrices, sets: Sequence[Sequences]) -> list[Sequences]:
    """The scope's sets without the sites of these matrices, but for the bases that face a spacer on both strands."""
    erased = [Sequences(own.codes.copy(), own.offsets) for own in sets]
    for number, (places, _, weights) in enumerate(windows_of(scope, matrices)):
        is_telling = matrices.matrix(number).max(axis=1) >= SPACER
        starts = places[weights >= min(0.1, weights.max(initial=0))] >> 1
        erased[matrices.owners[number]].codes[starts[:, None] + np.flatnonzero(is_telling | is_telling[::-1])] = N
    return erased


def locate(windows: Windows, width: int, sequences: Sequences) -> Sites:
    """A site's score is the chance that it is one. Overlapping windows, as a palindrome's strands, pool theirs."""
    places, ratios, weights = windows
    positions, chances, total = places >> 1, np.empty(len(places)), weights.sum()
    _pool_chances(positions, ratios, weights, total / len(sequences), chances)
    least = LIKELY
    if 2 * weights[chances >= least].sum() < total:  # a weak motif lists the windows that hold half of its weight
        order = np.argsort(-chances, kind="stable")
        least = chances[order[np.searchsorted(weights[order].cumsum(), total / 2)]]
    (likely,) = np.nonzero(chances >= least)
    kept = likely[best_of_overlapping(positions[likely], weights[likely], width)]
    return Sites.at(sequences, positions[kept], places[kept] & 1, chances[kept])


@kernel
def _pool_chances(positions: Array, ratios: Array, weights: Array, sites_per_region: float, chances: Array) -> None:
    """The search allows a region three sites, so in a cluster each window is judged by itself."""
    first = 0
    for i, position in enumerate(positions):
        while positions[first] < position - 2:
            first += 1
        near, weight, alone = first, 0.0, 0.0
        while near < len(positions) and positions[near] <= position + 2:
            near, weight, alone = near + 1, weight + weights[near], alone + ratios[near] * sites_per_region
        chances[i] = np.rint(min(max(weight, alone / (1 + alone)), 1) * 1e6) / 1e6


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
