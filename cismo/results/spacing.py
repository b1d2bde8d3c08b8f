"""The result of `spacing`, and the tables that `motifs` shares with it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.placement.pairs import describe
from cismo.engine.scan.scanner import Hits
from cismo.io.motifs import meme, read_written
from cismo.io.sites import Regions, SiteGroup
from cismo.io.tsv import Table, columns_of, rows_of
from cismo.methods.spacing import Spaced
from cismo.results.base import SIGNIFICANT, Finding
from cismo.results.sites import regions_of, site_group
from cismo.results.wording import chance

if TYPE_CHECKING:
    import pandas as pd

SPACING_COLUMNS = "first second orientation distance n_regions expected p_value q_value"
SPACING_COLUMNS += " first_name second_name gap group within"
HISTOGRAM_COLUMNS = "first second orientation distance n_regions expected"


@dataclass(repr=False)
class SpacingTables(Finding):
    TABLES = ("spacing", "histograms")
    OTHER_FILES = ("cores.meme",)
    EXTRA_SITE_COLUMNS = ("name", "group")

    cores: list[Matrix]  # the scanned parts of the matrices that the tables name

    @classmethod
    def of(cls, spaced: Spaced, run: dict[str, Any]) -> Self:
        regions = regions_of(spaced.promoters)
        named = sorted({number for spacing in spaced.spacings for number in (spacing.first, spacing.second)})
        cores = [spaced.cores[number].matrix for number in named]
        return cls(spacing_tables(spaced), run, regions, list(_site_groups(spaced, regions)), cores)

    @property
    def spacing(self) -> "pd.DataFrame":
        """A row for each spacing, best first, as in spacing.tsv."""
        return self.frame("spacing")

    @property
    def histograms(self) -> "pd.DataFrame":
        """For the best pairs of matrices, the regions at every orientation and distance."""
        return self.frame("histograms")

    @property
    def is_significant(self) -> bool:
        return bool(significant_leaders(self.tables["spacing"]))

    @property
    def verdict(self) -> str:
        return spacing_verdict(self.tables["spacing"])

    def headline(self) -> dict[str, Any]:
        table = self.tables["spacing"]
        best = next(iter(rows_of(table)), {})
        shown = {name: best.get(name) for name in ("first", "second", "orientation", "distance", "q_value")}
        return {"regions": len(self.regions), **shown, "significant": len(significant_leaders(table))}

    def write(self, folder: Path) -> None:
        super().write(folder)
        (folder / "cores.meme").write_text(meme.write(self.cores), encoding="utf-8")

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        return super()._read_fields(folder, run) | {"cores": read_written(folder / "cores.meme")}


def spacing_tables(spaced: Spaced) -> dict[str, Table]:
    return {
        "spacing": columns_of(list(_spacing_rows(spaced)), SPACING_COLUMNS.split()),
        "histograms": columns_of(list(_histogram_rows(spaced)), HISTOGRAM_COLUMNS.split()),
    }


def leaders(table: Table) -> list[dict[str, Any]]:
    """The first row of each group."""
    best: dict[int, dict[str, Any]] = {}
    for row in rows_of(table):
        best.setdefault(row["group"], row)
    return list(best.values())


def significant_leaders(table: Table) -> list[dict[str, Any]]:
    return [row for row in leaders(table) if row["q_value"] <= SIGNIFICANT]


def pair_label(row: Mapping[str, Any]) -> str:
    return f"{row['first_name'] or row['first']} with {row['second_name'] or row['second']}"


def spacing_verdict(table: Table) -> str:
    if not (found := significant_leaders(table)):
        return f"No spacing occurs more often than chance (q > {SIGNIFICANT})."
    best = found[0]
    described = (
        f"{pair_label(best)}, with their centres {best['distance']:g} bp apart, in {best['n_regions']:,} regions "
        f"against {best['expected']:.1f} expected ({chance('q', best['q_value'])})."
    )
    if best["within"]:
        described += f" Most of these pairs are parts of one longer site, that of {best['within']}."
    if len(found) == 1:
        return f"One spacing is significant: {described}"
    return f"{len(found):,} distinct spacings are significant. The best is {described}"


def _group_numbers(spaced: Spaced) -> Array:
    return np.unique(spaced.groups, return_inverse=True)[1] + 1


def _spacing_rows(spaced: Spaced) -> Iterator[dict[str, Any]]:
    numbers = _group_numbers(spaced).tolist()
    spanning = map(spaced.spanning.get, spaced.groups.tolist())
    for spacing, q_value, group, whole in zip(
        spaced.spacings, spaced.q_values.tolist(), numbers, spanning, strict=True
    ):
        first, second = spaced.cores[spacing.first], spaced.cores[spacing.second]
        orientation, distance = describe(first, second, spacing.orientation, spacing.gap)
        yield {
            "first": first.matrix.id,
            "second": second.matrix.id,
            "orientation": orientation,
            "distance": distance,
            "n_regions": spacing.n_regions,
            "expected": spacing.expected,
            "p_value": spacing.p_value,
            "q_value": q_value,
            "first_name": first.matrix.name,
            "second_name": second.matrix.name,
            "gap": spacing.gap,
            "group": group,
            "within": "" if whole is None else spaced.cores[whole].matrix.label,
        }


def _histogram_rows(spaced: Spaced) -> Iterator[dict[str, Any]]:
    for numbers, histogram in spaced.histograms.items():
        first, second = (spaced.cores[number] for number in numbers)
        for cell in np.argwhere(histogram.expected > 0).tolist():
            values = *describe(first, second, *cell), histogram.n_regions.item(*cell), histogram.expected.item(*cell)
            yield dict(zip(HISTOGRAM_COLUMNS.split(), (first.matrix.id, second.matrix.id, *values), strict=True))


def _site_groups(spaced: Spaced, regions: Regions) -> Iterator[SiteGroup]:
    """The sites of the best spacing of each significant group."""
    numbers, sequences = _group_numbers(spaced), spaced.promoters.load()
    keys, groups = defaultdict(list), defaultdict(list)  # by matrix
    for place in np.unique(spaced.groups[spaced.q_values <= SIGNIFICANT]).tolist():
        spacing = spaced.spacings[place]
        for matrix, own in ((spacing.first, spacing.first_sites), (spacing.second, spacing.second_sites)):
            keys[matrix].append(own)
            groups[matrix].append(np.full(len(own), numbers[place]))
    for matrix, own_keys in keys.items():
        sites = Hits(np.concatenate(own_keys)).sites(sequences)
        yield site_group(spaced.cores[matrix].matrix, sites, sequences, regions, group=np.concatenate(groups[matrix]))
