import numpy as np
import pytest

from cismo.engine.ranking import Ranking


@pytest.mark.parametrize(
    ("values", "n_high", "n_low"),
    [
        (np.arange(2000), 100, 100),
        (np.arange(20_000), 600, 600),
        (np.arange(21), 7, 7),
        (np.repeat([-1, 0, 1], [30, 900, 200]), 200, 30),
        (np.repeat([0, 1], [990, 10]), 10, 990),
        (np.repeat([0, 1, 2], [700, 290, 10]), 300, 700),
    ],
)
def test_the_ends_of_a_ranking(values, n_high, n_low):
    ranking = Ranking(values)
    assert (ranking.high.sum(), ranking.low.sum()) == (n_high, n_low)
