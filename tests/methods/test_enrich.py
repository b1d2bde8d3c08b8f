import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cismo
from cismo.io.motifs import WRITERS, library_files, read_matrices
from cismo.io.resident import resident
from cismo.methods.enrich import reference, scores
from tests.support.data import dna, fasta, matrix_for, planted, read_tsv, upstream_maf

UP, DOWN, LIKE_UP = "TGACTCATC", "GTAAACAAG", "TGACTCAGC"
HIGH, LOW = [f"g{n}" for n in range(40)], [f"g{n}" for n in range(40, 80)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """600 promoters, of which HIGH have the word UP and LOW the word DOWN, and a table in which they are so."""
    folder, rng = tmp_path_factory.mktemp("enrich"), random.Random(0)
    texts = [planted(rng, UP if n < 40 else DOWN, 191) if n < 80 else dna(rng, 200) for n in range(600)]
    cismo.build(folder / "s", fasta={f"g{n}": text for n, text in enumerate(texts)}, chunk_bases=20_000)
    words = {"up": UP, "down": DOWN, "like_up": LIKE_UP} | {f"other{n}": dna(rng, 8) for n in range(17)}
    (folder / "lib").write_text(WRITERS["jaspar"]([matrix_for(name, word) for name, word in words.items()]))
    values = np.random.default_rng(0).normal(size=(600, 2)) + np.repeat(
        [[3, 0], [-3, 0], [0, 0]], [40, 40, 520], axis=0
    )
    table = pd.DataFrame(values, pd.Index([f"g{n}" for n in range(600)], name="gene"), ["treated", "mock"])
    table.assign(flat=1.5).to_csv(folder / "values.csv")
    return folder


@pytest.fixture
def enrich(data):
    return lambda *genes, **options: cismo.enrich(data / "s", *genes, **{"library": data / "lib"} | options)


def test_a_set_finds_its_factor_and_marks_the_relative(enrich):
    result = enrich(HIGH)
    table = result.enrichment.set_index("motif")
    assert table.index[table.q_value <= 0.05].tolist() == ["up", "like_up"]
    assert table.family["up"] == table.family["like_up"] == table.echo_of["like_up"] and not table.echo_of["up"]
    assert (table.n_genes["up"], table.n_tested["up"]) == (40, 40) and table.control_share["up"] < 0.1 < 2 < table.fold[
        "up"
    ]
    assert set(result.sites.query("motif == 'up'").region) == set(HIGH)
    assert result.verdict.startswith("Enriched: one family")
    assert (table.z < 0).is_monotonic_increasing and table.q_value[table.z >= 0].is_monotonic_increasing


def test_a_site_that_fits_both_strands_is_listed_once():
    rng = random.Random(1)
    texts = {f"g{n}": planted(rng, "ATGACGTCAT", 90) if n < 40 else dna(rng, 100) for n in range(300)}
    sites = cismo.enrich(texts, HIGH, library=[matrix_for("ap1", "TGACGTCAT")]).sites
    assert sorted(sites.query("score == 1").region) == sorted(HIGH)


def test_depletion(enrich):
    result = enrich([f"g{n}" for n in range(40, 400)], control_genes=[*HIGH, *(f"g{n}" for n in range(400, 500))])
    row = result.enrichment.query("z < 0").iloc[0]
    assert (row.motif, row.q_value < 1e-6, row.fold < 1, row.share < row.control_share) == ("up", True, True, True)
    assert "Depleted: one family" in result.verdict and "up" not in set(result.sites.motif)


def test_control_genes_are_the_universe(data):
    rng = random.Random(1)
    texts = {f"g{n}": planted(rng, UP, 191) if n < 150 else dna(rng, 200) for n in range(600)}
    assert cismo.enrich(texts, HIGH, library=data / "lib").is_significant
    assert not cismo.enrich(texts, HIGH, control_genes=list(texts)[:150], library=data / "lib").is_significant


def test_a_ranking_has_a_factor_at_each_end(enrich, data):
    result = enrich(expression=data / "values.csv", column="treated")
    assert [[row["motif"] for row in result.findings(sign)] for sign in (1, -1)] == [["up"], ["down"]]
    regions = result.sites.groupby("motif").region.agg(set)
    assert len(regions["up"] & set(HIGH)) > 30 and len(regions["down"] & set(LOW)) > 30 and not regions["up"] & set(LOW)
    values = pd.read_csv(data / "values.csv", index_col=0).treated
    pd.testing.assert_frame_equal(enrich(expression=np.exp(values)).enrichment, result.enrichment)  # only ranks count
    assert not enrich(expression=data / "values.csv", column="mock").is_significant


def test_each_column(cli, data, enrich):
    command = "enrich", data / "s", "--expression", data / "values.csv", "--library", data / "lib", "--each-column"
    with pytest.raises(AssertionError, match="1 of 3 tasks failed: flat"):
        cli(*command, "-o", "out")
    assert "constant" in read_tsv(Path("out/summary.tsv"))[2]["error"]
    activity = pd.read_table("out/activity.tsv", index_col=0)
    assert activity.columns.tolist() == ["name", "family", "treated", "mock"]
    alone = enrich(expression=data / "values.csv", column="treated").enrichment.set_index("motif").z
    np.testing.assert_allclose(activity.treated, alone[activity.index], atol=1e-9)
    assert Path("out/treated/report.html").exists() and Path("out/figures/activity.svg").exists()


def test_each_column_names_an_empty_one(data, enrich, caplog):
    values = pd.read_csv(data / "values.csv").assign(flat=np.nan)
    enrich(expression=values, each_column=True, summary_only=True)
    assert "columns without values are left out: flat" in caplog.text


MARKERS = pd.DataFrame({"p_val": np.linspace(1e-9, 1e-3, 80), "cluster": [0] * 40 + ["T/NK"] * 40, "gene": HIGH + LOW})


def test_clusters_are_the_same_by_every_route(cli, data, enrich, write):
    given = "--genes", write("m.csv", MARKERS.to_csv(index=False)), "--library", data / "lib", "--by", "cluster"
    cli("enrich", data / "s", *given, "--top", 30, "-o", "folders")
    cli("enrich", data / "s", *given, "--top", 30, "--summary-only", "-o", "summary")
    steps = f'input = "{data}/s"\ngenes = "m.csv"\nby = "cluster"\ntop = 30\n[enrich]\nlibrary = "{data}/lib"'
    cli("run", write("c.toml", steps), "-o", "config")
    in_memory = enrich(MARKERS, by="cluster", top=30)
    in_memory.save("python")
    enrich({0: HIGH[:30], "T/NK": LOW[:30]}, summary_only=True).save("dict")
    for name in ("activity.tsv", "summary.tsv"):
        assert (
            len({Path(folder, name).read_text() for folder in ("folders", "summary", "config", "python", "dict")}) == 1
        )
    assert in_memory.summary.best.str.split().str[0].tolist() == ["up", "down"]
    assert Path("python/T_NK/enrichment.tsv").read_text() == Path("folders/T_NK/enrichment.tsv").read_text()
    assert not Path("summary/0").exists()
    pd.testing.assert_frame_equal(
        cismo.load_result("summary").activity, in_memory.activity, check_dtype=False, atol=1e-4
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"genes": MARKERS, "by": "p_val"}, "needs a column of clusters"),
        ({"genes": MARKERS.assign(p_val=0.7), "by": "cluster"}, "looks like a table of all genes"),
        ({"genes": HIGH, "summary_only": True}, "`summary_only` has no effect"),
        ({"genes": HIGH, "each_column": True}, "`each_column` has no effect"),
        ({"expression": {f"Mouse{n}": n for n in range(50)}}, "Check the spelling and species"),
        ({"expression": {"g1": 1, "g2": 2, "g3": 5}}, "A ranking needs 10 genes"),
        ({"expression": dict.fromkeys(HIGH, 2)}, "constant"),
        ({"expression": dict.fromkeys(HIGH, np.nan)}, "No row of the ranking has a name and a finite value"),
        ({"expression": MARKERS[["gene"]]}, "but no values"),
        ({"expression": MARKERS.assign(gene=HIGH * 2)}, "values for each cluster, which make no one ranking"),
        ({"genes": dict.fromkeys(HIGH, 2.5)}, "`genes` must be .* not dict"),
        ({"genes": [HIGH, LOW]}, "`genes` must be .* a dict of such lists"),
        ({"genes": HIGH, "library": "jaspar:fungi:CBF11"}, "Did you mean CBF1"),
    ],
)
def test_mistakes(enrich, options, cause):
    with pytest.raises(cismo.CismoError, match=cause):
        enrich(**options)


