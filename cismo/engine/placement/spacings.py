"""Which spacings of two matrices occur more often than chance: SpaMo's question (Whitington et al. 2011).

A *cell* is one orientation and gap of a pair of matrices, and counts the regions that have it. Given the sum of a
pair's cells, each is tested against a binomial distribution. Matrices that merely occur together thus give nothing.
The spacings that stand out are then grouped, since many pairs of matrices say the same, or match one long site.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cismo.engine.dna import Array, N, Sequences
from cismo.engine.placement.pairs import FLANK, LineUp, SiteMap, letter_counts, orientation_shares
from cismo.engine.randomness import stream
from cismo.engine.scan.scanner import Hits
from cismo.engine.scan.sites import LEAST_BITS, Core
from cismo.engine.statistics import SMALLEST_P

USUAL_EXCESS = 1.5  # real DNA has this many times the expected odds of some spacings, without any regulator
NEIGHBOURS = np.array([-15, -12, -9, -6, -3, 3, 6, 9, 12, 15])  # gaps that show the local level, in the codons' frame
SAMPLED_BASES = 4000  # to see how often masks and ends leave room for a pair
SAME_DNA = 0.3  # of a spacing's excess; other matrices for the same factors find only some of the same pairs
SAME_LOGO = 0.5  # a cosine
NO_GROUP = np.iinfo(np.int32).max
SPANNED_SHARE = 0.5  # of a spacing's pairs
PART_BITS = 2.0  # from each part, since one good part is enough to make a site of a long matrix


@dataclass(frozen=True)
class Spacing:
    first: int  # the numbers of the matrices
    second: int
    orientation: int
    gap: int  # bases between the cores
    total: int  # of all the cells of these matrices
    share: float  # of that total, by chance
    p_value: float  # without the pairs in repeats
    fit: int  # bits: the log odds of the sites, summed over the pairs beyond those expected
    first_sites: Array  # keys of Hits, one for each region that has it
    second_sites: Array

    @property
    def n_regions(self) -> int:
        return len(self.first_sites)

    @property
    def expected(self) -> float:
        return self.total * self.share

    def order(self) -> tuple[float, ...]:
        """Best first."""
        return self.p_value, -self.fit, self.first, self.second, self.orientation, self.gap


class Histogram(NamedTuple):
    """Of one pair of matrices, each as [orientation, gap]. `expected` is 0 where no pair can lie."""

    n_regions: Array
    expected: Array


class SpacingTest:
    def __init__(self, sites: SiteMap, unmasked: Sequences, max_gap: int) -> None:
        """`unmasked` are the sites' sequences with all their letters, in which repeats are recognised."""
        self.sites, self.unmasked, self.max_gap = sites, unmasked, max_gap
        self._room = room_by_span(sites.sequences, 2 * int(sites.widths.max()) + max_gap)

    def spacings_of(self, first: int, loosest_p: float) -> list[Spacing]:
        """Of one matrix with itself and each later one: the cells that reach `loosest_p`."""
        table = self._count(first)
        strong = table.standing_out(loosest_p)
        if not len(strong[0]):
            return []
        # A strong spacing would hide a weak one of the same matrices.
        cells, totals, shares = map(
            np.concatenate, zip(strong, table.without(strong[0]).standing_out(loosest_p), strict=True)
        )
        spacings, listed = [], self.sites.list_pairs(first, table.counts, cells)
        for pairs, cell, total, share in zip(listed, cells.tolist(), totals.tolist(), shares.tolist(), strict=True):
            row, orientation, gap = map(int, np.unravel_index(cell, table.counts.shape))
            second, (first_starts, second_starts) = first + row, self.sites.start[pairs.T]
            widths = self.sites.widths[first], self.sites.widths[second]
            n_repeats = LineUp.of(self.unmasked, first_starts, second_starts, widths, gap).n_in_repeats()
            if (p_value := float(p_values(len(pairs) - n_repeats, total - n_repeats, share))) <= loosest_p:
                bits = self.sites.bits(first, pairs[:, 0]).sum() + self.sites.bits(second, pairs[:, 1]).sum()
                fit, keys = round(bits * (1 - total * share / len(pairs))), self.sites.hits.keys[pairs.T]
                spacings.append(Spacing(first, second, orientation, gap, total, share, p_value, fit, *keys))
        return spacings

    def histogram(self, first: int, second: int) -> Histogram:
        table = self._count(first)
        row, shape = second - first, table.counts.shape[1:]
        shares = table.shares(row * table.counts[0].size + np.arange(table.counts[0].size))
        return Histogram(table.counts[row], table.totals[row] * shares.reshape(shape))

    def _count(self, first: int) -> "_Table":
        counts, widths = self.sites.count_pairs(first, self.max_gap), self.sites.widths[first:]
        room = self._room[widths[0] + widths[:, None] + np.arange(self.max_gap + 1)]
        by_orientation = orientation_shares(self.sites.is_palindrome[first:])
        return _Table(counts, counts.sum(axis=(1, 2)), by_orientation, room / room.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class _Table:
    """The cells of one first matrix. Methods take their flat numbers."""

    counts: Array  # [second, orientation, gap]
    totals: Array  # [second]
    by_orientation: Array  # [second, orientation]: shares by chance
    by_gap: Array  # [second, gap]: likewise

    def standing_out(self, loosest_p: float) -> tuple[Array, Array, Array]:
        """The cells that reach a p-value, with their totals and shares."""
        from scipy.special import ndtri

        # A quick bound spares most cells the exact test. One region's p-value is at least its cell's share.
        least = self.by_gap * self.by_orientation.min(axis=1, initial=1, where=self.by_orientation > 0)[:, None]
        evenly = self.totals[:, None] * least
        fewest = np.ceil(evenly - ndtri(loosest_p) * np.sqrt(evenly * (1 - least))).astype(np.int32)
        cells = np.flatnonzero(self.counts >= np.maximum(fewest, 1 + (least > loosest_p))[:, None])
        totals, shares = self.totals[cells // self.counts[0].size], self.shares(cells)
        passes = p_values(self.counts.ravel()[cells], totals, shares) <= loosest_p
        return cells[passes], totals[passes], shares[passes]

    def without(self, cells: Array) -> Self:
        counts = self.counts.copy()
        counts.ravel()[cells] = 0
        return replace(self, counts=counts, totals=counts.sum(axis=(1, 2)))

    def even_shares(self, cells: Array) -> Array:
        """Of their matrices' pairs, if sites lay anywhere that they fit."""
        second, orientation, gap = np.unravel_index(cells, self.counts.shape)
        return self.by_orientation[second, orientation] * self.by_gap[second, gap]

    def shares(self, cells: Array) -> Array:
        """Raised where nearby gaps are common too: sites crowd at summits, and codons favour every third gap."""
        second, orientation, gap = (index[:, None] for index in np.unravel_index(cells, self.counts.shape))
        nearby = np.clip(gap + NEIGHBOURS, 0, self.counts.shape[2] - 1)
        exists = nearby == gap + NEIGHBOURS
        evenly = self.totals[second] * self.by_orientation[second, orientation] * self.by_gap[second, nearby]
        seen, usual = ((values * exists).sum(axis=1) for values in (self.counts[second, orientation, nearby], evenly))
        excess = (seen + 1) / (usual + 1)
        return np.minimum(self.even_shares(cells) * np.maximum(excess, 1), 1)


def p_values(counts: Array | int, totals: Array | int, shares: Array | float) -> Array:
    from scipy.special import bdtrc

    allowed = USUAL_EXCESS * shares / (1 + (USUAL_EXCESS - 1) * shares)
    return np.maximum(bdtrc(counts - 1, totals, allowed), SMALLEST_P)


def room_by_span(sequences: Sequences, longest: int) -> Array:
    """[span in bases]: in proportion to the stretches that begin and end on unmasked bases of one region."""
    (unmasked,) = np.nonzero(sequences.codes & N == 0)
    starts = (
        unmasked[stream(0, "room for pairs").integers(len(unmasked), size=SAMPLED_BASES)] if len(unmasked) else unmasked
    )
    stops = sequences.offsets[np.searchsorted(sequences.offsets, starts, "right")]
    from_each = sliding_window_view(np.append(sequences.codes & N == 0, np.zeros(longest, bool)), longest)[starts]
    fits = from_each & (np.arange(longest, dtype=np.int32) < (stops - starts).astype(np.int32)[:, None])
    return np.concatenate([[0], fits.sum(axis=0, dtype=np.int32) + 1])


def n_cells(cores: Sequence[Core], n_primary: int, max_gap: int) -> int:
    """The tests that are made if the first `n_primary` matrices are each paired with themselves and all later ones."""
    is_palindrome = np.array([core.is_palindrome for core in cores])
    n_orientations = (np.count_nonzero(orientation_shares(is_palindrome[first:])) for first in range(n_primary))
    return (max_gap + 1) * int(sum(n_orientations))


def group_spacings(spacings: Sequence[Spacing], cores: Sequence[Core], sequences: Sequences, needed_p: float) -> Array:
    """For each spacing, best first, the place of the stronger one whose sites explain it, or else its own.

    Either a good part of its pairs touch a stronger one's sites with both of theirs. Or, lined up, they read as those
    of one that reaches `needed_p`: matrices that fit a site loosely each find it in other regions.
    """
    groups, group_of_base = np.arange(len(spacings)), np.full(len(sequences.codes), NO_GROUP, np.int32)
    logos: dict[int, Array] = {}
    for place, spacing in enumerate(spacings):
        starts = Hits(spacing.first_sites).position, Hits(spacing.second_sites).position
        widths = cores[spacing.first].width, cores[spacing.second].width
        sites = [start[:, None] + np.arange(width) for start, width in zip(starts, widths, strict=True)]
        at_first, at_second = (group_of_base[bases].min(axis=1) for bases in sites)
        votes = np.bincount(at_first[(at_first == at_second) & (at_first != NO_GROUP)], minlength=1)
        if votes.max() >= SAME_DNA * (spacing.n_regions - spacing.expected):
            groups[place] = votes.argmax()
        else:
            logo = _logo(LineUp.of(sequences, *starts, widths, spacing.gap).letters)
            middle = FLANK + widths[0] + spacing.gap // 2
            alike = (group for group, other in logos.items() if _likeness(logo, middle, other) >= SAME_LOGO)
            groups[place] = next(alike, place)
        if groups[place] == place:
            covered = np.hstack(sites)
            group_of_base[covered] = np.minimum(group_of_base[covered], place)
            if spacing.p_value <= needed_p:
                logos[place] = logo
    return groups


def _logo(letters: Array) -> Array:
    """[base, letter]: frequencies less a quarter, but 0 at the bases that would be too vague for a core."""
    counts = letter_counts(letters) + 1
    shares = counts / counts.sum(axis=1, keepdims=True)
    return (shares - 1 / N) * ((shares * np.log2(N * shares)).sum(axis=1, keepdims=True) >= LEAST_BITS)


def _likeness(logo: Array, middle: int, other: Array) -> float:
    """The cosine with another logo on the worse side of `middle`, at the best shift and strand."""
    margin = np.zeros_like(logo)
    strands = np.vstack([margin, other, margin, other[::-1, ::-1], margin])
    cosines = []
    for side, facing in ((logo[:middle], strands[: middle - len(logo)]), (logo[middle:], strands[middle:])):
        products = sum(map(np.correlate, facing.T, side.T))
        squares = np.correlate((facing**2).sum(axis=1), np.ones(len(side))) * (side**2).sum()
        cosines.append(products / np.sqrt(np.maximum(squares, 1e-9)))
    return float(np.minimum(*cosines).max().round(6))


def best_fits_first(spacings: Sequence[Spacing], groups: Array, n_significant: int) -> tuple[Array, Array]:
    """An order in which each significant group is led by the matrices that fit best; and `groups` in that order.

    Any matrix that finds all of a group's sites has about the same p-value, however loosely it matches them.
    """
    leader, places = np.arange(len(groups)), np.arange(len(groups), dtype=float)
    for place, group in enumerate(groups[:n_significant].tolist()):
        if spacings[place].fit > spacings[leader[group]].fit:
            leader[group] = place
    heads = np.unique(groups)
    places[leader[heads]] = heads - 0.5
    order = np.argsort(places)
    return order, np.argsort(order)[leader[groups[order]]]


def spanning_matrix(sites: SiteMap, spacing: Spacing) -> int | None:
    """The number of the matrix that best explains both sites of most pairs with one site of its own, if any does."""
    starts = np.column_stack([Hits(spacing.first_sites).position, Hits(spacing.second_sites).position])
    widths = sites.widths[[spacing.first, spacing.second]]
    stops = starts + widths
    # From middle to middle: where two sites touch, some short matrix always matches the joint.
    pair, site = _sites_across(sites, (starts + widths // 2).min(axis=1), (stops - 1 - widths // 2).max(axis=1))
    n_needed = SPANNED_SHARE * spacing.n_regions
    total_bits = {}
    for matrix in np.flatnonzero(np.bincount(sites.matrix[site]) >= n_needed).tolist():
        is_own = sites.matrix[site] == matrix
        bits = _bits_in_parts(sites, matrix, site[is_own], starts[pair[is_own]], stops[pair[is_own]])
        explained = bits[bits.min(axis=1) >= PART_BITS]
        if len(explained) >= n_needed:
            total_bits[matrix] = explained.sum()
    return max(total_bits, key=total_bits.__getitem__, default=None)


def _sites_across(sites: SiteMap, left: Array, right: Array) -> tuple[Array, Array]:
    """The sites that hold both of the bases `left[k]` and `right[k]`: each one's k, and its row."""
    low = np.searchsorted(sites.start, (right - sites.widths.max()).astype(np.int32), "right")
    n_near = np.maximum(np.searchsorted(sites.start, left.astype(np.int32), "right") - low, 0)
    pair = np.repeat(np.arange(len(left)), n_near)
    site = np.arange(len(pair)) + (low - (n_near.cumsum() - n_near))[pair]
    reaches = sites.start[site] + sites.widths[sites.matrix[site]] > right[pair]
    return pair[reaches], site[reaches]


def _bits_in_parts(sites: SiteMap, matrix: int, rows: Array, starts: Array, stops: Array) -> Array:
    """[site, part]: the log odds that one matrix's sites gain from `starts` to `stops`, which have that shape too."""
    places = sites.start[rows, None] + np.arange(sites.widths[matrix])
    is_in_part = (starts[:, :, None] <= places[:, None]) & (places[:, None] < stops[:, :, None])
    return (sites.bits(matrix, rows)[:, None] * is_in_part).sum(axis=2)
