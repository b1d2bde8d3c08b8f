import random
from functools import cache

import numpy as np
import pytest

from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from cismo.engine.modules.explain import listed_sites
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.logic import Target
from cismo.engine.modules.model import Group, Model, Module, Pair, Single
from cismo.engine.modules.objective import SearchGoal
from cismo.engine.modules.paper.fitness import PaperObjective, paper_space
from cismo.engine.modules.paper.score import PaperScorer
from cismo.engine.scan.scanner import Scanner
from tests.naive import modules as naive
from tests.naive.oligomers import reverse_complement
from tests.support.data import awkward_sequences, dna, matrix_for, random_matrix
from tests.support.modules import settings_with, stacked

MATRICES = [matrix_for("box", "ACGT"), matrix_for("poly", "AAAAA"), matrix_for("gat", "GAT")] + [
    random_matrix(random.Random(width), f"w{width}", width) for width in (4, 5, 7)
]
LIBRARY = {matrix.id: matrix for matrix in MATRICES}
TEXTS = [*awkward_sequences(), *(dna(random.Random(n), 110) for n in range(9))]


def index_of(device, texts):
    return SiteIndex.of(Scanner(device, MATRICES, np.full(len(MATRICES), 5600)), Sequences.of(texts))


def scores_of(device, model, texts):
    scorer = PaperScorer(device, index_of(device, texts), max(module.window for module in model.modules))
    return scorer.promoter_scores(model.to_array(MATRICES)[None])[0]


def random_model(seed):
    rng = random.Random(seed)

    def member():
        return rng.choice(list(LIBRARY)), rng.choice([0.7, 0.75, 0.8, 0.9, 1.0])

    def weight():
        return rng.randint(1, 100) / 100, rng.choice([1, 1, 2, 3, 8])

    def pair():
        (a, low), (b, high), nearest = member(), member(), rng.randint(0, 8)
        names, signs = (a, a if rng.random() < 0.4 else b), "".join(rng.choices("<>*", k=2))
        return Pair(names, (low, high), signs, (nearest, nearest + rng.randint(0, 30)), *weight())

    def module():
        n_singles = rng.randint(0, 3)
        singles = tuple(Single(*member(), *weight()) for _ in range(n_singles))
        return Module(rng.choice([10, 25, 60]), singles, tuple(pair() for _ in range(rng.randint(not n_singles, 2))))

    sizes = rng.choice([[1], [1], [1], [2], [1, 2], [2, 1, 1]])
    return Model(tuple(Group(tuple(module() for _ in range(size)), rng.random() < 0.3) for size in sizes))


@cache
def naive_scores(seed):
    return [naive.promoter_score(random_model(seed), LIBRARY, text) for text in TEXTS]


@pytest.mark.parametrize("seed", range(25))
def test_equals_naive_on_either_strand(device, seed):
    scores = scores_of(device, random_model(seed), TEXTS)
    assert scores == pytest.approx(naive_scores(seed), abs=2e-4)
    assert np.array_equal(scores, scores_of(device, random_model(seed), list(map(reverse_complement, TEXTS))))


@pytest.mark.parametrize("seed", range(25))
def test_the_sweep_for_crowded_promoters_equals_naive(seed, monkeypatch):
    monkeypatch.setattr("cismo.engine.modules.paper.score.MOST_EVENTS", 1)
    assert scores_of(Cpu(), random_model(seed), TEXTS) == pytest.approx(naive_scores(seed), abs=2e-4)


@pytest.mark.parametrize("seed", range(12))
def test_long_and_crowded_promoters_lose_nothing(gpu, seed):
    rng = random.Random(seed)
    texts = [dna(rng, length) for length in (1001, 1030, 2061, 5000)] + ["GAT" * 900]
    assert np.array_equal(scores_of(Cpu(), random_model(seed), texts), scores_of(gpu, random_model(seed), texts))


def test_the_best_window_may_lie_anywhere_among_thousands_of_pairs(device):
    module = Module(1500, (Single("poly", 1.0),), (Pair(("gat", "gat"), (1.0, 1.0), ">>", (3, 600), 1.0, 8),))
    texts = ["C" * at + "GAT" * 450 + "CAAAAAC" for at in (0, 700, 1499, 2999)]
    assert scores_of(device, Model((Group((module,)),)), texts).tolist() == [1.0] * 4


