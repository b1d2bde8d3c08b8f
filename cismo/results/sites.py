"""The results of `scan` and `evaluate`, which have no report."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cismo.engine.compare import first_of_each
from cismo.engine.matrix import Matrix
from cismo.engine.scan.reading import HitReader
from cismo.engine.scan.scanner import LEVELS, Hits
from cismo.io.sites import ResultRegions, SiteGroup
from cismo.io.tsv import Table, columns_of, rows_of
from cismo.methods.scan import Scanned
from cismo.results.base import Result, ResultWithSites, frame_of, group_of_letters, regions_of


@dataclass(repr=False)
class ScanResult(ResultWithSites):
    """What `scan` returns."""

    TABLES = ("matrices",)
    EXTRA_SITE_COLUMNS = ("core_score", "name")

    matrices = frame_of("matrices", "A row for each matrix, with its cut-off and its number of sites.")

    @classmethod
    def of(cls, scanned: Scanned, run: dict[str, Any]) -> Self:
        matrices, regions = scanned.profile.matrices, regions_of(scanned.promoters)
        hits, reader = [scanned.hits.of(number) for number in range(len(matrices))], HitReader(scanned.sequences)
        table = {
            "motif": [matrix.id for matrix in matrices],
            "name": [matrix.name for matrix in matrices],
            "cutoff": scanned.profile.levels / LEVELS,
            "n_regions": [np.count_nonzero(np.diff(reader.sequences_at(own.position), prepend=-1)) for own in hits],
            "n_sites": [len(own.keys) for own in hits],
            "family": [matrix.family for matrix in matrices],
        }
        return cls({"matrices": table}, run, regions, _SiteGroups(matrices, hits, reader, regions))

    def by_family(self) -> Table:
        """The matrix of each family that has sites in most regions; those with most come first."""
        rows = sorted(rows_of(self.tables["matrices"]), key=lambda row: -row["n_regions"])
        leaders = [rows[place] for place in first_of_each([row["family"] for row in rows])]
        return columns_of(leaders, ["family", "name", "motif", "cutoff", "n_regions", "n_sites"])

    def headline(self) -> dict[str, Any]:
        return {"regions": len(self.regions), "sites": sum(self.tables["matrices"]["n_sites"])}


@dataclass(frozen=True)
class _SiteGroups:
    """Made a matrix at a time, since a scan may have hundreds of millions of sites."""

    matrices: list[Matrix]
    hits: list[Hits]  # of each
    reader: HitReader
    regions: ResultRegions

    def __iter__(self) -> Iterator[SiteGroup]:
        for matrix, hits in zip(self.matrices, self.hits, strict=True):
            sites, letters, core = self.reader.read(hits, matrix)
            yield group_of_letters(matrix, sites, letters, self.regions, {"core_score": core})


@dataclass(repr=False)
class Evaluation(Result):
    """What `evaluate` returns."""

    TABLES = ("accuracy", "masks")

    accuracy = frame_of("accuracy", "How well each prediction covers each factor's known sites.")
    masks = frame_of("masks", "What each mask removes, and the share of the known sites that it keeps.")
