import ctypes
import os
import random
import re
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cismo
import cismo.engine
from cismo.cluster.runner import Runner
from cismo.engine import device
from cismo.engine.device import COMPILE_OPTIONS, Cpu, Gpu, cuda_source
from cismo.engine.dna import Sequences
from cismo.engine.modules import encoding
from cismo.engine.oligomers import search as oligomer_search
from cismo.engine.oligomers.background import neighbourhoods
from cismo.engine.oligomers.search import OligomerSearch, best_oligomers
from cismo.engine.portable import with_helpers
from cismo.engine.scan.scanner import Scanner
from cismo.engine.words import count_words
from cismo.io.resident import RecentValues
from tests.support.data import awkward_sequences, dna, matrix_for
from tests.support.kernel_coverage import declared_kernels
from tests.support.processes import wait_until

COUNTS = count_words(Sequences.of([dna(random.Random(99), 5000)]))


def test_auto_takes_the_gpu_only_for_large_work(gpu):
    runner = Runner("auto", threads=4)
    assert [runner.choose_device(seconds) for seconds in (0.1, 7, 60, 0.1)] == ["cpu", "cpu", "gpu", "gpu"]
    assert Runner("cpu").choose_device(1e6) == "cpu"


@pytest.mark.parametrize(
    ("n_analyses", "seconds", "expected"), [(8, 0.01, "cpu"), (4, 60, "gpu"), (4, 0.5, "cpu"), (40, 0.5, "gpu")]
)
def test_auto_weighs_a_whole_batch(gpu, n_analyses, seconds, expected):
    runner = Runner("auto", threads=4)
    chosen = list(runner.analyses("", lambda work, own: own.choose_device(work), [seconds] * n_analyses))
    assert {*chosen, runner.device} == {expected}


@pytest.fixture
def small_gpu(gpu, soft_gpu):
    soft_gpu.limit_allocations(120_000)
    return gpu


def test_a_batch_and_a_scan_that_do_not_fit_are_split(small_gpu):
    sets = [Sequences.of([dna(random.Random(n), 900)]) for n in range(20)]
    counts, library = count_words(sets[0]), [matrix_for("m", "GAT")]

    def both(device):
        rankings = best_oligomers(device, sets, OligomerSearch(6, 1), neighbourhoods(device, counts, 6, 1))
        return rankings, Scanner(device, library, np.array([4000])).scan(Sequences.join(sets * 3)).keys.tolist()

    assert both(small_gpu) == both(Cpu())


@pytest.mark.parametrize("method", ["table", "pairs"])
def test_a_set_that_does_not_fit_is_searched_in_slices(small_gpu, method):
    rng, search = random.Random(1), OligomerSearch(6, 1, quorum=0.5)
    sequences = Sequences.of([dna(rng, 900) if n % 9 else "N" * 4000 * (n % 2) for n in range(60)])

    def ranking(device):
        return best_oligomers(device, [sequences], search, neighbourhoods(device, COUNTS, 6, 1), method)

    assert ranking(small_gpu) == ranking(Cpu()) != [[]]


@pytest.mark.parametrize("method", ["table", "pairs", "neighbours"])
def test_slices_change_nothing_on_the_cpu(monkeypatch, method):
    sequences, table = Sequences.of(awkward_sequences()), neighbourhoods(Cpu(), COUNTS, 10, 3)
    whole = best_oligomers(Cpu(), [sequences], OligomerSearch(10, 3, quorum=0.2), table, method)
    monkeypatch.setattr(oligomer_search, "SLICE_BASES", 30)
    assert best_oligomers(Cpu(), [sequences], OligomerSearch(10, 3, quorum=0.2), table, method) == whole != [[]]


def while_the_gpu_is_busy(gpu, sets, tables, method=None):
    """The future rankings of each set, asked for by a thread each."""
    pooling, search = oligomer_search._poolings.setdefault(gpu.name, oligomer_search._Pooling()), OligomerSearch(6, 1)
    with ThreadPoolExecutor(len(sets)) as pool, pooling._turn:
        asked = zip(sets, tables, strict=True)
        futures = [pool.submit(best_oligomers, gpu, [own], search, table, method) for own, table in asked]
        wait_until(lambda: len(pooling._waiting.get((search, method), ())) == len(sets))
    return futures


@pytest.mark.parametrize("method", ["table", "pairs"])
def test_gene_sets_with_their_own_backgrounds_share_every_launch(gpu, soft_gpu, method):
    sets = [Sequences.of([dna(random.Random(n), 300 * (n % 2))] * 2) for n in range(5)]
    counts = [count_words(Sequences.of([dna(random.Random(n), 3000, "ACGT" + "A" * n)])) for n in range(5)]
    tables = [neighbourhoods(gpu, own, 6, 1) for own in counts]

    def launches():
        """Ours, but for `_look_up`, of which there is one for each background."""
        return [name for name in soft_gpu.launches() if name in declared_kernels() - {"_look_up"}]

    soft_gpu.reset_counts()
    for found, own, background in zip(while_the_gpu_is_busy(gpu, sets, tables, method), sets, counts, strict=True):
        assert found.result() == best_oligomers(
            Cpu(), [own], OligomerSearch(6, 1), neighbourhoods(Cpu(), background, 6, 1)
        )
    together = launches()
    soft_gpu.reset_counts()
    best_oligomers(gpu, sets[1:2], OligomerSearch(6, 1), tables[1], method)
    assert together == launches() != []


