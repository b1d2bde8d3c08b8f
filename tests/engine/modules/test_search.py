"""Many runs as one population."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from cismo.engine.device import Cpu
from cismo.engine.modules.logic import Target
from cismo.engine.modules.objective import SearchGoal
from cismo.engine.modules.search import Run, evolve
from tests.support.modules import LIBRARY, promoters_with_a_pair, settings_with, space_of

TEXTS, TARGET = promoters_with_a_pair(12, 20), Target.of(np.arange(32) < 12)
pytestmark = pytest.mark.parametrize("kind", ["affinity", "paper"])


def unlike_runs(modules):
    """Two restarts, a fold, a permutation and two tasks of a sweep."""
    settings = settings_with(modules=modules, distance=(12, 24), patience=3)
    search, other = (
        SearchGoal(TARGET, settings),
        settings_with(modules=modules, window=(40, 40), distance=(20, 22), singles=(1, 3)),
    )
    searches = [search, search, SearchGoal(TARGET.without(np.arange(32) % 4 == 0), settings)]
    searches += [SearchGoal(TARGET.reordered(np.random.default_rng(0).permutation(32)), settings)]
    searches += [SearchGoal(TARGET, replace(other, population=9, mutation=0.9, generations=5, weights=(1, 0, 0, 0, 1)))]
    searches += [SearchGoal(TARGET, replace(other, population=31, survival=0.2, prune=False, miss_cost=0.2))]
    return [Run(search, number % 2, ("run", number)) for number, search in enumerate(searches)]


def assert_same(outcomes, others):
    np.testing.assert_equal(list(map(vars, outcomes)), list(map(vars, others)))


@pytest.mark.parametrize("modules", [(1, 1), (1, 2)])
def test_a_run_ends_as_it_would_alone(kind, modules, monkeypatch):
    space, runs = space_of(Cpu(), kind, TEXTS), unlike_runs(modules)
    together = evolve(space, runs)
    assert len({len(outcome.history) for outcome in together}) > 1
    assert all(np.all(np.diff(outcome.history[:, 0]) >= 0) for outcome in together)
    assert not np.array_equal(together[0].history, together[1].history)
    assert_same(together, [evolve(space, [run])[0] for run in runs])
    monkeypatch.setattr("cismo.engine.modules.objective.CPU_TABLE_BYTES", 5000)
    assert_same(together, evolve(space, runs[::-1])[::-1])


def test_runs_go_on_from_any_generation(kind):
    space, runs, saved = space_of(Cpu(), kind, TEXTS), unlike_runs((1, 2)), []
    whole = evolve(space, runs, lambda done, states: saved.append(states()))
    for first in range(len(saved)):
        resumed = [replace(run, state=saved[(first + k) % len(saved)].get(k)) for k, run in enumerate(runs)]
        assert_same(evolve(space, resumed), whole)


def test_the_gpu_gives_the_cpus_results(kind, gpu):
    runs = unlike_runs((1, 2))[1::2]
    assert_same(*(evolve(space_of(device, kind, TEXTS, LIBRARY[:4]), runs) for device in (gpu, Cpu())))


@pytest.mark.parametrize("modules", [(1, 1), (1, 2)])
def test_a_generation_takes_few_launches_and_one_read_however_many_runs_there_are(kind, modules, gpu, soft_gpu):
    space, totals = space_of(gpu, kind, TEXTS, LIBRARY[:3]), {}
    settings = settings_with(population=5, generations=4, distance=(20, 22), modules=modules, prune=False)
    searches = [SearchGoal(TARGET, own) for own in (settings, replace(settings, generations=2))]
    for n_runs in (2, 20):
        soft_gpu.reset_counts()
        counts = []
        runs = [Run(searches[number % 2], 0, (number,)) for number in range(n_runs)]
        evolve(space, runs, lambda done, states: counts.append(soft_gpu.counts()))  # noqa: B023
        for generation in (after - before for before, after in pairwise(counts)):
            assert 0 < generation["launch"] <= 20
            assert (generation["blocking read"], generation["sort"]) == (1, 0)
        totals[n_runs] = soft_gpu.counts()["launch"]
    assert totals[20] == totals[2]
