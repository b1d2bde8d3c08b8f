"""The methods that need no table.

*Pairs* sets every candidate against every window, which is cheaper for short or heavily masked input. With
*neighbours* each window visits the words within reach; on a CPU that wins on many short sequences.
"""

from functools import cache, partial
from itertools import pairwise
from math import comb, inf
from typing import Any

import numpy as np

from cismo.engine.device import THREADS, Gpu, blocks
from cismo.engine.dna import Array
from cismo.engine.jit import kernel
from cismo.engine.oligomers.packed import WORD, PackedSets
from cismo.engine.simd import count_bits, load, popcount, splat, store, where

LANES = 32
SPAN = (1 << 15) - 1  # the most windows that a lane counts
SEQUENCES_PER_CALL = 256  # so that Ctrl-C is heard


def pairs_seconds(packed: PackedSets) -> float:
    """From the operation counts, at rates measured on one AVX-512 core and derived for an H100."""
    n_candidates = np.diff(packed.first_candidate).astype(float)
    if isinstance(packed.device, Gpu):
        return float(np.sum(5e-13 * n_candidates * packed.windows_per_set))
    return float(np.sum(n_candidates * (7e-11 * packed.windows_per_set + 2e-9 * np.diff(packed.first_sequence))))


def by_pairs(packed: PackedSets) -> None:
    device = packed.device
    if isinstance(device, Gpu):
        groups = packed.groups_of_size(THREADS)
        grid = len(groups), min(int(np.diff(packed.first_sequence).max()), blocks(2048, len(groups)))
        device.launch(
            "oligomers/direct.cu", "all_pairs", grid, *packed.arguments, device.put(groups), packed.mismatches
        )
    else:
        arguments: Any = _bit_planes(packed.windows), _bit_planes(packed.candidates), *packed.arguments[1:]
        device.each(partial(_all_pairs, *arguments), packed.groups_of_size(128 * LANES))


@kernel
def _bit_planes(words: Array) -> Array:
    """The letters' low bits in one row and high bits in the other, so that a word fits a 16-bit lane."""
    planes = np.zeros((2, len(words) + LANES), np.int16)
    for plane in range(2):
        for i in range(len(words)):
            bits = words[i] >> plane & 0x555555
            planes[plane, i] = bits & 0xFFF | bits >> 12 << 1
    return planes


@kernel
def _all_pairs(
    window_planes: Array,
    candidate_planes: Array,
    offsets: Array,
    candidates: Array,
    log_background: Array,
    log_table: Array,
    scores: Array,
    n_sequences: Array,
    totals: Array,
    group: Array,
) -> None:
    mismatches = log_background.shape[1] - 1
    lanes = np.empty((3, LANES), np.int16)
    best, hits = np.zeros((2, LANES), np.int64)
    for first in range(group[0], group[1], LANES):
        low, high = load(candidate_planes, first), load(candidate_planes, candidate_planes.shape[1] + first)
        for sequence in range(group[2], group[3]):
            start, stop = offsets[sequence], offsets[sequence + 1]
            for span in range(start, stop, SPAN):
                nearest = splat(np.int16(mismatches))
                count = within = splat(np.int16(0))
                for w in range(np.uint64(span), np.uint64(min(span + SPAN, stop))):
                    d = popcount(low ^ window_planes[0, w] | high ^ window_planes[1, w])
                    count = where(nearest <= d, count, 0)
                    nearest = where(d < nearest, d, nearest)
                    count = where(d == nearest, count + 1, count)
                    within = where(d <= mismatches, within + 1, within)
                store(lanes, 0, nearest)
                store(lanes, LANES, count)
                store(lanes, 2 * LANES, within)
                for lane in range(min(LANES, group[1] - first)):
                    c = first + lane
                    totals[c] += lanes[2, lane]
                    if span == start or lanes[0, lane] < best[lane]:
                        best[lane], hits[lane] = lanes[0, lane], lanes[1, lane]
                    elif lanes[0, lane] == best[lane]:
                        hits[lane] += lanes[1, lane]
                    found = (span + SPAN >= stop) & (hits[lane] > 0)
                    ratio = log_table[hits[lane]] - log_table[stop - start] - log_background[c, best[lane]]
                    scores[c] += found * ratio
                    n_sequences[c] += found


