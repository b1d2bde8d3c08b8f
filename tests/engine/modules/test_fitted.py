import random

import numpy as np
import pytest

from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from cismo.engine.modules.curve import Curve
from cismo.engine.modules.fitted import inputs
from cismo.engine.modules.fitted.inputs import Feeder, Regions
from cismo.engine.modules.fitted.network import Networks, Reading, Response, Weights, outputs_of
from cismo.engine.modules.fitted.seeds import choose_forward, seeds_of_model
from cismo.engine.modules.fitted.training import STAGES, Fit, Schedule, Trainer
from cismo.engine.modules.model import Group, Model, Module, Pair, Placement, Single
from tests.naive import fitted_model as naive
from tests.support.data import dna
from tests.support.modules import LIBRARY, WORDS

SPAN, N = (-60, 10), 16
rng = random.Random(0)
TEXTS = [dna(rng, rng.randrange(20)) + WORDS["ap1"] + dna(rng, n) + WORDS["mef"] + dna(rng, 30) for n in range(N - 3)]
TEXTS += [TEXTS[9][::-1].translate(str.maketrans("ACGT", "TGCA")), dna(rng, 30) + "NN" + dna(rng, 40), "AC"]
SEQUENCES = Sequences.of(TEXTS)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(SEQUENCES.codes)).astype(np.float32)
REGIONS, TARGETS = Regions(SEQUENCES, SEQUENCES.lengths - 8, WEIGHTS), np.linspace(-1, 1, N)


def fit_of(key):
    pair = Pair(("ap1", "mef"), (5, 5), ">*", (8, 20), count=None)
    module = Module(20, (Single("x1", 5, -1, None),), (pair,), Placement("start", 30))
    seeds = seeds_of_model(Model((Group((module,)),)), {matrix.id: matrix for matrix in LIBRARY}, SPAN)
    return Fit(seeds, TARGETS, np.arange(N), np.arange(key), key)


def trained(device, keys, first_stage=None):
    trainer = Trainer(Feeder(device, REGIONS), list(map(fit_of, keys)), SPAN, Schedule(STAGES, N))
    for stage in range(STAGES):
        trainer.skip(first_stage) if first_stage and not stage else trainer.advance(lambda done: None)
    return trainer.stages()


def first_state(key):
    trainer = Trainer(Feeder(Cpu(), REGIONS), [fit_of(key)], SPAN, Schedule(STAGES, N))
    trainer.advance(lambda done: None)
    return trainer.states()[0]


@pytest.fixture(scope="module")
def networks():
    """Far from where a fit begins."""
    weights, frame = Networks.join([stage.network for stage in trained(Cpu(), [1, 2])])
    noise = np.random.default_rng(1)
    return Networks(Weights(*(own + noise.normal(0, 0.1, own.shape) for own in weights)), frame)


def naive_outputs(networks, number):
    weights = Sequences(WEIGHTS.astype(float), SEQUENCES.offsets)
    return np.array([naive.output(networks, number, text, len(text) - 8, weights[k]) for k, text in enumerate(TEXTS)])


def test_outputs_are_the_naive_ones(device, networks):
    outputs = outputs_of(Feeder(device, REGIONS), networks.on(device), np.array([np.arange(N), np.arange(N)[::-1]]))
    assert outputs[0] == pytest.approx(naive_outputs(networks, 0), abs=1e-4)
    assert outputs[1, ::-1] == pytest.approx(naive_outputs(networks, 1), abs=1e-4)


@pytest.mark.parametrize("field", Weights._fields)
def test_the_gradient_is_the_slope_of_the_naive_error(networks, field):
    own = networks.take(slice(1))
    reading = Reading(Cpu(), own, Feeder(Cpu(), REGIONS).batch(np.arange(N)[None]))
    response = Response(Cpu(), own.weights, reading.inputs, reading.of_words)
    gradient = getattr(response.gradient(response.outputs - TARGETS[:, None], reading, own.frame), field)
    step = np.random.default_rng(2).normal(0, 1e-6, gradient.shape)

    def error(sign):
        weights = own.weights._replace(**{field: getattr(own.weights, field) + sign * step})
        return ((naive_outputs(Networks(weights, own.frame), 0) - TARGETS) ** 2).sum() / 2

    assert (gradient * step).sum() == pytest.approx((error(1) - error(-1)) / 2, rel=0.01)


def test_a_fit_is_the_same_on_any_device_in_any_batch_streamed_and_resumed(device, monkeypatch):
    (alone,) = trained(Cpu(), [2])
    monkeypatch.setattr(inputs, "RESIDENT_ON_CPU", 0)
    monkeypatch.setattr(inputs, "RESIDENT_ON_GPU", 0)
    _, beside = trained(device, [3, 2], [first_state(3), first_state(2)])
    assert np.array_equal(alone.outputs, beside.outputs)
    assert all(
        map(
            np.array_equal,
            (*alone.network.weights, *alone.network.frame),
            (*beside.network.weights, *beside.network.frame),
        )
    )


def test_forward_selection_skips_copies_of_what_it_has():
    columns = np.random.default_rng(0).integers(0, 100, (500, 8)).astype(float)
    columns[:, 1], columns[:, 4], columns[:, 7] = columns[:, 0], columns[:, 3], 5
    target = 9 * columns[:, 0] - 3 * columns[:, 3] + columns[:, 6]
    assert choose_forward(columns, target, [0], 2) == [(3, -1), (6, 1)]
    assert len(choose_forward(columns, target, [0], 20)) == 7


def test_a_curve_gives_the_units_of_skewed_values():
    sums, features = np.linspace(-1, 1, 2000), np.random.default_rng(0).normal(size=(2000, 3))
    scores, values = 0.5 + 0.5 * sums / (1 + abs(sums)), 1000 * np.exp(sums + features[:, 1] / 4)
    curve = Curve.of(scores, features, values)
    assert np.median(abs(curve(scores, features) / values - 1)) < 0.03
    assert curve(np.array([0.0, 1.0]), 99 * features[:2]).tolist() == [values.min(), values.max()]
    assert Curve.of(0 * scores, features[:, :0], values)(scores, features) == pytest.approx(values.mean())
