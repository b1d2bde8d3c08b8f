"""Finding every site of every matrix.

Matrices are scanned 32 at a time, on both strands, in 64 one-byte lanes. A table gives each lane's loss for four
letters at once, rounded down so that no site is missed; the few windows that pass are then scored exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cismo.engine import simd
from cismo.engine.device import Cpu, Device, DeviceArray, Gpu, blocks
from cismo.engine.dna import BREAK, Array, N, Sequences, offsets_of
from cismo.engine.jit import helper, kernel
from cismo.engine.matrix import Matrix, Sites
from cismo.errors import CismoError

WIDEST, MOST_MATRICES = 64, 30_000
GROUP, LANES = 32, 64
WHOLE_BITS = 24
WHOLE = 1 << WHOLE_BITS  # a similarity of 1 in the exact sums
SLACK = 64  # covers their rounding, so that a site exactly at its cut-off passes
TILE = 1 << 15
BLOCK_POSITIONS = 1024  # of one block on the GPU
MOST_HITS = 1 << 28
SECONDS_PER_WINDOW = 2e-10  # about, for one matrix on one core
# From its highest bits down, a hit is matrix, position, reverse and level, so hits sort by matrix and position.
MATRIX_SHIFT, POSITION_SHIFT, REVERSE_SHIFT = 48, 16, 15
_LEVEL = (1 << REVERSE_SHIFT) - 1
CORE = 5
LEVELS = 8000  # sites hold their similarity rounded down to a whole number of these; thousandths are exact


@dataclass(frozen=True)
class Hits:
    keys: Array

    @classmethod
    def joined(cls, stretches: Sequence["Hits"], n_matrices: int) -> "Hits":
        """Of stretches that follow one another. Dealing them out by matrix is quicker than sorting."""
        bounds = np.arange(n_matrices + 1) << MATRIX_SHIFT
        cursors = np.sum([stretch.keys.searchsorted(bounds) for stretch in stretches], axis=0)
        keys = np.empty(cursors[-1], np.int64)
        for stretch in stretches:
            _deal(stretch.keys, cursors, keys)
        return cls(keys)

    @property
    def matrix(self) -> Array:
        return self.keys >> MATRIX_SHIFT

    @property
    def position(self) -> Array:
        """In the sequences' codes."""
        return self.keys >> POSITION_SHIFT & 0xFFFFFFFF

    @property
    def reverse(self) -> Array:
        return self.keys >> REVERSE_SHIFT & 1

    @property
    def level(self) -> Array:
        return self.keys & _LEVEL

    def of(self, matrix: int) -> "Hits":
        start, stop = self.keys.searchsorted([matrix << MATRIX_SHIFT, matrix + 1 << MATRIX_SHIFT])
        return Hits(self.keys[start:stop])

    def sites(self, sequences: Sequences) -> Sites:
        return Sites.at(sequences, self.position, self.reverse, self.level / LEVELS)


def check_library(matrices: Sequence[Matrix], most: int = MOST_MATRICES) -> None:
    if len(matrices) > most:
        raise CismoError(
            f"The library has {len(matrices):,} matrices and the limit here is {most:,}; use a part of it."
        )
    for matrix in matrices:
        if matrix.width > WIDEST:
            raise CismoError(f"Matrix {matrix.id} is {matrix.width} wide and the limit is {WIDEST}; trim or remove it.")


