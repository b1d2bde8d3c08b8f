"""What a search sets its regions against. That decides its seeds, its background and its scores, which are in nats."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.composition.features import design_of
from cismo.engine.composition.shuffles import shuffled, usual_evidence
from cismo.engine.device import Device
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.motifs.dataset import Dataset, exposure_of, markov_chain
from cismo.engine.motifs.likelihood import find_candidates, fit_shares, own_share, sequence_odds, sum_by_sequence
from cismo.engine.motifs.pool import Pool, Regions, is_ample
from cismo.engine.motifs.refine import OCCAM, Fit, telling_bases
from cismo.engine.motifs.seeding import Word, best_words, count_all_shapes, expected_by_chain
from cismo.engine.oligomers.search import OligomerSearch
from cismo.engine.randomness import stream
from cismo.engine.ranking import Ranking
from cismo.engine.relatives import counted_once
from cismo.engine.words import count_words

COVERAGE = 3.0  # nats for each factor e in the sites per region, up to one
# Real factors have sites in the control too, so the first nats that the control explains are only partly taken off.
FORGIVEN, FORGIVEN_UP_TO = 0.75, 16.0
LARGE_SET = 100  # regions
LEAST_LOG_ODDS = 3.0  # weaker windows would add almost nothing to an affinity
AFFINITY_SCALE = 3.0
SHUFFLED_BASES = 100_000
WordRankings = list[list[Word]]  # a ranking for each group of words


class SearchSettings(NamedTuple):
    device: Device
    both_strands: bool = True
    searches: tuple[OligomerSearch, ...] = ()  # by the paper's score, for further seeds


@dataclass(frozen=True)
class Contrast(ABC):
    settings: SearchSettings
    dataset: Dataset  # the regions that matrices are fitted to, with shared DNA counted once
    chain: Array

    @cached_property
    def words(self) -> list[WordRankings]:
        """The words in excess, by one way of counting or by several."""
        rankings = []
        for number, view in enumerate(self.dataset.views()):
            counts = count_all_shapes(self.settings.device, view, self.settings.both_strands)
            rankings += [best_words(counts, usual) for usual in self._expected_words(number, int(view.sizes.sum()))]
        return rankings

    def _expected_words(self, view: int, n_bases: int) -> list[Array]:
        return [expected_by_chain(self.chain, n_bases, self.settings.both_strands)]

    def scores(self, fits: Sequence[Fit]) -> Array:
        """Before the `deduction`."""
        coverage = [min(1.0, fit.weights.sum() / len(self.dataset) + 1e-3) for fit in fits]
        return np.array([fit.evidence for fit in fits]) + COVERAGE * np.log(coverage)

    @abstractmethod
    def deduction(self, fit: Fit) -> float:
        """The part of a score that is worked out only for a matrix that could still win. It is never negative."""

    def without(self, fits: Sequence[Fit]) -> Self:
        """With the sites of these matrices erased."""
        return replace(self, dataset=self.dataset.with_sequences(erased(self.dataset.sequences, fits), self.chain))

    def _explained(self, fit: Fit, control: Dataset, rows: Array) -> float:
        """The log likelihood ratio that a matrix would have if the set had sites only as often as those `rows`."""
        odds, _ = sequence_odds(find_candidates(control, [fit.frequencies], self.settings.both_strands, rows))
        (share,) = fit_shares(odds, control.exposure[rows] / control.exposure[rows].mean(), 0.1, 1.0)
        return max(0.0, float(np.log1p(own_share(share, self.dataset.exposure) * (fit.odds - 1)).sum()))


def erased(sequences: Sequences, fits: Sequence[Fit]) -> Sequences:
    codes = sequences.codes.copy()
    for fit in fits:
        codes[telling_bases(fit.frequencies, fit.places[fit.weights >= min(0.1, fit.weights.max(initial=0))])] = N
    return Sequences(codes, sequences.offsets)


@dataclass(frozen=True)
class Alone(Contrast):
    """A set with no other DNA to compare it with. A motif must go beyond what any real DNA gains over shuffles."""

    shuffles: Dataset | None  # random DNA needs none

    @classmethod
    def of(cls, settings: SearchSettings, sequences: Sequences, prior: Array | None) -> Self:
        """The `sequences` hold their shared DNA once."""
        plain = cls.of_random_dna(settings, sequences, prior)
        n_copies = -(-SHUFFLED_BASES // max(1000, len(sequences.codes)))
        copies = shuffled(Sequences.join([sequences] * n_copies), stream(0, "shuffle"))
        return replace(
            plain, shuffles=Dataset.of(copies, plain.chain, None if prior is None else np.tile(prior, n_copies))
        )

    @classmethod
    def of_random_dna(cls, settings: SearchSettings, sequences: Sequences, prior: Array | None) -> Self:
        chain = _own_chain(sequences)
        return cls(settings, Dataset.of(sequences, chain, prior), chain, None)

    def scores(self, fits: Sequence[Fit]) -> Array:
        """The columns cost in full: with no control, wide matrices fit the habits of real DNA."""
        return super().scores(fits) - [(1 - OCCAM) * fit.cost for fit in fits]

    def deduction(self, fit: Fit) -> float:
        """Shuffles keep the local composition, which wide and weak matrices would otherwise gain from."""
        if self.shuffles is None:
            return 0.0
        usual = usual_evidence(fit.frequencies, len(self.dataset), int(self.dataset.sizes.sum()))
        return usual + self._explained(fit, self.shuffles, np.arange(len(self.shuffles)))

    def without(self, fits: Sequence[Fit]) -> Self:
        """The background forgets the erased bases, or what is left would stand out against it."""
        sequences = erased(self.dataset.sequences, fits)
        chain = _own_chain(sequences)
        return replace(self, dataset=self.dataset.with_sequences(sequences, chain), chain=chain)


def _own_chain(sequences: Sequences) -> Array:
    """Of words of three letters, as a shuffle keeps them. Longer ones would learn the motifs."""
    return markov_chain(count_words(sequences), 3)


@dataclass(frozen=True)
class SmallSet(Contrast):
    """Too few regions to judge a matrix by counting them: it is judged by how well it explains their bases."""

    pool: Pool
    control: Array  # rows of the pool

    def _expected_words(self, view: int, n_bases: int) -> list[Array]:
        in_pool = self.pool.word_rates[view] * n_bases
        if is_ample(len(self.dataset), len(self.pool)):
            return [in_pool]
        return [in_pool, *super()._expected_words(view, n_bases)]  # the pool's longer words are then mostly the set's

    def deduction(self, fit: Fit) -> float:
        explained = self._explained(fit, self.pool.dataset, self.control)
        return explained - FORGIVEN * min(explained, FORGIVEN_UP_TO)


@dataclass(frozen=True)
class LargeSet(SmallSet):
    """A matrix is judged by how its sites go with the regions' weights: 1 in the set, and 0 in its control."""

    def _expected_words(self, view: int, n_bases: int) -> list[Array]:
        """In so many regions, words that merely suit the set's composition would crowd out every other seed."""
        in_pool, *others = super()._expected_words(view, n_bases)
        return [in_pool * self._control_over_pool, *others]

    @cached_property
    def _control_over_pool(self) -> Array | float:
        """How much commoner each word is in the control than in the pool, to judge by their triplets."""
        if len(self.control) == len(self.pool):
            return 1.0
        chain = _own_chain(self.pool.regions.sequences.take(self.control))
        return expected_by_chain(chain, 1, False) / expected_by_chain(self.chain, 1, False)

    def scores(self, fits: Sequence[Fit]) -> Array:
        z = self.z([fit.frequencies for fit in fits])
        return np.maximum(z, 0) ** 2 / 2 - [fit.cost for fit in fits]

    def deduction(self, fit: Fit) -> float:
        return 0.0

    def z(self, matrices: Sequence[Array]) -> Array:
        """The correlation of affinity and weight beyond composition, in standard deviations of its chance value."""
        parts, both_strands = self._judges(), self.settings.both_strands
        exposure, design, weights = self._regression
        sums = [
            np.hstack(
                [
                    sum_by_sequence(find_candidates(dna, [matrix], both_strands, rows, LEAST_LOG_ODDS))[0]
                    for dna, rows in parts
                ]
            )
            for matrix in matrices
        ]
        return partial_z(np.log1p(AFFINITY_SCALE * exposure * np.array(sums)), weights, design)

    def _judges(self) -> list[tuple[Dataset, Array]]:
        """The regions that a matrix is judged on, as rows of datasets."""
        return [(self.dataset, np.arange(len(self.dataset))), (self.pool.dataset, self.control)]

    def _weights(self) -> Array:
        return np.repeat([1.0, 0.0], [len(self.dataset), len(self.control)])

    @cached_property
    def _regression(self) -> tuple[Array, Array, Array]:
        """The exposure, the design and the weight of each of the judges."""
        parts = self._judges()
        sizes, features = (
            np.concatenate([getattr(dna, name)[rows] for dna, rows in parts]) for name in ("sizes", "features")
        )
        return exposure_of(sizes), design_of(features), self._weights()


