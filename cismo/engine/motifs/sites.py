"""The likelihood of a matrix. A sequence has no site, or else one, two or three that do not overlap."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from cismo.engine.dna import Array
from cismo.engine.jit import kernel

Arrays = tuple[Array, Array, Array, Array, Array, Array]


@kernel
def find_candidates(terrain: Arrays, frequencies: Array, both_strands: bool, cap: float) -> tuple[Array, Array, Array]:
    """Windows likelier under the matrix than the background: where each sequence's begin, position << 1 | reverse,
    and the likelihood ratio times the chance that a site lies just there."""
    offsets, words, reach, surprise, prior, _ = terrain
    width, n_steps = len(frequencies), (len(frequencies) + 3) // 4
    tables, logs = np.zeros((max(n_steps, 2), 256, 2), np.float32), np.empty((2, 4), np.float32)
    for j in range(width):
        for letter in range(4):
            logs[0, letter] = math.log(frequencies[j, letter])
            logs[1, letter] = math.log(frequencies[width - 1 - j, 3 - letter]) if both_strands else -100.0
        for word in range(256):
            tables[j >> 2, word, 0] += logs[0, word >> 2 * (j & 3) & 3]
            tables[j >> 2, word, 1] += logs[1, word >> 2 * (j & 3) & 3]
    firsts, places, ratios = (
        np.zeros(len(offsets), np.int64),
        np.empty(2 * len(words), np.int32),
        np.empty(2 * len(words), np.float32),
    )
    inset, n = min(3, width - 1), 0
    for sequence in range(len(offsets) - 1):
        n_windows = 0
        for at in range(np.uint64(offsets[sequence]), np.uint64(offsets[sequence + 1])):
            plus = minus = np.float32(surprise[at + np.uint64(width)] - surprise[at])
            first, second = words[at], words[at + np.uint64(4)]
            plus += tables[0, first, 0] + tables[1, second, 0]
            minus += tables[0, first, 1] + tables[1, second, 1]
            for step in range(np.uint64(2), np.uint64(n_steps)):
                word = words[at + np.uint64(4) * step]
                plus, minus = plus + tables[step, word, 0], minus + tables[step, word, 1]
            n_windows += reach[at] >= width
            if max(plus, minus) > 1 and reach[at] >= width:
                for strand in range(2):
                    if (odds := minus if strand else plus) > 1:
                        weight = prior[np.int64(at) + inset] + prior[np.int64(at) + width - 1 - inset]
                        places[n], ratios[n] = np.int64(at) << 1 | strand, weight / (math.exp(-odds) + 1 / cap)
                        n += 1
        firsts[sequence + 1] = n
        for i in range(firsts[sequence], n):
            ratios[i] /= (
                2 * (1 + both_strands) * (n_windows + 20)
            )  # the 20 keeps a scrap of sequence from weighing most
    return firsts, places[:n], ratios[:n]


@kernel
def sequence_odds(firsts: Array, places: Array, ratios: Array, width: int, shares: Array) -> tuple[Array, Array]:
    """Each sequence's likelihood ratio if it has sites, and each window's chance of being one of them then.

    `shares` are the chances of one, two and three sites.
    """
    odds, chances = np.zeros(len(firsts) - 1), np.zeros(len(ratios))
    before, after = np.zeros((2, len(ratios) + 1, 3))  # sums over sets of 1, 2 and 3 windows that do not overlap
    for sequence in range(len(odds)):
        first, stop = firsts[sequence], firsts[sequence + 1]
        before[first, :] = after[stop, :] = 0
        clear = first
        for i in range(first, stop):
            while (places[clear] >> 1) + width <= places[i] >> 1:
                clear += 1
            for k in range(3):
                before[i + 1, k] = before[i, k] + ratios[i] * (before[clear, k - 1] if k else 1.0)
        odds[sequence] = shares[0] * before[stop, 0] + 2 * shares[1] * before[stop, 1] + 6 * shares[2] * before[stop, 2]
        beyond = clear = stop
        for i in range(stop - 1, first - 1, -1):
            while places[beyond - 1] >> 1 >= (places[i] >> 1) + width:
                beyond -= 1
            while clear > first and (places[clear - 1] >> 1) + width > places[i] >> 1:
                clear -= 1
            for k in range(2):
                after[i, k] = after[i + 1, k] + ratios[i] * (after[beyond, 0] if k else 1.0)
            one = before[clear, 0] + after[beyond, 0]
            two = before[clear, 1] + after[beyond, 1] + before[clear, 0] * after[beyond, 0]
            chances[i] = ratios[i] * (shares[0] + 2 * shares[1] * one + 6 * shares[2] * two) / odds[sequence]
    return odds, chances


@register_jitable
def own_share(share: float, exposure: Any) -> Any:
    """The chance that a sequence has sites, where its exposure multiplies the odds of that."""
    return share * exposure / (1 + share * (exposure - 1))


@kernel
def fit_share(odds: Array, exposure: Array, with_sites: float, without: float) -> float:
    """The likeliest share of sequences that have sites, given so many imagined sequences of each kind."""
    low, high = 0.0, 1.0
    for _ in range(14):
        share = (low + high) / 2
        slope = with_sites / share - without / (1 - share)
        for i in range(len(odds)):
            x, e = odds[i] * exposure[i] - 1, exposure[i] - 1
            slope += (x - e) / ((1 + share * x) * (1 + share * e))
        low, high = (share, high) if slope > 0 else (low, share)
    return (low + high) / 2


@kernel
def expect(
    terrain: Arrays,
    frequencies: Array,
    both_strands: bool,
    cap: float,
    shares: Array,
    with_sites: float,
    without: float,
) -> tuple[Array, Array, Array, float]:
    """The candidate windows, the chance that each is a site, each sequence's odds, and the log likelihood ratio."""
    firsts, places, ratios = find_candidates(terrain, frequencies, both_strands, cap)
    odds, weights = sequence_odds(firsts, places, ratios, len(frequencies), shares)
    share = fit_share(odds, terrain[5], with_sites, without)
    likelihood = with_sites * math.log(share) + without * math.log(1 - share)
    for sequence in range(len(odds)):
        own = own_share(share, terrain[5][sequence])
        mixed = 1 + own * (odds[sequence] - 1)
        likelihood += math.log(mixed)
        for i in range(firsts[sequence], firsts[sequence + 1]):
            weights[i] *= own * odds[sequence] / mixed
    return places, weights, odds, likelihood


@kernel
def tally(terrain: Arrays, places: Array, weights: Array, width: int, flank: int) -> tuple[Array, Array]:
    """Weighted letter counts of the sites and their flanks, and the surprise of those letters in the background."""
    _, words, reach, surprise, _, _ = terrain
    counts, surprises = np.zeros((width + 2 * flank, 4)), np.zeros(width + 2 * flank)
    for i in range(len(places)):
        if weights[i] < 0.002:
            continue
        start, reverse = places[i] >> 1, places[i] & 1
        left = 0
        while left < min(flank, start) and reach[start - left - 1] > left + 1:
            left += 1
        for at in range(start - left, start + min(width + flank, reach[start])):
            j = width - 1 - (at - start) + flank if reverse else at - start + flank
            counts[j, words[at] & 3 ^ 3 * reverse] += weights[i]
            surprises[j] += weights[i] * (surprise[at + 1] - surprise[at])
    return counts, surprises
