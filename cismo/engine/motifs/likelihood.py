"""The likelihood of matrices. A sequence has no site, or else one, two or three that do not overlap.

Each kernel takes many matrices, allocates nothing and calls no other, which keeps it quick to compile.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.fixed import ONE
from cismo.engine.jit import kernel
from cismo.engine.motifs.dataset import Dataset, DatasetArrays
from cismo.engine.simd import lane_bits, load, lowest_bit

MAX_WIDTH = 24
FLANK = 12  # the most columns that are counted on either side of a matrix
SITE_SHARES = np.array([0.7, 0.22, 0.08])  # of sequences with sites, those with one, two and three
WITH_SITES, WITHOUT_SITES = 3.0, 1.0  # the prior on the share of sequences with sites
MOST_ODDS = math.exp(14)  # of one site, so that a few long copies cannot carry a motif
CHUNK = 1024  # positions scored at a time
BOTH_HALVES = 1 << 32 | 1  # an integer holds two fixed-point scores: this strand's low, the other's high


class Candidates(NamedTuple):
    """The windows that are likelier under a matrix than under the background, matrix by matrix and in order."""

    firsts: Array  # (matrices, sequences + 1) where those of each sequence begin
    places: Array  # position << 1 | reverse
    ratios: Array  # the likelihood ratio, times the chance that a sequence's site lies just there
    widths: Array  # (matrices,)


class Expectation(NamedTuple):
    """The E step of expectation maximisation."""

    candidates: Candidates
    weights: Array  # the chance that each candidate is a site
    odds: Array  # (matrices, sequences) the likelihood ratio of a sequence, if it has sites
    likelihood: Array  # (matrices,) ln of the likelihood ratio of the whole set, with the prior of its share

    def of_matrix(self, number: int) -> slice:
        return slice(self.candidates.firsts[number, 0], self.candidates.firsts[number, -1])


def find_candidates(
    dataset: Dataset, matrices: Sequence[Array], both_strands: bool, rows: Array | None = None, least: float = 1.0
) -> Candidates:
    """`matrices` hold frequencies, each of shape (width, 4). With `rows`, only those sequences are read.

    A window is a candidate if the ln of its likelihood ratio reaches `least`.
    """
    rows = np.arange(len(dataset)) if rows is None else rows
    widths, tables = np.array([len(matrix) for matrix in matrices]), _word_tables(matrices, both_strands)
    firsts, pairs = np.empty((len(matrices), len(rows) + 1), np.int64), np.zeros(CHUNK, np.int64)
    room = len(matrices) * int(dataset.sequences.lengths[rows].sum()) // 8 + 4 * CHUNK
    while True:
        (places, log_ratios), chances = np.empty((2, room), np.int32), np.empty(room, np.float32)
        scratch, found = (pairs, pairs.view(np.int32)), (firsts, places, log_ratios, chances)
        if (n := _scan(dataset.arrays, rows, tables, widths, round(least * ONE), *scratch, *found)) >= 0:
            break
        room *= 4
    inverse = np.exp(log_ratios[:n].astype(np.float32) / -ONE) + 1 / MOST_ODDS
    return Candidates(firsts, places[:n], chances[:n] / ((1 + both_strands) * inverse), widths)


def _word_tables(matrices: Sequence[Array], both_strands: bool) -> Array:
    """The log likelihood of each 4-letter word under each four columns; shape (matrices, MAX_WIDTH / 4, 256)."""
    frequencies = np.ones((2, len(matrices), MAX_WIDTH, 4))
    for number, matrix in enumerate(matrices):
        frequencies[0, number, : len(matrix)] = matrix
        frequencies[1, number, : len(matrix)] = matrix[::-1, ::-1] if both_strands else math.exp(-50)
    forward, reverse = np.rint(np.log(frequencies) * ONE).astype(np.int64)
    columns = (forward + (reverse << 32)).reshape(-1, 2, 4)
    halves = (columns[:, 1, :, None] + columns[:, 0, None, :]).reshape(-1, 2, 16)
    return (halves[:, 1, :, None] + halves[:, 0, None, :]).reshape(len(matrices), -1, 256)


@kernel
def _scan(
    dataset: DatasetArrays,
    rows: Array,
    tables: Array,
    widths: Array,
    least: int,
    pairs: Array,
    odds: Array,
    firsts: Array,
    places: Array,
    log_ratios: Array,
    chances: Array,
) -> int:
    """The number of candidates, or -1 if there is no room for them. `odds` is `pairs`, seen strand by strand."""
    offsets, words, reach, costs, prior = dataset
    n, four, eight = 0, np.uint64(4), np.uint64(8)
    for k in range(len(widths)):
        width, inset, firsts[k, 0] = widths[k], min(3, widths[k] - 1), n
        for number in range(len(rows)):
            begin, end = offsets[rows[number]], offsets[rows[number] + 1]
            for start in range(begin, end, CHUNK):
                size, base, after = min(CHUNK, end - start), np.uint64(start), np.uint64(start + width)
                if n + 2 * size > len(places):
                    return -1
                for i in range(np.uint64(size)):
                    at = base + i
                    own = tables[k, 0, words[at]] + tables[k, 1, words[at + four]] + tables[k, 2, words[at + eight]]
                    pairs[i] = own + np.int64(np.uint32(costs[after + i] - costs[at])) * BOTH_HALVES
                for step in range(3, (width + 3) >> 2):
                    later = np.uint64(start + 4 * step)
                    for i in range(np.uint64(size)):
                        pairs[i] += tables[k, np.uint64(step), words[later + i]]
                for block in range(0, 2 * size, 64):
                    likely = 0
                    for lane in range(0, 64, 16):
                        likely |= lane_bits(load(odds, block + lane) >= least) << lane
                    while likely:
                        place = block + lowest_bit(likely)
                        likely &= likely - 1
                        places[np.uint64(n)], log_ratios[np.uint64(n)] = 2 * start + place, odds[np.uint64(place)]
                        n += (place < 2 * size) & (reach[np.uint64(start + (place >> 1))] >= width)
            firsts[k, number + 1], n_windows = n, 20  # the 20 keeps a scrap of sequence from weighing most
            for i in range(np.uint64(begin), np.uint64(end)):
                n_windows += reach[i] >= width
            for c in range(np.uint64(firsts[k, number]), np.uint64(n)):
                left = places[c] >> 1
                weight = (prior[left + inset] + prior[left + width - 1 - inset]) / 2 if len(prior) else 1.0
                chances[c] = weight / n_windows
    return n


def sum_by_sequence(candidates: Candidates) -> Array:
    """Shape (matrices, sequences): the likelihood ratio of each sequence, if it has exactly one site."""
    running = np.concatenate([[0], candidates.ratios.cumsum(dtype=float)])
    return np.diff(running[candidates.firsts])


def sequence_odds(candidates: Candidates, shares: Array = SITE_SHARES) -> tuple[Array, Array]:
    """Each sequence's likelihood ratio if it has sites, and each window's chance of being one of them then.

    `shares` are the chances of one, two and three sites.
    """
    sizes = np.diff(candidates.firsts)
    odds, chances = np.zeros(sizes.shape), np.empty(len(candidates.ratios))
    before, after = np.zeros((2, sizes.max(initial=0) + 1, 3))
    _sum_over_sites(*candidates, shares, before, after, odds, chances)
    return odds, chances


@kernel
def _sum_over_sites(
    firsts: Array,
    places: Array,
    ratios: Array,
    widths: Array,
    shares: Array,
    before: Array,
    after: Array,
    odds: Array,
    chances: Array,
) -> None:
    """`before` and `after` are room for sums over sets of 1, 2 and 3 windows that do not overlap."""
    for k in range(len(widths)):
        for sequence in range(odds.shape[1]):
            first, width = firsts[k, sequence], widths[k]
            n, clear = firsts[k, sequence + 1] - first, 0
            for i in range(n):
                while (places[first + clear] >> 1) + width <= places[first + i] >> 1:
                    clear += 1
                before[i + 1, 0] = before[i, 0] + ratios[first + i]
                before[i + 1, 1] = before[i, 1] + ratios[first + i] * before[clear, 0]
                before[i + 1, 2] = before[i, 2] + ratios[first + i] * before[clear, 1]
            total = shares[0] * before[n, 0] + 2 * shares[1] * before[n, 1] + 6 * shares[2] * before[n, 2]
            odds[k, sequence], beyond, clear = total, n, n
            after[n, 0] = after[n, 1] = 0
            for i in range(n - 1, -1, -1):
                start, ratio = places[first + i] >> 1, ratios[first + i]
                while places[first + beyond - 1] >> 1 >= start + width:
                    beyond -= 1
                while clear > 0 and (places[first + clear - 1] >> 1) + width > start:
                    clear -= 1
                after[i, 0], after[i, 1] = after[i + 1, 0] + ratio, after[i + 1, 1] + ratio * after[beyond, 0]
                one = before[clear, 0] + after[beyond, 0]
                two = before[clear, 1] + after[beyond, 1] + before[clear, 0] * after[beyond, 0]
                chances[first + i] = ratio * (shares[0] + 2 * shares[1] * one + 6 * shares[2] * two) / total


def own_share(share: Any, exposure: Array) -> Array:
    """The chance that a sequence has sites, where its exposure multiplies the odds of that."""
    return share * exposure / (1 + share * (exposure - 1))


def fit_shares(odds: Array, exposure: Array, with_sites: float, without: float) -> Array:
    """For each matrix, the likeliest share of sequences that have sites, given so many imagined ones of each kind."""
    shares = np.empty(len(odds))
    _bisect_shares(odds, exposure, with_sites, without, shares)
    return shares


@kernel
def _bisect_shares(odds: Array, exposure: Array, with_sites: float, without: float, shares: Array) -> None:
    for k in range(len(shares)):
        low, high = 0.0, 1.0
        for _ in range(14):
            share = (low + high) / 2
            slope = with_sites / share - without / (1 - share)
            for i in range(len(exposure)):
                x, e = odds[k, i] * exposure[i] - 1, exposure[i] - 1
                slope += (x - e) / ((1 + share * x) * (1 + share * e))
            low, high = (share, high) if slope > 0 else (low, share)
        shares[k] = (low + high) / 2


def expect(dataset: Dataset, matrices: Sequence[Array], both_strands: bool) -> Expectation:
    candidates = find_candidates(dataset, matrices, both_strands)
    odds, chances = sequence_odds(candidates)
    shares = fit_shares(odds, dataset.exposure, WITH_SITES, WITHOUT_SITES)
    own = own_share(shares[:, None], dataset.exposure)
    mixed = 1 + own * (odds - 1)
    likelihood = WITH_SITES * np.log(shares) + WITHOUT_SITES * np.log1p(-shares) + np.log(mixed).sum(axis=1)
    chances *= np.repeat((own * odds / mixed).ravel(), np.diff(candidates.firsts).ravel())
    return Expectation(candidates, chances, odds, likelihood)


def tally(dataset: Dataset, candidates: Candidates, weights: Array, flanks: Array) -> Array:
    """The letters of each matrix's sites and of so many bases on either side, each site counted by its weight.

    The shape is (matrices, FLANK + MAX_WIDTH + FLANK, 5), with a matrix's first column at FLANK. After A, C, G and T
    comes the sum of their -ln(background probability).
    """
    sums = np.zeros((len(flanks), MAX_WIDTH + 2 * FLANK, 5))
    _tally(dataset.arrays, candidates.firsts, candidates.places, candidates.widths, weights, flanks, sums)
    return sums


@kernel
def _tally(
    dataset: DatasetArrays, firsts: Array, places: Array, widths: Array, weights: Array, flanks: Array, sums: Array
) -> None:
    _, words, reach, costs, _ = dataset
    for k in range(len(widths)):
        width, flank = widths[k], flanks[k]
        for i in range(firsts[k, 0], firsts[k, -1]):
            weight, start, reverse = weights[i], places[i] >> 1, places[i] & 1
            if weight < 0.002:
                continue
            left = 0
            while left < min(flank, start) and reach[np.uint64(start - left - 1)] > left + 1:
                left += 1
            for j in range(-left, min(width + flank, reach[start])):
                at, column = np.uint64(start + j), np.uint64(FLANK + (width - 1 - j if reverse else j))
                sums[k, column, np.uint64(words[at] & 3 ^ 3 * reverse)] += weight
                sums[k, column, 4] += weight / ONE * np.uint32(costs[np.uint64(start + j + 1)] - costs[at])
