"""What all results share: tables, the record of the run, and often sites."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from cismo.engine.statistics import SIGNIFICANT as SIGNIFICANT
from cismo.io.sites import SITE_COLUMNS, Regions, SiteGroup, read_site_groups, site_frame, write_sites
from cismo.io.tsv import Table, n_rows, read_table, text_columns, write_large_table, write_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(repr=False)
class Result:
    TABLES: ClassVar[tuple[str, ...]] = ()  # those that it may have
    LARGE_TABLES: ClassVar[tuple[str, ...]] = ()
    OTHER_FILES: ClassVar[tuple[str, ...]] = ()

    tables: dict[str, Table]  # by the name of the file, without .tsv
    run: dict[str, Any]  # the content of run.json

    @classmethod
    def files(cls) -> list[str]:
        """What `write` may write, so that an obstacle is found before the analysis runs."""
        return [*(f"{name}.tsv" for name in cls.TABLES), *cls.OTHER_FILES]

    def headline(self) -> dict[str, Any]:
        """This result's columns in the summary of a batch."""
        return {}

    def text_columns(self) -> set[str]:
        return {name for table in self.tables.values() for name in text_columns(table)}

    def write(self, folder: Path) -> None:
        for name, table in self.tables.items():
            (write_large_table if name in self.LARGE_TABLES else write_table)(folder / f"{name}.tsv", table)

    @classmethod
    def read(cls, folder: Path, run: dict[str, Any]) -> Self:
        return cls(**cls._read_fields(folder, run))

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        """Subclasses add their own."""
        paths = [folder / f"{name}.tsv" for name in cls.TABLES]
        return {
            "tables": {path.stem: read_table(path, run["text_columns"]) for path in paths if path.exists()},
            "run": run,
        }

    def frame(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({heading: list(column) for heading, column in self.tables.get(name, {}).items()})

    def __repr__(self) -> str:
        sizes = ", ".join(f"{n_rows(table):,} {name}" for name, table in self.tables.items())
        return f"<{type(self).__name__}: {sizes}>"


@dataclass(repr=False)
class ResultWithSites(Result):
    EXTRA_SITE_COLUMNS: ClassVar[tuple[str, ...]] = ()

    regions: Regions
    site_groups: Iterable[SiteGroup]  # may be read again and again

    @classmethod
    def files(cls) -> list[str]:
        return [*super().files(), "regions.tsv", "sites.tsv", "sites.bed"]

    @property
    def sites(self) -> "pd.DataFrame":
        """A row for each site, as in sites.tsv."""
        return site_frame(self.site_groups, self.regions, self._site_columns())

    def text_columns(self) -> set[str]:
        of_sites = {"motif", "name", "region", "gene", "chromosome", "strand", "sequence", "module"}
        return super().text_columns() | of_sites

    def write(self, folder: Path) -> None:
        super().write(folder)
        write_table(folder / "regions.tsv", self.regions.table())
        write_sites(folder, self.site_groups, self.regions, self._site_columns())

    def _site_columns(self) -> list[str]:
        conservation = ["conservation"] if self.run["species"] else []
        return [*SITE_COLUMNS, *self.EXTRA_SITE_COLUMNS, *conservation]

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        regions = Regions.from_table(read_table(folder / "regions.tsv", run["text_columns"]))
        groups = list(read_site_groups(folder / "sites.tsv", regions, run["text_columns"]))
        return super()._read_fields(folder, run) | {"regions": regions, "site_groups": groups}


@dataclass(repr=False)
class Finding(ResultWithSites, ABC):
    """A result with an answer in words, a main figure and a report."""

    @property
    @abstractmethod
    def verdict(self) -> str:
        """The answer, in a sentence or two."""

    @property
    @abstractmethod
    def is_significant(self) -> bool: ...

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.verdict}>"
