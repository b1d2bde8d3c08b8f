"""The table of regions x words, multiplied by a weight for each region.

The table itself is never stored: its rows are read off the bases, which is as quick as reading a sparse copy and takes
no memory.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from cismo.engine.device import Device, Gpu
from cismo.engine.dna import Array
from cismo.engine.jit import kernel
from cismo.engine.motifs.dataset import Dataset
from cismo.engine.words import FIRST_COLUMN, N_WORDS, Shape, counted_as
from cismo.engine.words import SHAPES as SHAPES

CLUMP = 16  # a word that was there within so many bases before is not counted again
_LAYOUT = np.column_stack([SHAPES, FIRST_COLUMN[:-1]]).astype(np.int32)


@cache
def _as_read(both_strands: bool) -> Array:
    """`counted_as` for each shape in turn, by the letters as a dataset has them, with the first one lowest."""
    tables = [counted_as(shape.n_letters, both_strands).reshape((4,) * shape.n_letters) for shape in SHAPES]
    return np.concatenate([table.T.ravel() for table in tables])


def word_sums(device: Device, dataset: Dataset, rows: Array, weights: Array, both_strands: bool) -> Array:
    """For each word, the sum over `rows` of its count times their whole-number `weights`; shape (N_WORDS,)."""
    offsets, words, reach, _, _ = dataset.arrays
    inputs = offsets, words, reach, rows.astype(np.int64), weights.astype(np.int64), _LAYOUT, _as_read(both_strands)
    sums = device.xp.zeros(N_WORDS, np.int64)
    if isinstance(device, Gpu):
        device.launch("motifs/word_table.cu", "add_words", (len(rows), len(SHAPES)), *map(device.put, inputs), sums)
    else:
        _add_words(*inputs, np.full(N_WORDS, -2 * CLUMP, np.int32), sums)
    return device.get(sums)


def regions_with(dataset: Dataset, shape: Shape, columns: Sequence[int], both_strands: bool) -> list[int]:
    """How many regions hold each of these words, which are of one shape without a gap."""
    offsets, words, reach, _, _ = dataset.arrays
    size = 4**shape.n_letters
    numbers = np.zeros(size, np.uint8)
    numbers[np.array(columns, int) - shape.columns.start] = 1 + np.arange(len(columns))
    found = numbers[_as_read(both_strands)[shape.columns]].take(
        (words[:-4] | words[4:].astype(np.uint16) << 8) & size - 1
    )
    (starts,) = np.nonzero((found > 0) & (reach[:-4] >= shape.n_letters))
    pairs = np.unique(np.searchsorted(offsets, starts, side="right") << 8 | found[starts])
    return np.bincount(pairs & 255, minlength=1 + len(columns))[1:].tolist()


@kernel
def _add_words(
    offsets: Array,
    words: Array,
    reach: Array,
    rows: Array,
    weights: Array,
    layout: Array,
    counted: Array,
    last_seen: Array,
    sums: Array,
) -> None:
    """Shape by shape, so that its columns stay in the cache."""
    for shape in range(len(layout)):
        left, right, first = layout[shape, 0], layout[shape, 2], np.uint64(layout[shape, 3])
        apart, width = np.uint64(left + layout[shape, 1]), left + layout[shape, 1] + right
        left_bits, right_bits, clock = (1 << 2 * left) - 1, (1 << 2 * right) - 1, 0
        for number in range(len(rows)):
            weight = weights[number]
            for at in range(np.uint64(offsets[rows[number]]), np.uint64(offsets[rows[number] + 1])):
                clock += 1
                if reach[at] >= width:
                    word = words[at] & left_bits | (words[at + apart] & right_bits) << 2 * left
                    column = first + counted[first + np.uint64(word)]
                    sums[column] += weight * (clock - last_seen[column] > CLUMP)
                    last_seen[column] = clock
            clock += CLUMP
