"""Figures of motifs: their logos, their sites and their spacings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cismo.engine.compare import align
from cismo.engine.conservation import MAX_IDENTITY
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.io.sites import ResultRegions, SiteGroup
from cismo.io.tsv import Table
from cismo.report.charts import Box, Chart, null_chart
from cismo.report.drawing import COLOURS, FAINT, SET, WIDTH, Drawing, Shading, short, text_width
from cismo.report.wording import chance

MAP_ROWS, LABELLED_ROWS = 1000, 60
PLACED = 12  # motifs whose positions are drawn
WIDEST_DRAWN_GAP = 12
STEP, LOGO = 18, 50  # a logo's width for each position, and its height


def logo_on_both_strands(matrix: Matrix, known: Matrix | None) -> Drawing:
    """With the known matrix lined up under each strand."""
    logos = _lined_up(matrix, known)
    span = max(place + len(frequencies) for place, frequencies in logos)
    drawing, step = Drawing(WIDTH, (LOGO + 26) * len(logos)), min(STEP, WIDTH / 2 / (span + 2))
    for row, (place, frequencies) in enumerate(logos):
        top, backwards = 20 + row * (LOGO + 26), span - place - len(frequencies)
        drawing.logo(frequencies, step * place, top, step, LOGO)
        drawing.logo(frequencies, WIDTH / 2 + step * backwards, top, step, LOGO, flip=True)
    drawing.text("This motif", 0, 9, colour=FAINT)
    drawing.text("Other strand", WIDTH / 2, 9, colour=FAINT)
    drawing.text(f"Known: {short(known.label)}" if known else "", 0, LOGO + 35, colour=FAINT)
    return drawing


def small_logo(matrix: Matrix, below: Matrix | None) -> Drawing:
    """For a table."""
    logos = _lined_up(matrix, below)
    span = max(place + len(frequencies) for place, frequencies in logos)
    step, height = min(10, 200 / span), 32
    drawing = Drawing(step * span, (height + 2) * len(logos))
    for row, (place, frequencies) in enumerate(logos):
        drawing.logo(frequencies, step * place, (height + 2) * row + 2, step, height)
    return drawing


def _lined_up(matrix: Matrix, other: Matrix | None) -> list[tuple[int, Array]]:
    """Where each begins, and its frequencies on the strand of the first."""
    if other is None:
        return [(0, matrix.frequencies)]
    alignment = align([matrix], [other])
    shift, turned = int(alignment.shift[0, 0]), other.frequencies[::-1, ::-1]
    return [
        (max(0, -shift), matrix.frequencies),
        (max(0, shift), turned if alignment.reverse[0, 0] else other.frequencies),
    ]


def logo_list(entries: Sequence[tuple[Matrix, str]]) -> Drawing:
    """Each logo beside its caption."""
    captions = [[short(line, 70) for line in caption.splitlines()] for _, caption in entries]
    beside = STEP * (1 + max((matrix.width for matrix, _ in entries), default=0))
    width = beside + text_width(*(line for lines in captions for line in lines))
    drawing = Drawing(width, (LOGO + 12) * len(entries) + 4)
    for row, ((matrix, _), lines) in enumerate(zip(entries, captions, strict=True)):
        top = (LOGO + 12) * row + 6
        drawing.logo(matrix.frequencies, 0, top, STEP, LOGO)
        for place, line in enumerate(lines):
            drawing.text(line, beside, top + LOGO / 2 + 16 * (place - (len(lines) - 1) / 2))
    return drawing


def _centres(group: SiteGroup, regions: ResultRegions) -> Array:
    """Of the sites, counted from their regions' anchors."""
    return group.sites.start + group.width / 2 - regions.anchors.bases[group.sites.sequence]


