import math
import random
from collections import Counter
from itertools import combinations
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import special, stats

import cismo
from cismo.engine.compare import align
from cismo.engine.conservation import weighted_identity
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from cismo.engine.motifs import likelihood as sites
from cismo.engine.motifs import refine, seeding
from cismo.engine.motifs.dataset import Dataset, markov_chain
from cismo.engine.motifs.locating import locate
from cismo.engine.motifs.null_sets import tail_probability
from cismo.engine.motifs.refine import seed_frequencies
from cismo.engine.motifs.seeding import expected_by_chain
from cismo.engine.relatives import without_redundancy
from cismo.engine.statistics import q_values
from cismo.engine.words import count_words, counts_at, spelling
from cismo.methods.motifs import plans
from tests.naive.oligomers import number, reverse_complement, windows
from tests.support.data import (
    awkward_sequences,
    dna,
    fasta,
    matrix_for,
    planted,
    random_matrix,
    resembles,
    upstream_maf,
)

QUICK = {"library": "jaspar:fungi", "n_motifs": 2}
CHAIN = markov_chain(count_words(Sequences.of([dna(random.Random(0), 5000, "AACGTT")])), 3)


def naive_background_cost(text, at):
    word = text[max(0, at - 2) : at + 1].rpartition("N")[2]
    return -math.log(counts_at(CHAIN, len(word))[number(word)]) if word else 0


@pytest.mark.parametrize("width", [3, 6, 11, 17])
def test_the_likelihood_and_its_sites_equal_naive(width):
    rng, shares = random.Random(width), np.array([0.7, 0.2, 0.1])
    f = random_matrix(rng, "m", width).counts + 1
    f /= f.sum(axis=1, keepdims=True)
    best = "".join("ACGT"[letter] for letter in f.argmax(axis=1))
    texts = [*awkward_sequences(), best + dna(rng, 160) + reverse_complement(best) + best + "N" + best]
    dataset = Dataset.of(Sequences.of(texts), CHAIN)
    candidates = sites.find_candidates(dataset, [seed_frequencies("ACGTACGTAC" * 2), f], True)
    (_, odds), chances = sites.sequence_odds(candidates, shares)
    firsts = candidates.firsts[1]
    counts = np.zeros((width, 4))
    for index, text in enumerate(texts):
        found, n_windows = [], len(windows(text, width, False))
        for at in range(len(text)):
            for word in windows(text[at : at + width], width):
                background = sum(naive_background_cost(text, at + j) for j in range(width))
                ratio = math.exp(background) * math.prod(f[j, "ACGT".index(letter)] for j, letter in enumerate(word))
                found += [(at, word, 1 / (1 / ratio + 1 / sites.MOST_ODDS) / (2 * (n_windows + 20)))] * bool(
                    ratio > math.e
                )
        apart = [
            c
            for k in (1, 2, 3)
            for c in combinations(range(len(found)), k)
            if all(np.diff([found[i][0] for i in c]) >= width)
        ]
        terms = [shares[len(c) - 1] * math.factorial(len(c)) * math.prod(found[i][2] for i in c) for c in apart]
        expected = [
            sum(term for c, term in zip(apart, terms, strict=True) if i in c) / sum(terms) for i in range(len(found))
        ]
        assert odds[index] == pytest.approx(sum(terms), rel=1e-4)
        assert chances[firsts[index] : firsts[index + 1]] == pytest.approx(expected, rel=1e-4)
        for (_, word, _), chance in zip(found, expected, strict=True):
            counts[range(width), ["ACGT".index(letter) for letter in word]] += chance * (chance >= 0.002)
    sums = sites.tally(dataset, candidates, chances, np.array([0, 2]))
    assert sums[1, sites.FLANK :][:width, :4] == pytest.approx(counts, abs=1e-3)


def test_the_share_with_sites_is_the_likeliest():
    rng, grid = np.random.default_rng(0), np.linspace(0.001, 0.999, 999)
    odds, exposure = rng.lognormal(0, 2, 40), rng.uniform(0.3, 3, 40)
    own = grid[:, None] * exposure / (1 - grid[:, None] + grid[:, None] * exposure)
    likelihood = np.log(1 - own + own * odds).sum(axis=1) + 3 * np.log(grid) + np.log(1 - grid)
    assert sites.fit_shares(odds[None], exposure, 3.0, 1.0)[0] == pytest.approx(grid[likelihood.argmax()], abs=2e-3)


