"""The table of a store's regions, and what their positions count from."""

import logging
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain, compress
from typing import Annotated, Any, NamedTuple, Self, get_args

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError
from cismo.io.fasta import are_genes, are_peaks
from cismo.io.region import AnchorKind, Record

log = logging.getLogger(__name__)
TEXT = np.dtypes.StringDType()
OPTIONAL = {"score": np.nan, "circumference": 0, "gene_distance": np.nan}  # left out if a column has only this
_SECONDARY = re.compile(r"_(alt|fix|random|hap\d*)$|^chrUn|PATCH|^(CHR_)?HSCHR|^N[TW]_")
_KINDS: dict[str, AnchorKind] = {"peaks": "summit", "promoters": "start"}


def is_secondary(chromosome: str) -> bool:
    return bool(_SECONDARY.search(chromosome))


@dataclass(frozen=True)
class RegionTable:
    """Columns with a row per region, then a second table that maps other names to rows."""

    name: Annotated[Array, TEXT]
    gene: Annotated[Array, TEXT]
    part: Annotated[Array, np.int32]
    start: Annotated[Array, np.int64]
    length: Annotated[Array, np.int64]
    column: Annotated[Array, np.int64]
    n_columns: Annotated[Array, np.int64]
    chromosome: Annotated[Array, TEXT]
    position: Annotated[Array, np.int64]
    strand: Annotated[Array, np.int8]
    n_acgt: Annotated[Array, np.int64]
    n_gc: Annotated[Array, np.int64]
    n_cpg: Annotated[Array, np.int64]
    fingerprint: Annotated[Array, np.uint64]
    score: Annotated[Array, np.float64]  # of a peak; higher is stronger
    circumference: Annotated[Array, np.int64]  # the length of a circular chromosome
    anchor: Annotated[Array, np.int64]  # the base at position 0; it may lie outside the region
    gene_distance: Annotated[Array, np.float64]  # if `gene` is only the nearest: from its start to the anchor
    alias: Annotated[Array, TEXT]
    alias_row: Annotated[Array, np.int32]
    anchor_kind: AnchorKind
    downstream: int  # how far beyond their anchors the regions were cut; 0 if they were taken as they are

    @classmethod
    def of(cls, records: Sequence[Record], stored: Array, tallies: Counter[str]) -> Self:
        """Repeated records count once. `stored` has a row of STORED for each distinct alignment."""
        distinct: dict[tuple[Any, ...], Record] = {}
        for record in records:
            distinct.setdefault((record.name, record.content, record.locus.chromosome, record.locus.start), record)
        tallies["repeated records counted once"] += len(records) - len(distinct)
        given_names, genes, aliases, labels, loci, scores, anchors, _, stored_as = zip(*distinct.values(), strict=True)
        names, given = _told_apart(given_names, tallies), list(filter(None, anchors))
        if not any(anchor.kind == "summit" for anchor in given) and _labels_are_genes(given_names, labels):
            genes = tuple(gene or label for gene, label in zip(genes, labels, strict=True))
        stored, strands = stored[list(stored_as)], [locus.strand for locus in loci]
        kind = given[0].kind if given else _kind_by_names(names, strands)
        bases = usual_anchors(kind, stored["length"]).copy()
        is_given = np.fromiter(map(bool, anchors), bool)
        bases[is_given] = stored["length"][is_given] - [anchor.downstream for anchor in given]
        columns = {name: stored[name] for name in _STORED} | {
            "name": names,
            "gene": [gene or name for gene, name in zip(genes, names, strict=True)],
            "chromosome": [locus.chromosome for locus in loci],
            "position": [locus.start for locus in loci],
            "strand": strands,
            "score": scores,
            "circumference": [locus.circumference for locus in loci],
            "anchor": bases,
            "gene_distance": np.full(len(names), np.nan),
            "alias": list(chain.from_iterable(aliases)),
            "alias_row": np.repeat(np.arange(len(names)), list(map(len, aliases))),
        }
        arrays = {name: np.array(columns[name], dtype) for name, dtype in _DTYPES.items()}
        # Regions that were cut around a point all reach equally far beyond it, unless they were clipped.
        reaches = [max(0, anchor.downstream) for anchor in given] or [0]
        is_cut = kind == "start" or 2 * reaches.count(max(reaches)) > len(reaches)
        return cls(**arrays, anchor_kind=kind, downstream=max(reaches) if is_cut else 0)

    @classmethod
    def from_stored(cls, columns: dict[str, Array], manifest: dict[str, Any]) -> Self:
        columns = {name: np.full(len(columns["name"]), empty) for name, empty in OPTIONAL.items()} | columns
        if "anchor" in manifest:
            return cls(**columns, anchor_kind=manifest["anchor"], downstream=manifest["downstream"])
        # Formats 1 and 2 record summits at most.
        summit = columns.pop("summit", np.array(-1))
        kind = "summit" if summit.max() >= 0 else _kind_by_names(columns["name"].tolist(), columns["strand"])
        anchor = np.where(summit >= 0, summit, usual_anchors(kind, columns["length"]))
        return cls(**columns, anchor=anchor, anchor_kind=kind, downstream=0)

    def anchored(self, kind: AnchorKind, downstream: int) -> Self:
        """With each anchor so many bases before its region's end; with 0, where such regions usually have it."""
        anchor = self.length - downstream if downstream else usual_anchors(kind, self.length)
        return replace(self, anchor=anchor, anchor_kind=kind, downstream=downstream)

    @property
    def span(self) -> dict[str, str | int]:
        """The most that any region reaches on either side of its anchor."""
        before, after = int(self.anchor.max()), int((self.length - self.anchor).max())
        return {"anchor": self.anchor_kind, "before_anchor": before, "after_anchor": after}

    def require_room(self, downstream: int) -> None:
        """A few regions may be shorter, where a chromosome ends."""
        if downstream > (usual := int(np.median(self.length))):
            raise CismoError(
                f"--downstream {downstream} is longer than the regions, which typically have {usual:,} bases; "
                "give the number of bases from the gene's start to the end of each sequence."
            )

    def stored(self) -> dict[str, Array]:
        def is_empty(name: str, column: Array) -> bool:
            return name in OPTIONAL and np.array_equal(column, np.full(len(self), OPTIONAL[name]), equal_nan=True)

        return {name: column for name, column in self.columns().items() if not is_empty(name, column)}

    def __len__(self) -> int:
        return len(self.name)

    def once_each(self, rows: Array) -> Array:
        """One region per gene and per distinct sequence: on a primary chromosome if possible, then the first."""
        rows = np.unique(rows)
        rows = rows[np.argsort(self._is_secondary[rows], kind="stable")]
        for column in (self.gene_number, self.sequence_number):
            rows = rows[np.sort(np.unique(column[rows], return_index=True)[1])]
        return np.sort(rows)

    @cached_property
    def gene_number(self) -> Array:
        """For each region, the first row of those that count as one: isoforms do, and peaks near one gene do not."""
        return np.where(np.isnan(self.gene_distance), _first_rows(self.gene), np.arange(len(self)))

    @property
    def anchor_positions(self) -> Array:
        """In the genome, for regions whose `position` is known."""
        return self.position + np.where(self.strand < 0, self.length - 1 - self.anchor, self.anchor)

    @cached_property
    def has_nearest_genes(self) -> bool:
        return not np.isnan(self.gene_distance).all()

    @property
    def has_usual_anchors(self) -> bool:
        """Whether a FASTA file of the names and sequences would be read with the same anchors."""
        kind = _kind_by_names(self.name.tolist(), ())
        is_usual = kind == self.anchor_kind and np.array_equal(self.anchor, usual_anchors(kind, self.length))
        return is_usual and not self.downstream and not self.has_nearest_genes

    @cached_property
    def sequence_number(self) -> Array:
        return _first_rows(self.fingerprint)

    @cached_property
    def _is_secondary(self) -> Array:
        names = self.chromosome.tolist()
        by_name = {name: is_secondary(name) for name in set(names)}
        return np.array([by_name[name] for name in names], bool)

    def columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _DTYPES}