def test_infinite_values_are_the_ends_of_a_ranking_and_missing_ones_are_left_out(enrich, data):
    values = pd.read_csv(data / "values.csv", index_col=0).mock.astype("Float64")
    values[HIGH], values[LOW], values["g100"] = np.inf, -np.inf, pd.NA
    by_cluster = enrich(expression=values.to_frame().assign(cluster="a"), by="cluster").results["a"]
    for result in (enrich(expression=values), enrich(expression=values.to_dict()), by_cluster):
        assert [result.findings(sign)[0]["motif"] for sign in (1, -1)] == ["up", "down"]
        assert result.headline()["regions"] == 599


def test_the_terminal_shows_a_finding_at_the_low_end(cli, data, write):
    values = write("v.tsv", "".join(f"g{n}\t{n % 7 - 9 * (n < 40)}\n" for n in range(600)))
    given = "--expression", values, "--library", data / "lib", "--library", "jaspar:diatoms", "--no-report"
    assert " up " in cli("enrich", data / "s", *given, "--library", "jaspar:nematodes", "-o", "out").stdout


def test_markers_of_both_directions_are_pointed_out(enrich, caplog):
    markers = MARKERS.assign(avg_log2FC=[1] * 70 + [-1] * 10)
    enrich(markers, by="cluster", where="avg_log2FC > 0", summary_only=True)
    assert "mixed" not in caplog.text
    enrich(markers, by="cluster", summary_only=True)
    assert "genes are mixed in T/NK;" in caplog.text


