import math
from unittest.mock import Mock

import numpy as np
import pytest

from cismo.engine.composition.features import design_of
from cismo.engine.device import Cpu
from cismo.engine.motifs.contrasts import SearchSettings, SmallSet, partial_z
from cismo.engine.motifs.refine import Fit
from tests.support.motifs import EXACT, WORD, uniform


def deduction_against(control, odds, rows=None):
    fit, pool = Fit(EXACT, EXACT, np.empty(0), np.empty(0), np.array(odds, float), 50.0, 0.0), Mock()
    pool.dataset, rows = uniform(control), np.arange(len(control) if rows is None else rows)
    return SmallSet(SearchSettings(Cpu(), False), uniform([WORD] * len(odds)), None, pool, rows).deduction(fit)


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
    affinity = rng.exponential(size=(2, 600)) + composition[:, 1]
    values, design = 0.8 * affinity[0] + composition[:, 1] + rng.normal(size=600), design_of(composition)
    residuals = [y - design @ np.linalg.lstsq(design, y)[0] for y in (*affinity, values)]
    assert partial_z(affinity, values, design) == pytest.approx(
        np.corrcoef(residuals)[2, :2] * math.sqrt(600), abs=1e-5
    )
