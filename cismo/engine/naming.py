"""The known matrices that a new motif resembles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cismo.engine.compare import RELATIVES, StackedMatrices
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.randomness import stream
from cismo.engine.statistics import q_values

KEPT, N_DECOYS = 3, 2000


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
