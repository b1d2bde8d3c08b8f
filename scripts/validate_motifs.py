"""Statistical validation of `cismo motifs`. `suites.py` measures its accuracy.

python scripts/validate_motifs.py TASK SUITES DATA [--sets 200] [--threads N]

tompa         site positions, with the yeast promoters as control for the yeast cases and without
calibration   random gene sets and shuffled rankings
seeds         whether the seed changes the answer
speed         the suite of peaks beside yamtk, in CPU time
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np

import cismo

logging.disable(logging.WARNING)
YEAST_SUITES = ("yeast-targets", "yeast-diluted", "yeast-regulons")
SMALL_SIZES, LARGE_SIZES = (11, 22, 45, 90), (150, 500, 1500)
N_SEEDS = 2


class Validation:
    def __init__(self, given, work):
        self.given, self.work = given, work
        self.common = {"library": "jaspar:diatoms", "threads": given.threads, "device": "cpu"}  # names play no part
        self.yeast = cismo.build(work / "yeast", fasta=given.data / "yeast/upstream800_noorf.fa.gz", repeats="none")
        self.human = cismo.build(work / "human", fasta=given.data / "human/core250.fa.gz")

    def run(self, name, store=None, yeast_control=None, **options):
        """The folder of a suite's results."""
        suite, results, options = self.given.suites / name, Path(tempfile.mkdtemp(dir=self.work)), self.common | options
        store = store or (self.yeast if name.startswith("yeast") else self.human)
        if (suite / "sets.gmt").exists():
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
        n_sets = self.given.sets
        for store in (self.yeast, self.human):
            regions = store.regions
            gc = regions.n_gc / np.maximum(regions.n_acgt, 1)
            self.random_sets(store, "small", regions.name, SMALL_SIZES, n_sets)
            self.random_sets(store, "large", regions.name, LARGE_SIZES, n_sets // 2)
            for label, trait in {"GC-rich": gc, "longest": regions.length}.items():
                if np.ptp(trait):  # the human promoters are all of one length
                    genes = regions.name[trait >= np.quantile(trait, 0.8)]
                    self.random_sets(store, label, genes, (*SMALL_SIZES[1::2], LARGE_SIZES[0]), n_sets // 2)
        genes, rng = self.yeast.regions.name.tolist(), np.random.default_rng(0)
        rankings = (dict(zip(genes, rng.permutation(len(genes)), strict=True)) for _ in range(n_sets // 2))
        p_values = [  # every ten have their own seed, and so their own null sets
            self.best_p_value(self.yeast, expression=values, seed=n // 10) for n, values in enumerate(rankings)
        ]
        tally("yeast, shuffled rankings", p_values)

    def random_sets(self, store, label, genes, sizes, count):
        rng, p_values = np.random.default_rng(list(label.encode())), []
        for number in range(count):
            turn = number % len(sizes)  # each size has its own seed, so that their null sets err independently
            chosen = rng.choice(genes, sizes[turn], replace=False)
            p_values.append(self.best_p_value(store, genes=chosen.tolist(), seed=turn))
        tally(f"{store.path.name}, {label}, sets of {sizes}", p_values)

    def best_p_value(self, store, **options):
        return min(cismo.motifs(store, n_motifs=1, **self.common | options).motifs.p_value, default=1.0)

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
        paths, began = sorted((self.given.suites / "peaks").glob("*.fa.gz")), time.process_time()
        for path in paths:
            cismo.motifs(path, n_motifs=3, threads=1, device="cpu")
        print(f"cismo: {time.process_time() - began:.1f} s of CPU")
        before = os.times()
        for path in paths:
            outputs = "-o", self.work / "yamtk.tsv", "-O", self.work / "yamtk.meme"
            subprocess.run(["yamtk", "me", "-N", "3", "-s", "1", "-i", path, *outputs], check=True)
        after = os.times()
        print(f"yamtk: {after.children_user + after.children_system - sum(before[2:4]):.1f} s of CPU")


def first_significant(results):
    """For each case, the consensus of its best motif if that is significant."""
    loaded = {
        folder.name: cismo.load_result(folder) for folder in results.iterdir() if (folder / "motifs.tsv").exists()
    }
    return {case: [motif.consensus for motif in result.significant] for case, result in loaded.items()}


def tally(label, p_values):
    p = np.array(p_values)
    print(f"{label}: of {len(p)}, p <= 0.05, 0.005 in", (p <= 0.05).sum(), (p <= 0.005).sum(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["tompa", "calibration", "seeds", "speed"])
    parser.add_argument("suites", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CISMO_CACHE_DIR"] = f"{scratch}/cache"  # so that no null sets are there from an earlier run
        getattr(Validation(given, Path(scratch)), given.task)()


if __name__ == "__main__":
    main()
