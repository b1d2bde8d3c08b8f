"""Pairs of sites that lie near each other, by orientation and gap, and how many of them lie in worn repeats.

A pair is read from its first matrix's site to its second's, along whichever strand of the region runs that way. Its
orientation is 2 if the first site then runs backwards, plus 1 if the second does. A palindrome never runs backwards.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.dna import LETTER, Array, N, Sequences
from cismo.engine.jit import kernel
from cismo.engine.matrix import background_of, log_odds
from cismo.engine.relatives import LONGEST_PERIOD
from cismo.engine.scan.scanner import Hits
from cismo.engine.scan.sites import Core

N_ORIENTATIONS = 4
FLANK = 32  # bases on each side of a pair
BOUND_SHARE = 0.2  # of the flanks may agree because a protein reads them: the rest of a site, or a third one
LEAST_AGREEMENT = 4  # of two copies of the oldest repeats: one more base in common than chance gives
PERIODIC = 0.7  # the share of a worn simple repeat's bases that recur a period later


class SiteMap:
    """The sites of all matrices, as columns in the order of their places."""

    def __init__(self, hits: Hits, cores: Sequence[Core], sequences: Sequences) -> None:
        self.cores, self.sequences = cores, sequences
        self.widths = np.array([core.width for core in cores])
        self.is_palindrome = np.array([core.is_palindrome for core in cores])
        order = np.argsort(hits.position, kind="stable")
        self.hits = Hits(hits.keys[order])
        self.start, self.matrix = self.hits.position.astype(np.int32), self.hits.matrix.astype(np.int32)
        self.reverse = self.hits.reverse.astype(np.uint8)
        self._rows = np.empty_like(order)  # by matrix, then by place
        self._rows[order] = np.arange(len(order))
        self._first_rows = np.searchsorted(hits.matrix, np.arange(len(cores) + 1))

    def count_pairs(self, first: int, max_gap: int) -> Array:
        """[second matrix less the first, orientation, gap]: the regions with such a pair. Sites may not overlap."""
        counts = np.zeros((len(self.cores) - first, N_ORIENTATIONS, max_gap + 1), np.int32)
        self._visit(first, np.arange(len(self.cores)) >= first, counts, np.empty((0, 2), np.int32))
        return counts

    def list_pairs(self, first: int, counts: Array, cells: Array) -> list[Array]:
        """For some flat cells of `count_pairs`: [region that has it, first or second], as rows of these columns."""
        sizes, is_second = counts.ravel()[cells], np.zeros(len(self.cores), bool)
        is_second[first + cells // counts[0].size] = True
        slots, found = np.full_like(counts, sizes.sum()), np.empty((sizes.sum(), 2), np.int32)
        slots.ravel()[cells] = sizes.cumsum() - sizes
        self._visit(first, is_second, slots, found)
        return np.split(found, sizes.cumsum()[:-1])

    def _visit(self, first: int, is_second: Array, slots: Array, found: Array) -> None:
        own = self._rows[self._first_rows[first] : self._first_rows[first + 1]]
        starts, offsets, max_gap = self.start[own], self.sequences.offsets, slots.shape[2] - 1
        regions = np.searchsorted(offsets, starts, "right") - 1
        earliest = np.maximum(starts - max_gap - self.widths.max(), offsets[regions])
        latest = np.minimum(starts + self.widths[first] + max_gap, offsets[regions + 1] - 1)
        low, high = (np.searchsorted(self.start, edge.astype(np.int32)) for edge in (earliest, latest + 1))
        columns = self.start, self.matrix, self.reverse, self.widths, self.is_palindrome
        scratch = np.full(slots.size, -1, np.int32), np.empty((high - low).max(initial=0), np.uint32)
        _visit_pairs(*columns, is_second, own, regions, low, high, max_gap, slots.ravel(), found, *scratch)

    def bits(self, matrix: int, rows: Array) -> Array:
        """[site, base]: the log odds of some sites of one matrix, along the regions."""
        core = self.cores[matrix]
        columns = np.arange(core.width)
        letters = self.sequences.codes[self.start[rows, None] + columns] & LETTER
        odds = log_odds(core.matrix.frequencies, background_of(0.5))
        return np.stack([odds, odds[::-1, ::-1]])[self.reverse[rows, None], columns, letters]


@kernel
def _visit_pairs(
    start: Array,
    matrix: Array,
    reverse: Array,
    widths: Array,
    is_palindrome: Array,
    is_second: Array,
    own: Array,
    regions: Array,
    low: Array,
    high: Array,
    max_gap: int,
    slots: Array,
    found: Array,
    counted_in: Array,
    partners: Array,
) -> None:
    """Site `own[k]` has its neighbours in rows `low[k]` to `high[k]`.

    A region's first pair in a cell adds 1 to the cell's slot, and is put in that row of `found` if there is one.
    `counted_in` holds each cell's last region.
    """
    # Unsigned indices and few branches make this twice as quick.
    for k, site in enumerate(own):
        first, region, n_partners = matrix[site], regions[k], np.uint64(0)
        for other in range(np.uint64(low[k]), np.uint64(high[k])):
            partners[n_partners] = other
            n_partners += np.uint64(is_second[np.uint64(matrix[other])])
        own_start, own_stop = start[site], start[site] + widths[first]
        own_reverse, has_strands = reverse[site], not is_palindrome[first]
        for partner in range(n_partners):
            other = partners[partner]
            second = np.uint32(matrix[other])
            is_before = start[other] < own_start
            gap = own_start - start[other] - widths[second] if is_before else start[other] - own_stop
            if (gap < 0) | (gap > max_gap) | ((second == first) & is_before):
                continue
            first_is_backwards = (own_reverse != is_before) & has_strands
            second_is_backwards = (reverse[other] != is_before) & ~is_palindrome[second]
            orientation = 2 * first_is_backwards + second_is_backwards
            if (second == first) & (orientation == 3):
                orientation = 0  # the same, read from the other site
            cell = np.uint64(((np.int64(second) - first) * N_ORIENTATIONS + orientation) * (max_gap + 1) + gap)
            is_new = counted_in[cell] != region
            if len(found) and is_new and slots[cell] < len(found):
                found[slots[cell], 0], found[slots[cell], 1] = site, other
            counted_in[cell] = region
            slots[cell] += is_new


def orientation_shares(is_palindrome: Array) -> Array:
    """[second, orientation]: how pairs of the first of these matrices with each fall by chance."""
    shares = np.ones((len(is_palindrome), 2, 2))
    shares[0] = [[2, 1], [1, 0]]
    shares[is_palindrome, :, 1] = 0
    if is_palindrome[0]:
        shares[:, 1] = 0
    return (shares / shares.sum(axis=(1, 2), keepdims=True)).reshape(-1, N_ORIENTATIONS)


def describe(first: Core, second: Core, orientation: int, gap: int) -> tuple[str, float]:
    """The orientation as in `><`, and the distance between the whole matrices' centres."""
    signs, shifts = "", []
    for core, is_backwards in zip((first, second), divmod(orientation, 2), strict=True):
        signs += "*" if core.is_palindrome else "<" if is_backwards else ">"
        shifts.append(-core.centre_shift if is_backwards else core.centre_shift)
    return signs, gap + (first.width + second.width) / 2 + shifts[1] - shifts[0]


class LineUp(NamedTuple):
    """Pairs of sites with their flanks, from the first site to the second. They show repeats too worn for the masks."""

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
