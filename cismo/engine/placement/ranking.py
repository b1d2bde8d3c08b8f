"""From the spacings that stand out to a list for a reader: which of them say the same, and their q-values."""

from collections.abc import Sequence

import numpy as np

from cismo.engine.dna import Array, N, Sequences
from cismo.engine.placement.pairs import orientation_shares
from cismo.engine.placement.repeats import LineUp, letter_counts
from cismo.engine.placement.sites import LEAST_BITS, Core
from cismo.engine.placement.spacing import Spacing, p_values
from cismo.engine.scan.scanner import Hits

SAME_DNA = 0.3  # of a spacing's excess; other matrices for the same factors find only some of the same pairs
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

    A pair is explained if both of its sites touch the bases of one group. A spacing joins the group that explains most
    of its pairs if they are a good part of its excess, or if it does not reach `needed_p` without them.
    """
    groups, group_of_base = np.arange(len(spacings)), np.full(len(sequences.codes), NO_GROUP, np.int32)
    for place, spacing in enumerate(spacings):
        starts = Hits(spacing.first_sites).position, Hits(spacing.second_sites).position
        widths = cores[spacing.first].width, cores[spacing.second].width
        sites = [start[:, None] + np.arange(width) for start, width in zip(starts, widths, strict=True)]
        at_first, at_second = (group_of_base[bases].min(axis=1) for bases in sites)
        is_explained = (at_first == at_second) & (at_first != NO_GROUP)
        if is_explained.any():
            votes = np.bincount(at_first[is_explained])
            n_left = spacing.n_regions - votes.max()
            is_needed = p_values(n_left, spacing.total - votes.max(), spacing.share) > needed_p >= spacing.p_value
            if is_needed or votes.max() >= SAME_DNA * (spacing.n_regions - spacing.expected):
                groups[place] = votes.argmax()
        if groups[place] == place:
            covered = _bound_bases(LineUp.of(sequences, *starts, widths, spacing.gap))
        else:  # it may have found more of the group's sites
            covered = np.hstack(sites)[~is_explained]
        group_of_base[covered] = np.minimum(group_of_base[covered], groups[place])
    return groups


def _bound_bases(pairs: LineUp) -> Array:
    """The places of the sites, and of the bases near them that would count for a core: the matrices may lack some."""
    counts = letter_counts(pairs.letters) + 1
    shares = counts / counts.sum(axis=1, keepdims=True)
    is_telling = (shares * np.log2(N * shares)).sum(axis=1) >= LEAST_BITS
    return pairs.places[(pairs.is_site | is_telling) & (pairs.letters != N)]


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
