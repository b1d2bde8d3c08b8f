"""Running tasks. The same tasks serve this process's threads and a cluster."""

import logging
import operator
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing
from enum import Enum, auto
from functools import partial, reduce
from itertools import count, islice
from typing import Any, TypeVar

from dask.system import CPU_COUNT

from cismo.cluster import progress
from cismo.engine.device import Gpu, count_gpus, cuda_words, get_device, is_cuda_fault, is_full
from cismo.errors import CismoError
from cismo.io.resident import resident

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Value = TypeVar("Value")
Tasks = Sequence[Callable[["Runner"], Any]]  # each is given a runner of its own
TASKS_PER_WORKER = 4  # of uneven work, so that all workers finish at about the same time
GPU_START_SECONDS = 2  # an H100 starts in about 1 s, and halves what 16 cores would take
_thread = threading.local()  # its `place` in its pool, which is that of its GPU among the GPUs
_short_of_memory = threading.Lock()


class Load(Enum):
    """What the tasks of a stage spend their time on."""

    KERNELS = auto()
    MIXED = auto()  # much or all that only a CPU does
    ANALYSES = auto()  # stages of their own


class JobError(CismoError):
    """No one task's mistake, so it ends the whole job."""


class Runner:
    """Runs tasks on this process's threads. Their kernels run on `device`: on the CPU, or on a GPU for each thread."""

    def __init__(self, device: str = "cpu", threads: int | None = None) -> None:
        self.threads: int = threads or CPU_COUNT
        self._undecided = device == "auto"
        self.repeats = 1.0  # how many jobs like this one each core has to do
        self.is_within_task = False
        self.device = "cpu" if self._undecided else get_device(device).name

    @staticmethod
    def of_task(device: str) -> "Runner":
        """Of the calling thread alone. A GPU is left untouched until a task asks for it."""
        runner = Runner("cpu" if device == "gpu" else device, 1)
        runner.device, runner.is_within_task = "gpu" if device == "gpu" else "cpu", True
        return runner

    def choose_device(self, cpu_seconds: float) -> str:
        """Under `auto`, turn to a GPU, if there is one, once some work of about that many core-seconds repays it."""
        if self._undecided and cpu_seconds * self.repeats / self.threads > GPU_START_SECONDS:
            self._undecided, self.device = False, self._best_device()
        return self.device

    @property
    def width(self) -> int:
        """About how many tasks run at once."""
        return self.threads

    @property
    def n_gpus(self) -> int:
        """How many GPUs the tasks on a GPU are spread over."""
        return int(count_gpus()) if self.device == "gpu" and not self.is_within_task else 1

    def map(self, label: str, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        return _in_order(self._completed(label, _plainly(function, items), "cpu", Load.MIXED))

    def sum(self, label: str, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        """The sum of the results, of which few exist at a time. They are added in any order, so use integers."""
        with closing(self._completed(label, _plainly(function, items), "cpu", Load.MIXED)) as results:
            return reduce(operator.add, (result for _, result in results))

    def compute(
        self, label: str, function: Callable[[Item, str], Value], items: Sequence[Item], load: Load = Load.KERNELS
    ) -> list[Value]:
        """As `map`, for tasks that run kernels. Each is also given its device's name."""
        return _in_order(self.as_computed(label, function, items, load))

    def as_computed(
        self, label: str, function: Callable[[Item, str], Value], items: Sequence[Item], load: Load = Load.KERNELS
    ) -> Generator[tuple[int, Value]]:
        """As `compute`: each task's number and result, while the others go on. Close it to stop them."""
        return self._completed(label, [partial(_on_device, function, item) for item in items], self.device, load)

    def analyses(
        self, label: str, function: Callable[[Item, "Runner"], Value], items: Sequence[Item]
    ) -> Generator[Value]:
        """Results as they come. Each analysis is given a runner of one thread, which weighs a GPU for them all."""
        tasks = [partial(_with_runner, function, len(items) / self.width, item) for item in items]
        with closing(self._completed(label, tasks, "auto" if self._undecided else self.device, Load.ANALYSES)) as done:
            for _, (result, used) in done:
                if used == "gpu":
                    self.device = "gpu"
                yield result

    def _best_device(self) -> str:
        return get_device("auto").name

    def _completed(self, label: str, tasks: Tasks, device: str, load: Load) -> Generator[tuple[int, Any]]:
        """Each task's number and result, as they complete."""
        n_threads = min(len(tasks), max(self.threads, self.n_gpus if device == "gpu" else 1))
        done, cancelled, outer = 0.0, threading.Event(), progress.current_listener()

        def run(number: int) -> tuple[int, Any]:
            heard = 0.0

            def listen(share: float) -> None:
                nonlocal done, heard
                if cancelled.is_set():
                    raise CancelledError
                done, heard = done + (share - heard), share
                update(done / len(tasks))
                outer(0)  # a task that runs tasks of its own can be cancelled too

            with progress.listening(listen):
                result = tasks[number](Runner.of_task(device))
            listen(1)
            return number, result

        try:
            with progress.stage(label) as update:
                if n_threads > 1:
                    yield from _on_threads(run, len(tasks), n_threads, cancelled)
                else:
                    yield from map(run, range(len(tasks)))
        except Exception as error:
            # Within a task, a fault must pass unchanged: it ends the whole run, or restarts the worker.
            if is_cuda_fault(error) and not self.is_within_task:
                raise gpu_failure(cuda_words(error)) from error
            raise


def _on_threads(
    run: Callable[[int], Value], n_tasks: int, n_threads: int, cancelled: threading.Event
) -> Iterator[Value]:
    """Few results wait to be taken, and no task is still writing when an error leaves."""
    places, numbers, pending = count(), iter(range(n_tasks)), set[Future[Value]]()
    pool = ThreadPoolExecutor(n_threads, initializer=lambda: setattr(_thread, "place", next(places)))
    try:
        while pending := pending | {pool.submit(run, own) for own in islice(numbers, 2 * n_threads - len(pending))}:
            finished, pending = wait(pending, return_when=FIRST_COMPLETED)
            while finished:
                yield finished.pop().result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _in_order(completed: Iterator[tuple[int, Value]]) -> list[Value]:
    return [result for _, result in sorted(completed, key=operator.itemgetter(0))]


def gpu_failure(words: str) -> JobError:
    return JobError(f"The GPU failed: {words}. Run the command again, or use --device cpu.")


def _plainly(function: Callable[[Item], Value], items: Sequence[Item]) -> Tasks:
    return [partial(_without_runner, function, item) for item in items]


def _without_runner(function: Callable[[Item], Value], item: Item, runner: Runner) -> Value:
    return function(item)


def _with_runner(
    function: Callable[[Item, Runner], Value], repeats: float, item: Item, runner: Runner
) -> tuple[Value, str]:
    runner.repeats = repeats
    return function(item, runner), runner.device


def _on_device(function: Callable[[Item, str], Value], item: Item, runner: Runner) -> Value:
    """Other threads and other programs may fill the card, so a task that finds it full has a second try."""
    gpu = get_device(f"{runner.device}:{getattr(_thread, 'place', 0)}")
    if not isinstance(gpu, Gpu):
        return function(item, "cpu")

    def attempt() -> list[Value]:
        try:
            return [function(item, gpu.name)]
        except Exception as error:
            if isinstance(error, MemoryError) or (is_cuda_fault(error) and is_full(cuda_words(error))):
                return []
            raise

    if not (results := attempt()):
        with _short_of_memory:
            resident.clear_device(gpu.name)
            gpu.give_back()
            results = attempt()
    gpu.give_back(spared_share=1 / 8 if results else 0)
    if results:
        return results[0]
    log.warning("A task does not fit the GPU's free memory, and runs on the CPU.")
    return function(item, "cpu")
