"""Spacings that are one long site: two matrices match its parts, and a third matches the whole."""

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.placement.pairs import SiteMap
from cismo.engine.placement.spacing import Spacing
from cismo.engine.scan.scanner import Hits

LEAST_SHARE = 0.5  # of a spacing's pairs
LEAST_BITS = 2.0  # from each part, since one good part is enough to make a site of a long matrix


def spanning_matrix(sites: SiteMap, spacing: Spacing) -> int | None:
    """The number of the matrix that best explains both sites of most pairs with one site of its own, if any does."""
    starts = np.column_stack([Hits(spacing.first_sites).position, Hits(spacing.second_sites).position])
    widths = sites.widths[[spacing.first, spacing.second]]
    stops = starts + widths
    # From middle to middle: where two sites touch, some short matrix always matches the joint.
    pair, site = _sites_across(sites, (starts + widths // 2).min(axis=1), (stops - 1 - widths // 2).max(axis=1))
    n_needed = LEAST_SHARE * spacing.n_regions
    total_bits = {}
    for matrix in np.flatnonzero(np.bincount(sites.matrix[site]) >= n_needed).tolist():
        is_own = sites.matrix[site] == matrix
        bits = _bits_in_parts(sites, matrix, site[is_own], starts[pair[is_own]], stops[pair[is_own]])
        explained = bits[bits.min(axis=1) >= LEAST_BITS]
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
