"""Progress of long stages. The library only reports it; whoever runs the library may draw it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

Update = Callable[[float], None]  # hears the share of a stage that is done
Display = Callable[[str], AbstractContextManager[Update]]


@contextmanager
def _silent(label: str) -> Iterator[Update]:
    yield lambda share: None


display: ContextVar[Display] = ContextVar("display", default=_silent)
subject: ContextVar[str] = ContextVar("subject", default="")  # which of several analyses is logging
_task = threading.local()


def stage(label: str) -> AbstractContextManager[Update]:
    return display.get()(label)


@contextmanager
def speaking_of(name: str) -> Iterator[None]:
    token = subject.set(name)
    try:
        yield
    finally:
        subject.reset(token)


def _name_the_subject(make_record: Callable[..., logging.LogRecord]) -> Callable[..., logging.LogRecord]:
    def make_named(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        if (name := subject.get()) and str(record.name).startswith("cismo."):
            record.msg, record.args = f"{name}: {record.getMessage()}", ()
        return record

    return make_named


def without_subject(record: logging.LogRecord) -> str:
    """The message as it was logged."""
    return record.getMessage().removeprefix(f"{name}: ") if (name := subject.get()) else record.getMessage()


# A logger's filter would not see its children's records, and a handler's only serves that handler.
logging.setLogRecordFactory(_name_the_subject(logging.getLogRecordFactory()))


def report(share: float) -> None:
    """Say how far the current task is. This is also where a cancelled task stops."""
    current_listener()(share)


def current_listener() -> Update:
    return getattr(_task, "listener", None) or (lambda share: None)


@contextmanager
def listening(listener: Update) -> Iterator[None]:
    outer, _task.listener = getattr(_task, "listener", None), listener
    try:
        yield
    finally:
        _task.listener = outer
