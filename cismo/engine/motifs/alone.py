"""The search of a set that is its own background."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cismo.engine.composition.shuffles import shuffled, usual_evidence
from cismo.engine.dna import Array, Sequences
from cismo.engine.motifs.contrast import Contrast, Settings, WordRankings, erased
from cismo.engine.motifs.dataset import Dataset, unmasked_lengths
from cismo.engine.motifs.markov import markov_chain
from cismo.engine.motifs.refine import Fit
from cismo.engine.motifs.seeding import best_words
from cismo.engine.randomness import stream
from cismo.engine.relatives import without_redundancy
from cismo.engine.words import count_words

ORDER_ALONE = 2  # of the Markov chain of a set that is its own background
COST_ALONE = 0.5  # of the cost of the columns, once more: with no control, wide matrices fit the habits of real DNA
SHUFFLED_BASES = 100_000


@dataclass(frozen=True)
class Alone(Contrast):
    """A set with no other DNA to compare it with. A motif must go beyond what any real DNA gains over shuffles."""

    shuffles: Dataset | None  # random DNA needs none

    @classmethod
    def of(cls, settings: Settings, sequences: Sequences, prior: Array | None = None) -> "Alone":
        sequences, n_genes = without_redundancy(sequences)
        chain, n_copies = _own_chain(sequences), -(-SHUFFLED_BASES // max(1000, len(sequences.codes)))
        copies = shuffled(Sequences.join([sequences] * n_copies), stream(0, "shuffle"))
        shuffles = Dataset.of(copies, chain, None if prior is None else np.tile(prior, n_copies))
        return cls(settings, Dataset.of(sequences, chain, prior, n_genes), chain, shuffles)

    @classmethod
    def of_random_dna(cls, settings: Settings, sequences: Sequences, prior: Array | None = None) -> "Alone":
        chain = _own_chain(sequences)
        return cls(settings, Dataset.of(sequences, chain, prior), chain, None)

    def _best_words(self) -> list[WordRankings]:
        return [best_words(self._counts(view), self._expected_by_chain(view)) for view in self.dataset.views()]

    def scores(self, fits: Sequence[Fit]) -> Array:
        scores = super().scores(fits) - [COST_ALONE * fit.cost for fit in fits]
        if self.shuffles is None:
            return scores
        n_bases = int(unmasked_lengths(self.dataset.sequences).sum())
        return scores - [usual_evidence(fit.frequencies, len(self.dataset), n_bases) for fit in fits]

    def deduction(self, fit: Fit) -> float:
        """Shuffles keep the local composition, which wide and weak matrices would otherwise gain from."""
        return 0.0 if self.shuffles is None else self._explained(fit, self.shuffles, np.arange(len(self.shuffles)))

    def without(self, fits: Sequence[Fit]) -> Self:
        """The background forgets the erased bases, or what is left would stand out against it."""
        sequences = erased(self.dataset.sequences, fits)
        chain = _own_chain(sequences)
        return replace(self, dataset=self.dataset.with_sequences(sequences, chain), chain=chain)


def _own_chain(sequences: Sequences) -> Array:
    return markov_chain(count_words(sequences), ORDER_ALONE + 1)
