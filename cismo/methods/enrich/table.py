"""The table of regions x matrices. It is built a part of the source at a time and kept, once enough of it is needed."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.affinity.odds import OddsSummer
from cismo.engine.affinity.weighted import WeightedDna
from cismo.engine.composition.features import LENGTH_UNIT, features
from cismo.engine.device import Device, get_device
from cismo.engine.dna import Array
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix, background_of
from cismo.engine.relatives import SKETCH
from cismo.engine.scan.scanner import SECONDS_PER_WINDOW
from cismo.engine.scan.sites import Eraser
from cismo.io.cache import Cache
from cismo.io.promoters import Promoters
from cismo.io.region_table import anchors_of
from cismo.io.resident import resident
from cismo.io.source import Source, digest, identity_of
from cismo.methods.conservation import conservation
from cismo.options.values import PART_BASES

FEWEST_BASES = 8  # a region with fewer takes no part
GPU_BASES = 1 << 23  # in one task, and as many cells of the table at most; with 1,000 matrices that fills a card
MOST_LOOSE_ROWS = 1 << 14  # that are held in memory without being kept


@dataclass(frozen=True)
class Scoring:
    """All that decides a region's row, beside its masked bases."""

    matrices: Sequence[Matrix]
    letters: Array  # the background's frequencies
    both_strands: bool
    by_conservation: bool
    by_position: bool
    erased: Sequence[tuple[Matrix, float]] = ()  # matrices whose sites are masked first, as in `Eraser`

    @cached_property
    def key(self) -> str:
        counts = [digest(matrix.counts) for matrix in self.matrices]
        erased = [[digest(matrix.counts), chance] for matrix, chance in self.erased]
        flags = self.both_strands, self.by_conservation, self.by_position
        return identity_of([counts, erased, self.letters.tolist(), flags])

    @cached_property
    def row_type(self) -> np.dtype[Any]:
        """See `SummedOdds`. The `features` count each base with its weight; a `sketch` recognises copies."""
        odds = [(name, np.uint16, (len(self.matrices),)) for name in ("summed", "best")]
        return np.dtype([("is_usable", bool), ("sketch", np.uint64, (SKETCH,)), ("features", float, (4,)), *odds], True)

    def rows_of(self, promoters: Promoters, device: str) -> Array:
        load = partial(self._load, promoters, get_device(device))
        if self.erased:  # the same DNA is tested round after round
            key = identity_of([promoters.key, self.by_position, self.by_conservation])
            dna, sketches, (n_bases, _) = resident.weighted_dna.get((device, key), load)
            matrices, chances = zip(*self.erased, strict=True)
            eraser = partial(Eraser, get_device(device), matrices, chances, self.letters, self.both_strands)
            dna = dna.with_codes(resident.scanners.get((device, self.key), eraser).erase(dna.on_host()).codes)
            _, counts = dna.count_bases()
        else:
            dna, sketches, (n_bases, counts) = load()
        prepare = partial(OddsSummer, get_device(device), self.matrices, self.letters, self.both_strands)
        summer, rows = resident.odds_summers.get((device, self.key), prepare), np.empty(len(dna), self.row_type)
        rows["summed"], rows["best"] = summer.odds(dna.codes, dna.offsets, dna.log_weights)
        unmasked = np.maximum(n_bases, 1) / np.maximum(promoters.lengths, 1)  # DNA beside repeats is like them
        rows["features"] = np.column_stack([features(counts), (np.log(unmasked) / LENGTH_UNIT).round(6)])
        rows["is_usable"], rows["sketch"] = n_bases >= FEWEST_BASES, sketches
        return rows

    def _load(self, promoters: Promoters, device: Device) -> tuple[WeightedDna, Array, tuple[Array, Array]]:
        source, rows = promoters.source, promoters.rows
        starts = anchors_of(source.regions, rows, "promoters").bases if self.by_position else None
        identity = conservation(source, rows) if self.by_conservation else None
        dna = WeightedDna.of(device, *promoters.load_on(device), starts, identity)
        return dna, dna.sketches(), dna.count_bases()

    def choose_device(self, runner: Runner, n_bases: int) -> str:
        return runner.choose_device(SECONDS_PER_WINDOW * n_bases * len(self.matrices))

    def compute(self, runner: Runner, batches: Sequence[Promoters]) -> list[Array]:
        self.choose_device(runner, sum(int(batch.lengths.sum()) for batch in batches))
        return runner.compute("Summing binding odds", self.rows_of, batches)


def background_letters(source: Source) -> Array:
    return background_of(round((int(source.regions.n_gc.sum()) + 2) / (int(source.regions.n_acgt.sum()) + 4), 3))


