"""The options of `variants`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from cismo.options.analyses import BY_ORGANISM
from cismo.options.declare import Option, Unused
from cismo.options.kinds import DataFrame, FittedModel, Input, Library, PathLike
from cismo.options.shared import INPUT, LIBRARY, Anchoring, SetOptions
from cismo.options.values import parse_mask

LIBRARY_SITE_P, MODEL_SITE_P = 0.0001, 0.001


@dataclass(frozen=True)
class _VariantsArguments:
    input: Annotated[Input, replace(INPUT, help="A store; or a FASTA or 2bit file, whose records are the chromosomes.")]
    vcf: Annotated[
        PathLike | DataFrame,
        Option(
            "VCF or BCF, or a table of chromosome, position, ref and alt.",
            python_help="Or such a table as a DataFrame.",
            is_file=True,
        ),
    ]


@dataclass(frozen=True, kw_only=True)
class VariantsOptions(Anchoring, SetOptions, _VariantsArguments):
    command = "variants"

    library: Annotated[
        Library, replace(LIBRARY, help=f"{LIBRARY.help} Without it, --model's matrices if there is one.")
    ] = BY_ORGANISM
    model: Annotated[
        PathLike | FittedModel | None,
        Option(
            "The model.json that `modules` wrote, or its folder, for each allele's effect on its prediction.",
            python_help="Or its result.",
            is_file=True,
        ),
    ] = None
    site_p: Annotated[
        float | None,
        Option(
            f"The chance that a random window is a site. Without it, {LIBRARY_SITE_P}, or {MODEL_SITE_P} for the "
            "matrices of a model, which counts weak sites too.",
            "P",
            above=0,
            most=MODEL_SITE_P,
        ),
    ] = None
    min_change: Annotated[float, Option("List the sites whose score changes by so many bits.", "BITS", above=0)] = 1.0
    mask: Annotated[str | None, Option("A mask in place of the model's.", "MASK", parse=parse_mask)] = None
    chrom_aliases: Annotated[
        PathLike | None, Option("A table that links the names of each chromosome.", is_file=True)
    ] = None

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        yield Unused("seed", "on `variants`, which leaves nothing to chance")
