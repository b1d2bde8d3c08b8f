"""Background frequencies of words, and of their mismatch neighbourhoods.

Those are summed for all words at once. `shells[d, word]` starts as a value of the word in shell 0. After one pass per
letter it is the sum of the values of the words at exactly `d` mismatches. Both devices add in the same order, so float
sums agree to the bit.
"""

from typing import Any

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu, blocks
from cismo.engine.dna import Array
from cismo.engine.fixed import fixed_log
from cismo.engine.jit import helper, kernel
from cismo.engine.oligomers.packed import PREFIX_LETTERS, PREFIXES, unfold
from cismo.engine.simd import aligned_zeros, load, store, swap_lanes
from cismo.engine.words import LONGEST_COUNTED, counts_at, reverse_complements

_CUDA = "oligomers/background.cu"


def word_weights(counts: Array, width: int) -> Array:
    """Counts on both strands, plus one."""
    forward = counts_at(counts, width)
    return (forward + forward[reverse_complements(width)] + 1).astype(np.float64)


def longest_filled(counts: Array, per_word: int = 16) -> int:
    """The greatest even width whose table the counts fill."""
    widths = range(2, LONGEST_COUNTED + 1, 2)
    return max((width for width in widths if 2 * counts_at(counts, width).sum() >= per_word * 4**width), default=2)


def markov_tables(counts: Array, core: int) -> Array:
    """For each word of width `core`: its frequency, its first letter's given the rest, its last's given the rest."""
    weights = word_weights(counts, core)
    by_first, by_last = weights.reshape(4, -1), weights.reshape(-1, 4)
    left, right = by_first / by_first.sum(axis=0), by_last / by_last.sum(axis=1, keepdims=True)
    return np.stack([weights / weights.sum(), left.ravel(), right.ravel()])


def neighbourhoods(device: Device, counts: Array, width: int, mismatches: int, core: int = 8) -> DeviceArray:
    """`ln B(word, d)` in fixed point for `d` up to `mismatches`, a row per word that begins with one of PREFIXES.

    Words longer than `core`, an even width, grow outward from their centre as a Markov chain.
    """
    core = min(core, width)
    tables = device.put(markov_tables(counts, core))
    n_words, block = 4**width, 4 ** (width - PREFIX_LETTERS)
    logs = device.xp.empty((len(PREFIXES) * block, mismatches + 1), np.int32)
    if isinstance(device, Gpu):
        shells = device.xp.zeros((mismatches + 1, n_words), np.float32)
        device.launch(_CUDA, "frequencies", (blocks(n_words),), tables, core, width, shells)
        spread_on_gpu(device, shells, width)
        arguments = shells, mismatches + 1, width, device.put(PREFIXES), len(logs), logs
        device.launch(_CUDA, "take_logs", (blocks(len(logs)),), *arguments)
        return logs

    shells = new_shells(mismatches, n_words, np.float32)
    _frequencies(tables, core, width, shells[0])
    for letter in range(PREFIX_LETTERS):
        spread_letter(shells, 0, n_words, n_words >> 2 + 2 * letter)

    def finish(rank: int) -> None:
        start = int(PREFIXES[rank]) * block
        spread_block(shells, start, block)
        _take_logs(shells, start, logs[rank * block :][:block])

    device.each(finish, range(len(PREFIXES)))
    return logs


@kernel
def _frequencies(tables: Array, core: int, width: int, out: Array) -> None:
    within, flank = (1 << 2 * core) - 1, width - core
    tails = np.array([unfold(tail, width) ^ unfold(0, width) for tail in range(4096)])
    for head in range(0, 1 << 2 * width, 4096):
        head_word = unfold(head, width)
        for tail in range(4096):
            word = head_word ^ tails[tail]
            frequency = tables[0, word >> flank & within]
            for step in range(2, flank + 1, 2):
                frequency *= tables[1, word >> flank + step & within] * tables[2, word >> flank - step & within]
            out[head + tail] = frequency


@kernel
def _take_logs(shells: Array, start: int, logs: Array) -> None:
    totals, column = np.zeros(len(logs)), np.empty(len(logs), np.int32)
    for shell in range(len(shells)):
        values = shells[shell, start : start + len(logs)]
        for word in range(len(logs)):
            totals[word] += values[word]
            column[word] = fixed_log(totals[word])
        for word in range(len(logs)):
            logs[word, shell] = column[word]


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
        gpu.launch(_CUDA, name, (blocks(n_words // 4),), shells, n_shells, n_words, 4**letter)
