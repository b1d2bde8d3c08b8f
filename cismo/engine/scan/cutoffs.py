"""Choosing each matrix's cut-off."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cismo.engine.device import Device
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.jit import kernel
from cismo.engine.matrix import Matrix
from cismo.engine.scan.scanner import LEVELS, Scanner, losses
from cismo.options.values import parse_cutoff

KEPT_BY_MIN_FN = 0.9
MIN_FP_PER_KB = 0.1
_LOOSEST_P = 1e-3  # minFP is sought above this, or above minFN if that is lower


@dataclass(frozen=True)
class Cutoff:
    rule: str  # minfn, minsum, minfp, p or fixed
    value: float = 0.0

    @classmethod
    def parse(cls, text: str | float) -> Self:
        return cls(*parse_cutoff(text))

    def levels(self, device: Device, matrices: Sequence[Matrix], get_control: Callable[[], Sequences]) -> Array:
        """The least level, out of LEVELS, that a site of each matrix needs."""
        if self.rule == "fixed":
            return np.full(len(matrices), math.ceil(round(self.value * LEVELS, 6)))
        if self.rule == "minfn":
            return np.array([min_fn(matrix) for matrix in matrices])
        control = get_control()
        letters = control.letter_frequencies()
        if self.rule == "p":
            return np.array([level_at_p(losses(matrix), letters, self.value) for matrix in matrices])
        min_fns = list(map(min_fn, matrices))
        loosest = np.minimum(min_fns, [level_at_p(losses(matrix), letters, _LOOSEST_P) for matrix in matrices])
        hits = Scanner(device, matrices, loosest).scan(control)
        allowed = MIN_FP_PER_KB * np.count_nonzero(control.codes & N == 0) / 1000
        chosen = []
        for number, matrix in enumerate(matrices):
            passing = np.bincount(hits.of(number).level, minlength=LEVELS + 1)[::-1].cumsum()[::-1]
            min_fp = min(LEVELS, max(loosest[number], int(np.count_nonzero(passing > allowed))))
            chosen.append(
                min_fp if self.rule == "minfp" else _min_sum(matrix, passing, *sorted((min_fns[number], min_fp)))
            )
        return np.array(chosen)


def _kept(matrix: Matrix) -> Array:
    """At each level, the share of the words drawn from the matrix that surely reach it."""
    return reaching(np.ceil(losses(matrix) * LEVELS - 1e-6), matrix.frequencies)


def min_fn(matrix: Matrix) -> int:
    return max(0, int(np.count_nonzero(_kept(matrix) >= KEPT_BY_MIN_FN - 1e-9)) - 1)


def level_at_p(lost: Array, letters: Array, p: float) -> int:
    """The lowest level that a random window reaches with a chance of at most `p`; LEVELS + 1 if there is none."""
    return int(np.count_nonzero(reaching(np.floor(lost * LEVELS), np.tile(letters, (len(lost), 1))) > p))


def _min_sum(matrix: Matrix, passing: Array, low: int, high: int) -> int:
    """Between minFN and minFP. As in Match, false positives are counted as a share of those at the looser end."""
    errors = (1 - _kept(matrix) + passing / max(1, passing[low]))[low : high + 1]
    return low + int(errors.round(9).argmin())


def reaching(lost_levels: Array, probabilities: Array) -> Array:
    """The chance of each level or more, for independent letters."""
    return _distribution(lost_levels.astype(np.int64), np.ascontiguousarray(probabilities)).cumsum()[::-1]


@kernel
def _distribution(lost: Array, probabilities: Array) -> Array:
    chance, most = np.zeros(LEVELS + 1), 0
    chance[0] = 1
    for place in range(len(lost)):
        after = np.zeros(LEVELS + 1)
        for letter in range(4):
            shifted, p = after[min(lost[place, letter], LEVELS + 1) :], probabilities[place, letter]
            for loss in range(min(most + 1, len(shifted))):
                shifted[loss] += p * chance[loss]
        chance, most = after, most + max(lost[place, 0], lost[place, 1], lost[place, 2], lost[place, 3])
    return chance
