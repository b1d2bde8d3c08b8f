"""Logs and progress bars on stderr; summaries and tables on stdout."""

import logging
import math
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from cismo.cluster import progress

MOST_REPEATS = 3


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._notes: set[str] = set()
        self._warned = Counter[str]()  # how many of a batch's tasks have had each warning

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        is_verbose = logging.getLogger("cismo").isEnabledFor(logging.DEBUG)
        if record.levelno >= logging.WARNING:
            if progress.subject.get() and not is_verbose:
                self._warned[warning := progress.without_subject(record)] += 1
                if self._warned[warning] > MOST_REPEATS:
                    return
                message += " (-v lists any further tasks with this warning.)" * (self._warned[warning] == MOST_REPEATS)
            message = f"Warning: {message}"
        elif record.levelno == logging.INFO:
            # Several steps may each choose the same library, and the notes of each set would bury the warnings.
            if message in self._notes or (progress.subject.get() and not is_verbose):
                return
            self._notes.add(message)
        print(printable(message), file=sys.stderr)


@contextmanager
def attached(quiet: bool, verbose: bool) -> Iterator[None]:
    logger, handler = logging.getLogger("cismo"), _Handler()
    logger.setLevel(logging.WARNING if quiet else logging.DEBUG if verbose else logging.INFO)
    logger.addHandler(handler)
    bars = _progress_bars() if sys.stderr.isatty() and not quiet else None

    @contextmanager
    def show(label: str) -> Iterator[progress.Update]:
        logger.debug("%s...", label)
        if bars is None:
            yield lambda share: None
            return
        task = bars.add_task(label, total=1)
        bars.start()
        try:
            yield lambda share: bars.update(task, completed=share)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    token = progress.display.set(show)
    try:
        yield
    finally:
        progress.display.reset(token)
        logger.removeHandler(handler)


def _progress_bars() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True)


def say(text: str) -> None:
    """Print a summary, unless -q was given."""
    if logging.getLogger("cismo").isEnabledFor(logging.INFO):
        click.echo("\n".join(map(printable, text.split("\n"))))


def printable(text: str) -> str:
    """Without line breaks or escape codes, which users' files may hold."""
    return "".join(character if character.isprintable() else " " for character in text)


def format_table(table: Mapping[str, Any], columns: Sequence[str] = (), most: int | None = None) -> str:
    from cismo.report.wording import bound_in  # which imports NumPy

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
    from cismo.report.wording import two_digits

    if not isinstance(value, float):
        return "-" if value is None else printable(str(value))
    if math.isnan(value):
        return "-"
    return two_digits(value)
