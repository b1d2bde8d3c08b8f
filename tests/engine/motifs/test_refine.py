import random

import numpy as np
import pytest

from cismo.engine.compare import similarities
from cismo.engine.motifs.refine import loosened, refine
from cismo.engine.motifs.seeding import padded_letters, seed_matrices
from tests.naive import motif_search as naive
from tests.support.data import dna
from tests.support.motifs import BACKGROUND, CHAIN, batch_of, matrices_of, search_of


def test_refinement_equals_naive(device):
    rng = random.Random(0)
    texts = [dna(rng, 20) + "TTGATTACGG" + dna(rng, 20) for _ in range(12)]
    seeds = seed_matrices(np.zeros(3, int), padded_letters(["ACGTAC", "TTGNNNNCGG", "GATTAG"]))
    scope = batch_of([search_of(texts, CHAIN)], device).scope
    fits, wide = refine(scope, seeds, 5, resize=True), loosened(scope, seeds)
    regions = naive.Regions(texts, naive.markov_chain([BACKGROUND], 3))
    for k in range(3):
        expected = naive.refine(regions, seeds.matrix(k), 5, resize=True)
        assert fits.matrices.matrix(k) == pytest.approx(expected.matrix, abs=1e-3)
        assert (fits.evidence[k], fits.costs[k]) == pytest.approx((expected.evidence, expected.cost), abs=0.01)
        assert wide.matrix(k) == pytest.approx(naive.loosened(regions, seeds.matrix(k)), abs=1e-3)
    assert "".join("ACGT"[letter] for letter in fits.matrices.matrix(1).argmax(axis=1)) == "TTGATTACGG"


def test_matrices_are_alike_as_everywhere_else():
    rng = np.random.default_rng(0)
    whole = rng.dirichlet([0.2] * 4, 26)
    parts = [whole[rng.integers(3, 9) :][: rng.integers(6, 25)] for _ in range(30)]
    parts = [part[::-1, ::-1] if rng.random() < 0.5 else part for part in [*parts, whole[:24]]]
    owners = rng.integers(0, 2, len(parts))
    expected = ((similarities(parts, parts) >= 0.75) & (owners[:, None] == owners)).sum(axis=1) - 1
    assert matrices_of(parts, owners.tolist()).count_alike().tolist() == expected.tolist()
