import random
from collections import Counter

import numpy as np
import pytest

import cismo
from cismo.cluster.runner import Runner
from cismo.engine.dna import BREAK, Sequences, decode
from cismo.engine.masking import Mask
from cismo.engine.relatives import counted_once
from cismo.engine.words import counts_at
from cismo.io.promoters import Promoters
from cismo.methods.backgrounds import word_counts
from tests.naive import masks as naive
from tests.naive.oligomers import number, reverse_complement, windows
from tests.support.data import dna, random_alignment, upstream_maf

SPECIES = ["mouse", "rat", "dog", "fugu"]
MASKS = [
    ("none",),
    ("repeats",),
    ("strict", 1),
    ("strict", 2),
    ("window", 2),
    ("window", 1, 5, 2),
    ("window", 2, 21, 9),
]


def with_breaks(codes):
    return "".join("-" * bool(code & BREAK) + letter for code, letter in zip(codes, decode(codes), strict=True))


@pytest.mark.parametrize("species", [SPECIES, ["rat", "fugu"]])
@pytest.mark.parametrize(("seed", "chunk_bases", "threads"), [(0, 1, 2), (1, 170, 1), (2, 10**6, 2)])
def test_masks_and_counts_equal_naive_for_any_chunking(tmp_path, write, seed, chunk_bases, threads, species):
    rng = random.Random(seed)
    blocks = {
        f"g{n}": random_alignment(rng, rng.choice([1, 5, 90, 200]), rng.sample(SPECIES, rng.choice([0, 3, 4, 4])))
        for n in range(14)
    }
    store = cismo.build(tmp_path / "s", maf=write("a.maf", upstream_maf(blocks)), chunk_bases=chunk_bases)
    store = store.with_species(species)
    masks = [Mask.parse(":".join(map(str, mask)), len(species)) for mask in MASKS]
    order = np.array(rng.sample(range(14), 14))
    for spec, mask, counts in zip(MASKS, masks, word_counts(Runner(threads=threads), store, masks), strict=True):
        chosen = [{name: row for name, row in rows.items() if name in ["", *species]} for rows in blocks.values()]
        expected = [naive.masked(rows, *spec) for rows in chosen]
        sequences = Promoters(store, order, mask).load()
        for index, row in enumerate(order):
            assert with_breaks(sequences[index]) == "-".join(filter(None, expected[row].split("-")))
        words = Counter(number(word) for text in expected for word in windows(text, 6, both_strands=False))
        assert {word: n for word, n in enumerate(counts_at(counts, 6)) if n} == words


def test_a_share_of_species_rounds_up():
    assert [str(Mask.parse(text, 7)) for text in ("strict:50%", "window:100%", "strict:1%")] == [
        "strict:4",
        "window:7",
        "strict:1",
    ]


@pytest.mark.parametrize(
    "text", ["strict", "strict:0", "strict:3", "strict:1:5:2", "window:1:4:2", "window:1:5:5", "x"]
)
def test_impossible_masks(text):
    with pytest.raises(cismo.CismoError, match="mask"):
        Mask.parse(text, 2)


def test_diverged_repeats_are_masked_on_either_strand_and_random_dna_is_not():
    rng = random.Random(0)
    family = dna(rng, 300)
    copies = ["".join(rng.choice("ACGT") if rng.random() < 0.12 else base for base in family) for _ in range(9)]
    texts = [dna(rng, 400) + rng.choice([copy, reverse_complement(copy)]) + dna(rng, 400) for copy in copies]
    masked = counted_once(*[Sequences.of(texts)] * 2)[0].texts()
    assert "N" not in masked[0] + "".join(text[:310] + text[790:] for text in masked)
    assert sum(text.count("N") for text in masked) > 0.9 * 8 * 300
    assert sum(text[400:700].count("N") for text in masked) > 0.99 * 8 * 300


def test_simple_repeats_are_masked():
    texts = ["GC" + "A" * 12 + "GC", "GC" + "A" * 11 + "GC", "GG" + "CA" * 7 + "GG"]
    assert [text.count("N") for text in counted_once(*[Sequences.of(texts)] * 2)[0].texts()] == [12, 0, 14]


def test_what_the_masks_keep(yeast):
    assert len(yeast) == 5983
    assert [row["sixmers_kept"] for row in cismo.background(yeast, ["strict:2", "strict:1"])] == [794_601, 3_048_514]
