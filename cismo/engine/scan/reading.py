"""Where a scan's hits lie, and what they read. There may be hundreds of millions."""

import numpy as np

from cismo.engine.dna import Array, Sequences
from cismo.engine.jit import kernel
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.scan.scanner import Hits, losses
from cismo.engine.simd import prefetch

_STRETCH_BITS = 5


class HitReader:
    def __init__(self, sequences: Sequences) -> None:
        self._sequences = sequences
        stretches = np.arange(0, len(sequences.codes), 1 << _STRETCH_BITS)
        self._at_stretch = sequences.offsets.searchsorted(stretches, "right") - 1

    def sequences_at(self, positions: Array) -> Array:
        found = np.empty(len(positions), np.int64)
        _locate(positions, self._at_stretch, self._sequences.offsets, found)
        return found

    def read(self, hits: Hits, matrix: Matrix) -> tuple[Sites, Array, Array]:
        """One matrix's hits as sites with their exact similarities, their letters, and their cores' similarities."""
        positions, reverse = hits.position, hits.reverse
        letters, scores = np.empty((len(positions), matrix.width), np.uint8), np.empty((2, len(positions)))
        _read(positions, reverse, self._sequences.codes, losses(matrix), losses(matrix, core=True), letters, scores)
        sequence = self.sequences_at(positions)
        sites = Sites(sequence, positions - self._sequences.offsets[sequence], reverse.astype(bool), scores[0])
        return sites, letters, scores[1]


@kernel
def _locate(positions: Array, at_stretch: Array, offsets: Array, found: Array) -> None:
    for hit in range(len(positions)):
        sequence = at_stretch[np.uint64(positions[hit] >> _STRETCH_BITS)]
        while offsets[np.uint64(sequence + 1)] <= positions[hit]:
            sequence += 1
        found[hit] = sequence


@kernel
def _read(
    positions: Array, reverse: Array, codes: Array, lost: Array, core_lost: Array, letters: Array, scores: Array
) -> None:
    for hit in range(len(positions)):
        prefetch(codes, positions[np.uint64(min(hit + 8, len(positions) - 1))])
        at, step, flip = positions[hit] + reverse[hit] * (len(lost) - 1), 1 - 2 * reverse[hit], 3 * reverse[hit]
        loss = core_loss = 0.0
        for place in range(np.uint64(len(lost))):
            letter = np.uint64(codes[np.uint64(at)] & 3 ^ flip)
            letters[np.uint64(hit), place] = letter
            at, loss, core_loss = at + step, loss + lost[place, letter], core_loss + core_lost[place, letter]
        scores[0, hit], scores[1, hit] = 1 - loss, 1 - core_loss
