"""How alike matrices are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.randomness import stream
from cismo.engine.statistics import q_values

TWINS = 0.8  # matrices this alike are never two singles of one module
RELATIVES = 0.7  # and those this alike are listed as one family
PRODUCTS_AT_ONCE, MATRICES_AT_ONCE = 1 << 19, 96
KEPT, N_DECOYS = 3, 2000


@dataclass(frozen=True)
class Alignments:
    """For each pair, at its best shift and strand. The second's first column faces the first's column `shift`."""

    similarity: Array
    shift: Array
    reverse: Array


def align(first: Sequence[Matrix], second: Sequence[Matrix]) -> Alignments:
    """The cosine between frequencies less a quarter, so that informative overhangs count against a match."""
    return StackedMatrices([matrix.frequencies for matrix in second]).align([matrix.frequencies for matrix in first])


def similarities(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """As `align` gives them, between matrices of frequencies."""
    return _similarities(_stack(first), _stack(second))


class StackedMatrices:
    """Matrices of frequencies, made ready for many others to be aligned with them."""

    def __init__(self, frequencies: Sequence[Array]) -> None:
        # In classes of width, or the widest matrix would set the cost of all.
        classes = np.array([len(matrix) for matrix in frequencies]) // 4
        groups = [np.flatnonzero(classes == value) for value in np.unique(classes)]
        self._order = np.argsort(np.concatenate(groups))
        self._stacks = [_stack([frequencies[k] for k in group.tolist()]) for group in groups]

    def similarities(self, frequencies: Sequence[Array]) -> Array:
        first = _stack(frequencies)
        return np.hstack([_similarities(first, stack) for stack in self._stacks])[:, self._order]

    def align(self, frequencies: Sequence[Array]) -> Alignments:
        first = _stack(frequencies)
        parts = zip(*(_align(first, stack) for stack in self._stacks), strict=True)
        return Alignments(*(np.hstack(columns)[:, self._order] for columns in parts))


def _similarities(first: Array, second: Array) -> Array:
    return np.vstack([products.max(axis=1) for products in _products(first, second)]) / _norms(first, second)


def _align(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The similarity, shift and strand of each two matrices of two stacks."""
    parts = [(products.max(axis=1), products.argmax(axis=1)) for products in _products(first, second)]
    best, how = (np.vstack(arrays) for arrays in zip(*parts, strict=True))
    n_shifts = first.shape[2] + second.shape[2] - 1
    return best / _norms(first, second), how % n_shifts + 1 - second.shape[2], how >= n_shifts


