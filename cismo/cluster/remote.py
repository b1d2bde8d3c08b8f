"""Running tasks on dask.distributed, whose workers choose a task's device and send back its warnings and faults."""

import logging
import os
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

import distributed

from cismo.cluster import progress
from cismo.cluster.relay import Collector, Logged, collecting, log_again
from cismo.cluster.runner import JobError, Load, Runner, Tasks, gpu_failure
from cismo.cluster.servers import CPU, GPU, worker_has_gpu, worker_is_restarted
from cismo.engine.device import cuda_words, is_cuda_fault
from cismo.errors import CismoError
from cismo.io.thread_pools import limited_pools

log = logging.getLogger(__name__)
TASKS_AHEAD = 256  # at least so many are handed out at a time, so that a queue sees how much work there is
FETCHED_AT_ONCE = 16
MOST_FAULTS = 3  # of one task
CHECK_SECONDS = 0.25
THIS_PROCESS = uuid.uuid4().hex


class ClusterRunner(Runner):
    """Fetches each result as soon as it exists, because a worker that retires takes its results with it.

    `awaited` has the numbers of workers without and with a GPU that are to come, at least; `check` raises if none will.
    """

    def __init__(
        self, client: Any, device: str, awaited: tuple[int, int] = (0, 0), check: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__("cpu", 1)
        self.client, self._check, self._awaited = client, check, awaited
        has_gpus = self._count(GPU) > 0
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
        return max(2, sum(self._awaited), sum(self.client.nthreads().values()))

    @property
    def n_gpus(self) -> int:
        return max(1, self._count(GPU))

    def _best_device(self) -> str:
        return "gpu"

    def _count(self, resource: str) -> int:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return max(self._awaited[resource == GPU], sum(bool(worker["resources"].get(resource)) for worker in workers))

    def _resource_for(self, device: str, load: Load) -> str | None:
        """Which workers may take a stage, if not all."""
        if device != "gpu":
            return None
        if load is Load.ANALYSES and self._count(CPU) >= self.n_gpus:
            return CPU  # which hand on their kernels, so that no GPU waits for a file or a figure
        # Mixed work would leave most cores idle if it waited for the GPUs, so it runs on whatever its worker has.
        return GPU if load is Load.KERNELS or self._insists_on_gpu else None

    def _completed(self, label: str, tasks: Tasks, device: str, load: Load) -> Generator[tuple[int, Any]]:
        resource = self._resource_for(device, load)
        stage = _Stage(self.client, tasks, device, resource)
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
                    if resource != GPU or self._count(GPU):
                        gpu_seen_at = checked_at
                    elif checked_at - gpu_seen_at > 60:  # time enough for a restart
                        raise JobError("The cluster has lost its last GPU worker; start one, or use --device cpu.")
            for words in dict.fromkeys(words for _, words in stage.faults()):
                log.warning("A worker was restarted after a CUDA error, and its task was run again: %s.", words)
        except distributed.KilledWorker:
            if faults := stage.faults():
                raise gpu_failure(faults[-1][1]) from None
            raise CismoError(f"{label}: a task killed its worker again and again; give workers more memory.") from None
        except (CancelledError, OSError):
            if self.client.status == "running" and not stage.is_cancelled():
                raise  # a task's own
            raise JobError(f"{label}: the cluster's scheduler was lost; run the command again.") from None
        finally:
            stage.close()


class _GpuBorrower(Runner):
    """For an analysis on a worker without a GPU. Only its kernels go to the workers that have one."""

    def __init__(self) -> None:
        super().__init__("cpu", 1)
        self.device, self.is_within_task = "gpu", True

    def _completed(self, label: str, tasks: Tasks, device: str, load: Load) -> Generator[tuple[int, Any]]:
        if load is not Load.KERNELS:
            return super()._completed(label, tasks, "cpu", load)
        return ClusterRunner(distributed.get_client(), "auto")._completed(label, tasks, "gpu", load)


class _Stage:
    """The tasks of one stage on their way through a cluster."""

    def __init__(self, client: Any, tasks: Tasks, device: str, resource: str | None) -> None:
        self._client, self._topic = client, f"cismo-faults-{uuid.uuid4().hex}"
        self._tasks = [_Shipped(run, device, resource, self._topic, number) for number, run in enumerate(tasks)]
        self._resources = {resource: 1} if resource else None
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
                log_again(logged)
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
    """`run` takes a runner for `device`. Faults are reported under the event topic `topic`, with the task's `number`.

    A plain class, because dask would look inside a tuple or a dataclass.
    """

    def __init__(
        self, run: Callable[[Runner], Any], device: str, resource: str | None, topic: str, number: int
    ) -> None:
        self.run, self.device, self.resource, self.topic, self.number = run, device, resource, topic, number
        self.origin = THIS_PROCESS


_collector = Collector(logging.WARNING)


def run_task(task: _Shipped) -> tuple[Any, list[Logged]]:
    """Warnings travel with the result, so that the user hears them once, however often the task is tried."""
    if task.origin != THIS_PROCESS:  # a worker in one of the client's own threads is heard directly
        logging.getLogger("cismo").addHandler(_collector)
    try:
        with collecting() as logged, limited_pools():
            if task.resource == CPU:
                return task.run(_GpuBorrower()), logged
            return task.run(Runner.of_task(task.device if worker_has_gpu() else "cpu")), logged
    except Exception as error:
        if not is_cuda_fault(error):
            raise
        logging.getLogger("distributed.worker").exception("A task met a CUDA error.")
        if worker_is_restarted():
            _report_and_exit(task, cuda_words(error))
        raise gpu_failure(cuda_words(error)) from error


def _report_and_exit(task: _Shipped, words: str) -> None:
    """A CUDA fault poisons its process. The nanny starts a new one, and dask runs the task again."""
    try:
        # Unlike the worker's own log_event, a client's returns only when the scheduler has the message.
        distributed.get_client().log_event(task.topic, [task.number, words])
    finally:
        os._exit(1)
