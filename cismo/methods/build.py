"""From alignments, genomes or sequences to a store: a task per piece of the input, then the table of regions."""

import logging
import os
import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import structs

from cismo.cluster import progress
from cismo.cluster.runner import Runner
from cismo.errors import CismoError, examples
from cismo.io.cache import recipe_of, user_folder, with_room
from cismo.io.claims import in_turn
from cismo.io.fasta import read_fasta, regions_of
from cismo.io.files import PathLike, require_file
from cismo.io.genome.annotation import read_annotation
from cismo.io.genome.assembly import Assembly
from cismo.io.genome.features import Chromosomes, mismatch
from cismo.io.genome.nearest import with_nearest_genes
from cismo.io.genome.sequence import Genome, Repeats
from cismo.io.genome.slices import Sliced, Slicer, assemble
from cismo.io.genome.species import find_naming, first_blocks
from cismo.io.genome.upstream import Placer, check_annotated, is_upstream
from cismo.io.genome.windows import (
    Extent,
    control_windows,
    interval_windows,
    one_for_each_gene,
    promoter_windows,
)
from cismo.io.maf import MafPiece, split_file, split_source, to_region
from cismo.io.names import add_names
from cismo.io.parts import Packed
from cismo.io.region import Region
from cismo.io.region_table import RegionTable
from cismo.io.source import identity_of, make_manifest, make_region_table
from cismo.io.store import CONTROLS, staged_store, write_controls, write_parts, write_root
from cismo.io.tables import FrameTable
from cismo.methods.job import Job
from cismo.options.kinds import DataFrame
from cismo.options.stores import BuildOptions, StoreSources

log = logging.getLogger(__name__)
RegionReader = Callable[[], Iterator[Region]]
Amendment = Callable[[Iterator[Region]], Iterator[Region]]
KEPT_DAYS = 30  # for which a store that was built on the way stays in the cache unused


def build_store(runner: Runner, options: BuildOptions, recipe: str = "") -> None:
    """`recipe` is kept with the store, for `run` to recognise it by."""
    for path in options.files():
        require_file(path)
    with staged_store(Path(options.output), options.force) as (folder, scratch):
        inputs = _Inputs(options, scratch)
        readers, control_readers = inputs.readers(runner)
        packed = _ingest(runner, folder, readers, options.chunk_bases)
        inputs.check_names(packed)
        regions = inputs.anchored(make_region_table(packed, inputs.origin))
        inputs.check_places(regions)
        if options.regions is not None and inputs.genes:
            regions = with_nearest_genes(regions, inputs.genes, inputs.chromosomes)
        if options.names is not None:
            regions = add_names(regions, Path(options.names))
        manifest = make_manifest(packed, regions, "file" if inputs.repeats else str(options.repeats).lower())
        if control_readers:
            packed_controls = _ingest(runner, folder / CONTROLS, control_readers, options.chunk_bases)
            manifest["controls"] = write_controls(folder, manifest, packed_controls)
        write_root(folder, manifest, regions, recipe)
    species = examples(packed.aligned, 500) or "none"
    log.info("Built %s: %d regions. Aligned species: %s.", options.output, len(regions), species)


def kept_store(job: Job, sources: StoreSources) -> Path:
    """The store of these sources in the user's cache, which the first command that asks for it builds."""
    given = {name: getattr(sources, name) for name in StoreSources.declarations()}
    options = BuildOptions(Path(), **given)
    recipe = options.with_files(partial(_signature, job, options)).settings()
    if isinstance(options.regions, DataFrame):
        recipe["regions"] = recipe["regions"].to_csv()
    store = kept_stores_folder() / f"{identity_of(recipe_of(recipe, __name__))[:16]}.zarr"
    job.once(store, partial(_build_unless_kept, job.runner, replace(options, output=store)))
    return store


def _build_unless_kept(runner: Runner, options: BuildOptions) -> None:
    if not (store := Path(options.output)).exists():
        with in_turn(store.parent, store.name):
            if not store.exists():
                remove_kept_stores(unused_days=KEPT_DAYS)
                with_room(store, partial(build_store, runner, options), is_slow=True)
                return
    log.info("Using %s, which was built earlier from the same files and options.", store)
    with suppress(OSError):
        os.utime(store)


