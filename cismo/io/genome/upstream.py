"""UCSC's upstream alignments, which have a block for each transcript: recognising, placing and trimming them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cismo.engine.masking import is_base
from cismo.errors import CismoError, examples
from cismo.io.genome.features import Chromosomes, Feature
from cismo.io.genome.sequence import Genome, other_strand
from cismo.io.genome.slices import with_genome
from cismo.io.genome.species import SEQUENCE_NAME, first_blocks
from cismo.io.genome.windows import room_before
from cismo.io.maf import split_source
from cismo.io.names import relax
from cismo.io.region import Locus, Region
from cismo.options.values import MOST_REGION_BASES

log = logging.getLogger(__name__)


def is_upstream(mafs: Sequence[Path], features: Sequence[Feature], chromosomes: Chromosomes) -> bool:
    """Whether blocks are named by transcripts, not by chromosomes."""
    if not features:
        return True
    names, blocks = {relax(feature.name) for feature in features}, list(first_blocks(mafs))
    unplaced = [block.rows[0].source for block in blocks if block.rows[0].is_placeholder]
    if any(block.name for block in blocks) or any(relax(source) in names for source in unplaced):
        return True
    keys = set(map(chromosomes.key, {feature.chromosome for feature in features}))

    def is_chromosome(source: str) -> bool:
        # What follows the dot in ENST00000456328.2 is a version.
        is_versioned = relax(source) != source.casefold()
        readings = [source] if is_versioned else [source, split_source(source)[1]]
        return any(chromosomes.key(name) in keys or SEQUENCE_NAME.fullmatch(name) for name in readings)

    # Where an ancestor leads, only the rows below it are on the annotation's chromosomes.
    below = {row.source for block in blocks for row in block.rows[1:] if "." in row.source}
    return 0 < len(unplaced) == len(blocks) and not any(
        [*map(is_chromosome, unplaced), *(chromosomes.key(split_source(source)[1]) in keys for source in below)]
    )


def check_annotated(transcripts: Iterable[str], features: Sequence[Feature], annotation: object) -> None:
    """Count the alignment's transcripts that the annotation lacks, and stop if most do."""
    known, distinct = {relax(feature.name) for feature in features}, dict.fromkeys(transcripts)
    lacking = [name for name in distinct if relax(name) not in known]
    count = f"{annotation} lacks {len(lacking)} of the alignment's {len(distinct)} transcripts ({examples(lacking, 3)})"
    if 2 * len(lacking) > len(distinct):
        raise CismoError(
            f"{count}; its own are named like {examples((feature.name for feature in features), 3)}. Give the "
            "annotation that the alignment was made from, such as knownGene.txt.gz for upstream5000.knownGene.maf.gz."
        )
    if lacking:
        log.warning("%s, which get no gene name.", count)


class Placer:
    """Gives each block its gene and its place. The blocks run `downstream` bases into their genes."""

    def __init__(
        self, features: Sequence[Feature], genome: Genome | None, chromosomes: Chromosomes, downstream: int, trim: bool
    ) -> None:
        self._genome, self._downstream = genome, downstream
        rooms = room_before(features, chromosomes, MOST_REGION_BASES) if trim else [MOST_REGION_BASES] * len(features)
        self._by_name: dict[str, list[tuple[Feature, int]]] = defaultdict(list)
        for feature, room in zip(features, rooms, strict=True):
            self._by_name[relax(feature.name)].append((feature, room))

    def __call__(self, regions: Iterable[Region]) -> Iterator[Region]:
        crowded = []
        for region in regions:
            columns, rooms = np.flatnonzero(is_base(region.reference)), dict[Locus, int]()
            for own, room in self._by_name.get(relax(region.name), ()):
                region = region if rooms else replace(region, gene=own.gene, aliases=own.aliases)
                start = own.start + self._downstream - len(columns) if own.strand > 0 else own.end - self._downstream
                rooms[Locus(own.chromosome, start, own.strand)] = room
            region = self._placed(region, [locus for locus in rooms if locus.start >= 0 and locus.strand])
            # Of a name in several places, the block's own room; if that is not known, the least.
            own_rooms = [room for locus, room in rooms.items() if locus.start == region.locus.start] or rooms.values()
            n_cut = len(columns) - self._downstream - min(own_rooms, default=len(columns))
            if n_cut <= 0:
                yield region
            elif n_cut < len(columns):
                yield _from_column(region, columns[n_cut], n_cut)
            else:
                crowded.append(region.name)
        if crowded:
            log.warning("Transcripts that start against another gene, left out: %s.", examples(crowded))

    def _placed(self, region: Region, loci: list[Locus]) -> Region:
        """With a genome, a block is turned if it runs the wrong way."""
        genome, loci = self._genome, loci if region.locus.start < 0 else [region.locus]
        if genome is None:
            return replace(region, locus=loci[0]) if len(loci) == 1 else region
        for locus in loci:
            if (key := genome.chromosomes.key(locus.chromosome)) not in genome.places:
                continue
            letters = genome.fetch(key, locus.start, locus.start + int(is_base(region.reference).sum()))
            for turn in (np.asarray, other_strand):
                reference = with_genome(turn(region.reference), letters if locus.strand > 0 else other_strand(letters))
                if reference is not None:
                    others = {name: turn(row) for name, row in region.others.items()}
                    locus = replace(locus, chromosome=genome.places[key][0])
                    return replace(region, reference=reference, others=others, locus=locus)
        return replace(region, locus=Locus())


def _from_column(region: Region, column: int, n_cut: int) -> Region:
    """`n_cut` counts the reference's bases before that column."""
    locus = region.locus
    if locus.start >= 0 and locus.strand > 0:
        locus = replace(locus, start=locus.start + n_cut)
    others = {name: row[column:] for name, row in region.others.items()}
    return replace(region, reference=region.reference[column:], others=others, locus=locus)
