"""How often each word and each dyad occurs, and how often it is conserved."""

import numpy as np

from cismo.engine.dna import Array, N, Sequences
from cismo.engine.footprints.marks import CONSERVED, COPY, EXPLAINED, N_LEVELS, level_of, running_conserved
from cismo.engine.jit import kernel
from cismo.engine.words import N_WORDS, SHAPES, counted_as


def count_shapes(marked: Sequences) -> Array:
    """int32 [word, level of the surroundings, whether all the word's letters are conserved]."""
    counts = np.zeros((N_WORDS, N_LEVELS, 2), np.int32)
    add_counts(counts, marked, np.ones(len(marked.codes), bool), 1)
    return counts


def add_counts(counts: Array, marked: Sequences, is_chosen: Array, sign: int) -> None:
    """Add the occurrences that have a letter on a chosen base, or with a `sign` of -1 take them away."""
    running = running_conserved(marked.codes)
    for shape in SHAPES:
        own, counted = counts[shape.columns], counted_as(shape.n_letters)
        last_end = np.full(len(own), -shape.width, np.int32)
        _count(own, marked.codes, marked.offsets, is_chosen, running, *shape, counted, last_end, sign)


@kernel
def _count(
    counts: Array,
    codes: Array,
    offsets: Array,
    is_chosen: Array,
    running: Array,
    left: int,
    gap: int,
    right: int,
    counted: Array,
    last_end: Array,
    sign: int,
) -> None:
    """An occurrence that overlaps an earlier one of its word is left out: the two are conserved or lost together."""
    width = left + gap + right
    columns = (1 << right) - 1 | (1 << left) - 1 << gap + right
    left_bits, right_bits = (1 << 2 * left) - 1 << 2 * right, (1 << 2 * right) - 1
    for region in range(len(offsets) - 1):
        first, stop = offsets[region], offsets[region + 1]
        own = running[first : stop + 1]
        letters = present = conserved = explained = chosen = 0  # of the latest bases, the last one lowest
        for at in range(first, stop):
            code = codes[at]
            letters = letters << 2 | code & 3
            present = present << 1 | (code & (N | COPY) == 0)
            conserved = conserved << 1 | (code & CONSERVED != 0)
            explained = explained << 1 | (code & EXPLAINED != 0)
            chosen = chosen << 1 | is_chosen[at]
            if present & columns != columns:
                continue
            row = counted[letters >> 2 * gap & left_bits | letters & right_bits]
            if chosen & columns and not explained & columns and at - last_end[row] >= width:
                level = level_of(own, at + 1 - width - first, width)
                counts[row, level, np.int64(conserved & columns == columns)] += sign
            last_end[row] = at
