import itertools
import subprocess
import sys
from pathlib import Path

import pytest

import cismo
from tests.support.data import fasta, read_fasta, read_tsv

NAMES = ["A", "B", "C", "D", "CCL2", "CCL21", "RPL3", "RPL31", "LYZ", "ENSG01", "ENSG02", "7", "8"]
DESEQ = "gene,log2FoldChange,pvalue,padj\nA,-0.1,0.8,0.9\nB,-4,1e-9,1e-8\nC,-2,1e-5,1e-4\nD,3,1e-7,1e-6\n"


@pytest.fixture
def promoters(write):
    return write("p.fa", fasta(dict.fromkeys(NAMES, "ACGTACGTAC")))


@pytest.fixture
def chosen(tmp_path, write, promoters):
    def chosen(table, **options):
        path = cismo.export(promoters, tmp_path / "o.fa", genes=write("table", table), force=True, **options)
        return " ".join(read_fasta(path))

    return chosen


@pytest.mark.parametrize(
    "heading", ["Pr(>F)", "Pr(>|t|)", "Pr..F.", "lfsr", "E-value", "evalue", "q.value", "p_raw", "homolog_pval"]
)
def test_small_is_best_under_these_headings(chosen, heading):
    table = f"gene\t{heading}\nA\t0.5\nB\t1e-9\nC\t0.99\n"
    assert (chosen(table, top=1), chosen(table, bottom=1)) == ("B", "C")
    assert chosen(table, where=f"{heading} < 0.05") == "B"


@pytest.mark.parametrize(("heading", "sign"), [("-log10(p)", ""), ("neg_log10_padj", ""), ("Log P-value", "-")])
def test_logarithms_of_p_values(chosen, heading, sign):
    assert chosen(f"gene\t{heading}\nA\t{sign}0.3\nB\t{sign}9\nC\t{sign}2\n", top=1) == "B"


@pytest.mark.parametrize(
    ("table", "highest"),
    [
        ("A\t0.5\nB\t1e-9\nC\t0.99\n", "C"),
        ("gene\tchance\nA\t0.5\nB\t0.01\n", "A"),
        ("A\t2\nB\t1\nC\t3\n", "C"),
        ("Name\tScore\nA\t0.5\nB\t1e-9\nC\t1\n", "C"),
        ("A\t-2\nB\t-9\nC\t-3\n", "A"),
    ],
)
def test_an_unclear_end_is_asked_for_and_the_advice_works(chosen, table, highest):
    with pytest.raises(cismo.CismoError, match=r"unclear which end is best.*:lowest"):
        chosen(table, top=1)
    assert chosen(table, bottom=1) == chosen(table, top=1, column="2:lowest") == "B"
    assert chosen(table, top=1, column="2:highest") == highest


def test_scores_and_plain_lists(chosen):
    assert chosen("gene\tscore\nA\t0.5\nB\t1e-9\n", top=1) == "A"
    assert chosen("A\t-3\nB\t2.5\nC\t1\n", top=1) == "B"
    assert chosen("gene\tshare\nA\t0.2\nB\t0.9\n", top=1, column="share") == "B"
    assert (chosen("C\nA\nB\n", top=1), chosen("C\nA\nB\n", bottom=2)) == ("C", "A B")
    assert chosen('"","x"\n"A",2.5\n"B",7\n', top=1) == "B"
    assert chosen("symbol\tentrez_id\nC\t10\nA\t99\n", top=1) == "C"


def test_both_ends_of_a_fold_change(chosen):
    by = {"column": "log2FoldChange"}
    assert (chosen(DESEQ, top=1, **by), chosen(DESEQ, bottom=2, **by)) == ("D", "B C")
    for end in ("top", "bottom"):
        assert chosen(DESEQ, where="log2FoldChange < 0", **by, **{end: 1}) == "B"
    assert chosen("gene,FoldChange\nA,0.9\nB,0.1\nC,3\n", where="FoldChange < 1", top=1) == "B"
    assert chosen(DESEQ, bottom=1, column="padj") == "A"
    with pytest.raises(cismo.CismoError, match="add `column` log2FoldChange for the most down-regulated"):
        chosen(DESEQ, bottom=1)


def test_the_most_significant_rows_may_go_both_ways(chosen, caplog):
    assert chosen(DESEQ, top=1) == "B"
    assert "are all down-regulated" in caplog.text
    assert chosen(DESEQ, top=3) == "B C D"
    assert "mix 1 up- and 2 down-regulated" in caplog.text


