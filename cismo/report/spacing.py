"""What the report says of spacings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from cismo.engine.matrix import Matrix
from cismo.io.tsv import Table, columns_of
from cismo.report.drawing import COLOURS, SET, Figure, draw_logo, new_figure, short, styled
from cismo.report.methods import library_name
from cismo.report.page import Section
from cismo.results.spacing import SpacingTables, leaders, pair_label, significant_leaders
from cismo.results.wording import chance

DETAILED = 4
LISTED = 30
WIDEST_DRAWN_GAP = 12
TEST = (
    "As in SpaMo (Whitington et al. 2011), the regions with two sites at each distance and orientation were tested "
    "against a binomial distribution, given all pairs of the two matrices. Overlapping sites and pairs in repeats "
    "were left out, and q-values are Benjamini and Hochberg's over all pairs, orientations and distances."
)


def overview(result: SpacingTables) -> Figure:
    if not (rows := leaders(result.tables["spacing"])):
        return new_figure(8, 0.1)
    return _figure(rows[0], result.tables["histograms"], result.cores)


def section(result: SpacingTables) -> Section:
    section = Section("Spacing")
    add_spacings(section, result.tables, result.cores)
    return section


def add_spacings(section: Section, tables: Mapping[str, Table], cores: Sequence[Matrix]) -> None:
    """The significant ones, or else the closest."""
    significant = significant_leaders(tables["spacing"])
    if not (rows := significant or leaders(tables["spacing"])[:5]):
        section.text("No two sites have the same distance and orientation in several regions.")
        return
    if not significant:
        section.text("No spacing is significant. These are the closest.")
    headings = {"pair": "Matrices", "orientation": "Orientation", "distance": "Distance, bp", "n_regions": "Regions"}
    headings |= {"expected": "Expected", "q_value": "q-value"}
    has_long_sites = any(row["within"] for row in rows[:LISTED])
    if has_long_sites:
        headings["within"] = "Within a site of"
    section.table(columns_of([row | {"pair": pair_label(row)} for row in rows], headings), headings, LISTED)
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
        caption = f"{pair_label(row)}: the regions at each distance (dotted: by chance)."
        section.figure(f"spacing-{number}", _figure(row, tables["histograms"], cores), caption)


@styled()
def _figure(row: Mapping[str, Any], histograms: Table, cores: Sequence[Matrix]) -> Figure:
    """The two logos as they lie, over a histogram for each orientation."""
    columns = {name: np.array(column) for name, column in histograms.items()}
    of_pair = (columns["first"] == row["first"]) & (columns["second"] == row["second"])
    orientations = list(dict.fromkeys(columns["orientation"][of_pair].tolist()))
    figure = new_figure(8, 1.5 + 0.7 * len(orientations))
    logos, *panels = figure.subplots(1 + len(orientations), height_ratios=[0.9] + [1] * len(orientations))
    by_id = {core.id: core for core in cores}
    _draw_pair(logos, row, by_id[row["first"]], by_id[row["second"]])
    limits = {"xlim": (0, columns["distance"][of_pair].max() + 1), "ylim": (0, columns["n_regions"][of_pair].max())}
    for axes, orientation in zip(panels, orientations, strict=True):
        own = of_pair & (columns["orientation"] == orientation)
        distances, counts = columns["distance"][own], columns["n_regions"][own]
        axes.stairs(counts, np.append(distances, distances[-1] + 1) - 0.5, fill=True, color=SET)
        axes.plot(distances, columns["expected"][own], ":", color="#333333", linewidth=1)
        if orientation == row["orientation"]:
            axes.bar(row["distance"], row["n_regions"], 1, color=COLOURS[1])
        axes.set(**limits)
        axes.set_ylabel(orientation, rotation=0, ha="right", va="center")
        axes.tick_params(labelbottom=axes is panels[-1])
        axes.yaxis.set_major_locator(MaxNLocator(2, integer=True))
    panels[-1].set_xlabel("bp between the centres")
    return figure


def _draw_pair(axes: Any, row: Mapping[str, Any], first: Matrix, second: Matrix) -> None:
    gap = min(row["gap"], WIDEST_DRAWN_GAP)
    draw_logo(axes, first.frequencies, 0, 0, row["orientation"][0] == "<")
    draw_logo(axes, second.frequencies, first.width + gap, 0, row["orientation"][1] == "<")
    if gap:
        spacer = "N" * gap if gap <= 2 else f"{row['gap']} bp"
        axes.text(first.width + gap / 2, 0.2, spacer, ha="center", color="#555555")
    where = f"{row['orientation']} at {row['distance']:g} bp"
    title = f"{short(pair_label(row), 70)}, {where}: {chance('q', row['q_value'])}"
    axes.set(xlim=(0, max(45, first.width + gap + second.width)), ylim=(0, 2), title=title)
    axes.set_axis_off()


def methods(run: dict[str, Any]) -> str:
    return (
        f"Pairs of matrices of {library_name(run)} were tested for preferred spacings in {run['set']['regions']:,} "
        f"regions, with up to {run['parameters']['max_gap']} bases between their sites. {TEST}"
    )
