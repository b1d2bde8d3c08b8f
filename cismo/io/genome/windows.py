"""Which stretch of the genome belongs to each feature, and the control windows that a store of intervals keeps."""

import logging
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from cismo.engine.composition.controls import look_alikes
from cismo.engine.randomness import stream
from cismo.errors import CismoError
from cismo.io.fasta import are_peaks
from cismo.io.genome.features import Chromosomes, Feature
from cismo.io.genome.sequence import Genome
from cismo.io.region_table import is_secondary
from cismo.options.stores import UPSTREAM
from cismo.options.values import MOST_REGION_BASES

log = logging.getLogger(__name__)
CONTROLS_PER_REGION = 4
FEWEST_CONTROLS, MOST_CONTROLS = 3000, 40_000
MOST_CONTROL_BASES = 50_000_000
ALIGNED_MARGIN = 50_000  # bases; an alignment may cover little more than the stretch that holds the regions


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


def one_for_each_gene(windows: Sequence[Feature]) -> list[Feature]:
    """The one that an analysis would take, which the names of the gene's other transcripts then find too."""
    by_gene = defaultdict(list)
    for window in sorted(windows, key=lambda window: is_secondary(window.chromosome)):
        by_gene[window.gene].append(window)
    chosen = (
        replace(first, aliases=(*first.aliases, *dict.fromkeys(own.name for own in others if own.name != first.name)))
        for first, *others in by_gene.values()
    )
    return sorted(chosen, key=lambda window: (window.chromosome, window.start))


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
    for feature in (feature for feature in features if feature.strand):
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


def control_windows(
    windows: Sequence[Feature], genome: Genome | None, chromosomes: Chromosomes, aligned: bool
) -> list[Feature]:
    """Windows like `windows` in length and anchor that overlap none of them. With a genome, composition matches too."""
    mean_length = max(1, sum(window.end - window.start for window in windows) // len(windows))
    n_controls = min(
        max(CONTROLS_PER_REGION * len(windows), FEWEST_CONTROLS), MOST_CONTROLS, MOST_CONTROL_BASES // mean_length
    )
    models = np.resize(stream(0, "control models").permutation(len(windows)), n_controls)
    n_copies = np.bincount(models, minlength=len(windows))
    by_chromosome = defaultdict(list)
    for number, window in enumerate(windows):
        by_chromosome[chromosomes.key(window.chromosome)].append(number)

    controls = []
    for key, numbers in by_chromosome.items():
        spans = np.array([(windows[number].start, windows[number].end) for number in numbers])
        if genome is None:
            letters = np.zeros(spans.max() + ALIGNED_MARGIN, np.uint8)  # unknown yet, so any window will do
        elif key in genome.places:
            letters = genome.fetch(key)
        else:
            continue
        spans = np.minimum(spans, len(letters))
        bounds = 0, len(letters)
        if aligned:
            bounds = max(0, int(spans.min()) - ALIGNED_MARGIN), min(len(letters), int(spans.max()) + ALIGNED_MARGIN)
        # Interleaved, so that a crowded chromosome runs out for all regions alike.
        copies = n_copies[numbers] * (spans[:, 0] < spans[:, 1])
        copied = np.nonzero(copies > np.arange(copies.max())[:, None])[1]
        wanted = spans[copied]
        starts = look_alikes(letters, spans, wanted, bounds, stream(0, "control windows", key))
        name = windows[numbers[0]].chromosome
        for start, length, model in sorted(zip(starts.tolist(), np.diff(wanted)[:, 0].tolist(), copied, strict=True)):
            if start >= 0:
                own = windows[numbers[model]]  # which the chromosome's end may have cut to this length
                end, anchor = start + length, length - replace(own, end=own.start + length).downstream
                controls.append(Feature(f"{name}:{start}-{end}", name, start, end, 1, anchor=anchor))
    return controls
