"""One run of the genetic algorithm, from a random population to a pruned model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.draw import new_state
from cismo.engine.modules import genome as g
from cismo.engine.modules.breeding import breed, randomise
from cismo.engine.modules.fitness import Fitness, Target
from cismo.engine.modules.judge import Judge, Verdict, promoter_scores
from cismo.engine.modules.pruning import prune, tidy_pairs
from cismo.engine.modules.screening import Problem, screen_pairs, screen_singles
from cismo.engine.modules.selection import survivors
from cismo.engine.modules.settings import Settings
from cismo.engine.seeds import stream

PROGRESS = 2e-4  # a smaller gain over `patience` generations ends a run
TUNING_GENERATIONS = 25


@dataclass(frozen=True)
class State:
    """All that is needed to go on: random numbers follow from the generation."""

    population: Array
    history: Array  # best and mean fitness of each generation so far


@dataclass(frozen=True)
class Outcome:
    model: Array
    parts: Array
    fitness: float
    threshold: float
    scores: Array
    history: Array
    single: int  # the matrix that does best alone
    single_scores: Array


def search(
    problem: Problem,
    target: Target,
    settings: Settings,
    seed: int,
    run: tuple[str | int, ...],
    state: State | None = None,
    observe: Callable[[State], None] = lambda state: None,
) -> Outcome:
    """`run` names the random stream. `observe` sees each generation's state, from which a later call can go on."""
    scorer, limits = problem.scorer, settings.limits
    judge = Judge(scorer, Fitness(scorer.device, target, settings.weights, settings.miss_cost))
    pool, single = screen_singles(problem, judge, limits)
    if state is None:
        population = g.empty_population(settings.population, limits.modules[1], limits.singles[1] + limits.pairs[1])
        pairs = screen_pairs(judge, limits, pool)[: len(population) // 8]
        randomise(new_state(stream(seed, *run, "first")), limits, pool, pairs, population)
        state = State(population, np.empty((0, 2)))

    def next_generation(population: Array, name: tuple[str, int], tune_only: bool) -> tuple[Array, Verdict]:
        verdict = judge(population)
        n_parents = min(max(1, round(settings.survival * len(population))), len(population) - 1)
        parents = survivors(np.argsort(-verdict.fitness, kind="stable"), verdict.identity, verdict.niche, n_parents)
        children = np.empty_like(population)
        children[: len(parents)] = population[parents]
        rates = float(settings.recombination), float(settings.mutation)
        breed(new_state(stream(seed, *run, *name)), limits, pool, children, len(parents), *rates, tune_only)
        return children, verdict

    while not _finished(state.history, settings):
        population, verdict = next_generation(state.population, ("generation", len(state.history)), False)
        state = State(population, np.vstack([state.history, [verdict.fitness.max(), verdict.fitness.mean()]]))
        observe(state)
    model = state.population[0]
    if settings.prune:
        population = np.repeat(prune(judge, model, limits, len(pool.lowest))[None], min(100, settings.population), 0)
        for generation in range(TUNING_GENERATIONS):
            population, _ = next_generation(population, ("tuning", generation), True)
        model = tidy_pairs(judge, population[0])
    verdict = judge(model[None])
    return Outcome(
        model,
        verdict.parts[0],
        float(verdict.fitness[0]),
        float(verdict.threshold[0] / g.FULL),
        promoter_scores(scorer, model),
        state.history,
        int(single[0, 1, g.FIRST]),
        promoter_scores(scorer, single),
    )


def _finished(history: Array, settings: Settings) -> bool:
    stalled = len(history) > settings.patience and history[-1, 0] - history[-1 - settings.patience, 0] < PROGRESS
    return stalled or len(history) >= settings.generations
