from typing import NamedTuple

import numpy as np
import pytest

from cismo.engine import portable
from cismo.engine.fixed import fixed_log
from cismo.engine.jit import helper, kernel
from cismo.engine.portable import launch, threads
from cismo.engine.randomness import mix

SEVEN = 7


class Inputs(NamedTuple):
    numbers: np.ndarray
    is_counted: np.ndarray
    limits: tuple[int, int]
    scale: float


@helper
def _ordered(a, b):
    """The lesser first."""
    if a > b:
        a, b = b, a
    return a, b


@kernel
def _figures(inputs, whole, real):
    for row in threads(len(whole)):
        own, total = inputs.numbers[row], np.int64(0)
        for at in range(own.shape[0] - 1, -1, -1):
            if not inputs.is_counted[at]:
                continue
            total = total * 1000 + own[at, 0] // SEVEN + own[at, 1] % SEVEN
        low, high = _ordered(own[0, 0], own[0, 1])
        while low < high:
            low += 40
            if inputs.limits[0] <= low < inputs.limits[1] or low == 0:
                break
        whole[row, 0], whole[row, 1] = total, max(-low, abs(high) >> 1) if row & 1 else low
        whole[row, 2] = np.int64(mix(np.uint64(row)) >> np.uint64(1)) + fixed_log(float(row + 1))
        real[row] = np.sqrt(row / 3) * inputs.scale + np.rint(high / 2)


def test_a_kernel_does_what_python_does(device):
    numbers = np.random.default_rng(0).integers(-300, 300, (200, 6, 2)).astype(np.int16)
    is_counted, expected = np.arange(6) != 2, (np.zeros((200, 3), np.int64), np.zeros(200))
    _figures.py_func(Inputs(numbers.astype(np.int64), is_counted, (-20, 5), 0.1), *expected)
    found = [device.xp.empty(array.shape, array.dtype) for array in expected]
    launch(device, _figures, 200, Inputs(device.put(numbers), device.put(is_counted), (-20, 5), 0.1), *found)
    np.testing.assert_equal(tuple(map(device.get, found)), expected)


@kernel
def _cut_sum(numbers):
    for row in threads(len(numbers)):
        total = 0
        total += numbers[row]
        numbers[row] = total


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_a_value_that_c_would_cut_does_not_compile(gpu, dtype):
    with pytest.raises(Exception, match="widest type"):
        launch(gpu, _cut_sum, 1, gpu.xp.zeros(1, dtype))


def test_what_has_no_translation_is_named():
    @helper
    def tail(numbers):
        return numbers[1:]

    with pytest.raises(NotImplementedError, match="No CUDA for `1:`"):
        portable.with_helpers("probe.cu", tail)


def test_more_items_than_a_thread_can_count_are_too_many_for_a_gpu(gpu):
    with pytest.raises(MemoryError):
        launch(gpu, _figures, 2633 * 1_000_000)  # all of JASPAR in a million regions
