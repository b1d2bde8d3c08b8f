"""A drawing as a matplotlib Figure, for those who would change it or save it in another format."""

from io import StringIO
from typing import Any

from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from cismo.report.drawing import LETTER_COLOURS, Drawing, Letters, Shapes, Text, letter_outlines

PIXELS_PER_INCH = 96
POINTS_PER_PIXEL = 72 / PIXELS_PER_INCH


class NotebookFigure(Figure):
    """Shows in a notebook whether or not pyplot is set up."""

    def _repr_svg_(self) -> str:
        self.savefig(text := StringIO(), format="svg")
        return text.getvalue()


def to_figure(drawing: Drawing) -> Figure:
    figure = NotebookFigure((drawing.width / PIXELS_PER_INCH, drawing.height / PIXELS_PER_INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, drawing.width), ylim=(drawing.height, 0))
    axes.set_axis_off()
    for mark in drawing.marks:
        if isinstance(mark, Text):
            _add_text(axes, mark)
        elif isinstance(mark, Letters):
            outlines = [letter_outlines()[code] * box[2:] + box[:2] for code, box in zip(*mark, strict=True)]
            colours = [LETTER_COLOURS[code] for code in mark.codes]
            axes.add_collection(PolyCollection(outlines, facecolors=colours, linewidths=0))
        elif isinstance(mark, Shapes):
            kind = LineCollection if mark.thickness else PolyCollection
            style = {"linewidth": mark.thickness * POINTS_PER_PIXEL, "linestyle": ":" if mark.dotted else "-"}
            axes.add_collection(kind(mark.points, color=mark.colour, alpha=mark.opacity, zorder=1, **style))
        else:
            left, top, width, height = mark.box
            extent = left, left + width, top + height, top
            axes.imshow(0 * mark.opacity, "gray", alpha=mark.opacity, aspect="auto", extent=extent, zorder=1)
    return figure


def _add_text(axes: Any, text: Text) -> None:
    axes.text(
        text.x,
        text.y,
        text.text,
        color=text.colour,
        size=text.size * POINTS_PER_PIXEL,
        weight="bold" if text.bold else "normal",
        rotation=text.angle,
        rotation_mode="anchor",
        horizontalalignment={"start": "left", "middle": "center", "end": "right"}[text.anchor],
        verticalalignment="center_baseline",
        parse_math=False,  # a name may hold dollar signs
    )
