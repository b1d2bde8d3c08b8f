"""In how many cases of each suite `find`, `motifs` or `enrich` puts the right motif first, and in the top three.

python scripts/suites.py SUITES DATA find|motifs|enrich [SUITE...] [--motifs 3] [--mask auto]

Beside the suites themselves there are sets that are drawn from them: yeast-top-40 and yeast-top-300 from the rankings,
and human-80 from the human targets. A yeast suite whose name is followed by -aligned runs on three aligned species.
"""

import argparse
import logging
import runpy
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import cismo

logging.disable(logging.WARNING)
GENES = ["yeast-targets", "yeast-diluted", "yeast-regulons", "human-promoters", "human-targets", "yeast-ranked"]
PEAKS = ["chipseq", "peaks"]
DRAWN = {"yeast-top-40": "yeast-ranked", "yeast-top-300": "yeast-ranked", "human-80": "human-targets"}
PROMOTERS = {"yeast": "yeast/upstream800_noorf.fa.gz", "human": "human/core250.fa.gz"}
LIBRARIES = {"yeast": "jaspar:fungi", "human": "jaspar:vertebrates"}
SCRATCH = tempfile.TemporaryDirectory()


@cache
def aligned_yeast(data):
    return cismo.build(Path(SCRATCH.name, "aligned"), maf=data / "yeast/upstream1000.maf.gz", repeats="none", threads=1)


def questions(name, suite):
    """The keywords that ask for all the cases of a suite of genes."""
    size = int(name.split("-")[-1]) if name in DRAWN else None
    if (suite / "sets.gmt").exists():
        rng, rows = (
            np.random.default_rng(0),
            (line.split("\t") for line in (suite / "sets.gmt").read_text().splitlines()),
        )
        return {"genes": {case: rng.choice(genes, size, False).tolist() if size else genes for case, _, *genes in rows}}
    table = pd.read_table(suite / "values.tsv.gz", index_col=0)
    if size:
        return {"genes": {case: values.nlargest(size).index.tolist() for case, values in table.items()}}
    return {"expression": table, "each_column": True}


def best_matrices(given, name, suite, known):
    """By case, the frequencies of the first matrices."""
    if name in PEAKS:
        inputs = {path.name.split(".")[0]: path for path in suite.glob("*.fa.gz")}
        results = {case: answer(given, path, "yeast" if "_yeast" in case else "human") for case, path in inputs.items()}
    else:
        organism = name.split("-")[0]
        input = aligned_yeast(given.data) if name.endswith("-aligned") else given.data / PROMOTERS[organism]
        results = answer(given, input, organism, **questions(name.removesuffix("-aligned"), suite)).results
    if given.command == "enrich":
        return {case: [known[motif] for motif in result.enrichment.motif[:3]] for case, result in results.items()}
    found = {case: result.matrices if given.command == "find" else result.found for case, result in results.items()}
    return {case: [matrix.frequencies for matrix in own] for case, own in found.items()}


def answer(given, input, organism, **options):
    options |= {"threads": 1, "device": "cpu", "mask": given.mask, "library": LIBRARIES[organism]}
    if given.command != "enrich":  # one of a ranking's first two motifs is of the low end
        options["n_motifs"] = max(given.motifs, 2 * ("expression" in options))
    if given.command == "motifs":  # names and p-values play no part
        options |= {"library": "jaspar:diatoms", "null_sets": 0}
    return getattr(cismo, given.command)(input, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("command", choices=["find", "motifs", "enrich"])
    parser.add_argument("names", nargs="*", metavar="SUITE")
    parser.add_argument("--motifs", type=int, default=3, help="how many to search for")
    parser.add_argument("--mask", default="auto")
    given = parser.parse_intermixed_args()
    scorer = runpy.run_path(str(given.suites / "score.py"))
    known, totals = scorer["jaspar"]("fungi") | scorer["jaspar"]("vertebrates"), np.zeros(2, int)
    for name in given.names or GENES + PEAKS * (given.command != "enrich"):
        plain, began = name.removesuffix("-aligned"), time.process_time()
        suite = given.suites / DRAWN.get(plain, plain)
        found, expected = best_matrices(given, name, suite, known), scorer["expected_motifs"](suite)
        first, top = scorer["tally"]([scorer["first_hit"](found[case], own) for case, own in expected.items()])
        totals += first, top
        print(f"{name}: {first} / {top} of {len(expected)}, in {time.process_time() - began:.0f} CPU s", flush=True)
    print(f"all: {totals[0]} / {totals[1]}")


if __name__ == "__main__":
    main()
