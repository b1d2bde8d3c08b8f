"""Values for all regions, of which only the order counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.statistics import normal_scores

END_SHARE, FEWEST_AT_END, MOST_AT_END = 0.05, 50, 600


@dataclass(frozen=True)
class Ranking:
    values: Array

    @cached_property
    def scores(self) -> Array:
        """The normal scores of the ranks."""
        return normal_scores(self.values)

    @cached_property
    def high(self) -> Array:
        """Whether each region is at the upper end. Ties at its edge are taken too, unless they reach the middle."""
        ordered = np.sort(self.values)
        count = min(int(np.clip(round(END_SHARE * len(ordered)), FEWEST_AT_END, MOST_AT_END)), len(ordered) // 3)
        edge = ordered[-max(count, 1)]
        takes_ties = edge > ordered[(len(ordered) - 1) // 2] or edge == ordered[-1]
        return self.values >= edge if takes_ties else self.values > edge

    @property
    def low(self) -> Array:
        return self.reversed().high

    def reversed(self) -> "Ranking":
        return Ranking(-self.values)

    def take(self, which: Array) -> "Ranking":
        return Ranking(self.values[which])
