"""The options of `modules` and `predict`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from cismo.errors import CismoError
from cismo.options.declare import Depends, Option, Unused, depends
from cismo.options.kinds import FittedModel, PathLike, Range
from cismo.options.shared import (
    CORE_CUTOFF,
    CUTOFF,
    Anchoring,
    Compute,
    GeneListOption,
    InputOption,
    LibraryOption,
    MaskOrAutoOption,
    Opening,
    RankingOptions,
    TreatAsOption,
)
from cismo.options.values import LONGEST_WINDOW, MOST_COUNT, MOST_MODULES, MOST_TERMS, parse_mask, parse_range

CONTROLS_PER_GENE, FEWEST_CONTROLS = 3, 500
USUAL_FDR = 0.2
USUAL_MATRICES, USUAL_WINDOWS = 6, "150..400"
PAPER_ONLY = ("count", "cutoff", "core_cutoff", "weights")


def _range(name: str, help: str, least: int, most: int) -> Option:
    return Option(help, "MIN..MAX", parse=partial(parse_range, name, least, most))


@dataclass(frozen=True, kw_only=True)
class ModulesOptions(RankingOptions):
    command = "modules"
    ranks_only = False

    library: LibraryOption
    mask: MaskOrAutoOption = depends("auto", "repeats", if_="paper")
    control_size: Annotated[
        int | None,
        Option(
            "Control regions to aim for, in whole rounds of one per gene, while they match. "
            f"Without it, {CONTROLS_PER_GENE} per gene, and at least {FEWEST_CONTROLS}.",
            least=1,
        ),
    ] = None
    split: Annotated[
        float | None,
        Option(
            "Genes with greater values form the set, and the others its control. Without it, the model is checked on "
            "the two ends of the ranking; with --paper, the median splits it."
        ),
    ] = None
    paper: Annotated[
        bool | None,
        Option("Kel et al.'s model and five-part fitness. --count, --cutoff, --core-cutoff and --weights imply it."),
    ] = None
    singles: Annotated[
        Range,
        _range(
            "singles",
            f"Single matrices in a module. Without --singles, --pairs or --paper, it has up to {USUAL_MATRICES} "
            "matrices in all.",
            0,
            MOST_TERMS,
        ),
    ] = depends(f"0..{USUAL_MATRICES}", "0..4", if_="paper")
    pairs: Annotated[Range, _range("pairs", "Pairs in a module.", 0, MOST_TERMS)] = "0..2"
    modules: Annotated[Range, _range("modules", "Modules in the model.", 1, MOST_MODULES)] = 1
    window: Annotated[
        Range | None,
        _range("window", f"A module's length in bp. Without it, {USUAL_WINDOWS} or no window.", 10, LONGEST_WINDOW),
    ] = depends(None, 200, if_="paper")
    treat_as: TreatAsOption = "auto"
    distance: Annotated[Range, _range("distance", "Between the centres of a pair.", 0, LONGEST_WINDOW)] = "1..50"
    count: Annotated[Range | None, _range("count", "Best matches that a single or pair counts.", 1, MOST_COUNT)] = (
        depends(None, "1..3", if_="paper")
    )
    cutoff: Annotated[str | float | None, CUTOFF] = depends(None, "minFN", if_="paper")
    core_cutoff: Annotated[float | None, CORE_CUTOFF] = depends(None, 0.0, if_="paper")
    weights: Annotated[Sequence[float] | None, Option("Of the five parts of the fitness.", "R,T,E,N,P", least=0)] = (
        depends(None, (1.0, 1.0, 1.0, 0.1, 0.3), if_="paper")
    )
    miss_cost: Annotated[
        float, Option("The weight of false negatives, in the threshold for calls and in E.", above=0, below=1)
    ] = 0.5
    population: Annotated[int, Option("Models in a generation.", least=4, most=100_000)] = 200
    generations: Annotated[int, Option("The most generations.", least=1)] = depends(100, 200, if_="paper")
    patience: Annotated[int, Option("Stop after this many generations without a gain.", least=1)] = depends(
        20, 50, if_="paper"
    )
    survival: Annotated[float, Option("The share of models that go on.", above=0, below=1)] = 0.4
    recombination: Annotated[float, Option("The share of children with two parents.", least=0, most=1)] = 0.6
    mutation: Annotated[float, Option("The share of children mutated.", least=0, most=1)] = 0.3
    restarts: Annotated[int, Option("Independent runs of each search.", least=1)] = 4
    folds: Annotated[int, Option("Folds of cross-validation; 0 for none.", least=0)] = 5
    permutations: Annotated[int, Option("Searches with shuffled labels.", least=0)] = 0
    prune: Annotated[bool, Option("Remove the parts of a model that add nothing.")] = True
    grow: Annotated[
        bool,
        Option(
            "Add matrices to the model and fit them all to the data, where 1,000 regions or more can carry that. "
            "--singles, --pairs, --modules and --window keep the model as they describe it."
        ),
    ] = True

    def __post_init__(self) -> None:
        if self.paper is None:
            is_implied = any(not isinstance(getattr(self, name), Depends | None) for name in PAPER_ONLY)
            object.__setattr__(self, "paper", is_implied)
        super().__post_init__()

    def bounds(self, name: str) -> tuple[int, int]:
        """The least and the most of a range."""
        given = getattr(self, name)
        if given is None:  # in the affinity model, which counts all matches
            given = {"window": USUAL_WINDOWS, "count": 1}[name]
        return parse_range(name, 0, LONGEST_WINDOW, given)

    @property
    def may_grow(self) -> bool:
        return self.grow and not self.paper and not any(map(self.is_set, ("singles", "pairs", "modules", "window")))

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if self.expression is None:
            yield Unused("split", "without --expression")
        else:
            yield Unused("control_size", "with --expression, which makes both sets")
        if not self.paper:
            yield from (Unused(name, "without --paper") for name in PAPER_ONLY)
        else:
            yield Unused("treat_as", "with --paper, whose windows slide")
            yield Unused("grow", "with --paper")

    def check_together(self) -> None:
        super().check_together()
        if self.paper and self.mask == "auto":
            raise CismoError("The model of --paper cannot weigh sites by conservation; use another --mask than auto.")
        if self.folds == 1:
            raise CismoError("--folds must be 2 or more, or 0 for none.")
        if self.weights is not None and (len(self.weights) != 5 or not any(self.weights[:3])):
            raise CismoError("--weights takes five numbers for R,T,E,N,P, with R, T or E above 0.")
        most_pairs = self.bounds("pairs")[1]
        if not 1 <= self.bounds("singles")[1] + most_pairs <= MOST_TERMS:
            raise CismoError(f"--singles and --pairs must together allow 1 to {MOST_TERMS} terms in a module.")
        if most_pairs and self.window is not None and self.bounds("distance")[0] >= self.bounds("window")[1]:
            raise CismoError("No pair fits the window; lower --distance or raise --window.")


@dataclass(frozen=True)
class _PredictArguments:
    input: InputOption
    model: Annotated[
        PathLike | FittedModel,
        Option("The model.json that `modules` wrote, or its folder.", python_help="Or its result.", is_file=True),
    ]
    genes: GeneListOption = None


@dataclass(frozen=True, kw_only=True)
class PredictOptions(_PredictArguments, Anchoring, Opening, Compute):
    command = "predict"

    mask: Annotated[str | None, Option("A mask in place of the model's.", "MASK", parse=parse_mask)] = None
    fdr: Annotated[
        float | None,
        Option(f"Call the regions with a q-value up to this. Without it, {USUAL_FDR}.", above=0, most=1),
    ] = None
    model_threshold: Annotated[
        bool, Option("Call the regions that reach the model's own threshold, as much of a genome does.")
    ] = False

    def without_effect(self) -> Iterator[Unused]:
        yield from super().without_effect()
        if self.model_threshold:
            yield Unused("fdr", "with --model-threshold; give one of the two")
