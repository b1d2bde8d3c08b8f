"""The share of a set's regions that have a site. It shows the size of a finding, and no p-value rests on it."""

from typing import NamedTuple

import numpy as np

from cismo.engine.affinity.null import MATRICES_AT_ONCE
from cismo.engine.dna import Array

REFERENCE_SHARES = (0.3, 0.1, 0.03, 0.01)  # that reach each of the cut-offs tried
MOST_REGIONS = 2048  # of the reference, for placing the cut-offs


class Shares(NamedTuple):
    """Each by matrix."""

    cutoff: Array  # the code that a site's odds must reach
    n_with_site: Array
    n_tested: Array
    share: Array
    expected: Array  # in other regions of the same length and composition


class SiteShares:
    def __init__(self, best: Array, design: Array) -> None:
        """`best` has the code of each reference region's best window, and `design` their terms."""
        sample = np.sort(best[:: -(-len(best) // MOST_REGIONS)].T, axis=1, kind="stable")
        self._cutoffs = sample[:, [int((1 - share) * sample.shape[1]) for share in REFERENCE_SHARES]].T
        slices = [slice(at, at + MATRICES_AT_ONCE) for at in range(0, best.shape[1], MATRICES_AT_ONCE)]
        self._fits = np.array(
            [np.hstack([design.T @ (best[:, own] >= cutoffs[own]) for own in slices]) for cutoffs in self._cutoffs]
        )

    def of(self, best: Array, weights: Array, design: Array, in_reference: Array, is_rich: Array) -> Shares:
        """At the cut-off that sets these regions apart best: upwards for a matrix that `is_rich`, else downwards."""
        fitted, total = weights @ design, weights.sum()
        with_site = np.array([np.einsum("r,rm->m", weights, best >= cutoffs) for cutoffs in self._cutoffs])
        # The fit holds a share of the set itself, which is no part of its control.
        leverage = max(total - fitted @ ((weights * in_reference) @ design), 0.05 * total)
        share = (with_site / total).round(6)
        expected = np.clip(share - (with_site - fitted @ self._fits) / leverage, 0, 1).round(6)
        gain = np.arcsin(np.sqrt(share)) - np.arcsin(np.sqrt(expected))
        chosen = np.where(is_rich, gain, -gain).round(6).argmax(axis=0), np.arange(best.shape[1])
        n_with_site, n_tested = np.rint(with_site[chosen]).astype(int), np.full(best.shape[1], round(total))
        return Shares(self._cutoffs[chosen], n_with_site, n_tested, share[chosen], expected[chosen])
