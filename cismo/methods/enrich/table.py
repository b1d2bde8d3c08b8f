"""The table of regions x matrices. It is built a part of the source at a time and kept, once enough of it is needed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.affinity.odds import OddsSummer, fixed_bits, position_weights, to_odds
from cismo.engine.composition.features import count_bases, features
from cismo.engine.conservation import weight_by_sum
from cismo.engine.device import get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix, background_of
from cismo.engine.relatives import SKETCH, sketches, without_simple_repeats
from cismo.engine.scan.scanner import SECONDS_PER_WINDOW
from cismo.engine.scan.sites import Eraser
from cismo.io.cache import Cache
from cismo.io.promoters import Promoters
from cismo.io.region_table import anchors_of
from cismo.io.resident import resident
from cismo.io.source import Source, digest, identity_of
from cismo.methods.conservation import conservation_sums
from cismo.options.values import PART_BASES

FEWEST_BASES = 8  # a region with fewer takes no part
PARTS_AT_ONCE = 32  # whose tables are in memory while they are built
MOST_LOOSE_ROWS = 1 << 14  # that are held in memory without being kept


class _WeightedDna(NamedTuple):
    sequences: Sequences
    log_weights: Array  # of a site that is centred on each base
    is_usable: Array  # by region
    sketches: Array  # by region, to recognise its copies

    @classmethod
    def of(cls, promoters: Promoters, by_position: bool, by_conservation: bool) -> "_WeightedDna":
        sequences = without_simple_repeats(promoters.load())
        log_weights = np.zeros(len(sequences.codes), np.int16)
        if by_position:
            starts = anchors_of(promoters.source.regions, promoters.rows, "promoters").bases
            log_weights += position_weights(promoters.lengths, starts)
        if by_conservation:
            log_weights += fixed_bits(np.log2(weight_by_sum()))[conservation_sums(promoters)]
        return cls(sequences, log_weights, count_bases(sequences)[:, 0] >= FEWEST_BASES, sketches(sequences))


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
        """See `SummedOdds` and `_WeightedDna`. The `features` count each base with its weight, as the odds do."""
        odds = [(name, np.uint16, (len(self.matrices),)) for name in ("summed", "best")]
        return np.dtype([("is_usable", bool), ("sketch", np.uint64, (SKETCH,)), ("features", float, (3,)), *odds], True)

    def rows_of(self, promoters: Promoters, device: str) -> Array:
        load = partial(_WeightedDna.of, promoters, self.by_position, self.by_conservation)
        if self.erased:  # the same DNA is tested round after round
            dna = resident.weighted_dna.get(identity_of([promoters.key, self.by_position, self.by_conservation]), load)
            matrices, chances = zip(*self.erased, strict=True)
            eraser = partial(Eraser, get_device(device), matrices, chances, self.letters, self.both_strands)
            sequences = resident.scanners.get((device, self.key), eraser).erase(dna.sequences)
        else:
            dna = load()
            sequences = dna.sequences
        prepare = partial(OddsSummer, get_device(device), self.matrices, self.letters, self.both_strands)
        summer, rows = resident.odds_summers.get((device, self.key), prepare), np.empty(len(sequences), self.row_type)
        rows["summed"], rows["best"] = summer.odds(sequences, dna.log_weights)
        rows["features"] = features(count_bases(sequences, to_odds(dna.log_weights)))
        rows["is_usable"], rows["sketch"] = dna.is_usable, dna.sketches
        return rows

    def compute(self, runner: Runner, batches: Sequence[Promoters]) -> list[Array]:
        n_bases = sum(int(batch.lengths.sum()) for batch in batches)
        runner.choose_device(SECONDS_PER_WINDOW * n_bases * len(self.matrices))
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
        self.runner.choose_device(SECONDS_PER_WINDOW * self.source.regions.length.sum() * len(self.scoring.matrices))
        at_once = max(PARTS_AT_ONCE, 4 * self.runner.width)
        for parts in (missing[at : at + at_once] for at in range(0, len(missing), at_once)):
            tables = self.scoring.compute(self.runner, list(map(self._promoters_in, parts)))
            for part, table in zip(parts, tables, strict=True):
                self._kept.put([self.key, part], table)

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
        computed = self.scoring.compute(self.runner, Promoters(self.source, new, self.mask).batches(PART_BASES))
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

    def _promoters_in(self, part: int) -> Promoters:
        return Promoters(self.source, self.source.rows_in(part), self.mask)
