import json
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

import cismo
from cismo.engine.modules.fitted.training import STAGES, Trainer
from cismo.engine.statistics import normal_scores
from cismo.methods.modules import search
from tests.support.data import dna, resembles
from tests.support.modules import LIBRARY, WORDS

QUICK = {"library": LIBRARY, "restarts": 2, "population": 20, "generations": 5, "threads": 1}
UNKNOWN = "GGGCACGTGCCC"  # in no library


def assay(seed, n):
    """ap1 raises the values, most near the end; mef lowers them; a word that the library lacks raises them."""
    rng, texts, values = random.Random(seed), {}, {}
    for name in (f"s{seed}_{number}" for number in range(n)):
        place, (ap1, mef, unknown) = rng.randrange(2), (rng.random() < 0.4 for _ in range(3))
        words = [WORDS["mef"] * mef, UNKNOWN * unknown]
        words.insert(2 * place, WORDS["ap1"] * ap1)
        texts[name] = "".join((dna(rng, 6) + word + dna(rng, 24))[:24] for word in words)
        values[name] = 100 + 10 * (ap1 * (1 + 3 * place) - 2 * mef + 2 * unknown + rng.gauss(0, 0.5))
    return texts, pd.Series(values)


TEXTS, VALUES = assay(0, 1500)


@pytest.fixture(scope="module")
def grown():
    return cismo.modules(TEXTS, expression=VALUES, folds=2, **QUICK)


def error_of(model):
    texts, values = assay(1, 300)
    predicted = cismo.predict(texts, model).scores.set_index("region").prediction
    return float(np.sqrt(((predicted - values) ** 2).mean()))


def test_a_grown_model_predicts_in_the_units_of_the_values(grown):
    small = cismo.modules(TEXTS, expression=VALUES, folds=0, grow=False, **QUICK)
    assert small.saved.fitted is None
    assert error_of(grown) < 9 < error_of(small) < 0.8 * VALUES.std()
    assert grown.heldout_r > 0.85 > 0.5 > grown.baseline_r
    assert grown.heldout_r == pytest.approx(grown.scores.heldout_prediction.corr(grown.scores.value))
    assert f"held-out r of {grown.heldout_r:.2f}" in grown.verdict
    assert "to predict the values of 1,500 regions" in grown.methods()


def test_values_are_ranked_only_if_their_tails_are_heavy():
    two_humps = np.append(np.linspace(0, 1, 50), np.linspace(5, 6, 50))
    scores = normal_scores(two_humps)
    assert search.without_outliers(two_humps, scores) == pytest.approx(zscore(two_humps), abs=1e-6)
    assert search.without_outliers(np.append(two_humps[:-1], 1e9), scores) == pytest.approx(zscore(scores), abs=1e-6)


def test_lower_case_is_read_and_a_region_without_dna_gets_no_prediction(grown, caplog):
    first, second = TEXTS["s0_0"], TEXTS["s0_1"]
    prediction = cismo.predict({"a": first.lower(), "b": second, "blank": "N" * 72}, grown)
    found, fitted = (own.scores.set_index("region").prediction for own in (prediction, grown))
    assert found.a == fitted.s0_0 and np.isnan(found.blank) and "1 regions get no prediction" in caplog.text
    assert prediction.verdict.startswith("2 regions have a predicted value") and "held-out r" in prediction.verdict


def test_a_model_of_values_lists_the_highest_predictions_first():
    small = cismo.modules(TEXTS, expression=VALUES, folds=0, grow=False, **QUICK)
    prediction = cismo.predict(TEXTS, small)
    assert prediction.scores.prediction.is_monotonic_decreasing and "candidate" not in prediction.verdict
    assert prediction.leading_columns[:2] == ["region", "prediction"]
    assert "new candidate" in cismo.predict(TEXTS, small, fdr=0.5).verdict


def test_its_terms_say_what_acts_where_and_in_which_direction(grown):
    terms = grown.terms
    ap1, mef = (terms[terms.name == name].iloc[0] for name in ("ap1", "mef"))
    assert (ap1.term, ap1.direction, mef.direction) == (1, "up", "down")
    assert re.match(r"mostly 2\d to \d bp before the start", ap1["where"])
    (new,) = [matrix for matrix in grown.saved.matrices if resembles(matrix, UNKNOWN)]
    assert new.name == ""
    sites = grown.sites.query("motif == @ap1.motif")
    assert len(sites) > 20 and sites.sequence.str.contains(WORDS["ap1"]).mean() > 0.9


def test_a_saved_model_scores_as_it_did_and_its_report_shows_the_fit(grown, tmp_path):
    grown.save(tmp_path)
    again = cismo.predict(TEXTS, tmp_path).scores.set_index("region").loc[grown.scores.region]
    assert again.prediction.tolist() == grown.scores.prediction.tolist()
    assert cismo.load_result(tmp_path).verdict == grown.verdict
    assert {"module-terms.svg", "module-predictions.svg"} <= {path.name for path in (tmp_path / "figures").iterdir()}


@pytest.mark.parametrize(
    "edit",
    [
        lambda file: file["fitted"]["networks"].pop("inner"),
        lambda file: file["fitted"]["networks"]["widths"].update(shape=[1, 1], numbers="99"),
        lambda file: file["fitted"]["networks"]["spans"].update(numbers="5 5 5 5"),
        lambda file: file["fitted"]["terms"][0].update(place=999),
        lambda file: file["curve"]["sums"].reverse(),
    ],
)
def test_a_damaged_model_is_refused(grown, tmp_path, edit):
    path = grown.save(tmp_path, report=False) / "model.json"
    edit(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))
    with pytest.raises(cismo.CismoError, match="not a whole model"):
        cismo.predict(TEXTS, path)


