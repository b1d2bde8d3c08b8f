import random

import numpy as np
import pytest

from cismo.engine.affinity.odds import OddsSummer, to_odds
from cismo.engine.affinity.weighted import WeightedDna
from cismo.engine.composition.features import count_bases
from cismo.engine.conservation import weight_by_sum, window_sums
from cismo.engine.device import Cpu
from cismo.engine.dna import BREAK, Sequences
from cismo.engine.masking import Mask, Tracks
from cismo.engine.relatives import sketches
from tests.naive import relatives as naive
from tests.support.data import dna, matrix_for


def texts_with_repeats():
    rng = random.Random(3)
    units = [dna(rng, period) for period in (1, 2, 3, 4, 5) for _ in range(4)]
    repeats = [(unit * 30)[: rng.randrange(10, 24)] for unit in units]
    return ["A", "CGN", "T" * 12, "AC" * 7, *repeats[:4], "".join(dna(rng, rng.randrange(30)) + own for own in repeats)]


@pytest.mark.parametrize("is_weighted", [True, False])
def test_dna_is_masked_weighed_and_summed_up(device, is_weighted):
    texts, rng = texts_with_repeats(), np.random.default_rng(0)
    given = Sequences.of(texts)
    starts, identity = given.lengths - 3, rng.integers(0, 256, len(given.codes), np.uint8)
    weighing = (starts, identity) if is_weighted else (None, None)
    found = WeightedDna.of(device, device.put(given.codes), given.offsets, *weighing)
    masked, log_weights = found.on_host(), device.get(found.log_weights)
    assert masked.texts() == list(map(naive.without_simple_repeats, texts)) != texts

    before = np.concatenate([start - np.arange(length) for start, length in zip(starts, given.lengths, strict=True)])
    by_position = 0.25 + np.exp(-0.5 * (np.log(np.maximum(before, 1) / 200) / 0.7) ** 2)
    weights = by_position * weight_by_sum()[window_sums(identity, given.offsets)] if is_weighted else 1
    np.testing.assert_allclose(log_weights / 128, np.log2(weights), atol=1 / 128)

    n_bases, counts = found.count_bases()
    np.testing.assert_array_equal(n_bases, count_bases(masked)[:, 0])
    np.testing.assert_array_equal(counts, count_bases(masked, to_odds(log_weights)))
    np.testing.assert_array_equal(found.sketches(), sketches(masked))


@pytest.mark.parametrize("mask", ["none", "repeats", "strict:2", "window:2", "window:1:5:2", "window:2:21:9"])
def test_a_gpu_masks_and_sums_as_the_cpu_does(gpu, mask):
    rng, offsets = np.random.default_rng(1), np.array([0, 1, 9, 400, 470])
    bases = rng.choice(np.uint8([0, 1, 2, 3, 4, 16, 19]), 470, p=[0.24] * 4 + [0.01, 0.02, 0.01])
    gaps = rng.choice(np.uint8([0, 1, 3, 30]), 470, p=[0.96, 0.02, 0.01, 0.01])
    tracks, mask = Tracks(bases, rng.integers(1, 5, 470, np.uint16), gaps, offsets), Mask.parse(mask, 4)
    codes = mask.apply(tracks).codes
    np.testing.assert_array_equal(gpu.get(mask.codes_on(gpu, tracks)), codes)
    assert (codes & BREAK).any() == bool(mask.votes)

    matrices = [matrix_for(str(width), dna(random.Random(width), width)) for width in (3, 17, 64)]
    given = codes, offsets, np.zeros(470, np.int16)
    on_cpu, on_gpu = (
        OddsSummer(own, matrices, np.full(4, 0.25), True).odds(*map(own.put, given)) for own in (Cpu(), gpu)
    )
    np.testing.assert_array_equal(on_cpu, on_gpu)
