"""A first look at each matrix, and at pairs of the best, to tell the searches where to begin.

All searches look at once, and the device makes their candidates. An array's first axis is that of the searches.
"""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.encoding import Limits
from cismo.engine.modules.objective import Objective
from cismo.errors import CismoError

_LOOSELY_PAIRED, _DISTANCE_STEPS = 10, 6
_SMALL_LIBRARY = 20  # all its couples are tried, which finds a spacing of matrices that say nothing by themselves
_SHARPLY_PAIRED, _SHARPENED, _SHARP_DISTANCES = 4, 5, 50


class Screen(NamedTuple):
    draws: Array  # matrices, the promising ones many times
    singles: Array  # (matrices, FIELDS): each as it does best alone
    best_singles: Array  # a model: the one to beat
    seeds: Array  # (seeds, rows, FIELDS): modules to begin with, best first; the last may be empty


def unrelated_matrices(twins: Array, count: int) -> Array:
    chosen: list[int] = []
    for matrix in np.argsort(twins.sum(axis=1), kind="stable").tolist():
        if len(chosen) < max(count, 1) and not twins[matrix, chosen].any():
            chosen.append(matrix)
    return np.array(chosen)


def screen(objective: Objective) -> Screen:
    alike: dict[Limits, list[int]] = {}
    for number, search in enumerate(objective.searches):
        alike.setdefault(search.settings.limits, []).append(number)
    needed = max(limits.singles[0] for limits in alike)
    if (n_unlike := len(unrelated_matrices(objective.space.rivals, needed))) < needed:
        raise CismoError(f"The library has {n_unlike} unlike matrices, too few for {needed} singles; lower --singles.")
    screens = [_screen(objective, limits, np.array(searches)) for limits, searches in alike.items()]
    order = np.argsort(np.concatenate(list(alike.values())))
    joined = Screen(*(np.concatenate(column)[order] for column in zip(*screens, strict=True)))
    objective.settle(joined.best_singles)
    return joined


def _screen(objective: Objective, limits: Limits, searches: Array) -> Screen:
    device, (header, variants) = objective.device, objective.lone_singles(limits)
    n, lone, headers = len(variants), variants.reshape(-1, enc.FIELDS), np.tile(header, (len(searches), 1, 1))
    appraisal = objective.try_terms(searches, headers, device.put(lone))
    promise = device.get(appraisal.promise).reshape(len(searches), n, -1)
    singles = variants[np.arange(n), promise.argmax(axis=2)]
    best_singles = np.stack([headers, lone[device.get(appraisal.fitness).argmax(axis=1), None]], axis=2)
    ranked, favour = _ranked(promise.max(axis=2), objective.space.twins), 1 / (np.arange(n) + 4)
    draws = np.repeat(ranked, 1 + (2 * n * favour / favour.sum()).astype(np.int64), axis=1)

    pairs = _screen_pairs(objective, limits, searches, headers, singles, ranked) if limits.pairs[1] else singles[:, :0]
    n_places = limits.singles[1] + limits.pairs[1]
    seeds = np.tile(enc.empty_population(1, 1, n_places), (*pairs.shape[:2], 1, 1))
    seeds[:, :, min(1 + limits.singles[1], n_places)] = pairs
    seeds[enc.is_present(seeds), 0] = header
    return Screen(draws, singles, best_singles, seeds)


def _ranked(promise: Array, twins: Array) -> Array:
    """The matrices. Twins of better ones go to the back, so that one large family does not take all the draws."""
    places, (matrices, others) = np.argsort(np.argsort(-promise, kind="stable")), np.nonzero(twins)
    shadowed = [np.bincount(matrices, own[others] < own[matrices], len(twins)) > 1 for own in places]
    return np.argsort(places + len(twins) * np.array(shadowed))


def _screen_pairs(
    objective: Objective, limits: Limits, searches: Array, headers: Array, singles: Array, ranked: Array
) -> Array:
    """The best pair of each couple of matrices that is tried, best first, with two loose ones for each sharp one."""
    device, space, each = objective.device, objective.space, np.arange(len(searches))[:, None]

    def best_variants(pairs: Array, spacings: list[tuple[int, ...]]) -> tuple[Array, Array]:
        """With their fitness. `pairs` has some for each couple, and a spacing is added to their fields from NEAREST."""
        added = np.pad(np.array(spacings, np.int32), [(0, 0), (enc.NEAREST, 0)])
        variants = (device.put(pairs)[..., None, :] + device.put(added)).reshape(len(searches), -1, enc.FIELDS)
        variants[..., enc.FARTHEST] = device.xp.minimum(variants[..., enc.FARTHEST], limits.distance[1])
        fitness = device.get(objective.try_terms(searches, headers, variants).fitness).reshape(*pairs.shape[:2], -1)
        chosen = fitness.argmax(axis=2) + fitness[0, 0].size * np.arange(pairs.shape[1])
        return device.get(variants[device.put(each), device.put(chosen)]), fitness.max(axis=2)

    def paired(couples: Array) -> Array:
        pairs, seconds = singles[each, couples[..., 0]], singles[each, couples[..., 1]]
        pairs[..., [enc.SECOND, enc.SECOND_CUTOFF]] = seconds[..., [enc.FIRST, enc.CUTOFF]]
        pairs[..., enc.COUNT] = limits.count[0]
        return pairs[:, :, None]

    # Ranges of distances on a coarse grid, in any orientation, at the members' lowest cut-offs and at their best.
    couples = _couples(ranked if len(space.twins) <= _SMALL_LIBRARY else ranked[:, :_LOOSELY_PAIRED])
    pairs = np.repeat(paired(couples), 2, axis=2)
    pairs[:, :, 0, enc.CUTOFF : enc.SECOND_CUTOFF + 1] = space.lowest[couples]
    edges = np.linspace(*limits.distance, _DISTANCE_STEPS).round().astype(int).tolist()
    loose, fitness = best_variants(pairs, [(*ends, enc.EITHER, enc.EITHER) for ends in combinations(edges, 2)])
    loose = loose[each, np.argsort(-fitness, kind="stable")]

    # Each single distance and orientation. No small step leads to these from a loose pair.
    couples = np.concatenate([_couples(ranked[:, :_SHARPLY_PAIRED]), loose[:, :_SHARPENED, : enc.SECOND + 1]], axis=1)
    couples = couples[each, np.lexsort((couples[..., 1], couples[..., 0]))]
    pairs, distances = paired(couples), range(limits.distance[0], limits.distance[1] + 1)[:_SHARP_DISTANCES]
    # The centres of an odd and an even matrix are never a whole number apart.
    pairs[:, :, 0, enc.FARTHEST] = space.scorer.widths[couples].sum(axis=-1) % 2
    facings = list(product((enc.ALONG, enc.AGAINST), repeat=2))
    sharp, fitness = best_variants(pairs, [(step, step, *facing) for step in distances for facing in facings])
    is_repeat = ~np.diff(couples, axis=1, prepend=-1).any(axis=2)
    sharp[is_repeat], fitness[is_repeat] = enc.NO_TERM, -np.inf
    sharp = sharp[each, np.argsort(-fitness, kind="stable")]

    pairs, turns = np.concatenate([loose, sharp], axis=1), [*range(loose.shape[1]), *range(0, 2 * sharp.shape[1], 2)]
    return pairs[each, np.argsort(np.where(pairs[..., enc.FIRST] == enc.ABSENT, np.inf, turns), kind="stable")]


def _couples(matrices: Array) -> Array:
    return matrices[:, np.transpose(np.triu_indices(matrices.shape[1]))]