def neighbours_seconds(packed: PackedSets) -> float:
    """From the operation counts, at rates measured on one core. It has no GPU kernel, and uses one thread."""
    if isinstance(packed.device, Gpu):
        return inf
    visits = packed.windows_per_set * sum(comb(packed.width, d) * 3.0**d for d in range(packed.mismatches + 1))
    occupied = np.diff(packed.first_candidate) / 4**packed.width
    return packed.device.threads * float(np.sum(visits * (1e-9 + 1e-8 * occupied)))


def by_neighbours(packed: PackedSets) -> None:
    windows, offsets, _, log_background, log_table, scores, n_sequences, totals = packed.arguments
    changes = _changes(packed.width, packed.mismatches)
    for (first, stop), sequences in zip(pairwise(packed.first_candidate), pairwise(packed.first_sequence), strict=True):
        own = slice(first, stop)
        index, sums = _index(packed.candidates[own], 4**packed.width), (scores[own], n_sequences[own], totals[own])
        arguments: Any = *index, *changes, log_background[own], log_table, *sums
        for start in range(*sequences, SEQUENCES_PER_CALL):
            some = offsets[start : min(start + SEQUENCES_PER_CALL, sequences[1]) + 1]
            _visit(windows, some, *arguments)


@cache
def _changes(width: int, mismatches: int) -> tuple[Array, Array]:
    """What to XOR a word with to reach each of its neighbours, nearest first, and their distances."""
    changes, distances = np.zeros(1, np.uint32), np.zeros(1, np.int32)
    for letter in range(width):
        near = distances < mismatches
        changes = np.concatenate([changes, *(changes[near] | other << 2 * letter for other in (1, 2, 3))])
        distances = np.concatenate([distances, np.tile(distances[near] + 1, 3)])
    order = np.argsort(distances, kind="stable")
    return changes[order], distances[order]


@kernel
def _index(candidates: Array, n_words: int) -> tuple[Array, Array]:
    """A bit for each word that is a candidate, and the first candidate of every 64 words. Both fit the cache."""
    present, firsts = np.zeros(n_words // 64, np.uint64), np.zeros(n_words // 64, np.uint32)
    for c in range(len(candidates) - 1, -1, -1):
        word = candidates[c] & WORD
        present[word >> 6] |= np.uint64(1) << np.uint64(word & 63)
        firsts[word >> 6] = c
    return present, firsts


@kernel
def _visit(
    windows: Array,
    offsets: Array,
    present: Array,
    firsts: Array,
    changes: Array,
    distances: Array,
    log_background: Array,
    log_table: Array,
    scores: Array,
    n_sequences: Array,
    totals: Array,
) -> None:
    best, hits = np.zeros((2, len(scores)), np.int32)
    met, reached = np.empty(len(scores) + 1, np.uint32), np.empty(len(log_table), np.uint32)
    for sequence in range(len(offsets) - 1):
        own, n_met = windows[offsets[sequence] : offsets[sequence + 1]], 0
        for k in range(len(changes)):
            change, d, n = changes[k], distances[k], np.uint64(0)
            for window in own:  # without a branch, since no one can predict which words are candidates
                word = np.uint64((window ^ change) & WORD)
                reached[n] = word
                n += present[word >> np.uint64(6)] >> (word & np.uint64(63)) & np.uint64(1)
            for word in reached[:n]:
                earlier = present[word >> 6] & (np.uint64(1) << np.uint64(word & 63)) - np.uint64(1)
                c = np.uint32(firsts[word >> 6] + count_bits(earlier))
                is_new = hits[c] == 0
                met[np.uint64(n_met)] = c
                n_met += is_new
                best[c] = d if is_new else best[c]
                hits[c] += best[c] == d
                totals[c] += 1
        for c in met[:n_met]:
            scores[c] += log_table[hits[c]] - log_table[len(own)] - log_background[c, best[c]]
            n_sequences[c] += 1
            hits[c] = 0
