"""Runs inside the private Slurm: stages that outlast the one job that the queue allows at a time.

Arguments: the number of tasks, the seconds of each, the share of a job's minute that its worker lives, and the stages.
"""

import os
import sys
import time
from collections import Counter
from pathlib import Path

from cismo.cluster import connect

n_tasks, seconds, stages = int(sys.argv[1]), float(sys.argv[2]), sys.argv[4:]
connect.LIFETIME_SHARE = float(sys.argv[3])
Path("slurm.toml").write_text('host = "127.0.0.1"\nmemory = "2GB"\nwalltime = "00:01:00"\nmax_jobs = 1')
starts = Path("starts.txt").absolute()


def task(number):
    with starts.open("a") as file:
        print(os.environ["SLURM_JOB_ID"], file=file)
    time.sleep(seconds)
    return number


with connect.connect("slurm.toml", "cpu") as runner:
    for stage in stages:
        starts.write_text("")
        began = time.monotonic()
        result = getattr(runner, stage)("", task, range(n_tasks))
        by_job = Counter(starts.read_text().split())
        print(f"{stage}: {by_job.total()} starts in {len(by_job)} jobs, {time.monotonic() - began:.0f} s")
        assert result == (sum(range(n_tasks)) if stage == "sum" else list(range(n_tasks)))
        assert len(by_job) > 1, "the stage did not outlast a job"
        assert by_job.total() <= n_tasks + 2 * len(by_job)  # a job may take one task and one result with it
