"""The gene whose start is nearest to each peak."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cismo.errors import CismoError
from cismo.io.genome.features import Chromosomes, Feature, mismatch
from cismo.io.region_table import TEXT, RegionTable

log = logging.getLogger(__name__)


def with_nearest_genes(regions: RegionTable, transcripts: Sequence[Feature], chromosomes: Chromosomes) -> RegionTable:
    """Distances run from a transcript's start to the region's anchor, and are negative upstream.

    Of two starts that are equally near, the lower wins; of two transcripts with one start, the earlier in the file.
    """
    by_start: dict[str, dict[int, Feature]] = defaultdict(dict)
    for own in transcripts:
        if own.strand:
            by_start[chromosomes.key(own.chromosome)].setdefault(own.start if own.strand > 0 else own.end - 1, own)
    if not by_start:
        raise CismoError("The genes of --annotation have no strands, so their starts are unknown; give GTF or BED6.")
    rows_on = defaultdict(list)
    for row, name in enumerate(regions.chromosome.tolist()):
        rows_on[chromosomes.key(name)].append(row)
    if by_start.keys().isdisjoint(rows_on):
        raise mismatch("the annotation", (own.chromosome for own in transcripts), "the regions", regions.chromosome)

    genes, distances, aliases = regions.gene.tolist(), regions.gene_distance.copy(), {}
    anchors = regions.anchor_positions
    for key in by_start.keys() & rows_on.keys():
        rows, starts = rows_on[key], np.array(sorted(by_start[key]))
        circle = regions.circumference[rows[0]]
        turns = np.concatenate([starts - circle, starts, starts + circle]) if circle else starts
        nearest = np.searchsorted((turns[:-1] + turns[1:]) / 2, anchors[rows])
        offsets = anchors[rows] - turns[nearest]
        for row, start, offset in zip(rows, starts[nearest % len(starts)].tolist(), offsets.tolist(), strict=True):
            own = by_start[key][start]
            genes[row], distances[row] = own.gene, offset * own.strand
            aliases[row] = [name for name in (own.name, *own.aliases) if name != own.gene]

    known = np.abs(distances[~np.isnan(distances)])
    log.info("%d of %d regions have a nearest gene, typically %d bp away.", len(known), len(genes), np.median(known))
    rows = sorted(aliases)
    return replace(
        regions,
        gene=np.array(genes, TEXT),
        gene_distance=distances,
        alias=np.array([name for row in rows for name in aliases[row]], TEXT),
        alias_row=np.array([row for row in rows for _ in aliases[row]], np.int32),
    )