def test_a_batch_loads_with_its_sets_and_says_what_its_folder_holds(cli, data, write):
    sets = write("s.gmt", "".join("\t".join([name, "", *own]) + "\n" for name, own in (("a", HIGH), ("b", LOW))))
    command = "enrich", data / "s", "--genes", sets, "--library", data / "lib", "--no-report"
    cli(*command, "-o", "folders")
    cli(*command, "--summary-only", "-o", "summary")
    cismo.load_result("folders").save("copy", report=False)
    loaded = cismo.load_result("copy").results
    assert {name: result.findings(1)[0]["motif"] for name, result in loaded.items()} == {"a": "up", "b": "down"}
    assert not cismo.load_result("summary").results
    cli.refuses("`cismo enrich` with a folder for each set", *command, "--summary-only", "-o", "folders")
    cli.refuses("`cismo enrich` from --summary-only", *command, "-o", "summary")


def test_a_config_for_a_summary_fails_if_a_set_does(cli, data, write):
    config = f'input = "{data}/s"\nlibrary = "{data}/lib"\nexpression = "{data}/values.csv"\nreport = false\n'
    config += "[enrich]\neach_column = true\nsummary_only = true"
    with pytest.raises(AssertionError, match="1 of 3 tasks failed"):
        cli("run", write("c.toml", config), "-o", "out")
    assert [row["status"] for row in read_tsv(Path("out/summary.tsv"))] == ["done", "done", "failed"]


