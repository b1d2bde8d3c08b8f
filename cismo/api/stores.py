"""`build`, `load`, `info`, `export`, `background` and `clear_cache`: making a store, and what follows from it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xopen import xopen

from cismo.api.public import public
from cismo.cluster import progress
from cismo.engine.masking import Mask
from cismo.engine.oligomers.search import OligomerSearch
from cismo.engine.words import counts_at, masking_percentage
from cismo.io.cache import Cache, all_kept, clear_all, with_room
from cismo.io.fasta import header_of, write_fasta
from cismo.io.output import staged_file
from cismo.io.region import Anchor
from cismo.io.source import Source
from cismo.io.store import Store
from cismo.methods.backgrounds import Background, build_tables, word_counts
from cismo.methods.build import build_store, remove_kept_stores
from cismo.methods.enrich.scores import Tables
from cismo.methods.job import Job, start
from cismo.options.analyses import TableOptions
from cismo.options.stores import BackgroundOptions, BuildOptions, ExportOptions, InfoOptions, LoadOptions
from cismo.options.tools import ClearCacheOptions
from cismo.options.values import PAPER_MISMATCHES, PART_BASES
from cismo.questions.genes import find_chosen_genes, masked
from cismo.questions.inputs import open_library, open_source


@public(BuildOptions)
def build(options: BuildOptions) -> Store:
    """Build a store and open it.

    Give an upstream `maf` or a `fasta` of promoters; or chromosome MAFs, a `genome` or both, with an `annotation` of
    genes, with `regions`, or with both. An `assembly` stands for UCSC's genome and its genes.

    Examples
    --------
    >>> data = cismo.simulate("sim", regions=30, length=200, n_species=4)
    >>> len(cismo.build("sim.zarr", maf=data / "upstream.maf.gz"))
    30
    """
    final = Path(options.output).resolve()
    with start(options) as job:
        with_room(final, lambda: build_store(job.runner, options), is_slow=True)
    return Store(final)


@public(LoadOptions)
def load(options: LoadOptions) -> Source:
    """Open a store or read a FASTA file once, to pass to several functions.

    Examples
    --------
    >>> len(cismo.load({"first": "ACGTTGCA", "second": "TTGACGTC"}))
    2
    """
    with start(options) as job:
        return open_source(job, options.input, options.names, options.species, options.downstream)


@public(InfoOptions)
def info(options: InfoOptions) -> dict[str, Any]:
    """What a store holds.

    Examples
    --------
    >>> store = cismo.build("tiny.zarr", fasta={"first": "ACGTTGCA", "second": "TTGACGTC"})
    >>> cismo.info(store)["bases"]
    16
    """
    with start(options) as job:
        source = open_source(job, options.store)
    regions, controls = source.regions, source.control_windows()
    if options.verify:
        for store in (source, controls):
            if isinstance(store, Store):
                _verify(Store(store.folder))  # opened anew, since what is in memory says nothing of the files
    return {
        "regions": len(source),
        "genes": len(set(regions.gene.tolist())),
        "bases": int(regions.length.sum()),
        "shortest": int(regions.length.min()),
        "longest": int(regions.length.max()),
        **regions.span,
        "gc": round(float(regions.n_gc.sum() / max(1, regions.n_acgt.sum())), 4),
        "species": source.species,
        "repeats": source.manifest["repeats"],
        "coordinates": bool((regions.position >= 0).any()),
        "control_windows": 0 if controls is None else len(controls),
        "cache_bytes": sum(cache.size() for cache in _caches_of(source)),
        "identity": source.identity,
    }


def _caches_of(source: Source) -> list[Cache]:
    return [Cache(own) for own in (source, source.control_windows()) if own is not None]


@public(ClearCacheOptions)
def clear_cache(options: ClearCacheOptions) -> int:
    """Remove what analyses have kept to save time. It is computed again when needed. Returns the bytes freed.

    Examples
    --------
    >>> store = cismo.build("tiny.zarr", fasta={"first": "ACGTTGCA", "second": "TTGACGTC"})
    >>> _ = cismo.background(store)
    >>> cismo.info(store)["cache_bytes"] == cismo.clear_cache(store) > 0
    True
    """
    if options.store is None:
        return remove_kept_stores() + clear_all()
    with start(options) as job:
        return sum(cache.clear() for cache in _caches_of(open_source(job, options.store)))


def _verify(store: Store) -> None:
    with progress.stage("Checking the store") as update:
        for number, part in enumerate(store.manifest["parts"]):
            for name in part["digests"]:
                store.read_from_disk(number, name)
            update((number + 1) / store.n_parts)


@public(ExportOptions)
def export(options: ExportOptions) -> Path:
    """Write regions as FASTA: upper case, N where masked, without gaps, in the gene's orientation. Returns the file.

    Examples
    --------
    >>> store = cismo.build("tiny.zarr", fasta={"first": "ACGTtgcaAC"})
    >>> cismo.export(store, "masked.fa", mask="repeats").read_text().split()
    ['>first', 'ACGTNNNNAC']
    """
    with start(options) as job:
        source = open_source(job, options.store, options.names, options.species)
        promoters = masked(source, find_chosen_genes(job, source, options).rows, options.mask)
        table, batches, is_plain = source.regions, promoters.batches(PART_BASES), source.regions.has_usual_anchors

        def records(update: progress.Update) -> Iterator[tuple[str, str]]:
            for done, batch in enumerate(batches, 1):
                for row, text in zip(batch.rows, batch.load().texts(), strict=True):
                    anchor = Anchor(table.anchor_kind, table.length[row] - table.anchor[row])
                    yield header_of(table.name[row], table.gene[row], None if is_plain else anchor), text
                update(done / len(batches))

        def write() -> None:
            with (
                progress.stage("Exporting") as update,
                staged_file(Path(options.output), options.force, map(Path, job.inputs)) as path,
                xopen(path, "wt", threads=0) as file,
            ):
                write_fasta(file, records(update))

        with_room(Path(options.output), write)
    return Path(options.output)


@public(BackgroundOptions)
def background(options: BackgroundOptions) -> list[dict[str, Any]]:
    """Build what analyses of a store share, ahead of its first use: word counts, and the table of a `library`.

    Returns what each mask keeps, and raises if the cache has no room for all that was built.

    Examples
    --------
    >>> store = cismo.build("tiny.zarr", fasta={"first": "ACGTTGCAACgtgtgtgtgt"})
    >>> cismo.background(store, ["none", "repeats"])[1]["sixmers_kept"]
    5
    """
    with start(options) as job:
        return count_backgrounds(job, options)


@all_kept()
def count_backgrounds(job: Job, options: BackgroundOptions) -> list[dict[str, Any]]:
    source = open_source(job, options.store, species=options.species, downstream=options.downstream)
    masks = [Mask.parse(mask, len(source.species)) for mask in options.masks]
    unmasked, *tables = word_counts(job.runner, source, [Mask("none"), *masks])
    if options.library:
        matrices = open_library(job, options.library)
        for mask in options.masks:
            Tables(job.runner, TableOptions(mask=mask), matrices).of_source(source).build()
    if options.paper:
        build_tables(
            job.runner, Background(source, unmasked), [OligomerSearch(*pair) for pair in PAPER_MISMATCHES.items()]
        )
    return [
        {
            "mask": str(mask),
            "sixmers_kept": int(counts_at(counts, 6).sum()),
            "masking_percentage": masking_percentage(counts, unmasked),
        }
        for mask, counts in zip(masks, tables, strict=True)
    ]
