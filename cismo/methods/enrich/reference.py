"""The regions that a set is measured against. Sets of one universe and of about one size share them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cismo.engine.affinity import traits
from cismo.engine.affinity.null import NullModel
from cismo.engine.dna import LETTER, Array, Sequences, offsets_of
from cismo.engine.randomness import stream
from cismo.errors import CismoError
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import digest, identity_of
from cismo.methods.controls import SHUFFLES, Comparison
from cismo.methods.enrich.table import BATCH_BASES, RegionTable

FEWEST_REGIONS, FEWEST_BASES, MOST_REGIONS = 1 << 10, 1 << 21, 1 << 15
REGIONS_PER_GENE = 16  # at least so many for each region of the set, while the universe has them
CONTROLS_PER_GENE = 4  # the same, of a control that no other set shares
SIZE_STEP = 4
RUN = 16  # neighbouring regions are sampled together, so that few parts of a large store are read
VARIED_LENGTHS = 1.5  # the ratio of longest to shortest at which a universe shows what length does
FIELDS = ("counts", "summed", "best")


@dataclass(frozen=True, eq=False)
class Reference:
    key: str
    plan: "ReferencePlan"
    rows: Array  # those of its regions that are of the set's source, sorted
    summed: Array  # codes, shape (regions, matrices); see `Odds`
    best: Array
    model: NullModel

    @property
    def nbytes(self) -> int:
        return self.summed.nbytes + self.best.nbytes


@dataclass(frozen=True)
class ReferencePlan:
    """A reference before its odds are known."""

    rows: Array  # of the set's source
    others: Promoters | None = None  # of another source, or shuffles
    recut_to: Array | None = None  # lengths, to which the others are cut anew, end to end

    def key(self, table: RegionTable) -> str:
        others = None if self.others is None else self.others.key
        return identity_of([table.key, digest(self.rows), others, self.recut_to is None or digest(self.recut_to)])

    def fit(self, table: RegionTable) -> Reference:
        return resident.references.get(self.key(table), partial(self._fit, table))

    def _fit(self, table: RegionTable) -> Reference:
        table.provide(self.rows)
        counts, summed, best = own = table.take(self.rows, FIELDS)
        if self.others is not None:
            others = self._rows_of_others(table, self.others)
            counts, summed, best = (
                np.concatenate([ours, others[name]]) for ours, name in zip(own, FIELDS, strict=True)
            )
        is_usable = counts[:, traits.N_BASES] >= traits.FEWEST_BASES
        if np.count_nonzero(is_usable) < 3:
            raise CismoError(
                "There is too little to compare: under three regions have DNA outside repeats and the mask."
            )
        if not is_usable.all():
            counts, summed, best = counts[is_usable], summed[is_usable], best[is_usable]
        model = NullModel(summed, traits.covariates(counts))
        return Reference(self.key(table), self, self.rows[is_usable[: len(self.rows)]], summed, best, model)

    def _rows_of_others(self, table: RegionTable, others: Promoters) -> Array:
        runner, scoring = table.runner, table.scoring
        if self.recut_to is None and others.shuffle_seed is None:
            return np.concatenate(scoring.compute(runner, others.batches(BATCH_BASES)))
        sequences = others.load() if self.recut_to is None else _recut(others, self.recut_to)
        return np.concatenate(
            runner.compute("Summing binding odds", scoring.rows_of_sequences, sequences.split(BATCH_BASES))
        )


def plan_reference(comparison: Comparison, seed: int) -> ReferencePlan:
    promoters, universe = comparison.promoters, comparison.universe
    sample: Callable[[Array, int], Array] = partial(_sample, seed)
    if comparison.ranking is not None:
        return plan_whole(promoters, seed)
    if is_shared(comparison):
        assert comparison.pool is not None
        size = _least_size(comparison.pool.source.catalog.length)
        while size < REGIONS_PER_GENE * len(promoters):
            size *= SIZE_STEP
        return ReferencePlan(
            sample(comparison.pool.rows, MOST_REGIONS if 3 * size > 2 * len(comparison.pool) else size)
        )
    own = sample(promoters.rows, MOST_REGIONS // 4)
    if universe is None:
        copies = -(-max(FEWEST_REGIONS, 2 * len(own)) // len(own))
        return ReferencePlan(own, replace(promoters, rows=own).shuffled(copies, seed))
    size = min(max(_least_size(universe.lengths), CONTROLS_PER_GENE * len(own)), MOST_REGIONS - len(own))
    others = replace(universe, rows=sample(universe.rows, size))
    if needs_recutting(comparison):
        return ReferencePlan(own, others, promoters.lengths)
    if others.source is promoters.source:
        return ReferencePlan(np.union1d(own, others.rows))
    return ReferencePlan(own, others)


def plan_whole(promoters: Promoters, seed: int) -> ReferencePlan:
    return ReferencePlan(_sample(seed, promoters.rows, MOST_REGIONS))


def is_shared(comparison: Comparison) -> bool:
    """Whether the set is mostly a part of its universe, which can then stand for it, length and all."""
    pool, universe = comparison.pool, comparison.universe
    if pool is None or universe is None or 2 * (len(pool) - len(universe)) <= len(comparison.promoters):
        return False
    lengths = universe.lengths
    shortest, longest = lengths.min(), lengths.max()
    return longest > VARIED_LENGTHS * shortest or _is_mostly_within(comparison.promoters.lengths, shortest, longest)


def _is_mostly_within(lengths: Array, shortest: float, longest: float) -> bool:
    return bool(np.mean((lengths >= shortest) & (lengths <= longest)) >= 0.5)


def needs_recutting(comparison: Comparison) -> bool:
    """If length alone told the set from its control, adjusting for length would leave nothing to find."""
    if comparison.universe is None or is_shared(comparison):
        return False
    return not _is_mostly_within(comparison.promoters.lengths, *np.quantile(comparison.universe.lengths, [0.05, 0.95]))


def describe_control(comparison: Comparison, reference: Reference) -> str:
    if comparison.ranking is not None:
        compared = "the other regions of the ranking"
    elif comparison.universe is None:
        return SHUFFLES
    elif comparison.given:
        compared = "the control as given"
    else:
        compared = "the input's other regions" if comparison.kind == "regions" else f"other {comparison.kind}"
    if reference.model.adjustment.is_complete:
        return f"{compared}, allowing for length, GC and CpG content"
    return f"{compared}, too few to allow for length, GC and CpG content"


def _least_size(lengths: Array) -> int:
    """A power of two, so that the sizes form a few classes."""
    return max(FEWEST_REGIONS, 1 << (FEWEST_BASES * len(lengths) // int(lengths.sum())).bit_length() - 1)


def _sample(seed: int, rows: Array, size: int) -> Array:
    """A larger sample holds every smaller one."""
    size = min(size, MOST_REGIONS)
    if len(rows) <= size:
        return rows
    runs = stream(seed, "reference").permutation(-(-len(rows) // RUN))[: -(-size // RUN)]
    places = (np.sort(runs)[:, None] * RUN + np.arange(RUN)).ravel()
    return rows[places[places < len(rows)]]


def _recut(regions: Promoters, lengths: Array) -> Sequences:
    """In the order of their GC content, so that each new region is of one kind."""
    catalog = regions.source.catalog
    gc = catalog.n_gc[regions.rows] / np.maximum(catalog.n_acgt[regions.rows], 1)
    sequences = regions.load().take(np.argsort(gc, kind="stable"))
    offsets = offsets_of(np.resize(stream(0, "recut").permutation(lengths), len(sequences.codes) // lengths.min() + 1))
    offsets = offsets[offsets <= len(sequences.codes)]
    if len(offsets) < 3:
        raise CismoError("The control has too little DNA for two regions as long as the set's; give a larger one.")
    return Sequences(sequences.codes[: offsets[-1]] & LETTER, offsets)
