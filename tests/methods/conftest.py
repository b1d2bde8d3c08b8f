import random

import pytest

from tests.support.data import dna, fasta


@pytest.fixture
def among_random_genes(write):
    def among_random_genes(own, n_others=500):
        others = [dna(random.Random(n), 320) for n in range(n_others)]
        return write("a.fa", fasta((f"g{n}", text) for n, text in enumerate(own + others))), [
            f"g{n}" for n in range(len(own))
        ]

    return among_random_genes
