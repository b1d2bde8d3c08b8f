import random

import numpy as np
import pytest

import cismo
from cismo.cluster.runner import Runner
from cismo.engine.device import Cpu, Gpu
from cismo.engine.dna import Sequences
from cismo.engine.oligomers.background import neighbourhoods
from cismo.engine.oligomers.search import Search, best_oligomers
from cismo.engine.scan.scanner import Scanner
from cismo.engine.words import count_words
from tests.support import host_cupy
from tests.support.data import dna, matrix_for


def test_auto_takes_the_gpu_only_for_large_work(gpu):
    runner = Runner("auto", threads=4)
    assert [runner.choose_device(seconds) for seconds in (0.1, 7, 60, 0.1)] == ["cpu", "cpu", "gpu", "gpu"]
    assert Runner("cpu").choose_device(1e6) == "cpu"


@pytest.fixture
def small_gpu(gpu, monkeypatch):
    if gpu.xp is not host_cupy:
        pytest.skip("only the stand-in's memory can be made small")
    monkeypatch.setattr(host_cupy, "LARGEST_ARRAY", 120_000)
    return gpu


def test_a_batch_and_a_scan_that_do_not_fit_are_split(small_gpu):
    sets = [Sequences.of([dna(random.Random(n), 900)]) for n in range(20)]
    counts, library = count_words(sets[0]), [matrix_for("m", "GAT")]

    def both(device):
        rankings = best_oligomers(device, sets, Search(6, 1), neighbourhoods(device, counts, 6, 1))
        return rankings, Scanner(device, library, np.array([4000])).scan(Sequences.join(sets * 3)).keys.tolist()

    assert both(small_gpu) == both(Cpu())


def test_what_cannot_be_split_runs_on_the_cpu(small_gpu, simulated, caplog):
    def run(device):
        return cismo.motifs(
            simulated / "store.zarr", simulated / "genes.txt", paper=True, widths=[8, 10], device=device
        )

    assert run("gpu").oligomers.equals(run("cpu").oligomers)
    assert "runs on the CPU" in caplog.text


def test_restarts_and_folds_share_launches_on_a_gpu(gpu, simulated, monkeypatch):
    launches, launch = [], Gpu.launch
    monkeypatch.setattr(Gpu, "launch", lambda *a, **k: (launches.append(a[2:4]), launch(*a, **k)))
    options = {"population": 50, "generations": 1, "restarts": 3, "folds": 2, "pairs": 0, "threads": 1, "device": "gpu"}
    cismo.modules(simulated / "store.zarr", simulated / "genes.txt", library="jaspar:diatoms", **options)
    assert max(grid[1] for name, grid in launches if name == "score_modules") > 300
