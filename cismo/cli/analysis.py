"""Commands that analyse a set of genes."""

from typing import Any

import click

import cismo
from cismo.cli import options
from cismo.cli.batches import analyse
from cismo.cli.command import command


@command(
    options.input,
    options.genes,
    options.rows,
    options.control_genes,
    options.control,
    options.mask("auto, which weighs all levels of conservation; repeats with --paper"),
    options.number(
        "--null-sets",
        "Random sets to search for the p-values: 8 or more, or 0 for none.  [default: 12 to 48, as needed]",
    ),
    options.number("--n-motifs", "Motifs to list, without --paper.  [default: 5]"),
    options.library(" Names the motifs.  [default: jaspar]"),
    options.flag("--paper", "Follow Mao & Zheng (2006) exactly."),
    click.option(
        "--widths", type=options.Listed(int), metavar="6,8", help="Word widths.  [default: 6,8,10; and 12 with --paper]"
    ),
    click.option(
        "--mismatches",
        type=options.Listed(int),
        metavar="1,2",
        help="For each width.  [default: 1,2,2; 1,2,3,4 with --paper]",
    ),
    options.number(
        "--quorum", "A word must match more than this share of the genes.  [default: 0; 0.5 with --paper]", float
    ),
    click.option("--strand", type=click.Choice(["both", "forward"]), help="[default: both]"),
    options.names,
    options.species,
    options.seed,
    options.output("DIR"),
    options.flag("--no-report", "Write only the tables."),
    options.compute,
)
def motifs(**given: Any) -> None:
    """Find the motifs that a set of promoters shares. INPUT is a store or a FASTA file.

    \b
    Example:
      cismo motifs human.zarr --genes muscle.txt -o muscle
    """
    analyse("motifs", describe_motifs, **given)


def describe_motifs(result: "cismo.MotifResult") -> str:
    from cismo.cli.terminal import format_table

    columns = list(result.motif_table)[:8]
    return result.verdict + f"\n\n{format_table(result.motif_table, columns, most=10)}" * bool(result.found)


@command(
    options.input,
    options.genes,
    options.rows,
    options.control_genes,
    options.control,
    options.library("  [default: jaspar]"),
    options.mask("repeats"),
    options.strand,
    options.names,
    options.species,
    options.seed,
    options.output("DIR"),
    options.no_report,
    options.compute,
)
def enrich(**given: Any) -> None:
    """Find the known matrices that are enriched in a set. INPUT is a store or a FASTA file.

    \b
    Example:
      cismo enrich human.zarr --genes muscle.txt --library jaspar:vertebrates -o known
    """
    from cismo.cli.terminal import format_table

    analyse(
        "enrich", lambda result: f"{result.verdict}\n\n{format_table(result.tables()['enrichment'], most=10)}", **given
    )
