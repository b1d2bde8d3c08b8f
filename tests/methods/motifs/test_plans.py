"""`motifs` on whole rankings."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cismo
from cismo.engine.dna import reverse_complement
from tests.support.data import dna, fasta, planted, resembles

UP, DOWN = "ATGACTCAT", "CCACGTGGC"
QUICK = {"library": "jaspar:fungi", "n_motifs": 3, "null_sets": 12}


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    """A FASTA file, its texts, and a value for each gene that one motif raises and another lowers."""
    rng, path = random.Random(0), tmp_path_factory.mktemp("ranked") / "a.fa"
    effects = {f"g{n}": rng.choice([1.6, -1.3, 0, 0, 0, 0]) for n in range(700)}
    texts = {gene: planted(rng, {1.6: UP, -1.3: DOWN, 0: "N" * 9}[effect], 120) for gene, effect in effects.items()}
    path.write_text(fasta(texts.items()))
    return path, texts, {gene: effect + rng.gauss(0, 1) for gene, effect in effects.items()}


def test_each_end_gives_its_motif_and_its_sites(ranked):
    path, texts, values = ranked
    result = cismo.motifs(path, expression=values, **QUICK)
    (up, down), table = result.significant, result.motifs
    assert resembles(up, UP) and resembles(down, DOWN)
    assert table.end[:2].tolist() == ["high", "low"] and table.z[0] > 8 and table.z[1] < -8
    assert "of the 50 highest regions" in result.verdict
    in_order = sorted(values, key=values.get)
    for motif, word, end in ((up, UP, in_order[-50:]), (down, DOWN, in_order[:50])):
        having = {gene for gene in end if word in texts[gene] + " " + reverse_complement(texts[gene])}
        assert having <= set(result.sites.region[result.sites.motif == motif.id]) <= set(end)


def test_only_the_order_of_the_values_matters(ranked):
    path, _, values = ranked
    stretched = {gene: np.exp(3 * value) for gene, value in reversed(values.items())}
    first, second = (cismo.motifs(path, expression=own, **QUICK).motifs for own in (values, stretched))
    assert first.equals(second)


def test_a_ranking_by_composition_has_no_motif(write):
    rng = random.Random(1)
    levels = {f"g{n}": rng.randrange(8, 24) for n in range(500)}
    path = write("a.fa", fasta((gene, dna(rng, 150, "GC" * n + "AT" * (32 - n))) for gene, n in levels.items()))
    values = {gene: n + rng.gauss(0, 8) for gene, n in levels.items()}
    assert "shuffled rankings give ones as good" in cismo.motifs(path, expression=values, **QUICK).verdict


def test_a_few_genes_above_a_tie_are_not_taken_as_beyond_chance(ranked):
    path, texts, _ = ranked
    values = {gene: float(number < 4) for number, gene in enumerate(texts)}
    result = cismo.motifs(path, expression=values, n_motifs=1, library="jaspar:fungi")
    assert result.run["null_sets"] > 0 and result.motifs.p_value[0] > 0.001


def test_each_column_gives_what_it_gives_alone(cli, ranked):
    path, _, values = ranked
    table = pd.DataFrame({"first": values, "opposite": -pd.Series(values)})
    table.to_csv("values.tsv", sep="\t", index_label="gene")
    common = "motifs", path, "--expression", "values.tsv", "--library", "jaspar:fungi", "--null-sets", 12
    cli(*common, "--each-column", "--no-report", "-o", "all")
    cli(*common, "--column", "opposite", "-o", "one")
    assert Path("all/opposite/motifs.tsv").read_text() == Path("one/motifs.tsv").read_text()
    assert pd.read_csv("all/summary.tsv", sep="\t").end.tolist() == ["high", "high"]
    assert "goes with low values" in Path("one/report.html").read_text()
    assert cismo.load_result("one").motifs.z[1] < -8


def test_rankings_that_cannot_be_searched(cli, ranked, write):
    table = write("few.tsv", "gene\tlog2FC\n" + "".join(f"g{n}\t{n}\n" for n in range(20)))
    cli.refuses("at least 50 genes", "motifs", ranked[0], "--expression", table, "-o", "out")
    cli.refuses("--paper takes a set", "motifs", ranked[0], "--expression", table, "--paper", "-o", "out")
