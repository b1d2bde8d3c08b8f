"""Whole commands, imports included."""

import csv
import json
from functools import partial

from benchmarks.measure import beside_streme, cismo, is_planted, promoters, save
from cismo.api.demo import METHIONINE_GENES
from cismo.io.motifs import DATA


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
    warm, stages = min((run.seconds, _stages(run, folder / "o")) for run in (search() for _ in range(3)))
    _check(folder / "o")
    print(f"  warm {stages}")
    beside_streme(save(folder / "a.fa", promoters(22, 5000)), warm)


def null_sets(name, folder):
    """The default search with 1,000 null sets on that input, unmasked, on all cores."""
    command = *_search_of_22(name, folder), "--mask", "none", "--null-sets"
    cismo(*command, 8)  # compiles
    print(f"  {_stages(cismo(*command, 1000), folder / 'o')}")
    _check(folder / "o")


def default(name, folder):
    """The default `motifs --no-report`, significance included, on all cores."""
    common = "--no-report", "--device", name, "--force", "-o", folder / "o"
    cismo(
        "build", "--fasta", DATA / "yeast-promoters.fa.xz", "--names", DATA / "yeast-names.tsv.xz", "-o", folder / "s"
    )
    (folder / "genes").write_text(
        "\n".join(
            [
                *METHIONINE_GENES.split(),
                *(f"RPS{n}A" for n in (1, 4, 6, 7, 8, 9, 10, 11, 14, 16, 17, 18, 19, 21, 22, 23)),
            ]
        )
    )
    search = partial(cismo, "motifs", env=_nothing_compiled(folder))
    for label in ("first run", "warm"):
        run = search(folder / "s", "--genes", folder / "genes", "--null-sets", 48, *common)
        assert "significant" in run.output and "No motif" not in run.output
        print(f"  40 yeast promoters, all 48 null sets, {label}: {_stages(run, folder / 'o')}")
    search(save(folder / "few.fa", promoters(500, 100)), *common)  # compiles what peaks need
    for n in (1000, 10_000):
        peaks = save(folder / "peaks.fa", promoters(n // 2, 100), promoters(n // 2, 100, 1, ""))
        print(f"  {n:,} peaks of 100 bp: {_stages(run := search(peaks, *common), folder / 'o')}")
        _check(folder / "o")
        beside_streme(peaks, run.seconds, 1)


BENCHMARKS = [start_up, paper, null_sets, default]
