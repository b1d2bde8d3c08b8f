"""The task that scores a batch of alleles, and turns them into the lines of variants.tsv and changes.tsv."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from cismo.engine.conservation import MAX_IDENTITY
from cismo.engine.device import get_device
from cismo.engine.dna import REPEAT, Array, Sequences
from cismo.engine.matrix import Matrix
from cismo.engine.variants.changes import FLANK, KINDS, Alleles, ChangeFinder, Changes
from cismo.engine.variants.edits import cut
from cismo.io.model_file import SavedModel
from cismo.io.resident import resident
from cismo.io.source import digest, identity_of
from cismo.io.table_file import as_lines, ascii_column, number_column
from cismo.io.tsv import arrow_column, as_text, needs_quotes, text_column, unguarded
from cismo.methods.variants.effects import EditedRegions
from cismo.methods.variants.placing import Placed, name_of

N_STRONGEST = 100  # alleles that a report lists
Columns = dict[str, Any]  # Arrow's, by heading
_VARIANT_COLUMNS = (
    "variant chromosome position ref alt region gene effect ref_prediction n_gained n_lost family change strength "
    "distance in_repeat conservation"
)
_CHANGE_COLUMNS = (
    "variant alt region gene motif name family change strand ref_score alt_score ref_sequence alt_sequence conservation"
)
_STRONGEST_COLUMNS = (
    "variant chromosome position ref alt region gene effect motif name family change strength strand ref_score "
    "alt_score ref_sequence alt_sequence conservation"
)
TEXT_COLUMNS = frozenset(
    "variant chromosome ref alt region gene motif name family change strand ref_sequence alt_sequence dna".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Batch:
    placed: Placed
    regions: list[str]  # for each sequence of `placed.dna`
    genes: list[str]
    anchors: Array  # NaN on a whole genome
    conservation: Array | None  # for each base
    for_model: EditedRegions | None


@dataclass(frozen=True)
class Scored:
    lines: dict[str, bytes]  # by table
    counts: Counter[str]  # of alleles, by what they do
    strongest: list[tuple[tuple[float, ...], list[dict[str, Any]]]]  # alleles: what ranks each, and its rows


@dataclass(frozen=True)
class Scoring:
    matrices: list[Matrix]
    site_p: float
    least_change: float
    saved: SavedModel | None
    is_aligned: bool

    @cached_property
    def key(self) -> str:
        return identity_of(["variants", [digest(matrix.counts) for matrix in self.matrices], self.site_p])

    def headings(self, table: str) -> list[str]:
        names = {"variants": _VARIANT_COLUMNS, "changes": _CHANGE_COLUMNS, "strongest": _STRONGEST_COLUMNS}[table]
        return [name for name in names.split() if self.is_aligned or name != "conservation"]

    def __call__(self, batch: Batch, device: str) -> Scored:
        placed, build = batch.placed, partial(ChangeFinder, get_device(device), self.matrices, self.site_p)
        alleles = Alleles.of(placed.dna, placed.edits)
        changes = resident.scanners.get((device, self.key), build).find(alleles, self.least_change)
        before = after = np.full(len(placed.edits), np.nan)
        if self.saved and batch.for_model:
            before, after = batch.for_model.predictions(self.saved, device)

        texts = _Texts()
        of_edits = _edit_columns(batch, texts) | {"effect": number_column(after - before)}
        of_changes = self._change_columns(batch, alleles, changes, texts)
        # A last row without a change stands in for the edits that have none.
        first_change = np.searchsorted(changes.edit, np.arange(len(placed.edits) + 1))
        best = np.where(np.diff(first_change) > 0, first_change[:-1], len(changes.edit))
        n_of_kind = {
            kind: np.bincount(changes.edit[changes.kind == n], None, len(best)) for n, kind in enumerate(KINDS[:2])
        }
        summed = {f"n_{kind}": arrow_column(counts) for kind, counts in n_of_kind.items()}
        summed |= _taken(of_changes, best, ["family", "change", "strength"]) | {"ref_prediction": number_column(before)}
        sites = {name: column[:-1] for name, column in of_changes.items()}
        tables = {
            "variants": of_edits | summed,
            "changes": _taken(of_edits, changes.edit, ["variant", "alt", "region", "gene"]) | sites,
        }
        lines = {
            table: as_lines({name: columns[name] for name in self.headings(table)}, texts.need_quotes)
            for table, columns in tables.items()
        }

        does = n_of_kind | {"changed": np.diff(first_change), "raised": after > before, "lowered": after < before}
        does |= {"masked": batch.for_model.are_masked()} if batch.for_model else {}
        counts = Counter({name: len(np.unique(placed.allele[own > 0])) for name, own in does.items()})
        # The copies of one repeat would fill the list, so they come after other DNA.
        strength = np.append(changes.strength, 0)[best]
        is_unique = placed.dna.codes[_first_bases(placed)] < REPEAT
        ranks = np.column_stack([np.nan_to_num(abs(after - before)), strength * is_unique, strength])
        leading = _leading(ranks, placed.allele)
        own_changes = [self._one_for_each_family(changes, *first_change[edit : edit + 2]) for edit in leading]
        rows = _strongest_rows(of_edits, of_changes, leading, own_changes, self.headings("strongest"))
        return Scored(lines, counts, list(zip(map(tuple, ranks[leading].tolist()), rows, strict=True)))

    def _change_columns(self, batch: Batch, alleles: Alleles, changes: Changes, texts: "_Texts") -> Columns:
        """With one more row, which is empty."""

        def chosen(words: Sequence[str], which: Array) -> Any:
            return texts.column([*words, ""], np.append(which, len(words)))

        def numbers(values: Array) -> Any:
            return number_column(np.append(values, np.nan), 2)

        columns = {
            "motif": chosen([matrix.id for matrix in self.matrices], changes.matrix),
            "name": chosen([matrix.name or matrix.id for matrix in self.matrices], changes.matrix),
            "family": chosen([matrix.family for matrix in self.matrices], changes.matrix),
            "change": chosen(KINDS, changes.kind),
            "strand": chosen("+-", changes.of_site(changes.is_reverse)),
            "strength": numbers(changes.strength),
        }
        for row, allele in enumerate(("ref", "alt")):
            letters = changes.letters(alleles, row)
            padded = Sequences(letters.codes, np.append(letters.offsets, letters.offsets[-1]))
            columns |= {f"{allele}_score": numbers(changes.scores[row]), f"{allele}_sequence": ascii_column(padded)}
        if batch.conservation is not None:
            track, edits = Sequences(batch.conservation, batch.placed.dna.offsets), batch.placed.edits
            first, _, _, last = edits.reach(track.offsets, FLANK)
            both = np.append(cut(track.codes, first, last).codes, edits.applied_to_measures(track, FLANK).codes)
            running, starts = np.append(0, both.cumsum(dtype=np.int64)), changes.of_site(changes.starts)
            sums = running[starts + changes.widths] - running[starts]
            columns["conservation"] = numbers(sums / changes.widths / MAX_IDENTITY)
        return columns

    def _one_for_each_family(self, changes: Changes, start: int, stop: int) -> list[int]:
        first: dict[str, int] = {}
        for row, number in enumerate(changes.matrix[start:stop].tolist(), start):
            first.setdefault(self.matrices[number].family or self.matrices[number].id, row)
        return list(first.values()) or [len(changes.edit)]


class _Texts:
    """Makes columns of users' text, and remembers whether any of it needs quotes."""

    need_quotes = False

    def column(self, words: Sequence[str], which: Array) -> Any:
        self.need_quotes |= needs_quotes(words)
        return text_column(list(map(as_text, words))).take(arrow_column(which))


