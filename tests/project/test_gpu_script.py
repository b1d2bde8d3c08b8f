"""`benchmarks/gpu.sh` at toy sizes, which holds whole commands on the GPU to the CPU's answers."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from benchmarks.gpu_check.__main__ import is_healthy, run_step
from benchmarks.gpu_check.steps import STEPS
from tests.support.paths import ROOT
from tests.support.processes import differences, wait_until

SCRIPT = ROOT / "benchmarks/gpu.sh"
# It takes the place of NVIDIA's, which needs a real GPU: it drops its own four arguments and runs the rest.
SANITIZER = '#!/bin/sh\nshift 4\nexec "$@"\n'


@pytest.fixture
def script(soft_gpu, write, tmp_path):
    write("compute-sanitizer", SANITIZER).chmod(0o755)

    def run(*arguments):
        path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
        command = [SCRIPT, "--toy", "--software", *arguments]
        finished = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, stdout=subprocess.PIPE)
        assert finished.stdout == (tmp_path / "gpu-report.txt").read_bytes()
        return finished.returncode, finished.stdout.decode()

    return run


def test_every_step_passes_and_whole_commands_give_the_cpus_files(script, soft_gpu):
    soft_gpu.set_devices(2)
    status, report = script()
    assert status == 0, report
    assert report.splitlines()[-1] == "; ".join(f"{step} passed" for step in STEPS)
    assert re.search(r"memcheck: [1-9]\d* kernels in [1-9] tests", report)
    compared = re.findall(r"^  commands +(.*): the same [1-9]\d* files", report, re.MULTILINE)
    assert sorted(compared) == ["enrich", "modules", "motifs", "motifs --paper"]
    assert soft_gpu.counts()["launch"] > 100


def test_it_stops_at_a_gpu_that_cannot_be_used(script, soft_gpu):
    soft_gpu.fail("malloc", 46)
    status, report = script()
    assert (status, "busy or unavailable" in report, report.splitlines()[-1]) == (1, True, "card FAILED")


def test_a_step_that_runs_out_of_time_keeps_its_figures_and_leaves_no_process():
    lines = []
    assert run_step(["sh", "-c", "sleep 60 & echo $!; wait"], 1, lines.append) == "OUT OF TIME"
    (pid,) = map(int, lines)
    wait_until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie", 10)


def test_only_a_goal_may_run_out_of_time_on_a_healthy_card():
    outcomes = [{"sweep": "OUT OF TIME"}, {"sweep": "FAILED"}, {"sanitizer": "OUT OF TIME"}, {"sanitizer": "skipped"}]
    assert list(map(is_healthy, outcomes)) == [True, False, False, True]


def test_a_changed_or_missing_file_is_a_difference():
    assert differences({"a": b"1", "b": b"1", "c": b""}, {"a": b"1", "b": b"2", "d": b""}) == ["b", "c", "d"]