def test_peaks_rank_by_their_score(tmp_path, write, data):
    rng = random.Random(2)
    genome = write(
        "g.fa", fasta([("chr1", "".join(planted(rng, UP, 91) if n < 30 else dna(rng, 100) for n in range(200)))])
    )
    peaks = write(
        "p.narrowPeak", "".join(f"chr1\t{100 * n}\t{100 * n + 100}\t.\t0\t.\t{200 - n}\t1\t1\t50\n" for n in range(200))
    )
    store = cismo.build(tmp_path / "s", genome=genome, regions=peaks)
    of_file, of_store = (cismo.enrich(store, expression=own, library=data / "lib") for own in (peaks, tmp_path / "s"))
    assert of_file.findings(1)[0]["motif"] == "up" and "centre_p_value" in of_file.enrichment
    pd.testing.assert_frame_equal(of_file.enrichment, of_store.enrichment)
    alike = write(
        "alike.bed", "".join(f"chr1\t{100 * n}\t{100 * n + 100}\tp{n % 100}\t{200 - n}\n" for n in range(200))
    )
    pd.testing.assert_frame_equal(
        cismo.enrich(store, expression=alike, library=data / "lib").enrichment, of_file.enrichment
    )


def test_the_cache_the_batch_and_the_chunks_change_nothing(data, tmp_path, monkeypatch):
    def run(store, genes=HIGH[:5], **options):
        resident.clear()
        return cismo.enrich(store, genes, library=data / "lib", **options)

    monkeypatch.setattr(reference, "FEWEST_REGIONS", 128)
    monkeypatch.setattr(reference, "FEWEST_BASES", 1000)
    store = shutil.copytree(data / "s", tmp_path / "s", ignore=shutil.ignore_patterns("cache"))
    expected = run(store)
    assert not (store / "cache").exists() and expected.run["control"]["regions"] <= 128
    cismo.background(store, library=data / "lib")
    monkeypatch.setattr(scores, "ROWS_AT_ONCE", 3)
    one_part = cismo.export(store, tmp_path / "all.fa")
    with monkeypatch.context() as patch:
        patch.setattr("cismo.engine.affinity.odds.OddsSummer.odds", lambda *_: pytest.fail("the table is kept"))
        assert run(store).enrichment.equals(expected.enrichment)
    assert run(one_part).enrichment.equals(expected.enrichment)
    sets = {"low": LOW, "few": HIGH[:5], "many": [f"g{n}" for n in range(300)]} | {f"s{n}": LOW[n:] for n in range(9)}
    assert run(store, sets, threads=1).results["few"].enrichment.equals(expected.enrichment)


def test_the_device_changes_nothing(data, gpu, monkeypatch, tmp_path):
    def run(device):
        monkeypatch.setenv("CISMO_CACHE_DIR", str(tmp_path / device))
        resident.clear()
        result = cismo.enrich(texts, HIGH[:8], library=data / "lib", device=device)
        return result.enrichment.to_csv(), result.sites.to_csv()

    rng = random.Random(3)
    texts = {f"g{n}": planted(rng, UP, 31) if n < 8 else dna(rng, 40) for n in range(60)}
    assert run("cpu") == run("gpu")


def test_composition_alone_is_no_finding():
    rng = np.random.default_rng(4)
    shares, lengths = rng.uniform(0.3, 0.7, 1500), rng.integers(100, 400, 1500)
    texts = {
        f"g{n}": "".join(rng.choice(list("ACGT"), length, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2))
        for n, (gc, length) in enumerate(zip(shares, lengths, strict=True))
    }
    source, names = cismo.load(texts), np.array(list(texts))
    for trait in (shares, lengths):
        assert not cismo.enrich(source, names[np.argsort(trait)[-300:]], library="jaspar:fungi").is_significant
        assert not cismo.enrich(
            source, expression=dict(zip(names, trait, strict=True)), library="jaspar:fungi"
        ).is_significant


def test_paralogues_count_once(data):
    rng = random.Random(5)
    ancestor = planted(rng, UP, 291)
    copies = [ancestor[:n] + dna(rng, 5) + ancestor[n + 5 :] for n in range(0, 80, 10)]
    texts = {f"g{n}": text for n, text in enumerate(copies + [dna(rng, 300) for _ in range(600)])}
    result = cismo.enrich(texts, HIGH[:14], library=data / "lib")
    assert result.enrichment.n_tested[0] == 7 and not result.is_significant


