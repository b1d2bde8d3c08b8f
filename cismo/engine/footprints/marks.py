"""A byte for each base: its letter, whether it is conserved, and whether it still counts."""

import numpy as np

from cismo.engine.conservation import MAX_IDENTITY
from cismo.engine.dna import Array, N
from cismo.engine.jit import helper, kernel
from cismo.engine.randomness import mix

# Beside a letter's code. `Sequences` whose codes hold these bits are called *marked*.
CONSERVED = 32
COPY = 64  # of DNA that an earlier base has
EXPLAINED = 128  # by a better motif
UNCOUNTED = N | COPY | EXPLAINED

FLANK = 20  # bases on either side of a word that are its surroundings
LEVEL_BASES = 3  # conserved bases of the surroundings from one level to the next
N_LEVELS = 2 * FLANK // LEVEL_BASES + 1

GAUGE_WIDTH, GAUGE_SHARE = 6, 0.05  # the bar for a conserved base lets this share of such words pass

COPY_WORD = 20
COPY_SAMPLING = 8  # one word in so many is remembered
COPY_MARGIN = 30  # bases on either side of a word that was seen before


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


def letter_frequencies(codes: Array) -> Array:
    """Of the bases that count, over both strands; none is zero."""
    counts = np.array([np.count_nonzero(codes & (UNCOUNTED | 3) == letter) + 1 for letter in range(4)])
    return (counts + counts[::-1]) / (2 * counts.sum())


@kernel
def mark_copies(codes: Array, offsets: Array) -> None:
    """Set COPY around each sampled word that occurred earlier, on either strand."""
    size = 1 << 10
    while size < 2 * len(codes) // COPY_SAMPLING:
        size *= 2
    seen, n_seen = np.zeros(size, np.int64), 0  # 1 + the word
    for region in range(len(offsets) - 1):
        first, stop = offsets[region], offsets[region + 1]
        run = forward = reverse = 0
        for at in range(first, stop):
            run = (run + 1) * (codes[at] & N == 0)
            forward = (forward << 2 | codes[at] & 3) & (1 << 2 * COPY_WORD) - 1
            reverse = reverse >> 2 | (3 - (codes[at] & 3)) << 2 * COPY_WORD - 2
            word = min(forward, reverse)
            hashed = np.int64(mix(np.uint64(word)) >> np.uint64(1))
            if run < COPY_WORD or hashed % COPY_SAMPLING:
                continue
            slot = hashed // COPY_SAMPLING & size - 1
            while seen[slot] and seen[slot] != word + 1:
                slot = slot + 1 & size - 1
            if seen[slot]:
                for copied in range(max(at + 1 - COPY_WORD - COPY_MARGIN, first), min(at + 1 + COPY_MARGIN, stop)):
                    codes[copied] |= COPY
            elif n_seen < size - 1:  # a free slot ends every search
                seen[slot], n_seen = word + 1, n_seen + 1
