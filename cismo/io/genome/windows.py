"""Which stretch of the genome belongs to each feature."""

import logging
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from cismo.errors import CismoError
from cismo.io.fasta_names import are_peaks
from cismo.io.genome.chromosomes import Chromosomes
from cismo.io.genome.features import Feature
from cismo.options.limits import MOST_REGION_BASES
from cismo.options.stores import UPSTREAM

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extent:
    upstream: int | None = None
    downstream: int | None = None
    trim_at_genes: bool = False

    def __post_init__(self) -> None:
        up, down = UPSTREAM if self.upstream is None else self.upstream, self.downstream or 0
        if min(up, down) < 0 or not 0 < up + down <= MOST_REGION_BASES:
            raise CismoError(
                f"--upstream and --downstream may not be negative, and together run from 1 to {MOST_REGION_BASES:,}."
            )

    @property
    def is_given(self) -> bool:
        return self.upstream is not None or self.downstream is not None


def promoter_windows(features: Sequence[Feature], extent: Extent, chromosomes: Chromosomes) -> list[Feature]:
    """The features, moved to their promoters. A window may still run past its chromosome's end."""
    stranded = [replace(feature, score=math.nan, summit=None) for feature in features if feature.strand]
    if len(stranded) < len(features):
        log.warning("%d features have no strand and are left out.", len(features) - len(stranded))
    upstream, downstream = UPSTREAM if extent.upstream is None else extent.upstream, extent.downstream or 0
    room = room_before(stranded, chromosomes, upstream) if extent.trim_at_genes else [upstream] * len(stranded)
    return [
        _moved(f, f.start - before, f.start + downstream, f.start)
        if f.strand > 0
        else _moved(f, f.end - downstream, f.end + before, f.end - 1)
        for f, before in zip(stranded, room, strict=True)
    ]


def _moved(feature: Feature, start: int, end: int, anchor: int) -> Feature:
    """Clipped at base 0 or, on a circle, begun within its first turn and at most one turn long."""
    if not (circle := feature.circumference):
        return replace(feature, start=max(0, start), end=end, anchor=anchor - max(0, start))
    length = min(end - start, circle)
    start = end - length if feature.strand >= 0 else start
    return replace(feature, start=start % circle, end=start % circle + length, anchor=anchor - start)


def interval_windows(features: Sequence[Feature], extent: Extent) -> list[Feature]:
    """Intervals as they are or, given an extent, around their summits or middles. None is an isoform of another."""
    if extent.trim_at_genes:
        raise CismoError("--trim-at-genes needs an annotation of genes with strands, not intervals.")
    if not extent.is_given and 2 * sum(feature.end - feature.start <= 1 for feature in features) > len(features):
        raise CismoError(
            "These intervals are single bases, such as summits; say how much to take around each, "
            "as in --upstream 50 --downstream 50."
        )
    # Intervals on both strands are promoters, or other features with a direction.
    is_directed = any(f.strand < 0 for f in features) and all(f.summit is None for f in features)
    are_promoters = is_directed and not are_peaks([feature.name for feature in features], has_minus_strand=True)
    windows = []
    for feature in features:
        start, end = feature.start, feature.end
        centre = (start + end) // 2 if feature.summit is None else feature.summit
        if extent.is_given:
            left, right = (extent.upstream or 0, extent.downstream or 0)[:: feature.strand or 1]
            start, end = centre - left, centre + right
        if end - start > MOST_REGION_BASES:
            raise CismoError(
                f"{feature.name} has {end - start:,} bases and a region may have {MOST_REGION_BASES:,}; split it."
            )
        just_beyond = start - 1 if feature.strand < 0 else end
        moved = _moved(feature, start, end, just_beyond if are_promoters and not extent.is_given else centre)
        windows.append(replace(moved, strand=feature.strand or 1, gene="", summit=None if are_promoters else centre))
    return windows


def room_before(features: Sequence[Feature], chromosomes: Chromosomes, most: int) -> list[int]:
    """The bases up to the nearest other gene on either strand. A gene that spans the start itself does not count."""
    edges = defaultdict(list)  # mirrored for the minus strand, so that upstream is always towards greater values
    for feature in features:
        key = chromosomes.key(feature.chromosome)
        for turn in {0, feature.circumference, -feature.circumference}:
            edges[key, 1].append((-feature.end + turn, feature.gene))
            edges[key, -1].append((feature.start + turn, feature.gene))
    for own in edges.values():
        own.sort()
    room = []
    for feature in features:
        own, origin = (
            edges[chromosomes.key(feature.chromosome), feature.strand],
            -feature.start if feature.strand > 0 else feature.end,
        )
        beyond = (own[at] for at in range(bisect_left(own, (origin, "")), len(own)))
        room.append(min(most, next((edge - origin for edge, gene in beyond if gene != feature.gene), most)))
    return room
