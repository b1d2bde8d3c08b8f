"""Tables with the columns that each tool's own source or manual gives them."""

import math

import pytest

import cismo
from cismo.cluster.runner import Runner
from cismo.io.genome.annotation import read_annotation
from cismo.methods.job import Job
from cismo.options.analyses import FindOptions
from cismo.questions.genes import find_chosen_genes
from tests.support.data import fasta, read_fasta
from tests.support.small_files import tabs

# By p-value the order is UP, DOWN, T, B, FLAT. T and B are genes, and also limma's headings.
GENES = {"UP": (1e-30, 3.5), "DOWN": (1e-20, -2.5), "T": (1e-4, 1.5), "B": (0.01, -0.5), "FLAT": (0.9, 0.1)}
# A header, and a row with the gene, its number, its p-value, its log fold change, the size of that, and -log10 p.
TOOLS = {
    "DESeq2": ('"",baseMean,log2FoldChange,lfcSE,stat,pvalue,padj', "{g},9.5,{e},0.2,{e},{p},{p}"),
    "DESeq2, merged": ("Row.names,lfcSE,log2FoldChange,pvalue,entrez", "{g},0.2,{e},{p},{n}"),
    "edgeR": ("genes|logFC|logCPM|F|PValue|FDR", "{n}|{g}|{e}|4.1|{a}|{p}|{p}"),
    "limma": ("logFC AveExpr t P.Value adj.P.Val B", "{g} {e} 7.1 {e} {p} {p} {l}"),
    "limma, B first": ("B|logFC|P.Value", "{g}|{l}|{e}|{p}"),
    "GEO2R": (
        "ID|adj.P.Val|P.Value|t|B|logFC|Gene.symbol|Gene.title",
        "{n}_at|{p}|{p}|{e}|{l}|{e}|{g}///{g}|T cell factor",
    ),
    "GEO2R, RNA-seq": (
        "GeneID|padj|pvalue|lfcSE|stat|log2FoldChange|baseMean|Symbol",
        "9{n}|{p}|{p}|0.1|{e}|{e}|9|{g}",
    ),
    "cuffdiff": ("test_id|gene|locus|log2(fold_change)|test_stat|p_value", "XLOC_{n}|{g},{g}|chr1:1-9|{e}|{e}|{p}"),
    "sleuth": ("target_id|ext_gene|pval|qval|b|se_b", "ENST0{n}.1|{g}|{p}|{p}|{e}|0.2"),
    "Seurat": ("p_val|avg_log2FC|pct.1|pct.2|p_val_adj|cluster|gene", "{g}.1|{p}|{e}|0.5|0.1|{p}|T|{g}"),
    "Seurat, scaled": (",p_val,avg_diff,pct.1,pct.2", "{g},{p},{e},0.5,0.1"),
    "presto": ("feature,group,avgExpr,logFC,statistic,auc,pval,padj", "{g},B,1.5,{e},77,0.6,{p},{p}"),
    "scran": (",Top,p.value,FDR,summary.logFC,logFC.2", "{g},{n},{p},{p},{e},{e}"),
    "csaw": ("gene,num.tests,num.up.logFC,num.down.logFC,PValue,direction,rep.logFC", "{g},9,{n},1,{p},up,{e}"),
    "ArchR's genes": (",seqnames,start,end,strand,name,idx,Log2FC,FDR", "{n},chr1,900,{n}00,2,{g},{n},{e},{p}"),
    "Loupe": ("FeatureID,FeatureName,C1 Average,C1 Log2 Fold Change,C1 P-Value", "ENSG0{n},{g},1.5,{e},{p}"),
    "a volcano plot": ("gene|logFC|-log10(padj)", "{g}|{e}|{l}"),
    "Perseus": ("Gene names|-Log T-test p-value A_B|T-test q-value A_B|T-test Difference A_B", "{g}|{l}|0|{e}"),
    "Partek": ("Gene symbol|P-value (A vs B)|FDR step up (A vs B)|Fold change (A vs B)", "{g}|{p}|{p}|{e}"),
    "R's table, saved again": ("baseMean,log2FoldChange,stat,pvalue,padj,", "{g},9.5,{e},{e},{p},{p}"),
    "a flag before the p-values": ("gene,logFC,pass_fdr,P", "{g},{e},{f},{p}"),
    "edited by hand": ("gene_id|log2.fold.change|P.adjusted", "{g}|{e}|{p}"),
    "DESeq2, s-values": ("gene,log2FoldChange,pvalue,padj_IHW,svalue", "{g},{e},{p},0.{f},1e-{n}"),
    "BGI": ("gene,log2 (KO/WT),Qvalue (KO/WT)", "{g},{e},{p}"),
    "a title with a year": ("Exported,2024\ngene,logFC,FDR", "{g},{e},{p}"),
}


