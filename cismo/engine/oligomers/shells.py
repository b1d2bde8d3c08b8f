"""Sums over mismatch neighbourhoods, for all words at once.

`shells[d, word]` starts as a value of the word in shell 0. After one pass per letter it is the sum of the values of
the words at exactly `d` mismatches. Both devices add in the same order, so float sums agree to the bit.
"""

from typing import Any

from cismo.engine.device import DeviceArray, Gpu, blocks
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.simd import aligned_zeros, load, store, swap_lanes


def new_shells(mismatches: int, n_words: int, dtype: Any) -> Array:
    """Rows are padded so that a word's shells do not share one cache set."""
    return aligned_zeros((mismatches + 1) * (n_words + 80), dtype).reshape(mismatches + 1, -1)


@kernel
def spread_letter(shells: Array, start: int, stop: int, stride: int) -> None:
    """One pass over words `start` to `stop`, for the letter whose place value is `stride` (16 or more)."""
    row = shells.shape[1]
    for group in range(start, stop, 4 * stride):
        for word in range(group, group + stride, 16):
            for shell in range(len(shells) - 1, 0, -1):
                to, of = shell * row + word, (shell - 1) * row + word
                a, b = load(shells, of), load(shells, of + stride)
                c, d = load(shells, of + 2 * stride), load(shells, of + 3 * stride)
                _add(shells, to, b + c + d)
                _add(shells, to + stride, a + d + c)
                _add(shells, to + 2 * stride, d + a + b)
                _add(shells, to + 3 * stride, c + b + a)


@kernel
def spread_block(shells: Array, start: int, size: int) -> None:
    """The passes for all letters that vary among the `size` words from `start`, first letter first."""
    row = shells.shape[1]
    for offset in range(0, size, 16):
        word = start + offset
        span = size
        while span > 16:  # depth first, so that the later passes stay in cache
            if offset & span - 1 == 0:
                spread_letter(shells, word, word + span, span >> 2)
            span >>= 2
        for shell in range(len(shells) - 1, 0, -1):
            v = load(shells, (shell - 1) * row + word)
            _add(shells, shell * row + word, swap_lanes(v, 4) + swap_lanes(v, 8) + swap_lanes(v, 12))
        for shell in range(len(shells) - 1, 0, -1):
            v = load(shells, (shell - 1) * row + word)
            _add(shells, shell * row + word, swap_lanes(v, 1) + swap_lanes(v, 2) + swap_lanes(v, 3))


@helper
def _add(shells: Array, at: int, vector: Any) -> None:
    store(shells, at, load(shells, at) + vector)


def spread_on_gpu(gpu: Gpu, shells: DeviceArray, width: int) -> None:
    """A row may hold several tables of words of that width."""
    n_shells, n_words = shells.shape
    name = "spread_floats" if shells.dtype.kind == "f" else "spread_counts"
    for letter in reversed(range(width)):
        gpu.launch("oligomers/shells.cu", name, (blocks(n_words // 4),), shells, n_shells, n_words, 4**letter)
