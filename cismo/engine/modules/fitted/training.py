"""Fitting a batch of networks by gradient. Each ends as it would alone, on any device."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.device import blocks
from cismo.engine.dna import Array
from cismo.engine.fixed import exps, logs
from cismo.engine.jit import kernel
from cismo.engine.modules.fitted.descent import Descent
from cismo.engine.modules.fitted.inputs import (
    BEND,
    CHUNK,
    FLOOR,
    IS_SECOND,
    KNOTS,
    WORDS,
    Affinities,
    Feeder,
    composition,
)
from cismo.engine.modules.fitted.network import Frame, Networks, Reading, Response, Weights, outputs_of, sum_products
from cismo.engine.modules.fitted.seeds import Seed
from cismo.engine.motifs.matrices import MAX_WIDTH
from cismo.engine.portable import launch, threads
from cismo.engine.randomness import mix, stream

SOFTNESS = 0.4  # a matrix begins at this share of its log odds, so that its weaker sites can teach it too
CORE, MARGIN = 12, 2  # the most columns that are taken from a matrix, and the blank ones added on either side
UNITS = 32
PASSES, STEPS_PER_ROOT = 8, 8  # over the regions; steps, times the square root of their number
STAGES = 4  # at which a fit may be stopped
NOISE = 1.1  # on each matrix's value, as a share of the error, so that no prediction rests on a chance fit
TYPICAL = 5 / BEND  # a matrix's first affinity in the median region; more would only add weak sites to score
SAMPLE = 512  # regions that set a network's frame


@dataclass(frozen=True)
class Fit:
    """One network to fit."""

    seeds: list[Seed]
    targets: Array  # for all regions, with a variance of about 1
    rows: Array  # that it learns from
    checked: Array  # rows that it predicts at each stage
    key: int  # of its random numbers


class Stage(NamedTuple):
    network: Networks  # on the host
    outputs: Array  # for the checked rows


class Schedule(NamedTuple):
    n_steps: int
    n_rows: int  # of a step

    @classmethod
    def of(cls, n_regions: int) -> Self:
        n_steps = STAGES * blocks(STEPS_PER_ROOT * math.isqrt(n_regions), STAGES)
        return cls(n_steps, CHUNK * max(round(PASSES * n_regions / n_steps / CHUNK), 1))


class Trainer:
    """The rate falls to nothing over the stages. The fits have as many seeds each."""

    def __init__(self, feeder: Feeder, fits: Sequence[Fit], span: tuple[int, int], schedule: Schedule) -> None:
        self._feeder, self._fits, self._schedule, self._device = feeder, fits, schedule, feeder.device
        self._networks = Networks.join([_first_network(feeder, fit, span) for fit in fits]).on(self._device)
        self._descent = Descent(self._device, self._networks)
        self._keys = self._device.put(np.array([fit.key for fit in fits], np.uint64))
        self._steps = enumerate(zip(*(_batches(fit, schedule.n_rows) for fit in fits), strict=True), 1)

    def advance(self, observe: Callable[[float], None]) -> None:
        """By one stage."""
        device, networks, (n_steps, n_rows) = self._device, self._networks, self._schedule
        variances = self._descent.variances
        for step, rows in islice(self._steps, n_steps // STAGES):
            targets = device.put(np.array([fit.targets[own] for fit, own in zip(self._fits, rows, strict=True)]))
            reading = Reading(device, networks, self._feeder.batch(np.array(rows)))
            launch(device, _add_noise, targets.size, self._keys, step, variances, reading.inputs)
            response = Response(device, networks.weights, reading.inputs, reading.of_words)
            errors = response.outputs - targets[:, :, None]
            variances += (sum_products(device, errors, errors).ravel() / n_rows - variances) / 50
            self._descent.step(response.gradient(errors, reading, networks.frame), step, 1 - step / (n_steps + 1))
            observe(step / n_steps)

    def states(self) -> list[dict[str, Array]]:
        """For each fit, all that `skip` needs."""
        arrays = [self._device.get(own).copy() for own in self._descent.state]
        return [{str(k): own[number] for k, own in enumerate(arrays)} for number in range(len(self._fits))]

    def skip(self, states: Sequence[Mapping[str, Array]]) -> None:
        """In the place of `advance`, with the states that it once led to."""
        for _ in islice(self._steps, self._schedule.n_steps // STAGES):
            pass
        for k, own in enumerate(self._descent.state):
            own[:] = self._device.put(np.array([state[str(k)] for state in states]))

    def stages(self) -> list[Stage]:
        """Of each fit, as it is now."""
        fits, on_host = self._fits, self._networks.map(lambda own: self._device.get(own).copy())
        checked = np.array([np.resize(fit.checked, max(len(own.checked) for own in fits)) for fit in fits])
        outputs = outputs_of(self._feeder, self._networks, checked)
        return [Stage(on_host.take(slice(k, k + 1)), outputs[k, : len(fit.checked)]) for k, fit in enumerate(fits)]


def _batches(fit: Fit, size: int) -> Iterator[Array]:
    rng, waiting = stream(fit.key, "order"), fit.rows[:0]
    while True:
        while len(waiting) < size:
            waiting = np.append(waiting, rng.permutation(fit.rows))
        yield waiting[:size]
        waiting = waiting[size:]


@kernel
def _add_noise(keys: Array, step: int, variances: Array, inputs: Array) -> None:
    n_rows = inputs.shape[1]
    for item in threads(len(inputs) * n_rows):
        network, row = item // n_rows, item % n_rows
        state, size = mix(keys[network] + np.uint64(int(step) * n_rows + row)), NOISE * np.sqrt(12 * variances[network])
        for k in range(inputs.shape[2] - 3):
            inputs[network, row, k] += size * (float(mix(state + np.uint64(k)) >> np.uint64(40)) / (1 << 24) - 0.5)


def first_columns(frequencies: Array) -> Array:
    """The log weights with which a matrix begins. Its centre stays where it was, as a pair's distances need."""
    cut = max(0, len(frequencies) - CORE + 1) // 2
    own = SOFTNESS * logs(3.6 * frequencies[cut : len(frequencies) - cut] + 0.1)
    own -= logs(exps(own).mean(axis=1, keepdims=True))
    return np.pad(own, ((max(MARGIN, (11 - len(own)) // 2),) * 2, (0, 0)))


def _first_network(feeder: Feeder, fit: Fit, span: tuple[int, int]) -> Networks:
    """Each matrix's offset gives the median region a TYPICAL affinity, and all inputs are standardised."""
    device, rng, n = feeder.device, stream(fit.key, "start"), len(fit.seeds)
    log_weights, widths = np.zeros((n, MAX_WIDTH, 4)), np.empty(n, np.int64)
    offsets = logs(np.full(n, TYPICAL * BEND / (span[1] - span[0])))
    for k, seed in enumerate(fit.seeds):
        own = first_columns(seed.matrix.frequencies if seed.matrix else rng.uniform(0, 0.5, (8, 4)))
        log_weights[k, : len(own)], widths[k] = own, len(own)
    profiles = np.array([[seed.profile] * 2 for seed in fit.seeds])
    direct = np.array([*(seed.sign / (8 * math.sqrt(n)) for seed in fit.seeds), 0, 0, 0])[:, None]
    layer = rng.uniform(-0.17, 0.17, (n + 4, UNITS)), rng.uniform(-0.05, 0.05, (UNITS, 1))
    weights = Weights(
        *(own[None] for own in (log_weights, offsets, profiles, np.zeros((KNOTS * WORDS, 1)), direct, *layer))
    )
    pairs, spans, unset = np.array([[seed.pair for seed in fit.seeds]]), np.array([span]), np.empty(0)
    batch = feeder.batch(rng.permutation(fit.rows)[None, :SAMPLE])

    def values(pairs: Array) -> Array:
        networks = Networks(weights, Frame(widths[None], pairs, spans, unset, unset, unset, unset)).on(device)
        return device.get(Affinities(device, networks.scanners, batch).values)[0]

    for _ in range(3):
        typical = FLOOR * (exps(np.median(values(np.full_like(pairs, -1)), axis=0)) - 1)
        offsets -= 0.5 * logs(typical / TYPICAL + 1e-4).clip(-2, 2)
    counts, traits = map(device.get, composition(device, batch, device.put(spans), device.xp.zeros((1, KNOTS, WORDS))))
    counts, inputs = counts.reshape(-1, KNOTS, WORDS), np.hstack([values(pairs), traits[0]])
    shares = counts.sum(axis=0) / (counts.sum(axis=(0, 2))[:, None] + 1e-9)
    spread = (counts - counts.sum(axis=2, keepdims=True) * shares).std(axis=0).mean()
    deviations = inputs.std(axis=0)
    scales = (deviations > 1e-6) * np.append(1 - pairs[0, :, IS_SECOND], [1, 1]) / (deviations + 1e-3)
    standards = (
        inputs.mean(axis=0)[None],
        scales[None],
        shares,
        np.array([[1 / math.sqrt(KNOTS * WORDS) / (spread + 1e-3)]]),
    )
    return Networks(weights, Frame(widths[None], pairs, spans, *(own[None] for own in standards)))
