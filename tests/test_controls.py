import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import cismo
from cismo.engine import relatives
from cismo.engine.composition.controls import matched_sample
from cismo.engine.composition.shuffles import shuffled
from cismo.engine.dna import Sequences
from cismo.engine.masking import Mask
from cismo.engine.modules import trust
from cismo.engine.relatives import without_redundancy
from cismo.io.promoters import Promoters
from tests.naive.oligomers import reverse_complement, windows
from tests.support.data import awkward_sequences, dna, fasta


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


def test_diverged_repeats_are_masked_on_either_strand_and_random_dna_is_not():
    rng = random.Random(0)
    family = dna(rng, 300)
    copies = ["".join(rng.choice("ACGT") if rng.random() < 0.12 else base for base in family) for _ in range(9)]
    texts = [dna(rng, 400) + rng.choice([copy, reverse_complement(copy)]) + dna(rng, 400) for copy in copies]
    masked = without_redundancy(*[Sequences.of(texts)] * 2).texts()
    assert "N" not in masked[0] + "".join(text[:310] + text[790:] for text in masked)
    assert sum(text.count("N") for text in masked) > 0.9 * 8 * 300
    assert sum(text[400:700].count("N") for text in masked) > 0.99 * 8 * 300


def test_a_matched_sample_stops_before_it_stops_matching():
    rng = np.random.default_rng(0)
    candidates = np.concatenate([rng.normal(5, 0.3, (60, 3)), rng.normal(0, 1, (900, 3))])
    assert matched_sample(rng.normal(5, 0.3, (20, 3)), candidates, 10, rng).tolist() == list(range(60))


def test_folds_keep_families_together_and_sets_even():
    in_a, families = np.arange(200) < 40, np.arange(200) // 2
    folds = trust.assign_folds(in_a, families, 5, np.random.default_rng(0))
    assert np.array_equal(folds[::2], folds[1::2])
    assert np.bincount(folds[in_a]).tolist() == [8] * 5
    assert np.bincount(folds[~in_a]).tolist() == [32] * 5


def test_held_out_auc_counts_ties_as_half():
    rng = np.random.default_rng(0)
    scores, in_a, folds = rng.integers(0, 4, (2, 80)), np.arange(80) % 4 == 0, np.arange(80) // 40
    u = [stats.mannwhitneyu(s[(folds == k) & in_a], s[(folds == k) & ~in_a]).statistic for k, s in enumerate(scores)]
    assert trust.held_out_auc(scores, folds, in_a) == pytest.approx(sum(u) / 600)


def test_a_universe_may_go_by_other_isoforms_of_the_sets_genes(write):
    rng = random.Random(0)
    records = [(f"NM_{n}{isoform} gene=GENE{n}", dna(rng, 100)) for n in range(60) for isoform in "12"]
    own = write("own.fa", fasta(records[n] for n in (0, 2, 4, 7, 9, 11)))
    quick = {"library": "jaspar:diatoms", "folds": 0, "restarts": 1, "generations": 1}
    result = cismo.modules(own, control=write("all.fa", fasta(records)), **quick)
    assert result.run["control"]["regions"] <= 54


def test_batches_of_shuffles_are_shuffled_and_differ():
    source = cismo.load({"a": dna(random.Random(0), 300)})
    plain = Promoters(source, np.arange(1), Mask("none"))
    texts = [text for batch in plain.shuffled(4, seed=1).batches(300) for text in batch.load().texts()]
    assert len({*texts, *plain.load().texts()}) == 5 and len({"".join(sorted(text)) for text in texts}) == 1
