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
    options.control,
    options.mask("repeats"),
    options.flag("--paper", "Follow Mao & Zheng (2006) exactly."),
    click.option("--widths", type=options.Listed(int), metavar="6,8", help="Word widths.  [default: 6,8,10,12]"),
    click.option("--mismatches", type=options.Listed(int), metavar="1,2", help="For each width.  [default: 1,2,3,4]"),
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
      cismo motifs human.zarr --genes muscle.txt --paper --mask strict:3 -o muscle
    """
    analyse("motifs", describe_motifs, **given)


def describe_motifs(result: "cismo.MotifResult") -> str:
    from cismo.cli.terminal import format_table

    return format_table(result.motif_table(), most=10) if result.found else "No oligomer met the rules for a motif."
