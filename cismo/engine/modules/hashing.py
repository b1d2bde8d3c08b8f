"""Hashes as array code: random numbers that depend on a key and a count alone, and keys that tell models apart."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from cismo.engine import randomness
from cismo.engine.device import Device, DeviceArray
from cismo.engine.modules import encoding as enc

mix: Callable[[DeviceArray], DeviceArray] = randomness.mix.py_func  # type: ignore[attr-defined]
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_DRAW_BITS, _DRAWN_AT_ONCE = 31, 32
_MATRIX_BITS = 13


def subkeys(keys: DeviceArray, counts: DeviceArray) -> DeviceArray:
    """SplitMix64's number `counts` in the streams that start at `keys`."""
    return mix(keys + (counts + 1).astype(np.uint64) * _GOLDEN)


class Draws:
    """A stream of random numbers for each key. Every call takes the next number of all streams."""

    def __init__(self, xp: Any, keys: DeviceArray) -> None:
        self._xp, self._keys, self._count = xp, keys, 0

    def below(self, limit: int | DeviceArray) -> DeviceArray:
        if self._count % _DRAWN_AT_ONCE == 0:
            counts = self._xp.arange(self._count, self._count + _DRAWN_AT_ONCE)[:, None]
            self._block = (subkeys(self._keys, counts) >> np.uint64(64 - _DRAW_BITS)).view(np.int64)
        numbers = self._block[self._count % _DRAWN_AT_ONCE]
        self._count += 1
        return numbers * limit >> _DRAW_BITS

    def between(self, least: int | DeviceArray, most: int | DeviceArray) -> DeviceArray:
        return self.below(most - least + 1) + least

    def chance(self, share: float | DeviceArray) -> DeviceArray:
        return self.below(1_000_000) < share * 1_000_000

    def one_of(self, *weights: int) -> list[DeviceArray]:
        """A mask for each alternative, of which exactly one is true."""
        number = self.below(sum(weights))
        return [(number >= low) & (number < high) for low, high in pairwise(accumulate(weights, initial=0))]


class Distinct(NamedTuple):
    """Rows of a table for things of which many are equal. All three have the things' length."""

    row_of: DeviceArray  # each thing's row; -1 if it is absent
    things: DeviceArray  # their numbers, with equal ones together
    rows: DeviceArray  # the row that each of `things` fills; -1 if it is absent or an earlier one fills it


class Keys:
    """Equal for equal things, whatever the order of their terms, and 0 for absent ones."""

    def __init__(self, device: Device) -> None:
        factors = subkeys(np.zeros(1, np.uint64), np.arange(2 * enc.FIELDS)).reshape(2, enc.FIELDS, 1)
        factors[0, [enc.JOINED, enc.NEGATED]] = 0  # the logic changes no module's own score
        self._xp, (self._header_factors, self._term_factors) = device.xp, map(device.put, factors)

    def of_terms(self, modules: DeviceArray) -> DeviceArray:
        """Shape (..., places). Keys sort by first matrix, so that work in their order finds its sites in the cache."""
        headers, terms = modules[..., :1, :], modules[..., 1:, :]
        keys = mix(self._dot(headers, self._header_factors) + self._dot(terms, self._term_factors))
        matrix = (terms[..., enc.FIRST] + 1).astype(np.uint64) << np.uint64(64 - _MATRIX_BITS)
        return (keys >> np.uint64(_MATRIX_BITS) | matrix) * enc.has_term(modules)

    def of_modules(self, modules: DeviceArray) -> DeviceArray:
        return mix(self.of_terms(modules)).sum(axis=-1)

    def of_models(self, models: DeviceArray) -> DeviceArray:
        logic = 2 * models[:, :, 0, enc.JOINED] + models[:, :, 0, enc.NEGATED] + 4 * self._xp.arange(models.shape[1])
        return subkeys(self.of_modules(models), logic).sum(axis=1)

    def of_niches(self, models: DeviceArray) -> DeviceArray:
        """Equal for models with the same singles and pairs, however tuned."""
        first, second = (mix((models[:, :, 1:, member] + 1).astype(np.uint64)) for member in (enc.FIRST, enc.SECOND))
        return mix(first + second).sum(axis=(1, 2))

    def _dot(self, rows: DeviceArray, factors: DeviceArray) -> DeviceArray:
        return (rows.astype(np.uint64).reshape(-1, enc.FIELDS) @ factors).reshape(rows.shape[:-1])


def starts_group(xp: Any, ordered: DeviceArray) -> DeviceArray:
    """Whether each of the sorted keys is the first of its value."""
    starts = xp.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def distinct(xp: Any, keys: DeviceArray) -> Distinct:
    """Like `unique`, but with shapes that are known beforehand, so that the host need not wait for a GPU."""
    things = xp.argsort(keys)
    ordered = keys[things]
    is_first = starts_group(xp, ordered) & (ordered != 0)
    rows = is_first.cumsum(dtype=np.int32) - 1
    row_of = xp.empty(len(keys), np.int32)
    row_of[things] = rows
    return Distinct(row_of, things.astype(np.int32), xp.where(is_first, rows, -1))
