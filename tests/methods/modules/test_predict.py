import json
import random
from pathlib import Path

import numpy as np
import pytest

import cismo
from cismo.engine.modules.model import Module, Placement
from cismo.engine.modules.trust import chance_shares
from cismo.io.model_file import read_model
from tests.naive import affinity_model as naive
from tests.support.data import dna, fasta, read_tsv
from tests.support.modules import LIBRARY, WORDS, promoters_with_a_pair
from tests.support.paths import FIXTURES

FORMAT_2 = FIXTURES / "model-2.json"
FORMAT_3 = FORMAT_2.with_name("model-3.json")


def promoters(seed, n_with, n):
    """The first have ap1 twice."""
    rng = random.Random(seed)
    words = [WORDS["ap1"] if number < n_with else "" for number in range(n)]
    return {f"g{k}": (dna(rng, 30) + word + dna(rng, 150) + word + dna(rng, 120))[:300] for k, word in enumerate(words)}


@pytest.fixture(scope="module", params=[False, True], ids=["affinity", "paper"])
def model(request):
    genes, control = [f"g{n}" for n in range(40)], [f"g{n}" for n in range(100, 250)]
    quick = {"restarts": 1, "folds": 0, "population": 40, "generations": 20, "paper": request.param}
    return cismo.modules(promoters(0, 100, 600), genes, control_genes=control, library=LIBRARY, **quick)


def test_marks_what_the_model_was_fitted_to_and_finds_the_other_targets(model):
    texts = promoters(0, 100, 600)
    prediction = cismo.predict(texts, model, fdr=0.1)
    scores = prediction.scores.set_index("gene").loc[list(texts)]
    assert scores.fitted.tolist() == ["set"] * 40 + ["no"] * 60 + ["control"] * 150 + ["no"] * 350
    assert scores.call[:100].all() and scores.call[100:].sum() <= 12
    assert scores.call.equals(scores.q_value <= 0.1)
    assert prediction.scores.q_value.is_monotonic_increasing
    assert "also calls 40 of the set" in prediction.verdict
    new = prediction.scores.query("call and fitted != 'set'").gene
    assert f"{len(new)} new candidates" in prediction.verdict and f": {new.iloc[0]}, " in prediction.verdict
    assert "not validated" in prediction.verdict


def test_calls_by_false_discovery_rate_unless_asked_for_the_threshold(model):
    texts = promoters(2, 30, 1500)
    usual, by_threshold = (cismo.predict(texts, model, model_threshold=flag) for flag in (False, True))
    assert usual.scores.call.equals(usual.scores.q_value <= 0.2)
    is_target = usual.scores.query("call").gene.str[1:].astype(int) < 30
    assert is_target.sum() == 30 and is_target.mean() > 0.6
    assert "at a false discovery rate of 20%" in usual.verdict
    assert by_threshold.scores.call.equals(by_threshold.scores.score >= model.saved.threshold)
    with pytest.raises(cismo.CismoError, match="no effect"):
        cismo.predict(texts, model, model_threshold=True, fdr=0.1)


def test_a_model_of_random_genes_calls_nothing_though_its_sites_outdo_shuffles():
    texts = promoters(5, 150, 400)
    genes = random.Random(0).sample(list(texts), 60)
    found = cismo.modules(texts, genes, library=LIBRARY[:1], restarts=1, population=20, generations=3)
    assert not found.is_significant
    assert not cismo.predict(texts, found).scores.call.any()


def test_knows_a_promoter_that_was_cut_otherwise_but_not_a_reused_name(model):
    longer = {name: "ACGGT" * 9 + text for name, text in promoters(0, 100, 40).items()}
    assert np.mean(cismo.predict(longer, model).scores.fitted == "set") > 0.6
    assert set(cismo.predict(promoters(1, 100, 200), model).scores.fitted) == {"no"}


def test_the_estimate_follows_the_true_share_of_false_calls(model):
    scores = cismo.predict(promoters(2, 100, 1500), model).scores
    is_false = scores.gene.str[1:].astype(int) >= 100
    for level in (0.3, 0.6):
        listed = scores.q_value <= level
        assert -0.05 < scores.q_value[listed].max() - is_false[listed].mean() < 0.2
    assert cismo.predict(promoters(3, 0, 1500), model, fdr=0.2).scores.call.sum() <= 2


def test_the_own_set_gets_no_q_values_from_itself_nor_from_a_stray_gene(model):
    own = promoters(0, 100, 40)
    alone = cismo.predict(own, model)
    assert alone.scores.q_value.isna().all()
    assert alone.scores.call.equals(alone.scores.score >= model.saved.threshold)
    assert "called at the model's threshold" in alone.verdict
    with pytest.raises(cismo.CismoError, match="needs other regions"):
        cismo.predict(own, model, fdr=0.1)
    assert cismo.predict(own | {"stray": "AC" * 150}, model).scores.q_value.min() > 0.5


