import numpy as np

from cismo.engine.affinity.product import SparseWeights, weighted_sums
from cismo.engine.dna import offsets_of


def test_the_product_equals_the_dense_one(device):
    rng = np.random.default_rng(0)
    table, dense = rng.integers(0, 16_000, (40, 19)).astype(np.int16), rng.integers(-3000, 3000, (5, 40))
    dense[rng.random(dense.shape) < 0.6], dense[2] = 0, 0
    sets, rows = np.nonzero(dense)
    sparse = SparseWeights(
        offsets_of((dense != 0).sum(axis=1)), rows.astype(np.int32), dense[sets, rows].astype(np.int16)
    )
    np.testing.assert_array_equal(weighted_sums(device, sparse, table), dense @ table.astype(np.int64))