_DTYPES = {
    column.name: get_args(column.type)[1] for column in fields(RegionTable) if hasattr(column.type, "__metadata__")
}
# The columns that say where an alignment is stored, and what its bases are like.
_STORED = "part", "start", "length", "column", "n_columns", "n_acgt", "n_gc", "n_cpg", "fingerprint"
STORED = np.dtype([(name, _DTYPES[name]) for name in _STORED])


def _told_apart(names: Sequence[str], tallies: Counter[str]) -> Sequence[str]:
    """Different records of one name are kept as NAME, NAME#2 and so on."""
    if len(taken := set(names)) == len(names):
        return names
    seen, distinct = Counter[str](), []
    for given in names:
        name, seen[given] = given, seen[given] + 1
        if seen[given] > 1:
            while (name := f"{given}#{seen[given]}") in taken:
                seen[given] += 1
            tallies["different records under a repeated name, kept as NAME#2 and so on"] += 1
        distinct.append(name)
    return distinct


def usual_anchors(kind: AnchorKind, lengths: Array) -> Array:
    """Unless more is known, a promoter ends at its gene's start, and a peak has its summit in the middle."""
    return lengths if kind == "start" else lengths // 2


def _kind_by_names(names: Sequence[str], strands: Container[int]) -> AnchorKind:
    return "summit" if are_peaks(names, -1 in strands) else "start"


def _first_rows(column: Array) -> Array:
    first: dict[object, int] = {}
    return np.fromiter(map(first.setdefault, column.tolist(), range(len(column))), np.int64)


def _labels_are_genes(names: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether FASTA headers mark some records as isoforms of one gene."""
    names, labels = list(compress(names, labels)), list(filter(None, labels))
    if len(set(labels)) == len(labels) or not are_genes(names, labels):
        return False
    log.info(
        "By their headers, %d records are of %d genes; an analysis counts each gene once.",
        len(labels),
        len(set(labels)),
    )
    return True


class Anchors(NamedTuple):
    """What positions count from."""

    kind: AnchorKind
    bases: Array  # for each region, the base at position 0, counted from its first; it may lie outside the region


def anchors_of(regions: RegionTable, rows: Array, treat_as: str = "auto") -> Anchors:
    """Regions that were cut around a point keep it, whatever `treat_as` calls them."""
    kind = _KINDS.get(treat_as, regions.anchor_kind)
    if kind == regions.anchor_kind or regions.downstream:
        return Anchors(kind, regions.anchor[rows])
    return Anchors(kind, usual_anchors(kind, regions.length[rows]))


def summits_of(regions: RegionTable, rows: Array, treat_as: str = "auto") -> Array | None:
    """The base of each peak that is nearest to its anchor. None for promoters."""
    kind, bases = anchors_of(regions, rows, treat_as)
    return np.clip(bases, 0, regions.length[rows] - 1) if kind == "summit" else None
