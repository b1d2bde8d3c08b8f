import random
from collections import Counter

import numpy as np
from scipy import stats

from cismo.engine.composition.shuffles import shuffled
from cismo.engine.dna import Sequences
from tests.naive.oligomers import windows
from tests.support.data import awkward_sequences, dna


def test_a_shuffle_keeps_words_and_masks():
    texts = [dna(random.Random(n), 90, "AACGT") + "NN" + dna(random.Random(-n), 50) for n in range(20)]
    for before, after in zip(texts, shuffled(Sequences.of(texts), np.random.default_rng(0)).texts(), strict=True):
        assert before != after
        assert after.index("NN") == 90
        assert Counter(windows(before, 3, False)) == Counter(windows(after, 3, False))
    odd = awkward_sequences()
    assert list(map(sorted, shuffled(Sequences.of(odd), np.random.default_rng(0)).texts())) == list(map(sorted, odd))


def test_a_shuffle_leaves_an_island_where_it_is():
    rng = random.Random(0)
    text = dna(rng, 700, "AAATTTCG") + dna(rng, 400, "CCCGGGAT") + dna(rng, 733, "AAATTTCG")
    (after,) = shuffled(Sequences.of([text]), np.random.default_rng(0)).texts()
    assert Counter(windows(text, 3, False)) == Counter(windows(after, 3, False))
    assert sum(map(after[750:1050].count, "CG")) > 0.65 * 300
    assert len(set(windows(text, 14, False)) & set(windows(after, 14, False))) < 40


def test_a_shuffle_is_uniform():
    text = "ACAGACGGCA" + "A" * 7
    seen = Counter(shuffled(Sequences.of([text] * 20_000), np.random.default_rng(0), order=1).texts())
    assert len(seen) > 500
    assert stats.chisquare(list(seen.values())).pvalue > 1e-3
