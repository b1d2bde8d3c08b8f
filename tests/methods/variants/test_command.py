import pickle
import random
from dataclasses import replace
from pathlib import Path

import pytest

import cismo
from tests.support.data import dna, fasta, matrix_for, read_tsv
from tests.support.modules import WORDS
from tests.support.paths import FIXTURES
from tests.support.variants import vcf

MODEL = FIXTURES / "model-3.json"
ODD = '=1+"<b>x'


@pytest.fixture
def inputs(cli, write):
    rng = random.Random(0)
    write("p.fa", fasta({name: dna(rng, 200) + WORDS["ap1"] + dna(rng, 92) for name in ("007", "NA")}))
    write("v.vcf", vcf(("007", 203, ODD, "A", "C,G"), ("NA", 203, ".", "A", "AT,*"), ("X", 900, ".", "A", "T")))


def test_writes_the_tables_and_a_page_and_loads_them_again(cli, inputs):
    said = cli("variants", "p.fa", "--vcf", "v.vcf", "--model", MODEL, "-o", "out").stdout
    assert "Of 3 alleles scored" in said and "1 on chromosomes that the input lacks; 1 symbolic" in said
    rows = read_tsv(Path("out/variants.tsv"))
    assert list(rows[0])[:8] == ["variant", "chromosome", "position", "ref", "alt", "region", "gene", "effect"]
    assert [row["variant"] for row in rows] == [f"'{ODD}", f"'{ODD}", "NA:203:A:AT"]
    changes = read_tsv(Path("out/changes.tsv"))
    assert {"variant", "region", "motif", "name", "family", "strand", "ref_score", "alt_score"} <= changes[0].keys()
    assert "<b>x" not in Path("out/report.html").read_text() + Path("out/figures/changed-sites.svg").read_text()
    loaded, fresh = cismo.load_result("out"), cismo.variants("p.fa", "v.vcf", model=MODEL)
    for result in (loaded, pickle.loads(pickle.dumps(fresh))):
        assert result.variants.equals(fresh.variants) and result.changes.equals(fresh.changes)
        assert result.overview().svg() == fresh.overview().svg()
    assert loaded.variants.variant[0] == ODD and loaded.variants.region.tolist() == ["007", "007", "NA"]
    assert loaded.strongest.effect.is_monotonic_increasing and loaded.plot().axes
    loaded.save("out", force=True)
    assert read_tsv(Path("out/variants.tsv")) == rows


def test_changes_in_repeats_are_listed_last(cli, write):
    write("p.fa", fasta({"repeat": "CCccgtcacgtgacCC", "unique": "CCCCATCACGTGCCCC"}))
    write("v.vcf", vcf(*((name, 9, ".", "C", "A") for name in ("repeat", "unique"))))
    found = cismo.variants("p.fa", "v.vcf", library="jaspar:fungi:CBF1")
    assert found.variants.in_repeat.tolist() == [True, False]
    assert found.strongest.region.tolist() == ["unique", "repeat"]


def test_a_matrix_without_a_name_goes_by_its_id(inputs):
    found = cismo.variants("p.fa", "v.vcf", library=[replace(matrix_for("fit3", WORDS["ap1"]), name="")])
    assert set(found.changes["name"]) == set(found.strongest["name"]) == {"fit3"}


def test_says_so_if_nothing_can_be_scored(cli, inputs, write):
    write("sv.vcf", vcf(("NA", 9, ".", "A", "<DEL>")))
    said = cli("variants", "p.fa", "--vcf", "sv.vcf", "--library", "jaspar:fungi:CBF1", "-o", "out").stdout
    assert "No allele could be scored" in said and cismo.load_result("out").variants.empty
    cli.refuses("lists no variants", "variants", "p.fa", "--vcf", write("no.vcf", vcf()), "--model", MODEL, "-o", "no")


def test_a_config_scores_variants_with_the_model_that_it_has_just_fitted(cli, write):
    data = cismo.simulate("sim", kind="singles", regions=100, length=200)
    genes = (data / "genes.txt").read_text().split()
    name, base = genes[0], (data / "promoters.fa").read_text().split(f">{genes[0]}\n")[1][0]
    write("v.vcf", vcf((name, 1, "rs1", base, base + "ACGT")))
    steps = "[modules]\nrestarts = 1\nfolds = 0\ngenerations = 3\npopulation = 20\n[variants]\nvcf = 'v.vcf'"
    shared = "input = 'sim/promoters.fa'\ngenes = 'sim/genes.txt'\nlibrary = 'sim/library.jaspar'\n"
    cli("run", write("c.toml", shared + steps), "-o", "out")
    alone = cismo.variants("sim/promoters.fa", "v.vcf", model="out/modules", library="sim/library.jaspar")
    assert cismo.load_result("out").steps["variants"].variants.equals(alone.variants)
    assert "Of 1 allele scored" in Path("out/report.html").read_text()
