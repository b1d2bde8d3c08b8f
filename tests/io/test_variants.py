import gzip

import pandas as pd
import pysam
import pytest

from cismo import CismoError
from cismo.io import variants
from cismo.io.tables import FrameTable
from cismo.io.variants import VariantReader
from tests.support.variants import VCF_HEADER, vcf

CLEAN = vcf(("chr1", 1200, "rs1", "A", "C,AGG"), ("chr2", 7, ".", "ct", "c"))
ALLELES = [("chr1", 1200, "rs1", "A", "C"), ("chr1", 1200, "rs1", "A", "AGG"), ("chr2", 7, None, "CT", "C")]
TABLE = "chromosome\tposition\tref\talt\tid\nchr1\t1200\tA\tC,AGG\trs1\nchr2\t7\tct\tc\t\n"


def read(path):
    return list(VariantReader(path).alleles())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("chr2", "\nchr2") + "\n",
        CLEAN.replace("chr2", VCF_HEADER + "chr2"),
        CLEAN.replace("\t.\t.\t.\n", "\n").replace("\tQUAL\tFILTER\tINFO", ""),
        CLEAN.replace("\t", " "),
        CLEAN.partition("\n")[2],
        CLEAN.removeprefix(VCF_HEADER),
        TABLE,
        TABLE.partition("\n")[2],
        TABLE.partition("\n")[2].replace("1200", "1 200"),
        "My variants\n\n" + TABLE.replace("\t", ";").replace("1200", "1,200"),
        'P,SNP,ALT,REF,BP,CHR\n0.1,rs1,"C,AGG",A,1.2e3,chr1\n0.2,NA,c,ct,7,chr2\n',
        TABLE.replace("\t\n", "\tNA\n").replace("\nchr1", "\n1\tchr1").replace("\nchr2", "\n2\tchr2"),
    ],
)
def test_files_as_people_save_them(write, content):
    assert read(write("variants", content)) == ALLELES


def test_a_large_table_is_streamed_and_a_frame_is_a_table(write, monkeypatch):
    monkeypatch.setattr(variants, "BLOCK_BYTES", 2)
    path = write("variants.tsv", TABLE)
    assert read(path) == read(FrameTable(pd.read_table(path))) == ALLELES


@pytest.mark.parametrize("mode", ["wb", "wz"], ids=["bcf", "bgzip"])
def test_binary_files_and_their_truncation(write, tmp_path, mode):
    text = CLEAN.replace("#CHROM", "##contig=<ID=chr1,length=248956422>\n##contig=<ID=chr2>\n#CHROM")
    path = tmp_path / "packed"
    with pysam.VariantFile(write("v.vcf", text)) as plain, pysam.VariantFile(path, mode, header=plain.header) as packed:
        for record in plain:
            packed.write(record)
    reader = VariantReader(path)
    assert list(reader.alleles()) == ALLELES and reader.assembly == "hg38 (GRCh38)"
    with pytest.raises(CismoError, match="truncated"):
        read(write("cut", path.read_bytes()[:-28]))


def test_counts_what_is_not_spelt_out(write):
    alts = ["<NON_REF>", "C,<*>", ".", "a", "*,G", "<DEL>", "A[chr2:5[", "]chr2:5]A", ".A", "A.", "N", "R"]
    reader = VariantReader(write("v.vcf", vcf(*(("chr1", 5, ".", "A", alt) for alt in alts))))
    assert [allele[4] for allele in reader.alleles()] == ["C", "G"]
    assert +reader.counts == {"no_change": 4, "symbolic": 6, "unknown_letters": 2}


def test_a_dash_is_an_allele_of_no_bases(write):
    assert read(write("v.tsv", "1\t5\t-\tAC\n1\t9\tG\t-\n")) == [("1", 5, None, "", "AC"), ("1", 9, None, "G", "")]


@pytest.mark.parametrize("layout", ["{}", "variant\n{}", "p,variant_id\n{}"])
def test_ids_that_spell_their_alleles(write, layout):
    ids = ["rs7", "chr1:100:A:G", "1-100-a-GT", "chrUn_x-1_100_A_G_b38", "X:5:-:AC"]
    reader = VariantReader(write("ids", layout.format("\n".join("0.1," * ("," in layout) + id for id in ids))))
    assert list(reader.alleles()) == [
        ("chr1", 100, ids[1], "A", "G"),
        ("1", 100, ids[2], "A", "GT"),
        ("chrUn_x-1", 100, ids[3], "A", "G"),
        ("X", 5, ids[4], "", "AC"),
    ]
    assert +reader.counts == {"no_position": 1}


def test_counts_the_rows_without_a_position(write):
    reader = VariantReader(write("v.tsv", TABLE + "NA\tNA\tA\tC\trs2\n\t\t\t\trs3\n"))
    assert list(reader.alleles()) == ALLELES and +reader.counts == {"no_position": 2}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "chr2\t9\t.\tA", "line 5: the chromosome, position, ref or alt is missing"),
        (CLEAN.replace("\t7\t", "\tseven\t"), "line 4: the position must be a whole number"),
        (gzip.compress(CLEAN.encode())[:-20], "truncated"),
        ("chr1\t4\t5\tA\tC\n", "name its columns"),  # as BED, it would count from 0
        ("SNP\tCHR\tBP\tA1\tA2\nrs1\t1\t5\tA\tC\n", "no column headed ref or alt; .* ref is the allele of the genome"),
        ("chr1,five,A,C\nchr1,5,A,C\n", "line 1: the position"),
        ("rs1\nrs2\n", "neither VCF nor a table"),
    ],
)
def test_refuses_with_the_cause(write, content, cause):
    with pytest.raises(CismoError, match=cause):
        read(write("variants", content))
