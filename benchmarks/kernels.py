"""The kernels, on one core or one GPU."""

import os
import shutil
from importlib.util import find_spec

import numpy as np

from benchmarks.measure import PLANTED, beside_streme, ceilings, has_peer, over_floor, promoters, run, save, timed
from cismo.engine.device import get_device
from cismo.engine.dna import decode, reverse_complement
from cismo.engine.motifs.contest import best_scores
from cismo.engine.motifs.contrasts import SearchSettings, contrast_of
from cismo.engine.motifs.searches import of_random_dna
from cismo.engine.oligomers.background import neighbourhoods
from cismo.engine.oligomers.search import OligomerSearch, best_oligomers
from cismo.engine.scan.cutoffs import level_at_p
from cismo.engine.scan.scanner import LEVELS, Scanner, losses
from cismo.engine.words import count_words
from cismo.io.motifs import library_files, read_matrices
from cismo.methods.motifs.batches import BATCH_ON_CPU, BATCH_ON_GPU
from cismo.options.values import PAPER_MISMATCHES

BEST = min(PLANTED, reverse_complement(PLANTED))


def _tables(device):
    counts = count_words(promoters(1000, 5000, 99, ""))
    return {OligomerSearch(*pair): neighbourhoods(device, counts, *pair) for pair in PAPER_MISMATCHES.items()}


def _search_all(device, tables, sets):
    *_, widest = [best_oligomers(device, sets, search, table) for search, table in tables.items()]
    assert all(ranking[0].word == BEST for ranking in widest)


def oligomers(name, folder):
    """All four widths on 22 x 5,000 bp, the background built."""
    device = get_device(name)
    tables, small, large = _tables(device), promoters(22, 5000), promoters(220, 5000)
    _, seconds = timed(lambda: _search_all(device, tables, [small]), device)
    _, tenfold = timed(lambda: _search_all(device, tables, [large]), device, 1)
    print(f"  cismo {seconds:.3f} s; ten times the sequences take {tenfold / seconds:.1f} times as long")
    if name == "gpu":
        sets = [promoters(22, 5000, seed) for seed in range(100)]
        print(f"  in a batch: {timed(lambda: _search_all(device, tables, sets), device)[1] * 10:.2f} ms a set")
    path = save(folder / "a.fa", small)
    beside_streme(path, seconds)
    if has_peer("Weeder", shutil.which("weederTFBS.out") and "WEEDER_FREQUENCIES" in os.environ):
        options = "-R", 50, "-O", "HS", "-W", 8, "-e", 2, "-S", "-M", "-T", 20, "-F", os.environ["WEEDER_FREQUENCIES"]
        print(f"  Weeder 1.4, 8/2 alone: {run('weederTFBS.out', '-f', path, *options, cwd=folder)}")


def floors(name, folder):
    """The oligomer kernels, at 12/4 unless stated, against the least that their method must do."""
    device = get_device(name)
    print("  ceilings: {:.3g} bytes/s of arithmetic, {:.3g} bytes/s of memory".format(*ceilings(name)))
    counts, search, cells = count_words(promoters(1000, 5000, 99, "")), OligomerSearch(12, 4), 136 * 4**8
    table, seconds = timed(lambda: neighbourhoods(device, counts, 12, 4), device, 1)
    # Three additions per cell, letter and shell; the shells are written once, and their logarithms.
    print(
        f"  background: {seconds:.2f} s, {over_floor(device, seconds, 4 * cells * 12 * 4 * 3, 4 * 5 * (4**12 + cells))}"
    )
    for method, n, length in (("table", 22, 5000), ("pairs", 40, 500)):
        sets, windows = [promoters(n, length)], 2 * n * length
        (ranking,), seconds = timed(lambda: best_oligomers(device, sets, search, table, method), device)  # noqa: B023
        assert ranking[0].word == BEST
        # Table: 7 operations per 4 cells and letter, and a 16-lane add per window and block. Pairs: 9 of 16 bits.
        work = 4 * (n * cells * 6 * 7 / 4 + 136 * windows * 16) if method == "table" else 2 * 9 * windows**2 / 2
        print(f"  {method}, {n} x {length} bp: {seconds:.3f} s, {over_floor(device, seconds, work, 40 * windows)}")
    if name == "cpu":
        sets, search, visits = [promoters(1000, 100, planted="")], OligomerSearch(10, 2), 2 * 1000 * 91 * 436
        table = neighbourhoods(device, counts, 10, 2)
        found, seconds = timed(lambda: best_oligomers(device, sets, search, table, "neighbours"))
        assert found == best_oligomers(device, sets, search, table, "table") != [[]]
        # Three operations of 32 bits for each window and word within reach.
        print(f"  neighbours, 10/2 on 1000 x 100 bp: {seconds:.3f} s, {over_floor(device, seconds, 12 * visits, 0)}")


