"""Taking the best word, making a motif of it, and counting again without its sites, until only chance is left."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields

import numpy as np
from scipy.special import bdtr, log_ndtr

from cismo.engine.compare import TWINS, similarities
from cismo.engine.dna import LETTER, Array, N, Sequences, encode, reverse_complement
from cismo.engine.footprints.conserved_words import (
    CONSERVED,
    COPY,
    EXPLAINED,
    FLANK,
    excess_scores,
    explain,
    fit_chances,
    level_of,
)
from cismo.engine.jit import kernel
from cismo.engine.matrix import Matrix, Sites, count_letters, log_odds
from cismo.engine.scan.scanner import similarity
from cismo.engine.scan.sites import best_of_overlapping
from cismo.engine.statistics import SIGNIFICANT, kolmogorov_p_value
from cismo.engine.words import SHAPES, Shape, counted_as, near_matches, spelling

REACH = 10  # columns on either side of a seed that its matrix may gain
COLUMN_COST = 0.12  # bits that an outer column must bring


@dataclass(frozen=True)
class Occurrences:
    """Of a seed and of the words one letter away from it, each read along the seed's strand."""

    position: Array  # of the leftmost base, among all the bases
    reverse: Array
    letters: Array  # [occurrence, column], with REACH more on either side; N where masked or outside the region
    is_exact: Array
    flags: Array  # COPY and EXPLAINED, if any base of the word has them
    is_conserved: Array  # in every base of the word
    chance: Array  # of that

    def __len__(self) -> int:
        return len(self.position)

    def take(self, which: Array) -> "Occurrences":
        return Occurrences(*(getattr(self, column.name)[which] for column in fields(self)))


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
    n_words = sum(len(np.unique(counted_as(shape.n_letters))) for shape in SHAPES)
    found: list[Footprint] = []
    while len(found) < most:
        excess = excess_scores(counts, chance)
        (seed,) = spelling(np.array([excess.argmax()]))
        score = -(log_ndtr(-excess.max()) + math.log(n_words)) / math.log(10)
        if 10**-score / (len(found) + 1) > SIGNIFICANT:
            break
        near = find_occurrences(marked, seed, chance)
        is_counted = near.flags == 0
        frequencies, span = _fit_matrix(seed, near.take(is_counted), background)
        odds = np.c_[log_odds(frequencies, background), np.zeros(len(frequencies))]  # an N says nothing
        bits = np.round(sum(own[letters] for own, letters in zip(odds, near.letters.T[span], strict=True)), 6)
        is_match = bits >= _cutoff(near.take(is_counted), bits[is_counted])
        explained = near.position[is_counted & (is_match | near.is_exact)]
        explain(marked, counts, np.unique(explained[:, None] + Shape.of(seed).places))
        alike = similarities([frequencies], [one.frequencies for one in found])[0] if found else np.zeros(1)
        if alike.max() >= TWINS:
            found[alike.argmax()].variants.append(seed)
            continue
        sites = _conserved_sites(marked, anchors, seed, near, frequencies, span, bits, is_match)
        found.append(Footprint(seed, float(score), frequencies, sites))
        report(len(found) / most)
    return sorted(found, key=lambda footprint: -footprint.score)


def find_occurrences(marked: Sequences, seed: str, chance: Array) -> Occurrences:
    """`chance` is what `fit_chances` gives."""
    shape, (starts, reverse, mismatches) = Shape.of(seed), near_matches(marked, seed, 1)
    letters, flags, word, level = _describe(marked.codes, marked.offsets, starts, reverse, shape.width, shape.places)
    return Occurrences(
        position=starts,
        reverse=reverse == 1,
        letters=letters,
        is_exact=mismatches == 0,
        flags=flags & (COPY | EXPLAINED),
        is_conserved=flags & CONSERVED != 0,
        chance=chance[shape.columns][word, level],
    )


