"""The figures of `activity`."""

from collections.abc import Sequence

import numpy as np

from cismo.engine.dna import Array
from cismo.report.charts import Chart, number, padded
from cismo.report.drawing import FAINT, SET, WIDTH, Drawing, short, text_width
from cismo.report.heatmap import shades

MOST_POINTS = 6000  # of a panel


def spreads_figure(labels: Sequence[str], spreads: Array) -> Drawing:
    """A bar for each family, from the spread of 1 that noise alone gives."""
    labels, row = [short(label, 50) for label in labels], 20
    left = text_width(*labels) + 14
    drawing = Drawing(left + 380, row * len(labels) + 54)
    chart = Chart(drawing, (left, 6, 360, row * len(labels) + 4), (0, max(1.5, 1.05 * spreads.max())), (0, 1))
    for place, (label, end) in enumerate(zip(labels, chart.x(spreads).tolist(), strict=True)):
        drawing.text(label, left - 8, 16 + row * place, anchor="end")
        drawing.boxes(left, 9 + row * place, end - left, 14, SET)
    chart.upright(1, thickness=1, dotted=True)
    chart.x_axis("standard deviation of z among the cells")
    return drawing


def embedding_figure(points: Array, labels: Sequence[str], z: Array) -> Drawing:
    """A panel for each column of `z`, with the cells that stand out most on top."""
    (shown,) = np.nonzero(np.isfinite(points).all(axis=1))
    shown = shown[:: 1 + len(shown) // MOST_POINTS]
    points, z, n_across = points[shown], z[shown], 3
    side, dot = WIDTH // n_across, float(np.clip(150 / np.sqrt(len(points)), 2, 7))
    drawing = Drawing(WIDTH, (side + 8) * -(-len(labels) // n_across))
    for place, (label, values) in enumerate(zip(labels, z.T, strict=True)):
        left, top = side * (place % n_across), (side + 8) * (place // n_across)
        chart = Chart(drawing, (left + 8, top + 36, side - 24, side - 36), padded(points[:, 0]), padded(points[:, 1]))
        limit = float(np.ceil(max(2, np.quantile(np.abs(values), 0.99))))
        drawing.text(short(label, 36), left + 8, top + 10)
        drawing.text(f"z from {number(-limit)} (blue) to {limit:g} (red)", left + 8, top + 25, colour=FAINT, size=10)
        x, y, steps = chart.x(points[:, 0]), chart.y(points[:, 1]), np.rint(np.clip(values / limit, -1, 1) * 5) / 5
        for step in sorted(np.unique(steps).tolist(), key=abs):
            colour = f"#{shades(np.array([step]))[0]:06x}" if step else "#dddddd"
            drawing.boxes(x[steps == step] - dot / 2, y[steps == step] - dot / 2, dot, dot, colour)
    return drawing
