"""The models of many runs as one population, which stays on the device, and which of them go on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cismo.engine.device import DeviceArray
from cismo.engine.dna import Array, offsets_of
from cismo.engine.modules.breeding import GenePool, Genes, breed
from cismo.engine.modules.hashing import Draws, starts_group, subkeys
from cismo.engine.modules.objective import Objective

FITNESS_UNITS = 1 << 20  # selection sees fitness as a whole number of these
NICHE_SHARE = 0.05  # of a run's parents
_FITNESS_BITS = 43


class Deme(NamedTuple):
    """One run's share of the population."""

    search: int
    size: int
    key: np.uint64  # of its random numbers
    generation: int = 0  # that of the children which it breeds next


class Members(NamedTuple):
    """An element for each model."""

    models: DeviceArray
    fitness: DeviceArray
    identity: DeviceArray
    niche: DeviceArray


def places_in(sizes: Sequence[int]) -> tuple[Array, Array]:
    """For runs of these sizes, end to end: each model's run, and its place in that."""
    run_of = np.repeat(np.arange(len(sizes)), sizes)
    return run_of, np.arange(len(run_of)) - offsets_of(sizes)[run_of]


class Population:
    """Between calls, each run's models are in order of rank. `spares` has a random module for each model."""

    def __init__(
        self, objective: Objective, pool: GenePool, demes: Sequence[Deme], models: DeviceArray, spares: DeviceArray
    ) -> None:
        self._objective, self._pool, self._device, self._spares = objective, pool, objective.device, spares
        self._arrange(demes)
        self._members = self._assess(models, self._search_of)
        self._select()

    @property
    def models(self) -> DeviceArray:
        return self._members.models

    def best_models(self) -> DeviceArray:
        return self.models[self._starts]

    def summary(self) -> Array:
        """Shape (runs, 2): the best and the mean fitness. Only here does the host wait for the device."""
        fitness = self._members.fitness
        totals = fitness.cumsum()
        best = fitness[self._starts]
        figures = self._device.get(
            self._device.xp.stack([best, totals[self._lasts] - totals[self._starts] + best], axis=1)
        )
        return figures / [(FITNESS_UNITS, FITNESS_UNITS * deme.size) for deme in self._demes]

    def advance(self, tune_only: bool = False) -> None:
        """Replace all but each run's parents by their children."""
        xp, children = self._device.xp, self._children
        draws = Draws(xp, subkeys(self._child_keys, self._child_generations + self._n_advanced))
        # Of two parents drawn, the better one breeds.
        parents, mates = (
            self.models[self._child_starts + xp.minimum(*(draws.below(self._child_n_parents) for _ in range(2)))]
            for _ in range(2)
        )
        spares = self._spares[self._child_starts + draws.below(self._child_sizes)]
        genes = Genes(self._pool, self._child_searches, self._child_bounds, draws)
        born = self._assess(breed(genes, parents, mates, spares, self._child_rates, tune_only), self._child_searches)
        for column, new in zip(self._members, born, strict=True):
            column[children] = new
        self._n_advanced += 1
        self._select()

    def keep(self, is_kept: Array) -> None:
        """Go on with some of the runs."""
        rows = self._device.put(np.flatnonzero(np.repeat(is_kept, [deme.size for deme in self._demes])))
        self._members, self._spares = Members(*(column[rows] for column in self._members)), self._spares[rows]
        kept = [deme for deme, goes_on in zip(self._demes, is_kept, strict=True) if goes_on]
        self._arrange([deme._replace(generation=deme.generation + self._n_advanced) for deme in kept])

    def _arrange(self, demes: Sequence[Deme]) -> None:
        """Spread what is known of each run over its models, and over the places of its children."""
        xp, put = self._device.xp, self._device.put
        self._demes, self._n_advanced = demes, 0
        searches, sizes, keys, generations = map(np.array, zip(*demes, strict=True))
        settings = [self._objective.searches[deme.search].settings for deme in demes]
        n_parents = np.rint([own.survival for own in settings] * sizes).astype(np.int64).clip(1, sizes - 1)
        starts, (run_of, place) = offsets_of(sizes), places_in(sizes.tolist())
        self._starts, self._lasts, self._run_of = put(starts[:-1]), put(starts[1:] - 1), put(run_of)
        self._search_of, self._n_parents = put(searches)[self._run_of], put(n_parents)[self._run_of]

        self._children = put(np.flatnonzero(place >= n_parents[run_of]))
        run = self._run_of[self._children]
        self._child_starts, self._child_sizes, self._child_searches = (
            self._starts[run],
            put(sizes)[run],
            put(searches)[run],
        )
        self._child_n_parents, self._child_generations = put(n_parents)[run], put(generations)[run]
        self._child_keys = subkeys(put(keys)[run], self._children - self._child_starts)
        self._child_bounds = self._pool.bounds.take(self._child_searches)
        rates = put(np.array([(own.recombination, own.mutation) for own in settings], float))
        self._child_rates = xp.ascontiguousarray(rates[run].T)

    def _assess(self, models: DeviceArray, search_of: DeviceArray) -> Members:
        fitness, keys = self._objective.evaluate(models, search_of).fitness, self._objective.space.scorer.keys
        whole = self._device.xp.rint(fitness * FITNESS_UNITS).astype(np.int64)
        return Members(models, whole, keys.of_models(models), keys.of_niches(models))

    def _select(self) -> None:
        _, fitness, identity, niche = self._members
        order = rank(self._device.xp, self._run_of, fitness, identity, niche, self._n_parents)
        self._members = Members(*(column[order] for column in self._members))


def rank(
    xp: Any,
    run_of: DeviceArray,
    fitness: DeviceArray,
    identity: DeviceArray,
    niche: DeviceArray,
    n_parents: DeviceArray,
) -> DeviceArray:
    """The order of the models: run by run, and in each the best distinct ones first.

    Variants of one model beyond their share come after those, or they would crowd out all others. Copies come last.
    All arguments have an element for each model, `run_of` rises, and `n_parents` is that of the model's run.
    """
    by_fitness = xp.argsort((run_of << _FITNESS_BITS) - fitness, kind="stable")

    keys = subkeys(identity[by_fitness], run_of)
    alike = xp.argsort(keys, kind="stable")
    is_original = xp.empty(len(keys), bool)
    is_original[alike] = starts_group(xp, keys[alike])

    keys = subkeys(niche[by_fitness], run_of)
    alike = xp.argsort(keys, kind="stable")
    keys, counted = keys[alike], is_original[alike]
    n_before = counted.cumsum() - counted
    n_better_variants = xp.empty(len(keys), np.int64)
    n_better_variants[alike] = n_before - n_before[xp.searchsorted(keys, keys)]

    is_crowding = n_better_variants + 1 > xp.maximum(n_parents * NICHE_SHARE, 1)
    return by_fitness[xp.argsort(3 * run_of + xp.where(is_original, is_crowding, 2), kind="stable")]
