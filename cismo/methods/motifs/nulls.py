"""The best scores of null sets: only as many as decide something, and kept for every set of the same class."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cismo.cluster import progress
from cismo.cluster.runner import Load, Runner
from cismo.engine.dna import Array
from cismo.engine.motifs.significance import null_sets_needed
from cismo.engine.randomness import stream
from cismo.io.cache import Cache
from cismo.methods.motifs.plans import Plan

BEYOND_CHANCE = 100.0  # a score; those of null sets stay under a third of it
BLOCK = 12  # null sets are searched and kept so many at a time
TASKS_PER_WORKER = 4


def null_distribution(runner: Runner, plan: Plan, scores: Sequence[float], seed: int, count: int | None) -> Array:
    """Of `count` null sets. Without a count, of as many as these scores need, which may be none."""
    if count is not None:
        return _first_scores(runner, plan, seed, count)
    null = np.empty(0)
    if plan.has_bounded_null and min(scores) >= BEYOND_CHANCE:
        return null
    while (needed := null_sets_needed(scores, null)) > len(null):
        null = _first_scores(runner, plan, seed, needed)
    return null


def _first_scores(runner: Runner, plan: Plan, seed: int, count: int) -> Array:
    cache, settings = Cache(plan.null_source, __name__), [plan.both_strands, repr(plan.searches)]

    def key(first: int) -> list[Any]:
        return ["null sets", plan.null_class, settings, seed, first]

    blocks = {first: cache.get(key(first)) for first in range(0, count, BLOCK)}
    if missing := [first for first, kept in blocks.items() if kept is None]:
        numbers = np.add.outer(missing, range(BLOCK)).ravel()
        tasks = np.array_split(numbers, min(len(numbers), TASKS_PER_WORKER * runner.width))
        scores = runner.compute("Searching null sets", partial(_best_scores, plan, seed), tasks, Load.MIXED)
        for first, block in zip(missing, np.concatenate(scores).reshape(-1, BLOCK), strict=True):
            blocks[first] = block
            cache.put(key(first), block)
    return np.concatenate(list(blocks.values()))[:count]


def _best_scores(plan: Plan, seed: int, numbers: Array, device: str) -> list[float]:
    scores = []
    for number in numbers.tolist():
        scores.append(plan.null_score(stream(seed, "null", number), device))
        progress.report(len(scores) / len(numbers))
    return scores
