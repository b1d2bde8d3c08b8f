"""Options that several commands have."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from cismo.errors import CismoError
from cismo.options.declare import Option, Options, Unused, no_effect
from cismo.options.kinds import DataFrame, Expression, Genes, GeneSets, Input, Library, PathLike
from cismo.options.values import is_gmt, parse_cutoff, parse_mask, parse_mask_or_auto

INPUT = Option(
    "A store or a FASTA file.",
    python_help="Or what `build` or `load` returned, or a dict of sequences by name.",
    is_file=True,
    is_argument=True,
)
_GENES = Option(
    "The genes, one per line or as a table; or intervals. Without it, all regions.",
    python_help="Or the names themselves, or a DataFrame.",
    is_file=True,
)
_MASKS = "none, repeats, strict:T or window:T[:SIZE:THRESHOLD]; T counts species, or is a share such as 50%."
MASK = Option(f"Which bases to leave out: {_MASKS}", "MASK", parse=parse_mask)
DEVICE = Option("auto takes a GPU if there is one and the work repays its start.", changes_result=False)
DeviceName = Literal["auto", "cpu", "gpu"]
OUTPUT = Option("Folder for the results.", "DIR", is_file=True, changes_result=False)

InputOption = Annotated[Input, INPUT]
GeneListOption = Annotated[Genes | None, _GENES]
GeneSetsOption = Annotated[
    GeneSets | Genes | None,
    replace(
        _GENES,
        help="The genes, one per line, as a table, or as a .gmt of many sets; or intervals. Without it, all regions.",
        python_help=f"{_GENES.python_help} With many sets, the result is a `Batch`.",
    ),
]
MaskOption = Annotated[str, MASK]
_MASK_OR_AUTO = Option(
    f"auto, which masks repeats and weighs sites by conservation; or {_MASKS}", "MASK", parse=parse_mask_or_auto
)
MaskOrAutoOption = Annotated[str, _MASK_OR_AUTO]
MasksOption = Annotated[
    Sequence[str], replace(_MASK_OR_AUTO, help=f"{_MASK_OR_AUTO.help} May be repeated.", repeatable=True, flag="mask")
]
LIBRARY = Option(
    "A motif file, or jaspar:vertebrates, jaspar:fungi and so on; add :SOX2,POU5F1 to pick matrices. May be repeated.",
    "LIB",
    python_help="Or a result of `motifs` or `catalog`, or a list of any of these.",
    is_file=True,
    keywords=r"jaspar(:.*)?",
    repeatable=True,
)
LibraryOption = Annotated[Library, LIBRARY]
CUTOFF = Option(
    "minFN, minSUM, minFP, a similarity such as 0.9, or a p-value such as p=1e-4.", "RULE", parse=parse_cutoff
)
CORE_CUTOFF = Option("The least core similarity of a site.", least=0, most=1)
ExpressionOption = Annotated[
    Expression | None,
    Option(
        "A table of genes or intervals with values, or a file of peaks with scores, in place of a set.",
        python_help="Or a DataFrame, or a dict or Series of values by gene.",
        is_file=True,
    ),
]
StrandOption = Annotated[Literal["both", "forward"], Option("The strands to search.")]
TreatAsOption = Annotated[
    Literal["auto", "peaks", "promoters"],
    Option(
        "Positions count from a peak's summit, and from a promoter's gene start. auto goes by the store or the names."
    ),
]
ForceOption = Annotated[bool, Option("Replace earlier output.", changes_result=False)]
ForceFileOption = Annotated[
    bool, Option("Replace that file, whoever wrote it. An input is never replaced.", changes_result=False)
]
ReportOption = Annotated[bool, Option("Write report.html and its figures, beside the tables.", changes_result=False)]


@dataclass(frozen=True, kw_only=True)
class Saving(Options):
    """How a command saves the result that its function returns."""

    output: Annotated[PathLike, OUTPUT]
    force: ForceOption = False
    report: ReportOption = True


@dataclass(frozen=True, kw_only=True)
class Compute(Options):
    """Where to compute."""

    has_kernels: ClassVar[bool] = True

    device: Annotated[DeviceName, DEVICE] = "auto"
    threads: Annotated[int | None, Option("CPU threads. Without it, all cores.", least=1, changes_result=False)] = None
    cluster: Annotated[
        object,
        Option(
            "Process workers, a running scheduler, or a queue.",
            "local:N|ADDRESS|FILE.toml",
            python_help="Or a dask Client, which is left running.",
            changes_result=False,
        ),
    ] = None
    dashboard: Annotated[
        int | None,
        Option("Serve dask's dashboard on this loopback port.", "PORT", least=0, most=65535, changes_result=False),
    ] = None

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if self.cluster is not None:
            yield Unused("threads", "with --cluster, whose workers have one thread each; leave out one of the two")
        if not (str(self.cluster).startswith("local:") or str(self.cluster).endswith(".toml")):
            yield Unused("dashboard", "without --cluster local:N or --cluster FILE.toml")

    def check_together(self) -> None:
        super().check_together()
        if self.device == "gpu" and not self.has_kernels:
            raise no_effect("device gpu", f"on `{self.command}`, which runs on CPUs alone")


@dataclass(frozen=True, kw_only=True)
class Species(Options):
    species: Annotated[Sequence[str], Option("Use only these aligned species.", "A,B")] = ()


@dataclass(frozen=True, kw_only=True)
class Opening(Species):
    """How to open a store."""

    names: Annotated[PathLike | None, Option("A table that links gene ids and symbols.", is_file=True)] = None


@dataclass(frozen=True, kw_only=True)
class Anchoring(Options):
    """For commands that use positions. A store knows its own."""

    downstream: Annotated[
        int | None,
        Option("For FASTA input: the bases by which each sequence runs past its gene's start.", least=0),
    ] = None


@dataclass(frozen=True, kw_only=True)
class Seeded(Options):
    seed: Annotated[int, Option("Seed of all random choices.", least=0)] = 0


@dataclass(frozen=True, kw_only=True)
class GeneChoice(Options):
    """Which genes to take, and which rows of their table."""

    genes: GeneListOption = None
    where: Annotated[str | None, Option('Keep the table\'s rows that pass, as in "padj < 0.05".', "EXPR")] = None
    top: Annotated[
        int | None, Option("Keep the table's N best rows: the smallest p-values, or the highest other values.", least=1)
    ] = None
    bottom: Annotated[
        int | None, Option("Keep the N rows at the other end, such as the lowest fold changes.", least=1)
    ] = None
    column: Annotated[str | None, Option("The table's column of values to rank by.", "NAME")] = None
    gene_column: Annotated[
        str | None, Option("The table's column of genes or places, by its heading or number.", "NAME")
    ] = None

    @property
    def ranking(self) -> object:
        """The values for all genes that take the place of a set, for commands that accept some."""
        return None

    @property
    def picks_rows(self) -> bool:
        return self.where is not None or self.top is not None or self.bottom is not None

    @property
    def has_table(self) -> bool:
        table = self.genes if self.ranking is None else self.ranking
        return isinstance(table, str | Path | DataFrame) and not is_gmt(table)

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if not self.has_table:
            for option in ("where", "top", "bottom", "column", "gene_column"):
                yield Unused(option, "without a table of genes, which a .gmt file is not; give one as --genes")
        elif self.top is None and self.bottom is None and self.ranking is None:
            hint = f'--gene-column names the genes, and --where "{self.column} == 1" keeps the rows of one value'
            yield Unused("column", f"without --top or --bottom; {hint}")

    def check_together(self) -> None:
        super().check_together()
        if self.top is not None and self.bottom is not None:
            raise CismoError("Give --top or --bottom, not both.")
        heading, _, end = str(self.column).rpartition(":")
        if heading and end in ("highest", "lowest") and self.top is None:
            raise CismoError(f'Only --top takes :{end}, to say which end is best; give --column "{heading}".')


@dataclass(frozen=True, kw_only=True)
class ControlChoice(Options):
    control_genes: Annotated[
        Genes | None, replace(_GENES, help="The genes to compare with, such as all expressed ones.")
    ] = None
    control: Annotated[
        Input | None, replace(INPUT, help="Other sequences to compare with.", metavar="STORE|FASTA", is_argument=False)
    ] = None

    def check_together(self) -> None:
        super().check_together()
        if self.control is not None and self.control_genes is not None:
            raise CismoError("Give --control or --control-genes, not both.")


@dataclass(frozen=True)
class _InputFirst(Options):
    """A dataclass takes its arguments in the order in which its bases, from the last, declare them."""

    input: InputOption


@dataclass(frozen=True)
class SetOptions(GeneChoice, Opening, Seeded, Compute, _InputFirst):
    """What every analysis of a set of genes has."""

    genes: GeneSetsOption = None
    _: KW_ONLY
    by: Annotated[
        str | None, Option("Analyse a set for each value in this column of the table, such as a cluster.", "COLUMN")
    ] = None
    summary_only: Annotated[bool, Option("For many sets, give only the tables of all, without a folder each.")] = False

    @property
    def has_many_sets(self) -> bool:
        return is_gmt(self.genes) or isinstance(self.genes, Mapping) or self.by is not None

    def for_workers(self) -> Self:
        """A worker has a working folder of its own, and is in the cluster already."""
        return replace(self.with_paths_from(Path()), cluster=None, dashboard=None)

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if not self.has_table:
            yield Unused("by", "without a table of genes, which a .gmt file is not; give one as --genes")
        if not self.has_many_sets:
            yield Unused("summary_only", "without many sets: a .gmt file, --by or --each-column")


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(Anchoring, ControlChoice, SetOptions):
    """What every analysis that compares a set with a control has."""

    mask: MaskOption = "repeats"


@dataclass(frozen=True, kw_only=True)
class RankingOptions(ComparisonOptions):
    """What every analysis has that takes values for all genes in place of a set."""

    ranks_only: ClassVar[bool] = True  # whether it uses only the order of the values

    expression: ExpressionOption = None
    each_column: Annotated[bool, Option("Analyse each column of numbers in the --expression table.")] = False

    @property
    def ranking(self) -> object:
        return self.expression

    @property
    def has_many_sets(self) -> bool:
        return super().has_many_sets or self.each_column

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if self.expression is None or not self.has_table:
            yield Unused("each_column", "without a table as --expression")

    def check_together(self) -> None:
        super().check_together()
        if self.expression is not None and any(
            map(self.is_set, ("genes", "control", "control_genes", "top", "bottom"))
        ):
            raise CismoError(
                "--expression takes the place of both sets; leave out --genes, --top, --bottom and the control."
            )
        if self.each_column and (self.column is not None or self.by is not None):
            raise CismoError("--each-column takes every column; leave out --column and --by.")


def species_without_effect(*masks: str) -> Iterator[Unused]:
    if set(masks) <= {"none", "repeats"}:
        yield Unused("species", "without a mask that counts species, such as --mask strict:2")