def table(header, row):
    values = ({"g": g, "p": p, "e": e, "a": abs(e), "l": round(-math.log10(p), 2)} for g, (p, e) in GENES.items())
    return tabs("\n".join([header, *(row.format(n=n, f=int(n < 3), **own) for n, own in enumerate(values, 1))]) + "\n")


@pytest.fixture
def chosen(tmp_path, write):
    promoters = write("p.fa", fasta(dict.fromkeys(GENES, "ACGT")))

    def chosen(text, **options):
        path = cismo.export(promoters, tmp_path / "o.fa", genes=write("table", text), force=True, **options)
        return " ".join(read_fasta(path))

    return chosen


@pytest.mark.parametrize("tool", TOOLS)
def test_the_genes_their_p_values_and_their_direction(chosen, caplog, tool):
    assert chosen(table(*TOOLS[tool]), top=2) == "UP DOWN"
    assert "mix 1 up- and 1 down-regulated" in caplog.text


@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("gene|pvalue|FDR", "{g}|{l}|{p}", "pvalue"),
        ("gene|minusLog10Pval", "{g}|{l}", None),
        ("gene|rank", "{g}|{e}", None),  # GSEA's metric
        ("gene|min_rank_AUC", "{g}|{n}", None),
        ("gene|E-value", "{g}|{n}.5", None),
        ("gene|corr_p", "{g}|{p}", None),
        ("gene|RRA|p", "{g}|{p}|{p}", "RRA"),
        (",myAUC,avg_diff,power", "{g},0.9,{e},0.8", "avg_diff"),
    ],
)
def test_the_cells_say_which_end_is_best(chosen, header, row, column):
    assert chosen(table(header, row), top=1, column=column) == "UP"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id|neg_score", "{g}|{p}"),
        ("gene|pvalue", "{g}|{l}"),
        ("gene|order", "{g}|{n}"),
        ("gene|percentile_rank", "{g}|{n}0"),
        ("gene|rank", "{g}|0.{n}"),
        ("gene|signed_pvalue", "{g}|{e}"),
        ("gene|1-p", "{g}|{p}"),
        ("gene|log-rank p", "{g}|{p}"),
    ],
)
def test_what_the_cells_leave_open_is_asked(chosen, header, row):
    with pytest.raises(cismo.CismoError, match="unclear which end is best"):
        chosen(table(header, row), top=1, column="2")


def test_an_unsigned_statistic_gives_no_direction(chosen, caplog):
    caplog.set_level("INFO", "cismo")
    chosen(table("target_id|pval|test_stat", "{g}|{p}|{l}"), top=1)
    assert "names from target_id, p-values from pval, no up or down" in caplog.text


def test_each_comparison_has_its_own_direction(chosen, caplog):
    text = table("gene,A logFC,A p-value,B logFC,B p-value", "{g},-{a},0.5,{e},{p}")
    assert chosen(text, top=2, column="B p-value") == "UP DOWN"
    assert '"B logFC > 0" keeps' in caplog.text


