"""Sites by log odds, and which of those that overlap count."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cismo.engine.device import Device
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.matrix import PSEUDO_SHARE, Matrix, log_odds
from cismo.engine.scan.cutoffs import level_at_p
from cismo.engine.scan.scanner import LEVELS, Hits, Scanner, information

SITE_P = 1e-3  # the chance that a random window is a site, on one strand
LEAST_BITS = 0.25  # of a core's first and last columns, as in SpaMo
PALINDROME = 0.85  # a matrix this like its reverse complement cannot tell the strands apart


class LogOdds:
    """The log odds of matrices on the scanner's scale: level 0 is a matrix's worst window, and LEVELS its best."""

    def __init__(self, matrices: Sequence[Matrix], background: Array, pseudo_share: float = PSEUDO_SHARE) -> None:
        self._matrices, self._background = matrices, background
        tables = [log_odds(matrix.frequencies, background, pseudo_share) for matrix in matrices]
        lost = [table.max(axis=1, keepdims=True) - table for table in tables]
        self._best = np.array([table.max(axis=1).sum() for table in tables])
        self._spans = np.array([own.max(axis=1).sum() or 1 for own in lost])
        self._losses = [own / span for own, span in zip(lost, self._spans, strict=True)]

    def levels_at_bits(self, bits: Array | float) -> Array:
        """For each matrix. They are not rounded, and may lie off the scale."""
        return (1 - (self._best - bits) / self._spans) * LEVELS

    def bits_by_level(self, number: int) -> Array:
        return self._best[number] - self._spans[number] * (1 - np.arange(LEVELS + 1) / LEVELS)

    def levels_at_chance(self, chances: Sequence[float]) -> Array:
        """For each matrix, the level that a random window reaches with its chance, or else that of its best window."""
        levels = [level_at_p(lost, self._background, p) for lost, p in zip(self._losses, chances, strict=True)]
        return np.minimum(levels, LEVELS)

    def scanner(self, device: Device, levels: Array, both_strands: bool = True) -> Scanner:
        return Scanner(device, self._matrices, levels, 0.0, both_strands, self._losses)


def best_of_overlapping(starts: Array, scores: Array, width: int) -> Array:
    """Whether no better window overlaps each; of equals, the first wins. `starts` are in order."""
    is_best = np.ones(len(starts), bool)
    earlier, lag = np.arange(len(starts) - 1), 1
    while len(earlier := earlier[starts[earlier + lag] - starts[earlier] < width]):
        is_best[np.where(scores[earlier + lag] > scores[earlier], earlier, earlier + lag)] = False
        lag += 1
        earlier = earlier[earlier + lag < len(starts)]
    return is_best


class Eraser:
    """Masks the windows that match any of the matrices as well as a random one does with that matrix's chance."""

    def __init__(
        self, device: Device, matrices: Sequence[Matrix], chances: Sequence[float], letters: Array, both_strands: bool
    ) -> None:
        odds = LogOdds(matrices, letters)
        self._scanner = odds.scanner(device, odds.levels_at_chance(chances), both_strands)
        self._widths = [matrix.width for matrix in matrices]

    def erase(self, sequences: Sequences) -> Sequences:
        hits, codes = self._scanner.scan(sequences), sequences.codes.copy()
        for number, width in enumerate(self._widths):
            codes[hits.of(number).position[:, None] + np.arange(width)] = N
        return Sequences(codes, sequences.offsets)


@dataclass(frozen=True)
class Core:
    """A matrix without its vague flanks. That of a palindrome is symmetric about its axis."""

    matrix: Matrix
    is_palindrome: bool
    centre_shift: float  # bases from the core's centre to the whole matrix's, along the matrix; 0 for a palindrome

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        (telling,) = np.nonzero(information(matrix) >= LEAST_BITS * np.log(2))
        start, stop = (int(telling[0]), int(telling[-1]) + 1) if len(telling) else (0, matrix.width)
        core = replace(matrix, counts=matrix.counts[start:stop], origin=None)
        similarity, shift = _best_fold(core.frequencies)
        if similarity < PALINDROME:
            return cls(core, False, (matrix.width - start - stop) / 2)
        return cls(replace(core, counts=core.counts[max(0, shift) : core.width + min(0, shift)]), True, 0.0)

    @property
    def width(self) -> int:
        return self.matrix.width


def _best_fold(frequencies: Array) -> tuple[float, int]:
    """The similarity, as in `compare.align`, to the reverse complement, and the column that its first one faces."""
    centred = (frequencies - 0.25).ravel()
    # Read backwards, the flat matrix is its reverse complement.
    overlaps = np.convolve(centred, centred)[3::4].round(9)
    return float(overlaps.max() / max(centred @ centred, 1e-9)), int(overlaps.argmax()) - len(frequencies) + 1


def find_sites(device: Device, cores: Sequence[Core], sequences: Sequences, both_strands: bool = True) -> Hits:
    """The sites whose places are tested. Of the matches of one core that overlap, only the best is a site."""
    odds = LogOdds([core.matrix for core in cores], sequences.letter_frequencies())
    hits = odds.scanner(device, odds.levels_at_chance([SITE_P] * len(cores)), both_strands).scan(sequences)
    by_core = zip(map(hits.of, range(len(cores))), cores, strict=True)
    return Hits(np.concatenate([own.keys[best_of_overlapping(own.position, own.level, c.width)] for own, c in by_core]))
