import os
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import distributed
import psutil
import pytest

import cismo
from cismo.cluster import queues, worker
from cismo.cluster.connect import connect
from tests.support.processes import CISMO, has_checkpoint, results_in, start, wait_until

ROOT = Path(__file__).parents[1]
SWEEP = """
input = "data/promoters.fa"
genes = "data/genes.txt"
output = "out"
report = false
[modules]
library = "data/library.jaspar"
population = 40
generations = 25
restarts = 1
folds = 2
[sweep]
seed = [1, 2, 3, 4, 5, 6]
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A folder with a sweep's config, its data, and its results from one process."""
    folder = tmp_path_factory.mktemp("sweep")
    cismo.simulate(folder / "data", kind="singles", regions=300, length=400)
    (folder / "sweep.toml").write_text(SWEEP)
    cismo.run(folder / "sweep.toml", threads=1)
    return folder


@pytest.fixture
def expected(unbroken, tmp_path, monkeypatch):
    shutil.copytree(unbroken, tmp_path, ignore=shutil.ignore_patterns("out"), dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return results_in(unbroken / "out")


@pytest.fixture(scope="module")
def runner():
    with connect("local:2", "cpu") as runner:
        runner.client.wait_for_workers(2, timeout=120)
        yield runner


def test_a_sweep_is_the_same_on_one_and_two_workers(expected, runner):
    cismo.run("sweep.toml", "one", cluster="local:1")
    cismo.run("sweep.toml", "two", cluster=runner.client)
    assert results_in(Path("one")) == results_in(Path("two")) == expected


def test_every_stage_is_the_same_on_workers(simulated, runner, tmp_path):
    def stages(folder, **where):
        store = cismo.build(folder / "store.zarr", maf=simulated / "upstream.maf.gz", chunk_bases=9000, **where)
        common = {"genes": simulated / "genes.txt", "mask": "window:2", **where}
        found = cismo.motifs(store, paper=True, widths=[6, 8], **common)
        model = cismo.modules(
            store, library=found, population=20, generations=5, restarts=2, folds=2, permutations=1, **common
        )
        results = found, model, cismo.scan(store, library=found, **common), cismo.predict(store, model, **where)
        for number, result in enumerate(results):
            result.save(folder / str(number), report=False)
        return store.identity, cismo.background(store, ["strict:3"], **where), results_in(folder)

    assert stages(tmp_path / "here") == stages(tmp_path / "there", cluster=runner.client)


def test_a_worker_refuses_a_rebuilt_store(simulated, runner, write):
    old = cismo.build(write("a.fa", ">a\nACGTACGT\n").with_name("s"), maf=simulated / "upstream.maf.gz")
    cismo.build(old.path, fasta=old.path.with_name("a.fa"), force=True)
    with pytest.raises(cismo.CismoError, match="rebuilt"):
        cismo.background(old, cluster=runner.client)


def test_only_loopback_listens_and_only_for_tls(runner):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = [c.laddr for process in processes for c in process.net_connections() if c.status == "LISTEN"]
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert len(listening) == 5  # the scheduler, two nannies and two workers: no HTTP
    address = runner.client.scheduler.address
    for attempt, keys in ((address.replace("tls", "tcp"), None), (address, distributed.Security.temporary())):
        with pytest.raises((OSError, distributed.comm.core.FatalCommClosedError)):
            distributed.Client(attempt, security=keys, timeout=2, set_as_default=False)


def test_gpu_work_without_a_gpu_worker_fails_at_once(runner, simulated):
    with pytest.raises(cismo.CismoError, match="No worker of this cluster has a GPU"):
        cismo.background(simulated / "store.zarr", cluster=runner.client, device="gpu")


def test_a_worker_with_a_cuda_fault_is_replaced(runner, tmp_path):
    def task(marker):
        if not marker.exists():
            marker.write_text(str(os.getpid()))
            raise type("CUDARuntimeError", (RuntimeError,), {})("an illegal memory access was encountered")
        return os.getpid()

    (survivor,) = runner.map("", task, [tmp_path / "pid"])
    assert survivor != int((tmp_path / "pid").read_text())
    wait_until(lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())))
    runner.client.wait_for_workers(2, timeout=120)


def test_a_running_scheduler_is_reached_by_its_address_and_dasks_tls_settings(runner, simulated):
    keys = runner.client.security
    settings = {"CA_FILE": keys.tls_ca_file, "CLIENT__CERT": keys.tls_client_cert, "CLIENT__KEY": keys.tls_client_key}
    env = os.environ | {f"DASK_DISTRIBUTED__COMM__TLS__{name}": value for name, value in settings.items()}
    command = "background", simulated / "store.zarr", "--mask", "window:5", "--cluster", runner.client.scheduler.address
    assert start(*command, env=env).wait(200) == 0
    assert len(runner.client.nthreads()) == 2


