import io
import math

import numpy as np
import openpyxl
import pytest

import cismo
from cismo.io.genome.annotation import read_annotation
from tests.support.data import fasta
from tests.support.small_files import ONE, tabs

# Each holds bases 11 to 30, counted from 1, with a summit, where it has one, at base 15.
PEAKS = {
    "BED": ("1|10|30|p|7|.", "p", None, 7),
    "R's numbers and strand": ("1|1e+01|3.0e+01|p|7|*", "p", None, 7),
    "pandas' numbers": ("1|10.0|30.0", "1:10-30", None, None),
    "bedGraph": ("track type=bedGraph\n1|10|30|2.5", "1:10-30", None, 2.5),
    "narrowPeak": ("1|10|30|p|1000|.|7.5|3|2|4", "p", 14, 7.5),
    "no summit": ("1|10|30|p|1000|.|-1|3|2|-1", "p", None, 3),
    "IDR": ("1|10|30|.|1000|.|7.5|-1|-1|4|3.1|2.9|9|31|7|5|10|30|8|3", "1:10-30", 14, 7.5),
    "IDR, broad": ("1|10|30|.|1000|.|7.5|-1|-1|5.00|2.9|9|31|7|10|30|8", "1:10-30", None, 7.5),
    "BED12": ("1|10|30|p|7|.|0|0|0|2|5,5|0,15", "p", None, 7),
    "SEACR": ("1|10|30|55.5|7|1:12-16", "1:10-30", 14, 55.5),
    "SEACR, whole signals": ("1|10|30|55|7|1:12-16", "1:10-30", 14, 55),
    "deepTools": ("#'chr'|'start'|'end'|'a.bam'\n1|10|30|5.0", "1:10-30", None, 5),
    "epic2": (
        "#Chromosome|Start|End|PValue|Score|Strand|ChIPCount|InputCount|FDR|log2FoldChange\n1|10|30|0.0|9|.|8|2|0.0|2.0",
        *("1:10-30", None, 9),
    ),
    "a p-value where BED has its score": ("chr|start|end|name|pvalue\n1|10|30|p|0.01", "p", None, None),
    "a summit's position": ("chr|start|end|summit\n1|10|30|14", "1:10-30", 14, None),
    "a summit's distance": ("chr|start|end|summit\n1|10|30|4", "1:10-30", 14, None),
    "MACS 1.4": (
        "chr|start|end|length|summit|tags|-10*log10(pvalue)|fold_enrichment\n1|11|30|20|5|18|92|4.8",
        *("1:10-30", 14, 4.8),
    ),
    "BED with a remark": ("# columns: chr start end\n1|10|30|p|7", "p", None, 7),
    "BED with headings": ("chrom|start|end|gene|value\n1|10|30|p|7", "p", None, 7),
    "a distance where BED has its score": ("chr|start|end|name|distance\n1|10|30|p|700", "p", None, None),
    "narrowPeak with R's headings": ("chr|start|end|V4|V5|V6|V7|V8|V9|V10\n1|10|30|p|9|.|7.5|3|2|4", "p", 14, 7.5),
    "a summit outside its peak": ("1|10|30|p|1000|.|7.5|3|2|400", "p", None, 7.5),
    "bedtools closest": ("1|10|30|p|7|.|1|32|90|3", "p", None, 7),
    "BED3 joined to BED3": ("1|10|30|1|32|90", "1:10-30", None, None),
    "BED4 joined to a gene": ("1|10|30|p|1|x|gene|20|90|.|-|.|ID=g", "p", None, None),
    "a title": ("My peaks||||\n\n1|10|30|p|7", "p", None, 7),
    "Table Browser": ("#bin|chrom|chromStart|chromEnd|name|score\n585|1|10|30|p|7", "p", None, 7),
    "MACS": (
        "# d = 200\n\nchr|start|end|length|abs_summit|pileup|-log10(pvalue)|fold_enrichment|-log10(qvalue)|name\n"
        "1|11|30|20|15|18.3|9.2|4.8|4.7|p",
        *("p", 14, 4.8),
    ),
    "MACS, no headings": ("1|11|30|20|15|18.3|9.2|4.8|4.7|p", "p", 14, 4.8),
    "MACS, broad": ("chr|start|end|length|pileup|fold_enrichment|name\n1|11|30|20|18.3|4.8|p", "p", None, 4.8),
    "HOMER": ("# HOMER Peaks\n#PeakID|chr|start|end|strand|Normalized Tag Count\n1-1|1|11|30|+|9.5", "1-1", None, 9.5),
    "annotatePeaks": ("PeakID (cmd=x p.txt hg38)|Chr|Start|End|Strand|Peak Score\np|1|11|30|+|9", "p", None, 9),
    "pos2bed": ("#PeakID|chr|start|end|strand|Normalized Tag Count|focus ratio\n1|10|30|1-1|9|+", "1-1", None, 9),
    "narrowPeak from R": ("1|10|30|p|1000|.|7.5|NA|NA|4", "p", 14, 7.5),
    "write.table, numbered chromosomes": ("Chr|Start|End|Conc|Fold\n7|1|11|30|4|2.5", "1:10-30", None, 2.5),
    "mergePeaks": ("#name (cmd = mergePeaks a b)|chr|start|end|strand|Stat\np|1|11|30|0|9", "p", None, 9),
    "write.csv": ('"","seqnames","start","end","width","strand"\n"7","1",11,30,20,"*"', "1:10-30", None, None),
    "write.table": ('"seqnames" "start" "end" "strand"\n"7" "1" 11 30 "*"', "1:10-30", None, None),
    "write.csv2": ("My peaks;;;;\nChr;Start;End;Conc;Fold\n1;11;30;7,1;2,5", "1:10-30", None, 2.5),
    "GRanges, no headings": ("1|11|30|20|*", "1:10-30", None, None),
    "widths from 0": ("FDR,start,end,chr,length\n0.5,10,30,1,20", "1:10-30", None, None),
    "featureCounts": ("GeneID|Chr|Start|End|Strand\np|1|11|30|.", "p", None, None),
}