def test_the_model_does_not_depend_on_folds_or_threads(grown):
    other = cismo.modules(TEXTS, expression=VALUES, folds=0, **QUICK | {"threads": 2})
    assert other.scores.prediction.equals(grown.scores.prediction)


def test_an_interrupted_fit_goes_on_from_its_last_stage(cli, write, monkeypatch):
    write("a.fa", "".join(f">{name}\n{text}\n" for name, text in TEXTS.items()))
    write("a.tsv", VALUES.rename("activity").to_csv(sep="\t", index_label="gene"))
    search = "restarts = 1\nfolds = 0\npopulation = 20\ngenerations = 5\nlibrary = 'jaspar:vertebrates:FOS'"
    config = write("a.toml", f"input = 'a.fa'\nreport = false\n[modules]\nexpression = 'a.tsv'\n{search}\n")
    advance, calls = Trainer.advance, []

    def failing_once(trainer, observe):
        calls.append(trainer)
        if len(calls) == 3:
            raise KeyboardInterrupt
        advance(trainer, observe)

    monkeypatch.setattr(Trainer, "advance", failing_once)
    with pytest.raises(KeyboardInterrupt):
        cismo.run(config, output="resumed", threads=1)
    cismo.run(config, output="resumed", threads=1)
    assert len(calls) == STAGES + 1
    cismo.run(config, output="whole", threads=1)
    resumed, whole = (next(Path(name).rglob("fitted.meme")).read_text() for name in ("resumed", "whole"))
    assert resumed == whole


def test_the_search_of_a_large_input_sees_a_sample_and_the_fit_all(monkeypatch):
    monkeypatch.setattr(search, "MOST_SEARCHED", 800)
    result = cismo.modules(TEXTS, expression=VALUES, folds=2, **QUICK | {"restarts": 1})
    assert (result.scores.fold > 0).sum() == pytest.approx(800, abs=20)
    assert result.heldout_r > 0.8 and result.scores.prediction.corr(result.scores.value) > 0.9


def test_held_out_regions_keep_a_model_from_growing_on_noise(monkeypatch):
    monkeypatch.setattr(search, "LEAST_EXPLAINED", 0)
    shuffled = pd.Series(np.random.default_rng(0).permutation(VALUES), VALUES.index)
    result = cismo.modules(TEXTS, expression=shuffled, folds=0, **QUICK)
    assert "fit" in result.run["timings"] and result.saved.fitted is None


def test_the_mutants_of_one_element_can_be_fitted_and_checked():
    rng = random.Random(0)
    parent = dna(rng, 60) + WORDS["ap1"] + dna(rng, 20) + UNKNOWN + dna(rng, 60)
    texts = {}
    for number in range(1700):
        first, second = sorted(rng.sample(range(50, 110), 2))
        texts[f"m{number}"] = (
            parent[:first] + dna(rng, 1) + parent[first + 1 : second] + dna(rng, 1) + parent[second + 1 :]
        )
    values = pd.Series(
        {name: (WORDS["ap1"] in text) + (UNKNOWN in text) + rng.gauss(0, 0.2) for name, text in texts.items()}
    )
    result = cismo.modules(texts, expression=values, folds=0, **QUICK | {"restarts": 1})
    assert "fit" in result.run["timings"] and result.scores.prediction.corr(result.scores.value) > 0.6


def test_a_large_set_grows_a_model_that_calls_its_like():
    texts, values = assay(2, 2400)
    is_high = values > values.median()
    result = cismo.modules(
        texts, values.index[is_high], control_genes=values.index[~is_high], folds=0, **QUICK | {"restarts": 1}
    )
    scores = cismo.predict(TEXTS, result, model_threshold=True).scores.set_index("region")
    assert result.saved.fitted and "prediction" not in scores
    assert (scores.call[VALUES.index] == (values.median() < VALUES)).mean() > 0.85


def test_a_terms_loss_is_measured_on_the_sum_that_its_score_bends():
    rng = random.Random(0)
    texts = {f"g{k}": dna(rng, 30) + WORDS["ap1"] * (k < 30) * (1 + k % 3) + dna(rng, 60) for k in range(200)}
    result = cismo.modules(texts, list(texts)[:30], folds=0, singles=1, pairs=0, **QUICK)
    bent = 2 * result.scores.score - 1
    assert result.terms.loss[0] == pytest.approx((bent / (1 - abs(bent))).corr(result.scores.set == "A"), abs=1e-4)


def test_a_small_set_keeps_the_librarys_matrices_and_its_minor_terms_look_minor():
    rng = random.Random(0)
    texts = {f"g{k}": dna(rng, 30) + (WORDS["ap1"] if k < 40 else dna(rng, 8)) + dna(rng, 60) for k in range(200)}
    result = cismo.modules(texts, list(texts)[:40], folds=0, singles=2, pairs=0, **QUICK)
    chief, minor = result.terms.sort_values("loss", ascending=False).itertuples()
    assert result.saved.fitted is None and chief.motif == "ap1" and chief.loss > 20 * minor.loss
    widths = sorted(mark.boxes[0, 2] for mark in result.overview().marks if hasattr(mark, "codes"))
    assert widths[0] < widths[1] / 2
