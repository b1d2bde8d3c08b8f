"""Any number of sets against a table of regions x matrices: one sparse product, in integers."""

from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu, blocks
from cismo.engine.dna import Array
from cismo.engine.jit import kernel

TILE_ROWS, TILE_COLUMNS = 2048, 64  # a tile of the table stays in the processor's cache while every set reads it


class SparseWeights(NamedTuple):
    """Set `s` gives the table's rows `rows[starts[s]:starts[s + 1]]` the `weights` at the same places."""

    starts: Array  # int64
    rows: Array  # int32
    weights: Array  # int16


def weighted_sums(device: Device, sets: SparseWeights, table: DeviceArray) -> Array:
    """Int64 of shape (sets, matrices), for an int16 `table` of shape (regions, matrices) that is on the device."""
    sums = device.xp.zeros((len(sets.starts) - 1, table.shape[1]), np.int64)
    if isinstance(device, Gpu):
        arguments = *map(device.put, sets), table, *sums.shape, sums
        device.launch("affinity/product.cu", "weighted_sums", (blocks(sums.size),), *arguments)
    else:
        heaviest = max(int(sets.weights.max(initial=1)), -int(sets.weights.min(initial=0)))
        _weighted_sums(*_by_tile(*sets, blocks(len(table), TILE_ROWS)), heaviest, table, sums)
    return device.get(sums)


@kernel
def _by_tile(starts: Array, rows: Array, weights: Array, n_tiles: int) -> tuple[Array, Array, Array]:
    """The same weights as sets of each tile in turn, with their rows counted within it."""
    n_sets = len(starts) - 1
    edges = np.zeros(n_tiles * n_sets + 1, np.int64)
    for number in range(n_sets):
        for row in rows[starts[number] : starts[number + 1]]:
            edges[np.uint64(row // TILE_ROWS * n_sets + number + 1)] += 1
    edges = np.cumsum(edges)
    ends, within, moved = edges.copy(), np.empty(edges[-1], np.uint16), np.empty(edges[-1], np.int16)
    for number in range(n_sets):
        for at in range(np.uint64(starts[number]), np.uint64(starts[number + 1])):
            cell = np.uint64(rows[at] // TILE_ROWS * n_sets + number)
            within[np.uint64(ends[cell])], moved[np.uint64(ends[cell])] = rows[at] % TILE_ROWS, weights[at]
            ends[cell] += 1
    return edges, within, moved


@kernel
def _weighted_sums(edges: Array, rows: Array, weights: Array, heaviest: int, table: Array, sums: Array) -> None:
    tile, total = np.zeros((TILE_ROWS, TILE_COLUMNS), np.int16), np.empty(TILE_COLUMNS, np.int32)
    for left in range(0, table.shape[1], TILE_COLUMNS):
        width = min(TILE_COLUMNS, table.shape[1] - left)
        for top in range(0, len(table), TILE_ROWS):
            for row in range(min(TILE_ROWS, len(table) - top)):
                source, target = table[top + row, left : left + width], tile[row]
                for column in range(width):
                    target[column] = source[column]
            largest = np.int16(1)
            for value in tile.ravel():
                largest = max(largest, np.int16(abs(value)))
            run = ((1 << 31) - 1) // (heaviest * np.int64(largest))  # so many products fit 32 bits
            own = edges[top // TILE_ROWS * len(sums) :]
            for number in range(len(sums)):
                for first in range(own[number], own[number + 1], run):
                    total[:] = 0
                    for at in range(np.uint64(first), np.uint64(min(first + run, own[number + 1]))):
                        values, weight = tile[rows[at]], np.int32(weights[at])
                        for column in range(TILE_COLUMNS):
                            total[column] += np.int32(weight * np.int32(values[column]))
                    target_sums = sums[number, left : left + width]
                    for column in range(width):
                        target_sums[column] += total[column]
