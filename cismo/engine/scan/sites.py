"""Sites by log odds."""

from collections.abc import Sequence

import numpy as np

from cismo.engine.device import Device
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.matrix import Matrix
from cismo.engine.scan.cutoffs import level_at_p
from cismo.engine.scan.scanner import Scanner
from cismo.engine.scan.similarity import LEVELS, log_odds_losses


class Eraser:
    """Masks the windows that match any of the matrices as well as a random one does with that matrix's chance."""

    def __init__(
        self, device: Device, matrices: Sequence[Matrix], chances: Sequence[float], letters: Array, both_strands: bool
    ) -> None:
        losses = [log_odds_losses(matrix, letters) for matrix in matrices]
        levels = [min(level_at_p(lost, letters, p), LEVELS) for lost, p in zip(losses, chances, strict=True)]
        self._scanner = Scanner(device, matrices, np.array(levels), 0.0, both_strands, losses)
        self._widths = [matrix.width for matrix in matrices]

    def erase(self, sequences: Sequences) -> Sequences:
        hits, codes = self._scanner.scan(sequences), sequences.codes.copy()
        for number, width in enumerate(self._widths):
            codes[hits.of(number).position[:, None] + np.arange(width)] = N
        return Sequences(codes, sequences.offsets)