def test_several_tests_need_a_choice(chosen, caplog):
    text = table("gene,A_logFC,A_pvalue,B_logFC,B_pvalue", "{g},{e},{p},{a},1e-{n}")
    assert chosen(text, top=1, where="B_logFC > 0") == chosen(text, top=1, where="B_pvalue < 0.5") == "FLAT"
    assert chosen(text, top=1, where="A_logFC > 0") == "UP"
    assert "WARNING" not in caplog.text
    joined = table("gene,logFC,pvalue,logFC.1,pvalue.1", "{g},{e},{p},{e},1e-{n}")
    assert chosen(joined, top=1, where="logFC.1 > 0") == "FLAT"
    for where in (None, "A_logFC > 0 and B_logFC > 0", "gene != T"):
        with pytest.raises(cismo.CismoError, match=r"several tests.*A_pvalue, B_pvalue"):
            chosen(text, top=1, where=where)


@pytest.mark.parametrize(
    ("heading", "best", "worst"),
    [("FDR", "1.2E\u221209", "9E\u221201"), ("p_adj", "1e-9", "145"), ("P", "< 2.2e-16", "0.5")],
)
def test_p_values_as_papers_print_them(chosen, heading, best, worst):
    text = f"gene,logFC,{heading}\nUP,3,{worst}\nT,1,{best}\n"
    assert chosen(text, top=1) == chosen(text, where=f"{heading} < 0.05") == "T"


def test_ties_of_corrected_p_values_go_by_their_own_test(chosen):
    text = table("id,JTK_pvalue,meta2d_pvalue,meta2d_BH.Q", "{g},1e-{n},{p},0.01")
    assert chosen(text, top=1, where="meta2d_BH.Q < 0.05") == "UP"


def test_a_bound_passes_itself(chosen):
    assert chosen("gene,p\nUP,<0.001\nT,0.001\n", where="p < 0.001") == "UP"


def test_doubtful_p_values_are_not_passed_over(chosen):
    with pytest.raises(cismo.CismoError, match=r"Column padj .* unclear"):
        chosen(table("gene,logFC,padj", "{g},{e},{l}"), top=1)


@pytest.mark.parametrize("heading", ["False discovery rate", "T-test", "p-Wert"])
def test_cells_like_p_values_are_not_passed_over(chosen, heading):
    text = table(f"gene,logFC,{heading}", "{g},{e},{p}")
    with pytest.raises(cismo.CismoError, match="may hold p-values"):
        chosen(text, top=2)
    assert (chosen(text, top=2, column=f"{heading}:lowest"), chosen(text, top=2, column="logFC")) == ("UP DOWN", "UP T")


def test_the_best_end_of_a_column_that_is_kept_low_is_asked_for(chosen):
    text = "gene,KO/WT\nUP,8\nDOWN,0.1\nB,0.4\nT,3\n"
    assert chosen(text, top=1, where="KO/WT > 2", column="KO/WT") == "UP"
    assert chosen(text, top=1, where="KO/WT < 0.5", column="KO/WT:lowest") == "DOWN"
    with pytest.raises(cismo.CismoError, match="unclear which end is best"):
        chosen(text, top=1, where="KO/WT < 0.5", column="KO/WT")


def test_only_top_is_told_the_best_end(chosen):
    with pytest.raises(cismo.CismoError, match="Only `top` takes :lowest"):
        chosen(table(*TOOLS["DESeq2"]), bottom=1, column="log2FoldChange:lowest")


@pytest.mark.parametrize(("labels", "are_groups"), [("ab", True), ("12", True), ("aaab", False)])
def test_genes_that_repeat_across_a_column_are_in_groups(chosen, caplog, labels, are_groups):
    chosen("gene,ident,p\n" + "".join(f"{g},{label},{p}\n" for label in labels for g, (p, _) in GENES.items()), top=1)
    assert ("all 2 values of ident" in caplog.text) == are_groups


def test_rows_are_counted_as_the_file_has_them(chosen, caplog):
    caplog.set_level("INFO", "cismo")
    chosen("gene,p\nUP;DOWN,0.01\nT,0.5\nB;FLAT,NA\n", where="p < 0.05")
    assert "1 of 3 rows have p < 0.05" in caplog.text and "1 rows have no p" in caplog.text


def test_log_odds_below_zero_do_not_go_down(chosen):
    assert chosen(table("gene,B,P.Value", "{g},-{n}.5,{p}"), top=1, column="B") == "UP"


