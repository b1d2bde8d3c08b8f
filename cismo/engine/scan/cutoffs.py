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
        lost = list(map(losses, matrices))
        if self.rule == "minfn":
            return np.array(list(map(_min_fn, matrices, lost)))
        control = get_control()
        letters = control.letter_frequencies()
        if self.rule == "p":
            return np.array([level_at_p(own, letters, self.value) for own in lost])
        min_fns = list(map(_min_fn, matrices, lost))
        loosest = np.minimum(min_fns, [level_at_p(own, letters, _LOOSEST_P) for own in lost])
        hits = Scanner(device, matrices, loosest, weights=lost).scan(control)
        allowed = MIN_FP_PER_KB * np.count_nonzero(control.codes & N == 0) / 1000
        chosen = []
        for number, matrix in enumerate(matrices):
            passing = np.bincount(hits.of(number).level, minlength=LEVELS + 1)[::-1].cumsum()[::-1]
            min_fp = min(LEVELS, max(loosest[number], int(np.count_nonzero(passing > allowed))))
            ends = sorted((min_fns[number], min_fp))
            chosen.append(min_fp if self.rule == "minfp" else _min_sum(_kept(matrix, lost[number]), passing, *ends))
        return np.array(chosen)


def _kept(matrix: Matrix, lost: Array) -> Array:
    """At each level, the share of the words drawn from the matrix that surely reach it."""
    return reaching(np.ceil(lost * LEVELS - 1e-6), matrix.frequencies)


def _min_fn(matrix: Matrix, lost: Array) -> int:
    return max(0, int(np.count_nonzero(_kept(matrix, lost) >= KEPT_BY_MIN_FN - 1e-9)) - 1)


def level_at_p(lost: Array, letters: Array, p: float) -> int:
    """The lowest level that a random window reaches with a chance of at most `p`; LEVELS + 1 if there is none."""
    return int(np.count_nonzero(reaching(np.floor(lost * LEVELS), np.tile(letters, (len(lost), 1))) > p))


def _min_sum(kept: Array, passing: Array, low: int, high: int) -> int:
    """Between minFN and minFP. As in Match, false positives are counted as a share of those at the looser end."""
    errors = 1 - kept[low : high + 1] + passing[low : high + 1] / max(1, passing[low])
    return low + int(errors.round(9).argmin())


def reaching(lost_levels: Array, probabilities: Array) -> Array:
    """The chance of each level or more, for independent letters."""
    chances = np.zeros((2, LEVELS + 1))
    _sum_chances(lost_levels.astype(np.int64, order="C"), np.array(probabilities, order="C"), chances)
    return chances[len(lost_levels) % 2, ::-1]


@kernel
def _sum_chances(lost: Array, probabilities: Array, chances: Array) -> None:
    """The two rows take turns to hold the chance of each loss so far. In the end, that is of each loss or less."""
    chances[0, 0], n_losses = 1, 1
    for place in range(len(lost)):
        before, after, most = chances[place & 1], chances[~place & 1], 0
        for loss in range(n_losses):
            after[loss] = 0
        for letter in range(4):
            shift, p = lost[place, letter], probabilities[place, letter]
            for loss in range(min(n_losses, LEVELS + 1 - shift)):
                after[np.uint64(shift + loss)] += p * before[loss]
            most = max(most, shift)
        n_losses = min(n_losses + most, LEVELS + 1)
    last, total = chances[len(lost) & 1], 0.0
    for loss in range(LEVELS + 1):
        total += last[loss]
        last[loss] = total
