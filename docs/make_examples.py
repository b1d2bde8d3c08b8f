"""Write small stand-ins for the files that the guides use. All are simulated, with sites of JASPAR's matrices planted.

python docs/make_examples.py FOLDER
"""

import importlib.util
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from cismo.engine.dna import decode
from cismo.io.fasta import write_fasta
from cismo.io.motifs import library_files, read_matrices

N_GENES, SLOT = 600, 2400  # each gene has a stretch of the one chromosome to itself
CHIP_PEAK, OPEN_PEAK, START = 200, 700, 2000  # places within it
GENES = np.array([f"GENE{number + 1}" for number in range(N_GENES)])
SLOTS = SLOT * np.arange(N_GENES)
UP, DOWN = np.arange(50), np.arange(50, 100)
# Only the two factors together mark the genes that go up, and ten more that `predict` can find.
WITH_RELA, WITH_IRF9 = np.r_[UP, 400:460, 590:600], np.r_[UP, 460:520, 590:600]
CELL_TYPES = {"erythroid": "GATA1", "monocyte": "CEBPA", "B": "EBF1"}
ASSAY_EFFECTS = {"HNF4A": 2.0, "CEBPA": 1.0, "GFI1": -1.0}  # of a site, on a reporter's activity

rng = np.random.default_rng(0)
matrices = {matrix.name.upper(): matrix for matrix in read_matrices(*library_files("jaspar:vertebrates"))}


def site(name):
    """A strong site of that factor."""
    weights = matrices[name].frequencies ** 2
    limits = (weights / weights.sum(axis=1)[:, None]).cumsum(axis=1)
    return (rng.random((len(limits), 1)) > limits[:, :3]).sum(axis=1)


def genome():
    """Its bases, which lack CpG as a vertebrate's do, and where the sites of RELA start."""
    bases = rng.choice(4, N_GENES * SLOT, p=[0.27, 0.23, 0.23, 0.27]).astype(np.uint8)
    (cpg,) = np.nonzero((bases[:-1] == 1) & (bases[1:] == 2))
    bases[cpg[rng.random(len(cpg)) < 0.7]] = 3

    def plant(name, starts):
        for start in starts:
            bases[start : start + matrices[name].width] = site(name)
        return starts

    of_rela = plant("RELA", SLOTS[WITH_RELA] + START - rng.integers(60, 200, len(WITH_RELA)))
    plant("IRF9", SLOTS[WITH_IRF9] + START - rng.integers(220, 400, len(WITH_IRF9)))
    plant("NFYA", SLOTS[DOWN] + START - rng.integers(60, 300, len(DOWN)))
    of_sox = plant("SOX2", SLOTS[:400] + CHIP_PEAK + rng.integers(-25, 10, 400))
    plant("POU5F1", of_sox[:150] + matrices["SOX2"].width + 3)
    for kind, name in enumerate(CELL_TYPES.values()):
        own = SLOTS[kind::6]
        plant(name, own + OPEN_PEAK + rng.integers(-60, 60, len(own)))
        plant(name, own[20:60] + START - rng.integers(420, 500, 40))
    return bases, of_rela


def changes(effects, names):
    """As DESeq2 writes them."""
    z = effects / 0.4 + rng.normal(size=len(effects))
    p = 2 * ndtr(-np.abs(z))
    adjusted = np.minimum(p * len(p) / (p.argsort().argsort() + 1), 1)
    return pd.DataFrame({"log2FoldChange": 0.4 * z, "stat": z, "pvalue": p, "padj": adjusted}, names)


def constructs(prefix, number):
    """Short enhancers by name, and the activity that their sites give them."""
    bases, activity = rng.choice(4, (number, 80)).astype(np.uint8), np.zeros(number)
    for slot, (name, effect) in enumerate(ASSAY_EFFECTS.items()):
        for row in np.flatnonzero(rng.random(number) < 0.4):
            start = 25 * slot + rng.integers(10)
            bases[row, start : start + matrices[name].width] = site(name)
            activity[row] += effect
    return {f"{prefix}{row + 1}": decode(own) for row, own in enumerate(bases)}, activity


