"""From the value of --cluster to a runner: local workers, a running scheduler, or the jobs of a queue such as Slurm."""

import logging
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import distributed
import msgspec
from dask.utils import parse_bytes

from cismo.cluster.gpus import survey_gpus
from cismo.cluster.remote import ClusterRunner
from cismo.cluster.servers import WholeJobs, quiet_logs, scheduler_spec, security_from, throwaway_keys
from cismo.engine.device import check_device, do_without_gpu, is_full
from cismo.errors import CismoError
from cismo.io.files import check_keys, convert, read_toml

log = logging.getLogger(__name__)
LOOPBACK = "127.0.0.1"
Line = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00-\x1f]+\Z")]  # a line break would begin a command
Count = Annotated[int, msgspec.Meta(ge=1)]
WORKER_BYTES = 1_500_000_000
LIFETIME_SHARE = 0.85  # of the walltime; then a worker retires
FAILURE = "failure.txt"  # beside the keys: why a job could not start its workers


@contextmanager
def connect(cluster: Any, device: str, dashboard: int | None = None) -> Iterator[ClusterRunner]:
    """Whatever is started here is stopped on leaving; a client or scheduler of the user's is left running."""
    check_device(device)
    text = str(cluster)
    with ExitStack() as stack:
        if isinstance(cluster, distributed.Client):
            yield ClusterRunner(cluster, device)
            return
        stack.enter_context(quiet_logs())
        if match := re.fullmatch(r"local:([1-9]\d{0,3})", text):
            runner = stack.enter_context(_local(int(match[1]), device, dashboard))
        elif text.endswith(".toml"):
            runner = stack.enter_context(queue_cluster(Path(text), device, dashboard))
        elif re.fullmatch(r"((tcp|tls)://)?[\w.\[\]:-]+:\d+", text) and not text.startswith("local:"):
            runner = ClusterRunner(stack.enter_context(_client_of(text)), device)
        else:
            raise CismoError(
                f"--cluster takes local:N, an address such as tls://host:8786, or a .toml file, not {text!r}."
            )
        if dashboard is not None:
            log.info("The dashboard is at %s.", runner.client.dashboard_link)
        yield runner


def _client_of(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise CismoError(f"Cannot reach {address} ({cause}); check the address and dask's TLS settings.") from None


@contextmanager
def _local(n_workers: int, device: str, dashboard: int | None) -> Iterator[ClusterRunner]:
    gpus: list[str] = []
    if device != "cpu":
        gpus, reason = survey_gpus()
        if not gpus:
            device = "auto" if is_full(reason) else device
            do_without_gpu(device, reason)
    gpus = gpus[:n_workers]
    with ExitStack() as stack:
        keys = stack.enter_context(throwaway_keys())
        spec, security = scheduler_spec(LOOPBACK, keys, dashboard), security_from(keys)
        cluster = stack.enter_context(
            distributed.SpecCluster(scheduler=spec, security=security, shutdown_on_close=False)
        )
        client = stack.enter_context(distributed.Client(cluster, security=security, set_as_default=False))
        # A program of its own, so that a user's script needs no __main__ guard. It ends when this process does.
        command = [sys.executable, "-P", "-m", "cismo.cluster.worker", cluster.scheduler_address, "--end-with-stdin"]
        command += ["--workers", str(n_workers), "--host", LOOPBACK, "--tested-gpus", *gpus]
        command += ["--keys", str(keys), "--local-directory", str(keys / "scratch")]
        output = None if log.isEnabledFor(logging.DEBUG) else subprocess.DEVNULL
        workers = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True)
        )

        def check() -> None:
            if workers.poll() is not None:
                raise CismoError("The local workers have stopped; run again with -v to see why.")

        try:
            yield ClusterRunner(client, device, (n_workers - len(gpus), len(gpus)), check)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(workers.pid, signal.SIGKILL)


