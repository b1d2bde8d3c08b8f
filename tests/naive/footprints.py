"""The kernels of `catalog`, on strings. A region is its letters, with a list of flags for its bases."""

import math
from collections import Counter

import numpy as np
from scipy.optimize import minimize_scalar

from cismo.engine.dna import reverse_complement
from cismo.engine.footprints.conserved_motifs import REACH
from cismo.engine.footprints.conserved_words import CONSERVED, COPY, EXPLAINED, FLANK, LEVEL_BASES, MISFIT


def level(flags, start, width):
    around = range(start - FLANK, start + width + FLANK)
    inwards = -around.start if around.start < 0 else max(min(0, len(flags) - around.stop), -around.start)
    outside = [at + inwards for at in around if not start <= at + inwards < start + width]
    return sum(bool(flags[at] & CONSERVED) for at in outside if at < len(flags)) // LEVEL_BASES


def places(letters, shape):
    """Each start, with the bases of the word's letters and the word, unless it holds an N."""
    for start in range(len(letters) - shape.width + 1):
        bases = [start + column for column in shape.places]
        if "N" not in (word := "".join(letters[at] for at in bases)):
            yield start, bases, word


def counts(regions, shape):
    """By word, level, and whether it is conserved."""
    tally = Counter()
    for letters, flags in regions:
        starts = {}
        for start, bases, word in places(letters, shape):
            if any(flags[at] & COPY for at in bases):
                continue
            word = min(word, reverse_complement(word))
            overlaps = word in starts and start - starts[word] < shape.width
            starts[word] = start
            if not overlaps and not any(flags[at] & EXPLAINED for at in bases):
                tally[word, level(flags, start, shape.width), all(flags[at] & CONSERVED for at in bases)] += 1
    return tally


def least_identities(regions):
    """Here a region's flags are its identities."""
    return Counter(
        min(identity[start : start + 6])
        for letters, identity in regions
        for start in range(len(letters) - 5)
        if "N" not in letters[start : start + 6]
    )


def occurrences(regions, shape, wanted):
    """Position, strand, letters, whether exact, flags, whether conserved, word and level."""
    offset = 0
    for letters, flags in regions:
        padded = "N" * REACH + letters + "N" * REACH
        for start, bases, word in places(letters, shape):
            for is_reverse, read in ((False, str), (True, reverse_complement)):
                wrong = sum(a != b for a, b in zip(read(word), wanted, strict=True))
                if wrong <= 1:
                    yield (
                        offset + start,
                        is_reverse,
                        read(padded[start : start + shape.width + 2 * REACH]),
                        wrong == 0,
                        sum(flag for flag in (COPY, EXPLAINED) if any(flags[at] & flag for at in bases)),
                        all(flags[at] & CONSERVED for at in bases),
                        word,
                        level(flags, start, shape.width),
                    )
        offset += len(letters)


def excess_score(lost, kept, chance):
    """Of one word, from its counts and chances at each level."""
    n, conserved = lost + kept, kept.sum() - 0.5
    best = minimize_scalar(lambda log: (n * np.log(1 - chance + chance * math.exp(log))).sum() - conserved * log)
    return math.sqrt(-2 * best.fun / (1 + MISFIT**2 * (n * chance * (1 - chance)).sum()))
