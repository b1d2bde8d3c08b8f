"""The default motif search as tasks. A plan searches the real input, and any of its null sets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cismo.engine.device import get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.motifs.contrasts import Alone, Contrast, RankingEnd, SearchSettings, is_large, of_set
from cismo.engine.motifs.discovery import Located, best_score, different_motifs, listed_words
from cismo.engine.motifs.null_sets import AloneClass, PoolClass
from cismo.engine.motifs.pool import Regions, is_ample
from cismo.engine.oligomers.search import Search
from cismo.engine.ranking import Ranking
from cismo.io.promoters import Promoters
from cismo.io.source import Source, digest
from cismo.methods.motifs.motif import Motif, Rankings
from cismo.methods.motifs.pools import PoolPlan, conservation_weights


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
    searches: tuple[Search, ...]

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

    def prior(self) -> Array | None:
        return conservation_weights(self.promoters) if self.conserved else None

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
        sequences = self.promoters.load()
        contrast = Alone.of(self.settings(device), self.promoters.load_once_each(), self.prior())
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
        regions = Regions(promoters.load(), promoters.load_unmasked(), self.prior(), self.in_pool)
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
