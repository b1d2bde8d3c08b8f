"""Running tasks. The same tasks serve this process's threads and a cluster."""

import logging
import operator
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing
from enum import Enum, auto
from functools import partial, reduce
from itertools import count, islice
from typing import Any, TypeVar

from cismo.cluster import forks, progress, relay
from cismo.engine.device import Gpu, count_gpus, cuda_words, get_device, is_cuda_fault, is_full
from cismo.errors import CismoError
from cismo.io.resident import resident
from cismo.io.thread_pools import count_cores

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Value = TypeVar("Value")
Tasks = Sequence[Callable[["Runner"], Any]]  # each is given a runner of its own
TASKS_PER_WORKER = 4  # of uneven work, so that all workers finish at about the same time
FORKED_FROM = 48  # sets; fewer are too quickly done to repay forking
GPU_START_SECONDS = 2  # an H100 starts in about 1 s, and halves what 16 cores would take
_thread = threading.local()  # its `place` in its pool, which is that of its GPU among the GPUs
_short_of_memory = threading.Lock()


class Load(Enum):
    """What the tasks of a stage spend their time on."""

    KERNELS = auto()
    MIXED = auto()  # much or all that only a CPU does
    PYTHON = auto()  # many short steps, which threads cannot share. They run on forks; see `repays_forks`
    ANALYSES = auto()  # stages of their own


class JobError(CismoError):
    """No one task's mistake, so it ends the whole job."""


class Runner:
    """Runs tasks on this process's threads. Their kernels run on `device`: on the CPU, or on a GPU for each thread."""

    def __init__(self, device: str = "cpu", threads: int | None = None) -> None:
        self.threads: int = threads or count_cores()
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

    def repays_forks(self, n_sets: int) -> bool:
        """Whether a stage for so many sets of genes should have the load PYTHON."""
        return self.threads > 1 and n_sets >= FORKED_FROM and forks.can_fork()

    def map(
        self, label: str, function: Callable[[Item], Value], items: Sequence[Item], load: Load = Load.MIXED
    ) -> list[Value]:
        return _in_order(self._completed(label, _plainly(function, items), "cpu", load))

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
        self, label: str, function: Callable[[Item, "Runner"], Value], items: Sequence[Item], load: Load = Load.ANALYSES
    ) -> Generator[Value]:
        """Results as they come. Each analysis is given a runner of one thread, which weighs a GPU for them all."""
        tasks = [partial(_with_runner, function, len(items) / self.width, item) for item in items]
        device = "cpu" if load is Load.PYTHON else "auto" if self._undecided else self.device
        with closing(self._completed(label, tasks, device, load)) as done:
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
                if n_threads > 1 and load is Load.PYTHON:
                    yield run(0)  # so that the forks find loaded what every task needs
                    for n_done, result in enumerate(_on_forks(tasks, range(1, len(tasks)), n_threads), 2):
                        update(n_done / len(tasks))
                        yield result
                elif n_threads > 1:
                    yield from _on_threads(run, len(tasks), n_threads, cancelled)
                else:
                    yield from map(run, range(len(tasks)))
        except Exception as error:
            # Within a task, a fault must pass unchanged: it ends the whole run, or restarts the worker.
            if is_cuda_fault(error) and not self.is_within_task:
                raise gpu_failure(cuda_words(error)) from error
            raise


def with_one_first(tasks: list[list[Item]]) -> list[list[Item]]:
    """With the first item as a task of its own, since the first task runs before any fork starts."""
    return list(filter(None, [tasks[0][:1], tasks[0][1:], *tasks[1:]]))


def _on_threads(
    run: Callable[[int], Value], n_tasks: int, n_threads: int, cancelled: threading.Event
) -> Iterator[Value]:
    """No task is still writing when an error leaves."""
    places = count()
    pool = ThreadPoolExecutor(n_threads, initializer=lambda: setattr(_thread, "place", next(places)))
    try:
        yield from _as_finished(lambda number: pool.submit(run, number), range(n_tasks), n_threads)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _on_forks(tasks: Tasks, numbers: range, n_forks: int) -> Iterator[tuple[int, Any]]:
    try:
        with forks.forked([partial(task, Runner.of_task("cpu")) for task in tasks], n_forks) as submit:
            for number, result, logged in _as_finished(submit, numbers, n_forks):
                relay.log_again(logged)
                yield number, result
    except BrokenExecutor:
        raise JobError("A process was killed, perhaps for lack of memory; run again with fewer --threads.") from None


def _as_finished(submit: Callable[[int], Future[Value]], numbers: Iterable[int], width: int) -> Iterator[Value]:
    """Few results wait to be taken."""
    waiting, pending = iter(numbers), set[Future[Value]]()
    while pending := pending | set(map(submit, islice(waiting, 2 * width - len(pending)))):
        finished, pending = wait(pending, return_when=FIRST_COMPLETED)
        while finished:
            yield finished.pop().result()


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
