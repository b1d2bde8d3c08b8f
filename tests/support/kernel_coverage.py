"""`pytest --all-kernels` fails unless every CUDA kernel has run under the software GPU's checks of bounds and races."""

import re
from pathlib import Path

import pytest

import cismo.engine
from tests.support import softgpu

KERNELS_LAUNCHED = "kernels launched"  # a property of a test's report, so that it comes back from xdist's workers
_launched = set()


def declared_kernels():
    """Those of the CUDA files, and those that engine/portable.py translates."""
    engine = Path(cismo.engine.__file__).parent
    cuda, python = ("".join(path.read_text() for path in engine.rglob(kind)) for kind in ("*.cu", "*.py"))
    written = re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(", cuda)
    translated = re.findall(r"^@kernel\ndef (\w+)\((?:(?!^@|^def |^class ).)*? in threads\(", python, re.M | re.S)
    return {*written, *translated}


def pytest_addoption(parser):
    parser.addoption("--all-kernels", action="store_true", help="fail unless every CUDA kernel is launched")


def pytest_runtest_logreport(report):
    _launched.update(dict(report.user_properties).get(KERNELS_LAUNCHED, ()))


def pytest_sessionfinish(session):
    is_xdist_worker = hasattr(session.config, "workerinput")
    if is_xdist_worker or not session.config.getoption("--all-kernels") or not softgpu.is_installed():
        return
    if missing := declared_kernels() - _launched:
        print(f"\nNo test launched these kernels: {', '.join(sorted(missing))}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
