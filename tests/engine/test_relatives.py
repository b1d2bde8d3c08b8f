import random

import numpy as np
import pytest

from cismo.engine import relatives
from cismo.engine.dna import Sequences, reverse_complement
from cismo.engine.provenance import sketch_of
from cismo.engine.relatives import without_redundancy
from tests.naive import relatives as naive
from tests.support.data import awkward_sequences, dna


@pytest.mark.parametrize("step", [1, 7])
def test_hashed_words(step):
    texts = awkward_sequences()
    sequences = Sequences.of(texts)
    hashes, owners = relatives.hashed_words(sequences.codes, sequences.offsets, 9, step)
    expected = [(own, number) for number, text in enumerate(texts) for own in naive.hashed_words(text, 9, step)]
    assert list(zip(hashes.tolist(), owners.tolist(), strict=True)) == expected != []


def test_the_hashes_that_files_hold_never_change():
    sketch = sketch_of(Sequences.of(["ACGGTCAATGCCGTAGGCTAAGTCCATGAC"]), np.zeros(0, np.uint64))
    assert sketch.tolist() == [351624730728, 731604149505]


def test_shared_promoters_and_paralogues_are_copies():
    rng = random.Random(4)
    shared, ancestor = dna(rng, 600), dna(rng, 600)
    paralogues = ["".join(rng.choice("ACGT") if rng.random() < 0.01 else base for base in ancestor) for _ in range(4)]
    texts = [shared, reverse_complement(shared[200:] + dna(rng, 200)), *paralogues, dna(rng, 600), "ACGT", "ACGT"]
    sketches = relatives.sketches(Sequences.of(texts))
    assert sketches.tolist() == [naive.sketch(text) for text in texts]
    assert relatives.count_copies(sketches).tolist() == naive.copies(sketches) == [2, 2, 4, 4, 4, 4, 1, 1, 1]


def test_shared_promoters_and_paralogues_are_found_but_sites_are_not():
    rng = random.Random(0)
    a, site = dna(rng, 500), dna(rng, 22)
    paralogue = "".join(rng.choice("ACGT") if rng.random() < 0.08 else base for base in a)
    texts = [a, dna(rng, 200) + site, dna(rng, 300) + reverse_complement(a[300:]), paralogue, site + dna(rng, 300)]
    labels = relatives.families(Sequences.of(texts), largest=9)
    assert labels[0] == labels[2] == labels[3]
    assert len(set(labels)) == 3
    masked = [text.count("N") for text in without_redundancy(*[Sequences.of(texts)] * 2).texts()]
    assert masked == pytest.approx([0, 0, 200, 480, 0], abs=40)
