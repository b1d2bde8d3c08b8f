"""Figures of motifs: their logos, their sites and spacings, and their activity in many sets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from cismo.engine.compare import align
from cismo.engine.conservation import MAX_IDENTITY
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.io.sites import ResultRegions, SiteGroup
from cismo.io.tsv import Table
from cismo.report.drawing import COLOURS, SET, Figure, canvas, draw_logo, draw_null, new_figure, short, styled
from cismo.report.wording import chance

MAP_ROWS, LABELLED_ROWS, MAP_COLUMNS = 1000, 60, 700
PLACED = 12  # motifs of a catalog
WIDEST_DRAWN_GAP = 12


@styled()
def logo_on_both_strands(matrix: Matrix, known: Matrix | None) -> Figure:
    """With the known matrix lined up under each strand."""
    left, right, top = 0, matrix.width, 0.2
    if known:
        alignment = align([matrix], [known])
        shift, is_reverse = int(alignment.shift[0, 0]), bool(alignment.reverse[0, 0])
        left, right, top = min(0, shift), max(matrix.width, shift + known.width), 3.2
    step = max(right - left + 3, 19)
    figure, axes = canvas(2 * step, top + 2.9)
    for strand, title in enumerate(("This motif", "Other strand")):
        x = strand * step + (right - matrix.width if strand else -left)
        axes.text(strand * step, top + 2.25, title, color="#555555")
        draw_logo(axes, matrix.frequencies, x, top, bool(strand))
        if known:
            offset = matrix.width - shift - known.width if strand else shift
            draw_logo(axes, known.frequencies, x + offset, 0.1, is_reverse != bool(strand))
    if known:
        axes.text(0, 2.35, f"Known: {short(known.label)}", color="#555555")
    return figure


@styled()
def logo_list(entries: Sequence[tuple[Matrix, str]]) -> Figure:
    """Each logo beside its caption."""
    widest = max((matrix.width for matrix, _ in entries), default=0)
    figure, axes = canvas(widest + 25, 2.5 * len(entries) + 0.2)
    for row, (matrix, caption) in enumerate(reversed(entries)):
        draw_logo(axes, matrix.frequencies, 0, 2.5 * row + 0.2)
        axes.text(widest + 1, 2.5 * row + 1.1, "\n".join(short(line, 60) for line in caption.splitlines()), va="center")
    return figure


def _mark_anchor(axes: Axes, edges: Array) -> None:
    """A line at position 0, if the regions run past it."""
    if edges[0] < 0 < edges[-1]:
        axes.axvline(0, color="#333333", linewidth=0.6)


@styled()
def evidence(score: float, p_value: float, null: Array, group: SiteGroup, regions: ResultRegions) -> Figure:
    figure = new_figure(8, 1.9)
    *nulls, profile = figure.subplots(1, 2 if len(null) else 1, squeeze=False)[0]
    for axes in nulls:
        title = f"This motif (line) and {len(null)} random sets: {chance('p', p_value)}"
        draw_null(axes, null, score, title=title, xlabel="Score", ylabel="Sets")
    sites, width, starts = group.sites, group.width, -regions.anchors.bases
    ends = starts + regions.length
    positions = sites.start + width / 2 + starts[sites.sequence]
    edges = np.linspace(starts.min(), ends.max(), 21 if regions.summit is None else 42)
    profile.hist(positions, edges, color=SET)
    covering = np.diff(np.clip(edges, starts[:, None] + width / 2, ends[:, None] - width / 2)).sum(axis=0) + 1e-9
    profile.stairs(len(sites) * covering / covering.sum(), edges, color="#333333", linestyle=":")
    profile.set(title="Positions (dotted: if spread evenly)", xlabel=f"bp from {regions.anchor_name}", ylabel="Sites")
    _mark_anchor(profile, edges)
    profile.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


@styled()
def site_map(regions: ResultRegions, groups: Sequence[SiteGroup]) -> Figure:
    """Of as many matrices as there are colours. Regions with most sites come first."""
    names, conservation = regions.gene.tolist(), regions.conservation
    found = [(group.name or group.motif, group.width, group.sites) for group in groups[: len(COLOURS)]]
    n_sites = np.bincount(np.concatenate([np.empty(0, int), *(s.sequence for _, _, s in found)]), minlength=len(names))
    shown = np.argsort(-n_sites, kind="stable")[:MAP_ROWS]
    lengths, row_of = regions.length, np.full(len(names), -1)
    row_of[shown] = np.arange(len(shown))
    anchors = regions.anchors.bases
    left, right = -int(anchors[shown].max()), int((lengths - anchors)[shown].max())
    longest, labelled = right - left, len(shown) <= LABELLED_ROWS
    thickness = np.clip(450 * max((width for _, width, _ in found), default=0) / longest, 3.5 if labelled else 2, 40)
    edges = np.linspace(left, right, min(MAP_COLUMNS, max(1, longest // 8)) + 1)
    track = np.full((len(shown), len(edges) - 1), np.nan)
    for row, region in enumerate(shown):
        own = (
            np.zeros(lengths[region])
            if conservation is None
            else conservation[regions.offsets[region] : regions.offsets[region + 1]] / MAX_IDENTITY
        )
        bins = np.searchsorted(edges, np.arange(len(own)) - anchors[region], side="right") - 1
        sizes = np.bincount(bins, minlength=track.shape[1])
        track[row, sizes > 0] = np.bincount(bins, own, track.shape[1])[sizes > 0] / sizes[sizes > 0]

    figure = new_figure(8, 1.2 + 0.16 * min(len(shown), LABELLED_ROWS))
    axes = figure.subplots()
    greys = LinearSegmentedColormap.from_list("", ["#f1f1f1", "#e4e4e4", "#8c8c8c"])
    image = axes.imshow(
        track,
        greys,
        aspect="auto",
        vmin=0,
        vmax=1,
        extent=(left, right, len(shown) - 0.5, -0.5),
        interpolation="nearest",
    )
    if labelled:
        axes.hlines(np.arange(len(shown) + 1) - 0.5, left, right, color="white", linewidth=3)
    for (label, width, sites), colour in zip(found, COLOURS, strict=False):
        sites = sites.take(row_of[sites.sequence] >= 0)
        x, y, reach = (
            sites.start + width / 2 - anchors[sites.sequence],
            row_of[sites.sequence],
            max(0.45, len(shown) / 500),
        )
        lines = np.stack([np.stack([x, y - reach], axis=1), np.stack([x, y + reach], axis=1)], axis=1)
        axes.add_collection(
            LineCollection(
                list(lines),
                color=colour,
                linewidth=thickness,
                label=short(label),
                rasterized=len(sites) > 1000,
            ),
            autolim=False,
        )
    axes.set_yticks(*((np.arange(len(shown)), [short(names[row], 22) for row in shown]) if labelled else ([],)))
    axes.set(
        xlabel=f"bp from {regions.anchor_name}", ylabel="" if labelled else f"{len(shown):,} of {len(names):,} regions"
    )
    _mark_anchor(axes, edges)
    axes.tick_params(axis="y", length=0, labelsize=7.5)
    axes.spines["left"].set_visible(False)
    if found:
        for handle in figure.legend(loc="outside upper left", ncols=3).legend_handles:
            handle.set_linewidth(4)
    if conservation is not None:
        figure.colorbar(
            image, label="Conservation", shrink=min(1, 12 / min(len(shown), LABELLED_ROWS)), aspect=12, anchor=(0, 1)
        )
    return figure


@styled()
def positions(groups: Sequence[SiteGroup], regions: ResultRegions) -> Figure:
    anchors = regions.anchors.bases
    centres = [group.sites.start + group.width / 2 - anchors[group.sites.sequence] for group in groups]
    edges: Array = np.linspace(
        np.quantile(np.concatenate(centres), 0.01), np.quantile(regions.length - anchors, 0.99), 21
    )
    counts = np.array([np.histogram(own, edges)[0] for own in centres])
    shown, n_columns = groups[:PLACED], 4
    n_rows = -(-len(shown) // n_columns)
    figure = new_figure(8, 0.4 + 1.3 * n_rows)
    for number, group in enumerate(shown):
        axes = figure.add_subplot(n_rows, n_columns, number + 1, title=short(group.motif, 20))
        axes.stairs(counts[number], edges, fill=True, color=SET)
        axes.stairs(counts.sum(axis=0) * counts[number].sum() / counts.sum(), edges, color="#333333", linestyle=":")
        _mark_anchor(axes, edges)
        axes.locator_params(nbins=3)
    figure.supxlabel(f"bp from {regions.anchor_name}", fontsize="medium")
    figure.supylabel("Sites", fontsize="medium")
    return figure


@styled()
def spacing(row: Mapping[str, Any], label: str, histograms: Table, cores: Sequence[Matrix]) -> Figure:
    """The two logos as they lie, over a histogram for each orientation."""
    columns = {name: np.array(column) for name, column in histograms.items()}
    of_pair = (columns["first"] == row["first"]) & (columns["second"] == row["second"])
    orientations = list(dict.fromkeys(columns["orientation"][of_pair].tolist()))
    figure = new_figure(8, 1.5 + 0.7 * len(orientations))
    logos, *panels = figure.subplots(1 + len(orientations), height_ratios=[0.9] + [1] * len(orientations))
    by_id = {core.id: core for core in cores}
    _draw_pair(logos, row, label, by_id[row["first"]], by_id[row["second"]])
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


def _draw_pair(axes: Any, row: Mapping[str, Any], label: str, first: Matrix, second: Matrix) -> None:
    gap = min(row["gap"], WIDEST_DRAWN_GAP)
    draw_logo(axes, first.frequencies, 0, 0, row["orientation"][0] == "<")
    draw_logo(axes, second.frequencies, first.width + gap, 0, row["orientation"][1] == "<")
    if gap:
        spacer = "N" * gap if gap <= 2 else f"{row['gap']} bp"
        axes.text(first.width + gap / 2, 0.2, spacer, ha="center", color="#555555")
    where = f"{row['orientation']} at {row['distance']:g} bp"
    title = f"{short(label, 70)}, {where}: {chance('q', row['q_value'])}"
    axes.set(xlim=(0, max(45, first.width + gap + second.width)), ylim=(0, 2), title=title)
    axes.set_axis_off()


@styled()
def heatmap(matrices: list[Matrix], sets: list[str], z: Array) -> Figure:
    """`z` has shape (matrices, sets)."""
    rows, columns = _clustered(z), _clustered(z.T)
    # In inches, placed by hand, since an automatic layout would draw every label three times.
    width, height = float(np.clip(0.3 * len(sets), 1.2, 6.5)), 0.27 * len(matrices)
    below = 0.3 + 0.07 * max(len(short(name, 24)) for name in sets)
    figure = Figure((width + 3.7, height + below + 0.1))
    logos, cells, scale = (
        figure.add_axes(Bbox.from_bounds(*box).transformed(figure.dpi_scale_trans - figure.transFigure).bounds)
        for box in ((0, below, 1.5, height), (2.8, below, width, height), (width + 3, below, 0.15, min(height, 1.8)))
    )
    limit = float(np.clip(np.abs(z).max(), 5, 12))
    image = cells.imshow(
        z[np.ix_(rows, columns)], "RdBu_r", aspect="auto", vmin=-limit, vmax=limit, interpolation="none"
    )
    label_size = 8 if len(sets) <= 40 else 5.5
    cells.set_xticks(
        np.arange(len(sets)), [short(sets[column], 24) for column in columns], rotation=90, size=label_size
    )
    cells.set_yticks(np.arange(len(rows)), [short(matrices[row].name or matrices[row].id, 16) for row in rows], size=8)
    cells.tick_params(length=0)
    cells.spines[:].set_visible(False)
    figure.colorbar(image, cax=scale, label="z", extend="both")

    row_height, widest = 2.3, max(matrix.width for matrix in matrices)  # a logo is up to 2 bits high
    for place, row in enumerate(rows[::-1]):
        draw_logo(logos, matrices[row].frequencies, widest - matrices[row].width, row_height * place + 0.15)
    logos.set(xlim=(0, widest), ylim=(0, row_height * len(rows)))
    logos.set_axis_off()
    return figure


def _clustered(profiles: Array) -> Array:
    """An order of the rows in which those of the same shape, whatever their size, are neighbours."""
    from scipy.cluster.hierarchy import leaves_list, linkage  # too slow to load for every report

    if len(profiles) < 3:
        return np.arange(len(profiles))
    scaled = profiles / np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-9)
    return leaves_list(linkage(scaled, "average", optimal_ordering=True))