def test_columns_equal_naive():
    counts = np.random.default_rng(0).gamma(0.5, 8, (9, 4))
    joint = np.exp(refine.KINDS[:, 0]) * (refine.KINDS[:, 1:5] ** counts[:, None]).prod(axis=2)
    free = refine.FREE_SHARE * 6 * special.gamma(counts + 1).prod(axis=1) / special.gamma(counts.sum(axis=1) + 4)
    total, free_mean = joint.sum(axis=1) + free, (counts + 1) / (counts + 1).sum(axis=1, keepdims=True)
    evidence, mean = refine.weigh_columns(counts)
    assert evidence == pytest.approx(np.log(total))
    assert mean == pytest.approx((joint @ refine.KINDS[:, 1:5] + free[:, None] * free_mean) / total[:, None])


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


def test_similarity_equals_naive():
    matrices = [random_matrix(random.Random(width), "m", width) for width in (1, 5, 6, 13, 9)]
    for a, row in zip(matrices, align(matrices, matrices).similarity, strict=True):
        x, ys = a.frequencies - 0.25, [b.frequencies - 0.25 for b in matrices]
        overlaps = [
            max(sum(np.correlate(x[:, k], z[:, k], "full") for k in range(4)).max() for z in (y, y[::-1, ::-1]))
            for y in ys
        ]
        assert row == pytest.approx(
            [o / np.linalg.norm(x) / np.linalg.norm(y) for o, y in zip(overlaps, ys, strict=True)], abs=0.02
        )


def test_simple_repeats_are_masked():
    texts = ["GC" + "A" * 12 + "GC", "GC" + "A" * 11 + "GC", "GG" + "CA" * 7 + "GG"]
    assert [text.count("N") for text in without_redundancy(*[Sequences.of(texts)] * 2).texts()] == [12, 0, 14]


def test_an_insertion_costs_its_species_one_vote():
    reference, near, far = (np.frombuffer(row, np.uint8) for row in (b"Ac-GT", b"AC-GA", b"TCTG."))
    assert weighted_identity(reference, [(1, near), (4, far)], 5).tolist() == [51, 255, 51, 0]


def test_p_values_are_uniform_even_from_few_null_sets():
    scores = np.random.default_rng(0).gumbel(5, 2, (3000, 13))
    p = np.array([tail_probability(row[0], row[1:]) for row in scores])
    assert 0.025 < (p <= 0.05).mean() < 0.06
    assert (p <= 0.005).mean() < 0.009
    assert q_values(p[:50]) == pytest.approx(stats.false_discovery_control(p[:50]))


@pytest.fixture
def genome(write):
    def genome(own, n_others=500):
        others = [dna(random.Random(n), 320) for n in range(n_others)]
        return write("a.fa", fasta((f"g{n}", text) for n, text in enumerate(own + others))), [
            f"g{n}" for n in range(len(own))
        ]

    return genome


@pytest.mark.parametrize("n_others", [0, 40, 500])
def test_a_dyad_and_a_word_come_out_whole_and_named(genome, n_others):
    rng, gal4 = random.Random(1), "CGGA" + "N" * 9 + "TCCG"
    own = [planted(rng, gal4, 150) + planted(rng, "ATGACTCAT", 150) for _ in range(24)]
    result = cismo.motifs(*genome(own, n_others), **QUICK)
    word, dyad = sorted(result.found, key=lambda motif: motif.width)
    assert resembles(word, "ATGACTCAT") and resembles(dyad, gal4)
    assert len(result.significant) == 2
    assert ("shuffled" in result.run["control"]["description"]) == (n_others == 0)
    assert "GCN4" in "".join(known.name for known, _ in result.resembled_by(word))
    assert result.motifs.n_genes.min() >= 23


