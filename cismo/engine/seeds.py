"""Random streams that depend on the seed and on what they are for, never on who draws them or when."""

import zlib

import numpy as np

from cismo.errors import CismoError


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    if seed < 0:
        raise CismoError(f"The seed must be 0 or more, not {seed}.")
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else int(part) for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
