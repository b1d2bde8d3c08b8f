from pathlib import Path

import pytest

import cismo
from cismo.engine.scan.cutoffs import Cutoff
from cismo.io.motifs import WRITERS
from cismo.methods import scan as scans
from tests.support.data import fasta, matrix_for, read_tsv
from tests.support.small_files import LETTERS, ONE, tabs


@pytest.mark.parametrize("format", WRITERS)
def test_the_command_reads_every_library_format(cli, write, format, monkeypatch):
    monkeypatch.setattr(scans, "BATCH_BASES", 10)
    library = write("lib", WRITERS[format]([matrix_for("=ap1", "TGACTCAG")]))
    promoters = write("a.fa", fasta({"a": "CCTGACTCAGCC", "b": "TTtgactcagCTGAGTCATT"}))
    cli("scan", promoters, "--library", library, "--cutoff", "0.95", "-o", "out")
    rows = [
        [row[c] for c in ("motif", "region", "start", "strand", "sequence", "score")]
        for row in read_tsv(Path("out/sites.tsv"))
    ]
    assert rows == [["'=ap1", "a", "2", "+", "TGACTCAG", "1"], ["'=ap1", "b", "10", "-", "TGACTCAG", "1"]]


@pytest.mark.parametrize("text", ["strict", "1.5", "1e-4", "p=0"])
def test_unclear_cutoffs(text):
    with pytest.raises(cismo.CismoError, match="p="):
        Cutoff.parse(text)


def test_scan_names_the_matrices_that_can_have_no_site(write, caplog):
    inputs = {"input": write("p.fa", fasta({"a": ONE})), "library": write("m", tabs(f">short\n{LETTERS}"))}
    assert len(cismo.scan(**inputs, cutoff="p=0.2").sites)
    assert "no possible site" not in caplog.text
    assert not len(cismo.scan(**inputs, cutoff="p=1e-4").sites)
    assert "1 of 1 matrices no possible site (short)" in caplog.text
