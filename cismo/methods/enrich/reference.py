"""The regions that a set is measured against. Sets of one universe and of about one size share them."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from cismo.engine.affinity.null import NullModel
from cismo.engine.dna import Array
from cismo.engine.randomness import stream
from cismo.errors import CismoError
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import digest, identity_of
from cismo.methods.controls import SHUFFLES, Comparison, recut
from cismo.methods.enrich.table import AffinityTable
from cismo.options.values import PART_BASES

FEWEST_REGIONS, FEWEST_BASES, MOST_REGIONS = 1 << 10, 1 << 21, 1 << 15
REGIONS_PER_GENE = 16  # at least so many for each region of the set, while the universe has them
CONTROLS_PER_GENE = 4  # the same, of a control that no other set shares
SIZE_STEP = 4
RUN = 16  # neighbouring regions are sampled together, so that few parts of a large store are read
VARIED_LENGTHS = 1.5  # the ratio of longest to shortest at which a universe shows what length does
FIELDS = ("is_usable", "features", "summed", "best")


@dataclass(frozen=True, eq=False)
class Reference:
    key: str
    plan: "ReferencePlan"
    rows: Array  # those of its regions that are of the set's source, sorted
    summed: Array  # codes, shape (regions, matrices); see `SummedOdds`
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

    def key(self, table: AffinityTable) -> str:
        return identity_of([table.key, digest(self.rows), None if self.others is None else self.others.key])

    def cut_down(self, n_regions: int) -> "ReferencePlan":
        """To the least that serves a set of so many. The rest only lets sets of other sizes share it."""
        size = max(FEWEST_REGIONS, REGIONS_PER_GENE * n_regions)
        return self if self.others is not None else replace(self, rows=_sample(0, self.rows, size))

    def fit(self, table: AffinityTable) -> Reference:
        return resident.references.get(self.key(table), partial(self._fit, table))

    def _fit(self, table: AffinityTable) -> Reference:
        table.provide(self.rows)
        columns = table.take(self.rows, FIELDS)
        if self.others is not None:
            others = np.concatenate(table.scoring.compute(table.runner, self.others.batches(PART_BASES)))
            columns = [np.concatenate([ours, others[name]]) for ours, name in zip(columns, FIELDS, strict=True)]
        is_usable = columns[0]
        if np.count_nonzero(is_usable) < 3:
            raise CismoError(
                "There is too little to compare: under three regions have DNA outside repeats and the mask."
            )
        _, features, summed, best = columns if is_usable.all() else (column[is_usable] for column in columns)
        rows = self.rows[is_usable[: len(self.rows)]]
        return Reference(self.key(table), self, rows, summed, best, NullModel(summed, features))


def made_comparable(comparison: Comparison, seed: int) -> Comparison:
    """The same comparison, or one whose DNA has been changed so that the regression can serve."""
    promoters, universe = comparison.promoters, comparison.universe
    if comparison.has_only_shuffles:  # other real DNA would hold copies of a repeat too, but shuffles hold none
        return replace(comparison, promoters=promoters.with_sequences(promoters.load_once_each()))
    if universe is None or _is_shared(comparison):
        return comparison
    if _is_mostly_within(promoters.lengths, *np.quantile(universe.lengths, [0.05, 0.95])):
        return comparison
    # If length alone told the set from its control, adjusting for length would leave nothing to find.
    sample = replace(universe, rows=_sample(seed, universe.rows, _size_of_control(promoters, universe)))
    return replace(comparison, universe=recut(sample, promoters.lengths, may_join=True), pool=None)


def plan_reference(comparison: Comparison, seed: int) -> ReferencePlan:
    promoters, universe, pool = comparison.promoters, comparison.universe, comparison.pool
    if comparison.ranking is not None:
        return plan_whole(promoters, seed)
    if pool is not None and _is_shared(comparison):
        size = _least_size(pool.source.regions.length)
        while size < REGIONS_PER_GENE * len(promoters):
            size *= SIZE_STEP
        return ReferencePlan(_sample(seed, pool.rows, MOST_REGIONS if 3 * size > 2 * len(pool) else size))
    own = _sample(seed, promoters.rows, MOST_REGIONS // CONTROLS_PER_GENE)
    if universe is None:
        copies = -(-max(FEWEST_REGIONS, 2 * len(own)) // len(own))
        return ReferencePlan(own, replace(promoters, rows=own).shuffled(copies, seed))
    others = replace(universe, rows=_sample(seed, universe.rows, _size_of_control(promoters, universe)))
    if others.source is promoters.source:
        return ReferencePlan(np.union1d(own, others.rows))
    return ReferencePlan(own, others)


def plan_whole(promoters: Promoters, seed: int) -> ReferencePlan:
    return ReferencePlan(_sample(seed, promoters.rows, MOST_REGIONS))


def _size_of_control(promoters: Promoters, universe: Promoters) -> int:
    n_own = min(len(promoters), MOST_REGIONS // CONTROLS_PER_GENE)
    return min(max(_least_size(universe.lengths), CONTROLS_PER_GENE * n_own), MOST_REGIONS - n_own)


def _is_shared(comparison: Comparison) -> bool:
    """Whether the set is mostly a part of its universe, which can then stand for it, length and all."""
    pool, universe = comparison.pool, comparison.universe
    if pool is None or universe is None or 2 * (len(pool) - len(universe)) <= len(comparison.promoters):
        return False
    lengths = universe.lengths
    shortest, longest = lengths.min(), lengths.max()
    return longest > VARIED_LENGTHS * shortest or _is_mostly_within(comparison.promoters.lengths, shortest, longest)


def _is_mostly_within(lengths: Array, shortest: float, longest: float) -> bool:
    return bool(np.mean((lengths >= shortest) & (lengths <= longest)) >= 0.5)


def describe_control(comparison: Comparison, reference: Reference) -> str:
    if comparison.ranking is not None:
        compared = "the other regions of the ranking"
    elif comparison.universe is None:
        return SHUFFLES
    elif comparison.given:
        compared = "the control as given"
    else:
        compared = "the input's other regions" if comparison.kind == "regions" else f"other {comparison.kind}"
    if reference.model.basis.is_complete:
        return f"{compared}, allowing for length, GC and CpG content"
    return f"{compared}, too few to allow for length, GC and CpG content"


def _least_size(lengths: Array) -> int:
    """A power of two, so that the sizes form a few classes."""
    return max(FEWEST_REGIONS, 1 << (FEWEST_BASES * len(lengths) // int(lengths.sum())).bit_length() - 1)


def _sample(seed: int, rows: Array, size: int) -> Array:
    """A larger sample holds every smaller one."""
    size = min(size, MOST_REGIONS)
    return rows if len(rows) <= size else rows[_sampled_places(seed, len(rows), size)]


@lru_cache(8)  # the sets of a batch ask for the same few
def _sampled_places(seed: int, n_rows: int, size: int) -> Array:
    runs = stream(seed, "reference").permutation(-(-n_rows // RUN))[: -(-size // RUN)]
    places = (np.sort(runs)[:, None] * RUN + np.arange(RUN)).ravel()
    return places[places < n_rows]
