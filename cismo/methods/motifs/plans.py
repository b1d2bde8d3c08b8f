"""The default motif search as tasks. A plan searches the real input, and as many null sets as it needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cismo.cluster import progress
from cismo.cluster.runner import TASKS_PER_WORKER, Load, Runner
from cismo.engine.compare import Match
from cismo.engine.conservation import prior_by_sum
from cismo.engine.device import get_device
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.motifs.contrasts import Alone, Contrast, RankingEnd, SearchSettings, is_large, of_set
from cismo.engine.motifs.discovery import Located, best_score, different_motifs, listed_words
from cismo.engine.motifs.null_sets import AloneClass, PoolClass, null_sets_needed
from cismo.engine.motifs.pool import Pool, Regions, is_ample
from cismo.engine.oligomers.search import Oligomer, OligomerSearch
from cismo.engine.randomness import stream
from cismo.engine.ranking import Ranking
from cismo.engine.relatives import without_redundancy
from cismo.engine.words import count_words
from cismo.io.cache import Cache
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import Source, digest, identity_of
from cismo.methods.backgrounds import word_counts
from cismo.methods.conservation import conservation_sums

Rankings = dict[int, list[Oligomer]]  # the best words of each width
# A pool has these bases, doubled until they are POOL_PER_BASE times the set's. One that serves a single set is smaller.
SHARED_BASES, OWN_BASES, MOST_BASES, POOL_PER_BASE = 6_000_000, 3_000_000, 48_000_000, 6
BASES_COMPARED = 1 << 23  # shared DNA is sought among so many bases of a ranking at a time
BEYOND_CHANCE = 100.0  # a score; those of null sets stay under a third of it
BLOCK = 12  # null sets are searched and kept so many at a time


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


@dataclass(frozen=True)
class PoolPlan:
    """A pool as a recipe, so that a task carries row numbers and each process makes the pool once."""

    parts: tuple[Promoters, ...]
    conserved: bool  # conservation is a prior on where sites lie
    both_strands: bool
    counts: Array | None = None  # of the words of a whole store, if the pool is a part of it
    once_each: bool = False  # DNA that regions share is kept in the first of them only

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @cached_property
    def key(self) -> str:
        flags = self.conserved, self.both_strands, self.counts is None, self.once_each
        return identity_of([[part.key for part in self.parts], flags])

    @property
    def n_bases(self) -> int:
        return sum(int(part.lengths.sum()) for part in self.parts)

    def load(self, device: str) -> Pool:
        return self._loaded(device)[0]

    def prior_of(self, promoters: Promoters, device: str) -> Array | None:
        """For each base, from how its conservation ranks in the pool."""
        by_sum = self._loaded(device)[1]
        return None if by_sum is None else by_sum[conservation_sums(promoters)]

    def _loaded(self, device: str) -> tuple[Pool, Array | None]:
        return resident.pools.get((device, self.key), partial(self._build, device))

    def _build(self, device: str) -> tuple[Pool, Array | None]:
        sequences, by_sum, prior = Sequences.join([part.load() for part in self.parts]), None, None
        counts = count_words(sequences) if self.counts is None else self.counts
        if self.conserved:
            sums = np.concatenate([conservation_sums(part) for part in self.parts])
            by_sum = prior_by_sum(sums[sequences.codes & N == 0])
            prior = by_sum[sums]
        unmasked = Sequences.join([part.load_unmasked() for part in self.parts])
        if self.once_each:
            slices = sequences.split(BASES_COMPARED), unmasked.split(BASES_COMPARED)
            sequences = Sequences.join(list(map(without_redundancy, *slices)))
        regions = Regions(sequences, unmasked, prior, np.arange(len(sequences)))
        return Pool.of(get_device(device), regions, counts, self.both_strands), by_sum


def shared_pool(runner: Runner, promoters: Promoters, conserved: bool, both_strands: bool) -> PoolPlan:
    """Of the whole source of a set. It depends on the set only if that is very large."""
    source = promoters.source
    everything = replace(promoters, rows=source.regions.once_each(np.arange(len(source))))
    part = _part_of(everything, SHARED_BASES, promoters)
    counts = None if len(part) == len(everything) else word_counts(runner, source, [promoters.mask])[0]
    return PoolPlan((part,), conserved, both_strands, counts)


def own_pool(promoters: Promoters, control: Promoters, conserved: bool, both_strands: bool) -> PoolPlan:
    """Of a control, and then of the set: null sets are part of their background, so the set must be too."""
    return PoolPlan((_part_of(control, OWN_BASES, promoters), promoters), conserved, both_strands)


def _part_of(regions: Promoters, n_bases: int, promoters: Promoters) -> Promoters:
    """The same regions for any seed."""
    while n_bases < min(POOL_PER_BASE * promoters.lengths.sum(), MOST_BASES):
        n_bases *= 2
    return regions.sample(n_bases, stream(0, "pool"))


class Found(NamedTuple):
    promoters: Promoters  # in which the sites lie
    motifs: list[Motif]  # best first, as yet without ids and p-values
    rankings: Rankings
    control: Promoters | None
    ends: dict[str, int] | None = None  # of a ranking: how many of the promoters are from each


@dataclass(frozen=True)
class Plan(ABC):
    promoters: Promoters
    conserved: bool  # conservation is a prior on where sites lie
    both_strands: bool
    searches: tuple[OligomerSearch, ...]

    @abstractmethod
    def search(self, count: int, device: str) -> Found:
        """The best `count` motifs."""

    @abstractmethod
    def null_score(self, rng: np.random.Generator, device: str) -> float:
        """The best score of a null set."""

    @property
    @abstractmethod
    def null_class(self) -> list[Any]:
        """All that the null sets depend on, besides the settings."""

    @property
    @abstractmethod
    def null_description(self) -> str: ...

    @property
    def null_source(self) -> Source | None:
        """Whose cache keeps the scores of the null sets."""
        return self.promoters.source

    @property
    def has_bounded_null(self) -> bool:
        """Whether chance scores are low for any input. A small control may leave a common motif a high one."""
        return True

    def settings(self, device: str) -> SearchSettings:
        return SearchSettings(get_device(device), self.both_strands, self.searches)

    def _motifs(self, contrast: Contrast, whole: Sequences) -> Iterator[Motif]:
        return map(self._as_motif, different_motifs(contrast, whole))

    def _as_motif(self, located: Located) -> Motif:
        found, mask = located.found, "auto" if self.conserved else str(self.promoters.mask)
        matrix, distinct = found.matrix, located.distinct_sites
        return Motif(matrix, located.sites, matrix.consensus, found.seed, found.score, mask, distinct_sites=distinct)


def _best_first(motifs: Iterable[Motif], count: int) -> list[Motif]:
    return sorted(islice(motifs, count), key=lambda motif: -motif.score)


@dataclass(frozen=True)
class AlonePlan(Plan):
    kind: AloneClass

    def search(self, count: int, device: str) -> Found:
        sequences, prior = self.promoters.load(), None
        if self.conserved:
            sums = conservation_sums(self.promoters)
            prior = prior_by_sum(sums[sequences.codes & N == 0])[sums]
        contrast = Alone.of(self.settings(device), self.promoters.load_once_each(), prior)
        motifs = _best_first(self._motifs(contrast, sequences), count)
        return Found(self.promoters, motifs, listed_words(contrast), self.promoters.shuffled(1, 0))

    def null_score(self, rng: np.random.Generator, device: str) -> float:
        return best_score(self.kind.draw(self.settings(device), rng))

    @property
    def null_class(self) -> list[Any]:
        return list(self.kind)

    @property
    def null_description(self) -> str:
        return "sets of random DNA"

    @property
    def null_source(self) -> None:
        return None


@dataclass(frozen=True)
class SetPlan(Plan):
    pool: PoolPlan  # whose first part holds all that may serve as control
    in_pool: Array  # the rows of the pool that may not
    kind: PoolClass

    def search(self, count: int, device: str) -> Found:
        promoters, others = self.promoters, self.pool.parts[0]
        prior = self.pool.prior_of(promoters, device)
        regions = Regions(promoters.load(), promoters.load_unmasked(), prior, self.in_pool)
        contrast = of_set(self.settings(device), regions, self.pool.load(device))
        motifs = _best_first(self._motifs(contrast, regions.sequences), count)
        return Found(promoters, motifs, listed_words(contrast), replace(others, rows=others.rows[contrast.control]))

    def null_score(self, rng: np.random.Generator, device: str) -> float:
        return best_score(self.kind.draw(self.settings(device), self.pool.load(device), rng))

    @property
    def null_class(self) -> list[Any]:
        return [self.pool.key, *self.kind]

    @property
    def has_bounded_null(self) -> bool:
        return is_large(len(self.promoters), len(self.pool))

    @property
    def null_description(self) -> str:
        if is_ample(len(self.promoters), len(self.pool)):
            return "random sets of like number, length, GC and CpG content"
        return "random splits of the set and its control together"


@dataclass(frozen=True)
class RankingPlan(Plan):
    pool: PoolPlan  # of the promoters
    ranking: Ranking

    def search(self, count: int, device: str) -> Found:
        """Each end has its best motif among them, if `count` is two or more."""
        ends = self._ends(self.ranking, device)
        rows = np.concatenate([end.rows for end in ends])
        streams = [self._motifs_at(ends[0], "high", 0), self._motifs_at(ends[1], "low", len(ends[0].rows))]
        motifs = _best_first([motif for stream in streams for motif in islice(stream, 1)], 2)[:count]
        waiting = {motif: stream for stream in streams for motif in islice(stream, int(count > len(motifs)))}
        while waiting and len(motifs) < count:
            motifs.append(max(waiting, key=lambda motif: motif.score))
            stream = waiting.pop(motifs[-1])
            waiting |= dict.fromkeys(islice(stream, int(count > len(motifs))), stream)
        promoters = replace(self.promoters, rows=self.promoters.rows[rows])
        sizes = {"high": len(ends[0].rows), "low": len(ends[1].rows)}
        return Found(promoters, _best_first(motifs, count), listed_words(ends[0]), None, sizes)

    def _motifs_at(self, end: RankingEnd, name: str, first_region: int) -> Iterator[Motif]:
        whole = replace(self.promoters, rows=self.promoters.rows[end.rows]).load()
        for located in different_motifs(end, whole):
            sites, distinct = (replace(own, sequence=own.sequence + first_region) for own in located[1:])
            z = float(end.z([located.found.fit.frequencies])[0]) * (1 if name == "high" else -1)
            yield replace(self._as_motif(Located(located.found, sites, distinct)), end=name, z=z)

    def null_score(self, rng: np.random.Generator, device: str) -> float:
        return max(map(best_score, self._ends(Ranking(rng.permutation(np.sort(self.ranking.scores))), device)))

    def _ends(self, ranking: Ranking, device: str) -> list[RankingEnd]:
        pool = self.pool.load(device)
        return [RankingEnd.of(self.settings(device), pool, own) for own in (ranking, ranking.reversed())]

    @property
    def null_class(self) -> list[Any]:
        return [self.pool.key, digest(np.sort(self.ranking.scores))]

    @property
    def has_bounded_null(self) -> bool:
        """Where most values tie, a few regions carry the ranking."""
        scores = self.ranking.scores
        return bool(np.abs(scores - scores.mean()).max() < 5 * scores.std())

    @property
    def null_description(self) -> str:
        return "shuffles of the ranking"


def null_distribution(runner: Runner, plan: Plan, scores: Sequence[float], seed: int, count: int | None) -> Array:
    """Of `count` null sets. Without a count, of as many as these scores need, which may be none."""
    if count is not None:
        return _first_scores(runner, plan, seed, count)
    null = np.empty(0)
    if plan.has_bounded_null and min(scores) >= BEYOND_CHANCE:
        return null
    while (needed := null_sets_needed(scores, null)) > len(null):
        null = _first_scores(runner, plan, seed, needed)
    return null


def _first_scores(runner: Runner, plan: Plan, seed: int, count: int) -> Array:
    cache, settings = Cache(plan.null_source, __name__), [plan.both_strands, repr(plan.searches)]

    def key(first: int) -> list[Any]:
        return ["null sets", plan.null_class, settings, seed, first]

    blocks = {first: cache.get(key(first)) for first in range(0, count, BLOCK)}
    if missing := [first for first, kept in blocks.items() if kept is None]:
        numbers = np.add.outer(missing, range(BLOCK)).ravel()
        tasks = np.array_split(numbers, min(len(numbers), TASKS_PER_WORKER * runner.width))
        scores = runner.compute("Searching null sets", partial(_best_scores, plan, seed), tasks, Load.MIXED)
        for first, block in zip(missing, np.concatenate(scores).reshape(-1, BLOCK), strict=True):
            blocks[first] = block
            cache.put(key(first), block)
    return np.concatenate(list(blocks.values()))[:count]


def _best_scores(plan: Plan, seed: int, numbers: Array, device: str) -> list[float]:
    scores = []
    for number in numbers.tolist():
        scores.append(plan.null_score(stream(seed, "null", number), device))
        progress.report(len(scores) / len(numbers))
    return scores