def test_each_visible_gpu_gets_one_worker():
    plan = worker.plan_workers("job", 3, ["GPU-7", "2"])
    assert [(own["env"]["CUDA_VISIBLE_DEVICES"], own["resources"]) for own in plan] == [
        ("GPU-7", {"GPU": 1}),
        ("2", {"GPU": 1}),
        ("", {}),
    ]


def busy_with_workers(process):
    wait_until(lambda: has_checkpoint("out"))
    return psutil.Process(process.pid).children(recursive=True)


def test_a_worker_killed_in_mid_task_changes_nothing(expected):
    process = start("run", "sweep.toml", "--cluster", "local:1")
    (victim,) = (child for child in busy_with_workers(process) if "spawn_main" in " ".join(child.cmdline()))
    victim.kill()
    assert process.wait(300) == 0
    assert results_in(Path("out")) == expected


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_command(expected, how):
    process = start(
        "run", "sweep.toml", "--cluster", "local:1", preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    )
    children = busy_with_workers(process)
    process.send_signal(how)
    assert process.wait(60) != 0
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children), 20)


def test_a_sweep_killed_at_several_points_gives_the_unbroken_result(expected):
    def finished():  # tasks run in any order
        return {path: path.stat().st_mtime_ns for path in Path("out").glob("seed*/run.json")}

    for sign in (partial(has_checkpoint, "out"), finished, lambda: len(finished()) >= 3):
        process = start("run", "sweep.toml", "--threads", 1)
        wait_until(sign)
        process.kill()
        process.wait()
    kept = finished()
    cismo.run("sweep.toml")
    assert results_in(Path("out")) == expected
    assert finished().items() >= kept.items()


def test_a_build_killed_at_several_points_gives_the_unbroken_result(tmp_path, simulated):
    build = "build", "--maf", *[simulated / "upstream.maf.gz"] * 12, "--threads", 1, "-o", tmp_path / "s"
    for sign in (".s.building/new/parts", ".s.building/new/parts/5-0/rows", ".s.building/new/regions"):
        process = start(*build, "--force")
        wait_until(lambda: (tmp_path / sign).exists() or process.poll() is not None)  # noqa: B023
        process.kill()
        process.wait()
        assert not (tmp_path / "s").exists() or cismo.info(tmp_path / "s", verify=True)["regions"] == 120
    assert start(*build, "--force").wait(200) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["s"]
    assert cismo.load(tmp_path / "s").identity == cismo.build(tmp_path / "t", maf=build[2:14]).identity


def test_a_full_disk_leaves_the_old_store(tmp_path, simulated, write):
    old = cismo.build(tmp_path / "s", fasta=write("a.fa", ">a\nACGT\n"))
    command = [*CISMO, "build", "--maf", simulated / "upstream.maf.gz", "-o", tmp_path / "s", "--force"]
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (50_000, 50_000))
    result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "disk is full" in result.stderr
    assert cismo.info(tmp_path / "s", verify=True)["identity"] == old.identity
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.fa", "s"]


def test_two_jobs_may_build_one_background(tmp_path, simulated):
    cismo.build(tmp_path / "s", maf=simulated / "upstream.maf.gz")
    jobs = [start("background", tmp_path / "s", "--mask", "strict:2") for _ in range(2)]
    assert [job.wait(200) for job in jobs] == [0, 0]
    assert len(list((tmp_path / "s/cache").iterdir())) == 6
    assert cismo.background(tmp_path / "s", "strict:2") == cismo.background(simulated / "store.zarr", "strict:2")


def test_users_text_is_quoted_in_job_scripts(write):
    from dask_jobqueue.slurm import SLURMJob

    queue = queues.read_queue(ROOT / "configs/slurm-gpu.toml")
    queue.account = "a; rm x"
    script = SLURMJob("tls://h:1", name="n", **queues.job_options(queue, Path("/my $(dir)/keys"))).job_script()
    for expected in ("-A 'a; rm x'", "--keys '/my $(dir)/keys'", "--gres=gpu:4", "--lifetime 6120"):
        assert expected in script
    with pytest.raises(cismo.CismoError, match="queue"):
        queues.read_queue(write("q.toml", 'queue = "a\\nrm x"'))


def test_real_slurm_with_a_cancelled_job(expected):
    if not (shutil.which("slurmctld") and os.geteuid() == 0):
        pytest.skip("a private Slurm needs root and the packages slurmctld, slurmd, slurm-client and munge")
    Path("slurm.toml").write_text(
        'host = "127.0.0.1"\nmemory = "2GB"\nwalltime = "00:10:00"\nmax_jobs = 1\nfolder = "it\'s jobs"'
    )
    scenario = [sys.executable, "-m", "tests.support.slurm_scenario", ROOT / "configs/sweep.sbatch"]
    env = os.environ | {"PYTHONPATH": str(ROOT), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(
        ["unshare", "-n", "bash", ROOT / "tests/support/slurm.sh", *scenario], env=env, check=True, timeout=600
    )
    cismo.run("sweep.toml")
    assert results_in(Path("queue")) == results_in(Path("out")) == expected
