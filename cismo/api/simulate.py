"""`simulate`: data with a known answer."""

from functools import partial
from pathlib import Path
from typing import Any, Unpack

from xopen import xopen

from cismo.api.job import Compute, start
from cismo.cluster import progress
from cismo.engine.simulate.alignment import simulate_region
from cismo.errors import CismoError
from cismo.io.files import PathLike
from cismo.io.output import columns_of, staged_folder, write_table
from cismo.io.parts import MOST_BASES, MOST_SPECIES
from cismo.io.upstream import format_block

TRUTH_COLUMNS = ("motif", "region", "start", "end", "strand", "sequence")


def simulate(
    output: PathLike,
    *,
    regions: int = 500,
    length: int = 5000,
    planted: int | None = None,
    n_species: int = 8,
    compress: bool = True,
    seed: int = 0,
    force: bool = False,
    **compute: Unpack[Compute],
) -> Path:
    """Write a simulated upstream MAF, the genes that have planted sites, and those sites."""
    with start("simulate", locals(), compute, kernels=False) as job:
        planted = min(22, regions) if planted is None else planted
        if regions < 1 or not 0 <= planted <= regions:
            raise CismoError("--regions must be 1 or more, and --planted at most that.")
        if not 50 <= length <= MOST_BASES or not 2 <= n_species <= MOST_SPECIES:
            raise CismoError(f"--length runs from 50 to {MOST_BASES}, and --n-species from 2 to {MOST_SPECIES}.")
        run = job.record(simulated=True)
        with staged_folder(Path(output), force, run) as folder:
            path = folder / ("upstream.maf.gz" if compress else "upstream.maf")
            truth = _write_alignment(path, regions, partial(_block, seed, length, planted, n_species - 1))
            write_table(folder / "truth.tsv", columns_of(truth, TRUTH_COLUMNS))
            (folder / "genes.txt").write_text("".join(f"{_name(number)}\n" for number in range(planted)))
            run |= job.record()
    return Path(output)


def _name(number: int) -> str:
    return f"SIM{number + 1:06}"


def _block(seed: int, length: int, planted: int, n_others: int, number: int) -> tuple[bytes, list[dict[str, Any]]]:
    rows, sites = simulate_region(seed, number, length, number < planted, n_others)
    truth = [(s.factor, _name(number), s.start, s.end, "+-"[s.reverse], s.letters) for s in sites]
    text = format_block({_name(number): rows.pop("human"), **rows})
    return text, [dict(zip(TRUTH_COLUMNS, site, strict=True)) for site in truth]


def _write_alignment(path: Path, n_regions: int, make_block: Any) -> list[dict[str, Any]]:
    truth = []
    with xopen(path, "wb", compresslevel=1, threads=0) as file, progress.stage("Simulating") as update:
        file.write(b"##maf version=1 scoring=zero\n# simulated by cismo\n")
        for number in range(n_regions):
            text, sites = make_block(number)
            file.write(text)
            truth += sites
            update((number + 1) / n_regions)
    return truth
