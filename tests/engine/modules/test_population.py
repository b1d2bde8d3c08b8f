from collections import Counter

import numpy as np
import pytest

from cismo.engine.device import Cpu
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.fitness import AffinityObjective
from cismo.engine.modules.breeding import Demes
from cismo.engine.modules.logic import Target
from cismo.engine.modules.model import Group, Model, Module, Pair, Single
from cismo.engine.modules.objective import Appraisal, SearchGoal
from cismo.engine.modules.paper.fitness import PaperObjective
from cismo.engine.modules.population import Members, Population, gene_pool, rank
from cismo.engine.modules.screening import screen
from cismo.engine.modules.search import prune, tidy_pairs
from tests.support.data import matrix_for
from tests.support.modules import LIBRARY, promoters_with_a_pair, settings_with, space_of

KINDS = {"paper": PaperObjective, "affinity": AffinityObjective}


def ranked(device, run_of, fitness, identity, niche, n_parents):
    places = np.arange(len(run_of), dtype=np.int32)
    starts = np.append(0, np.bincount(run_of).cumsum())
    columns = [device.put(np.array(own, np.int32)) for own in (run_of, places, starts, n_parents)]
    members = Members(*map(device.put, (np.array(fitness), np.array(identity, np.uint64), np.array(niche, np.uint64))))
    demes = Demes(*columns, 0, 0, 0, 0)
    rank(device, demes, members, device.put(places))
    return device.get(demes.order).tolist()


def test_selection_by_hand(device):
    # With 40 parents a niche has two places. Model 3 is a copy of 1, and 4 is the third of its niche.
    # The second run has the same models, but 20 parents, and so one place for a niche.
    fitness, identity, niche = [-5, 9, 8, 9, 7, 6], [10, 11, 12, 11, 14, 15], [1, 2, 2, 2, 2, 3]
    order = ranked(device, [0] * 6 + [1] * 6, fitness * 2, identity * 2, niche * 2, [40, 20])
    assert order == [1, 2, 5, 0, 4, 3] + [6 + model for model in (1, 5, 0, 2, 4, 3)]


def test_selection_equals_naive(device):
    rng = np.random.default_rng(0)
    run_of, identity, n_parents = np.repeat([0, 1, 2], [50, 4, 90]), rng.integers(0, 60, 144), [20, 1, 70]
    fitness, niche, expected = identity % 17 - 8, identity % 5, []
    for run, n in enumerate(n_parents):
        seen, crowd, tiers = set(), Counter(), ([], [], [])
        for model in sorted(np.flatnonzero(run_of == run), key=lambda model: -fitness[model]):
            crowd[niche[model]] += identity[model] not in seen
            tiers[2 if identity[model] in seen else int(crowd[niche[model]] > max(1, n / 20))].append(model)
            seen.add(identity[model])
        expected += [model for tier in tiers for model in tier]
    assert ranked(device, run_of, fitness, identity, niche, n_parents) == expected


def finish(step, model, figures_of, kind="affinity", **changes):
    """A model after a step that sees the fitness and explained figure that `figures_of` gives for each model."""

    def appraise(models, search_of):
        figures = [figures_of(Model.from_array(own, LIBRARY)) for own in models]
        fitness, explained = np.array(figures, float).reshape(-1, 2).T
        return Appraisal(fitness, explained, fitness, None)

    objective = objective_of(kind, **changes)
    objective.appraise = appraise
    return Model.from_array(step(objective, model.to_array(LIBRARY)[None], np.zeros(1, int))[0], LIBRARY)


def objective_of(kind, library=LIBRARY, **changes):
    space = space_of(Cpu(), kind, promoters_with_a_pair(10, 20), library)
    return KINDS[kind](space, [SearchGoal(Target.of(np.arange(30) < 10), settings_with(**changes))])


def module_of(*names):
    return Module(50, tuple(Single(name, 0.9) for name in names))


@pytest.mark.parametrize(
    ("adds", "alone", "least", "is_kept"),
    [
        (5.2, 50, 0, False),  # under 2 ln(14) = 5.28
        (5.4, 50, 0, True),
        (20.2, 12.7, 0, False),  # under 5.28 + 7.5 by itself, so it must add 5.28 + 15
        (20.4, 12.7, 0, True),
        (20.2, 12.9, 0, True),
        (0.1, 0, 2, True),  # the limits demand it
    ],
)
def test_pruning_of_the_papers_model_by_hand(adds, alone, least, is_kept):
    explained = {("ap1", "x1"): 100 + adds, ("ap1",): 100, ("x1",): alone}
    model, limits = Model((Group((module_of("ap1", "x1"),)),)), {"singles": (least, 2), "pairs": (0, 0)}
    pruned = finish(prune, model, lambda model: [explained[tuple(model.matrices)]] * 2, "paper", **limits)
    assert pruned.matrices == (["ap1", "x1"] if is_kept else ["ap1"])


