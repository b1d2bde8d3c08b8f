"""Several GPUs, and one that is full, cannot be used, or fails in the middle of a run. The errors are real CuPy's."""

import logging
import random
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import cismo
from cismo.cluster.connect import connect
from cismo.cluster.gpus import survey_gpus
from cismo.cluster.runner import Runner
from cismo.engine import device as devices
from cismo.io.resident import resident
from cismo.methods.modules import runs
from tests.support.data import dna
from tests.support.processes import CISMO, results_in, start, wait_until
from tests.support.softgpu.controls import memory_held

BUSY = "cudaErrorDevicesUnavailable: CUDA-capable device(s) is/are busy or unavailable"
CARD_BYTES = 150_000  # room for one small enrich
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
    chosen = list(Runner("auto", threads=4).analyses("", lambda work, own: own.choose_device(work), [60] * 8))
    assert set(chosen) == {"cpu"}
    (record,) = caplog.records
    assert (record.levelno, complaint in record.getMessage()) == (logging.WARNING, True)


def test_gpu_stops_with_the_drivers_words(complaint, cli, simulated):
    cli.refuses(complaint, "background", simulated / "store.zarr", "--device", "gpu")


def test_auto_says_nothing_without_cupy(monkeypatch, caplog):
    monkeypatch.setattr(devices, "has_cupy", lambda: False)
    monkeypatch.setattr(devices, "count_gpus", devices.count_gpus.__wrapped__)
    assert (Runner("auto", threads=1).choose_device(60), caplog.text) == ("cpu", "")


def test_auto_says_nothing_on_a_machine_without_a_card(soft_gpu, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert (Runner("auto", threads=1).choose_device(60), caplog.text) == ("cpu", "")
    with pytest.raises(cismo.CismoError, match="sees no card"):
        Runner("gpu")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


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
        list(runner.analyses("", lambda item, own: own.compute("", overrun, [item]), [0]))
    assert "CUDADriverError: CUDA_ERROR_ILLEGAL_ADDRESS" in capfd.readouterr().err
    assert "number_threads: out of bounds in global memory: 4 bytes at byte 1020 of 1020" in soft_gpu.take_faults()[0]


@pytest.mark.parametrize(("broken", "used"), [(None, {"0", "1", "2"}), ("0", {"1", "2"})])
def test_one_process_uses_every_gpu_that_works(soft_gpu, broken, used):
    def number_threads(item, name):
        all_running.wait(60)
        gpu = devices.get_device(name)
        numbers = resident.scanners.get((name, "numbers"), lambda: gpu.xp.zeros(devices.THREADS, np.int32))
        gpu.launch("probe.cu", "number_threads", (1,), numbers)
        return int(gpu.get(numbers)[item])

    soft_gpu.set_devices(3)
    soft_gpu.fail(f"malloc@{broken}", 46)
    runner, all_running = Runner("gpu", threads=1), threading.Barrier(3)
    assert runner.compute("", number_threads, range(6)) == list(range(6))
    assert (runner.n_gpus, soft_gpu.devices_used().keys()) == (3, used)
    resident.clear()


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("motifs", {"paper": True, "widths": [6]}),
        ("motifs", {"widths": [6], "null_sets": 0, "n_motifs": 1}),
        ("enrich", {"library": "jaspar:diatoms"}),
        ("modules", {"library": "jaspar:diatoms", "population": 10, "generations": 2, "restarts": 2, "folds": 0}),
    ],
)
def test_a_batch_on_two_gpus_gives_the_cpus_files(soft_gpu, few_regions, tmp_path, command, options):
    def run(device):
        sets = {name: [f"g{n}" for n in range(first, first + 8)] for name, first in (("a", 0), ("b", 3))}
        cismo.batch(command, few_regions[0], sets, tmp_path / device, device=device, threads=1, report=False, **options)
        return results_in(tmp_path / device)

    soft_gpu.set_devices(2)
    assert run("gpu") == run("cpu")
    assert soft_gpu.devices_used().keys() == {"0", "1"}


@pytest.fixture
def few_regions(tmp_path):
    (tmp_path / "all.fa").write_text("".join(f">g{n}\n{dna(random.Random(n), 50)}\n" for n in range(60)))
    (tmp_path / "genes.txt").write_text("".join(f"g{n}\n" for n in range(8)))
    return tmp_path / "all.fa", tmp_path / "genes.txt"


