"""Running task graphs. The same graphs serve this process's threads and a cluster."""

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

Item = TypeVar("Item")
Result = TypeVar("Result")
Tasks = Sequence[Callable[[], Any]]
Gather = Callable[[list[Any]], list[Any]]
FAN_IN = 4


class Runner:
    """Runs graphs on this process's threads. Tasks run their kernels on the device named `device`."""

    def __init__(self, device: str = "cpu", threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise CismoError(f"--threads must be 1 or more, not {threads}.")
        self.threads: int = threads or CPU_COUNT
        self.device = get_device(device).name

    @property
    def width(self) -> int:
        """About how many tasks run at once."""
        return self.threads

    def map(
        self, label: str, function: Callable[[Item], Result], items: Sequence[Item], on_device: bool = False
    ) -> list[Result]:
        return self._run(label, [partial(function, item) for item in items], list, on_device)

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
            with ThreadPoolExecutor(
                min(self.threads, 2) if on_device and self.device == "gpu" else self.threads
            ) as pool:
                try:
                    return list(dask.threaded.get(merged, keys, pool=pool))
                finally:
                    cancelled.set()


def _tree_sum(nodes: list[Any]) -> list[Any]:
    while len(nodes) > 1:
        nodes = [dask.delayed(reduce)(operator.add, nodes[i : i + FAN_IN]) for i in range(0, len(nodes), FAN_IN)]
    return nodes
