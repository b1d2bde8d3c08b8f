"""Data with a known answer."""

from pathlib import Path

import numpy as np
from xopen import xopen

from cismo.cluster import progress
from cismo.engine.dna import decode
from cismo.engine.randomness import stream
from cismo.engine.simulate import PlantedSite, plant_pair, plant_singles, simulate_region
from cismo.io.fasta import write_fasta
from cismo.io.maf import format_block
from cismo.io.motifs import WRITERS, library_files, read_matrices
from cismo.io.tsv import named_columns, write_table
from cismo.options.tools import SimulateOptions

Truth = list[tuple[int, PlantedSite]]  # each site with the number of its region
PLANTED = {"singles": ("HNF4A", "NFYA", "CREB1"), "expression": ("HNF4A", "NFYA", "CREB1"), "pair": ("TFAP4", "MEF2A")}
LIBRARY_SIZE = 120


def simulated_files(options: SimulateOptions) -> list[str]:
    if options.kind == "alignment":
        return ["truth.tsv", "genes.txt", _alignment_name(options)]
    expression = ["expression.tsv"] if options.kind == "expression" else []
    return ["truth.tsv", "genes.txt", "promoters.fa", "library.jaspar", *expression]


def write_simulation(folder: Path, options: SimulateOptions) -> None:
    aligned = options.kind == "alignment"
    sites = (
        _write_alignment(folder / _alignment_name(options), options) if aligned else _write_promoters(folder, options)
    )
    names = list(map(_name, range(options.regions)))
    truth = [(s.factor, names[n], s.start, s.end, "-" if s.reverse else "+", s.letters) for n, s in sites]
    write_table(folder / "truth.tsv", named_columns("motif region start end strand sequence", truth))
    (folder / "genes.txt").write_text("".join(f"{name}\n" for name in names[: options.n_planted]))
    if options.kind == "expression":
        noise = options.noise * stream(options.seed, "noise").standard_normal(options.regions)
        effect = np.arange(options.regions) < options.n_planted
        write_table(folder / "expression.tsv", {"gene": names, "expression": effect + noise})


def _alignment_name(options: SimulateOptions) -> str:
    return "upstream.maf.gz" if options.compress else "upstream.maf"


def _name(number: int) -> str:
    return f"SIM{number + 1:06}"


def _write_alignment(path: Path, options: SimulateOptions) -> Truth:
    truth = []
    with xopen(path, "wb", compresslevel=1, threads=0) as file, progress.stage("Simulating") as update:
        file.write(b"##maf version=1 scoring=zero\n# simulated by cismo\n")
        for number in range(options.regions):
            rows, sites = simulate_region(
                options.seed, number, options.length, number < options.n_planted, options.n_species - 1
            )
            file.write(format_block({_name(number): rows.pop("human"), **rows}))
            truth += [(number, site) for site in sites]
            update((number + 1) / options.regions)
    return truth


def _write_promoters(folder: Path, options: SimulateOptions) -> Truth:
    """Also writes a library: the planted matrices among others drawn from JASPAR."""
    rng, jaspar = stream(options.seed, "promoters"), read_matrices(*library_files("jaspar:vertebrates"))
    matrices = [next(matrix for matrix in jaspar if matrix.name == name) for name in PLANTED[options.kind]]
    others = [jaspar[n] for n in rng.permutation(len(jaspar)) if jaspar[n] not in matrices][
        : LIBRARY_SIZE - len(matrices)
    ]
    (folder / "library.jaspar").write_text(WRITERS["jaspar"](sorted(matrices + others, key=lambda matrix: matrix.id)))
    bases = rng.integers(0, 4, (options.regions, options.length), np.uint8)
    plant = plant_pair if options.kind == "pair" else plant_singles
    truth = [
        (number, site)
        for number in range(options.n_planted)
        for site in plant(rng, bases[number], matrices, options.probability)
    ]
    with (folder / "promoters.fa").open("w") as file:
        write_fasta(file, ((_name(number), decode(row)) for number, row in enumerate(bases)))
    return truth