@pytest.mark.parametrize("n_devices", [1, 3])
@pytest.mark.parametrize("paper", [False, True])
def test_a_module_search_gives_the_cpus_models_on_any_number_of_gpus(
    soft_gpu, few_regions, monkeypatch, paper, n_devices
):
    def run(device):
        search = {"population": 10, "generations": 3, "restarts": 3, "folds": 0, "paper": paper}
        result = cismo.modules(*few_regions, library="jaspar:diatoms", device=device, threads=1, **search)
        return results_in(result.save(few_regions[0].parent / device, report=False))

    def evolve_together(*arguments):
        all_evolving.wait(240)
        names.add(arguments[-1])
        return evolve(*arguments)

    on_cpu, evolve, names, all_evolving = run("cpu"), runs._evolve, set(), threading.Barrier(n_devices)
    monkeypatch.setattr(runs, "SHORTEST_GENERATION", 1e-12)  # so that this small search is worth dividing
    monkeypatch.setattr(runs, "_evolve", evolve_together)
    soft_gpu.set_devices(n_devices)
    assert run("gpu") == on_cpu
    assert len(names) == len(soft_gpu.devices_used()) == n_devices


def test_two_commands_that_share_a_card_both_finish(soft_gpu, few_regions, tmp_path, monkeypatch):
    def command(output):
        monkeypatch.setenv("CISMO_CACHE_DIR", f"{output} cache")  # or it would find its table kept
        given = "--genes", few_regions[1], "--library", "jaspar:diatoms", "--no-report", "--threads", 1
        return start("enrich", few_regions[0], *given, "--device", "gpu", "-o", output, stderr=subprocess.PIPE)

    cismo.enrich(*few_regions, library="jaspar:diatoms", device="cpu").save(tmp_path / "cpu", report=False)
    soft_gpu.share_card(tmp_path / "card", CARD_BYTES)
    first = command(tmp_path / "first")
    try:
        wait_until(lambda: memory_held().get(first.pid, 0) > CARD_BYTES // 2 or (tmp_path / "first/run.json").exists())
        first.send_signal(signal.SIGSTOP)
        second = command(tmp_path / "second")
        warnings = second.communicate()[1]
    finally:
        first.send_signal(signal.SIGCONT)
        first.communicate()
    assert (first.returncode, second.returncode) == (0, 0)
    assert b"CPU" in warnings
    assert results_in(tmp_path / "first") == results_in(tmp_path / "second") == results_in(tmp_path / "cpu")


def test_a_single_task_starts_a_single_gpu(soft_gpu):
    soft_gpu.set_devices(3)
    assert Runner("gpu", threads=4).compute("", lambda item, name: name, [0]) == ["gpu"]
    assert soft_gpu.devices_used().keys() == {"0"}


def test_a_kernel_refuses_an_array_of_another_gpu(soft_gpu):
    soft_gpu.set_devices(2)
    numbers = devices.get_device("gpu").xp.zeros(devices.THREADS, np.int32)
    with pytest.raises(TypeError, match="on this GPU"):
        devices.get_device("gpu:1").launch("probe.cu", "number_threads", (1,), numbers)


def test_each_mig_slice_is_tested_in_its_own_process(soft_gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-a,MIG-b,MIG-c")
    soft_gpu.fail("malloc@MIG-b", 46)
    assert survey_gpus() == (["MIG-a", "MIG-c"], f"{BUSY} (GPU MIG-b)")


@pytest.mark.parametrize("from_the_start", [True, False])
@pytest.mark.parametrize("call", ["malloc", "moduleLoadData", "launchKernel"])
def test_a_command_finishes_on_a_card_that_another_has_filled(soft_gpu, simulated, caplog, call, from_the_start):
    def sites(device):
        return cismo.scan(simulated / "store.zarr", library="jaspar:diatoms", device=device).sites

    if not from_the_start:
        devices.get_device("gpu")
    soft_gpu.fail(call, 2)
    assert sites("gpu").equals(sites("cpu"))
    assert "CPU" in caplog.text


def test_a_task_that_finds_the_card_full_gets_the_room_of_what_was_kept(gpu):
    def needs_all_the_room(item, name):
        if name in resident.scanners.by_device:
            raise MemoryError
        return name

    resident.scanners.get(("gpu", "earlier"), lambda: gpu.xp.zeros(8))
    assert Runner("gpu").compute("", needs_all_the_room, [0]) == ["gpu"]


def test_a_fault_in_cupys_sort_counts_and_other_errors_do_not():
    def sort(message):
        raise RuntimeError(message)

    with pytest.raises(cismo.CismoError, match="cudaErrorIllegalAddress"):
        Runner().map("", sort, ["radix_sort: failed on 2nd step: cudaErrorIllegalAddress: an illegal memory access"])
    with pytest.raises(RuntimeError, match="a bug"):
        Runner().map("", sort, ["a bug"])
