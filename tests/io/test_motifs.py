import io
import random
from pathlib import Path

import numpy as np
import pytest
from Bio import motifs as bio_motifs

import cismo
from cismo.io.motifs import WRITERS, read_matrices
from tests.support.data import matrix_for
from tests.support.random_files import library
from tests.support.small_files import LETTERS, tabs

POSITIONS = "1|7|1|1|1\n2|0|5|5|0\n3|0|0|0|10\n"
CISBP = "TF|T1\nTF Name|Abc\nGene|ENSG1\nMotif|{}\nFamily|bZIP\nSpecies|Homo_sapiens\nPos|A|C|G|T\n"
MOTIFS = {
    "CIS-BP": (f"Pos|A|C|G|T\n{POSITIONS}", ["M1_2.00"]),
    "CIS-BP's PWM.txt": (
        f"{CISBP.format('none')}\n\n{CISBP.format('a')}{POSITIONS}\n{CISBP.format('b')}{POSITIONS}",
        ["a", "b"],
    ),
    "other order": (">a\nT|G|C|A\n1|1|1|7\n0|5|5|0\n10|0|0|0\n", ["a"]),
    "UniPROBE": (
        f"Gene:  a  Motif:  A.T  Enrichment Score:  0.49\n{LETTERS}\nProtein: b|Seed k-mer: AST\n{LETTERS}",
        ["a", "b"],
    ),
    "any title": (f"a from a screen\n\n{LETTERS}", ["a"]),
    "energies first": (f"Energy matrix\n{LETTERS.replace('7', '-7')}\nProbability matrix\n\n{LETTERS}", ["M1_2.00"]),
    "RSAT": (f"; MATRIX 1\n{LETTERS.lower()}//\n{LETTERS.lower().replace(':', '')}//\n", ["matrix_1", "matrix_2"]),
    "lower case": (f"id a\npo a c g t\n{POSITIONS}//\n", ["a"]),
    "STAMP": (f"DE|a|x\n{POSITIONS}XX\nDE|b\n{POSITIONS}XX\n", ["a", "b"]),
    "numbered rows": (f">a\n{POSITIONS}", ["a"]),
    "rows alone": (POSITIONS.replace("\n", "|N\n"), ["M1_2.00"]),
    "no //": (f"ID a\nP0 A C G T\n{POSITIONS}XX\nID b\nP0 A C G T\n{POSITIONS}", ["a", "b"]),
    "mCross": (f"AC|a\nXX\nP0|A|C|G|T\n{POSITIONS}XX\nXL\n00|0\n01|1\nXX\n//\n", ["a"]),
}


@pytest.mark.parametrize("kind", MOTIFS)
def test_motif_files(write, kind):
    text, ids = MOTIFS[kind]
    matrices = read_matrices(write("M1_2.00.txt", tabs(text)))
    assert [matrix.id for matrix in matrices] == ids
    for matrix in matrices:
        assert matrix.counts.tolist() == [[7, 1, 1, 1], [0, 5, 5, 0], [0, 0, 0, 10]]


def test_four_rows_of_five_go_by_their_sums(write):
    (letters,) = read_matrices(write("m", ">m\n1 10 0 0 0\n2 0 10 0 0\n3 0 0 10 0\n4 0 0 0 10\n"))
    (positions,) = read_matrices(write("m", ">m\n1 0 9 0 0\n2 0 9 0 0\n3 0 0 9 0\n4 0 0 0 9\n"))
    assert (len(letters.counts), positions.consensus) == (5, "CCGT")


@pytest.mark.parametrize(
    ("text", "advice"),
    [(",A,C,G,T\n1,7,1,1,1\n2,0,5,5,0\n", "with tabs"), (">m\nA 1 0 0 0\nS 0 0.5 0.5 0\n", "remove the letter")],
)
def test_a_refused_layout_of_matrices_is_named(write, text, advice):
    with pytest.raises(cismo.CismoError, match=advice):
        read_matrices(write("m", text))


@pytest.mark.parametrize("text", [">m\n7 1 1 1\n0 5 x 0\n0 0 0 9\n", "ID m\nP0 A C G T\n1 7 1 1 1\n2 0 5\n3 0 0 0 9\n"])
def test_a_damaged_row_does_not_split_a_matrix(write, text):
    with pytest.raises(cismo.CismoError):
        read_matrices(write("m", text))


@pytest.mark.parametrize(
    "text",
    [
        "MEME version 4\nMOTIF m\nletter-probability matrix:\n0.7 0.1 0.1 0.1\n0 0.5 0.5 0\n0 0 0 1\n",
        "ID m\nPO T G C A\n1 .5 .5 .5 3.5\n2 0 2.5 2.5 0\n3 5 0 0 0\n//\n",
        "ID m\nP0 A C G T\n01 7 1 1 1 A\n02 0 5 5 0 S\n03 0 0 0 10 T\n",
        ">m\nA [ 7 0 0 ]\nC [ 1 5 0 ]\nG [ 1 5 0 ]\nT [ 1 0 10 ]\n",
        ">m\n7 0 0\n1 5 0\n1 5 0\n1 0 10\n",
        ">m\n7\t1\t1\t1\n0\t5\t5\t0\n0\t0\t0\t10\n",
        ">AST\tm\t4.2\n0.7\t0.1\t0.1\t0.1\n0\t0.5\t0.5\t0\n0\t0\t0\t1\n",
    ],
)
def test_motif_dialects(write, text):
    (matrix,) = read_matrices(write("m", text))
    assert matrix.id == "m"
    assert matrix.frequencies == pytest.approx(np.array([[0.7, 0.1, 0.1, 0.1], [0, 0.5, 0.5, 0], [0, 0, 0, 1]]))


def test_log_odds_are_refused(write):
    with pytest.raises(cismo.CismoError, match="log-odds"):
        read_matrices(write("m", ">m\n1.2 -0.5 -0.5 -2\n-1 0.4 0.4 -1\n"))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", WRITERS)
def test_motif_files_read_back(cli, write, kind, seed):
    matrices = library(random.Random(seed))
    cli("convert", write("in", WRITERS["jaspar"](matrices)), "--to", kind, "-o", "out")
    for before, after in zip(matrices, read_matrices(Path("out")), strict=True):
        assert after.id == before.id
        assert after.frequencies == pytest.approx(before.frequencies, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "parser"),
    [("meme", "minimal"), ("jaspar", "jaspar"), ("transfac", "transfac"), ("homer", "pfm-four-columns")],
)
def test_biopython_reads_our_motif_files(kind, parser):
    matrices = [matrix_for("a", "TGACTCA"), matrix_for("b", "CCAAT", 7)]
    for ours, theirs in zip(matrices, bio_motifs.parse(io.StringIO(WRITERS[kind](matrices)), parser), strict=True):
        assert pytest.approx(ours.frequencies, abs=1e-5) == np.array([theirs.pwm[letter] for letter in "ACGT"]).T


def test_motifs(public_files):
    for path, facts in public_files("homer", "jaspar", "meme", "transfac"):
        matrices = read_matrices(path)
        assert f"{len(matrices)} motifs, widths {[matrix.width for matrix in matrices]}" in facts, path


def test_more_factors_may_be_picked_than_a_files_name_could_hold():
    ids = list(cismo.affinities({"gene": "ACGGTCATGCAATG"}, library="jaspar:fungi"))[:60]
    assert list(cismo.affinities({"gene": "ACGGTCATGCAATG"}, library=f"jaspar:fungi:{','.join(ids)}")) == ids
