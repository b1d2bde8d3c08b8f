"""One step of a fit, by the Adam method.

Few data can tell how sharp a matrix is, or where it acts, but not each of its letters or how its strands differ. So
those are parameters apart, and a letter stays as the library has it until the data insist.
"""

from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array
from cismo.engine.fixed import exact_exp, exact_log
from cismo.engine.jit import kernel
from cismo.engine.modules.fitted.network import Networks, Weights
from cismo.engine.portable import launch, threads


class Parameters(NamedTuple):
    """Each has a first axis of networks."""

    letters: DeviceArray  # added to a matrix's first log weights
    sharpness: DeviceArray  # the factor on those
    places: DeviceArray  # a profile is the sum of this, which both strands share, and the next
    strands: DeviceArray
    offsets: DeviceArray  # from here on as in `Weights`
    words: DeviceArray
    direct: DeviceArray
    inner: DeviceArray
    outer: DeviceArray


class Rule(NamedTuple):
    """Both pulls towards 0 go with the variance of the error, since clean data need little."""

    rate: float
    decay: float = 0.0  # a pull in proportion to the value
    hold: float = 0.0  # a constant one, which keeps a value at 0


_OF_SUMS = Rule(0.006, decay=0.3)
RULES = Parameters(
    Rule(0.03, hold=0.2), Rule(0.02), Rule(0.02), Rule(0.01), Rule(0.01), Rule(0.006, decay=1.25), *[_OF_SUMS] * 3
)


class Descent:
    """It changes the weights of the `networks`, which are on the device, in place."""

    def __init__(self, device: Device, networks: Networks) -> None:
        xp, (weights, frame) = device.xp, networks
        self._device, self._weights, self._widths = device, weights, frame.widths.ravel()
        self._first = weights.log_weights.copy()
        of_matrices = xp.zeros_like(self._first), xp.ones_like(weights.offsets)
        of_profiles = xp.zeros_like(weights.profiles[:, :, :1]), weights.profiles.copy()
        self._values = Parameters(*of_matrices, *of_profiles, weights.offsets, *weights[3:])
        self._means, self._squares = (list(map(xp.zeros_like, self._values)) for _ in range(2))
        self.variances = xp.ones(len(self._first))  # of each network's recent errors

    @property
    def state(self) -> list[DeviceArray]:
        """All that changes."""
        of_weights = self._weights.log_weights, self._weights.profiles
        return [*self._values, *self._means, *self._squares, *of_weights, self.variances]

    def step(self, gradient: Weights, number: int, pace: float) -> None:
        """The first steps are short, while the mean square of the gradient is still a guess."""
        device, values, weights, n = self._device, self._values, self._weights, len(self._widths)
        first, now, changes = (own.reshape(n, -1, 4) for own in (self._first, weights.log_weights, values.letters))
        of_letters, of_sharpness = gradient.log_weights.reshape(n, -1, 4).copy(), device.xp.empty(n)
        launch(device, _centre_slopes, n, self._widths, first, now, gradient.offsets.ravel(), of_letters, of_sharpness)
        of_places = gradient.profiles[:, :, 0] + gradient.profiles[:, :, 1]
        slopes = of_letters, of_sharpness, of_places, gradient.profiles, gradient.offsets, *gradient[3:]
        for *arrays, rule in zip(values, slopes, self._means, self._squares, RULES, strict=True):
            rate = rule.rate * pace * min(number / 30, 1.0)
            rows = (own.ravel().reshape(len(self.variances), -1) for own in arrays)
            launch(device, _descend, arrays[0].size, *rows, self.variances, number, rate, rule.decay, rule.hold)
        launch(device, _compose, n, self._widths, first, values.sharpness.ravel(), changes, now)
        weights.profiles[:] = values.places + values.strands


@kernel
def _compose(widths: Array, first: Array, sharpness: Array, changes: Array, log_weights: Array) -> None:
    """A column's odds have a mean of 1, so a matrix's letters do not change its mean affinity. Its offset does that."""
    for m in threads(len(widths)):
        for column in range(widths[m]):
            total = 0.0
            for letter in range(4):
                log_weights[m, column, letter] = sharpness[m] * first[m, column, letter] + changes[m, column, letter]
                total += exact_exp(log_weights[m, column, letter])
            excess = exact_log(total / 4)
            for letter in range(4):
                log_weights[m, column, letter] -= excess


@kernel
def _centre_slopes(
    widths: Array, first: Array, log_weights: Array, of_offsets: Array, of_letters: Array, of_sharpness: Array
) -> None:
    """The gradient of `_compose`."""
    for m in threads(len(widths)):
        total = 0.0
        for column in range(widths[m]):
            for letter in range(4):
                of_letters[m, column, letter] -= exact_exp(log_weights[m, column, letter]) / 4 * of_offsets[m]
                total += of_letters[m, column, letter] * first[m, column, letter]
        of_sharpness[m] = total


@kernel
def _descend(
    values: Array,
    slopes: Array,
    means: Array,
    squares: Array,
    variances: Array,
    number: int,
    rate: float,
    decay: float,
    hold: float,
) -> None:
    for item in threads(len(values) * values.shape[1]):
        network, i = np.uint64(item // values.shape[1]), np.uint64(item % values.shape[1])
        slope, value = slopes[network, i], values[network, i]
        means[network, i] += (slope - means[network, i]) * max(1 / number, 0.1)
        squares[network, i] += (slope * slope - squares[network, i]) * max(1 / number, 0.001)
        value -= rate * (means[network, i] / np.sqrt(squares[network, i] + 1e-12) + decay * variances[network] * value)
        most = rate * hold * variances[network]
        values[network, i] = value - min(max(value, -most), most)
