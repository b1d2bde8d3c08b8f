"""One job at a time in an output folder, on any file system.

Each running job has a hidden workspace in the folder, with a claim that says who it is and what it will write. A job
shows its claim first and then reads the others, so of two that start together at least one sees the other.

A job removes another's workspace if that job has ended, or if it is silent and claims the same output. Should the
silent one wake, it finds its claim gone and publishes nothing.

A lock that is held proves that a job runs. A free one proves nothing, since many clusters' locks do not reach across
machines. So a job on this machine is looked up among its processes, and any job touches its claim every few seconds.
"""

import fcntl
import json
import logging
import os
import random
import shutil
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO

from cismo.errors import CismoError, describe, is_disk_full
from cismo.io.cache import with_room

log = logging.getLogger(__name__)
BEAT_SECONDS = 3
SILENT_SECONDS = 60  # without a beat, after which a job that needs the same output may take it over
WORKSPACES = ".cismo-" + "[0-9a-f]" * 32 + "*"
_CLAIM, _TURN, _DRAFT = "claim.json", ".turn", ".draft"
_held: ContextVar[tuple[tuple[Path, Path], ...]] = ContextVar("held", default=())  # folders and their workspaces


class Liveness(Enum):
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


def liveness_of(owner: Owner, claim: Path) -> Liveness:
    # The process comes first: one that was killed may have left its lock to a child.
    if owner.is_on_this_machine and (state := _liveness_of_process(owner.pid)):
        return state
    if _is_locked(claim):
        return Liveness.RUNNING
    return Liveness.SILENT if is_silent(claim) else Liveness.UNCERTAIN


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


def _liveness_of_process(pid: int) -> Liveness | None:
    """None if it runs, since a later process may have been given the same number."""
    import psutil

    if not psutil.pid_exists(pid):
        return Liveness.ENDED
    with suppress(psutil.Error):
        status = psutil.Process(pid).status()
        if status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
            return Liveness.RUNNING
        if status == psutil.STATUS_ZOMBIE:
            return Liveness.ENDED
    return None


def _is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


@dataclass(frozen=True)
class Claim:
    """What a job will write in a folder. The shards of one job have the same `job` and different `names`."""

    job: str | None  # None for a lone file, which may lie beside any job's results
    names: list[str]
    owner: Owner = field(default_factory=Owner.this_process)

    def excludes(self, other: "Claim") -> bool:
        are_two_jobs = self.job is not None and other.job is not None and self.job != other.job
        return are_two_jobs or not set(self.names).isdisjoint(other.names)


@contextmanager
def claimed_folder(folder: Path, job: str | None = None, tasks: Iterable[str] = ()) -> Iterator[Path]:
    """Keep other jobs out of `folder`, but for shards of the same `job` with other `tasks`. Yields a scratch folder."""
    if folder.exists() and not folder.is_dir():
        raise CismoError(f"{folder} is a file; -o needs a folder here.")
    if workspace := dict(_held.get()).get(folder.resolve()):
        yield workspace
        return
    with _workspace(folder, Claim(job or uuid.uuid4().hex, list(tasks)), folder) as workspace:
        token = _held.set((*_held.get(), (folder.resolve(), workspace)))
        try:
            yield workspace
        finally:
            _held.reset(token)


@contextmanager
def claimed_file(path: Path) -> Iterator[Path]:
    """Keep other jobs from writing this file or store. Yields a scratch folder on the same file system."""
    with _workspace(path.parent, Claim(None, [path.name]), path) as workspace:
        yield workspace


@contextmanager
def in_turn(folder: Path, name: str = "") -> Iterator[None]:
    """Wait until no other job is in such a block for this folder, or for that name in it."""
    with _workspace(folder, Claim(None, [name]), folder / name, _TURN):
        yield


def check_still_claimed(scratch: Path) -> None:
    """Call it before publishing anything, with the scratch folder that the claim gave."""
    if not scratch.with_name(_CLAIM).exists():
        raise CismoError(
            f"This job has lost its claim in {scratch.parents[1]}: that was deleted, or another job took over while "
            "this one was suspended. When the other has ended, run the command again."
        )


def remove_leftovers(folder: Path) -> None:
    """In a folder that no other job may write: remove what killed jobs left, and the folder too if that was all."""
    with suppress(OSError):
        _rivals(folder, Claim(uuid.uuid4().hex, []), "")
        folder.rmdir()


