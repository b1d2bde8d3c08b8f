"""Conservation as a degree rather than a threshold: what `--mask auto` uses."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from cismo.engine.dna import Array, N, Sequences
from cismo.engine.masking import is_base
from cismo.engine.words import SHAPES

MAX_IDENTITY = 255  # of a base that every species has
WINDOW = 7
GAUGE_SHARE = 0.05  # the bar for a conserved base lets this share of the shortest words pass
STEEPNESS, UNCONSERVED = 5, 0.1  # of the weight of a site
# A site of a new motif is taken to lie anywhere, in the better conserved half, and so on, with these chances.
CONSERVED_SHARES = ((1.0, 0.12), (0.5, 0.23), (0.25, 0.3), (0.12, 0.2), (0.05, 0.15))


def species_weight(aligned: int, identical: int) -> float:
    """A match says more the more the species has diverged."""
    return float(-np.log((identical + 1) / (aligned + 2))) if aligned else 0.0


def weighted_identity(reference: Array, others: Iterable[tuple[float, Array]], total_weight: float) -> Array:
    """For each reference base, the weight of the species that have it, out of MAX_IDENTITY.

    A species with an insertion before a base does not count for that base, and breaks no word.
    """
    upper, in_reference = reference & np.uint8(0xDF), is_base(reference)
    columns, gaps = np.flatnonzero(in_reference), np.flatnonzero(~in_reference)
    following = np.searchsorted(columns, gaps)
    identity = np.zeros(len(columns) + 1, np.int32)
    for weight, row in others:
        agrees = np.append((row == upper)[columns], False)
        agrees[following[is_base(row[gaps])]] = False
        identity += agrees * np.int32(round(weight / total_weight * MAX_IDENTITY * 256))
    return np.minimum((identity[:-1] + 128) >> 8, MAX_IDENTITY).astype(np.uint8)


def window_sums(identity: Array, offsets: Array) -> Array:
    """Over the WINDOW bases around each one; at a region's ends the window moves inwards."""
    running, lengths = np.concatenate([[0], identity.cumsum(dtype=np.int64)]), np.diff(offsets)
    starts, stops = np.repeat(offsets[:-1], lengths), np.repeat(offsets[1:], lengths)
    left = np.maximum(np.minimum(np.arange(len(identity)) - WINDOW // 2, stops - WINDOW), starts)
    return running[np.minimum(left + WINDOW, stops)] - running[left]


def weight_by_sum(unconserved: float = UNCONSERVED) -> Array:
    """How much a site counts, for each of the `window_sums` at its centre. About 1 where all species agree."""
    mean_identity = np.linspace(0, 1, WINDOW * MAX_IDENTITY + 1)
    return (np.exp(STEEPNESS * (mean_identity - 1)) + unconserved).round(5).astype(np.float32)


def prior_by_sum(usual_sums: Array) -> Array:
    """For each window sum, how much likelier a site is there than on average, given the sums of control regions.

    Unlike `weight_by_sum` it goes by rank, which finds more new motifs.
    """
    shares = np.bincount(usual_sums, minlength=WINDOW * MAX_IDENTITY + 1) + 1e-6
    shares /= shares.sum()
    above = 1 - shares.cumsum()
    priors = [chance / top * np.clip((top - above) / shares, 0, 1) for top, chance in CONSERVED_SHARES]
    return np.sum(priors, axis=0).astype(np.float32)


def tally_least_identities(sequences: Sequences, identity: Array) -> Array:
    """For each identity above 0, the unmasked words of the shortest shape whose least conserved base has it."""
    width = SHAPES[0].width
    apart = np.insert(identity * (sequences.codes & N == 0), sequences.offsets, 0)  # no word spans two regions
    least = reduce(np.minimum, (np.roll(apart, shift) for shift in range(width)))
    return np.bincount(least[least > 0], minlength=MAX_IDENTITY + 1)


def conservation_bar(tally: Array) -> int:
    """The identity that makes a base conserved: the highest that GAUGE_SHARE of the aligned words reach throughout."""
    reaching = tally[::-1].cumsum()[::-1]
    return int(np.flatnonzero(reaching >= GAUGE_SHARE * reaching[1])[-1])
