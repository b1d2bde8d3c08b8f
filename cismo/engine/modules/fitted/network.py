"""From a region's affinities and composition to a number: a weighted sum, and one layer that lets terms interact.

Every array has a first axis of networks, which are independent of one another.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu, blocks
from cismo.engine.dna import Array
from cismo.engine.fixed import ONE
from cismo.engine.jit import kernel
from cismo.engine.modules.fitted.inputs import (
    CHUNK,
    FACING,
    KNOTS,
    PARTNER,
    WORDS,
    Affinities,
    Batch,
    Feeder,
    Scanners,
    composition,
)
from cismo.engine.motifs.matrices import MAX_WIDTH, MIN_WIDTH
from cismo.engine.portable import launch, threads

ROWS_ON_CPU, ROWS_ON_GPU = 1 << 10, 1 << 15  # that all networks read at once
MOST_DEVIATIONS = 5.0  # of GC content and length; a region beyond counts as one at that edge


class Weights(NamedTuple):
    """What is fitted. The *inputs* are the matrices' values, GC content, length and a constant."""

    log_weights: DeviceArray  # these three as in `Scanners`, with the matrices of each network apart
    offsets: DeviceArray
    profiles: DeviceArray
    words: DeviceArray  # (networks, KNOTS * WORDS, 1)
    direct: DeviceArray  # (networks, inputs, 1)
    inner: DeviceArray  # (networks, inputs + 1, units); the last row is for the sum of the two above
    outer: DeviceArray  # (networks, units, 1)


class Frame(NamedTuple):
    """What is set before a fit."""

    widths: DeviceArray  # these three as in `Scanners`
    pairs: DeviceArray
    spans: DeviceArray
    means: DeviceArray  # (networks, 1, inputs - 1)
    scales: DeviceArray  # the same; 0 for the second matrix of a pair, whose value the first has
    word_shares: DeviceArray  # (networks, KNOTS, WORDS)
    word_scales: DeviceArray  # (networks, 1, 1)


class Networks(NamedTuple):
    weights: Weights
    frame: Frame

    @classmethod
    def join(cls, parts: Sequence["Networks"]) -> "Networks":
        weights, frames = (map(np.concatenate, zip(*own, strict=True)) for own in zip(*parts, strict=True))
        return cls(Weights(*weights), Frame(*frames))

    def take(self, which: slice) -> "Networks":
        return self.map(lambda own: own[which])

    def on(self, device: Device) -> "Networks":
        return self.map(device.put)

    def map(self, function: Callable[[DeviceArray], DeviceArray]) -> "Networks":
        return Networks(Weights(*map(function, self.weights)), Frame(*map(function, self.frame)))

    @property
    def is_whole(self) -> bool:
        widths, pairs, spans = self.frame[:3]
        if widths.ndim != 2 or not widths.size or self.weights.outer.ndim != 3:
            return False
        (n, k), units = widths.shape, self.weights.outer.shape[1]
        shapes = [(k, MAX_WIDTH, 4), (k,), (k, 2, KNOTS), (KNOTS * WORDS, 1), (k + 3, 1), (k + 4, units), (units, 1)]
        shapes += [(k,), (k, 6), (2,), (1, k + 2), (1, k + 2), (KNOTS, WORDS), (1, 1)]
        arrays = zip((*self.weights, *self.frame), shapes, strict=True)
        if not all(own.shape == (n, *shape) and np.abs(own).max() < 1e9 for own, shape in arrays):
            return False
        is_sound = (
            (widths >= MIN_WIDTH) & (widths <= MAX_WIDTH) & (pairs[:, :, PARTNER] < k) & (spans[:, :1] < spans[:, 1:])
        )
        return bool(is_sound.all() and np.isin(pairs[:, :, FACING:], range(4)).all())

    @property
    def scanners(self) -> Scanners:
        by_matrix = (own.reshape(-1, *own.shape[2:]) for own in (*self.weights[:3], *self.frame[:2]))
        return Scanners._make([*by_matrix, self.frame.spans])


class Reading:
    """The inputs of each network in its own regions of a batch."""

    def __init__(self, device: Device, networks: Networks, batch: Batch) -> None:
        xp, frame = device.xp, networks.frame
        self.affinities = Affinities(device, networks.scanners, batch)
        self.words, traits = composition(device, batch, frame.spans, frame.word_shares)
        self.inputs = xp.concatenate([self.affinities.values, traits, xp.ones_like(traits[:, :, :1])], axis=2)
        self.inputs[:, :, :-1] = (self.inputs[:, :, :-1] - frame.means) * frame.scales
        self.inputs[:, :, -3:-1] = self.inputs[:, :, -3:-1].clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
        self.of_words = multiply(device, self.words, networks.weights.words) * frame.word_scales


