"""A genome and its repeats, which any task can read at any place."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec import structs

from cismo.engine.dna import Array
from cismo.engine.masking import is_base
from cismo.errors import CismoError
from cismo.io.fasta import read_records
from cismo.io.files import open_input, require_file
from cismo.io.genome.features import Chromosomes, Feature, are_whole, has_bin, is_gff, lines_of, span
from cismo.io.genome.twobit import BYTE_ORDERS, PackedSequence, read_index
from cismo.io.region import Region

# As NCBI's submissions, Unicycler, Flye and Canu mark it in a FASTA header.
_CIRCULAR = re.compile(r"topology=circular|circular=(true|yes|y)\b", re.IGNORECASE)
_COMPLEMENTS = np.arange(256, dtype=np.uint8)
_COMPLEMENTS[list(b"ACGTURYKMBDHVacgturykmbdhv")] = list(b"TGCAAYRMKVHDBtgcaayrmkvhdb")
_HEADINGS = ("SW", "score", "bit", "...", "swScore", "genoName")  # the first words of lines that hold no repeat


def other_strand(letters: Array) -> Array:
    return _COMPLEMENTS.take(letters[..., ::-1])


@dataclass(frozen=True)
class _PlainSequence:
    offset: int
    length: int

    def letters(self, file: Array, start: int, end: int) -> Array:
        return file[self.offset + start : self.offset + end]


@dataclass(frozen=True)
class Genome:
    """A 2bit file is read where it lies. The letters of a FASTA file lie end to end in a scratch file."""

    path: Path
    chromosomes: Chromosomes
    places: dict[str, tuple[str, _PlainSequence | PackedSequence]]  # by chromosome key, with its name
    circular: set[str]  # chromosome keys

    @classmethod
    def open(cls, path: Path, scratch: Path, chromosomes: Chromosomes, report: Callable[[float], None]) -> Self:
        sequences: list[tuple[str, _PlainSequence | PackedSequence]] = []
        circular = []
        with require_file(path).open("rb") as file:
            is_packed = file.read(4) in BYTE_ORDERS
        if is_packed:
            sequences += read_index(path)
        else:
            with open_input(path) as reader, scratch.open("wb") as file:
                for words, letters in read_records(reader):
                    sequences.append((name := "".join(words[:1]), _PlainSequence(file.tell(), file.write(letters))))
                    if _CIRCULAR.search(" ".join(words[1:])):
                        circular.append(name)
                    report(reader.fraction_read)
        names = Counter(name for name, _ in sequences)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise CismoError(f"{path} has two sequences for one chromosome, {repeated[0]}; rename one.")
        chromosomes.require_distinct(names, path)
        chromosomes = chromosomes.keeping_apart(names)
        places = {chromosomes.key(name): (name, sequence) for name, sequence in sequences}
        return cls(path.absolute() if is_packed else scratch, chromosomes, places, set(map(chromosomes.key, circular)))

    def on_circles(self, features: list[Feature]) -> list[Feature]:
        """With the circumference of each chromosome that the genome alone marks as circular."""
        if not self.circular:
            return features
        return [
            structs.replace(feature, circumference=feature.circumference or self.places[key][1].length)
            if (key := self.chromosomes.key(feature.chromosome)) in self.circular
            else feature
            for feature in features
        ]

    @property
    def lengths(self) -> dict[str, tuple[str, int]]:
        return {key: (name, sequence.length) for key, (name, sequence) in self.places.items()}

    def fetch(self, key: str, start: int = 0, end: int | None = None) -> Array:
        """In ASCII, and no further than the chromosome goes."""
        sequence = self.places[key][1]
        start, end, _ = slice(start, end).indices(sequence.length)
        return sequence.letters(self._file, start, end) if start < end else np.zeros(0, np.uint8)

    @cached_property
    def _file(self) -> Array:
        return np.asarray(np.memmap(self.path, np.uint8, "c"))

    def __reduce__(self) -> tuple[Any, ...]:
        """A task maps the file for itself."""
        return Genome, (self.path, self.chromosomes, self.places, self.circular)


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
        by_key: dict[str, array[int]] = defaultdict(lambda: array("q"))
        names: dict[str, str] = {}  # with their keys
        for name, start, end in read_repeats(path):
            by_key[names.get(name) or names.setdefault(name, chromosomes.key(name))].extend((start, end))
        chromosomes.require_distinct(names, path)
        places, tables, n_rows = {}, [np.zeros((1, 2), np.int64)], 1
        for key, name in {key: name for name, key in names.items()}.items():
            table = np.array(by_key[key]).reshape(-1, 2)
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
