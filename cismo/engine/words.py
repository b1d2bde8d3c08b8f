"""Words of DNA as numbers: two bits a letter, the first letter highest. Counting them, and finding them.

The searches for motifs try words of 6 to 8 letters, and *dyads*: two triplets a fixed distance apart, like Gal4's
CGG-N11-CCG. A table of these has a *column* for each, shape by shape.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.dna import BREAK, Array, N, Sequences, decode, encode
from cismo.engine.jit import helper, kernel
from cismo.engine.simd import count_bits

LONGEST_COUNTED = 8
LONGEST_GAP = 17


class Shape(NamedTuple):
    """Two runs of letters, and the bases between them."""

    left: int
    gap: int
    right: int

    @classmethod
    def of(cls, word: str) -> Self:
        """Of a word with N in its gap."""
        gap = word.count("N")
        return cls((len(word) - gap + 1) // 2, gap, (len(word) - gap) // 2)

    @property
    def width(self) -> int:
        return self.left + self.gap + self.right

    @property
    def n_letters(self) -> int:
        return self.left + self.right

    @property
    def places(self) -> Array:
        """Of its letters, within its width."""
        return np.r_[: self.left, self.left + self.gap : self.width]

    @property
    def columns(self) -> slice:
        return slice(*FIRST_COLUMN[SHAPES.index(self) :][:2])


SHAPES = (Shape(3, 0, 3), Shape(4, 0, 3), Shape(4, 0, 4), *(Shape(3, gap, 3) for gap in range(1, LONGEST_GAP + 1)))
FIRST_COLUMN = np.cumsum([0, *(4**shape.n_letters for shape in SHAPES)])
N_WORDS = int(FIRST_COLUMN[-1])


def letters_of(words: Array, n_letters: int) -> Array:
    """[word, place]"""
    return words[:, None] >> 2 * np.arange(n_letters)[::-1] & 3


def spelling(columns: Array) -> list[str]:
    """The words of these columns, with N in their gaps."""
    numbers = np.searchsorted(FIRST_COLUMN, columns, side="right") - 1
    letters = decode(letters_of(columns - FIRST_COLUMN[numbers], 8).ravel())
    return [
        letters[end - right - left : end - right] + "N" * gap + letters[end - right : end]
        for end, (left, gap, right) in zip(range(8, len(letters) + 1, 8), map(SHAPES.__getitem__, numbers), strict=True)
    ]


def reverse_complements(width: int) -> Array:
    """The reverse complement of every word of the width."""
    return np.arange(4**width)[::-1].reshape((4,) * width).T.ravel()


@cache
def counted_as(width: int, both_strands: bool = True) -> Array:
    """For every word of the width: itself, or on both strands its reverse complement if that is less."""
    words = np.arange(4**width)
    return (np.minimum(words, reverse_complements(width)) if both_strands else words).astype(np.uint16)


@helper
def run_length(run: int, code: int) -> int:
    """The number of bases that can form one word ending at `code`, given that number at the base before."""
    return (run * (code & BREAK == 0) + 1) * (code & N == 0)


@helper
def mismatches(a: int | np.uint64, b: int | np.uint64) -> int:
    """Between two words of up to 32 letters."""
    x = np.uint64(a ^ b)
    return int(count_bits((x | x >> np.uint64(1)) & np.uint64(0x5555555555555555)))


def count_words(sequences: Sequences, longest: int = LONGEST_COUNTED, rows: Array | None = None) -> Array:
    """Forward-strand counts of all words up to a width, in one table: those of width 0, then 1, and so on.

    With `rows`, of those sequences only. Tables of different sequences add up.
    """
    counts, rows = np.zeros(4 ** (longest + 1) // 3, np.int64), np.arange(len(sequences)) if rows is None else rows
    _count_longest(sequences.codes, sequences.offsets[rows], sequences.offsets[rows + 1], longest, counts)
    for width in reversed(range(1, longest)):
        counts_at(counts, width)[:] += counts_at(counts, width + 1).reshape(4, -1).sum(axis=0)
    return counts


def counts_at(counts: Array, width: int) -> Array:
    return counts[4**width // 3 :][: 4**width]


def masking_percentage(kept_counts: Array, unmasked_counts: Array) -> float:
    kept, total = (int(counts_at(counts, 6).sum()) for counts in (kept_counts, unmasked_counts))
    return 100 * (1 - kept / total) if total else 0.0


@kernel
def _count_longest(codes: Array, starts: Array, stops: Array, longest: int, counts: Array) -> None:
    """Count only the longest word that ends at each base: its suffixes follow by summing."""
    for sequence in range(len(starts)):
        run = word = 0
        for code in codes[starts[sequence] : stops[sequence]]:
            run = min(run_length(run, code), longest)
            word = word << 2 | code & 3
            within = (1 << 2 * run) - 1
            counts[np.uint64((within & 0x5555) + (word & within))] += 1
    counts[0] = 0


def near_matches(sequences: Sequences, word: str, most: int, both_strands: bool = True) -> tuple[Array, Array, Array]:
    """The windows with at `most` so many mismatches, in order: their starts in `codes`, strands and mismatches.

    An N in the word stands for any base, even a masked one.
    """
    letters, places = encode(word).astype(np.int64), 4 ** np.arange(len(word))[::-1]
    bits = 3 * (letters != N) @ places
    forward, reverse = ((own & 3) @ places & bits for own in (letters, 3 - letters[::-1]))
    found = _near_matches(sequences.codes, sequences.offsets, forward, reverse, bits, len(word), most)
    found = found if both_strands else found[found >> 4 & 1 == 0]
    return found >> 5, found >> 4 & 1, found & 15


@kernel
def _near_matches(codes: Array, offsets: Array, forward: int, reverse: int, bits: int, width: int, most: int) -> Array:
    """`bits` are those of the letters that matter, which are the same on both strands."""
    found = []
    for sequence in range(len(offsets) - 1):
        run = word = masked = 0
        for at in range(offsets[sequence], offsets[sequence + 1]):
            code = codes[np.uint64(at)]
            run, word, masked = run_length(run, code & BREAK), word << 2 | code & 3, masked << 2 | code >> 2 & 1
            for strand in range(2):
                wrong = mismatches(word & bits, reverse if strand else forward)
                if wrong <= most and run >= width and not masked & bits:
                    found.append(at - width + 1 << 5 | strand << 4 | wrong)
    return np.array(found)
