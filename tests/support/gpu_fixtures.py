"""Tests get the machine's GPU if it has one. Otherwise only those that ask for a GPU see the software one."""

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec

import pytest

from cismo.engine import device as devices
from tests.support import softgpu
from tests.support.kernel_coverage import KERNELS_LAUNCHED
from tests.support.softgpu.controls import Controls


@cache
def has_real_gpu():
    """The driver is asked directly, because the software GPU cannot be installed once CuPy is imported."""
    if softgpu.is_installed() or find_spec("cupy") is None:
        return False
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0  # it fails if no GPU is visible


def pytest_configure():
    if not has_real_gpu() and softgpu.why_unavailable() is None:
        softgpu.install()
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        is_of_engine = "gpu" in getattr(item, "fixturenames", ()) and item.nodeid.startswith("tests/engine/")
        is_half = hasattr(item, "callspec") and item.callspec.params.get("device") == "gpu"
        if is_half or (is_of_engine and "soft_gpu" not in item.fixturenames):
            item.add_marker("kernel")


def skip_unless_required(reason):
    if os.environ.get("CISMO_TEST_GPU") == "required":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def _forget_what_was_found():
    """cismo looks for a GPU once in a process, and here one comes and goes."""
    for value in vars(devices).values():
        if hasattr(value, "cache_clear"):
            value.cache_clear()


@pytest.fixture
def soft_gpu(request, monkeypatch, tmp_path_factory):
    """The controls of the software GPU, which this test and the processes that it starts will find."""
    if has_real_gpu():
        pytest.skip("it needs the software GPU, and a real one is in use")
    if reason := softgpu.why_unavailable():
        skip_unless_required(f"there is no GPU, and {reason}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("PYTHONPATH", softgpu.python_path())
    controls = Controls(monkeypatch, tmp_path_factory.mktemp("softgpu") / "journal")
    _forget_what_was_found()
    yield controls
    sys.modules["cupy"].cuda.Device(0).use()
    _forget_what_was_found()
    request.node.user_properties.append((KERNELS_LAUNCHED, sorted(controls.all_kernels())))
    if faults := controls.take_faults():
        pytest.fail("\n".join(["The software GPU found faults:", *faults]), pytrace=False)


@pytest.fixture
def gpu(request):
    """The device that `device="gpu"` finds."""
    if not has_real_gpu():
        request.getfixturevalue("soft_gpu")
    return devices.get_device("gpu")


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return devices.Cpu() if request.param == "cpu" else request.getfixturevalue("gpu")