def partial_z(affinities: Array, weights: Array, design: Array) -> Array:
    """For each row of `affinities`. The columns of `design` are orthonormal."""
    x, y = (values - values @ design @ design.T for values in (affinities, weights))
    return (x @ y / np.sqrt(((x * x).sum(axis=1) + 1e-6) * (y.var() + 1e-12))).round(6)


@dataclass(frozen=True)
class RankingEnd(LargeSet):
    """Matrices are fitted to the regions at the upper end of a ranking of the pool, and judged by all of it."""

    ranking: Ranking
    rows: Array  # of the pool, for the regions of `dataset`, the highest first
    ranked: Dataset  # the pool's, less the sites that have been erased

    @classmethod
    def of(cls, settings: SearchSettings, pool: Pool, ranking: Ranking) -> Self:
        rows = np.argsort(-ranking.values, kind="stable")[: np.count_nonzero(ranking.high)]
        regions = pool.take(rows)
        dataset = Dataset.of(regions.sequences, pool.chain, regions.prior)
        nearness = (np.arange(len(rows)) + len(rows) / 15) ** -0.5  # the nearer to the end, the likelier to have sites
        dataset = replace(dataset, exposure=dataset.exposure * nearness / nearness.mean())
        return cls(settings, dataset, pool.chain, pool, np.arange(len(pool)), ranking, rows, pool.dataset)

    def _judges(self) -> list[tuple[Dataset, Array]]:
        return [(self.ranked, self.control)]

    def _weights(self) -> Array:
        return self.ranking.scores

    def without(self, fits: Sequence[Fit]) -> Self:
        codes = self.ranked.sequences.codes.copy()
        for fit in fits:
            found = find_candidates(self.ranked, [fit.frequencies], self.settings.both_strands, least=LEAST_LOG_ODDS)
            codes[telling_bases(fit.frequencies, found.places)] = N
        ranked = self.ranked.masked(Sequences(codes, self.ranked.sequences.offsets))
        return replace(super().without(fits), ranked=ranked)


def is_large(size: int, pool_size: int) -> bool:
    return min(size, pool_size - size) >= LARGE_SET


def of_set(settings: SearchSettings, regions: Regions, pool: Pool) -> SmallSet:
    sequences, n_genes = counted_once(regions.sequences, regions.unmasked)
    dataset = Dataset.of(sequences, pool.chain, regions.prior)
    # A promoter that two genes of the set vouch for is likelier to have a site.
    dataset = replace(dataset, exposure=dataset.exposure * np.minimum(n_genes, 2) ** 2)
    kind = LargeSet if is_large(len(dataset), len(pool)) else SmallSet
    return kind(settings, dataset, pool.chain, pool, pool.control_for(regions))
