"""From a model's score to a value in the user's units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.statistics import normal_scores

MOST_POINTS, REGIONS_PER_POINT = 12, 100


@dataclass(frozen=True)
class Curve:
    """A weighted sum of a region's score and its features, and a rising line through points from that to its value."""

    weights: list[float]  # of the score; then of length, GC and CpG content, for a model that does not know those
    limits: list[tuple[float, float]]  # of each of those three, and then of the values
    sums: list[float]
    values: list[float]

    @classmethod
    def of(cls, scores: Array, features: Array, values: Array) -> Self:
        from scipy.optimize import isotonic_regression

        columns = _columns(scores, features)
        weights = np.linalg.lstsq(columns - columns.mean(axis=0), normal_scores(values), rcond=1e-6)[0].round(6)
        sums = sum(columns.T * weights[:, None])
        edges = np.quantile(sums, np.linspace(0, 1, min(2 + len(values) // REGIONS_PER_POINT, MOST_POINTS) + 1)[1:-1])
        _, bins, sizes = np.unique(np.searchsorted(edges, sums), return_inverse=True, return_counts=True)
        means = isotonic_regression(np.bincount(bins, values) / sizes, weights=sizes).x
        limits = [(float(own.min()), float(own.max())) for own in (*features.T, values)]
        return cls(weights.tolist(), limits, (np.bincount(bins, sums) / sizes).tolist(), means.tolist())

    @property
    def is_whole(self) -> bool:
        """It may come from a file that someone edited."""
        has_points = 0 < len(self.sums) == len(self.values) and bool((np.diff(self.sums) > 0).all())
        return has_points and len(self.weights) == len(self.limits) and len(self.weights) in (1, 4)

    def __call__(self, scores: Array, features: Array) -> Array:
        """The line goes straight on beyond its ends, as far as values were seen."""
        (least, most), x, y = np.array(self.limits).T, np.array(self.sums), np.array(self.values)
        columns = _columns(scores, features[:, : len(least) - 1].clip(least[:-1], most[:-1]))
        sums, slopes = sum(columns.T * np.array(self.weights)[:, None]), np.append(np.diff(y) / np.diff(x), 0)
        piece = np.searchsorted(x[1:-1], sums)
        return (y[piece] + slopes[piece] * (sums - x[piece])).clip(least[-1], most[-1])


def sums_of(scores: Array) -> Array:
    """Those that the scores were made from."""
    return (2 * scores - 1) / np.maximum(1 - np.abs(2 * scores - 1), 1e-4)


def _columns(scores: Array, features: Array) -> Array:
    return np.column_stack([sums_of(scores), features])
