"""The options of the commands that make and show stores."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from cismo.errors import CismoError
from cismo.options.declare import Option, Options, Unused, no_effect
from cismo.options.kinds import DataFrame, Input, Library, PathLike
from cismo.options.shared import (
    INPUT,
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


def _check_assembly(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", name):
        raise CismoError(f"--assembly takes UCSC's name, such as hg38 or mm39, not {name!r}; give a file as --genome.")


def _check_roles(named: Sequence[str]) -> None:
    if wrong := [
        item
        for item in named
        if not re.fullmatch("(name|strand|score|summit)=.+|(chromosome|start|end)=(?!none$).+", item)
    ]:
        roles = "chromosome, start, end, name, strand, score or summit"
        raise CismoError(f"--region-columns takes {roles}, as in score=7, not {wrong[0]!r}.")


@dataclass(frozen=True, kw_only=True)
class StoreSources(Opening):
    """What a store is made from."""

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
    assembly: Annotated[
        str | None,
        Option("UCSC's name, such as hg38: download that genome and its genes, once.", "NAME", parse=_check_assembly),
    ] = None
    annotation: Annotated[
        PathLike | None, _file("Genes, as GTF, GFF3, genePred or BED. Beside --regions, each gets the nearest.")
    ] = None
    regions: Annotated[
        PathLike | DataFrame | None,
        _file(
            "BED or narrowPeak intervals to take as they are, in place of promoters.",
            "Or a DataFrame with the columns `chrom`, `start` and `end`, counted as in BED, and perhaps `name`, "
            "`score` and `strand`.",
        ),
    ] = None
    region_columns: Annotated[
        Sequence[str],
        Option(
            "Which columns of --regions hold the chromosome, start, end, name, strand, score or summit, as in "
            "score=7,summit=none.",
            "ROLE=COLUMN,...",
            parse=_check_roles,
        ),
    ] = ()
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

    @property
    def has_repeat_file(self) -> bool:
        return self.declarations()["repeats"].option.names_file(self.repeats)

    @property
    def has_places(self) -> bool:
        return self.annotation is not None or self.regions is not None or self.assembly is not None

    @property
    def has_dna(self) -> bool:
        return bool(self.maf or self.genome or self.assembly) or self.fasta is not None

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if self.has_dna and not self.maf:
            yield Unused("species", "without --maf")
        if self.regions is None:
            yield Unused("region_columns", "without --regions")
        if not (self.maf and self.has_places):
            yield Unused("reference", "without chromosome MAFs and --annotation or --regions")
        if not (self.has_places or self.genome or self.has_repeat_file):
            yield Unused("chrom_aliases", "without --genome, --annotation, --regions or a file of --repeats")

    def check_sources(self) -> None:
        if not self.has_dna:
            raise CismoError("Say where the DNA comes from, with --assembly, --genome, --maf or --fasta.")
        if self.fasta is not None and (self.maf or self.genome or self.has_places):
            raise CismoError("Give --fasta alone; to cut regions out of chromosomes, give those as --genome.")
        if self.genome and self.assembly:
            raise CismoError("Give --genome or --assembly, not both.")
        if self.genome and not (self.maf or self.has_places):
            raise CismoError("--genome needs --annotation or --regions, to say what to cut out.")


@dataclass(frozen=True)
class BuildOptions(StoreSources, Compute):
    command = "build"
    has_kernels = False

    output: Annotated[PathLike, replace(OUTPUT, help="The store to make.", metavar="STORE")]
    _: KW_ONLY
    chunk_bases: Annotated[int, Option("The bases in a part of the store.", least=1, python_only=True)] = PART_BASES
    force: ForceOption = False

    def check_together(self) -> None:
        super().check_together()
        self.check_sources()


@dataclass(frozen=True)
class InputOrSources(StoreSources):
    """For a command that builds its input if it gets none. List it first among the bases of that command's options."""

    input: Annotated[Input | None, replace(INPUT, help=f"{INPUT.help} Without it, a store is built and kept.")] = None

    def check_together(self) -> None:
        super().check_together()
        for_building = StoreSources.declarations().keys() - {*Opening.declarations(), *Anchoring.declarations()}
        given = sorted(filter(self.is_set, for_building))
        if self.input is None and not given:
            raise CismoError("Give a store or a FASTA file, or what to make one from, such as --assembly hg38.")
        if self.input is None:
            self.check_sources()
        elif given:
            raise no_effect(given[0], "beside a store or a FASTA file, whose regions are cut already")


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
