"""Progress of long stages. The library only reports it; whoever runs the library may draw it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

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
