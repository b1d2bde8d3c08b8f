"""Predicted sites against known ones, as in Mao & Zheng's Table 1 and Figure 1."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cismo.engine.dna import BREAK, Array, N

OVERLAP = 5
KEPT_RUN = 6


@dataclass(frozen=True)
class Site:
    motif: str
    region: str
    start: int
    end: int
    gene: str = ""


@dataclass(frozen=True)
class Accuracy:
    known: int
    known_hit: int
    predicted: int
    hits: int

    @property
    def sensitivity(self) -> float:
        return self.known_hit / self.known if self.known else 0.0

    @property
    def positive_prediction_rate(self) -> float:
        return self.hits / self.predicted if self.predicted else 0.0

    @property
    def average_performance(self) -> float:
        return (self.sensitivity + self.positive_prediction_rate) / 2

    def __add__(self, other: "Accuracy") -> "Accuracy":
        return Accuracy(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


def accuracy(known: Sequence[Site], predicted: Sequence[Site]) -> Accuracy:
    by_region = defaultdict(list)
    for number, site in enumerate(known):
        by_region[site.region].append((number, site))
    touched = [
        {n for n, site in by_region[guess.region] if min(site.end, guess.end) - max(site.start, guess.start) >= OVERLAP}
        for guess in predicted
    ]
    return Accuracy(len(known), len(set().union(*touched)), len(predicted), sum(map(bool, touched)))


def by_motif(sites: Sequence[Site]) -> dict[str, list[Site]]:
    groups = defaultdict(list)
    for site in sites:
        groups[site.motif].append(site)
    return groups


def best_motifs(known: Sequence[Site], predicted: Sequence[Site]) -> dict[str, tuple[str, Accuracy]]:
    """For each known factor, the predicted motif with the best average performance; none if nothing hits."""
    motifs, best = by_motif(predicted), {}
    for factor, sites in by_motif(known).items():
        options = [("", accuracy(sites, []))] + [(name, accuracy(sites, found)) for name, found in motifs.items()]
        best[factor] = max(options, key=lambda option: option[1].average_performance)
    return best


def is_kept(codes: Array) -> bool:
    """Whether a masked site still holds a word that the search can see."""
    if len(codes) < KEPT_RUN:
        return False
    windows = np.lib.stride_tricks.sliding_window_view(codes, KEPT_RUN)
    return bool((~(windows & N).any(axis=1) & ~(windows[:, 1:] & BREAK).any(axis=1)).any())