@pytest.mark.parametrize("kind", PEAKS)
def test_tables_of_peaks(write, kind):
    text, name, summit, score = PEAKS[kind]
    (peak,) = read_annotation(write("peaks", tabs(text) + "\n"))
    assert (peak.name, peak.chromosome, peak.start, peak.end, peak.summit) == (name, "1", 10, 30, summit)
    assert math.isnan(peak.score) if score is None else peak.score == score


def test_peaks_in_a_workbook_or_utf_16(write):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for cells in (["seqnames", "start", "end"], ["chr1", 11, 30]):
        book.active.append(cells)
    book.save(file)
    for content in (file.getvalue(), tabs("seqnames|start|end\r\nchr1|11|30\r\n").encode("utf-16")):
        assert [peak.name for peak in read_annotation(write("peaks", content))] == ["chr1:10-30"]


@pytest.mark.parametrize(
    "table",
    [
        "seqnames|start|end|strand|gene_id|gene_name\n1|31|50|+|ENSG01|CD14\n",
        "Chromosome/scaffold name|Gene start (bp)|Gene end (bp)|Strand|Gene stable ID|Gene name\n"
        "1|31|50|1|ENSG01|CD14\n",
        "ensembl_gene_id|chromosome_name|start_position|end_position|strand|hgnc_symbol\nENSG01|1|31|50|1|CD14\n",
    ],
)
def test_a_table_of_genes_as_an_annotation(build_from_texts, export, table):
    store = build_from_texts(annotation=table, genome=fasta({"1": ONE}), upstream=20)
    for name in ("ENSG01", "CD14"):
        assert list(export(store, genes=[name]).values()) == [ONE[10:30]]


def test_a_database_dump_is_not_homer(write):
    (peak,) = read_annotation(write("dump", tabs("586|chr1|131080|131100|.|5|.|7.5|3|2|4\n")))
    assert (peak.start, peak.end, peak.summit, peak.score) == (131080, 131100, 131084, 7.5)
    (peak,) = read_annotation(write("homer", tabs("585|chr1|131080|131100|+\n")))
    assert (peak.name, peak.start) == ("585", 131079)


