"""Random numbers, from streams that depend on the seed and on what they are for, never on who draws them or when."""

import zlib

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.jit import helper


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else int(part) for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def new_state(rng: np.random.Generator) -> Array:
    """For kernels, which draw by SplitMix64."""
    return rng.integers(0, 1 << 64, 1, np.uint64)


@helper
def mix(z: np.uint64) -> np.uint64:
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


@helper
def uniform(state: Array) -> float:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return float(mix(state[0]) >> np.uint64(11)) * 2.0**-53


@helper
def below(state: Array, limit: int) -> int:
    return int(uniform(state) * limit)
