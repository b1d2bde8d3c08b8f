"""The null sets of many sets together. Those of one class are searched once, and their best scores are kept."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.device import Cpu
from cismo.engine.dna import Array
from cismo.engine.motifs.contest import best_scores
from cismo.engine.motifs.contrasts import SearchSettings
from cismo.engine.motifs.null_sets import ROUNDS, NullClass, is_in_doubt
from cismo.engine.randomness import stream
from cismo.io.cache import Cache
from cismo.methods.motifs.batches import Ready, in_waves, prepare, search_all
from cismo.methods.motifs.plans import Found, Plan
from cismo.methods.motifs.pools import PoolPlan

BEYOND_CHANCE = 100.0  # a score; those of null sets stay under a third of it
BLOCK = 12  # null sets are kept so many at a time


class Draw(NamedTuple):
    """Some null sets of one class."""

    pool: PoolPlan | None
    kind: NullClass
    numbers: range


class NullSets:
    def __init__(self, runner: Runner, settings: SearchSettings, seed: int) -> None:
        self._runner, self._settings, self._seed = runner, settings, seed
        self._blocks: dict[tuple[Any, ...], Array | None] = {}

    def of_each(self, sets: Sequence[tuple[Plan, Found]], count: int | None) -> list[Array]:
        """The best scores of `count` null sets. Without a count, of as many as its motifs need, which may be none."""
        if count is not None:
            return self.first_scores(sets, count)
        scores, nulls = [[motif.score for motif in found.motifs] for _, found in sets], [np.empty(0)] * len(sets)
        waiting = [k for k, (plan, _) in enumerate(sets) if not plan.has_bounded_null or min(scores[k]) < BEYOND_CHANCE]
        for needed in ROUNDS:
            for number, null in zip(waiting, self.first_scores([sets[k] for k in waiting], needed), strict=True):
                nulls[number] = null
            waiting = [number for number in waiting if is_in_doubt(scores[number], nulls[number])]
        return nulls

    def first_scores(self, sets: Sequence[tuple[Plan, Found]], count: int) -> list[Array]:
        keys, missing = [], []
        for plan, found in sets:
            kind = plan.pool and plan.pool.key, type(found.null_class).__name__, found.null_class
            keys.append([(*kind, first) for first in range(0, count, BLOCK)])
            for key in (key for key in keys[-1] if key not in self._blocks):
                self._blocks[key] = _cache_of(plan).get(self._parameters(key))
                if self._blocks[key] is None:
                    missing.append((key, plan, Draw(plan.pool, found.null_class, range(key[-1], key[-1] + BLOCK))))
        for wave in in_waves(missing, lambda block: BLOCK * block[1].n_bases):
            for (key, plan, _), block in zip(wave, self._search([draw for *_, draw in wave]), strict=True):
                self._blocks[key] = block
                _cache_of(plan).put(self._parameters(key), block)
        return [np.concatenate([self._blocks[key] for key in own])[:count] for own in keys]

    def _parameters(self, key: tuple[Any, ...]) -> list[Any]:
        return ["null sets", key, repr(self._settings), self._seed]

    def _search(self, blocks: list[Draw]) -> Array:
        size = min(BLOCK, -(-BLOCK * len(blocks) // self._runner.width))  # so that every worker draws some
        draws = [own._replace(numbers=own.numbers[at : at + size]) for own in blocks for at in range(0, BLOCK, size)]
        drawn = prepare(self._runner, "Drawing null sets", partial(_draw, self._seed), draws, size)
        ready = [one for sets in drawn for one in sets]
        scores = search_all(self._runner, "Searching null sets", best_scores, self._settings, ready)
        return np.reshape(list(map(max, scores)), (-1, BLOCK))


def _cache_of(plan: Plan) -> Cache:
    return Cache(plan.promoters.source if plan.pool else None, __name__)


def _draw(seed: int, draw: Draw, cpu: Cpu) -> list[Ready]:
    pool: Any = draw.pool.load(cpu) if draw.pool else None
    rngs = (stream(seed, "null", number) for number in draw.numbers)
    return [Ready(searches, draw.pool) for searches in draw.kind.draw(pool, rngs)]
