"""Whole commands, imports included."""

import csv
import json
import sys
from functools import partial

import numpy as np

from benchmarks.measure import beside_streme, beside_yamtk, cismo, is_planted, promoters, run, save
from cismo.api.demo import METHIONINE_GENES
from cismo.io.motifs import DATA
from cismo.io.store import open_store


def _check(folder):
    with (folder / "motifs.tsv").open() as file:
        best = next(csv.DictReader(file, delimiter="\t"))["consensus"]
    assert is_planted(best), best


def _stages(finished, folder):
    """Where a command's time went, by its run.json. Each stage includes loading or compiling its kernels."""
    stages = json.loads((folder / "run.json").read_bytes())["timings"]
    inside = stages.pop("total")
    rest = {"other work": inside - sum(stages.values()), "imports, output and exit": finished.seconds - inside}
    return f"{finished} ({', '.join(f'{stage} {seconds:.2f}' for stage, seconds in (stages | rest).items())})"


def _nothing_compiled(folder):
    return {"NUMBA_CACHE_DIR": str(folder / "numba"), "CUPY_CACHE_DIR": str(folder / "cupy")}


def start_up(name, folder):
    """Help, and the demo with nothing compiled."""
    print(f"  cismo --help: {min(cismo('--help').seconds for _ in range(5)):.2f} s")
    for label in ("first run", "warm"):
        env = _nothing_compiled(folder)
        print(f"  demo, {label}: {cismo('demo', '--device', name, '-o', folder / label, env=env)}")
        assert (folder / label / "report.html").exists()


def _search_of_22(name, folder):
    everything = save(folder / "all.fa", promoters(22, 5000), promoters(1000, 5000, 1, ""))
    cismo("build", "--fasta", everything, "-o", folder / "s")
    (folder / "genes").write_text("\n".join(f"g{n}" for n in range(22)))
    return (
        "motifs",
        folder / "s",
        "--genes",
        folder / "genes",
        "--no-report",
        "--device",
        name,
        "--force",
        "-o",
        folder / "o",
    )


def paper(name, folder):
    """`motifs --paper --no-report` on 22 x 5,000 bp of a store, on one core."""
    command = _search_of_22(name, folder)
    search = partial(cismo, *command, "--paper", "--threads", 1, env=_nothing_compiled(folder))
    print(f"  first run {_stages(search(), folder / 'o')}")
    warm, stages = min((one.seconds, _stages(one, folder / "o")) for one in (search() for _ in range(3)))
    _check(folder / "o")
    print(f"  warm {stages}")
    beside_streme(save(folder / "a.fa", promoters(22, 5000)), warm)


def null_sets(name, folder):
    """The default search with 1,000 null sets on that input, unmasked, on all cores."""
    command = *_search_of_22(name, folder), "--mask", "none", "--null-sets"
    cismo(*command, 8)  # compiles
    print(f"  {_stages(cismo(*command, 1000), folder / 'o')}")
    _check(folder / "o")


def _yeast(folder):
    fasta, names = DATA / "yeast-promoters.fa.xz", DATA / "yeast-names.tsv.xz"
    cismo("build", "--fasta", fasta, "--names", names, "-o", folder / "s")
    return folder / "s"


