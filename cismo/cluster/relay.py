"""What a task logs in another process travels with its result, and is logged again where the user hears it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cismo.cluster import progress

Logged = tuple[str, int, str, str]  # a record's logger, level, subject and message
_logged: ContextVar[list[Logged] | None] = ContextVar("logged", default=None)


class Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (logged := _logged.get()) is not None:
            logged.append((record.name, record.levelno, progress.subject.get(), progress.without_subject(record)))


@contextmanager
def collecting() -> Iterator[list[Logged]]:
    """What a `Collector` hears from this thread meanwhile."""
    token = _logged.set(logged := list[Logged]())
    try:
        yield logged
    finally:
        _logged.reset(token)


def log_again(logged: list[Logged]) -> None:
    for logger, level, subject, message in logged:
        with progress.speaking_of(subject or progress.subject.get()):
            logging.getLogger(logger).log(level, "%s", message)
