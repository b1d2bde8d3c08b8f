import os
import random
import re
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest

import cismo
from cismo.methods.motifs import significance
from tests.naive.oligomers import reverse_complement
from tests.support.data import dna, fasta, matrix_for, planted, read_tsv, resembles, upstream_maf

QUICK = {"library": "jaspar:fungi", "n_motifs": 2}


@pytest.mark.parametrize("n_others", [0, 40, 500])
def test_a_dyad_and_a_word_come_out_whole_and_named(among_random_genes, n_others):
    rng, gal4 = random.Random(1), "CGGA" + "N" * 9 + "TCCG"
    own = [planted(rng, gal4, 150) + planted(rng, "ATGACTCAT", 150) for _ in range(24)]
    result = cismo.motifs(*among_random_genes(own, n_others), **QUICK)
    word, dyad = sorted(result.found, key=lambda motif: motif.width)
    assert resembles(word, "ATGACTCAT") and resembles(dyad, gal4)
    assert len(result.significant) == 2
    assert ("shuffled" in result.run["control"]["description"]) == (n_others == 0)
    assert "GCN4" in "".join(known.name for known, _ in result.resembled_by(word))
    assert result.motifs.n_genes.min() >= 23


def test_a_shared_promoter_counts_once_and_lists_its_sites_for_both_genes(among_random_genes):
    rng, word = random.Random(3), "ATGACTCATC"
    own = [planted(rng, word, 320) for _ in range(14)]
    given = among_random_genes([*own, reverse_complement(own[0])])
    result = cismo.motifs(*given, null_sets=0, **QUICK)
    best, sites = result.found[0], result.sites
    assert result.motifs.n_sites[0] == 15
    assert {"g0", "g14"} <= set(sites.region[sites.motif == best.id])
    known = cismo.enrich(*given, library=[matrix_for("m", word)])
    assert known.enrichment.n_tested[0] == 14
    assert {"g0", "g14"} <= set(known.sites.region)


def test_a_cluster_of_sites_is_listed_whole(among_random_genes):
    rng, word = random.Random(5), "ATGACTCATC"
    cluster = "".join(planted(rng, word, 40) for _ in range(8))
    result = cismo.motifs(
        *among_random_genes([cluster, *(planted(rng, word, 320) for _ in range(14))]), null_sets=0, **QUICK
    )
    assert len(result.sites.query("region == 'g0' and motif == @result.found[0].id")) == 8


@pytest.mark.parametrize(("n_others", "instead"), [(200, "other regions"), (3, "shuffled copies")])
def test_a_control_of_a_few_regions_is_set_aside(among_random_genes, caplog, n_others, instead):
    path, genes = among_random_genes([dna(random.Random(-n), 320) for n in range(1, 16)], n_others)
    result = cismo.motifs(path, genes, control_genes=["g15"], null_sets=0, **QUICK)
    assert f"{instead} stand in" in caplog.text
    assert ("shuffled" in result.run["control"]["description"]) == (n_others == 3)
    assert result.run["control"] == cismo.motifs(path, genes, null_sets=0, **QUICK).run["control"]


def test_an_empty_answer_names_what_may_hide_a_motif(among_random_genes, caplog):
    texts = [dna(random.Random(-n), 60) for n in range(1, 21)]
    path, genes = among_random_genes(texts)
    assert "50% of the regions (--quorum)" in cismo.motifs(path, genes, paper=True, widths=[12]).verdict
    assert "can hide" in cismo.enrich(path, genes, control_genes=["g100"], library="jaspar:nematodes").verdict
    assert "--mask none" not in caplog.text
    cismo.motifs(*among_random_genes([*texts[:2], *map(str.lower, texts[2:])]), null_sets=0, **QUICK)
    assert "90% of the set is masked" in caplog.text


