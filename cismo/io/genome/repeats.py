"""Repeats from BED, GFF, RepeatMasker's .out or UCSC's rmsk table."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from cismo.engine.masking import is_base
from cismo.io.genome.chromosomes import Chromosomes
from cismo.io.genome.features import are_whole, has_bin, is_gff, lines_of, span
from cismo.io.region import Region

_HEADINGS = ("SW", "score", "bit", "...", "swScore", "genoName")  # the first words of lines that hold no repeat


def read_repeats(path: Path) -> Iterator[tuple[str, int, int]]:
    """0-based and half-open."""
    for line in lines_of(path):
        words = line.text.split()
        if words[0] in _HEADINGS or line.text.startswith("There were no repetitive"):
            continue
        if len(words) >= 14 and words[7].startswith("("):  # RepeatMasker's .out
            yield words[4], *span(line, words[5], words[6], 1)
        elif (at := len(words) - 12) in (4, 5) and words[at + 4] in ("+", "-") and are_whole(words, 0, at):
            yield words[at], *span(line, words[at + 1], words[at + 2])  # rmsk.txt, with or without its `bin`
        elif not are_whole(words, 1) and is_gff(columns := line.text.split("\t")):
            # TEtranscripts calls each repeat an exon.
            if columns[2] in ("mRNA", "exon", "CDS") and "rmsk" not in columns[1] and "family_id" not in line.text:
                raise line.error("this looks like an annotation of genes; give one of repeats, as RepeatMasker writes")
            if columns[2] not in ("region", "chromosome", "contig"):
                yield columns[0], *span(line, columns[3], columns[4], 1)
        elif has_bin(words):  # UCSC's simpleRepeat and windowmaskerSdust
            yield words[1], *span(line, words[2], words[3])
        elif are_whole(words, 1):
            yield words[0], *span(line, words[1], words[2])
        else:
            raise line.error("this is not a row of BED, GFF, RepeatMasker's .out or UCSC's rmsk.txt; give one of those")


@dataclass(frozen=True)
class Repeats:
    """Starts in order, each with the furthest end so far, in a scratch file."""

    scratch: Path
    places: dict[str, tuple[str, int, int]]  # by chromosome key: its name and its rows
    chromosomes: Chromosomes

    @classmethod
    def unpack(cls, path: Path, scratch: Path, chromosomes: Chromosomes) -> Self:
        found: dict[str, array[int]] = defaultdict(lambda: array("q"))
        for name, start, end in read_repeats(path):
            found[name].extend((start, end))
        chromosomes.require_distinct(found, path)
        by_key: dict[str, tuple[str, array[int]]] = {}
        for name, values in found.items():
            by_key.setdefault(chromosomes.key(name), (name, array("q")))[1].extend(values)
        places, tables, n_rows = {}, [np.zeros((1, 2), np.int64)], 1
        for key, (name, values) in by_key.items():
            table = np.array(values).reshape(-1, 2)
            table = table[table[:, 0].argsort()]
            tables.append(np.maximum.accumulate(table))
            places[key], n_rows = (name, n_rows, n_rows + len(table)), n_rows + len(table)
        np.save(scratch, np.concatenate(tables).T.copy())
        return cls(scratch, places, chromosomes)

    def mark(self, region: Region) -> Region:
        """Lower case just where the file has a repeat. A region without coordinates goes by its own name."""
        locus, columns = region.locus, np.flatnonzero(is_base(region.reference))
        reference = region.reference.copy()
        reference[columns] &= 0xDF
        if place := self.places.get(self.chromosomes.key(locus.chromosome or region.name)):
            starts, ends = np.load(self.scratch, mmap_mode="r")[:, place[1] : place[2]]
            positions = (max(locus.start, 0) + np.arange(len(columns)))[:: locus.strand]
            if locus.circumference:
                positions = positions % locus.circumference
            before = np.searchsorted(starts, positions, side="right") - 1
            reference[columns[(before >= 0) & (ends[before] > positions)]] |= 0x20
        return replace(region, reference=reference)
