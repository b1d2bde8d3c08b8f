"""Statistical validation of `cismo modules`: Kel et al.'s simulations, and real data if its folder is given.

python scripts/validate_modules.py [--paper] [--brief] [--seeds 10] [--data DIR] [--ranked TABLE] [CASE...]

The cases are the simulations, the phases (or one by name), cut-phases, conservation, both-ends, targets, oct4-pair,
oct4, muscle and ranked. The lasso that some are compared with needs scikit-learn. --brief runs each search once
instead of four times, and the phases without the lasso.
"""

import argparse
import logging
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from false_findings import records

import cismo
from cismo.engine.dna import encode
from cismo.io.motifs import library_files, read_matrices

logging.disable(logging.WARNING)
PHASES = ("G1", "S", "S_G2", "G2_M", "M_G1")
YEAST, CUT_AT_GENES = "yeast/promoters_up1000_down100.fa.gz", "yeast/upstream800_noorf.fa.gz"
SIMULATIONS = {
    "singles-0.9": {"kind": "singles", "probability": 0.9},
    "singles-0.6": {"kind": "singles", "probability": 0.6},
    "singles-0.3": {"kind": "singles", "probability": 0.3},
    "noise-0.5": {"kind": "expression", "noise": 0.5},
    "noise-1": {"kind": "expression", "noise": 1.0},
    "noise-2": {"kind": "expression", "noise": 2.0},
    "pair-0.9": {"kind": "pair", "probability": 0.9},
    "shuffled": {"kind": "singles"},
    "long": {"kind": "singles", "probability": 0.6, "regions": 300, "length": 5000},
    "one-matrix": {"kind": "singles", "probability": 0.3},
    "three-modules": {"kind": "singles", "probability": 0.3},
}
# Cases that search among the planted matrices and few others, with the number in all and their options.
SMALL_SEARCHES = {"long": (20, {"folds": 3}), "one-matrix": (1, {}), "three-modules": (8, {"modules": "1..3"})}


def simulation(case, seed, options):
    with tempfile.TemporaryDirectory() as scratch:
        folder = cismo.simulate(scratch, seed=seed, **SIMULATIONS[case])
        planted = set(pd.read_csv(folder / "truth.tsv", sep="\t").motif)
        target = {"genes": folder / "genes.txt", "folds": 0}
        if case.startswith("noise"):
            target = {"expression": folder / "expression.tsv", "split": 0.5, "folds": 0}
        if case == "shuffled":
            target = {
                "genes": [f"SIM{n + 1:06}" for n in np.random.default_rng(seed).permutation(1000)[:300]],
                "restarts": 1,
            }
        library = read_matrices(folder / "library.jaspar")
        if case in SMALL_SEARCHES:
            n_matrices, changes = SMALL_SEARCHES[case]
            library, target = sorted(library, key=lambda m: m.id not in planted)[:n_matrices], target | changes
        result = cismo.modules(folder / "promoters.fa", library=library, seed=seed, **target | options)
    if case == "shuffled":
        small = {f"p_at_most_{level}": result.p_value <= level for level in (0.05, 0.25, 0.5, 0.75)}
        return {"heldout_auc": result.heldout_auc, **small}
    stands_for = {
        f.motif: {f.motif, *re.findall(r"MA[\d.]+", f.family)} & planted
        for f in result.matrices.query("in_model").itertuples()
    }
    all_found = set().union(*stands_for.values()) == planted
    row = {"exactly": all_found and all(stands_for.values()), "all_among_four": all_found and len(stands_for) <= 4}
    # The sites lie anywhere in a region, in no fixed order, and form one module. One matrix has no cluster.
    row |= {"window": result.model.anchors != {"whole"}, "modules": len(result.model.modules)}
    row |= {"pairs": sum(len(module.pairs) for module in result.model.modules)}
    if case == "long":
        row["heldout_auc"] = result.heldout_auc
    if case.startswith("pair"):
        widths = {matrix.id: matrix.width for matrix in result.saved.library}
        pairs = [p for p in result.model.modules[0].pairs if set().union(*map(stands_for.get, p.matrices)) == planted]
        gaps = [np.array(p.distance) - sum(map(widths.get, p.matrices)) / 2 for p in pairs]
        row = {"pair": bool(pairs), "gaps_within_3_of_5..25": any(np.abs(gap - [5, 25]).max() <= 3 for gap in gaps)}
    return row


