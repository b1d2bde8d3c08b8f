import numpy as np
import pytest

from cismo.engine.statistics import q_values


def test_q_values():
    assert q_values(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx([0.04, np.nan, 0.03, 0.04], nan_ok=True)
    assert q_values(np.empty(0)).size == 0