@pytest.mark.parametrize(
    ("term", "text", "expected"),
    [
        (Single("box", 1.0, count=2), "CCACGTCC", 0.5),  # both strands of a palindrome
        (Single("poly", 1.0, count=4), "C" + "A" * 20, 0.25),  # shifts of a repeat
        (Pair(("gat", "gat"), (1.0, 1.0), "**", (0, 20), count=2), "GATGGGAT", 0.5),  # both orders
        (Pair(("box", "box"), (1.0, 1.0), "**", (0, 20)), "CCACGTCC", 0),  # a site with itself
    ],
)
def test_no_piece_of_dna_counts_twice(device, term, text, expected):
    module = Module(50, (term,)) if isinstance(term, Single) else Module(50, (), (term,))
    assert scores_of(device, Model((Group((module,)),)), [text]).tolist() == [expected]


@pytest.mark.parametrize("seed", range(10))
def test_the_listed_sites_give_the_score(seed):
    module = Module(40, random_model(seed).modules[0].singles or (Single("gat", 0.7),))
    model, index = Model((Group((module,)),)), index_of(Cpu(), TEXTS)
    most = sum(term.impact * term.count for term in module.terms)
    for promoter, score in enumerate(scores_of(Cpu(), model, TEXTS)):
        sites = listed_sites(index, model.to_array(MATRICES)[0], promoter)
        total = sum(module.terms[term].impact * (index.marks[at] >> 2) / 8000 for term, _, at in sites)
        assert total / most == pytest.approx(score, abs=1e-4)


@pytest.mark.parametrize("with_values", [False, True])
def test_fitness_equals_naive(device, with_values):
    rng = np.random.default_rng(1)
    texts = [dna(random.Random(n), 60) for n in range(300)]
    in_a, left_out = rng.random(300) < 0.3, rng.random(300) < 0.2
    values = in_a + rng.normal(size=300) if with_values else in_a.astype(float)
    models = [random_model(seed) for seed in range(30)]
    population, weights = stacked(models, MATRICES), (1, 2, 3, 0.4, 0.5)
    space = paper_space(device, index_of(device, texts), np.eye(len(MATRICES)), np.full(len(MATRICES), 5600), 60)
    other = SearchGoal(Target.of(~in_a), settings_with())
    search = SearchGoal(Target.of(in_a, values).without(left_out), settings_with(weights=weights, miss_cost=0.3))
    appraisal = PaperObjective(space, [other, search]).appraise(population, np.ones(30, int))
    figures = appraisal.parts, appraisal.fitness
    for model, exact, parts, fitness in zip(models, space.scorer.promoter_scores(population), *figures, strict=True):
        scores, kept = np.floor(exact * 1024) / 1024, ~left_out
        size = sum(len(module.matrices) for module in model.modules)
        expected = naive.fitness_parts(scores[kept], in_a[kept], values[kept], size, 0.3)
        assert parts == pytest.approx(expected, abs=1e-5)
        assert fitness == pytest.approx(np.average(expected, weights=weights), abs=1e-5)


def test_equal_modules_are_scored_once_whatever_the_order_of_their_terms():
    box, gat, other = Single("box", 0.8), Single("gat", 0.8), Single("gat", 0.9)
    models = [Model((Group((Module(20, terms),)),)) for terms in ((box, gat), (box, other), (gat, box))]
    table, row_of = PaperScorer(Cpu(), index_of(Cpu(), TEXTS), 60).score(stacked(models, MATRICES))
    assert len(table) == 2
    assert row_of[0] == row_of[2] != row_of[1]


def test_notation():
    pair = Pair(("AP1", "NFAT"), (0.872, 0.791), "<*", (1, 14), count=3)
    one, two = Module(50, (), (pair,)), Module(200, (Single("SP1", 0.9, 0.5),))
    assert str(Model((Group((one, two)), Group((two,), negated=True)))).splitlines()[:3] == [
        "Predicate = (K1 | K2) & !K3",
        "K1 = 1.00 (AP1@0.872<*NFAT@0.791,3,1..14) in 50 bp",
        "K2 = 0.50 (SP1@0.900,1) in 200 bp",
    ]
