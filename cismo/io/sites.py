"""sites.tsv and sites.bed, and the regions that the sites lie in."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Sites
from cismo.io.region_table import TEXT, Anchors, RegionTable, anchors_of
from cismo.io.tsv import Table, append_rows, arrow_column, as_text, needs_quotes, read_table, text_column

SITE_COLUMNS = ("motif", "region", "start", "end", "strand", "sequence", "score", "gene")
_BED_COLUMNS = ("chromosome", "start", "end", "name", "score", "strand")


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
    gene_start: Array  # the anchor of each, if they are promoters
    conservation: Array | None = None  # uint8 for each base, end to end, if there is an alignment; it is not saved
    summit: Array | None = None  # the anchor of each, if they are peaks

    @classmethod
    def of(cls, regions: RegionTable, rows: Array, conservation: Array | None) -> Self:
        columns = regions.name, regions.gene, regions.length, regions.chromosome, regions.position, regions.strand
        kind, bases = anchors_of(regions, rows)
        chosen = (column[rows] for column in (*columns, regions.circumference))
        gene_start, summit = anchors_of(regions, rows, "promoters").bases, bases if kind == "summit" else None
        return cls(*chosen, gene_start=gene_start, conservation=conservation, summit=summit)  # type: ignore[misc]

    @classmethod
    def from_table(cls, table: Table) -> Self:
        name, gene, chromosome = (np.array(table[column], TEXT) for column in ("region", "gene", "chromosome"))
        strand = np.where(np.array(table["strand"]) == "-", -1, 1)
        circumference = np.array(table.get("circumference", [0] * len(name)))
        length, position = np.array(table["length"]), np.array(table["start"])
        summit = np.array(table["summit"]) if "summit" in table else None
        gene_start = np.array(table.get("gene_start", length))
        return cls(name, gene, length, chromosome, position, strand, circumference, gene_start, summit=summit)

    def table(self) -> Table:
        named = {"region": self.name, "gene": self.gene, "length": self.length, "chromosome": self.chromosome}
        placed = named | {"start": self.position, "strand": np.where(self.strand < 0, "-", "+")}
        if self.summit is not None:
            placed["summit"] = self.summit
        elif (self.gene_start != self.length).any():
            placed["gene_start"] = self.gene_start
        return placed | {"circumference": self.circumference} if self.circumference.any() else placed

    def __len__(self) -> int:
        return len(self.name)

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
    import pyarrow as pa

    labels = _Labels(regions, guarded=False)
    tables = [pa.table(_within_regions(group, labels)).select(columns) for group in groups]
    return pa.concat_tables(tables).to_pandas() if tables else pd.DataFrame(columns=list(columns))


def write_sites(folder: Path, groups: Iterable[SiteGroup], regions: ResultRegions, columns: Sequence[str]) -> None:
    """sites.tsv, and sites.bed if the regions have genome coordinates."""
    labels = _Labels(regions, guarded=True)
    with ExitStack() as stack:
        tsv = stack.enter_context((folder / "sites.tsv").open("wb"))
        bed = stack.enter_context((folder / "sites.bed").open("wb")) if (regions.position >= 0).any() else None
        tsv.write("\t".join(columns).encode() + b"\n")
        for group in groups:
            quoted = labels.need_quotes or needs_quotes([group.motif, group.name])
            append_rows(tsv, _within_regions(group, labels), columns, quoted)
            if bed:
                append_rows(bed, _in_genome(group, regions, labels), _BED_COLUMNS, quoted)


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
    """The regions' names in Arrow's form, made once for all groups. A file's are `guarded` against spreadsheets."""

    def __init__(self, regions: ResultRegions, guarded: bool) -> None:
        self.guarded = guarded
        columns = [column.tolist() for column in (regions.name, regions.gene, regions.chromosome)]
        self.name, self.gene, self.chromosome = map(self.of, columns)
        self.need_quotes = any(map(needs_quotes, columns))

    def of(self, texts: Sequence[str]) -> Any:
        return text_column(list(map(as_text, texts)) if self.guarded else texts)

    def repeated(self, text: str, count: int) -> Any:
        return self.of([text]).take(arrow_column(np.zeros(count, np.int8)))


def _within_regions(group: SiteGroup, labels: _Labels) -> dict[str, Any]:
    sites, rows = group.sites, arrow_column(group.sites.sequence)
    return {
        "motif": labels.repeated(group.motif, len(sites)),
        "name": labels.repeated(group.name, len(sites)),
        "region": labels.name.take(rows),
        "gene": labels.gene.take(rows),
        "start": arrow_column(sites.start),
        "end": arrow_column(sites.start + group.width),
        "strand": _strands(sites.reverse),
        "sequence": arrow_column(group.letters),
        "score": arrow_column(sites.score.astype(float)),
        **{name: arrow_column(column) for name, column in group.extra.items()},
    }


def _in_genome(group: SiteGroup, regions: ResultRegions, labels: _Labels) -> dict[str, Any]:
    sites = group.sites.take(regions.position[group.sites.sequence] >= 0)
    rows, is_flipped = sites.sequence, regions.strand[sites.sequence] < 0
    start = regions.position[rows] + np.where(is_flipped, regions.length[rows] - sites.start - group.width, sites.start)
    if (circumference := regions.circumference[rows]).any():
        start = np.where(circumference > 0, start % np.maximum(circumference, 1), start)
    per_mille = np.where(sites.score <= 1, 1000, 10) * sites.score  # a score above 1 is a percentage
    return {
        "chromosome": labels.chromosome.take(arrow_column(rows)),
        "start": arrow_column(start),
        "end": arrow_column(start + group.width),
        "name": labels.repeated(re.sub(r"\s+", "_", group.name or group.motif), len(sites)),
        "score": arrow_column(np.clip(np.rint(per_mille), 0, 1000).astype(np.int64)),
        "strand": _strands(sites.reverse != is_flipped),
    }


def _strands(is_reverse: Array) -> Any:
    return arrow_column(np.where(is_reverse, b"-", b"+"))
