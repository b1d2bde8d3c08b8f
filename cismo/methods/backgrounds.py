"""Masks and word counts over a whole source, and the neighbourhood tables that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cismo.cluster import progress
from cismo.cluster.runner import Runner
from cismo.engine.device import Device, DeviceArray, get_device
from cismo.engine.dna import Array
from cismo.engine.masking import Mask
from cismo.engine.oligomers.background import neighbourhoods
from cismo.engine.oligomers.search import Oligomer, OligomerSearch, best_oligomers
from cismo.engine.words import count_words
from cismo.io.cache import Cache
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import Source, digest


def word_counts(runner: Runner, source: Source, masks: Sequence[Mask]) -> list[Array]:
    """Counts over every region under each mask. Those not yet kept are made in one pass over the source."""
    cache = Cache(source, __name__)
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


@dataclass(frozen=True)
class Background:
    """Word counts, and the source whose cache keeps the tables that follow from them."""

    source: Source
    counts: Array
    core: int = 8

    def key(self, search: OligomerSearch) -> tuple[object, ...]:
        return "neighbourhoods", digest(self.counts), search.width, search.mismatches, self.core

    def table(self, device: Device, search: OligomerSearch) -> DeviceArray:
        """Still on the device from an earlier task, kept on disk, or built now."""

        def read() -> DeviceArray:
            kept = Cache(self.source, __name__).get(self.key(search))
            return self.build(device, search) if kept is None else device.put(kept)

        return resident.neighbourhoods.get((device.name, self.key(search)), read)

    def build(self, device: Device, search: OligomerSearch) -> DeviceArray:
        table = neighbourhoods(device, self.counts, search.width, search.mismatches, self.core)
        Cache(self.source, __name__).put(self.key(search), device.get(table))
        return table


def build_tables(runner: Runner, background: Background, searches: Sequence[OligomerSearch]) -> None:
    """Those that are not in the cache already."""
    cache = Cache(background.source, __name__)
    missing = [search for search in searches if not cache.has(background.key(search))]
    runner.compute("Summing neighbourhoods", partial(_build_table, runner.threads, background), missing)


def _build_table(threads: int, background: Background, search: OligomerSearch, device: str) -> None:
    background.build(get_device(device, threads), search)


def rank_oligomers(
    runner: Runner, promoters: Promoters, background: Background, searches: Sequence[OligomerSearch]
) -> dict[int, list[Oligomer]]:
    """The best words of each width. One task, whose kernels use the threads, so that the input is in memory once."""
    runner.choose_device(4e-6 * promoters.lengths.sum())
    task = partial(_rank, runner.threads, background, searches)
    return runner.compute("Scoring oligomers", task, [promoters])[0]


def _rank(
    threads: int, background: Background, searches: Sequence[OligomerSearch], promoters: Promoters, name: str
) -> dict[int, list[Oligomer]]:
    device, sequences = get_device(name, threads), promoters.load()
    rankings: dict[int, list[Oligomer]] = {}
    for search in searches:
        (rankings[search.width],) = best_oligomers(device, [sequences], search, background.table(device, search))
        progress.report(len(rankings) / len(searches))
    return rankings
