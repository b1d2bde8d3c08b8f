"""Figures of motifs and their sites."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from cismo.engine.compare import align
from cismo.engine.conservation import MAX_IDENTITY
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.io.sites import Regions, SiteGroup
from cismo.report.drawing import COLOURS, CONTROL, SET, Figure, canvas, draw_logo, new_figure, short, styled
from cismo.results.wording import chance

MAP_ROWS, LABELLED_ROWS, MAP_COLUMNS = 1000, 60, 700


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


def mark_anchor(axes: Axes, edges: Array) -> None:
    """A line at position 0, if the regions run past it."""
    if edges[0] < 0 < edges[-1]:
        axes.axvline(0, color="#333333", linewidth=0.6)


@styled()
def evidence(score: float, p_value: float, null: Array, group: SiteGroup, regions: Regions) -> Figure:
    figure = new_figure(8, 1.9)
    *nulls, profile = figure.subplots(1, 2 if len(null) else 1, squeeze=False)[0]
    for axes in nulls:
        axes.hist(null, bins=12, color=CONTROL)
        axes.axvline(score, color=COLOURS[1])
        axes.set(
            title=f"This motif (line) and {len(null)} random sets: {chance('p', p_value)}",
            xlabel="Score",
            ylabel="Sets",
        )
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    sites, width, starts = group.sites, group.width, -regions.anchors.bases
    ends = starts + regions.length
    positions = sites.start + width / 2 + starts[sites.sequence]
    edges = np.linspace(starts.min(), ends.max(), 21 if regions.summit is None else 42)
    profile.hist(positions, edges, color=SET)
    covering = np.diff(np.clip(edges, starts[:, None] + width / 2, ends[:, None] - width / 2)).sum(axis=0) + 1e-9
    profile.stairs(len(sites) * covering / covering.sum(), edges, color="#333333", linestyle=":")
    profile.set(title="Positions (dotted: if spread evenly)", xlabel=f"bp from {regions.anchor_name}", ylabel="Sites")
    mark_anchor(profile, edges)
    profile.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


@styled()
def site_map(regions: Regions, groups: Sequence[SiteGroup]) -> Figure:
    """Regions with most sites come first."""
    names, conservation = regions.gene.tolist(), regions.conservation
    found = [(group.name or group.motif, group.width, group.sites) for group in groups]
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
    mark_anchor(axes, edges)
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
