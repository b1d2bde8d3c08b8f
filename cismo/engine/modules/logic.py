"""What a model's scores should follow, and the way from the scores of its modules to exact sums that compare them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.encoding import MAX_SCORE
from cismo.engine.modules.index import SiteIndex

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


class ModuleScores(NamedTuple):
    table: DeviceArray  # (rows, promoters), out of MAX_SCORE
    row_of: DeviceArray  # (models, modules); -1 for an absent one


class Scorer(ABC):
    """What a kind of model makes of a site index."""

    def __init__(self, device: Device, index: SiteIndex) -> None:
        self.device, self.n_promoters, self.widths = device, len(index.lengths), device.get(index.widths)

    @abstractmethod
    def score(self, models: DeviceArray) -> ModuleScores:
        """The host does not wait for a GPU."""

    def promoter_scores(self, models: Array) -> Array:
        """Shape (models, promoters): the fuzzy scores, from 0 to 1."""
        table, row_of = map(self.device.get, self.score(self.device.put(models)))
        return np.array([_combine(table, *own) for own in zip(row_of, models, strict=True)]) / MAX_SCORE


class Targets(NamedTuple):
    """Those of several searches, on a device, with a row for each."""

    labels: DeviceArray
    values: DeviceArray
    costs: DeviceArray  # of a miss and of a false call
    sizes: DeviceArray  # of B and of A
    moments: DeviceArray

    @classmethod
    def of(cls, device: Device, targets: Sequence[Target], miss_costs: Sequence[float]) -> Self:
        labels, values = np.array([own.labels for own in targets]), np.array([own.values for own in targets])
        sizes = np.column_stack([np.count_nonzero(labels == label, axis=1) for label in (B, A)])
        thousandths = np.rint(np.array(miss_costs) * 1000).astype(np.int64)
        costs = sizes * np.column_stack([thousandths, 1000 - thousandths])
        return cls(*map(device.put, (labels, values, costs, sizes, np.array([own.moments() for own in targets]))))

    def sums(self, device: Device, scores: ModuleScores, models: DeviceArray, search_of: DeviceArray) -> DeviceArray:
        """Shape (models, N_SUMS)."""
        sums = device.xp.empty((len(models), N_SUMS), np.int64)
        arguments = *scores, models, search_of, self.labels, self.values, self.costs, sums
        if isinstance(device, Gpu):
            sizes = self.labels.shape[1], *models.shape[1:3]
            device.launch("modules/logic.cu", "gather_sums", (len(models),), *arguments, *sizes, threads=64)
        else:
            _gather_sums(*arguments)
        return sums


@helper
def ratio(above: float, below: float) -> float:
    return above / below if below > 0 else 0.0


@helper
def r_squared(targets: Targets, search: int, sums: Array) -> float:
    """The squared correlation of a model's scores and the values; 0 if the slope is negative."""
    n, first, second = targets.sizes[search, B] + targets.sizes[search, A], sums[0] + sums[4], sums[1] + sums[5]
    covariance = max(n * float(sums[PRODUCT]) - first * targets.moments[search, 0], 0.0)
    return ratio(covariance * covariance, (n * second - first * first) * targets.moments[search, 1])


@kernel
def _combine(scores: Array, row_of: Array, model: Array) -> Array:
    """The fuzzy promoter score of one model: max within a group, MAX_SCORE - x for a negated one, min across groups."""
    result, group = np.full(scores.shape[1], MAX_SCORE, np.uint16), np.zeros(scores.shape[1], np.uint16)
    negated = False
    for module in range(len(model)):
        if row_of[module] < 0:
            break
        row, joined = scores[row_of[module]], module > 0 and model[module, 0, enc.JOINED] != 0
        negated = negated if joined else model[module, 0, enc.NEGATED] != 0
        for p in range(len(row)):
            group[p] = max(group[p], row[p]) if joined else row[p]
        if module + 1 == len(model) or row_of[module + 1] < 0 or not model[module + 1, 0, enc.JOINED]:
            for p in range(len(row)):
                result[p] = min(result[p], np.uint16(MAX_SCORE - group[p]) if negated else group[p])
    return result


@kernel
def _gather_sums(
    scores: Array,
    row_of: Array,
    models: Array,
    search_of: Array,
    all_labels: Array,
    all_values: Array,
    costs: Array,
    sums: Array,
) -> None:
    for model in range(len(models)):
        labels, values = all_labels[search_of[model]], all_values[search_of[model]]
        miss_cost, call_cost = costs[search_of[model]]
        combined, counts = _combine(scores, row_of[model], models[model]), np.zeros((3, STEPS + 1), np.int32)
        own, product = sums[model], 0
        for p in range(len(labels)):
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