def test_a_model_of_nothing_on_its_own_input(tmp_path, caplog):
    """The set has the shortest promoters, and one of them has a copy."""
    texts = {name: text[: 150 if k < 30 else 300] for k, (name, text) in enumerate(promoters(4, 0, 200).items())}
    texts["copy"] = texts["g0"]
    genes, quick = list(texts)[:30], {"restarts": 1, "population": 20, "generations": 3}
    found = cismo.modules(texts, genes, control_genes=list(texts)[30:200], library=LIBRARY, **quick)
    prediction = cismo.predict(texts, found.save(tmp_path / "m", report=False))
    assert prediction.verdict.startswith("Do not trust these calls")
    assert prediction.scores.set_index("gene").fitted["copy"] == "set"
    assert found.saved.training.median_length == 300


def test_chance_shares_by_hand():
    shares = chance_shares(np.array([9, 8, 7, 1]), np.array([8] + [1] * 18), np.array([9, 7, 1]))
    assert shares == pytest.approx([4 * 1 / 20 / 1, 4 * 2 / 20 / 3, 1])


def test_model_format_1_opens_whole(cli, write):
    fixture = FIXTURES / "model-1.json"
    texts = {
        "pair": "GGTGACTCAGCCCCCTATAAATAGCC",
        "vetoed": "GGTGACTCAGCCCCCTATAAATAGCCGGGCGGGG",
        "single": "CTATAAATAG",
    }
    cli("predict", write("a.fa", fasta(texts)), "--model", fixture, "--model-threshold", "-o", "p")
    scores = {row["region"]: (float(row["score"]), row["call"]) for row in read_tsv(Path("p/scores.tsv"))}
    assert scores == {"pair": (1, "true"), "single": (0.5, "false"), "vetoed": (0, "false")}
    broken = fixture.read_text().replace('"count": 2', '"count": 99')
    cli.refuses("counts from 1 to 8", "predict", "a.fa", "--model", write("m.json", broken), "-o", "q")
    cli.refuses("not a whole model", "predict", "a.fa", "--model", write("m.json", broken[:99]), "-o", "q")


def test_model_format_2_opens_whole(cli, write, caplog):
    texts = {
        "pair": "GGTGACTCAGCCCCCTATAAATAGCC",
        "vetoed": "GGTGACTCAGCCCCCTATAAATAGCCGGGCGGGG",
        "far": "TGACTCAG" + "C" * 200,
    }
    cli("predict", write("a.fa", fasta(texts)), "--model", FORMAT_2, "--model-threshold", "-o", "p")
    rows, saved = {row["region"]: row for row in read_tsv(Path("p/scores.tsv"))}, read_model(FORMAT_2)
    library = {matrix.id: matrix for matrix in saved.library}
    for name, text in texts.items():
        expected = naive.promoter_score(saved.model, library, text, 0.4)
        assert float(rows[name]["score"]) == pytest.approx(expected, abs=0.005)
    assert [(name, row["score"], row["call"], row["fitted"]) for name, row in rows.items()] == [
        ("pair", "0.794861", "true", "set"),
        ("vetoed", "0.283203", "false", "no"),
        ("far", "0.126007", "false", "control"),
    ]
    assert "counts positions from a region's end" in caplog.text
    assert str(saved.model) == json.loads(FORMAT_2.read_text())["notation"]


def test_model_format_2_counts_from_the_end_wherever_the_start_is():
    texts = {f"g{k}": text for k, text in enumerate(promoters_with_a_pair(5, 5))}
    plain, anchored = (cismo.predict(texts, FORMAT_2, downstream=n).scores.score for n in (None, 100))
    assert plain.equals(anchored)


def test_model_format_3_counts_from_the_start(caplog):
    """Its window lies 25 to 75 bp after the start."""
    texts = {name: "C" * at + WORDS["ap1"] + "C" * (292 - at) for name, at in (("inside", 240), ("before", 40))}
    saved = read_model(FORMAT_3)
    scores = cismo.predict(texts, FORMAT_3, downstream=100).scores.set_index("gene").score
    for name, text in texts.items():
        expected = naive.promoter_score(saved.model, {"ap1": saved.library[0]}, text, 0.4, 200)
        assert scores[name] == pytest.approx(expected, abs=0.01)
    assert scores["inside"] > scores["before"] + 0.1
    assert str(saved.model) == json.loads(FORMAT_3.read_text())["notation"]
    assert "--downstream" not in caplog.text
    assert cismo.predict(texts, FORMAT_3).scores.score.max() < scores["inside"] - 0.03
    assert "say how far with --downstream" in caplog.text


