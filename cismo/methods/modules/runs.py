"""The runs of module searches. Those that share a site index form one population, which a few tasks divide."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cismo.cluster import progress
from cismo.cluster.runner import Runner
from cismo.engine.device import get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Matrix
from cismo.engine.modules.affinity.fitness import affinity_space
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.objective import SearchSpace
from cismo.engine.modules.paper.fitness import paper_space
from cismo.engine.modules.search import EvolvedModel, Run, State, evolve
from cismo.io.cache import Checkpoints
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import digest, identity_of
from cismo.methods.job import Job
from cismo.methods.modules.regions import base_weights
from cismo.methods.scan import Profile

CHECKPOINT_SECONDS = 10
MOST_MODELS = {"cpu": 6_000, "gpu": 250_000}  # in one task's population
# One core's time for a generation, for each model and million bases.
PAPER_SECONDS, AFFINITY_SECONDS = 4e-5, 7e-6
SHORTEST_GENERATION = 0.01  # seconds; a task with less to do would spend most of them in Python


@dataclass(frozen=True)
class OddsLibrary:
    """Matrices with their background, for the affinity model."""

    matrices: list[Matrix]
    gc: float
    mean_conservation: float | None  # what divides the weights of conservation; None without them
    origins: Array  # of the promoters

    @property
    def key(self) -> str:
        counts = [digest(matrix.counts) for matrix in self.matrices]
        return identity_of([counts, self.gc, self.mean_conservation, digest(self.origins)])


@dataclass(frozen=True)
class IndexRecipe:
    sets: tuple[Promoters, ...]
    sites: Profile | OddsLibrary

    @cached_property
    def key(self) -> str:
        return identity_of([[promoters.key for promoters in self.sets], self.sites.key])

    @cached_property
    def seconds_per_model(self) -> float:
        n_bases = sum(int(promoters.lengths.sum()) for promoters in self.sets)
        return n_bases / 1e6 * (AFFINITY_SECONDS if isinstance(self.sites, OddsLibrary) else PAPER_SECONDS)

    def space(self, device: str, runs: Sequence[Run]) -> SearchSpace:
        sites, limits = self.sites, [run.search.settings.limits for run in runs]
        reach = max(own.distance[1] if isinstance(sites, OddsLibrary) else own.window[1] for own in limits)

        def build() -> SearchSpace:
            sequences = Sequences.join([promoters.load() for promoters in self.sets])
            if isinstance(sites, OddsLibrary):
                weights = base_weights(self.sets, sites.mean_conservation)
                return affinity_space(
                    get_device(device), sites.matrices, sites.gc, sequences, sites.origins, reach, weights
                )
            index = SiteIndex.of(sites.scan(device, sequences), sites.widths, sequences)
            return paper_space(get_device(device), sites.matrices, index, sites.levels, reach)

        return resident.search_spaces.get((device, self.key, reach), build)


class Order(NamedTuple):
    recipe: IndexRecipe
    run: Run

    @property
    def key(self) -> str:
        """Of its checkpoint."""
        search = self.run.search
        searched = [repr(search.settings), digest(search.target.labels), digest(search.target.values)]
        return identity_of([self.recipe.key, *searched, self.run.seed, self.run.name])


def evolve_all(job: Job, orders: Sequence[Order]) -> list[EvolvedModel]:
    populations: dict[object, list[int]] = {}
    for number, (recipe, run) in enumerate(orders):
        populations.setdefault((recipe.key, run.search.settings.limits.shape), []).append(number)
    sizes = np.array([run.search.settings.population for _, run in orders])
    seconds = sizes * [recipe.seconds_per_model for recipe, _ in orders]  # of a generation
    # Most runs stop before half of their generations.
    device = job.runner.choose_device(float(seconds @ [run.search.settings.generations / 2 for _, run in orders]))

    tasks: list[list[int]] = []
    for numbers in populations.values():
        n_tasks = _count_tasks(job.runner, device, int(sizes[numbers].sum()), seconds[numbers].sum(), seconds.sum())
        tasks += [part.tolist() for part in np.array_split(numbers, min(n_tasks, len(numbers)))]
    items = [[orders[number] for number in task] for task in tasks]
    outcomes = job.runner.compute("Evolving models", partial(_evolve, job.checkpoints), items)
    by_number = dict(zip(chain(*tasks), chain(*outcomes), strict=True))
    return [by_number[number] for number in range(len(orders))]


def _count_tasks(runner: Runner, device: str, n_models: int, seconds: float, seconds_of_all: float) -> int:
    """Enough for a population's share of the workers, and for their memory. `seconds` are those of a generation."""
    share = (runner.n_gpus if device == "gpu" else runner.width) * seconds / seconds_of_all
    return max(min(round(share), int(seconds / SHORTEST_GENERATION)), -(-n_models // MOST_MODELS[device]))


def _evolve(folder: Path | None, orders: list[Order], device: str) -> list[EvolvedModel]:
    """A run's checkpoint holds a state, or at last its outcome."""
    files = Checkpoints(Path(folder)) if folder else None
    keys = [order.key for order in orders] if files else []
    earlier = {number: found for number, key in enumerate(keys) if files and (found := files.load(key))}
    outcomes = {number: EvolvedModel(**found) for number, found in earlier.items() if "model" in found}
    pending = [number for number in range(len(orders)) if number not in outcomes]
    runs = [replace(orders[k].run, state=State(**earlier[k])) if k in earlier else orders[k].run for k in pending]
    saved_at = time.monotonic()

    def observe(done: float, read_states: Callable[[], dict[int, State]]) -> None:
        nonlocal saved_at
        if files and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            for place, state in read_states().items():
                files.save(keys[pending[place]], vars(state))
            saved_at = time.monotonic()
        progress.report(done)

    if runs:
        for number, outcome in zip(pending, evolve(orders[0].recipe.space(device, runs), runs, observe), strict=True):
            outcomes[number] = outcome
            if files:
                files.save(keys[number], vars(outcome))
    return [outcomes[number] for number in range(len(orders))]
