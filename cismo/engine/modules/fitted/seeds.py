"""What a fit begins from: the terms of an evolved model, and the library's matrices that add most to those."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.fixed import logs
from cismo.engine.matrix import Matrix
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.score import OUTSIDE, PLACE_BITS, SHOULDER
from cismo.engine.modules.fitted.inputs import KNOTS
from cismo.engine.modules.model import Model, Module, Single

NO_PAIR = (-1, 0, 0, 0, 0, 0)
FACINGS = " ><*"  # by their codes


class Seed(NamedTuple):
    matrix: Matrix | None  # without one, it begins as noise
    sign: int
    profile: Array  # (KNOTS,)
    pair: tuple[int, ...] = NO_PAIR  # as in `Scanners`


def seeds_of_model(model: Model, library: Mapping[str, Matrix], span: tuple[int, int]) -> list[Seed]:
    seeds: list[Seed] = []
    for group, module in ((own, member) for own in model.groups for member in own.modules):
        profile = _window_profile(module, span)
        for term in module.terms:
            sign = -1 if (term.impact < 0) != group.negated else 1
            if isinstance(term, Single):
                seeds.append(Seed(library[term.matrix], sign, profile))
                continue
            first, second = (library[name] for name in term.matrices)
            doubled = max(2 * term.distance[0], first.width + second.width - 2 * enc.OVERLAP, 1), 2 * term.distance[1]
            facings, place = [FACINGS.index(own) for own in term.orientations], len(seeds)
            seeds.append(Seed(first, sign, profile, (place + 1, *doubled, *facings, 0)))
            seeds.append(Seed(second, sign, profile, (place, *doubled, *facings[::-1], 1)))
    return seeds


def _window_profile(module: Module, span: tuple[int, int]) -> Array:
    """The ln of the window's mean weight near each knot."""
    if module.placement is None or module.placement.anchor not in ("start", "summit"):
        return np.zeros(KNOTS)
    positions = np.linspace(*span, 40 * KNOTS)
    beyond = np.abs(positions + module.placement.offset) - module.window / 2
    weights = np.interp(beyond, (0, min(module.window, SHOULDER)), (1, OUTSIDE / (1 << PLACE_BITS)))
    return logs(weights.reshape(KNOTS, -1).mean(axis=1))


def choose_forward(columns: Array, target: Array, given: Sequence[int], n_wanted: int) -> list[tuple[int, int]]:
    """The columns that add most to the `given` ones in a regression, one after another, each with its sign.

    All numbers are whole, so that their products are exact whatever library adds them up.
    """
    sums = columns.sum(axis=0)

    def covariances(values: Array) -> Array:
        return values @ columns - sums * (values.sum() / len(values))

    wanted, chosen, directions = covariances(target), [], list[Array]()
    left = np.einsum("ij,ij->j", columns, columns) - sums * sums / len(columns)
    ridge, is_free = left / 10 + 1, np.ones(len(left), bool)  # so that no near copy wins by what little it differs
    for step in range(min(len(given) + n_wanted, len(left))):
        best = given[step] if step < len(given) else int(np.argmax(np.where(is_free, wanted**2 / (left + ridge), -1)))
        is_free[best] = False
        if step >= len(given):
            chosen.append((best, -1 if wanted[best] < 0 else 1))
        if left[best] > 1:
            direction = covariances(columns[:, best].copy()) - sum(own * own[best] for own in directions)
            directions.append(direction / np.sqrt(left[best]))
            wanted, left = wanted - direction * (wanted[best] / left[best]), left - directions[-1] ** 2
    return chosen
