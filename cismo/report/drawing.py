"""A figure as a list of marks, in pixels from the top left, and its SVG.

matplotlib takes a tenth of a second to lay out one figure, and half a second to load; so it serves `plot()` alone.
"""

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from html import escape
from typing import Any, Literal, NamedTuple
from unicodedata import east_asian_width

import numpy as np

from cismo.engine.dna import Array

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
SET, CONTROL, INK, FAINT = COLOURS[0], "#999999", "#222222", "#666666"
LETTER_COLOURS = ("#009E73", "#0072B2", "#E69F00", "#D55E00")
WIDTH, FONT = 780, 12  # of a figure that fills the page, and of its text


class Shapes(NamedTuple):
    """Polygons, or lines if they have a thickness."""

    points: Array  # shape (shapes, corners, 2)
    colour: str
    thickness: float = 0
    dotted: bool = False
    opacity: float = 1

    def svg(self) -> str:
        n_shapes, n_corners, _ = self.points.shape
        path = ("M" + "%.1f %.1f " * n_corners) * n_shapes % tuple(self.points.ravel().tolist())
        style = f'fill="{self.colour}"'
        if self.thickness:
            style = f'fill="none" stroke="{self.colour}" stroke-width="{self.thickness:.2f}"'
        style += ' stroke-dasharray="2 2"' * self.dotted + f' opacity="{self.opacity}"' * (self.opacity < 1)
        return f'<path {style} d="{path}"/>'


class Text(NamedTuple):
    text: str
    x: float
    y: float  # of its middle
    anchor: Literal["start", "middle", "end"] = "start"
    colour: str = INK
    size: float = FONT
    angle: int = 0  # anticlockwise
    bold: bool = False

    def svg(self) -> str:
        place = f'x="{self.x:.1f}" y="{self.y + 0.35 * self.size:.1f}" text-anchor="{self.anchor}"'
        if self.angle:
            place += f' transform="rotate({-self.angle} {self.x:.1f} {self.y:.1f})"'
        style = f'fill="{self.colour}" font-size="{self.size}"' + ' font-weight="bold"' * self.bold
        return f"<text {place} {style}>{escape(self.text, quote=False)}</text>"


class Letters(NamedTuple):
    """Those of a logo."""

    codes: Array
    boxes: Array  # the left, top, width and height of each

    def svg(self) -> str:
        return "".join(
            f'<use xlink:href="#{"ACGT"[code]}" transform="matrix({width:.1f} 0 0 {height:.1f} {left:.1f} {top:.1f})"/>'
            for code, (left, top, width, height) in zip(self.codes.tolist(), self.boxes.tolist(), strict=True)
        )


class Shading(NamedTuple):
    """Black, in more cells than could be drawn one by one."""

    opacity: Array  # by row and column
    box: tuple[float, float, float, float]

    def svg(self) -> str:
        from PIL import Image

        alpha, png = np.rint(255 * self.opacity).astype(np.uint8), io.BytesIO()
        Image.fromarray(np.dstack([np.zeros_like(alpha), alpha])).save(png, "png", compress_level=1)
        place = 'x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"'.format(*self.box)
        style = 'preserveAspectRatio="none" style="image-rendering:pixelated"'
        return (
            f'<image {place} {style} xlink:href="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"/>'
        )


