"""Whether central enrichment and spacing find what is known, and nothing in DNA that has nothing.

python scripts/validate_peaks.py DATA PEAKS [--sets 20] [--genome FASTA] [CHECK...]

PEAKS is a folder of FASTA files called FACTOR_SOURCE.fa.gz, where SOURCE is `yeast` or a vertebrate's cell.
"""

import argparse
import logging
from functools import cache
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np

import cismo
from cismo.engine.composition.shuffles import shuffled
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences, gather, offsets_of
from cismo.engine.masking import Mask
from cismo.engine.placement.summits import Peaks, centre_p_values
from cismo.engine.relatives import counted_once
from cismo.engine.scan.sites import Core, find_sites
from cismo.io.motifs import library_files, read_matrices
from cismo.io.promoters import Promoters
from cismo.results.spacing import significant_leaders

logging.disable(logging.WARNING)
LEVELS = (0.001, 0.01, 0.05, 0.25, 0.5)
SAMPLED_MATRICES = 200
SHOWN = ["first_name", "second_name", "orientation", "distance", "n_regions", "expected", "q_value", "group"]
NULL_SIZES = [(20_000, 600), (20_000, 100), (5000, 300), (1000, 500)]  # regions and their length
AP1_AND_CEBP = ["TGACTCAT", "ATTGCGCAAT"]
KNOWN_PAIRS = [("SOX2_mouseES", "SOX2", "POU5F1"), ("MCM1_yeast", "MCM1", "FKH2")]


@cache
def load(path):
    source = cismo.load(path)
    return Promoters(source, np.arange(len(source)), Mask("none")).load()


@cache
def library(source):
    return read_matrices(*library_files("jaspar:fungi" if source.endswith("yeast") else "jaspar:vertebrates"))


def rows(sequences):
    return np.split(sequences.codes, sequences.offsets[1:-1])


def named(sequences):
    return {f"peak{number}": text for number, text in enumerate(sequences.texts())}


def peak_sets(folder):
    return {path.name.removesuffix(".fa.gz"): path for path in sorted(folder.glob("*.fa.gz"))}


def some_matrices(source, rng):
    matrices = library(source)
    return [matrices[number] for number in rng.permutation(len(matrices))[:SAMPLED_MATRICES]]


def random_intervals(sequences, rng):
    """100 to 1,000 intervals of 100 to 500 bp."""
    count, length = round(10 ** rng.uniform(2, 3)), int(rng.choice([100, 200, 500]))
    starts, lengths = rng.integers(len(sequences.codes) - length, size=count), np.full(count, length)
    return Sequences(gather(sequences.codes, starts, lengths), offsets_of(lengths))


def windows(sequences, count, length, rng, spared=0):
    """Up to `count` that do not overlap, outside the last `spared` bases of each sequence."""
    edges = pairwise(sequences.offsets)
    starts = np.concatenate([np.arange(start, stop - spared - length + 1, length) for start, stop in edges])
    starts = rng.permutation(starts)[:count]
    return sequences.codes[starts[:, None] + np.arange(length)]


def site_of(matrix, rng):
    frequencies = Core.of(matrix).matrix.frequencies
    return (rng.random((len(frequencies), 1)) > frequencies.cumsum(axis=1)[:, :3]).sum(axis=1)


def plant(bases, first, gap, second, rng):
    pair = np.concatenate([first, rng.integers(4, size=gap), second])
    start = rng.integers(len(bases) - len(pair))
    bases[start : start + len(pair)] = pair if rng.random() < 0.5 else 3 - pair[::-1]


def findings(bases, matrices):
    found = cismo.spacing(named(Sequences.of(bases)), library=matrices, threads=1)
    return significant_leaders(found.tables["spacing"])


def gc_rich_centres(rng):
    """1,000 random sequences of 200 bp, whose GC content rises from 40% to 60% at the centre."""
    is_gc = rng.random((1000, 200)) < 0.4 + 0.2 * np.exp(-(((np.arange(200) - 100) / 40) ** 2) / 2)
    either = rng.integers(2, size=is_gc.shape, dtype=np.uint8)
    return Sequences.of(np.where(is_gc, 1 + either, 3 * either))


