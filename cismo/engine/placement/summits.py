"""Whether sites gather at the summits of peaks: CentriMo's test (Bailey & Machanick 2012), for regions of any shape.

Each region's best site gets a *rank* from 0 to 1: the chance that the same word would lie nearer to the summit, given
the region's length and its masked bases. By chance, ranks are uniform.
"""

from collections.abc import Sequence

import numpy as np

from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Sites
from cismo.engine.randomness import stream
from cismo.engine.scan.scanner import Hits, words_and_reach
from cismo.engine.statistics import SMALLEST_P

WINDOWS = np.array([1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4])  # the shares of the sites that central windows hold
RING_EDGES = (0.15, 0.3, 0.5, 0.75)  # from the summit, as shares of half a region's length
PSEUDOCOUNT = 1  # for each dinucleotide in a ring


def centre_p_values(hits: Hits, widths: Sequence[int], peaks: "Peaks") -> Array:
    """For each matrix of `hits`; NaN if it has no site."""
    p_values = np.full(len(widths), np.nan)
    for width in set(widths):
        places = _Places(peaks, width)
        for number in np.flatnonzero(np.equal(widths, width)).tolist():
            if len((own := hits.of(number)).keys):
                p_values[number] = max(map(best_window_p_value, places.ranks(peaks.best_sites(own))))
    return p_values


def best_window_p_value(ranks: Array) -> float:
    """A binomial test of each central window, and Šidák's correction for taking the best.

    A window ends right at a site, so that its p-value is uniform although counts are whole.
    """
    from scipy.special import bdtrc

    n_sites = len(ranks)
    inside = np.unique(np.ceil(WINDOWS * n_sites).astype(int))
    p = np.clip(bdtrc(inside - 1, n_sites, np.sort(ranks)[inside - 1]).min(), SMALLEST_P, 1 - 1e-9)
    return float(-np.expm1(len(inside) * np.log1p(-p)))


class Peaks:
    """Regions with their summits, and their composition in rings around these."""

    def __init__(self, sequences: Sequences, summits: Array) -> None:
        """`summits` are bases within their regions."""
        self.sequences, self.summits = sequences, sequences.offsets[:-1] + summits  # the latter in `sequences.codes`
        self.reach = words_and_reach(sequences)[1][: len(sequences.codes)]
        rng = stream(0, "ties among sites")
        self.luck = rng.random(len(sequences))  # places a site among those as far from the summit
        self._tie_breakers = rng.integers(1 << 16, size=len(sequences.codes), dtype=np.uint16)

        (starts,) = np.nonzero(self.reach >= 2)
        region = np.repeat(np.arange(len(sequences), dtype=np.int32), sequences.lengths)[starts]
        self._radii = sequences.lengths / 2
        self.ring_edges = np.outer(self._radii, [0, *RING_EDGES, np.inf])  # [region, edge] in bases from the summit
        ring = self._ring_at(region, np.abs(starts + 0.5 - self.summits[region]))
        dinucleotide = 4 * (sequences.codes[starts] & 3) + (sequences.codes[starts + 1] & 3)
        shape = len(sequences), len(RING_EDGES) + 1, 16
        cells = np.ravel_multi_index((region, ring, dinucleotide), shape)
        counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        # A ring is compared with the regions that have bases in it, which masks and summits near an end decide.
        self._ring_shares = counts.sum(axis=2) / np.maximum(counts.sum(axis=(1, 2)), 1)[:, None]  # [region, ring]
        self._seen, self._usual = counts.sum(axis=0), self._ring_shares.T @ counts.sum(axis=1)  # [ring, dinucleotide]

    def _ring_at(self, regions: Array, distances: Array) -> Array:
        return np.searchsorted(RING_EDGES, distances / self._radii[regions], "right")

    def ring_weights(self, sites: Sites, width: int, distances: Array) -> Array:
        """[site, ring]: how likely its letters are in each ring, under a Markov chain of order 1.

        The chain is learnt without these sites, or a centred motif would pass for its own cause.
        """
        letters = sites.letters(self.sequences, width)
        dinucleotides = _tally(4 * letters[:, :-1] + letters[:, 1:], 16)
        in_ring = np.eye(len(self._seen))[self._ring_at(sites.sequence, distances)]
        seen = _frequencies(self._seen - in_ring.T @ dinucleotides)
        usual = _frequencies(self._usual - self._ring_shares[sites.sequence].T @ dinucleotides)
        gain = dinucleotides @ np.log(seen / usual).reshape(-1, 16).T
        return np.exp(gain - _tally(letters[:, 1:-1], 4) @ np.log(seen.sum(axis=2) / usual.sum(axis=2)).T)

    def best_sites(self, hits: Hits) -> Sites:
        """One in each region that has any. Equals are chosen among by lot."""
        sites, merit = hits.sites(self.sequences), hits.level << 16 | self._tie_breakers[hits.position]
        order = np.argsort(sites.sequence << 32 | merit, kind="stable")
        return sites.take(order[np.diff(sites.sequence[order], append=-1) != 0])


