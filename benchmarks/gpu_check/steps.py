"""The steps. Each runs in a process of its own, and is given the command line's options and a shared folder."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dask.system import CPU_COUNT

from benchmarks.gpu_check.answers import commands
from benchmarks.gpu_check.goals import fit, rates, searches, sweep, table, timings
from benchmarks.gpu_check.plugin import LAUNCHES, smallest_tests

ROOT = Path(__file__).parents[2]
SKIPPED_STATUS = 77
PYTEST = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "benchmarks.gpu_check.plugin"


def card(given, folder):
    """Which GPU this is, and whether it runs a kernel."""
    from cismo import CismoError, __version__
    from cismo.engine.device import count_gpus, get_device

    began = time.perf_counter()
    try:
        cupy = get_device("gpu").xp
    except CismoError as error:
        sys.exit(str(error))
    seconds, runtime = time.perf_counter() - began, cupy.cuda.runtime
    own = runtime.getDeviceProperties(runtime.getDevice())
    print(f"{count_gpus()} visible; the first:", end=" ")
    print(f"{own['name'].decode()}, {own['totalGlobalMem'] >> 30} GiB, capability {own['major']}.{own['minor']}")
    print(f"driver for CUDA {runtime.driverGetVersion()}, CuPy {cupy.__version__}, cismo {__version__}")
    print(f"{seconds:.1f} s from importing CuPy to the first kernel's answer")


def _test(*command, **settings):
    """Skipping for want of a GPU would be a failure here."""
    return subprocess.run(command, cwd=ROOT, env=os.environ | {"CISMO_TEST_GPU": "required", **settings}).returncode


def kernels(given, folder):
    """The CUDA kernels against their naive twins."""
    chosen = (
        ["tests/engine/test_scan.py"] if given.toy else ["-n", str(-(-CPU_COUNT * 2 // 3))]
    )  # most of the time is compiling
    if _test(*PYTEST, "-m", "kernel", *chosen, **{LAUNCHES: str(folder / "launches")}):
        sys.exit(1)


def sanitizer(given, folder):
    """The smallest test of each kernel again, under NVIDIA's checks of memory and of races in shared memory."""
    if not shutil.which("compute-sanitizer"):
        print("compute-sanitizer, of the CUDA toolkit, is not on the PATH")
        sys.exit(SKIPPED_STATUS)
    if not (folder / "launches").exists():
        kernels(given, folder)

    def commands_of(tool):
        tests, n_kernels = smallest_tests(folder / "launches", only_shared=tool == "racecheck")
        print(f"{tool}: {n_kernels} kernels in {len(tests)} tests")
        shares = filter(None, (tests[first::n_each] for first in range(n_each)))
        return [("compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *PYTEST, *own) for own in shares]

    n_each = -(-CPU_COUNT // 4)  # on an H100 a test took 1.5 s under memcheck, and 7 s under racecheck
    with ThreadPoolExecutor(2 * n_each) as pool:
        statuses = pool.map(lambda command: _test(*command), [*commands_of("racecheck"), *commands_of("memcheck")])
        sys.exit(1 if any(list(statuses)) else 0)


CHECKS = [["kernels", "sanitizer"], ["commands"]]  # side by side, since nothing in them is timed
GOALS = ["table", "rates", "timings", "searches", "sweep", "fit"]  # each has the machine to itself
STEPS = {
    step.__name__: step for step in (card, kernels, sanitizer, commands, table, rates, timings, searches, sweep, fit)
}
