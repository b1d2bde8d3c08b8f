import random

import pytest

from cismo.engine.motifs.refine import refine, seed_frequencies
from tests.support.data import dna
from tests.support.motifs import EXACT, WORD, uniform


def test_one_step_mends_a_wrong_letter_of_the_seed():
    (fit,) = refine(uniform([WORD] * 30), [seed_frequencies("GATTAG")], False, 1)
    assert fit.frequencies.argmax(axis=1).tolist() == EXACT.argmax(axis=1).tolist()
    assert fit.counts == pytest.approx(fit.weights.sum() * EXACT.round())


def test_a_matrix_is_refined_alike_alone_and_among_others():
    rng = random.Random(0)
    dataset = uniform([dna(rng, 40) + "TTGATTACGG" + dna(rng, 40) for _ in range(20)])
    seeds = [seed_frequencies(seed) for seed in ("ACGTAC", WORD, "TTGNNNNCGG")]
    for seed, fit in zip(seeds, refine(dataset, seeds, True, 5, resize=True), strict=True):
        (alone,) = refine(dataset, [seed], True, 5, resize=True)
        assert alone.frequencies == pytest.approx(fit.frequencies)
        assert alone.evidence == pytest.approx(fit.evidence)
    assert "".join("ACGT"[letter] for letter in fit.frequencies.argmax(axis=1)) == "TTGATTACGG"
