"""Runs of the genetic algorithm, from their first models to a pruned one each. All advance as one population."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from cismo.engine.device import DeviceArray
from cismo.engine.dna import Array, offsets_of
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.fitness import AffinityObjective
from cismo.engine.modules.affinity.score import AffinityScorer
from cismo.engine.modules.breeding import GenePool, Genes, first_models
from cismo.engine.modules.hashing import Draws, subkeys
from cismo.engine.modules.logic import SHIFT, THRESHOLD, logic_of
from cismo.engine.modules.objective import Appraisal, Inquiry, Limits, Objective, SearchGoal, SearchSpace
from cismo.engine.modules.paper.fitness import PaperObjective
from cismo.engine.modules.population import Deme, Population, places_in
from cismo.engine.modules.screening import Screen, screen
from cismo.engine.randomness import stream

SEEDED_SHARE = 1 / 6  # of the first models, at most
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

    def key(self, purpose: str) -> np.uint64:
        return stream(self.seed, *self.name, purpose).integers(0, 1 << 64, dtype=np.uint64)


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
    screens = screen(objective)
    pool = GenePool(objective, screens)
    models, histories = _breed_until_done(objective, pool, screens, runs, search_of, observe)
    if pruned := [number for number, run in enumerate(runs) if run.search.settings.prune]:
        models[pruned] = _simplify(objective, pool, [runs[k] for k in pruned], search_of[pruned], models[pruned])

    lone = _conclude(objective, np.array([own.best_single for own in screens]), np.arange(len(screens)))
    singles = [(int(model[0, 1, enc.FIRST]), scores) for model, *_, scores in lone]
    return [
        EvolvedModel(*figures, history, *singles[search])
        for figures, history, search in zip(_conclude(objective, models, search_of), histories, search_of, strict=True)
    ]


def _first_population(
    objective: Objective, pool: GenePool, screens: Sequence[Screen], runs: Sequence[Run], search_of: Array
) -> tuple[DeviceArray, DeviceArray]:
    """The models, and a spare module for each."""
    xp, put = objective.xp, objective.device.put
    sizes = [run.search.settings.population for run in runs]
    run_of, place = places_in(sizes)
    searches, n_seeds = search_of[run_of], np.array([len(own.seeds) for own in screens])
    is_seeded = place < np.minimum(n_seeds[searches], np.ceil(np.array(sizes) * SEEDED_SHARE)[run_of])
    seeds = xp.concatenate([put(np.concatenate([own.seeds for own in screens])), pool.no_module[None]])
    seeds = seeds[put(np.where(is_seeded, offsets_of(n_seeds)[searches] + place, len(seeds) - 1))]
    draws = Draws(xp, subkeys(put(np.array([run.key("first") for run in runs])[run_of]), put(place)))
    genes = Genes(pool, put(searches), pool.bounds.take(put(searches)), draws)
    return first_models(genes, seeds), genes.small_modules() if pool.n_modules > 1 else seeds


def _breed_until_done(
    objective: Objective,
    pool: GenePool,
    screens: Sequence[Screen],
    runs: Sequence[Run],
    search_of: Array,
    observe: Observer,
) -> tuple[Array, list[Array]]:
    """Each run's best model and history."""
    device, sizes = objective.device, np.array([run.search.settings.population for run in runs])
    models, spares = _first_population(objective, pool, screens, runs, search_of)
    histories, demes = [], []
    for run, search, start, size in zip(runs, search_of, offsets_of(sizes), sizes, strict=False):
        if run.state:
            models[start : start + size] = device.put(run.state.population)
        histories.append(run.state.history[:-1].tolist() if run.state else [])  # the last is measured again
        demes.append(Deme(search, size, run.key("generations"), len(histories[-1])))
    population = Population(objective, pool, demes, models, spares)
    best, active = population.best_models(), list(range(len(runs)))

    def states() -> dict[int, State]:
        populations = np.split(device.get(population.models).copy(), sizes[active].cumsum()[:-1])
        return {k: State(own, np.array(histories[k])) for k, own in zip(active, populations, strict=True)}

    while True:
        for number, figures in zip(active, population.summary().tolist(), strict=True):
            histories[number].append(figures)
        left = sum(1 - len(histories[k]) / runs[k].search.settings.generations for k in active)
        observe(1 - left / len(runs), states)
        goes_on = np.array([not _is_finished(runs[k], histories[k], objective) for k in active])
        if not goes_on.all():
            best[device.put(np.array(active))] = population.best_models()
            if not goes_on.any():
                return device.get(best), [np.array(history) for history in histories]
            population.keep(goes_on)
            active = list(compress(active, goes_on))
        population.advance()


def _is_finished(run: Run, history: list[list[float]], objective: Objective) -> bool:
    settings, best = run.search.settings, history[-1][0]
    has_stalled = len(history) > settings.patience and best - history[-1 - settings.patience][0] < objective.least_gain(
        best
    )
    return has_stalled or len(history) >= settings.generations