def test_a_set_that_cannot_fit_fails_alone(small_gpu):
    sets = [Sequences.of([dna(random.Random(0), length)]) for length in (300, 30_000, 400)]
    futures = while_the_gpu_is_busy(small_gpu, sets, [neighbourhoods(small_gpu, COUNTS, 6, 1)] * 3)
    assert [isinstance(future.exception(), MemoryError) for future in futures] == [False, True, False]
    assert futures[0].result() == best_oligomers(
        Cpu(), sets[:1], OligomerSearch(6, 1), neighbourhoods(Cpu(), COUNTS, 6, 1)
    )


def test_a_thread_keeps_its_value_while_others_come_and_go():
    resident, built = RecentValues(1), []
    resident.get("own", lambda: built.append("own"))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(resident.get, "other", lambda: built.append("other"))
    resident.get("own", lambda: built.append("own"))
    assert built == ["own", "other"]


def test_what_cannot_be_split_runs_on_the_cpu(small_gpu, simulated, caplog):
    def run(device):
        return cismo.motifs(
            simulated / "store.zarr", simulated / "genes.txt", paper=True, widths=[8, 10], device=device
        )

    assert run("gpu").oligomers.equals(run("cpu").oligomers)
    assert "runs on the CPU" in caplog.text


def test_a_site_index_that_does_not_fit_is_used_on_the_cpu(soft_gpu, simulated, caplog):
    soft_gpu.limit_allocations(20_000)

    def run(device):
        search = {"population": 20, "generations": 2, "restarts": 1, "folds": 0, "cutoff": "0.6", "device": device}
        return cismo.modules(simulated / "store.zarr", simulated / "genes.txt", library="jaspar:diatoms", **search)

    assert run("gpu").scores.equals(run("cpu").scores)
    assert "runs on the CPU" in caplog.text


def test_restarts_and_folds_share_launches_on_a_gpu(gpu, simulated, monkeypatch):
    launches, launch = [], Gpu.launch
    monkeypatch.setattr(Gpu, "launch", lambda *a, **k: (launches.append(a[2:4]), launch(*a, **k)))
    options = {"population": 50, "generations": 1, "restarts": 3, "folds": 2, "pairs": 0, "threads": 2, "device": "gpu"}
    cismo.modules(simulated / "store.zarr", simulated / "genes.txt", library="jaspar:diatoms", **options)
    assert ("products", (3 * 3 * 50,)) in launches


ENGINE = Path(cismo.engine.__file__).parent


def test_a_change_in_python_reaches_the_cuda_source(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_SCORE", 12345)
    assert "#define MAX_SCORE (12345)\n" in device.cuda_source.__wrapped__("modules/logic.cu")


@pytest.mark.parametrize(
    ("value", "text"),
    [(-3, "-3"), (1 << 31, "2147483648ll"), (0.75, "0x1.8000000000000p-1"), (np.float32(2), "0x1.0000000000000p+1f")],
)
def test_a_constant_keeps_its_value_and_width(value, text):
    assert device._literal(value) == text


def test_no_cuda_file_defines_a_plain_number_or_an_enum():
    own = [
        line
        for path in ENGINE.rglob("*.cu*")
        for line in re.findall(r"^(?:#define \w+ [\d(][^A-Z\n]*$|enum\b.*|constexpr\b.*)", path.read_text(), re.M)
    ]
    assert own == []


def test_a_kernel_is_looked_up_once():
    looked_up, launched = [], []

    def get_function(name):
        looked_up.append(name)
        return lambda *arguments: launched.append(name)

    cupy = SimpleNamespace(RawModule=lambda **_: SimpleNamespace(get_function=get_function))
    gpu = device.Gpu(cupy)
    gpu._holds = lambda array: True
    for _ in range(3):
        gpu.launch("probe.cu", "number_threads", (1,), np.zeros(256, np.int32))
    assert (len(looked_up), len(launched)) == (1, 3)


@pytest.fixture(scope="module")
def nvrtc():
    try:
        files = distribution("nvidia-cuda-nvrtc").files
    except PackageNotFoundError:
        if os.environ.get("CI"):
            raise
        pytest.skip("nvidia-cuda-nvrtc is not installed")
    libraries = {
        file.name.split(".")[0]: str(file.locate()) for file in files if ".so." in file.name and ".alt" not in file.name
    }
    ctypes.CDLL(libraries["libnvrtc-builtins"], ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(libraries["libnvrtc"])


def with_its_helpers(file):
    """As the module beside it launches it."""
    module = import_module(f"cismo.engine.{file.removesuffix('.cu').replace('/', '.')}")
    named = re.search(rf'with_helpers\("{file}", (.*?)\)', Path(module.__file__).read_text())
    return with_helpers(file, *(getattr(module, name) for name in named[1].split(", ")))


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("file", sorted(str(path.relative_to(ENGINE)) for path in ENGINE.rglob("*.cu")))
def test_compiles_with_nvrtc_without_a_warning(nvrtc, file, architecture):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    source = cuda_source(with_its_helpers(file) if "py::" in (ENGINE / file).read_text() else file)
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), file.encode(), 0, None, None)
    options = [option.encode() for option in (*COMPILE_OPTIONS, f"-arch={architecture}")]
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (status, log.value.decode()) == (0, ""), log.value.decode()


def test_launch_checks_its_arguments(gpu):
    def launch(shells, n_words=16):
        gpu.launch("oligomers/background.cu", "spread_counts", (1,), shells, 2, n_words, 4)

    right = gpu.xp.zeros(64, np.int32)
    launch(right)
    for wrong in (np.zeros(64, np.int32), gpu.xp.zeros(64, np.float32), right[::2]):
        with pytest.raises(TypeError, match="shells must be a contiguous int32"):
            launch(wrong)
    with pytest.raises(MemoryError):
        launch(right, np.int64(2**40))
