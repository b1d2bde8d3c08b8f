import math
import random

import numpy as np
import pytest

from cismo.engine.dna import decode
from cismo.engine.motifs.searches import of_random_dna
from cismo.engine.motifs.seeding import EXCESS_STEPS, RANKED, best_words, choose_seeds, readings, unlike
from cismo.engine.words import spelling
from tests.naive import motif_search as naive
from tests.support.data import awkward_sequences, dna
from tests.support.motifs import BACKGROUND, CHAIN, batch_of, search_of


def test_the_best_words_equal_naive(device):
    rng, chain = random.Random(0), naive.markov_chain([BACKGROUND], 3)
    sets = [*awkward_sequences(), "CA" * 30 + "GATTACA" * 9], [dna(rng, 200, "ACCG") for _ in range(25)]
    batch = batch_of([search_of(texts, CHAIN) for texts in sets], device)
    (words,) = batch.words
    for number, texts in enumerate(sets):
        excess = {}
        for word, seen in naive.count_words(texts).items():
            usual = batch.sizes[number] * naive.chance(word, chain) * (1 + (word != naive.other_strand(word)))
            if seen > usual + 1:
                excess[word] = seen * math.log(seen / (usual + 0.02)) - seen + usual + 0.02
        for shapes, columns, found in zip(naive.GROUPS, words.columns[number], words.excess[number], strict=True):
            forms = [(left + gap + right, gap) for left, gap, right in shapes]
            best = sorted((value for word, value in excess.items() if (len(word), word.count("N")) in forms))[::-1]
            assert found[found > 0] / EXCESS_STEPS == pytest.approx(best[:RANKED], abs=2e-3)
            assert [excess[word] for word in spelling(columns[found > 0])] == pytest.approx(best[:RANKED], abs=2e-3)


def test_on_one_strand_a_word_is_not_its_reverse_complement(device):
    batch = batch_of([search_of(["TTTTTTTT", "TGTAATC"] * 5 + ["GATTACA"] * 3)], device, both_strands=False)
    words = best_words(batch.scope, device.put(readings(False)), np.full((1, 85), 0.25), np.array([100]))
    assert spelling(words.columns[0, 1, :3]) == ["TGTAATC", "TTTTTTT", "GATTACA"]
    assert spelling(words.columns[0, 2, :1]) == ["TTTTTTTT"] and not words.excess[0, 2, 1:].any()


def test_random_dna_has_no_word_far_beyond_what_its_chain_expects():
    sequences = search_of([dna(random.Random(1), 400_000, "AAACGTTT")]).sequences
    (words,) = batch_of([of_random_dna(sequences, None)]).words
    assert 3 < words.excess.max() / EXCESS_STEPS < 13


def test_seeds_are_the_words_in_excess_without_their_variants():
    counts = {"GATTAC": 9, "CGTAAT": 8, "CCCGGA": 5}
    (words,) = batch_of([search_of([word for word, n in counts.items() for _ in range(n)])]).words
    owners, letters = choose_seeds(words, np.full((1, 5), 5))
    assert [decode(own).rstrip("N") for own in letters] == ["GATTAC", "CCCGGA"] == list(unlike(counts))
    assert owners.tolist() == [0, 0]