def test_a_tiny_store_says_that_it_cannot_adjust(data):
    rng = random.Random(6)
    result = cismo.enrich({f"g{n}": dna(rng, 200) for n in range(16)}, HIGH[:4], library=data / "lib")
    assert "too few to allow for" in result.run["control"]["description"] and not result.is_significant
    assert result.enrichment.p_value.between(0.001, 1).all()


def test_a_control_of_another_length_still_shows_the_factor(data):
    rng = random.Random(7)
    own, control = ({f"p{n}": planted(rng, UP, 120) for n in range(50)}, {f"c{n}": dna(rng, 50) for n in range(900)})
    assert [row["motif"] for row in cismo.enrich(own, control=control, library=data / "lib").findings(1)] == ["up"]


def test_conserved_sites_count_for_more(tmp_path, write, data):
    """Every promoter has the word, and only the set keeps it in the other species."""
    rng, blocks = random.Random(8), {}
    for n in range(200):
        text = dna(rng, 100) + UP + dna(rng, 100)
        others = [dna(rng, 100) + (UP if n < 20 else dna(rng, 9)) + dna(rng, 100) for _ in range(2)]
        blocks[f"g{n}"] = {"": text, "mouse": others[0], "dog": others[1]}
    store = cismo.build(tmp_path / "s", maf=write("a.maf", upstream_maf(blocks)))
    auto, plain = (cismo.enrich(store, HIGH[:20], library=data / "lib", mask=mask) for mask in ("auto", "repeats"))
    assert auto.findings(1)[0]["motif"] in ("up", "like_up") and not plain.is_significant
    assert auto.sites.query("start == 100").conservation.min() == 1


def test_the_table_as_a_dataframe(data):
    table = cismo.affinities(data / "s", library=f"{data}/lib:UP,down")
    assert (table.shape, table.columns.tolist(), table.index[0]) == ((600, 2), ["up", "down"], "g0")
    assert table.up[HIGH].min() > table.up.median() + 3 and table.attrs["genes"]["g7"] == "g7"
    assert cismo.affinities(data / "s", LOW, library=f"{data}/lib:down").equals(table.loc[LOW, ["down"]])
    adjusted = cismo.affinities(data / "s", library=data / "lib", adjusted=True)
    np.testing.assert_allclose([adjusted.mean(), adjusted.std()], [[0] * 20, [1] * 20], atol=0.05)


def test_two_factors_of_one_set_are_two_findings(data):
    rng = random.Random(9)
    texts = {f"g{n}": planted(rng, UP, 91) + planted(rng, DOWN, 91) if n < 60 else dna(rng, 200) for n in range(200)}
    result = cismo.enrich(texts, list(texts)[:60], library=data / "lib")
    assert {row["motif"] for row in result.findings(1)} == {"up", "down"}


def test_one_gene_is_no_rarer_than_one_in_all(data):
    rng = random.Random(10)
    texts = {f"g{n}": dna(rng, 200) for n in range(1, 300)} | {"g0": "".join(planted(rng, UP, 31) for _ in range(5))}
    assert cismo.enrich(texts, ["g0"], library=data / "lib").enrichment.p_value[0] > 1.9 / 300


def test_the_sites_of_one_factor_deplete_no_other():
    rng = random.Random(11)
    texts = {
        f"g{n}": dna(rng, 100) + ("ACGCGTAA" * 2 if n < 250 else dna(rng, 16)) + dna(rng, 100) for n in range(2000)
    }
    table = cismo.enrich(texts, list(texts)[:250], library="jaspar:fungi").enrichment
    assert table.z.max() > 15 and table.z.min() > -4


