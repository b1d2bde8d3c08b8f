"""Which models go on to the next generation."""

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel

NICHE_SHARE = 0.05


@kernel
def survivors(order: Array, identity: Array, niche: Array, n_parents: int) -> Array:
    """The best distinct models. Variants of one model beyond its share go last, or they would crowd out all others."""
    size = 4 * len(order)
    seen, niches, crowd = np.zeros(size, np.uint64), np.zeros(size, np.uint64), np.zeros(size, np.int64)
    chosen, deferred = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    n_chosen = n_deferred = 0
    for model in order:
        slot = _slot(seen, identity[model])
        if seen[slot] == identity[model]:
            continue
        seen[slot] = identity[model]
        slot = _slot(niches, niche[model])
        niches[slot] = niche[model]
        crowd[slot] += 1
        if crowd[slot] <= max(1, n_parents * NICHE_SHARE):
            chosen[n_chosen], n_chosen = model, n_chosen + 1
        else:
            deferred[n_deferred], n_deferred = model, n_deferred + 1
    for place in range(n_deferred):
        chosen[n_chosen + place] = deferred[place]
    return chosen[: min(n_parents, n_chosen + n_deferred)]


@helper
def _slot(table: Array, key: np.uint64) -> np.int64:
    slot = np.int64(np.uint32(key)) % len(table)
    while table[slot] and table[slot] != key:
        slot = (slot + 1) % len(table)
    return slot
