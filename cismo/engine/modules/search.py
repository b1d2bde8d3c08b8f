"""Runs of the genetic algorithm, from their first models to a pruned one each. All advance as one population."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cismo.engine.dna import Array, offsets_of
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.fitness import AffinityObjective
from cismo.engine.modules.affinity.score import AffinityScorer
from cismo.engine.modules.breeding import GenePool
from cismo.engine.modules.logic import SHIFT, THRESHOLD
from cismo.engine.modules.objective import Objective, SearchGoal, SearchSpace
from cismo.engine.modules.paper.fitness import PaperObjective
from cismo.engine.modules.population import Population, gene_pool
from cismo.engine.modules.screening import screen
from cismo.engine.randomness import stream

TUNING_POPULATION = 100


@dataclass(frozen=True)
class State:
    """All that is needed to go on: random numbers follow from the generation."""

    population: Array
    history: Array  # (generations, 2): the best and the mean fitness so far


@dataclass(frozen=True)
class Run:
    search: SearchGoal
    seed: int
    name: tuple[str | int, ...]  # of its random numbers
    state: State | None = None  # to go on from


@dataclass(frozen=True)
class EvolvedModel:
    model: Array
    parts: Array  # of the fitness
    fitness: float
    threshold: float
    scores: Array
    history: Array
    single: int  # the matrix that does best alone
    single_scores: Array


# Called after each generation with the share that is done, and a function that reads the unfinished runs' states.
Observer = Callable[[float, Callable[[], dict[int, State]]], None]


def evolve(
    space: SearchSpace, runs: Sequence[Run], observe: Observer = lambda done, states: None
) -> list[EvolvedModel]:
    """Each run ends as it would alone. Their limits must have one `shape`."""
    numbers = {search: number for number, search in enumerate(dict.fromkeys(run.search for run in runs))}
    kind = AffinityObjective if isinstance(space.scorer, AffinityScorer) else PaperObjective
    objective, search_of = kind(space, list(numbers)), np.array([numbers[run.search] for run in runs])
    screened = screen(objective)
    pool = gene_pool(objective, screened)
    models, histories = _breed_until_done(objective, pool, screened.seeds, runs, search_of, observe)
    if pruned := [number for number, run in enumerate(runs) if run.search.settings.prune]:
        models[pruned] = _simplify(objective, pool, [runs[k] for k in pruned], search_of[pruned], models[pruned])

    lone = _conclude(objective, screened.best_singles, np.arange(len(numbers)))
    singles = [(int(model[0, 1, enc.FIRST]), scores) for model, *_, scores in lone]
    return [
        EvolvedModel(*figures, history, *singles[search])
        for figures, history, search in zip(_conclude(objective, models, search_of), histories, search_of, strict=True)
    ]


def _keys(runs: Sequence[Run], purpose: str) -> Array:
    return np.array([stream(run.seed, *run.name, purpose).integers(0, 1 << 64, dtype=np.uint64) for run in runs])


def _breed_until_done(
    objective: Objective, pool: GenePool, seeds: Array, runs: Sequence[Run], search_of: Array, observe: Observer
) -> tuple[Array, list[Array]]:
    """Each run's best model and history."""
    settings = [run.search.settings for run in runs]
    sizes, most, patience = np.array([(own.population, own.generations, own.patience) for own in settings]).T
    ages = np.array([len(run.state.history) - 1 if run.state else 0 for run in runs])  # the last is measured again
    population = Population(objective, pool, search_of, sizes, _keys(runs, "generations"), ages)
    models, spares = population.random_models(seeds, _keys(runs, "first"))
    histories, active = np.zeros((len(runs), ages.max() + 1, 2)), np.arange(len(runs))
    for run, history, start in zip(runs, histories, offsets_of(sizes), strict=False):
        if run.state:
            models[start : start + len(run.state.population)] = objective.device.put(run.state.population)
            history[: len(run.state.history)] = run.state.history
    population.begin(models, spares)

    def states() -> dict[int, State]:
        ranked = population.ranked_models()
        return {k: State(ranked[k], histories[k, : ages[k]].copy()) for k in active.tolist()}

    while True:
        if ages.max() == histories.shape[1]:
            histories = np.concatenate([histories, histories], axis=1)
        histories[active, ages[active]] = population.summary()[active]
        ages[active] += 1
        observe(1 - (1 - ages / most)[active].sum() / len(runs), states)
        best, earlier = (histories[active, (ages - 1 - back).clip(0)[active], 0] for back in (0, patience))
        has_stalled = (ages > patience)[active] & (best - earlier < objective.least_gain(best))
        if (ends := has_stalled | (ages >= most)[active]).all():
            return population.best_models(), [history[:age] for history, age in zip(histories, ages, strict=True)]
        if ends.any():
            active = active[~ends]
            population.keep(np.isin(np.arange(len(runs)), active))
        population.advance()


def _simplify(objective: Objective, pool: GenePool, runs: Sequence[Run], search_of: Array, models: Array) -> Array:
    """Prune each model, tune what is left, and tidy its pairs."""
    models = prune(objective, models, search_of)
    if objective.tuning_generations:
        sizes = np.array([min(TUNING_POPULATION, run.search.settings.population) for run in runs])
        population = Population(objective, pool, search_of, sizes, _keys(runs, "tuning"), np.zeros(len(runs)))
        copies = objective.device.put(np.repeat(models, sizes, axis=0))
        population.begin(copies, copies[0])  # tuning takes no spares
        for _ in range(objective.tuning_generations):
            population.advance(tune_only=True)
        models = population.best_models()
    return tidy_pairs(objective, models, search_of)