@contextmanager
def _workspace(folder: Path, claim: Claim, output: Path, kind: str = "") -> Iterator[Path]:
    with ExitStack() as cleanup:
        for parent in reversed((folder, *folder.parents)):
            if not parent.exists():
                cleanup.callback(_remove_if_empty, parent)
        try:
            scratch = with_room(folder, lambda: _acquire(cleanup, folder, claim, output, kind))
        except OSError as error:
            cause = f"Cannot write to {output} ({error.strerror}); choose another output."
            raise CismoError(describe(error) if is_disk_full(error) else cause) from error
        try:
            yield scratch
        except FileNotFoundError:
            check_still_claimed(scratch)
            raise


def _acquire(cleanup: ExitStack, folder: Path, claim: Claim, output: Path, kind: str) -> Path:
    while True:
        _wait_for_rivals(folder, claim, output, kind)
        workspace = folder / f".cismo-{uuid.uuid4().hex}{kind}"
        with ExitStack() as shown:
            shown.enter_context(_shown(workspace, claim))
            if _rivals(folder, claim, kind).keys() <= {workspace}:
                cleanup.push(shown.pop_all())
                return workspace / "files"
        _pause()  # both may have stepped back, and must not return together


@contextmanager
def _shown(workspace: Path, claim: Claim) -> Iterator[None]:
    """A workspace appears with its claim whole, so one without a claim is rubbish."""
    draft = workspace.with_suffix(_DRAFT)
    try:
        (draft / "files").mkdir(parents=True)
        with (draft / _CLAIM).open("wb") as file, showing_life(file):
            (draft / _CLAIM).write_text(json.dumps(asdict(claim)))  # closed at once, so that NFS sends it
            draft.rename(workspace)
            try:
                yield
            finally:
                with suppress(OSError):
                    (workspace / _CLAIM).unlink()
    finally:
        _remove(draft)
        _remove(workspace)


def _wait_for_rivals(folder: Path, claim: Claim, output: Path, kind: str) -> None:
    """A turn waits for whoever has it. Any other claim waits only to learn whether its rival runs."""
    first_beats: dict[Path, float] = {}
    began, has_said = time.monotonic(), False
    while rivals := _rivals(folder, claim, kind):
        for workspace, (owner, state, beat) in rivals.items():
            if kind != _TURN and (state is Liveness.RUNNING or first_beats.setdefault(workspace, beat) != beat):
                raise CismoError(
                    f"Another job is writing to {output} ({owner}); wait for it, end it, or choose another output."
                )
        waited = time.monotonic() - began
        if waited > 2 * BEAT_SECONDS and not has_said:
            log.warning(
                "Waiting for %s, which has claimed %s. If it was killed, this job takes over within %d seconds; "
                "if you know that it was, delete %s to go on at once.",
                *(owner, output, SILENT_SECONDS, workspace),
            )
            has_said = True
        _pause(min(waited, BEAT_SECONDS))


def _rivals(folder: Path, claim: Claim, kind: str) -> dict[Path, tuple[Owner, Liveness, float]]:
    """The claims that exclude this one and may have a job, with their last beats. Leftovers go on the way."""
    rivals: dict[Path, tuple[Owner, Liveness, float]] = {}
    for workspace in list(folder.glob(WORKSPACES + kind)):
        with suppress(FileNotFoundError, PermissionError):  # its job is just ending, or it is another user's
            path = workspace / _CLAIM
            if workspace.suffix == _DRAFT:
                if is_silent(workspace / "files"):
                    _remove(workspace)
            elif (other := _read_claim(path)) is None:
                _remove(workspace)
            elif (is_rival := workspace.suffix == kind and claim.excludes(other)) or other.owner.is_on_this_machine:
                state = liveness_of(other.owner, path)
                if state is Liveness.ENDED or (is_rival and state is Liveness.SILENT):
                    _remove(workspace)
                elif is_rival:
                    rivals[workspace] = other.owner, state, last_beat(path)
    return rivals


def _read_claim(path: Path) -> Claim | None:
    """One that cannot be understood, as after a power cut, counts as the claim of some job on another machine."""
    try:
        content = json.loads(path.read_bytes())
        return Claim(content["job"], content["names"], Owner(**content["owner"]))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        return Claim("unknown", [], Owner("an unknown machine", "", 0))


def _pause(longest: float = 0) -> None:
    time.sleep(random.SystemRandom().uniform(0, 0.1 + longest))


def _remove(workspace: Path) -> None:
    with suppress(OSError):
        (workspace / _CLAIM).unlink()  # first, so that its job cannot publish what is half removed
    shutil.rmtree(workspace, ignore_errors=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
