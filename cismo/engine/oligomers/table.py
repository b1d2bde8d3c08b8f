"""The table method: time linear in the input, whatever the number of candidates.

A block of the table holds the words that share a prefix. Each window of a sequence adds EPS ** (its mismatches to the
prefix) at its remaining letters; then for each of those letters every cell gains EPS times the sum of its siblings.
A cell ends as the sum of EPS ** distance over the windows: its exponent gives the best distance, its mantissa the
number of windows there.
"""

from typing import Any

import numpy as np

from cismo.engine import simd
from cismo.engine.device import Cpu, Gpu, blocks
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.oligomers.background import new_shells, spread_block, spread_on_gpu
from cismo.engine.oligomers.packed import WORD, WORD_BITS, PackedSets
from cismo.engine.simd import load, multiply_add, store
from cismo.engine.words import mismatches as distance

EPS_BITS = 24
EPS = np.float32(2.0**-EPS_BITS)
# An exact match weighs 2**100 and a cell starts at FLOOR, so that no value turns subnormal, which is slow.
WEIGHTS = np.array([2.0 ** (100 - EPS_BITS * d) for d in range(5)], np.float32)
FLOOR = np.float32(2.0**-40)
# The last two letters lie across a vector's lanes and are spread as each window is added.
LANE_WEIGHTS = simd.aligned_zeros(256, np.float32)
LANE_WEIGHTS[:] = [EPS ** ((a ^ b > 3) + ((a ^ b) & 3 > 0)) for a in range(16) for b in range(16)]
SPAN = 1 << 16  # the most windows that float32 counts exactly here
FLUSH = 63  # the most sequences that six-bit counters hold
CPU_LETTERS, GPU_LETTERS = 8, 6
GPU_CELLS = 4**12  # enough to fill a GPU; narrower words' tables share a launch
_CUDA = "oligomers/table.cu"


def table_seconds(packed: PackedSets) -> float:
    """From the operation counts, at rates measured on one AVX-512 core and derived for an H100."""
    on_gpu = isinstance(packed.device, Gpu)
    letters = min(packed.width, GPU_LETTERS if on_gpu else CPU_LETTERS)
    n_candidates, n_sequences = np.diff(packed.first_candidate), np.diff(packed.first_sequence)
    n_blocks = np.minimum(n_candidates, (4 ** (packed.width - letters) + 2 ** (packed.width - letters)) / 2)
    cells, windows = n_blocks * 4**letters, n_blocks * packed.windows_per_set
    if on_gpu:
        return float(np.sum(2e-12 * cells * n_sequences + 1e-12 * windows + 1.5e-11 * packed.width * 4**packed.width))
    return float(np.sum(3e-10 * cells * (n_sequences + 15) + 3e-9 * windows + 1e-9 * n_candidates * n_sequences))


def by_table(packed: PackedSets) -> None:
    if isinstance(packed.device, Gpu):
        _run_on_gpu(packed.device, packed)
    else:
        _run_on_cpu(packed.device, packed)


