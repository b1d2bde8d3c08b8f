import numpy as np
import pytest
from scipy.optimize import minimize

from cismo.engine.composition.controls import matched_sample, matching_weights
from cismo.engine.statistics import logistic_log_odds


def test_logistic_regression_reaches_its_optimum_although_a_few_regions_are_unlike_all_others():
    rng = np.random.default_rng(0)
    design, is_member = np.c_[np.ones(3000), rng.normal(size=(3000, 3))], np.arange(3000) < 150
    design[144:152, 1] = 10  # six members and two others
    design /= np.sqrt((design**2).mean(axis=0))

    def loss(slopes):
        return np.logaddexp(0, design @ slopes).sum() - (design @ slopes)[is_member].sum() + slopes @ slopes / 2

    assert logistic_log_odds(design, is_member) == pytest.approx(design @ minimize(loss, np.zeros(4)).x, abs=1e-3)


def test_matching_weights_reach_their_target_unless_too_few_regions_would_carry_them():
    composition = np.random.default_rng(0).normal(size=(5000, 3)) * 2
    target = np.array([1.0, -1.0, 0.0])
    assert matching_weights(composition, target, 50) @ composition == pytest.approx(target, abs=0.05)
    assert 1 / (matching_weights(composition, 30 * target, 50) ** 2).sum() >= 130


def test_a_matched_sample_stops_before_it_stops_matching():
    rng = np.random.default_rng(0)
    candidates = np.concatenate([rng.normal(5, 0.3, (60, 3)), rng.normal(0, 1, (900, 3))])
    assert matched_sample(rng.normal(5, 0.3, (20, 3)), candidates, 10, rng).tolist() == list(range(60))


def test_a_few_extreme_regions_do_not_keep_the_weights_from_a_far_target():
    rng = np.random.default_rng(1)
    composition = np.vstack([rng.normal(size=(5000, 3)), rng.normal([0, 12, 0], 2, (10, 3))])
    weights = matching_weights(composition, np.array([0, 2.8, 0]), 40)
    assert (weights @ composition)[1] > 2.6 and weights.max() <= 1 / 110 + 1e-6
