"""Other libraries' thread pools, held to one thread while a job runs.

cismo spreads its work over `--threads` itself. BLAS would add a thread for each core, and those spin between calls.
"""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

# Read by a library when it loads, as SciPy's own BLAS and Arrow may in mid-job.
AT_LOADING = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ZARR_ASYNC__CONCURRENCY": "1"}


class _ThreadPool(NamedTuple):
    size: int
    resize: Callable[[int], object]
    variables: tuple[str, ...]  # the first of these that is set decides its size at loading
    usual_size: int | None = None  # without them; None is a thread for each core


class _Limit:
    """The pools belong to the process, so the first job to begin sets the limit and the last to end lifts it."""

    def __init__(self) -> None:
        self._changing, self._n_jobs = threading.Lock(), 0
        self._sizes: dict[str, int] = {}
        self._environment: dict[str, str] = {}

    def enter(self) -> None:
        with self._changing:
            if not self._n_jobs:
                pools = _loaded_pools()
                self._sizes = {name: pool.size for name, pool in pools.items()}
                self._environment = {name: os.environ[name] for name in AT_LOADING if name in os.environ}
                os.environ.update(AT_LOADING)
                for pool in pools.values():
                    pool.resize(1)
            self._n_jobs += 1

    def leave(self) -> None:
        with self._changing:
            self._n_jobs -= 1
            if not self._n_jobs:
                for name in AT_LOADING:
                    os.environ.pop(name, None)
                os.environ.update(self._environment)
                for name, pool in _loaded_pools().items():
                    pool.resize(self._sizes.get(name) or _size_at_loading(pool))


_limit = _Limit()


@contextmanager
def limited_pools() -> Iterator[None]:
    """Afterwards each pool is as it was or, if its library was loaded meanwhile, as it would have been."""
    _limit.enter()
    try:
        yield
    finally:
        _limit.leave()


def is_only_job() -> bool:
    return _limit._n_jobs == 1


def limit_pools_for_good() -> None:
    """For a process that is cismo's own. Before NumPy is loaded, this spares BLAS the start of its threads too."""
    if "numpy" not in sys.modules:
        os.environ.update(AT_LOADING)


def _loaded_pools() -> dict[str, _ThreadPool]:
    pools = {}
    for blas in _blas_libraries(len(sys.modules)):
        resize = partial(_resize_blas, blas)
        pools[blas.filepath] = _ThreadPool(blas.num_threads, resize, ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"))
    # By attribute, since another thread may be half way through the import.
    if hasattr(arrow := sys.modules.get("pyarrow"), "set_cpu_count") and arrow:
        pools["arrow"] = _ThreadPool(arrow.cpu_count(), arrow.set_cpu_count, ("OMP_NUM_THREADS",))
    if config := getattr(sys.modules.get("zarr"), "config", None):
        pools["zarr"] = _ThreadPool(
            config.get("async.concurrency"),
            lambda size: config.set({"async.concurrency": size}),
            ("ZARR_ASYNC__CONCURRENCY",),
            config.defaults[0]["async"]["concurrency"],
        )
    return pools


def _resize_blas(blas: Any, size: int) -> None:
    """For all threads and from any, since the last job may end in another thread than the first began in."""
    if blas.internal_api == "mkl":  # threadpoolctl would limit the calling thread alone
        blas.dynlib.MKL_Set_Num_Threads(size)
    elif blas.internal_api == "openblas":  # threadpoolctl obeys only the thread that last set it, until that is cleared
        blas.clear_controlling_thread(force=True)
        blas.set_num_threads(size)
        blas.clear_controlling_thread()
    else:
        blas.set_num_threads(size)


@lru_cache(maxsize=1)
def _blas_libraries(n_modules: int) -> list[Any]:
    """The search takes milliseconds, too long for every task, so it is repeated only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _size_at_loading(pool: _ThreadPool) -> int:
    given = (os.environ.get(name, "") for name in pool.variables)
    return next((int(size) for size in given if size.isdigit() and int(size)), pool.usual_size or _allowed_cores())


def _allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def count_cores() -> int:
    """As dask counts them, without its import, which is a tenth of a small job. A container may have a quota."""
    with suppress(OSError, ValueError):  # "max" is no number
        folders = (Path(f"/sys/fs/cgroup/{name}") for name in ("cpu,cpuacct", "cpuacct,cpu"))
        if first_version := next((folder for folder in folders if folder.exists()), None):
            limit = [(first_version / f"cpu.cfs_{name}_us").read_text() for name in ("quota", "period")]
        else:
            group = Path("/proc/self/cgroup").read_text().strip().rpartition(":")[2]
            limit = Path(f"/sys/fs/cgroup{group}/cpu.max").read_text().split()
        quota, period = map(int, limit)
        if quota > 0:
            return min(_allowed_cores(), math.ceil(quota / period))
    return _allowed_cores()