def _run_on_gpu(gpu: Gpu, packed: PackedSets) -> None:
    groups = packed.groups_by_prefix(GPU_LETTERS)
    n_sequences = int(np.diff(packed.first_sequence).max())
    n_own = min(FLUSH, blocks(n_sequences * len(groups), 2048))  # for a block; fewer if the card would not fill
    n_shares = blocks(n_sequences, n_own)
    grid = len(groups), min(n_shares, 1 << 15), blocks(n_shares, 1 << 15)
    gpu.launch(_CUDA, "nearest", grid, *packed.arguments[:-1], gpu.put(groups), n_own, packed.mismatches)
    n_sets, step = len(packed.first_sequence) - 1, max(1, GPU_CELLS // 4**packed.width)
    for first_set in range(0, n_sets, step):
        edges = [first_set, min(first_set + step, n_sets)]
        (start, stop), (first, last) = packed.host_offsets[packed.first_sequence[edges]], packed.first_candidate[edges]
        shells = gpu.xp.zeros((packed.mismatches + 1, (edges[1] - first_set) * 4**packed.width), np.int32)
        layout = first_set, packed.width
        gpu.launch(_CUDA, "count_windows", (blocks(stop - start),), packed.windows, start, stop, *layout, shells)
        spread_on_gpu(gpu, shells, packed.width)
        arguments = shells, *shells.shape, packed.candidates, first, last, *layout, packed.totals
        gpu.launch(_CUDA, "sum_shells", (blocks(last - first),), *arguments)


def _run_on_cpu(cpu: Cpu, packed: PackedSets) -> None:
    letters = min(packed.width, CPU_LETTERS)
    groups = packed.groups_by_prefix(letters)
    if letters > 6:
        _order_by_part(packed.windows, packed.offsets)
    by_prefix = np.sort(packed.windows) if packed.width > letters else packed.windows  # which have one prefix a set
    edges = np.searchsorted(by_prefix >> 16, np.arange(256 * (len(packed.first_sequence) - 1) + 1, dtype=np.uint32))

    def work(share: Array) -> None:
        cells = simd.aligned_zeros(4**letters * 9 // 8, np.float32)
        shells = new_shells(packed.mismatches, 4**letters, np.int32)
        for group in share:  # a call each, so that Ctrl-C is heard
            arguments: Any = *packed.arguments[:-1], group, letters, cells, LANE_WEIGHTS
            _nearest(*arguments)
            _totals(by_prefix, edges, packed.candidates, packed.totals, group, letters, shells)

    cpu.each(work, np.array_split(groups, 1 if cpu.threads == 1 else min(len(groups), 8 * cpu.threads)))


@helper
def _row(word: int) -> int:
    """Where a word's vector lies. The padding keeps strided passes out of one cache set."""
    row = word >> 4
    return row + (row >> 4) + (row >> 8) << 4


@helper
def _siblings(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    total = (a + b) + (c + d)
    return (
        multiply_add(total, EPS, a),
        multiply_add(total, EPS, b),
        multiply_add(total, EPS, c),
        multiply_add(total, EPS, d),
    )


@helper
def _load_letter(cells: Array, at: int, step: int) -> tuple[Any, Any, Any, Any]:
    return _siblings(load(cells, at), load(cells, at + step), load(cells, at + 2 * step), load(cells, at + 3 * step))


@helper
def _store_letter(cells: Array, at: int, step: int, a: Any, b: Any, c: Any, d: Any) -> None:
    a, b, c, d = _siblings(a, b, c, d)
    store(cells, at, a)
    store(cells, at + step, b)
    store(cells, at + 2 * step, c)
    store(cells, at + 3 * step, d)


@helper
def _two_letters(cells: Array, at: int, step: int) -> None:
    a, b = _load_letter(cells, at, step), _load_letter(cells, at + 4 * step, step)
    c, d = _load_letter(cells, at + 8 * step, step), _load_letter(cells, at + 12 * step, step)
    _store_letter(cells, at, 4 * step, a[0], b[0], c[0], d[0])
    _store_letter(cells, at + step, 4 * step, a[1], b[1], c[1], d[1])
    _store_letter(cells, at + 2 * step, 4 * step, a[2], b[2], c[2], d[2])
    _store_letter(cells, at + 3 * step, 4 * step, a[3], b[3], c[3], d[3])


@kernel
def _order_by_part(windows: Array, offsets: Array) -> None:
    """Sort each span's windows by the sixteenth of a block that they fall in."""
    places, spare = np.zeros(17, np.int64), np.empty(SPAN, np.uint32)
    for sequence in range(len(offsets) - 1):
        for start in range(offsets[sequence], offsets[sequence + 1], SPAN):
            own = windows[start : min(start + SPAN, offsets[sequence + 1])]
            places[:] = 0
            for window in own:
                places[(window >> 12 & 15) + 1] += 1
            for part in range(16):
                places[part + 1] += places[part]
            for window in own:
                spare[places[window >> 12 & 15]] = window
                places[window >> 12 & 15] += 1
            for i in range(len(own)):
                own[i] = spare[i]


@kernel
def _fill_block(cells: Array, windows: Array, weights: Array, lane_weights: Array, letters: int) -> None:
    size = 1 << 2 * letters
    n = 0
    for start in range(0, size, 4096):  # a part that fits the first-level cache
        for at in range(_row(start), _row(start + 4096), 16):
            store(cells, at, simd.splat(FLOOR))
        while n < len(windows) and windows[np.uint64(n)] & size - 1 < start + 4096:
            window = windows[np.uint64(n)]
            at, weight = _row(window & size - 1), weights[np.uint8(window >> 16)]
            store(cells, at, multiply_add(load(lane_weights, (window & 15) << 4), weight, load(cells, at)))
            n += 1
        for word in range(start, start + 4096, 256):
            _two_letters(cells, _row(word), _row(16))
        for word in range(start, start + 256, 16):
            _two_letters(cells, _row(word), _row(256))
    if size > 4096:
        for word in range(0, 4096, 16):
            _two_letters(cells, _row(word), _row(4096))


@helper
def _decode(values: Any) -> tuple[Any, Any]:
    """Best distance (5 for anything further) and the number of windows at it."""
    bits = simd.float_bits(values)
    nearest = ((bits >> 23) * -2731 + 250 * 2731) >> 16  # (250 - exponent) // 24
    return nearest, simd.truncate(simd.bits_float(bits + ((nearest * 24 - 100) << 23)) + 0.5)


@kernel
def _nearest(
    windows: Array,
    offsets: Array,
    candidates: Array,
    log_background: Array,
    log_table: Array,
    scores: Array,
    n_sequences: Array,
    group: Array,
    letters: int,
    cells: Array,
    lane_weights: Array,
) -> None:
    first, n, mismatches = group[0], group[1] - group[0], log_background.shape[1] - 1
    prefix = (candidates[first] & WORD) >> 16
    weights = np.array([WEIGHTS[distance(prefix, other)] for other in range(256)])
    places, log_sums, counters, best, hits = np.zeros((5, n + 15), np.int32)
    values = np.full(n + 15, FLOOR)
    for c in range(n):
        places[c] = _row(candidates[first + c] & (1 << 2 * letters) - 1) | candidates[first + c] & 15

    for sequence in range(group[2], group[3]):
        start, stop = offsets[sequence], offsets[sequence + 1]
        log_windows = log_table[stop - start]
        for span in range(start, stop, SPAN):
            _fill_block(cells, windows[span : min(span + SPAN, stop)], weights, lane_weights, letters)
            for c in range(n):
                values[c] = cells[np.uint32(places[c])]
            for c in range(0, n, 16):
                nearest, count = _decode(load(values, c))
                if span > start:
                    earlier = load(best, c)
                    count = simd.where(nearest <= earlier, count, 0) + simd.where(earlier <= nearest, load(hits, c), 0)
                    nearest = simd.where(nearest < earlier, nearest, earlier)
                if span + SPAN < stop:
                    store(best, c, nearest)
                    store(hits, c, count)
                    continue
                found = nearest <= mismatches
                logs = simd.gather(log_table, simd.where(found, count, 0)) - log_windows
                store(log_sums, c, load(log_sums, c) + simd.where(found, logs, 0))
                store(counters, c, load(counters, c) + (simd.splat(np.int32(1)) << nearest * 6))
        if (sequence - group[2]) % FLUSH == FLUSH - 1 or sequence == group[3] - 1:
            for c in range(n):
                scores[first + c] += log_sums[c]
                for d in range(mismatches + 1):
                    matched = counters[c] >> 6 * d & 63
                    scores[first + c] -= matched * log_background[first + c, d]
                    n_sequences[first + c] += matched
                log_sums[c] = counters[c] = 0


@kernel
def _totals(
    by_prefix: Array, edges: Array, candidates: Array, totals: Array, group: Array, letters: int, shells: Array
) -> None:
    size, prefix = 1 << 2 * letters, (candidates[group[0]] & WORD) >> 16
    own = edges[256 * (candidates[group[0]] >> WORD_BITS) :]
    for shell in range(len(shells)):  # one at a time, so that it stays in the cache
        counts = shells[shell]
        counts[:] = 0
        for other in range(256):
            if distance(prefix, other) == shell:
                for window in by_prefix[own[other] : own[other + 1]]:
                    counts[np.uint16(window)] += 1
    spread_block(shells, 0, size)
    for c in range(group[0], group[1]):
        for shell in range(len(shells)):
            totals[c] += shells[shell, candidates[c] & size - 1]
