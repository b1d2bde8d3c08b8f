"""Whether `activity` finds what marks blood cells, and nothing where there is nothing.

python scripts/validate_activity.py SUITES DATA [--seeds 3] [CHECK...]
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import cismo

logging.disable(logging.WARNING)
LIBRARY = "jaspar:vertebrates"
N_SHUFFLES = 40


def simulated_cells(given, seed):
    """The suite's module, its peaks, cells of ten types, and cells that are all alike."""
    sys.path.insert(0, str(given.suites))
    import cells

    folder = Path(given.work, str(seed))
    if not folder.exists():
        cells.make(folder, seed=seed)
    return cells, folder / "peaks.fa", *(anndata.read_h5ad(folder / f"{name}.h5ad") for name in ("cells", "null"))


def real_rna(given):
    counts = pd.read_table(given.data / "cells/pbmc3k_counts.tsv.gz", index_col=0).T
    cells = pd.read_table(given.data / "cells/pbmc3k_cells.tsv.gz", index_col=0).loc[counts.index]
    data = anndata.AnnData(sparse.csr_matrix(counts.to_numpy()), cells, pd.DataFrame(index=counts.columns))
    return cismo.load(given.data / "human/core250.fa.gz"), data


def describe_null(z, depths):
    by_depth = ", ".join(f"{own.std().median():.2f}" for _, own in z.groupby(pd.qcut(depths, 3), observed=True))
    with_depth = z.corrwith(pd.Series(np.log(depths), z.index)).abs().median()
    return f"sd of z {z.std().median():.3f} (by rising depth {by_depth}); median |r| with depth {with_depth:.3f}"


def peaks(given):
    """Cells simulated from bulk ATAC profiles."""
    for seed in range(given.seeds):
        suite, fasta, cells, null = simulated_cells(given, seed)
        found = cismo.activity(fasta, counts=cells, library=LIBRARY, group_by="type")
        figures = suite.figures(cells.obs, found.to_anndata().to_df())
        print(f"  seed {seed}:", "; ".join(f"{name} {value:.3f}" for name, value in list(figures.items())[:2]))
        z = cismo.activity(fasta, counts=null, library=LIBRARY).to_anndata().to_df()
        bias = suite.figures(null.obs, z)["median |r| with GC bias"]
        print(f"    all alike: {describe_null(z, np.asarray(null.X.sum(axis=1)).ravel())}, with GC bias {bias:.3f}")
    print(f"  {found.verdict}")


def rna(given):
    """Real RNA of blood cells; then counts with each gene's mean and scatter, in cells that are all alike."""
    promoters, data = real_rna(given)
    groups = cismo.activity(promoters, counts=data, library=LIBRARY, group_by="label").groups
    leading = groups.drop_duplicates(["group", "family"]).groupby("group").head(3)
    print(leading.to_string(index=False, float_format="{:.3g}".format))
    rng, counts = np.random.default_rng(0), data.X.toarray()
    means = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    scatter = np.clip((((counts - means) ** 2 - means).sum(axis=0) + 1) / ((means**2).sum(axis=0) + 1), 0.01, 100)
    data.X = sparse.csr_matrix(rng.poisson(means * rng.gamma(1 / scatter, scatter, means.shape)))
    z = cismo.activity(promoters, counts=data, library=LIBRARY).to_anndata().to_df()
    print(f"  all alike: {describe_null(z, np.asarray(data.X.sum(axis=1)).ravel())}")


def shuffled(given):
    """Runs with a finding, when the cells' groups are shuffled, and when the features' names are."""
    rng, (_, fasta, cells, _) = np.random.default_rng(0), simulated_cells(given, 0)
    for kind, (regions, data), column in ("peaks", (fasta, cells), "type"), ("RNA", real_rna(given), "label"):
        counts = []
        for what in ("groups", "features"):
            own, n_found = data.copy(), 0
            for _ in range(N_SHUFFLES):
                if what == "groups":
                    own.obs[column] = rng.permutation(own.obs[column])
                else:
                    own.var_names = rng.permutation(own.var_names)
                n_found += cismo.activity(regions, counts=own, library=LIBRARY, group_by=column).is_significant
            counts.append(f"{what} {n_found} of {N_SHUFFLES}")
        print(f"  {kind}: {'; '.join(counts)}", flush=True)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (peaks, rna, shuffled)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(checks))
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as given.work:
        for name in given.checks or checks:
            print(f"{name}: {checks[name].__doc__}", flush=True)
            checks[name](given)
