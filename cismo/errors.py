"""The one exception that stands for a mistake in the input or the request."""

from collections.abc import Iterable
from itertools import islice


class CismoError(Exception):
    """Its message names the cause and, where there is one, the fix."""


def examples(names: Iterable[object], most: int = 5) -> str:
    """The first few of `names`, for a message."""
    shown = [str(name)[:60] for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
