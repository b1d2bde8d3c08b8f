import pytest

import cismo
from cismo.io.genome.features import Chromosomes
from cismo.io.genome.sequence import read_repeats
from tests.support.data import fasta
from tests.support.small_files import GENES, ONE, TWO, block, tabs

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


def test_two_sequences_never_become_one_chromosome(build_from_texts):
    maf = block("hg.NC_1") + block("hg.NT_1", letters=TWO)
    with pytest.raises(cismo.CismoError, match="one chromosome of NC_1 and NT_1"):
        build_from_texts(maf=maf, chrom_aliases="NC_1|chr1\nNT_1|chr1\n", **GENES)
    with pytest.raises(cismo.CismoError, match="two sequences for one chromosome"):
        build_from_texts(maf=block("hg.chr1") + block("hg.1").replace("101", "500"), **GENES)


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


def test_repeats(public_files):
    for path, facts in public_files("repeatmasker"):
        hits = list(read_repeats(path))
        assert facts.startswith(f"{len(hits)} hits"), path
        assert f"{sum(end - start for _, start, end in hits)} bases" in facts, path


def test_an_exact_name_wins_over_an_alias(build_from_texts, export):
    peaks = "chrM|0|9|a\nchrMT|0|9|b\nMT|9|20|c\n"
    store = build_from_texts(genome=fasta({"chrM": ONE, "chrMT": TWO}), regions=peaks)
    assert export(store) == {"a": ONE[:9], "b": TWO[:9], "c": TWO[9:20]}
    assert list(export(store, genes=["chrMT:1-9"])) == ["b"]
    assert export(build_from_texts(genome=fasta({"chrM": ONE}), regions="MT|0|9|a\n")) == {"a": ONE[:9]}
