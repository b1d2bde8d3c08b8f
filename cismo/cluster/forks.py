"""Tasks on forks of this process. Threads would queue for Python's lock, and new processes take seconds to start."""

import io
import logging
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import Context
from typing import Any

from cismo.cluster import progress, relay
from cismo.io.thread_pools import is_only_job

Submit = Callable[[int], Future[tuple[int, Any, list[relay.Logged]]]]
_inherited: list[Any] = []  # in a fork: its tasks, and the flag that cancels them


def can_fork() -> bool:
    """A fork would never get a lock that another job's thread held, and some libraries of macOS crash in one."""
    return sys.platform == "linux" and is_only_job() and not multiprocessing.current_process().daemon


@contextmanager
def forked(tasks: Sequence[Callable[[], Any]], n_forks: int) -> Iterator[Submit]:
    """What starts a task by its number. Only results are pickled, and no task is still writing when the block ends."""
    context = multiprocessing.get_context("fork")
    is_cancelled = context.RawValue("b")
    pool = ProcessPoolExecutor(n_forks, context, _settle, (tasks, is_cancelled))
    try:
        with warnings.catch_warnings():
            # Python warns of other threads. Ours draw progress, touch a claim or read zarr, which renews itself.
            warnings.filterwarnings("ignore", ".* use of fork", DeprecationWarning)
            pool.submit(int)  # the first task starts every fork
        yield lambda number: pool.submit(_run, number)
    finally:
        is_cancelled.value = True
        pool.shutdown(cancel_futures=True)


def _settle(*inherited: Any) -> None:
    """Leave the terminal and Ctrl-C to the parent, and do not outlive it."""
    _inherited[:] = inherited
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stdout = sys.stderr = io.StringIO()
    logger = logging.getLogger("cismo")
    logger.handlers, logger.propagate = [relay.Collector()], False
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(number: int) -> tuple[int, Any, list[relay.Logged]]:
    tasks, is_cancelled = _inherited

    def listen(share: float) -> None:
        if is_cancelled.value:
            raise CancelledError

    def run() -> tuple[int, Any, list[relay.Logged]]:
        with relay.collecting() as logged, progress.listening(listen):
            return number, tasks[number](), logged

    return Context().run(run)  # without the parent's display, as on a thread
