"""A z-score for each matrix in each cell, from one product of the cells' reads with the table of affinities.

A cell's residual in a feature is its reads there, less the feature's usual share of all its reads. The statistic sums
the residuals times the affinities. Its variance is that for affinities which have nothing to do with the residuals, so
it needs no law of the counts: it holds for cut sites, for RNA and for bulk samples, at any depth.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.affinity.product import TILE_ROWS, SparseWeights, weighted_sums
from cismo.engine.composition.features import LENGTH_UNIT, design_of
from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array
from cismo.engine.jit import kernel
from cismo.engine.statistics import SMALLEST_P, mid_ranks

SQUARES_UNIT = 1 << 30  # sums over cells are in fixed point, so that they do not depend on the chunks
HEAVIEST = 1 << 12  # of a cell's weights in the product


class Reads(NamedTuple):
    """Cell `c` has `counts[starts[c]:starts[c + 1]]` in the columns at the same places."""

    starts: Array
    columns: Array
    counts: Array


@kernel
def tally(starts: Array, columns: Array, counts: Array, is_used: Array, groups: Array, n_groups: int) -> Array:
    """By column: each group's reads, and in a last row the sum over cells of the squared count over the depth."""
    sums = np.zeros((n_groups + 1, len(is_used)), np.int64)
    for cell in range(len(groups)):
        own, depth = range(starts[cell], starts[cell + 1]), 0
        for at in own:
            depth += counts[at] * is_used[columns[at]]
        scale, totals, squares = SQUARES_UNIT / max(depth, 1), sums[groups[cell]], sums[-1]
        for at in own:
            count = counts[at] * is_used[columns[at]]
            totals[columns[at]] += count
            squares[columns[at]] += np.int64(scale * count * count + 0.5)
    return sums


class Features(NamedTuple):
    """Those that have reads."""

    shares: Array  # of all reads
    weights: Array
    dispersions: Array  # the variance of a count over its mean

    @classmethod
    def of(cls, totals: Array, squares: Array, n_cells: int) -> "Features":
        """A feature's reads weigh less the more they scatter, and the more of them it has, so that none can decide."""
        shares = totals / totals.sum()
        dispersions = np.maximum((squares / SQUARES_UNIT / shares - totals) / max(n_cells - 1, 1), 1)
        return cls(shares, 1 / (dispersions * (1 + shares * len(shares))), dispersions)


@dataclass(frozen=True)
class AdjustedTable:
    """Affinities of features x matrices, less what composition and a feature's usual reads explain."""

    values: DeviceArray  # int16
    means: Array  # by matrix: what one read adds to the statistic on average, which is not 0 only through rounding
    variances: Array

    @classmethod
    def of(cls, affinities: Array, composition: Array, features: Features) -> Self:
        """`affinities` become the values."""
        design = design_of(np.column_stack([composition, np.log(features.shares) / LENGTH_UNIT]))
        expected = features.weights * features.shares
        scatter = expected * features.weights * features.dispersions
        weighted, blocks = design.T * expected, _blocks(len(design))
        moments = sum(weighted[:, own] @ affinities[own].astype(float) for own in blocks)
        slopes = np.linalg.lstsq(weighted @ design, moments, rcond=1e-10)[0]
        means, variances = np.zeros((2, affinities.shape[1]))
        for own in blocks:
            left = np.rint(affinities[own] - design[own] @ slopes)
            affinities[own] = left
            means += expected[own] @ left
            variances += scatter[own] @ np.square(left, out=left)
        # Rounded, since the last bits of a matrix product depend on the library that does it.
        return cls(affinities, means.round(8), np.maximum(variances / scatter.sum(), 1).round(4))

    def z(self, device: Device, reads: Reads, feature_of: Array, features: Features) -> tuple[Array, Array]:
        """Float32 of shape (cells, matrices), and each cell's reads. `feature_of` is -1 for a column that is none."""
        *sparse, depths, units, scatter = _weigh(*reads, feature_of, features.shares, features.weights)
        excess = weighted_sums(device, SparseWeights(*sparse), self.values) * units[:, None]
        excess -= np.outer(depths, self.means)
        excess /= np.sqrt(np.outer(np.where(scatter > 0, scatter, np.inf), self.variances))
        return (excess.round(4) + 0.0).astype(np.float32), depths

    def z_of_pools(self, totals: Array, features: Features) -> Array:
        """The same for each row of `totals`, which has a group's reads. Its few strongest features never suffice."""
        residuals = features.weights * (totals - np.outer(totals.sum(axis=1), features.shares))
        excess, own_variances = np.zeros((2, len(totals), len(self.means)))
        for own in _blocks(len(self.values)):
            values = self.values[own].astype(float)
            excess += residuals[:, own] @ values
            own_variances += residuals[:, own] ** 2 @ values**2
        variances = np.maximum(own_variances, np.outer((residuals**2).sum(axis=1), self.variances))
        return (excess / np.sqrt(np.where(variances > 0, variances, np.inf))).round(4)