@dataclass
class Drawing:
    width: float
    height: float
    marks: list[Shapes | Text | Letters | Shading] = field(default_factory=list)

    def text(self, text: str, x: float, y: float, **style: Any) -> None:
        if text:
            self.marks.append(Text("".join(filter(str.isprintable, text)), x, y, **style))

    def lines(self, x: Any, y: Any, colour: str = INK, thickness: float = 1, **style: Any) -> None:
        """The last axis of `x` and `y` runs along a line. With no thickness, they are filled."""
        points = np.stack(np.broadcast_arrays(x, y), axis=-1)
        if points.size:
            self.marks.append(Shapes(points.reshape(-1, *points.shape[-2:]), colour, thickness, **style))

    def boxes(self, left: Any, top: Any, width: Any, height: Any, colour: str, **style: Any) -> None:
        x = np.asarray(left)[..., None] + np.multiply.outer(width, (0, 1, 1, 0))
        self.lines(x, np.asarray(top)[..., None] + np.multiply.outer(height, (0, 0, 1, 1)), colour, 0, **style)

    def logo(self, frequencies: Array, left: float, top: float, step: float, height: float, flip: bool = False) -> None:
        """`step` is the width of a position and `height` that of 2 bits. With `flip`, it shows the other strand."""
        shares = frequencies[::-1, ::-1] if flip else frequencies
        heights = shares * height * (1 + (shares * np.log2(np.maximum(shares, 1e-9))).sum(axis=1, keepdims=True) / 2)
        codes, heights = heights.argsort(axis=1, kind="stable"), np.sort(heights, axis=1)
        lefts, tops = left + step * (np.arange(len(shares))[:, None] + 0.04), top + height - heights.cumsum(axis=1)
        boxes, is_seen = (
            np.stack(np.broadcast_arrays(lefts, tops, 0.92 * step, heights), axis=-1),
            heights > height / 100,
        )
        self.marks.append(Letters(codes[is_seen], boxes[is_seen]))

    def legend(self, colours: Iterable[tuple[str, str]], left: float, y: float) -> float:
        """In as many lines as it needs. Returns the middle of the last."""
        x = left
        for label, colour in colours:
            if x > left and x + 18 + text_width(label) > self.width:
                x, y = left, y + 18
            self.boxes(x, y - 4, 13, 8, colour)
            self.text(label, x + 18, y)
            x += 34 + text_width(label)
        return y

    def svg(self) -> str:
        size = f'width="{self.width:.0f}" height="{self.height:.0f}" viewBox="0 0 {self.width:.0f} {self.height:.0f}"'
        letters = _letter_definitions() if any(isinstance(mark, Letters) for mark in self.marks) else ""
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" {size} '
            f'font-family="Helvetica, Arial, sans-serif">{letters}{"".join(mark.svg() for mark in self.marks)}</svg>\n'
        )


def short(text: str, most: int = 40) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def text_width(*texts: str, size: float = FONT) -> float:
    """Of the widest, generously, since the reader's font is not known."""

    def in_ems(letter: str) -> float:
        return 1 if letter in "MWm" or east_asian_width(letter) in "WF" else 0.72 if letter.isupper() else 0.58

    return size * max((sum(map(in_ems, text)) for text in texts), default=0)


@cache
def letter_outlines() -> list[Array]:
    """A, C, G and T, each as one polygon that fills the unit square."""

    def ring(first: int, last: int) -> tuple[Array, Array]:
        angles = np.radians(np.linspace(first, last, 28))
        circle = np.column_stack([np.cos(angles), -np.sin(angles)])
        return 0.5 + circle * 0.5, 0.5 + circle[::-1] * (0.26, 0.32)

    a = [(0, 1), (0.36, 0), (0.64, 0), (1, 1), (0.75, 1), (0.5, 0.23), (0.38, 0.61), (0.63, 0.61), (0.69, 0.79)]
    a += [(0.32, 0.79), (0.25, 1)]
    c, (outside, inside) = np.vstack(ring(32, 328)), ring(35, 320)
    g: list[Any] = [outside, [(1, 0.82), (1, 0.46), (0.52, 0.46), (0.52, 0.62), (0.76, 0.62), (0.76, 0.7)], inside[1:]]
    t = [(0, 0), (1, 0), (1, 0.19), (0.63, 0.19), (0.63, 1), (0.37, 1), (0.37, 0.19), (0, 0.19)]
    return [np.array(a), c / c.max(axis=0), np.vstack(g), np.array(t)]


@cache
def _letter_definitions() -> str:
    paths = (
        f'<path id="{letter}" fill="{colour}" d="M{" ".join(f"{number:.3f}" for number in outline.ravel())}Z"/>'
        for letter, colour, outline in zip("ACGT", LETTER_COLOURS, letter_outlines(), strict=True)
    )
    return f"<defs>{''.join(paths)}</defs>"