def affinities(texts, matrices):
    """Shape (texts, matrices): the odds of all windows on their better strand, summed where they exceed e^2."""
    codes, owner = encode("".join(texts)) & 3, np.repeat(np.arange(len(texts)), list(map(len, texts)))
    gc = np.isin(codes, (1, 2)).mean()
    background, columns = np.array([1 - gc, gc, gc, 1 - gc]) / 2, []
    codes = np.append(codes, np.zeros(64, np.uint8)).astype(int)
    words = codes[:-3] << 6 | codes[1:-2] << 4 | codes[2:-1] << 2 | codes[3:]
    for matrix in matrices:
        odds, n, strands = np.log(0.98 * matrix.frequencies / background + 0.02), len(owner) - matrix.width + 1, []
        for table in (odds, odds[::-1, ::-1]):
            fours = np.vstack([table, np.zeros((-matrix.width % 4, 4))]).astype(np.float32).reshape(-1, 4, 4)
            strands.append(sum(sum(np.ix_(*four)).ravel()[words[4 * k :][:n]] for k, four in enumerate(fours)))
        best = np.maximum(*strands)
        (kept,) = np.nonzero((best > 2) & (owner[:n] == owner[-n:]))
        columns.append(np.bincount(owner[kept], np.exp(best[kept]), len(texts)))
    return np.transpose(columns)


class Lasso:
    """A plain baseline: logistic regression with an L1 penalty on the log affinities of all fungal matrices."""

    def __init__(self, fasta):
        texts = records(fasta)
        table = affinities(list(texts.values()), read_matrices(*library_files("jaspar:fungi")))
        self.features = pd.DataFrame(np.log(0.3 + table / (2 * np.mean(list(map(len, texts.values()))))), list(texts))

    def heldout_auc(self, scores):
        """On the sets and folds of a result's scores."""
        from sklearn.linear_model import LogisticRegression
        from sklearn.metrics import roc_auc_score

        x, y, aucs = self.features.loc[scores.region].to_numpy(), (scores.set == "A").to_numpy(), []
        x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)
        for fold in scores.fold.unique():
            test = (scores.fold == fold).to_numpy()
            lasso = LogisticRegression(l1_ratio=1, solver="liblinear", C=0.6 / y.sum() ** 0.5, random_state=0)
            aucs.append(roc_auc_score(y[test], lasso.fit(x[~test], y[~test]).decision_function(x[test])))
        return np.mean(aucs)


def show(case, result):
    names = ", ".join(f"{row.name} {row.recurrence:.2f}" for row in result.matrices.itertuples() if row.in_model)
    print(f"{case}: {result.verdict}\n{result.model}\n{names}", flush=True)


def phase(data, name, options, store=None):
    genes, control = (data / f"yeast/spellman/{file}.txt" for file in (name, "control_600"))
    return cismo.modules(store or data / YEAST, genes, control_genes=control, library="jaspar:fungi", **options)


def phases(data, names, options):
    lasso, rows = Lasso(data / YEAST), {}
    for name in names:
        show(name, result := phase(data, name, options))
        others = result.figures.best_single_heldout_auc, lasso.heldout_auc(result.scores)
        rows[name] = result.heldout_auc, *others, result.baseline_auc, result.added_auc
    table = pd.DataFrame(rows, ["cismo", "best single", "lasso", "length and composition", "added to those"])
    print(table.assign(mean=table.mean(axis=1)).round(3), flush=True)


def phase_aucs(data, options, store=None):
    aucs = [phase(data, name, options, store).heldout_auc for name in PHASES]
    return f"{np.round(aucs, 3)}, mean {np.mean(aucs):.3f}"


def ranked(data, table, n_columns, options):
    """Each column's top 150 genes against 450 others, on promoters of one length and on those cut at genes."""
    values = pd.read_csv(table, sep="\t", index_col=0)
    for fasta in (data / YEAST, data / CUT_AT_GENES):
        lasso, rows = Lasso(fasta), {}
        for number in np.linspace(0, values.shape[1], n_columns, endpoint=False).astype(int):
            column = values.iloc[:, number][values.index.isin(lasso.features.index)]
            order = column.sort_values(ascending=False, kind="stable").index
            others = np.random.default_rng(number).choice(order[150:], 450, replace=False)
            result = cismo.modules(fasta, order[:150], control_genes=others, library="jaspar:fungi", **options)
            rows[column.name] = result.heldout_auc, lasso.heldout_auc(result.scores)
        aucs = pd.DataFrame(rows, ["cismo", "lasso"])
        print(fasta.name, aucs.assign(mean=aucs.mean(axis=1)).round(3).to_string(), sep="\n", flush=True)


