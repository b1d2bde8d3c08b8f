"""What all results share: tables, sites, a record of the run, and saving."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cismo.cluster.conservation import conservation
from cismo.cluster.promoters import Promoters
from cismo.engine.conservation import FULL
from cismo.engine.dna import Array, Sequences, to_ascii
from cismo.engine.matrix import Matrix, Sites
from cismo.io.files import PathLike
from cismo.io.output import Table, staged_folder, write_table
from cismo.io.sites import write_sites

if TYPE_CHECKING:
    import pandas as pd

SIGNIFICANT = 0.05
SITE_COLUMNS = ("motif", "region", "start", "end", "strand", "sequence", "score", "gene")


class Result(ABC):
    run: dict[str, Any]

    @abstractmethod
    def tables(self) -> dict[str, Table]:
        """By name, without the .tsv."""

    def headline(self) -> dict[str, Any]:
        """This result's columns in the summary of a batch."""
        return {}

    def write(self, folder: Path) -> None:
        for name, table in self.tables().items():
            write_table(folder / f"{name}.tsv", table)

    def save(self, folder: PathLike, *, force: bool = False, report: bool = True) -> Path:
        """Write the result's files. An earlier run's are replaced only with `force`, and other files never."""
        with staged_folder(Path(folder), force, self.run) as scratch:
            self.write(scratch)
        return Path(folder)


class ResultWithSites(Result):
    promoters: Promoters
    sequences: Sequences
    extra_site_columns: tuple[str, ...] = ()

    @abstractmethod
    def site_groups(self) -> Iterable[tuple[Matrix, Sites, dict[str, Any]]]:
        """Sites a matrix at a time, with the extra columns."""

    @cached_property
    def conservation(self) -> Array | None:
        """From 0 to 1 for each base of `sequences`, if there is an alignment."""
        source = self.promoters.source
        return conservation(source, self.promoters.rows) / np.float32(FULL) if source.species else None

    @property
    def sites(self) -> "pd.DataFrame":
        chunks = list(self._site_tables())
        names = SITE_COLUMNS + self.extra_site_columns
        return frame({name: [value for chunk in chunks for value in chunk[name].tolist()] for name in names})

    def write(self, folder: Path) -> None:
        super().write(folder)
        catalog = self.promoters.source.catalog
        write_sites(folder, SITE_COLUMNS + self.extra_site_columns, self._site_tables(), catalog, self.promoters.rows)

    def _site_tables(self) -> Iterator[Table]:
        catalog = self.promoters.source.catalog
        for matrix, sites, extra in self.site_groups():
            rows, letters = self.promoters.rows[sites.sequence], to_ascii(sites.letters(self.sequences, matrix.width))
            yield {
                "motif": np.full(len(sites), matrix.id, object),
                "region": catalog.name[rows],
                "start": sites.start,
                "end": sites.start + matrix.width,
                "strand": np.where(sites.reverse, "-", "+"),
                "sequence": np.ascontiguousarray(letters).view(f"S{matrix.width}").ravel().astype(str),
                "score": sites.score.astype(float),
                "gene": catalog.gene[rows],
                "row": rows,
                **{name: np.broadcast_to(value, len(sites)) for name, value in extra.items()},
            }


def frame(table: Table) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({name: list(column) for name, column in table.items()})