def test_a_small_control_is_enough_for_a_large_set(among_random_genes):
    rng = random.Random(7)
    result = cismo.motifs(*among_random_genes([planted(rng, "ATGACTCATC", 320) for _ in range(60)], 30), **QUICK)
    # Each split holds the motif on both of its sides, so it is no finding there.
    assert "splits" in result.run["null_description"]
    assert result.frame("null").score.max() < result.motifs.score[0] / 4


@pytest.mark.parametrize("n_regions", [25, 110])
def test_a_control_of_much_shorter_regions_neither_makes_a_motif_nor_hides_one(n_regions):
    rng, general, own = random.Random(14), "GGGGCGGGGC", "ATGACTCATC"

    def piece():
        return planted(rng, general if rng.random() < 0.3 else "N" * 10, 50)

    texts = {f"g{n}": "".join(piece() for _ in range(7)) + planted(rng, own, 50) for n in range(n_regions)}
    result = cismo.motifs(texts, control={f"c{n}": piece() for n in range(3000)}, **QUICK)
    assert resembles(result.significant[0], own) and result.motifs.p_value[1] > 0.02


def test_copies_and_repeats_are_no_motif(among_random_genes):
    rng = random.Random(2)
    ancestor = dna(rng, 320)
    paralogues = ["".join(rng.choice("ACGT") if rng.random() < 0.04 else base for base in ancestor) for _ in range(6)]
    own = paralogues + [planted(rng, "CA" * 20, 280) for _ in range(6)] + [dna(rng, 320) for _ in range(10)]
    best = cismo.motifs(*among_random_genes(own), **QUICK).motifs.iloc[0]
    assert best.p_value > 0.005
    assert "ACAC" not in best.consensus + reverse_complement(best.consensus)


@pytest.mark.parametrize("widths", [[], [6]])
def test_the_device_changes_nothing(among_random_genes, gpu, tmp_path, monkeypatch, widths):
    path, genes = among_random_genes([planted(random.Random(n), "ATGACTCAT", 100) for n in range(6)], 20)

    def run(device):
        monkeypatch.setenv("CISMO_CACHE_DIR", str(tmp_path / device))  # or the null sets would be searched once
        result = cismo.motifs(path, genes, widths=widths, null_sets=8, device=device, **QUICK)
        return result.motifs.to_csv(), result.oligomers.to_csv(), result.frame("null").to_csv()

    assert run("cpu") == run("gpu")


def test_a_processor_without_wide_vectors_gives_the_same_scores(among_random_genes, tmp_path):
    path, _ = among_random_genes([planted(random.Random(n), "ATGACTCAT", 100) for n in range(12)], 300)
    program = f"""
import cismo
sets = {{str(size): [f"g{{n}}" for n in range(size)] for size in (12, 110)}}
for result in cismo.motifs({str(path)!r}, sets, null_sets=8, threads=1, **{QUICK}).results.values():
    print(result.motifs[["consensus", "score", "p_value"]].to_csv())
    print(result.sites.to_csv(), result.frame("null").to_csv())
"""
    plain = {"NPY_DISABLE_CPU_FEATURES": " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", []))}
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | own | {"CISMO_CACHE_DIR": str(tmp_path / name)}
        )
        for name, own in {"usual": {}, "plain": plain}.items()
    )
    assert first == second and b"TGACTCA" in first + first.translate(bytes.maketrans(b"ACGT", b"TGCA"))[::-1]


@pytest.mark.parametrize("n_others", [0, 500])
def test_the_seed_changes_only_the_null_sets(among_random_genes, n_others):
    given = among_random_genes([dna(random.Random(-n), 320) for n in range(1, 16)], n_others)
    first, second = (cismo.motifs(*given, seed=seed, null_sets=8, **QUICK) for seed in (1, 2))
    assert first.sites.equals(second.sites) and first.motifs.score.equals(second.motifs.score)
    assert not set(first.frame("null").score) & set(second.frame("null").score)


