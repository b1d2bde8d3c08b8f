"""The sites that edits make, break or change.

For each matrix, the best window over an edit is compared with the best over the bases that it replaces, so a site that
only moves or turns round is no change. The scanner names the few matrices that have a site in either.

An insertion near a region's end must not seem to make the site that it only pulls into view. So the shorter allele's
windows may overhang by the bases that it lacks, which score 0 bits as random DNA does. The better window must be whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cismo.engine.device import Device
from cismo.engine.dna import LETTER, Array, N, Sequences
from cismo.engine.jit import kernel
from cismo.engine.matrix import Matrix, background_of, log_odds
from cismo.engine.scan.scanner import LEVELS, WIDEST
from cismo.engine.scan.sites import LogOdds
from cismo.engine.variants.edits import Edits, cut

KINDS = ("gained", "lost", "stronger", "weaker")
FLANK = 2 * WIDEST  # an insertion or deletion is followed for WIDEST bases along a repeat, and a site reaches as far
_PER_BIT = 1 << 20  # scores are summed as whole numbers of these
_IMPOSSIBLE = -1 << 30  # the score of an N
_SPELLINGS = np.frombuffer(b"acgtACGTn", np.uint8).copy()


@dataclass(frozen=True)
class Alleles:
    """The DNA around each of n edits: sequence i before it, and sequence n + i after it."""

    dna: Sequences
    changed: Array  # shape (2, 2n): where the letters that differ begin and end, in `dna.codes`
    unsure: Array  # the same, widened to wherever else the same insertion or deletion could be written

    @classmethod
    def of(cls, dna: Sequences, edits: Edits) -> "Alleles":
        first, start, stop, last = edits.reach(dna.offsets, FLANK)
        both = Sequences.join([cut(dna.codes, first, last), edits.applied(dna, edits.letters.codes, FLANK)])
        both = Sequences(both.codes & LETTER, both.offsets)
        changed = np.stack([both.offsets[:-1] + np.tile(start - first, 2), both.offsets[1:] - np.tile(last - stop, 2)])
        return cls(both, changed, changed + np.tile(_slides(both.codes, both.offsets, changed), 2))

    def under_sites(self, width: int) -> tuple[Array, Array]:
        """The stretch of each sequence whose windows of that width touch the edit."""
        offsets, (start, stop) = self.dna.offsets, self.unsure
        return np.maximum(offsets[:-1], start - width + 1), np.minimum(offsets[1:], stop + width - 1)


@dataclass(frozen=True)
class Changes:
    """By edit, and the strongest first. Arrays with two rows are of the reference and the alternative."""

    edit: Array
    matrix: Array
    kind: Array  # in KINDS
    strength: Array  # the difference, down to 0 bits; plus the better score, as a strong site is likelier to be real
    scores: Array  # in bits; NaN if no window fits
    starts: Array  # in the `Alleles`' codes
    is_reverse: Array
    widths: Array

    def of_site(self, rows: Array) -> Array:
        """The values of the allele that has the better site."""
        return np.where(self.kind % 2, rows[0], rows[1])

    def letters(self, alleles: Alleles, row: int) -> Sequences:
        """Of each window along its matrix, in ASCII. Those that the edit changes are in upper case."""
        widths = self.widths * ~np.isnan(self.scores[row])
        own = self.edit + row * len(alleles.dna) // 2
        (firsts, lasts), ends = alleles.changed[:, own], alleles.dna.offsets[np.stack([own, own + 1])]
        offsets = np.append(0, widths.cumsum())
        text = _spell(alleles.dna.codes, self.starts[row], self.is_reverse[row], firsts, lasts, ends, offsets)
        return Sequences(text, offsets)


class ChangeFinder:
    """A site is a window whose log odds a random one reaches with the chance `site_p`, or else the matrix's best.

    It has at least 0 bits, which for a long matrix is the stricter of the two. The background has equal letters, so
    that a score depends on nothing but the site.
    """

    def __init__(self, device: Device, matrices: Sequence[Matrix], site_p: float) -> None:
        background = background_of(0.5)
        odds = LogOdds(matrices, background)
        levels = np.maximum(odds.levels_at_chance([site_p] * len(matrices)), odds.levels_at_bits(0)).astype(int)
        levels = levels.clip(0, LEVELS)
        self._widths = np.array([matrix.width for matrix in matrices], np.int64)
        self._cutoffs = np.array([odds.bits_by_level(number)[level] for number, level in enumerate(levels)]) - 1e-4
        self._table = np.full((len(matrices), self._widths.max(), N + 1, 2), _IMPOSSIBLE, np.int32)
        for own, matrix in zip(self._table, matrices, strict=True):
            forward = np.rint(log_odds(matrix.frequencies, background) * _PER_BIT)
            own[: matrix.width, :N] = np.stack([forward, forward[::-1, ::-1]], axis=-1)
        # Narrow matrices need less of the flanks. A level's leeway leaves the last word to the exact scores.
        steps = (self._widths + 3) // 4
        self._scanners = [
            (numbers, LogOdds([matrices[n] for n in numbers.tolist()], background).scanner(device, levels[numbers] - 1))
            for numbers in (np.flatnonzero(steps == step) for step in np.unique(steps))
        ]

    def find(self, alleles: Alleles, least_change: float) -> Changes:
        edit, matrix = self._candidates(alleles)
        sequences, matrices = np.concatenate([edit, edit + len(alleles.dna) // 2]), np.tile(matrix, 2)
        arguments = alleles.dna.codes, alleles.dna.offsets, alleles.unsure, sequences, matrices
        sums, starts, is_reverse = _best_windows(*arguments, self._widths, self._table).reshape(3, 2, -1)
        scores = np.where(sums > _IMPOSSIBLE // 2, sums / _PER_BIT, np.nan)
        is_site, (before, after) = scores >= self._cutoffs[matrix], np.nan_to_num(scores)
        kind, change = 2 * is_site.all(axis=0) + (after < before), abs(after - before)
        strength = 2 * np.maximum(before, after) - np.minimum(before, after).clip(0)
        firsts, lasts = (alleles.dna.offsets[sequences + step].reshape(2, -1) for step in (0, 1))
        is_whole = (starts >= firsts) & (starts + self._widths[matrix] <= lasts)
        kept = np.flatnonzero(is_site.any(axis=0) & (change >= least_change) & np.where(after < before, *is_whole))
        kept = kept[np.lexsort((-strength[kept], edit[kept]))]
        columns = edit, matrix, kind, strength, scores, starts, is_reverse, self._widths[matrix]
        return Changes(*(column[..., kept] for column in columns))

    def _candidates(self, alleles: Alleles) -> tuple[Array, Array]:
        """The edits and matrices that have a site near each other."""
        pairs = []
        for numbers, scanner in self._scanners:
            near = cut(alleles.dna.codes, *alleles.under_sites(self._widths[numbers].max()))
            hits, edits = scanner.scan(near), np.repeat(np.arange(len(near)) % (len(near) // 2), near.lengths)
            pairs.append(edits[hits.position] * len(self._widths) + numbers[hits.matrix])
        ordered = np.sort(np.concatenate(pairs))
        return np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], len(self._widths))


@kernel
def _slides(codes: Array, offsets: Array, changed: Array) -> Array:
    """How far to the left, as a negative number, and to the right each edit could slide and give the same DNA."""
    n_edits = changed.shape[1] // 2
    slides = np.zeros((2, n_edits), np.int64)
    for ref in range(n_edits):
        alt, left, right = ref + n_edits, 0, 0
        if changed[0, ref] < changed[1, ref] and changed[0, alt] < changed[1, alt]:
            continue
        room = min(changed[0, ref] - offsets[ref], WIDEST)
        while left < room and codes[changed[1, ref] - 1 - left] == codes[changed[1, alt] - 1 - left]:
            left += 1
        room = min(offsets[ref + 1] - changed[1, ref], WIDEST)
        while right < room and codes[changed[0, ref] + right] == codes[changed[0, alt] + right]:
            right += 1
        slides[0, ref], slides[1, ref] = -left, right
    return slides


@kernel
def _best_windows(
    codes: Array, offsets: Array, unsure: Array, sequences: Array, matrices: Array, widths: Array, table: Array
) -> Array:
    """Rows: the score, start and strand of the first best window that touches each sequence's edit."""
    best, n_edits = np.zeros((3, len(sequences)), np.int64), len(offsets) // 2
    for i in range(len(sequences)):
        own, width, weights = sequences[i], widths[matrices[i]], table[matrices[i]]
        most, where = _IMPOSSIBLE, 0
        first, last, other = offsets[own], offsets[own + 1], (own + n_edits) % (2 * n_edits)
        spare = max(0, offsets[other + 1] - offsets[other] - (last - first))
        earliest = max(first - spare, unsure[0, own] - width + 1)
        for start in range(earliest, min(last + spare - width + 1, unsure[1, own])):
            forward = reverse = 0
            low, high = (max(0, first - start), min(width, last - start)) if spare else (0, width)
            for place in range(np.uint64(low), np.uint64(high)):
                letter = codes[np.uint64(start) + place]
                forward += weights[place, letter, 0]
                reverse += weights[place, letter, 1]
            score = max(forward, reverse)
            where = 2 * start + (reverse > forward) if score > most else where
            most = max(most, score)
        best[0, i], best[1, i], best[2, i] = most, where >> 1, where & 1
    return best


@kernel
def _spell(
    codes: Array, starts: Array, is_reverse: Array, firsts: Array, lasts: Array, ends: Array, offsets: Array
) -> Array:
    text = np.empty(offsets[-1], np.uint8)
    for i in range(len(starts)):
        width = offsets[i + 1] - offsets[i]
        for place in range(width):
            at = starts[i] + (width - 1 - place if is_reverse[i] else place)
            is_seen, is_changed = ends[0, i] <= at < ends[1, i], firsts[i] <= at < lasts[i]
            text[offsets[i] + place] = _SPELLINGS[(codes[at] ^ 3 * is_reverse[i]) + 4 * is_changed if is_seen else -1]
    return text
