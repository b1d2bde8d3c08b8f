"""How many of a spacing's pairs lie in repeats that are too worn for the masks. Lining the pairs up shows it."""

from typing import NamedTuple, Self

import numpy as np

from cismo.engine.dna import LETTER, Array, N, Sequences
from cismo.engine.relatives import LONGEST_PERIOD

FLANK = 32  # bases on each side of a pair
BOUND_SHARE = 0.2  # of the flanks may agree because a protein reads them: the rest of a site, or a third one
LEAST_AGREEMENT = 4  # of two copies of the oldest repeats: one more base in common than chance gives
PERIODIC = 0.7  # the share of a worn simple repeat's bases that recur a period later


class LineUp(NamedTuple):
    """Pairs of sites with their flanks, each read from the first site to the second."""

    letters: Array  # [pair, base]; N beyond a region's ends
    is_site: Array  # [base]

    @classmethod
    def of(cls, sequences: Sequences, first: Array, second: Array, widths: tuple[int, int], gap: int) -> Self:
        """From the sites' starts."""
        is_site = np.repeat([False, True, False, True, False], [FLANK, widths[0], gap, widths[1], FLANK])
        steps, is_backwards = np.arange(len(is_site)) - FLANK, (second < first)[:, None]
        places = np.where(is_backwards, first[:, None] + widths[0] - 1 - steps, first[:, None] + steps)
        regions = np.searchsorted(sequences.offsets, first, "right")[:, None] - 1
        is_inside = (sequences.offsets[regions] <= places) & (places < sequences.offsets[regions + 1])
        letters = np.where(is_inside, sequences.codes[places * is_inside] & LETTER, N)
        return cls(np.where(is_backwards & (letters != N), 3 - letters, letters), is_site)

    def n_in_repeats(self) -> int:
        is_simple = _is_periodic(self.letters[:, FLANK:-FLANK])
        n_known = np.count_nonzero(self.letters[:, np.r_[:FLANK, -FLANK:0]] != N) / len(self.letters)
        n_copies = _most_copies(letter_counts(self.letters[~is_simple][:, ~self.is_site]), int(BOUND_SHARE * n_known))
        return min(int(is_simple.sum()) + n_copies, len(self.letters))


def letter_counts(letters: Array) -> Array:
    """[base, letter] of rows that are lined up."""
    cells = letters + (N + 1) * np.arange(letters.shape[1])
    return np.bincount(cells.ravel(), minlength=(N + 1) * letters.shape[1]).reshape(-1, N + 1)[:, :N]


def _is_periodic(letters: Array) -> Array:
    periods = range(1, min(LONGEST_PERIOD, letters.shape[1] - 1) + 1)
    return np.max([(letters[:, period:] == letters[:, :-period]).mean(axis=1) for period in periods], 0) >= PERIODIC


def _most_copies(counts: Array, n_ignored: int) -> int:
    """How many rows must be copies of the oldest repeat, to agree as all do but for the `n_ignored` best bases.

    Two old copies are hardly more alike than chance. But k of them agree in k² ways, so a repeat that is common enough
    to make a spacing stands out in the sum over all rows.
    """
    compared = np.argsort(-_agreement(counts), kind="stable")[n_ignored:]
    return int(np.sqrt(max(_agreement(counts[compared]).sum().round(3), 0) / LEAST_AGREEMENT))


def _agreement(counts: Array) -> Array:
    """By base: the ways to take two rows with one letter there, each over that letter's frequency, less chance."""
    usual, n_rows = counts.sum(axis=0) + 1, counts.sum(axis=1)
    return (counts * (counts - 1) * (usual.sum() / usual)).sum(axis=1) - n_rows * (n_rows - 1)
