"""The speeds that a GPU is meant to reach. A goal that is missed is no fault of the card, and fails nothing."""

import json
import logging
import os
import subprocess
import sys
import time
from functools import partial

from dask.system import CPU_COUNT

import cismo
from benchmarks import measure
from benchmarks.commands import random_yeast_sets
from benchmarks.measure import promoters, save
from benchmarks.modules import reporters
from tests.support.processes import differences, results_in

ANALYSES = {"motifs --paper": None, "scan": None, "motifs": None, "modules": 10}  # times as fast as 16 cores


def _timed(function):
    began = time.perf_counter()
    return function(), time.perf_counter() - began


def _beside_cores(seconds, goal):
    times = f"{CPU_COUNT} cores {seconds['cpu']:.2f} s, GPU {seconds['gpu']:.2f} s"
    return f"{times}, {seconds['cpu'] / seconds['gpu']:.1f} times as fast" + f"; goal {goal} on 16 cores" * bool(goal)


def _quietly_in(folder):
    logging.getLogger("cismo").setLevel(logging.ERROR)
    os.environ["CISMO_CACHE_DIR"] = str(folder / "cache")


def _analyses(toy):
    if toy:
        library, words = "jaspar:diatoms", {"widths": [6]}
        search = {"population": 10, "generations": 1, "restarts": 1}
    else:
        library, words = "jaspar:vertebrates", {}
        search = {"population": 200, "generations": 20, "restarts": 4}
    return {
        "motifs --paper": partial(cismo.motifs, paper=True, library=library, **words),
        "motifs": partial(cismo.motifs, null_sets=0 if toy else 8, library=library, **words),
        "scan": partial(cismo.scan, library=library, cutoff="p=1e-5"),
        "modules": partial(cismo.modules, library=library, folds=0, **search),
    }


def timings(given, folder):
    """Python's functions on the GPU and on all cores, after a first call on a few genes."""
    _quietly_in(folder)
    n_regions, length, n_genes = (40, 100, 8) if given.toy else (2500, 5000, 220)
    data = cismo.simulate(folder / "timings", regions=n_regions, length=length, planted=8, n_species=2)
    store = cismo.build(folder / "timings.zarr", maf=data / "upstream.maf.gz")
    names, analyses = [f"SIM{number:06}" for number in range(1, n_genes + 1)], _analyses(given.toy)
    for what, goal in ANALYSES.items():
        seconds, results = {}, {}
        for device in ("cpu", "gpu"):
            analyse = partial(analyses[what], store, mask="none", device=device)
            if not given.toy:
                analyse(names[:22])
            result, seconds[device] = _timed(partial(analyse, names))
            results[device] = results_in(result.save(folder / f"{what} {device}", report=False))
        if differing := differences(results["cpu"], results["gpu"]):
            sys.exit(f"{what}: DIFFERENT: {', '.join(differing)}")
        print(f"{what}, {n_genes} x {length} bp: {_beside_cores(seconds, goal)}")


def searches(given, folder):
    """The default `motifs`: many null sets, and many gene sets with their p-values as a whole command."""
    _quietly_in(folder)
    n_null_sets, n_genes, length, n_others = (8, 8, 60, 100) if given.toy else (10_000, 40, 500, 6000)
    words = {"widths": [6]} if given.toy else {}
    fasta = save(folder / "null.fa", promoters(n_genes, length), promoters(n_others, length, 1, ""))
    search = partial(cismo.motifs, fasta, [f"g{n}" for n in range(n_genes)], device="gpu", **words)
    if not given.toy:
        search(null_sets=8, seed=1)
    seconds = search(null_sets=n_null_sets).run["timings"]["null sets"]
    print(f"{n_null_sets:,} null sets of {n_genes} x {length} bp: {seconds:.2f} s; goal 1 s")

    seconds, n_sets = {}, 2 if given.toy else 1000
    for device in ("cpu", "gpu"):  # each has its own store, or it would use the other's null sets
        (own := folder / f"sets {device}").mkdir()
        if given.toy:
            store, sets = fasta, own / "sets.gmt"
            sets.write_text("".join(f"s{k}\t\t" + "\t".join(f"g{n + k}" for n in range(8)) + "\n" for k in (0, 1)))
        else:
            store, sets = random_yeast_sets(own, n_sets)
        options = ("--widths", 6, "--null-sets", 8) if given.toy else ()
        command = "motifs", store, "--genes", sets, "--summary-only", "--no-report", *options, "--device", device
        seconds[device] = measure.cismo(*command, "-o", own / "o", env={"CISMO_CACHE_DIR": str(own)}).seconds
    if differing := differences(results_in(folder / "sets cpu/o"), results_in(folder / "sets gpu/o")):
        sys.exit(f"the gene sets: DIFFERENT: {', '.join(differing)}")
    print(f"{n_sets:,} gene sets: {_beside_cores(seconds, 10)}")


