"""The settings of a search, and what it asks of a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np

from cismo.engine.device import DeviceArray, Gpu
from cismo.engine.dna import Array, offsets_of
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.logic import Target, TargetSums
from cismo.engine.modules.scoring import Scorer
from cismo.options.modules import USUAL_MATRICES, ModulesOptions

Answer = TypeVar("Answer")
NegativeWeights = Literal["free", "charged", "barred"]
CPU_TABLE_BYTES, GPU_TABLE_BYTES = 1 << 28, 1 << 31  # of the scores that are held at once


class Limits(NamedTuple):
    """The least and the most of each thing in a model."""

    singles: tuple[int, int]
    pairs: tuple[int, int]
    modules: tuple[int, int]
    window: tuple[int, int]
    distance: tuple[int, int]
    count: tuple[int, int]  # type: ignore[assignment]
    matrices: int = 2 * enc.MOST_TERMS  # the most in a module, where a pair counts as two
    may_be_whole: bool = False  # whether a module of the affinity model may do without a window

    @property
    def n_places(self) -> int:
        return self.singles[1] + self.pairs[1]

    @property
    def shape(self) -> tuple[int, int, int]:
        """Runs can share a population if they agree in this."""
        return self.modules[1], self.singles[1], self.pairs[1]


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


class Mutations(NamedTuple):
    """How often each kind of mutation happens, and to what."""

    move_window: int
    tune: int
    replace_matrix: int
    drop_term: int
    add_term: int
    pair_up: int  # a single also becomes half of a pair
    merge: int  # two singles give way to their pair
    single_fields: tuple[int, ...]  # what `tune` changes; a field that is listed twice is drawn twice as often
    pair_fields: tuple[int, ...]
    impacts: tuple[int, int]
    window_step: int  # in bases


# A piece of a search that runs on the host: it yields models, is sent their evaluation, and at last returns.
Inquiry = Generator[Array, Appraisal, Answer]


class Objective(ABC):
    """In every method, `search_of` gives the number of each model's search."""

    mutations: Mutations
    tuning_generations: int  # after pruning

    def __init__(self, space: SearchSpace, searches: Sequence[SearchGoal]) -> None:
        self.space, self.searches, self.device = space, searches, space.scorer.device
        self.xp = self.device.xp
        self.sums = TargetSums(self.device, [s.target for s in searches], [s.settings.miss_cost for s in searches])

    @abstractmethod
    def _evaluate(self, models: DeviceArray, search_of: DeviceArray) -> Appraisal: ...

    @abstractmethod
    def complete(self, models: DeviceArray, search_of: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        """The models with all that the scorer needs, and the parts of their fitness, of shape (models, parts)."""

    @abstractmethod
    def lone_singles(self, limits: Limits) -> Array:
        """The models of one single by which matrices are screened."""

    @abstractmethod
    def margins(self, whole: Appraisal, without: Appraisal, alone: Appraisal, sizes: Array) -> Array:
        """By how much each part of a model, of `sizes` matrices, earns its place. Below 0, it does not."""

    @abstractmethod
    def negligible(self, fitness: float) -> float:
        """How much of this fitness a tidier pair may cost."""

    def least_gain(self, fitness: float) -> float:
        """A smaller one over `patience` generations ends a run."""
        return self.negligible(fitness)

    def settle(self, best_singles: Sequence[Array]) -> None:  # noqa: B027
        """Fit the costs to the data, given each search's best model of one single."""

    def evaluate(self, models: DeviceArray, search_of: DeviceArray) -> Appraisal:
        """The host does not wait for a GPU."""
        pieces = [self._evaluate(models[chunk], search_of[chunk]) for chunk in self.chunks(models)]
        return pieces[0] if len(pieces) == 1 else Appraisal(*map(self.xp.concatenate, zip(*pieces, strict=True)))

    def chunks(self, models: DeviceArray) -> list[slice]:
        """Few enough models for a row of scores for each of their terms."""
        room = GPU_TABLE_BYTES if isinstance(self.device, Gpu) else CPU_TABLE_BYTES
        n_modules, n_rows = models.shape[1:3]
        size = max(1, room // (n_modules * n_rows * (2 * self.space.scorer.n_promoters + 32 * n_rows)))
        return [slice(at, at + size) for at in range(0, len(models), size)]

    def answer(self, inquiries: Iterable[Inquiry[Answer]], search_of: Iterable[int]) -> list[Answer]:
        """Take inquiries to their ends in step, with the models of all evaluated together in each round."""
        waiting, searches = dict(enumerate(inquiries)), np.fromiter(search_of, np.int64)
        answers: dict[int, Answer] = {}
        replies: dict[int, Any] = dict.fromkeys(waiting)
        while True:
            asked = {}
            for number, reply in replies.items():
                try:
                    asked[number] = waiting[number].send(reply)
                except StopIteration as stop:
                    answers[number] = stop.value
            if not asked:
                return [answers[number] for number in waiting]
            sizes = [len(models) for models in asked.values()]
            models, owners = np.concatenate(list(asked.values())), np.repeat(searches[list(asked)], sizes)
            figures = self.device.get(self.xp.stack(self.evaluate(self.device.put(models), self.device.put(owners))))
            ends = pairwise(offsets_of(sizes))
            replies = {number: Appraisal(*figures[:, a:b]) for number, (a, b) in zip(asked, ends, strict=True)}