def _peaks(path, n, seed=0):
    """Of 100 bp. Half of them have the motif."""
    return save(path, promoters(n // 2, 100, 2 * seed), promoters(n // 2, 100, 2 * seed + 1, ""))


def default(name, folder):
    """The default `motifs --no-report`, significance included, on all cores."""
    common = "--no-report", "--device", name, "--force", "-o", folder / "o"
    ribosomal = [f"RPS{n}A" for n in (1, 4, 6, 7, 8, 9, 10, 11, 14, 16, 17, 18, 19, 21, 22, 23)]
    (folder / "genes").write_text("\n".join(METHIONINE_GENES.split() + ribosomal))
    store, search = _yeast(folder), partial(cismo, "motifs", env=_nothing_compiled(folder))
    for label, seed in (("first run", 0), ("warm", 1), ("with its null sets kept", 1)):
        finished = search(store, "--genes", folder / "genes", "--seed", seed, *common)
        assert "significant" in finished.output and "No motif" not in finished.output
        print(f"  40 yeast promoters, {label}: {_stages(finished, folder / 'o')}")
    search(_peaks(folder / "few.fa", 100), *common)  # compiles what peaks need
    for seed, n in enumerate((1000, 10_000), 1):
        finished = search(peaks := _peaks(folder / "peaks.fa", n), "--seed", seed, *common)
        print(f"  {n:,} peaks of 100 bp: {_stages(finished, folder / 'o')}")
        _check(folder / "o")
        beside_streme(peaks, finished.seconds, 1)
        beside_yamtk([peaks], finished.cpu_seconds)


def peak_sets(name, folder):
    """Three motifs with p-values for each of 24 sets of 50 to 1,000 peaks, in one process on one core."""
    sizes = np.geomspace(50, 1000, 24).astype(int)
    paths = [_peaks(folder / f"{number}.fa", n, number) for number, n in enumerate(sizes)]
    code = "import sys, cismo\nfor path in sys.argv[2:]:\n"
    code += "    print(cismo.motifs(path, n_motifs=3, threads=1, device=sys.argv[1]).motifs.consensus[0])"
    run(sys.executable, "-c", code, name, paths[0], env={"CISMO_CACHE_DIR": str(folder / "other")})  # compiles
    finished = run(sys.executable, "-c", code, name, *paths)
    assert all(map(is_planted, finished.output.split()))
    print(f"  cismo {finished}")
    beside_yamtk(paths, finished.cpu_seconds)


def random_yeast_sets(folder, n_sets):
    """A store, and a .gmt file of sets of 10 to 200 of its genes."""
    store, rng = _yeast(folder), np.random.default_rng(0)
    genes, sizes = open_store(store).regions.name, rng.permutation(np.geomspace(10, 200, n_sets).astype(int))
    lines = ("\t".join([f"set{number}", "", *rng.choice(genes, n, replace=False)]) for number, n in enumerate(sizes))
    (folder / "sets.gmt").write_text("\n".join(lines))
    return store, folder / "sets.gmt"


def gene_sets(name, folder):
    """A .gmt file of 1,000 random sets of 10 to 200 yeast genes, with p-values, on all cores."""
    store, sets = random_yeast_sets(folder, 1000)
    finished = cismo("motifs", store, "--genes", sets, "--no-report", "--device", name, "-o", folder / "o")
    with (folder / "o" / "summary.tsv").open() as file:
        n_positive = sum(float(row["p_value"]) <= 0.05 for row in csv.DictReader(file, delimiter="\t"))
    assert n_positive < 80
    print(f"  {finished}: {finished.cpu_seconds / 1000:.2f} s of CPU a set; p <= 0.05 in {n_positive}")


def ranking(name, folder):
    """`motifs --expression --no-report` on 5,000 regions of 500 bp, of which 500 have a motif that lifts them."""
    path = save(folder / "a.fa", promoters(500, 500), promoters(4500, 500, 1, ""))
    values = np.random.default_rng(0).normal(size=5000) + (np.arange(5000) < 500)
    (folder / "values.tsv").write_text("gene\tlog2FC\n" + "".join(f"g{n}\t{value}\n" for n, value in enumerate(values)))
    command = "motifs", path, "--expression", folder / "values.tsv", "--no-report", "--device", name, "--force"
    for label in ("alone", "with its null sets kept"):
        print(f"  {label}: {_stages(cismo(*command, '-o', folder / 'o'), folder / 'o')}")
        _check(folder / "o")


BENCHMARKS = [start_up, paper, null_sets, default, peak_sets, gene_sets, ranking]
