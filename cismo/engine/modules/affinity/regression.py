"""Ridge regressions of a target on the values of a module's terms, for many modules at once.

A kernel gathers exact sums of products. The rest is single IEEE operations in a fixed order, so all devices agree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.modules.affinity.score import PER_BIT, TermValues
from cismo.engine.modules.logic import LEFT_OUT, VALUE_BITS, Target

RIDGE = 15  # in squared bits: it takes the weight from a term that only a handful of promoters have
_TARGET_BITS = 10
_SUMMED_AT_ONCE = 2048  # products of 20 bits, in 32


class RidgeFit(NamedTuple):
    r_squared: DeviceArray  # (modules), less the ridge's penalty
    weights: DeviceArray  # (places, modules), in standard deviations of the target for each bit
    means: DeviceArray  # (places, modules), in bits


class Regression:
    def __init__(self, device: Device, targets: Sequence[Target]) -> None:
        self._device = device
        counted = np.array([target.labels != LEFT_OUT for target in targets], np.int64)
        values = counted * [target.values >> VALUE_BITS - _TARGET_BITS for target in targets]
        self._targets = device.put(np.stack([values, counted], axis=1).astype(np.int16))
        n, total = counted.sum(axis=1), values.sum(axis=1)
        self._n, self._total = device.put(n), device.put(total)
        self._squares = device.put(np.maximum(n * (values * values).sum(axis=1) - total * total, 1) / n)

    def fit(self, values: TermValues, search_of: DeviceArray) -> RidgeFit:
        xp, n_places = self._device.xp, values.row_of.shape[1]
        products, n, squares = self._products(values, search_of), self._n[search_of], self._squares[search_of]
        sums = xp.concatenate([products[:, -1], self._total[search_of][None]])
        # The normal equations, of which only the upper triangle and the last column are meaningful.
        system = (n * products[:, :-1] - sums[:-1, None] * sums) / n
        ridge, explained, pivots = RIDGE * PER_BIT**2, xp.zeros(len(n)), []
        for k in range(n_places):
            pivots.append(system[k, k] + ridge)
            scaled = system[k, k + 1 :] / pivots[k]
            explained += scaled[-1] * system[k, -1]
            system[k + 1 :, k + 1 :] -= scaled[:-1, None] * system[k, k + 1 :]
        weights = system[:, -1]
        for k in reversed(range(n_places)):
            weights[k] /= pivots[k]
            weights[:k] -= system[:k, k] * weights[k]
        return RidgeFit(explained / squares, weights * (PER_BIT / xp.sqrt(squares / n)), sums[:-1] / (n * PER_BIT))

    def _products(self, values: TermValues, search_of: DeviceArray) -> DeviceArray:
        """Shape (places, places + 2, modules): a term's products with itself and later terms, the target, and 1."""
        n_modules, n_places = values.row_of.shape
        products = self._device.xp.zeros((n_places, n_places + 2, n_modules), np.int64)
        arguments = *values, self._targets, search_of, products
        if isinstance(self._device, Gpu):
            sizes = values.table.shape[1], n_places
            self._device.launch(
                "modules/affinity/regression.cu", "products", (n_modules,), *arguments, *sizes, threads=64
            )
        else:
            _products(*arguments)
        return products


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
def _products(values: Array, row_of: Array, targets: Array, search_of: Array, products: Array) -> None:
    n_places, masked = row_of.shape[1], np.empty(values.shape[1], np.int16)
    for module in range(len(row_of)):
        target, counted = targets[search_of[module], 0], targets[search_of[module], 1]
        for i in range(n_places):
            if row_of[module, i] < 0:
                continue
            row = values[row_of[module, i]]
            for promoter in range(len(row)):
                masked[promoter] = row[promoter] * counted[promoter]
            for j in range(i, n_places):
                if row_of[module, j] >= 0:
                    products[i, j, module] = _dot(masked, values[row_of[module, j]])
            products[i, n_places, module] = _dot(masked, target)
            products[i, n_places + 1, module] = _dot(masked, counted)
