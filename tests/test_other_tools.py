"""The files of the tools that come before cismo, each in a small case with a hand-worked answer."""

import io
import math
import os
import random
import subprocess
import sys

import numpy as np
import openpyxl
import pytest

import cismo
from cismo.io.files import read_text
from cismo.io.genome.annotation import read_annotation
from cismo.io.genome.features import Chromosomes
from cismo.io.genome.sequence import read_repeats
from cismo.io.motifs import read_matrices
from cismo.io.names import Lookup
from tests.naive.oligomers import reverse_complement
from tests.support.data import dna, fasta, read_fasta, upstream_maf

ONE, TWO = (dna(random.Random(seed), 100) for seed in (1, 2))


def tabs(text):
    return text.replace("|", "\t")


@pytest.fixture
def build(tmp_path, write):
    """Options that name files take the files' text."""

    def build(**options):
        texts = {name for name, value in options.items() if isinstance(value, str) and "\n" in value}
        paths = {name: write(name, tabs(options[name])) for name in texts}
        return cismo.build(tmp_path / "s", force=True, threads=1, **options | paths)

    return build


@pytest.fixture
def export(tmp_path):
    return lambda store, **options: read_fasta(cismo.export(store, tmp_path / "o.fa", force=True, **options))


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
def test_a_table_of_genes_as_an_annotation(build, export, table):
    store = build(annotation=table, genome=fasta({"1": ONE}), upstream=20)
    for name in ("ENSG01", "CD14"):
        assert list(export(store, genes=[name]).values()) == [ONE[10:30]]


def test_a_database_dump_is_not_homer(write):
    (peak,) = read_annotation(write("dump", tabs("586|chr1|131080|131100|.|5|.|7.5|3|2|4\n")))
    assert (peak.start, peak.end, peak.summit, peak.score) == (131080, 131100, 131084, 7.5)
    (peak,) = read_annotation(write("homer", tabs("585|chr1|131080|131100|+\n")))
    assert (peak.name, peak.start) == ("585", 131079)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["\u2013@", "A\u00a0\nB\u00a0\n", "\u201cCD14\u201d\n", "\u00b5\tA\n", "g\u00e8ne\n"])
def test_short_text_beyond_ascii(write, text, encoding):
    assert read_text(write("text", text.encode(encoding))) == text


def test_old_mac_line_ends_lose_no_row(write):
    assert [peak.name for peak in read_annotation(write("peaks", tabs("1|1|9|a|0|+\r1|11|19|b|0|+\r")))] == ["a", "b"]


def test_homer_without_headings_and_with_numbered_chromosomes(write):
    peaks = read_annotation(write("peaks", tabs("1|1|11|30|0\n2|1|41|60|1\n")))
    assert [(p.name, p.chromosome, p.start, p.strand) for p in peaks] == [("1", "1", 10, 1), ("2", "1", 40, -1)]


@pytest.mark.parametrize("row", ["chr1|1.25e+01|30", "chr1|10|30|p|0|forward"])
def test_a_wrong_interval_is_refused_with_its_line(write, row):
    with pytest.raises(cismo.CismoError, match="line 2"):
        read_annotation(write("peaks", tabs(f"chr1|1|5|a|0|+\n{row}\n")))


def test_a_store_keeps_scores_and_summits_need_an_extent(build, export):
    inputs = {"genome": fasta({"chr1": ONE}), "regions": "chr1|20|21|a|4.5\nchr1|60|61|b|.\n"}
    with pytest.raises(cismo.CismoError, match="upstream=50 downstream=50"):
        build(**inputs)
    store = build(**inputs, upstream=5, downstream=5)
    assert export(store) == {"a": ONE[15:25], "b": ONE[55:65]}
    np.testing.assert_equal(store.regions.score, [4.5, np.nan])


