import numpy as np
import pytest

from cismo.engine.affinity.odds import OddsSummer, fixed_bits, to_bits
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from tests.naive import affinity as naive
from tests.support.affinity import random_case

LETTERS = np.array([0.3, 0.2, 0.2, 0.3])


@pytest.mark.parametrize("both_strands", [True, False])
def test_odds_equal_the_naive_ones(device, both_strands):
    matrices, texts, weights = random_case(1)
    sequences = Sequences.of(texts)
    given = sequences.codes, sequences.offsets, fixed_bits(np.log2(np.concatenate(weights)))
    found = OddsSummer(device, matrices, LETTERS, both_strands).odds(*map(device.put, given))
    expected = [
        [naive.odds(m, LETTERS, *own, both_strands) for m in matrices] for own in zip(texts, weights, strict=True)
    ]
    summed, best = np.log2(np.maximum(expected, 2.0**-40)).transpose(2, 0, 1)
    # The exponential and the logarithm are each within 0.043 bits.
    np.testing.assert_allclose(np.maximum(to_bits(found.summed), -40), summed, atol=0.12)
    np.testing.assert_allclose(np.maximum(to_bits(found.best), -40), best, atol=0.05)
    np.testing.assert_array_equal(found, OddsSummer(Cpu(), matrices, LETTERS, both_strands).odds(*given))


def test_a_matrix_does_not_feel_its_neighbours():
    matrices, texts, weights = random_case(2)
    sequences = Sequences.of(texts)
    given = sequences.codes, sequences.offsets, fixed_bits(np.log2(np.concatenate(weights)))
    together = OddsSummer(Cpu(), matrices, LETTERS, True).odds(*given).summed
    alone = [OddsSummer(Cpu(), [matrix], LETTERS, True).odds(*given).summed[:, 0] for matrix in matrices]
    np.testing.assert_array_equal(together.T, alone)