class AffinityTable:
    """Of one source. A row is the same whether it comes from the kept table or is computed by itself."""

    def __init__(self, runner: Runner, source: Source, mask: Mask, scoring: Scoring, keep: bool = True) -> None:
        """Without `keep`, nothing goes into the cache."""
        self._keep = keep
        self.runner, self.source, self.mask, self.scoring = runner, source, mask, scoring
        species = source.species if mask.votes or scoring.by_conservation else []
        self.key = identity_of(["affinity", source.identity, scoring.key, str(mask), species])
        self._kept = Cache(source, __name__)
        self._loose_rows, self._loose = np.empty(0, np.int64), np.empty(0, scoring.row_type)

    def build(self) -> None:
        """The whole table, as far as it is not kept already."""
        missing = [part for part in self._parts_of(np.arange(len(self.source))) if not self._is_kept(part)]
        regions, scoring = self.source.regions, self.scoring
        n_rows, n_bases = (np.bincount(regions.part, weights)[missing] for weights in (None, regions.length))
        fill = np.maximum(n_bases, n_rows * len(scoring.matrices)) / GPU_BASES  # each part's share of a task
        if scoring.choose_device(self.runner, n_bases.sum()) == "cpu":
            fill[:] = 1
        tasks = np.split(missing, np.flatnonzero(np.diff((fill.cumsum() - fill) // 1)) + 1) if missing else []
        batches = [self._promoters_in(*parts) for parts in tasks]
        with closing(self.runner.as_computed("Summing binding odds", scoring.rows_of, batches)) as tables:
            for number, table in tables:  # written while the next ones are read and computed
                edges = n_rows[np.searchsorted(missing, tasks[number])].cumsum()
                for part, own in zip(tasks[number].tolist(), np.split(table, edges[:-1]), strict=True):
                    self._kept.put([self.key, part], own)

    def provide(self, rows: Array) -> None:
        """Get ready for `take` of these rows. The whole table is built only if they are a good part of it."""
        rows, lengths = np.setdiff1d(rows, self._loose_rows), self.source.regions.length
        absent = [part for part in self._parts_of(rows) if not self._is_kept(part)]
        rows = np.union1d(rows[np.isin(self.source.regions.part[rows], absent)], self._loose_rows)
        if len(rows) == len(self._loose_rows):
            return
        repays = 3 * lengths[rows].sum() > 2 * lengths.sum() or len(rows) > MOST_LOOSE_ROWS
        if repays and self._keep:
            self.build()
            return
        new = np.setdiff1d(rows, self._loose_rows)
        size = GPU_BASES if self.scoring.choose_device(self.runner, lengths[new].sum()) == "gpu" else PART_BASES
        computed = self.scoring.compute(self.runner, Promoters(self.source, new, self.mask).batches(size))
        order = np.argsort(np.concatenate([self._loose_rows, new]))
        self._loose_rows, self._loose = rows, np.concatenate([self._loose, *computed])[order]

    def take(self, rows: Array, fields: Sequence[str]) -> list[Array]:
        """Those fields of the rows, which must have been provided."""
        row_type = self.scoring.row_type
        taken = [np.empty((len(rows), *row_type[field].shape), row_type[field].base) for field in fields]
        for places, table, own in self._blocks(rows):
            for target, field in zip(taken, fields, strict=True):
                target[places] = table[field][own]
        return taken

    def _blocks(self, rows: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Places in `rows`, a table that holds them, and their places in it."""
        is_loose = np.isin(rows, self._loose_rows, kind="table")
        yield np.flatnonzero(is_loose), self._loose, self._loose_rows.searchsorted(rows[is_loose])
        parts = np.where(is_loose, -1, self.source.regions.part[rows])
        for part in self._parts_of(rows[~is_loose]):
            (places,) = np.nonzero(parts == part)
            table = resident.affinities.get((self.key, part), partial(self._read, part))
            yield places, table, self.source.rows_in(part).searchsorted(rows[places])

    def _read(self, part: int) -> Array:
        """The cache may have dropped it meanwhile, or have had no room."""
        return self._kept.fetch(
            [self.key, part], lambda: self.scoring.compute(self.runner, [self._promoters_in(part)])[0]
        )

    def _is_kept(self, part: int) -> bool:
        return self._keep and self._kept.has([self.key, part])

    def _parts_of(self, rows: Array) -> list[int]:
        return np.unique(self.source.regions.part[rows]).tolist()

    def _promoters_in(self, *parts: int) -> Promoters:
        return Promoters(self.source, np.concatenate([self.source.rows_in(part) for part in parts]), self.mask)
