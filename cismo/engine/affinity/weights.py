"""How much a site counts, by where it lies and how well it is conserved. Both are base-2 logarithms by base."""

import numpy as np

from cismo.engine.affinity.odds import fixed_bits
from cismo.engine.conservation import MAX_IDENTITY, WINDOW, window_sums
from cismo.engine.dna import Array, gather

# Sites are commonest about this far before a gene's start, within a factor of two either way.
USUAL_DISTANCE, LOG_SPREAD, ELSEWHERE = 200, 0.7, 0.25
STEEPNESS, UNCONSERVED = 5, 0.1


def position_weights(lengths: Array, starts: Array) -> Array:
    """For regions end to end. `starts` has the base of each at which its gene starts."""
    farthest = starts.max(initial=0)
    before = np.arange(farthest, (starts - lengths).min(initial=0), -1)
    bump = np.exp(-0.5 * (np.log(np.maximum(before, 1) / USUAL_DISTANCE) / LOG_SPREAD) ** 2)
    return gather(fixed_bits(np.log2(ELSEWHERE + bump)), farthest - starts, lengths)


def conservation_weights(identity: Array, offsets: Array) -> Array:
    """`identity` is by base, out of MAX_IDENTITY."""
    mean_identity = np.linspace(0, 1, WINDOW * MAX_IDENTITY + 1)
    return fixed_bits(np.log2(np.exp(STEEPNESS * (mean_identity - 1)) + UNCONSERVED))[window_sums(identity, offsets)]
