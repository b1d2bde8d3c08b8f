"""`activity`. PEER_PYTHON may name a Python that has pychromVAR."""

import os
import subprocess
import sys

import numpy as np

import cismo
from benchmarks import measure
from cismo.engine.dna import decode
from cismo.io.fasta import write_fasta
from cismo.io.resident import resident

LIBRARY = "jaspar:vertebrates"
PEER = """
import sys, time, anndata, pychromvar as pc
from Bio import motifs
data, matrices = anndata.read_h5ad(sys.argv[1]), list(motifs.parse(open(sys.argv[3]), "jaspar"))
pc.add_peak_seq(data, genome_file=sys.argv[2], delimiter="-")
pc.add_gc_bias(data)
pc.get_bg_peaks(data, n_jobs=1)  # compiles
began = time.process_time()
pc.get_bg_peaks(data, n_jobs=1)
pc.match_motif(data, matrices)
matched = time.process_time()
pc.compute_deviations(data, n_jobs=1)
print(time.process_time() - began, time.process_time() - matched)
"""


def make_peaks(folder, n_peaks, length):
    """A genome in which each peak is followed by one base, and the peaks' names."""
    bases = np.random.default_rng(0).integers(4, size=n_peaks * (length + 1), dtype=np.uint8)
    with (folder / "genome.fa").open("w") as file:
        write_fasta(file, [("chr1", decode(bases))])
    return [f"chr1-{start + 1}-{start + 1 + length}" for start in range(0, len(bases), length + 1)]


def make_cells(path, peaks, n_cells, n_reads):
    """In ten groups. Beyond 5,000, the cells repeat."""
    import anndata
    import h5py
    import pandas as pd

    rng, n_distinct = np.random.default_rng(1), min(n_cells, 5000)
    shares = rng.lognormal(0, 1, len(peaks)).cumsum()
    reads = [
        np.unique(shares.searchsorted(rng.random(n_reads) * shares[-1]), return_counts=True) for _ in range(n_distinct)
    ]
    columns, counts = (np.concatenate(own) for own in zip(*reads, strict=True))
    cells = pd.DataFrame({"type": pd.Categorical(np.arange(n_cells) % 10)}, [f"cell{own}" for own in range(n_cells)])
    anndata.AnnData(obs=cells, var=pd.DataFrame(index=peaks)).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        matrix, n_copies = file.create_group("X"), n_cells // n_distinct
        matrix.attrs.update(
            {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (n_cells, len(peaks))}
        )
        matrix["indptr"] = np.append(0, np.tile([len(own) for own, _ in reads], n_copies).cumsum())
        for name, values in ("indices", columns.astype(np.int32)), ("data", counts.astype(np.float32)):
            stored = matrix.create_dataset(name, n_copies * len(values), values.dtype)
            for copy in range(n_copies):
                stored[copy * len(values) : (copy + 1) * len(values)] = values
    return path


def few_cells(device, folder):
    """2,000 cells x 10,000 peaks of 300 bp, with 1,000 reads a cell, on one core beside pychromVAR."""
    counts = make_cells(folder / "cells.h5ad", make_peaks(folder, 10_000, 300), 2000, 1000)
    options = {"counts": counts, "genome": folder / "genome.fa", "library": LIBRARY, "device": device, "threads": 1}
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    measure.cismo("activity", *flags, "-o", folder / "compiled", env={"CISMO_CACHE_DIR": str(folder / "other")})
    print(f"  the whole command, from the genome: {measure.cismo('activity', *flags, '-o', folder / 'out')}")

    def with_table_built():
        resident.clear()
        return cismo.activity(**options)

    found, seconds = measure.timed(with_table_built)
    assert 0.95 < found.matrices["sd_z"].median() < 1.05
    print(f"  from Python, with the table built: {seconds:.2f} s")
    peer = os.environ.get("PEER_PYTHON", sys.executable)
    if measure.has_peer(
        "pychromVAR", not subprocess.run([peer, "-c", "import pychromvar"], capture_output=True).returncode
    ):
        cismo.convert(LIBRARY, to="jaspar", output=folder / "library.jaspar")
        done = measure.run(
            peer, "-c", PEER, counts, folder / "genome.fa", folder / "library.jaspar", env={"OPENBLAS_NUM_THREADS": "1"}
        )
        whole, deviations = map(float, done.output.split()[-2:])
        print(f"  pychromVAR: {whole:.1f} s of CPU without compiling; {deviations:.1f} s for the deviations")


def many_cells(device, folder):
    """10,000 and 100,000 cells x 200,000 peaks of 500 bp, with 5,000 reads a cell. It needs 5 GB of disk."""
    peaks = make_peaks(folder, 200_000, 500)
    flags = "--genome", folder / "genome.fa", "--library", LIBRARY, "--group-by", "type", "--device", device
    for label, n_cells in ("with the store and the table", 10_000), ("again", 10_000), ("", 100_000):
        counts = make_cells(folder / "cells.h5ad", peaks, n_cells, 5000)
        finished = measure.cismo("activity", "--counts", counts, *flags, "-o", folder / "out", "--force")
        found = cismo.load_result(folder / "out")
        assert 0.95 < found.matrices["sd_z"].median() < 1.05
        print(f"  {n_cells:,} cells {label}: {finished}; {found.run['timings']}", flush=True)


BENCHMARKS = [few_cells, many_cells]
