"""The options of `enrich` and `affinities`."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from cismo.options.declare import Option, Options, Unused
from cismo.options.shared import (
    Anchoring,
    Compute,
    GeneListOption,
    InputOption,
    LibraryOption,
    MaskOrAutoOption,
    Opening,
    RankingOptions,
    StrandOption,
    TreatAsOption,
    species_without_effect,
)


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    """What decides the table of regions x matrices."""

    library: LibraryOption = "jaspar"
    mask: MaskOrAutoOption = "auto"
    strand: StrandOption = "both"
    treat_as: TreatAsOption = "auto"


@dataclass(frozen=True, kw_only=True)
class EnrichOptions(TableOptions, RankingOptions):
    command = "enrich"

    summary_only: Annotated[
        bool, Option("For many sets, give only the summary and the table of activity, without a folder each.")
    ] = False

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if not self.has_many_sets:
            yield Unused("summary_only", "without many sets: a .gmt file, --by or --each-column")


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