def conserved_phases(data, options):
    """The phases on an alignment of three yeasts, with sites weighted by conservation and without."""
    with tempfile.TemporaryDirectory() as folder:
        store = cismo.build(Path(folder) / "store", maf=data / "yeast/upstream1000.maf.gz", threads=options["threads"])
        for mask in ("auto", "repeats"):
            print(f"conservation, --mask {mask}:", phase_aucs(data, options | {"mask": mask}, store), flush=True)


def both_ends(data, options):
    """G1 genes at 2, G2/M genes at -2 and all others at 0, with normal noise of 0.5."""
    genes = pd.Index(list(records(data / YEAST)))
    up, down = (genes.isin((data / f"yeast/spellman/{name}.txt").read_text().split()) for name in ("G1", "G2_M"))
    values = pd.Series(2.0 * up - 2.0 * down + np.random.default_rng(0).normal(0, 0.5, len(genes)), genes)
    return cismo.modules(data / YEAST, expression=values, library="jaspar:fungi", **options)


def targets(data, options):
    """A model of every second G1 gene, on all promoters. It should find the other G1 genes."""
    genes, control = (data / "yeast/spellman/G1.txt").read_text().split(), data / "yeast/spellman/control_600.txt"
    model = cismo.modules(data / YEAST, genes[::2], control_genes=control, library="jaspar:fungi", folds=0, **options)
    prediction = cismo.predict(data / YEAST, model)
    print(f"targets: {prediction.verdict}")
    for level in (0.1, 0.2, 0.5):
        listed = prediction.scores.query(f"fitted != 'set' and q_value <= {level}").gene
        print(f"  q <= {level}: {len(listed)} new genes, of which {listed.isin(genes).sum()} are G1 genes")


def vertebrate_cases(data):
    vertebrates, peaks = read_matrices(*library_files("jaspar:vertebrates")), data / "human/mouse_oct4_peaks.fa.gz"
    two = [matrix for matrix in vertebrates if matrix.id in ("MA1115.2", "MA0143.5")]
    yield "oct4-pair", peaks, {"library": two, "singles": 0, "pairs": 1}
    # Longer POU and SOX matrices hold the composite site under a plain name.
    simple = [
        m for m in vertebrates if "::" not in m.name and not (m.name.upper()[:3] in ("POU", "SOX") and m.width > 10)
    ]
    yield "oct4", peaks, {"library": simple, "mask": "none"}
    muscle = data / "human/muscle_epd600.fa.gz"
    yield "muscle", muscle, {"library": vertebrates}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--paper", action="store_true")
    parser.add_argument("--brief", action="store_true")
    parser.add_argument("--seeds", type=int, default=10, help="of each simulation")
    parser.add_argument("--seed", type=int, default=0, help="of the searches in real data")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--ranked", type=Path, help="a table of yeast genes with a column of values for each factor")
    parser.add_argument("--columns", type=int, default=10, help="of that table, evenly spaced")
    parser.add_argument("--threads", type=int)
    given = parser.parse_intermixed_args()
    data, options = (
        given.data,
        {"paper": given.paper, "threads": given.threads} | ({"restarts": 1} if given.brief else {}),
    )

    def is_wanted(case):
        return case in (given.cases or [case])

    for case in filter(is_wanted, SIMULATIONS):
        rows = pd.DataFrame(simulation(case, seed, options) for seed in range(given.seeds))
        print(case, rows.mean().round(3).to_dict(), flush=True)
    if data is None:
        return
    options["seed"] = given.seed
    if is_wanted("phases") and given.brief:
        print("phases:", phase_aucs(data, options), flush=True)
    elif names := [name for name in PHASES if is_wanted(name) or is_wanted("phases")]:
        phases(data, names, options)
    if is_wanted("cut-phases"):
        print("phases, on promoters that stop at the next gene:", phase_aucs(data, options, data / CUT_AT_GENES))
    if is_wanted("conservation") and not given.paper:
        conserved_phases(data, options)
    if is_wanted("both-ends"):
        show("both-ends", both_ends(data, options))
    if is_wanted("targets"):
        targets(data, options)
    for case, source, inputs in vertebrate_cases(data):
        if is_wanted(case):
            show(case, cismo.modules(source, **inputs | options))
    if given.ranked and is_wanted("ranked"):
        ranked(data, given.ranked, given.columns, options)


if __name__ == "__main__":
    main()
