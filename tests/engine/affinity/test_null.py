import numpy as np
import pytest
from scipy.stats import norm

from cismo.engine.affinity.null import WEIGHT_UNIT, NullModel, Weighting
from cismo.engine.affinity.odds import CODE_OF_EVEN_ODDS, CODES_PER_BIT, to_bits
from tests.naive import affinity as naive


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
