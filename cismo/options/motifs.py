"""The options of `motifs`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from cismo.errors import CismoError, examples
from cismo.options.declare import Option, Unused, depends
from cismo.options.kinds import Library
from cismo.options.limits import NULL_ROUNDS, PAPER_MISMATCHES
from cismo.options.shared import LIBRARY, MaskOrAutoOption, RankingOptions, StrandOption, TreatAsOption

SEED_MISMATCHES = {6: 1, 8: 2, 10: 2}  # by the width of the word
FEWEST_NULL_SETS = 8  # to fit their distribution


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
        "jaspar"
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
