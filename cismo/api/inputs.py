"""Turning the arguments that the functions share into sources and rows."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cismo.api.job import Job
from cismo.cluster.ingest import read_fasta
from cismo.errors import CismoError
from cismo.io.files import PathLike
from cismo.io.genes import Matched, match_names, read_gene_list
from cismo.io.lookup import Lookup
from cismo.io.names import add_names
from cismo.io.source import MemorySource, Source

log = logging.getLogger(__name__)
Input = PathLike | Source
Genes = PathLike | Iterable[str]
MOST_FASTA_BYTES = 1 << 30


def load(input: Input, *, names: PathLike | None = None, species: Sequence[str] = ()) -> Source:
    """Open a store or read a FASTA file once, to pass to several functions."""
    if isinstance(input, Source):
        source = input
    elif Path(input).is_dir():
        from cismo.io.store import Store

        source = Store(Path(input))
    elif Path(input).is_file() and Path(input).stat().st_size > MOST_FASTA_BYTES:
        raise CismoError(f"{input} is too large to hold in memory; make a store of it with `cismo build`.")
    else:
        source = MemorySource(Path(input), read_fasta(Path(input)))
    if names is not None:
        source = source.with_catalog(add_names(source.catalog, Path(names)))
    return source.with_species(listed(species)) if species else source


def open_source(job: Job, input: Input, names: PathLike | None = None, species: Sequence[str] = ()) -> Source:
    with job.timed("input"):
        source = load(input, names=names and job.read(names), species=species)
        job.read(source)
    return source


def listed(value: Any) -> list[Any]:
    """One value where several are allowed is a list of one."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def find_genes(job: Job, source: Source, genes: Genes | None) -> Matched:
    """The regions that `genes` names: a file, or the names themselves. None stands for all regions."""
    if genes is None:
        return Matched(np.arange(len(source)), len(source), [], [])
    lookup = Lookup(source.catalog)
    if isinstance(genes, str | Path):
        return match_names(read_gene_list(job.read(genes), lookup), source.catalog, lookup, genes)
    return match_names(map(str, genes), source.catalog, lookup, "the gene list")
