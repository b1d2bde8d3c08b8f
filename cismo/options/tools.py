"""The options of the commands that run others, and that try and check the methods."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Literal

from cismo.errors import CismoError
from cismo.options.declare import Option, Options, Unused, depends
from cismo.options.kinds import Genes, Input, Library, PathLike
from cismo.options.shared import (
    DEVICE,
    LIBRARY,
    MASK,
    OUTPUT,
    Compute,
    DeviceName,
    ForceFileOption,
    ForceOption,
    Opening,
    ReportOption,
    Seeded,
    species_without_effect,
)
from cismo.options.values import MOST_REGION_BASES, MOST_SPECIES, parse_shard

PLANTED_ALIGNED, PLANTED_PERCENT = 22, 30
SHORTEST_ALIGNED, SIMULATED_WINDOW = 50, 200  # bases; a simulated module lies within one window


@dataclass(frozen=True)
class RunOptions(Compute):
    command = "run"

    config: Annotated[PathLike, Option("A config file.", "CONFIG.toml", is_file=True, is_argument=True)]
    output: Annotated[PathLike | None, replace(OUTPUT, help="Folder for the results, in place of the config's.")] = None
    _: KW_ONLY
    shard: Annotated[
        str | None, Option("Do every Nth task; a last call without it writes the summary.", "I/N", parse=parse_shard)
    ] = None
    device: Annotated[DeviceName | None, replace(DEVICE, help=f"{DEVICE.help} Without it, as the config says.")] = None  # type: ignore[assignment]
    summary_only: Annotated[bool, Option("Write only the summary, without a folder for each task.")] = False
    dry_run: Annotated[bool, Option("Check the config and list its tasks, and do nothing.")] = False
    force: ForceOption = False
    report: ReportOption = True

    def without_effect(self) -> Iterator[Unused]:
        """That is judged once the config has said where to compute."""
        return iter(())


@dataclass(frozen=True)
class DemoOptions(Compute):
    command = "demo"

    output: Annotated[PathLike, OUTPUT] = "cismo-demo"
    _: KW_ONLY
    force: ForceOption = False
    report: ReportOption = True


@dataclass(frozen=True)
class LoadResultOptions(Options):
    folder: Annotated[PathLike, Option("The folder of one analysis, of a run or of a batch.", is_file=True)]


@dataclass(frozen=True)
class ClearCacheOptions(Options):
    command = "clear-cache"

    store: Annotated[
        Input | None,
        Option(
            "A store or a FASTA file. Without it, the cache folder and every store that you have used.",
            "[INPUT]",
            is_file=True,
            is_argument=True,
        ),
    ] = None


@dataclass(frozen=True)
class ConvertOptions(Options):
    command = "convert"

    library: Annotated[
        Library, replace(LIBRARY, help="A motif file or a bundled library.", metavar="FILE", is_argument=True)
    ]
    output: Annotated[PathLike, replace(OUTPUT, help="The file to write.", metavar="FILE")]
    _: KW_ONLY
    to: Annotated[Literal["meme", "jaspar", "transfac", "homer"], Option("The format to write.")]
    force: ForceFileOption = False


@dataclass(frozen=True)
class EvaluateOptions(Opening):
    command = "evaluate"

    known: Annotated[PathLike, Option("Known sites: region, start, end and motif.", is_file=True)]
    predicted: Annotated[
        Sequence[PathLike],
        Option("A sites.tsv, or a folder of results. May be repeated.", is_file=True, repeatable=True),
    ] = ()
    _: KW_ONLY
    store: Annotated[Input | None, Option("Also show what each mask of this store keeps.", "STORE", is_file=True)] = (
        None
    )
    genes: Annotated[
        Genes | None, Option("The genes for the masking percentage. Without it, those with known sites.", is_file=True)
    ] = None
    masks: Annotated[
        Sequence[str],
        replace(
            MASK, help=f"{MASK.help} May be repeated. Without it, all of the paper's.", repeatable=True, flag="mask"
        ),
    ] = ()

    def without_effect(self) -> Iterator[Unused]:
        if self.store is None:
            yield from (Unused(option, "without --store") for option in ("names", "species"))
        elif self.masks:
            yield from species_without_effect(*self.masks)

    def check_together(self) -> None:
        if self.store is None and (self.masks or self.genes is not None or not self.predicted):
            raise CismoError("Give --predicted to score sites, --store to compare masks, or both.")


@dataclass(frozen=True)
class SimulateOptions(Seeded):
    command = "simulate"

    output: Annotated[PathLike, OUTPUT]
    _: KW_ONLY
    kind: Annotated[
        Literal["alignment", "singles", "expression", "pair"],
        Option("An upstream alignment, or one of Kel et al.'s three simulations."),
    ] = "alignment"
    regions: Annotated[int, Option("Regions in all.", least=1)] = depends(1000, 500, if_="kind", equals="alignment")
    length: Annotated[int, Option("Bases in each.", least=SHORTEST_ALIGNED, most=MOST_REGION_BASES)] = depends(
        1000, 5000, if_="kind", equals="alignment"
    )
    planted: Annotated[
        int | None,
        Option(
            f"Regions with planted sites. Without it, {PLANTED_ALIGNED} in an alignment, else {PLANTED_PERCENT}%.",
            least=0,
        ),
    ] = None
    probability: Annotated[
        float, Option("The chance that such a region gets a single or the pair.", least=0, most=1)
    ] = 0.9
    noise: Annotated[float, Option("Standard deviation of expression; the effect is 1.", least=0)] = 0.5
    n_species: Annotated[int, Option("Species, the reference included.", least=2, most=MOST_SPECIES)] = 8
    compress: Annotated[bool, Option("Write the alignment with gzip.")] = True
    force: ForceOption = False

    @property
    def n_planted(self) -> int:
        if self.planted is not None:
            return self.planted
        return min(PLANTED_ALIGNED, self.regions) if self.kind == "alignment" else self.regions * PLANTED_PERCENT // 100

    def without_effect(self) -> Iterator[Unused]:
        unused = ["probability"] if self.kind == "alignment" else ["n_species", "compress"]
        if self.kind != "expression":
            unused.append("noise")
        return (Unused(option, f"with --kind {self.kind}; leave it out, or choose another kind") for option in unused)

    def check_together(self) -> None:
        if self.n_planted > self.regions:
            raise CismoError("--planted may be at most --regions.")
        if self.kind != "alignment" and self.length < SIMULATED_WINDOW:
            raise CismoError(f"--length must be {SIMULATED_WINDOW} or more with --kind {self.kind}.")
