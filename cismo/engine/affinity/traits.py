"""What a region's odds owe to its length and composition, and which regions are copies of one another."""

import numpy as np

from cismo.engine.affinity.odds import to_odds
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.jit import kernel
from cismo.engine.randomness import mix

# Of a region's unmasked bases: their number, G and C, CpG, and the first two again with each base's weight.
N_BASES, N_GC, N_CPG, WEIGHT, WEIGHT_OF_GC = range(5)
N_COUNTS = 5
WORD, SKETCH = 16, 32  # a region is recognised by so many words of this length
NO_WORD = np.iinfo(np.uint64).max
FEWEST_BASES = 8  # a region with fewer takes no part


def measure(sequences: Sequences, log_weights: Array) -> tuple[Array, Array]:
    """The counts, shape (regions, N_COUNTS), and the sketches, shape (regions, SKETCH)."""
    return _measure(sequences.codes, sequences.offsets, to_odds(log_weights))


def covariates(counts: Array) -> Array:
    """Shape (regions, 5): GC content, length, CpG content, the mean weight, and the GC content by weight."""
    n_bases, weight = np.maximum(counts[:, N_BASES], 1), np.maximum(counts[:, WEIGHT], 1e-3)
    gc, cpg = counts[:, N_GC] / n_bases, np.sqrt(counts[:, N_CPG] / n_bases)
    columns = [gc, np.log(n_bases), cpg, np.log(weight / n_bases), counts[:, WEIGHT_OF_GC] / weight - gc]
    return np.stack(columns, axis=1).round(6)


@kernel
def _measure(codes: Array, offsets: Array, weights: Array) -> tuple[Array, Array]:
    """A sketch holds the least hash of the words in each of SKETCH classes, so shared DNA gives shared hashes."""
    counts = np.zeros((len(offsets) - 1, N_COUNTS))
    sketches = np.full((len(offsets) - 1, SKETCH), np.uint64(NO_WORD))
    for region in range(len(offsets) - 1):
        run = forward = reverse = n_bases = n_gc = n_cpg = 0
        weight = weight_of_gc = 0.0
        for at in range(offsets[region], offsets[region + 1]):
            if codes[at] & N:
                run = 0
                continue
            letter = codes[at] & 3
            is_gc = (letter == 1) | (letter == 2)
            n_cpg += (run > 0) & (forward & 3 == 1) & (letter == 2)
            run, n_bases, n_gc = run + 1, n_bases + 1, n_gc + is_gc
            weight, weight_of_gc = weight + weights[at], weight_of_gc + is_gc * weights[at]
            forward = (forward << 2 | letter) & (1 << 2 * WORD) - 1
            reverse = reverse >> 2 | (3 - letter) << 2 * WORD - 2
            if run >= WORD:
                hashed = mix(np.uint64(min(forward, reverse) + 1))
                place = hashed % np.uint64(SKETCH)
                sketches[region, place] = min(sketches[region, place], hashed)
        counts[region] = float(n_bases), float(n_gc), float(n_cpg), weight, weight_of_gc
    return counts, sketches


@kernel
def count_copies(sketches: Array) -> Array:
    """For each region, the most regions, itself included, that each hold any of a quarter of its words.

    That is 2 for the genes of a shared promoter, and the size of a family of recent paralogues.
    """
    size = 64
    while size < 2 * len(sketches):
        size *= 2
    n_holders = np.zeros(sketches.shape, np.int32)
    slots, words, tallies = np.empty(len(sketches), np.int64), np.empty(size, np.uint64), np.empty(size, np.int32)
    for place in range(SKETCH):
        tallies[:] = 0
        for region in range(len(sketches)):
            word = sketches[region, place]
            slot = np.int64(word // np.uint64(SKETCH)) & size - 1
            while tallies[slot] and words[slot] != word:
                slot = slot + 1 & size - 1
            words[slot], slots[region] = word, slot
            tallies[slot] += 1
        for region in range(len(sketches)):
            n_holders[region, place] = 0 if sketches[region, place] == np.uint64(NO_WORD) else tallies[slots[region]]
    copies = np.ones(len(sketches), np.int64)
    for region in range(len(sketches)):
        n_words = n_shared = 0
        for count in n_holders[region]:
            n_words, n_shared = n_words + (count > 0), n_shared + (count > 1)
        while 4 * n_shared >= max(n_words, 1):
            copies[region] += 1
            n_shared = 0
            for count in n_holders[region]:
                n_shared += count > copies[region]
    return copies
