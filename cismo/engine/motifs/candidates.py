"""The windows that may be sites of each matrix, in each region of its search. Such a pair is a *cell*."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from cismo.engine.device import Cpu, DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.fixed import ONE, exact_exp, fixed_log
from cismo.engine.jit import helper, kernel
from cismo.engine.motifs.dataset import ROUGH_BITS, Scope
from cismo.engine.motifs.matrices import MAX_WIDTH, MIN_WIDTH, Matrices
from cismo.engine.portable import with_helpers
from cismo.engine.simd import count_bits, lane_bits, load, look_up, lowest_bit, prefetch, saturating_add, splat

Value = TypeVar("Value")
LEAST_SCORE = 3 * ONE  # the ln of a window's likelihood ratio; weaker ones would add almost nothing
MOST_SCORE = 14 * ONE  # so that a few long copies cannot carry a motif
SPARE_WINDOWS = 40  # keep a scrap of sequence from weighing most
IMPOSSIBLE = 20 * ONE  # the loss of a column on a strand that is not searched
BLOCKS = 256  # of 64 windows, that pass through each stage of a scan together
WINDOWS_ON_CPU, WINDOWS_ON_GPU = 1 << 22, 1 << 29  # of one step, for the size of a core's cache and a card's memory


@dataclass(frozen=True)
class Cells:
    scope: Scope
    bounds: Array  # (matrices + 1,) where the cells of each begin
    firsts: DeviceArray  # the same
    shifts: DeviceArray  # (matrices,) from a cell to its place in the scope's rows

    @classmethod
    def of(cls, scope: Scope, owners: Array) -> Self:
        bounds = np.append(0, np.diff(scope.bounds)[owners].cumsum())
        return cls(scope, bounds, scope.device.put(bounds), scope.device.put(scope.bounds[owners] - bounds[:-1]))

    def __len__(self) -> int:
        return int(self.bounds[-1])

    @property
    def grid(self) -> tuple[int, int]:
        """A block for each matrix and some of its cells."""
        return len(self.bounds) - 1, min(1 + int(np.diff(self.bounds).max(initial=0)) // 64, 1024)


class Candidates(NamedTuple):
    """In order, cell by cell."""

    matrices: DeviceArray  # (cells,) that of each
    n_windows: DeviceArray  # (cells,) on the strands that are searched, with SPARE_WINDOWS
    firsts: DeviceArray  # (cells + 1,) where those of each begin
    places: DeviceArray  # position << 1 | reverse
    ratios: DeviceArray  # the likelihood ratio, times any prior


def in_parts(
    scope: Scope, matrices: Matrices, function: Callable[[Cells, DeviceArray, DeviceArray], Value]
) -> list[Value]:
    """Of the cells, frequencies and widths of some matrices at a time. A CPU's threads share the parts."""
    device = scope.device
    parts = scope.n_bases[matrices.owners].cumsum() // (WINDOWS_ON_GPU if isinstance(device, Gpu) else WINDOWS_ON_CPU)
    edges, results = [0, *(np.flatnonzero(np.diff(parts)) + 1).tolist(), len(parts)], {}

    def run(span: tuple[int, int]) -> None:
        frequencies, widths, owners = matrices.take(slice(*span))
        results[span] = function(Cells.of(scope, owners), device.put(frequencies), device.put(widths))

    (device if isinstance(device, Cpu) else Cpu()).each(run, pairwise(edges))
    return [results[span] for span in pairwise(edges)]