def test_a_shared_promoter_counts_once_and_lists_its_sites_for_both_genes(genome):
    rng, word = random.Random(3), "ATGACTCATC"
    own = [planted(rng, word, 320) for _ in range(14)]
    given = genome([*own, reverse_complement(own[0])])
    result = cismo.motifs(*given, null_sets=0, **QUICK)
    best, sites = result.found[0], result.sites
    assert result.motifs.n_sites[0] == 15
    assert {"g0", "g14"} <= set(sites.region[sites.motif == best.id])
    known = cismo.enrich(*given, library=[matrix_for("m", word)])
    assert known.enrichment.n_tested[0] == 14
    assert {"g0", "g14"} <= set(known.sites.region)


def test_a_cluster_of_sites_is_listed_whole(genome):
    rng, word = random.Random(5), "ATGACTCATC"
    cluster = "".join(planted(rng, word, 40) for _ in range(8))
    result = cismo.motifs(*genome([cluster, *(planted(rng, word, 320) for _ in range(14))]), null_sets=0, **QUICK)
    assert len(result.sites.query("region == 'g0' and motif == @result.found[0].id")) == 8


def test_a_weak_motif_lists_its_best_windows():
    rng = random.Random(6)
    texts = [dna(rng, 6000) for _ in range(40)]
    found = locate(Dataset.of(Sequences.of(texts), CHAIN), seed_frequencies("GATAAC"), True)
    n_exact = sum(text.count(word) for text in texts for word in ("GATAAC", "GTTATC"))
    assert np.median(found.score) < 0.5
    assert len(found) > n_exact / 2


@pytest.mark.parametrize(("n_others", "instead"), [(200, "other regions"), (3, "shuffled copies")])
def test_a_control_of_a_few_regions_is_set_aside(genome, caplog, n_others, instead):
    path, genes = genome([dna(random.Random(-n), 320) for n in range(1, 16)], n_others)
    result = cismo.motifs(path, genes, control_genes=["g15"], null_sets=0, **QUICK)
    assert f"{instead} stand in" in caplog.text
    assert ("shuffled" in result.run["control"]["description"]) == (n_others == 3)
    assert result.run["control"] == cismo.motifs(path, genes, null_sets=0, **QUICK).run["control"]


def test_an_empty_answer_names_what_may_hide_a_motif(genome, caplog):
    texts = [dna(random.Random(-n), 60) for n in range(1, 21)]
    path, genes = genome(texts)
    assert "50% of the regions (--quorum)" in cismo.motifs(path, genes, paper=True, widths=[12]).verdict
    assert "can hide" in cismo.enrich(path, genes, control_genes=["g100"], library="jaspar:nematodes").verdict
    assert "--mask none" not in caplog.text
    cismo.motifs(*genome([*texts[:2], *map(str.lower, texts[2:])]), null_sets=0, **QUICK)
    assert "90% of the set is masked" in caplog.text


def test_a_small_control_is_enough_for_a_large_set(genome):
    rng = random.Random(7)
    result = cismo.motifs(*genome([planted(rng, "ATGACTCATC", 320) for _ in range(60)], 30), **QUICK)
    # Each split holds the motif on both of its sides, so it is no finding there.
    assert "splits" in result.run["null_description"]
    assert result.frame("null").score.max() < result.motifs.score[0] / 4


def test_copies_and_repeats_are_no_motif(genome):
    rng = random.Random(2)
    ancestor = dna(rng, 320)
    paralogues = ["".join(rng.choice("ACGT") if rng.random() < 0.04 else base for base in ancestor) for _ in range(6)]
    own = paralogues + [planted(rng, "CA" * 20, 280) for _ in range(6)] + [dna(rng, 320) for _ in range(10)]
    best = cismo.motifs(*genome(own), **QUICK).motifs.iloc[0]
    assert best.p_value > 0.005
    assert "ACAC" not in best.consensus + reverse_complement(best.consensus)


@pytest.mark.parametrize("widths", [[], [6]])
def test_the_device_changes_nothing(genome, gpu, tmp_path, monkeypatch, widths):
    path, genes = genome([planted(random.Random(n), "ATGACTCAT", 100) for n in range(6)], 20)

    def run(device):
        monkeypatch.setenv("CISMO_CACHE_DIR", str(tmp_path / device))  # or the null sets would be searched once
        result = cismo.motifs(path, genes, widths=widths, null_sets=8, device=device, **QUICK)
        return result.motifs.to_csv(), result.oligomers.to_csv(), result.frame("null").to_csv()

    assert run("cpu") == run("gpu")


