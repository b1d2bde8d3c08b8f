"""How the default search treats a set alone, a set in a pool, and a ranking."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.compare import Match
from cismo.engine.conservation import prior_by_sum
from cismo.engine.device import Cpu
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.motifs import searches
from cismo.engine.motifs.contrasts import SearchSettings
from cismo.engine.motifs.discovery import Located, Rankings, discover
from cismo.engine.motifs.null_sets import AloneClass, NullClass, PoolClass, RankingClass
from cismo.engine.motifs.pool import CONTROL_BASES, CONTROL_PER_BASE, Regions, is_ample
from cismo.engine.ranking import Ranking
from cismo.io.promoters import Promoters
from cismo.methods.conservation import conservation_sums
from cismo.methods.motifs.batches import Ready, in_waves, prepare, search_all
from cismo.methods.motifs.pools import PoolPlan

Outcome = tuple[list[Located], Rankings]  # of one search


@dataclass(frozen=True, eq=False)
class Motif:
    matrix: Matrix
    sites: Sites
    consensus: str
    seed: str  # the word that it grew from
    score: float
    mask: str
    p_value: float = math.nan
    matches: tuple[Match, ...] = ()  # the closest known matrices
    distinct_sites: Sites | None = None  # with shared DNA counted once
    end: str = ""  # of a ranking: high or low
    z: float = math.nan  # of its association with a ranking


@dataclass(frozen=True)
class MotifSearch:
    promoters: Promoters
    sequences: Sequences
    motifs: list[Motif]  # best first
    rankings: Rankings
    null: Array  # the best score of each null set
    facts: dict[str, Any]  # for run.json


class Prepared(NamedTuple):
    searches: list[searches.Search]
    null_class: NullClass
    rows: Array  # of the pool: the control, or the ends of a ranking


class Found(NamedTuple):
    promoters: Promoters  # in which the sites lie
    motifs: list[Motif]  # best first, as yet without ids and p-values
    rankings: Rankings
    control: Promoters | None
    null_class: NullClass
    ends: dict[str, int] | None = None  # of a ranking: how many of the promoters are from each


@dataclass(frozen=True)
class Plan(ABC):
    promoters: Promoters
    conserved: bool  # conservation is a prior on where sites lie
    pool: PoolPlan | None

    @abstractmethod
    def prepare(self, cpu: Cpu) -> Prepared: ...

    @abstractmethod
    def conclude(self, prepared: Prepared, outcomes: list[Outcome], count: int) -> Found: ...

    @property
    @abstractmethod
    def null_description(self) -> str: ...

    @property
    def has_bounded_null(self) -> bool:
        """Whether chance scores are low for any input. A small control may leave a common motif a high one."""
        return True

    @property
    def n_bases(self) -> int:
        """At most, with its control."""
        return max(CONTROL_BASES, CONTROL_PER_BASE * int(self.promoters.lengths.sum()))

    def _motifs(self, found: Sequence[Located]) -> list[Motif]:
        mask = "auto" if self.conserved else str(self.promoters.mask)
        return [
            Motif(matrix, sites, matrix.consensus, seed, score, mask, distinct_sites=distinct)
            for matrix, seed, score, _, sites, distinct in found
        ]


def _best_first(motifs: Sequence[Motif]) -> list[Motif]:
    return sorted(motifs, key=lambda motif: -motif.score)


@dataclass(frozen=True)
class AlonePlan(Plan):
    def prepare(self, cpu: Cpu) -> Prepared:
        promoters, prior = self.promoters, None
        sequences = promoters.load()
        if self.conserved:
            sums = conservation_sums(promoters)
            prior = prior_by_sum(sums[sequences.codes & N == 0])[sums]
        search = searches.alone(promoters.load_once_each(cpu), prior)
        kind = AloneClass.of(promoters.source.regions.n_acgt[promoters.rows], self.conserved)
        return Prepared([search.listing_sites_in(sequences, cpu)], kind, np.empty(0, int))

    def conclude(self, prepared: Prepared, outcomes: list[Outcome], count: int) -> Found:
        ((found, rankings),) = outcomes
        motifs = _best_first(self._motifs(found))
        return Found(self.promoters, motifs, rankings, self.promoters.shuffled(1, 0), prepared.null_class)

    @property
    def null_description(self) -> str:
        return "sets of random DNA"


@dataclass(frozen=True)
class SetPlan(Plan):
    pool: PoolPlan  # whose first part holds all that may serve as control
    in_pool: Array  # the rows of the pool that may not

    def prepare(self, cpu: Cpu) -> Prepared:
        promoters, pool = self.promoters, self.pool.load(cpu)
        regions = Regions(promoters.load(), promoters.load_unmasked(), self.pool.prior_of(promoters, cpu), self.in_pool)
        search = searches.of_set(regions, pool, cpu).listing_sites_in(regions.sequences, cpu)
        assert search.control is not None
        return Prepared([search], PoolClass.of(regions.sequences, pool), search.control.rows)

    def conclude(self, prepared: Prepared, outcomes: list[Outcome], count: int) -> Found:
        ((found, rankings),), others = outcomes, self.pool.parts[0]
        control = replace(others, rows=others.rows[prepared.rows])
        return Found(self.promoters, _best_first(self._motifs(found)), rankings, control, prepared.null_class)

    @property
    def has_bounded_null(self) -> bool:
        return searches.is_large(len(self.promoters), len(self.pool))

    @property
    def null_description(self) -> str:
        if is_ample(len(self.promoters), len(self.pool)):
            return "random sets of like number, length, GC and CpG content"
        return "random splits of the set and its control together"


@dataclass(frozen=True)
class RankingPlan(Plan):
    pool: PoolPlan  # of the promoters
    ranking: Ranking

    def prepare(self, cpu: Cpu) -> Prepared:
        ends = [searches.of_upper_end(own, self.pool.load(cpu)) for own in (self.ranking, self.ranking.reversed())]
        own = [search.listing_sites_in(self._among(rows).load(), cpu) for search, rows in ends]
        return Prepared(own, RankingClass.of(self.ranking), np.concatenate([rows for _, rows in ends]))

    def conclude(self, prepared: Prepared, outcomes: list[Outcome], count: int) -> Found:
        """Each end has its best motif among them, if `count` is two or more."""
        sizes = {end: len(search.sequences) for end, search in zip(("high", "low"), prepared.searches, strict=True)}
        high, low = self._at_end(outcomes[0][0], "high", 0), self._at_end(outcomes[1][0], "low", sizes["high"])
        motifs = [*_best_first(high[:1] + low[:1]), *_best_first(high[1:] + low[1:])][:count]
        return Found(self._among(prepared.rows), _best_first(motifs), outcomes[0][1], None, prepared.null_class, sizes)

    def _among(self, rows: Array) -> Promoters:
        return replace(self.promoters, rows=self.promoters.rows[rows])

    def _at_end(self, found: list[Located], end: str, first_region: int) -> list[Motif]:
        motifs = []
        for motif, located in zip(self._motifs(found), found, strict=True):
            sites, distinct = (replace(own, sequence=own.sequence + first_region) for own in located[-2:])
            z = located.z if end == "high" else -located.z
            motifs.append(replace(motif, sites=sites, distinct_sites=distinct, end=end, z=z))
        return motifs

    @property
    def n_bases(self) -> int:
        return 2 * self.pool.n_bases

    @property
    def has_bounded_null(self) -> bool:
        """Where most values tie, a few regions carry the ranking."""
        scores = self.ranking.scores
        return bool(np.abs(scores - scores.mean()).max() < 5 * scores.std())

    @property
    def null_description(self) -> str:
        return "shuffles of the ranking"


def find_all(runner: Runner, settings: SearchSettings, plans: Sequence[Plan], count: int) -> list[Found]:
    """The best `count` motifs of each."""
    found: list[Found] = []
    # An end of a ranking leaves room for the other's best.
    each = max(1, count - 1) if all(isinstance(plan, RankingPlan) for plan in plans) else count
    for wave in in_waves(plans, lambda plan: plan.n_bases):
        prepared = prepare(runner, "Preparing the sets", _prepare, wave)
        ready = [Ready(own.searches, plan.pool) for plan, own in zip(wave, prepared, strict=True)]
        outcomes = search_all(runner, "Searching", partial(discover, count=each), settings, ready)
        found += [plan.conclude(own, ends, count) for plan, own, ends in zip(wave, prepared, outcomes, strict=True)]
    return found


def _prepare(plan: Plan, cpu: Cpu) -> Prepared:
    return plan.prepare(cpu)
