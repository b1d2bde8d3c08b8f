"""Runs inside the private Slurm: a sweep on queue workers with one job cancelled, then the same as a job array."""

import subprocess
import sys
from pathlib import Path

from tests.support.processes import has_checkpoint, start, wait_until


def jobs(*options):
    return subprocess.check_output(["squeue", "-h", "-o", "%i", *options], text=True).split()


sweep = start("run", "sweep.toml", "--cluster", "slurm.toml", "-o", "queue")
wait_until(lambda: has_checkpoint("queue") or sweep.poll() is not None)
(keys,) = Path().glob("*/.cismo-keys-*")
assert [path.stat().st_mode & 0o077 for path in (keys, *keys.iterdir())] == [0, 0, 0]
subprocess.run(["scancel", jobs("-t", "RUNNING")[0]], check=True)
assert sweep.wait(300) == 0
wait_until(lambda: not jobs(), 20)
assert len(list(keys.parent.glob("*.log"))) > 1, "the cancelled job was not replaced"
assert not keys.exists()

subprocess.run(
    ["sbatch", "--wait", "--array=1-2", "--cpus-per-task=1", "--mem=2G", sys.argv[1], "sweep.toml"], check=True
)
