"""sites.tsv and sites.bed, and the regions that the sites lie in."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Sites
from cismo.io.lines import Chosen, Column, Words, values_of, write_lines
from cismo.io.places import place_of
from cismo.io.region_table import OPTIONAL, TEXT, Anchors, RegionTable, anchors_of
from cismo.io.tsv import CELLS_PER_WRITE, Table, as_text, needs_quotes, read_table

SITE_COLUMNS = ("motif", "region", "start", "end", "strand", "sequence", "score", "gene")
_STRANDS = Words(["+", "-"])
LONGEST_REGION = 10_000  # a longer record is no promoter or peak
_ON_MINUS = re.compile(r"-\)?(#\d+)?$")
_PLACE, _MOTIF, _STRAND = 26, 11, 10  # the lowest bit of each in a site of `_Bed`


@dataclass(frozen=True)
class ResultRegions:
    """The regions of an analysis, as columns. A site's `sequence` is a row of these."""

    name: Array
    gene: Array
    length: Array
    chromosome: Array
    position: Array  # the lowest genome coordinate; -1 if unknown
    strand: Array  # 1 or -1
    circumference: Array  # the length of a circular chromosome, else 0
    gene_distance: Array  # from the start of a peak's nearest gene to its summit, else NaN
    gene_start: Array  # the anchor of each, if they are promoters
    conservation: Array | None = None  # uint8 for each base, end to end, if there is an alignment; it is not saved
    summit: Array | None = None  # the anchor of each, if they are peaks

    @classmethod
    def of(cls, regions: RegionTable, rows: Array, conservation: Array | None) -> Self:
        columns = {own.name: getattr(regions, own.name)[rows] for own in fields(cls) if hasattr(regions, own.name)}
        if (regions.position < 0).all():
            columns |= _places_in_fasta(regions, rows)
        kind, bases = anchors_of(regions, rows)
        gene_start, summit = anchors_of(regions, rows, "promoters").bases, bases if kind == "summit" else None
        return cls(**columns, gene_start=gene_start, conservation=conservation, summit=summit)

    @classmethod
    def from_table(cls, table: Table) -> Self:
        name, gene, chromosome = (np.array(table[column], TEXT) for column in ("region", "gene", "chromosome"))
        strand = np.where(np.array(table["strand"]) == "-", -1, 1)
        length, position = np.array(table["length"]), np.array(table["start"])
        circumference, gene_distance = (
            np.full(len(name), table.get(column, OPTIONAL[column])) for column in ("circumference", "gene_distance")
        )
        summit = np.array(table["summit"]) if "summit" in table else None
        gene_start = np.array(table.get("gene_start", length))
        columns = name, gene, length, chromosome, position, strand, circumference, gene_distance, gene_start
        return cls(*columns, summit=summit)

    def table(self) -> Table:
        named = {"region": self.name, "gene": self.gene, "length": self.length, "chromosome": self.chromosome}
        placed: dict[str, Any] = named | {"start": self.position, "strand": np.where(self.strand < 0, "-", "+")}
        if self.summit is not None:
            placed["summit"] = self.summit
        elif (self.gene_start != self.length).any():
            placed["gene_start"] = self.gene_start
        if self.has_nearest_genes:
            placed["gene_distance"] = [None if np.isnan(bp) else int(bp) for bp in self.gene_distance]
        return placed | {"circumference": self.circumference} if self.circumference.any() else placed

    def __len__(self) -> int:
        return len(self.name)

    @property
    def has_nearest_genes(self) -> bool:
        return not np.isnan(self.gene_distance).all()

    def genes_with(self, sites: Sites) -> list[str]:
        """Each once, though several peaks may lie near it."""
        return list(dict.fromkeys(self.gene[np.unique(sites.sequence)].tolist()))

    @property
    def anchors(self) -> Anchors:
        return Anchors("start", self.gene_start) if self.summit is None else Anchors("summit", self.summit)

    @property
    def anchor_name(self) -> str:
        if self.summit is None:
            return "the gene's start"
        return "the peak's centre" if (self.summit == self.length // 2).all() else "the peak's summit"

    @cached_property
    def offsets(self) -> Array:
        """Where each region begins, end to end."""
        return np.concatenate([[0], self.length.cumsum()])


def _places_in_fasta(regions: RegionTable, rows: Array) -> dict[str, Array]:
    """Records may be named by their places, as bedtools and samtools name them, or be a genome's chromosomes."""
    names, lengths = regions.name[rows].tolist(), regions.length[rows]
    places = list(filter(None, map(place_of, names))) if all(":" in name for name in names) else []
    if places and len(places) == len(names):
        chromosomes, starts, ends = zip(*places, strict=True)
        positions = np.array(ends) - lengths
        # The length shows whether a start counts from 0 or from 1, and that the record is still that very interval.
        if np.isin(starts - positions, (0, 1)).all():
            strands = [-1 if _ON_MINUS.search(name) else 1 for name in names]
            return {"chromosome": np.array(chromosomes, TEXT), "position": positions, "strand": np.array(strands)}
    if regions.length.max() > LONGEST_REGION or re.fullmatch(r"[Cc]hr[0-9A-Z]+", regions.name[0]):
        return {"chromosome": regions.name[rows], "position": np.zeros(len(rows), int)}
    return {}


@dataclass(frozen=True)
class SiteGroup:
    """The sites of one matrix."""

    motif: str
    name: str  # of its factor; it may be empty
    width: int
    sites: Sites
    letters: Array  # bytes for each site, read along its strand
    extra: Mapping[str, Array] = field(default_factory=dict)  # further columns, of numbers or of bytes


def site_frame(groups: Iterable[SiteGroup], regions: ResultRegions, columns: Sequence[str]) -> Any:
    """sites.tsv as a DataFrame."""
    import pandas as pd

    labels = _Labels(regions, guarded=False)
    if not (tables := [_within_regions(group, labels) for group in groups]):
        return pd.DataFrame(columns=list(columns))
    joined = {name: np.concatenate([values_of(table.pop(name)) for table in tables]) for name in columns}
    return pd.DataFrame(joined, copy=False)


def write_sites(
    folder: Path, groups: Iterable[SiteGroup], regions: ResultRegions, columns: Sequence[str], weak: Container[str]
) -> None:
    """sites.tsv; and, if the regions have genome coordinates, sites.bed, which leaves out the `weak` motifs."""
    labels, bed = _Labels(regions, guarded=True), _Bed(regions) if (regions.position >= 0).any() else None
    with (folder / "sites.tsv").open("wb") as tsv:
        tsv.write("\t".join(columns).encode() + b"\n")
        for group in groups:
            quoted = labels.need_quotes or needs_quotes([group.motif, group.name])
            table = _within_regions(group, labels)
            write_lines(tsv, [table[name] for name in columns], quoted)
            if bed and group.motif not in weak:
                bed.add(group)
    if bed:
        bed.write(folder / "sites.bed")


def read_site_groups(path: Path, regions: ResultRegions, text_columns: Iterable[str]) -> Iterator[SiteGroup]:
    """What `write_sites` wrote."""
    import pandas as pd

    sites = pd.DataFrame(read_table(path, text_columns))
    for motif, own in sites.groupby("motif", sort=False):
        where = pd.Index(regions.name.tolist()).get_indexer(own["region"]), own["start"].to_numpy()
        extra = {
            name: own[name].to_numpy("S" if name in text_columns else None)
            for name in own.columns.difference([*SITE_COLUMNS, "name"])
        }
        name, letters = own["name"].iloc[0] if "name" in own else "", own["sequence"].to_numpy("S")
        found = Sites(*where, (own["strand"] == "-").to_numpy(), own["score"].to_numpy(float))
        yield SiteGroup(motif, name, letters.itemsize, found, letters, extra)


class _Labels:
    """The regions' names, made ready once for all groups. A file's are `guarded` against spreadsheets."""

    def __init__(self, regions: ResultRegions, guarded: bool) -> None:
        self.guarded = guarded
        columns = [column.tolist() for column in (regions.name, regions.gene)]
        self.name, self.gene = map(self.of, columns)
        self.need_quotes = any(map(needs_quotes, columns))

    def of(self, texts: Sequence[str]) -> Words:
        return Words(list(map(as_text, texts)) if self.guarded else texts)


def _within_regions(group: SiteGroup, labels: _Labels) -> dict[str, Column]:
    sites, the_first = group.sites, np.zeros(len(group.sites), np.int64)
    return {
        "motif": Chosen(labels.of([group.motif]), the_first),
        "name": Chosen(labels.of([group.name]), the_first),
        "region": Chosen(labels.name, sites.sequence),
        "gene": Chosen(labels.gene, sites.sequence),
        "start": sites.start,
        "end": sites.start + group.width,
        "strand": Chosen(_STRANDS, sites.reverse.astype(np.int64)),
        "sequence": group.letters,
        "score": sites.score.astype(float),
        **group.extra,
    }


class _Bed:
    """The sites in genome coordinates, sorted as bedtools and tabix want them.

    A scan may have hundreds of millions, so each is held as one number, which sorts as its line does. From the highest
    bits down: its place along all chromosomes, its motif, its strand, and what its score lacks of 1000.
    """

    def __init__(self, regions: ResultRegions) -> None:
        self._regions, self._keys = regions, [np.empty(0, np.int64)]
        self._names: list[str] = []
        self._widths: list[int] = []
        chromosomes, chromosome_of = np.unique(regions.chromosome, return_inverse=True)
        self._chromosomes = Words(list(map(_bed_field, chromosomes.tolist())))
        lengths = np.zeros(len(chromosomes), np.int64)
        np.maximum.at(lengths, chromosome_of, regions.position + regions.length)
        self._offsets = lengths.cumsum() - lengths
        self._offset_of = self._offsets[chromosome_of]

    def add(self, group: SiteGroup) -> None:
        regions = self._regions
        sites = group.sites.take(regions.position[group.sites.sequence] >= 0)
        rows, is_flipped = sites.sequence, regions.strand[sites.sequence] < 0
        start = np.where(is_flipped, regions.length[rows] - sites.start - group.width, sites.start)
        start = start + regions.position[rows]
        if (circumference := regions.circumference[rows]).any():
            start = np.where(circumference > 0, start % np.maximum(circumference, 1), start)
        per_mille = np.where(sites.score <= 1, 1000, 10) * sites.score  # a score above 1 is a percentage
        lack = 1000 - np.clip(np.rint(per_mille), 0, 1000).astype(np.int64)
        place, motif = self._offset_of[rows] + start, len(self._names)
        self._keys.append(place << _PLACE | motif << _MOTIF | (sites.reverse != is_flipped) << _STRAND | lack)
        self._names.append(_bed_field(group.name or group.motif))
        self._widths.append(group.width)

    def write(self, path: Path) -> None:
        """A site that several regions share has one line, with its best score."""
        keys, self._keys = np.concatenate(self._keys), []
        keys.sort()
        with path.open("wb") as file:
            for at in range(0, len(keys), CELLS_PER_WRITE):
                own = keys[at : at + CELLS_PER_WRITE]
                is_new = np.diff(own >> _STRAND, prepend=keys[at - 1] >> _STRAND if at else -1) > 0
                write_lines(file, self._columns(own[is_new]))

    def _columns(self, keys: Array) -> list[Column]:
        place, motif = keys >> _PLACE, (keys & (1 << _PLACE) - 1) >> _MOTIF
        chromosome = self._offsets.searchsorted(place, "right") - 1
        start = place - self._offsets[chromosome]
        end, score = start + np.array(self._widths)[motif], 1000 - (keys & (1 << _STRAND) - 1)
        name, strand = Chosen(Words(self._names), motif), Chosen(_STRANDS, keys >> _STRAND & 1)
        return [Chosen(self._chromosomes, chromosome), start, end, name, score, strand]


def _bed_field(text: str) -> str:
    """BED has no quoting, and some of its readers split at spaces."""
    return as_text(re.sub(r'[\s"]+', "_", text))
