"""From a seed to a matrix of the right width, and the evidence for it."""

import math
from dataclasses import dataclass

import numpy as np

from cismo.engine.dna import Array, encode
from cismo.engine.jit import kernel
from cismo.engine.motifs.columns import KINDS, weigh_columns
from cismo.engine.motifs.sites import expect, fit_share, own_share, tally
from cismo.engine.motifs.terrain import Terrain

NARROWEST, WIDEST = 6, 24
SITE_SHARES = np.array([0.7, 0.22, 0.08])  # of sequences with sites, those with one, two and three
WITH_SITES, WITHOUT_SITES = 3.0, 1.0  # the prior on the share of sequences with sites
MOST_ODDS = math.exp(14)  # of one site, so that a few long copies cannot carry a motif
SEED_WEIGHT = 0.85
OCCAM = 0.5  # of the cost of the columns: a motif's shifts and variants share it
SPACER_COST = 1.0  # nats for each run of uninformative columns, which real motifs seldom have
# Real factors have sites in the control too, so the first nats that the control explains are only partly taken off.
FORGIVEN, FORGIVEN_UP_TO = 0.55, 12.0


@dataclass(frozen=True)
class Fit:
    frequencies: Array
    counts: Array
    places: Array  # position << 1 | reverse
    weights: Array  # the chance that each is a site
    odds: Array  # of each sequence
    evidence: float  # ln of the Bayes factor against the background alone

    @property
    def width(self) -> int:
        return len(self.frequencies)


def seed_frequencies(seed: str) -> Array:
    rows = np.vstack([np.where(np.eye(4), SEED_WEIGHT, (1 - SEED_WEIGHT) / 3), np.full(4, 0.25)])
    return rows[encode(seed)]


def refine(terrain: Terrain, frequencies: Array, both_strands: bool, n_steps: int, resize: bool = False) -> Fit:
    """Expectation maximisation; with `resize`, every other step also chooses the columns anew."""
    for step in range(n_steps):
        width, used = len(frequencies), frequencies
        flank = WIDEST - max(width, 12) if resize and step % 2 == 0 and step + 1 < n_steps else 0
        places, weights, odds, likelihood = expect(
            terrain.arrays, used, both_strands, MOST_ODDS, SITE_SHARES, WITH_SITES, WITHOUT_SITES
        )
        counts, surprises = tally(terrain.arrays, places, weights, width, flank)
        evidences, frequencies = weigh_columns(counts, KINDS)
        if resize and step % 2 == 0 and step + 1 < n_steps:
            # A spacer earns nothing: with many sites it would gain from any flaw in the background.
            gains = np.where(
                frequencies.max(axis=1) < 0.4, np.minimum(evidences + surprises, KINDS[-1, 0]), evidences + surprises
            )
            start, stop = _best_columns(gains, flank, width)
            frequencies = frequencies[start:stop]
            if (start, stop) == (flank, flank + width) and np.abs(frequencies - used).max() < 0.03:
                counts, evidences = counts[start:stop], evidences[start:stop]
                break
    # A variational bound: the likelihood, less what it cost to choose these frequencies.
    occam, spacers = evidences.sum() - np.vdot(counts, np.log(used)), used.max(axis=1) < 0.4
    n_spacers = np.count_nonzero(spacers[1:] > spacers[:-1]) + spacers[0]
    return Fit(frequencies, counts, places, weights, odds, float(likelihood + OCCAM * occam - SPACER_COST * n_spacers))


@kernel
def _best_columns(gains: Array, flank: int, width: int) -> tuple[int, int]:
    best, highest = (flank, flank + width), -np.inf
    for start in range(flank + width - 2):
        total = 0.0
        for stop in range(start + 1, min(start + WIDEST, len(gains)) + 1):
            total += gains[stop - 1]
            if stop - start >= NARROWEST and stop > flank + 2 and total > highest:
                best, highest = (start, stop), total
    return best


def evidence_beyond(fit: Fit, terrain: Terrain, control: Terrain, both_strands: bool, counted: Array) -> float:
    """The evidence left once the matrix may be as common as it is in the `counted` sequences of the control."""
    odds = expect(control.arrays, fit.frequencies, both_strands, MOST_ODDS, SITE_SHARES, WITH_SITES, WITHOUT_SITES)[2]
    shares = own_share(fit_share(odds[counted], control.exposure[counted], 0.1, 1.0), terrain.exposure)
    explained = max(0.0, float(np.log1p(shares * (fit.odds - 1)).sum()))
    return fit.evidence - explained + FORGIVEN * min(explained, FORGIVEN_UP_TO)
