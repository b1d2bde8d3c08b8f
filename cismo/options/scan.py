"""The options of `scan`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from cismo.options.declare import Option, Unused
from cismo.options.kinds import Input
from cismo.options.shared import (
    CORE_CUTOFF,
    CUTOFF,
    LibraryOption,
    MaskOption,
    SetOptions,
    StrandOption,
    species_without_effect,
)
from cismo.options.syntax import parse_cutoff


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
