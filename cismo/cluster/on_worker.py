"""What happens around a task on a worker: its device is chosen, and its warnings and CUDA faults go to the client."""

import logging
import os
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

import distributed

from cismo.cluster import progress
from cismo.cluster.runner import gpu_failure
from cismo.cluster.servers import worker_has_gpu, worker_is_restarted
from cismo.engine.device import cuda_words, is_cuda_fault
from cismo.io.thread_pools import limited_pools

THIS_PROCESS = uuid.uuid4().hex


class Logged(NamedTuple):
    logger: str
    level: int
    subject: str
    message: str


class Outcome(NamedTuple):
    result: Any
    warnings: list[Logged]


class Task:
    """`run` takes a device's name. Faults are reported under the event topic `topic`, with the task's `number`.

    A plain class, because dask would look inside a tuple or a dataclass.
    """

    def __init__(self, run: Callable[[str], Any], device: str, topic: str, number: int) -> None:
        self.run, self.device, self.topic, self.number = run, device, topic, number
        self.origin = THIS_PROCESS


_warnings: ContextVar[list[Logged] | None] = ContextVar("warnings", default=None)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (collected := _warnings.get()) is not None:
            collected.append(Logged(record.name, record.levelno, progress.subject.get(), record.getMessage()))


_collector = _Collector(logging.WARNING)


def run_task(task: Task) -> Outcome:
    """Warnings travel with the result, so that the user hears them once, however often the task is tried."""
    if task.origin != THIS_PROCESS:  # a worker in one of the client's own threads is heard directly
        logging.getLogger("cismo").addHandler(_collector)
    warnings: list[Logged] = []
    token = _warnings.set(warnings)
    try:
        with limited_pools():
            return Outcome(task.run(task.device if worker_has_gpu() else "cpu"), warnings)
    except Exception as error:
        if not is_cuda_fault(error):
            raise
        logging.getLogger("distributed.worker").exception("A task met a CUDA error.")
        if worker_is_restarted():
            _report_and_exit(task, cuda_words(error))
        raise gpu_failure(cuda_words(error)) from error
    finally:
        _warnings.reset(token)


def _report_and_exit(task: Task, words: str) -> None:
    """A CUDA fault poisons its process. The nanny starts a new one, and dask runs the task again."""
    try:
        # Unlike the worker's own log_event, a client's returns only when the scheduler has the message.
        distributed.get_client().log_event(task.topic, [task.number, words])
    finally:
        os._exit(1)