def _blocks(n_rows: int) -> list[slice]:
    return [slice(at, at + TILE_ROWS // 8) for at in range(0, n_rows, TILE_ROWS // 8)]


@kernel
def _weigh(
    starts: Array, columns: Array, counts: Array, feature_of: Array, shares: Array, weights: Array
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The weighted reads as `SparseWeights`; by cell, its depth, their unit, and its squared weighted residuals."""
    ends, rows, whole = (
        np.zeros(len(starts), np.int64),
        np.empty(len(counts), np.int32),
        np.empty(len(counts), np.int16),
    )
    depths, units, scatter = np.zeros((3, len(starts) - 1))
    expected, weighted = weights * shares, np.empty(max(1, np.diff(starts).max()))
    usual_squares = (expected**2).sum()
    for cell in range(len(depths)):
        n, depth, largest, squares, along = 0, 0, 0.0, 0.0, 0.0
        own_rows, own_whole = rows[ends[cell] :], whole[ends[cell] :]
        for at in range(starts[cell], starts[cell + 1]):
            row = feature_of[columns[at]]
            if row >= 0:
                value = weights[row] * counts[at]
                own_rows[n], weighted[n] = row, value
                n, depth, largest = n + 1, depth + counts[at], max(largest, value)
                squares, along = squares + value * value, along + value * expected[row]
        scale = HEAVIEST / largest if depth else 0.0
        for at in range(n):
            own_whole[at] = np.int16(weighted[at] * scale + 0.5)
        ends[cell + 1], depths[cell], units[cell] = ends[cell] + n, depth, largest / HEAVIEST
        # Below this, rounding the weights would count for more than the residuals.
        scatter[cell] = max(squares - 2 * depth * along + depth * (depth * usual_squares), n * units[cell] ** 2)
    return ends, rows[: ends[-1]], whole[: ends[-1]], depths, units, scatter


class Contrasts(NamedTuple):
    """Each group's cells against the others; of shape (groups, matrices)."""

    mean_z: Array
    auc: Array  # the chance that one of its cells has a higher z than another cell
    t: Array  # Student's

    @classmethod
    def of(cls, z: Array, groups: Array) -> "Contrasts":
        """`groups` number the cells' groups from 0, and none is empty."""
        sizes, columns = np.bincount(groups)[:, None], np.ascontiguousarray(z.T, float)
        others = len(groups) - sizes
        sums = np.column_stack([np.bincount(groups, column) for column in columns])
        ranks = np.column_stack([np.bincount(groups, mid_ranks(column)) for column in columns])
        mean, others_mean = sums / sizes, (sums.sum(axis=0) - sums) / others
        within = (columns**2).sum(axis=1) - sizes * mean**2 - others * others_mean**2
        error = np.sqrt(np.maximum(within, 1e-9) / (len(groups) - 2) * (1 / sizes + 1 / others))
        return cls(mean, (ranks / sizes - (sizes + 1) / 2) / others, (mean - others_mean) / error)

    def p_values(self, n_cells: int, z_of_pools: Array) -> Array:
        """The cells must differ, and so must the features with sites from the rest.

        Among thousands of cells of different types, any sum over features differs, be it of a matrix or of noise.
        """
        from scipy.special import ndtr, stdtr

        of_cells, of_features = stdtr(n_cells - 2, -np.abs(self.t)), ndtr(-np.sign(self.t) * z_of_pools)
        return np.clip(2 * np.maximum(of_cells, of_features), SMALLEST_P, 1)