@pytest.mark.parametrize("position", [-300, 60])
def test_a_model_scores_regions_that_were_cut_otherwise_at_the_same_places(position):
    """Every gene has a site, but only the first 60 at this position. Their starts lie at base 1,000."""
    rng, genes = random.Random(0), {}
    for k in range(200):
        at = 1000 + (position + rng.randint(-25, 25) if k < 60 else rng.choice([-650, -580, 450, 600]))
        genes[f"g{k}"] = dna(rng, at) + WORDS["ap1"] + dna(rng, 1700 - at - 8)
    wide, names = {name: text[300:] for name, text in genes.items()}, list(genes)
    quick = {"restarts": 1, "folds": 0, "population": 40, "generations": 20, "pairs": 0, "singles": 1}
    found = cismo.modules(wide, names[:60], control_genes=names[60:], library=LIBRARY[:1], downstream=700, **quick)
    (module,) = found.model.modules
    assert module.placement.anchor == "start" and abs(module.placement.offset + position) < module.window / 2
    other = cismo.predict({name: text[:1100] for name, text in genes.items()}, found, downstream=100).scores
    assert len(set(other.gene[:60]) & set(names[:60])) >= 58


def test_a_window_follows_the_summit_of_peaks_of_any_length():
    rng, peaks = random.Random(0), {}
    for k in range(200):
        flank = rng.randint(300, 700)
        at = flank + (rng.randint(-20, 20) if k < 60 else rng.choice([-1, 1]) * rng.randint(200, 290))
        peaks[f"peak_{k}"] = dna(rng, at) + WORDS["ap1"] + dna(rng, 2 * flank - at)
    names, quick = list(peaks), {"restarts": 1, "folds": 0, "population": 40, "generations": 20}
    found = cismo.modules(peaks, names[:60], control_genes=names[60:], library=LIBRARY[:1], **quick)
    assert "before the summit to" in str(found.model)
    assert len(set(cismo.predict(peaks, found).scores.region[:60]) & set(names[:60])) >= 55


def test_a_control_from_elsewhere_is_laid_as_the_set(tmp_path):
    """Or a window after the start would find no DNA in it."""
    control = cismo.build(tmp_path / "control", fasta=write_fasta(tmp_path / "c.fa", promoters(7, 0, 100)))
    own = cismo.build(tmp_path / "set", fasta=write_fasta(tmp_path / "s.fa", promoters(6, 0, 100)), downstream=200)
    found = cismo.modules(own, control=control, library=LIBRARY, restarts=1, population=20, generations=5)
    assert found.heldout_auc < 0.62 and not found.is_significant


def write_fasta(path, texts):
    path.write_text(fasta(texts))
    return path


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 2', '"version": 4', "upgrade cismo"),
        ('"gc": 0.4', '"gc": null', "needs a `gc`"),
        ('"anchor": "end"', '"anchor": "side"', "not a whole model"),
        ('"anchor": "centre"', '"anchor": "best_site"', "one of its matrices"),
        ('"cutoff": 6', '"cutoff": 60', "whole cut-offs"),
    ],
)
def test_an_edited_model_is_checked(cli, write, old, new, cause):
    edited = write("m.json", FORMAT_2.read_text().replace(old, new))
    cli.refuses(cause, "predict", write("a.fa", ">a\nACGTACGT\n"), "--model", edited, "-o", "p")


def test_conservation_counts_where_there_is_an_alignment(simulated, tmp_path, caplog):
    store, quick = simulated / "store.zarr", {"restarts": 1, "folds": 2, "population": 20, "generations": 3}
    weighted, plain = (
        cismo.modules(store, simulated / "genes.txt", library="jaspar:nematodes", mask=mask, **quick)
        for mask in (None, "repeats")
    )
    assert weighted.run["conservation_weighted"] and not plain.run["conservation_weighted"]
    assert weighted.fitness != plain.fitness
    fitted, saved = weighted.scores.set_index("region").score, weighted.save(tmp_path / "m", report=False)
    assert cismo.predict(store, saved).scores.set_index("region").score[fitted.index].equals(fitted)
    assert "lacks" not in caplog.text
    cismo.export(store, tmp_path / "a.fa")
    assert not cismo.predict(tmp_path / "a.fa", saved).scores.set_index("region").score[fitted.index].equals(fitted)
    assert "which this input lacks" in caplog.text


def test_a_store_that_cismo_cut_needs_no_word_on_where_its_genes_start(tmp_path, write, caplog):
    genome = write("g.fa", fasta([("chr1", "ACGGTCA" * 300)]))
    genes = write("g.bed", "chr1\t900\t1200\ta\t0\t+\nchr1\t1500\t1800\tb\t0\t+\n")
    cismo.predict(cismo.build(tmp_path / "cut", genome=genome, annotation=genes, upstream=500), FORMAT_3)
    assert "--downstream" not in caplog.text
    cismo.predict(cismo.build(tmp_path / "given", fasta=genome), FORMAT_3)
    assert "build the store again with --downstream" in caplog.text


@pytest.mark.parametrize(
    ("window", "offset", "expected"), [(400, 0, (200, 100)), (250, 0, (150, 50)), (200, 300, (200, 300))]
)
def test_a_window_ends_with_the_dna_that_was_searched(window, offset, expected):
    module = Module(window, placement=Placement("start", offset)).ending_by(0, shortest=150)
    assert (module.window, module.placement.offset) == expected
