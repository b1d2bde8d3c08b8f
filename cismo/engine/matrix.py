"""Position frequency matrices and their sites."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cismo.engine.dna import LETTER, Array, Sequences
from cismo.engine.provenance import Origin

PSEUDO_SHARE = 0.02  # of background in each column, so that no letter is impossible
_PAIRS = {(0, 1): "M", (0, 2): "R", (0, 3): "W", (1, 2): "S", (1, 3): "Y", (2, 3): "K"}


@dataclass(frozen=True, eq=False)
class Matrix:
    id: str
    name: str
    counts: Array  # a row per position: A, C, G, T
    origin: Origin | None = None  # if cismo found it
    family: str = ""  # the name of those that bind alike in its library; empty if it is of none

    @property
    def width(self) -> int:
        return len(self.counts)

    @property
    def n_sites(self) -> float:
        return float(self.counts.sum(axis=1).max())

    @property
    def frequencies(self) -> Array:
        return self.counts / self.counts.sum(axis=1, keepdims=True)

    @property
    def label(self) -> str:
        return self.id if self.name in ("", self.id) else f"{self.name} ({self.id})"

    @property
    def factors(self) -> list[str]:
        """The proteins that it is named for: two for a dimer."""
        return (self.name or self.id).split("::")

    @cached_property
    def consensus(self) -> str:
        """In IUPAC letters, by Cavener's rule."""
        letters = []
        for column in self.frequencies.tolist():
            first, second, *_ = sorted(range(4), key=column.__getitem__, reverse=True)
            if column[first] > 0.5 and column[first] > 2 * column[second]:
                letters.append("ACGT"[first])
            elif column[first] + column[second] > 0.75:
                letters.append(_PAIRS[min(first, second), max(first, second)])
            else:
                letters.append("ACGT"[first] if column[first] > 0.5 else "N")
        return "".join(letters)


@dataclass(frozen=True)
class Sites:
    """Sites of one width, as columns."""

    sequence: Array
    start: Array  # the leftmost base, within the sequence
    reverse: Array
    score: Array

    @classmethod
    def at(cls, sequences: Sequences, positions: Array, reverse: Array, score: Array) -> Self:
        """From positions in `sequences.codes`."""
        sequence = np.searchsorted(sequences.offsets, positions, side="right") - 1
        return cls(sequence, positions - sequences.offsets[sequence], reverse.astype(bool), score)

    def __len__(self) -> int:
        return len(self.start)

    def take(self, which: Array | Sequence[int]) -> "Sites":
        return Sites(*(getattr(self, column.name)[which] for column in fields(self)))

    def letters(self, sequences: Sequences, width: int) -> Array:
        """A row per site, read along its strand."""
        if not len(self):
            return np.empty((0, width), np.uint8)
        rows = sliding_window_view(sequences.codes, width)[sequences.offsets[self.sequence] + self.start] & LETTER
        backwards = rows[self.reverse, ::-1]
        rows[self.reverse] = backwards ^ np.uint8(3) * (backwards < 4)
        return rows


def background_of(gc: float) -> Array:
    """The frequencies of A, C, G and T at that GC content, or at the nearest that leaves no letter rare."""
    gc = min(max(gc, 0.2), 0.8)
    return np.array([1 - gc, gc, gc, 1 - gc]) / 2


def log_odds(frequencies: Array, background: Array, pseudo_share: float = PSEUDO_SHARE) -> Array:
    """In bits, shape (width, 4): how much likelier each letter is in a site than in the background."""
    return np.log2((1 - pseudo_share) * frequencies / background + pseudo_share)


def count_letters(rows: Array, weights: Array | None = None) -> Array:
    """Counts of A, C, G and T in each column of aligned rows."""
    return np.array([np.bincount(column, weights, minlength=5)[:4] for column in rows.T], float)
