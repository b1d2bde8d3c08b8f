"""The kernels and the statistics behind `enrich`."""

import random

import numpy as np
import pytest
from scipy.stats import norm

from cismo.engine.affinity.null import WEIGHT_UNIT, NullModel, Weighting
from cismo.engine.affinity.odds import CODE_OF_EVEN_ODDS, CODES_PER_BIT, OddsSummer, fixed_bits, to_bits
from cismo.engine.affinity.product import SparseWeights, weighted_sums
from cismo.engine.compare import RELATIVES, align, family_leaders, relatives
from cismo.engine.composition.features import count_bases
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences, offsets_of
from cismo.engine.matrix import Matrix
from cismo.io.motifs import library_files, read_matrices
from tests.naive import affinity as naive
from tests.support.data import dna

LETTERS = np.array([0.3, 0.2, 0.2, 0.3])


def random_case(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    widths = [*range(1, 17), *range(4, 22), 33]
    matrices = [Matrix(str(n), "", numbers.dirichlet([0.8] * 4, width)) for n, width in enumerate(widths)]
    texts = [dna(rng, 70), "ACG", dna(rng, 20) + "NN" + dna(rng, 40) + "N", "NNNN", dna(rng, 33)]
    return matrices, texts, [numbers.uniform(0.05, 1.2, len(text)) for text in texts]


@pytest.mark.parametrize("both_strands", [True, False])
def test_odds_equal_the_naive_ones(device, both_strands):
    matrices, texts, weights = random_case(1)
    given = Sequences.of(texts), fixed_bits(np.log2(np.concatenate(weights)))
    found = OddsSummer(device, matrices, LETTERS, both_strands).odds(*given)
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
    given = Sequences.of(texts), fixed_bits(np.log2(np.concatenate(weights)))
    together = OddsSummer(Cpu(), matrices, LETTERS, True).odds(*given).summed
    alone = [OddsSummer(Cpu(), [matrix], LETTERS, True).odds(*given).summed[:, 0] for matrix in matrices]
    np.testing.assert_array_equal(together.T, alone)


def test_the_product_equals_the_dense_one(device):
    rng = np.random.default_rng(0)
    table, dense = rng.integers(0, 16_000, (40, 19)).astype(np.int16), rng.integers(-3000, 3000, (5, 40))
    dense[rng.random(dense.shape) < 0.6], dense[2] = 0, 0
    sets, rows = np.nonzero(dense)
    sparse = SparseWeights(
        offsets_of((dense != 0).sum(axis=1)), rows.astype(np.int32), dense[sets, rows].astype(np.int16)
    )
    np.testing.assert_array_equal(weighted_sums(device, sparse, table), dense @ table.astype(np.int64))


def test_counts_equal_the_naive_ones():
    _, texts, weights = random_case(3)
    sequences, ones = Sequences.of(texts), [np.ones(len(text)) for text in texts]
    np.testing.assert_array_equal(count_bases(sequences), list(map(naive.counts, texts, ones)))
    weighted = count_bases(sequences, np.concatenate(weights).astype(np.float32))
    np.testing.assert_allclose(weighted, list(map(naive.counts, texts, weights)), rtol=1e-6)


@pytest.fixture(scope="module")
def reference():
    """Skewed odds of 3 matrices in 4,000 regions, which rise with the first covariate."""
    rng = np.random.default_rng(5)
    covariates = rng.normal(size=(4000, 3))
    bits = rng.exponential([1, 2, 3], (4000, 3)) + 0.5 * covariates[:, :1]
    codes = np.rint(bits * CODES_PER_BIT + CODE_OF_EVEN_ODDS).astype(np.uint16)
    return codes, NullModel(codes, covariates), covariates


def departures(reference, weights_of_each):
    codes, model, _ = reference
    contrasts, sums, affinities = [], [], model.affinities(codes).astype(np.int64)
    for weights in weights_of_each:
        (rows,) = np.nonzero(weights)
        own = np.rint(weights[rows] * WEIGHT_UNIT).astype(np.int16)
        contrasts.append(Weighting(own, np.ones(len(rows)), model.design[rows], np.ones(len(rows), bool)))
        sums.append(own @ affinities[rows])
    return model.departures(contrasts, np.array(sums), np.zeros(3))


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9, None])
def test_slopes_equal_those_of_a_plain_regression(reference, share):
    codes, model, covariates = reference
    rng, affinities = np.random.default_rng(6), naive.affinities(np.exp2(to_bits(codes)))
    wanted = rng.normal(size=4000) + 0.3 * affinities[:, 1] + 0.3 * covariates[:, 0]
    weights = wanted - wanted.mean() if share is None else 1.0 * (wanted > np.quantile(wanted, 1 - share))
    found = departures(reference, [weights])
    np.testing.assert_allclose(found.slope[0], naive.slopes(affinities, model.design, weights), atol=0.003)
    assert found.z[0, 1] > 4 > np.abs(found.z[0, [0, 2]]).max()


def test_the_far_tail_of_a_small_set(reference):
    """A normal approximation makes these p-values a hundred times too small."""
    codes, model = reference[0], NullModel(reference[0], np.zeros((4000, 3)))
    rng, values = np.random.default_rng(7), model.standardised(codes, model.design)[:, 2]
    rows = np.argsort(values)[[-10, -30, -50, -200, -1500, 1500]]
    p = norm.sf(departures((codes, model, None), [1.0 * np.isin(np.arange(4000), rows)]).z[0, 2])
    sampled = naive.chance_of_sum(values, len(rows), values[rows].sum(), rng, 2_000_000)
    assert 100 * norm.sf(values[rows].sum() / np.sqrt(len(rows))) < sampled
    assert p == pytest.approx(sampled, rel=0.4)


def test_sets_of_an_extreme_composition_are_calibrated(reference):
    rng, (eligible,) = np.random.default_rng(8), np.nonzero(reference[2][:, 0] > 0.85)
    sets = [1.0 * np.isin(np.arange(4000), rng.choice(eligible, rng.integers(5, 200), False)) for _ in range(1000)]
    assert 0.005 < np.mean(np.abs(departures(reference, sets).z) > 1.96) < 0.055


def test_relatives_are_those_that_align():
    matrices = read_matrices(*library_files("jaspar:fungi"))
    np.testing.assert_array_equal(relatives(matrices), align(matrices, matrices).similarity >= RELATIVES)


def test_a_family_follows_its_best_member():
    chain = np.abs(np.arange(4)[:, None] - np.arange(4)) <= 1  # each resembles only its neighbours
    assert family_leaders(chain, np.array([0, 1, 2, 3])).tolist() == [0, 0, 2, 2]
    assert family_leaders(chain, np.array([1, 3, 0, 2])).tolist() == [1, 1, 1, 3]
