"""Masks and word counts over a whole source, and the neighbourhood tables that follow from them."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array, Sequences
from cismo.engine.masking import Mask
from cismo.engine.oligomers.background import neighbourhoods
from cismo.engine.words import count_words
from cismo.io.cache import Cache
from cismo.io.source import Source, digest

RESIDENT_BYTES = 1 << 29
_resident: OrderedDict[Any, DeviceArray] = OrderedDict()
_building = threading.Lock()  # a table at width 12 takes half a gigabyte to build


def masked(source: Source, rows: Array, mask: Mask) -> Sequences:
    return mask.apply(source.tracks(rows, conservation=bool(mask.votes)))


def word_counts(runner: Runner, source: Source, masks: Sequence[Mask]) -> list[Array]:
    """Counts over every region under each mask. Those not yet kept are made in one pass over the source."""
    cache = Cache(source)
    keys = {mask: ["counts", str(mask), source.species if mask.votes else []] for mask in masks}
    counts = {mask: kept for mask, key in keys.items() if (kept := cache.get(key)) is not None}
    if missing := [mask for mask in keys if mask not in counts]:
        made = runner.sum("Counting words", partial(_count_part, source, missing), range(source.n_parts))
        for mask, table in zip(missing, made, strict=True):
            counts[mask] = table
            cache.put(keys[mask], table)
    return [counts[mask] for mask in masks]


def _count_part(source: Source, masks: Sequence[Mask], part: int) -> Array:
    tracks = source.tracks(source.rows_in(part), conservation=any(mask.votes for mask in masks))
    return np.stack([count_words(mask.apply(tracks)) for mask in masks])


def neighbourhood_table(
    device: Device, source: Source, counts: Array, width: int, mismatches: int, core: int = 8
) -> DeviceArray:
    """The table for these counts: still on the device from an earlier task, kept on disk, or built now."""
    parameters = ("neighbourhoods", digest(counts), width, mismatches, core)
    with _building:
        table = _resident.pop((device.name, parameters), None)
        if table is None:
            cache = Cache(source)
            if (kept := cache.get(parameters)) is not None:
                table = device.put(kept)
            else:
                table = neighbourhoods(device, counts, width, mismatches, core)
                cache.put(parameters, device.get(table))
        _resident[device.name, parameters] = table
        while sum(other.nbytes for other in _resident.values()) > RESIDENT_BYTES:
            _resident.popitem(last=False)
    return table
