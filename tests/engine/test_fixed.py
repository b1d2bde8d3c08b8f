import math

import numpy as np
import pytest

from cismo.engine.fixed import ONE, exps, log_gamma, log_table, logs


def test_fixed_logarithms():
    assert log_table(50_000)[1:] == pytest.approx([math.log(n) * ONE for n in range(1, 50_001)], abs=0.501)


def test_exact_functions_are_close_to_the_true_ones():
    values = np.random.default_rng(0).uniform(-60, 60, 5000)
    assert exps(values) == pytest.approx(np.exp(values), rel=1e-9, abs=0)
    assert logs(np.exp(values)) == pytest.approx(values, abs=1e-10)
    assert [log_gamma(x) for x in (1.0, 1.5, 7.2, 1e6)] == pytest.approx(
        list(map(math.lgamma, (1, 1.5, 7.2, 1e6))), abs=1e-7, rel=1e-10
    )