@pytest.mark.parametrize("size", [60, 1500])
def test_planted_factors_are_the_only_findings_at_any_size(size):
    """Sites are drawn from the matrices, so that some are weak, and many other matrices match a part of them."""
    rng, known = random.Random(size), {m.name: m for m in read_matrices(*library_files("jaspar:fungi"))}
    shares = {"REB1": 0.8, "RAP1": 0.8, "MCM1": 0.8, "UME6": 4 / size**0.5}

    def site(name):
        return "".join(rng.choices("ACGT", column)[0] for column in known[name].frequencies)

    def promoter(is_target):
        parts = (site(name) if is_target and rng.random() < share else "" for name, share in shares.items())
        return "".join((dna(rng, rng.randrange(20)) + part + dna(rng, 50))[:50] for part in parts)

    texts = {f"g{n}": promoter(n < size) for n in range(3000)}
    result = cismo.enrich(texts, list(texts)[:size], library="jaspar:fungi")
    family = result.enrichment.set_index("name").family
    assert {row["family"] for row in result.findings(1)} == set(family[list(shares)]) and not result.findings(-1)
    assert result.enrichment.query("q_value <= 0.05").family.nunique() > len(shares)


@pytest.mark.parametrize(("every", "n_kb", "is_found"), [(30, 1, False), (30, 8, False), (10, 8, True)])
def test_a_rare_old_repeat_is_no_finding_against_shuffles_in_regions_of_any_length(every, n_kb, is_found):
    rng = random.Random(3)
    kilobases = [planted(rng, UP, 991) if n % every == 0 else dna(rng, 1000) for n in range(100 * n_kb)]
    texts = {f"g{n}": "".join(rng.sample(kilobases[n * n_kb : (n + 1) * n_kb], n_kb)) for n in range(100)}
    assert cismo.enrich(texts, library=[matrix_for("up", UP)]).is_significant == is_found


def test_no_z_is_clipped_to_zero():
    rng = random.Random(12)
    texts = {f"g{n}": dna(rng, 200, "ACGT" + "GC" * (n < 100 or n % 3 == 0)) for n in range(600)}
    against_others, against_shuffles = (
        cismo.enrich(texts, genes, library="jaspar:fungi") for genes in (list(texts)[:100], None)
    )
    assert (against_others.enrichment.z == 0).sum() <= 1 >= (against_shuffles.enrichment.z == 0).sum()


def test_positions_are_weighted_from_the_start_of_the_gene(data):
    """Every promoter has the word, and only the set has it before the start."""
    rng = random.Random(13)
    texts = {f"g{n}": dna(rng, 200 if n < 40 else 700) + UP + dna(rng, 700 if n < 40 else 200) for n in range(400)}
    from_start, from_end = (
        cismo.enrich(texts, HIGH, library=f"{data}/lib:up", downstream=inside).enrichment.z[0] for inside in (500, None)
    )
    assert from_start > 4 and from_end < -4


def test_a_real_factor_in_the_family_of_an_echo_is_a_finding():
    """The matrix `between` resembles the weak factor, and owes its lead to the sites of the strong one."""
    rng, strong, weak = random.Random(14), "CCGGTCGTGACT", "TGACTCATCG"
    library = [matrix_for("strong", strong), matrix_for("between", "GTGACTCAT"), matrix_for("weak", weak)]
    words = [(strong + "CAT" * (n % 3 == 0), weak * (n % 10 == 1)) if n < 300 else ("", "") for n in range(2000)]
    texts = {f"g{n}": "".join((dna(rng, 30) + word + dna(rng, 70))[:100] for word in words[n]) for n in range(2000)}
    table = cismo.enrich(texts, list(texts)[:300], library=library).enrichment.set_index("motif")
    assert table.z["between"] > table.z["weak"] and table.family["between"] == table.family["weak"]
    assert not table.echo_of["weak"] and not table.echo_of["strong"] and table.echo_of["between"]


