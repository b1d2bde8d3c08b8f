"""Shuffles that keep every count of short words (Altschul & Erickson 1985), and how real DNA differs from them."""

import numpy as np

from cismo.engine.dna import BREAK, Array, N, Sequences
from cismo.engine.jit import helper, kernel
from cismo.engine.randomness import below, new_state
from cismo.engine.relatives import LONGEST_PERIOD

PIECE = 100  # bases; a whole promoter shuffled loses its CpG island and A/T tracts, which then pass for motifs
LAST_EXIT, IN_TREE = 4, 5
# Real DNA that shares no regulator still holds codons, worn tandem repeats and the general motifs of promoters, which
# shuffles lack. Where they are the only control, a finding must go beyond that.
LEAST_STRAY, REPETITIVE_STRAY = 0.2, 0.6
FEW_REGIONS = 40  # larger sets of promoters really do share their general motifs
CORE_BASES = 250  # of a promoter hold its general motifs, which stand out less in longer regions
FREE_REGIONS, FREE_KB = 7, 40  # in less, neither the general motifs nor the codons repay the cost of a matrix
STRAY_BASES = 1000  # of a region, up to which that stray holds


def shuffled(sequences: Sequences, rng: np.random.Generator, order: int = 2) -> Sequences:
    """Each unmasked stretch is shuffled in place, piece by piece, keeping its words of `order + 1` letters."""
    result = sequences.codes.copy()
    _shuffle_runs(sequences.codes, sequences.offsets, order, new_state(rng), np.zeros((4**order, 6), np.int64), result)
    return Sequences(result, sequences.offsets)


@kernel
def _shuffle_runs(codes: Array, offsets: Array, order: int, state: Array, graph: Array, result: Array) -> None:
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        for at in range(start, stop + 1):
            if at == stop or codes[at] & (N | BREAK):
                # A short stretch has few other orders that keep its longer words.
                kept = order if at - start >= 40 else min(order, 1) if at - start >= 16 else 0
                length, n_pieces = at - start - kept, max(1, (at - start + PIECE // 2) // PIECE)
                for piece in range(n_pieces if length > 1 else 0):
                    # Pieces overlap in their first and last letters, which a shuffle leaves as they are.
                    first, last = start + length * piece // n_pieces, start + length * (piece + 1) // n_pieces
                    _shuffle(result[first : last + kept], kept, state, graph)
                start = at + (at < stop and codes[at] & N != 0)


@helper
def _shuffle(codes: Array, order: int, state: Array, graph: Array) -> None:
    """A random Euler path through the graph whose vertices are words of `order` letters.

    `graph` has a row for each vertex: its unused exits by letter, which end as 0, then LAST_EXIT and IN_TREE.
    """
    n_vertices = 1 << 2 * order
    for vertex in range(n_vertices):
        graph[vertex, LAST_EXIT], graph[vertex, IN_TREE] = -1, 0
    first = vertex = 0
    for at in range(len(codes)):
        if at >= order:
            graph[vertex, codes[at] & 3] += 1
        vertex = (vertex << 2 | codes[at] & 3) & n_vertices - 1
        if at < order:
            first = vertex
    # The edges by which vertices are left for the last time must form a tree: Wilson's algorithm draws one.
    graph[vertex, IN_TREE] = 1
    for origin in range(n_vertices):
        vertex = origin
        while graph[vertex, 0] + graph[vertex, 1] + graph[vertex, 2] + graph[vertex, 3] and not graph[vertex, IN_TREE]:
            graph[vertex, LAST_EXIT] = _pick(graph[vertex], state)
            vertex = (vertex << 2 | graph[vertex, LAST_EXIT]) & n_vertices - 1
        vertex = origin
        while graph[vertex, LAST_EXIT] >= 0 and not graph[vertex, IN_TREE]:
            graph[vertex, IN_TREE] = 1
            graph[vertex, graph[vertex, LAST_EXIT]] -= 1
            vertex = (vertex << 2 | graph[vertex, LAST_EXIT]) & n_vertices - 1
    vertex = first
    for at in range(order, len(codes)):
        letter = _pick(graph[vertex], state)
        if letter < 0:
            letter = graph[vertex, LAST_EXIT]
        else:
            graph[vertex, letter] -= 1
        codes[at] = codes[at] & BREAK | letter
        vertex = (vertex << 2 | letter) & n_vertices - 1


@helper
def _pick(counts: Array, state: Array) -> int:
    a, c, g = counts[0], counts[0] + counts[1], counts[0] + counts[1] + counts[2]
    drawn = below(state, g + counts[3])
    return (drawn >= a) + (drawn >= c) + (drawn >= g) if g + counts[3] else -1


def usual_stray(frequencies: Array) -> float:
    """For a matrix of shape (width, 4). Those that match themselves when shifted, like GAAGAAGAA, stray most."""
    centred = frequencies - 0.25
    overlaps = [float((centred[shift:] * centred[:-shift]).sum()) for shift in range(1, LONGEST_PERIOD + 1)]
    return round(LEAST_STRAY + REPETITIVE_STRAY * max(0.0, *overlaps) / max(float((centred**2).sum()), 1e-9), 6)


def usual_evidence(frequencies: Array, n_regions: int, n_bases: int) -> float:
    """The score, in nats, that a new motif may owe to being in real DNA."""
    n_cores = min(n_regions, FEW_REGIONS) * min(1.0, CORE_BASES * n_regions / max(n_bases, 1)) ** 0.5
    return usual_stray(frequencies) * (max(0.0, n_cores - FREE_REGIONS) + max(0.0, n_bases / 1000 - FREE_KB))


def usual_shift(frequencies: Array, n_regions: int, n_bases: int) -> float:
    """How far, in standard deviations, a matrix's mean affinity in real regions may lie from that in their shuffles.

    Codons and worn repeats add up with a region's length, and chance only with its root.
    """
    growth = max(1.0, n_bases / n_regions / STRAY_BASES) ** 0.5
    return growth * usual_stray(frequencies) + LEAST_STRAY * min(1.0, FEW_REGIONS / n_regions)
