"""What all figures share: a style, logos, and SVG."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure as PlainFigure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.ticker import MaxNLocator

from cismo.engine.dna import Array

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
SET, CONTROL = COLOURS[0], "#999999"
_LETTER_COLOURS = ("#009E73", "#0072B2", "#E69F00", "#D55E00")
_STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "cismo",
}
_lock = threading.RLock()  # matplotlib's settings are global


class Figure(PlainFigure):
    def svg(self) -> str:
        text = io.StringIO()
        with styled():
            self.savefig(text, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
        return text.getvalue()

    _repr_svg_ = svg  # shows in a notebook whether or not pyplot is set up


@contextmanager
def styled() -> Iterator[None]:
    with _lock, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has fonts of its own
        yield


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def short(text: str, most: int = 40) -> str:
    text = "".join(character for character in text if character.isprintable())
    return text if len(text) <= most else f"{text[: most - 1]}…"


@cache
def _letter(letter: str) -> Path:
    path = TextPath((0, 0), letter, size=1, prop=FontProperties(family="DejaVu Sans", weight="bold"))
    box = path.get_extents()
    return Path((np.asarray(path.vertices) - box.min) / box.size, path.codes)


def _stacks(frequencies: Array) -> Iterator[tuple[int, int, float, float]]:
    """The letters of a logo that can be seen: each one's column, its code, and its bottom and height in bits."""
    heights = frequencies * (2 + (frequencies * np.log2(np.maximum(frequencies, 1e-9))).sum(axis=1, keepdims=True))
    for place, column in enumerate(heights):
        order = column.argsort(kind="stable")
        for letter, top in zip(order, column[order].cumsum(), strict=True):
            if column[letter] > 0.02:
                yield place, letter, top - column[letter], column[letter]


def logo_svg(frequencies: Array) -> str:
    """A small logo for a table. Written directly, since a figure for each would take longer than the analysis."""
    shapes = "".join(
        f'<path id="{letter}" fill="{colour}" d="{_outline(letter)}"/>'
        for letter, colour in zip("ACGT", _LETTER_COLOURS, strict=True)
    )
    letters = "".join(
        f'<use href="#{"ACGT"[letter]}" transform="matrix(.92 0 0 {-height:.3f} {place + 0.04} {2 - bottom:.3f})"/>'
        for place, letter, bottom, height in _stacks(frequencies)
    )
    size = f'width="{9 * len(frequencies)}" height="28" viewBox="0 0 {len(frequencies)} 2" preserveAspectRatio="none"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><defs>{shapes}</defs>{letters}</svg>'


@cache
def _outline(letter: str) -> str:
    commands = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}
    return "".join(
        commands[code] + " ".join(f"{number:.2f}" for number in points) if code in commands else "Z"
        for points, code in _letter(letter).iter_segments()
    )


def draw_logo(axes: Any, frequencies: Array, x: float = 0, y: float = 0, reverse: bool = False) -> None:
    """One unit wide per position and one high per bit."""
    shapes: list[list[Path]] = [[], [], [], []]
    for place, letter, bottom, height in _stacks(frequencies[::-1, ::-1] if reverse else frequencies):
        shape, corner = _letter("ACGT"[letter]), (x + place + 0.04, y + bottom)
        shapes[letter].append(Path(np.asarray(shape.vertices) * (0.92, height) + corner, shape.codes))
    for own, colour in zip(shapes, _LETTER_COLOURS, strict=True):
        if own:
            axes.add_artist(PathPatch(Path.make_compound_path(*own), facecolor=colour, linewidth=0))


def draw_null(axes: Any, by_chance: Sequence[float] | Array, found: float, **labels: str) -> None:
    axes.hist(by_chance, bins=12, color=CONTROL)
    axes.axvline(found, color=COLOURS[1])
    axes.set(**labels)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))


def canvas(width: float, height: float) -> tuple[Figure, Any]:
    """Bare axes in logo units."""
    figure = Figure((min(9.0, 0.2 * width), min(9.0, 0.2 * width) / width * height * 1.45))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return figure, axes
