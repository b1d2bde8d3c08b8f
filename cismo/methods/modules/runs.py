"""The runs of module searches. Those that share a site index form one population, which a few tasks divide."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cismo.cluster import progress
from cismo.cluster.runner import Runner
from cismo.engine.compare import twins
from cismo.engine.device import get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Matrix
from cismo.engine.modules.affinity.fitness import affinity_space
from cismo.engine.modules.affinity.strengths import Strengths
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.objective import SearchSpace
from cismo.engine.modules.paper.fitness import paper_space
from cismo.engine.modules.search import EvolvedModel, Run, State, evolve
from cismo.engine.scan.scanner import Scanner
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
MOST_SHARED_WINDOWS = 5e9  # bases times matrices, of a scan that several sets share; its index takes about 1 GB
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
        return identity_of([self.gc, self.mean_conservation, digest(self.origins)])


@dataclass(frozen=True)
class IndexRecipe:
    sets: tuple[Promoters, ...]
    sites: Profile | OddsLibrary
    shared: Promoters | None = None  # the regions of these sets and of others, in order, if they are scanned together

    @cached_property
    def library_key(self) -> str:
        return identity_of([digest(matrix.counts) for matrix in self.sites.matrices])

    @cached_property
    def scan_key(self) -> str:
        """Of all that decides which words are sites."""
        return identity_of([self.library_key, self.sites.gc if isinstance(self.sites, OddsLibrary) else self.sites.key])

    @cached_property
    def key(self) -> str:
        return identity_of([[promoters.key for promoters in self.sets], self.library_key, self.sites.key])

    @cached_property
    def seconds_per_model(self) -> float:
        n_bases = sum(int(promoters.lengths.sum()) for promoters in self.sets)
        return n_bases / 1e6 * (AFFINITY_SECONDS if isinstance(self.sites, OddsLibrary) else PAPER_SECONDS)

    def space(self, name: str, runs: Sequence[Run]) -> SearchSpace:
        device, sites, limits = get_device(name), self.sites, [run.search.settings.limits for run in runs]
        reach = max(own.distance[1] if isinstance(sites, OddsLibrary) else own.window[1] for own in limits)

        def build() -> SearchSpace:
            alike = resident.twins.get(self.library_key, partial(twins, sites.matrices))
            if isinstance(sites, Profile):
                scanner = Scanner(device, sites.matrices, sites.levels, sites.core_cutoff)
                return paper_space(
                    device, self._index(name, partial(SiteIndex.of, scanner)), alike, sites.levels, reach
                )
            strengths = resident.scanners.get(
                (name, self.scan_key), partial(Strengths, device, sites.matrices, sites.gc)
            )
            index = strengths.of(self._index(name, strengths.scan), base_weights(self.sets, sites.mean_conservation))
            return affinity_space(device, index, alike, sites.origins, reach)

        return resident.search_spaces.get((name, self.key, reach), build)

    def _index(self, device: str, scan: Callable[[Sequences], SiteIndex]) -> SiteIndex:
        if (shared := self.shared) is None:
            return scan(Sequences.join([promoters.load() for promoters in self.sets]))
        whole = resident.site_indexes.get((device, self.scan_key, identity_of(shared.key)), lambda: scan(shared.load()))
        rows = np.concatenate([promoters.rows for promoters in self.sets])
        return whole.of_promoters(get_device(device), np.searchsorted(shared.rows, rows))


def _sharing_scans(recipes: Iterable[IndexRecipe]) -> Iterator[IndexRecipe]:
    """The recipes, with those together that seek the same sites in regions of one source, and share a scan of them."""
    alike: dict[str, list[IndexRecipe]] = {}
    for recipe in recipes:
        kinds = {identity_of(replace(own, rows=own.rows[:0]).key) for own in recipe.sets}
        may_share = len(kinds) == 1 and recipe.sets[0].shuffle_seed is None
        alike.setdefault(recipe.scan_key + kinds.pop() if may_share else recipe.key, []).append(recipe)
    for group in alike.values():
        rows = np.concatenate([own.rows for recipe in group for own in recipe.sets])
        shared = replace(group[0].sets[0], rows=np.unique(rows))
        gains = len(group) > 1 and len(shared) < len(rows)
        if gains and shared.lengths.sum() * len(group[0].sites.matrices) <= MOST_SHARED_WINDOWS:
            group = [replace(recipe, shared=shared) for recipe in group]
        yield from group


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
    recipes = {own.key: own for own in _sharing_scans({recipe.key: recipe for recipe, _ in orders}.values())}
    orders, turns = (
        [Order(recipes[recipe.key], run) for recipe, run in orders],
        {key: k for k, key in enumerate(recipes)},
    )
    populations: dict[object, list[int]] = {}
    for number, (recipe, run) in sorted(enumerate(orders), key=lambda item: turns[item[1].recipe.key]):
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
