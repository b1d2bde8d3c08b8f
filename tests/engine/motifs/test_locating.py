import random

import numpy as np

from cismo.engine.motifs.locating import locate, windows_of
from cismo.engine.motifs.seeding import padded_letters, seed_matrices
from tests.support.data import dna
from tests.support.motifs import CHAIN, batch_of, search_of


def test_a_weak_motif_lists_its_best_windows():
    rng = random.Random(6)
    texts = [dna(rng, 6000) for _ in range(40)]
    search = search_of(texts, CHAIN)
    (windows,) = windows_of(batch_of([search]).scope, seed_matrices(np.array([0]), padded_letters(["GATAAC"])))
    found = locate(windows, 6, search.sequences)
    n_exact = sum(text.count(word) for text in texts for word in ("GATAAC", "GTTATC"))
    assert np.median(found.score) < 0.5
    assert len(found) > n_exact / 2
