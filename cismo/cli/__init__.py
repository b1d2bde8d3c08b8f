"""The command line: parse, call the public API, print."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import click

import cismo
from cismo.cli.following import commands_for_modules
from cismo.cli.invocation import PATH, make_command
from cismo.cli.terminal import format_table, printable, say
from cismo.errors import CismoError, examples
from cismo.options.activity import ActivityOptions
from cismo.options.analyses import (
    CatalogOptions,
    EnrichOptions,
    FindOptions,
    MotifsOptions,
    ScanOptions,
    SpacingOptions,
)
from cismo.options.declare import Option, Options, no_effect
from cismo.options.kinds import PathLike
from cismo.options.modules import ModulesOptions, PredictOptions
from cismo.options.shared import OUTPUT, ForceOption, Saving, SetOptions
from cismo.options.stores import BackgroundOptions, BuildOptions, ExportOptions, InfoOptions
from cismo.options.tools import (
    ClearCacheOptions,
    ConvertOptions,
    DemoOptions,
    EvaluateOptions,
    RunOptions,
    SimulateOptions,
)
from cismo.options.variants import VariantsOptions

Describe = Callable[[Any], str]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(cismo.__version__, prog_name="cismo")
def main() -> None:
    """Find the DNA motifs, and the combinations of them, that regulate a set of genes.

    \b
    Example:
      cismo build --genome genome.fa --annotation genes.gtf -o human.zarr
      cismo find human.zarr --expression deseq2.csv -o factors
    """


def command(function: Callable[..., None]) -> click.Command:
    """Add a command of a function whose arguments are Options."""
    made = make_command(function, *(one.annotation for one in inspect.signature(function).parameters.values()))
    main.add_command(made)
    return made


def analysis(declared: type[Options]) -> Callable[[Describe], Describe]:
    """Add a command that saves its result. The function has its name and its help, and sums that result up."""

    def add(describe: Describe) -> Describe:
        main.add_command(make_command(wraps(describe)(partial(analyse, describe=describe)), declared, Saving))
        return describe

    return add


def with_table(result: Any, table: Mapping[str, Any], columns: Sequence[str] = (), most: int = 10) -> str:
    has_rows = len(next(iter(table.values()))) > 0
    return f"{result.verdict}\n\n{format_table(table, columns, most)}" if has_rows else result.verdict


def analyse(options: Options, saving: Saving, describe: Describe) -> None:
    """Call the function that is named after the command. `describe` sums up its result."""
    from cismo.io.output import reserved_folder
    from cismo.results.saved import BY_COMMAND

    if isinstance(options, SetOptions) and options.has_many_sets:
        from cismo.batches.folders import run_sets

        finish_batch(run_sets(options, saving), Path(saving.output))
        return
    folder, names = Path(saving.output), BY_COMMAND[options.command].files(saving.report)
    with reserved_folder(folder, options.command, saving.force, names, options.files()):
        result = getattr(cismo, options.command)(**vars(options))
        result.save(folder, force=saving.force, report=saving.report)
    say(f"{describe(result)}\n\n{where(folder)}")
    if isinstance(options, FindOptions) and (motifs := [row["motif"] for row in result.significant]):
        following = commands_for_modules(options, motifs, folder)
        if following:
            say("\n  ".join(["To see how these factors combine:", *following]))


def where(folder: Path) -> str:
    report = folder / "report.html"
    return f"Results are in {folder}." + (f"\nOpen the report: {report.absolute()}" if report.exists() else "")


def describe_contrast(tables: Mapping[str, Any]) -> str:
    from cismo.engine.statistics import SIGNIFICANT
    from cismo.io.tsv import columns_of, rows_of
    from cismo.methods.enrich.sets import best_contrasts, shared_families
    from cismo.results.batch import AT_A_GLANCE

    if "contrast" not in tables:
        return ""
    shared, contrasts = examples(shared_families(tables["shared"])) or "nothing", best_contrasts(tables["contrast"])
    said = f"Most of the sets share (shared.tsv): {shared}\nWhat best tells each from the others (contrast.tsv):"
    if not (rows := [row for row in rows_of(contrasts) if row["q_value"] <= SIGNIFICANT]):
        return f"{said} nothing significant\n\n"
    if len(rows) > AT_A_GLANCE:
        rows.sort(key=lambda row: row["q_value"])
    return f"{said}\n\n{format_table(columns_of(rows, contrasts), most=AT_A_GLANCE)}\n\n"


def finish_batch(finished: "cismo.Batch", folder: Path) -> None:
    from cismo.results.batch import AT_A_GLANCE

    if rows := finished.rows:
        table = finished.leading(len(rows))
        shown = [name for name in finished.main_columns if name != "best_match"][:8]
        say(f"{with_table(finished, table, shown, AT_A_GLANCE)}\n\n{describe_contrast(finished.tables)}{where(folder)}")
    if failed := finished.failed:
        names = examples(row["task"] for row in failed)
        raise CismoError(f"{len(failed)} of {len(rows)} tasks failed: {names}. The others are kept.")


@command
def build(options: BuildOptions) -> None:
    """Build a store of promoters.

    \b
    Example:
      cismo build --maf upstream5000.maf.gz --names symbols.tsv -o human.zarr
      cismo build --genome genome.fa --annotation genes.gff3 --upstream 800 --trim-at-genes -o my.zarr
    """
    cismo.build(**vars(options))


def _add_to_mafs(context: click.Context, _: click.Parameter, more: tuple[Path, ...]) -> None:
    """The shell turns `--maf chr*.maf` into one flag and many arguments."""
    if more and not context.params.get("maf"):
        raise click.UsageError(f"Say what {more[0]} is, with --maf or --fasta.")
    if more:
        context.params["maf"] += more


_more = click.Argument(["more"], nargs=-1, type=PATH, metavar="", callback=_add_to_mafs, expose_value=False)
build.params.append(_more)


@dataclass(frozen=True)
class Printing(Options):
    json: Annotated[bool, Option("Print JSON.")] = False


@command
def info(options: InfoOptions, printing: Printing) -> None:
    """Show what a store holds.

    \b
    Example:
      cismo info human.zarr --json
    """
    facts: dict[str, Any] = cismo.info(**vars(options))
    if printing.json:
        click.echo(json.dumps(facts, indent=2))
        return
    for name, value in (facts | {"species": ", ".join(facts["species"]) or "none"}).items():
        click.echo(printable(f"{name:16} {value}"))


@command
def export(options: ExportOptions) -> None:
    """Write regions as FASTA, with N where masked.

    \b
    Example:
      cismo export human.zarr --genes muscle.txt --mask strict:3 -o muscle.fa
    """
    cismo.export(**vars(options))


@command
def background(options: BackgroundOptions) -> None:
    """Build what analyses of a store share, ahead of its first use.

    \b
    Example:
      cismo background human.zarr --mask strict:3 --mask window:4
    """
    from cismo.io.tsv import columns_of

    rows = cismo.background(**vars(options))
    say(format_table(columns_of(rows, rows[0])))


@command
def clear_cache(options: ClearCacheOptions) -> None:
    """Free the room that analyses of a store or FASTA file have taken. Without INPUT, that of all you have used.

    \b
    Example:
      cismo clear-cache human.zarr
    """
    say(f"Freed {cismo.clear_cache(**vars(options)) / 1e6:,.1f} MB.")


@analysis(CatalogOptions)
def catalog(result: "cismo.MotifCatalog") -> str:
    """Find every motif that a store's alignment conserves, with no gene list.

    \b
    Example:
      cismo catalog yeast.zarr -o catalog
      cismo enrich yeast.zarr --genes G1.txt --library catalog/motifs.meme -o g1
    """
    columns = ["motif", "q_value", "n_sites", "conserved_share", "expected_share", "family", "best_match"]
    return with_table(result, result.tables["motifs"], columns, most=15)


@analysis(FindOptions)
def find(result: "cismo.Factors") -> str:
    """Find the factors behind a set of genes, a ranking or peaks. Start here. INPUT is a store or a FASTA file.

    \b
    Examples:
      cismo find human.zarr --genes muscle.txt -o muscle
      cismo find human.zarr --expression deseq2.csv -o changed
      cismo find human.zarr --genes markers.csv --by cluster -o clusters
      cismo find --regions peaks.narrowPeak --genome genome.fa --annotation genes.gtf -o peaks
    """
    from cismo.results.spacing import significant_leaders, spacing_verdict

    table = dict(result.tables["factors"])
    table["factors"] = [examples(factors.split(","), 4) for factors in table["factors"]]
    columns = ["family", "direction", "q_value", "consensus", "share", "control_share", "n_targets", "factors"]
    if not result.run["is_ranking"]:
        columns.remove("direction")
    text = with_table(result, table, columns, most=min(max(len(result.significant), 5), 20))
    if echoes := [family for row in result.significant for family in row["echoes"].split("; ") if family]:
        text += f"\n\nNot significant once those sites are taken out: {examples(echoes)}"
    if significant_leaders(spacings := result.tables.get("spacing", {})):
        text += f"\n\n{spacing_verdict(spacings)}"
    return text


@analysis(ActivityOptions)
def activity(result: "cismo.Activity") -> str:
    """Score every known matrix in every cell or sample. INPUT is a store or a FASTA file of the peaks or promoters.

    \b
    Examples:
      cismo activity --counts atac.h5ad --assembly hg38 --group-by leiden -o activity
      cismo activity human.zarr --counts counts.tsv --cells samples.tsv --group-by condition -o samples
    """
    rows = result.leading_rows() or result.most_variable()
    columns = [name for name in rows[0] if name not in ("pooled_z", "n_cells")]
    return with_table(result, {name: [row[name] for row in rows] for name in columns}, most=30)


@analysis(MotifsOptions)
def motifs(result: "cismo.MotifResult") -> str:
    """Find the motifs of a set of promoters, or of a ranking. INPUT is a store or a FASTA file.

    \b
    Examples:
      cismo motifs human.zarr --genes muscle.txt -o muscle
      cismo motifs human.zarr --expression results.tsv --column stat -o ranked
    """
    table = result.tables["motifs"]
    columns = ["motif", "family", "score", "p_value", "mask", "n_genes", "n_sites", "end", "z", "best_match"]
    return with_table(result, table, [name for name in columns if name in table])


@analysis(EnrichOptions)
def enrich(result: "cismo.Enrichment") -> str:
    """Find the known matrices that go with a set or a ranking. INPUT is a store or a FASTA file.

    \b
    Example:
      cismo enrich human.zarr --genes muscle.txt --library jaspar:vertebrates -o known
      cismo enrich human.zarr --expression deseq2.csv --library jaspar:vertebrates -o ranked
      cismo enrich human.zarr --genes markers.csv --by cluster --library jaspar:vertebrates -o clusters
    """
    columns = ["family", "name", "motif", "consensus", "z", "q_value", "fold", "share", "control_share", "echo_of"]
    table, rows = result.tables["enrichment"], result.leading_rows()
    return with_table(result, {column: [table[column][row] for row in rows] for column in columns})


@analysis(SpacingOptions)
def spacing(result: "cismo.SpacingResult") -> str:
    """Find the distances and orientations that pairs of matrices prefer. INPUT is a store or a FASTA file.

    \b
    Example:
      cismo spacing peaks.zarr --library jaspar:vertebrates --primary SOX2 -o partners
    """
    table = result.tables["spacing"]
    groups = list(table["group"])
    leaders = sorted(map(groups.index, set(groups)))
    columns = ["first_family", "second_family", "first", "second", "orientation", "distance", "n_regions", "expected"]
    return with_table(result, {column: [table[column][row] for row in leaders] for column in [*columns, "q_value"]})


@analysis(ScanOptions)
def scan(result: "cismo.ScanResult") -> str:
    """List the sites of known matrices. INPUT is a store or a FASTA file.

    \b
    Example:
      cismo scan human.zarr --genes muscle.txt --library jaspar:vertebrates --cutoff minFP -o sites
    """
    n_sites = result.tables["matrices"]["n_sites"]
    return f"{sum(n_sites):,} sites of {len(n_sites):,} matrices.\n\n{format_table(result.by_family(), most=10)}"


@analysis(ModulesOptions)
def modules(result: "cismo.ModuleResult") -> str:
    """Find the combination of matrices that marks a set of genes. INPUT is a store or a FASTA file.

    \b
    Example:
      cismo modules yeast.zarr --genes G1.txt --library jaspar:fungi -o g1
      cismo modules assay.fa --expression activity.tsv --library jaspar:vertebrates -o model
    """
    parts, tables = [result.verdict], result.tables
    if fitted := result.saved.fitted:
        columns = ["term", "name", "consensus", "direction", "loss", "where"]
        parts.append(format_table(tables["terms"], columns, most=len(fitted.major_terms)))
    elif "terms" in tables:
        parts.append(format_table(tables["terms"], ["motif", "name", "direction", "loss", "recurrence", "where"]))
        if len(result.model.modules) > 1 or result.model.modules[0].pairs:  # the table lacks logic and distances
            parts.append(str(result.model))
    else:
        parts += [str(result.model), format_table(tables["matrices"], ["motif", "name", "in_model", "recurrence"], 12)]
    if (p_value := result.figures.permutation_p_value) is not None:
        parts.append(f"Fitness {result.fitness:.3f}; against shuffled labels, p = {p_value:.2g}.")
    return "\n\n".join(parts)


@analysis(PredictOptions)
def predict(result: "cismo.Prediction") -> str:
    """Rank regions under a saved model. INPUT is a store or a FASTA file.

    \b
    Example:
      cismo predict yeast.zarr --model g1/model.json -o ranked
    """
    return with_table(result, result.tables["scores"], result.leading_columns)


@analysis(VariantsOptions)
def variants(result: "cismo.VariantResult") -> str:
    """Find the alleles that make or break a site, or change a model's prediction. INPUT is a store, FASTA or 2bit.

    \b
    Examples:
      cismo variants human.zarr --vcf calls.vcf.gz --library jaspar:vertebrates -o sites
      cismo variants yeast.zarr --vcf snps.tsv --model fitted/model.json -o effects
    """
    columns = ["variant", "gene", *["effect"] * bool(result.run["model"]), "name", "change", "ref_score", "alt_score"]
    rows = result.leading_rows(10)
    return with_table(result, {column: [row[column] for row in rows] for column in columns})


@command
def run(options: RunOptions) -> None:
    """Run a whole analysis, or a sweep, from a config file. After an interruption, the same command continues.

    \b
    Example:
      cismo run configs/ga-sweep.toml --cluster local:4
    """
    from cismo.io.output import read_run

    finished = cismo.run(**vars(options))
    folder = finished.folder or Path()
    if options.dry_run and finished.rows:
        click.echo(format_table(finished.tables["summary"]))
    elif [row["task"] for row in finished.rows] == [""]:
        say("".join(f"{step}: {said}\n\n" for step, said in read_run(folder)["verdicts"].items()) + where(folder))
    else:
        finish_batch(finished, folder)


@command
def convert(options: ConvertOptions) -> None:
    """Convert a motif file, or a bundled library, to another format.

    \b
    Example:
      cismo convert results/motifs.meme --to jaspar -o motifs.jaspar
    """
    cismo.convert(**vars(options))


@dataclass(frozen=True)
class SavingOrPrinting(Options):
    output: Annotated[PathLike | None, replace(OUTPUT, help="Folder for the tables. Without it, they are printed.")] = (
        None
    )
    force: ForceOption = False


@command
def evaluate(options: EvaluateOptions, saving: SavingOrPrinting) -> None:
    """Compare predicted sites and masks with known sites.

    \b
    Example:
      cismo evaluate --known sim/truth.tsv --predicted results --store sim.zarr
    """
    if saving.output:
        analyse(options, Saving(output=saving.output, force=saving.force), describe_evaluation)
    elif saving.force:
        raise no_effect("force", "without -o")
    else:
        click.echo(describe_evaluation(cismo.evaluate(**vars(options))))


def describe_evaluation(result: "cismo.Evaluation") -> str:
    return "\n\n".join(map(format_table, result.tables.values()))


@command
def simulate(options: SimulateOptions) -> None:
    """Simulate promoters with planted sites.

    \b
    Example:
      cismo simulate --regions 2000 -o sim
    """
    say(f"The simulated data and its truth are in {cismo.simulate(**vars(options))}.")


@command
def demo(options: DemoOptions) -> None:
    """Try cismo on bundled data, offline.

    \b
    Example:
      cismo demo
    """
    result = cismo.demo(**vars(options))
    steps: Any = result.steps
    say("\nReal data: yeast's methionine genes against all yeast promoters. Cbf1 binds TCACGTG, Met31 AAACTGTGG.\n")
    say(f"{find(steps['find'])}\n\n{modules(steps['modules'])}")
    say("\nSimulated data: three factors planted in 22 regions of 8 species, sought under three masks.\n")
    headings = {"mask": "mask", "known": "planted", "predicted": "predicted", "Sn": "sensitivity", "PPR": "precision"}
    say(format_table({heading: result.accuracy_by_mask[name] for name, heading in headings.items()}))
    say(f"\n{where(Path(options.output))}")