@pytest.mark.parametrize("header", [",0", "", "No.,gene", "position,gene"])
def test_a_column_that_counts_the_rows_ranks_nothing(chosen, header):
    assert chosen(table(header, "10{n},{g}"), top=2) == "UP DOWN"


def test_a_sorted_index_is_no_value(chosen):
    rows = "7,UP\n30,T\n2,B\n"
    assert chosen(",0\n" + rows, top=1) == "UP"
    with pytest.raises(cismo.CismoError, match="unclear which end is best"):
        chosen(rows, top=1)


def test_clusters_are_compared_as_they_are_spelt(chosen):
    text = "gene,cluster,part\nUP,1.1,1.1\nT,1.10,1.10\nB,None,2.0\n"
    assert chosen(text, where="cluster == 1.1") == chosen(text, where="part == '1.1'") == "UP"
    assert chosen(text, where="cluster == 'None'") == chosen(text, where="part == '2'") == "B"


@pytest.mark.parametrize(
    "text", ["Term|P-value|Genes\na b|1e-5|UP;DOWN\nc|0.5|T;B", "ID|P-value|geneID\nGO:1|1e-5|UP/DOWN\nGO:2|0.5|N/A"]
)
def test_the_genes_of_enriched_terms(chosen, text):
    assert chosen(tabs(text), where="P-value < 0.05") == "UP DOWN"


def test_ids_as_pandas_and_rsem_write_them(chosen):
    assert chosen("ENSG00000100000.3_UP\nENSG00000100007_T\n") == "UP T"
    assert cismo.load({"7157": "ACGT"}).lookup.find("7157.0").rows == (0,)


def test_a_clusters_markers_may_go_both_ways(chosen, caplog):
    text = table(*TOOLS["Seurat"])
    assert chosen(text, where="cluster == T and abs(avg_log2FC) > 2") == "UP DOWN"
    assert "WARNING" not in caplog.text
    assert chosen(text, where="cluster == T and p_val < 1e-9") == "UP DOWN"
    assert "mixed in the chosen rows" in caplog.text


def test_clusters_called_by_numbers_are_headings(chosen):
    assert chosen(table('"0" "1" "2"', '"{g}" {n} {e} 0'), top=1, column="1") == "UP"


def test_row_numbers_are_no_entrez_ids(write, tmp_path):
    promoters = write("p.fa", fasta(dict.fromkeys(["7", "12", "100507436"], "ACGT")))
    with pytest.raises(cismo.CismoError, match="None of the 2 names"):
        cismo.export(promoters, tmp_path / "o.fa", genes=write("t", ",gene\n12,ENSG01\n7,ENSG02\n"))
    found = cismo.export(promoters, tmp_path / "o.fa", genes=write("t", ",gene\n100507436,MICA\n7,X\n"))
    assert list(read_fasta(found)) == ["7", "100507436"]
    with pytest.raises(cismo.CismoError, match="Places need regions with coordinates"):
        cismo.export(promoters, tmp_path / "p2.fa", genes=write("bed", "7 10 30\n7 50 90\n"))


def test_a_gene_with_two_ids_in_its_cell_counts_once(chosen):
    assert chosen("gene,logFC\nUP|up,3\nT|6862,2\nB,1\n", top=2) == "UP T"


def test_genes_that_repeat_are_no_chromosomes(chosen):
    assert chosen("UP 0 5\nUP 1 9\nT 0 2\nT 1 3\n") == "UP T"


def test_joined_tables_repeat_their_header(chosen):
    assert chosen(2 * table(*TOOLS["DESeq2"]), where="padj < 1e-9") == "UP DOWN"


