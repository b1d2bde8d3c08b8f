"""Running tasks. The same tasks serve this process's threads and a cluster."""

import logging
import operator
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from enum import Enum, auto
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import dask.threaded
from dask.system import CPU_COUNT

from cismo.cluster import progress
from cismo.engine.device import cuda_words, get_device, is_cuda_fault
from cismo.errors import CismoError

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Value = TypeVar("Value")
Tasks = Sequence[Callable[[str], Any]]  # each takes the name of a device
Gather = Callable[[list[Any]], list[Any]]
FAN_IN = 4
TASKS_PER_WORKER = 4  # of uneven work, so that all workers finish at about the same time
GPU_START_SECONDS = 2  # an H100 starts in about 1 s, and halves what 16 cores would take


class Load(Enum):
    """What the tasks of a stage spend their time on."""

    NO_KERNELS = auto()
    KERNELS = auto()
    MIXED = auto()  # kernels, and much that only a CPU does


class Runner:
    """Runs tasks on this process's threads. Tasks run their kernels on the device named `device`."""

    def __init__(self, device: str = "cpu", threads: int | None = None) -> None:
        self.threads: int = threads or CPU_COUNT
        self._undecided = device == "auto"
        self._repeats = 1.0  # how many jobs like this one each core has to do
        self._is_within_task = False
        self.device = "cpu" if self._undecided else get_device(device).name

    def choose_device(self, cpu_seconds: float) -> str:
        """Under `auto`, turn to a GPU, if there is one, once some work of about that many core-seconds repays it."""
        if self._undecided and cpu_seconds * self._repeats / self.threads > GPU_START_SECONDS:
            self._undecided, self.device = False, self._best_device()
        return self.device

    @property
    def width(self) -> int:
        """About how many tasks run at once."""
        return self.threads

    @property
    def n_gpus(self) -> int:
        """How many GPUs the tasks on a GPU are spread over."""
        return 1

    def map(self, label: str, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        return self._run(label, without_device(function, items), "cpu", Load.NO_KERNELS)

    def compute(
        self, label: str, function: Callable[[Item, str], Value], items: Sequence[Item], load: Load = Load.KERNELS
    ) -> list[Value]:
        """As `map`, for tasks that run kernels. Each is also given the device's name."""
        return self._run(label, [partial(_on_device, function, item) for item in items], self.device, load)

    def analyses(self, label: str, function: Callable[[Item, "Runner"], Value], items: Sequence[Item]) -> list[Value]:
        """As `map`, for whole analyses. Each is given a runner of one thread, which weighs a GPU for all of them."""
        run = partial(_with_runner, function, len(items) / self.width)
        device = "auto" if self._undecided else self.device
        outcomes = self._run(label, [partial(run, item) for item in items], device, Load.MIXED)
        if any(used == "gpu" for _, used in outcomes):
            self.device = "gpu"
        return [result for result, _ in outcomes]

    def sum(self, label: str, function: Callable[[Item], Value], items: Sequence[Item]) -> Value:
        """The sum of the results, of which few exist at a time. They are added in any order, so use integers."""
        return self._on_threads(label, without_device(function, items), "cpu", _tree_sum)[0]

    def _best_device(self) -> str:
        return get_device("auto").name

    def _run(self, label: str, tasks: Tasks, device: str, load: Load) -> list[Any]:
        try:
            return self._on_threads(label, tasks, device, list)
        except Exception as error:
            # Within a task, a fault must pass unchanged: it ends the whole run, or restarts the worker.
            if is_cuda_fault(error) and not self._is_within_task:
                raise gpu_failure(cuda_words(error)) from error
            raise

    def _on_threads(self, label: str, tasks: Tasks, device: str, gather: Gather) -> list[Any]:
        shares, cancelled, outer = [0.0] * len(tasks), threading.Event(), progress.current_listener()
        with progress.stage(label) as update:

            def run(number: int) -> Any:
                def listen(share: float) -> None:
                    if cancelled.is_set():
                        raise CancelledError
                    shares[number] = share
                    update(sum(shares) / len(shares))
                    outer(0)  # a task that runs a graph of its own can be cancelled too

                with progress.listening(listen):
                    result = tasks[number](device)
                listen(1)
                return result

            graph = gather([dask.delayed(run)(number) for number in range(len(tasks))])
            # Not dask.compute, which spends a second importing distributed to ask whether there is a client.
            merged = {key: task for node in graph for key, task in node.__dask_graph__().items()}
            keys = [node.key for node in graph]
            if self.threads == 1 or len(tasks) == 1:
                return list(dask.get(merged, keys))
            # A pool of our own, so that no task is still writing when an error leaves this block.
            with ThreadPoolExecutor(self.threads) as pool:
                try:
                    return list(dask.threaded.get(merged, keys, pool=pool))
                finally:
                    cancelled.set()


def gpu_failure(words: str) -> CismoError:
    return CismoError(f"The GPU failed: {words}. Run the command again, or use --device cpu.")


def without_device(function: Callable[[Item], Value], items: Sequence[Item]) -> Tasks:
    return [partial(_without_device, function, item) for item in items]


def _without_device(function: Callable[[Item], Value], item: Item, device: str) -> Value:
    return function(item)


def _with_runner(
    function: Callable[[Item, Runner], Value], repeats: float, item: Item, device: str
) -> tuple[Value, str]:
    runner = Runner(device, 1)
    runner._repeats, runner._is_within_task = repeats, True
    return function(item, runner), runner.device


def _on_device(function: Callable[[Item, str], Value], item: Item, device: str) -> Value:
    try:
        return function(item, device)
    except MemoryError:
        if device == "cpu":
            raise
    log.warning("A task that cannot be split further does not fit the GPU's memory, and runs on the CPU.")
    return function(item, "cpu")


def _tree_sum(nodes: list[Any]) -> list[Any]:
    while len(nodes) > 1:
        nodes = [dask.delayed(reduce)(operator.add, nodes[i : i + FAN_IN]) for i in range(0, len(nodes), FAN_IN)]
    return nodes
