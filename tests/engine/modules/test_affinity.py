import math
import random
from dataclasses import replace

import numpy as np
import pytest

from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from cismo.engine.modules.affinity.fitness import AffinityObjective
from cismo.engine.modules.affinity.regression import Regression
from cismo.engine.modules.affinity.score import PER_BIT, AffinityScorer, TermValues
from cismo.engine.modules.logic import Target
from cismo.engine.modules.model import Group, Model, Module, Pair, Placement, Single
from cismo.engine.modules.objective import SearchGoal
from cismo.engine.modules.search import Run, evolve
from tests.naive import affinity_model as naive
from tests.naive.oligomers import reverse_complement
from tests.support import modules as planted
from tests.support.data import awkward_sequences, dna, matrix_for, random_matrix
from tests.support.modules import WORDS, odds_index, settings_with, space_of, stacked

MATRICES = [matrix_for("box", "CACGTG"), matrix_for("poly", "AAAAA"), matrix_for("gat", "GATC")] + [
    random_matrix(random.Random(width), f"w{width}", width) for width in (5, 7, 8)
]
LIBRARY, GC = {matrix.id: matrix for matrix in MATRICES}, 0.4
TEXTS = [*awkward_sequences(), *(dna(random.Random(n), n) for n in (90, 300, 301, 700, 1201, 2500)), "GATC" * 330]
ORIGINS = np.array([random.Random(len(text)).randint(-30, len(text) + 30) for text in TEXTS])
ANYWHERE = Placement("whole")


def scorer_of(device, texts):
    index = odds_index(device, MATRICES, GC, Sequences.of(texts))
    return AffinityScorer(device, index, ORIGINS, 80)


def random_model(seed):
    rng = random.Random(seed)

    def pair():
        first, second, nearest = *rng.choices(list(LIBRARY), k=2), rng.randint(0, 8)
        names, signs = (first, first if rng.random() < 0.4 else second), "".join(rng.choices("<>**", k=2))
        cutoffs, distance = (rng.randint(2, 8), rng.randint(2, 8)), (nearest, nearest + rng.randint(0, 70))
        return Pair(names, cutoffs, signs, distance, rng.randint(-300, 300) / 1000, None)

    def module():
        names = rng.sample(list(LIBRARY), rng.randint(1, 3))
        singles = tuple(Single(name, rng.randint(2, 9), rng.randint(-500, 500) / 1000, None) for name in names)
        places = (
            ANYWHERE,
            Placement("centre"),
            Placement("end", rng.randint(0, 300)),
            Placement("best_site", 0, names[0]),
            Placement("start", rng.randint(-300, 300)),
        )
        return Module(rng.choice([25, 100, 400]), singles, (pair(), pair()), places[seed % 5], rng.randint(-9, 9) / 10)

    sizes = rng.choice([[1], [1], [2], [1, 2]])
    return Model(tuple(Group(tuple(module() for _ in range(size)), rng.random() < 0.3) for size in sizes))


@pytest.mark.parametrize("seed", range(20))
def test_values_and_scores_equal_naive_and_the_cpu(device, seed):
    model, scorer = random_model(seed), scorer_of(device, TEXTS)
    array, module = model.to_array(MATRICES), model.modules[0]
    table, row_of = map(device.get, scorer.term_values(device.put(array[None, :1])))
    for term, row in zip(module.terms, row_of[0], strict=False):
        expected = [
            naive.term_value(term, module, LIBRARY, text, GC, at) for text, at in zip(TEXTS, ORIGINS, strict=True)
        ]
        assert table[row] / PER_BIT == pytest.approx(expected, abs=0.12)  # place weights are whole 64ths
    (scores,) = scorer.promoter_scores(array[None])
    expected = [naive.promoter_score(model, LIBRARY, text, GC, at) for text, at in zip(TEXTS, ORIGINS, strict=True)]
    assert scores == pytest.approx(expected, abs=0.02)
    assert np.array_equal(scores, scorer_of(Cpu(), TEXTS).promoter_scores(array[None])[0])


@pytest.mark.parametrize("seed", [0, 5, 10])
def test_without_a_window_the_strand_does_not_matter(seed):
    model = random_model(seed).to_array(MATRICES)[None]
    forward, reverse = (scorer_of(Cpu(), texts) for texts in (TEXTS, map(reverse_complement, TEXTS)))
    assert np.array_equal(forward.promoter_scores(model), reverse.promoter_scores(model))