@pytest.mark.parametrize("name", ["chr", "chrom", "bin", "track"])
@pytest.mark.parametrize("row", ["{}|10|30|g|0|+", "{}|x|gene|11|30|.|+|.|ID=g"])
def test_a_chromosome_named_like_a_heading(write, name, row):
    (gene,) = read_annotation(write("genes", tabs(row.format(name))))
    assert (gene.name, gene.chromosome, gene.start) == ("g", name, 10)


def test_known_genes_are_not_named_by_their_alignment(write):
    (gene,) = read_annotation(write("knownGene", tabs("uc001aaa.3|chr1|+|10|30|10|10|1|10,|30,|Q9BYF1|uc001aaa.9\n")))
    assert gene.gene == "uc001aaa.3"


REPORT = "1|assembled-molecule|1|Chromosome|CM1.1|=|NC_1.1|Primary Assembly|100|chr1\n"
REPORT += "2|assembled-molecule|2|Chromosome|CM2.1|=|NC_2.1|Primary Assembly|100|chr2\n"
REPORT += "HS1|unlocalized-scaffold|1|Chromosome|KI1.1|=|NT_1.1|Primary Assembly|100|na\n"


@pytest.mark.parametrize(
    "table",
    [
        REPORT,
        "# Assembly name: x\n# Sequence-Name|Sequence-Role|Assigned-Molecule|Assigned-Molecule-Location/Type|"
        f"GenBank-Accn|Relationship|RefSeq-Accn|Assembly-Unit|Sequence-Length|UCSC-style-name\n{REPORT}",
        "Assembly Accession|Chromosome name|RefSeq seq accession|Sequence name\n"
        "GCF_1|1|NC_1.1|1\nGCF_1|2|NC_2.1|2\nGCF_1|1|NT_1.1|HS1\n",
        "NC_1.1|chr1|refseq\nCM1.1|chr1|genbank\nNC_2.1|chr2|refseq\nNT_1.1|HS1|refseq\n",
        "NC_1.1|chr1|nuclear\nNC_2.1|chr2|nuclear\nNT_1.1|HS1|nuclear\n",
        ",refseq,ucsc\n0,NC_1.1,chr1\n1,NC_2.1,chr2\n2,NT_1.1,HS1\n",
    ],
    ids=["bare report", "assembly report", "sequence report", "chromAlias", "a category", "row numbers"],
)
def test_only_names_are_chromosome_aliases(write, table):
    key = Chromosomes.read(write("aliases", tabs(table))).key
    assert [key("NC_1.1"), key("NC_2.1"), key("NT_1.1")] == [key("chr1"), key("chr2"), key("HS1")]
    assert len({key("chr1"), key("chr2"), key("HS1")}) == 3


def block(*sources, letters=ONE):
    """A source that ends in ! has N throughout. Each sequence has one base more than is aligned."""
    rows = (f"s {name.rstrip('!')} 0 100 + 101 {'N' * 100 if name[-1] == '!' else letters}\n" for name in sources)
    return f"a\n{''.join(rows)}\n"


GENES = {"annotation": "chr1|30|50|a|0|+\nchr2|30|50|b|0|+\n", "upstream": 20}


def test_two_sequences_never_become_one_chromosome(build):
    maf = block("hg.NC_1") + block("hg.NT_1", letters=TWO)
    with pytest.raises(cismo.CismoError, match="one chromosome of NC_1 and NT_1"):
        build(maf=maf, chrom_aliases="NC_1|chr1\nNT_1|chr1\n", **GENES)
    with pytest.raises(cismo.CismoError, match="two sequences for one chromosome"):
        build(maf=block("hg.chr1") + block("hg.1").replace("101", "500"), **GENES)


