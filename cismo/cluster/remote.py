"""Running task graphs on dask.distributed."""

import os
import time
import warnings
from collections.abc import Callable
from typing import Any

import dask
import distributed

from cismo.cluster import progress
from cismo.cluster.runner import Gather, Runner, Tasks
from cismo.engine.device import is_cuda_fault
from cismo.errors import CismoError

GPU = "GPU"  # the dask resource that a worker with a GPU offers


class ClusterRunner(Runner):
    """`has_gpus` says whether workers yet to come will have GPUs; `check` raises if none will ever come."""

    def __init__(
        self, client: Any, device: str, has_gpus: bool | None = None, check: Callable[[], None] = lambda: None
    ) -> None:
        self.client, self.threads, self._check, self._undecided = client, 1, check, False
        self._expects_workers = has_gpus is not None
        has_gpus = self._sees_gpus() if has_gpus is None else has_gpus
        if device == "gpu" and not has_gpus:
            raise CismoError(
                "No worker of this cluster has a GPU. Start them with `python -m cismo.cluster.worker`, "
                "set `gpus` in the cluster file, or use --device cpu."
            )
        self.device = "gpu" if has_gpus and device != "cpu" else "cpu"

    @property
    def width(self) -> int:
        return max(2, sum(self.client.nthreads().values()))

    def _sees_gpus(self) -> bool:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return any(worker["resources"].get(GPU) for worker in workers)

    def _run(self, label: str, tasks: Tasks, gather: Gather, on_device: bool) -> list[Any]:
        on_gpu = on_device and self.device == "gpu"
        with dask.annotate(**({"resources": {GPU: 1}} if on_gpu else {})):
            leaves = [dask.delayed(_guarded)(dask.delayed(_Task(task), traverse=False)) for task in tasks]
        results, marks = gather(leaves), [dask.delayed(_done)(leaf) for leaf in leaves]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self.client.compute([*results, *marks], optimize_graph=False)
        try:
            with progress.stage(label) as update:
                self._wait(futures, update, on_gpu)
            return list(self.client.gather(futures[: len(results)]))
        except distributed.KilledWorker:
            raise CismoError(f"{label}: a task killed its worker again and again; give workers more memory.") from None
        except distributed.client.FutureCancelledError as error:
            raise CismoError(
                f"{label}: the cluster's scheduler was lost ({error.reason}); run the command again."
            ) from None
        finally:
            if self.client.status == "running":
                self.client.cancel(futures)

    def _wait(self, futures: list[Any], update: progress.Update, on_gpu: bool) -> None:
        pending, pause, last_seen = futures, 0.005, time.monotonic()
        while pending:
            time.sleep(pause := min(pause * 1.2, 0.25))
            for future in pending:
                if future.status in ("error", "cancelled"):
                    future.result()
            pending = [future for future in pending if future.status != "finished"]
            update(1 - len(pending) / len(futures))
            self._check()
            if on_gpu and not self._expects_workers and pause == 0.25:
                if self._sees_gpus():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > 60:  # time enough for a restart
                    raise CismoError("The cluster has lost its last GPU worker; start one, or use --device cpu.")


class _Task:
    """Keeps dask from looking inside a task."""

    def __init__(self, run: Callable[[], Any]) -> None:
        self.run = run


def _guarded(task: _Task) -> Any:
    try:
        return task.run()
    except Exception as error:
        # A CUDA fault poisons its process. The nanny starts a new one, and dask runs the task again.
        if is_cuda_fault(error) and distributed.get_worker().nanny:
            os._exit(1)
        raise


def _done(_: object) -> None:
    """Tells the client that a task has finished, without holding on to its result."""
