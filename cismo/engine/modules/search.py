"""One run of the genetic algorithm, from a random population to a pruned model."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.draw import new_state
from cismo.engine.modules import genome as g
from cismo.engine.modules.breeding import Limits, Pool, breed, randomise
from cismo.engine.modules.fitness import Fitness, Target
from cismo.engine.modules.judge import Judge, Verdict, promoter_scores
from cismo.engine.modules.score import Scorer
from cismo.engine.modules.settings import Settings
from cismo.engine.seeds import stream
from cismo.errors import CismoError

PROGRESS = 2e-4  # a smaller gain over `patience` generations ends a run
TUNING_GENERATIONS = 25
_SCREENED_CUTOFFS = np.array([0, 0.2, 0.4, 0.6, 0.8, 0.95])
_SCREENED_AT_ONCE = 600


@dataclass(frozen=True)
class Problem:
    scorer: Scorer
    lowest: Array  # each matrix's cut-off in the index, in thousandths
    twins: Array
    widths: Array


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


def unrelated_matrices(twins: Array, count: int) -> Array:
    chosen: list[int] = []
    for matrix in np.argsort(twins.sum(axis=1), kind="stable").tolist():
        if len(chosen) < max(count, 1) and not twins[matrix, chosen].any():
            chosen.append(matrix)
    if len(chosen) < count:
        raise CismoError(
            f"The library has {len(chosen)} unlike matrices, too few for {count} singles; lower --singles."
        )
    return np.array(chosen)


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
    pool, single = _screen(problem, judge, limits)
    if state is None:
        population = g.empty_population(settings.population, limits.modules[1], limits.singles[1] + limits.pairs[1])
        randomise(new_state(stream(seed, *run, "first")), limits, pool, population)
        state = State(population, np.empty((0, 2)))

    def next_generation(population: Array, name: tuple[str, int], tune_only: bool) -> tuple[Array, Verdict]:
        verdict = judge(population)
        _, distinct = np.unique(verdict.identity, return_index=True)
        order = distinct[np.lexsort((distinct, -verdict.fitness[distinct]))]
        parents = order[: min(max(1, round(settings.survival * len(population))), len(population) - 1)]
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
        population = np.repeat(_prune(judge, model, limits, len(pool.lowest))[None], min(100, settings.population), 0)
        for generation in range(TUNING_GENERATIONS):
            population, _ = next_generation(population, ("tuning", generation), True)
        model = population[0]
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


def _screen(problem: Problem, judge: Judge, limits: Limits) -> tuple[Pool, Array]:
    """Try each matrix alone. Half of later draws favour those that did well; the best is the model to beat."""
    n, lowest = len(problem.lowest), problem.lowest
    cutoffs = lowest[:, None] + (_SCREENED_CUTOFFS * (g.CUTOFF_UNITS - lowest[:, None])).astype(np.int64)
    counts = np.where(np.arange(cutoffs.shape[1] * 2) % 2, limits.kappa[1], limits.kappa[0])
    cutoffs = np.repeat(cutoffs, 2, axis=1)
    models = g.empty_population(cutoffs.size, 1, 1)
    models[:, 0, 0, g.WINDOW] = limits.window[1]
    terms = models[:, 0, 1]
    terms[:, g.FIRST], terms[:, g.CUTOFF] = np.repeat(np.arange(n), cutoffs.shape[1]), cutoffs.ravel()
    terms[:, g.IMPACT], terms[:, g.COUNT] = g.IMPACT_UNITS, np.tile(counts, n)
    batches = (models[at : at + _SCREENED_AT_ONCE] for at in range(0, len(models), _SCREENED_AT_ONCE))
    separation = np.concatenate([judge(batch).parts[:, :3].sum(axis=1) for batch in batches]).reshape(n, -1)
    ranked = np.argsort(-separation.max(axis=1), kind="stable")
    # Twins of a better matrix go to the back, so that one large family does not take all the draws.
    shadowed = np.tril(problem.twins[np.ix_(ranked, ranked)], -1).sum(axis=1)
    ranked = ranked[np.argsort(shadowed > 1, kind="stable")]
    favour = 1 / (np.arange(n) + 4)
    draws = np.repeat(ranked, 1 + (2 * n * favour / favour.sum()).astype(np.int64))
    best_alone = cutoffs[np.arange(n), separation.argmax(axis=1)]
    unrelated = unrelated_matrices(problem.twins, limits.singles[0])
    return Pool(lowest, best_alone, draws, problem.twins, unrelated, problem.widths), models[separation.argmax()]


def _prune(judge: Judge, model: Array, limits: Limits, n_library: int) -> Array:
    """Drop parts while one explains no more than the best of that many unrelated matrices would by chance."""
    chance = 2 * math.log(n_library) + 6
    while simpler := list(_simplifications(model, limits)):
        candidates = np.array([model, *simpler])
        verdict, sizes = judge(candidates), g.n_matrices(candidates)
        unexplained = np.log(np.maximum(1 - verdict.parts[:, 0], 1e-12))
        loss = (judge.fitness.n * (unexplained[1:] - unexplained[0]) / (sizes[0] - sizes[1:])).round(6)
        loss[verdict.fitness[1:] >= verdict.fitness[0]] -= chance
        if loss.min() >= chance:
            break
        model = simpler[int(loss.argmin())]
    return model


def _simplifications(model: Array, limits: Limits) -> Iterator[Array]:
    n_modules = int(g.is_present(model).sum())
    (blank,) = g.empty_population(1, 1, model.shape[1] - 1)
    for number in range(n_modules):
        if n_modules > limits.modules[0]:
            simpler = np.concatenate([np.delete(model, number, axis=0), blank])
            if number + 1 < n_modules and not model[number, 0, g.JOINED] and simpler[number, 0, g.JOINED]:
                simpler[number, 0, g.JOINED : g.NEGATED + 1] = model[number, 0, g.JOINED : g.NEGATED + 1]
            if not simpler[0, 0, g.NEGATED]:
                yield simpler
        used = np.flatnonzero(model[number, 1:, g.FIRST] != g.ABSENT) + 1
        singles, pairs = used[used <= limits.singles[1]], used[used > limits.singles[1]]
        for rows, least, stop in (
            (singles, limits.singles[0], 1 + limits.singles[1]),
            (pairs, limits.pairs[0], model.shape[1]),
        ):
            for row in rows if len(rows) > least and len(used) > 1 else ():
                simpler = model.copy()
                simpler[number, row:stop] = np.concatenate([model[number, row + 1 : stop], blank[0, 1:2]])
                yield simpler
