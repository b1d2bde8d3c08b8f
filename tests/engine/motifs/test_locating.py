import random

import numpy as np

from cismo.engine.dna import Sequences
from cismo.engine.motifs.dataset import Dataset
from cismo.engine.motifs.locating import locate
from cismo.engine.motifs.refine import seed_frequencies
from tests.support.data import dna
from tests.support.motifs import CHAIN


def test_a_weak_motif_lists_its_best_windows():
    rng = random.Random(6)
    texts = [dna(rng, 6000) for _ in range(40)]
    found = locate(Dataset.of(Sequences.of(texts), CHAIN), seed_frequencies("GATAAC"), True)
    n_exact = sum(text.count(word) for text in texts for word in ("GATAAC", "GTTATC"))
    assert np.median(found.score) < 0.5
    assert len(found) > n_exact / 2
