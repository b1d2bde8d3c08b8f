"""Tables of known or predicted sites."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.evaluation import Site
from cismo.errors import CismoError
from cismo.io.catalog import Catalog
from cismo.io.output import Table, table_writer
from cismo.io.tables import read_rows

_BED_COLUMNS = ("chromosome", "start", "end", "motif", "score", "strand")
_HEADINGS = {
    "region": ("region", "gene"),
    "start": ("start",),
    "end": ("end",),
    "motif": ("motif", "factor", "name"),
    "gene": ("gene",),
}


def read_sites(path: Path) -> list[Site]:
    """A table with the columns region, start, end and perhaps motif; without a header, BED's order is taken."""
    rows = read_rows(path)
    top = next((n for n, row in enumerate(rows) if {"start", "end"} <= {cell.lower() for cell in row}), -1)
    header = [cell.lower() for cell in rows[top]] if top >= 0 else list(_HEADINGS)[:4]
    places = {
        column: next((header.index(name) for name in names if name in header), -1)
        for column, names in _HEADINGS.items()
    }
    if places["region"] < 0:
        raise CismoError(f"{path} needs the columns region, start and end; it has {', '.join(header)}.")
    sites = []
    for row in rows[top + 1 :]:
        region, start, end, motif, gene = (row[place] if 0 <= place < len(row) else "" for place in places.values())
        start, end = start.removesuffix(".0"), end.removesuffix(".0")
        if not (region and start.isdecimal() and end.isdecimal() and int(start) < int(end)):
            raise CismoError(
                f"{path}: the row '{' '.join(row)[:80]}' needs a region, then a start and a greater end "
                "as plain whole numbers, counted from 0 within the region."
            )
        sites.append(Site(motif or "sites", region, int(start), int(end), gene))
    return sites


def write_sites(folder: Path, columns: Sequence[str], tables: Iterable[Table], catalog: Catalog, rows: Array) -> None:
    """sites.tsv, and sites.bed if the regions have genome coordinates. Each table has its regions' `row` too."""
    with ExitStack() as stack:
        write_tsv, write_bed = stack.enter_context(table_writer(folder / "sites.tsv", columns)), None
        if (catalog.position[rows] >= 0).any():
            write_bed = stack.enter_context(table_writer(folder / "sites.bed", _BED_COLUMNS, header=False))
        for table in tables:
            write_tsv(table)
            if write_bed:
                write_bed(_in_genome(table, catalog))


def _in_genome(table: Table, catalog: Catalog) -> Table:
    table = {name: column[catalog.position[table["row"]] >= 0] for name, column in table.items()}
    rows = table["row"]
    flipped = catalog.strand[rows] < 0
    start = catalog.position[rows] + np.where(flipped, catalog.length[rows] - table["end"], table["start"])
    score = np.where(table["score"] <= 1, 1000, 10) * table["score"]
    return table | {
        "chromosome": catalog.chromosome[rows],
        "start": start,
        "end": start + table["end"] - table["start"],
        "score": np.clip(np.rint(score), 0, 1000).astype(np.int64),
        "strand": np.where((table["strand"] == "-") != flipped, "-", "+"),
    }
