import math
from unittest.mock import Mock

import numpy as np
import pytest

from cismo.engine.composition.features import design_of
from cismo.engine.motifs.searches import Association, Control
from tests.support.motifs import EXACT, WORD, batch_of, matrices_of, search_of


def deduction_against(pool, odds, n_rows=None):
    rows = np.arange(len(pool) if n_rows is None else n_rows, dtype=np.int32)
    search = search_of([WORD] * len(odds), control=Control(rows, np.ones(len(rows)), 6 * len(rows)))
    batch = batch_of(
        [search], both_strands=False, pool=Mock(**{"arrays.on": lambda _: batch_of([search_of(pool)]).scope})
    )
    fits = Mock(matrices=matrices_of([EXACT]), first_cells=np.array([0]), odds=np.array(odds, float))
    return batch.deductions(fits, np.array([0]))[0]


def test_what_the_control_takes_off_a_score():
    # With no site in 9 controls, their share maximises s^0.1 (1 - s)^10, and is 1 / 101.
    without = ["CCCCCC"] * 9
    # At that share a sequence with odds of 102 is twice as likely as its background. The first 16 nats count at 25%.
    assert deduction_against(without, [102] * 4) == pytest.approx(0.25 * 4 * math.log(2), abs=0.02)
    assert deduction_against(without, [102] * 40) == pytest.approx(0.25 * 16 + 40 * math.log(2) - 16, abs=0.2)
    assert deduction_against(without, [0] * 4) == 0


def test_only_sites_in_the_rows_of_the_control_lower_a_score():
    pool, odds = ["CCCCCC"] * 9 + [WORD] * 9, [102] * 4
    assert deduction_against(pool, odds, 9) == deduction_against(pool[:9], odds)
    assert deduction_against(pool, odds) > deduction_against(pool[:9], odds) + 3


def test_association_is_a_partial_correlation():
    rng = np.random.default_rng(0)
    composition = rng.normal(size=(600, 3))
    affinity = np.rint(1000 * (rng.exponential(size=(2, 600)) + composition[:, 1]))
    values, design = 0.0008 * affinity[0] + composition[:, 1] + rng.normal(size=600), design_of(composition)
    residuals = [y - design @ np.linalg.lstsq(design, y)[0] for y in (*affinity, values)]
    z = Association.of(composition, values).z(affinity)
    assert z == pytest.approx(np.corrcoef(residuals)[2, :2] * math.sqrt(600), abs=1e-3)