def test_enrich_finds_the_planted_matrix_and_no_other(among_random_genes):
    rng = random.Random(3)
    library = [matrix_for("ap1", "TGACTCAT"), *(matrix_for(f"x{n}", dna(rng, 9)) for n in range(60))]
    result = cismo.enrich(*among_random_genes([planted(rng, "TGACTCAT") for _ in range(20)]), library=library)
    table = result.enrichment
    assert table.motif[table.q_value <= 0.05].tolist() == ["ap1"]
    assert table.n_genes[0] == result.sites.region.nunique() == 20


@pytest.mark.parametrize(("length", "n_controls"), [(100, 2000), (1500, 100)])
def test_a_control_of_another_length_enriches_nothing(write, length, n_controls):
    rng = random.Random(5)
    own, control = (
        fasta((f"{name}{n}", dna(rng, size)) for n in range(count))
        for name, size, count in (("g", 500, 100), ("c", length, n_controls))
    )
    result = cismo.enrich(write("a.fa", own), control=write("c.fa", control), library="jaspar:fungi")
    assert result.enrichment.q_value.min() > 0.001
    assert result.run["control"]["mean_length"] == 500


def test_a_weak_factor_survives_where_erasing_the_others_costs_precision():
    """Half of the input is the set, so the erased length alone nearly tells it from the rest."""
    rng, words = random.Random(15), {"a": "TTACCCGGA", "b": "TGTAAACAA", "c": "ACGCGTAAT", "weak": "TGACTCAT"}

    def promoter(n):
        present = [word * (n < (30 if name == "weak" else 300)) for name, word in words.items()]
        return "".join((dna(rng, 10) + word + dna(rng, 40))[:50] for word in present)

    texts = {f"g{n}": promoter(n) for n in range(600)}
    result = cismo.enrich(texts, list(texts)[:300], library=[matrix_for(*pair) for pair in words.items()])
    assert {row["motif"] for row in result.findings(1)} == set(words)


@pytest.mark.parametrize("command", ["enrich", "find"])
def test_what_clusters_share_is_told_from_what_sets_one_apart(data, command):
    rng, sets = random.Random(16), {f"c{k}": [f"g{n}" for n in range(50 * k, 50 * k + 50)] for k in range(3)}
    words = [(UP * (n < 150), DOWN * (n < 50)) for n in range(600)]
    texts = {f"g{n}": "".join((dna(rng, 20) + word + dna(rng, 50))[:60] for word in words[n]) for n in range(600)}
    quick = {"n_motifs": 0} if command == "find" else {}
    batch = getattr(cismo, command)(texts, sets, library=data / "lib", summary_only=True, **quick)
    contrast, shared = batch.frame("contrast").set_index("motif"), batch.frame("shared").query("q_value <= 0.05")
    assert contrast.index[0] == "down" and contrast.c0["down"] > 5 > 2.5 > contrast.loc["up", list(sets)].abs().max()
    assert (shared.motif[0], shared.n_sets[0]) == ("up", 3) and "down" not in set(shared.motif)


def test_an_almost_wholly_masked_set_is_refused(data):
    rng = random.Random(17)
    texts = {f"g{n}": dna(rng, 10) + (dna(rng, 290).lower() if n < 40 else dna(rng, 290)) for n in range(200)}
    with pytest.raises(cismo.CismoError, match=r"Only 3.3% of the set's DNA"):
        cismo.enrich(texts, HIGH, library=data / "lib")
    assert not cismo.enrich(texts, HIGH, library=data / "lib", mask="none").is_significant


def test_worn_repeats_beside_masked_ones_are_no_finding():
    rng = random.Random(18)

    def promoter(n_tracts):
        return "".join(dna(rng, 20) + "A" * 20 + "CAAAAAGAAA" for _ in range(n_tracts)) + dna(rng, 300)

    n_tracts = {f"g{n}": rng.randrange(4) for n in range(1500)}
    texts = {name: promoter(count) for name, count in n_tracts.items()}
    rich = sorted(texts, key=lambda name: n_tracts[name] + rng.gauss(0, 1))[-300:]
    assert not cismo.enrich(texts, rich, library=[matrix_for("worn", "AAAAAGAAA")]).is_significant
