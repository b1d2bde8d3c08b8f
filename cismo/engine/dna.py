"""DNA as arrays of small codes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

N = 4
LETTER = 7  # the bits of a code that hold A, C, G, T (0 to 3) or N
BREAK = 8  # no word may join this base to the one before it
REPEAT = 16

_CODES = np.full(256, N, np.uint8)
_CODES[list(b"ACGTUacgtu")] = [0, 1, 2, 3, 3] * 2
_LETTERS = np.frombuffer(b"ACGTN", np.uint8)
_COMPLEMENTS = str.maketrans("ACGT", "TGCA")


def encode(text: str | bytes | Array) -> Array:
    if isinstance(text, str):
        text = text.encode()
    return _CODES[np.frombuffer(text, np.uint8) if isinstance(text, bytes) else text]


def to_ascii(codes: Array) -> Array:
    return _LETTERS[codes & LETTER]


def decode(codes: Array) -> str:
    return to_ascii(codes).tobytes().decode()


def reverse_complement(text: str) -> str:
    return text.translate(_COMPLEMENTS)[::-1]


def spell(word: int, width: int) -> str:
    """The letters of a word packed two bits a letter, first letter highest."""
    return "".join("ACGT"[word >> 2 * place & 3] for place in reversed(range(width)))


def offsets_of(lengths: Iterable[int] | Array) -> Array:
    lengths = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    return np.concatenate([[0], lengths.cumsum(dtype=np.int64)])


def gather(values: Array, starts: Array, lengths: Array) -> Array:
    """The given slices of `values`, end to end."""
    slices = (values[start : start + length] for start, length in zip(starts.tolist(), lengths.tolist(), strict=True))
    return np.concatenate([values[:0], *slices])


@dataclass(frozen=True)
class Sequences:
    """Sequence `i` is `codes[offsets[i]:offsets[i + 1]]`. Masked bases are N."""

    codes: Array
    offsets: Array

    @classmethod
    def of(cls, sequences: Iterable[str | Array]) -> Self:
        rows = [encode(row) if isinstance(row, str) else row for row in sequences]
        return cls(np.concatenate([np.empty(0, np.uint8), *rows]), offsets_of(map(len, rows)))

    @classmethod
    def join(cls, batches: Sequence["Sequences"]) -> Self:
        codes = np.concatenate([batch.codes for batch in batches])
        return cls(codes, offsets_of(np.concatenate([batch.lengths for batch in batches])))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Array:
        return self.codes[self.offsets[index] : self.offsets[index + 1]]

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def take(self, indices: Array) -> "Sequences":
        lengths = self.lengths[indices]
        return Sequences(gather(self.codes, self.offsets[indices], lengths), offsets_of(lengths))

    def split(self, n_bases: int) -> list["Sequences"]:
        """Views of whole sequences, about `n_bases` at a time."""
        edges = np.flatnonzero(np.diff(self.offsets[:-1] // n_bases if n_bases else np.arange(len(self)))) + 1
        offsets = (self.offsets[first : stop + 1] for first, stop in pairwise([0, *edges, len(self)]))
        return [Sequences(self.codes[own[0] : own[-1]], own - own[0]) for own in offsets]

    def texts(self) -> list[str]:
        return [decode(self[index]) for index in range(len(self))]

    def letter_frequencies(self) -> Array:
        """Of A, C, G and T over both strands; none is zero."""
        counts = np.array([np.count_nonzero(self.codes & LETTER == letter) + 1 for letter in range(4)])
        return (counts + counts[::-1]) / (2 * counts.sum())
