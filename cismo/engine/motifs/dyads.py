"""Spaced dyads: two triplets a fixed distance apart, like Gal4's CGG-N11-CCG."""

import numpy as np

from cismo.engine.dna import Array, Sequences, spell
from cismo.engine.jit import kernel
from cismo.engine.words import reverse_complements, run_length

LONGEST_GAP = 17
_OTHER_STRAND = reverse_complements(6)


def count_dyads(sequences: Sequences, both_strands: bool) -> Array:
    """By gap less one, then by the six letters. A dyad counts at most twice in a sequence."""
    canonical = np.minimum(np.arange(4096), _OTHER_STRAND) if both_strands else np.arange(4096)
    return _count(sequences.codes, sequences.offsets, canonical.astype(np.uint16))


def best_dyads(counts: Array, control_counts: Array, keep: int) -> list[str]:
    """Those most in excess of the control, by the likelihood ratio of two Poisson rates."""
    ratio = (counts.sum() + 1) / (control_counts.sum() + 1)
    (frequent,) = np.nonzero(((counts >= 3) & (counts > 1.3 * ratio * control_counts)).ravel())
    seen, usual = counts.ravel()[frequent], control_counts.ravel()[frequent] + 2.0
    pooled = (seen + usual) / (1 + ratio)
    excess = seen * np.log(seen / (ratio * pooled)) + usual * np.log(usual / pooled)
    best = frequent[np.argsort(-excess.round(6), kind="stable")[:keep]].tolist()
    return [spell(dyad >> 6 & 63, 3) + "N" * (1 + (dyad >> 12)) + spell(dyad & 63, 3) for dyad in best]


@kernel
def _count(codes: Array, offsets: Array, canonical: Array) -> Array:
    """Gap by gap, so that the counters stay in the first-level cache."""
    counts, seen = np.zeros((2, LONGEST_GAP, 4096), np.int32)
    triplets, runs = np.zeros((2, len(codes)), np.uint8)
    for sequence in range(len(offsets) - 1):
        run = word = 0
        for at in range(offsets[sequence], offsets[sequence + 1]):
            run, word = run_length(run, codes[at]), word << 2 | codes[at] & 3
            triplets[at], runs[at] = word & 63, min(run, 255)
    for gap in range(LONGEST_GAP):
        total, times, apart = counts[gap], seen[gap], np.uint64(gap + 4)
        for sequence in range(len(offsets) - 1):
            for at in range(np.uint64(offsets[sequence]), np.uint64(offsets[sequence + 1])):
                if runs[at] >= gap + 7:
                    dyad = canonical[np.uint64(triplets[at - apart] << 6 | triplets[at])]
                    before = max(times[dyad], 2 * sequence)
                    total[dyad] += before < 2 * sequence + 2
                    times[dyad] = min(before + 1, 2 * sequence + 2)
    return counts
