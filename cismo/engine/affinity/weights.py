"""How much a site counts, by where it lies and how well it is conserved. Both are base-2 logarithms by base."""

import numpy as np

from cismo.engine.affinity.odds import fixed_bits
from cismo.engine.dna import Array, gather

# Sites are commonest about this far before a gene's start, within a factor of two either way.
USUAL_DISTANCE, LOG_SPREAD, ELSEWHERE = 200, 0.7, 0.25


def position_weights(lengths: Array, starts: Array) -> Array:
    """For regions end to end. `starts` has the base of each at which its gene starts."""
    farthest = starts.max(initial=0)
    before = np.arange(farthest, (starts - lengths).min(initial=0), -1)
    bump = np.exp(-0.5 * (np.log(np.maximum(before, 1) / USUAL_DISTANCE) / LOG_SPREAD) ** 2)
    return gather(fixed_bits(np.log2(ELSEWHERE + bump)), farthest - starts, lengths)
