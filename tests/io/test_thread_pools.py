"""Other libraries' pools have one thread during a job, and are the user's again after it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import distributed
import pytest

import cismo
from cismo.cluster import servers
from cismo.cluster.connect import connect
from cismo.io import thread_pools
from cismo.io.thread_pools import AT_LOADING, limited_pools

SIZES = """
import json, os, sys
def sizes():
    import pyarrow, scipy.linalg, threadpoolctl, zarr
    blas = sorted((own["filepath"], own["num_threads"]) for own in threadpoolctl.threadpool_info())
    return [*(size for _, size in blas), pyarrow.cpu_count(), zarr.config.get("async.concurrency")]
def show():
    print(json.dumps([sizes(), os.environ.get("OMP_NUM_THREADS")]))
"""


def shown(code, **variables):
    env = {name: value for name, value in os.environ.items() if name not in AT_LOADING} | variables
    output = subprocess.check_output([sys.executable, "-c", SIZES + code], env=env, text=True)
    return [json.loads(line) for line in output.splitlines()]


def sizes(_=None):
    exec(SIZES, names := {})
    return names["sizes"]()


@pytest.fixture
def wide_pools():
    import pyarrow
    import threadpoolctl

    usual = sizes()[-2]
    pyarrow.set_cpu_count(3)
    with threadpoolctl.threadpool_limits(2):
        yield sizes()
    pyarrow.set_cpu_count(usual)


@pytest.mark.parametrize("variables", [{}, {"OMP_NUM_THREADS": "2"}])
def test_libraries_that_load_in_mid_job_end_as_they_would_have_been(variables):
    job = """
import numpy
from cismo.io.thread_pools import limited_pools
assert not {"scipy", "pyarrow", "zarr"} & set(sys.modules)
with limited_pools():
    show()
show()
"""
    during, after = shown(job, **variables)
    assert set(during[0]) == {1}
    assert [after] == shown("show()", **variables)


def test_the_limit_lasts_until_the_last_of_overlapping_jobs_ends(wide_pools):
    first, second = limited_pools(), limited_pools()
    with ThreadPoolExecutor(1) as other_thread:
        with first:
            other_thread.submit(second.__enter__).result()
        during = sizes()
        other_thread.submit(second.__exit__, None, None, None).result()
    assert (set(during), sizes()) == ({1}, wide_pools)


def test_a_call_and_its_saving_are_limited_also_if_they_fail(wide_pools, monkeypatch, tmp_path):
    def look(*_, **__):
        seen.update(sizes())
        raise KeyboardInterrupt

    seen, result = set(), cismo.scan({"a": "ACGTTGCA" * 9}, library="jaspar:diatoms")
    monkeypatch.setattr("cismo.api.stores.open_source", look)
    monkeypatch.setattr(type(result), "page", look)
    for call in (lambda: cismo.load({"a": "ACGT"}), lambda: result.save(tmp_path / "out")):
        with pytest.raises(KeyboardInterrupt):
            call()
    assert (seen, sizes()) == ({1}, wide_pools)


def test_the_users_own_workers_are_limited_during_a_task(wide_pools):
    with servers.throwaway_keys() as keys:
        security, scheduler = servers.security_from(keys), servers.scheduler_spec("127.0.0.1", keys, None)
        worker = {"cls": servers.QuietWorker, "options": {"host": "127.0.0.1", "security": security}}
        with (
            distributed.SpecCluster({"plain": worker}, scheduler, security=security) as cluster,
            distributed.Client(cluster, security=security) as client,
            connect(client, "cpu") as runner,
        ):
            assert runner.map("", sizes, [0]) == [[1] * len(wide_pools)]
    assert sizes() == wide_pools


def test_the_command_line_never_starts_blas_threads(tmp_path):
    command = f"""
from cismo.cli import main
assert "numpy" not in sys.modules
main(["convert", "jaspar:diatoms", "--to", "meme", "-o", {str(tmp_path / "a.meme")!r}], standalone_mode=False)
show()
"""
    assert set(shown(command)[0][0]) == {1}


def test_cores_are_counted_as_dask_counts_them():
    from dask.system import cpu_count

    assert thread_pools.count_cores() == cpu_count()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"sys/fs/cgroup/job/cpu.max": "250000 100000\n"}, 3),
        ({"sys/fs/cgroup/job/cpu.max": "max 100000\n"}, 8),
        (
            {
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
            1,
        ),
        (
            {
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
            8,
        ),
        ({}, 8),
    ],
)
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, files, expected):
    for name, text in (files | {"proc/self/cgroup": "0::/job\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(thread_pools, "Path", lambda path: tmp_path / path[1:])
    monkeypatch.setattr(thread_pools, "_allowed_cores", lambda: 8)
    assert thread_pools.count_cores.__wrapped__() == expected
