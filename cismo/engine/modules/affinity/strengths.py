"""The affinity model's sites, weak ones included, and how strong they are."""

from collections.abc import Sequence

import numpy as np

from cismo.engine.device import Device
from cismo.engine.dna import Array, Sequences, offsets_of
from cismo.engine.jit import kernel
from cismo.engine.matrix import Matrix, background_of
from cismo.engine.modules.index import STRAND_BITS, SiteIndex, level_of
from cismo.engine.portable import launch, threads
from cismo.engine.scan.scanner import LEVELS
from cismo.engine.scan.sites import LogOdds

LEAST_LOG_ODDS, MOST_LOG_ODDS = 2, 13  # in nats
MODULE_PSEUDO_SHARE = 0.1  # with the usual share, a model finds far fewer new targets


def gc_content(sequences: Sequences) -> float:
    """The background of the odds."""
    return round(float(background_of(sequences.letter_frequencies()[1:3].sum())[1:3].sum()), 2)


class Strengths:
    """A site's strength is 2 to the power of its log odds in nats, which is its odds to the power 0.69.

    The odds themselves would leave all to the best site.
    """

    def __init__(self, device: Device, matrices: Sequence[Matrix], gc: float) -> None:
        odds = LogOdds(matrices, background_of(gc), MODULE_PSEUDO_SHARE)
        least_levels = np.ceil(odds.levels_at_bits(LEAST_LOG_ODDS / np.log(2))).clip(1, LEVELS + 1).astype(np.int64)
        self._device, self._scanner = device, odds.scanner(device, least_levels)
        nats = np.concatenate([odds.bits_by_level(k)[least:] for k, least in enumerate(least_levels)]) * np.log(2)
        self._table = device.put(2 ** np.minimum(nats, MOST_LOG_ODDS))
        self._level_zeros = device.put(offsets_of(LEVELS + 1 - least_levels)[:-1] - least_levels)  # in the table

    def scan(self, sequences: Sequences) -> SiteIndex:
        """With the scanner's levels."""
        return SiteIndex.of(self._scanner, sequences, merge_shifts=False)

    def of(self, index: SiteIndex, weights: Array | None = None) -> SiteIndex:
        """With strengths in place of those levels. `weights` has a factor for a site centred on each base."""
        device, marks = self._device, self._device.xp.empty_like(index.marks)
        offsets = device.put(offsets_of(device.get(index.lengths)))
        factors = device.put(np.zeros(0) if weights is None else weights.astype(float))
        n_cells = index.spans.size // 2
        launch(device, _strengthen, n_cells, index, self._table, self._level_zeros, offsets, factors, marks)
        return index._replace(marks=marks)


@kernel
def _strengthen(
    index: SiteIndex, table: Array, level_zeros: Array, offsets: Array, weights: Array, marks: Array
) -> None:
    for cell in threads(len(index.widths) * len(index.lengths)):
        matrix, promoter = cell // len(index.lengths), cell % len(index.lengths)
        for site in range(index.spans[matrix, promoter, 0], index.spans[matrix, promoter, 1]):
            strength = table[level_zeros[matrix] + level_of(index.marks[site])]
            if len(weights):
                strength *= weights[offsets[promoter] + (index.centres[site] >> 1)]
            level = np.int32(min(max(np.rint(strength), 1), (1 << MOST_LOG_ODDS) - 1))
            marks[site] = level << STRAND_BITS | index.marks[site] & (1 << STRAND_BITS) - 1
