"""Genome-sized builds, and workers."""

import shutil
import time

import numpy as np

from benchmarks.measure import cismo
from cismo.cluster.connect import connect
from cismo.engine.compare import align
from cismo.engine.dna import encode
from cismo.engine.masking import paper_masks
from cismo.engine.matrix import Matrix
from cismo.engine.simulate import FACTORS
from cismo.io.motifs import read_matrices


def genome(name, folder):
    """Simulated regions of 5,000 bp: the build from plain text, then backgrounds for the paper's 15 masks."""
    masks = [text for mask in paper_masks(7) for text in ("--mask", str(mask))]
    for n_regions, n_species in ((20, 8), (2000, 8), (20_000, 8), (500, 100)):  # the first compiles
        sizes = "--regions", n_regions, "--n-species", n_species
        cismo("simulate", *sizes, "--no-compress", "--force", "-o", folder / "data")
        build = cismo("build", "--maf", folder / "data/upstream.maf", "--force", "-o", folder / "s")
        counted = cismo("background", folder / "s", "--paper", "--device", name, *masks)
        assert f"regions      {n_regions}\n" in cismo("info", folder / "s").output
        if n_regions > 20:
            print(f"  {n_regions:,} regions x {n_species} species: build {build}; backgrounds {counted}", flush=True)


def catalog(name, folder):
    """Every conserved motif of 20,000 simulated regions of 5,000 bp in 8 species, here and on two workers."""
    for n_regions in (400, 20_000):  # the first compiles
        cismo("simulate", "--regions", n_regions, "--planted", 400, "--no-compress", "--force", "-o", folder / "data")
        cismo("build", "--maf", folder / "data/upstream.maf", "--force", "-o", folder / "s")
        alone = cismo("catalog", folder / "s", "--force", "-o", folder / "alone")
    shutil.rmtree(folder / "s/cache")
    spread = cismo("catalog", folder / "s", "--cluster", "local:2", "-o", folder / "spread")
    for file in ("motifs.tsv", "motifs.meme", "sites.tsv"):
        assert (folder / "alone" / file).read_bytes() == (folder / "spread" / file).read_bytes()
    planted = [Matrix(factor, "", np.eye(4)[encode(letters)]) for factor, letters in FACTORS.items()]
    assert (align(read_matrices(folder / "alone/motifs.meme")[:3], planted).similarity.max(axis=0) > 0.75).all()
    print(f"  on threads {alone}; on two workers {spread}")


def workers(name, folder):
    """A GA sweep of 16 tasks on one worker and on two, start-up included; and the scheduler's cost per task."""
    cismo("simulate", "--kind", "singles", "-o", folder / "data")
    config = 'input = "data/promoters.fa"\ngenes = "data/genes.txt"\nreport = false\n'
    config += '[modules]\nlibrary = "data/library.jaspar"\nfolds = 0\n[sweep]\nseed = '
    (folder / "warm.toml").write_text(f"{config}[0]")
    (folder / "sweep.toml").write_text(f"{config}{list(range(16))}")
    cismo("run", folder / "warm.toml", "--device", name, "-o", folder / "warm")
    # A second worker would have no GPU, so there it is the CPU that the GPU's answer is held against.
    setups = [("local:1", name), ("local:2", "cpu")]
    one, two = (
        cismo("run", folder / "sweep.toml", "--cluster", cluster, "--device", device, "-o", folder / cluster[-1])
        for cluster, device in setups
    )
    assert (folder / "1/summary.tsv").read_bytes() == (folder / "2/summary.tsv").read_bytes()
    print(f"  one {name} worker {one.seconds:.1f} s, two cpu workers {two.seconds:.1f} s")
    with connect("local:1", "cpu") as runner:
        runner.map("", abs, [0])
        began = time.process_time()
        assert runner.map("", abs, range(-1000, 0)) == list(range(1000, 0, -1))
        print(f"  scheduler and client: {time.process_time() - began:.1f} ms of CPU per task")


def many_tasks(name, folder):
    """Sweeps of 1,000 and 10,000 small module searches on one core. Memory should be the same."""
    cismo("simulate", "--kind", "singles", "--regions", 100, "--length", 200, "-o", folder / "data")
    config = 'input = "data/promoters.fa"\ngenes = "data/genes.txt"\nreport = false\n[modules]\nfolds = 0\n'
    config += 'library = "jaspar:diatoms"\npopulation = 20\ngenerations = 3\nrestarts = 1\n[sweep]\nseed = '
    for n_tasks in (2, 1000, 10_000):  # the first compiles
        (folder / "sweep.toml").write_text(f"{config}{list(range(n_tasks))}")
        where = "--threads", 1, "--device", name, "-o", folder / str(n_tasks)
        finished = cismo("run", folder / "sweep.toml", "--summary-only", *where)
        assert (folder / str(n_tasks) / "summary.tsv").read_text().count("\tdone\t") == n_tasks
        if n_tasks > 2:
            print(f"  {n_tasks:,} tasks: {finished}", flush=True)


BENCHMARKS = [genome, catalog, workers, many_tasks]
