"""A genome and its repeats, which any task can read at any place."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from msgspec import structs

from cismo.engine.dna import Array
from cismo.engine.masking import is_base
from cismo.errors import CismoError
from cismo.io.fasta import read_records
from cismo.io.files import open_input, require_file
from cismo.io.genome.features import Chromosomes, Feature, are_whole, has_bin, is_gff, lines_of, span
from cismo.io.region import Region

_TWO_BIT = (b"\x1a\x41\x27\x43", b"\x43\x27\x41\x1a")
# As NCBI's submissions, Unicycler, Flye and Canu mark it in a FASTA header.
_CIRCULAR = re.compile(r"topology=circular|circular=(true|yes|y)\b", re.IGNORECASE)
_COMPLEMENTS = np.arange(256, dtype=np.uint8)
_COMPLEMENTS[list(b"ACGTURYKMBDHVacgturykmbdhv")] = list(b"TGCAAYRMKVHDBtgcaayrmkvhdb")
_HEADINGS = ("SW", "score", "bit", "...", "swScore", "genoName")  # the first words of lines that hold no repeat


def other_strand(letters: Array) -> Array:
    return _COMPLEMENTS[letters[..., ::-1]]


@dataclass(frozen=True)
class Genome:
    """The letters lie end to end in a scratch file."""

    scratch: Path
    places: dict[str, tuple[str, int, int]]  # by chromosome key: its name, offset and length
    circular: set[str]  # chromosome keys

    @classmethod
    def unpack(cls, path: Path, scratch: Path, chromosomes: Chromosomes, report: Callable[[float], None]) -> Self:
        places: dict[str, tuple[str, int, int]] = {}
        circular = set()
        with scratch.open("wb") as file:
            for name, description, letters in _sequences(path, report):
                if (key := chromosomes.key(name)) in places:
                    raise CismoError(
                        f"{path} has two sequences for one chromosome, {places[key][0]} and {name}; rename one."
                    )
                places[key] = name, file.tell(), len(letters)
                file.write(letters)
                if _CIRCULAR.search(description):
                    circular.add(key)
        return cls(scratch, places, circular)

    def on_circles(self, features: list[Feature], chromosomes: Chromosomes) -> list[Feature]:
        """With the circumference of each chromosome that the genome alone marks as circular."""
        if not self.circular:
            return features
        return [
            structs.replace(feature, circumference=feature.circumference or self.places[key][2])
            if (key := chromosomes.key(feature.chromosome)) in self.circular
            else feature
            for feature in features
        ]

    @property
    def lengths(self) -> dict[str, tuple[str, int]]:
        return {key: (name, length) for key, (name, _, length) in self.places.items()}

    def letters(self, key: str) -> Array:
        """A whole chromosome, mapped and not read."""
        _, offset, length = self.places[key]
        return np.asarray(np.memmap(self.scratch, np.uint8, "c")[offset : offset + length])

    def fetch(self, key: str, start: int, end: int) -> Array:
        _, offset, length = self.places[key]
        with self.scratch.open("rb") as file:
            file.seek(offset + start)
            return np.frombuffer(file.read(max(0, min(end, length) - start)), np.uint8)


def _sequences(path: Path, report: Callable[[float], None]) -> Iterator[tuple[str, str, bytes]]:
    """The name, the description and the letters of each."""
    with require_file(path).open("rb") as file:
        if file.read(4) in _TWO_BIT:
            from bx.seq.twobit import TwoBitFile

            file.seek(0)
            try:
                packed = TwoBitFile(file)
                for done, name in enumerate(packed, 1):
                    sequence = packed[name]
                    if sequence.sequence_offset + sequence.size // 4 > path.stat().st_size:
                        raise EOFError
                    yield name, "", sequence[:].encode() if sequence.size else b""
                    report(done / len(packed))
            except Exception as error:  # the library raises whatever its parsing meets
                raise CismoError(f"{path} is a truncated or damaged 2bit file; download it again.") from error
            return
    with open_input(path) as reader:
        for words, letters in read_records(reader):
            yield "".join(words[:1]), " ".join(words[1:]), letters
            report(reader.fraction_read)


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
