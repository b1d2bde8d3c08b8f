"""Commands that make and show stores, and that take one as a whole."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import click

import cismo
from cismo.cli.command import command
from cismo.cli.flags import PATH
from cismo.cli.saving import analyse
from cismo.cli.tables import format_table, printable
from cismo.options.catalog import CatalogOptions
from cismo.options.declare import Option, Options
from cismo.options.shared import Saving
from cismo.options.stores import BackgroundOptions, BuildOptions, ExportOptions, InfoOptions
from cismo.options.tools import ClearCacheOptions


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


build.params.append(
    click.Argument(["more"], nargs=-1, type=PATH, metavar="", callback=_add_to_mafs, expose_value=False)
)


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
    from cismo.cli.terminal import say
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
    from cismo.cli.terminal import say

    say(f"Freed {cismo.clear_cache(**vars(options)) / 1e6:,.1f} MB.")


@command
def catalog(options: CatalogOptions, saving: Saving) -> None:
    """Find every motif that a store's alignment conserves, with no gene list.

    \b
    Example:
      cismo catalog yeast.zarr -o catalog
      cismo enrich yeast.zarr --genes G1.txt --library catalog/motifs.meme -o g1
    """
    analyse(options, saving, describe_catalog)


def describe_catalog(result: "cismo.MotifCatalog") -> str:
    if not result.found:
        return result.verdict
    columns = ["motif", "q_value", "n_sites", "conserved_share", "expected_share", "best_match"]
    return f"{result.verdict}\n\n{format_table(result.tables['motifs'], columns, most=15)}"
