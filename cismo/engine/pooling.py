"""Small jobs from many threads, run on a GPU as one."""

import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _Job(Generic[Item, Result]):
    items: Sequence[Item]
    results: list[Result] | None = None


class Pooling(Generic[Item, Result]):
    """One thread works at a time. It takes along all the jobs of its kind that came while it waited."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[_Job[Item, Result]]] = {}
        self._queue, self._turn = threading.Lock(), threading.Lock()

    def run(self, kind: Hashable, work: Callable[[list[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
        """`work(items)`, where `work` gives a result per item and is the same for all jobs of a `kind`."""
        own: _Job[Item, Result] = _Job(items)
        with self._queue:
            self._waiting.setdefault(kind, []).append(own)
        with self._turn:
            with self._queue:
                jobs = self._waiting.pop(kind, []) if own.results is None else []
            if any(job is not own for job in jobs):
                with suppress(MemoryError):  # then each goes alone, and only the one that is too large fails
                    results = iter(work([item for job in jobs for item in job.items]))
                    for job in jobs:
                        job.results = [next(results) for _ in job.items]
            return work(list(items)) if own.results is None else own.results
