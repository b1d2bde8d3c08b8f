"""Fitting a batch of networks by gradient. Each ends as it would alone, on any device."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.device import blocks
from cismo.engine.dna import Array
from cismo.engine.fixed import exps, logs
from cismo.engine.jit import kernel
from cismo.engine.modules.fitted.inputs import CHUNK, FLOOR, IS_SECOND, KNOTS, WORDS, Affinities, Feeder, composition
from cismo.engine.modules.fitted.network import Frame, Networks, Reading, Response, Weights, outputs_of, sum_products
from cismo.engine.modules.fitted.seeds import Seed
from cismo.engine.motifs.matrices import MAX_WIDTH
from cismo.engine.portable import launch, threads
from cismo.engine.randomness import mix, stream

SOFTNESS = 0.4  # a matrix begins at this share of its log odds, so that its weaker sites can teach it too
CORE, MARGIN = 12, 2  # the most columns that are taken from a matrix, and the blank ones added on either side
UNITS = 16
PASSES, STEPS_PER_ROOT = 14, 8  # over the regions; steps, times the square root of their number
STAGES = 4  # at which a fit may be stopped
NOISE = 0.7  # on each matrix's value, as a share of the error, so that no prediction rests on a chance fit
SAMPLE = 512  # regions that set a network's frame
RATES = Weights(0.03, 0.01, 0.02, 0.006, 0.006, 0.006, 0.006)
DECAYS = Weights(0.0, 0.0, 0.0, 1.25, 0.6, 0.6, 0.6)  # times the variance of the error: clean data need little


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
        return cls(n_steps, CHUNK * blocks(PASSES * n_regions // n_steps, CHUNK))


def train(
    feeder: Feeder, fits: Sequence[Fit], span: tuple[int, int], schedule: Schedule, observe: Callable[[float], None]
) -> list[list[Stage]]:
    """By Adam, at a rate that falls to nothing. The fits have as many seeds each."""
    device, xp, stages = feeder.device, feeder.device.xp, [list[Stage]() for _ in fits]
    networks = Networks.join([_first_network(feeder, fit, span) for fit in fits]).on(device)
    moments = [xp.zeros((2, own.size)) for own in networks.weights]
    keys, variances = device.put(np.array([fit.key for fit in fits], np.uint64)), xp.ones(len(fits))
    checked = np.array([np.resize(fit.checked, max(len(own.checked) for own in fits)) for fit in fits])
    orders = [_batches(fit, schedule.n_rows) for fit in fits]
    for step in range(1, schedule.n_steps + 1):
        rows = np.array(list(map(next, orders)))
        targets = device.put(np.array([fit.targets[own] for fit, own in zip(fits, rows, strict=True)]))
        reading = Reading(device, networks, feeder.batch(rows))
        launch(device, _add_noise, rows.size, keys, step, variances, reading.inputs)
        response = Response(device, networks.weights, reading.inputs, reading.of_words)
        errors = response.outputs - targets[:, :, None]
        variances += (sum_products(device, errors, errors).ravel() / schedule.n_rows - variances) / 50
        gradients, pace = response.gradient(errors, reading, networks.frame), 1 - step / (schedule.n_steps + 1)
        for values, gradient, own, rate, decay in zip(networks.weights, gradients, moments, RATES, DECAYS, strict=True):
            flat = values.ravel(), gradient.ravel(), own
            launch(device, _descend, values.size, *flat, step, rate * pace, decay, variances)
        observe(step / schedule.n_steps)
        if step % (schedule.n_steps // STAGES) == 0:
            outputs = outputs_of(feeder, networks, checked)
            on_host = networks.map(lambda own: device.get(own).copy())
            for number, fit in enumerate(fits):
                stages[number].append(
                    Stage(on_host.take(slice(number, number + 1)), outputs[number, : len(fit.checked)])
                )
    return stages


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


@kernel
def _descend(
    values: Array, gradient: Array, moments: Array, step: int, rate: float, decay: float, variances: Array
) -> None:
    """The first steps are short, while the mean square of the gradient is still a guess."""
    for i in threads(len(values)):
        moments[0, i] += (gradient[i] - moments[0, i]) * max(1 / step, 0.1)
        moments[1, i] += (gradient[i] * gradient[i] - moments[1, i]) * max(1 / step, 0.001)
        pull = decay * variances[i // (len(values) // len(variances))] * values[i] if decay > 0 else 0.0
        values[i] -= rate * min(step / 30, 1.0) * (moments[0, i] / np.sqrt(moments[1, i] + 1e-12) + pull)


def first_columns(frequencies: Array) -> Array:
    """The log weights with which a matrix begins. Its centre stays where it was, as a pair's distances need."""
    cut = max(0, len(frequencies) - CORE + 1) // 2
    own = SOFTNESS * logs(3.6 * frequencies[cut : len(frequencies) - cut] + 0.1)
    return np.pad(own, ((max(MARGIN, (11 - len(own)) // 2),) * 2, (0, 0)))


def _first_network(feeder: Feeder, fit: Fit, span: tuple[int, int]) -> Networks:
    """Each matrix's offset gives the median region an affinity of FLOOR, and all inputs are standardised."""
    device, rng, n = feeder.device, stream(fit.key, "start"), len(fit.seeds)
    log_weights, widths, offsets = np.zeros((n, MAX_WIDTH, 4)), np.empty(n, np.int64), np.empty(n)
    for k, seed in enumerate(fit.seeds):
        own = first_columns(seed.matrix.frequencies if seed.matrix else rng.uniform(0, 0.5, (8, 4)))
        log_weights[k, : len(own)], widths[k] = own, len(own)
        offsets[k] = logs(np.array(FLOOR / (span[1] - span[0]))) - logs(exps(own).mean(axis=1)).sum()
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
        typical = exps(np.median(values(np.full_like(pairs, -1)), axis=0)) - 1
        offsets -= 0.8 * logs(typical + 1e-4).clip(-2, 2)
    counts, traits = map(device.get, composition(device, batch, device.put(spans), device.xp.zeros((1, KNOTS, WORDS))))
    counts, inputs = counts.reshape(-1, KNOTS, WORDS), np.hstack([values(pairs), traits[0]])
    shares = counts.sum(axis=0) / (counts.sum(axis=(0, 2))[:, None] + 1e-9)
    spread = (counts - counts.sum(axis=2, keepdims=True) * shares).std(axis=0).mean()
    deviations = inputs.std(axis=0)
    scales = (deviations > 1e-3) * np.append(1 - pairs[0, :, IS_SECOND], [1, 1]) / (deviations + 1e-3)
    standards = (
        inputs.mean(axis=0)[None],
        scales[None],
        shares,
        np.array([[1 / math.sqrt(KNOTS * WORDS) / (spread + 1e-3)]]),
    )
    return Networks(weights, Frame(widths[None], pairs, spans, *(own[None] for own in standards)))