def test_old_mac_line_ends_lose_no_row(write):
    assert [peak.name for peak in read_annotation(write("peaks", tabs("1|1|9|a|0|+\r1|11|19|b|0|+\r")))] == ["a", "b"]


def test_homer_without_headings_and_with_numbered_chromosomes(write):
    peaks = read_annotation(write("peaks", tabs("1|1|11|30|0\n2|1|41|60|1\n")))
    assert [(p.name, p.chromosome, p.start, p.strand) for p in peaks] == [("1", "1", 10, 1), ("2", "1", 40, -1)]


@pytest.mark.parametrize("row", ["chr1|1.25e+01|30", "chr1|10|30|p|0|forward"])
def test_a_wrong_interval_is_refused_with_its_line(write, row):
    with pytest.raises(cismo.CismoError, match="line 2"):
        read_annotation(write("peaks", tabs(f"chr1|1|5|a|0|+\n{row}\n")))


def test_a_store_keeps_scores_and_summits_need_an_extent(build_from_texts, export):
    inputs = {"genome": fasta({"chr1": ONE}), "regions": "chr1|20|21|a|4.5\nchr1|60|61|b|.\n"}
    with pytest.raises(cismo.CismoError, match="upstream=50 downstream=50"):
        build_from_texts(**inputs)
    store = build_from_texts(**inputs, upstream=5, downstream=5)
    assert export(store) == {"a": ONE[15:25], "b": ONE[55:65]}
    np.testing.assert_equal(store.regions.score, [4.5, np.nan])


@pytest.mark.parametrize("name", ["chr", "chrom", "bin", "track"])
@pytest.mark.parametrize("row", ["{}|10|30|g|0|+", "{}|x|gene|11|30|.|+|.|ID=g"])
def test_a_chromosome_named_like_a_heading(write, name, row):
    (gene,) = read_annotation(write("genes", tabs(row.format(name))))
    assert (gene.name, gene.chromosome, gene.start) == ("g", name, 10)


def test_intervals_and_gene_predictions(public_files):
    for path, facts in public_files("bed", "genepred"):
        features = read_annotation(path)
        assert facts.startswith(f"{len(features)} rows"), path
        assert f"{sum(f.strand < 0 for f in features)} minus" in facts or "minus" not in facts, path
        first = features[0]
        assert (
            f"{sum(f.end - f.start for f in features)} bases" in facts
            or f"first {first.name} {first.chromosome}:{first.start}-{first.end}" in facts
        )


def test_the_user_may_name_the_columns(build_from_texts, caplog):
    caplog.set_level("INFO", "cismo")
    inputs = {"genome": fasta({"1": ONE}), "regions": "chr|start|end|tag|top|height\n1|10|30|p|14|7\n"}
    build_from_texts(**inputs)
    assert "starts count from 0; name from tag, no strand, no score, no summit" in caplog.text
    regions = build_from_texts(**inputs, region_columns=["summit=top", "score=6", "name=none"]).regions
    assert (regions.name[0], regions.anchor[0], regions.score[0]) == ("1:10-30", 4, 7)
    for wrong, cause in [("summit=end2", "no column"), ("summit=tag", "no places"), ("score=tag", "no plain")]:
        with pytest.raises(cismo.CismoError, match=cause):
            build_from_texts(**inputs, region_columns=[wrong])


def test_top_needs_a_ranking_of_the_peaks(build_from_texts, export, write):
    store = build_from_texts(genome=fasta({"1": ONE}), regions="1|0|20|a\n1|20|40|b\n1|40|60|c\n")

    def best(text):
        return list(export(store, genes=write("chosen", tabs(text)), top=1))

    assert best("1|20|40\n1|0|20\n1|40|60\n") == ["b"]
    assert best("chr|start|end|signalValue|pValue\n1|0|20|3.5|24\n1|40|60|9.5|12\n") == ["c"]
    for in_order in ("1|0|20\n1|20|40\n", "1:0-20\n1:20-40\n"):
        with pytest.raises(cismo.CismoError, match="genome's order"):
            best(in_order)
