"""Running task graphs. The same graphs serve this process's threads and a cluster."""

import logging
import operator
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import dask.local
import dask.threaded
from dask.system import CPU_COUNT

from cismo.cluster import progress
from cismo.engine.device import get_device
from cismo.errors import CismoError

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")
Tasks = Sequence[Callable[[], Any]]
Gather = Callable[[list[Any]], list[Any]]
FAN_IN = 4
GPU_START_SECONDS = 2  # an estimate for importing CuPy, making a context and loading the kernels


class Runner:
    """Runs graphs on this process's threads. Tasks run their kernels on the device named `device`."""

    def __init__(self, device: str = "cpu", threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise CismoError(f"--threads must be 1 or more, not {threads}.")
        self.threads: int = threads or CPU_COUNT
        self._undecided = device == "auto"
        self._repeats = 1.0  # how many jobs like this one each core has to do
        self.device = "cpu" if self._undecided else get_device(device).name

    def choose_device(self, cpu_seconds: float) -> str:
        """Under `auto`, turn to a GPU, if there is one, once some work of about that many core-seconds repays it."""
        if self._undecided and cpu_seconds * self._repeats / self.threads > GPU_START_SECONDS:
            self._undecided, self.device = False, get_device("auto").name
        return self.device

    @property
    def width(self) -> int:
        """About how many tasks run at once."""
        return self.threads

    def map(self, label: str, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return self._run(label, [partial(function, item) for item in items], list, False)

    def compute(self, label: str, function: Callable[[Item, str], Result], items: Sequence[Item]) -> list[Result]:
        """As `map`, for tasks that run kernels. Each is also given the device's name."""
        return self._run(label, [partial(_on_device, function, item, self.device) for item in items], list, True)

    def analyses(self, label: str, function: Callable[[Item, "Runner"], Result], items: Sequence[Item]) -> list[Result]:
        """As `map`, for whole analyses. Each is given a runner of one thread, which weighs a GPU for all of them."""
        run = partial(_with_runner, function, "auto" if self._undecided else self.device, len(items) / self.width)
        results, devices = zip(*self._run(label, [partial(run, item) for item in items], list, True), strict=True)
        self.device = "gpu" if "gpu" in devices else self.device
        return list(results)

    def sum(self, label: str, function: Callable[[Item], Result], items: Sequence[Item]) -> Result:
        """The sum of the results, taken as a tree so that few of them exist at a time."""
        return self._run(label, [partial(function, item) for item in items], _tree_sum, False)[0]

    def _run(self, label: str, tasks: Tasks, gather: Gather, on_device: bool) -> list[Any]:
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
                    result = tasks[number]()
                listen(1)
                return result

            graph = gather([dask.delayed(run)(number) for number in range(len(tasks))])
            # Not dask.compute, which spends a second importing distributed to ask whether there is a client.
            merged = {key: task for node in graph for key, task in node.dask.items()}
            keys = [node.key for node in graph]
            if self.threads == 1 or len(tasks) == 1:
                return list(dask.local.get_sync(merged, keys))
            # A pool of our own, so that no task is still writing when an error leaves this block.
            with ThreadPoolExecutor(self.threads) as pool:
                try:
                    return list(dask.threaded.get(merged, keys, pool=pool))
                finally:
                    cancelled.set()


def _with_runner(
    function: Callable[[Item, Runner], Result], device: str, repeats: float, item: Item
) -> tuple[Result, str]:
    runner = Runner(device, 1)
    runner._repeats = repeats
    return function(item, runner), runner.device


def _on_device(function: Callable[[Item, str], Result], item: Item, device: str) -> Result:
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
