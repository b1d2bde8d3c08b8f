"""The options of the commands that make and show stores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from cismo.errors import CismoError
from cismo.options.declare import Option, Options, Unused
from cismo.options.kinds import DataFrame, Library, PathLike
from cismo.options.shared import (
    LIBRARY,
    OUTPUT,
    Anchoring,
    Compute,
    ForceFileOption,
    ForceOption,
    GeneChoice,
    InputOption,
    MaskOption,
    MasksOption,
    Opening,
    Species,
    species_without_effect,
)
from cismo.options.values import PART_BASES

UPSTREAM = 1000  # bases of a promoter


def _file(help: str, python_help: str = "") -> Option:
    return Option(help, python_help=python_help, is_file=True)


@dataclass(frozen=True)
class BuildOptions(Opening, Compute):
    command = "build"
    has_kernels = False

    output: Annotated[PathLike, replace(OUTPUT, help="The store to make.", metavar="STORE")]
    _: KW_ONLY
    maf: Annotated[
        Sequence[PathLike],
        Option(
            "UCSC upstream MAFs, or chromosome MAFs; plain or compressed.", "FILE...", is_file=True, repeatable=True
        ),
    ] = ()
    fasta: Annotated[
        PathLike | Mapping[str, str] | None, _file("Promoters without an alignment.", "Or a dict of sequences by name.")
    ] = None
    genome: Annotated[PathLike | None, _file("FASTA or 2bit. Beside --maf, it fills what is unaligned.")] = None
    annotation: Annotated[PathLike | None, _file("Genes, as GTF, GFF3, genePred or BED.")] = None
    regions: Annotated[
        PathLike | DataFrame | None,
        _file(
            "BED or narrowPeak intervals to take as they are, in place of promoters.",
            "Or a DataFrame with the columns `chrom`, `start` and `end`, counted as in BED, and perhaps `name`, "
            "`score` and `strand`.",
        ),
    ] = None
    upstream: Annotated[
        int | None,
        Option(
            f"Bases before each transcript's start, or a peak's summit. Without it, promoters get {UPSTREAM}, "
            "and intervals stay as they are."
        ),
    ] = None
    downstream: Annotated[
        int | None,
        Option("Bases after that point. For --fasta or an upstream MAF, how far it already runs into the gene."),
    ] = None
    trim_at_genes: Annotated[bool, Option("End each promoter at the neighbouring gene.")] = False
    chrom_aliases: Annotated[PathLike | None, _file("A table that links the names of each chromosome.")] = None
    reference: Annotated[
        str | None, Option("The annotated species. Without it, the one that leads the blocks.", "NAME")
    ] = None
    repeats: Annotated[
        PathLike,
        Option(
            "What marks repeats; FILE is BED or RepeatMasker's .out.",
            "lowercase|none|FILE",
            is_file=True,
            keywords="lowercase|none",
        ),
    ] = "lowercase"
    chunk_bases: Annotated[int, Option("The bases in a part of the store.", least=1, python_only=True)] = PART_BASES
    force: ForceOption = False

    @property
    def has_repeat_file(self) -> bool:
        return self.declarations()["repeats"].option.names_file(self.repeats)

    @property
    def has_places(self) -> bool:
        return self.annotation is not None or self.regions is not None

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if not self.maf:
            yield Unused("species", "without --maf")
        if not (self.maf and self.has_places):
            yield Unused("reference", "without chromosome MAFs and --annotation or --regions")
        if not (self.has_places or self.genome or self.has_repeat_file):
            yield Unused("chrom_aliases", "without --genome, --annotation, --regions or a file of --repeats")

    def check_together(self) -> None:
        super().check_together()
        has_fasta, has_both_listings = self.fasta is not None, self.annotation is not None and self.regions is not None
        if bool(self.maf or self.genome) == has_fasta or has_both_listings or (has_fasta and self.has_places):
            raise CismoError(
                "Give --fasta alone, or --maf, --genome or both with at most one of --annotation and --regions."
            )
        if not (self.maf or has_fasta or self.has_places):
            raise CismoError("--genome needs --annotation or --regions, to say what to cut out.")


@dataclass(frozen=True)
class LoadOptions(Anchoring, Opening):
    command = "load"

    input: InputOption


@dataclass(frozen=True)
class InfoOptions(Options):
    command = "info"

    store: InputOption
    _: KW_ONLY
    verify: Annotated[bool, Option("Read and check every chunk.")] = False


@dataclass(frozen=True)
class ExportOptions(GeneChoice, Opening):
    command = "export"

    store: InputOption
    output: Annotated[PathLike, replace(OUTPUT, help="The FASTA file to write.", metavar="FILE.fa")]
    _: KW_ONLY
    mask: MaskOption = "none"
    force: ForceFileOption = False

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        yield from species_without_effect(self.mask)


@dataclass(frozen=True)
class BackgroundOptions(Anchoring, Species, Compute):
    command = "background"

    store: InputOption
    masks: MasksOption = ("auto",)
    _: KW_ONLY
    library: Annotated[
        Library | None, replace(LIBRARY, help=f"Also build the table that `enrich` reads. {LIBRARY.help}")
    ] = None
    paper: Annotated[
        bool, Option("Also build the tables of word neighbourhoods that the paper's motif search reads.")
    ] = False

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if not self.library:
            yield Unused("downstream", "without --library")
        yield from species_without_effect(
            *(self.masks if self.library else [m.replace("auto", "repeats") for m in self.masks])
        )
