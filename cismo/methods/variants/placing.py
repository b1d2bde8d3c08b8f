"""Finding each allele's regions, and checking its reference letters against their DNA."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice

import numpy as np

from cismo.engine.dna import Array, Sequences, decode, encode, offsets_of, reverse_complement
from cismo.engine.variants.changes import FLANK
from cismo.engine.variants.edits import FITS, MISMATCH, OUTSIDE, UNKNOWN_DNA, Edits, fit_alleles
from cismo.errors import CismoError, examples
from cismo.io.genome.features import Chromosomes, mismatch
from cismo.io.genome.whole import WholeGenome
from cismo.io.source import MemorySource, Source
from cismo.io.table_file import TableFile, as_lines
from cismo.io.tsv import as_text, needs_quotes, text_column
from cismo.io.variants import Allele, VariantReader, assembly_with

log = logging.getLogger(__name__)
AT_ONCE = 8192  # alleles
MISMATCH_SHARE = 0.2  # with the wrong assembly it is about 0.75, and with the right one nearly 0
_CHROMOSOME_SHIFT = 42  # above any position that a reader gives
_COUNTED_AS = {OUTSIDE: "outside", UNKNOWN_DNA: "unknown_letters", FITS: "scored", MISMATCH: "mismatched"}


@dataclass(frozen=True)
class Placed:
    """An edit for each allele and region, in the order of the file."""

    alleles: list[Allele]
    allele: Array  # of each edit
    rows: Array  # in the source, of each sequence of `dna`
    dna: Sequences  # whole regions, or stretches of a genome; with repeats marked
    firsts: Array  # where each of those begins in its region
    edits: Edits


def name_of(allele: Allele) -> str:
    chromosome, position, id, ref, alt = allele
    return id or f"{chromosome}:{position}:{ref or '-'}:{alt or '-'}"


class Placer:
    def __init__(self, source: Source, rows: Array, chromosomes: Chromosomes, reader: VariantReader) -> None:
        """A region whose place is not known is a chromosome by itself."""
        self._source, self._reader, self._counts, regions = source, reader, reader.counts, source.regions
        self.mismatches = TableFile(b"variant\tchromosome\tposition\tref\talt\tregion\tdna\n")
        self._hints, self._strangers = Counter[str](), list[str]()
        self._has_places = regions.position >= 0
        self._names = np.where(self._has_places, regions.chromosome, regions.name).tolist()
        self._example = self._example_past_end = ""
        distinct = dict(zip(self._names, np.where(self._has_places, 0, regions.length).tolist(), strict=True))
        self._ends = list(distinct.items())  # a store does not know where its chromosomes end, and has 0
        self._chromosomes = chromosomes.keeping_apart(distinct)
        self._numbers = {self._chromosomes.key(name): number for number, name in enumerate(distinct)}
        self._spelt = {name: number for number, name in enumerate(distinct)}  # -1 for a chromosome without regions
        starts = np.array([self._spelt[name] for name in self._names])[rows] << _CHROMOSOME_SHIFT
        starts += np.maximum(regions.position[rows], 0)
        circle = regions.circumference[rows]
        wraps = (circle > 0) & (regions.position[rows] + regions.length[rows] > circle)
        rows, starts = np.append(rows, rows[wraps]), np.append(starts, (starts - circle)[wraps])
        order = np.argsort(starts, kind="stable")
        self._rows, self._starts = rows[order], starts[order]
        self._stops = self._starts + regions.length[self._rows]
        self._furthest = np.maximum.accumulate(self._stops)

    def batches(self) -> Iterator[Placed]:
        """Raises once it is clear that the variants are not of this DNA."""
        inside = chain.from_iterable(map(self._inside, _batched(self._reader.alleles())))
        for placed in map(self._place, _batched(inside)):
            if self._counts["scored"] + self._counts["mismatched"] >= AT_ONCE:
                self._require_agreement()
            if len(placed.edits):
                yield placed
        self._require_agreement()
        self._report()

    def _overlaps(self, alleles: Sequence[Allele]) -> tuple[Array, Array, Array]:
        """For each allele and region that overlap: their numbers, and where the allele begins on the plus strand."""
        names, positions, _, refs, _ = zip(*alleles, strict=True)
        for name in dict.fromkeys(names):
            if name not in self._spelt:
                self._spelt[name] = self._numbers.get(self._chromosomes.key(name), -1)
                self._strangers += [name] * (self._spelt[name] < 0)
        numbers, lengths = np.array(list(map(self._spelt.__getitem__, names))), np.array(list(map(len, refs)))
        starts = (numbers << _CHROMOSOME_SHIFT) + np.array(positions) - 1
        first = np.searchsorted(self._furthest, starts, side="right")
        n_near = np.maximum(np.searchsorted(self._starts, starts + np.maximum(lengths, 1)) - first, 0)
        allele = np.repeat(np.arange(len(starts)), n_near)
        near = np.arange(len(allele)) + np.repeat(first - offsets_of(n_near)[:-1], n_near)
        allele, near = allele[overlaps := self._stops[near] > starts[allele]], near[overlaps]
        return allele, self._rows[near], starts[allele] - self._starts[near] + (lengths[allele] == 0)

    def _inside(self, alleles: list[Allele]) -> list[Allele]:
        is_inside = np.bincount(self._overlaps(alleles)[0], minlength=len(alleles)) > 0
        for chromosome, position, _, _, _ in compress(alleles, (~is_inside).tolist()):
            if (number := self._spelt[chromosome]) < 0:
                self._counts["unknown_chromosome"] += 1
            elif 0 < self._ends[number][1] < position:
                self._counts["past_end"] += 1
                self._example_past_end = self._example_past_end or (
                    "{}:{} is past the end of {} ({:,} bases)".format(chromosome, position, *self._ends[number])
                )
            else:
                self._counts["outside"] += 1
        return list(compress(alleles, is_inside.tolist()))

    def _place(self, alleles: list[Allele]) -> Placed:
        source, (allele, rows, places) = self._source, self._overlaps(alleles)
        refs, alts = (_encoded([alleles[number][column] for number in allele.tolist()]) for column in (3, 4))
        if isinstance(source, WholeGenome):
            sequence, firsts = np.arange(len(rows)), np.maximum(places - FLANK, 0)
            dna = source.stretches(rows, firsts, np.minimum(places + refs.lengths + FLANK, source.regions.length[rows]))
        else:
            rows, sequence = np.unique(rows, return_inverse=True)
            tracks, firsts = source.tracks(rows, conservation=False), np.zeros(len(rows), np.int64)
            dna = Sequences(tracks.bases, tracks.offsets)
        places, is_reverse = places - firsts[sequence], source.regions.strand[rows[sequence]] < 0
        fits, edits = fit_alleles(dna, sequence, is_reverse, places, refs, alts)
        verdicts = np.zeros(len(alleles), np.int64)
        np.maximum.at(verdicts, allele, fits)
        self._counts.update({name: int(np.count_nonzero(verdicts == fit)) for fit, name in _COUNTED_AS.items()})
        wrong = np.flatnonzero(fits == MISMATCH)
        self._note_mismatches(
            (alleles[allele[at]], rows[sequence[at]], _plus_strand(dna[sequence[at]], is_reverse[at], places[at]))
            for at in wrong[np.unique(allele[wrong], return_index=True)[1]].tolist()
        )
        kept = np.flatnonzero((fits == FITS) & (verdicts[allele] == FITS))
        return Placed(alleles, allele[kept], rows, dna, firsts, edits.take(kept))

    def _note_mismatches(self, mismatches: Iterable[tuple[Allele, int, Array]]) -> None:
        """Each comes with its region, and the DNA from its position on."""
        rows = []
        for allele, row, codes in mismatches:
            chromosome, position, _, ref, alt = allele
            found = decode(codes[: max(len(ref), len(alt)) + 1])
            self._hints["the DNA has their alt allele, so ref and alt may be swapped"] += found.startswith(alt or "-")
            self._hints["they fit one base further on, so their positions may count from 0"] += found.startswith(ref, 1)
            self._hints["they fit the other strand"] += found.startswith(reverse_complement(ref))
            region = self._source.regions.name[row]
            rows.append((name_of(allele), chromosome, str(position), ref, alt or "-", region, found[: len(ref)]))
        if rows:
            columns = {str(n): text_column(list(map(as_text, own))) for n, own in enumerate(zip(*rows, strict=True))}
            self.mismatches.append(as_lines(columns, needs_quotes(chain(*rows))))
            self._example = f"at {chromosome}:{position} it has {ref[:20]}, and the DNA {found[: len(ref)][:20]}"

    @property
    def _n_wrong(self) -> int:
        return self._counts["mismatched"] + self._counts["past_end"]

    def _require_agreement(self) -> None:
        """However short the list is: of another assembly, the alleles that fit do so by chance."""
        if self._n_wrong > MISMATCH_SHARE * (self._n_wrong + self._counts["scored"]):
            raise CismoError(self._disagreement())

    def _disagreement(self) -> str:
        """With an example and the likely cause."""
        text = (
            f"{self._reader.origin} disagrees with {self._source.path} in {self._n_wrong:,} of the "
            f"{self._n_wrong + self._counts['scored']:,} alleles checked: {self._example_past_end or self._example}."
        )
        for hint, n_explained in self._hints.most_common(1):
            if n_explained > (1 - MISMATCH_SHARE) * self._n_wrong:
                return (
                    f"{text} But {hint}. Give ref as the genome has it on the plus strand, with positions from 1; if "
                    "that is so, the variants are of another assembly."
                )
        if self._counts["past_end"] and not isinstance(self._source, WholeGenome):
            text += " Each record counts as a chromosome, so positions count from its first base."
        theirs, own = self._reader.assembly, assembly_with(self._ends)
        named = [f"their header says {theirs}"] * bool(theirs) + [f"this genome is {own}"] * bool(own)
        return (
            f"{text} Unless those are mistyped, the variants are of another assembly "
            f"({', and '.join(named) or 'hg19 for hg38, say'}); use the DNA of theirs, or lift them over."
        )

    def _report(self) -> None:
        counts, origin, source = +self._counts, self._reader.origin, self._source
        if not counts:
            raise CismoError(f"{origin} lists no variants.")
        if counts["unknown_chromosome"] and not counts.keys() & _COUNTED_AS.values():
            fix = ""
            if not (self._has_places.any() or isinstance(source, WholeGenome)):
                what = "The records of a FASTA file" if isinstance(source, MemorySource) else "Regions without places"
                fix = f". {what} count as chromosomes: give the genome, or a store that was built with --genome"
            raise mismatch(origin, self._strangers, source.path, self._names, fix)
        if counts["unknown_chromosome"]:
            message = "%s has no DNA of %s, where %d alleles lie. If it has other names for them, add --chrom-aliases."
            log.info(message, source.path, examples(self._strangers), counts["unknown_chromosome"])
        if self._n_wrong:
            listed = " mismatches.tsv lists those with other letters than the DNA." * bool(counts["mismatched"])
            log.warning("%s%s", self._disagreement(), listed)


def _batched(alleles: Iterator[Allele]) -> Iterator[list[Allele]]:
    while batch := list(islice(alleles, AT_ONCE)):
        yield batch


def _encoded(texts: Sequence[str]) -> Sequences:
    return Sequences(encode("".join(texts)), offsets_of(map(len, texts)))


def _plus_strand(codes: Array, is_reverse: bool, place: int) -> Array:
    """Of a region, from that place on, with N for what lies before it."""
    if is_reverse:
        codes = codes[::-1] ^ np.uint8(3) * (codes[::-1] & 4 == 0)
    return codes[place:] if place >= 0 else np.append(encode("N" * -place), codes)