# Two rows each, then the first one's name, summit and score.
PEAKS = {
    "gappedPeak": ("1|10|30|p|11|.|0|0|0|1|20|0|8.5|13|11\n1|50|90|q|17|.|0|0|0|2|1,9|0,31|9|20|17", "p", None, 8.5),
    "bdgpeakcall": ("track type=narrowPeak\n1|10|30|p|20|.|0|0|0|4\n1|50|90|q|30|.|0|0|0|9", "p", 14, 20),
    "Signac's CallPeaks": (
        "seqnames,start,end,width,strand,name,score,fold_change,neg_log10pvalue_summit,relative_summit_position\n"
        "1,11,30,20,*,p,50,4.5,9,4\n1,51,90,40,*,q,60,5.5,11,20",
        *("p", 14, 50),
    ),
    "BED6 and counts": ("1|10|30|p|7|.|3|5|9|2\n1|50|90|q|8|.|12|30|9|11", "p", None, 7),
    "BED6 and DESeq2": ("1|10|30|p|7|.|55.5|-1.5|0.01\n1|50|90|q|8|.|12.5|2.5|0.2", "p", None, 7),
    "broadPeak and a count": ("1|10|30|p|7|.|2.5|4.1|3.1|1\n1|50|90|q|8|.|3.5|9.5|8.5|1", "p", None, 2.5),
    "BED6, means and a count": ("1|10|30|p|7|.|9.5|6.5|1.5|9\n1|50|90|q|8|.|2.5|4.5|9.5|20", "p", None, 7),
    "bedtools coverage": ("1|10|30|p|7|.|2|15|20|0.75\n1|50|90|q|8|.|3|10|40|0.25", "p", None, 7),
    "joined to two files": ("1|10|30|1|1|20|90\n1|10|30|2|1|5|15", "1:10-30", None, None),
    "methylKit": ("chr|start|end|strand|qvalue|meth.diff\n1|11|30|*|0.01|-25.5", "1:10-30", None, None),
    "a gene's start beside it": ("chr|start|end|strand|geneStart\n1|10|30|*|70", "1:10-30", None, None),
    "merged with biomaRt": (
        "chr|start|end|peak|chromosome_name|start_position|end_position\n1|10|30|p|1|50|90",
        *("p", None, None),
    ),
    "ChIPseeker": (
        "seqnames,start,end,width,strand,V4,V5,V6,V7,V8,V9,V10,geneStart\n1,11,30,20,*,p,9,.,7.5,3,2,8,70",
        *("p", 18, 7.5),
    ),
    "narrowPeak from pandas": ("0,1,2,3,4,5,6,7,8,9\n1,10,30,p,9,.,7.5,3,2,8", "p", 18, 7.5),
    "BED3 and counts": ("1|10|30|5|7|9\n1|50|90|5|8|2", "1:10-30", None, None),
    "BED4 and counts": ("1|10|30|p|5|7|9\n1|50|90|q|6|8|2", "p", None, None),
    "bedGraph of counts": ("1|10|30|5\n1|50|90|5\n1|90|99|7", "1:10-30", None, 5),
    "intersect -wao, no overlaps": ("1|10|30|p|7|.|.|-1|-1|0\n1|50|90|q|8|.|.|-1|-1|0", "p", None, 7),
    "BEDPE": ("1|10|30|1|70|90|a|5\n1|50|90|2|10|30|b|6\n2|50|90|2|95|99|c|7", "1:10-30", None, None),
    "p-values as scores": ("1|10|30|p|1e-9|+\n1|50|90|q|0.01|+", "p", None, None),
    "a rank as bedGraph": ("chr|start|end|rank\n1|10|30|1.5\n1|50|90|3", "1:10-30", None, None),
    "kinds are no names": ("chr|start|end|kind\n1|10|30|TSS\n1|50|90|TSS", "1:10-30", None, None),
    "nor are sequences": ("chr|start|end|sequence\n1|10|30|ACGT\n1|50|90|GGCC", "1:10-30", None, None),
    "a commented header": ("# chr start end name summit\n1 10 30 p 4\n1 50 90 q 9", "p", 14, None),
}


@pytest.mark.parametrize("kind", PEAKS)
def test_a_format_must_fit_every_column(write, kind):
    text, name, summit, score = PEAKS[kind]
    peak, *_ = read_annotation(write("peaks", tabs(text) + "\n"))
    assert (peak.name, peak.start, peak.end, peak.summit) == (name, 10, 30, summit)
    assert math.isnan(peak.score) if score is None else peak.score == score