@pytest.mark.parametrize("n_others", [0, 500])
def test_the_seed_changes_only_the_null_sets(genome, n_others):
    given = genome([dna(random.Random(-n), 320) for n in range(1, 16)], n_others)
    first, second = (cismo.motifs(*given, seed=seed, null_sets=8, **QUICK) for seed in (1, 2))
    assert first.sites.equals(second.sites) and first.motifs.score.equals(second.motifs.score)
    assert not set(first.frame("null").score) & set(second.frame("null").score)


def test_sets_of_one_class_share_their_null_sets_whatever_came_before(genome, tmp_path, monkeypatch):
    path, _ = genome([])
    searched = Mock(side_effect=plans._best_scores)
    monkeypatch.setattr(plans, "_best_scores", searched)

    def null_of(rows, cache):
        monkeypatch.setenv("CISMO_CACHE_DIR", str(tmp_path / cache))
        searched.reset_mock()
        return cismo.motifs(path, [f"g{n}" for n in rows], null_sets=12, **QUICK).frame("null").score.tolist()

    first = null_of(range(22), "a")
    assert searched.called
    assert null_of(range(100, 124), "a") == first and not searched.called
    assert null_of(range(100, 124), "b") == first and searched.called
    assert null_of(range(60), "a") != first


@pytest.mark.parametrize("n_others", [0, 600])
def test_a_motif_far_beyond_chance_needs_no_null_sets(genome, tmp_path, n_others):
    rng = random.Random(8)
    given = genome([planted(rng, "ATGACTCATC", 310) for _ in range(150)], n_others)
    result = cismo.motifs(*given, n_motifs=1, library="jaspar:fungi")
    assert result.run["null_sets"] == 0 and result.motifs.p_value[0] == 1e-10
    result.save(tmp_path / "out")
    assert cismo.load_result(tmp_path / "out").verdict == result.verdict
    assert result.verdict.startswith("One motif is significant")


def test_a_large_set_gives_its_own_motif_and_not_one_that_all_promoters_have(write):
    rng, general, own = random.Random(9), "GGGGCGGGGC", "TTCCGGGAA"
    texts = [planted(rng, general, 100) + planted(rng, own if n < 60 else "N" * 9, 100) for n in range(1500)]
    path = write("a.fa", fasta((f"g{n}", text) for n, text in enumerate(texts)))
    result = cismo.motifs(path, [f"g{n}" for n in range(200)], **QUICK)
    assert resembles(result.significant[0], own) and not any(resembles(motif, general) for motif in result.found)


def test_a_long_degenerate_motif_of_two_parts_comes_out_whole(write):
    rng, pattern = random.Random(10), "GGACATGCCCGGGCATGTCC"

    def worn():
        return "".join(rng.choice("ACGT") if rng.random() < 0.3 else letter for letter in pattern)

    peaks = write("a.fa", fasta((f"g{n}", planted(rng, worn() * (n % 2), 100)) for n in range(400)))
    assert resembles(cismo.motifs(peaks, null_sets=0, **QUICK).found[0], pattern)


def test_the_best_words_are_listed_with_their_regions(genome):
    rng = random.Random(11)
    own = [planted(rng, "ATGACTCA") for _ in range(12)] + [dna(rng, 300) for _ in range(8)]
    table = cismo.motifs(*genome(own), null_sets=0, **QUICK).oligomers
    assert table.width.value_counts().to_dict() == {6: 20, 7: 20, 8: 20}
    assert table.query("width == 8").oligomer.iloc[0] in ("ATGACTCA", "TGAGTCAT")
    for word, count in zip(table.oligomer, table.n_sequences, strict=True):
        assert count == sum(word in text or reverse_complement(word) in text for text in own)
    by_paper = cismo.motifs(*genome(own), widths=[8], null_sets=0, **QUICK).oligomers
    assert by_paper.iloc[0][["width", "mismatches", "oligomer"]].tolist() == [8, 2, "ATGACTCA"]


