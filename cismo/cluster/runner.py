"""Running task graphs."""

import operator
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial, reduce
from typing import Any, TypeVar

import dask
from dask.system import CPU_COUNT

from cismo.cluster import progress
from cismo.engine.device import Device, get_device
from cismo.errors import CismoError

Item = TypeVar("Item")
Result = TypeVar("Result")
FAN_IN = 4


class Runner:
    """Runs graphs on this process's threads."""

    def __init__(self, device: str = "cpu", threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise CismoError(f"--threads must be 1 or more, not {threads}.")
        self.threads: int = threads or CPU_COUNT
        self.device: Device = get_device(device, self.threads)
        self.device_name = self.device.name

    def map(
        self, label: str, function: Callable[[Item], Result], items: Sequence[Item], on_device: bool = False
    ) -> list[Result]:
        """With `on_device`, the tasks run kernels on the device named `device_name`."""
        return self._run(label, [partial(function, item) for item in items], list)

    def sum(self, label: str, function: Callable[[Item], Result], items: Sequence[Item]) -> Result:
        """The sum of the results, taken as a tree so that few of them exist at a time."""
        return self._run(label, [partial(function, item) for item in items], _tree_sum)[0]

    def _run(
        self, label: str, tasks: Sequence[Callable[[], Any]], gather: Callable[[list[Any]], list[Any]]
    ) -> list[Any]:
        shares, cancelled = [0.0] * len(tasks), threading.Event()
        with progress.stage(label) as update:

            def run(number: int) -> Any:
                def listen(share: float) -> None:
                    if cancelled.is_set():
                        raise CancelledError
                    shares[number] = share
                    update(sum(shares) / len(shares))

                with progress.listening(listen):
                    result = tasks[number]()
                listen(1)
                return result

            graph = gather([dask.delayed(run)(number) for number in range(len(tasks))])
            if self.threads == 1 or len(tasks) == 1:
                return list(dask.compute(*graph, scheduler="synchronous"))
            # A pool of our own, so that no task is still writing when an error leaves this block.
            with ThreadPoolExecutor(self.threads) as pool:
                try:
                    return list(dask.compute(*graph, scheduler="threads", pool=pool))
                finally:
                    cancelled.set()


def _tree_sum(nodes: list[Any]) -> list[Any]:
    while len(nodes) > 1:
        nodes = [dask.delayed(reduce)(operator.add, nodes[i : i + FAN_IN]) for i in range(0, len(nodes), FAN_IN)]
    return nodes