def _products(first: Array, second: Array) -> Iterator[Array]:
    """For a few of the first stack at a time; shape (those, strands x shifts, matrices of the second)."""
    _, n_second, width, _ = second.shape
    padded = np.pad(first[0], ((0, 0), (width - 1, width - 1), (0, 0))).reshape(first.shape[1], -1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 4 * width, axis=1)[:, ::4]  # by matrix and shift
    step = max(1, PRODUCTS_AT_ONCE // (2 * windows.shape[1] * n_second))
    for start in range(0, len(windows), step):
        own = windows[start : start + step]
        by_strand = (own.reshape(-1, 4 * width) @ strand.reshape(n_second, -1).T for strand in second)
        yield np.concatenate([products.reshape(len(own), -1, n_second) for products in by_strand], axis=1)


def _norms(first: Array, second: Array) -> Array:
    squares = [np.einsum("mcl,mcl->m", stack[0], stack[0]).astype(float) for stack in (first, second)]
    return np.outer(*(np.sqrt(np.maximum(own, 1)) for own in squares))


def twins(matrices: Sequence[Matrix]) -> Array:
    """Whether each two are near-identical."""
    return _alike(matrices, TWINS)


def relatives(matrices: Sequence[Matrix]) -> Array:
    """Whether each two may be of one family."""
    return _alike(matrices, RELATIVES)


def _alike(matrices: Sequence[Matrix], least: float) -> Array:
    """Each pair is compared once, among matrices of about the same widths."""
    order = np.argsort([matrix.width for matrix in matrices], kind="stable")
    batches = [order[at : at + MATRICES_AT_ONCE] for at in range(0, len(order), MATRICES_AT_ONCE)]
    stacks = [_stack([matrices[number].frequencies for number in batch]) for batch in batches]
    alike = np.eye(len(matrices), dtype=bool)
    for first, second in combinations_with_replacement(range(len(batches)), 2):
        alike[np.ix_(batches[first], batches[second])] |= _similarities(stacks[first], stacks[second]) >= least
    return alike | alike.T


def family_leaders(are_relatives: Array, order: Array) -> Array:
    """For each matrix, the first in `order` that leads a family and resembles it; else itself."""
    leaders = np.full(len(order), -1)
    for number in order.tolist():
        if leaders[number] < 0:
            leaders[are_relatives[number] & (leaders < 0)] = number
    return leaders


def _stack(frequencies: Sequence[Array]) -> Array:
    """Shape (strands, matrices, greatest width, 4). Whole numbers, so that the products are exact in any BLAS."""
    widths = np.array(list(map(len, frequencies)))
    stack = np.zeros((2, len(frequencies), widths.max(), 4), np.float32)
    is_own, columns = np.arange(widths.max()) < widths[:, None], np.rint((np.concatenate(frequencies) - 0.25) * 128)
    stack[0][is_own] = columns
    stack[1, ::-1][is_own[::-1]] = columns[::-1, ::-1]
    return stack


def gives_name(similarity: float, q_value: float) -> bool:
    """Whether a match is close, and chance would give fewer than half of the library's matches that are as close."""
    return similarity >= RELATIVES and q_value < 0.5


@dataclass(frozen=True)
class Match:
    matrix: Matrix
    similarity: float
    p_value: float
    q_value: float
    shift: int  # the motif's column that the match's first faces
    reverse: bool


class Names:
    """A library made ready to name motifs, with decoys: its matrices with their columns and letters shuffled."""

    def __init__(self, library: Sequence[Matrix]) -> None:
        rng, frequencies = stream(0, "decoys"), [matrix.frequencies for matrix in library]
        originals = (frequencies[number] for number in rng.integers(0, len(library), N_DECOYS))
        self.library, self.known = library, StackedMatrices(frequencies)
        self.decoys = StackedMatrices([rng.permuted(rng.permutation(matrix), axis=1) for matrix in originals])


def best_matches(motifs: Sequence[Matrix], names: Names) -> list[list[Match]]:
    """A p-value is the chance of so good a match to a decoy."""
    if not motifs:
        return []
    library, frequencies = names.library, [motif.frequencies for motif in motifs]
    found, null = (
        names.known.align(frequencies),
        np.sort(_stretched(names.decoys.similarities(frequencies)), axis=1),
    )
    matches = []
    for number, similarity in enumerate(found.similarity):
        # The decoys' own share in the bulk, and an exponential through their best twentieth beyond it.
        z, edge = _stretched(similarity), null[number, -N_DECOYS // 20]
        tail = 0.05 * np.exp(-np.maximum(z - edge, 0) / max((null[number, -N_DECOYS // 20 :] - edge).mean(), 1e-3))
        p = np.where(z > edge, tail, 1 - np.searchsorted(null[number], z) / N_DECOYS)
        q = q_values(p)
        matches.append(
            [
                Match(
                    library[k],
                    float(similarity[k]),
                    float(p[k]),
                    float(q[k]),
                    int(found.shift[number, k]),
                    bool(found.reverse[number, k]),
                )
                for k in np.argsort(-similarity, kind="stable")[:KEPT]
            ]
        )
    return matches


def _stretched(similarity: Array) -> Array:
    return np.arctanh(np.clip(similarity, -0.999, 0.999))
