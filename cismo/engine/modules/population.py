"""The models of many runs as one population, which stays on the device, and which of them go on."""

from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array, offsets_of
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.breeding import Demes, GenePool, breed, first_models
from cismo.engine.modules.hashing import model_key, niche_key
from cismo.engine.modules.objective import Objective
from cismo.engine.modules.screening import Screen, unrelated_matrices
from cismo.engine.portable import launch, threads

FITNESS_UNITS = 1 << 20  # selection sees fitness as a whole number of these
NICHE_SHARE = 0.05  # of a run's parents
SEEDED_SHARE = 1 / 6  # of the first models, at most
_FIELD_CHOICES = 55 * 8  # a multiple of the length of each list of fields in `Tuning`


class Members(NamedTuple):
    """An element for each model."""

    fitness: DeviceArray
    identity: DeviceArray
    niche: DeviceArray


def gene_pool(objective: Objective, screen: Screen) -> GenePool:
    space, tuning = objective.space, objective.tuning
    limits = [search.settings.limits for search in objective.searches]
    fields, n_singles = (tuning.single_fields, tuning.pair_fields), limits[0].singles[1]
    tables = (
        [np.hstack(own) for own in limits],
        screen.draws,
        screen.singles,
        screen.best_singles[:, 0, 0],
        np.column_stack([space.lowest, space.highest, space.scorer.widths]),
        space.rivals,
        np.resize(unrelated_matrices(space.rivals, n_singles), n_singles),
        [np.resize(own, _FIELD_CHOICES) for own in fields],
    )
    is_sliding = bool(screen.best_singles[0, 0, 0, enc.ANCHOR] == enc.SLIDING)
    numbers = tuning.impacts, space.offsets, tuning.window_step, is_sliding
    return GenePool._make([*(objective.device.put(np.asarray(table, np.int32)) for table in tables), *numbers])


class Population:
    """Runs of these sizes, each with its search, its key, and the number of generations that it has behind it."""

    def __init__(
        self, objective: Objective, pool: GenePool, searches: Array, sizes: Array, keys: Array, generations: Array
    ) -> None:
        self._objective, self._pool, self._device, self._n_advanced = objective, pool, objective.device, 0
        settings = [objective.searches[search].settings for search in searches]
        n_parents = np.rint([own.survival for own in settings] * sizes).clip(1, sizes - 1)
        self._starts, self._sizes, self._run_of = offsets_of(sizes), sizes, np.repeat(np.arange(len(sizes)), sizes)
        self._search_of, places = searches[self._run_of], np.arange(len(self._run_of))
        self._ranks = places - self._starts[self._run_of]
        self._is_child = self._ranks >= n_parents[self._run_of]
        columns = [own.astype(np.int32) for own in (self._run_of, places, self._starts, n_parents, searches)]
        rates = np.array([(own.recombination, own.mutation) for own in settings], float)
        self._demes = Demes(*map(self._device.put, (*columns, keys, generations.astype(np.int32), rates)))
        self._members = Members(
            *(self._device.xp.empty(len(places), kind) for kind in (np.int64, np.uint64, np.uint64))
        )
        self.keep(np.ones(len(sizes), bool))

    def random_models(self, seeds: Array, keys: Array) -> tuple[DeviceArray, DeviceArray]:
        """The first models, some of which begin with their search's `seeds`, and a spare module for each."""
        xp, put, n = self._device.xp, self._device.put, len(self._run_of)
        n_modules = self._objective.searches[0].settings.limits.modules[1]
        empty = put(enc.empty_population(1, n_modules, seeds.shape[2] - 1))
        models, spares = xp.tile(empty, (n, 1, 1, 1)), xp.tile(empty[0, :1], (n, 1, 1))
        seeded = np.flatnonzero(self._ranks < np.minimum(seeds.shape[1], self._sizes * SEEDED_SHARE)[self._run_of])
        models[put(seeded), 0] = put(seeds)[put(self._search_of[seeded]), put(self._ranks[seeded])]
        demes, streams = self._demes._replace(keys=put(keys)), xp.empty((n, 1), np.uint64)
        launch(self._device, first_models, n, self._pool, demes, streams, models, spares)
        return models, spares

    def begin(self, models: DeviceArray, spares: DeviceArray) -> None:
        self._models, self._spares = self._device.xp.empty_like(models), spares
        self._admit(self._places, models, self._device.put(self._search_of))

    def advance(self, tune_only: bool = False) -> None:
        """Replace all but each run's parents by their children."""
        xp, n = self._device.xp, len(self._children)
        born = xp.empty((n, *self._models.shape[1:]), np.int32)
        room = xp.empty((n, 1), np.uint64), xp.empty((n, *born.shape[2:]), np.int32)
        arguments = self._children, self._n_advanced, tune_only, self._models, self._spares, *room, born
        launch(self._device, breed, n, self._pool, self._demes, *arguments)
        self._admit(self._children, born, self._child_searches)
        self._n_advanced += 1

    def keep(self, goes_on: Array) -> None:
        """Go on with some of the runs. The others stay as they are."""
        put, is_kept = self._device.put, goes_on[self._run_of]
        self._places = put(np.flatnonzero(is_kept).astype(np.int32))
        children = np.flatnonzero(is_kept & self._is_child)
        self._children, self._child_searches = put(children.astype(np.int32)), put(self._search_of[children])

    def summary(self) -> Array:
        """Shape (runs, 2): the best and the mean fitness. Only here does the host wait for the device."""
        figures = self._device.xp.empty((len(self._sizes), 2))
        launch(self._device, _summarise, len(figures), self._demes, self._members.fitness, figures)
        return self._device.get(figures)

    def best_models(self) -> Array:
        return self._device.get(self._models[self._demes.order[self._demes.starts[:-1]]])

    def ranked_models(self) -> list[Array]:
        """Of each run."""
        return np.split(self._device.get(self._models[self._demes.order]), self._starts[1:-1])

    def _admit(self, places: DeviceArray, born: DeviceArray, search_of: DeviceArray) -> None:
        fitness = self._objective.evaluate(born, search_of).fitness
        launch(self._device, _enrol, len(born), self._demes.order, places, born, fitness, self._models, self._members)
        rank(self._device, self._demes, self._members, self._places)


