"""Random matrices and sequences for the kernels behind `enrich`."""

import random

import numpy as np

from cismo.engine.matrix import Matrix
from tests.support.data import dna


def random_case(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    widths = [*range(1, 17), *range(4, 22), 33]
    matrices = [Matrix(str(n), "", numbers.dirichlet([0.8] * 4, width)) for n, width in enumerate(widths)]
    texts = [dna(rng, 70), "ACG", dna(rng, 20) + "NN" + dna(rng, 40) + "N", "NNNN", dna(rng, 33)]
    return matrices, texts, [numbers.uniform(0.05, 1.2, len(text)) for text in texts]