def _signature(job: Job, options: BuildOptions, given: PathLike) -> str:
    """Genomes and alignments are too large to read each time, so they go by their place, size and date."""
    path = require_file(given)
    if given == options.genome or given in options.maf:
        return f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"
    return job.checksum_of(path)


def kept_stores_folder() -> Path:
    return user_folder().absolute() / "built"


def remove_kept_stores(unused_days: int = 0) -> int:
    """Returns the bytes freed."""
    freed = 0
    for store in kept_stores_folder().glob("*.zarr"):
        with suppress(OSError):  # another job removes them too
            if time.time() - store.stat().st_mtime >= unused_days * 86400:
                freed += sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
                shutil.rmtree(store.rename(store.with_name(f"{uuid.uuid4().hex}.zarr")))  # none is seen half removed
    return freed


class _Inputs:
    """The files of a build, read as far as is needed to cut them into tasks."""

    def __init__(self, options: BuildOptions, scratch: Path) -> None:
        self.options, self.scratch, self.mafs = options, scratch, list(map(Path, options.maf))
        self.downstream = options.downstream or 0
        self.extent = Extent(options.upstream, options.downstream, options.trim_at_genes)
        aliases = options.chrom_aliases
        self.chromosomes = Chromosomes.read(Path(aliases)) if aliases else Chromosomes()
        self.listing = options.annotation if options.regions is None else options.regions
        self.features = self.genes = read_annotation(Path(options.annotation)) if options.annotation else []
        if (regions := options.regions) is not None:
            table = Path(regions) if isinstance(regions, PathLike) else FrameTable(regions)
            self.features = read_annotation(table, options.region_columns)
        genome = self._fetch(options.assembly) if options.assembly else options.genome
        is_upstream_maf = (
            bool(self.mafs) and regions is None and is_upstream(self.mafs, self.features, self.chromosomes)
        )
        self.is_cut_already = options.fasta is not None or is_upstream_maf
        if self.is_cut_already and options.upstream is not None:
            raise CismoError(
                "This input is cut into promoters already; leave out --upstream. "
                "If they run into their genes, say how far with --downstream."
            )
        if self.is_cut_already and options.trim_at_genes and not any(feature.strand for feature in self.features):
            raise CismoError("--trim-at-genes needs --maf or --genome, with an --annotation of genes with strands.")
        self.genome = None
        if genome:
            with progress.stage("Reading the genome") as update:
                self.genome = Genome.open(Path(genome), scratch / "genome", self.chromosomes, update)
            self.features, self.chromosomes = self.genome.on_circles(self.features), self.genome.chromosomes
        self.repeats = None
        if options.has_repeat_file:
            self.repeats = Repeats.unpack(Path(options.repeats), scratch / "repeats.npy", self.chromosomes)

    def _fetch(self, name: str) -> Path:
        """The assembly's genome. Its genes stand in for an annotation."""
        assembly = Assembly(name, progress.stage)
        genome = assembly.genome()
        self.genes = self.genes or assembly.genes()
        if not self.features:
            self.features, self.listing = self.genes, f"RefSeq for {name}"
        if not self.features:
            raise CismoError(f"{assembly.address} has no RefSeq genes; give --annotation or --regions.")
        if not self.genes:
            log.warning("%s has no RefSeq genes; --annotation would give each region its nearest.", assembly.address)
        return genome

    @property
    def origin(self) -> str:
        """The file that names the regions, for messages."""
        if self.is_cut_already and self.mafs:
            return examples(self.mafs)
        given = self.listing if self.options.fasta is None else self.options.fasta
        return str(given) if isinstance(given, str | Path) else f"The {type(given).__name__}"

    def readers(self, runner: Runner) -> tuple[list[RegionReader], list[RegionReader]]:
        """Of the regions, and of their control windows."""
        fasta, control_readers = self.options.fasta, list[RegionReader]()
        if isinstance(fasta, Mapping):
            readers: list[RegionReader] = [partial(regions_of, fasta)]
        elif fasta is not None:
            readers = [partial(read_fasta, Path(fasta).absolute(), progress.report)]
        elif self.is_cut_already:
            readers = [partial(_read_upstream, own, self.options.species) for own in self._pieces()]
            if self.features or self.genome:
                placer = Placer(
                    self.features, self.genome, self.chromosomes, self.downstream, self.extent.trim_at_genes
                )
                readers = _amended(readers, placer)
        else:
            readers, control_readers = self._window_readers(runner)
        if self.repeats:
            mark = partial(map, self.repeats.mark)
            return _amended(readers, mark), _amended(control_readers, mark)
        return readers, control_readers

    def _pieces(self) -> list[MafPiece]:
        return [piece for path in self.mafs for piece in split_file(path.absolute())]

    def _window_readers(self, runner: Runner) -> tuple[list[RegionReader], list[RegionReader]]:
        """From one pass over the alignment. A reader has a bucket of windows."""
        options, genome, chromosomes = self.options, self.genome, self.chromosomes
        if options.regions is not None or not any(feature.strand for feature in self.features):
            regions = interval_windows(self.features, self.extent)
            controls = control_windows(regions, genome, chromosomes, bool(self.mafs))
        else:
            regions, controls = promoter_windows(self.features, self.extent, chromosomes), []
            if options.annotation is None:
                regions = one_for_each_gene(regions)
        windows = [*regions, *controls]
        keys = [chromosomes.key(window.chromosome) for window in windows]
        buckets = (np.cumsum([window.end - window.start for window in windows]) // options.chunk_bases).tolist()
        first_control_bucket = buckets[len(regions) - 1] + 1
        buckets[len(regions) :] = [bucket + 1 for bucket in buckets[len(regions) :]]
        # Isoforms with one start share a window.
        numbers: dict[tuple[str, int, int, int], int] = {}
        places = [(key, w.start, w.end, bucket) for key, w, bucket in zip(keys, windows, buckets, strict=True)]
        circumferences = {key: window.circumference for key, window in zip(keys, windows, strict=True)}
        by_chromosome = defaultdict(list)
        for place in dict.fromkeys(places):
            numbers[place] = len(numbers)
            if place[1] < place[2]:
                by_chromosome[place[0]].append((place[1], place[2], numbers[place], place[3]))
            if 0 < (circle := circumferences[place[0]]) < place[2]:  # the part beyond the origin
                by_chromosome[place[0]].append((place[1] - circle, place[2] - circle, numbers[place], place[3]))

        sliced, names = Sliced(), [window.chromosome for window in windows]
        chromosomes.require_distinct(names, "the annotation")
        if self.mafs:
            naming = find_naming(self.mafs, options.reference, options.species, set(keys), chromosomes)
            tables = {key: np.array(sorted(rows)) for key, rows in by_chromosome.items()}
            slicer = Slicer(tables, naming, chromosomes, self.scratch, progress.report)
            for result in runner.map("Reading the alignment", slicer, self._pieces()):
                sliced.extend(result)
            sliced.check_reference(naming, options.reference is not None, chromosomes)
            if sliced.lengths.keys().isdisjoint(keys):
                aligned, fix = (name for name, _ in sliced.lengths.values()), ", or name its species with --reference"
                raise mismatch("the annotation", names, f"{naming.reference} in the alignment", aligned, fix)
            if naming.is_unnamed_pair:
                log.info("The rows have no species names: each block's first is the reference, its second the query.")
            else:
                log.info("The reference is %s.", naming.reference)
            if sliced.ancestors:
                log.info("Inferred ancestors are left out: %s.", examples(sorted(sliced.ancestors)))
        if genome is not None and genome.places.keys().isdisjoint(keys):
            raise mismatch("the annotation", names, "the genome", (name for name, _ in genome.lengths.values()))
        lengths = sliced.lengths if genome is None else genome.lengths

        grouped = defaultdict(list)
        for window, place in zip(windows, places, strict=True):
            name, length = lengths.get(place[0], ("", -1))
            if window.circumference and length not in (-1, window.circumference):
                raise CismoError(
                    f"The circular {name} has {length:,} bases, and {window.circumference:,} in the annotation; "
                    "they must be of the same assembly."
                )
            if length < 0:
                loss = f"features on chromosomes that the {'genome' if genome else 'alignment'} lacks, left out"
            elif window.start >= min(window.end, length):
                loss = "features at or past a chromosome's end, or against another gene, left out"
            elif genome is None and numbers[place] not in sliced.windows:
                loss = "features outside the alignment, left out (--genome would keep them)"
            else:
                clipped = structs.replace(window, chromosome=name, end=min(window.end, length + window.circumference))
                grouped[place[3]].append((numbers[place], place[0], clipped))
                continue
            if place[3] < first_control_bucket:
                sliced.tallies[loss] += 1
        for what, count in (+sliced.tallies).items():
            log.warning("%s: %d.", what.capitalize(), count)
        readers: dict[int, RegionReader] = {
            bucket: partial(assemble, own, sliced.spills[bucket], genome) for bucket, own in grouped.items()
        }
        return (
            [read for bucket, read in readers.items() if bucket < first_control_bucket],
            [read for bucket, read in readers.items() if bucket >= first_control_bucket],
        )

    def anchored(self, regions: RegionTable) -> RegionTable:
        if not self.is_cut_already:
            return replace(regions, downstream=self.downstream)
        if self.options.downstream is None:
            return regions
        regions.require_room(self.downstream)
        return regions.anchored("start", self.downstream)

    def check_names(self, packed: Packed) -> None:
        species = tuple(self.options.species)
        leaders = {split_source(block.rows[0].source, species)[0] for block in first_blocks(self.mafs, 9)}
        if absent := [name for name in species if name not in {*packed.aligned, *leaders, self.options.reference}]:
            raise CismoError(f"The input aligns no species {examples(absent)}; leave --species out to see all.")
        if self.is_cut_already and self.features:
            check_annotated((record.name for record in packed.records), self.features, self.listing)

    def check_places(self, regions: RegionTable) -> None:
        if self.is_cut_already and self.genome is not None:
            _check_found_in_genome(regions)
        if self.repeats and self.repeats.places:
            names = np.where(regions.chromosome == "", regions.name, regions.chromosome).tolist()
            if self.repeats.places.keys().isdisjoint(map(self.chromosomes.key, set(names))):
                marked = (name for name, _, _ in self.repeats.places.values())
                raise mismatch(self.options.repeats, marked, "the regions", names)


def _check_found_in_genome(regions: RegionTable) -> None:
    unplaced = regions.name[regions.position < 0]
    if 2 * len(unplaced) > len(regions):
        raise CismoError(
            f"{len(unplaced)} of {len(regions)} regions ({examples(unplaced, 3)}) are not in the genome where the "
            "annotation puts them; give --annotation, of the same assembly, and --chrom-aliases if names differ."
        )
    if len(unplaced):
        log.warning(
            "%d regions were not found in the genome and have no coordinates: %s.", len(unplaced), examples(unplaced)
        )


def _read_upstream(piece: MafPiece, species: Sequence[str]) -> Iterator[Region]:
    for block in piece.blocks(progress.report):
        yield to_region(block, species, piece.complain)


def _amended(readers: Sequence[RegionReader], amend: Amendment) -> list[RegionReader]:
    return [partial(_amend, read, amend) for read in readers]


def _amend(read: RegionReader, amend: Amendment) -> Iterator[Region]:
    return amend(read())


def _ingest(runner: Runner, folder: Path, readers: Sequence[RegionReader], part_bases: int) -> Packed:
    packed = Packed()
    for piece in runner.map("Building the store", partial(_write_piece, folder, part_bases), list(enumerate(readers))):
        packed.extend(piece)
    return packed


def _write_piece(folder: Path, part_bases: int, piece: tuple[int, RegionReader]) -> Packed:
    number, read = piece
    return write_parts(folder, number, read(), part_bases)
