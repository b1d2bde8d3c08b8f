import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial
from glob import glob
from pathlib import Path

import dask
import distributed
import psutil
import pytest

import cismo
from cismo.cli import terminal
from cismo.cluster import remote, servers, worker
from cismo.cluster.connect import Queue, connect, job_options, read_queue
from cismo.cluster.runner import Load
from tests.support.paths import ROOT
from tests.support.processes import CISMO, has_checkpoint, results_in, start, wait_until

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
        model = cismo.modules(store, library=found, population=20, generations=5, restarts=2, folds=2, **common)
        results = found, model, cismo.scan(store, library=found, **common), cismo.predict(store, model, **where)
        for number, result in enumerate(results):
            result.save(folder / str(number), report=False)
        return store.identity, cismo.background(store, ["strict:3"], **where), results_in(folder)

    assert stages(tmp_path / "here") == stages(tmp_path / "there", cluster=runner.client)


def test_sets_that_are_searched_together_and_saved_apart_equal_each_alone(simulated, runner, tmp_path):
    genes, store = (simulated / "genes.txt").read_text().split(), simulated / "store.zarr"
    sets, options = {"a": genes[:9], "b": genes[4:], "c": ["TP53"], "d": genes}, {"widths": [6], "null_sets": 8}
    done = cismo.batch("motifs", store, sets, tmp_path / "all", cluster=runner.client, report=False, **options)
    assert [row["task"] for row in done.failed] == ["c"]
    alone = cismo.motifs(store, sets["b"], **options)
    assert results_in(alone.save(tmp_path / "b", report=False)) == results_in(tmp_path / "all/b")
    assert cismo.load_result(tmp_path / "all/b").run["inputs"] == alone.run["inputs"]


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


def test_a_worker_with_a_cuda_fault_is_replaced(runner, tmp_path, caplog):
    def task(marker):
        if not marker.exists():
            marker.write_text(str(os.getpid()))
            raise type("CUDARuntimeError", (RuntimeError,), {})("an illegal memory access was encountered")
        return os.getpid()

    (survivor,) = runner.map("", task, [tmp_path / "pid"])
    assert survivor != int((tmp_path / "pid").read_text())
    assert caplog.text.count("an illegal memory access") == 1
    wait_until(lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())))
    runner.client.wait_for_workers(2, timeout=120)


def test_a_tasks_own_error_reaches_the_caller(runner, tmp_path):
    with pytest.raises(FileNotFoundError):
        runner.map("", Path.read_text, [tmp_path / "absent"])


def test_warnings_of_whole_analyses_reach_the_terminal(runner, simulated, write, capsys):
    genes = (simulated / "genes.txt").read_text().split()
    sets = write("sets.gmt", "".join("\t".join([name, "", *genes, f"no-{name}"]) + "\n" for name in "ab"))

    def warnings(folder, **where):
        with terminal.attached(quiet=True, verbose=False):
            cismo.batch("enrich", simulated / "store.zarr", sets, folder, library="jaspar:diatoms", **where)
        return sorted(capsys.readouterr().err.splitlines())

    there = warnings(sets.with_name("there"), cluster=runner.client, report=False)
    assert any(line.startswith("Warning: b: ") and "no-b" in line for line in there)
    assert there == warnings(sets.with_name("here"), threads=1, report=False)


def test_results_leave_the_workers_as_they_complete(runner, tmp_path):
    """The last task ends only when the client has added up all the others."""
    n_tasks, added = remote.TASKS_AHEAD + 20, tmp_path / "added"

    class Term(int):
        def __add__(self, other):
            added.write_text(str(int(self) + other))
            return Term(int(self) + other)

    def task(number):
        deadline = time.monotonic() + 60
        while number == n_tasks - 1 and added.read_text() != str(n_tasks - 1):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return Term(1)

    added.touch()
    assert runner.sum("", task, range(n_tasks)) == n_tasks
    wait_until(lambda: not any(runner.client.has_what().values()), 20)