def test_of_two_terms_that_stand_in_for_each_other_the_worse_goes():
    def figures(model):
        names = set(model.matrices)
        return [50 * ("mef" in names) + max(40 * ("ap1" in names), 39 * ("x1" in names)) - 5 * len(names), 0]

    model = Model((Group((module_of("ap1", "x1", "mef"),)),))
    assert finish(prune, model, figures).matrices == ["ap1", "mef"]


def test_a_group_stays_negated_when_its_first_module_goes():
    def figures(model):
        return [10 * len({"ap1", "mef"} & set(model.matrices)) - len(model.matrices), 0]

    model = Model((Group((module_of("ap1"),)), Group((module_of("x1"), module_of("mef")), negated=True)))
    pruned = finish(prune, model, figures, modules=(1, 3))
    assert pruned == Model((Group((module_of("ap1"),)), Group((module_of("mef"),), negated=True)))


def test_tidying_by_hand():
    def figures(model):
        (pair,) = model.modules[0].pairs
        gains = {12: 0.5, 15: 10, 16: 10, 20: 2, 29: 0.9}
        within = sum(gain for distance, gain in gains.items() if pair.distance[0] <= distance <= pair.distance[1])
        return [within + 5 * (pair.orientations[0] == ">") + 0.5 * (pair.orientations[1] == "<"), 0]

    model = Model((Group((Module(50, (), (Pair(("ap1", "mef"), (0.9, 0.9), "><", (5, 30)),)),)),))
    (pair,) = finish(tidy_pairs, model, figures).modules[0].pairs
    assert (pair.orientations, pair.distance) == (">*", (15, 20))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("singles", "pairs", "modules", "matrices"),
    [
        ((3, 3), (0, 0), (1, 1), 9),
        ((0, 2), (0, 1), (1, 3), 9),
        ((0, 0), (1, 2), (2, 2), 9),
        ((1, 4), (0, 2), (1, 1), 4),
    ],
)
def test_breeding_stays_within_the_limits_and_reaches_them(kind, singles, pairs, modules, matrices):
    library = [matrix_for(str(n), word) for n, word in enumerate(["TGACTCAG"] * 5 + ["CTATAAATAG", "GGGCGGGG"])]
    limits = {"singles": singles, "pairs": pairs, "modules": modules, "matrices": matrices, "distance": (2, 30)}
    objective, one = objective_of(kind, library, mutation=0.9, **limits), np.ones(1, np.uint64)
    screened = screen(objective)
    run = Population(objective, gene_pool(objective, screened), np.zeros(1, int), np.array([300]), one, one)
    first, spares = run.random_models(screened.seeds[:, :0], one)
    # Youth and chance alone select, so that nothing but the limits confines the models.
    objective.evaluate = lambda models, _: Appraisal(len(born) + rng.random(len(models)), None, None, None)
    rng, born = np.random.default_rng(0), []
    run.begin(first, spares)
    for _ in range(20):
        run.advance()
        born += list(run.ranked_models()[0][:30])
    population = np.array(born)
    assert len(np.unique(population, axis=0)) > 400
    models = [Model.from_array(array, library) for array in (*first, *population)]
    assert {len(model.modules) for model in models} == set(range(modules[0], modules[1] + 1))
    every = [module for model in models for module in model.modules]
    assert {len(module.pairs) for module in every} == set(
        range(pairs[0], min(pairs[1], (matrices - singles[0]) // 2) + 1)
    )
    assert min(len(module.singles) for module in every) == singles[0]
    assert enc.holds_anchor(population).all()
    for model in models:
        model.to_array(library)  # checks the ranges of all fields
        assert not model.groups[0].negated
    for module in every:
        assert len(module.singles) <= singles[1] and len(module.matrices) <= matrices
        assert 50 <= module.window <= 100 and module.whereabouts != "anywhere"
        rivals = Counter(single.matrix if kind == "affinity" else max(single.matrix, "4") for single in module.singles)
        assert max(rivals.values(), default=1) == 1
        assert all(2 <= pair.distance[0] <= pair.distance[1] <= 30 for pair in module.pairs)
