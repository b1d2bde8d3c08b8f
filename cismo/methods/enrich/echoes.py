"""Telling findings from their echoes: each matrix is tested again with the stronger ones' sites taken out."""

from dataclasses import replace

import numpy as np

from cismo.engine.affinity.null import NEVER_SIGNIFICANT
from cismo.engine.compare import family_leaders
from cismo.engine.dna import Array
from cismo.engine.scan.sites import SITE_P, Core
from cismo.engine.statistics import SIGNIFICANT, two_sided
from cismo.methods.enrich.scores import score_again
from cismo.methods.enrich.tests import Tested

ERASED_CHANCES = SITE_P * np.array([0, 1, 4])  # a matrix that leads again loses its weaker sites too


def families_and_echoes(tested: Tested, are_relatives: Array) -> tuple[Array, Array]:
    """For each matrix, the one that leads its family; and the finding that accounts for it, or -1."""
    is_depleted = tested.z < 0
    are_kin = are_relatives & (is_depleted[:, None] == is_depleted)
    findings, causes = _findings(tested, are_kin)
    family = family_leaders(are_kin, np.array(list(dict.fromkeys([*findings, *tested.order.tolist()]))))
    echo_of = np.where(np.isin(family, findings), family, causes)
    echo_of[findings] = -1
    return family, np.where(tested.is_significant, echo_of, -1)


def _findings(tested: Tested, are_kin: Array) -> tuple[list[int], Array]:
    """Strongest first; and for each other matrix that was tested again, the finding that cost it most."""
    scoring, matrices = tested.scored.table.scoring, tested.scored.table.scoring.matrices
    findings, causes, greatest_loss = list[int](), np.full(len(matrices), -1), np.full(len(matrices), -np.inf)
    strength, n_erasures = np.where(tested.is_significant, np.abs(tested.z), 0), np.zeros(len(matrices), int)

    def stands_alone(z: Array) -> Array:
        """Benjamini and Hochberg's bar, with each finding as one discovery: its echoes must not lower it."""
        return two_sided(z) * len(matrices) <= SIGNIFICANT * (len(findings) + 1)

    is_open = is_waiting = tested.is_significant
    while is_open.any():
        # A finding's relative may lead too, with sites that the finding's own matrix misses.
        best = int(np.where(is_open, strength, -1).argmax())
        if is_waiting[best]:
            findings.append(best)
        n_erasures[best] += 1
        is_waiting = is_waiting & ~are_kin[findings[-1]] & ((strength > NEVER_SIGNIFICANT) | (causes < 0))
        if not is_waiting.any():
            break
        may_lead = is_waiting | (are_kin[findings].any(axis=0) & (n_erasures < len(ERASED_CHANCES) - 1))
        again = np.flatnonzero(is_waiting | (may_lead & stands_alone(strength))).tolist()
        erased = [(Core.of(matrices[k]).matrix, ERASED_CHANCES[n]) for k, n in enumerate(n_erasures) if n]
        z = score_again(tested.scored, replace(scoring, matrices=[matrices[k] for k in again], erased=erased))
        loss = np.zeros(len(matrices))
        loss[again] = strength[again] - z * np.sign(tested.z[again])
        causes[is_waiting & (loss > greatest_loss)] = findings[are_kin[findings, best].argmax()]
        strength, greatest_loss = np.clip(strength - loss, 0, strength), np.maximum(greatest_loss, loss)
        is_open = may_lead & stands_alone(strength) & stands_alone(strength[is_waiting]).any()
    return findings, causes
