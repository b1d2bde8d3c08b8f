import random
from pathlib import Path

import pytest

import cismo
from cismo.io.motifs import WRITERS
from tests.support.data import dna, fasta, matrix_for, planted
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
    places = [(chromosome, int(start)) for chromosome, start, *_ in lines]
    assert places == sorted(places) and len(set(map(tuple, lines))) == len(lines)


def read_bed(folder):
    return [line.split("\t") for line in (folder / "sites.bed").read_text().splitlines()]


def test_a_scan_of_a_genome_gives_its_sites_in_order(tmp_path, write):
    genome = write("g.fa", fasta({"chr2": "TTTGATCCAAATTT", "chr10": "AAATTNNGGATCAA"}))
    library = [matrix_for('a "b"', "GATCC"), matrix_for("c", "CCAAA"), matrix_for("d", "TTTGA")]
    assert read_bed(cismo.scan(genome, library=library, cutoff=1).save(tmp_path / "o")) == [
        ["chr10", "7", "12", "a_b_", "1000", "-"],
        ["chr2", "0", "5", "d", "1000", "+"],
        ["chr2", "3", "8", "a_b_", "1000", "+"],
        ["chr2", "6", "11", "c", "1000", "+"],
    ]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("chr1:100-110", "chr1 102 107 m 1000 +"),  # bedtools
        ("peak::chr1:100-110(-)", "chr1 103 108 m 1000 -"),
        ("7:101-110", "7 102 107 m 1000 +"),  # samtools
        ("chr1:100-400", None),  # cut anew, so its place is unknown
        ("CHRNA1", None),
    ],
)
def test_records_that_are_named_by_their_places(tmp_path, name, line):
    folder = cismo.scan({name: "AAGATCCAAA"}, library=[matrix_for("m", "GATCC")], cutoff=1).save(tmp_path / "o")
    assert read_bed(folder) == [line.split()] if line else not (folder / "sites.bed").exists()


def test_a_site_in_two_promoters_has_one_line(tmp_path, write):
    genome = write("g.fa", fasta({"c": "A" * 40 + "GATCC" + "A" * 40}))
    genes = write("a.bed", "c\t0\t30\tleft\t0\t-\nc\t60\t85\tright\t0\t+\n")
    store = cismo.build(tmp_path / "s", genome=genome, annotation=genes, upstream=25, repeats="none")
    found = cismo.scan(store, library=[matrix_for("m", "GATCC")], cutoff=1)
    assert len(found.sites) == 2
    assert read_bed(found.save(tmp_path / "o")) == [["c", "40", "45", "m", "1000", "+"]]


def test_sites_bed_leaves_out_motifs_that_are_not_significant(tmp_path):
    rng = random.Random(0)
    genome = {f"chr{n}": planted(rng, "TTACCCGGTA", 100) + dna(rng, 50) for n in range(40)}
    found = cismo.motifs(genome, null_sets=20, library="jaspar:nematodes")
    assert set(found.sites["motif"]) > {found.found[0].id}
    assert {line[3] for line in read_bed(found.save(tmp_path / "o"))} == {found.found[0].id}