def find_candidates(
    cells: Cells, frequencies: DeviceArray, widths: DeviceArray, least: int = LEAST_SCORE
) -> Candidates:
    scope, device, xp = cells.scope, cells.scope.device, cells.scope.device.xp
    dna, (rough_costs, prior) = scope.dataset[:4], scope.dataset[4:]
    given = scope.rows, cells.firsts, cells.shifts, frequencies, widths, scope.both_strands, least, *dna
    (matrices, n_windows), firsts = xp.empty((2, len(cells)), np.int32), xp.zeros(len(cells) + 1, np.int64)
    if isinstance(device, Gpu):
        source = with_helpers("motifs/candidates.cu", fixed_log, ratio_of, prior_of)
        device.launch(source, "count_candidates", cells.grid, *given, matrices, n_windows, firsts)
        firsts = firsts.cumsum()
        n = int(device.get(firsts[-1:])[0])
        found = firsts, xp.empty(n, np.int32), xp.empty(n)
        device.launch(source, "list_candidates", cells.grid, *given, prior, len(prior), *found)
        return Candidates(matrices, n_windows, *found)
    room, n = len(cells) + WINDOWS_ON_CPU // 32, -1
    while n < 0:
        room *= 4
        places, ratios, firsts[:] = np.empty(room, np.int32), np.empty(room), 0
        n = _scan(*given, rough_costs, prior, matrices, n_windows, firsts, places, ratios)
    return Candidates(matrices, n_windows, firsts, places[:n], ratios[:n])


@helper
def _fill_tables(frequencies: Array, width: int, both_strands: bool, losses: Array, exact: Array, rough: Array) -> int:
    """The loss, -ln(frequency), of each two letters under each two columns.

    An entry of `exact` has the other strand's in its high half. `rough` has a byte for each strand, rounded down and
    less the least of its table. The result is the sum of those, which is the same on both strands.
    """
    for at in range(4 * MAX_WIDTH):
        losses[at] = -fixed_log(frequencies[at >> 2, at & 3]) if at < 4 * width else 0
    for at in range(2 * width):
        own, other = losses[at], losses[4 * width - 1 - at]
        losses[at] = own | (other if both_strands else IMPOSSIBLE) << 32
        losses[4 * width - 1 - at] = other | (own if both_strands else IMPOSSIBLE) << 32
    floor = 0
    for pair in range((width + 3) >> 2 << 1):
        least, other_least = 1 << 31, both_strands << 31
        for letters in range(16):
            both = losses[np.uint64(8 * pair + (letters & 3))] + losses[np.uint64(8 * pair + 4 + (letters >> 2))]
            exact[np.uint64(16 * pair + letters)] = both
            least, other_least = min(least, both & 0xFFFFFFFF), min(other_least, both >> 32)
        for letters in range(16):
            both = exact[np.uint64(16 * pair + letters)]
            rough[np.uint64(32 * pair + letters)] = min((both & 0xFFFFFFFF) - least >> ROUGH_BITS, 255)
            rough[np.uint64(32 * pair + 16 + letters)] = min((both >> 32) - other_least >> ROUGH_BITS, 255)
        floor += least
    return floor


