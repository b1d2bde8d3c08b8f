import random

import pytest

import cismo
from cismo.io.genome.annotation import read_annotation
from tests.support.data import upstream_maf
from tests.support.random_files import ANNOTATIONS, annotation, transcripts
from tests.support.small_files import ONE, tabs


def test_known_genes_are_not_named_by_their_alignment(write):
    (gene,) = read_annotation(write("knownGene", tabs("uc001aaa.3|chr1|+|10|30|10|10|1|10,|30,|Q9BYF1|uc001aaa.9\n")))
    assert gene.gene == "uc001aaa.3"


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


def test_transcripts_that_the_annotation_lacks(build_from_texts, caplog):
    def maf(*names):
        return upstream_maf({name: {"": ONE[n : n + 20], "m": ONE[n : n + 20]} for n, name in enumerate(names)})

    annotation = "chr1|30|50|NM_1|0|+\nchr1|60|70|NM_2|0|+\n"
    assert len(build_from_texts(maf=maf("NM_1.2", "NM_2.1", "NM_3.1"), annotation=annotation)) == 3
    assert "lacks 1 of the alignment's 3 transcripts (NM_3.1)" in caplog.text
    for names in (["ENST01.1", "uc001aaa.3"], ["NM_1", "ENST01.1", "ENST02.1"]):
        with pytest.raises(cismo.CismoError, match=r"lacks 2 of the alignment's . transcripts.*knownGene"):
            build_from_texts(maf=maf(*names), annotation=annotation)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ANNOTATIONS)
def test_annotations_read_back(write, kind, seed):
    found = read_annotation(write("a", annotation(kind, random.Random(seed))))
    assert [(f.name, f.chromosome, f.start, f.end, f.strand, f.gene) for f in found] == [
        (t["t"], t["c"], t["s"], t["e"], int(t["d"] + "1"), t["t" if kind == "bed" else "g"])
        for t in transcripts(random.Random(seed))
    ]


def test_gff_and_gtf(public_files):
    found = {path.name: read_annotation(path) for path, _ in public_files("gff3", "gtf")}
    gtf, converted = (
        {(f.name, f.start, f.end, f.strand) for f in found[f"kent_ensemblWithVersions.{kind}"]}
        for kind in ("gtf", "gp")
    )
    assert gtf == converted
    counts = {
        "gffutils_FBgn0031208.gtf": 4,
        "gffutils_ensembl_gtf.txt": 2,
        "gffutils_gencode-v19.gtf": 4,
        "gffutils_jgi_gff2.txt": 1,
    }
    counts |= {
        "gffutils_hybrid1.gff3": 1,
        "gffutils_mouse_extra_comma.gff3": 1,
        "gffutils_ncbi_gff3.txt": 5,
        "kent_sacCerTest.gff3": 12,
    }
    counts |= {"kent_ncbiRefSeq.pseudoGenes.gff3": 9, "gffutils_FBgn0031208.gff": 4}
    assert {name: len(found[name]) for name in counts} == counts


@pytest.mark.parametrize(
    "key", ["gene_symbol", "symbol", "sequence_name", "locus", "hgnc_id", "ref_gene_name", "alias"]
)
@pytest.mark.parametrize("attributes", ["ID=g;gene_biotype=x;{}=Adh", 'gene_id "g"; gene_biotype "x"; {} "Adh";'])
def test_any_attribute_that_names_a_gene_finds_it(write, attributes, key):
    (gene,) = read_annotation(write("genes", tabs(f"c|x|gene|11|30|.|+|.|{attributes.format(key)}\n")))
    assert {gene.gene, *gene.aliases} - {"g"} == {"Adh"}
