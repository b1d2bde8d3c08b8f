"""How well `cismo catalog` finds planted and known motifs, and how often it finds some where there are none.

python scripts/validate_catalog.py [planted] [null] [yeast] [library] [apes] [--data DATA --suites SUITES]
"""

import argparse
import gzip
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from suites import questions

import cismo
from cismo.engine.compare import RELATIVES, TWINS, align
from cismo.engine.dna import encode
from cismo.engine.matrix import Matrix
from cismo.engine.simulate import FACTORS
from cismo.io.motifs import read_matrices

SAME, BEST = 0.75, 60  # the similarity that counts as a find, among so many motifs
APES = next(Path("/usr/share/doc/maffilter/examples/Gorilla").glob("*.maf.gz"), None)
QUICK = {"library": "jaspar:diatoms", "threads": 1}  # names play no part


def built(store, **options):
    return store if store.exists() else cismo.build(store, threads=1, **options)


def simulated(folder, **options):
    store = folder / f"simulated-{options['seed']}.zarr"
    if not store.exists():
        built(store, maf=cismo.simulate(folder / "data", compress=False, force=True, **options) / "upstream.maf")
    return cismo.catalog(store, **QUICK)


def planted(given, folder):
    """Three factors in 150 of 1,000 regions of 1,000 bp."""
    factors = [Matrix(name, "", np.eye(4)[encode(letters)]) for name, letters in FACTORS.items()]
    for seed, n_species in enumerate((3, 8, 8, 8, 30, 100)):
        found = simulated(folder, regions=1000, length=1000, planted=150, n_species=n_species, seed=seed).found
        alike = align(found[:3], factors).similarity.max(axis=0) if found else np.zeros(3)
        print(f"  {n_species} species: {sum(alike >= SAME)} of 3 come first ({alike.round(2)}), of {len(found)} motifs")


def null(given, folder):
    """1,000 regions of 2,000 bp in 3, 8 or 16 species, with conserved stretches, repeats and CpG islands."""
    sizes = {"regions": 1000, "length": 2000, "planted": 0}
    runs = [simulated(folder, n_species=(3, 8, 16)[n % 3], seed=100 + n, **sizes) for n in range(given.runs)]
    print(f"  {sum(run.is_significant for run in runs)} of {len(runs)} runs report a motif")


@cache
def yeast_catalog(data, folder):
    inputs = {"maf": data / "yeast/upstream1000.maf.gz", "annotation": data / "yeast/genes.bed"}
    return cismo.catalog(built(folder / "yeast.zarr", trim_at_genes=True, repeats="none", **inputs), **QUICK)


def is_plain_run(matrix):
    """Whether no column prefers C or G."""
    return bool((matrix.frequencies[:, 1:3].sum(axis=1) < 0.5).all())


def yeast(given, folder):
    """Well-known factors among the best motifs of the trimmed yeast alignment."""
    found, expected = yeast_catalog(given.data, folder).found, read_matrices(given.suites / "catalog/expected.meme")
    best = found[:BEST]
    alike = align(best, expected).similarity.max(axis=0)
    missed = [f"{matrix.id} ({own:.2f})" for matrix, own in zip(expected, alike, strict=True) if own < SAME]
    print(f"  {len(found)} motifs hold {len(expected) - len(missed)} of {len(expected)} factors; missed:", *missed)
    to_better = np.tril(align(best, best).similarity, -1).max(axis=1)
    print("  A/T runs:", *(matrix.id for matrix in best if is_plain_run(matrix)))
    for least in (SAME, TWINS):
        print(f"  like a better motif at {least}:", *(best[number].id for number in np.flatnonzero(to_better >= least)))


def library(given, folder):
    """The cases in which `enrich` puts the right motif first, with the catalog as its library."""
    store = built(folder / "promoters.zarr", fasta=given.data / "yeast/upstream800_noorf.fa.gz", repeats="none")
    matrices, totals = {matrix.id: matrix for matrix in yeast_catalog(given.data, folder).found}, np.zeros(2, int)
    for suite in ("yeast-targets", "yeast-diluted", "yeast-regulons", "yeast-ranked"):
        expected, cases = read_matrices(given.suites / suite / "expected.meme"), questions(suite, given.suites / suite)
        z = cismo.enrich(store, library=list(matrices.values()), summary_only=True, threads=1, **cases).activity
        n_right, names = 0, z.columns[3:]
        for case in names:
            right = [matrix for matrix in expected if matrix.id.split("/")[0] == case]
            n_right += align([matrices[z["motif"][z[case].idxmax()]]], right).similarity.max() >= RELATIVES
        totals += n_right, len(names)
        print(f"  {suite}: {n_right} of {len(names)}", flush=True)
    print(f"  all: {totals[0]} of {totals[1]}")


def apes(given, folder):
    """Chromosome 22 of four apes, in pieces of 2 kb. They are too close to show selection, so any motif is suspect."""
    store = folder / "apes.zarr"
    if not store.exists():
        with gzip.open(given.apes, "rt") as maf, (folder / "pieces.bed").open("w") as bed:
            for first, size in (map(int, line.split()[2:4]) for line in maf if line.startswith("s Hsap.22")):
                starts = range(first, first + size - 200, 2000)
                bed.writelines(f"22\t{start}\t{min(start + 2000, first + size)}\n" for start in starts)
        built(store, maf=given.apes, regions=folder / "pieces.bed", reference="Hsap")
    print(f"  {len(cismo.catalog(store, n_motifs=10, **QUICK).found)} motifs, of at most 10")


def main():
    checks = {check.__name__: check for check in (planted, null, yeast, library, apes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=", ".join(checks))
    parser.add_argument("--data", type=Path, help="the folder of real data, for yeast and library")
    parser.add_argument("--suites", type=Path, help="the folder of suites, for yeast and library")
    parser.add_argument("--apes", type=Path, default=APES, help="the alignment in Debian's maffilter-examples")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--stores", type=Path, help="a folder that keeps the stores from run to run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in given.checks or list(checks)[: 4 if given.data else 2]:
            print(f"{name}: {checks[name].__doc__}", flush=True)
            checks[name](given, given.stores or Path(folder))


if __name__ == "__main__":
    main()