def null_sets(given):
    """By kind: sets that share nothing, each with its source."""
    rng, real = np.random.default_rng(given.seed), list(peak_sets(given.peaks).items())
    yeast, human = load(given.data / "yeast/sacCer3.fa.gz"), load(given.data / "human/upstream5000.fa.gz")
    chosen = [real[number] for number in rng.permutation(len(real))[: given.sets]]
    return {
        "shuffled peaks": [(name, Sequences.of(map(rng.permutation, rows(load(path))))) for name, path in chosen],
        "peaks shuffled in pieces": [(name, shuffled(load(path), rng)) for name, path in chosen],
        "yeast intervals": [("yeast", random_intervals(yeast, rng)) for _ in range(given.sets)],
        "human intervals, repeats unmasked": [("human", random_intervals(human, rng)) for _ in range(given.sets)],
        "GC-rich centres": [("human", gc_rich_centres(rng)) for _ in range(given.sets // 4)],
    }


def central_p_values(matrices, sequences):
    sequences, cores = counted_once(sequences, sequences)[0], [Core.of(matrix) for matrix in matrices]
    hits = find_sites(Cpu(1), cores, sequences)
    return centre_p_values(hits, [core.width for core in cores], Peaks(sequences, sequences.lengths // 2))


def describe(p_values):
    p_values = np.concatenate(p_values)
    p_values = p_values[~np.isnan(p_values)]
    shares = ", ".join(f"{(p_values <= level).mean():.2%} at {level}" for level in LEVELS)
    return f"{len(p_values):,} p-values; {shares}"


def centre(given):
    """The central p-values of known matrices."""
    rng = np.random.default_rng(given.seed)
    for kind, sets in null_sets(given).items():
        print(f"  {kind}: {describe([central_p_values(some_matrices(source, rng), own) for source, own in sets])}")
    p_values = []
    for name, path in peak_sets(given.peaks).items():
        if own := [matrix for matrix in library(name) if matrix.name.upper() == name.partition("_")[0]]:
            p_values.append(central_p_values(own[:1], load(path))[0])
    print(f"  the factor's own matrix has p <= 0.01 in {np.less_equal(p_values, 0.01).sum()} of {len(p_values)} sets")


def new_motifs(given):
    """The central p-values of the motifs that a search finds in sets that have none."""
    for kind, sets in null_sets(given).items():
        found = (cismo.motifs(named(own), null_sets=0, library="jaspar:fungi", threads=1) for _, own in sets)
        print(f"  {kind}: {describe([result.motifs.centre_p_value for result in found])}")


def spacing(given):
    """Sets with a significant spacing among all pairs of 200 matrices; then the known pairs."""
    rng = np.random.default_rng(given.seed)
    for kind, sets in null_sets(given).items():
        results = [cismo.spacing(named(own), library=some_matrices(source, rng), threads=1) for source, own in sets]
        print(f"  {kind}: {sum(result.is_significant for result in results)} of {len(results)}")
    for name, factor, partner in KNOWN_PAIRS:
        path, matrices = peak_sets(given.peaks)[name], library(name)
        pair = [matrix for matrix in matrices if matrix.name in (factor, partner)]
        for label, options in (
            ("the two matrices", {"library": pair}),
            (f"{factor} with the library", {"library": matrices, "primary": factor}),
            ("the whole library", {"library": matrices}),
        ):
            found = cismo.spacing(path, threads=1, **options).spacing
            own = found[found.first_name.isin([factor, partner]) & found.second_name.isin([factor, partner])]
            print(f"  {name}, {label}: {own[SHOWN].head(1).to_string(header=False, float_format='{:.3g}'.format)}")


def repeats(given):
    """Sets of ordinary DNA with a significant spacing, among all pairs of 200 matrices. Repeats are not marked."""
    rng = np.random.default_rng(given.seed)
    kinds = [("yeast", given.data / "yeast/sacCer3.fa.gz", 0), ("human", given.data / "human/upstream5000.fa.gz", 1400)]
    for source, path, spared in kinds + [("other", path, 0) for path in given.genome]:
        sizes = islice(cycle(NULL_SIZES), given.sets)
        counts = [len(findings(windows(load(path), *size, rng, spared), some_matrices(source, rng))) for size in sizes]
        print(f"  {path.name}: {np.count_nonzero(counts)} of {len(counts)}, with {sum(counts)} spacings", flush=True)


def planted(given):
    """Pairs of sites drawn from JASPAR's matrices, in 4,000 human windows: one in half, and 20 in 10 to 29 others."""
    rng, human = np.random.default_rng(given.seed), load(given.data / "human/upstream5000.fa.gz")
    n_found = n_further = 0
    for _ in range(given.sets):
        bases, matrices = windows(human, 4000, 200, rng, 1400), some_matrices("human", rng)
        pair_in = np.repeat(np.arange(21), [2000, *range(10, 30)])
        gaps = rng.integers(30, size=21)
        for row, pair in zip(bases, pair_in, strict=False):
            plant(row, site_of(matrices[2 * pair], rng), gaps[pair], site_of(matrices[2 * pair + 1], rng), rng)
        sites = cismo.spacing(named(Sequences.of(bases)), library=matrices, threads=1).sites
        pair_by_region = {f"peak{number}": pair for number, pair in enumerate(pair_in)}
        pairs = [
            own.map(pair_by_region).fillna(-1).mode()[0] for _, own in sites.region.astype(str).groupby(sites.group)
        ]
        n_found += len(set(pairs) - {-1})
        n_further += len(pairs) - len(set(pairs) - {-1})
    print(f"  {n_found} of {21 * given.sets} pairs are found, and {n_further} further spacings")
    bases, (first, second) = rng.integers(4, size=(3000, 100), dtype=np.uint8), rows(Sequences.of(AP1_AND_CEBP))
    for row in bases:
        plant(row, first, 11, second, rng)
    print(f"  one pair of words in 3,000 peaks gives {len(findings(bases, some_matrices('human', rng)))} spacings")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (centre, new_motifs, spacing, repeats, planted)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peaks", type=Path)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(checks))
    parser.add_argument("--sets", type=int, default=20, help="of each kind")
    parser.add_argument("--genome", type=Path, action="append", default=[], help="more DNA for `repeats`")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_intermixed_args()
    for name in given.checks or checks:
        print(f"{name}: {checks[name].__doc__}", flush=True)
        checks[name](given)