@kernel
def _describe(
    codes: Array, offsets: Array, starts: Array, reverse: Array, width: int, places: Array
) -> tuple[Array, Array, Array, Array]:
    """Each occurrence's letters, flags, word and level."""
    letters = np.full((len(starts), width + 2 * REACH), N, np.uint8)
    flags, words, levels = (
        np.zeros(len(starts), np.uint8),
        np.zeros(len(starts), np.int32),
        np.zeros(len(starts), np.int8),
    )
    running, region = np.zeros(width + 4 * FLANK + 1, np.int32), 0
    for hit in range(len(starts)):
        start, is_reverse = starts[hit], reverse[hit]
        while offsets[region + 1] <= start:
            region += 1
        first, stop = offsets[region], offsets[region + 1]
        for at in range(max(start - REACH, first), min(start + width + REACH, stop)):
            letter = codes[at] & LETTER
            if letter == N:
                continue
            if is_reverse:
                letters[hit, start + width + REACH - 1 - at] = 3 - letter
            else:
                letters[hit, at - start + REACH] = letter
        in_any, in_all = 0, CONSERVED
        for place in places:
            in_any, in_all = in_any | codes[start + place], in_all & codes[start + place]
            words[hit] = words[hit] << 2 | codes[start + place] & 3
        flags[hit] = in_any & (COPY | EXPLAINED) | in_all
        left, right = max(start - 2 * FLANK, first), min(start + width + 2 * FLANK, stop)
        for at in range(left, right):
            running[at - left + 1] = running[at - left] + (codes[at] & CONSERVED != 0)
        levels[hit] = level_of(running[: right - left + 1], start - left, width)
    return letters, flags, words, levels


def _fit_matrix(seed: str, near: Occurrences, background: Array) -> tuple[Array, slice]:
    """The letters of the occurrences that are conserved in excess of chance, and the columns that the matrix spans."""
    excess, columns = near.is_conserved - near.chance, REACH + Shape.of(seed).places
    exact = near.letters[near.is_exact], excess[near.is_exact]
    counts, variances = count_letters(*exact), count_letters(exact[0], exact[1] ** 2)
    # A column is drawn towards the background, as far as noise accounts for its chi-squared of 3 degrees of freedom.
    noise = (variances.sum(axis=1, keepdims=True) + 1) * background
    chi_squared = ((counts - counts.sum(axis=1, keepdims=True) * background) ** 2 / noise).sum(axis=1, keepdims=True)
    doubt, counts = 3 / np.maximum(chi_squared, 3), np.maximum(counts, 0) + background
    doubt[columns] = 0
    is_other = encode(seed.replace("N", ""))[:, None] != np.arange(N)
    counts[columns] += is_other * np.maximum(count_letters(near.letters[:, columns], excess), 0)
    frequencies = (1 - doubt) * counts / counts.sum(axis=1, keepdims=True) + doubt * background
    # Each end lies where the information, less COLUMN_COST a column, sums highest from the seed's second letter on.
    gain = (frequencies * log_odds(frequencies, background)).sum(axis=1) - COLUMN_COST
    first, last = columns[1], columns[-2]
    span = slice(first - int(gain[first::-1].cumsum().argmax()), last + int(gain[last:].cumsum().argmax()) + 1)
    return frequencies[span], span


def _cutoff(near: Occurrences, bits: Array) -> float:
    """The log odds from which on the occurrences are most clearly conserved in excess."""
    values, which = np.unique(-bits, return_inverse=True)
    excess = np.bincount(which, near.is_conserved - near.chance).cumsum()
    variance = np.bincount(which, near.chance * (1 - near.chance)).cumsum()
    return -float(values[np.argmax(excess / np.sqrt(variance))])


def _conserved_sites(
    marked: Sequences,
    anchors: Array,
    seed: str,
    near: Occurrences,
    frequencies: Array,
    span: slice,
    bits: Array,
    is_match: Array,
) -> ConservedSites:
    def placed(own: Occurrences) -> Sites:
        starts = own.position - REACH + np.where(own.reverse, own.letters.shape[1] - span.stop, span.start)
        return Sites.at(marked, starts, own.reverse, similarity(Matrix("", "", frequencies), own.letters[:, span]))

    is_whole = (near.letters[:, span] != N).all(axis=1)
    matches = near.take(is_whole & is_match)
    matches = matches.take(best_of_overlapping(matches.position, bits[is_whole & is_match], len(seed)))
    distinct = matches.take(matches.flags & COPY == 0)
    conserved = placed(distinct.take(distinct.is_conserved))
    near_misses = placed(near.take(is_whole & ~is_match & near.is_conserved & (near.flags == 0)))
    centres, others = (own.start + len(frequencies) // 2 - anchors[own.sequence] for own in (conserved, near_misses))
    n_forward = int(np.count_nonzero(~conserved.reverse))
    has_strand = len(conserved) > 0 and seed != reverse_complement(seed)
    return ConservedSites(
        listed=placed(matches.take(matches.is_conserved)),
        n_distinct=len(conserved),
        conserved_share=len(conserved) / max(len(distinct), 1),
        expected_share=float(distinct.chance.sum()) / max(len(distinct), 1),
        position=float(np.median(centres)) if len(centres) else math.nan,
        position_p_value=different_distributions(centres, others),
        forward_share=n_forward / len(conserved) if has_strand else math.nan,
        strand_p_value=_uneven(n_forward, len(conserved)) if has_strand else math.nan,
    )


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