def test_markers_of_several_clusters(chosen, caplog):
    table = "gene,cluster,p_val\nA,0,1e-9\nB,1,1e-20\n"
    assert chosen(table, top=1, where="cluster == 0") == "A"
    assert "WARNING" not in caplog.text
    assert chosen(table, top=1) == "B"
    assert "all 2 values of cluster" in caplog.text


def test_where_with_brackets(chosen):
    assert chosen(DESEQ, where="padj < 1e-5 and (log2FoldChange > 1 or log2FoldChange < -1)") == "B D"
    assert chosen(DESEQ, where="(padj > 0.5) or (abs(log2FoldChange) > 1 and padj > 1e-5)") == "A C"
    with pytest.raises(cismo.CismoError, match="Cannot read"):
        chosen(DESEQ, where="(padj < 1e-5 and log2FoldChange > 1")


def test_scanpy_markers_go_by_their_score(chosen):
    table = ",names,scores,logfoldchanges,pvals\n0,A,9,2,1e-20\n1,B,5,1,1e-8\n2,C,0.1,0,0.9\n3,D,-30,-5,1e-99\n"
    assert (chosen(table, top=2), chosen(table, bottom=1)) == ("A B", "D")


def test_ties_do_not_depend_on_the_order_of_rows(chosen):
    for rows in itertools.permutations(["A,1,0\n", "B,-4,0\n", "C,1,0\n"]):
        assert chosen("gene,logFC,FDR\n" + "".join(rows), top=2) == "A B"


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ('"","p_val","cluster","gene"', '"{0}",1e-9,{1},"{2}"'),
        ("p_val\tcluster\tgene", "{0}\t1e-9\t{1}\t{2}"),
        ("gene\tp_val\tcluster", "{0}\t{2}\t1e-9\t{1}"),
        ("neighbour,cluster,Gene Symbol", "{0},{1},{2}"),
    ],
)
def test_the_column_headed_gene_beats_row_names(chosen, header, line):
    rows = [("CCL2", 0, "CCL2"), ("RPL3", 0, "RPL3"), ("LYZ", 1, "LYZ"), ("CCL21", 1, "CCL2"), ("RPL31", 1, "RPL3")]
    table = "\n".join([header, *(line.format(*row) for row in rows)])
    assert chosen(table, where="cluster == 1") == chosen(table) == "CCL2 RPL3 LYZ"


def test_ids_serve_where_the_symbols_are_unknown(chosen):
    assert chosen(",symbol,p\nENSG01,TP53,0.01\nENSG02,NA,0.02\n") == "ENSG01 ENSG02"


def test_where_reads_labels_and_runs_nothing(chosen, tmp_path):
    table = "gene\tcluster\nA\t1\nB\t2a\nC\tT and NK\n"
    assert chosen(table, where="cluster == 1 or cluster == 'T and NK'") == "A C"
    for text in (f"__import__('os').mkdir('{tmp_path}/ran') == 1", "cluster ==", ""):
        with pytest.raises(cismo.CismoError, match=r"no column|Cannot read"):
            chosen(table, where=text)
    assert not (tmp_path / "ran").exists()


def test_bottom_on_the_command_line(cli, write, promoters):
    export = "export", promoters, "--genes", write("de.csv", DESEQ), "-o", "o.fa"
    cli.refuses("not both", *export, "--top", 1, "--bottom", 1)
    cli(*export, "--bottom", 1, "--column", "log2FoldChange")
    assert list(read_fasta(Path("o.fa"))) == ["B"]


def test_a_gene_list_is_read_without_pandas(write, promoters):
    code = (
        "import sys, cismo\n"
        "found = cismo.scan(sys.argv[1], sys.argv[2], library='jaspar:diatoms', cutoff=0.5)\n"
        "found.save(sys.argv[2] + '.out')\n"
        "print(len(found.regions), 'pandas' in sys.modules)"
    )
    command = [sys.executable, "-c", code, promoters, write("genes", "A\nB\n")]
    assert subprocess.check_output(command, text=True).split() == ["2", "False"]


def test_expression_tables(cli, write, simulated):
    values = ["NA", "inf", "5", *(str(n % 7) for n in range(37))]
    lines = "".join(f"SIM{n + 1:06}\t{value}\t{n / 40}\n" for n, value in enumerate(values))
    table, store = write("de.tsv", f"log2FoldChange\tpadj\n{lines}SIM000003\t-5\t1\n"), simulated / "store.zarr"
    cli.refuses('add --where "padj < 0.05"', "motifs", store, "--genes", table, "-o", "m")
    quick = "--library", "jaspar:diatoms", "--generations", 1, "--folds", 0, "--restarts", 1
    messages = cli("modules", store, "--expression", table, "--split", 3, *quick, "-o", "m").stderr
    assert "2 rows without a name or a finite value" in messages
    assert "1 genes have several rows" in messages
    assert {row["region"]: row["set"] for row in read_tsv(Path("m/scores.tsv"))}["SIM000003"] == "B"


