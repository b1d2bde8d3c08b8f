"""Statistical validation of `cismo motifs`. `suites.py` measures its accuracy.

python scripts/validate_motifs.py TASK SUITES DATA [PART...] [--sets 1000] [--threads N]

tompa         site positions, with the yeast promoters as control for the yeast cases and without
calibration   rankings, tied (rankings), large (sets), small, skewed (sets of GC-rich or long promoters)
seeds         whether the seed changes the answer
speed         peaks, yamtk (on the same), yeast (random sets), human (targets), one-column, six-columns, ctcf
"""

import argparse
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import cismo

logging.disable(logging.WARNING)
YEAST_SUITES = ("yeast-targets", "yeast-diluted", "yeast-regulons")
SMALL_SIZES, LARGE_SIZES = (11, 22, 45, 90), (150, 500, 1500)
N_SEEDS = 2
PER_SEED = 50  # random inputs that share their null sets, and so their luck


class Validation:
    def __init__(self, given, work):
        self.given, self.work = given, work
        self.common = {"library": "jaspar:diatoms", "threads": given.threads, "device": "cpu"}  # names play no part

    @cached_property
    def yeast(self):
        return cismo.build(self.work / "yeast", fasta=self.given.data / "yeast/upstream800_noorf.fa.gz", repeats="none")

    @cached_property
    def human(self):
        return cismo.build(self.work / "human", fasta=self.given.data / "human/core250.fa.gz")

    def chosen(self, parts):
        return [(name, parts[name]) for name in self.given.parts or parts]

    def run(self, name, store=None, yeast_control=None, **options):
        """The folder of a suite's results."""
        suite, results, options = self.given.suites / name, Path(tempfile.mkdtemp(dir=self.work)), self.common | options
        if (suite / "sets.gmt").exists():
            store = store or (self.yeast if name.startswith("yeast") else self.human)
            cismo.batch("motifs", store, suite / "sets.gmt", results, report=False, **options)
        else:
            for path in sorted(suite.glob("*.fa.gz")):
                case = path.name.split(".")[0]
                found = cismo.motifs(path, control=yeast_control if case.startswith("yst") else None, **options)
                found.save(results / case, report=False)
        return results

    def score(self, name, **options):
        results = self.run(name, **options)
        print(name, flush=True)
        subprocess.run([sys.executable, self.given.suites / "score.py", self.given.suites / name, results], check=True)

    def aligned_store(self):
        return cismo.build(self.work / "aligned", maf=self.given.data / "yeast/upstream1000.maf.gz", repeats="none")

    def tompa(self):
        for control in (self.yeast, None):
            self.score("tompa", yeast_control=control, n_motifs=1)

    def calibration(self):
        parts = {
            "rankings": partial(self.rankings, [lambda values: values]),
            # As from rounding, from a few levels, from counts that are mostly zero, and from a list of hits.
            "tied": partial(self.rankings, [lambda x: x.round(1), np.rint, lambda x: x.clip(1), lambda x: x > 2]),
            "large": partial(self.random_sets, LARGE_SIZES),
            "small": partial(self.random_sets, SMALL_SIZES),
            "skewed": partial(self.random_sets, (*SMALL_SIZES[1::2], *LARGE_SIZES[:2]), is_skewed=True),
        }
        for name, draw in self.chosen(parts):
            p_values = []
            for seed in range(-(-self.given.sets // PER_SEED)):
                input, options = draw(seed, np.random.default_rng([seed, *name.encode()]))
                results = cismo.motifs(input, n_motifs=1, seed=seed, **self.common, **options).results
                p_values += [min(result.motifs.p_value, default=1.0) for result in results.values()]
            p = np.array(p_values)
            print(f"{name}: of {len(p)}, p <= 0.05, 0.005 in", (p <= 0.05).sum(), (p <= 0.005).sum(), flush=True)

    def rankings(self, ties, seed, rng):
        """Of 1,000 yeast genes, and for every fifth seed of all."""
        genes = rng.permutation(self.yeast.regions.name)[: 1000 if seed % 5 else None]
        values = ties[seed % len(ties)](rng.normal(size=(len(genes), PER_SEED)))
        return self.yeast, {"expression": pd.DataFrame(1.0 * values, genes).add_prefix("r"), "each_column": True}

    def random_sets(self, sizes, seed, rng, is_skewed=False):
        store = (self.yeast, self.human)[seed % 2]
        regions = store.regions
        trait = regions.n_gc / np.maximum(regions.n_acgt, 1) if seed % 4 else regions.length
        genes = regions.name[trait >= np.quantile(trait, 0.8 * is_skewed)]
        return store, {
            "genes": {f"s{n}": rng.choice(genes, rng.choice(sizes), False).tolist() for n in range(PER_SEED)}
        }

    def seeds(self):
        store, genes = self.aligned_store(), self.given.data / "yeast/spellman/G2_M.txt"
        for seed in range(10):
            found = cismo.motifs(
                store, genes, seed=seed, n_motifs=2, **self.common | {"library": "jaspar:fungi"}
            ).motifs
            significant = found.loc[found.p_value <= 0.05, ["consensus", "p_value", "best_match"]]
            print(f"G2/M, seed {seed}:", *significant.itertuples(index=False, name=None), flush=True)
        for name in (*YEAST_SUITES, "human-promoters", "chipseq", "peaks"):
            answers = [first_significant(self.run(name, n_motifs=1, seed=seed)) for seed in range(N_SEEDS)]
            same = [first[case] == second[case] for first, second in combinations(answers, 2) for case in first]
            print(f"{name}: the same in {sum(same)} of {len(same)} pairs of seeds", flush=True)

    def speed(self):
        """Each part begins with an empty cache. Stores are built and kernels loaded before the clock starts."""
        suites, rng = self.given.suites, np.random.default_rng(0)
        search = partial(cismo.motifs, threads=self.given.threads or 1, device="cpu")
        in_yeast, peaks = partial(search, self.yeast, library="jaspar:fungi"), sorted(suites.glob("peaks/*.fa.gz"))
        sets = [rng.choice(self.yeast.regions.name, rng.integers(10, 81), False) for _ in range(self.given.sets)]
        table = pd.read_table(suites / "yeast-ranked/values.tsv.gz", index_col=0)
        yamtk = ["yamtk", "me", "-N", "3", "-s", "1", "-o", self.work / "yamtk.tsv", "-O", self.work / "yamtk.meme"]
        parts = {
            "peaks": lambda: [search(path, n_motifs=3) for path in peaks],
            "yamtk": lambda: [subprocess.run([*yamtk, "-i", path], check=True) for path in peaks],
            "yeast": partial(in_yeast, {f"s{number}": genes.tolist() for number, genes in enumerate(sets)}),
            "human": partial(search, self.human, suites / "human-targets/sets.gmt"),
            "one-column": partial(in_yeast, expression=table.iloc[:, :1], each_column=True),
            "six-columns": partial(in_yeast, expression=table.iloc[:, :6], each_column=True),
            "ctcf": partial(search, self.given.data / "human/ctcf_peaks.fa.gz"),
        }
        search(suites / "chipseq/CTCF_GM12878.fa.gz", null_sets=8, seed=99)
        in_yeast({"small": sets[0].tolist(), "large": table.index[:100].tolist()}, null_sets=8, seed=99)
        for name, work in self.chosen(parts):
            for folder in self.work.glob("**/cache"):
                shutil.rmtree(folder)
            before = os.times()
            work()
            *cpu, wall = np.subtract(os.times(), before)
            print(f"{name}: {wall:.2f} s, {sum(cpu):.2f} s of CPU", flush=True)


def first_significant(results):
    """For each case, the consensus of its best motif if that is significant."""
    loaded = {
        folder.name: cismo.load_result(folder) for folder in results.iterdir() if (folder / "motifs.tsv").exists()
    }
    return {case: [motif.consensus for motif in result.significant] for case, result in loaded.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["tompa", "calibration", "seeds", "speed"])
    parser.add_argument("suites", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--sets", type=int, default=1000)
    parser.add_argument("--threads", type=int)
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CISMO_CACHE_DIR"] = f"{scratch}/cache"  # so that no null sets are there from an earlier run
        getattr(Validation(given, Path(scratch)), given.task)()


if __name__ == "__main__":
    main()
