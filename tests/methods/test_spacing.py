import random
from pathlib import Path

import pytest

import cismo
from cismo.io.motifs import meme
from tests.support.data import fasta, read_tsv
from tests.support.spacing import LIBRARY, A, B, peaks, spaced


@pytest.mark.parametrize("regions", [peaks(spaced(A, 7, B)), peaks(None, 0), {"a": "ACGTTGCAGT"}, {"a": "AC" * 50}])
def test_the_command_saves_what_loads_again(cli, write, regions):
    write("peaks.fa", fasta(regions))
    write("library.meme", meme.write(LIBRARY))
    output = cli("spacing", "peaks.fa", "--library", "library.meme", "-o", "out").stdout
    contract = "first second orientation distance n_regions expected p_value q_value"
    assert Path("out/spacing.tsv").read_text().split()[:8] == contract.split()
    loaded = cismo.load_result("out")
    assert loaded.verdict in output
    assert loaded.verdict in Path(loaded.save("again"), "report.html").read_text().replace("&gt;", ">")
    assert Path("again/spacing.tsv").read_text() == Path("out/spacing.tsv").read_text()
    loaded.plot()
    if loaded.is_significant:
        assert Path("out/figures/spacing-1.svg").exists()
        assert loaded.histograms.query("orientation == '>>' and distance == 15.5").n_regions.tolist() == [25]


def test_motifs_and_a_config_give_the_spacing_of_the_significant_motifs(cli, write):
    rng, regions = random.Random(2), {}
    for name, insert in (("both", spaced(A, 30, B)), ("a", lambda rng: A), ("b", lambda rng: B)):
        regions |= {name + peak: text for peak, text in peaks(insert, 50, 50, seed=rng.random()).items()}
    write("peaks.fa", fasta(regions))
    cli("run", write("c.toml", 'input = "peaks.fa"\n[motifs]\nn_motifs = 2\nnull_sets = 8\n[spacing]'), "-o", "out")
    best = read_tsv(Path("out/motifs/spacing.tsv"))[0]
    assert (best["distance"], best["n_regions"]) == ("38.5000", "50")
    assert read_tsv(Path("out/spacing/spacing.tsv"))[0] == best
    assert "Spacing of the significant motifs" in Path("out/report.html").read_text()


def test_many_sets(cli, write):
    write("peaks.fa", fasta(peaks(spaced(A, 7, B))))
    write("library.meme", meme.write(LIBRARY))
    sets = {"with": range(30), "without": range(30, 80)}
    write("sets.gmt", "".join("\t".join([name, "", *(f"peak{n}" for n in own)]) + "\n" for name, own in sets.items()))
    cli("spacing", "peaks.fa", "--genes", "sets.gmt", "--library", "library.meme", "--no-report", "-o", "out")
    assert [row["significant"] for row in read_tsv(Path("out/summary.tsv"))] == ["1", "0"]