class Queue(msgspec.Struct):
    scheduler: Literal["slurm", "pbs", "sge", "lsf", "oar", "moab", "htcondor"] = "slurm"
    queue: Line | None = None
    account: Line | None = None
    cores: Count = 1
    gpus: Annotated[int, msgspec.Meta(ge=0)] = 0
    memory: Annotated[str, msgspec.Meta(pattern=r"\A\d+(\.\d+)? ?[MGT]i?B?\Z")] = "4GB"
    walltime: str = "01:00:00"
    min_jobs: Annotated[int, msgspec.Meta(ge=0)] = 0
    max_jobs: Count = 4
    patience_minutes: float = 240
    host: Line | None = None
    interface: Line | None = None
    folder: Line = "cismo-jobs"
    directives: list[Line] = []
    prologue: list[str] = []

    @property
    def n_workers(self) -> int:
        """One a core. A job with GPUs may have asked for too little memory for that, and then has fewer."""
        if not self.gpus:
            return self.cores
        return max(self.gpus, min(self.cores, parse_bytes(self.memory) // WORKER_BYTES))

    @property
    def seconds(self) -> int:
        """Of the wall time; 0 if it is in none of the forms that mean the same to every queue."""
        if not re.fullmatch(r"\d+-\d+(:\d\d){0,2}|\d+:\d\d:\d\d", self.walltime):
            return 0
        days, _, clock = self.walltime.rpartition("-")
        parts = zip(clock.split(":"), (3600, 60, 1), strict=False)
        return 86400 * int(days or 0) + sum(int(count) * unit for count, unit in parts)


def read_queue(path: Path) -> Queue:
    table = read_toml(path)
    check_keys(table, Queue.__struct_fields__, path)
    queue: Queue = convert(table, Queue, path)
    if queue.min_jobs > queue.max_jobs:
        raise CismoError(f"{path}: min_jobs may not exceed max_jobs.")
    if queue.seconds < 60:
        raise CismoError(f'{path}: walltime must be a minute or more, as in "02:30:00" or, with days, "1-00:00:00".')
    return queue


def job_options(queue: Queue, keys: Path) -> dict[str, Any]:
    """dask-jobqueue pastes these into the job script as they are, so users' text is quoted here."""
    arguments = ["--keys", keys, "--workers", queue.n_workers, "--gpus", queue.gpus]
    arguments += ["--lifetime", LIFETIME_SHARE * queue.seconds, "--failure-file", keys / FAILURE]
    arguments += ["--interface", queue.interface] if queue.interface else []
    options: dict[str, Any] = {
        "cores": max(queue.cores, queue.n_workers),
        "processes": queue.n_workers,
        "memory": queue.memory if queue.memory.endswith("B") else f"{queue.memory}B",
        "job_name": "cismo",
        "python": f"{shlex.quote(sys.executable)} -P",
        "worker_command": "cismo.cluster.worker",
        "worker_extra_args": [shlex.quote(str(argument)) for argument in arguments],
        "job_script_prologue": queue.prologue,
        "job_extra_directives": queue.directives,
    }
    options |= {name: shlex.quote(value) for name in ("queue", "account") if (value := getattr(queue, name))}
    if queue.scheduler == "htcondor":
        return options | {
            "disk": "1GB",
            "job_extra_directives": dict(line.partition("=")[::2] for line in queue.directives),
        }
    hours_and_minutes = f"{queue.seconds // 3600:02}:{queue.seconds // 60 % 60:02}"  # only Slurm knows days
    options["walltime"] = hours_and_minutes + ("" if queue.scheduler == "lsf" else f":{queue.seconds % 60:02}")
    if queue.scheduler == "slurm":
        log = shlex.quote(str(keys.parent).replace("%", "%%") + "/%j.log")
        options["job_extra_directives"] = [
            f"--output={log}",
            *[f"--gres=gpu:{queue.gpus}"] * bool(queue.gpus),
            *queue.directives,
        ]
    return options


@contextmanager
def queue_cluster(path: Path, device: str, dashboard: int | None) -> Iterator[ClusterRunner]:
    queue = read_queue(path)
    if find_spec("dask_jobqueue") is None:
        raise CismoError('A queue needs dask-jobqueue; install cismo with its extra, as in pip install ".[queue]".')
    import dask_jobqueue

    kind = {name.lower(): value for name, value in vars(dask_jobqueue).items()}[f"{queue.scheduler}cluster"]
    if not shutil.which(submit := kind.job_cls.submit_command.split()[0]):
        raise CismoError(f"{submit} is not on the PATH; run this on a node that can submit {queue.scheduler} jobs.")
    failures: list[str] = []

    class QueueJob(kind.job_cls):  # type: ignore[name-defined]
        def __init__(self, *arguments: Any, security: Any = None, **options: Any) -> None:
            super().__init__(*arguments, **options)  # the worker finds its keys through --keys, which is quoted

        async def start(self) -> None:
            try:
                await super().start()
            except RuntimeError as error:
                failures.append(str(error).partition("stderr:")[2].strip())
                raise

    folder = (path.parent / queue.folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with throwaway_keys(folder) as keys:
        spec, security = scheduler_spec(queue.host or socket.gethostname(), keys, dashboard), security_from(keys)
        try:
            cluster = kind(
                job_cls=QueueJob, security=security, scheduler_cls=spec["cls"], scheduler_options=spec["options"],
                silence_logs=False, **job_options(queue, keys),
            )  # fmt: skip
        except ValueError as error:
            raise CismoError(f"{path}: {str(error).partition('. ')[0]}.") from None
        with cluster, distributed.Client(cluster, security=security, set_as_default=False) as client:
            last_seen = time.monotonic()

            def check() -> None:
                nonlocal last_seen
                if failures:
                    raise CismoError(f"The queue refused a job of {path}: {failures[0]}")
                if client.nthreads():
                    last_seen = time.monotonic()
                elif (keys / FAILURE).exists() and (reason := (keys / FAILURE).read_text()):
                    raise CismoError(f"A job of {path} stopped. {reason}")
                elif time.monotonic() - last_seen > 60 * queue.patience_minutes:
                    raise CismoError(
                        f"No worker came for {queue.patience_minutes:g} minutes; see the logs in {folder}."
                    )

            runner = ClusterRunner(client, device, (queue.n_workers - queue.gpus, queue.gpus), check)
            cluster.adapt(
                WholeJobs, minimum_jobs=queue.min_jobs, maximum_jobs=queue.max_jobs, wait_count=30, target_duration="1s"
            )
            yield runner
