"""The search of a set that has real DNA as its control."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.motifs import association
from cismo.engine.motifs.contrast import Contrast, Settings, WordRankings
from cismo.engine.motifs.dataset import Dataset, exposure_of, unmasked_lengths
from cismo.engine.motifs.pool import Pool, Regions, is_ample
from cismo.engine.motifs.refine import Fit
from cismo.engine.motifs.seeding import best_words
from cismo.engine.relatives import without_redundancy

LARGE_SET = 100  # regions
# Real factors have sites in the control too, so the first nats that the control explains are only partly taken off.
FORGIVEN, FORGIVEN_UP_TO = 0.75, 16.0


@dataclass(frozen=True)
class SmallSet(Contrast):
    """Too few regions to judge a matrix by counting them: it is judged by how well it explains their bases."""

    pool: Pool
    composition: Array
    control: Array  # rows of the pool

    def _best_words(self) -> list[WordRankings]:
        rankings = []
        for number, view in enumerate(self.dataset.views()):
            counts = self._counts(view)
            expected = self.pool.expected_words(self.composition, unmasked_lengths(view.sequences), number)
            rankings.append(best_words(counts, expected))
            if not is_ample(len(view), len(self.pool)):  # its counts of the longer words are then mostly noise
                rankings.append(best_words(counts, self._expected_by_chain(view)))
        return rankings

    def deduction(self, fit: Fit) -> float:
        explained = self._explained(fit, self.pool.dataset, self.control)
        return explained - FORGIVEN * min(explained, FORGIVEN_UP_TO)


class _Regression(NamedTuple):
    """By region: those of the set, and then of its control."""

    is_member: Array
    basis: Array  # of their composition
    log_odds: Array  # of being in the set, by composition alone
    exposure: Array


@dataclass(frozen=True)
class LargeSet(SmallSet):
    """A matrix is judged by how well it tells the set from its control."""

    refining_chain: Array  # with a background that knows the general motifs, refinement follows what sets the set apart

    def scores(self, fits: Sequence[Fit]) -> Array:
        matrices, both_strands = [fit.frequencies for fit in fits], self.settings.both_strands
        is_member, basis, log_odds, exposure = self._regression
        own, other = np.split(exposure, [len(self.dataset)])
        affinity = np.hstack(
            [
                association.affinities(self.dataset, matrices, both_strands, np.arange(len(own)), own),
                association.affinities(self.pool.dataset, matrices, both_strands, self.control, other),
            ]
        )
        gains = association.membership_gain(affinity, is_member, log_odds, basis)
        return gains - [fit.cost for fit in fits] + self._centring(fits)

    def deduction(self, fit: Fit) -> float:
        return 0.0

    @cached_property
    def refining_dataset(self) -> Dataset:
        return self.dataset.with_sequences(self.dataset.sequences, self.refining_chain)

    @cached_property
    def _regression(self) -> _Regression:
        is_member = np.arange(len(self.dataset) + len(self.control)) < len(self.dataset)
        basis = association.composition_basis(
            np.vstack([self.composition, self.pool.regions.composition[self.control]])
        )
        sizes = np.concatenate([unmasked_lengths(self.dataset.sequences), self.pool.sizes[self.control]])
        return _Regression(is_member, basis, association.membership_log_odds(is_member, basis), exposure_of(sizes))


def is_large(size: int, pool_size: int) -> bool:
    return min(size, pool_size - size) >= LARGE_SET


def of_set(settings: Settings, regions: Regions, pool: Pool) -> SmallSet:
    sequences, n_genes = without_redundancy(regions.sequences)
    dataset, control = Dataset.of(sequences, pool.chain, regions.prior, n_genes), pool.control_for(regions)
    parts = settings, dataset, pool.chain, pool, regions.composition, control
    if is_large(len(dataset), len(pool)):
        return LargeSet(*parts, pool.chain_without(regions.sequences))
    return SmallSet(*parts)
