import math
import random
from collections import Counter

import numpy as np
import pytest

from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from cismo.engine.motifs import seeding
from cismo.engine.motifs.dataset import Dataset, markov_chain
from cismo.engine.motifs.seeding import best_words, choose_seeds, expected_by_chain
from cismo.engine.words import N_WORDS, count_words, spelling
from tests.naive.oligomers import windows
from tests.support.data import awkward_sequences, dna
from tests.support.motifs import CHAIN


def other_strand(word):
    return word.translate(str.maketrans("ACGT", "TGCA"))[::-1]


@pytest.mark.parametrize("both_strands", [True, False])
def test_the_counts_of_words_and_dyads_equal_naive(device, both_strands):
    texts, expected = [*awkward_sequences(), "CA" * 30 + "GATTACA" * 9], Counter()
    for text in texts:
        for left, gap, right in seeding.SHAPES:
            width, last = left + gap + right, {}
            for at in range(len(text)):
                for window in windows(text[at : at + width], width, False):
                    word = window[:left] + "N" * gap + window[-right:]
                    word = min(word, other_strand(word)) if both_strands else word
                    expected[word] += at - last.get(word, -99) > seeding.CLUMP
                    last[word] = at
    sums = seeding.count_all_shapes(device, Dataset.of(Sequences.of(texts), CHAIN), both_strands)
    words = spelling(np.flatnonzero(sums))
    if both_strands:
        words = [min(word, other_strand(word)) for word in words]
    assert dict(zip(words, sums[sums != 0], strict=True)) == {word: n for word, n in expected.items() if n}


def test_random_dna_has_the_words_that_its_chain_expects():
    sequences = Sequences.of([dna(random.Random(1), 400_000, "AAACGTTT")])
    chain = markov_chain(count_words(sequences), 3)
    counts = seeding.count_all_shapes(Cpu(), Dataset.of(sequences, chain), True)
    expected = expected_by_chain(chain, 400_000, True)
    is_tested = (counts > 0) & (expected > 30) & (expected < 300)  # the commonest come in clumps
    z = (counts - expected)[is_tested] / np.sqrt(expected[is_tested])
    assert abs(z.mean()) < 0.2 and z.std() < 1.1


def test_seeds_are_the_words_in_excess_without_their_variants():
    observed, expected = np.ones(N_WORDS), np.ones(N_WORDS)
    texts = spelling(np.arange(N_WORDS))
    for word, count in {"GATTAC": 9, "ATTACG": 8, "CCCGGA": 5, "CGGNNNNNNNNNNNCCG": 4, "AAAAAA": 0}.items():
        observed[texts.index(word)] = count
    rankings = best_words(observed, expected)
    assert rankings[0][0].excess == pytest.approx(9 * math.log(9 / 1.02) - 9 + 1.02)
    assert choose_seeds(rankings, [5] * 5) == ["GATTAC", "CCCGGA", "CGGNNNNNNNNNNNCCG"]
