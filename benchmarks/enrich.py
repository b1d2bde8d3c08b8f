"""Known matrices: the table of regions x matrices, and many sets against it."""

import csv
import shutil
import sys
import time

import numpy as np

from benchmarks.measure import cismo, has_peer, promoters, run, save
from cismo.cluster.runner import Runner
from cismo.engine.affinity.odds import OddsSummer
from cismo.engine.affinity.weighted import WeightedDna
from cismo.engine.masking import Mask
from cismo.io.store import open_store
from cismo.methods.enrich.scores import Tables
from cismo.methods.enrich.table import Scoring
from cismo.methods.job import Job
from cismo.options.analyses import TableOptions
from cismo.questions.inputs import open_library

LIBRARY, TBP = "jaspar:vertebrates", "TATAAAAGGCG"


def _store(folder, n_regions, length):
    """Its first 40 regions have a TATA box."""
    everything = save(folder / "all.fa", promoters(40, length, planted=TBP), promoters(n_regions - 40, length, 1, ""))
    cismo("build", "--fasta", everything, "-o", folder / "s", "--force")
    return folder / "s"


def _best(table, column):
    with table.open() as file:
        return next(csv.DictReader(file, delimiter="\t"))[column]


def affinity_table(name, folder):
    """`background --library` with JASPAR's 1,019 vertebrate matrices, on regions of 5,000 bp."""
    for n_regions in (200, 2000, 20_000):  # the first compiles
        finished = cismo("background", _store(folder, n_regions, 5000), "--library", LIBRARY, "--device", name)
        if n_regions > 200:
            print(f"  {n_regions:,} regions: {finished}")


def host_share(name, folder):
    """Of that table, the CPU time that no GPU takes over: reading, the rows, and the cache. It needs no GPU."""
    on_device = 0

    def clock(owner, method):
        def clocked(*arguments):
            nonlocal on_device
            began = time.process_time()
            result = unclocked(*arguments)
            on_device += time.process_time() - began
            return result

        unclocked = getattr(owner, method)
        setattr(owner, method, clocked)

    for owner, methods in ((Mask, "codes_on"), (WeightedDna, "of sketches count_bases"), (OddsSummer, "odds")):
        for method in methods.split():
            clock(owner, method)
    Scoring.choose_device = lambda *_: "gpu"  # for tasks of the size that a GPU gets
    job = Job(Runner("cpu", 1))
    tables = Tables(job.runner, TableOptions(), open_library(job, LIBRARY))
    for n_regions in (200, 6000):  # the first compiles
        store = open_store(_store(folder, n_regions, 5000))
        on_device, began = 0, time.process_time()
        tables.of_source(store).build()
        whole, n_mb = time.process_time() - began, n_regions * 5000 / 1e6
    print(f"  {1e3 * (whole - on_device) / n_mb:.1f} ms a Mb on the host, of {1e3 * whole / n_mb:.0f} in all; goal 3")


def many_sets(name, folder):
    """`enrich --summary-only` with those matrices: sets of 10 to 500 of 14,000 regions of 250 bp."""
    store, rng = _store(folder, 14_000, 250), np.random.default_rng(0)
    cismo("background", store, "--library", LIBRARY, "--device", name)
    for n_sets in (2, 2000, 20_000):  # the first compiles
        sets = [
            range(40),
            *(rng.choice(14_000, n, replace=False) for n in np.geomspace(10, 500, n_sets - 1).astype(int)),
        ]
        lines = ("\t".join([f"set{number}", "", *(f"g{n}" for n in own)]) for number, own in enumerate(sets))
        (folder / "sets.gmt").write_text("\n".join(lines))
        given = "--genes", folder / "sets.gmt", "--library", LIBRARY, "--summary-only", "--device", name
        finished = cismo("enrich", store, *given, "--force", "-q", "-o", folder / "o")
        assert _best(folder / "o" / "summary.tsv", "best").startswith("TBP")
        if n_sets > 2:
            print(f"  {n_sets:,} sets: {finished}")


def one_set(name, folder):
    """`enrich --no-report` of 40 genes with those matrices, on a store that has no table yet."""
    (folder / "genes").write_text("\n".join(f"g{n}" for n in range(40)))
    for n_regions, length in ((1000, 100), (14_000, 250), (20_000, 5000)):  # the first compiles
        given = "--genes", folder / "genes", "--library", LIBRARY, "--no-report", "--device", name, "--force"
        finished = cismo("enrich", _store(folder, n_regions, length), *given, "-o", folder / "o")
        assert length > 1000 or _best(folder / "o" / "enrichment.tsv", "name") == "TBP"
        if n_regions > 1000:
            print(f"  {n_regions:,} x {length:,} bp: {finished}")
            _beside_yamtk(folder, length)


def _beside_yamtk(folder, length):
    if has_peer("yamtk", shutil.which("yamtk")):
        run(sys.executable, "-m", "cismo", "convert", LIBRARY, "--to", "meme", "--force", "-o", folder / "lib.meme")
        own = save(folder / "set.fa", promoters(40, length, planted=TBP))
        control = save(folder / "control.fa", promoters(1000, length, 1, ""))
        finished = run("yamtk", "enr", "-m", folder / "lib.meme", "-i", own, "-n", control)
        print(f"    yamtk against 1,000 others: {finished}")


BENCHMARKS = [affinity_table, host_share, many_sets, one_set]
