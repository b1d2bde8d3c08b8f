"""The windows that may be sites of each matrix, in each region of its search. Such a pair is a *cell*."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self, TypeVar

import numpy as np

from cismo.engine.device import Cpu, DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.fixed import ONE, exact_exp, fixed_log
from cismo.engine.jit import helper, kernel
from cismo.engine.motifs.dataset import ROUGH_BITS, Scope
from cismo.engine.motifs.matrices import MAX_WIDTH, Matrices
from cismo.engine.portable import with_helpers
from cismo.engine.simd import count_bits, lane_bits, load, look_up, lowest_bit, saturating_add, splat

Value = TypeVar("Value")
LEAST_SCORE = 3 * ONE  # the ln of a window's likelihood ratio; weaker ones would add almost nothing
MOST_SCORE = 14 * ONE  # so that a few long copies cannot carry a motif
SPARE_WINDOWS = 40  # keep a scrap of sequence from weighing most
IMPOSSIBLE = 20 * ONE  # the loss of a column on a strand that is not searched
WINDOWS_ON_CPU, WINDOWS_ON_GPU = 1 << 22, 1 << 30  # of one step, for the size of a core's cache and a card's memory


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
    ratios: DeviceArray  # the likelihood ratio over `n_windows`, times any prior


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


def find_candidates(cells: Cells, frequencies: DeviceArray, widths: DeviceArray) -> Candidates:
    scope, device, xp = cells.scope, cells.scope.device, cells.scope.device.xp
    dna, (rough_costs, prior) = scope.dataset[:4], scope.dataset[4:]
    given = scope.rows, cells.firsts, cells.shifts, frequencies, widths, scope.both_strands, *dna
    (matrices, n_windows), firsts = xp.empty((2, len(cells)), np.int32), xp.zeros(len(cells) + 1, np.int64)
    if isinstance(device, Gpu):
        source = with_helpers("motifs/candidates.cu", fixed_log, ratio_of, prior_of)
        device.launch(source, "count_candidates", cells.grid, *given, matrices, n_windows, firsts)
        firsts = firsts.cumsum()
        n = int(device.get(firsts[-1:])[0])
        found = n_windows, firsts, xp.empty(n, np.int32), xp.empty(n)
        device.launch(source, "list_candidates", cells.grid, *given, prior, len(prior), *found)
        return Candidates(matrices, *found)
    room, n = len(cells) + WINDOWS_ON_CPU // 64, -1
    while n < 0:
        room *= 4
        places, ratios = np.empty(room, np.int32), np.empty(room)
        n = _scan(*given, rough_costs, prior, matrices, n_windows, firsts, places, ratios)
    return Candidates(matrices, n_windows, firsts, places[:n], ratios[:n])


@helper
def _fill_tables(frequencies: Array, width: int, both_strands: bool, losses: Array, exact: Array, rough: Array) -> int:
    """The loss, -ln(frequency), of each two letters under each two columns.

    An entry of `exact` has the other strand's in its high half. `rough` has a byte for each strand, rounded down and
    less the least of its table. The result is the sum of those, which is the same on both strands, with LEAST_SCORE.
    """
    for at in range(4 * MAX_WIDTH):
        losses[at] = -fixed_log(frequencies[at >> 2, at & 3]) if at < 4 * width else 0
    for at in range(2 * width):
        own, other = losses[at], losses[4 * width - 1 - at]
        losses[at] = own | (other if both_strands else IMPOSSIBLE) << 32
        losses[4 * width - 1 - at] = other | (own if both_strands else IMPOSSIBLE) << 32
    floor = LEAST_SCORE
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
    return min(floor >> ROUGH_BITS, 255)


@kernel
def _scan(
    rows: Array,
    first_cells: Array,
    shifts: Array,
    frequencies: Array,
    widths: Array,
    both_strands: bool,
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
    """
    losses, exact = np.empty(4 * MAX_WIDTH, np.int64), np.empty(8 * MAX_WIDTH, np.int64)
    rough, n, one = np.empty(16 * MAX_WIDTH, np.uint8), np.uint64(0), np.uint64(1)
    for k in range(len(widths)):
        width = widths[k]
        floor = splat(np.uint8(_fill_tables(frequencies[k], width, both_strands, losses, exact, rough)))
        for cell in range(np.uint64(first_cells[k]), np.uint64(first_cells[k + 1])):
            row, first = rows[np.uint64(np.int64(cell) + shifts[k])], n
            begin, end = offsets[np.uint64(row)], offsets[np.uint64(row + 1)] - width + 1
            n_fitting = 0
            for start in range(begin, end, 64):
                if np.int64(n) + 129 > len(places):
                    return -1
                forward = reverse = floor
                for pair in range((width + 1) >> 1):
                    letters = load(words, start + 2 * pair) & 15
                    forward = saturating_add(forward, look_up(rough, 32 * pair, letters))
                    reverse = saturating_add(reverse, look_up(rough, 32 * pair + 16, letters))
                middle = load(rough_costs, start + (width >> 1))
                cost = saturating_add(middle - load(rough_costs, start), load(rough_costs, start + width) - middle)
                fitting = np.uint64(lane_bits(load(reach, start) >= width))
                fitting &= np.uint64(0xFFFFFFFFFFFFFFFF) >> np.uint64(max(start + 64 - end, 0))
                n_fitting += count_bits(fitting)
                likely = lane_bits((forward <= cost) | (reverse <= cost)) & np.int64(fitting)
                while likely:
                    at, both = start + lowest_bit(likely), 0
                    likely &= likely - 1
                    for step in range(0, width, 4):
                        word = words[np.uint64(at + step)]
                        both += exact[np.uint64(8 * step + (word & 15))] + exact[np.uint64(8 * step + 16 + (word >> 4))]
                    background = np.int64(np.uint32(costs[np.uint64(at + width)] - costs[np.uint64(at)]))
                    for strand in range(2):
                        score = background - (both >> 32 * strand & 0xFFFFFFFF)
                        places[n], ratios[n] = 2 * at + strand, score
                        n += np.uint64(score >= LEAST_SCORE)
            matrices[cell], n_windows[cell], firsts[cell + one] = k, (n_fitting << both_strands) + SPARE_WINDOWS, n
            for i in range(first, n):
                ratios[i] = ratio_of(ratios[i], n_windows[cell])
            for i in range(first, n if len(prior) else first):
                ratios[i] *= prior_of(prior, places[i] >> 1, width)
    return int(np.int64(n))


@helper
def ratio_of(score: float, n_windows: int) -> float:
    return exact_exp(min(score, MOST_SCORE) * (1 / ONE)) * (1 / n_windows)


@helper
def prior_of(prior: Array, start: int, width: int) -> float:
    """Each base's weight is that of the 7 around it, so two of them cover most of a window."""
    return float(np.float64(prior[start + 3]) + prior[start + width - 4]) / 2
