"""Running tasks on dask.distributed, whose workers choose a task's device and send back its warnings and faults."""

import logging
import operator
import os
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import reduce
from typing import Any

import distributed

from cismo.cluster import progress
from cismo.cluster.runner import Item, Load, Runner, Tasks, Value, gpu_failure, without_device
from cismo.cluster.servers import GPU, worker_has_gpu, worker_is_restarted
from cismo.engine.device import cuda_words, is_cuda_fault
from cismo.errors import CismoError
from cismo.io.thread_pools import limited_pools

log = logging.getLogger(__name__)
TASKS_AHEAD = 256  # at least so many are handed out at a time, so that a queue sees how much work there is
FETCHED_AT_ONCE = 16
MOST_FAULTS = 3  # of one task
CHECK_SECONDS = 0.25
THIS_PROCESS = uuid.uuid4().hex
Logged = tuple[str, int, str, str]  # a warning's logger, level, subject and message


class ClusterRunner(Runner):
    """Fetches each result as soon as it exists, because a worker that retires takes its results with it.

    For workers yet to come, `has_gpus` says whether some will have GPUs, `n_expected` is how many come at least, and
    `check` raises if none ever will.
    """

    def __init__(
        self,
        client: Any,
        device: str,
        has_gpus: bool | None = None,
        check: Callable[[], None] = lambda: None,
        n_expected: int = 0,
    ) -> None:
        super().__init__("cpu", 1)
        self.client, self._check, self._n_expected = client, check, n_expected
        has_gpus = self._count_gpus() > 0 if has_gpus is None else has_gpus
        if device == "gpu" and not has_gpus:
            raise CismoError(
                "No worker of this cluster has a GPU. Start them with `python -m cismo.cluster.worker`, "
                "set `gpus` in the cluster file, or use --device cpu."
            )
        self._insists_on_gpu = device == "gpu"
        self._undecided = has_gpus and device == "auto"
        self.device = "gpu" if self._insists_on_gpu else "cpu"

    @property
    def width(self) -> int:
        return max(2, self._n_expected, sum(self.client.nthreads().values()))

    @property
    def n_gpus(self) -> int:
        """Until the first has come, any worker may bring one."""
        return self._count_gpus() or self.width

    def sum(self, label: str, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        results = self._completed(label, without_device(function, items), "cpu", Load.NO_KERNELS)
        return reduce(operator.add, (result for _, result in results))

    def _best_device(self) -> str:
        return "gpu"

    def _count_gpus(self) -> int:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return sum(bool(worker["resources"].get(GPU)) for worker in workers)

    def _run(self, label: str, tasks: Tasks, device: str, load: Load) -> list[Any]:
        results = dict(self._completed(label, tasks, device, load))
        return [results[number] for number in range(len(tasks))]

    def _completed(self, label: str, tasks: Tasks, device: str, load: Load) -> Iterator[tuple[int, Any]]:
        """Each task's number and result, as they complete."""
        # Mixed work would leave most cores idle if it waited for the GPUs, so it runs on whatever its worker has.
        needs_gpu = device == "gpu" and (load is Load.KERNELS or self._insists_on_gpu)
        stage = _Stage(self.client, tasks, device, needs_gpu)
        checked_at = gpu_seen_at = time.monotonic()
        try:
            with progress.stage(label) as update:
                width = self.width
                while stage.n_done < len(tasks):
                    stage.submit(max(TASKS_AHEAD, 4 * width))
                    yield from stage.fetch()
                    update(stage.n_done / len(tasks))
                    if time.monotonic() - checked_at < CHECK_SECONDS:
                        continue
                    stage.check_faults()
                    self._check()
                    checked_at, width = time.monotonic(), self.width
                    if not needs_gpu or self._n_expected or self._count_gpus():
                        gpu_seen_at = checked_at
                    elif checked_at - gpu_seen_at > 60:  # time enough for a restart
                        raise CismoError("The cluster has lost its last GPU worker; start one, or use --device cpu.")
            for words in dict.fromkeys(words for _, words in stage.faults()):
                log.warning("A worker was restarted after a CUDA error, and its task was run again: %s.", words)
        except distributed.KilledWorker:
            if faults := stage.faults():
                raise gpu_failure(faults[-1][1]) from None
            raise CismoError(f"{label}: a task killed its worker again and again; give workers more memory.") from None
        except (CancelledError, OSError):
            if self.client.status == "running" and not stage.is_cancelled():
                raise  # a task's own
            raise CismoError(f"{label}: the cluster's scheduler was lost; run the command again.") from None
        finally:
            stage.close()


class _Stage:
    """The tasks of one stage on their way through a cluster."""

    def __init__(self, client: Any, tasks: Tasks, device: str, needs_gpu: bool) -> None:
        self._client, self._topic = client, f"cismo-faults-{uuid.uuid4().hex}"
        self._tasks = [_Shipped(run, device, self._topic, number) for number, run in enumerate(tasks)]
        self._resources = {GPU: 1} if needs_gpu else None
        self._pending: dict[int, Any] = {}  # dask's futures, by the task's number
        # If a worker leaves just before a fetch, that waits for the next worker. Meanwhile the checks must go on.
        self._fetcher = ThreadPoolExecutor(1)
        self._fetching: Future[dict[int, tuple[Any, list[Logged]]]] | None = None
        self._pause, self.n_done = 0.005, 0

    def submit(self, most_pending: int) -> None:
        """In large batches, since what tasks share is sent once for each."""
        first = self.n_done + len(self._pending)
        if first < len(self._tasks) and len(self._pending) <= most_pending // 2:
            batch = self._tasks[first : self.n_done + most_pending]
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                futures = self._client.map(run_task, batch, pure=False, resources=self._resources)
            self._pending.update(enumerate(futures, first))

    def fetch(self) -> Iterator[tuple[int, Any]]:
        """Some of the finished results, or none after a short wait. The workers then forget them."""
        if self._fetching is None:
            finished = [number for number, future in self._pending.items() if future.done()]
            if not finished:
                self._pause = min(self._pause * 1.2, 0.1)
                time.sleep(self._pause)
                return
            futures = {number: self._pending[number] for number in finished[:FETCHED_AT_ONCE]}
            self._fetching = self._fetcher.submit(self._client.gather, futures)
        if wait([self._fetching], CHECK_SECONDS).done:
            outcomes, self._fetching = self._fetching.result(), None
            for number, (result, logged) in outcomes.items():
                self._pending.pop(number).release()
                self.n_done += 1
                for logger, level, subject, message in logged:
                    with progress.speaking_of(subject or progress.subject.get()):
                        logging.getLogger(logger).log(level, "%s", message)
                yield number, result

    def faults(self) -> list[tuple[int, str]]:
        """The CUDA errors so far, each with its task's number."""
        return [(number, words) for _, (number, words) in self._client.get_events(self._topic)]

    def check_faults(self) -> None:
        for (_, words), count in Counter(self.faults()).items():
            if count >= MOST_FAULTS:
                raise gpu_failure(words)

    def is_cancelled(self) -> bool:
        return any(future.cancelled() for future in self._pending.values())

    def close(self) -> None:
        if self._pending and self._client.status == "running":
            self._client.cancel(list(self._pending.values()))
        self._fetcher.shutdown(wait=False)


class _Shipped:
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
            collected.append((record.name, record.levelno, progress.subject.get(), record.getMessage()))


_collector = _Collector(logging.WARNING)


def run_task(task: _Shipped) -> tuple[Any, list[Logged]]:
    """Warnings travel with the result, so that the user hears them once, however often the task is tried."""
    if task.origin != THIS_PROCESS:  # a worker in one of the client's own threads is heard directly
        logging.getLogger("cismo").addHandler(_collector)
    logged: list[Logged] = []
    token = _warnings.set(logged)
    try:
        with limited_pools():
            return task.run(task.device if worker_has_gpu() else "cpu"), logged
    except Exception as error:
        if not is_cuda_fault(error):
            raise
        logging.getLogger("distributed.worker").exception("A task met a CUDA error.")
        if worker_is_restarted():
            _report_and_exit(task, cuda_words(error))
        raise gpu_failure(cuda_words(error)) from error
    finally:
        _warnings.reset(token)


def _report_and_exit(task: _Shipped, words: str) -> None:
    """A CUDA fault poisons its process. The nanny starts a new one, and dask runs the task again."""
    try:
        # Unlike the worker's own log_event, a client's returns only when the scheduler has the message.
        distributed.get_client().log_event(task.topic, [task.number, words])
    finally:
        os._exit(1)
