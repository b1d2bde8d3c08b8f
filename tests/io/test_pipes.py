import io
import os
import subprocess
import sys

import pytest

import cismo
from tests.support.data import fasta, read_fasta
from tests.support.small_files import LETTERS, ONE, TWO, tabs


def test_a_table_from_standard_input(write, tmp_path):
    promoters, output = write("p.fa", fasta({"a": ONE, "b": TWO})), tmp_path / "o.fa"
    command = [sys.executable, "-m", "cismo", "export", promoters, "--genes", "-", "--top", "1", "-o", output]
    subprocess.run(command, input=b"gene,padj\na,0.5\nb,0.01\n", check=True)
    assert read_fasta(output) == {"b": TWO}


def test_a_pipe_goes_by_its_own_name(write, monkeypatch, caplog, tmp_path):
    def scanned(genes):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(genes)))
        return cismo.scan(write("p.fa", fasta({"a": ONE})), genes="-", library=write("m", tabs(LETTERS)), cutoff=0.9)

    run = scanned(b"a\nz\n").run
    assert "standard input: 1 not found: z" in caplog.text
    assert run["parameters"]["genes"] == "-"
    assert "-" in [entry["path"] for entry in run["inputs"]]
    with pytest.raises(cismo.CismoError, match="names in standard input match"):
        scanned(b"z\n")
    with pytest.raises(cismo.CismoError, match="needs a file name"):
        cismo.export(tmp_path / "p.fa", "-")


def test_each_call_reads_its_pipe_afresh(write, export):
    def piped(content):
        read, written = os.pipe()
        os.write(written, content)
        os.close(written)
        try:
            return list(export(write("p.fa", fasta({"a": ONE, "b": TWO})), genes=f"/dev/fd/{read}"))
        finally:
            os.close(read)

    assert (piped(b"a\n"), piped(b"b\n")) == (["a"], ["b"])
    with pytest.raises(cismo.CismoError, match="Nothing came"):
        piped(b"")
