"""Figures of a model that was fitted to values, or that has grown."""

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.modules.fitted.model import FittedModel, FittedTerm
from cismo.report.charts import Chart, padded
from cismo.report.drawing import COLOURS, CONTROL, FAINT, INK, WIDTH, Drawing, short
from cismo.report.module_figures import prominence
from cismo.report.motif_figures import LOGO

MOST_DOTS = 3000
LOGO_WIDTH, BEFORE, AFTER, PROFILE = 200, 190, 410, 630  # and the left of three columns


def terms(fitted: FittedModel) -> Drawing:
    """A row for each major term: its name, direction and loss, its logo before and after fitting, and its profile."""
    drawing, top = Drawing(WIDTH, 0), 30.0
    for heading, left in (
        ("Term, and its loss", 0),
        ("In the library", BEFORE),
        ("Fitted", AFTER),
        ("Where it acts", PROFILE),
    ):
        drawing.text(heading, left, 8, bold=True)
    for term in fitted.major_terms:
        size, colour = prominence(term.loss, fitted.terms[0].loss), COLOURS[term.direction < 0]
        names = " + ".join(matrix.name or "new" for matrix in term.matrices)
        families = " + ".join(dict.fromkeys(filter(None, (matrix.family for matrix in term.matrices))))
        drawing.text(short(f"{term.matrices[0].id.rstrip('a')}: {names}", 26), 0, top + 6, bold=size > 0.7)
        drawing.text(short(families, 28), 0, top + 21, colour=FAINT, size=11)
        bar = 90 * term.loss / (fitted.terms[0].loss or 1)
        drawing.boxes(0, top + 31, max(bar, 1), 9, colour)
        drawing.text(f"{term.loss:.3f}, {'up' if term.direction > 0 else 'down'}", bar + 5, top + 35, colour=colour)
        chart = Chart(drawing, (PROFILE, top + 2, WIDTH - PROFILE - 16, 38), fitted.span, (0, 1))
        chart.line(fitted.span, 0, CONTROL, 0.5)
        for weights, is_reverse in zip(term.profile, (False, True), strict=True):
            chart.line(np.linspace(*fitted.span, len(weights)), weights, colour, dotted=is_reverse)
        top = max(_logos(drawing, fitted, term, top, size), top + 42) + 16
    chart.x_axis(f"bp from the {fitted.anchor}")
    drawing.height = top + 34
    return drawing


def _logos(drawing: Drawing, fitted: FittedModel, term: FittedTerm, top: float, size: float) -> float:
    """Returns their bottom. A pair's lie one above the other."""
    for place, (matrix, origin) in enumerate(zip(term.matrices, term.origins, strict=True)):
        if place:
            facings, distance = fitted.spacing_of(term)
            drawing.text("{} to {} bp from, facing {}".format(*distance, facings), AFTER, top + 10, colour=FAINT)
            top += 20
        step = size * min(14, LOGO_WIDTH / max(matrix.width, origin.width if origin else 0))
        drawing.logo(matrix.frequencies, AFTER, top, step, size * LOGO)
        if origin:
            drawing.logo(origin.frequencies, BEFORE, top, step, size * LOGO)
        top += size * LOGO
        if not matrix.name:
            drawing.text(
                f"began as {short(origin.name or origin.id, 20) if origin else 'noise'}", BEFORE, top + 9, colour=FAINT
            )
            top += 12
    return top


def predictions(predicted: Array, measured: Array) -> Drawing:
    drawing, rows = Drawing(400, 340), np.flatnonzero(~np.isnan(predicted))
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:MOST_DOTS]]
    span = padded(predicted[rows], measured[rows])
    chart = Chart(drawing, (62, 8, 290, 290), span, span)
    for part in np.array_split(rows, 6):  # dots of one mark do not darken one another
        drawing.boxes(chart.x(predicted[part]) - 1.2, chart.y(measured[part]) - 1.2, 2.4, 2.4, COLOURS[0], opacity=0.4)
    chart.line(span, span, INK, 1, dotted=True)
    chart.x_axis("Predicted")
    chart.y_axis("Measured")
    return drawing
