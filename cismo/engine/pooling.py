"""Small jobs from many threads, run on a GPU as one."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Pooling(Generic[Item, Result]):
    """One thread works at a time. It takes along all the jobs of its kind that came while it waited."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[tuple[Sequence[Item], Future[list[Result]]]]] = {}
        self._queue, self._turn = threading.Lock(), threading.Lock()

    def run(self, kind: Hashable, work: Callable[[list[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
        """`work(items)`, where `work` gives a result per item and is the same for all jobs of a `kind`."""
        own: Future[list[Result]] = Future()
        with self._queue:
            self._waiting.setdefault(kind, []).append((items, own))
        with self._turn:
            if not own.done():
                with self._queue:
                    jobs = self._waiting.pop(kind)
                try:
                    results = iter(work([item for given, _ in jobs for item in given]))
                except BaseException as error:
                    for _, future in jobs:
                        future.set_exception(error)
                else:
                    for given, future in jobs:
                        future.set_result([next(results) for _ in given])
        return own.result()
