"""The smooth functions of length and composition that affinities are adjusted for."""

import numpy as np

from cismo.engine.composition.features import CPG_UNIT, GC_UNIT, LENGTH_UNIT
from cismo.engine.dna import Array

REGIONS_PER_TERM = 10  # so that a few regions are not fitted away
KNOTS = (0.5, 0.2, 0.8, 0.05, 0.95)  # quantiles at which a covariate's slope may change, the most useful first
# A difference that matters, in each covariate. It moves an affinity by about a quarter of a standard deviation.
UNITS = np.array([GC_UNIT, LENGTH_UNIT, CPG_UNIT, LENGTH_UNIT, GC_UNIT])
LEAST_SIZE = 4  # the sum of squares of a term, in those units, below which it cannot move a z by more than a half
BEND_SCALE = 0.4  # bends are smaller than slopes
N_MAIN = 3  # GC content, length and CpG content, which also act together


class Adjustment:
    """Terms that are orthonormal over the reference regions, a constant among them."""

    def __init__(self, covariates: Array) -> None:
        """`covariates` has a row for each reference region."""
        self._least, self._most = covariates.min(axis=0), covariates.max(axis=0)
        self._mean = covariates.mean(axis=0)
        self._knots = np.quantile((covariates - self._mean) / UNITS, KNOTS, axis=0)
        self._n_terms = 1 + len(covariates) // REGIONS_PER_TERM
        terms = self._terms(covariates)
        self._centres = np.append(0, terms[:, 1:].mean(axis=0))  # so that no term that is dropped holds the constant
        terms -= self._centres
        sizes, directions = np.linalg.eigh(terms.T @ terms)
        is_kept = sizes > min(LEAST_SIZE, len(covariates) / 2)
        self._to_orthonormal = directions[:, is_kept] / np.sqrt(sizes[is_kept])

    @property
    def is_complete(self) -> bool:
        """Whether there were enough regions for length, GC and CpG content."""
        return self._n_terms > N_MAIN

    def design(self, covariates: Array) -> Array:
        """Shape (regions, terms). A region beyond the reference's range is treated as one at its edge."""
        return (self._terms(covariates) - self._centres) @ self._to_orthonormal

    def _terms(self, covariates: Array) -> Array:
        standard = (np.clip(covariates, self._least, self._most) - self._mean) / UNITS
        gc, length, cpg = standard[:, :N_MAIN].T
        bends = [np.maximum(standard[:, :N_MAIN] - knot[:N_MAIN], 0) for knot in self._knots]
        other_bends = np.maximum(standard[:, N_MAIN:] - self._knots[0, N_MAIN:], 0)
        curved = np.column_stack([bends[0], gc * cpg, gc * length, cpg * length, other_bends, *bends[1:]])
        return np.column_stack([np.ones(len(standard)), standard, BEND_SCALE * curved])[:, : self._n_terms]
