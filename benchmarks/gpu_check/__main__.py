"""Check and time this machine's GPU, the checks first. All of them end within 8 minutes."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks.gpu_check.steps import CHECKS, GOALS, SKIPPED_STATUS, STEPS
from tests.support import softgpu

SECONDS = 470  # for all steps
LATE = "OUT OF TIME"
_running = set()  # the process groups of steps


def parse():
    parser = argparse.ArgumentParser("benchmarks/gpu.sh", description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"only these of: {', '.join(STEPS)}")
    parser.add_argument("-o", "--output", type=Path, default="gpu-report.txt", help="gets each line as it is shown")
    parser.add_argument("--maf", type=Path, help="an upstream alignment for the commands, in place of a simulated one")
    parser.add_argument("--genes", type=Path, help="a gene list for --maf")
    parser.add_argument("--library", help="the matrices for the commands")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, which only show that the steps work")
    parser.add_argument("--software", action="store_true", help="use the tests' software GPU, with no time limit")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.steps) - set(STEPS):
        parser.error(f"no step {min(unknown)}")
    if bool(given.maf) != bool(given.genes):
        parser.error("--maf and --genes go together")
    if given.software and (reason := softgpu.why_unavailable()):
        parser.error(reason)
    return given


def stop(group):
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def run_step(command, seconds, say):
    """Show the command's lines as they come, and return the outcome. Nothing that it starts outlives it."""
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0)
    is_late = threading.Event()

    _running.add(child.pid)
    timer = threading.Timer(seconds, lambda: (is_late.set(), stop(child.pid)))
    timer.start()
    try:
        for line in child.stdout:
            say(line.rstrip())
        status = child.wait()
    finally:
        timer.cancel()
        stop(child.pid)
        _running.discard(child.pid)
    if is_late.is_set():
        return LATE
    return {0: "passed", SKIPPED_STATUS: "skipped"}.get(status, "FAILED")


def run_steps(given, folder, say):
    """The outcome of each."""
    deadline, outcomes, is_stopped = time.monotonic() + SECONDS, {}, threading.Event()

    def in_turn(names):
        for name in names:
            if is_stopped.is_set() or (given.steps and name not in ("card", *given.steps)):
                continue
            began = time.monotonic()
            say(f"{name}: {STEPS[name].__doc__}")
            command = [sys.executable, "-P", "-u", "-m", __package__, *sys.argv[1:], "--child", name, folder]
            seconds = threading.TIMEOUT_MAX if given.software else deadline - began
            outcomes[name] = run_step(command, seconds, lambda line: say(f"  {name:9} {line}"))  # noqa: B023
            say(f"  {name:9} {outcomes[name]} after {time.monotonic() - began:.0f} s")

    in_turn(["card"])
    if outcomes["card"] == "passed":
        with ThreadPoolExecutor() as pool:
            try:
                list(pool.map(in_turn, CHECKS))
            except KeyboardInterrupt:  # which reaches only this thread
                is_stopped.set()
                list(map(stop, _running.copy()))
                raise
        in_turn(GOALS)
    return {name: outcomes[name] for name in STEPS if name in outcomes}


def is_healthy(outcomes):
    """A card that is too slow to reach every goal in the time is not at fault."""
    return all(own in ("passed", "skipped") or (own == LATE and name in GOALS) for name, own in outcomes.items())


def main():
    given = parse()
    if given.child:
        name, folder = given.child
        STEPS[name](given, Path(folder))
        return
    if given.software:
        os.environ["PYTHONPATH"] = softgpu.python_path()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    speaking = threading.Lock()
    with given.output.open("w") as report, tempfile.TemporaryDirectory() as folder:

        def say(line):
            with speaking:
                print(line, flush=True)
                print(line, file=report, flush=True)

        outcomes = run_steps(given, folder, say)
        say("; ".join(f"{name} {outcome}" for name, outcome in outcomes.items()))
    sys.exit(0 if is_healthy(outcomes) else 1)


if __name__ == "__main__":
    main()
