import numpy as np
import pytest
from scipy import sparse, stats

from cismo.engine.activity import AdjustedTable, Contrasts, Features, Reads, tally
from cismo.engine.device import Cpu
from tests.naive import activity as naive


def reads_of(counts):
    own = sparse.csr_array(counts)
    return Reads(own.indptr.astype(np.int64), own.indices.astype(np.int32), own.data.astype(np.int32))


def prepared(counts, affinities, composition):
    sums = tally(*reads_of(counts), np.ones(counts.shape[1], bool), np.zeros(len(counts), np.int64), 1)
    features = Features.of(sums[0], sums[1], len(counts))
    return AdjustedTable.of(affinities.astype(np.int16), composition, features), features


def random_table(rng, n_features, n_matrices):
    return np.rint(rng.exponential(100, (n_features, n_matrices))), rng.normal(0, 3, (n_features, 3))


@pytest.mark.parametrize("depth", [1, 100_000], ids=["cells", "bulk"])
def test_z_equals_the_dense_one(device, depth):
    rng = np.random.default_rng(0)
    counts = rng.poisson(depth * rng.gamma(2, 0.5, (12, 90)) * rng.uniform(0.5, 4, 90))
    counts[3] = 0
    affinities, composition = random_table(rng, 90, 5)
    table, features = prepared(counts, affinities, composition)
    np.testing.assert_allclose(features, naive.features(counts), rtol=1e-5)
    with_others = np.insert(counts, [0, 40], 7, axis=1)
    feature_of = np.insert(np.arange(90, dtype=np.int32), [0, 40], -1)
    on_device = AdjustedTable(device.put(table.values), table.means, table.variances)
    z, depths = on_device.z(device, reads_of(with_others), feature_of, features)
    np.testing.assert_allclose(z, naive.z(counts, affinities, composition), atol=0.02)
    np.testing.assert_array_equal(z, table.z(Cpu(), reads_of(with_others), feature_of, features)[0])
    assert depths.tolist() == counts.sum(axis=1).tolist()


def test_groups_and_unused_columns_are_tallied():
    counts = np.array([[1, 5, 3], [2, 9, 0], [0, 1, 4]])
    sums = tally(*reads_of(counts), np.array([True, False, True]), np.array([1, 0, 1]), 2)
    assert sums[:2].tolist() == [[2, 0, 0], [1, 0, 7]]
    assert (sums[2] / 2**30).tolist() == [1 / 4 + 4 / 2, 0, 9 / 4 + 16 / 4]


@pytest.mark.parametrize("law", ["Poisson", "cut sites", "RNA"])
def test_z_is_standard_at_any_depth_where_cells_do_not_differ(law):
    rng = np.random.default_rng(1)
    depths, shares = np.repeat([300, 10_000], 200), rng.dirichlet(np.full(1500, 0.3 if law == "RNA" else 2))
    means = np.outer(depths, shares) * (rng.gamma(1, 1, (400, 1500)) if law == "RNA" else 1)
    counts = 2 * rng.poisson(means / 2) if law == "cut sites" else rng.poisson(means)
    counts = counts[:, counts.any(axis=0)]
    table, features = prepared(counts, *random_table(rng, counts.shape[1], 30))
    z, _ = table.z(Cpu(), reads_of(counts), np.arange(counts.shape[1], dtype=np.int32), features)
    assert [z[:200].std(), z[200:].std()] == pytest.approx([1, 1], abs=0.05)


def test_contrasts_are_students_and_mann_and_whitneys():
    rng = np.random.default_rng(2)
    z, groups = rng.normal(size=(30, 2)).round(1), np.arange(30) % 3
    contrasts, own, others = Contrasts.of(z, groups), z[groups == 1], z[groups != 1]
    np.testing.assert_allclose(contrasts.mean_z[1], own.mean(axis=0))
    np.testing.assert_allclose(contrasts.auc[1], stats.mannwhitneyu(own, others).statistic / 200)
    strong = 50 * np.sign(contrasts.t)
    np.testing.assert_allclose(contrasts.p_values(30, strong)[1], stats.ttest_ind(own, others).pvalue)
    assert (contrasts.p_values(30, -strong) == 1).all()


def test_types_that_differ_in_unrelated_features_have_no_mark():
    rng = np.random.default_rng(3)
    groups = np.repeat([0, 1], 300)
    counts = rng.poisson(rng.lognormal(0, 1, (2, 800))[groups])
    table, features = prepared(counts, *random_table(rng, 800, 200))
    z, _ = table.z(Cpu(), reads_of(counts), np.arange(800, dtype=np.int32), features)
    pools = table.z_of_pools(np.array([counts[groups == own].sum(axis=0) for own in (0, 1)]), features)
    contrasts = Contrasts.of(z, groups)
    assert np.mean(np.abs(contrasts.t) > 3) > 0.7
    assert np.mean(contrasts.p_values(600, pools) < 0.05) < 0.08