def _simplify(objective: Objective, pool: GenePool, runs: Sequence[Run], search_of: Array, models: Array) -> Array:
    """Prune each model, tune what is left, and tidy its pairs."""
    device, limits = objective.device, [run.search.settings.limits for run in runs]
    pruning = (prune(objective, model, own) for model, own in zip(models, limits, strict=True))
    models = np.array(objective.answer(pruning, search_of))
    if objective.tuning_generations:
        sizes = [min(TUNING_POPULATION, run.search.settings.population) for run in runs]
        demes = list(map(Deme, search_of, sizes, (run.key("tuning") for run in runs)))
        copies = device.put(models)[device.put(places_in(sizes)[0])]
        population = Population(objective, pool, demes, copies, copies[:, 0])
        for _ in range(objective.tuning_generations):
            population.advance(tune_only=True)
        models = device.get(population.best_models())
    return np.array(objective.answer((tidy_pairs(model, objective.negligible) for model in models), search_of))


def _conclude(objective: Objective, models: Array, search_of: Array) -> list[tuple[Array, Array, float, float, Array]]:
    """For each model, the first fields of its `EvolvedModel`."""
    device, scorer = objective.device, objective.space.scorer
    rows: list[tuple[Array, Array, float, float, Array]] = []
    for chunk in objective.chunks(models):
        own, searches = device.put(models[chunk]), device.put(search_of[chunk])
        fitness = objective.evaluate(own, searches).fitness
        own, parts = objective.complete(own, searches)
        scores = scorer.score(own.reshape(-1, *own.shape[2:]))
        sums = objective.sums.gather(scores.table, logic_of(device.xp, own, scores.row_of), searches)
        own, parts, fitness, steps = map(device.get, (own, parts, fitness, sums[THRESHOLD]))
        thresholds = ((steps << SHIFT) / enc.MAX_SCORE).tolist()
        rows += zip(own, parts, fitness.tolist(), thresholds, scorer.promoter_scores(own), strict=True)
    return rows


def prune(objective: Objective, model: Array, limits: Limits) -> Inquiry[Array]:
    """Drop the part that least earns its place, until all do."""
    while options := list(_simplifications(model, limits)):
        simpler, parts = map(np.array, zip(*options, strict=True))
        figures = np.array((yield np.concatenate([model[None], simpler, parts])))
        whole, without, alone = (Appraisal(*own) for own in np.split(figures, [1, 1 + len(options)], axis=1))
        margins = objective.margins(whole, without, alone, enc.n_matrices(parts))
        if margins.min() >= 0:
            break
        model = simpler[margins.argmin()]
    return model


def _simplifications(model: Array, limits: Limits) -> Iterator[tuple[Array, Array]]:
    """The model without each part that the limits can spare, and that part alone."""
    n_modules = int(enc.is_present(model).sum())
    (blank,) = enc.empty_population(1, 1, model.shape[1] - 1)
    for number in range(n_modules):
        module = np.concatenate([model[number : number + 1], np.repeat(blank, len(model) - 1, axis=0)])
        module[0, 0, enc.JOINED : enc.NEGATED + 1] = 0
        if n_modules > limits.modules[0]:
            simpler = np.concatenate([np.delete(model, number, axis=0), blank])
            if number + 1 < n_modules and not model[number, 0, enc.JOINED] and simpler[number, 0, enc.JOINED]:
                simpler[number, 0, enc.JOINED : enc.NEGATED + 1] = model[number, 0, enc.JOINED : enc.NEGATED + 1]
            if not simpler[0, 0, enc.NEGATED]:
                yield simpler, module
        used = np.flatnonzero(enc.has_term(model[number])) + 1
        singles, pairs = used[used <= limits.singles[1]], used[used > limits.singles[1]]
        for rows, least in ((singles, limits.singles[0]), (pairs, limits.pairs[0])):
            for row in rows if len(rows) > least and len(used) > 1 else ():
                simpler, term = model.copy(), module.copy()
                simpler[number, row] = enc.NO_TERM
                term[0, 1:], term[0, row] = enc.NO_TERM, module[0, row]
                if enc.holds_anchor(simpler[number]):
                    yield simpler, term


def tidy_pairs(model: Array, negligible: Callable[[float], float]) -> Inquiry[Array]:
    """Free each orientation, and narrow each range of distances, as far as that costs next to nothing."""
    for module, row in np.argwhere(enc.has_pair(model)) + np.array([0, 1]):
        for field in (enc.FACING, enc.SECOND_FACING, enc.NEAREST, enc.FARTHEST):
            term = model[module, row]
            distances = np.unique(np.linspace(term[enc.NEAREST], term[enc.FARTHEST], 100).round())
            values = {enc.NEAREST: distances[::-1], enc.FARTHEST: distances}.get(field, [enc.EITHER, term[field]])
            candidates = np.repeat(model[None], len(values), axis=0)
            candidates[:, module, row, field] = values
            fitness = (yield candidates).fitness
            model = candidates[np.argmax(fitness >= fitness.max() - negligible(fitness.max()))]
    return model
