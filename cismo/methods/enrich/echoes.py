"""Telling findings from their echoes: each family is tested again with the stronger ones' sites taken out."""

from dataclasses import replace

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.placement.sites import SITE_P, Core
from cismo.engine.statistics import SIGNIFICANT, two_sided
from cismo.methods.enrich.scores import score_again
from cismo.methods.enrich.tests import Tested

ERASED_CHANCES = SITE_P * np.array([0, 1, 4])  # a matrix that leads again loses its weaker sites too


def find_echoes(tested: Tested, family: Array) -> Array:
    """For each significant matrix, its family's best, or the finding that its family echoes; else -1."""
    scoring, numbers = tested.scored.table.scoring, np.arange(len(family))
    matrices = scoring.matrices
    is_leader = tested.is_significant & (family == numbers)
    echo_of = np.where(tested.is_significant, family, -1)
    strength, greatest_loss = np.where(tested.is_significant, np.abs(tested.z), 0), np.full(len(family), -np.inf)
    n_erasures, is_finding = np.zeros(len(family), int), np.zeros(len(family), bool)

    def stands_alone(z: Array) -> Array:
        """Benjamini and Hochberg's bar, with each finding as one discovery: its echoes must not lower it."""
        return two_sided(z) * len(family) <= SIGNIFICANT * (is_finding.sum() + 1)

    is_open = is_leader
    while is_open.any():
        best = int(np.where(is_open, strength, -1).argmax())
        is_finding[family[best]] = True
        n_erasures[best] += 1
        is_waiting = is_leader & ~is_finding
        if not is_waiting.any():
            break
        # A finding's relatives may match sites that its best matrix misses.
        may_lead = is_waiting | (is_finding[family] & (n_erasures < len(ERASED_CHANCES) - 1))
        (again,) = np.nonzero(is_waiting | (may_lead & stands_alone(strength)))
        erased = [(Core.of(matrices[k]).matrix, ERASED_CHANCES[n]) for k, n in enumerate(n_erasures) if n]
        z = score_again(tested.scored, replace(scoring, matrices=[matrices[k] for k in again.tolist()], erased=erased))
        loss = np.zeros(len(family))
        loss[again] = strength[again] - z * np.sign(tested.z[again])
        echo_of[is_waiting & (loss > greatest_loss)] = family[best]
        strength, greatest_loss = np.clip(strength - loss, 0, strength), np.maximum(greatest_loss, loss)
        is_open = may_lead & stands_alone(strength) & stands_alone(strength[is_waiting]).any()
    return np.where(is_finding, -1, echo_of)
