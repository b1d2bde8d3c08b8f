"""The whole default search against its naive twin."""

import random
from functools import partial

import numpy as np
import pytest

from cismo.engine.composition.features import design_of
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from cismo.engine.motifs import contrasts
from cismo.engine.motifs.discovery import best_first
from cismo.engine.motifs.pool import Pool, Regions
from cismo.engine.words import count_words
from tests.naive import motif_search as naive
from tests.support.data import dna


def case(n_own, n_others, length):
    """A contrast whose set has worn copies of a word, and the twin's view of its regions and its pool."""
    rng = random.Random(n_own)

    def promoter(word):
        worn = "".join(rng.choice("ACGT") if rng.random() < 0.08 else letter for letter in word)
        text = dna(rng, rng.randrange(length)) + worn + dna(rng, length // 2) + "N" + dna(rng, 7)
        return naive.other_strand(text) if rng.random() < 0.5 else text

    sequences = Sequences.of([promoter("TGACTCATC" if n < n_own else dna(rng, 9)) for n in range(n_own + n_others)])
    pool = Pool.of(Cpu(), Regions(sequences, sequences, None, np.arange(len(sequences))), count_words(sequences), True)
    contrast = contrasts.of_set(contrasts.SearchSettings(Cpu()), pool.take(np.arange(n_own)), pool)
    chain = naive.markov_chain(sequences.texts(), 5)
    own, everything = (naive.Regions(dataset.sequences.texts(), chain) for dataset in (contrast.dataset, pool.dataset))
    return contrast, own, everything, chain


def assert_same(contrast, scored):
    found, expected = list(best_first(contrast)), sorted(scored, key=lambda pair: -pair[0])
    assert len(found) == len(expected) > 10
    # Weak matrices have many windows near the cut-offs, where the last digits decide.
    assert [motif.score for motif in found[:10]] == pytest.approx([score for score, _ in expected[:10]], abs=0.01)
    best, matrix = found[0].fit.frequencies, expected[0][1].matrix
    assert min(np.abs(best - strand).max() for strand in (matrix, matrix[::-1, ::-1])) < 1e-3
    assert "TGACTCATC" in found[0].matrix.consensus + naive.other_strand(found[0].matrix.consensus)


def test_a_small_set():
    contrast, own, pool, _ = case(10, 50, 30)
    scored = naive.search(own, pool, partial(naive.likelihood_score, own), (10, 10, 10, 2, 3), 12)
    assert_same(contrast, [(score - naive.deduction(own, fit, pool, contrast.control), fit) for score, fit in scored])


def test_a_large_set():
    contrast, own, pool, chain = case(100, 420, 10)
    judges = naive.Regions([*own.texts, *(pool.texts[row] for row in contrast.control)], chain)
    terms = design_of(np.vstack([contrast.dataset.features, contrast.pool.dataset.features[contrast.control]]))
    score = partial(naive.association_score, judges, 1.0 * (np.arange(len(terms)) < 100), terms)
    control = contrast.pool.take(contrast.control).sequences.texts()
    assert_same(contrast, naive.search(own, pool, score, (4, 4, 5, 1, 2), 5, control))


def test_words_that_suit_the_composition_of_a_large_set_do_not_hide_its_motif():
    rng = random.Random(0)
    texts = ["".join(rng.choices("ACGT", [1, 4, 4, 1] if n < 1200 else [3, 1, 1, 3], k=200)) for n in range(4000)]
    texts[:20] = [text[:100] + "TGACTCAT" + text[108:] for text in texts[:20]]
    sequences = Sequences.of(texts)
    pool = Pool.of(Cpu(), Regions(sequences, sequences, None, np.arange(4000)), count_words(sequences), True)
    contrast = contrasts.of_set(contrasts.SearchSettings(Cpu()), pool.take(np.arange(400)), pool)
    best = next(best_first(contrast)).matrix.consensus
    assert "TGACTCAT" in best + naive.other_strand(best)