def table(given, folder):
    """The table of affinities, as a whole command."""
    n_regions, length, library = (20, 100, "jaspar:diatoms") if given.toy else (20_000, 5000, "jaspar:vertebrates")
    for size in (n_regions,) if given.toy else (200, n_regions):  # the first compiles
        store = cismo.build(folder / f"{size}.zarr", fasta=save(folder / "table.fa", promoters(size, length)))
        finished = measure.cismo("background", store.path, "--library", library, "--device", "gpu")
    print(f"{n_regions:,} x {length:,} bp: {finished}; goal 2.5 s")


def rates(given, folder):
    """The hot loops of the module search and of --paper."""
    if given.toy:
        print("they have no toy size")
        return
    names = "evolution", "module_scores", "linear"
    sys.exit(subprocess.run([sys.executable, "-P", "-m", "benchmarks", "--device", "gpu", *names]).returncode)


def fit(given, folder):
    """`modules --expression` on a million sequences of 110 bp, as a whole command."""
    n_regions, library = (60, "jaspar:diatoms") if given.toy else (1_000_000, "jaspar:fungi")
    search = ("--population", 10, "--generations", 1, "--restarts", 1) if given.toy else ()
    fasta, values = reporters(folder, n_regions)
    options = "--expression", values, "--library", library, "--folds", 0, "--no-report", "--device", "gpu", *search
    finished = measure.cismo("modules", fasta, *options, "-o", folder / "fit")
    stages = json.loads((folder / "fit/run.json").read_bytes())["timings"]
    print(f"{n_regions:,} x 110 bp: {finished}; goal 60 s. By stage: {stages}")


def sweep(given, folder):
    """A sweep of module searches, start-up included, on 1, 4 and all cores' workers, and then with the GPUs."""
    n_tasks, size, population, generations = (2, 40, 10, 1) if given.toy else (96, 300, 200, 30)
    search = f"population = {population}\ngenerations = {generations}\nrestarts = 2"
    data = cismo.simulate(folder / "sweep", kind="singles", regions=size, length=200)
    library = "jaspar:diatoms" if given.toy else "library.jaspar"
    config = f'input = "promoters.fa"\ngenes = "genes.txt"\nsummary_only = true\nreport = false\n[modules]\n{search}\n'
    config += f'library = "{library}"\nfolds = 0\n[sweep]\nseed = {list(range(n_tasks))}'
    (data / "sweep.toml").write_text(config)
    setups = [(n, "cpu") for n in sorted({1, min(4, CPU_COUNT), CPU_COUNT})] + [(CPU_COUNT, "gpu")]
    summaries = set()
    for n_workers, device in [(1, "cpu"), (2, "gpu")] if given.toy else setups:
        output = data / f"{n_workers} {device}"
        where = "--cluster", f"local:{n_workers}", "--device", device
        finished = measure.cismo("run", data / "sweep.toml", *where, "-o", output)
        summaries.add((output / "summary.tsv").read_bytes())
        print(f"{n_tasks} tasks on {n_workers} workers, --device {device}: {finished.seconds:.1f} s")
    sys.exit("the summaries are DIFFERENT" if len(summaries) > 1 else 0)