class Scanner:
    """Matrices made ready for a device. A site needs at least its matrix's level, out of LEVELS."""

    def __init__(
        self,
        device: Device,
        matrices: Sequence[Matrix],
        levels: Array,
        core_cutoff: float = 0.0,
        both_strands: bool = True,
        weights: Sequence[Array] | None = None,
    ) -> None:
        """`weights` replaces Match's losses with others that also sum to at most 1."""
        self.device = device
        order = np.argsort([matrix.width for matrix in matrices], kind="stable")
        n_groups = blocks(len(order), GROUP)
        span = 4 * blocks(max((matrix.width for matrix in matrices), default=1), 4)
        exact = np.zeros((n_groups * LANES, span, 2, 4), np.int32)  # lane, position, matrix or core, letter
        lanes = np.full((n_groups * LANES, 4), -1, np.int32)  # matrix, width, most loss, most core loss
        for place, number in enumerate(order.tolist()):
            matrix = matrices[number]
            whole = losses(matrix) if weights is None else weights[number]
            both = np.rint(np.stack([whole, losses(matrix, core=True) if core_cutoff else 0 * whole], axis=1) * WHOLE)
            most = WHOLE + SLACK - blocks(int(levels[number]) * WHOLE, LEVELS)
            for strand in range(1 + both_strands):
                exact[2 * place + strand, : matrix.width] = both[::-1, :, ::-1] if strand else both
                lanes[2 * place + strand] = number, matrix.width, most, round((1 - core_cutoff) * WHOLE) + SLACK
        steps = (lanes[:, 1].reshape(n_groups, LANES).max(axis=1, initial=0) + 3) // 4
        first_step = np.concatenate([[0], steps.cumsum()]).astype(np.int32)
        filters = simd.aligned_zeros(int(first_step[-1]) * 256 * LANES, np.uint8)
        _fill_filters(exact, lanes, first_step, filters)
        self.widths, self._n_groups, self._span = np.array([m.width for m in matrices], np.int32), n_groups, span
        self._tables = [device.put(table) for table in (filters.view(np.uint32), first_step, lanes, exact)]

    def scan(self, sequences: Sequences) -> Hits:
        words, reach = words_and_reach(sequences)
        if isinstance(self.device, Gpu):
            return Hits(self._on_gpu(self.device, words, reach, len(sequences.codes)))
        return Hits(self._on_cpu(self.device, words, reach, len(sequences.codes)))

    def keys_on_device(self, sequences: Sequences) -> DeviceArray:
        """Those of `scan`, for work that goes on there."""
        find = self._launch if isinstance(self.device, Gpu) else self._on_cpu
        return find(self.device, *words_and_reach(sequences), len(sequences.codes))  # type: ignore[arg-type]

    def _on_cpu(self, cpu: Cpu, words: Array, reach: Array, n_positions: int) -> Array:
        """A matrix's hits are found in order, so they need only be dealt out by matrix."""
        found, totals, counts = [], [], [np.zeros(len(self.widths), np.int64)]
        filters, first_step, lanes, exact = self._tables
        scan_tile = partial(_scan_tile, filters.view(np.uint8), first_step, lanes, exact, words, reach)

        def work(group: int) -> None:
            buffer = np.empty(TILE * LANES, np.int64)
            tiles = range(0, n_positions, TILE)
            pieces = [buffer[: scan_tile(group, at, min(at + TILE, n_positions), buffer)].copy() for at in tiles]
            found.append(pieces)
            totals.append(sum(map(len, pieces)))
            check_count(sum(totals))
            counts.append(sum((np.bincount(own >> MATRIX_SHIFT, None, len(self.widths)) for own in pieces), counts[0]))

        cpu.each(work, range(self._n_groups))
        cursors = offsets_of(np.sum(counts, axis=0))
        keys = np.empty(cursors[-1], np.int64)
        cpu.each(lambda pieces: [_deal(pieces.pop(0), cursors, keys) for _ in range(len(pieces))], found)
        return keys

    def _on_gpu(self, gpu: Gpu, words: Array, reach: Array, n_positions: int) -> Array:
        """A stretch that does not fit the GPU's memory, with its hits, is halved."""
        try:
            return gpu.get(self._launch(gpu, words[: n_positions + WIDEST + 4], reach[:n_positions], n_positions))
        except MemoryError:
            if n_positions < 2048:
                raise
        half = n_positions // 2
        left, right = (
            self._on_gpu(gpu, words, reach, half),
            self._on_gpu(gpu, words[half:], reach[half:], n_positions - half),
        )
        return np.sort(np.concatenate([left, right + (half << POSITION_SHIFT)]))

    def _launch(self, gpu: Gpu, words: Array, reach: Array, n_positions: int) -> DeviceArray:
        arguments = *self._tables, self._span, gpu.put(words), gpu.put(reach), n_positions
        room = 1024 + n_positions * self._n_groups // 8
        while True:
            keys, count = gpu.xp.empty(min(room, MOST_HITS), np.int64), gpu.xp.zeros(1, np.uint64)
            grid = blocks(n_positions, BLOCK_POSITIONS), self._n_groups
            gpu.launch("scan/scanner.cu", "scan", grid, *arguments, keys, len(keys), count)
            room = check_count(int(gpu.get(count)[0]))
            if room <= len(keys):
                return gpu.xp.sort(keys[:room])


def check_count(n_hits: int) -> int:
    if n_hits > MOST_HITS:
        raise CismoError(f"Over {MOST_HITS:,} sites pass; raise --cutoff, or use fewer matrices or regions.")
    return n_hits


