"""How alike matrices are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix

TWINS = 0.8  # matrices this alike are one family


@dataclass(frozen=True)
class Alignments:
    """For each pair, at its best shift and strand. The second's first column faces the first's column `shift`."""

    similarity: Array
    shift: Array
    reverse: Array


def align(first: Sequence[Matrix], second: Sequence[Matrix]) -> Alignments:
    """The cosine between frequencies less a quarter, so that informative overhangs count against a match."""
    a = _stack([matrix.frequencies for matrix in first])
    best = np.full((len(first), len(second)), -np.inf, np.float32)
    how = np.zeros(best.shape, np.int16)
    for reverse in (0, 1):
        b = _stack([matrix.frequencies[::-1, ::-1] if reverse else matrix.frequencies for matrix in second])
        for shift in range(1 - b.shape[1], a.shape[1]):
            start, stop = max(0, shift), min(a.shape[1], b.shape[1] + shift)
            overlap = a[:, start:stop].reshape(len(a), -1) @ b[:, start - shift : stop - shift].reshape(len(b), -1).T
            np.putmask(how, overlap > best, 2 * shift + reverse)
            np.maximum(best, overlap, out=best)
    norms = [np.sqrt(np.maximum((stack.astype(float) ** 2).sum(axis=(1, 2)), 1)) for stack in (a, b)]
    return Alignments(best / np.outer(*norms), how >> 1, (how & 1).astype(bool))


def twins(matrices: Sequence[Matrix]) -> Array:
    """Whether each two are near-identical."""
    rows = [align(matrices[at : at + 256], matrices).similarity >= TWINS for at in range(0, len(matrices), 256)]
    return np.concatenate(rows) | np.eye(len(matrices), dtype=bool)


def _stack(frequencies: Sequence[Array]) -> Array:
    """Whole numbers, so that the products are exact in any BLAS."""
    stack = np.zeros((len(frequencies), max(map(len, frequencies)), 4), np.float32)
    for row, columns in zip(stack, frequencies, strict=True):
        row[: len(columns)] = np.rint((columns - 0.25) * 128)
    return stack
