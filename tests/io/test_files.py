import gzip

import pytest

import cismo
from cismo.io.files import read_text
from cismo.io.genome.annotation import read_annotation
from cismo.io.motifs import read_matrices
from tests.support.small_alignment import GENES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["\u2013@", "A\u00a0\nB\u00a0\n", "\u201cCD14\u201d\n", "\u00b5\tA\n", "g\u00e8ne\n"])
def test_short_text_beyond_ascii(write, text, encoding):
    assert read_text(write("text", text.encode(encoding))) == text


@pytest.mark.parametrize(
    ("read", "content", "advice"),
    [
        (read_matrices, "<?xml version='1.0'?>\n<MEME version='5'>", "XML; give the .txt"),
        (read_matrices, '{"matrix_id": "MA0001.1"}', "JSON"),
        (read_matrices, "TF_ID\tFamily_ID\nT1\tF1\n", "PWM.txt"),
        (read_matrices, "AP1\tTGASTCA\nEbox\tCACGTG\n", "iupac2meme"),
        (read_matrices, b"\x89HDF\r\n\x1a\n", "HDF5"),
        (read_annotation, b"\xeb\xf2\x89\x87\x04\x00", "bigBedToBed"),
        (read_annotation, "LOCUS       NC_000913  4641652 bp    DNA\n", "GenBank"),
        (read_annotation, "gene\tpadj\nTP53\t0.1\n", "headings chr, start and end"),
    ],
)
def test_a_refused_file_is_named_for_what_it_is(write, read, content, advice):
    with pytest.raises(cismo.CismoError, match=advice):
        read(write("file", content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(gzip.compress(b">chr1\n" + b"ACGT" * 99, mtime=0)[:-9], "truncated"), ("<html>", "web page"), ("", "empty")],
)
def test_broken_downloads(cli, write, content, cause):
    bad, genes = write("bad.gz", content), write("g.bed", GENES)
    for arguments in (["--maf", bad], ["--genome", bad], ["--genome", write("g.fa", ">chr1\nACGT"), "--repeats", bad]):
        cli.refuses(cause, "build", *arguments, "--annotation", genes, "-o", "s")
