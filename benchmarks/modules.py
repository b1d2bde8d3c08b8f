"""The module search, on one core or one GPU."""

import time

import numpy as np

import cismo
from benchmarks.measure import over_floor, save, timed
from cismo.engine.compare import twins
from cismo.engine.device import get_device
from cismo.engine.dna import Sequences, encode
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.fitness import affinity_space
from cismo.engine.modules.affinity.strengths import Strengths
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.logic import Target, Targets
from cismo.engine.modules.objective import EvolutionSettings, SearchGoal
from cismo.engine.modules.paper.score import PaperScorer, swept
from cismo.engine.modules.population import Population
from cismo.engine.modules.search import Run, evolve
from cismo.engine.scan.scanner import LEVELS
from cismo.io.motifs import read_matrices
from cismo.methods.modules.runs import MOST_MODELS
from cismo.options.modules import ModulesOptions

GENERATIONS = 30


def _index(length, n_matrices, n_promoters=1000):
    """Four sites per kb and matrix, with scores spread evenly."""
    rng = np.random.default_rng(0)
    offsets = np.append(0, rng.poisson(length / 250, n_matrices * n_promoters).cumsum())
    lists = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    centres = (np.sort(lists << 20 | 2 * rng.integers(0, length, offsets[-1])) & 0xFFFFF).astype(np.int32)
    marks = (rng.integers(8, LEVELS, offsets[-1]) << 2 | rng.integers(1, 3, offsets[-1])).astype(np.uint16)
    spans = np.column_stack([offsets[:-1], offsets[1:]]).reshape(n_matrices, n_promoters, 2).astype(np.int32)
    widths, lengths = np.full(n_matrices, 4, np.int32), np.full(n_promoters, length, np.int32)
    return SiteIndex(spans, centres, marks, centres, widths, lengths)


def module_scores(name, folder):
    """The paper's modules of 4 singles and 2 pairs in 200 bp, and the sums for their fitness."""
    device, rng, n_modules = get_device(name), np.random.default_rng(0), 10_000 if name == "gpu" else 1000
    modules = enc.empty_population(n_modules, 1, 6)[:, 0]
    modules[:, 0, enc.WINDOW] = 200
    modules[:, 1:] = rng.integers(
        [0, 0, 1, 1, 1, 1, 1, 20, 3, 3], [100, 100, 800, 800, 101, 4, 10, 50, 4, 4], (n_modules, 6, 10)
    )
    modules[:, 1:5, enc.SECOND] = enc.ABSENT
    for length, n_matrices in ((11_000, 100), (1000, 500)):
        modules[:, 1:, enc.FIRST] = rng.integers(0, n_matrices, (n_modules, 6))
        index, models = _index(length, n_matrices), device.put(modules[:, None])
        scorer = PaperScorer(device, SiteIndex(*map(device.put, index)), 200)
        scored, seconds = timed(lambda: scorer.score(models), device, 2)  # noqa: B023
        scores, first = scored.table, device.get(scored.table[scored.row_of[0, 0]])
        assert first[:99].tolist() == [swept(index, modules[0], p, np.empty((4, 6), np.int32)) for p in range(99)]
        # Each site of 8 lists is tested, and enters and leaves a window: some 6 operations.
        operand_bytes, memory_bytes = 4 * 6 * scores.size * 8 * length / 250, scores.nbytes + 6 * len(index.marks)
        floor = over_floor(device, seconds, operand_bytes, memory_bytes)
        goal = "; goal 1e9" * (name == "gpu" and length == 1000)
        print(f"  {length} bp: {scores.size / seconds:.2e} scores/s, {floor}{goal}")
    targets, search_of = (
        Targets.of(device, [Target.of(np.arange(1000) < 300)], [0.5]),
        device.xp.zeros(n_modules, np.int64),
    )
    sums, seconds = timed(lambda: targets.sums(device, scored, models, search_of), device)
    assert device.get(sums)[0, 4] == (first[:300] >> 5).sum()
    floor = over_floor(device, seconds, 8 * 10 * scores.size, scores.nbytes)
    print(f"  fitness: {scores.size / seconds:.2e} scores/s, {floor}")


