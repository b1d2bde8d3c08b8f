"""Commands that analyse a set of genes."""

from pathlib import Path
from typing import Any

import click

import cismo
from cismo.cli import options
from cismo.cli.command import command


@command(
    options.input,
    options.genes,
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
def motifs(output: Path, force: bool, no_report: bool, **given: Any) -> None:
    """Find the motifs that a set of promoters shares. INPUT is a store or a FASTA file.

    \b
    Example:
      cismo motifs human.zarr --genes muscle.txt --paper --mask strict:3 -o muscle
    """
    from cismo.cli.terminal import format_table, say
    from cismo.io.output import check_folder

    check_folder(output, "motifs", force)
    result = cismo.motifs(**given)
    result.save(output, force=force)
    say(format_table(result.motif_table(), most=10) if result.found else "No oligomer met the rules for a motif.")
    say(f"Results are in {output}.")