@pytest.mark.parametrize("heading", ["p_val_adj", "pvals_adj", "KO_vs_WT_padj", "adj.P.Val", "FDR p-value", "PValue"])
def test_top_takes_small_p_values_under_any_name(picked, heading):
    assert picked(f"gene\t{heading}\nTP53\t0.5\nMYC\t0.01\n", top=1, column=heading) == ["MYC"]
    assert picked("gene\t-log10(padj)\nTP53\t0.5\nMYC\t9\n", top=1) == ["MYC"]


@pytest.mark.parametrize(
    ("heading", "values", "best"),
    [
        ("rank.AUC", "1 2 3 5 4", "A"),
        ("neg|rank", "1 2 3 4 5", "A"),
        ("Top", "1 4 3 2 5", "A"),
        ("rank", "5 4 3 2 1", "A"),
        ("neg|score", "1e-9 1e-5 0.01 0.2 0.9", "A"),
        ("score", "9 7 4 5 1", "A"),
        ("rank_score", "9.5 1 7 4 5", "A"),
        ("baseMean", "1 2 3 4 5", "LYZ"),
    ],
)
def test_the_best_end_is_checked_against_the_p_values(chosen, heading, values, best):
    rows = zip(["A", "B", "C", "D", "LYZ"], values.split(), [1e-9, 1e-5, 0.01, 0.2, 0.9], strict=True)
    table = f"gene,{heading},pval\n" + "".join(f"{gene},{value},{p}\n" for gene, value, p in rows)
    assert chosen(table, top=1, column=heading) == best


@pytest.mark.parametrize(
    ("heading", "down", "least"), [("b", -2, 0), ("log2(FC)", -2, 0), ("Fold", -2, 0), ("fc", 0.2, 1)]
)
def test_effects_under_other_headings(chosen, caplog, heading, down, least):
    assert chosen(f"id,{heading},pval\nA,{down},1e-9\nB,3,1e-5\nC,3,0.5\n", top=2) == "A B"
    assert f'mix 1 up- and 1 down-regulated genes; --where "{heading} > {least}"' in caplog.text


def test_a_cell_with_several_genes_is_always_split(chosen):
    table = "gene\tq_value\nB,D\t1e-9\nA /// LYZ\t0.01\nC\t0.5\n"
    assert (chosen(table), chosen(table, where="q_value < 0.05"), chosen(table, top=2)) == (
        "A B C D LYZ",
        "A B D LYZ",
        "B D",
    )


@pytest.mark.parametrize(
    "table",
    [
        "gene,note,padj\nA,,0.01\nB,,0.5\n",
        "#gene\t\tpadj\nA\t\t0.01\nB\t\t0.5\n",
        "gene,padj,\nA,0.01,\nB,0.5,\n",
        "gene,padj,\nA,0.01,0.9\nB,0.5,0.01\n",
        "symbol,id,padj\n,A,0.01\n,B,0.5\n",
        "padj\tnote\nA\t0.01\t\nB\t0.5\t\n",
        ",gene,padj\n,A,0.01\n,B,0.5\n",
        "gene,padj,note\nA,0.01\nB,0.5\n",
    ],
)
def test_an_empty_column_leaves_the_header_in_place(chosen, table):
    assert chosen(table, where="padj < 0.05") == "A"


@pytest.mark.parametrize("table", ["gene,padj\n", '"","baseMean","padj"\n', "baseMean\tpadj\n"])
def test_a_table_without_rows(chosen, table):
    with pytest.raises(cismo.CismoError, match=r"has headings \(.*padj\) and no rows"):
        chosen(table, where="padj < 0.05")


def test_the_user_may_name_the_column_of_genes(chosen):
    table = "up,down\nA,C\nB,D\n"
    with pytest.raises(cismo.CismoError, match="choose one with `gene_column`"):
        chosen(table)
    assert (chosen(table, gene_column="down"), chosen(table, gene_column="1")) == ("C D", "A B")


def test_counts_are_not_taken_for_intervals(chosen):
    assert chosen("A\t30\t10\nB\t1\t5\n", top=1, column="2") == "A"
