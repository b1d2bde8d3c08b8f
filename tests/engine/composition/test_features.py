import numpy as np

from cismo.engine.composition.features import count_bases
from cismo.engine.dna import Sequences
from tests.naive import affinity as naive
from tests.support.affinity import random_case


def test_counts_equal_the_naive_ones():
    _, texts, weights = random_case(3)
    sequences, ones = Sequences.of(texts), [np.ones(len(text)) for text in texts]
    np.testing.assert_array_equal(count_bases(sequences), list(map(naive.counts, texts, ones)))
    weighted = count_bases(sequences, np.concatenate(weights).astype(np.float32))
    np.testing.assert_allclose(weighted, list(map(naive.counts, texts, weights)), rtol=1e-6)