def test_auto_sees_through_a_hundred_species(tmp_path, write):
    """Thirty near-copies vote for everything, and some species has an insertion in every site."""
    rng, word, blocks = np.random.default_rng(0), np.frombuffer(b"TGACTCA", np.uint8), {}
    letters = np.frombuffer(b"ACGT", np.uint8)
    for n in range(150):
        reference, rate = rng.choice(letters, 1500), np.ones(1500)
        if n < 14:
            reference[700:707], rate[700:707] = word, 0.05
        rows = [
            np.where(rng.random(1500) < rate * (0.01 if k < 30 else 0.7), rng.choice(letters, 1500), reference)
            for k in range(99)
        ]
        table = np.insert(np.array([reference, *rows]), np.arange(3, 1500, 5), ord("-"), axis=1)
        table[rng.integers(1, 100, 300), np.arange(3, 1800, 6)] = ord("A")
        blocks[f"g{n}"] = {f"s{k}" * bool(k): bytes(row).decode() for k, row in enumerate(table)}
    store = cismo.build(tmp_path / "s", maf=write("a.maf", upstream_maf(blocks)))
    auto, plain = (cismo.motifs(store, list(blocks)[:14], mask=mask, **QUICK) for mask in ("auto", "none"))
    assert resembles(auto.significant[0], "TGACTCA")
    assert auto.motifs.conservation[0] > 0.85
    assert auto.motifs.score[0] > 2 * max(plain.motifs.score[0], 10)


def test_enrich_finds_the_planted_matrix_and_no_other(genome):
    rng = random.Random(3)
    library = [matrix_for("ap1", "TGACTCAT"), *(matrix_for(f"x{n}", dna(rng, 9)) for n in range(60))]
    result = cismo.enrich(*genome([planted(rng, "TGACTCAT") for _ in range(20)]), library=library)
    table = result.enrichment
    assert table.motif[table.q_value <= 0.05].tolist() == ["ap1"]
    assert table.n_genes[0] == result.sites.region.nunique() == 20


def test_a_strong_motif_keeps_all_its_sites_and_lends_none_its_significance(write):
    rng = random.Random(4)
    peaks = write("a.fa", fasta((f"g{n}", planted(rng, "CATTGTTATGCAAAT", 45)) for n in range(500)))
    table = cismo.motifs(peaks, library="jaspar:fungi").motifs
    assert table.n_sites[0] == 500
    assert table.position_p_value[0] > 0.001
    assert table.p_value[1:].min() > 0.02


@pytest.mark.parametrize(("length", "n_controls"), [(100, 2000), (1500, 100)])
def test_a_control_of_another_length_enriches_nothing(write, length, n_controls):
    rng = random.Random(5)
    own, control = (
        fasta((f"{name}{n}", dna(rng, size)) for n in range(count))
        for name, size, count in (("g", 500, 100), ("c", length, n_controls))
    )
    result = cismo.enrich(write("a.fa", own), control=write("c.fa", control), library="jaspar:fungi")
    assert result.enrichment.q_value.min() > 0.001
    assert result.run["control"]["mean_length"] == min(length, 500)


def test_a_set_that_is_rich_in_masked_repeats_has_no_motif():
    """Its null sets must have as little DNA to search, although its regions are as long as any."""
    rng = random.Random(12)
    masked = [rng.randrange(340) for _ in range(1200)]
    texts = {f"g{n}": dna(rng, 400 - size) + dna(rng, size).lower() for n, size in enumerate(masked)}
    for first in range(3):
        genes = [f"g{n}" for n in np.argsort(masked)[-120:][first::3]]
        assert cismo.motifs(texts, genes, **QUICK).motifs.p_value.min() > 0.02


def test_the_scraps_that_a_mask_leaves_of_a_repeat_are_no_motif(genome):
    rng = random.Random(13)
    repeat = dna(rng, 60).lower() + "GATTACGGCTAAC" + dna(rng, 60).lower()
    result = cismo.motifs(*genome([dna(rng, 100) + repeat + dna(rng, 90) for _ in range(20)]), **QUICK)
    assert result.motifs.p_value.min() > 0.02
