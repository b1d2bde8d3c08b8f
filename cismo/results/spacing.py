"""The tables, the verdict and the report of `spacing`, and the tables that `motifs` shares with it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.placement.pairs import describe
from cismo.engine.scan.scanner import Hits
from cismo.engine.statistics import SIGNIFICANT
from cismo.io.sites import ResultRegions, SiteGroup
from cismo.io.tsv import Table, columns_of, named_columns, rows_of
from cismo.methods.spacing import Spaced
from cismo.report import motif_figures
from cismo.report.drawing import Drawing
from cismo.report.page import Noted, Section
from cismo.report.wording import CLOSEST, chance, library_name
from cismo.results.base import Finding, frame_of, regions_of, site_group

SPACING_COLUMNS = "first second orientation distance n_regions expected p_value q_value"
SPACING_COLUMNS += " first_name second_name gap group within first_family second_family"
HISTOGRAM_COLUMNS = "first second orientation distance n_regions expected"
DETAILED = 4
LISTED = 30
SPACING_TEST = (
    "As in SpaMo (Whitington et al. 2011), the regions with two sites at each distance and orientation were tested "
    "against a binomial distribution, given all pairs of the two matrices. Overlapping sites and pairs in repeats "
    "were left out, and q-values are Benjamini and Hochberg's over all pairs, orientations and distances."
)


@dataclass(repr=False)
class SpacingResult(Finding):
    """What `spacing` returns."""

    TABLES = ("spacing", "histograms")
    MATRIX_FILES = (("cores", "cores.meme"),)
    EXTRA_SITE_COLUMNS = ("name", "group")

    cores: list[Matrix]  # the scanned parts of the matrices that the tables name

    spacing = frame_of("spacing", "A row for each spacing, best first, as in spacing.tsv.")
    histograms = frame_of(
        "histograms", "For the best pairs of matrices, the regions at every orientation and distance."
    )

    @classmethod
    def of(cls, spaced: Spaced, run: dict[str, Any]) -> Self:
        regions = regions_of(spaced.promoters)
        named = sorted({number for spacing in spaced.spacings for number in (spacing.first, spacing.second)})
        cores = [spaced.cores[number].matrix for number in named]
        return cls(spacing_tables(spaced), run, regions, list(_site_groups(spaced, regions)), cores)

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

    def overview(self) -> Drawing:
        if not (rows := leaders(self.tables["spacing"])):
            return Drawing(1, 1)
        return motif_figures.spacing(rows[0], pair_label(rows[0]), self.tables["histograms"], self.cores)

    def section(self) -> Section:
        section = Section("Spacing")
        add_spacings(section, self.tables, self.cores)
        return section

    def methods(self) -> str:
        run = self.run
        return (
            f"Pairs of matrices of {library_name(run)} were tested for preferred spacings in {run['set']['regions']:,} "
            f"regions, with up to {run['parameters']['max_gap']} bases between their sites. {SPACING_TEST}"
        )


def spacing_tables(spaced: Spaced) -> dict[str, Table]:
    return {
        "spacing": columns_of(list(_spacing_rows(spaced)), SPACING_COLUMNS.split()),
        "histograms": named_columns(HISTOGRAM_COLUMNS, list(_histogram_rows(spaced))),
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


def families_label(row: Mapping[str, Any]) -> str:
    """Results that were saved without families go by their matrices."""
    return " with ".join(row.get(f"{own}_family") or row[f"{own}_name"] or row[own] for own in ("first", "second"))


def spacing_verdict(table: Table) -> str:
    if not (found := significant_leaders(table)):
        return f"No spacing occurs more often than chance (q > {SIGNIFICANT})."
    best = found[0]
    labels = families_label(best) + f" ({pair_label(best)})" * (pair_label(best) != families_label(best))
    described = (
        f"{labels}, with their centres {best['distance']:g} bp apart, in {best['n_regions']:,} regions "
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
            "first_family": first.matrix.family or first.matrix.id,
            "second_family": second.matrix.family or second.matrix.id,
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


def _histogram_rows(spaced: Spaced) -> Iterator[tuple[Any, ...]]:
    for numbers, histogram in spaced.histograms.items():
        first, second = (spaced.cores[number] for number in numbers)
        for orientation, rows in enumerate(zip(*(own.tolist() for own in histogram), strict=True)):
            signs, least_distance = describe(first, second, orientation, 0)
            for gap, (n_regions, expected) in enumerate(zip(*rows, strict=True)):
                if expected > 0:
                    yield first.matrix.id, second.matrix.id, signs, least_distance + gap, n_regions, expected


def _site_groups(spaced: Spaced, regions: ResultRegions) -> Iterator[SiteGroup]:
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


def add_spacings(section: Section, tables: Mapping[str, Table], cores: Sequence[Matrix]) -> None:
    """The significant ones, or else the closest."""
    significant = significant_leaders(tables["spacing"])
    if not (rows := significant or leaders(tables["spacing"])[:CLOSEST]):
        section.text("No two sites have the same distance and orientation in several regions.")
        return
    if not significant:
        section.text("No spacing is significant. These are the closest.")
    headings = {"pair": "Pair", "orientation": "Orientation", "distance": "Distance, bp", "n_regions": "Regions"}
    headings |= {"expected": "Expected", "q_value": "q-value"}
    has_long_sites = any(row["within"] for row in rows[:LISTED])
    if has_long_sites:
        headings["within"] = "Within a site of"
    named = [row | {"pair": Noted(families_label(row), pair_label(row))} for row in rows[:LISTED]]
    section.table(columns_of(named, headings), headings)
    section.text(
        "Distances run between the matrices' centres. Read from the first site to the second, each runs along (>) or "
        "against (<) its matrix, or is a palindrome (*). Of the spacings that the same DNA explains, only the one "
        "whose matrices fit best is shown; spacing.tsv has all.",
        "note",
    )
    if has_long_sites:
        section.text(
            "Two matrices that lie within a site of a third match its parts. If one protein binds that whole site, "
            "their spacing is no sign of two factors.",
            "note",
        )
    best_of_pair = {(row["first"], row["second"]): row for row in reversed(rows)}
    drawn = [row for row in rows if best_of_pair[row["first"], row["second"]] is row][: DETAILED if significant else 1]
    for number, row in enumerate(drawn, 1):
        caption = f"{families_label(row)}: the regions at each distance (dotted: by chance)."
        figure = motif_figures.spacing(row, pair_label(row), tables["histograms"], cores)
        section.figure(f"spacing-{number}", figure, caption)
