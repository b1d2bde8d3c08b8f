"""Each matrix's binding odds, summed over every window of a region, with no cut-off.

Matrices are taken 32 at a time, one in each lane of a vector, and lined up by their centres. A table gives the log odds
of four letters at once. Every lane adds up its windows in their order, so both devices give the same bits.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cismo.engine import simd
from cismo.engine.device import Device, DeviceArray, Gpu, blocks
from cismo.engine.dna import Array, Sequences
from cismo.engine.jit import kernel
from cismo.engine.matrix import Matrix, log_odds
from cismo.engine.scan.scanner import WIDEST, words_and_reach

MATRICES_PER_GROUP = 32
ROW = 2 * MATRICES_PER_GROUP  # of a table: the forward strands, then the reverse ones
MARGIN = WIDEST // 2  # of zeros before the first word
# A *code* is the top half of a float32. Its bits are the float's base-2 logarithm plus 127, to within 0.043, so a shift
# turns a sum of logarithms into odds, and another turns a sum of odds back into a logarithm.
CODES_PER_BIT = 128
CODE_OF_EVEN_ODDS = round((127 - 0.043) * CODES_PER_BIT)
LOWEST, HIGHEST = -60 * CODES_PER_BIT, 100 * CODES_PER_BIT  # of a window; no sum of these leaves a float32's range
MOST_BITS = 250  # that a matrix's columns may add up to, either way, in an int16
GPU_THREADS, LANES_PER_THREAD = 1024, 4
_CUDA = "affinity/odds.cu"


class SummedOdds(NamedTuple):
    """Codes of shape (regions, matrices); `to_bits` reads them."""

    summed: Array  # over all windows, each with its weight
    best: Array  # of the best window, without its weight


def to_bits(codes: Array) -> Array:
    """Base-2 logarithms of the odds."""
    return (codes.astype(float) - CODE_OF_EVEN_ODDS) / CODES_PER_BIT


def fixed_bits(bits: Array) -> Array:
    """In the kernels' unit."""
    return np.rint(bits * CODES_PER_BIT).astype(np.int16)


def to_odds(log_odds: Array) -> Array:
    """From `fixed_bits`, as the kernels do it."""
    return ((log_odds.astype(np.int32) + CODE_OF_EVEN_ODDS) << 16).view(np.float32)


