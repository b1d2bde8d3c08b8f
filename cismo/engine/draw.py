"""Random numbers inside kernels: SplitMix64, whose whole state is one array element."""

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.jit import helper


def new_state(rng: np.random.Generator) -> Array:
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
