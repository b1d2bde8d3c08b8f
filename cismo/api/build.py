"""`build`: from alignments or sequences to a store."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from cismo.api.inputs import listed
from cismo.api.job import Compute, start
from cismo.cluster.ingest import RegionReader, fasta_reader, ingest, upstream_readers
from cismo.errors import CismoError, examples
from cismo.io.files import PathLike, require_file
from cismo.io.names import add_names
from cismo.io.parts import PART_BASES
from cismo.io.source import make_catalog, make_manifest
from cismo.io.store import Store
from cismo.io.store_writer import staged_store, write_root

log = logging.getLogger(__name__)
BUILD_FILES = {"maf", "fasta", "names"}


def build(
    output: PathLike,
    *,
    maf: PathLike | Sequence[PathLike] | None = None,
    fasta: PathLike | None = None,
    names: PathLike | None = None,
    species: Sequence[str] = (),
    repeats: str = "lowercase",
    chunk_bases: int = PART_BASES,
    recipe: str = "",
    force: bool = False,
    **compute: Unpack[Compute],
) -> Store:
    """Build a store from UCSC upstream MAF files or a FASTA file of promoters, and open it."""
    with start("build", locals(), compute, kernels=False) as job:
        mafs, species = [require_file(path) for path in listed(maf)], listed(species)
        if bool(mafs) == (fasta is not None):
            raise CismoError("Give one kind of input: --maf or --fasta.")
        if repeats not in ("lowercase", "none"):
            raise CismoError(f"--repeats is lowercase or none, not {repeats!r}.")
        if names is not None:
            require_file(names)
        readers: list[RegionReader] = upstream_readers(mafs, species)
        if fasta is not None:
            readers = [fasta_reader(Path(fasta))]
        with staged_store(Path(output), force) as folder:
            packed = ingest(job.runner, folder, readers, chunk_bases)
            if absent := [name for name in species if name not in packed.aligned]:
                raise CismoError(f"The input aligns no species {examples(absent)}; leave --species out to see all.")
            catalog = make_catalog(packed, fasta or examples(mafs))
            if names is not None:
                catalog = add_names(catalog, Path(names))
            write_root(folder, make_manifest(packed, catalog, repeats), catalog, recipe)
            found = examples(packed.aligned, 500) or "none"
            log.info("Built %s: %d regions. Aligned species: %s.", output, len(catalog), found)
            final = Path(output).resolve()
    return Store(final)
