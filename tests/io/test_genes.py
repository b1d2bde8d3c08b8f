import io

import openpyxl
import pytest

import cismo
from tests.support.data import fasta, read_fasta


def test_versions_and_letter_case(picked):
    assert picked(["NM_000017", "ensg00000182378", "tp53"]) == ["NM_000017.4", "ENSG00000182378.14_PAR_Y", "TP53"]
    assert picked(["Y54G11A.17", "B", "Y54G11A.2", "Y54G11A"]) == ["Y54G11A.17", "B"]


def test_the_wrong_kind_of_name(picked, caplog):
    assert picked(["TP53", "MYC", "Trp53"]) == ["TP53", "MYC"]
    assert "1 not found: Trp53" in caplog.text
    with pytest.raises(cismo.CismoError, match=r"Only 1 of the 3.*7157.*species"):
        picked(["7157", "4609", "MYC"])


def test_excel_dates(picked, caplog):
    assert picked("TP53\n2-Sep\nMYC\n") == ["TP53", "MYC"]
    assert "into dates (2-Sep)" in caplog.text


def workbook(*rows, hidden=None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for cells in rows:
        book.active.append(cells)
    if hidden:
        book.active.row_dimensions[hidden].hidden = True
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfgene,p\r\nTP53,0.01\r\nSEPT2,0.9\r\n\r\nMYC,1e-3\r\n",
        "gene\tp\nTP53\t0.01\nSEPT2\tNA\nMYC\t0.001\n".encode("utf-16"),
        'My genes;;\n;;\n"gene";"p";"note"\n"TP53";0,01;"a; b"\n"MYC";0,001;\n"SEPT2";0,5;\n',
        '"p" "x"\n"TP53" 0.01 1\n"SEPT2" 0.5 1\n"MYC" 0.001 2\n',
        '"","gene","p"\n"1","TP53",0.01\n"2","SEPT2",0.5\n"3","MYC",0.001\n',
        workbook(["Results"], [], ["gene", "p"], ["TP53", 0.01], ["SEPT2", 0.7], ["MYC", 0.001]),
    ],
    ids=["bom", "utf-16", "semicolons", "write.table", "write.csv", "xlsx"],
)
def test_tables_as_people_save_them(picked, content):
    assert picked(content, where="p < 0.05") == ["TP53", "MYC"]
    assert picked(content, top=1) == ["MYC"]
    assert picked(content) == ["SEPT2", "TP53", "MYC"]


def test_no_row_is_lost_to_a_remark_a_quote_or_a_comma(picked, write):
    assert picked("TP53 (p53)\nMYC\nSEPT2\n") == ["SEPT2", "TP53", "MYC"]
    assert picked('gene\tnote\tp\nTP53\t"cap\t0.5\nMYC\tend\t0.01\nSEPT2\tx"\t0.01\n', where="p < 0.05") == [
        "SEPT2",
        "MYC",
    ]
    names = ["ADE5,7", "ARG5,6", "nan"]
    promoters = write("y.fa", fasta(dict.fromkeys(names, "ACGT")))
    assert (
        list(read_fasta(cismo.export(promoters, promoters.with_name("o2.fa"), genes=write("g", "\n".join(names)))))
        == names
    )


def test_rows_that_a_filter_hides_are_asked_about(picked):
    assert picked(workbook(["TP53"], ["MYC"], hidden=9)) == ["TP53", "MYC"]
    with pytest.raises(cismo.CismoError, match="hides rows"):
        picked(workbook(["TP53"], ["MYC"], hidden=2))


def test_where_chooses_among_hidden_rows_too(picked, caplog):
    filtered = workbook(["gene", "p"], ["TP53", 0.01], ["SEPT2", 0.7], ["MYC", 0.001], hidden=2)
    assert picked(filtered, where="p < 0.05") == ["TP53", "MYC"]
    assert "hides are read like the others" in caplog.text


def test_a_name_with_a_semicolon_is_no_row_of_a_table(write, export):
    promoters = write("a.fa", fasta(dict.fromkeys(["CYCD3", "CYCD3;1", "CYCD3;2"], "ACGT")))
    assert list(export(promoters, genes=write("g", "CYCD3;1\nCYCD3;2\n"))) == ["CYCD3;1", "CYCD3;2"]