@kernel
def _scan(
    rows: Array,
    first_cells: Array,
    shifts: Array,
    frequencies: Array,
    widths: Array,
    both_strands: bool,
    least: int,
    offsets: Array,
    words: Array,
    reach: Array,
    costs: Array,
    rough_costs: Array,
    prior: Array,
    matrices: Array,
    n_windows: Array,
    firsts: Array,
    places: Array,
    ratios: Array,
) -> int:
    """The number of candidates, or -1 if there is no room for them.

    Sums of bytes, 64 windows at a time, rule out most windows and never a candidate. The others are scored exactly.
    Each stage is a loop of its own that hardly branches, so that the processor can run far ahead.
    """
    losses, exact = np.empty(4 * MAX_WIDTH, np.int64), np.empty(8 * MAX_WIDTH, np.int64)
    rough, n, one = np.empty(16 * MAX_WIDTH, np.uint8), np.uint64(0), np.uint64(1)
    blocks, likely = np.empty((BLOCKS, 2), np.int64), np.empty(64 * BLOCKS + 4, np.int64)
    for k in range(len(widths)):
        width, cell, start = widths[k], first_cells[k], -1
        lowest = least + _fill_tables(frequencies[k], width, both_strands, losses, exact, rough)
        floor = splat(np.uint8(min(lowest >> ROUGH_BITS, 255)))
        matrices[cell : first_cells[k + 1]], n_windows[cell : first_cells[k + 1]], first = k, SPARE_WINDOWS, n
        while cell < first_cells[k + 1]:
            n_blocks = n_likely = np.uint64(0)
            while cell < first_cells[k + 1] and n_blocks < BLOCKS:
                row, n_fitting = np.uint64(rows[np.uint64(cell + shifts[k])]), 0
                start, end = max(start, offsets[row]), offsets[row + one] - width + 1
                # A control's regions lie scattered, so the processor cannot guess what is read next.
                ahead = offsets[np.uint64(rows[np.uint64(min(cell + shifts[k] + 4, len(rows) - 1))])] - offsets[row]
                while start < end and n_blocks < BLOCKS:
                    prefetch(words, start + ahead + 32)
                    prefetch(reach, start + ahead + 32)
                    prefetch(rough_costs, start + ahead + 32)
                    fitting = lane_bits(load(reach, start) >= width) & ~(-2 << min(end - start - 1, 63))
                    passing = _passing(words, rough_costs, start, width, rough, floor) & fitting
                    blocks[n_blocks, 0], blocks[n_blocks, 1] = passing, cell << 32 | start
                    n_blocks += np.uint64(passing != 0)
                    start, n_fitting = start + 64, n_fitting + count_bits(np.uint64(fitting))
                n_windows[np.uint64(cell)] += n_fitting << both_strands
                if start >= end:
                    cell, start = cell + 1, -1
            for block in range(n_blocks):
                passing, stop = blocks[block, 0], n_likely + np.uint64(count_bits(np.uint64(blocks[block, 0])))
                prefetch(costs, (blocks[block, 1] & 0xFFFFFFFF) + lowest_bit(passing) + (width >> 1))
                while n_likely < stop:
                    for _ in range(4):
                        likely[n_likely] = blocks[block, 1] + lowest_bit(passing | -1 << 63)
                        passing, n_likely = passing & passing - 1, n_likely + one
                n_likely = stop
            if np.int64(n + n_likely + n_likely) >= len(places):
                return -1
            for i in range(n_likely):
                at, own, before = likely[i] & 0xFFFFFFFF, np.uint64(likely[i] >> 32), n
                both = _losses_at(words, exact, at, width)
                background = np.int64(np.uint32(costs[np.uint64(at + width)] - costs[np.uint64(at)]))
                for strand in range(2):
                    score = background - (both >> 32 * strand & 0xFFFFFFFF)
                    places[n], ratios[n] = 2 * at + strand, score
                    n += np.uint64(score >= least)
                firsts[own + one] += n - before
        own_ratios = ratios[first:n]
        for i in range(len(own_ratios)):
            own_ratios[i] = ratio_of(own_ratios[i])
        for done in range(np.uint64(first_cells[k]), np.uint64(first_cells[k + 1])):
            firsts[done + one] += firsts[done]
        for i in range(first, n if len(prior) else first):
            ratios[i] *= prior_of(prior, places[i] >> 1, width)
    return int(np.int64(n))


@helper
def _passing(words: Array, rough_costs: Array, start: int, width: int, rough: Array, floor: Any) -> int:
    """A bit for each of 64 windows, unless its rough loss on both strands is above that of the background."""
    forward = reverse = floor
    for pair in range(max(width, MIN_WIDTH) + 1 >> 1):
        letters = load(words, start + 2 * pair) & 15
        forward = saturating_add(forward, look_up(rough, 32 * pair, letters))
        reverse = saturating_add(reverse, look_up(rough, 32 * pair + 16, letters))
    middle = load(rough_costs, start + (width >> 1))
    cost = saturating_add(middle - load(rough_costs, start), load(rough_costs, start + width) - middle)
    return int(lane_bits((forward <= cost) | (reverse <= cost)))


@helper
def _losses_at(words: Array, exact: Array, at: int, width: int) -> int:
    both = 0
    for step in range(MAX_WIDTH // 4):
        if 4 * step >= max(width, MIN_WIDTH):
            break
        word = words[np.uint64(at + 4 * step)]
        both += exact[np.uint64(32 * step + (word & 15))] + exact[np.uint64(32 * step + 16 + (word >> 4))]
    return both


@helper
def ratio_of(score: float) -> float:
    return exact_exp(min(score, MOST_SCORE) * (1 / ONE))


@helper
def prior_of(prior: Array, start: int, width: int) -> float:
    """Each base's weight is that of the 7 around it, so two of them cover most of a window."""
    return float(np.float64(prior[start + 3]) + prior[start + width - 4]) / 2
