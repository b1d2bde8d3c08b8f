"""Every command through the command line and through Python, at a small size and at ten times it."""

import shutil
import time
from contextlib import chdir
from pathlib import Path

import cismo
from benchmarks.cells import make_cells, make_peaks
from benchmarks.measure import cismo as command_line
from benchmarks.measure import promoters, save
from benchmarks.variants import write_vcf

LIBRARY = "jaspar:vertebrates"
SMALL = 200  # regions of 1,000 bp in 8 species, of which a tenth are the set; or cells, with ten times as many peaks
SAVED = (
    "find",
    "motifs",
    "enrich",
    "spacing",
    "scan",
    "modules",
    "predict",
    "catalog",
    "evaluate",
    "variants",
    "activity",
)


def _calls(n_regions, device):
    """By command: its positional arguments and its options. Each may read what an earlier one wrote."""
    of_set = {"genes": "simulate/genes.txt", "library": LIBRARY, "device": device}
    return {
        "simulate": ([], {"output": "simulate", "regions": n_regions, "length": 1000, "planted": n_regions // 10}),
        "build": ([], {"output": "build", "maf": "simulate/upstream.maf.gz"}),
        "info": (["build"], {"verify": True}),
        "export": (["build"], {"output": "export"}),
        "convert": ([LIBRARY], {"output": "convert", "to": "meme"}),
        "find": (["build"], of_set),
        "motifs": (["build"], of_set),
        "enrich": (["build"], of_set),
        "spacing": (["build"], of_set | {"primary": "SRF"}),
        "scan": (["build"], of_set),
        "modules": (["build"], of_set),
        "predict": (["build"], {"model": "modules", "device": device}),
        "catalog": (["build"], {"library": LIBRARY}),
        "evaluate": ([], {"known": "simulate/truth.tsv", "predicted": "motifs", "store": "build"}),
        "background": (["build"], {"library": LIBRARY, "device": device}),
        "variants": (["chromosome.fa"], {"vcf": "alleles.vcf", "library": LIBRARY, "device": device}),
        "activity": ([], {"counts": "cells.h5ad", "genome": "genome.fa", "library": LIBRARY, "device": device}),
        "run": (["sweep.toml"], {"output": "run", "device": device}),
    }


def _flags(options):
    return [
        part for name, value in options.items() for part in ([f"--{name}"] if value is True else [f"--{name}", value])
    ]


def _through_command_line(command, arguments, options):
    saving = ["-o", command] if command in SAVED else []
    return command_line(command, *arguments, *_flags(options), *saving).cpu_seconds


def _through_python(command, arguments, options):
    began = time.process_time()
    result = getattr(cismo, command)(*arguments, **options)
    if command in SAVED:
        result.save(command)
    return time.process_time() - began


def _time_all(route, folder, n_regions, device):
    folder.mkdir()
    with chdir(folder):
        sweep = (
            f'input = "build"\ngenes = "simulate/genes.txt"\n[enrich]\nlibrary = "{LIBRARY}"\n[sweep]\nseed = [1, 2]'
        )
        Path("sweep.toml").write_text(sweep)
        chromosome = promoters(1, 1000 * n_regions, planted="")
        save(Path("chromosome.fa"), chromosome)
        write_vcf(Path("alleles.vcf"), *chromosome.texts(), 10 * n_regions)
        make_cells(Path("cells.h5ad"), make_peaks(Path(), 10 * n_regions, 300), n_regions, 1000)
        seconds = {command: route(command, *call) for command, call in _calls(n_regions, device).items()}
    shutil.rmtree(folder)
    return seconds


def every_command(name, folder):
    """CPU seconds, reports included. Python's are within a process that has imported and loaded everything."""
    _time_all(_through_python, folder / "warm", SMALL // 2, name)
    routes = [(route, size) for route in (_through_command_line, _through_python) for size in (SMALL, 10 * SMALL)]
    columns = [_time_all(route, folder / "timed", size, name) for route, size in routes]
    print(f"  {'':12}{'command':>9}{'x10':>9}{'Python':>9}{'x10':>9}")
    for command in columns[0]:
        print(f"  {command:12}" + "".join(f"{column[command]:9.2f}" for column in columns))


def whole_scan(name, folder):
    """`scan` of 14,462 regions of 250 bp with all of JASPAR, its sites written."""
    for n_regions in (100, 14_462):  # the first compiles
        regions = save(folder / "a.fa", promoters(n_regions, 250, planted=""))
        finished = command_line("scan", regions, "--library", "jaspar", "--device", name, "--force", "-o", folder / "o")
    print(f"  {finished}: {finished.output.splitlines()[0]}")


BENCHMARKS = [every_command, whole_scan]
