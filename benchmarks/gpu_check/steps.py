"""The steps. Each runs in a process of its own, and is given the command line's options and a shared folder."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.gpu_check.answers import commands, worker
from benchmarks.gpu_check.timings import timings

ROOT = Path(__file__).parents[2]
SKIPPED_STATUS = 77
WITHOUT_POOL = "benchmarks.gpu_check.without_pool"


class Step(NamedTuple):
    run: Callable
    seconds: int


def card(given, folder):
    """Which GPU this is, and whether it runs a kernel."""
    from cismo import CismoError, __version__
    from cismo.engine.device import get_device

    began = time.perf_counter()
    try:
        cupy = get_device("gpu").xp
    except CismoError as error:
        sys.exit(str(error))
    seconds, runtime = time.perf_counter() - began, cupy.cuda.runtime
    own = runtime.getDeviceProperties(runtime.getDevice())
    print(f"{own['name'].decode()}, {own['totalGlobalMem'] >> 30} GiB, capability {own['major']}.{own['minor']}")
    print(f"driver for CUDA {runtime.driverGetVersion()}, CuPy {cupy.__version__}, cismo {__version__}")
    print(f"{seconds:.1f} s from importing CuPy to the first kernel's answer")


def _test_kernels(given, *pytest):
    """Skipping for want of a GPU would be a failure here."""
    chosen = ["tests/engine/test_scan.py"] if given.toy else ["-n", "auto"]  # most of the time is compiling
    command = [*pytest, "-q", "-m", "kernel", "-p", "no:cacheprovider", *chosen]
    return subprocess.run(command, cwd=ROOT, env=os.environ | {"CISMO_TEST_GPU": "required"}).returncode


def kernels(given, folder):
    """The CUDA kernels against their naive twins."""
    sys.exit(_test_kernels(given, sys.executable, "-m", "pytest"))


def sanitizer(given, folder):
    """Those tests again under NVIDIA's checks of memory and of races."""
    if not shutil.which("compute-sanitizer"):
        print("compute-sanitizer, of the CUDA toolkit, is not on the PATH")
        sys.exit(SKIPPED_STATUS)
    for tool in ("memcheck", "racecheck"):
        print(tool)
        checker = "compute-sanitizer", "--tool", tool, "--error-exitcode", "1"
        if _test_kernels(given, *checker, sys.executable, "-m", "pytest", "-p", WITHOUT_POOL):
            sys.exit(1)


# The seconds add up to a little under 8 minutes.
STEPS = {
    "card": Step(card, 30),
    "kernels": Step(kernels, 70),
    "commands": Step(commands, 140),
    "timings": Step(timings, 110),
    "sanitizer": Step(sanitizer, 90),
    "worker": Step(worker, 30),
}