@kernel
def _enrol(order: Array, places: Array, born: Array, fitness: Array, models: Array, members: Members) -> None:
    """The newborn replace the models at these places."""
    for k in threads(len(born)):
        model = order[places[k]]
        for number in range(born.shape[1]):
            for row in range(born.shape[2]):
                for field in range(enc.FIELDS):
                    models[model, number, row, field] = born[k, number, row, field]
        members.fitness[model] = np.rint(fitness[k] * FITNESS_UNITS)
        members.identity[model], members.niche[model] = model_key(born[k]), niche_key(born[k])


@kernel
def _summarise(demes: Demes, fitness: Array, figures: Array) -> None:
    for run in threads(len(figures)):
        start, stop, total = demes.starts[run], demes.starts[run + 1], np.int64(0)
        for model in range(start, stop):
            total += fitness[model]
        figures[run, 0] = fitness[demes.order[start]] / FITNESS_UNITS
        figures[run, 1] = total / (FITNESS_UNITS * np.int64(stop - start))


def rank(device: Device, demes: Demes, members: Members, places: DeviceArray) -> None:
    """Bring `demes.order` up to date at the `places` of some runs: in each, the best distinct models come first.

    Variants of one model beyond their share come after those, or they would crowd out all others. Copies come last.
    Of equals, the earlier stays so. The CPU sorts; on a GPU each model counts those that come before it.
    """
    if isinstance(device, Gpu):
        former = demes._replace(order=demes.order.copy())
        is_copy, tiers = (device.xp.empty(len(demes.order), np.int32) for _ in range(2))
        launch(device, _find_copies, len(places), former, members, places, is_copy)
        launch(device, _find_tiers, len(places), former, members, places, is_copy, tiers)
        launch(device, _take_places, len(places), former, members, places, tiers, demes.order)
        return
    runs, models = demes.run_of[places], demes.order[places]
    models = models[np.lexsort((-members.fitness[models], runs))]
    is_copy = _count_earlier(runs, members.identity[models], np.ones(len(runs), bool)) > 0
    n_better = _count_earlier(runs, members.niche[models], ~is_copy)
    tiers = np.where(is_copy, 2, n_better + 1 > np.maximum(demes.n_parents[runs] * NICHE_SHARE, 1))
    demes.order[places] = models[np.argsort(3 * runs + tiers, kind="stable")]


def _count_earlier(runs: Array, keys: Array, is_counted: Array) -> Array:
    """For each model, the earlier ones of its run that have its key."""
    keys = keys ^ runs.astype(np.uint64) << np.uint64(32)
    alike, counts = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    keys, n_before = keys[alike], is_counted[alike].cumsum() - is_counted[alike]
    counts[alike] = n_before - n_before[np.searchsorted(keys, keys)]
    return counts


@helper
def _is_fitter(demes: Demes, members: Members, other: int, place: int) -> bool:
    return members.fitness[demes.order[other]] + (other < place) > members.fitness[demes.order[place]]


@kernel
def _find_copies(demes: Demes, members: Members, places: Array, is_copy: Array) -> None:
    for k in threads(len(places)):
        place, run, found = places[k], demes.run_of[places[k]], False
        for other in range(demes.starts[run], demes.starts[run + 1]):
            if members.identity[demes.order[other]] == members.identity[demes.order[place]]:
                found = found or _is_fitter(demes, members, other, place)
        is_copy[place] = found


@kernel
def _find_tiers(demes: Demes, members: Members, places: Array, is_copy: Array, tiers: Array) -> None:
    for k in threads(len(places)):
        place, run, n_better = places[k], demes.run_of[places[k]], 0
        for other in range(demes.starts[run], demes.starts[run + 1]):
            if members.niche[demes.order[other]] == members.niche[demes.order[place]] and not is_copy[other]:
                n_better += _is_fitter(demes, members, other, place)
        tiers[place] = 2 if is_copy[place] else n_better + 1 > max(demes.n_parents[run] * NICHE_SHARE, 1)


@kernel
def _take_places(demes: Demes, members: Members, places: Array, tiers: Array, order: Array) -> None:
    for k in threads(len(places)):
        place, run, n_before = places[k], demes.run_of[places[k]], 0
        for other in range(demes.starts[run], demes.starts[run + 1]):
            n_before += tiers[other] < tiers[place] + _is_fitter(demes, members, other, place)
        order[demes.starts[run] + n_before] = demes.order[place]
