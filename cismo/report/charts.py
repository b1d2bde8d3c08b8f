"""A chart within a drawing: its axes, and marks in the units of its data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cismo.engine.dna import Array
from cismo.report.drawing import COLOURS, CONTROL, INK, Drawing, text_width

Span = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, width and height


@dataclass(frozen=True)
class Chart:
    drawing: Drawing
    box: Box  # without the axes
    x_span: Span
    y_span: Span  # from the bottom

    def x(self, values: Any) -> Array:
        return self.box[0] + self.box[2] * _share_of(values, self.x_span)

    def y(self, values: Any) -> Array:
        return self.box[1] + self.box[3] * (1 - _share_of(values, self.y_span))

    def line(self, x: Any, y: Any, colour: str = INK, thickness: float = 1.5, **style: Any) -> None:
        self.drawing.lines(self.x(x), self.y(y), colour, thickness, **style)

    def upright(self, x: float, colour: str = INK, thickness: float = 1.5, **style: Any) -> None:
        self.line(x, self.y_span, colour, thickness, **style)

    def bars(self, edges: Array, heights: Any, colour: str, **style: Any) -> None:
        self.line(edges.repeat(2), np.concatenate([[0], np.repeat(heights, 2), [0]]), colour, 0, **style)

    def title(self, text: str) -> None:
        self.drawing.text(text, self.box[0], self.box[1] - 13)

    def x_axis(self, label: str = "", numbered: bool = True, whole: bool = False) -> None:
        left, top, width, height = self.box
        values, bottom = ticks(self.x_span, width / 45, whole), top + height
        self.drawing.lines((left, left + width), bottom)
        self.drawing.lines(self.x(values)[:, None], (bottom, bottom + 4))
        for value, x in zip(values, self.x(values).tolist(), strict=True) if numbered else ():
            self.drawing.text(number(value), x, bottom + 13, anchor="middle")
        self.drawing.text(label, left + width / 2, bottom + 30, anchor="middle")

    def y_axis(self, label: str = "", whole: bool = False) -> None:
        left, top, _, height = self.box
        values = ticks(self.y_span, min(height / 17, 6), whole)
        self.drawing.lines(left, (top, top + height))
        self.drawing.lines((left - 4, left), self.y(values)[:, None])
        for value, y in zip(values, self.y(values).tolist(), strict=True):
            self.drawing.text(number(value), left - 7, y, anchor="end")
        self.drawing.text(
            label, left - 18 - text_width(*map(number, values)), top + height / 2, anchor="middle", angle=90
        )


def _share_of(values: Any, span: Span) -> Array:
    return (np.asarray(values) - span[0]) / ((span[1] - span[0]) or 1)


def padded(*values: Any) -> Span:
    """A span that holds them all, with some room at both ends."""
    low, high = min(map(np.min, values)), max(map(np.max, values))
    room = (high - low) / 25 or 0.5
    return float(low - room), float(high + room)


def ticks(span: Span, most: float, whole: bool = False) -> list[float]:
    """Round numbers, which part the span into at most so many steps."""
    low, high = sorted(span)
    least = max((high - low) / max(most, 2), 1 if whole else 1e-9)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * 0.999)
    return [step * count for count in range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)]


def number(value: float) -> str:
    return f"{value:,.10g}".replace("-", "\u2212")


def null_chart(drawing: Drawing, box: Box, by_chance: Sequence[float] | Array, found: float) -> Chart:
    """A histogram of what chance gave, with a line at what was found."""
    counts, edges = np.histogram(by_chance, 12)
    chart = Chart(drawing, box, padded(edges, found), (0, counts.max()))
    chart.bars(edges, counts, CONTROL)
    chart.line((edges[1:] + edges[:-1])[:, None] / 2, np.outer(counts, (0, 1)), CONTROL)  # bars may be too thin to see
    chart.upright(found, COLOURS[1], 2)
    return chart
