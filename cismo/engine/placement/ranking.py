"""From the spacings that stand out to a list for a reader: which of them say the same, and their q-values."""

from collections.abc import Sequence

import numpy as np

from cismo.engine.dna import Array, N, Sequences
from cismo.engine.placement.pairs import orientation_shares
from cismo.engine.placement.repeats import FLANK, LineUp, letter_counts
from cismo.engine.placement.sites import LEAST_BITS, Core
from cismo.engine.placement.spacing import Spacing
from cismo.engine.scan.scanner import Hits

SAME_DNA = 0.3  # of a spacing's excess; other matrices for the same factors find only some of the same pairs
SAME_LOGO = 0.5  # a cosine
NO_GROUP = np.iinfo(np.int32).max


def n_cells(cores: Sequence[Core], n_primary: int, max_gap: int) -> int:
    """The tests that are made if the first `n_primary` matrices are each paired with themselves and all later ones."""
    is_palindrome = np.array([core.is_palindrome for core in cores])
    n_orientations = (np.count_nonzero(orientation_shares(is_palindrome[first:])) for first in range(n_primary))
    return (max_gap + 1) * int(sum(n_orientations))


def q_values_by_group(lowest: Array, groups: Array, n_tests: int) -> Array:
    """Benjamini and Hochberg's, for the lowest p-values of all tests, rising. A group counts as one discovery.

    Otherwise one true spacing, found by a thousand pairs of similar matrices, would let fifty false ones pass.
    """
    n_discoveries = np.cumsum(groups == np.arange(len(groups)))
    return np.minimum.accumulate(np.minimum(lowest * n_tests / n_discoveries, 1)[::-1])[::-1]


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
        products = np.correlate(facing.ravel(), side.ravel())[::N]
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
