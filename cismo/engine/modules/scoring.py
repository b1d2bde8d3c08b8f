"""What the scorers of both models share.

For the CPU's vectors, promoters are cut into tiles, and 16 tiles of like length lie side by side in a vector's lanes,
each with its sites in order of level: a cut-off then ends the list. Tiles have a bounded length, so time is
proportional to the sites.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from cismo.engine import simd
from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.hashing import Keys
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.logic import combine, logic_of
from cismo.engine.simd import splat, where

LANES = 16
STRIDE = 1000
LEVEL_SHIFT, STRAND_SHIFT, CENTRE_MASK = 18, 16, 0xFFFF


class Tiles(NamedTuple):
    slots: Array  # (slots * LANES): a site's level, strands and doubled centre within its tile; 0 if it is empty
    first_slot: Array  # (matrices * blocks + 1), where a block is 16 tiles
    promoters: Array  # (tiles)
    starts: Array  # (tiles), doubled
    own_lengths: Array  # (tiles), doubled; what lies beyond is also in the next tile


def make_tiles(index: SiteIndex, overlap: int) -> Tiles:
    """Any stretch of `overlap` bases lies whole in a tile."""
    stride = max(STRIDE, overlap)
    n_tiles = np.maximum(1, -(-(index.lengths - overlap) // stride))
    promoters = np.repeat(np.arange(index.n_promoters), n_tiles)
    numbers = np.arange(len(promoters)) - np.repeat(n_tiles.cumsum() - n_tiles, n_tiles)
    starts, full_length = 2 * stride * numbers, 2 * (stride + overlap)
    own_lengths = np.where(numbers == n_tiles[promoters] - 1, full_length, 2 * stride)
    order = np.argsort(np.minimum(2 * index.lengths[promoters] - starts, full_length), kind="stable")
    tiles = np.stack([promoters, starts, starts + full_length, own_lengths], axis=1)[order]
    tiles = np.concatenate([tiles, np.zeros((-len(tiles) % LANES, 4), np.int64)])
    ranges = _tile_ranges(index.offsets, index.centres, tiles, len(index.widths), index.n_promoters)
    depths = (ranges[..., 1] - ranges[..., 0]).reshape(-1, LANES).max(axis=1)
    first_slot = np.concatenate([[0], depths.cumsum()])
    slots = simd.aligned_zeros(int(first_slot[-1]) * LANES, np.int32)
    _fill_slots(index.centres, index.marks, tiles, ranges, first_slot, slots)
    return Tiles(slots, first_slot, *(tiles[:, column].astype(np.int32) for column in (0, 1, 3)))


@helper
def faces(sites: Any, facing: int, leftward: Any) -> Any:
    """Whether the sites in a slot have a pair member's orientation, given the direction in which the pair runs."""
    mirrored = (facing & 1) << 1 | facing >> 1
    return (sites & where(leftward, splat(np.int32(mirrored << STRAND_SHIFT)), facing << STRAND_SHIFT)) >= 1


@kernel
def _tile_ranges(offsets: Array, centres: Array, tiles: Array, n_matrices: int, n_promoters: int) -> Array:
    ranges = np.empty((n_matrices, len(tiles), 2), np.int64)
    for matrix in range(n_matrices):
        for tile in range(len(tiles)):
            for edge in range(2):
                at = matrix * n_promoters + tiles[tile, 0]
                low, high = offsets[at], offsets[at + 1]
                while low < high:
                    middle = low + high >> 1
                    low, high = (middle + 1, high) if centres[middle] < tiles[tile, 1 + edge] else (low, middle)
                ranges[matrix, tile, edge] = low
    return ranges


@kernel
def _fill_slots(centres: Array, marks: Array, tiles: Array, ranges: Array, first_slot: Array, slots: Array) -> None:
    for matrix in range(len(ranges)):
        for tile in range(len(tiles)):
            top = first_slot[(matrix * len(tiles) + tile) // LANES] * LANES + tile % LANES
            for site in range(ranges[matrix, tile, 0], ranges[matrix, tile, 1]):
                packed = marks[site] << STRAND_SHIFT | centres[site] - tiles[tile, 1]
                at = top + (site - ranges[matrix, tile, 0]) * LANES
                while at > top and slots[at - LANES] < packed:
                    slots[at] = slots[at - LANES]
                    at -= LANES
                slots[at] = packed


class ModuleScores(NamedTuple):
    table: DeviceArray  # (rows, promoters), out of MAX_SCORE
    row_of: DeviceArray  # (modules); -1 for an absent one


class Scorer(ABC):
    """A site index on a device. On the CPU, its tiles overlap by `overlap` bases."""

    def __init__(self, device: Device, index: SiteIndex, overlap: int) -> None:
        self.device, self.index, self.n_promoters, self.keys = device, index, index.n_promoters, Keys(device)
        self.widths = device.put(index.widths)
        self.sites = device.put(index.offsets), device.put(index.centres), device.put(index.marks)
        if not isinstance(device, Gpu):
            self.tiles = make_tiles(index, overlap)

    @abstractmethod
    def score(self, modules: DeviceArray) -> ModuleScores:
        """`modules` has shape (modules, rows, fields). The host does not wait for a GPU."""

    def new_table(self, rows: DeviceArray, dtype: Any) -> DeviceArray:
        """Room for `rows`. To ask a GPU for the greatest would be to wait for it, so it gets room for the worst."""
        n_rows = len(rows) if isinstance(self.device, Gpu) else rows.max(initial=0) + 1
        return self.device.xp.empty((n_rows, self.n_promoters), dtype)

    def promoter_scores(self, models: Array) -> Array:
        """Shape (models, promoters): the fuzzy scores, from 0 to 1."""
        table, row_of = map(self.device.get, self.score(self.device.put(models.reshape(-1, *models.shape[2:]))))
        return np.array([combine(table, logic) for logic in logic_of(np, models, row_of)]) / enc.MAX_SCORE
