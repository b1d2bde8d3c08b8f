"""Text and tables for a terminal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any


def printable(text: str) -> str:
    """Without line breaks or escape codes, which users' files may hold."""
    return "".join(character if character.isprintable() else " " for character in text)


def format_table(table: Mapping[str, Any], columns: Sequence[str] = (), most: int | None = None) -> str:
    from cismo.results.wording import bound_in  # which imports NumPy

    shown = [
        [printable(name), *(bound_in(name, value) or _text(value) for value in table[name][:most])]
        for name in columns or table
    ]
    widths = [max(map(len, column)) for column in shown]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*shown, strict=True)]
    if (hidden := len(next(iter(table.values()))) - len(lines) + 1) > 0:
        lines.append(f"... and {hidden} more")
    return "\n".join(lines)


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return "-" if value is None else printable(str(value))
    if math.isnan(value):
        return "-"
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.2f}"
