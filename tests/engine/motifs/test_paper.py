import json
import random
from pathlib import Path

import pytest
from Bio import motifs as bio_motifs

import cismo
from cismo.engine.dna import Sequences
from cismo.engine.motifs import paper
from cismo.engine.oligomers.search import Oligomer
from tests.naive import oligomers as naive
from tests.support.data import dna, fasta, read_fasta, read_tsv


def selected(both_strands=True, **words):
    rankings = {
        int(key[1:]): [Oligomer(word, len(word) // 2 - 2, 50 - rank, 9) for rank, word in enumerate(text.split())]
        for key, text in words.items()
    }
    return {oligomer.word for oligomer in paper.select(rankings, both_strands)}


def test_a_word_must_be_redundant_both_ways():
    assert selected(w6="AACCGA AACCGT", w8="TAACCGAT") == {"AACCGA"}  # within e, and inside a longer word
    assert selected(w6="AACCGA CCGATT", w8="AACCGAGG") == {"AACCGA"}  # shifted by two
    assert selected(w6="AACCGA CGACAC", w8="AACCGAGG") == set()  # shifted by three
    assert selected(w6="AACCGA", w8="TAACCGAT TAAGGGAT") == {"TAACCGAT"}  # contains a shorter word
    assert selected(w6="AACCGA AACCGT", w10="GGAACCGAGG") == set()  # four longer
    assert selected(w6="ACGCGT", w8="AACGCGTT") == set()  # a palindrome is not its own variant


def test_redundancy_counts_either_strand():
    words = {"w6": "AACCGA ACGGTT", "w8": "GTCGGTTG"}
    assert selected(**words) == {"AACCGA"}
    assert selected(both_strands=False, **words) == set()


def test_only_the_best_ten_are_reported_but_twenty_vouch():
    filler = " ".join(["CCCCCC"] * 10)
    assert selected(w6=f"AACCGA {filler} AACCGT", w8="TAACCGAT GAACCGTG") == {"AACCGA"}


@pytest.mark.parametrize(
    ("word", "mismatches"), [("CACGTG", 1), ("TGACTCAT", 2), ("CCATATATGG", 3), ("ACGTTGCAAGTC", 4)]
)
def test_sites_equal_naive(word, mismatches):
    rng = random.Random(word)
    copies = ("".join(rng.choice("ACGTN") if rng.random() < 0.1 else b for b in word) for _ in range(30))
    texts = [dna(rng, 40) + rng.choice([copy, naive.reverse_complement(copy)]) + dna(rng, 9) for copy in copies]
    _, sites = paper.locate(Sequences.of(texts), Oligomer(word, mismatches, 1, 1))
    expected = naive.sites(texts, word, mismatches)
    assert len(sites) == len(expected) > 5
    assert dict(zip(zip(sites.sequence, sites.start, strict=True), sites.score, strict=True)) == pytest.approx(expected)


def test_the_command_scores_against_the_unmasked_genome(cli, write):
    rng = random.Random(5)
    genome = {f"g{n}": dna(rng, 30) + dna(rng, 20).lower() + "TGACTCAT" * (n < 5) + dna(rng, 30) for n in range(60)}
    cli(
        "motifs",
        write("a.fa", fasta(genome)),
        "--genes",
        write("g", "g0\ng1\ng2\ng3\ng4\ng5"),
        "--paper",
        "--widths",
        8,
        "-o",
        "out",
    )
    texts = ["".join(b if b.isupper() else "N" for b in text) for text in list(genome.values())[:6]]
    scores = naive.scores(texts, 8, 2, naive.Background([text.upper() for text in genome.values()]))
    best = sorted((-score, word, n) for word, (score, n) in scores.items() if n > 3 and score > 0)[:20]
    rows = read_tsv(Path("out/oligomers.tsv"))
    assert [(row["oligomer"], int(row["n_sequences"])) for row in rows] == [(word, n) for _, word, n in best]
    assert [-float(row["score"]) for row in rows] == pytest.approx([score for score, *_ in best], abs=1e-3)


def test_the_files_agree_with_each_other_and_across_devices(cli, simulated, gpu):
    common = "motifs", simulated / "store.zarr", "--genes", simulated / "genes.txt", "--paper", "--mask", "strict:3"
    cli(*common, "--device", "cpu", "-o", "cpu")
    cli(*common, "--device", "gpu", "-o", "gpu")
    for name in ("oligomers.tsv", "motifs.tsv", "motifs.meme", "sites.tsv"):
        assert Path("cpu", name).read_bytes() == Path("gpu", name).read_bytes()
    assert json.loads(Path("gpu/run.json").read_text())["device"] == "gpu"

    table, sites = read_tsv(Path("cpu/motifs.tsv")), read_tsv(Path("cpu/sites.tsv"))
    with Path("cpu/motifs.meme").open() as file:
        assert [motif.name for motif in bio_motifs.parse(file, "minimal")] == [row["motif"] for row in table]
    reported = {row["oligomer"] for row in read_tsv(Path("cpu/oligomers.tsv")) if row["reported"] == "true"}
    assert reported == {row["consensus"] for row in table}
    assert len(sites) == sum(int(row["n_sites"]) for row in table) > 20
    regions = read_fasta(cismo.export(simulated / "store.zarr", "all.fa", mask="strict:3"))
    for site in sites:
        letters = regions[site["region"]][int(site["start"]) : int(site["end"])]
        assert site["sequence"] == (letters if site["strand"] == "+" else naive.reverse_complement(letters))


def test_masking_raises_sensitivity_and_precision(tmp_path):
    data = cismo.simulate(tmp_path / "sim", regions=200, length=5000)
    store = cismo.build(tmp_path / "s", maf=data / "upstream.maf.gz")
    runs = [
        cismo.motifs(store, data / "genes.txt", paper=True, mask=mask).save(tmp_path / str(number))
        for number, mask in enumerate(["repeats", "strict:3", "window:4"])
    ]
    plain, *conserved = cismo.evaluate(data / "truth.tsv", runs).accuracy.query("factor == 'all'").itertuples()
    for row in conserved:
        assert row.Sn > plain.Sn
        assert row.PPR > plain.PPR
