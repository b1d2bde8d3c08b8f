"""Opening what the options name: stores, FASTA files and libraries."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from cismo.cluster import progress
from cismo.engine.matrix import Matrix
from cismo.engine.scan.scanner import MOST_MATRICES, check_library
from cismo.errors import CismoError
from cismo.io.fasta import read_fasta, regions_of, too_large
from cismo.io.files import PathLike, require_file
from cismo.io.genome.whole import WholeGenome, is_genome
from cismo.io.motifs import EmptySearchError, LibraryName, distinct, read_matrices
from cismo.io.names import add_names
from cismo.io.region import AnchorKind
from cismo.io.region_table import RegionTable
from cismo.io.resident import resident
from cismo.io.source import MemorySource, Source
from cismo.methods.job import Job
from cismo.options.declare import listed, no_effect
from cismo.options.kinds import Input, Library
from cismo.options.shared import Anchoring, SetOptions
from cismo.options.stores import InputOrSources, StoreSources
from cismo.options.variants import VariantsOptions

log = logging.getLogger(__name__)
MOST_FASTA_BYTES = 1 << 30
Asked = TypeVar("Asked", bound=SetOptions)


def open_source(
    job: Job, input: Input, names: PathLike | None = None, species: Sequence[str] = (), downstream: int | None = None
) -> Source:
    with job.timed("input"):
        source = _open(job, input)
        job.note_source(source)
        if downstream is not None:
            if not isinstance(source, MemorySource):
                raise CismoError(
                    f"{source.path} is a store, which knows where its genes start; leave out --downstream here, "
                    "and give it to `cismo build`."
                )
            if source.regions.downstream not in (0, downstream):
                raise CismoError(
                    f"The headers of {source.path} say that it runs {source.regions.downstream} bp into its genes, "
                    f"not {downstream}; leave out --downstream."
                )
            source.regions.require_room(downstream)
            source = _anchored(source, "start", downstream)
        if names is not None:
            source = _with_names(job, source, require_file(names))
        return source.with_species(species) if species else source


def open_input_of(job: Job, options: SetOptions | InputOrSources) -> Source:
    if isinstance(options, InputOrSources) and options.input is None:
        from cismo.methods.build import kept_store

        with job.timed("build"):
            sources = repr([getattr(options, name) for name in StoreSources.declarations()])
            store = job.once(
                ("store", sources, id(options.regions), id(options.fasta)), partial(kept_store, job, options)
            )
        return open_source(job, store)
    if isinstance(options, VariantsOptions) and (genome := _open_genome(job, options)):
        return open_source(job, genome, options.names, options.species)
    assert options.input is not None
    downstream = options.downstream if isinstance(options, Anchoring) else None
    return open_source(job, options.input, options.names, options.species, downstream)


def _open_genome(job: Job, options: VariantsOptions) -> WholeGenome | None:
    """If the input's records are chromosomes, which are too long to hold in memory."""
    if not isinstance(options.input, str | Path) or (path := Path(options.input)).is_dir() or not is_genome(path):
        return None
    if options.downstream is not None:
        raise no_effect("downstream", "on a whole genome")
    with job.timed("input"), progress.stage("Reading the genome") as update:
        return job.once(("genome", path), lambda: WholeGenome(path, job.checksum_of(path), update))


def with_input_built(job: Job, options: Asked) -> Asked:
    """With the store in place of what it is made from, so that the steps and sets that follow only open it."""
    if not isinstance(options, InputOrSources) or options.input is not None:
        return options
    return replace(options, input=open_input_of(job, options).path, **dict.fromkeys(StoreSources.declarations()))


def open_control(job: Job, control: Input, regions: RegionTable) -> Source:
    """Sequences that do not say how they were cut are taken to be cut like the `regions`."""
    source = open_source(job, control)
    if isinstance(source, MemorySource) and not source.regions.downstream:
        return _anchored(source, regions.anchor_kind, regions.downstream)
    return source


def _anchored(source: MemorySource, kind: AnchorKind, downstream: int) -> MemorySource:
    if (kind, downstream) == (source.regions.anchor_kind, source.regions.downstream):
        return source
    # The source is kept too, so that its id is not used again.
    return resident.sources.get((id(source), kind, downstream), lambda: (source, source.anchored(kind, downstream)))[1]


def _open(job: Job, input: Any) -> Source:
    if isinstance(input, Source):
        return input
    if isinstance(input, Mapping):
        return MemorySource(Path("<sequences>"), regions_of(input))
    if Path(input).is_dir():
        from cismo.io.store import open_store

        return open_store(Path(input))
    path = require_file(input)
    if path.stat().st_size > MOST_FASTA_BYTES:
        raise too_large(path)
    regions = read_fasta(path, progress.report, MOST_FASTA_BYTES)
    return resident.fasta_files.get((path, job.checksum_of(path)), partial(MemorySource, path, regions))


def _with_names(job: Job, source: Source, names: Path) -> Source:
    def read() -> tuple[object, Any]:
        return source.regions, add_names(source.regions, names)  # the first keeps its id from being used again

    _, regions = resident.sources.get((id(source.regions), job.checksum_of(names)), read)
    return source.with_regions(regions)


def open_library(job: Job, library: Library, most: int = MOST_MATRICES) -> list[Matrix]:
    """The matrices of files, bundled libraries and results. A search that found none may be among them."""
    found: list[Matrix] = []
    empty_searches = []
    for item in listed(library):
        if isinstance(item, str | Path):
            name, matrices = LibraryName.parse(item), []
            for path in map(require_file, name.files):
                try:
                    matrices += resident.libraries.get((path, job.checksum_of(path)), partial(read_matrices, path))
                except EmptySearchError as error:
                    empty_searches.append(error)
            found += name.pick(matrices)
        else:
            found += [item] if isinstance(item, Matrix) else item.as_library()
    for empty in empty_searches:
        if not found:
            raise empty
        log.warning("%s The rest of the library is used.", empty)
    if not found:
        raise CismoError("The library is empty; give a motif file, or a bundled name such as jaspar:vertebrates.")
    check_library(matrices := distinct(found), most)
    return matrices