class OddsSummer:
    """Matrices made ready for a device."""

    def __init__(self, device: Device, matrices: Sequence[Matrix], letters: Array, both_strands: bool) -> None:
        self._device = device
        widths = np.array([matrix.width for matrix in matrices])
        order = np.argsort(widths, kind="stable")
        groups = [order[at : at + MATRICES_PER_GROUP] for at in range(0, len(order), MATRICES_PER_GROUP)]
        first_step = np.cumsum([0, *(blocks(widths[group].max(), 4) for group in groups)], dtype=np.int32)
        tables = simd.aligned_zeros(int(first_step[-1]) * 256 * ROW, np.int16)  # step, four letters, strand, lane
        extents = np.zeros((len(groups), 2, MATRICES_PER_GROUP), np.int16)  # columns before a centre, and from it on
        for number, group in enumerate(groups):
            own = tables[first_step[number] * 256 * ROW : first_step[number + 1] * 256 * ROW]
            own[:] = _word_scores([_column_scores(matrices[k], letters) for k in group], both_strands).ravel()
            extents[number, :, : len(group)] = widths[group] // 2, widths[group] - widths[group] // 2
        if isinstance(device, Gpu):
            forward, reverse = tables.reshape(-1, 2, MATRICES_PER_GROUP).astype(np.int32).transpose(1, 0, 2)
            tables = forward + (reverse << 16)
        self._tables = [device.put(table) for table in (tables, first_step, extents.ravel())]
        self._matrix_of, self._n_groups = device.put(order.astype(np.int32)), len(groups)

    def odds(self, codes: DeviceArray, offsets: DeviceArray, log_weights: DeviceArray) -> SummedOdds:
        """`log_weights`, from `fixed_bits`, are for the window centred on each base, on its better strand."""
        if isinstance(self._device, Gpu):
            return self._on_gpu(self._device, codes, offsets, log_weights)
        # A narrow matrix's first word may begin in the region before, under columns that score nothing.
        letters, n_lanes = np.pad(codes & 3, (MARGIN, MARGIN + 4)), self._n_groups * MATRICES_PER_GROUP
        words = letters[:-3] + letters[1:-2] * 4 + letters[2:-1] * 16 + letters[3:] * 64
        sums, best = (np.empty((len(offsets) - 1, n_lanes), kind) for kind in (np.float32, np.int16))
        bases = words, words_and_reach(Sequences(codes, offsets))[1], log_weights, offsets
        arguments: list[Any] = [*self._tables, *bases, n_lanes, sums.ravel(), best.ravel()]
        _sum_odds(*arguments)
        lanes = np.argsort(self._matrix_of)
        within = lanes % MATRICES_PER_GROUP
        sum_of = lanes - within + within % 2 * (MATRICES_PER_GROUP // 2) + within // 2  # the even lanes come first
        summed, top = (sums.view(np.int32) >> 16).astype(np.uint16), (best + CODE_OF_EVEN_ODDS).astype(np.uint16)
        return SummedOdds(summed.take(sum_of, axis=1), top.take(lanes, axis=1))

    def _on_gpu(self, gpu: Gpu, codes: DeviceArray, offsets: DeviceArray, log_weights: DeviceArray) -> SummedOdds:
        n_regions, n_matrices = len(offsets) - 1, len(self._matrix_of)
        words, centres = gpu.xp.zeros(len(codes) + 2 * MARGIN, np.uint32), gpu.xp.empty(len(codes), np.int32)
        gpu.launch(_CUDA, "read_ahead", (n_regions,), codes, log_weights, offsets, words, centres)
        summed, best = gpu.xp.empty((2, n_regions, n_matrices), np.uint16)
        grid = blocks(n_regions * MATRICES_PER_GROUP // LANES_PER_THREAD, GPU_THREADS), self._n_groups
        arguments = *self._tables, self._matrix_of, words, centres, offsets, n_regions, n_matrices, summed, best
        gpu.launch(_CUDA, "sum_odds", grid, *arguments, threads=GPU_THREADS)
        return SummedOdds(gpu.get(summed), gpu.get(best))


def _column_scores(matrix: Matrix, letters: Array) -> Array:
    most = MOST_BITS / matrix.width  # which only matrices of over 44 columns reach
    return fixed_bits(np.clip(log_odds(matrix.frequencies, letters), -most, most))


def _word_scores(scores: Sequence[Array], both_strands: bool) -> Array:
    """Shape (steps, 256, 2, lanes): of each four letters, the first lowest, under each four columns."""
    span = 4 * blocks(max(map(len, scores)), 4)
    columns = np.zeros((span, 4, 2, MATRICES_PER_GROUP), np.int16)
    for lane, own in enumerate(scores):
        start = span // 2 - len(own) // 2
        columns[start : start + len(own), :, 0, lane] = own
        columns[start : start + len(own), :, 1, lane] = own[::-1, ::-1] if both_strands else own
    words = np.arange(256)
    return np.stack([columns[place::4, words >> 2 * place & 3] for place in range(4)]).sum(axis=0, dtype=np.int16)


@kernel
def _sum_odds(
    tables: Array,
    first_step: Array,
    extents: Array,
    words: Array,
    reach: Array,
    log_weights: Array,
    offsets: Array,
    n_lanes: int,
    sums: Array,
    best: Array,
) -> None:
    for group in range(len(first_step) - 1):
        first, n_steps = first_step[group], first_step[group + 1] - first_step[group]
        before, after = simd.load(extents, group * ROW), simd.load(extents, group * ROW + MATRICES_PER_GROUP)
        half = 2 * n_steps
        for region in range(len(offsets) - 1):
            even = odd = simd.splat(np.float32(0))  # the sums of those lanes
            top = simd.splat(np.int16(LOWEST))
            left = 0  # the bases before the centre that a window may cover; `right` counts those from it on
            for centre in range(offsets[region], offsets[region + 1]):
                right = reach[np.uint64(centre)]
                if right:
                    at = centre + MARGIN - half
                    row = (first * 256 + words[np.uint64(at)]) * ROW
                    forward, reverse = simd.load(tables, row), simd.load(tables, row + MATRICES_PER_GROUP)
                    for step in range(1, n_steps):
                        row = ((first + step) * 256 + words[np.uint64(at + 4 * step)]) * ROW
                        forward = forward + simd.load(tables, row)
                        reverse = reverse + simd.load(tables, row + MATRICES_PER_GROUP)
                    score = simd.where(forward >= reverse, forward, reverse)
                    if left < half or right < half:
                        score = simd.where(before <= left, simd.where(after <= right, score, LOWEST), LOWEST)
                    score = simd.where(score <= HIGHEST, simd.where(score >= LOWEST, score, LOWEST), HIGHEST)
                    top = simd.where(score >= top, score, top)
                    pairs = simd.float_bits(score + (log_weights[np.uint64(centre)] + CODE_OF_EVEN_ODDS))
                    even, odd = even + simd.bits_float(pairs << 16), odd + simd.bits_float(pairs >> 16 << 16)
                left = min(left + 1, WIDEST) if right > 1 else 0
            place = region * n_lanes + group * MATRICES_PER_GROUP
            simd.store(sums, place, even)
            simd.store(sums, place + MATRICES_PER_GROUP // 2, odd)
            simd.store(best, place, top)
