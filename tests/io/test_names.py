import cismo
from tests.support.data import fasta


def test_a_many_column_names_table_after_the_build(tmp_path, write):
    promoters = write("a.fa", fasta({"NM_1.2": "ACGT", "NM_2.1": "GGCC", "NM_3.1": "TTAA"}))
    biomart = "Gene stable ID,Gene start (bp),Gene name,RefSeq mRNA ID,Gene type\n"
    biomart += "ENSG01,5,ACT,NM_1,coding\nENSG01,5,ACT,,coding\nENSG02,9,MYC,NM_3,coding\n"
    exported = cismo.export(promoters, tmp_path / "o.fa", genes=["ENSG01.7", "myc"], names=write("mart.csv", biomart))
    assert exported.read_text() == ">NM_1.2 ACT\nACGT\n>NM_3.1 MYC\nTTAA\n"