def _first_bases(placed: Placed) -> Array:
    _, start, _, last = placed.edits.reach(placed.dna.offsets)
    return np.minimum(start, last - 1)


def _edit_columns(batch: Batch, texts: _Texts) -> Columns:
    placed, edits = batch.placed, batch.placed.edits
    chromosomes, positions, _, refs, alts = zip(*placed.alleles, strict=True)
    base = _first_bases(placed)
    columns = {
        "variant": texts.column(list(map(name_of, placed.alleles)), placed.allele),
        "chromosome": texts.column(chromosomes, placed.allele),
        "position": arrow_column(np.array(positions)[placed.allele]),
        "ref": text_column([ref or "-" for ref in refs]).take(arrow_column(placed.allele)),
        "alt": text_column([alt or "-" for alt in alts]).take(arrow_column(placed.allele)),
        "region": texts.column(batch.regions, edits.sequence),
        "gene": texts.column(batch.genes, edits.sequence),
        "distance": number_column(edits.start - batch.anchors[edits.sequence], 0),
        "in_repeat": texts.column(["false", "true"], placed.dna.codes[base] // REPEAT),
    }
    if batch.conservation is not None:
        columns["conservation"] = number_column(batch.conservation[base] / MAX_IDENTITY, 2)
    return columns


def _taken(columns: Columns, rows: Array, names: Sequence[str]) -> Columns:
    return {name: columns[name].take(arrow_column(rows)) for name in names if name in columns}


def _leading(ranks: Array, allele: Array) -> Array:
    """The best edits that do anything, one of each allele."""
    order = np.lexsort(-ranks.T[::-1])
    order = order[np.sort(np.unique(allele[order], return_index=True)[1])[:N_STRONGEST]]
    return order[ranks[order].any(axis=1)]


def _strongest_rows(
    of_edits: Columns, of_changes: Columns, edits: Array, changes: list[list[int]], names: list[str]
) -> list[list[dict[str, Any]]]:
    """For each of the edits, a row for each of its changes."""
    columns = _taken(of_edits, np.repeat(edits, np.array(list(map(len, changes)), int)), names)
    columns |= _taken(of_changes, np.fromiter(chain(*changes), int), names)
    cells = [
        [unguarded(cell) if name in TEXT_COLUMNS else np.nan if cell is None else cell for cell in own.to_pylist()]
        for name, own in columns.items()
    ]
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))
    return [[next(rows) for _ in own] for own in changes]
