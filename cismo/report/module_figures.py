"""Figures of a module search."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.modules.model import Module, Pair, Single
from cismo.report.charts import Chart, null_chart, padded
from cismo.report.drawing import CONTROL, FAINT, INK, SET, WIDTH, Drawing, short
from cismo.report.motif_figures import LOGO, STEP


def prominence(loss: float, largest: float) -> float:
    """The size of a term's logo, whose area then goes with its loss as far as it can still be read."""
    return max(0.35, math.sqrt(loss / largest)) if largest else 1.0


def diagram(modules: Sequence[Module], library: Mapping[str, Matrix], losses: Mapping[Single | Pair, float]) -> Drawing:
    """A row per single or pair. Arrows show the orientations that a pair allows."""
    terms = [(module, term) for module in modules for term in module.terms]
    members = [[term.matrix] if isinstance(term, Single) else term.matrices for _, term in terms]
    firsts = max(max(library[names[0]].width for names in members), 8)
    seconds = max((library[names[1]].width for names in members if len(names) > 1), default=0)
    lefts, height = (120, 120 + STEP * (firsts + 8)), LOGO + 46
    drawing = Drawing(lefts[1] + STEP * max(seconds, 12), height * len(terms))
    for row, ((module, term), names) in enumerate(zip(terms, members, strict=True)):
        top, bottom = height * row + 22, height * row + 22 + LOGO
        lines = [f"K{list(modules).index(module) + 1}"] if len(modules) > 1 else []
        if module.placement:
            lines.append(f"weight {term.impact:+.2f}")
        else:
            lines += [f"impact {term.impact:.2f}", f"up to {term.count}\u00d7"]
        size = 1.0
        if term in losses:
            size = prominence(losses[term], max(losses.values()))
            lines.append(f"loss {losses[term]:.3f}")
        for place, line in enumerate(lines):
            drawing.text(line, 0, top + 12 + 16 * place, colour=FAINT)
        for place, (name, left) in enumerate(zip(names, lefts, strict=False)):
            matrix, cutoff = library[name], term.cutoff if isinstance(term, Single) else term.cutoffs[place]
            threshold = f"@ {cutoff:g}" if module.placement else f"≥ {cutoff:.2f}"
            drawing.text(
                f"{short(matrix.name or matrix.id, 20)} {threshold}",
                left,
                top - 12,
                colour=INK if size > 0.5 else FAINT,
            )
            drawing.logo(matrix.frequencies, left, bottom - size * LOGO, size * STEP, size * LOGO)
            if not isinstance(term, Single):
                _arrow(drawing, left, left + size * STEP * matrix.width, bottom + 9, term.orientations[place])
        if not isinstance(term, Single):
            ends = lefts[0] + size * STEP * library[names[0]].width + 10, lefts[1] - 10
            distance = " to ".join(map(str, dict.fromkeys(term.distance)))
            drawing.lines(ends, bottom - 16, FAINT, dotted=True)
            drawing.text(f"{distance} bp", sum(ends) / 2, bottom - 27, anchor="middle")
    return drawing


def _arrow(drawing: Drawing, left: float, right: float, y: float, orientation: str) -> None:
    drawing.lines((left, right), y)
    for tip, back, opposite in ((left, left + 7, ">"), (right, right - 7, "<")):
        if orientation != opposite:
            drawing.lines((back, tip, back), (y - 4, y, y + 4))


def separation(scores: Array, in_set: Array, threshold: float, held_out: tuple[Array, Array, float] | None) -> Drawing:
    """`held_out` has each promoter's score and fold, and the AUC."""
    drawing, x, edges = Drawing(WIDTH, 260), np.linspace(0, 1, 200), np.linspace(0, 1, 26)
    sides = scores[~in_set], scores[in_set]
    densities = [np.histogram(own, edges, density=True)[0] for own in sides]
    tallest = 1.1 * np.max(densities)
    chart = Chart(drawing, (62, 44, 400 if held_out else WIDTH - 86, 176), (0, 1), (0, tallest))
    for own, density, colour in zip(sides, densities, (CONTROL, SET), strict=True):
        chart.bars(edges, density, colour, opacity=0.55)
        if own.std() > 0:
            normal = np.exp(-0.5 * ((x - own.mean()) / own.std()) ** 2) / (own.std() * np.sqrt(2 * np.pi))
            chart.line(x, np.minimum(normal, tallest), colour)
    chart.upright(threshold, INK, dotted=True)
    drawing.text("Scores, with fitted normals (dotted: the threshold)", 62, 11)
    drawing.legend([("Control", CONTROL), ("Set", SET)], 62, 30)
    chart.x_axis("Score")
    chart.y_axis("Density")
    if held_out:
        values, folds, auc = held_out
        rates = [
            _true_rate(values[folds == k], in_set[folds == k], x)
            for k in np.unique(folds[folds >= 0])
            if len(set(in_set[folds == k])) > 1
        ]
        chart = Chart(drawing, (560, 24, 196, 196), (0, 1), (0, 1))
        chart.line([0, *x], [0, *np.mean(rates, axis=0)], SET)
        chart.line((0, 1), (0, 1), CONTROL, dotted=True)
        chart.title(f"Model alone, AUC {auc:.2f}")
        chart.x_axis("Share of the control called")
        chart.y_axis("Share of the set called")
    return drawing


def _true_rate(scores: Array, in_set: Array, false_rates: Array) -> Array:
    thresholds = np.append(np.inf, np.unique(scores)[::-1])
    false, true = (
        1 - np.searchsorted(np.sort(own), thresholds) / len(own) for own in (scores[~in_set], scores[in_set])
    )
    return np.interp(false_rates, false, true)


def gain(baseline_auc: float, added_auc: float) -> Drawing:
    drawing = Drawing(WIDTH, 110)
    bars = ("Length and composition alone", baseline_auc, CONTROL), ("With the matrices", baseline_auc + added_auc, SET)
    chart = Chart(
        drawing, (200, 4, WIDTH - 244, 66), (min(0.5, baseline_auc, baseline_auc + added_auc), 1), (1.6, -0.6)
    )
    for row, (label, auc, colour) in enumerate(bars):
        chart.line((0.5, auc), row, colour, 24)
        drawing.text(label, 192, float(chart.y(row)), anchor="end")
        drawing.text(f"{auc:.2f}", float(chart.x(max(auc, 0.5))) + 5, float(chart.y(row)))
    chart.x_axis("Held-out AUC")
    return drawing


def search(history: Array, fitness: float, permuted: Sequence[float]) -> Drawing:
    drawing, generations = Drawing(WIDTH, 220), np.arange(len(history)) + 1
    width = (WIDTH / 2 if permuted else WIDTH) - 86
    chart = Chart(drawing, (62, 44, width, 136), padded(generations), padded(history))
    for column, colour in zip(history.T, (SET, CONTROL), strict=True):
        chart.line(generations, column, colour)
    drawing.text("Fitness by generation, before pruning", 62, 11)
    drawing.legend([("Best", SET), ("Mean", CONTROL)], 62, 30)
    chart.x_axis("Generation", whole=True)
    chart.y_axis("Fitness")
    if permuted:
        chart = null_chart(drawing, (WIDTH / 2 + 62, 24, width, 156), permuted, fitness)
        chart.title(f"This model (line) and {len(permuted)} label shuffles")
        chart.x_axis("Fitness")
        chart.y_axis("Searches", whole=True)
    return drawing