def test_a_job_with_a_gpu_uses_its_other_cores_too(soft_gpu, tmp_path):
    def where(item, device):
        return device, os.environ["CUDA_VISIBLE_DEVICES"]

    def where_once_all_have_one(item, device):
        (tmp_path / str(os.getpid())).touch()
        wait_until(lambda: len(list(tmp_path.iterdir())) == 3, 60)
        return where(item, device)

    def analysis(item, own):
        return where(item, "host"), *(own.compute("", where, [item], load)[0] for load in (Load.KERNELS, Load.MIXED))

    with connect("local:3", "auto") as runner:
        assert (runner.width, runner.choose_device(0.1), runner.choose_device(60)) == (3, "cpu", "gpu")
        runner.client.wait_for_workers(3, timeout=120)
        assert set(runner.compute("", where, range(6))) == {("gpu", "0")}
        assert set(runner.compute("", where_once_all_have_one, range(6), Load.MIXED)) == {("gpu", "0"), ("cpu", "")}
        assert set(runner.analyses("", analysis, range(6))) == {(("host", ""), ("gpu", "0"), ("cpu", ""))}
        with connect(runner.client, "gpu") as insisting:
            assert set(insisting.compute("", where, range(6), Load.MIXED)) == {("gpu", "0")}


@pytest.mark.parametrize(("gpus", "memory", "n_workers"), [(0, "4GB", 8), (2, "32GB", 8), (2, "6G", 4), (4, "2GB", 4)])
def test_a_queue_job_has_a_worker_for_each_core_that_its_memory_allows(gpus, memory, n_workers):
    assert Queue(cores=8, gpus=gpus, memory=memory).n_workers == n_workers


def test_only_a_wholly_idle_job_is_given_back():
    with ExitStack() as stack:
        keys = stack.enter_context(servers.throwaway_keys())
        security = servers.security_from(keys)
        spec = {"cls": servers.QuietWorker, "options": {"host": "127.0.0.1", "security": security}}
        workers = {f"Queue-{name}": spec for name in ("0-0", "0-1", "1-0", "1-1")}
        scheduler = servers.scheduler_spec("127.0.0.1", keys, None)
        cluster = stack.enter_context(distributed.SpecCluster(workers, scheduler, security=security))
        client = stack.enter_context(distributed.Client(cluster, security=security))
        release = distributed.Event()
        busy = client.submit(release.wait, 60, workers=["Queue-0-1"])
        wait_until(lambda: any(client.processing().values()))
        adaptive = cluster.adapt(Adaptive=servers.WholeJobs, interval="1h")
        given_back = client.sync(adaptive.workers_to_close, 0)
        release.set()
        assert (sorted(given_back), busy.result()) == (["Queue-1-0", "Queue-1-1"], True)


def test_a_lost_scheduler_is_one_message(tmp_path):
    def close_once_it_runs(scheduler):
        wait_until((tmp_path / "began").exists)
        scheduler.loop.add_callback(scheduler.close)

    def never_end(began):
        began.touch()
        threading.Event().wait(300)

    impatient = dask.config.set({"distributed.comm.timeouts.connect": "2s"})
    with impatient, connect("local:1", "cpu") as runner, pytest.raises(cismo.CismoError, match="scheduler was lost"):
        threading.Thread(target=close_once_it_runs, args=[runner.client.cluster.scheduler]).start()
        runner.map("", never_end, [tmp_path / "began"])


def test_dasks_private_api_is_used_in_one_file():
    private = re.compile(
        r"(from|import) (distributed|dask_jobqueue)\.|distributed\.[a-z_]+\.\w|dask\.(local|core|base|_)"
        r"|\.scheduler\.\w|get_worker\(\)\.|(client|cluster)\._"
    )
    assert [path.name for path in (ROOT / "cismo").rglob("*.py") if private.search(path.read_text())] == ["servers.py"]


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
        ("", {"CPU": 1}),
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
    def is_whole(run):  # run.json comes before the files that it lists
        try:
            return all((run.parent / name).exists() for name in json.loads(run.read_bytes())["outputs"])
        except FileNotFoundError:  # a half-saved task is being replaced
            return False

    def finished():  # tasks run in any order
        return {path: path.stat().st_mtime_ns for path in Path("out").glob("seed*/run.json") if is_whole(path)}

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
    for sign in ("parts", "parts/5-0/rows", "regions"):
        process = start(*build, "--force")
        wait_until(lambda: glob(f"{tmp_path}/.cismo-*/files/new/{sign}") or process.poll() is not None)  # noqa: B023, PTH207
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
    jobs = [start("background", tmp_path / "s", "--mask", "strict:2", "--paper") for _ in range(2)]
    assert [job.wait(200) for job in jobs] == [0, 0]
    assert len(list((tmp_path / "s/cache").iterdir())) == 6
    assert cismo.background(tmp_path / "s", "strict:2") == cismo.background(simulated / "store.zarr", "strict:2")


