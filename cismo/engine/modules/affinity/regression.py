"""Ridge regressions of a target on the values of a module's terms, for many modules at once.

One kernel gathers exact sums of products. Another solves by IEEE operations in a fixed order, so all devices agree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.modules.affinity.score import PER_BIT, TermValues
from cismo.engine.modules.logic import LEFT_OUT, VALUE_BITS, Target
from cismo.engine.portable import launch, threads

RIDGE = 15  # in squared bits: it takes the weight from a term that only a handful of promoters have
# A search picks the terms that chance has flattered, so a finished model's weights lose this many standard errors.
SHRINKAGE, LEAST_KEPT = 2.0, 0.1
_SWEEPS = 30  # over the terms, by when those weights have settled
_TARGET_BITS = 10
_SUMMED_AT_ONCE = 2048  # products of 20 bits, in 32


class RidgeFit(NamedTuple):
    r_squared: DeviceArray  # (modules), less the ridge's penalty
    weights: DeviceArray  # (modules, places), in standard deviations of the target for each bit
    means: DeviceArray  # (modules, places), in bits


class _Moments(NamedTuple):
    """Of each search's target."""

    sizes: DeviceArray
    totals: DeviceArray
    squares: DeviceArray  # about its mean


class Regression:
    def __init__(self, device: Device, targets: Sequence[Target]) -> None:
        self._device = device
        counted = np.array([target.labels != LEFT_OUT for target in targets], np.int64)
        values = counted * [target.values >> VALUE_BITS - _TARGET_BITS for target in targets]
        self._targets = device.put(np.stack([values, counted], axis=1).astype(np.int16))
        n, total = counted.sum(axis=1), values.sum(axis=1)
        squares = np.maximum(n * (values * values).sum(axis=1) - total * total, 1) / n
        self._moments = _Moments(*map(device.put, (n, total, squares)))

    def fit(self, values: TermValues, search_of: DeviceArray, shrink: bool = False) -> RidgeFit:
        """`search_of` has an element for each model, and all models have as many of the modules."""
        device, xp, (n_modules, n_places) = self._device, self._device.xp, values.row_of.shape
        # A term's products with itself and later terms, with the target, and with 1.
        products, each = xp.empty((n_modules, n_places, n_places + 2), np.int64), n_modules // len(search_of)
        arguments = *values, self._targets, search_of, each, products
        if isinstance(device, Gpu):
            sizes = values.table.shape[1], n_places
            device.launch("modules/affinity/regression.cu", "products", (n_modules,), *arguments, *sizes, threads=64)
        else:
            _products(*arguments)
        fit = RidgeFit(xp.empty(n_modules), xp.zeros(values.row_of.shape), xp.zeros(values.row_of.shape))
        systems = xp.empty((n_modules, n_places, n_places + 1))
        launch(device, _solve, n_modules, products, values.row_of, search_of, each, self._moments, systems, fit)
        if not shrink:
            return fit
        shrunk = fit.weights.copy()
        launch(device, _shrink, n_modules, products, values.row_of, search_of, each, self._moments, fit, shrunk)
        return fit._replace(weights=shrunk)


@kernel
def _solve(
    products: Array, row_of: Array, search_of: Array, each: int, moments: _Moments, systems: Array, fit: RidgeFit
) -> None:
    """By elimination in the upper triangle of the normal equations, among the places that have a term."""
    for module in threads(len(products)):
        search, last, explained = search_of[module // each], row_of.shape[1], 0.0
        n, rows, sums, system = moments.sizes[search], row_of[module], products[module], systems[module]
        for i in range(last):
            for j in range(i, last + 1 if rows[i] >= 0 else i):
                if j == last or rows[j] >= 0:
                    other = moments.totals[search] if j == last else sums[j, last + 1]
                    system[i, j] = (n * sums[i, j] - sums[i, last + 1] * other) / n
        for k in range(last):
            if rows[k] < 0:
                continue
            system[k, k] += RIDGE * PER_BIT * PER_BIT
            explained += system[k, last] / system[k, k] * system[k, last]
            for i in range(k + 1, last):
                for j in range(i, last + 1 if rows[i] >= 0 else i):
                    if j == last or rows[j] >= 0:
                        system[i, j] -= system[k, i] / system[k, k] * system[k, j]
        for k in range(last - 1, -1, -1):
            if rows[k] < 0:
                continue
            weight = system[k, last] / system[k, k]
            for i in range(k):
                if rows[i] >= 0:
                    system[i, last] -= system[i, k] * weight
            fit.weights[module, k] = weight * (PER_BIT / np.sqrt(moments.squares[search] / n))
            fit.means[module, k] = sums[k, last + 1] / (n * PER_BIT)
        fit.r_squared[module] = explained / moments.squares[search]


@kernel
def _shrink(
    products: Array, row_of: Array, search_of: Array, each: int, moments: _Moments, fit: RidgeFit, shrunk: Array
) -> None:
    """A lasso, by one weight at a time. Each keeps its sign, and LEAST_KEPT of its size."""
    for module in threads(len(products)):
        search, last = search_of[module // each], row_of.shape[1]
        n, rows, sums = moments.sizes[search], row_of[module], products[module]
        unit, variance = PER_BIT / np.sqrt(moments.squares[search] / n), max(1 - fit.r_squared[module], 0.0)
        for step in range(_SWEEPS * last):
            k = step % last
            if rows[k] < 0:
                continue
            left = unit * ((n * sums[k, last] - sums[k, last + 1] * moments.totals[search]) / n)
            for j in range(last):
                if j != k and rows[j] >= 0:
                    covariance = (n * sums[min(j, k), max(j, k)] - sums[j, last + 1] * sums[k, last + 1]) / n
                    left -= covariance * shrunk[module, j]
            own = (n * sums[k, k] - sums[k, last + 1] * sums[k, last + 1]) / n + RIDGE * PER_BIT * PER_BIT
            sign, error = -1.0 if fit.weights[module, k] < 0 else 1.0, PER_BIT * np.sqrt(variance / own)
            size = sign * left / own - SHRINKAGE * error
            shrunk[module, k] = sign * max(size, LEAST_KEPT * abs(fit.weights[module, k]))


@helper
def _dot(a: Array, b: Array) -> int:
    total = 0
    for start in range(0, len(a), _SUMMED_AT_ONCE):
        part = np.int32(0)
        for at in range(np.uint64(start), np.uint64(min(start + _SUMMED_AT_ONCE, len(a)))):
            part = np.int32(part + a[at] * b[at])
        total += int(part)
    return total


@kernel
def _products(values: Array, row_of: Array, targets: Array, search_of: Array, each: int, products: Array) -> None:
    n_places, masked = row_of.shape[1], np.empty(values.shape[1], np.int16)
    for module in range(len(row_of)):
        target, counted = targets[search_of[module // each], 0], targets[search_of[module // each], 1]
        for i in range(n_places):
            if row_of[module, i] < 0:
                continue
            row = values[row_of[module, i]]
            for promoter in range(len(row)):
                masked[promoter] = row[promoter] * counted[promoter]
            for j in range(i, n_places):
                if row_of[module, j] >= 0:
                    products[module, i, j] = _dot(masked, values[row_of[module, j]])
            products[module, i, n_places] = _dot(masked, target)
            products[module, i, n_places + 1] = _dot(masked, counted)
