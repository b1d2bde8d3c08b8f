"""A motif's conserved sites, and what they say of its position and strand."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from cismo.engine.dna import Array, N, Sequences, reverse_complement
from cismo.engine.footprints.marks import COPY
from cismo.engine.footprints.profile import Profile
from cismo.engine.footprints.windows import REACH, Windows
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.scan.similarity import similarity
from cismo.engine.scan.sites import best_of_overlapping
from cismo.engine.statistics import kolmogorov_p_value


@dataclass(frozen=True)
class ConservedSites:
    """In all but `listed`, DNA that regions share counts once."""

    listed: Sites  # in every region that has them
    n_distinct: int
    conserved_share: float  # of all the matrix's matches
    expected_share: float
    position: float  # the median centre, counted from each region's anchor
    position_p_value: float  # against the conserved words that just fail to match
    forward_share: float  # on the gene's strand; NaN for a palindrome
    strand_p_value: float


def conserved_sites(
    marked: Sequences, anchors: Array, seed: str, windows: Windows, profile: Profile, cutoff: float
) -> ConservedSites:
    log_odds, is_whole = profile.log_odds(windows), (windows.letters[:, profile.span] != N).all(axis=1)
    is_match = is_whole & (log_odds >= cutoff)
    matches = windows.take(is_match)
    # A palindrome's two strands differ by rounding alone.
    matches = matches.take(best_of_overlapping(matches.position, log_odds[is_match].round(6), len(seed)))
    listed, distinct = matches.take(matches.is_conserved), matches.take(matches.flags & COPY == 0)
    conserved = distinct.take(distinct.is_conserved)
    near_misses = windows.take(is_whole & ~is_match & windows.is_conserved & (windows.flags == 0))

    centres, other_centres = (
        _centres(_placed(marked, own, profile), anchors, profile) for own in (conserved, near_misses)
    )
    n_forward, has_strand = (
        int(np.count_nonzero(~conserved.reverse)),
        len(conserved) > 0 and seed != reverse_complement(seed),
    )
    return ConservedSites(
        listed=_placed(marked, listed, profile),
        n_distinct=len(conserved),
        conserved_share=len(conserved) / max(len(distinct), 1),
        expected_share=float(distinct.chance.sum()) / max(len(distinct), 1),
        position=float(np.median(centres)) if len(centres) else math.nan,
        position_p_value=different_distributions(centres, other_centres),
        forward_share=n_forward / len(conserved) if has_strand else math.nan,
        strand_p_value=_uneven(n_forward, len(conserved)) if has_strand else math.nan,
    )


def _placed(marked: Sequences, windows: Windows, profile: Profile) -> Sites:
    """The stretches that the matrix covers, which must hold no N."""
    span = profile.span
    starts = windows.position - REACH + np.where(windows.reverse, windows.letters.shape[1] - span.stop, span.start)
    scores = similarity(Matrix("", "", profile.matrix), windows.letters[:, span])
    return Sites.at(marked, starts, windows.reverse, scores)


def _centres(sites: Sites, anchors: Array, profile: Profile) -> Array:
    return sites.start + (profile.span.stop - profile.span.start) // 2 - anchors[sites.sequence]


def different_distributions(first: Array, second: Array) -> float:
    """The p-value of Kolmogorov and Smirnov's test for two samples."""
    if not (len(first) and len(second)):
        return math.nan
    values = np.union1d(first, second)
    below_first, below_second = (np.sort(own).searchsorted(values, "right") / len(own) for own in (first, second))
    size = len(first) * len(second) / (len(first) + len(second))
    return kolmogorov_p_value(np.abs(below_first - below_second).max(), size)


def _uneven(n_heads: int, n: int) -> float:
    """The two-sided p-value of a fair coin."""
    return min(1.0, 2 * float(bdtr(min(n_heads, n - n_heads), n, 0.5)))
