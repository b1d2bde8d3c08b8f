import numpy as np
import pytest

from cismo.engine.affinity.product import SparseWeights, weighted_sums
from cismo.engine.dna import offsets_of


@pytest.mark.parametrize("shape", [(40, 19), (2100, 67)], ids=["one tile", "four tiles"])
def test_the_product_equals_the_dense_one(device, shape):
    rng = np.random.default_rng(0)
    table, dense = rng.integers(-999, 32_000, shape).astype(np.int16), rng.integers(-3000, 32_000, (3, shape[0]))
    dense[rng.random(dense.shape) < 0.6], dense[2] = 0, 0
    sets, rows = np.nonzero(dense)
    sparse = SparseWeights(
        offsets_of((dense != 0).sum(axis=1)), rows.astype(np.int32), dense[sets, rows].astype(np.int16)
    )
    np.testing.assert_array_equal(weighted_sums(device, sparse, device.put(table)), dense @ table.astype(np.int64))
