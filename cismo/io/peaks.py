"""Whether regions are peaks, whose positions count from their summits, or promoters, whose count from their ends."""

import re
from typing import Literal, NamedTuple

import numpy as np

from cismo.engine.dna import Array
from cismo.io.catalog import Catalog

SAMPLED_NAMES = 200
# chr1:100-200, 1:100..200, mm9_chr1_100_200_+ and the like. UCSC's NM_1_up_1000_chr1_100_f has no such range.
_PLACE = re.compile(r"[^:]:\d+(-|\.\.)\d+|chr[^_]*[_-]\d+[_-]\d+", re.IGNORECASE)
_PEAK = re.compile(r"peak|summit", re.IGNORECASE)
_PROMOTER = re.compile(r"promoter|upstream|(?<![a-z])tss", re.IGNORECASE)
_MINUS_STRAND = re.compile(r"(\(-\)|[_:]-|:-1)$")


class Anchors(NamedTuple):
    """What positions count from."""

    kind: Literal["start", "summit"]  # a gene's start, or a peak's summit or middle
    bases: Array  # for each region, the base at position 0, counted from its first; it may lie outside the region


def anchors_of(catalog: Catalog, rows: Array, treat_as: str = "auto") -> Anchors:
    summits = summits_of(catalog, rows, treat_as)
    return Anchors("start", catalog.length[rows]) if summits is None else Anchors("summit", summits)


def summits_of(catalog: Catalog, rows: Array, treat_as: str = "auto") -> Array | None:
    """A base within each region: the summit that its store keeps, or else its middle. None for promoters."""
    if treat_as == "promoters" or (treat_as == "auto" and not _are_peaks(catalog)):
        return None
    return np.where(catalog.summit[rows] >= 0, catalog.summit[rows], catalog.length[rows] // 2)


def _are_peaks(catalog: Catalog) -> bool:
    """Where no summits are kept, the names tell. Promoters lie on both strands, as their genes do."""
    if (catalog.summit >= 0).any():
        return True
    names = catalog.name[:: -(-len(catalog) // SAMPLED_NAMES)].tolist()

    def mostly(pattern: re.Pattern[str]) -> bool:
        return 2 * sum(bool(pattern.search(name)) for name in names) > len(names)

    has_both_strands = (catalog.strand < 0).any() or any(map(_MINUS_STRAND.search, names))
    return mostly(_PEAK) or (mostly(_PLACE) and not has_both_strands and not mostly(_PROMOTER))
