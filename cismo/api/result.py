"""What all results share: tables, a record of the run, and saving."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cismo.engine.dna import Array, Sequences, to_ascii
from cismo.engine.matrix import Matrix, Sites
from cismo.io.catalog import Catalog
from cismo.io.files import PathLike
from cismo.io.output import Table, staged_folder, write_table

if TYPE_CHECKING:
    import pandas as pd

SITE_COLUMNS = ("motif", "region", "start", "end", "strand", "sequence", "score", "gene")


class Result(ABC):
    run: dict[str, Any]

    @abstractmethod
    def tables(self) -> dict[str, Table]:
        """By name, without the .tsv."""

    def write_others(self, folder: Path) -> None:  # noqa: B027
        """Write the files that are no tables."""

    def save(self, folder: PathLike, *, force: bool = False) -> Path:
        """Write the result's files. An earlier run's are replaced only with `force`, and other files never."""
        with staged_folder(Path(folder), force, self.run) as scratch:
            for name, table in self.tables().items():
                write_table(scratch / f"{name}.tsv", table)
            self.write_others(scratch)
        return Path(folder)


def frame(table: Table) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({name: list(column) for name, column in table.items()})


def site_table(catalog: Catalog, rows: Array, sequences: Sequences, found: Iterable[tuple[Matrix, Sites]]) -> Table:
    table: dict[str, list[Any]] = {name: [] for name in SITE_COLUMNS}
    for matrix, sites in found:
        letters = to_ascii(sites.letters(sequences, matrix.width))
        columns = (
            np.full(len(sites), matrix.id, object),
            catalog.name[rows[sites.sequence]],
            sites.start,
            sites.start + matrix.width,
            np.where(sites.reverse, "-", "+"),
            np.ascontiguousarray(letters).view(f"S{matrix.width}").ravel().astype(str),
            sites.score.astype(float),
            catalog.gene[rows[sites.sequence]],
        )
        for name, column in zip(SITE_COLUMNS, columns, strict=True):
            table[name] += column.tolist()
    return table
