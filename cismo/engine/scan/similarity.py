"""Match's matrix and core similarity."""

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix

CORE = 5
LEVELS = 8000  # sites hold their similarity rounded down to a whole number of these; thousandths are exact


def information(matrix: Matrix) -> Array:
    f = matrix.frequencies
    return np.maximum((f * np.log(4 * np.where(f > 0, f, 1))).sum(axis=1), 0)


def losses(matrix: Matrix, core: bool = False) -> Array:
    """What each letter at each position takes away from a similarity of 1."""
    f, weights = matrix.frequencies, information(matrix)
    if core and matrix.width > CORE:
        start = int(np.convolve(weights, np.ones(CORE), "valid").round(9).argmax())
        weights[:start] = weights[start + CORE :] = 0
    lost = weights[:, None] * (f.max(axis=1, keepdims=True) - f)
    return lost / (lost.max(axis=1).sum() or 1)


def similarity(matrix: Matrix, letters: Array, core: bool = False) -> Array:
    """Of each row of letters."""
    return 1 - losses(matrix, core)[np.arange(matrix.width), letters].sum(axis=1)
