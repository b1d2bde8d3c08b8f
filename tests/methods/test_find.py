import random
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cismo
from cismo.io.genes import read_gmt
from cismo.io.motifs import WRITERS, read_matrices
from tests.support.data import dna, matrix_for, planted

KNOWN, LOW, UNKNOWN = "TGACTCATC", "CCGTTAGGC", "GATTCGCAAC"
SET = [f"g{n}" for n in range(60)]
QUICK = {"n_motifs": 2, "null_sets": 12}
pytestmark = pytest.mark.usefixtures("cli")  # for its empty working folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The first 60 promoters have a word that the library knows and one that it lacks. The next 60 have a third."""
    folder, rng = tmp_path_factory.mktemp("find"), random.Random(0)
    words = [(KNOWN, UNKNOWN)] * 60 + [(LOW, dna(rng, 10)) for _ in range(60)]
    words += [(dna(rng, 9), dna(rng, 10)) for _ in range(380)]
    names = [f"g{n}" for n in range(497)] + ["FOSB", "JUND", "other"]
    texts = {name: "".join(planted(rng, word, 50) for word in own) for name, own in zip(names, words, strict=True)}
    cismo.build(folder / "s", fasta=texts)
    library = {"FOS": KNOWN, "FOSB": KNOWN[:-1] + "G", "JUND": KNOWN[:-1] + "A", "LOW": LOW}
    library |= {f"x{n}": dna(rng, 9) for n in range(15)}
    (folder / "lib").write_text(WRITERS["jaspar"]([matrix_for(name, word) for name, word in library.items()]))
    (folder / "set.txt").write_text("\n".join(SET))
    change = np.random.default_rng(0).normal(size=500) + np.repeat([4, -4, 0], [60, 60, 380])
    change[-3:-1] = 0, 9
    table = pd.DataFrame({"gene": names, "log2FoldChange": change, "padj": np.exp(-(change**2))})
    table.to_csv(folder / "deseq.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def found(data):
    return cismo.find(data / "s", data / "set.txt", library=data / "lib", **QUICK)


def test_a_new_motif_joins_its_family_or_stands_alone(found):
    known, new = found.factors.query("q_value <= 0.05").itertuples()
    assert (known.family, known.motif, known.direction) == ("FOS/FOSB/JUND", "FOS", "enriched") and known.new_motif
    assert new.family.startswith("new motif") and new.motif == new.new_motif != known.new_motif and not new.factors
    assert all(row.share > 0.9 and row.control_share < 0.2 for row in (known, new))
    assert len(found.factors) == 10 and found.factors.q_value.is_monotonic_increasing and found.factors.family.is_unique


def test_each_method_has_half_of_the_chance(found, data):
    known = cismo.enrich(data / "s", SET, library=data / "lib").enrichment
    new = cismo.motifs(data / "s", SET, library=data / "lib", **QUICK).motifs.set_index("motif")
    assert found.factors.q_value[0] == pytest.approx(known.p_value[0] * len(known))  # of one side, twice
    assert found.factors.q_value[1] == pytest.approx(2 * new.p_value[found.factors.motif[1]] / 2)  # the second row


def test_the_files_agree_and_load_again(found):
    folder = found.save("out")
    table, targets = pd.read_table(folder / "factors.tsv"), read_gmt(folder / "targets.gmt")
    assert [matrix.id for matrix in read_matrices(folder / "factors.meme")] == table.motif.tolist()
    assert {family: len(genes) for family, genes in targets.items()} == dict(table[["family", "n_targets"]].values[:2])
    assert set(targets[table.family[0]]) == set(SET)
    loaded = cismo.load_result(folder)
    assert (loaded.verdict, loaded.targets) == (found.verdict, targets)
    assert table.family[1] in (loaded.save("again") / "report.html").read_text()


def test_a_whole_table_is_answered_up_and_down(cli, data):
    given = data / "s", "--expression", data / "deseq.csv", "--library", data / "lib", "--n-motifs", "0"
    said = cli("find", *given, "-o", "my out").stdout
    rows = pd.read_table("my out/factors.tsv").query("q_value <= 0.05").set_index("family")
    assert list(rows.direction.items()) == [("FOS/FOSB/JUND", "up"), ("LOW", "down")]
    # JUND has changed, FOSB is in the table, and FOS, whose matrix fits best, is not.
    assert tuple(rows.loc["FOS/FOSB/JUND", ["factors", "changed"]]) == ("JUND,FOSB,FOS", "JUND (up)")
    _, *following = shlex.split(said.splitlines()[-1])
    cli(*following, "--restarts", "1", "--generations", "2", "--folds", "0", "--no-report")
    assert Path("my out-modules/model.json").exists()


def test_a_clusters_markers_are_those_that_go_up(cli, data):
    rows = [(f"g{n}", cluster, 1 if n // 60 == cluster else -1) for cluster in (0, 1) for n in range(120)]
    pd.DataFrame(rows, columns=["gene", "cluster", "avg_log2FC"]).to_csv("markers.csv", index=False)
    given = "--genes", "markers.csv", "--by", "cluster", "--library", data / "lib", "--n-motifs", "0", "--summary-only"
    said = cli("find", data / "s", *given, "-o", "out").stdout
    assert pd.read_table("out/summary.tsv").family.tolist() == ["FOS/FOSB/JUND", "LOW"]
    assert "share (shared.tsv): nothing" in said and "LOW" in said.partition("(contrast.tsv)")[2]


def test_nothing_is_found_in_other_genes(data):
    result = cismo.find(data / "s", [f"g{n}" for n in range(200, 260)], library=data / "lib", **QUICK)
    assert result.verdict.startswith("No family") and len(result.factors) == 10
    assert not (result.save("out") / "targets.gmt").read_text()


def test_a_ranking_too_short_to_search_still_gets_the_known_matrices(data, caplog):
    values = {f"g{n}": n for n in range(40, 80)}
    assert cismo.find(data / "s", expression=values, library=data / "lib").factors.family[0] in ("LOW", "FOS/FOSB/JUND")
    assert "New motifs are not sought" in caplog.text


def test_peaks_get_centring_and_spacing(data):
    rng = random.Random(1)
    peaks = {f"p{n}": dna(rng, 50) + KNOWN + dna(rng, 5) + LOW + dna(rng, 50) for n in range(80)}
    result = cismo.find(peaks, library=data / "lib", n_motifs=0)
    assert (result.factors.centre_p_value[:2] < 1e-10).all()
    assert result.spacing.q_value[0] < 1e-10 and {result.spacing["first"][0], result.spacing.second[0]} == {
        "FOS",
        "LOW",
    }


def test_peaks_of_a_genome_print_their_spacing_and_commands_that_run(cli, data):
    rng = random.Random(1)
    stretches = (dna(rng, 400) + KNOWN + dna(rng, 5) + LOW + dna(rng, 77) for _ in range(80))
    Path("my genome.fa").write_text(f">chr1\n{''.join(stretches)}\n")
    Path("peaks.bed").write_text("".join(f"chr1\t{500 * n + 350}\t{500 * n + 473}\n" for n in range(80)))
    given = "--regions", "peaks.bed", "--genome", "my genome.fa", "--repeats", "none", "--library", data / "lib"
    said = cli("find", *given, "--n-motifs", "0", "-o", "out").stdout
    assert "their centres 14 bp apart" in said
    build, modules = (shlex.split(line)[1:] for line in said.splitlines()[-2:])
    assert shlex.join(build) == "build --genome 'my genome.fa' --regions peaks.bed --repeats none -o out.zarr"
    cli(*build)
    cli(*modules, "--restarts", "1", "--generations", "2", "--folds", "0", "--no-report")
    assert Path("out-modules/model.json").exists()


def test_a_config_hands_the_matrices_on(data):
    steps = f'[find]\nlibrary = "{data}/lib"\nn_motifs = 0\n[scan]\ncutoff = 0.99'
    Path("c.toml").write_text(f'input = "{data}/s"\ngenes = "{data}/set.txt"\noutput = "out"\n{steps}')
    cismo.run("c.toml")
    assert set(pd.read_table("out/scan/matrices.tsv").motif) == {"FOS"}


@pytest.mark.parametrize(
    ("name", "library"),
    [("YAL{:03}W", "jaspar:fungi"), ("AT1G{:05}", "jaspar:plants"), ("p{}", "jaspar")],
)
def test_the_default_library_suits_the_genes(name, library):
    rng = random.Random(2)
    texts = {name.format(n): dna(rng, 60) for n in range(30)}
    assert cismo.enrich(texts, list(texts)[:5]).run["parameters"]["library"] == library


def test_dna_without_cpg_is_taken_for_a_vertebrates():
    rng = random.Random(3)
    texts = {f"p{n}": dna(rng, 60).replace("CG", "GG") for n in range(30)}
    assert cismo.enrich(texts, list(texts)[:5]).run["parameters"]["library"] == "jaspar:vertebrates"
