"""Shuffles that keep every count of short words (Altschul & Erickson 1985)."""

import numpy as np

from cismo.engine.dna import BREAK, Array, N, Sequences
from cismo.engine.draw import below, new_state
from cismo.engine.jit import kernel

PIECE = 100  # bases; a whole promoter shuffled loses its CpG island and A/T tracts, which then pass for motifs


def shuffled(sequences: Sequences, rng: np.random.Generator, order: int = 2) -> Sequences:
    """Each unmasked stretch is shuffled in place, piece by piece, keeping its words of `order + 1` letters."""
    return Sequences(_shuffle_runs(sequences.codes, sequences.offsets, order, new_state(rng)), sequences.offsets)


@kernel
def _shuffle_runs(codes: Array, offsets: Array, order: int, state: Array) -> Array:
    result = codes.copy()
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
                    _shuffle(result[first : last + kept], kept, state)
                start = at + (at < stop and codes[at] & N != 0)
    return result


@kernel
def _shuffle(codes: Array, order: int, state: Array) -> None:
    """A random Euler path through the graph whose vertices are words of `order` letters."""
    n_vertices = 1 << 2 * order
    exits, last_exit = np.zeros((n_vertices, 4), np.int64), np.full(n_vertices, -1)
    first = vertex = 0
    for at in range(len(codes)):
        if at >= order:
            exits[vertex, codes[at] & 3] += 1
        vertex = (vertex << 2 | codes[at] & 3) & n_vertices - 1
        if at < order:
            first = vertex
    # The edges by which vertices are left for the last time must form a tree: Wilson's algorithm draws one.
    in_tree = np.zeros(n_vertices, np.bool_)
    in_tree[vertex] = True
    for origin in range(n_vertices):
        vertex = origin
        while exits[vertex].sum() and not in_tree[vertex]:
            last_exit[vertex] = _pick(exits[vertex], state)
            vertex = (vertex << 2 | last_exit[vertex]) & n_vertices - 1
        vertex = origin
        while last_exit[vertex] >= 0 and not in_tree[vertex]:
            in_tree[vertex] = True
            exits[vertex, last_exit[vertex]] -= 1
            vertex = (vertex << 2 | last_exit[vertex]) & n_vertices - 1
    vertex = first
    for at in range(order, len(codes)):
        letter = _pick(exits[vertex], state)
        if letter < 0:
            letter = last_exit[vertex]
        else:
            exits[vertex, letter] -= 1
        codes[at] = codes[at] & BREAK | letter
        vertex = (vertex << 2 | letter) & n_vertices - 1


@kernel
def _pick(counts: Array, state: Array) -> int:
    a, c, g = counts[0], counts[0] + counts[1], counts[0] + counts[1] + counts[2]
    drawn = below(state, g + counts[3])
    return (drawn >= a) + (drawn >= c) + (drawn >= g) if g + counts[3] else -1