@pytest.mark.parametrize(
    ("header", "ancestor"),
    [
        ("", "Anc0.Anc0refChr1"),
        ("", "fullTreeAnc238.x"),
        ("", "ancestral_sequences.Ancestor_1134_1"),
        ("", "Glires.GliresrefChr4"),
        ("##maf version=1\n# hal (hg:0.1,(mm:0.1,rn:0.1)Muridae:0.2)Root;\n", "Muridae.x"),
    ],
)
def test_ancestors_vote_only_when_named(build, export, header, ancestor):
    maf, name = header + block("hg.chr1", ancestor, "mm.chr1!"), ancestor.split(".")[0]
    store = build(maf=maf, **GENES)
    assert (store.species, export(store, mask="strict:1")) == (["mm"], {"a": "N" * 20})
    assert export(build(maf=maf, species=[name], **GENES), mask="strict:1") == {"a": ONE[10:30]}


def test_whole_sequences_below_an_ancestor_are_no_upstream_file(build, export):
    maf = block("Anc0.Anc0refChr0", "hg.chr1", "mm.chr1").replace("101", "100")
    assert export(build(maf=maf, reference="hg", **GENES)) == {"a": ONE[10:30]}


def test_a_species_that_begins_like_a_contig(build):
    assert build(maf=block("tiger.1", "lion.5"), **GENES).species == ["lion"]