def _conclude(objective: Objective, models: Array, search_of: Array) -> list[tuple[Array, Array, float, float, Array]]:
    """For each model, the first fields of its `EvolvedModel`."""
    device, scorer = objective.device, objective.space.scorer
    rows: list[tuple[Array, Array, float, float, Array]] = []
    for chunk in objective.chunks(models):
        figures, searches = objective.appraise(models[chunk], search_of[chunk]), device.put(search_of[chunk])
        own = objective.completed(device.put(models[chunk]), searches)
        steps = device.get(objective.targets.sums(device, scorer.score(own), own, searches))[:, THRESHOLD]
        own, thresholds = device.get(own), ((steps << SHIFT) / enc.MAX_SCORE).tolist()
        rows += zip(own, figures.parts, figures.fitness.tolist(), thresholds, scorer.promoter_scores(own), strict=True)
    return rows


def prune(objective: Objective, models: Array, search_of: Array) -> Array:
    """Drop the part of each model that least earns its place, until all do."""
    models, active = models.copy(), np.arange(len(models))
    fewest = np.array([search.settings.limits[:3] for search in objective.searches])[search_of, :, 0]
    while len(active):
        options = zip(*_simplifications(models[active], *fewest[active].T), strict=True)
        owners, simpler, parts = map(np.concatenate, options)
        owners = active[owners]
        whole, without, alone = (objective.appraise(own, search_of[owners]) for own in (models[owners], simpler, parts))
        margins = objective.margins(whole, without, alone, enc.n_matrices(parts))
        order = np.argsort(margins, kind="stable")[: np.count_nonzero(margins < 0)]
        active, weakest = np.unique(owners[order], return_index=True)
        models[active] = simpler[order[weakest]]
    return models


def _simplifications(
    models: Array, fewest_singles: Array, fewest_pairs: Array, fewest_modules: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """For each place of a part: the models whose limits can spare it, each without it, and the part alone."""
    blank = enc.empty_population(len(models), models.shape[1], models.shape[2] - 1)
    logic = slice(enc.JOINED, enc.NEGATED + 1)
    is_present, has_term, has_pair = enc.is_present(models), enc.has_term(models), enc.has_pair(models)
    for number in range(models.shape[1]):
        module = np.concatenate([models[:, number, None], blank[:, 1:]], axis=1)
        module[:, 0, 0, logic] = 0
        simpler = np.concatenate([np.delete(models, number, axis=1), blank[:, :1]], axis=1)
        led = (models[:, number, 0, enc.JOINED] == 0) & (simpler[:, number, 0, enc.JOINED] != 0)
        simpler[led, number, 0, logic] = models[led, number, 0, logic]
        is_spare = is_present[:, number] & (is_present.sum(axis=1) > fewest_modules)
        owners = np.flatnonzero(is_spare & (simpler[:, 0, 0, enc.NEGATED] == 0))
        yield owners, simpler[owners], module[owners]

        n_terms, n_pairs = has_term[:, number].sum(axis=1), has_pair[:, number].sum(axis=1)
        for place in range(has_term.shape[2]):
            is_spare = np.where(has_pair[:, number, place], n_pairs > fewest_pairs, n_terms - n_pairs > fewest_singles)
            simpler, term = models.copy(), module.copy()
            simpler[:, number, 1 + place] = enc.NO_TERM
            term[:, 0, 1:], term[:, 0, 1 + place] = enc.NO_TERM, module[:, 0, 1 + place]
            is_spare &= has_term[:, number, place] & (n_terms > 1) & enc.holds_anchor(simpler[:, number])
            yield np.flatnonzero(is_spare), simpler[is_spare], term[is_spare]


def tidy_pairs(objective: Objective, models: Array, search_of: Array) -> Array:
    """Free each orientation, and narrow each range of distances, as far as that costs next to nothing."""
    models = models.copy()
    for module, row in np.argwhere(enc.has_pair(models).any(axis=0)) + np.array([0, 1]):
        owners = np.flatnonzero(models[:, module, row, enc.SECOND] != enc.ABSENT)
        for field in (enc.FACING, enc.SECOND_FACING, enc.NEAREST, enc.FARTHEST):
            terms = models[owners, module, row]
            distances = np.linspace(terms[:, enc.NEAREST], terms[:, enc.FARTHEST], 100, axis=1).round()
            facings = np.column_stack([np.full(len(owners), enc.EITHER), terms[:, field]])
            values = {enc.NEAREST: distances[:, ::-1], enc.FARTHEST: distances}.get(field, facings)
            is_new = np.diff(values, prepend=-1) != 0
            askers, fitness = owners[np.nonzero(is_new)[0]], np.full(values.shape, -np.inf)
            candidates = models[askers]
            candidates[:, module, row, field] = values[is_new]
            fitness[is_new] = objective.appraise(candidates, search_of[askers]).fitness
            best = fitness.max(axis=1, keepdims=True)
            chosen = np.argmax(fitness >= best - objective.negligible(best), axis=1)
            models[owners, module, row, field] = values[np.arange(len(owners)), chosen]
    return models
