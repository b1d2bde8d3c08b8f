"""The sites that alleles change: each matrix's logo, with the letters of both alleles under it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from cismo.engine.matrix import Matrix
from cismo.report.drawing import COLOURS, FAINT, INK, WIDTH, Drawing, short

_HEIGHT, _LOGO_LEFT, _LOGO_WIDTH = 108, 290, 400


def allele_change(row: Mapping[str, Any]) -> str:
    return f"{short(row['chromosome'], 14)}:{row['position']:,} {short(row['ref'], 6)} > {short(row['alt'], 6)}"


def changed_sites(rows: Sequence[Mapping[str, Any]], matrices: Mapping[str, Matrix]) -> Drawing:
    """`rows` are those of strongest.tsv."""
    drawing = Drawing(WIDTH, _HEIGHT * len(rows) or 30)
    if not rows:
        drawing.text("No site is gained, lost or changed.", 0, 15)
    for number, row in enumerate(rows):
        top, matrix = _HEIGHT * number, matrices[row["motif"]]
        if number:
            drawing.lines((0, WIDTH), (top, top), "#dddddd")
        _describe(drawing, row, top)
        step = min(18, _LOGO_WIDTH / matrix.width)
        drawing.logo(matrix.frequencies, _LOGO_LEFT, top + 8, step, 50)
        for allele, y in (("ref", top + 72), ("alt", top + 92)):
            score, right = row[f"{allele}_score"], _LOGO_LEFT + step * matrix.width
            drawing.text(allele, _LOGO_LEFT - 8, y, anchor="end", colour=FAINT)
            _spell(drawing, row[f"{allele}_sequence"], y, step)
            drawing.text("no room for a site" if math.isnan(score) else f"{score:.1f} bits", right + 10, y)
    return drawing


def _describe(drawing: Drawing, row: Mapping[str, Any], top: float) -> None:
    colour = COLOURS[1] if row["change"] in ("gained", "stronger") else COLOURS[0]
    title = f"{short(row['name'], 22)} site {row['change']}"
    drawing.text(title, 0, top + 18, colour=colour, bold=True)
    place = f"{row['chromosome']}:{row['position']}"
    lines = [] if row["variant"].startswith(place) else [short(row["variant"], 34)]
    lines.append(allele_change(row))
    if row["gene"] not in ("", row["chromosome"]):
        lines.append(short(row["gene"], 34))
    measures = [f"effect {row['effect']:+.3g}"] * (not math.isnan(row["effect"]))
    measures += [f"conservation {row['conservation']:.2f}"] if "conservation" in row else []
    for line, text in enumerate([*lines, ", ".join(measures)]):
        drawing.text(text, 0, top + 38 + 17 * line)


def _spell(drawing: Drawing, letters: str, y: float, step: float) -> None:
    """The letters in upper case are those that the allele changes."""
    for place, letter in enumerate(letters):
        left, is_changed = _LOGO_LEFT + step * place, letter.isupper()
        if is_changed:
            drawing.boxes(left, y - 9, step, 18, "#F0E442")
        style = {"colour": INK if is_changed else FAINT, "bold": is_changed, "size": min(14, 1.2 * step)}
        drawing.text(letter.upper(), left + step / 2, y, anchor="middle", **style)