class Response:
    def __init__(self, device: Device, weights: Weights, inputs: DeviceArray, of_words: DeviceArray) -> None:
        self._device, self._weights = device, weights
        summed = multiply(device, inputs, weights.direct) + of_words
        self._inputs = device.xp.concatenate([inputs, summed], axis=2)
        self._sums = multiply(device, self._inputs, weights.inner)
        self._units = device.xp.maximum(self._sums, 0.0)
        self.outputs = summed + multiply(device, self._units, weights.outer)  # (networks, regions, 1)

    def gain_from(self, network: int, places: Sequence[int]) -> Array:
        """On the CPU: how much higher a network's outputs are than if those inputs were 0."""
        gains, weights = np.empty(self.outputs.shape[1]), self._weights
        layers = weights.direct[network], weights.inner[network], weights.outer[network]
        _gains(self._inputs[network], self._sums[network], *layers, np.array(places), gains)
        return gains

    def gradient(self, errors: DeviceArray, reading: Reading, frame: Frame) -> Weights:
        """Of half the sum of the squared errors."""
        device, weights = self._device, self._weights
        of_units = errors * weights.outer.transpose(0, 2, 1) * (self._units > 0)
        of_inputs = multiply(device, of_units, weights.inner.transpose(0, 2, 1).copy())
        of_sum = errors + of_inputs[:, :, -1:]
        of_values = (of_inputs[:, :, :-4] + of_sum * weights.direct[:, None, :-3, 0]) * frame.scales[:, :, :-2]
        gradients = (
            *reading.affinities.gradient(of_values),
            sum_products(device, of_sum * frame.word_scales, reading.words),
            sum_products(device, of_sum, self._inputs)[:, :, :-1],
            sum_products(device, self._inputs, of_units),
            sum_products(device, errors, self._units),
        )
        return Weights(*(own.reshape(like.shape) for own, like in zip(gradients, weights, strict=True)))


@kernel
def _gains(inputs: Array, sums: Array, direct: Array, inner: Array, outer: Array, places: Array, gains: Array) -> None:
    without = np.empty(len(outer))
    for row in range(len(gains)):
        gain = 0.0
        for unit in range(len(outer)):
            without[unit] = sums[row, unit]
        for k in places:
            gain += inputs[row, k] * direct[k, 0]
            for unit in range(len(outer)):
                without[unit] -= inputs[row, k] * (inner[k, unit] + direct[k, 0] * inner[len(inner) - 1, unit])
        for unit in range(len(outer)):
            gain += (max(sums[row, unit], 0.0) - max(without[unit], 0.0)) * outer[unit, 0]
        gains[row] = gain


def outputs_of(feeder: Feeder, networks: Networks, rows: Array) -> Array:
    """Like `rows`, of shape (networks, regions). The networks are on the feeder's device."""
    device, outputs = feeder.device, []
    at_once = ROWS_ON_GPU if isinstance(device, Gpu) else ROWS_ON_CPU
    for part in np.array_split(rows, blocks(rows.size, at_once), axis=1):
        reading = Reading(device, networks, feeder.batch(part))
        outputs.append(device.get(Response(device, networks.weights, reading.inputs, reading.of_words).outputs))
    return np.concatenate(outputs, axis=1)[:, :, 0]


def multiply(device: Device, left: DeviceArray, right: DeviceArray) -> DeviceArray:
    """`left @ right`, added up in order; a library's last bits differ between machines."""
    products = device.xp.zeros((*left.shape[:2], right.shape[2]))
    launch(device, _multiply, len(left) * left.shape[1], left, right, products)
    return products


@kernel
def _multiply(left: Array, right: Array, products: Array) -> None:
    for item in threads(len(left) * left.shape[1]):
        network, row = np.uint64(item // left.shape[1]), np.uint64(item % left.shape[1])
        if right.shape[2] == 1:  # a sum in a register is several times as quick
            total = 0.0
            for k in range(left.shape[2]):
                total += left[network, row, k] * right[network, k, 0]
            products[network, row, 0] = total
            continue
        for k in range(left.shape[2]):
            factor = left[network, row, k]
            for j in range(right.shape[2]):
                products[network, row, j] += factor * right[network, k, j]


def sum_products(device: Device, left: DeviceArray, right: DeviceArray) -> DeviceArray:
    """Over the regions, of each column of `left` with each of `right`."""
    parts = device.xp.zeros((len(left), left.shape[1] // CHUNK, left.shape[2], right.shape[2]))
    launch(device, _sum_chunks, parts.size // right.shape[2], left, right, parts)
    return parts.astype(np.int64).sum(axis=1) / ONE


@kernel
def _sum_chunks(left: Array, right: Array, parts: Array) -> None:
    n_chunks, n_columns = parts.shape[1], parts.shape[2]
    for item in threads(len(parts) * n_chunks * n_columns):
        network, i = np.uint64(item // n_columns // n_chunks), np.uint64(item % n_columns)
        chunk = np.uint64(item // n_columns % n_chunks)
        for row in range(CHUNK * int(chunk), CHUNK * int(chunk) + CHUNK):
            factor = ONE * left[network, np.uint64(row), i]
            for j in range(right.shape[2]):
                parts[network, chunk, i, j] += factor * right[network, np.uint64(row), j]
