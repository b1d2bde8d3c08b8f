import numpy as np
import pytest
from scipy import stats

from cismo.engine.modules import trust


def test_folds_keep_families_together_and_sets_even():
    in_a, families = np.arange(200) < 40, np.arange(200) // 2
    folds = trust.assign_folds(in_a, families, 5, np.random.default_rng(0))
    assert np.array_equal(folds[::2], folds[1::2])
    assert np.bincount(folds[in_a]).tolist() == [8] * 5
    assert np.bincount(folds[~in_a]).tolist() == [32] * 5


def test_held_out_auc_counts_ties_as_half():
    rng = np.random.default_rng(0)
    scores, in_a, folds = rng.integers(0, 4, (2, 80)), np.arange(80) % 4 == 0, np.arange(80) // 40
    u = [stats.mannwhitneyu(s[(folds == k) & in_a], s[(folds == k) & ~in_a]).statistic for k, s in enumerate(scores)]
    assert trust.held_out_auc(scores, folds, in_a) == pytest.approx(sum(u) / 600)
