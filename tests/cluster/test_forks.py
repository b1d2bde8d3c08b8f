import logging
import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

import cismo
from cismo.cluster import progress
from cismo.cluster.runner import FORKED_FROM, Load, Runner
from cismo.io.thread_pools import limited_pools
from tests.support.processes import differences, results_in, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
ENDLESS = """
import os, pathlib, time
from cismo.cluster import progress
from cismo.cluster.runner import Load, Runner

def wait(number):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    while number:
        progress.report(0)
        time.sleep(0.01)

try:
    Runner("cpu", 2).map("", wait, range(9), Load.PYTHON)
except KeyboardInterrupt:
    pass
"""


def on_forks(function):
    return Runner("cpu", 2).map("", function, range(9), Load.PYTHON)


def test_results_and_notes_come_back(caplog):
    def work(number):
        with progress.speaking_of(f"set {number}"):
            logging.getLogger("cismo.test").info("note %d", number)
        return number, os.getpid()

    with caplog.at_level(logging.INFO, "cismo"):
        numbers, processes = zip(*on_forks(work), strict=True)
    assert numbers == tuple(range(9))
    assert [own == os.getpid() for own in processes] == [True] + [False] * 8
    assert sorted(caplog.messages) == [f"set {number}: note {number}" for number in range(9)]


def test_a_mistake_and_a_killed_fork_are_errors():
    def refuse(number):
        if number == 5:
            raise cismo.CismoError("not five")

    with pytest.raises(cismo.CismoError, match="not five"):
        on_forks(refuse)
    with pytest.raises(cismo.CismoError, match="was killed"):
        on_forks(lambda number: number == 5 and os.kill(os.getpid(), signal.SIGKILL))


def test_a_job_beside_another_does_not_fork():
    with limited_pools():
        assert Runner("cpu", 2).repays_forks(FORKED_FROM)
        with limited_pools():
            assert not Runner("cpu", 2).repays_forks(FORKED_FROM)


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_no_fork_outlives_its_parent(tmp_path, send, number):
    parent = subprocess.Popen(
        [sys.executable, "-c", ENDLESS], cwd=tmp_path, start_new_session=True, stderr=subprocess.PIPE
    )
    wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 3)
    forks = psutil.Process(parent.pid).children()
    send(parent.pid, number)
    assert parent.communicate(timeout=240)[1] == b""  # the pipe closes only when the forks have gone too
    assert len(forks) == 2


@pytest.mark.parametrize("command", ["motifs", "find"])
def test_a_batch_on_forks_has_the_files_of_one_thread(simulated, tmp_path, monkeypatch, command):
    store, rng, forked = cismo.load(simulated / "store.zarr"), np.random.default_rng(0), []
    sets = {f"s{number}": rng.choice(store.regions.name, 12, False).tolist() for number in range(4)}
    options = {"library": "jaspar:diatoms", "null_sets": 12, "device": "cpu", "report": False}
    monkeypatch.setattr("cismo.cluster.runner.FORKED_FROM", 4)
    monkeypatch.setattr(os, "fork", lambda fork=os.fork: forked.append(1) or fork())
    for threads in (2, 1):
        cismo.clear_cache(store)
        cismo.batch(command, store, sets, tmp_path / str(threads), threads=threads, **options)
    assert forked
    assert not differences(results_in(tmp_path / "1"), results_in(tmp_path / "2"))
