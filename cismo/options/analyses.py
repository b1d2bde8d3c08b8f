"""The options of `find`, `motifs`, `enrich`, `affinities`, `spacing`, `scan` and `catalog`."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from cismo.errors import CismoError, examples
from cismo.options.declare import Option, Options, Unused, depends
from cismo.options.kinds import Input, Library
from cismo.options.shared import (
    CORE_CUTOFF,
    CUTOFF,
    LIBRARY,
    Anchoring,
    Compute,
    GeneListOption,
    InputOption,
    LibraryOption,
    MaskOption,
    MaskOrAutoOption,
    Opening,
    RankingOptions,
    SetOptions,
    StrandOption,
    TreatAsOption,
    species_without_effect,
)
from cismo.options.stores import InputOrSources
from cismo.options.values import NULL_ROUNDS, PAPER_MISMATCHES, parse_cutoff

BY_ORGANISM = "jaspar:auto"  # the group that suits the input
SEED_MISMATCHES = {6: 1, 8: 2, 10: 2}  # by the width of the word
FEWEST_NULL_SETS = 8  # to fit their distribution
MAX_GAP = 150  # bases, as in SpaMo


@dataclass(frozen=True, kw_only=True)
class MotifsOptions(RankingOptions):
    command = "motifs"

    paper: Annotated[bool, Option("Follow Mao & Zheng (2006) exactly.")] = False
    mask: MaskOrAutoOption = depends("auto", "repeats", if_="paper")
    n_motifs: Annotated[int, Option("Motifs to list.", least=1)] = 5
    null_sets: Annotated[
        int | None,
        Option(
            f"Random sets to search for the p-values: {FEWEST_NULL_SETS} or more, or 0 for none. "
            f"Without it, up to {NULL_ROUNDS[-1]}, as needed.",
            least=0,
        ),
    ] = None
    library: Annotated[Library, replace(LIBRARY, help=f"Known matrices, to name the new ones. {LIBRARY.help}")] = (
        BY_ORGANISM
    )
    widths: Annotated[
        Sequence[int],
        Option("Rank words of these widths by Mao & Zheng's score. Without --paper, the best are more seeds.", "6,8"),
    ] = depends((), tuple(PAPER_MISMATCHES), if_="paper")
    mismatches: Annotated[
        Sequence[int],
        Option(
            "The mismatches allowed: one number, or one for each width. Without it, longer words are allowed more.",
            "1,2",
            least=0,
            most=max(PAPER_MISMATCHES.values()),
        ),
    ] = ()
    quorum: Annotated[float, Option("A word must match more than this share of the genes.", least=0, below=1)] = (
        depends(0.0, 0.5, if_="paper")
    )
    strand: StrandOption = "both"
    treat_as: TreatAsOption = "auto"

    @property
    def mismatches_by_width(self) -> dict[int, int]:
        widths = self.widths or self.default_of("widths")
        if not widths and (self.mismatches or self.quorum):
            widths = list(SEED_MISMATCHES)
        if not self.mismatches:
            usual = PAPER_MISMATCHES if self.paper else PAPER_MISMATCHES | SEED_MISMATCHES
            return {width: usual[width] for width in sorted(widths)}
        mismatches = [self.mismatches[0]] * len(widths) if len(self.mismatches) == 1 else self.mismatches
        if len(mismatches) != len(widths):
            raise CismoError(f"--mismatches needs one number, or one for each of the {len(widths)} widths.")
        return dict(sorted(zip(widths, mismatches, strict=True)))

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if self.paper:
            yield Unused("n_motifs", "with --paper, which reports every word that passes its rules")
            yield Unused("control_genes", "with --paper, whose background is all promoters, or --control")

    def check_together(self) -> None:
        super().check_together()
        if self.paper and (self.mask == "auto" or self.null_sets):
            raise CismoError("--paper has no null sets and no mask auto; leave out --paper, or those options.")
        if self.paper and self.expression is not None:
            raise CismoError("--paper takes a set of genes; choose one from the table with --genes and --top.")
        if self.null_sets and self.null_sets < FEWEST_NULL_SETS:
            raise CismoError(f"--null-sets must be 0, or at least {FEWEST_NULL_SETS} to fit their distribution.")
        if unsupported := [width for width in self.widths if width not in PAPER_MISMATCHES]:
            raise CismoError(f"--widths chooses from {examples(PAPER_MISMATCHES)}, not {unsupported[0]}.")
        if len(self.mismatches_by_width) < len(self.widths):
            raise CismoError("--widths needs different widths, such as 6,8.")


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    """What decides the table of regions x matrices."""

    library: LibraryOption = BY_ORGANISM
    mask: MaskOrAutoOption = "auto"
    strand: StrandOption = "both"
    treat_as: TreatAsOption = "auto"


@dataclass(frozen=True, kw_only=True)
class EnrichOptions(TableOptions, RankingOptions):
    command = "enrich"


@dataclass(frozen=True, kw_only=True)
class FindOptions(InputOrSources, EnrichOptions):
    command = "find"

    n_motifs: Annotated[int, Option("New motifs to seek. With 0, only known matrices are tested.", least=0)] = 3
    null_sets: Annotated[
        int | None,
        Option("Random sets to search for their p-values. Without it, as many as needed.", least=FEWEST_NULL_SETS),
    ] = None

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if not self.n_motifs:
            yield Unused("null_sets", "with --n-motifs 0")


@dataclass(frozen=True)
class AffinitiesOptions(TableOptions, Anchoring, Opening, Compute):
    command = "affinities"

    input: InputOption
    genes: GeneListOption = None
    _: KW_ONLY
    adjusted: Annotated[
        bool,
        Option("Give what `enrich` tests: z-scores of the logarithms above a floor, less what composition explains."),
    ] = False

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        yield from species_without_effect(self.mask)


@dataclass(frozen=True, kw_only=True)
class SpacingOptions(SetOptions):
    command = "spacing"

    library: LibraryOption
    primary: Annotated[
        Sequence[str],
        Option("Test only the pairs that hold one of these matrices, by id or name. Without it, all pairs.", "A,B"),
    ] = ()
    max_gap: Annotated[int, Option("The most bases between two sites.", least=10, most=1000)] = MAX_GAP
    mask: MaskOption = "repeats"

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        yield from species_without_effect(self.mask)
        yield Unused("seed", "on `spacing`, which draws no random sets")


@dataclass(frozen=True, kw_only=True)
class ScanOptions(SetOptions):
    command = "scan"

    library: LibraryOption
    cutoff: Annotated[str | float, CUTOFF] = "minSUM"
    core_cutoff: Annotated[float, CORE_CUTOFF] = 0.0
    control: Annotated[
        Input | None,
        Option("Background for the cut-offs. Without it, the input, shuffled.", "STORE|FASTA", is_file=True),
    ] = None
    mask: MaskOption = "repeats"
    strand: StrandOption = "both"

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        yield from species_without_effect(self.mask)
        if parse_cutoff(self.cutoff).rule in ("minfn", "fixed"):
            for option in ("control", "seed"):
                yield Unused(option, f"with --cutoff {self.cutoff}, which needs no background; minSUM, minFP and p= do")


@dataclass(frozen=True)
class CatalogOptions(Opening, Compute):
    command = "catalog"
    has_kernels = False

    store: Annotated[
        Input,
        Option(
            "A store of aligned promoters.",
            python_help="Or what `build` or `load` returned.",
            is_file=True,
            is_argument=True,
        ),
    ]
    _: KW_ONLY
    n_motifs: Annotated[int, Option("The most motifs to list. Only significant ones are.", least=1)] = 200
    library: Annotated[Library, replace(LIBRARY, help=f"Known matrices, only to name the motifs. {LIBRARY.help}")] = (
        BY_ORGANISM
    )
