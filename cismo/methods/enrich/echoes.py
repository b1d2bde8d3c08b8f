"""Telling findings from their echoes: each family is tested again with the stronger ones' sites taken out."""

from dataclasses import replace

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.motifs.significance import SIGNIFICANT
from cismo.engine.placement.sites import SITE_P, Core
from cismo.methods.enrich.scores import score_again
from cismo.methods.enrich.tests import Tested, two_sided

# A finding's sites are erased from the first of these chances on, and weaker ones while it still leads.
ERASED_CHANCES = SITE_P * np.array([0, 1, 4, 16])


def find_causes(tested: Tested, leaders: Array) -> Array:
    """For each of these significant matrices, the number of the finding that it echoes; -1 if it is a finding."""
    scoring = tested.scored.table.scoring
    matrices, direction = [scoring.matrices[number] for number in leaders], np.sign(tested.z[leaders])
    strength, n_erasures = np.abs(tested.z[leaders]), np.zeros(len(leaders), int)
    causes, greatest_loss = np.full(len(leaders), -1), np.full(len(leaders), -np.inf)
    while True:
        best = int(np.where(n_erasures < len(ERASED_CHANCES) - 1, strength, -np.inf).argmax())
        n_findings = np.count_nonzero(n_erasures)
        # Benjamini and Hochberg's bar, with each finding as one discovery: its echoes must not lower it for others.
        if n_findings and two_sided(max(strength[best], 0)) * len(tested.z) > SIGNIFICANT * (n_findings + 1):
            break
        n_erasures[best] += 1
        if n_erasures.all():
            break
        erased = [(Core.of(matrices[k]).matrix, float(ERASED_CHANCES[n])) for k, n in enumerate(n_erasures) if n]
        left = direction * score_again(tested.scored, replace(scoring, matrices=matrices, erased=erased))
        causes[strength - left > greatest_loss] = leaders[best]
        strength, greatest_loss = left, np.maximum(greatest_loss, strength - left)
    return np.where(n_erasures > 0, -1, causes)
