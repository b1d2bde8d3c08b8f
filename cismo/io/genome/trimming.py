"""Ending the blocks of an upstream MAF at the neighbouring gene."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cismo.engine.masking import is_base
from cismo.errors import examples
from cismo.io.genome.chromosomes import Chromosomes
from cismo.io.genome.features import Feature
from cismo.io.genome.windows import room_before
from cismo.io.lookup import relax
from cismo.io.region import Region
from cismo.options.limits import MOST_REGION_BASES

log = logging.getLogger(__name__)


class Trimmer:
    def __init__(self, features: Sequence[Feature], chromosomes: Chromosomes, downstream: int) -> None:
        """The blocks run `downstream` bases into their genes."""
        self._downstream = downstream
        stranded = [feature for feature in features if feature.strand]
        self._rooms: dict[str, dict[int, int]] = defaultdict(dict)  # by name, then by where the transcript starts
        for feature, room in zip(stranded, room_before(stranded, chromosomes, MOST_REGION_BASES), strict=True):
            self._rooms[relax(feature.name)][feature.start if feature.strand > 0 else feature.end] = room

    def read(self, reader: Callable[[], Iterator[Region]]) -> Iterator[Region]:
        """A block whose transcript the annotation lacks stays whole."""
        crowded = []
        for region in reader():
            columns = np.flatnonzero(is_base(region.reference))
            room = self._room(region, len(columns) - self._downstream) + self._downstream
            if room >= len(columns):
                yield region
            elif room:
                yield _from_column(region, columns[-room], len(columns) - room)
            else:
                crowded.append(region.name)
        if crowded:
            log.warning("Transcripts that start against another gene, left out: %s.", examples(crowded))

    def _room(self, region: Region, upstream: int) -> int:
        """Of a name in several places, the block's own; if that is not known, the one with least room."""
        rooms, locus = self._rooms.get(relax(region.name), {}), region.locus
        start = locus.start + (upstream if locus.strand > 0 else self._downstream)
        if locus.start >= 0 and start in rooms:
            return rooms[start]
        return min(rooms.values(), default=upstream)


def _from_column(region: Region, column: int, n_cut: int) -> Region:
    """`n_cut` counts the reference's bases before that column."""
    locus = region.locus
    if locus.start >= 0 and locus.strand > 0:
        locus = replace(locus, start=locus.start + n_cut)
    others = {name: row[column:] for name, row in region.others.items()}
    return replace(region, reference=region.reference[column:], others=others, locus=locus)
