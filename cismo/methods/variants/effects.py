"""What edits do to a model's prediction. Each edited region is scored whole, as `predict` would score it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cismo.engine.dna import Array, N, Sequences
from cismo.engine.masking import Mask, Tracks
from cismo.engine.modules.affinity.score import USUAL_LENGTH
from cismo.engine.variants.edits import Edits
from cismo.io.genome.whole import WholeGenome
from cismo.io.model_file import SavedModel
from cismo.io.promoters import Promoters
from cismo.methods.modules.predict import ModelInput, model_values
from cismo.methods.scan import BATCH_BASES
from cismo.methods.variants.placing import Placed


def window_of(saved: SavedModel) -> int:
    """The bases around a variant that the model reads of a whole genome: as many as it was fitted to."""
    return saved.training.median_length if saved.training else USUAL_LENGTH


@dataclass(frozen=True)
class EditedRegions:
    given: ModelInput
    edits: Edits
    is_centred: Array  # for each region, whether its origin is only taken to be its middle, and so stays there

    @classmethod
    def of(cls, saved: SavedModel, promoters: Promoters, placed: Placed) -> Self:
        source = promoters.source
        if isinstance(source, WholeGenome):
            return cls._in_windows(saved, source, promoters.mask, placed)
        given = ModelInput.of(saved, replace(promoters, rows=placed.rows))
        is_centred = (given.origins == given.sequences.lengths // 2) & (source.regions.downstream == 0)
        return cls(given, placed.edits, is_centred)

    @classmethod
    def _in_windows(cls, saved: SavedModel, genome: WholeGenome, mask: Mask, placed: Placed) -> Self:
        edits, length = placed.edits, window_of(saved)
        rows, firsts = placed.rows[edits.sequence], placed.firsts[edits.sequence]
        start, stop = firsts + edits.start, firsts + edits.stop
        first = np.maximum(start - length // 2, 0)
        dna = genome.stretches(rows, first, np.minimum(stop + (length - 1) // 2, genome.regions.length[rows]))
        unaligned = np.zeros(0, np.uint8)
        masked = mask.apply(Tracks(dna.codes, unaligned, unaligned, dna.offsets))
        is_centred = np.full(len(rows), "summit" in saved.anchors)
        ends = dna.lengths - (saved.training.downstream if saved.training else 0)
        given = ModelInput(masked, np.where(is_centred, dna.lengths // 2, ends), None)
        return cls(given, Edits(np.arange(len(rows)), start - first, stop - first, edits.letters), is_centred)

    def are_masked(self) -> Array:
        """Whether the mask hides both ends of each edit, or both neighbours of an insertion."""
        dna = self.given.sequences
        first, start, stop, last = self.edits.reach(dna.offsets)
        return dna.codes[np.minimum(start, last - 1)] & dna.codes[np.maximum(stop - 1, first)] & N > 0

    def predictions(self, saved: SavedModel, device: str) -> tuple[Array, Array]:
        """Before and after each edit."""
        used, which = np.unique(self.edits.sequence, return_inverse=True)
        before = self._values(saved, Edits.none(len(self.is_centred)).take(used), device)
        return before[which], self._values(saved, self.edits, device)

    def _values(self, saved: SavedModel, edits: Edits, device: str) -> Array:
        n_bases = (self.given.sequences.lengths[edits.sequence] + edits.growth).cumsum()
        batches = np.split(np.arange(len(edits)), np.flatnonzero(np.diff(n_bases // BATCH_BASES)) + 1)
        return np.concatenate([model_values(saved, self._after(edits.take(own)), device) for own in batches])

    def _after(self, edits: Edits) -> ModelInput:
        sequences, origins, weights = self.given
        edited = edits.applied_to_masked(sequences)
        origins = np.where(self.is_centred[edits.sequence], edited.lengths // 2, edits.moved(origins[edits.sequence]))
        if weights is not None:
            weights = edits.applied_to_measures(Sequences(weights, sequences.offsets)).codes
        return ModelInput(edited, origins, weights)