def test_a_huge_affinity_does_not_overflow(device):
    sharp = [replace(matrix_for("long", "GATTACAGGCTA"), counts=np.eye(4)[[2, 0, 3, 3, 0, 1, 0, 2, 2, 1, 3, 0]])]
    index = odds_index(device, sharp, 0.5, Sequences.of(["GATTACAGGCTA" * 200]))
    module = Module(100, (), (Pair(("long", "long"), (5, 5), "**", (1, 80), 1.0, None),), ANYWHERE)
    values = AffinityScorer(device, index, np.zeros(1), 80).term_values(
        device.put(Model((Group((module,)),)).to_array(sharp)[None])
    )
    # Sums stop at 2^30, in units of a quarter; the cut-off is 4.
    expected = 28 - 4 + math.log2(math.sqrt(1100 / 2500))
    assert device.get(values.table)[0, 0] / PER_BIT == pytest.approx(expected, abs=0.03)


def test_the_regression_equals_naive(device):
    rng = np.random.default_rng(0)
    table = rng.integers(0, 1024, (6, 2500)).astype(np.int16)  # more promoters than 32-bit sums can take at once
    table[1], table[5] = table[0] // 2 + table[1] // 2, 1023
    values, left_out = table[0] - 0.5 * table[2] + rng.normal(0, 500, 2500), rng.random(2500) < 0.2
    targets = [Target.of(values > 0), Target.of(values > 0, values).without(left_out)]
    row_of, search_of = np.array([[0, 1, -1, 2], [-1, 3, 1, -1], [5, 4, 2, 0]], np.int32), np.array([1, 0, 1])
    given = TermValues(device.put(table), device.put(row_of)), device.put(search_of)
    fit, shrunk = (Regression(device, targets).fit(*given, shrink) for shrink in (False, True))
    for number, (rows, search) in enumerate(zip(row_of, search_of, strict=True)):
        kept = targets[search].labels >= 0
        x, y = table[rows[rows >= 0]].T[kept] / PER_BIT, targets[search].values[kept] >> 6
        weights, r_squared = naive.ridge_regression(x, y)
        assert device.get(fit.weights)[number, rows >= 0] == pytest.approx(weights, abs=1e-9)
        assert device.get(shrunk.weights)[number, rows >= 0] == pytest.approx(naive.shrunk_weights(x, y), abs=1e-6)
        assert not device.get(fit.weights)[number, rows < 0].any()
        assert device.get(fit.r_squared)[number] == pytest.approx(r_squared)
        assert device.get(fit.means)[number, rows >= 0] == pytest.approx(x.mean(axis=0))


def with_words(seed, *words_at):
    text = dna(random.Random(seed), 600)
    for word, at in words_at:
        text = text[:at] + WORDS[word] + text[at + len(WORDS[word]) :]
    return text


def best_model(texts, in_set, **changes):
    settings = settings_with(**{"population": 60, "generations": 40, "patience": 20, "may_be_whole": True} | changes)
    (outcome,) = evolve(space_of(Cpu(), "affinity", texts), [Run(SearchGoal(Target.of(in_set), settings), 0, ("a",))])
    return Model.from_array(outcome.model, planted.LIBRARY), outcome


def test_the_cost_of_a_model_by_hand():
    texts = [with_words(n, ("ap1", 100) if n < 30 else ("mef", 100)) for n in range(90)]
    space, target = space_of(Cpu(), "affinity", texts), Target.of(np.arange(90) < 30)
    ap1, mef = Single("ap1", space.lowest[0] + 1, 0, None), Single("mef", space.lowest[1] + 3, 0, None)
    pair = Pair(("ap1", "x1"), (6, 6), "**", (1, 30), 0, None)
    modules = [Module(100, (ap1,), (), ANYWHERE), Module(100, (ap1, mef), (), Placement("end", 500))]
    models = stacked([Model((Group((m,)),)) for m in (*modules, Module(100, (), (pair,), ANYWHERE))], planted.LIBRARY)
    parts = AffinityObjective(space, [SearchGoal(target, settings_with())]).appraise(models, np.zeros(3, int)).parts
    explained, cost = parts.T
    assert 50 < explained[0] < explained[1] < 2 * 90
    # Of 14 matrices a single costs the least, 3. The second also pays a share, and 4 as a negative.
    second = 3 + 0.055 * explained[1] + 4
    assert cost == pytest.approx([3, 3 + second + 5, 4 * math.log(14) + 8], abs=0.01)


