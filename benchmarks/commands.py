"""Whole commands, imports included."""

import csv

from benchmarks.measure import PLANTED, cismo, promoters, save, streme
from cismo.api.demo import METHIONINE_GENES
from cismo.engine.dna import reverse_complement
from cismo.io.motifs import DATA


def _check(folder, word=PLANTED):
    with (folder / "motifs.tsv").open() as file:
        best = next(csv.DictReader(file, delimiter="\t"))["consensus"]
    assert word[2:-2] in f"{best} {reverse_complement(best)}", best


def start_up(name, folder):
    """Help, and the demo with nothing compiled."""
    print(f"  cismo --help: {min(cismo('--help').seconds for _ in range(5)):.2f} s")
    for label in ("first run", "warm"):
        env = {"NUMBA_CACHE_DIR": str(folder / "numba"), "CUPY_CACHE_DIR": str(folder / "cupy")}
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
    env = {"NUMBA_CACHE_DIR": str(folder / "numba")}
    first, *warm = (cismo(*command, "--paper", "--threads", 1, env=env) for _ in range(4))
    best = min(warm, key=lambda finished: finished.seconds)
    _check(folder / "o")
    print(f"  first run {first}; warm {best}")
    if peer := streme(save(folder / "a.fa", promoters(22, 5000))):
        print(f"  STREME {peer}: {peer.seconds / best.seconds:.1f} times cismo's time")


def null_sets(name, folder):
    """The default search with 1,000 null sets on that input, unmasked, on all cores."""
    command = *_search_of_22(name, folder), "--mask", "none", "--null-sets"
    cismo(*command, 8)  # compiles
    print(f"  {cismo(*command, 1000)}")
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
    _, warm = (cismo("motifs", folder / "s", "--genes", folder / "genes", "--null-sets", 48, *common) for _ in range(2))
    assert "significant" in warm.output and "No motif" not in warm.output
    print(f"  40 yeast promoters, all 48 null sets: {warm}")
    for n in (1000, 10_000):
        peaks = save(folder / "peaks.fa", promoters(n // 2, 100), promoters(n // 2, 100, 1, ""))
        print(f"  {n:,} peaks of 100 bp: {cismo('motifs', peaks, *common)}; STREME {streme(peaks) or 'not found'}")
        _check(folder / "o")


BENCHMARKS = [start_up, paper, null_sets, default]
