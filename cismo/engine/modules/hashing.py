"""Hashes: random numbers that depend on a key and a count alone, and keys that tell models and their parts apart."""

from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu, blocks
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.portable import launch, threads
from cismo.engine.randomness import mix

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@helper
def subkey(key: np.uint64, count: int) -> np.uint64:
    """SplitMix64's number `count` in the stream that starts at `key`."""
    return mix(key + np.uint64(count + 1) * _GOLDEN)


@helper
def below(stream: Array, limit: int) -> int:
    """`stream` holds a key, which moves on."""
    stream[0] += _GOLDEN
    return np.int32(np.int64(mix(stream[0]) >> np.uint64(33)) * limit >> 31)  # type: ignore[return-value]


@helper
def between(stream: Array, least: int, most: int) -> int:
    return below(stream, most - least + 1) + least


@helper
def chance(stream: Array, share: float) -> bool:
    return below(stream, 1_000_000) < share * 1_000_000


@helper
def _term_key(module: Array, row: int) -> np.uint64:
    """Of a term in its module's window; 0 if it is absent. The logic changes no module's own score."""
    if module[row, enc.FIRST] == enc.ABSENT:
        return np.uint64(0)
    key = np.uint64(module[0, enc.WINDOW])
    for field in range(enc.ANCHOR, enc.INTERCEPT + 1):
        key = key * _GOLDEN + np.uint64(module[0, field])
    for field in range(enc.FIELDS):
        key = key * _GOLDEN + np.uint64(module[row, field])
    return mix(key)


@helper
def _module_key(module: Array) -> np.uint64:
    """Whatever the order of its terms; 0 if it is absent."""
    key = np.uint64(0)
    for row in range(1, len(module)):
        key += _term_key(module, row)
    return key


@helper
def model_key(model: Array) -> np.uint64:
    key = np.uint64(0)
    for number in range(len(model)):
        logic = 4 * number + 2 * model[number, 0, enc.JOINED] + model[number, 0, enc.NEGATED]
        key += subkey(_module_key(model[number]), logic)
    return key


@helper
def niche_key(model: Array) -> np.uint64:
    """Equal for models with the same singles and pairs, however tuned."""
    key = np.uint64(0)
    for number in range(len(model)):
        for row in range(1, model.shape[1]):
            term = model[number, row]
            key += mix(mix(np.uint64(term[enc.FIRST] + 1)) + mix(np.uint64(term[enc.SECOND] + 1)))
    return key


@kernel
def _find_keys(modules: Array, keys: Array) -> None:
    """Of the terms, or of the whole modules if `keys` has one column."""
    for at in threads(len(keys) * keys.shape[1]):
        number, place = at // keys.shape[1], at % keys.shape[1]
        keys[number, place] = (
            _term_key(modules[number], 1 + place) if keys.shape[1] > 1 else _module_key(modules[number])
        )


class Distinct(NamedTuple):
    """Rows of a table for things of which many are equal."""

    row_of: DeviceArray  # (modules, things in each): a thing's row; -1 if it is absent
    things: DeviceArray  # begins with one thing for each row, by its flat place in `row_of`. The table needs as many.
    n_things: DeviceArray  # (1): how many those are, which the host would have to wait for


def distinct(device: Device, modules: DeviceArray, by_term: bool) -> Distinct:
    """Of the modules, or of their terms."""
    xp = device.xp
    keys = xp.empty((len(modules), modules.shape[1] - 1 if by_term else 1), np.uint64)
    launch(device, _find_keys, keys.size, modules, keys)
    if isinstance(device, Gpu):
        found = Distinct(xp.empty(keys.shape, np.int32), xp.empty(keys.size, np.int32), xp.zeros(1, np.int32))
        owners = xp.zeros(2 * keys.size + 1, np.int32)
        device.launch("modules/hashing.cu", "claim_rows", (blocks(keys.size),), keys, keys.size, owners, *found)
        return found
    present, row_of = np.flatnonzero(keys).astype(np.int32), np.full(keys.shape, -1, np.int32)
    _, firsts, row_of.flat[present] = np.unique(keys.ravel()[present], return_index=True, return_inverse=True)
    return Distinct(row_of, present[firsts], np.array([len(firsts)], np.int32))
