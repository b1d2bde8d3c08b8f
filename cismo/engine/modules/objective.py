"""The settings of a search, and what it asks of a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from cismo.engine.device import DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.encoding import Limits
from cismo.engine.modules.logic import Scorer, Target, Targets
from cismo.options.modules import USUAL_MATRICES, ModulesOptions

NegativeWeights = Literal["free", "charged", "barred"]
CPU_TABLE_BYTES, GPU_TABLE_BYTES = 1 << 28, 1 << 31  # of the scores that are held at once


@dataclass(frozen=True)
class EvolutionSettings:
    limits: Limits
    weights: tuple[float, ...]  # of the parts of the paper's fitness
    miss_cost: float
    population: int
    generations: int
    patience: int
    survival: float
    recombination: float
    mutation: float
    prune: bool
    negative_weights: NegativeWeights = "charged"  # in the affinity model

    @classmethod
    def of(cls, options: ModulesOptions, negative_weights: NegativeWeights = "charged") -> Self:
        ranges: dict[str, Any] = {name: options.bounds(name) for name in Limits._fields if hasattr(options, name)}
        limits = Limits(**ranges)
        if options.window is None:
            limits = limits._replace(may_be_whole=True)
        else:
            nearest, farthest = limits.distance
            limits = limits._replace(distance=(nearest, max(nearest, min(farthest, limits.window[1] - 1))))
        if not (options.paper or options.is_set("singles") or options.is_set("pairs")):
            limits = limits._replace(matrices=USUAL_MATRICES)
        return cls(
            limits=limits,
            weights=tuple(options.weights or ()),
            miss_cost=options.miss_cost,
            population=options.population,
            generations=options.generations,
            patience=options.patience,
            survival=options.survival,
            recombination=options.recombination,
            mutation=options.mutation,
            prune=options.prune,
            negative_weights=negative_weights,
        )


@dataclass(frozen=True)
class SearchSpace:
    scorer: Scorer
    lowest: Array  # (matrices): the least cut-off
    highest: Array  # (matrices)
    twins: Array  # (matrices, matrices)
    rivals: Array  # (matrices, matrices): those that are never two singles of one module
    offsets: tuple[int, int] = (0, 0)  # the least and the greatest of a window, in the affinity model


@dataclass(frozen=True, eq=False)
class SearchGoal:
    """What restarts have in common."""

    target: Target
    settings: EvolutionSettings


class Appraisal(NamedTuple):
    """An element for each model."""

    fitness: DeviceArray
    explained: DeviceArray  # twice the log likelihood ratio of a regression
    promise: DeviceArray  # by which lone matrices are ranked
    parts: DeviceArray  # of the fitness, along a further axis


class Tuning(NamedTuple):
    """What a mutation may change by a step."""

    single_fields: tuple[int, ...]  # a field that is listed twice is drawn twice as often
    pair_fields: tuple[int, ...]
    impacts: tuple[int, int]
    window_step: int  # in bases


class Objective(ABC):
    """In every method, `search_of` gives the number of each model's search."""

    tuning: Tuning
    n_parts: int
    tuning_generations: int  # after pruning

    def __init__(self, space: SearchSpace, searches: Sequence[SearchGoal]) -> None:
        self.space, self.searches, self.device = space, searches, space.scorer.device
        self.targets = Targets.of(self.device, [s.target for s in searches], [s.settings.miss_cost for s in searches])

    @abstractmethod
    def _evaluate(self, models: DeviceArray, search_of: DeviceArray, into: Appraisal) -> None: ...

    @abstractmethod
    def lone_singles(self, limits: Limits) -> tuple[Array, Array]:
        """The header and the singles by which matrices are screened."""

    @abstractmethod
    def margins(self, whole: Appraisal, without: Appraisal, alone: Appraisal, sizes: Array) -> Array:
        """By how much each part of a model, of `sizes` matrices, earns its place. Below 0, it does not."""

    @abstractmethod
    def negligible(self, fitness: Array) -> Array | float:
        """How much of each fitness a tidier pair may cost."""

    def least_gain(self, fitness: Array) -> Array | float:
        """A smaller one over `patience` generations ends a run."""
        return self.negligible(fitness)

    def settle(self, best_singles: Array) -> None:  # noqa: B027
        """Fit the costs to the data, given each search's best model of one single."""

    def completed(self, models: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        """With all that the scorer needs."""
        return models

    def evaluate(self, models: DeviceArray, search_of: DeviceArray) -> Appraisal:
        """The host does not wait for a GPU."""
        xp, n = self.device.xp, len(models)
        appraisal = Appraisal(xp.empty(n), xp.empty(n), xp.empty(n), xp.empty((n, self.n_parts)))
        for chunk in self.chunks(models):
            self._evaluate(models[chunk], search_of[chunk], Appraisal(*(column[chunk] for column in appraisal)))
        return appraisal

    def appraise(self, models: Array, search_of: Array) -> Appraisal:
        """`evaluate` for the host."""
        return Appraisal(*map(self.device.get, self.evaluate(self.device.put(models), self.device.put(search_of))))

    def try_terms(self, searches: Array, modules: Array, terms: DeviceArray) -> Appraisal:
        """Of each search's module with each of its terms in turn, by search and term."""
        xp, shape = self.device.xp, (len(searches), terms.shape[-2])
        models = xp.empty((*shape, modules.shape[1] + 1, enc.FIELDS), np.int32)
        models[:, :, :-1], models[:, :, -1] = self.device.put(modules)[:, None], terms
        search_of = xp.repeat(self.device.put(searches), shape[1])
        appraisal = self.evaluate(models.reshape(-1, 1, *models.shape[2:]), search_of)
        return Appraisal(*(column.reshape(*shape, *column.shape[1:]) for column in appraisal))

    def chunks(self, models: DeviceArray) -> list[slice]:
        """Few enough models for a row of scores for each of their terms."""
        room = GPU_TABLE_BYTES if isinstance(self.device, Gpu) else CPU_TABLE_BYTES
        n_modules, n_rows = models.shape[1:3]
        size = max(1, room // (n_modules * n_rows * (2 * self.space.scorer.n_promoters + 32 * n_rows)))
        return [slice(at, at + size) for at in range(0, len(models), size)]
