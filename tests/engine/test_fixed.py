import math

import pytest

from cismo.engine.fixed import ONE, log_table


def test_fixed_logarithms():
    assert log_table(50_000)[1:] == pytest.approx([math.log(n) * ONE for n in range(1, 50_001)], abs=0.501)
