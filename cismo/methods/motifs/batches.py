"""Many searches as tasks: CPUs prepare them, and each device takes them in large batches."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cismo.cluster.runner import TASKS_PER_WORKER, Load, Runner, with_one_first
from cismo.engine.device import Cpu, get_device
from cismo.engine.motifs.contrasts import Contrast, SearchSettings, contrast_of, kind_of
from cismo.engine.motifs.searches import Search
from cismo.methods.motifs.pools import PoolPlan

Item = TypeVar("Item")
Value = TypeVar("Value")
WINDOW_SECONDS = 1e-9  # of a CPU core, with all else that a search does
BATCH_ON_CPU, BATCH_ON_GPU = 1 << 27, 1 << 33  # windows
WAVE_BASES = 1 << 31  # of the sets and controls that are prepared before any is searched, which bounds the memory
BASES_PER_THREAD = 100_000  # fewer do not repay one


class Ready(NamedTuple):
    """The searches for one set: one, or one for each end of a ranking."""

    searches: list[Search]
    pool: PoolPlan | None


def in_waves(items: Sequence[Item], n_bases: Callable[[Item], int]) -> Iterator[list[Item]]:
    return _cut(items, list(map(n_bases, items)), 1 + sum(map(n_bases, items)) // WAVE_BASES)


def _cut(items: Sequence[Item], sizes: Sequence[int], n_parts: int) -> Iterator[list[Item]]:
    """Into runs of about equal size."""
    parts = (np.cumsum(sizes) - np.divide(sizes, 2)) * n_parts // (sum(sizes) + 1)
    for numbers in np.split(np.arange(len(items)), np.flatnonzero(np.diff(parts)) + 1) if items else []:
        yield [items[number] for number in numbers]


def prepare(
    runner: Runner, label: str, function: Callable[[Item, Cpu], Value], items: Sequence[Item], sets_each: int = 1
) -> list[Value]:
    """On CPUs, some items to a task. If there are fewer than threads, each has several."""
    tasks = list(_cut(items, [1] * len(items), TASKS_PER_WORKER * runner.width))
    work, load = partial(_prepare, function, max(1, runner.threads // len(tasks))), Load.MIXED
    if runner.repays_forks(sets_each * len(items)):
        tasks, load = with_one_first(tasks), Load.PYTHON
    return [value for values in runner.map(label, work, tasks, load) for value in values]


def _prepare(function: Callable[[Item, Cpu], Value], threads: int, items: Sequence[Item]) -> list[Value]:
    return [function(item, Cpu(threads)) for item in items]


def search_all(
    runner: Runner,
    label: str,
    function: Callable[[Contrast], Sequence[Value]],
    settings: SearchSettings,
    sets: Sequence[Ready],
) -> list[list[Value]]:
    """For each set, what `function` gives for each of its searches."""
    alike: dict[Hashable, list[tuple[int, Search]]] = {}
    for number, (searches, pool) in enumerate(sets):
        for search in searches:
            alike.setdefault((kind_of(search), pool and pool.key), []).append((number, search))
    n_windows = sum(search.n_windows for own in sets for search in own.searches)
    is_on_gpu = runner.choose_device(WINDOW_SECONDS * n_windows) == "gpu"
    most, width = (BATCH_ON_GPU, runner.n_gpus) if is_on_gpu else (BATCH_ON_CPU, runner.width)
    size = n_windows / (width * (1 + n_windows // (most * width)))
    batches: list[list[tuple[int, Search]]] = []
    for own in alike.values():
        sizes = [search.n_windows for _, search in own]
        batches += _cut(own, sizes, max(1, round(sum(sizes) / size)))
    load = Load.KERNELS
    if not is_on_gpu and runner.repays_forks(len(sets)):
        batches, load = with_one_first(batches), Load.PYTHON
    tasks = [Ready([search for _, search in batch], sets[batch[0][0]].pool) for batch in batches]
    work = partial(_search, function, settings, max(1, runner.threads // len(tasks)))
    results: list[list[Any]] = [[] for _ in sets]
    for batch, values in zip(batches, runner.compute(label, work, tasks, load), strict=True):
        for (number, _), value in zip(batch, values, strict=True):
            results[number].append(value)
    return results


def _search(
    function: Callable[[Contrast], Sequence[Value]], settings: SearchSettings, threads: int, batch: Ready, device: str
) -> Sequence[Value]:
    threads = min(threads, 1 + sum(len(search.sequences.codes) for search in batch.searches) // BASES_PER_THREAD)
    # Once glibc has seen a block this large freed, it keeps smaller ones for reuse, which spares a tenth of the time.
    np.empty(30 << 20, np.uint8)
    pool = batch.pool.on(device) if batch.pool else None
    return function(contrast_of(get_device(device, threads), settings, batch.searches, pool))