def test_a_file_may_say_by_its_name_that_it_is_narrowpeak(write):
    peak, _ = read_annotation(write("a.narrowPeak", tabs("1|10|30|p|7|.|9|6|1|0\n1|50|90|q|8|.|2|4|9|1\n")))
    assert (peak.summit, peak.score) == (10, 9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("peak_chr|peak_start|peak_end|chr|start|end|strand\n1|10|30|1|50|90|-", "several intervals"),
        ("gene_chr|gene_start|gene_end|peak_chr|peak_start|peak_end\n1|10|30|1|50|90", "several intervals"),
        ("chr|start|end|gene_start|gene_end|strand\n1|10|30|50|90|-", "own strand"),
        ("chr|start|end|log2FC|FDR|direction\n1|10|30|2|0.01|+", "own strand"),
        ("1|10|30|p|2.5|gain", "strand=none"),
        ("1|1|10|30\n2|1|50|90\n3|2|10|30", "row numbers"),
    ],
)
def test_doubtful_intervals_are_refused(write, text, cause):
    with pytest.raises(cismo.CismoError, match=cause):
        read_annotation(write("peaks", tabs(text) + "\n"))


@pytest.mark.parametrize(
    ("text", "named", "start", "strand"),
    [
        ("Chr|Start|End|Nearest gene|Distance to TSS|Strand\n1|10|30|g|175|-", [], 10, 0),
        ("chr|start|end|gene|Distance to start|strand\n1|10|30|g|175|-", [], 10, 0),
        ("chr|start|end|log2FC|FDR|direction\n1|10|30|-2|0.01|Down", [], 10, 0),
        ("peak_chr|peak_start|peak_end|log2FC|FDR|change\n1|10|30|-2|0.01|loss", [], 10, 0),
        ("chr|start|end|gene|score|strand|distance\n1|10|30|g|0|-|175", [], 10, -1),
        ("chr|start|end|gene_start|gene_end|strand\n1|10|30|50|90|-", ["strand=none"], 10, 0),
        ("chr|start|end|peak_start|peak_end\n1|10|30|50|90", ["start=peak_start", "end=peak_end"], 50, 0),
    ],
)
def test_an_interval_takes_only_its_own_columns(write, text, named, start, strand):
    (peak,) = read_annotation(write("peaks", tabs(text) + "\n"), named)
    assert (peak.start, peak.strand) == (start, strand)


def test_a_gtf_that_a_spreadsheet_saved(write):
    (gene,) = read_annotation(write("a", tabs('c|x|exon|11|30|.|+|.|"gene_id ""g""; transcript_id ""t"";"\n')))
    assert (gene.name, gene.gene) == ("t", "g")


@pytest.mark.parametrize("name", ["gene-Adh", "FBgn01", "Adh1", "AAF53", "XLOC_1"])
def test_a_gene_is_found_as_its_annotation_spells_it(tmp_path, write, name):
    text = "c|x|gene|11|30|.|+|.|ID=gene-Adh;flybase_id=FBgn01;geneName=Adh1;accession=AAF53\n"
    text += "c|x|mRNA|11|30|.|+|.|ID=t;Parent=gene-Adh;geneID=XLOC_1\n"
    inputs = {"annotation": write("a", tabs(text)), "genome": write("g", fasta({"c": "ACGT" * 10}))}
    assert cismo.build(tmp_path / "s", threads=1, **inputs).lookup.find(name).rows == (0,)


@pytest.mark.parametrize(("where", "n_genes"), [("cluster == T", 3), ("cluster == T and avg_log2FC < 0", 2)])
def test_find_takes_the_markers_of_one_cluster_that_go_up(write, where, n_genes):
    source = cismo.load(dict.fromkeys(GENES, "ACGT"))
    options = FindOptions(source, genes=write("table", table(*TOOLS["Seurat"])), where=where)
    assert find_chosen_genes(Job(Runner("cpu")), source, options).n_matched == n_genes
