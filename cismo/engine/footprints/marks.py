"""A byte for each base: its letter, whether it is conserved, and whether it still counts."""

import numpy as np

from cismo.engine.conservation import MAX_IDENTITY
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.jit import helper, kernel
from cismo.engine.relatives import copied_stretches

# Beside a letter's code. `Sequences` whose codes hold these bits are called *marked*.
CONSERVED = 32
COPY = 64  # of DNA that an earlier base has
EXPLAINED = 128  # by a better motif
UNCOUNTED = N | COPY | EXPLAINED

FLANK = 20  # bases on either side of a word that are its surroundings
LEVEL_BASES = 3  # conserved bases of the surroundings from one level to the next
N_LEVELS = 2 * FLANK // LEVEL_BASES + 1

GAUGE_WIDTH, GAUGE_SHARE = 6, 0.05  # the bar for a conserved base lets this share of such words pass

COPY_SAMPLING = 8  # one word in so many is remembered, so that a genome's promoters fit in memory


@helper
def level_of(running: Array, start: int, width: int) -> int:
    """How well a word's surroundings are conserved, below N_LEVELS. At a region's ends they move inwards.

    `running[i]` counts the conserved bases of the region before base i.
    """
    length, span = len(running) - 1, width + 2 * FLANK
    left = max(min(start - FLANK, length - span), 0)
    around = running[min(left + span, length)] - running[left] - running[start + width] + running[start]
    return around // LEVEL_BASES


@kernel
def running_conserved(codes: Array) -> Array:
    running = np.zeros(len(codes) + 1, np.int32)
    for at in range(len(codes)):
        running[at + 1] = running[at] + (codes[at] & CONSERVED != 0)
    return running


@kernel
def tally_least_identities(codes: Array, identity: Array, offsets: Array) -> Array:
    """For each identity, the unmasked words of GAUGE_WIDTH whose least conserved base has it."""
    tally = np.zeros(MAX_IDENTITY + 1, np.int64)
    for region in range(len(offsets) - 1):
        for start in range(offsets[region], offsets[region + 1] - GAUGE_WIDTH + 1):
            least, flags = MAX_IDENTITY, 0
            for at in range(start, start + GAUGE_WIDTH):
                least, flags = min(least, identity[at]), flags | codes[at]
            tally[least] += flags & N == 0
    return tally


def conservation_bar(tally: Array) -> int:
    """The identity that makes a base conserved: the highest that GAUGE_SHARE of the aligned words reach throughout."""
    reaching = tally[::-1].cumsum()[::-1]
    return int(np.flatnonzero(reaching >= GAUGE_SHARE * reaching[1])[-1])


def mark_copies(marked: Sequences) -> None:
    for start, stop in copied_stretches(marked, COPY_SAMPLING)[:, 2:].tolist():
        marked.codes[start:stop] |= COPY
