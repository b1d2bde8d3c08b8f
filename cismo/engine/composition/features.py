"""What any motif's sites owe to a region's length, GC and CpG content, as features and as smooth functions of them."""

import numpy as np

from cismo.engine.dna import LETTER, Array, N, Sequences
from cismo.engine.fixed import logs
from cismo.engine.jit import kernel

# One unit is a difference that matters: a quarter in length, 2% of GC, about 1.5% of CpG. It moves an affinity by about
# a quarter of a standard deviation.
LENGTH_UNIT, GC_UNIT, CPG_UNIT = 0.25, 0.02, 0.035
REGIONS_PER_TERM = 10  # so that a few regions are not fitted away
KNOTS = (0.5, 0.2, 0.8, 0.05, 0.95)  # quantiles at which a feature's slope may change, the most useful first
LEAST_SIZE = 4  # the sum of squares of a term, in units, below which it cannot move a z by more than a half
BEND_SCALE = 0.4  # bends are smaller than slopes
STEPS = 256  # to a unit. Terms are whole numbers of them, so that their products are exact in any BLAS


def count_bases(sequences: Sequences, weights: Array | None = None) -> Array:
    """Shape (regions, 3): the unmasked bases, those that are G or C, and CpGs. `weights` are float32, by base."""
    counts = np.empty((len(sequences), 3))
    _count_bases(sequences.codes, sequences.offsets, weights, counts)
    return counts


@kernel
def _count_bases(codes: Array, offsets: Array, weights: Array | None, counts: Array) -> None:
    """Without weights the sums are of integers, which vectors can add."""
    for region in range(len(counts)):
        start, stop = np.uint64(offsets[region]), np.uint64(offsets[region + 1])
        n_bases = n_gc = n_cpg = 0
        for at in range(start, stop):
            letter, weight = codes[at] & LETTER, 1 if weights is None else weights[at]
            n_bases += weight * (letter < N)
            n_gc += weight * ((letter == 1) | (letter == 2))
        for at in range(start + np.uint64(1), stop):
            is_cpg = (codes[at - np.uint64(1)] & LETTER == 1) & (codes[at] & LETTER == 2)
            n_cpg += (1 if weights is None else weights[at]) * is_cpg
        counts[region, 0], counts[region, 1], counts[region, 2] = n_bases, n_gc, n_cpg


def features(counts: Array) -> Array:
    """Shape (regions, 3): length, GC and CpG content, each in its unit; from counts as `count_bases` gives them."""
    n, n_gc, n_cpg = np.maximum(counts[:, 0], 1), counts[:, 1], counts[:, 2]
    return np.stack([logs(n) / LENGTH_UNIT, n_gc / n / GC_UNIT, np.sqrt(n_cpg / n) / CPG_UNIT], axis=1).round(6)


class Basis:
    """Smooth functions of the `features`, and of any further columns in like units.

    They are orthonormal over the regions that they were made for, and a constant is among them.
    """

    def __init__(self, features: Array) -> None:
        self._least, self._most, self._mean = features.min(axis=0), features.max(axis=0), features.mean(axis=0)
        self._knots = np.quantile(features - self._mean, KNOTS, axis=0)
        self._n_terms = 1 + len(features) // REGIONS_PER_TERM
        terms = self.terms(features)
        mixtures = orthonormal(terms.T @ terms, min(LEAST_SIZE, len(features) / 2) * STEPS**2)
        self.to_orthonormal = mixtures[mixtures.diagonal() > 0].T

    @property
    def is_complete(self) -> bool:
        """Whether there were enough regions for length, GC and CpG content."""
        return self._n_terms > 3

    def design(self, features: Array) -> Array:
        """Shape (regions, terms). A region beyond the range of the first ones is treated as one at its edge."""
        return self.terms(features) @ self.to_orthonormal

    def terms(self, features: Array) -> Array:
        terms = np.empty((len(features), min(self._n_terms, 1 + 2 * features.shape[1] + 3 * len(KNOTS))))
        _fill_terms(np.clip(features, self._least, self._most) - self._mean, self._knots, terms)
        return terms


@kernel
def _fill_terms(centred: Array, knots: Array, terms: Array) -> None:
    """A constant, the slopes, their first bends, three products, and further bends of the first three."""
    n = centred.shape[1]
    own = np.ones(1 + 2 * n + 3 * len(knots))
    for region in range(len(terms)):
        for k in range(n):
            own[1 + k], own[1 + n + k] = centred[region, k], BEND_SCALE * max(centred[region, k] - knots[0, k], 0)
        for k in range(3):
            own[1 + 2 * n + k] = BEND_SCALE * centred[region, (k + 1) % 3] * centred[region, (k + 2) % 3]
            for knot in range(1, len(knots)):
                own[1 + 2 * n + 3 * knot + k] = BEND_SCALE * max(centred[region, k] - knots[knot, k], 0)
        for k in range(terms.shape[1]):
            terms[region, k] = np.rint(own[k] * STEPS)


@kernel
def orthonormal(products: Array, least: float) -> Array:
    """From the `products` of some terms, the mixture of them, a row each, that is orthonormal to all before it.

    It is zero if it would have a sum of squares under `least`. LAPACK's last bits would depend on the CPU.
    """
    n = len(products)
    mixtures = np.zeros((n, n))
    for k in range(n):
        size, mixtures[k, k] = products[k, k], 1.0
        for earlier in range(k):
            overlap = 0.0
            for j in range(k):
                overlap += mixtures[earlier, j] * products[j, k]
            for j in range(k):
                mixtures[k, j] -= overlap * mixtures[earlier, j]
            size -= overlap * overlap
        for j in range(n):
            mixtures[k, j] = mixtures[k, j] / np.sqrt(size) if size > least else 0.0
    return mixtures


def design_of(features: Array) -> Array:
    return Basis(features).design(features)
