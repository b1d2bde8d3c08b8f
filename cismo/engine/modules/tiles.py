"""A site index laid out for vectors and warps.

Promoters are cut into tiles of a bounded length, so that the time for pairs is proportional to the sites. A block of
16 tiles lies side by side in a vector's lanes, each with its sites in order of level: a cut-off then ends the list.
"""

from typing import Any, NamedTuple

import numpy as np

from cismo.engine import simd
from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array, offsets_of
from cismo.engine.jit import helper, kernel
from cismo.engine.modules.index import STRAND_BITS, SiteIndex, first_reaching
from cismo.engine.portable import launch, threads
from cismo.engine.simd import load, store, where

LANES = 16
STRIDE = 600  # at most so many bases, or else the overlap, lie between the starts of a promoter's tiles
MARK_SHIFT = 16
LEVEL_SHIFT, CENTRE_MASK = MARK_SHIFT + STRAND_BITS, (1 << MARK_SHIFT) - 1


class Tiles(NamedTuple):
    """First come the first tiles of all promoters, the longest leading; then their second tiles, and so on."""

    slots: DeviceArray  # (slots * LANES): a site's mark, and its doubled centre within its tile; 0 if it is empty
    first_slot: DeviceArray  # (matrices * blocks + 1)
    first_tile: DeviceArray  # where the first tiles begin, the second, and so on; then their end
    promoters: DeviceArray  # (tiles)
    starts: DeviceArray  # (tiles), doubled
    own_lengths: DeviceArray  # (tiles), doubled; what lies beyond is also in the next tile


def make_tiles(device: Device, index: SiteIndex, overlap: int) -> Tiles:
    """Any stretch of `overlap` bases lies whole in a tile."""
    xp, lengths = device.xp, device.get(index.lengths).astype(np.int64)
    n_tiles = np.maximum(1, -(-(lengths - overlap) // max(STRIDE, overlap)))
    strides, longest = 2 * -(-np.maximum(lengths - overlap, 0) // n_tiles), np.argsort(-lengths, kind="stable")
    n_with = np.bincount(n_tiles - 1)[::-1].cumsum()[::-1]
    promoters, numbers = np.concatenate([longest[:n] for n in n_with]), np.repeat(np.arange(len(n_with)), n_with)
    starts, full_lengths = numbers * strides[promoters], strides[promoters] + 2 * overlap
    own_lengths = np.where(numbers == n_tiles[promoters] - 1, full_lengths, strides[promoters])
    columns = np.pad([promoters, starts, own_lengths, starts + full_lengths], [(0, 0), (0, -len(starts) % LANES)])
    promoters, starts, own_lengths, ends = map(device.put, columns.astype(np.int32))

    begins, counts = (xp.empty((len(index.widths), len(starts)), np.int32) for _ in range(2))
    launch(device, _find_sites, begins.size, index, promoters, starts, ends, begins, counts)
    first_slot = np.append(0, device.get(counts.reshape(-1, LANES).max(axis=1)).cumsum()).astype(np.int32)
    slots = (xp.zeros if isinstance(device, Gpu) else simd.aligned_zeros)(int(first_slot[-1]) * LANES, np.int32)
    first_tile = device.put(offsets_of(n_with).astype(np.int32))
    tiles = Tiles(slots, device.put(first_slot), first_tile, promoters, starts, own_lengths)
    launch(device, _fill_slots, begins.size, index, begins, counts, isinstance(device, Gpu), tiles)
    if not isinstance(device, Gpu):
        _sort_slots(slots, first_slot)
    return tiles


@kernel
def _find_sites(index: SiteIndex, promoters: Array, starts: Array, ends: Array, begins: Array, counts: Array) -> None:
    for cell in threads(len(begins) * len(starts)):
        matrix, tile = cell // len(starts), cell % len(starts)
        low, high = index.spans[matrix, promoters[tile], 0], index.spans[matrix, promoters[tile], 1]
        begins[matrix, tile] = first_reaching(index.centres, low, high, starts[tile])
        counts[matrix, tile] = first_reaching(index.centres, low, high, ends[tile]) - begins[matrix, tile]


@kernel
def _fill_slots(index: SiteIndex, begins: Array, counts: Array, sorts: bool, tiles: Tiles) -> None:
    slots = tiles.slots
    for cell in threads(len(begins) * len(tiles.starts)):
        matrix, tile = cell // len(tiles.starts), cell % len(tiles.starts)
        top, begin = np.int64(tiles.first_slot[cell // LANES]) * LANES + tile % LANES, begins[matrix, tile]
        start = tiles.starts[tile]
        for site in range(begin, begin + counts[matrix, tile]):
            packed = np.int32(index.marks[np.uint64(site)]) << MARK_SHIFT | index.centres[np.uint64(site)] - start
            at = top + (site - begin) * LANES
            while sorts and at > top and slots[at - LANES] < packed:
                slots[at] = slots[at - LANES]
                at -= LANES
            slots[np.uint64(at)] = packed


@helper
def _sink(slots: Array, first: int, last: int) -> Any:
    """Insert the sites of slot `last` among those before it, and return the weakest."""
    sites = load(slots, last * LANES)
    for slot in range(first, last):
        held = load(slots, slot * LANES)
        store(slots, slot * LANES, where(held < sites, sites, held))
        sites = where(held < sites, held, sites)
    return sites


@kernel
def _sort_slots(slots: Array, first_slot: Array) -> None:
    for block in range(len(first_slot) - 1):
        for slot in range(first_slot[block], first_slot[block + 1]):
            store(slots, slot * LANES, _sink(slots, first_slot[block], slot))