@kernel
def _fill_filters(exact: Array, lanes: Array, first_step: Array, filters: Array) -> None:
    """filters[step, four letters, lane]: the loss on a scale where more than the lane allows is 255."""
    for lane in range(len(lanes)):
        group, most = lane // LANES, lanes[lane, 2]
        for step in range(first_step[group + 1] - first_step[group]):
            for word in range(256):
                loss = 0
                for letter in range(4):
                    loss += exact[lane, 4 * step + letter, 0, word >> 2 * letter & 3]
                at = ((first_step[group] + step) * 256 + word) * LANES + lane % LANES
                filters[at] = 255 if loss > most else int(loss * 254.0 / (most + 1.0))


def words_and_reach(sequences: Sequences) -> tuple[Array, Array]:
    """From each position: its next four letters, first lowest, and how long a word may be. Both are padded."""
    words, reach = np.zeros((2, len(sequences.codes) + WIDEST + 4), np.uint8)
    _prepare(sequences.codes, sequences.offsets, words, reach)
    return words, reach


@kernel
def _prepare(codes: Array, offsets: Array, words: Array, reach: Array) -> None:
    for sequence in range(len(offsets) - 1):
        run = word = 0
        for at in range(offsets[sequence + 1] - 1, offsets[sequence] - 1, -1):
            word = (word << 2 | codes[at] & 3) & 255
            run = min(run + 1, WIDEST) * (codes[at] & N == 0)
            words[at], reach[at] = word, run
            run *= codes[at] & BREAK == 0


@helper
def _score(lanes: Array, exact: Array, words: Array, lane: int, at: int) -> int:
    """The level of a window, or -1 if it is no site."""
    loss = core_loss = 0
    for place in range(np.uint64(lanes[lane, 1])):
        letter = np.uint64(words[np.uint64(at) + place] & 3)
        loss += exact[np.uint64(lane), place, 0, letter]
        core_loss += exact[np.uint64(lane), place, 1, letter]
    is_site = loss <= lanes[lane, 2] and core_loss <= lanes[lane, 3]
    return (WHOLE + SLACK - loss) * LEVELS >> WHOLE_BITS if is_site else -1


@kernel
def _scan_tile(
    filters: Array,
    first_step: Array,
    lanes: Array,
    exact: Array,
    words: Array,
    reach: Array,
    group: int,
    start: int,
    stop: int,
    keys: Array,
) -> int:
    first, n_steps = first_step[group], first_step[group + 1] - first_step[group]
    n_found = 0
    for at in range(start, stop):
        loss = simd.load(filters, (first * 256 + words[np.uint64(at)]) * LANES)
        for step in range(1, n_steps):
            row = (first + step) * 256 + words[np.uint64(at + 4 * step)]
            loss = simd.saturating_add(loss, simd.load(filters, row * LANES))
        passed = simd.lane_bits(loss < 255)
        while passed:
            lane = group * LANES + simd.lowest_bit(passed)
            passed &= passed - 1
            if lanes[lane, 1] <= reach[at]:
                level = _score(lanes, exact, words, lane, at)
                place = lanes[lane, 0] << MATRIX_SHIFT | at << POSITION_SHIFT
                keys[n_found] = place | (lane & 1) << REVERSE_SHIFT | level
                n_found += level >= 0
    return n_found


@kernel
def _deal(piece: Array, cursors: Array, keys: Array) -> None:
    for key in piece:
        keys[cursors[key >> MATRIX_SHIFT]] = key
        cursors[key >> MATRIX_SHIFT] += 1


def information(matrix: Matrix) -> Array:
    f = matrix.frequencies
    return np.maximum((f * np.log(4 * np.where(f > 0, f, 1))).sum(axis=1), 0)


def losses(matrix: Matrix, core: bool = False) -> Array:
    """What each letter at each position takes away from a similarity of 1."""
    f, weights = matrix.frequencies, information(matrix)
    if core and matrix.width > CORE:
        start = int(np.convolve(weights, np.ones(CORE), "valid").round(9).argmax())
        weights[:start] = weights[start + CORE :] = 0
    lost = weights[:, None] * (f.max(axis=1, keepdims=True) - f)
    return lost / (lost.max(axis=1).sum() or 1)


def similarity(matrix: Matrix, letters: Array) -> Array:
    """Of each row of letters."""
    lost = np.zeros(len(letters))
    for of_position, column in zip(losses(matrix), letters.T, strict=True):  # four times as quick as one gather
        lost += of_position.take(column)
    return 1 - lost