def test_users_text_is_quoted_in_job_scripts(write):
    from dask_jobqueue.slurm import SLURMJob

    queue = read_queue(ROOT / "configs/slurm-gpu.toml")
    queue.account = "a; rm x"
    script = SLURMJob("tls://h:1", name="n", **job_options(queue, Path("/my $(dir)/keys"))).job_script()
    for expected in ("-A 'a; rm x'", "--keys '/my $(dir)/keys'", "--gres=gpu:4", "--lifetime 6120"):
        assert expected in script
    with pytest.raises(cismo.CismoError, match="queue"):
        read_queue(write("q.toml", 'queue = "a\\nrm x"'))


@pytest.mark.parametrize(
    ("walltime", "for_the_queue"), [("1-00:00:00", "24:00:00"), ("2-12", "60:00:00"), ("0-1:30", "01:30:00")]
)
def test_a_wall_time_may_count_days(write, walltime, for_the_queue):
    queue = read_queue(write("q.toml", f'walltime = "{walltime}"'))
    assert job_options(queue, Path("keys"))["walltime"] == for_the_queue


@pytest.mark.parametrize("walltime", ["12:00", "1 day", "00:00:30", "1-00:00:00\\nrm x"])
def test_an_unclear_wall_time_is_refused(write, walltime):
    with pytest.raises(cismo.CismoError, match="walltime must be"):
        read_queue(write("q.toml", f'walltime = "{walltime}"'))


def on_slurm(*arguments):
    """Run Python in a private Slurm, on a network of its own."""
    if not (shutil.which("slurmctld") and os.geteuid() == 0):
        pytest.skip("a private Slurm needs root and the packages slurmctld, slurmd, slurm-client and munge")
    env = os.environ | {"PYTHONPATH": str(ROOT), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    env["DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT"] = "0.5s"  # until a job that has ended is replaced
    command = ["unshare", "-n", "bash", ROOT / "tests/support/slurm.sh", sys.executable, *map(str, arguments)]
    subprocess.run(command, env=env, check=True, timeout=600)


def test_real_slurm_with_a_cancelled_job(expected):
    Path("slurm.toml").write_text(
        'host = "127.0.0.1"\nmemory = "2GB"\nwalltime = "00:10:00"\nmax_jobs = 1\nfolder = "it\'s jobs"'
    )
    on_slurm("-m", "tests.support.slurm_scenario", ROOT / "configs/sweep.sbatch")
    cismo.run("sweep.toml")
    assert results_in(Path("queue")) == results_in(Path("out")) == expected


def test_real_slurm_with_a_stage_longer_than_a_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    on_slurm("-m", "tests.support.slurm_long_stage", 16, 0.5, 0.1, "sum")


def test_real_slurm_with_a_job_that_cannot_use_its_gpu(simulated, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("slurm.toml").write_text(
        'host = "127.0.0.1"\nwalltime = "00:10:00"\nmax_jobs = 1\npatience_minutes = 1\ngpus = 1\n'
        'directives = ["--gres=none"]\nprologue = ["export CUDA_VISIBLE_DEVICES="]'
    )
    with pytest.raises(subprocess.CalledProcessError):
        on_slurm("-m", "cismo", "background", simulated / "store.zarr", "--cluster", "slurm.toml")
    assert "A job of slurm.toml stopped. No usable GPU" in capfd.readouterr().err
