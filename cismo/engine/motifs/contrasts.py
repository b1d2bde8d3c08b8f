"""A batch of searches of one kind. The kind decides their seeds and their scores, which are in nats."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cismo.engine.composition.features import count_bases
from cismo.engine.composition.shuffles import usual_evidence
from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array, Sequences, offsets_of
from cismo.engine.fixed import ONE, logs
from cismo.engine.jit import kernel
from cismo.engine.motifs.candidates import Cells, find_candidates, in_parts
from cismo.engine.motifs.dataset import Dataset, Scope, exposure_of
from cismo.engine.motifs.likelihood import affinities, fit_shares, log_ratio, region_odds
from cismo.engine.motifs.matrices import Matrices
from cismo.engine.motifs.pool import PoolArrays
from cismo.engine.motifs.refine import Fits
from cismo.engine.motifs.searches import Search, own_chain
from cismo.engine.motifs.seeding import Words, best_words, readings
from cismo.engine.oligomers.search import OligomerSearch

COVERAGE = 3.0  # nats for each factor e in the sites per region, up to one
# Real factors have sites in the control too, so the first nats that the control explains are only partly taken off.
FORGIVEN, FORGIVEN_UP_TO = 0.75, 16.0


class SearchSettings(NamedTuple):
    both_strands: bool = True
    oligomers: tuple[OligomerSearch, ...] = ()  # by the paper's score, for further seeds


@dataclass(frozen=True)
class Contrast(ABC):
    device: Device
    settings: SearchSettings
    searches: Sequence[Search]
    pool: PoolArrays | None  # on the device

    @cached_property
    def scope(self) -> Scope:
        """The sets themselves."""
        return self.scope_of([one.sequences for one in self.searches], [one.exposure for one in self.searches])

    def scope_of(self, parts: Sequence[Sequences], exposures: Sequence[Array] | None = None) -> Scope:
        """For each search, some form of its regions, or several copies of them, against its background."""
        exposures = exposures or [exposure_of(count_bases(part)[:, 0]) for part in parts]
        priors = [
            None if one.prior is None else np.resize(one.prior, len(part.codes))
            for one, part in zip(self.searches, parts, strict=True)
        ]
        dataset = Dataset.of(parts, [one.chain for one in self.searches], priors).on(self.device)
        rows, n_bases = np.arange(sum(map(len, parts)), dtype=np.int32), [len(part.codes) for part in parts]
        return self._scope(dataset, rows, exposures, n_bases)

    def _scope(self, dataset: Dataset, rows: Array, exposures: Sequence[Array], n_bases: list[int]) -> Scope:
        on_device = self.device.put(rows), self.device.put(np.concatenate(exposures))
        sizes = offsets_of(map(len, exposures)), np.array(n_bases)
        return Scope(self.device, self.settings.both_strands, dataset, *on_device, *sizes)

    @cached_property
    def sizes(self) -> Array:
        """The unmasked bases of each set."""
        return np.array([count_bases(one.sequences)[:, 0].sum() for one in self.searches])

    @property
    @abstractmethod
    def words(self) -> list[Words]:
        """The words in excess, by one expectation or by two."""

    def _words_against_background(self) -> Words:
        rates, chains = readings(self.settings.both_strands), np.array([one.chain[:85] for one in self.searches])
        return best_words(self.scope, self.device.put(rates), chains, self.sizes)

    def scores(self, fits: Fits) -> Array:
        """Before the `deductions`. The fits are in the order of their searches."""
        return fits.evidence + COVERAGE * logs(np.minimum(fits.n_sites / fits.n_cells + 1e-3, 1))

    @abstractmethod
    def deductions(self, fits: Fits, which: Array) -> Array | float:
        """The part of a score that is worked out only for a matrix that could still win. It is never negative."""

    def z(self, matrices: Matrices) -> Array:
        return np.full(len(matrices.owners), np.nan)

    def erased(self, search: Search, sequences: Sequences, whole: Sequences) -> Search:
        return replace(search, sequences=sequences, whole=whole)

    def _explained(self, fits: Fits, which: Array, control: Scope) -> Array:
        """The log likelihood ratio that each matrix would have if its set had sites only as often as the control."""

        def shares_of(cells: Cells, frequencies: DeviceArray, widths: DeviceArray) -> Array:
            odds, _ = region_odds(cells, find_candidates(cells, frequencies, widths), widths)
            return self.device.get(fit_shares(cells, odds, 0.1, 1.0)[0])

        matrices, totals = fits.matrices.take(which), np.zeros(len(which), np.int64)
        shares, cells = np.concatenate(in_parts(control, matrices, shares_of)), fits.first_cells[which]
        _sum_log_ratios(shares, matrices.owners, self.scope.bounds, self._exposure, cells, fits.odds, totals)
        return np.maximum(totals / ONE, 0)

    @cached_property
    def _exposure(self) -> Array:
        return np.concatenate([one.exposure for one in self.searches])


@kernel
def _sum_log_ratios(
    shares: Array, owners: Array, bounds: Array, exposure: Array, first_cells: Array, odds: Array, totals: Array
) -> None:
    for k, owner in enumerate(owners):
        for i in range(bounds[owner + 1] - bounds[owner]):
            totals[k] += log_ratio(shares[k], exposure[bounds[owner] + i], odds[first_cells[k] + i])


class Alone(Contrast):
    """Sets with no other DNA to compare them with. A motif must go beyond what any real DNA gains over shuffles."""

    @cached_property
    def words(self) -> list[Words]:
        return [self._words_against_background()]

    def deductions(self, fits: Fits, which: Array) -> Array | float:
        """Shuffles keep the local composition, which wide and weak matrices would otherwise gain from."""
        if self.searches[0].shuffles is None:  # random DNA needs none
            return 0.0
        matrices = fits.matrices
        usual = [usual_evidence(matrices.matrix(k), fits.n_cells[k], self.sizes[matrices.owners[k]]) for k in which]
        return self._explained(fits, which, self._shuffles) + usual

    @cached_property
    def _shuffles(self) -> Scope:
        return self.scope_of([one.shuffles for one in self.searches if one.shuffles is not None])

    def erased(self, search: Search, sequences: Sequences, whole: Sequences) -> Search:
        """The background forgets the erased bases, or what is left would stand out against it."""
        return replace(search, sequences=sequences, whole=whole, chain=own_chain(sequences))


class SmallSets(Contrast):
    """Too few regions to judge a matrix by counting them: it is judged by how well it explains their bases."""

    @cached_property
    def words(self) -> list[Words]:
        assert self.pool is not None
        factors = np.array([np.ones(85) if one.word_factors is None else one.word_factors for one in self.searches])
        words = [best_words(self.scope, self.pool.word_rates, factors, self.sizes)]
        return [*words, self._words_against_background()] if self.searches[0].has_thin_pool else words

    def deductions(self, fits: Fits, which: Array) -> Array | float:
        explained = self._explained(fits, which, self._controls)
        return explained - FORGIVEN * np.minimum(explained, FORGIVEN_UP_TO)

    @cached_property
    def _controls(self) -> Scope:
        assert self.pool is not None
        rows, exposures, n_bases = zip(*(one.control for one in self.searches if one.control), strict=True)
        return self._scope(self.pool.dataset, np.concatenate(rows), exposures, list(n_bases))


class LargeSets(SmallSets):
    """Large sets, and the ends of rankings. A matrix is judged by how its sites go with the regions' weights."""

    def scores(self, fits: Fits) -> Array:
        z = np.maximum(self.z(fits.matrices), 0)
        return z * z / 2 - fits.costs

    def deductions(self, fits: Fits, which: Array) -> float:
        return 0.0

    def z(self, matrices: Matrices) -> Array:
        associations = [one.association for one in self.searches if one.association]
        counts, parts = np.bincount(matrices.owners, minlength=len(associations)), []
        for scope in (self.scope, self._controls):
            found, sizes = np.concatenate(in_parts(scope, matrices, affinities)), np.diff(scope.bounds)
            by_search = np.split(found, (counts * sizes).cumsum()[:-1])
            parts.append(list(map(np.reshape, by_search, zip(counts, sizes, strict=True))))
        return np.concatenate([one.z(np.hstack(found)) for one, *found in zip(associations, *parts, strict=True)])


def kind_of(search: Search) -> tuple[type[Contrast], bool, bool, bool]:
    """Searches that agree in this can share a batch."""
    kind = Alone if search.control is None else SmallSets if search.association is None else LargeSets
    return kind, search.has_thin_pool, search.shuffles is None, search.prior is None


def contrast_of(
    device: Device, settings: SearchSettings, searches: Sequence[Search], pool: PoolArrays | None
) -> Contrast:
    return kind_of(searches[0])[0](device, settings, searches, pool)