def write_cells(folder):
    import anndata

    kinds, places = np.arange(300) % len(CELL_TYPES), SLOTS + OPEN_PEAK
    counts = rng.poisson(np.where(np.arange(N_GENES) % 6 == kinds[:, None], 1.2, 0.4))
    cells = pd.DataFrame({"cell_type": np.array(list(CELL_TYPES))[kinds]}, [f"cell{n}" for n in range(len(kinds))])
    peaks = pd.DataFrame(index=[f"chr1:{place - 150}-{place + 150}" for place in places])
    umap = 5 * np.eye(3)[kinds, :2] + rng.normal(size=(len(kinds), 2))
    anndata.AnnData(sparse.csr_matrix(counts), cells, peaks, obsm={"X_umap": umap}).write_h5ad(folder / "atac.h5ad")


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    bases, of_rela = genome()

    def write(name, lines):
        (folder / name).write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))

    def write_sequences(name, sequences):
        with (folder / name).open("w") as file:
            write_fasta(file, sequences.items())

    write_sequences("genome.fa", {"chr1": decode(bases)})
    ids = (f'gene_id "{gene}"; transcript_id "{gene}.1";' for gene in GENES)
    starts = zip(SLOTS + START, ids, strict=True)
    write("genes.gtf", (["chr1", "made", "exon", start + 1, start + 300, ".", "+", ".", own] for start, own in starts))

    effects = 2.0 * np.isin(np.arange(N_GENES), UP) - 2.0 * np.isin(np.arange(N_GENES), DOWN)
    changes(effects, GENES).to_csv(folder / "deseq2.csv")
    write("induced.txt", GENES[UP, None])
    write("sets.gmt", [["induced", "", *GENES[UP]], ["repressed", "", *GENES[DOWN]]])
    markers = [
        changes(np.full(40, 2.0), GENES[kind::6][20:60]).assign(cluster=name) for kind, name in enumerate(CELL_TYPES)
    ]
    seurat = {"log2FoldChange": "avg_log2FC", "pvalue": "p_val", "padj": "p_val_adj"}
    pd.concat(markers).drop(columns="stat").rename(columns=seurat).to_csv(folder / "markers.csv", index_label="gene")

    summits = list(enumerate(SLOTS + CHIP_PEAK))
    write(
        "chip.narrowPeak",
        (["chr1", at - 150, at + 150, f"peak{n}", 0, ".", N_GENES - n, -1, -1, 150] for n, at in summits),
    )
    write_sequences("peaks.fa", {f"peak{n}": decode(bases[at - 150 : at + 150]) for n, at in summits})
    places = {"seqnames": "chr1", "start": SLOTS + CHIP_PEAK - 149, "end": SLOTS + CHIP_PEAK + 150}
    opened = changes(2.0 * (np.arange(N_GENES) < 150), range(N_GENES))
    pd.DataFrame(places | {"Fold": opened["log2FoldChange"], "FDR": opened["padj"]}).to_csv(
        folder / "diffbind.csv", index=False
    )

    calls = np.sort(np.append(of_rela[:5] + 2, SLOTS[200:240] + START - 100))
    lines = [["chr1", at + 1, ".", "ACGT"[bases[at]], "ACGT"[(bases[at] + 3) % 4], ".", "PASS", "."] for at in calls]
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
    write("calls.vcf", [["##fileformat=VCFv4.2"], header, *lines])

    (tested, activity), (designs, _) = constructs("construct", 1000), constructs("design", 5)
    write_sequences("assay.fa", tested)
    write_sequences("designs.fa", designs)
    measured = (activity + rng.normal(0, 0.5, len(activity))).round(2)
    write("activity.tsv", [["name", "activity"], *zip(tested, measured, strict=True)])
    edits = (
        [name, at + 1, base, "C" if base == "A" else "A"] for name in designs for at, base in enumerate(designs[name])
    )
    write("edits.tsv", [["chromosome", "position", "ref", "alt"], *edits])
    if importlib.util.find_spec("anndata"):
        write_cells(folder)
    print(f"Wrote the guides' files into {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
