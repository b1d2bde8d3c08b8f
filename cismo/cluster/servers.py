"""dask's servers, made safe: TLS with throwaway keys, and no HTTP unless it is asked for.

All use of dask's private API is in this file.
"""

import logging
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import distributed
from distributed.http.routing import RoutingApplication
from tornado.httpserver import HTTPServer

CPU, GPU = "CPU", "GPU"  # the dask resources that our workers offer, without and with a GPU


class _WithoutHttp:
    """dask has no switch for its HTTP ports, which TLS does not cover."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        self.http_application = RoutingApplication([])
        self.http_server = HTTPServer(self.http_application)


class QuietScheduler(_WithoutHttp, distributed.Scheduler):
    pass


class QuietWorker(_WithoutHttp, distributed.Worker):
    pass


class WholeJobs(distributed.Adaptive):
    """Gives back only queue jobs whose workers are all idle. dask would cancel a job for any one idle worker."""

    async def workers_to_close(self, target: int) -> list[str]:
        return await self.scheduler.workers_to_close(key=pickle.dumps(_job_of), minimum=target, attribute="name")


def _job_of(worker: Any) -> str:
    """A job's workers are named `cluster-job-number`, or `cluster-job` if there is only one."""
    return "-".join(str(worker.name).split("-")[:2])


def worker_has_gpu() -> bool:
    """For a task to ask about its own worker."""
    return bool(distributed.get_worker().state.total_resources.get(GPU))


def worker_is_restarted() -> bool:
    """Whether a nanny replaces the calling task's worker when it exits."""
    return bool(distributed.get_worker().nanny)


def scheduler_spec(host: str, keys: Path, dashboard: int | None) -> dict[str, Any]:
    options = {"host": host, "port": 0, "protocol": "tls://", "security": security_from(keys), "allowed_failures": 5}
    if dashboard is None:
        return {"cls": QuietScheduler, "options": options | {"dashboard": False, "dashboard_address": None}}
    return {"cls": distributed.Scheduler, "options": options | {"dashboard_address": f"127.0.0.1:{dashboard}"}}


@contextmanager
def throwaway_keys(parent: Path | None = None) -> Iterator[Path]:
    """A folder that only its owner can read, with a new key and certificate."""
    made = distributed.Security.temporary()
    with tempfile.TemporaryDirectory(prefix=".cismo-keys-", dir=parent) as folder:
        for name, text in (("certificate.pem", made.tls_ca_file), ("key.pem", made.tls_worker_key)):
            Path(folder, name).touch(0o600)
            Path(folder, name).write_text(text)
        yield Path(folder).absolute()


def security_from(keys: Path) -> Any:
    files = {"cert": str(keys / "certificate.pem"), "key": str(keys / "key.pem")}
    roles = {f"tls_{role}_{kind}": path for role in ("client", "scheduler", "worker") for kind, path in files.items()}
    return distributed.Security(require_encryption=True, tls_ca_file=files["cert"], **roles)


@contextmanager
def quiet_logs() -> Iterator[None]:
    """dask logs every worker that comes or goes as if it were an accident."""
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado", "dask_jobqueue", "asyncio", "bokeh")]
    levels = [logger.level for logger in loggers]
    if not logging.getLogger("cismo").isEnabledFor(logging.DEBUG):
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