def test_sets_of_one_class_share_their_null_sets_whatever_came_before(among_random_genes, tmp_path, monkeypatch):
    path, _ = among_random_genes([])
    searched = Mock(side_effect=significance._draw)
    monkeypatch.setattr(significance, "_draw", searched)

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
def test_a_motif_far_beyond_chance_needs_no_null_sets(among_random_genes, tmp_path, n_others):
    rng = random.Random(8)
    given = among_random_genes([planted(rng, "ATGACTCATC", 310) for _ in range(150)], n_others)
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


def test_the_best_words_are_listed_with_their_regions(among_random_genes):
    rng = random.Random(11)
    own = [planted(rng, "ATGACTCA") for _ in range(12)] + [dna(rng, 300) for _ in range(8)]
    table = cismo.motifs(*among_random_genes(own), null_sets=0, **QUICK).oligomers
    assert table.width.value_counts().to_dict() == {6: 20, 7: 20, 8: 20}
    assert table.query("width == 8").oligomer.iloc[0] in ("ATGACTCA", "TGAGTCAT")
    for word, count in zip(table.oligomer, table.n_sequences, strict=True):
        assert count == sum(word in text or reverse_complement(word) in text for text in own)
    by_paper = cismo.motifs(*among_random_genes(own), widths=[8], null_sets=0, **QUICK).oligomers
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


def test_a_strong_motif_keeps_all_its_sites_and_lends_none_its_significance(write):
    rng = random.Random(4)
    peaks = write("a.fa", fasta((f"g{n}", planted(rng, "CATTGTTATGCAAAT", 45)) for n in range(500)))
    table = cismo.motifs(peaks, library="jaspar:fungi").motifs
    assert table.n_sites[0] == 500
    assert table.position_p_value[0] > 0.001
    assert table.p_value[1:].min() > 0.02


def test_a_set_that_is_rich_in_masked_repeats_has_no_motif():
    """Its null sets must have as little DNA to search, although its regions are as long as any."""
    rng = random.Random(12)
    masked = [rng.randrange(340) for _ in range(1200)]
    texts = {f"g{n}": dna(rng, 400 - size) + dna(rng, size).lower() for n, size in enumerate(masked)}
    for first in range(3):
        genes = [f"g{n}" for n in np.argsort(masked)[-120:][first::3]]
        assert cismo.motifs(texts, genes, **QUICK).motifs.p_value.min() > 0.02


def test_the_scraps_that_a_mask_leaves_of_a_repeat_are_no_motif(among_random_genes):
    rng = random.Random(13)
    repeat = dna(rng, 60).lower() + "GATTACGGCTAAC" + dna(rng, 60).lower()
    result = cismo.motifs(*among_random_genes([dna(rng, 100) + repeat + dna(rng, 90) for _ in range(20)]), **QUICK)
    assert result.motifs.p_value.min() > 0.02


@pytest.fixture(scope="module")
def proteasome(real_data):
    symbols = (row["symbol"] for row in read_tsv(real_data / "yeast/gene_names.tsv"))
    return [symbol for symbol in symbols if re.fullmatch(r"(PRE|PUP|RPN|RPT)\d+|SCL1", symbol) and symbol != "RPN4"]


@pytest.mark.parametrize("mask", ["repeats", "strict:2"])
def test_the_proteasome_gives_rpn4(yeast, proteasome, mask):
    best = cismo.motifs(yeast, proteasome, paper=True, mask=mask).motifs.consensus[0]
    assert "GGTGGCAAA" in f"{best} {reverse_complement(best)}"


def test_composition_alone_is_no_motif(write):
    rng = random.Random(0)
    promoters = write("a.fa", fasta((f"g{n}", dna(rng, 200, "ACGT" + "GC" * (n % 6))) for n in range(1200)))
    assert not cismo.motifs(
        promoters, [f"g{n}" for n in range(5, 180, 6)], library="jaspar:diatoms", n_motifs=1
    ).significant
