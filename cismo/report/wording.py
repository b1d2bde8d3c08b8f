"""Figures and methods in words, alike in verdicts, reports and the terminal."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cismo.engine.motifs.null_sets import SMALLEST
from cismo.io.region import AnchorKind
from cismo.options.declare import listed

# Tests stop at 1e-300, and a correction for many tests multiplies that; so nothing below this is exact.
LEAST_EXACT = 1e-250
CLOSEST = 5  # rows that a report lists where none is significant
CENTRE_TEST = (
    "Central enrichment was tested as in CentriMo (Bailey & Machanick 2012), by binomial tests of each region's best "
    "site in six central windows, allowing for the windows tried and for changes in composition towards the centre."
)


def bound_of(value: float, floor: float = LEAST_EXACT) -> str:
    """`≤ 1e-10` for a p- or q-value that is the least that its test can give; else nothing."""
    return f"≤ {max(value, floor):.2g}" if value <= floor or value == SMALLEST else ""


def bound_in(column: str, value: object) -> str:
    """The same for any cell of a table."""
    return bound_of(value) if column.endswith(("p_value", "q_value")) and isinstance(value, float) else ""


def chance(symbol: str, value: float, floor: float = LEAST_EXACT) -> str:
    """A p- or q-value in a sentence: `p = 0.03`, or `p ≤ 1e-10`."""
    return f"{symbol} {bound_of(value, floor) or f'= {value:.2g}'}"


def two_digits(number: float) -> str:
    """After the point, or significant ones where those would be zeros."""
    return f"{number:.2g}" if 0 < abs(number) < 0.1 else f"{number:.2f}"


def percent(share: float) -> str:
    return "" if math.isnan(share) else f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def named(family: str | None, label: str) -> str:
    """A matrix in a sentence: `the NF-kappaB-related family's RELA (MA0107.1)`; or its label, if that says as much."""
    return label if not family or label.startswith(family) else f"the {family} family's {label}"


def listing(names: Sequence[str], most: int = 5) -> str:
    """For the end of a sentence: `A, B and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def place(position: float, kind: AnchorKind) -> str:
    """`200 bp before the start`, `35 bp after the start` or `12 bp from the summit`."""
    if not (distance := abs(round(position))):
        return f"at the {kind}"
    side = "from" if kind == "summit" else "before" if position < 0 else "after"
    return f"{distance:,} bp {side} the {kind}"


def library_name(run: dict[str, Any]) -> str:
    return " and ".join(dict.fromkeys(map(_item_name, listed(run["parameters"]["library"]))))


def _item_name(item: str) -> str:
    kind, _, group = item.partition(":")
    if kind == "jaspar":
        return f"JASPAR 2026 CORE {group}".strip()
    return "the new motifs" if item.startswith("<") else Path(item).name
