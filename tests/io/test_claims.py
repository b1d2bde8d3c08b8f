"""Jobs keep out of each other's way, also where locks stay on one machine or do not exist."""

import errno
import fcntl
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import cismo
from cismo.io import claims
from cismo.io.output import staged_file, staged_folder
from cismo.io.store import staged_store
from tests.support.processes import wait_until

CONFIG = (
    'input = "p.fa"\noutput = "out"\nreport = false\n[scan]\nlibrary = "jaspar:diatoms"\n[sweep]\ncutoff = [0.9, 0.95]'
)
# A shard that stops itself while it saves its task.
STOPPING = """
import os, signal, socket, sys, cismo
from cismo.results.sites import ScanResult
socket.gethostname = lambda: sys.argv[1]
write = ScanResult.write
ScanResult.write = lambda *given: (os.kill(os.getpid(), signal.SIGSTOP), write(*given))
cismo.run("sweep.toml", shard="1/2", threads=1)
"""


@pytest.fixture(autouse=True)
def project(cli, write):
    write("p.fa", ">a\n" + "ACGTTGACGTCA" * 9)
    write("sweep.toml", CONFIG)


@pytest.fixture
def local_locks(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)


@pytest.fixture(params=[errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def no_locks(monkeypatch, request):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", refuse)


@contextmanager
def stopped_shard(host):
    with subprocess.Popen([sys.executable, "-c", STOPPING, host], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            yield process
        finally:
            process.kill()


def resumed(process):
    process.send_signal(signal.SIGCONT)
    return process.communicate(timeout=200)[1]


def silence():
    """As if an hour had passed since the last beat."""
    for claim in Path().rglob("claim.json"):
        os.utime(claim, (0, claim.stat().st_mtime - 3600))


def claim_from_elsewhere(folder, names=(), job="other", kind=""):
    claim = Path(folder, f".cismo-{'1' * 32}{kind}", "claim.json")
    claim.parent.mkdir(parents=True)
    owner = {"host": "node7", "processes": "", "pid": 1}
    claim.write_text(json.dumps({"job": job, "names": list(names), "owner": owner}))
    return claim


def hidden():
    return sorted(Path().rglob(".cismo-*"))


@pytest.mark.parametrize("host", [os.uname().nodename, "node7"], ids=["here", "elsewhere"])
def test_a_shard_leaves_another_alone_however_long_that_is_silent(local_locks, host):
    with stopped_shard(host) as first:
        silence()
        assert not cismo.run("sweep.toml", shard="2/2").failed
        assert (resumed(first), first.returncode) == ("", 0)
    assert (len(list(Path("out").glob("*/sites.tsv"))), hidden()) == (2, [])


@pytest.mark.parametrize(("host", "locks"), [(os.uname().nodename, "local_locks"), ("node7", "project")])
def test_a_suspended_job_keeps_its_folder_if_its_process_or_its_lock_is_seen(cli, request, host, locks):
    request.getfixturevalue(locks)
    with stopped_shard(host) as first:
        silence()
        cli.refuses(f"Another job is writing to out (process {first.pid} on {host})", "run", "sweep.toml")


def test_a_job_that_was_taken_over_publishes_nothing(local_locks):
    with stopped_shard("node7") as first:
        silence()
        assert not cismo.run("sweep.toml").failed
        written = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*.*") if path.is_file()}
        assert "has lost its claim" in resumed(first)
    assert written == {path: path.stat().st_mtime_ns for path in Path("out").rglob("*.*") if path.is_file()}


@pytest.mark.parametrize(
    "staged",
    [
        lambda: staged_file(Path("out"), False, []),
        lambda: staged_folder(Path("out"), False, {"command": "scan"}),
        lambda: staged_store(Path("out"), False),
    ],
)
def test_nothing_is_published_without_its_claim(staged):
    with pytest.raises(cismo.CismoError, match="lost its claim"), staged():
        next(Path().rglob("claim.json")).unlink()
    assert not Path("out").exists()


def test_a_job_that_is_requeued_on_another_node_waits_out_the_silence(monkeypatch, caplog):
    with stopped_shard("node7"):
        pass
    pauses = []
    monkeypatch.setattr(claims, "SILENT_SECONDS", 3000)
    monkeypatch.setattr(claims, "BEAT_SECONDS", 1e-3)

    def pause(_=0):
        pauses.append(hidden())
        if "Waiting" in caplog.text:
            silence()

    monkeypatch.setattr(claims, "_pause", pause)
    assert not cismo.run("sweep.toml", shard="1/2").failed
    assert all(pauses) and "on node7" in caplog.text and "delete out/.cismo-" in caplog.text
    assert not hidden()


@pytest.mark.parametrize(
    ("folder", "name", "command"),
    [
        ("out", "", ("run", "sweep.toml")),
        (".", "s", ("build", "--fasta", "p.fa", "-o", "s")),
        (".", "q.fa", ("export", "p.fa", "-o", "q.fa")),
    ],
)
def test_a_beat_from_another_node_keeps_an_output_until_it_stops(cli, monkeypatch, folder, name, command):
    claim = claim_from_elsewhere(folder, [name], None if name else "other")
    monkeypatch.setattr(claims, "_pause", lambda _=0: os.utime(claim, (0, claim.stat().st_mtime + 1)))
    cli.refuses("(process 1 on node7)", *command)
    silence()
    cli(*command)
    assert not hidden()


def test_a_claim_beats(monkeypatch):
    monkeypatch.setattr(claims, "BEAT_SECONDS", 1e-3)
    with claims.claimed_folder(Path("out")) as scratch:
        claim = scratch.with_name("claim.json")
        os.utime(claim, (0, 0))
        wait_until(lambda: not claims.is_silent(claim))


def test_a_turn_or_a_damaged_claim_of_a_killed_job_blocks_nothing_for_ever():
    claim_from_elsewhere("out", [""], None, ".turn")
    claim_from_elsewhere("out").write_text("")
    silence()
    assert not cismo.run("sweep.toml").failed
    assert not hidden()


def test_everything_is_written_without_locks(cli, no_locks, write):
    cli("run", write("built.toml", CONFIG.replace("p.fa", "s") + '\n[build]\nfasta = "p.fa"'))
    cli("export", "s", "-o", "q.fa")
    assert Path("out/summary.tsv").exists() and Path("q.fa").exists() and not hidden()


def test_turns_are_taken_one_at_a_time_without_locks(local_locks):
    def add_one(_):
        with claims.in_turn(Path()):
            count.write_text(str(int(count.read_text()) + 1))

    (count := Path("count")).write_text("0")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(24)))
    assert (count.read_text(), hidden()) == ("24", [])


def test_of_two_jobs_that_claim_at_the_same_moment_one_steps_back(monkeypatch):
    show = claims._shown

    def show_together(*given):
        rivals.append(claim_from_elsewhere("out"))
        return show(*given)

    rivals = []
    monkeypatch.setattr(claims, "_shown", show_together)
    monkeypatch.setattr(claims, "_pause", lambda _=0: os.utime(rivals[0], (0, rivals[0].stat().st_mtime + 1)))
    with pytest.raises(cismo.CismoError, match="Another job"), claims.claimed_folder(Path("out")):
        pytest.fail("both went on")
    assert hidden() == [rivals[0].parent]
