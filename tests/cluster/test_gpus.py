"""A GPU that cannot be used, or that fails in the middle of a run. The errors are real CuPy's."""

import logging
import subprocess
import sys

import numpy as np
import pytest

import cismo
from cismo.cluster.connect import connect
from cismo.cluster.runner import Runner
from cismo.engine import device as devices
from tests.support.processes import CISMO

BUSY = "cudaErrorDevicesUnavailable: CUDA-capable device(s) is/are busy or unavailable"
# How the software GPU is broken, and what the user must be told.
DEFECTS = {
    "busy": (lambda gpu: gpu.fail("malloc", 46), BUSY),
    "old driver": (lambda gpu: gpu.fail("getDeviceCount", 35), "driver version is insufficient"),
    "no code for it": (lambda gpu: gpu.fail("moduleLoadData", 209), "no kernel image is available"),
    "too old for CUDA 13": (lambda gpu: gpu.set_architecture(70), "invalid value for --gpu-architecture"),
}


@pytest.fixture(params=DEFECTS)
def complaint(request, soft_gpu):
    """The GPU has a defect, and these are CUDA's words for it."""
    damage, words = DEFECTS[request.param]
    damage(soft_gpu)
    return words


def test_auto_says_once_why_it_uses_the_cpu(complaint, caplog):
    chosen = Runner("auto", threads=4).analyses("", lambda work, own: own.choose_device(work), [60] * 8)
    assert set(chosen) == {"cpu"}
    (record,) = caplog.records
    assert (record.levelno, complaint in record.getMessage()) == (logging.WARNING, True)


def test_gpu_stops_with_the_drivers_words(complaint, cli, simulated):
    cli.refuses(complaint, "background", simulated / "store.zarr", "--device", "gpu")


def test_auto_says_nothing_without_cupy(monkeypatch, caplog):
    monkeypatch.setattr(devices, "has_cupy", lambda: False)
    monkeypatch.setattr(devices, "_probe_once", devices._probe_once.__wrapped__)
    assert (Runner("auto", threads=1).choose_device(60), caplog.text) == ("cpu", "")


@pytest.mark.parametrize("how", ["here", "local:1", "worker"])
def test_a_busy_gpu_is_one_line_from_any_process(soft_gpu, simulated, how):
    soft_gpu.fail("malloc", 46)
    command = [*CISMO, "background", simulated / "store.zarr", "--device", "gpu"]
    if how == "local:1":
        command += ["--cluster", how]
    elif how == "worker":  # it stops before it connects
        command = [sys.executable, "-m", "cismo.cluster.worker", "tcp://127.0.0.1:0", "--gpus", "1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert BUSY in result.stderr


@pytest.mark.parametrize("sets", ["genes.txt", "sets.gmt"])
def test_a_fault_in_a_run_is_one_line(gpu, soft_gpu, cli, simulated, write, sets):
    genes = (simulated / "genes.txt").read_text()
    write("genes.txt", genes)
    write("sets.gmt", "".join("\t".join([name, "", *genes.split()]) + "\n" for name in "ab"))
    soft_gpu.fail("launchKernel", 700)  # it has passed the probe
    options = "--genes", sets, "--library", "jaspar:diatoms", "--device", "gpu", "--threads", 1, "-o", "out"
    cli.refuses("The GPU failed: CUDA_ERROR_ILLEGAL_ADDRESS", "enrich", simulated / "store.zarr", *options)


def test_a_kernel_that_crashes_on_a_worker_reaches_the_user_and_the_workers_log(soft_gpu, capfd, caplog):
    def overrun(item, device):
        gpu = devices.get_device(device)
        gpu.launch("probe.cu", "number_threads", (1,), gpu.xp.zeros(devices.THREADS - 1, np.int32))

    caplog.set_level(logging.DEBUG, "cismo")  # which shows the workers' output
    with connect("local:1", "gpu") as runner, pytest.raises(cismo.CismoError, match="GPU failed: CUDA_ERROR_ILLEGAL"):
        runner.analyses("", lambda item, own: own.compute("", overrun, [item]), [0])
    assert "CUDADriverError: CUDA_ERROR_ILLEGAL_ADDRESS" in capfd.readouterr().err
    assert "number_threads: out of bounds in global memory: 4 bytes at byte 1020 of 1020" in soft_gpu.take_faults()[0]


def test_a_fault_in_cupys_sort_counts_and_other_errors_do_not():
    def sort(message):
        raise RuntimeError(message)

    with pytest.raises(cismo.CismoError, match="cudaErrorIllegalAddress"):
        Runner().map("", sort, ["radix_sort: failed on 2nd step: cudaErrorIllegalAddress: an illegal memory access"])
    with pytest.raises(RuntimeError, match="a bug"):
        Runner().map("", sort, ["a bug"])
