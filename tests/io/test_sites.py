import random
from pathlib import Path

import pytest

from cismo.io.motifs import WRITERS
from tests.support.data import fasta, matrix_for
from tests.support.random_files import GENOME, annotation


@pytest.mark.parametrize("seed", range(3))
def test_sites_bed_cuts_the_sites_from_the_genome(cli, write, seed):
    genes = write("a.gff", annotation("gff3", random.Random(seed)))
    cli(
        "build",
        "--genome",
        write("g.fa", fasta(GENOME)),
        "--annotation",
        genes,
        "--upstream",
        90,
        "--downstream",
        9,
        "-o",
        "s",
    )
    cli(
        "scan",
        "s",
        "--genes",
        write("g", "T0\nG1\nidG2\nT3\nT4\nT5"),
        "--library",
        write("l", WRITERS["meme"]([matrix_for("m", "GAT")])),
        "--cutoff",
        1,
        "-o",
        "o",
    )
    lines = [line.split() for line in Path("o/sites.bed").read_text().splitlines()]
    assert {(GENOME[c][int(start) : int(end)], strand) for c, start, end, _, _, strand in lines} == {
        ("GAT", "+"),
        ("ATC", "-"),
    }
