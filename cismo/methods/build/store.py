"""From alignments, genomes or sequences to a store."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cismo.cluster import progress
from cismo.cluster.runner import Runner
from cismo.errors import CismoError, examples
from cismo.io.catalog import Catalog
from cismo.io.fasta import regions_of
from cismo.io.files import PathLike, require_file
from cismo.io.genome.annotation import read_annotation
from cismo.io.genome.assembly import locate_upstream
from cismo.io.genome.chromosomes import Chromosomes, mismatch
from cismo.io.genome.controls import control_windows
from cismo.io.genome.features import Feature
from cismo.io.genome.frames import write_bed
from cismo.io.genome.repeats import Repeats
from cismo.io.genome.sequence import Genome
from cismo.io.genome.species import first_blocks
from cismo.io.genome.transcripts import check_annotated, is_upstream
from cismo.io.genome.trimming import Trimmer
from cismo.io.genome.windows import Extent, interval_windows, promoter_windows
from cismo.io.lookup import relax
from cismo.io.maf import split_source
from cismo.io.names import add_names
from cismo.io.parts import Packed
from cismo.io.source import make_catalog, make_manifest
from cismo.io.store import CONTROLS
from cismo.io.store_writer import staged_store, write_controls, write_root
from cismo.methods.build.extraction import window_readers
from cismo.methods.build.ingest import RegionReader, amended, fasta_reader, ingest, upstream_readers
from cismo.options.kinds import DataFrame
from cismo.options.stores import BuildOptions

log = logging.getLogger(__name__)


def build_store(runner: Runner, options: BuildOptions, recipe: str = "") -> None:
    """`recipe` is kept with the store, for `run` to recognise it by."""
    for path in options.files():
        require_file(path)
    with staged_store(Path(options.output), options.force) as (folder, scratch):
        inputs = _Inputs(options, scratch)
        readers, control_readers = inputs.readers(runner)
        packed = ingest(runner, folder, readers, options.chunk_bases)
        inputs.check_species(packed)
        inputs.check_transcripts(packed)
        catalog = inputs.anchored(make_catalog(packed, inputs.origin))
        inputs.check_places(catalog)
        if options.names is not None:
            catalog = add_names(catalog, Path(options.names))
        manifest = make_manifest(packed, catalog, "file" if inputs.repeats else str(options.repeats).lower())
        if control_readers:
            packed_controls = ingest(runner, folder / CONTROLS, control_readers, options.chunk_bases)
            manifest["controls"] = write_controls(folder, manifest, packed_controls)
        write_root(folder, manifest, catalog, recipe)
    species = examples(packed.aligned, 500) or "none"
    log.info("Built %s: %d regions. Aligned species: %s.", options.output, len(catalog), species)


class _Inputs:
    """The files of a build, read as far as is needed to cut them into tasks."""

    def __init__(self, options: BuildOptions, scratch: Path) -> None:
        self.options, self.scratch, self.mafs = options, scratch, list(map(Path, options.maf))
        self.downstream = options.downstream or 0
        self.extent = Extent(options.upstream, options.downstream, options.trim_at_genes)
        aliases = options.chrom_aliases
        self.chromosomes = Chromosomes.read(Path(aliases)) if aliases else Chromosomes()
        self.listing = options.annotation if options.regions is None else options.regions
        self.features = [] if self.listing is None else _read_features(self.listing, scratch)
        is_upstream_maf = (
            bool(self.mafs) and options.regions is None and is_upstream(self.mafs, self.features, self.chromosomes)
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
        if options.genome:
            with progress.stage("Reading the genome") as update:
                self.genome = Genome.unpack(Path(options.genome), scratch / "genome", self.chromosomes, update)
            self.features = self.genome.on_circles(self.features, self.chromosomes)
        self.repeats = None
        if options.has_repeat_file:
            self.repeats = Repeats.unpack(Path(options.repeats), scratch / "repeats.npy", self.chromosomes)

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
            readers = [fasta_reader(Path(fasta))]
        elif self.is_cut_already:
            readers = self._upstream_readers()
            if self.options.trim_at_genes:
                trimmer = Trimmer(self.features, self.chromosomes, self.downstream)
                readers = [partial(trimmer.read, reader) for reader in readers]
        else:
            readers, control_readers = self._window_readers(runner)
        if self.repeats:
            return amended(readers, self.repeats.mark), amended(control_readers, self.repeats.mark)
        return readers, control_readers

    def _upstream_readers(self) -> list[RegionReader]:
        readers = upstream_readers(self.mafs, self.options.species)
        if not self.features and self.genome is None:
            return readers
        by_name = defaultdict(list)
        for feature in self.features:
            by_name[relax(feature.name)].append(feature)
        locate = partial(locate_upstream, genome=self.genome, chromosomes=self.chromosomes, downstream=self.downstream)
        return amended(readers, partial(locate, features=by_name))

    def _window_readers(self, runner: Runner) -> tuple[list[RegionReader], list[RegionReader]]:
        options = self.options
        if options.regions is not None or not any(feature.strand for feature in self.features):
            windows = interval_windows(self.features, self.extent)
            controls = control_windows(windows, self.genome, self.chromosomes, bool(self.mafs))
        else:
            windows, controls = promoter_windows(self.features, self.extent, self.chromosomes), []
        return window_readers(
            runner,
            windows,
            controls,
            self.mafs,
            self.genome,
            options.reference,
            options.species,
            self.chromosomes,
            self.scratch,
            options.chunk_bases,
        )

    def anchored(self, catalog: Catalog) -> Catalog:
        if not self.is_cut_already:
            return replace(catalog, downstream=self.downstream)
        if self.options.downstream is None:
            return catalog
        catalog.require_room(self.downstream)
        return catalog.anchored("start", self.downstream)

    def check_species(self, packed: Packed) -> None:
        species = tuple(self.options.species)
        leaders = {split_source(block.rows[0].source, species)[0] for block in first_blocks(self.mafs, 9)}
        if absent := [name for name in species if name not in {*packed.aligned, *leaders, self.options.reference}]:
            raise CismoError(f"The input aligns no species {examples(absent)}; leave --species out to see all.")

    def check_transcripts(self, packed: Packed) -> None:
        if self.is_cut_already and self.features:
            check_annotated((region["name"] for region in packed.regions), self.features, self.listing)

    def check_places(self, catalog: Catalog) -> None:
        if self.is_cut_already and self.genome is not None:
            _check_found_in_genome(catalog)
        if self.repeats and self.repeats.places:
            names = np.where(catalog.chromosome == "", catalog.name, catalog.chromosome).tolist()
            if self.repeats.places.keys().isdisjoint(map(self.chromosomes.key, set(names))):
                marked = (name for name, _, _ in self.repeats.places.values())
                raise mismatch(self.options.repeats, marked, "the regions", names)


def _read_features(listing: PathLike | DataFrame, scratch: Path) -> list[Feature]:
    if isinstance(listing, str | Path):
        return read_annotation(Path(listing))
    write_bed(listing, scratch / "DataFrame")
    return read_annotation(scratch / "DataFrame")


def _check_found_in_genome(catalog: Catalog) -> None:
    unplaced = catalog.name[catalog.position < 0]
    if 2 * len(unplaced) > len(catalog):
        raise CismoError(
            f"{len(unplaced)} of {len(catalog)} regions ({examples(unplaced, 3)}) are not in the genome where the "
            "annotation puts them; give --annotation, of the same assembly, and --chrom-aliases if names differ."
        )
    if len(unplaced):
        log.warning(
            "%d regions were not found in the genome and have no coordinates: %s.", len(unplaced), examples(unplaced)
        )
