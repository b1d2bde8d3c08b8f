"""The z of some matrices in many sets."""

from collections.abc import Sequence

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.report.charts import number
from cismo.report.drawing import FAINT, FONT, INK, Drawing, short, text_width

IN_GIVEN_ORDER = 15  # sets; so few are times or clusters, whose order the reader knows
_BLUE_TO_RED = np.array([(33, 102, 172), (146, 197, 222), (247, 247, 247), (244, 165, 130), (178, 24, 43)])


def heatmap(
    matrices: Sequence[Matrix],
    labels: Sequence[str],
    sets: Sequence[str],
    z: Array,
    marked: Array,
    least_limit: float = 6,
) -> Drawing:
    """`z` and `marked` have shape (matrices, sets). Rows go by the set that leads them."""
    across = _alike_together(z.T) if len(sets) > IN_GIVEN_ORDER else np.arange(len(sets))
    down = np.lexsort((-z.max(axis=1), z[:, across].argmax(axis=1), z.max(axis=1) < -z.min(axis=1)))
    matrices, labels = [matrices[row] for row in down], [short(labels[row], 46) for row in down]
    sets, z, marked = [short(sets[own], 28) for own in across.tolist()], z[down][:, across], marked[down][:, across]
    width, height = min(max(520 / len(sets), 12), 34), 26  # of a cell
    size, widest = min(FONT, 0.8 * width), max(matrix.width for matrix in matrices)
    step = min(8, 160 / widest)
    left, top = step * widest + text_width(*labels) + 16, text_width(*sets, size=size) * 0.87 + 16
    right = left + width * len(sets)
    drawing = Drawing(right + max(top / 2, 90), top + max(height * len(matrices), 150) + 4)

    limit = float(np.ceil(np.clip(np.abs(z).max(), least_limit, 12)))
    colours, y, x = shades(z / limit), top + height * np.arange(len(z)), left + width * np.arange(len(sets))
    for shade in np.unique(colours).tolist():
        rows, columns = np.nonzero(colours == shade)
        drawing.boxes(x[columns], y[rows], width - 1, height - 1, f"#{shade:06x}")
    is_dark = np.abs(z) > 0.75 * limit
    for is_own, colour in ((marked & is_dark, "#ffffff"), (marked & ~is_dark, INK)):
        rows, columns = np.nonzero(is_own)
        _dots(drawing, x[columns] + (width - 1) / 2, y[rows] + (height - 1) / 2, colour)
    for matrix, label, own in zip(matrices, labels, y.tolist(), strict=True):
        drawing.text(label, left - step * widest - 16, own + height / 2, anchor="end")
        drawing.logo(matrix.frequencies, left - step * widest - 8, own + 1, step, height - 3)
    for name, own in zip(sets, x.tolist(), strict=True):
        drawing.text(name, own + width / 2, top - 6, size=size, angle=60)

    for place, shade in enumerate(shades(np.linspace(1, -1, 21)).tolist()):
        drawing.boxes(right + 16, top + 6 + 5 * place, 12, 5.5, f"#{shade:06x}")
    for place, label in enumerate((f"z ≥ {limit:g}", "0", f"z ≤ {number(-limit)}")):
        drawing.text(label, right + 33, top + 8.5 + 50 * place, colour=FAINT, size=10)
    _dots(drawing, np.array([right + 22]), np.array([top + 132]), INK)
    drawing.text("q ≤ 0.05", right + 33, top + 132, colour=FAINT, size=10)
    return drawing


def shades(values: Array) -> Array:
    """Colours as 24-bit numbers, from blue at -1 to red at 1."""
    stops = np.linspace(-1, 1, len(_BLUE_TO_RED))
    red, green, blue = (np.interp(np.round(20 * values) / 20, stops, own).astype(int) for own in _BLUE_TO_RED.T)
    return red << 16 | green << 8 | blue


def _dots(drawing: Drawing, x: Array, y: Array, colour: str) -> None:
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    drawing.lines(np.add.outer(x, 2.6 * np.cos(angles)), np.add.outer(y, 2.6 * np.sin(angles)), colour, 0)


def _alike_together(profiles: Array) -> Array:
    """An order of the rows, from the first, in which each is followed by the one whose shape is most like its own."""
    scaled = profiles / np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-9)
    cosines, order = (scaled @ scaled.T).round(6), [0]
    while len(order) < len(profiles):
        cosines[:, order[-1]] = -np.inf
        order.append(int(cosines[order[-1]].argmax()))
    return np.array(order)