def _profile(
    drawing: Drawing, box: Box, group: SiteGroup, regions: ResultRegions, others: Sequence[SiteGroup] = ()
) -> Chart:
    """The sites by position, against an even spread or else against that of the `others`."""
    sample = slice(None, None, 1 + len(regions) // MAP_ROWS)
    starts, half = -regions.anchors.bases[sample], group.width / 2
    ends = starts + regions.length[sample]
    first, last = np.quantile(starts, 0.01, method="lower"), np.quantile(ends, 0.99, method="higher")
    edges = np.linspace(first, last, 21 if regions.summit is None else 42)
    counts = np.histogram(_centres(group, regions), edges)[0]
    if others:
        usual = np.histogram(np.concatenate([_centres(other, regions) for other in others]), edges)[0]
    else:
        usual = np.diff(np.clip(edges, starts[:, None] + half, ends[:, None] - half).sum(axis=0))
    expected = counts.sum() * usual / max(usual.sum(), 1e-9)
    chart = Chart(drawing, box, (edges[0], edges[-1]), (0, max(counts.max(), expected.max(), 1)))
    chart.bars(edges, counts, SET)
    chart.line(edges.repeat(2)[1:-1], expected.repeat(2), thickness=1, dotted=True)
    _mark_anchor(chart)
    chart.x_axis(f"bp from {regions.anchor_name}")
    chart.y_axis("Sites", whole=True)
    return chart


def _mark_anchor(chart: Chart) -> None:
    """A line at position 0, if the regions run past it."""
    if chart.x_span[0] < 0 < chart.x_span[1]:
        chart.upright(0, thickness=0.7)


def evidence(score: float, p_value: float, null: Array, group: SiteGroup, regions: ResultRegions) -> Drawing:
    drawing, left = Drawing(WIDTH, 180), 62 + WIDTH / 2 * bool(len(null))
    if len(null):
        chart = null_chart(drawing, (62, 24, WIDTH / 2 - 86, 116), null, score)
        chart.title(f"This motif (line) and {len(null)} random sets: {chance('p', p_value)}")
        chart.x_axis("Score")
        chart.y_axis("Sets", whole=True)
    _profile(drawing, (left, 24, WIDTH - left - 24, 116), group, regions).title("Positions (dotted: if spread evenly)")
    return drawing


def positions(groups: Sequence[SiteGroup], regions: ResultRegions, against_all: bool = False) -> Drawing:
    shown, width, height = groups[:PLACED], WIDTH / (2 if len(groups) <= 2 else 3), 160
    drawing = Drawing(WIDTH, height * -(-len(shown) // 3))
    for number, group in enumerate(shown):
        row, column = divmod(number, 3)
        box = 62 + column * width, 24 + row * height, width - 80, height - 68
        chart = _profile(drawing, box, group, regions, groups if against_all else ())
        chart.title(short(group.name or group.motif, 30))
    return drawing


def site_map(regions: ResultRegions, groups: Sequence[SiteGroup]) -> Drawing:
    """Of as many matrices as there are colours. Regions with most sites come first, and of many, those with none go."""
    groups = groups[: len(COLOURS)]
    n_sites = sum((np.bincount(g.sites.sequence, minlength=len(regions)) for g in groups), np.zeros(len(regions), int))
    n_shown = len(regions) if len(regions) <= LABELLED_ROWS else np.clip(np.count_nonzero(n_sites), 1, MAP_ROWS)
    shown, row_of = np.argsort(-n_sites, kind="stable")[:n_shown], np.full(len(regions), -1)
    row_of[shown] = rows = np.arange(len(shown))
    names = (regions.name if regions.has_nearest_genes else regions.gene)[shown].tolist()
    names = [short(name, 22) for name in names] if len(shown) <= LABELLED_ROWS else []
    left, height = max(text_width(*names, size=10) + 8, 28), 14 * len(names) or min(4 * len(shown), 560)
    drawing, labels = Drawing(WIDTH, 0), [short(group.name or group.motif) for group in groups]
    top = drawing.legend(list(zip(labels, COLOURS, strict=False)), left, 10) + 14
    drawing.height = top + height + 42

    starts = -regions.anchors.bases[shown]
    spans = np.column_stack([starts, starts + regions.length[shown]])
    box = left, top, WIDTH - left - 24, height
    chart = Chart(drawing, box, (spans.min(), spans.max()), (len(shown) - 0.5, -0.5))
    chart.line(spans, rows[:, None], "#efefef", 11 if names else height / len(shown))
    if regions.conservation is not None:
        _shade_by_conservation(chart, regions, regions.conservation, shown, bool(names))
    _mark_anchor(chart)
    for group, colour in zip(groups, COLOURS, strict=False):
        row = row_of[group.sites.sequence]
        x, y = chart.x(_centres(group, regions)[row >= 0]), chart.y(row[row >= 0])
        places = np.unique(x.round() + 1j * y.round())  # long regions have many more sites than pixels
        thickness = np.clip(chart.x(group.width) - chart.x(0), 4 if names else 3, 50)
        reach = 6 if names else max(1.25, height / len(shown) / 2)
        drawing.lines(places.real[:, None], np.add.outer(places.imag, (-reach, reach)), colour, thickness)
    for name, y in zip(names, chart.y(rows).tolist(), strict=False):
        drawing.text(name, left - 6, y, anchor="end", size=10)
    if len(shown) < len(regions) or not names:
        drawing.text(f"{len(shown):,} of {len(regions):,} regions", 0, top + height + 30, colour=FAINT)
    chart.x_axis(f"bp from {regions.anchor_name}")
    return drawing


def _shade_by_conservation(chart: Chart, regions: ResultRegions, identity: Array, shown: Array, parted: bool) -> None:
    """With a key under the chart. `parted` leaves a gap between the rows."""
    (first, last), (left, top, width, height) = chart.x_span, chart.box
    edges = np.linspace(first, last, int(np.clip((last - first) // 8, 1, width // 2)) + 1).astype(int)
    bounds = np.clip(edges + regions.anchors.bases[shown, None], 0, regions.length[shown, None])
    sums = np.array(
        [
            np.append(0, identity[start : start + own[-1]].cumsum(dtype=int))[own]
            for start, own in zip(regions.offsets[shown], bounds, strict=True)
        ]
    )

    def opacity(conservation: Array) -> Array:
        return 0.4 * conservation**3  # unrelated DNA is identical at many bases too

    track = opacity(np.diff(sums) / np.maximum(np.diff(bounds), 1) / MAX_IDENTITY)
    drawing, y = chart.drawing, top + height + 30
    drawing.marks.append(Shading(track, chart.box))
    if parted:
        chart.line(chart.x_span, np.arange(len(shown) + 1)[:, None] - 0.5, "#ffffff", 3)
    drawing.marks.append(Shading(0.06 + opacity(np.linspace(0, 1, 20))[None], (left + width - 70, y - 5, 60, 10)))
    drawing.text("Conservation 0", left + width - 74, y, anchor="end", colour=FAINT)
    drawing.text("1", left + width - 6, y, colour=FAINT)


def spacing(row: Mapping[str, Any], label: str, histograms: Table, cores: Sequence[Matrix]) -> Drawing:
    """The two logos as they lie, over a histogram for each orientation."""
    columns = {name: np.array(column) for name, column in histograms.items()}
    of_pair = (columns["first"] == row["first"]) & (columns["second"] == row["second"])
    orientations = list(dict.fromkeys(columns["orientation"][of_pair].tolist()))
    drawing, by_id = Drawing(WIDTH, 116 + 72 * len(orientations)), {core.id: core for core in cores}
    where = f"{row['orientation']} at {row['distance']:g} bp"
    drawing.text(f"{short(label, 70)}, {where}: {chance('q', row['q_value'])}", 70, 10)
    _draw_pair(drawing, row, by_id[row["first"]], by_id[row["second"]])
    spans = (0, columns["distance"][of_pair].max() + 1), (0, columns["n_regions"][of_pair].max())
    for number, orientation in enumerate(orientations):
        chart, is_last = Chart(drawing, (70, 90 + 72 * number, WIDTH - 94, 58), *spans), orientation == orientations[-1]
        own = of_pair & (columns["orientation"] == orientation)
        distances = columns["distance"][own]
        chart.bars(np.append(distances, distances[-1] + 1) - 0.5, columns["n_regions"][own], SET)
        if orientation == row["orientation"]:
            chart.bars(row["distance"] + np.array([-0.5, 0.5]), [row["n_regions"]], COLOURS[1])
        chart.line(distances, np.minimum(columns["expected"][own], spans[1][1]), thickness=1, dotted=True)
        chart.x_axis("bp between the centres" * is_last, numbered=is_last)
        chart.y_axis(whole=True)
        drawing.text(orientation, 0, chart.box[1] + 29)
    return drawing


def _draw_pair(drawing: Drawing, row: Mapping[str, Any], first: Matrix, second: Matrix) -> None:
    gap = min(row["gap"], WIDEST_DRAWN_GAP)
    step = min(STEP, (WIDTH - 70) / (first.width + gap + second.width))
    drawing.logo(first.frequencies, 70, 24, step, LOGO, row["orientation"][0] == "<")
    drawing.logo(second.frequencies, 70 + step * (first.width + gap), 24, step, LOGO, row["orientation"][1] == "<")
    spacer = "N" * gap if gap <= 2 else f"{row['gap']} bp"
    drawing.text(spacer, 70 + step * (first.width + gap / 2), 16 + LOGO, anchor="middle", colour=FAINT)
