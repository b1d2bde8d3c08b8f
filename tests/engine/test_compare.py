import random

import numpy as np
import pytest

from cismo.engine.compare import RELATIVES, align, family_leaders, relatives
from cismo.io.motifs import library_files, read_matrices
from tests.support.data import random_matrix


def test_relatives_are_those_that_align():
    matrices = read_matrices(*library_files("jaspar:fungi"))
    np.testing.assert_array_equal(relatives(matrices), align(matrices, matrices).similarity >= RELATIVES)


def test_a_family_follows_its_best_member():
    chain = np.abs(np.arange(4)[:, None] - np.arange(4)) <= 1  # each resembles only its neighbours
    assert family_leaders(chain, np.array([0, 1, 2, 3])).tolist() == [0, 0, 2, 2]
    assert family_leaders(chain, np.array([1, 3, 0, 2])).tolist() == [1, 1, 1, 3]


def test_similarity_equals_naive():
    matrices = [random_matrix(random.Random(width), "m", width) for width in (1, 5, 6, 13, 9)]
    for a, row in zip(matrices, align(matrices, matrices).similarity, strict=True):
        x, ys = a.frequencies - 0.25, [b.frequencies - 0.25 for b in matrices]
        overlaps = [
            max(sum(np.correlate(x[:, k], z[:, k], "full") for k in range(4)).max() for z in (y, y[::-1, ::-1]))
            for y in ys
        ]
        assert row == pytest.approx(
            [o / np.linalg.norm(x) / np.linalg.norm(y) for o, y in zip(overlaps, ys, strict=True)], abs=0.02
        )