def _evolve(name, data, n_runs):
    """Seconds for so many runs, four to each shuffle of the labels but the first; and the share spent waiting."""
    texts = ["".join(record.split("\n")[1:]) for record in (data / "promoters.fa").read_text().split(">")[1:]]
    device, library = get_device(name), read_matrices(data / "library.jaspar")
    sequences, target = Sequences.of(texts), Target.of(np.arange(len(texts)) < 0.3 * len(texts))
    strengths = Strengths(device, library, 0.5)
    space = affinity_space(device, strengths.of(strengths.scan(sequences)), twins(library), sequences.lengths, 50)
    settings = EvolutionSettings.of(ModulesOptions("", library="", generations=GENERATIONS, patience=GENERATIONS))
    orders = (np.random.default_rng(number).permutation(len(texts)) for number in range(1, n_runs // 4))
    searches = [SearchGoal(own, settings) for own in (target, *map(target.reordered, orders))]
    runs = [Run(search, 0, (number, restart)) for number, search in enumerate(searches) for restart in range(4)]
    evolve(space, runs[:1])

    waits, summary = [], Population.summary

    def clocked(population):
        figures, seconds = timed(lambda: summary(population), repeats=0)
        waits.append(seconds)
        return figures

    clock, at_once = time.process_time if name == "cpu" else time.perf_counter, MOST_MODELS[name] // settings.population
    Population.summary, began = clocked, clock()
    outcomes = [outcome for at in range(0, n_runs, at_once) for outcome in evolve(space, runs[at : at + at_once])]
    Population.summary, seconds = summary, clock() - began
    assert outcomes[0].fitness > 10 * max(1, *(outcome.fitness for outcome in outcomes[4:]))
    return seconds, sum(waits) / seconds


def evolution(name, folder):
    """Runs of the default model, of 200 models and 30 generations, with 120 matrices on promoters of 1,000 bp."""
    small = cismo.simulate(folder / "small", kind="singles", regions=1000)
    one_core = _evolve("cpu", small, 24)[0] / 24
    print(f"  24 runs, 1,000 promoters, one core: {24 * one_core:.2f} s")
    if name == "gpu":
        seconds, waiting = _evolve(name, small, 1000)
        print(f"  1,000 runs: {seconds:.2f} s, {1000 * one_core / seconds:.0f} times one core's speed; goal 0.4 s")
        print(f"  the host waited for a generation's end, so the GPU was surely busy, for {waiting:.0%} of that")
        return
    print(f"  240 runs: {_evolve(name, small, 240)[0]:.2f} s")
    large = cismo.simulate(folder / "large", kind="singles", regions=10_000)
    print(f"  24 runs, 10,000 promoters: {_evolve(name, large, 24)[0]:.2f} s")


def reporters(folder, n_regions):
    """A FASTA file of sequences of 110 bp, and a table of values that rise with the sites of three yeast factors."""
    rng = np.random.default_rng(0)
    bases, values = rng.integers(0, 4, (n_regions, 110), dtype=np.uint8), rng.normal(size=n_regions)
    for word in ("TTACCCGG", "GTCACGTGA", "ATGACTCAT"):
        rows = np.flatnonzero(rng.random(n_regions) < 0.3)
        bases[rows[:, None], rng.integers(0, 100, (len(rows), 1)) + np.arange(len(word))] = encode(word)
        values[rows] += 2
    (folder / "values.tsv").write_text("gene\tvalue\n" + "".join(f"g{n}\t{own:.3f}\n" for n, own in enumerate(values)))
    return save(folder / "reporters.fa", Sequences.of(bases)), folder / "values.tsv"


BENCHMARKS = [module_scores, evolution]