def _frequencies(dinucleotides: Array) -> Array:
    """[ring, first letter, second letter] over both strands, from counts[ring, dinucleotide] on either."""
    one_strand = dinucleotides.reshape(-1, 4, 4)
    counts = np.maximum(one_strand + one_strand[:, ::-1, ::-1].transpose(0, 2, 1), 0) + PSEUDOCOUNT
    return counts / counts.sum(axis=(1, 2), keepdims=True)


def _tally(rows: Array, n_values: int) -> Array:
    """[row, value]: how often each value occurs in each row."""
    cells = rows + n_values * np.arange(len(rows))[:, None]
    return np.bincount(cells.ravel(), minlength=len(rows) * n_values).reshape(len(rows), n_values).astype(float)


class _Places:
    """The places in peaks where a site of one width fits."""

    def __init__(self, peaks: Peaks, width: int) -> None:
        self._peaks, self._width = peaks, width
        self._n_before = np.zeros(len(peaks.reach) + 1, np.int32)
        np.greater_equal(peaks.reach, width, out=self._n_before[1:])
        self._n_before.cumsum(dtype=np.int32, out=self._n_before)
        self._centred_starts = peaks.summits - (width - 1) / 2  # of a site right on the summit
        self._within_edges = self._n_nearer(np.arange(len(peaks.summits))[:, None], peaks.ring_edges)

    def _n_nearer(self, regions: Array, distances: Array) -> Array:
        """How many places of each region have their centres less than a distance from its summit."""
        offsets, middle = self._peaks.sequences.offsets, self._centred_starts[regions]
        start = np.clip(np.floor(middle - distances) + 1, offsets[regions], offsets[regions + 1]).astype(np.int64)
        stop = np.clip(np.ceil(middle + distances), start, offsets[regions + 1]).astype(np.int64)
        return self._n_before[stop] - self._n_before[start]

    def ranks(self, sites: Sites) -> tuple[Array, Array]:
        """If a site were as likely at any place, and if it followed the letters. It is central only if both say so."""
        peaks, regions = self._peaks, sites.sequence
        distances = np.abs(peaks.sequences.offsets[regions] + sites.start - self._centred_starts[regions])
        nearer, as_near = self._n_nearer(regions, distances), self._n_nearer(regions, distances + 0.25)
        place = nearer + peaks.luck[regions] * (as_near - nearer)
        inner, outer = self._within_edges[regions, :-1], self._within_edges[regions, 1:]
        weights = peaks.ring_weights(sites, self._width, distances)
        before = np.clip(place[:, None], inner, outer) - inner
        return place / outer[:, -1], (weights * before).sum(axis=1) / (weights * (outer - inner)).sum(axis=1)