def test_a_barred_negative_weight_tells_nothing():
    texts = [with_words(n, *([("ap1", 100)] if n >= 30 else [])) for n in range(90)]
    space, target = space_of(Cpu(), "affinity", texts, planted.LIBRARY[:1]), Target.of(np.arange(90) < 30)
    searches = [
        SearchGoal(target, settings_with(pairs=(0, 0), negative_weights=rule)) for rule in ("charged", "barred")
    ]
    charged, barred = evolve(space, [Run(search, 0, ()) for search in searches])
    assert charged.scores[:30].mean() > charged.scores[30:].mean() + 0.3
    assert np.all(barred.scores == 0.5)


def test_learns_where_the_sites_lie():
    rng = random.Random(1)
    places = [rng.randint(380, 420) if n < 60 else rng.randint(0, 200) for n in range(180)]
    model, _ = best_model(
        [with_words(n, ("ap1", at)) for n, at in enumerate(places)],
        np.arange(180) < 60,
        negative_weights="barred",
        population=200,
    )
    assert model.matrices == ["ap1"]
    assert model.modules[0].placement.anchor == "start"
    assert abs(model.modules[0].placement.offset - 200) <= 75


def test_learns_that_sites_cluster():
    rng, texts = random.Random(1), []
    for n in range(240):
        at, gap = rng.randint(0, 280), rng.randint(20, 50) if n < 80 else rng.randint(200, 300)
        texts.append(
            with_words(n, ("ap1", at), ("mef", at + gap)) if n % 2 else with_words(n, ("mef", at), ("ap1", at + gap))
        )
    model, _ = best_model(texts, np.arange(240) < 80, pairs=(0, 0), population=200)
    assert model.modules[0].placement.anchor == "best_site"
    assert sorted(model.matrices) == ["ap1", "mef"]


def test_finds_a_pair_at_one_distance_and_orientation():
    rng, texts = random.Random(2), []
    for n in range(200):
        at, gap = rng.randint(0, 500), 17 if n < 50 else rng.randint(8, 40)
        text = with_words(n, ("ap1", at), ("mef", at + gap))
        texts.append(text[:at] + reverse_complement(WORDS["ap1"]) + text[at + 8 :] if n >= 50 and n % 2 else text)
    (pair,) = best_model(texts, np.arange(200) < 50, singles=(0, 0), pairs=(1, 1))[0].modules[0].pairs
    assert pair.distance == (18, 18)
    assert pair.orientations[pair.matrices.index("ap1")] == (">" if pair.matrices[0] == "ap1" else "<")


def test_a_negated_module_vetoes():
    """The set has ap1 but not mef."""
    words = [(("ap1", 99),), (("mef", 300),), (), (("ap1", 99), ("mef", 300))]
    texts, in_set = [with_words(n, *words[n % 4]) for n in range(240)], np.arange(240) % 4 == 0
    model, outcome = best_model(texts, in_set, modules=(1, 2), pairs=(0, 0), negative_weights="barred", population=150)
    assert model.predicate == "K1 & !K2"
    assert [module.matrices for module in model.modules] == [["ap1"], ["mef"]]
    assert np.mean((outcome.scores >= outcome.threshold) == in_set) > 0.95


def test_weights_multiply_the_strength_of_the_site_centred_on_their_base(device):
    sequences, weights = Sequences.of(["TTCACGTGTT", "TTTCACGTGT"]), np.ones(20)
    weights[10 + 6] = 0.25
    plain, weighted = (odds_index(device, MATRICES[:1], GC, sequences, own) for own in (None, weights))
    sites = device.get(plain.spans)[0, :, 0]
    plain, weighted = (device.get(index.marks)[sites] >> 2 for index in (plain, weighted))
    assert weighted == pytest.approx(plain * [1, 0.25], abs=1)