def refinement(name, folder):
    """The default search of one batch of null sets of 40 x 500 bp, from one thread."""
    device, n = get_device(name), (BATCH_ON_CPU if name == "cpu" else BATCH_ON_GPU) // (200 * 40 * 500)
    searches = [of_random_dna(promoters(40, 500, seed, ""), None) for seed in range(n)]
    _, seconds = timed(lambda: best_scores(contrast_of(device, SearchSettings(), searches, None)), device)
    print(f"  {n} searches in {seconds:.2f} s: {n / seconds:,.0f} a second")


def linear(name, folder):
    """12/4 on 2,000 and 20,000 sequences of 5,000 bp."""
    device = get_device(name)
    ((search, table),) = list(_tables(device).items())[-1:]
    _search_all(device, {search: table}, [promoters(22, 5000)])  # compiles
    for n in (2000, 20_000):
        sets = [promoters(n, 5000)]
        _, seconds = timed(lambda: _search_all(device, {search: table}, sets), device, 0)  # noqa: B023
        goal = "; goal 1.2 s" * (name == "gpu" and n > 2000)
        print(f"  {n} sequences: {seconds:.2f} s, {seconds / n * 1e3:.2f} ms each{goal}")


def scan(name, folder):
    """1,000 JASPAR matrices over 1 Mb on both strands, at p = 1e-4."""
    device, sequences = get_device(name), promoters(1, 1_000_000)
    matrices = read_matrices(*library_files("jaspar:vertebrates"))[:1000]
    levels = np.minimum([level_at_p(losses(matrix), np.full(4, 0.25), 1e-4) for matrix in matrices], LEVELS)
    hits, seconds = timed(lambda: Scanner(device, matrices, levels).scan(sequences), device)
    steps = sum(-(-matrix.width // 4) for matrix in matrices)  # one byte added per strand and four letters
    floor = over_floor(device, seconds, 2 * steps * 1e6, 1e6 + hits.keys.nbytes)
    print(f"  cismo {1e9 / seconds:.2e} matrix-positions/s, {len(hits.keys):,} hits, {floor}")
    longer = promoters(1, 10_000_000)
    _, tenfold = timed(lambda: Scanner(device, matrices, levels).scan(longer), device, 1)
    print(f"  ten times the sequence takes {tenfold / seconds:.1f} times as long")
    if has_peer("lightmotif", find_spec("lightmotif")):
        import lightmotif

        def count_hits():
            count = 0
            for matrix, level in zip(matrices, levels, strict=True):
                for lost in (losses(matrix), losses(matrix)[::-1, ::-1]):
                    scores = lightmotif.ScoringMatrix(dict(zip("ACGT", (-lost.T).tolist(), strict=True)))
                    count += sum(1 for _ in lightmotif.scan(scores, striped, threshold=level / LEVELS - 1 - 4e-6))
            return count

        striped = lightmotif.stripe(decode(sequences.codes))
        count, theirs = timed(count_hits)
        assert abs(count - len(hits.keys)) < 0.01 * count
        print(f"  lightmotif {1e9 / theirs:.2e}/s, {count:,} hits: cismo is {theirs / seconds:.1f} times as fast")


BENCHMARKS = [oligomers, floors, refinement, linear, scan]
