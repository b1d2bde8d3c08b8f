"""Forward regression, which gives the genetic algorithm good modules of singles to begin with."""

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.objective import Inquiry, SearchSpace
from cismo.engine.modules.settings import Limits

_LENGTHS, _OFFSETS = 4, 16  # of the windows tried
_CHANCE_MEAN, _CHANCE_MEDIAN = 1.0, 0.455  # of what an unrelated matrix explains: chi-squared with one degree


def stepwise_modules(space: SearchSpace, limits: Limits, singles: Array, step: int) -> Inquiry[list[Array]]:
    """Singles chosen over the whole region and their best window; then singles chosen in that window, and theirs."""
    if not limits.singles[1]:
        return []
    empty = enc.empty_population(1, 1, limits.n_places)[0, 0]
    empty[0, [enc.WINDOW, enc.ANCHOR]] = limits.window[1], enc.WHOLE
    everywhere = yield from _add_singles(space, limits, empty, singles)
    placed = yield from _best_window(space, limits, everywhere, step)
    empty[0] = placed[0]
    if placed[0, enc.ANCHOR] >= enc.BEST_SITE:
        empty[1] = placed[1]
    within = yield from _add_singles(space, limits, empty, singles)
    replaced = yield from _best_window(space, limits, within, step)
    return [replaced, within, placed] + ([everywhere] if limits.may_be_whole else [])


def surplus(space: SearchSpace, module: Array) -> Inquiry[float]:
    """By how much a typical matrix explains more than chance would: alone in the module's window, plus beside it."""
    n = len(space.lowest)
    candidates = np.repeat(np.vstack([module, enc.NO_TERM])[None], 2 * n + 1, axis=0)
    candidates[:n, 1:] = enc.NO_TERM
    candidates[:-1, -1, enc.FIRST], candidates[:-1, -1, enc.CUTOFF] = np.tile([np.arange(n), space.lowest + 1], 2)
    alone, beside, without = np.split((yield candidates[:, None]).explained, [n, 2 * n])
    return float(np.median(alone) - _CHANCE_MEDIAN + (beside - without).mean() - _CHANCE_MEAN)


def _add_singles(space: SearchSpace, limits: Limits, module: Array, singles: Array) -> Inquiry[Array]:
    """Add the best of `singles` while that raises the fitness."""
    best = -np.inf
    for n_held in range(enc.has_term(module).sum(), min(limits.singles[1], limits.matrices - 2 * limits.pairs[0])):
        unrelated = singles[~space.rivals[module[1 : 1 + n_held, enc.FIRST]].any(axis=0)]
        if not len(unrelated):
            break
        candidates = np.repeat(module[None], len(unrelated), axis=0)
        candidates[:, 1 + n_held] = unrelated
        fitness = (yield candidates[:, None]).fitness
        if fitness.max() <= best and n_held >= limits.singles[0]:
            break
        module, best = candidates[fitness.argmax()], fitness.max()
    return module


def _best_window(space: SearchSpace, limits: Limits, module: Array, step: int) -> Inquiry[Array]:
    lengths = np.unique((np.geomspace(*limits.window, _LENGTHS) / step).round() * step).clip(*limits.window)
    offsets = np.unique((np.linspace(*space.offsets, _OFFSETS) / step).round() * step)
    places = [(enc.ORIGIN, 0), (enc.BEST_SITE + module[1, enc.FIRST], 0), *((enc.ORIGIN, offset) for offset in offsets)]
    windows = [(length, *place) for place in places for length in lengths]
    candidates = np.repeat(module[None], len(windows), axis=0)
    candidates[:, 0, [enc.WINDOW, enc.ANCHOR, enc.OFFSET]] = windows
    return candidates[(yield candidates[:, None]).fitness.argmax()]
