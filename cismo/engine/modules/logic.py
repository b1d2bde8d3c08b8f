"""What a model's scores should follow, and the way from the scores of its modules to exact sums that compare them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.jit import kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.encoding import MAX_SCORE

LEFT_OUT, B, A = -1, 0, 1
VALUE_BITS = 16
SHIFT = 5  # the sums see scores in steps of 1/1024, so that fourth powers fit 64 bits
STEPS = MAX_SCORE >> SHIFT
# The sums of a model: powers 1 to 4 of the score in B, the same in A, then these.
PRODUCT, THRESHOLD, MISSED, FALSE_CALLS, N_SUMS = range(8, 13)


@dataclass(frozen=True)
class Target:
    labels: Array  # each promoter's set
    values: Array  # each promoter's, scaled to whole numbers of VALUE_BITS

    @classmethod
    def of(cls, in_a: Array, values: Array | None = None) -> Self:
        values = in_a.astype(float) if values is None else values
        scaled = np.rint((values - values.min()) / (np.ptp(values) or 1) * ((1 << VALUE_BITS) - 1))
        return cls(in_a.astype(np.int32), scaled.astype(np.int32))

    def without(self, left_out: Array) -> "Target":
        return Target(np.where(left_out, LEFT_OUT, self.labels).astype(np.int32), self.values)

    def reordered(self, order: Array) -> "Target":
        return Target(self.labels[order], self.values[order])

    def moments(self) -> tuple[float, float]:
        """The sum of the n values that are not left out, and their variance times n squared."""
        values = self.values[self.labels != LEFT_OUT].astype(np.int64)
        total = int(values.sum())
        return float(total), float(len(values) * int(values @ values) - total**2)


def logic_of(xp: Any, models: DeviceArray, row_of: DeviceArray) -> DeviceArray:
    """Shape (models, modules, 3): each module's row of scores (-1 for none), JOINED and NEGATED."""
    headers = models[:, :, 0]
    return xp.stack([row_of.reshape(models.shape[:2]), headers[..., enc.JOINED], headers[..., enc.NEGATED]], axis=-1)


def ratio(xp: Any, above: DeviceArray, below: DeviceArray) -> DeviceArray:
    """0 where `below` is not positive."""
    return above / xp.where(below > 0, below, np.inf)


class TargetSums:
    """The targets of several searches on a device."""

    def __init__(self, device: Device, targets: Sequence[Target], miss_costs: Sequence[float]) -> None:
        self._device = device
        labels, values = np.array([own.labels for own in targets]), np.array([own.values for own in targets])
        sizes = np.stack([np.count_nonzero(labels == label, axis=1) for label in (B, A)])
        thousandths = np.rint(np.array(miss_costs) * 1000).astype(np.int64)
        costs = np.stack([thousandths * sizes[B], (1000 - thousandths) * sizes[A]], axis=1)
        self._targets = [device.put(array) for array in (labels, values, costs)]
        self.sizes = device.put(sizes)  # (2, searches): of B and of A
        self.n = device.put(sizes.sum(axis=0))
        moments = np.array([target.moments() for target in targets])
        self._value_sum, self._value_spread = device.put(moments[:, 0]), device.put(moments[:, 1])

    def gather(self, scores: DeviceArray, logic: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        """Shape (N_SUMS, models)."""
        sums = self._device.xp.empty((len(logic), N_SUMS), np.int64)
        arguments = scores, scores.shape[1], logic, logic.shape[1], search_of, *self._targets, sums
        if isinstance(self._device, Gpu):
            self._device.launch("modules/logic.cu", "gather_sums", (len(logic),), *arguments)
        else:
            _gather_sums(*arguments)
        return sums.T

    def r_squared(self, sums: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        """The squared correlation of scores and values; 0 if the slope is negative."""
        xp, n = self._device.xp, self.n[search_of]
        first, second = sums[0] + sums[4], sums[1] + sums[5]
        covariance = xp.maximum(n * sums[PRODUCT].astype(float) - first * self._value_sum[search_of], 0.0)
        return ratio(xp, covariance * covariance, (n * second - first * first) * self._value_spread[search_of])


@kernel
def combine(scores: Array, logic: Array) -> Array:
    """The fuzzy promoter score of one model: max within a group, MAX_SCORE - x for a negated one, min across groups."""
    result, group = np.full(scores.shape[1], MAX_SCORE, np.uint16), np.zeros(scores.shape[1], np.uint16)
    negated = False
    for module in range(len(logic)):
        if logic[module, 0] < 0:
            break
        row, joined = scores[logic[module, 0]], module > 0 and logic[module, 1] != 0
        negated = negated if joined else logic[module, 2] != 0
        for p in range(len(row)):
            group[p] = max(group[p], row[p]) if joined else row[p]
        if module + 1 == len(logic) or logic[module + 1, 0] < 0 or not logic[module + 1, 1]:
            for p in range(len(row)):
                result[p] = min(result[p], np.uint16(MAX_SCORE - group[p]) if negated else group[p])
    return result


@kernel
def _gather_sums(
    scores: Array,
    n_promoters: int,
    logic: Array,
    n_modules: int,
    search_of: Array,
    all_labels: Array,
    all_values: Array,
    costs: Array,
    sums: Array,
) -> None:
    for model in range(len(logic)):
        labels, values = all_labels[search_of[model]], all_values[search_of[model]]
        miss_cost, call_cost = costs[search_of[model]]
        combined, counts, own = combine(scores, logic[model]), np.zeros((3, STEPS + 1), np.int32), sums[model]
        own[:] = 0
        product = 0
        for p in range(n_promoters):
            x = combined[p] >> SHIFT
            counts[labels[p], np.uint64(x)] += 1  # those left out fall in the last row
            product += x * values[p] * (labels[p] != LEFT_OUT)
        own[PRODUCT] = product
        for label in range(2):
            first = second = third = fourth = 0
            for x in range(STEPS + 1):
                weighted = counts[label, x] * x
                first, second = first + weighted, second + weighted * x
                third, fourth = third + weighted * x * x, fourth + weighted * x * x * x
            own[4 * label], own[4 * label + 1], own[4 * label + 2], own[4 * label + 3] = first, second, third, fourth
        missed, calls, least = 0, counts[B].sum(), 1 << 62
        for x in range(STEPS + 2):
            cost = miss_cost * missed + call_cost * calls
            if cost < least:
                least, own[THRESHOLD], own[MISSED], own[FALSE_CALLS] = cost, x, missed, calls
            if x <= STEPS:
                missed, calls = missed + counts[A, x], calls - counts[B, x]
