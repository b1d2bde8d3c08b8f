import random

import numpy as np
import pytest

from cismo.engine import earlier_words, relatives
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences, reverse_complement
from cismo.engine.provenance import sketch_of
from cismo.engine.relatives import counted_once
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
    masked = [text.count("N") for text in counted_once(*[Sequences.of(texts)] * 2)[0].texts()]
    assert masked == pytest.approx([0, 0, 200, 480, 0], abs=40)


def related_texts():
    rng = random.Random(1)
    ancestors, texts = [dna(rng, 200) for _ in range(3)], awkward_sequences()
    for _ in range(30):
        rate = rng.choice([0, 0.03, 0.2])
        copy = "".join(rng.choice("ACGTACGTN") if rng.random() < rate else base for base in rng.choice(ancestors))
        simple = dna(rng, rng.randint(1, 5)) * rng.randint(2, 14)
        texts.append(dna(rng, rng.choice([0, 90])) + rng.choice([copy, reverse_complement(copy)]) + simple)
    return texts


@pytest.fixture(params=[(1 << 16, 1), (300, 3)], ids=["whole", "in parts"])
def cpu(request, monkeypatch):
    for module in (earlier_words, relatives):
        monkeypatch.setattr(module, "PART_BASES", request.param[0])
    return Cpu(request.param[1])


@pytest.mark.parametrize(("width", "latest", "margin"), [(18, False, 0), (5, True, 7)])
def test_earlier_words(cpu, width, latest, margin):
    texts = related_texts()
    parts = earlier_words.with_earlier_words(
        Sequences.of(texts), width, lambda _, __, earlier: earlier, cpu, latest=latest, margin=margin
    )
    found = {end: divmod(place, 2) for end, place in enumerate(np.concatenate(parts).tolist()) if place >= 0}
    assert found == naive.earlier_places(texts, width, latest, margin) != {}


def test_copies_and_repeats(cpu):
    texts = related_texts()
    sequences = Sequences.of(texts)
    assert relatives.copied_stretches(sequences, cpu=cpu)[:, [0, 2, 3]].tolist() == naive.copied_stretches(texts) != []
    covered = relatives.diverged_copies(sequences, cpu)
    assert covered.tolist() == naive.diverged_copies(texts)
    assert 0.3 < covered.mean() < 0.9
    masked = relatives.without_simple_repeats(sequences, cpu).texts()
    assert masked == list(map(naive.without_simple_repeats, texts)) != texts


def test_sampled_words_find_a_long_copy(cpu):
    rng = random.Random(2)
    text = dna(rng, 2000)
    stretches = relatives.copied_stretches(Sequences.of([text, dna(rng, 500), text]), 8, cpu)
    assert stretches[:, :2].tolist() == [[2, 0]] * len(stretches)
    assert (stretches[:, 3] - stretches[:, 2]).sum() > 1800
