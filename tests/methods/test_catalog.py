"""`catalog` as users meet it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cismo
from cismo.engine.compare import align
from cismo.engine.dna import reverse_complement
from cismo.engine.simulate import FACTORS
from cismo.io.genes import read_gmt, write_gmt
from cismo.methods import catalog as method
from tests.support.data import fasta, matrix_for, read_fasta, read_tsv, upstream_maf

NAMES = "jaspar:nematodes"  # a small library


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = cismo.simulate(tmp_path_factory.mktemp("catalog"), regions=500, length=600, planted=120)
    genes = (f"chr1\t{1000 * n + 700}\t{1000 * n + 800}\tSIM{n + 1:06}\t0\t{'+-'[n % 2]}\n" for n in range(500))
    (folder / "genes.bed").write_text("".join(genes))
    cismo.build(folder / "s.zarr", maf=folder / "upstream.maf.gz", annotation=folder / "genes.bed", chunk_bases=50_000)
    return folder


@pytest.fixture(scope="module")
def found(data):
    result = cismo.catalog(data / "s.zarr", library=NAMES, threads=1)
    result.save(data / "catalog")
    return result


def test_the_planted_factors_and_their_sites(data, found):
    alike = align(found.found, [matrix_for(*factor) for factor in FACTORS.items()]).similarity
    assert alike.shape == (3, 3) and (alike.max(axis=0) > 0.8).all()
    table, sites, truth = found.motifs, found.sites, pd.read_table(data / "truth.tsv")
    assert table["score"].is_monotonic_decreasing and table["q_value"].is_monotonic_increasing
    assert (table["conserved_share"] > 3 * table["expected_share"]).all()
    assert sites.groupby("motif", sort=False).size().tolist() == table["n_sites"].tolist()

    pairs = sites.merge(truth, on="region")
    assert ((pairs["start_x"] - pairs["start_y"]).abs() <= 2).sum() > max(0.9 * len(sites), 0.5 * len(truth))
    texts = read_fasta(cismo.export(data / "s.zarr", data / "all.fa"))
    for site in sites.itertuples():
        letters = texts[site.region][site.start : site.end]
        assert site.sequence == (letters if site.strand == "+" else reverse_complement(letters))


def test_files(data, found):
    folder, loaded = data / "catalog", cismo.load_result(data / "catalog")
    assert isinstance(loaded, cismo.MotifCatalog) and loaded.verdict == found.verdict
    assert loaded.targets == found.targets == read_gmt(folder / "targets.gmt")
    assert [len(genes) for genes in found.targets.values()] == found.motifs["n_genes"].tolist()
    assert sorted(pd.read_table(folder / "sites.bed", header=None)[3]) == sorted(found.sites["motif"])
    assert (
        found.found[2].id in loaded.page().html() and "3 motifs are conserved" in (folder / "report.html").read_text()
    )


def test_a_gene_like_a_formula_stays_text_in_a_gmt(tmp_path):
    write_gmt(tmp_path / "t.gmt", {"c1": ["=1+1", "b"]}, {"c1": ""})
    assert (tmp_path / "t.gmt").read_text() == "c1\tna\t'=1+1\tb\n"
    assert read_gmt(tmp_path / "t.gmt") == {"c1": ["=1+1", "b"]}


def test_it_is_a_fair_library(data, found):
    for library in (found, data / "catalog/motifs.meme"):
        tested = cismo.enrich(data / "s.zarr", data / "genes.txt", library=library).enrichment
        assert len(tested) == 3 and (tested["q_value"] < 1e-6).all()
    short = {"restarts": 1, "population": 30, "generations": 5}
    model = cismo.modules(data / "s.zarr", data / "genes.txt", library=data / "catalog/motifs.meme", **short)
    assert model.figures.heldout_auc > 0.7


def test_the_answer_does_not_depend_on_parts_workers_or_the_library(data, found, tmp_path, monkeypatch):
    monkeypatch.setattr(method, "BATCH_BASES", 40_000)
    store = cismo.build(tmp_path / "s.zarr", maf=data / "upstream.maf.gz")
    other = cismo.catalog(store, library="jaspar:diatoms", cluster="local:1")
    assert other.sites.equals(found.sites) and other.motifs["score"].equals(found.motifs["score"])
    assert all(np.array_equal(a.counts, b.counts) for a, b in zip(other.found, found.found, strict=True))


def test_nothing_planted(cli):
    cli("simulate", "--regions", 300, "--length", 1000, "--planted", 0, "--n-species", 3, "-o", "sim")
    cli("build", "--maf", "sim/upstream.maf.gz", "-o", "s.zarr")
    assert "No motif is conserved" in cli("catalog", "s.zarr", "-o", "out").stdout
    assert "No motif is conserved" in Path("out/report.html").read_text()
    assert cismo.load_result("out").motifs.empty and read_tsv(Path("out/sites.tsv")) == []


def test_an_empty_catalog_leaves_a_config_its_other_matrices(cli, write):
    cli("simulate", "--regions", 30, "--length", 200, "--planted", 0, "--n-species", 3, "-o", "sim")
    cli("build", "--maf", "sim/upstream.maf.gz", "-o", "s.zarr")
    steps = f'input = "s.zarr"\nreport = false\n[catalog]\nlibrary = "{NAMES}"\n[scan]\n'
    done = cli("run", write("c.toml", f'{steps}library = "jaspar:fungi:MCM1"'), "-o", "out")
    assert "The rest of the library is used" in done.stderr
    assert [row["name"] for row in read_tsv(Path("out/matrices.tsv"))] == ["MCM1"]
    cli.refuses("seems to have found none", "scan", "s.zarr", "--library", "out/catalog/motifs.meme", "-o", "alone")


def test_input_without_conservation(cli, write):
    cli("build", "--fasta", write("p.fa", fasta({"a": "ACGTTGCA" * 9})), "-o", "plain.zarr")
    cli.refuses("has no aligned species", "catalog", "plain.zarr", "-o", "out")
    cli.refuses("has no aligned species", "catalog", "p.fa", "-o", "out")
    cli("build", "--maf", write("u.maf", upstream_maf({"a": {"": "ACGTtgcaACG", "m": "ACGTTGCAACG"}})), "-o", "r.zarr")
    cli.refuses("aligns no word outside repeats", "catalog", "r.zarr", "-o", "out")
    cli("build", "--maf", write("v.maf", upstream_maf({"a": {"": "ACGTTGCAACG", "m": "ACGTTGCAACG"}})), "-o", "t.zarr")
    assert "No motif" in cli("catalog", "t.zarr", "-o", "out", "--no-report").stdout


def test_a_config_makes_the_catalog_once_and_uses_it(cli, data, write):
    write(
        "sets.gmt",
        "".join(
            f"{name}\tna\t" + "\t".join(f"SIM{n:06}" for n in range(first, first + 60)) + "\n"
            for name, first in (("a", 1), ("b", 61))
        ),
    )
    top = f'input = "{data / "s.zarr"}"\nreport = false\n'
    section = f'[catalog]\nlibrary = "{NAMES}"\nn_motifs = 2\n'
    config = write("c.toml", f'{top}genes = "sets.gmt"\n{section}[enrich]\n')
    assert "catalog" in cli("run", config, "-o", "out", "--dry-run").stdout
    cli("run", config, "-o", "out")
    motifs = {row["motif"] for row in read_tsv(Path("out/catalog/motifs.tsv"))}
    assert len(motifs) == 2 and {row["motif"] for row in read_tsv(Path("out/b/enrichment.tsv"))} == motifs
    assert "was made earlier" in cli("run", config, "-o", "out").stderr
    write("c.toml", config.read_text().replace("n_motifs = 2", "n_motifs = 1"))
    cli.refuses("add --force", "run", config, "-o", "out")

    cli("run", write("alone.toml", top + section), "-o", "alone")
    assert Path("alone/motifs.tsv").read_text() == Path("out/catalog/motifs.tsv").read_text()
