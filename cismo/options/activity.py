"""The options of `activity`."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from cismo.options.analyses import TableOptions
from cismo.options.declare import Option, Unused
from cismo.options.kinds import AnnotatedCounts, DataFrame, Input, PathLike
from cismo.options.shared import INPUT, Anchoring, Compute, species_without_effect
from cismo.options.stores import InputOrSources


@dataclass(frozen=True)
class ActivityOptions(InputOrSources, TableOptions, Anchoring, Compute):
    command = "activity"

    input: Annotated[
        Input | None, replace(INPUT, help=f"{INPUT.help} Without it, peaks are cut from --genome or --assembly.")
    ] = None
    _: KW_ONLY
    counts: Annotated[
        PathLike | AnnotatedCounts | DataFrame,
        Option(
            "Reads of cells or samples in peaks or genes: .h5ad, AnnData's .zarr, 10x's .h5 or folder, or a table.",
            "FILE",
            python_help="Or an AnnData or a DataFrame.",
            is_file=True,
        ),
    ]
    layer: Annotated[
        str | None, Option("The AnnData's layer of counts, or X or raw. Without it, the one that holds counts.", "NAME")
    ] = None
    cells: Annotated[
        PathLike | DataFrame | None,
        Option("A table of what is known of each cell or sample, whose names are in its first column.", is_file=True),
    ] = None
    group_by: Annotated[
        str | None, Option("Find what marks each value in this column of the cells, such as a cluster.", "COLUMN")
    ] = None

    @property
    def has_places(self) -> bool:
        """The names of peaks are places too."""
        return self.fasta is None and self.input is None

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if self.input is not None:
            yield from species_without_effect(self.mask)
