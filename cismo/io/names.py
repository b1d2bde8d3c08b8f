"""Finding regions by name, and tables of further names, from two plain columns to a BioMart or HGNC download."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cismo.errors import CismoError, examples
from cismo.io import headings
from cismo.io.columns import read_table
from cismo.io.fasta import PLACE
from cismo.io.genome.features import ID_PREFIX
from cismo.io.region_table import TEXT, RegionTable
from cismo.io.tables import Rows, column_of, is_missing

log = logging.getLogger(__name__)
# Only ids known to carry a version lose it: Y54G11A.17 is a name. pandas writes the Entrez id 7157 as 7157.0.
_VERSIONED = re.compile(r"([nx][mrp]_\d+|ens[a-z]*\d+|uc\d{3}[a-z]{3}|\d+(?=\.0$))(\.\d+(_\d+)?)?(_par_y)?")
_COPY = re.compile(r"#\d+$")
_NOT_NAMES = re.compile(
    r"start|\bend|_end|strand|chrom|locat|locus.?(type|group)|type|status|date|descr|group|family|pubmed|length|"
    r"count|content|source|tss|band|approved name|^(prev|alias).name",
    re.IGNORECASE,
)
_LIST = re.compile(r"\s*[|,;]\s*")


def relax(name: str) -> str:
    name = ID_PREFIX.sub("", name.casefold())
    return match[1] if (match := _VERSIONED.fullmatch(name)) else name


@dataclass(frozen=True, slots=True)
class Named:
    rows: tuple[int, ...] = ()
    ambiguous: bool = False


class Lookup:
    """Exact matches come before relaxed ones; within each, region names before genes before aliases."""

    def __init__(self, regions: RegionTable) -> None:
        self.regions = regions
        self._genes, self._names = regions.gene.tolist(), regions.name.tolist()
        self._found: dict[str, Named] = {}  # the sets of a batch name the same genes again and again

    @cached_property
    def _exact(self) -> dict[str, tuple[int, ...]]:
        return self._index(str)

    @cached_property
    def _relaxed(self) -> dict[str, tuple[int, ...]]:
        return self._index(relax)

    def _index(self, key: Callable[[str], str]) -> dict[str, tuple[int, ...]]:
        """The rows of each name, in the first tier that has it. Often three tiers are the same."""
        names, every = self._names, range(len(self._names))
        placed = [row for row in every if "::" in names[row] or "(" in names[row]]
        tiers: list[tuple[list[str], Iterable[int]]] = [
            ([_COPY.sub("", name) if "#" in name else name for name in names], every),
            (names, every),
            (self._genes, every),
            ([PLACE.sub("", names[row]) for row in placed], placed),
            (self.regions.alias.tolist(), self.regions.alias_row.tolist()),
        ]
        index: dict[str, tuple[int, ...]] = {}
        for texts, rows in (tier for number, tier in enumerate(tiers) if tier not in tiers[:number]):
            first, further = dict[str, tuple[int, ...]](), defaultdict[str, list[int]](list)
            for name, row in zip(map(key, texts), rows, strict=True):
                if name in first:
                    further[name].append(row)
                elif name not in index:
                    first[name] = (row,)
            index |= first
            index |= {name: (*first[name], *own) for name, own in further.items()}
        return index

    def find_all(self, names: Collection[str]) -> list[Named]:
        return [found or self.find(name) for name, found in zip(names, map(self._found.get, names), strict=True)]

    def find(self, name: str) -> Named:
        if name in self._found:
            return self._found[name]
        found = self._search(name)
        if found.rows:  # so that memory is bounded by the regions
            self._found[name] = found
        return found

    def _search(self, name: str) -> Named:
        rows = self._exact.get(name) or self._relaxed.get(relax(name), ())
        if len(rows) < 2:
            return Named(rows)
        ids = {PLACE.sub("", self._names[row]).removesuffix("_PAR_Y") for row in rows}
        if len(ids) > 1 and len({self._genes[row] for row in rows}) > 1:
            return Named(ambiguous=True)
        return Named(rows)


def add_names(table: RegionTable, path: Path) -> RegionTable:
    """Each row's names all come to find the regions that one of them finds now."""
    lookup = Lookup(table)
    synonyms = read_table(path, lambda cell: bool(lookup.find(cell).rows))
    is_headed = any(map(headings.meanings, synonyms.header))  # and not a first row that finds no region
    header, body = [heading * is_headed for heading in synonyms.header], synonyms.rows
    if len(header) < 2:
        raise CismoError(f"{path} has one column; --names needs ids in one column and symbols in another.")
    columns = {
        index: [[] if is_missing(cell) else _LIST.split(cell) for cell in column_of(body, index)]
        for index in range(len(header))
        if not _NOT_NAMES.search(header[index]) and _holds_names(body, index)
    }
    found = {
        index: [[row for name in names for row in lookup.find(name).rows] for names in cells]
        for index, cells in columns.items()
    }
    key = max(found, key=lambda index: len({row for hit in found[index] for row in hit}), default=None)
    if key is None or not any(found[key]):
        raise CismoError(
            f"No name in {path} ({examples(body[-1])}) is a region's ({examples(table.name)}); "
            "the table needs a column of those ids."
        )
    symbol = next((index for index in headings.find(header, "symbol") if index in columns), None)
    if symbol is None and len(columns) == 2:
        (symbol,) = set(columns) - {key}

    symbols: dict[int, str] = {}
    aliases = dict.fromkeys(zip(table.alias.tolist(), table.alias_row.tolist(), strict=True))
    for line, regions in enumerate(found[key]):
        for row in regions:
            aliases |= {(name, row): None for index in columns if index != key for name in columns[index][line] if name}
            if symbol is not None and symbol != key and columns[symbol][line]:
                symbols.setdefault(row, ",".join(columns[symbol][line]))
    genes, names = table.gene.tolist(), table.name.tolist()
    # Isoforms that the table leaves out follow those that it names.
    renamed = {genes[row]: name for row, name in reversed(symbols.items())}
    aliases |= {(gene, row): None for row, gene in enumerate(genes) if gene in renamed and gene != names[row]}
    genes = [symbols.get(row, renamed.get(gene, gene)) for row, gene in enumerate(genes)]
    pairs = [(name, row) for name, row in aliases if name and name != genes[row]]
    log.info("%s names %d of %d regions.", path.name, len({row for hit in found[key] for row in hit}), len(table))
    alias, alias_row = np.array([name for name, _ in pairs], TEXT), np.array([row for _, row in pairs], np.int32)
    return replace(table, gene=np.array(genes, TEXT), alias=alias, alias_row=alias_row)


def _holds_names(rows: Rows, index: int) -> bool:
    """Not a column of categories, such as a gene's type, nor one of prose."""
    cells = [cell for cell in column_of(rows, index) if not is_missing(cell)]
    prose = sum(" " in _LIST.sub("", cell) for cell in cells)
    return 2 * prose <= len(cells) <= 50 * len(set(cells)) and bool(cells)
