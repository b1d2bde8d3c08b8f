import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import cismo
from cismo.engine.dna import Sequences
from cismo.engine.modules import trust
from cismo.engine.modules.index import SiteIndex
from cismo.io.motifs import WRITERS
from cismo.io.resident import resident
from cismo.methods.modules import runs
from cismo.methods.modules.validation import Composition
from cismo.options.modules import ModulesOptions
from tests.support.data import dna, fasta, read_tsv
from tests.support.modules import LIBRARY, WORDS, promoters_with_a_pair

QUICK = {"population": 40, "generations": 30, "restarts": 2, "folds": 3}
QUICK_OPTIONS = [text for name, value in QUICK.items() for text in (f"--{name}", value)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Forty promoters with ap1 10 to 14 bases before mef, among others that have both far apart."""
    folder, texts = tmp_path_factory.mktemp("modules"), promoters_with_a_pair(40, 120)
    (folder / "a.fa").write_text(fasta((f"g{n}", text) for n, text in enumerate(texts)))
    (folder / "set.txt").write_text("\n".join(f"g{n}" for n in range(40)))
    (folder / "lib").write_text(WRITERS["jaspar"](LIBRARY))
    return folder


@pytest.fixture
def search(data):
    return "modules", data / "a.fa", "--library", data / "lib", *QUICK_OPTIONS


@pytest.mark.parametrize("model", [[], ["--paper"]])
def test_finds_a_pair_and_predict_repeats_its_scores(cli, data, search, model):
    cli(*search, *model, "--genes", data / "set.txt", "--generations", 80, "--permutations", 3, "-o", "m")
    model = json.loads(Path("m/model.json").read_text())
    (module,) = model["groups"][0]["modules"]
    assert (sorted(model["matrices"]), module["singles"], len(module["pairs"])) == (["ap1", "mef"], [], 1)
    assert model["heldout_auc"] > 0.95 > 0.7 > model["best_single_heldout_auc"]
    assert model["p_value"] < 1e-6
    assert model["permutation_p_value"] == 0.25
    assert model["notation"] in Path("m/model.txt").read_text()

    cli("predict", data / "a.fa", "--model", "m/model.json", "-o", "p")
    predicted = {row["region"]: row["score"] for row in read_tsv(Path("p/scores.tsv"))}
    assert all(predicted[row["region"]] == row["score"] for row in read_tsv(Path("m/scores.tsv")))
    assert set(list(predicted)[:40]) == {f"g{n}" for n in range(40)}
    behind = {(row["motif"], row["sequence"]) for row in read_tsv(Path("p/sites.tsv")) if row["region"] == "g0"}
    assert behind == {("ap1", WORDS["ap1"]), ("mef", WORDS["mef"])}


def test_the_seed_alone_decides_the_model(data, gpu):
    def run(**options):
        result = cismo.modules(
            data / "a.fa", data / "set.txt", library=data / "lib", modules="1..3", **QUICK, **options
        )
        return str(result.model), result.figures, result.frame("generations").to_csv()

    assert run(device="cpu", threads=1) == run(device="gpu", threads=2) != run(device="cpu", seed=1)


@pytest.mark.parametrize("paper", [False, True])
def test_unrelated_labels_earn_no_trust(data, paper):
    result = cismo.modules(
        data / "a.fa", [f"g{n}" for n in range(0, 160, 3)], library=data / "lib", paper=paper, **QUICK
    )
    assert abs(result.heldout_auc - 0.5) < 0.15
    assert result.p_value > 0.05
    assert "Do not trust" in result.verdict
    assert result.weak_motifs() == set(result.model.matrices)
    assert np.all(np.diff(result.frame("generations").best_fitness) >= 0)


@pytest.mark.parametrize("model", [[], ["--paper"]])
def test_follows_expression(cli, search, write, model):
    rng = random.Random(1)
    table = "gene;logFC\n" + "".join(
        f"g{n};{(n < 40) * 2 + rng.gauss(0, 0.3):.2f}\n".replace(".", ",") for n in range(160)
    )
    cli(
        *search, *model, "--expression", write("e.csv", table + "g7;NA\n"), "--split", 1, "--generations", 80, "-o", "m"
    )
    assert sorted(json.loads(Path("m/model.json").read_text())["matrices"]) == ["ap1", "mef"]


def test_follows_both_ends_of_a_ranking():
    rng, texts, values = random.Random(2), {}, {}
    for n in range(700):
        word, values[f"g{n}"] = {0: (WORDS["ap1"], 3), 1: (WORDS["mef"], -3)}.get(n % 14, ("", 0))
        texts[f"g{n}"], values[f"g{n}"] = (
            dna(rng, 50) + word + dna(rng, 60 - len(word)),
            values[f"g{n}"] + rng.gauss(0, 1),
        )
    result = cismo.modules(texts, expression=values, library=LIBRARY, **QUICK)
    assert {single.matrix: single.impact > 0 for single in result.model.modules[0].singles} == {
        "ap1": True,
        "mef": False,
    }
    assert result.scores["set"].value_counts().to_dict() == {"middle": 600, "A": 50, "B": 50}
    assert result.heldout_auc > 0.85 and result.p_value < 1e-6
    assert "the highest values from the lowest" in result.verdict


def varied_promoters(n):
    """Random DNA, and its length, GC content and masked share as standard scores."""
    rng, texts, traits = np.random.default_rng(0), {}, []
    for k in range(n):
        length, gc, masked = rng.integers(60, 600), rng.uniform(0.3, 0.7), rng.uniform(0, 0.7)
        text = "".join(rng.choice(list("ACGT"), length, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2))
        texts[f"g{k}"] = text[: int(masked * length)].lower() + text[int(masked * length) :]
        traits.append((length, gc, masked))
    return texts, dict(zip(("length", "gc", "masked"), stats.zscore(traits).T, strict=True))


@pytest.mark.parametrize("trait", ["length", "gc", "masked"])
@pytest.mark.parametrize("kind", ["ranking", "paper", "set"])
def test_length_and_composition_are_the_baselines_and_earn_no_trust(trait, kind):
    texts, traits = varied_promoters(1000)
    names, is_high = np.array(list(texts)), traits[trait] > 0.8
    given = {"expression": dict(zip(texts, traits[trait], strict=True)), "paper": kind == "paper"}
    if kind == "set":
        given = {"genes": names[is_high].tolist(), "control_genes": names[~is_high].tolist()}
    result = cismo.modules(texts, library=LIBRARY, **given, **QUICK | {"restarts": 1, "generations": 5})
    assert result.baseline_auc > 0.95 and abs(result.added_auc) < 0.02 and not result.is_significant
    assert f"alone reach a held-out AUC of {result.baseline_auc:.2f}, and the matrices add 0.00" in result.verdict


def test_a_bend_that_no_smooth_term_follows_earns_no_trust():
    """Scores and values both follow one ripple in length."""
    rng = np.random.default_rng(0)
    sequences = Sequences.of(["ACGT" * int(n) for n in rng.integers(20, 200, 3000)])
    composition, ripple = Composition.of(sequences, None), np.sin(sequences.lengths / 25)
    scores, folds = [ripple + rng.normal(0, 3, 3000)] * 3, np.arange(3000) % 3

    def p_value(design):
        return trust.held_out_p_value(scores, folds, ripple > 0, np.arange(3000), design, values=ripple)

    assert p_value(composition.smooth) < 1e-6 and p_value(composition.with_strata()) > 0.05


def test_a_real_site_is_found_beside_a_trend_and_no_term_is_spent_on_that(tmp_path):
    texts, traits = varied_promoters(1000)
    has_site = np.arange(1000) % 5 == 0
    texts = {name: text + WORDS["ap1"] * int(own) for (name, text), own in zip(texts.items(), has_site, strict=True)}
    values = traits["length"] + 1.5 * has_site + np.random.default_rng(1).normal(size=1000)
    result = cismo.modules(texts, expression=dict(zip(texts, values, strict=True)), split=1, library=LIBRARY, **QUICK)
    assert result.model.matrices == ["ap1"]
    assert result.baseline_auc > 0.7 and result.added_auc > 0.03 and result.p_value < 1e-6
    saved = json.loads((result.save(tmp_path / "m", report=False) / "model.json").read_text())
    assert (saved["baseline_auc"], saved["added_auc"]) == (result.baseline_auc, result.headline()["added_auc"])


def test_options_of_the_papers_model_choose_it():
    def options(**given):
        return ModulesOptions("a.fa", library="jaspar", **given).checked()

    assert (options().paper, options().window, options().cutoff) == (False, None, None)
    for given in ({"paper": True}, {"cutoff": "minFN"}, {"count": 2}, {"core_cutoff": 0}, {"weights": [1] * 5}):
        assert (options(**given).paper, options(**given).window, options(**given).cutoff) == (True, 200, "minFN")
    with pytest.raises(cismo.CismoError, match="no effect"):
        options(paper=False, count=2)


def test_the_tasks_of_a_sweep_are_one_population_and_end_as_alone(cli, data, write, monkeypatch, caplog):
    sizes, evolve = [], runs.evolve
    monkeypatch.setattr(
        runs, "evolve", lambda space, own, observe: sizes.append(len(own)) or evolve(space, own, observe)
    )
    write("control.txt", "\n".join(f"g{n}" for n in range(40, 160)))
    config = f"""
        input = "{data / "a.fa"}"
        genes = "{data / "set.txt"}"
        output = "out"
        threads = 1
        [modules]
        library = "{data / "lib"}"
        control_genes = "control.txt"
        generations = 5
        restarts = 1
        folds = 2
        [sweep]
        window = [60, 300]
        population = [10, 25]
        seed = [1, 2]
    """
    cli("run", write("sweep.toml", config), "--no-report")
    assert sizes == [8 * 3]
    assert caplog.text.count("Comparing 40 regions") == 1
    given = {"window": 60, "population": 25, "seed": 2, "generations": 5, "restarts": 1, "folds": 2}
    cismo.modules(data / "a.fa", data / "set.txt", library=data / "lib", control_genes="control.txt", **given).save(
        "alone", report=False
    )
    for name in ("model.json", "scores.tsv", "generations.tsv"):
        assert Path("out/window60_population25_seed2", name).read_text() == Path("alone", name).read_text()


def test_a_lone_fasta_is_compared_with_its_shuffles(data):
    result = cismo.modules(data / "a.fa", library=data / "lib", **QUICK)
    assert "shuffled" in result.run["control"]["description"]
    assert result.heldout_auc > 0.95


def test_the_simulated_singles_are_recovered(tmp_path):
    folder = cismo.simulate(tmp_path / "sim", kind="singles", regions=400, length=300, probability=0.6)
    result = cismo.modules(
        folder / "promoters.fa", folder / "genes.txt", library=folder / "library.jaspar", folds=0, restarts=2
    )
    planted = {row["motif"] for row in read_tsv(folder / "truth.tsv")}
    families = [
        {row.motif, *re.findall(r"MA[\d.]+", row.family)} for row in result.matrices.query("in_model").itertuples()
    ]
    assert [len(family & planted) for family in families] == [1, 1, 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--singles", "4..2"], "MIN at most MAX"),
        (["--singles", "0", "--pairs", "0"], "together allow"),
        (["--singles", "15", "--pairs", "0"], "too few for 15 singles"),
        (["--distance", "300..400", "--window", "200"], "No pair fits"),
        (["--weights", "1,1"], "five numbers"),
        (["--library", "jaspar:dragons"], "dragons"),
        (["--folds", "1"], "--folds"),
    ],
)
def test_impossible_limits(cli, data, search, options, cause):
    cli.refuses(cause, *search, "--genes", data / "set.txt", *options, "-o", "m")


def test_impossible_input(cli, data, search, write):
    genes = "--genes", data / "set.txt"
    cli.refuses("overlap in 2 genes", *search, *genes, "--control-genes", write("c", "g0\ng1\ng50\ng51"), "-o", "m")
    cli.refuses("overlap completely", *search, *genes, "--control-genes", data / "set.txt", "-o", "m")
    cli.refuses("holds no rows", *search, "--genes", write("none", "\n"), "-o", "m")
    cli.refuses("is constant", *search, "--expression", write("e", "g1\t2\ng2\t2\n"), "-o", "m")
    cli.refuses("The set has 0", *search, "--expression", write("e", "g1\t2\ng2\t3\n"), "--split", 9, "-o", "m")
    cli.refuses("holds no matrices", *search, *genes, "--library", write("l", "MEME version 4\n"), "-o", "m")


@pytest.mark.parametrize("paper", [False, True])
def test_sets_share_a_scan_and_end_as_alone(device, paper, monkeypatch):
    scanned, of = [], SiteIndex.of
    monkeypatch.setattr(
        SiteIndex, "of", lambda scanner, dna, **k: scanned.append(len(scanner.widths)) or of(scanner, dna, **k)
    )
    texts = {f"g{n}": text for n, text in enumerate(promoters_with_a_pair(12, 20))}
    sets, control = {"a": list(texts)[:8], "b": list(texts)[11:3:-1]}, list(texts)[12:]
    search = {"population": 6, "generations": 2, "restarts": 1, "folds": 0, "singles": 1, "pairs": 0, "threads": 1}
    given = search | {"library": LIBRARY[:5], "control_genes": control, "paper": paper, "device": device.name}
    store = cismo.load(texts)
    together = cismo.modules(store, sets, **given)
    assert scanned.count(5) == 1
    resident.clear()
    for name, genes in sets.items():
        assert together.results[name].scores.equals(cismo.modules(store, genes, **given).scores)
