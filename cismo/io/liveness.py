"""Whether the job that wrote a claim still runs.

A lock that is held proves that it does. A free one proves nothing, since many clusters' locks do not reach across
machines. So a job on this machine is looked up among its processes, and any job touches its claim every few seconds.
"""

import fcntl
import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO

BEAT_SECONDS = 3
SILENT_SECONDS = 60  # without a beat, after which a job that needs the same output may take it over


class State(Enum):
    RUNNING = auto()
    ENDED = auto()
    UNCERTAIN = auto()  # its last beat was recent; whether another follows will tell
    SILENT = auto()  # killed, or else suspended on a machine that we cannot ask


@dataclass(frozen=True)
class Owner:
    host: str
    processes: str  # whose numbers `pid` counts in; containers, and machines of one name, have their own
    pid: int

    @classmethod
    def this_process(cls) -> "Owner":
        processes = ""
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            processes = f"{boot} {Path('/proc/self/ns/pid').readlink()}"
        return cls(socket.gethostname(), processes, os.getpid())

    @property
    def is_on_this_machine(self) -> bool:
        own = self.this_process()
        return (self.host, self.processes) == (own.host, own.processes)

    def __str__(self) -> str:
        return f"process {self.pid} on {self.host}"


@contextmanager
def showing_life(claim: BinaryIO) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(BEAT_SECONDS):
            with suppress(OSError):
                os.utime(claim.fileno())

    with suppress(OSError):  # not every file system has locks
        fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        ended.set()
        heart.join()


def state_of(owner: Owner, claim: Path) -> State:
    # The process comes first: one that was killed may have left its lock to a child.
    if owner.is_on_this_machine and (state := _state_of_process(owner.pid)):
        return state
    if _is_locked(claim):
        return State.RUNNING
    return State.SILENT if is_silent(claim) else State.UNCERTAIN


def last_beat(path: Path) -> float:
    descriptor = os.open(path, os.O_RDONLY)  # NFS answers `stat` from memory, but asks its server at `open`
    try:
        return os.fstat(descriptor).st_mtime
    finally:
        os.close(descriptor)


def is_silent(path: Path) -> bool:
    """For a file in a workspace. The time is the file system's, since two machines' clocks may differ."""
    with tempfile.TemporaryFile(prefix=".cismo-clock-", dir=path.parents[1]) as clock:
        return os.fstat(clock.fileno()).st_mtime - last_beat(path) > SILENT_SECONDS


def _state_of_process(pid: int) -> State | None:
    """None if it runs, since a later process may have been given the same number."""
    import psutil

    if not psutil.pid_exists(pid):
        return State.ENDED
    with suppress(psutil.Error):
        status = psutil.Process(pid).status()
        if status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
            return State.RUNNING
        if status == psutil.STATUS_ZOMBIE:
            return State.ENDED
    return None


def _is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False
