"""A first look at each matrix, and at pairs of the best, to tell a search where to begin."""

from collections.abc import Iterable
from itertools import combinations, combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.objective import Inquiry, Limits, Objective
from cismo.errors import CismoError

_LOOSELY_PAIRED, _DISTANCE_STEPS = 10, 6
_SMALL_LIBRARY = 20  # all its couples are tried, which finds a spacing of matrices that say nothing by themselves
_SHARPLY_PAIRED, _SHARPENED, _SHARP_DISTANCES = 4, 5, 50


class Screen(NamedTuple):
    draws: Array  # matrices, the promising ones many times
    singles: Array  # (matrices, FIELDS): each as it does best alone
    best_single: Array  # a model: the one to beat
    seeds: Array  # (seeds, rows, FIELDS): modules to begin with, best first


def unrelated_matrices(twins: Array, count: int) -> Array:
    chosen: list[int] = []
    for matrix in np.argsort(twins.sum(axis=1), kind="stable").tolist():
        if len(chosen) < max(count, 1) and not twins[matrix, chosen].any():
            chosen.append(matrix)
    return np.array(chosen)


def screen(objective: Objective) -> list[Screen]:
    """For each of the objective's searches."""
    limits, numbers = [search.settings.limits for search in objective.searches], range(len(objective.searches))
    needed = max(own.singles[0] for own in limits)
    if (n_unlike := len(unrelated_matrices(objective.space.rivals, needed))) < needed:
        raise CismoError(f"The library has {n_unlike} unlike matrices, too few for {needed} singles; lower --singles.")
    screens = objective.answer((_screen_terms(objective, own) for own in limits), numbers)
    objective.settle([own.best_single for own in screens])
    return screens


def _screen_terms(objective: Objective, limits: Limits) -> Inquiry[Screen]:
    variants, twins = objective.lone_singles(limits), objective.space.twins
    n = len(variants)
    lone = variants.reshape(-1, *variants.shape[2:])
    evaluation = yield lone
    promise = evaluation.promise.reshape(n, -1)
    models = variants[np.arange(n), promise.argmax(axis=1)]
    ranked = np.argsort(-promise.max(axis=1), kind="stable")
    best_single, singles = lone[evaluation.fitness.argmax()], models[:, 0, 1]
    # Twins of a better matrix go to the back, so that one large family does not take all the draws.
    shadowed = np.tril(twins[np.ix_(ranked, ranked)], -1).sum(axis=1)
    ranked = ranked[np.argsort(shadowed > 1, kind="stable")]
    favour = 1 / (np.arange(n) + 4)
    draws = np.repeat(ranked, 1 + (2 * n * favour / favour.sum()).astype(np.int64))

    pairs = np.empty((0, enc.FIELDS), np.int32)
    if limits.pairs[1]:
        couples = _couples(ranked if n <= _SMALL_LIBRARY else ranked[:_LOOSELY_PAIRED])
        loose = yield from _best_pairs(best_single, _loose_pairs(objective, limits, singles[couples]))
        couples = np.concatenate([_couples(ranked[:_SHARPLY_PAIRED]), loose[:_SHARPENED, : enc.SECOND + 1]])
        members = singles[np.unique(couples, axis=0)]
        sharp = yield from _best_pairs(best_single, _sharp_pairs(objective, limits, members))
        turns = np.concatenate([np.arange(len(loose)), 2 * np.arange(len(sharp))])
        pairs = np.concatenate([loose, sharp])[np.argsort(turns, kind="stable")]
    seeds = enc.empty_population(len(pairs), 1, limits.n_places)[:, 0]
    seeds[:, 0], seeds[:, min(1 + limits.singles[1], limits.n_places)] = best_single[0, 0], pairs
    return Screen(draws, singles, best_single, seeds)


def _best_pairs(template: Array, pairs: Array) -> Inquiry[Array]:
    """The best variant of each couple of matrices, best first. `pairs` has shape (couples, variants, FIELDS)."""
    models = np.repeat(template[None], pairs[..., 0].size, axis=0)
    models[:, 0, 1] = pairs.reshape(-1, enc.FIELDS)
    fitness = (yield models).fitness.reshape(pairs.shape[:2])
    return pairs[np.arange(len(pairs)), fitness.argmax(axis=1)][np.argsort(-fitness.max(axis=1), kind="stable")]


def _loose_pairs(objective: Objective, limits: Limits, members: Array) -> Array:
    """Ranges of distances on a coarse grid, in any orientation, at the members' best cut-offs and at their lowest."""
    edges = np.linspace(*limits.distance, _DISTANCE_STEPS).round().astype(int).tolist()
    at_best = _pairs(members, limits, [(*ends, enc.EITHER, enc.EITHER) for ends in combinations(edges, 2)])
    at_lowest = at_best.copy()
    at_lowest[..., [enc.CUTOFF, enc.SECOND_CUTOFF]] = objective.space.lowest[at_best[..., [enc.FIRST, enc.SECOND]]]
    return np.concatenate([at_lowest, at_best], axis=1)


def _sharp_pairs(objective: Objective, limits: Limits, members: Array) -> Array:
    """Each single distance and orientation. No small step leads to these from a loose pair."""
    distances = range(limits.distance[0], limits.distance[1] + 1)[:_SHARP_DISTANCES]
    facings = list(product((enc.ALONG, enc.AGAINST), repeat=2))
    pairs = _pairs(members, limits, [(distance, distance, *facing) for distance in distances for facing in facings])
    # The centres of an odd and an even matrix are never a whole number apart.
    is_half = objective.space.scorer.index.widths[pairs[..., [enc.FIRST, enc.SECOND]]].sum(axis=-1) % 2
    pairs[..., enc.FARTHEST] = np.minimum(pairs[..., enc.FARTHEST] + is_half, limits.distance[1])
    return pairs


def _couples(matrices: Array) -> Array:
    return np.array(list(combinations_with_replacement(matrices, 2)))


def _pairs(members: Array, limits: Limits, spacings: Iterable[tuple[int, ...]]) -> Array:
    """Shape (couples, spacings, FIELDS). `members` has two singles a couple; a spacing is the fields from NEAREST."""
    first, second = members[:, 0].copy(), members[:, 1]
    first[:, [enc.SECOND, enc.SECOND_CUTOFF]] = second[:, [enc.FIRST, enc.CUTOFF]]
    first[:, enc.COUNT] = limits.count[0]
    table = np.array(list(spacings))
    pairs = np.repeat(first[:, None], len(table), axis=1)
    pairs[..., enc.NEAREST :] = table
    return pairs
