"""Taking the best word, making a motif of it, and counting again without its sites, until only chance is left."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.special import log_ndtr

from cismo.engine.compare import TWINS, similarities
from cismo.engine.dna import Array, N, Sequences, offsets_of
from cismo.engine.footprints.counting import add_counts
from cismo.engine.footprints.expectation import excess_scores, fit_chances
from cismo.engine.footprints.marks import EXPLAINED, FLANK, UNCOUNTED
from cismo.engine.footprints.profile import Profile, fit_profiles
from cismo.engine.footprints.sites import ConservedSites, conserved_sites
from cismo.engine.footprints.windows import EXACT, REACH, Windows, find_windows, seed_columns
from cismo.engine.statistics import SIGNIFICANT
from cismo.engine.words import SHAPES, counted_as, letters_of, spelling

REFITS = (10, 30)  # after so many motifs the chances are fitted anew, since the motifs' sites had raised them
DISTINCT = 0.75  # a motif keeps below this similarity to better ones, if a round of its fitting does
EXPLAINING_BITS = 0.5  # a motif explains the bases of its seed, and of columns with this much information
MARGIN = SHAPES[-1].width + 2 * FLANK  # further away, a base has no bearing on how a word is counted


@dataclass(frozen=True)
class Footprint:
    seed: str  # with N in its gap
    score: float  # -log10 of the seed's p-value, times the words that were tried
    frequencies: Array  # [column, letter]
    sites: ConservedSites
    variants: list[str] = field(default_factory=list)  # whose matrices were all but the same


def find_footprints(
    marked: Sequences, anchors: Array, counts: Array, most: int, report: Callable[[float], None]
) -> list[Footprint]:
    """The significant motifs, best first. Their sites become EXPLAINED in `marked`, and leave `counts`."""
    chance, background = fit_chances(counts), marked.letter_frequencies()
    n_windows = 2 * int(np.count_nonzero(marked.codes & UNCOUNTED == 0))
    found: list[Footprint] = []
    while len(found) < most:
        seed, score = best_seed(counts, chance)
        if 10**-score / (len(found) + 1) > SIGNIFICANT:
            break
        windows = find_windows(marked, seed, chance)
        counted = windows.take(windows.flags == 0)
        profile, original = _choose_profile(fit_profiles(seed, counted, background, n_windows), found)
        cutoff = profile.cutoff(counted)
        explained = windows.take((profile.log_odds(windows) >= cutoff) | (windows.mismatch == EXACT))
        columns = np.union1d(np.flatnonzero(profile.information >= EXPLAINING_BITS), seed_columns(seed))
        explain(marked, counts, _bases_of(explained.take(explained.flags == 0), columns))
        if original:
            original.variants.append(seed)
            continue
        sites = conserved_sites(marked, anchors, seed, windows, profile, cutoff)
        found.append(Footprint(seed, score, profile.matrix, sites))
        if len(found) in REFITS:
            chance = fit_chances(counts)
        report(len(found) / most)
    return sorted(found, key=lambda footprint: -footprint.score)


def best_seed(counts: Array, chance: Array) -> tuple[str, float]:
    """With its score, as a Footprint has it."""
    log_p = log_ndtr(-excess_scores(counts, chance)) + _log_trials()
    return spelling(log_p.argmin(keepdims=True))[0], -float(log_p.min()) / math.log(10)


@cache
def _log_trials() -> Array:
    """For each row, the log of the number by which its p-value is multiplied.

    Five classes share the risk equally: the words of each length, the dyads of a repeated or inverted triplet, which
    are few and are what dimers bind, and the other dyads.
    """
    classes = []
    for shape in SHAPES:
        letters = letters_of(np.arange(4**shape.n_letters), shape.n_letters)
        if shape.gap:
            left, right = np.hsplit(letters, 2)
            classes.append((left == right).all(axis=1) | (left == 3 - right[:, ::-1]).all(axis=1))
        else:
            classes.append(np.full(len(letters), shape.width))
    _, which, sizes = np.unique(np.concatenate(classes), return_inverse=True, return_counts=True)
    is_counted = np.concatenate([counted_as(shape.n_letters) == np.arange(4**shape.n_letters) for shape in SHAPES])
    return np.log(len(sizes) * np.bincount(which, is_counted)[which])


def _choose_profile(profiles: list[Profile], found: list[Footprint]) -> tuple[Profile, Footprint | None]:
    """The last of a seed's profiles, with the motif that it is a variant of, if any.

    What is left of a better motif can pull a profile part of the way towards it. An earlier round's then serves.
    """
    if not found:
        return profiles[-1], None
    alike = similarities([profile.matrix for profile in profiles], [footprint.frequencies for footprint in found])
    if alike[-1].max() >= TWINS:
        return profiles[-1], found[alike[-1].argmax()]
    distinct = np.flatnonzero(alike.max(axis=1) < DISTINCT)
    return profiles[distinct[-1] if len(distinct) else -1], None


def _bases_of(windows: Windows, columns: Array) -> Array:
    """The positions of these columns, in order, without those that are masked or lie outside their region."""
    from_left = np.where(windows.reverse[:, None], windows.letters.shape[1] - 1 - columns, columns)
    return np.unique((windows.position[:, None] - REACH + from_left)[windows.letters[:, columns] != N])


def explain(marked: Sequences, counts: Array, bases: Array) -> None:
    """Mark the bases, given in order, and take the words that have a letter on one of them out of `counts`."""
    region = np.searchsorted(marked.offsets, bases, side="right") - 1
    is_first = np.r_[True, (np.diff(bases) > 2 * MARGIN) | (np.diff(region) > 0)]
    starts = np.maximum(bases - MARGIN, marked.offsets[region])[is_first]
    stops = np.minimum(bases + 1 + MARGIN, marked.offsets[region + 1])[np.roll(is_first, -1)]
    offsets = offsets_of(stops - starts)
    around = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)
    is_chosen = np.zeros(len(around), bool)
    is_chosen[around.searchsorted(bases)] = True
    add_counts(counts, Sequences(marked.codes[around], offsets), is_chosen, -1)
    marked.codes[bases] |= EXPLAINED
