"""Whole commands on the GPU must write the very files that they write on the CPU."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from dask.system import CPU_COUNT

from tests.support.processes import CISMO, differences, results_in

SIMULATION = "--regions 500 --length 1000"
TOY_SIMULATION = "--regions 60 --length 200 --planted 10 --n-species 3"
COMMANDS = {
    "motifs --paper": "",
    "motifs": "",
    "enrich": "",
    "find": "",
    "modules": "--population 50 --generations 10 --restarts 2 --folds 3 --control-size 60",
}
TOY_COMMANDS = {
    "motifs --paper": "--widths 6,8",
    "motifs": "--widths 6 --null-sets 8",
    "enrich": "",
    "modules": "--population 20 --generations 2 --restarts 2 --folds 2",
}


def commands(given, folder):
    """Whole commands against the CPU's answers, side by side. A time includes imports, and compiling on a first run."""
    for device in ("cpu", "gpu"):
        _store(given, folder, device)
    with ThreadPoolExecutor(-(-CPU_COUNT // 3)) as pool:
        agree = list(pool.map(partial(_compare, given, folder), TOY_COMMANDS if given.toy else COMMANDS))
    sys.exit(0 if all(agree) else 1)


def _compare(given, folder, command):
    store_of = {device: _store(given, folder, device) for device in ("cpu", "gpu")}
    options = [*command.split(), *(TOY_COMMANDS if given.toy else COMMANDS)[command].split(), "--no-report"]
    options += ["--genes", given.genes or folder / "data/genes.txt", "--force"]
    options += ["--library", given.library or ("jaspar:diatoms" if given.toy else "jaspar:fungi")]
    seconds, results = {}, {}
    for device in ("cpu", "gpu"):
        output, began = folder / device / command.replace(" ", ""), time.perf_counter()
        messages = _cismo(folder / device, *options, store_of[device], "--device", device, "-o", output)
        seconds[device], results[device] = time.perf_counter() - began, results_in(output)
        if json.loads((output / "run.json").read_bytes())["device"] != device or "runs on the CPU" in messages:
            sys.exit(f"{command} did not run on the {device}:\n{messages}")
    differing = differences(results["cpu"], results["gpu"])
    verdict = f"DIFFERENT: {', '.join(differing)}" if differing else f"the same {len(results['cpu'])} files"
    print(f"{command}: {verdict}; CPU {seconds['cpu']:.1f} s, GPU {seconds['gpu']:.1f} s")
    return not differing


def _store(given, folder, device):
    """Each device has its own store and cache, or it would use the backgrounds that the other one made."""
    maf, store = given.maf or folder / "data/upstream.maf.gz", folder / device / "store.zarr"
    if not given.maf and not maf.exists():
        _cismo(folder, "simulate", *(TOY_SIMULATION if given.toy else SIMULATION).split(), "-o", maf.parent)
    if not store.exists():
        store.parent.mkdir(exist_ok=True)
        _cismo(folder, "build", "--maf", maf, "-o", store)
    return store


def _cismo(folder, *arguments):
    """Run a command with its cache in `folder`, and return its warnings."""
    env = os.environ | {"CISMO_CACHE_DIR": str(folder / "cache")}
    finished = subprocess.run([*CISMO, *map(str, arguments), "-q"], env=env, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"cismo {arguments[0]} failed:\n{finished.stderr}")
    return finished.stderr