def test_a_store_that_holds_ancestors(build, export, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("cismo.io.maf.is_ancestor", lambda name: False)
        older.setattr("cismo.io.source.is_ancestor", lambda name: False)
        path = build(maf=block("hg.chr1", "Anc0.x", "mm.chr1!"), **GENES).path
    assert cismo.load(path).species == ["mm"]
    assert export(path, mask="strict:1") == {"a": "N" * 20}
    assert export(path, mask="strict:1", species=["Anc0"]) == {"a": ONE[10:30]}


@pytest.mark.parametrize("names", [("chr1", "chr2"), ("1", "2"), ("NC_000001.11", "NC_000002.12"), ("Gm01", "Gm02")])
def test_a_pair_without_species_names(build, export, names):
    maf = block(names[0], names[0]) + block(names[1], f"{names[0]}!", letters=TWO)
    store = build(maf=maf, annotation="{}|30|50|a|0|+\n{}|30|50|b|0|+\n".format(*names), upstream=20)
    assert export(store) == {"a": ONE[10:30], "b": TWO[10:30]}
    assert export(store, mask="strict:1") == {"a": ONE[10:30], "b": "N" * 20}
    with pytest.raises(cismo.CismoError, match="no species names"):
        build(maf=block("chr1", "chr1", "chr2"), **GENES)


@pytest.mark.parametrize(
    "maf",
    [
        block("Anc0.Anc0refChr0", "hg.chr1", "mm.chr1"),
        block("mm.chr1", "hg.chr1") * 2 + block("hg.chr1", "mm.chr1"),
        block("mm.chr1") + block("hg.chr1"),
        block("mm.chr1", "hg.chr1") * 300 + block("hg.chr1", "mm.chr1") * 40,
    ],
    ids=["an ancestor", "any order", "a tie", "late in the file"],
)
def test_a_reference_in_doubt(build, export, maf):
    with pytest.raises(cismo.CismoError, match="`reference`"):
        build(maf=maf, **GENES)
    assert export(build(maf=maf, reference="hg", **GENES)) == {"a": ONE[10:30]}


@pytest.mark.parametrize(
    ("headers", "name", "n_found", "n_genes"),
    [
        (["CD14::chr1:1-20(+)", "CD14::chr1:41-60(-)", "LYZ::chr2:1-20()"], "CD14", 2, 3),
        (["CD14(+)", "CD14(-)", "LYZ(.)"], "cd14", 2, 3),
        (["NM_1.2::1:1-20", "NM_2.1::1:41-60"], "NM_1", 1, 2),
        (["ENSG01|CD14", "ENSG02|LYZ"], "CD14", 1, 2),
        (["ENSG01|CD14", "ENSG02|LYZ"], "ENSG02", 1, 2),
        (["ENST01|ENSG01|CD14|a cell marker", "ENST02|ENSG01|CD14|a cell marker", "ENST03|ENSG02||"], "CD14", 2, 2),
        (["NM_1 CD14", "NM_2 CD14", "NM_3 LYZ"], "CD14", 2, 2),
        (["tx1 CD14", "tx2 CD14", "tx3 LYZ"], "CD14", 2, 2),
        (["ENST01 cdna gene:ENSG01.4 gene_symbol:CD14", "ENST02 cdna gene:ENSG01.4 gene_symbol:CD14"], "CD14", 2, 1),
        (["hg38_refGene_NM_000591 range=chr5:1-20 5'pad=0", "other"], "NM_000591", 1, 2),
        (["ENSG01|CD14::chr1:1-20(+)", "ENSG02|LYZ(-)"], "CD14", 1, 2),
        (["YAL001C TFC3 SGDID:S000000001, Chr I from 1-20", "other"], "TFC3", 1, 2),
        (["NM_1 TP53 regulated inhibitor", "other"], "TP53", 0, 2),
        (["NM_1 human", "NM_2 human", "NM_3 mouse"], "NM_1", 1, 3),
        (["a chr1", "b chr1", "c chr2"], "a", 1, 3),
        (["peak1 CTCF", "peak2 CTCF", "peak3 YY1"], "peak1", 1, 3),
    ],
)
def test_names_in_fasta_headers(write, headers, name, n_found, n_genes):
    regions = cismo.load(write("p.fa", fasta((header, dna(random.Random(header), 20)) for header in headers))).regions
    assert len(Lookup(regions).find(name).rows) == n_found
    assert len(regions.once_each(np.arange(len(regions)))) == n_genes


def test_biomart_without_a_sequence(write, caplog):
    source = cismo.load(write("mart.txt", ">a\nSequence unavailable\n>b\nACGT\n[success]\n"))
    assert (source.regions.name.tolist(), source.regions.length.tolist()) == (["b"], [4])
    assert "without a sequence, left out: 1" in caplog.text


@pytest.mark.parametrize(
    "attributes",
    [
        "ID=g;Dbxref=GeneID:929,HGNC:HGNC:1628,MIM:158120;old_locus_tag=XY1%2CXY_1",
        'gene_id "g"; db_xref "GeneID:929"; db_xref "HGNC:HGNC:1628"; db_xref "MIM:158120"; old_locus_tag "XY1"; '
        'old_locus_tag "XY_1";',
    ],
)
def test_names_in_an_annotation(write, attributes):
    (gene,) = read_annotation(write("genes", tabs(f"c|x|gene|11|30|.|+|.|{attributes}\n")))
    assert set(gene.aliases) == {"929", "GeneID:929", "HGNC:1628", "MIM:158120", "XY1", "XY_1"}


CIRCLE = "c|x|region|1|100|.|+|.|ID=c;Is_circular=true\n"
CIRCLE += "c|x|gene|6|30|.|+|.|ID=a\nc|x|gene|71|95|.|-|.|ID=b\n"


@pytest.mark.parametrize("inputs", [{"genome": fasta({"c": ONE})}, {"maf": block("h.c", "m.c").replace("101", "100")}])
def test_a_circular_chromosome_wraps(build, export, inputs):
    store = build(annotation=CIRCLE + "c|x|gene|91|110|.|-|.|ID=across\n", upstream=20, **inputs)
    assert export(store, mask="strict:1" if "maf" in inputs else "none") == {
        "a": ONE[85:] + ONE[:5],
        "b": reverse_complement(ONE[95:] + ONE[:15]),
        "across": reverse_complement(ONE[10:30]),
    }
    trimmed = build(annotation=CIRCLE, upstream=20, trim_at_genes=True, repeats="c|0|2\n", **inputs)
    assert export(trimmed, mask="repeats")["a"] == ONE[95:] + "NN" + ONE[2:5]


@pytest.mark.parametrize(
    ("remark", "wraps"), [("[topology=circular]", True), ("depth=1.00x circular=true", True), ("circular=N", False)]
)
def test_a_fasta_header_may_say_circular(build, export, remark, wraps):
    store = build(annotation="c|5|30|a|0|+\n", genome=fasta({f"c {remark}": ONE}), upstream=20)
    assert export(store) == {"a": ONE[85:] * wraps + ONE[:5]}


def test_sites_beyond_the_origin_get_their_true_place(build, write, tmp_path):
    store = build(annotation=CIRCLE, upstream=20, genome=fasta({"c": "A" * 7 + "CCGTCT" + "A" * 87}))
    library = write("m", ">m\nA 0 0 0 0 0 0\nC 9 9 0 0 9 0\nG 0 0 9 0 0 0\nT 0 0 0 9 0 9\n")
    cismo.scan(store, library=library, cutoff=1).save(tmp_path / "o", report=False)
    assert (tmp_path / "o/sites.bed").read_text().split()[:3] == ["c", "7", "13"]


@pytest.mark.parametrize(
    "text",
    [
        "585|463|13|6|17|chr1|10|20|-80|+|L1|LINE|L1|1|10|0|1",
        "#swScore|milliDiv|milliDel|milliIns|genoName\n463|13|6|17|chr1|10|20|-80|-|L1|LINE|L1|1|10|0|1",
        "swScore|milliDiv|milliDel|milliIns|genoName\n463|13|6|17|chr1|10|20|-80|-|L1|LINE|L1|1|10|0|1",
        "585|chr1|10|20|trf|6|77.2|6|95|3|789|33|51|0|15|1.43|TAACCC",
        'chr1|hg38_rmsk|exon|11|20|1892|-|.|gene_id "L1"; transcript_id "L1";',
        '##gff-version 2\nchr1|RepeatMasker|similarity|11|20|1.3|+|.|Target "Motif:L1" 1 10',
        "chr1|x|region|1|100|.|+|.|ID=chr1\nchr1|EDTA|LTR_retrotransposon|11|20|.|?|.|ID=r",
    ],
)
def test_tables_of_repeats(write, text):
    assert list(read_repeats(write("repeats", tabs(text)))) == [("chr1", 10, 20)]


POSITIONS = "1|7|1|1|1\n2|0|5|5|0\n3|0|0|0|10\n"
LETTERS = "A:|7|0|0\nC:|1|5|0\nG:|1|5|0\nT:|1|0|10\n"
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


def test_transcripts_that_the_annotation_lacks(build, caplog):
    def maf(*names):
        return upstream_maf({name: {"": ONE[n : n + 20], "m": ONE[n : n + 20]} for n, name in enumerate(names)})

    annotation = "chr1|30|50|NM_1|0|+\nchr1|60|70|NM_2|0|+\n"
    assert len(build(maf=maf("NM_1.2", "NM_2.1", "NM_3.1"), annotation=annotation)) == 3
    assert "lacks 1 of the alignment's 3 transcripts (NM_3.1)" in caplog.text
    for names in (["ENST01.1", "uc001aaa.3"], ["NM_1", "ENST01.1", "ENST02.1"]):
        with pytest.raises(cismo.CismoError, match=r"lacks 2 of the alignment's . transcripts.*knownGene"):
            build(maf=maf(*names), annotation=annotation)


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


def test_scan_names_the_matrices_that_can_have_no_site(write, caplog):
    inputs = {"input": write("p.fa", fasta({"a": ONE})), "library": write("m", tabs(f">short\n{LETTERS}"))}
    assert len(cismo.scan(**inputs, cutoff="p=0.2").sites)
    assert "no possible site" not in caplog.text
    assert not len(cismo.scan(**inputs, cutoff="p=1e-4").sites)
    assert "1 of 1 matrices no possible site (short)" in caplog.text
