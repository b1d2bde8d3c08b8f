import random

import pytest

import cismo
from tests.naive.oligomers import reverse_complement
from tests.support.data import dna, fasta
from tests.support.small_alignment import GENES, regions

CHROMOSOME = dna(random.Random(0), 60)
EXPECTED = {"plus": CHROMOSOME[10:30], "minus": reverse_complement(CHROMOSOME[25:45])}


def row(source, start, letters, strand="+"):
    return f"s {source} {start} {len(letters.replace('-', ''))} {strand} 60 {letters}\n"


def block(start, end, *species, reference="hg.chr1"):
    return "a\n" + "".join(row(name, start, CHROMOSOME[start:end]) for name in (reference, *species)) + "\n"


@pytest.fixture
def build(tmp_path, write):
    def build(*mafs, genes=GENES, **options):
        paths = [write(f"{number}.maf", text) for number, text in enumerate(mafs)]
        return cismo.build(
            tmp_path / "s", maf=paths, annotation=write("g.bed", genes), upstream=20, force=True, **options
        )

    return build


def test_a_reference_row_on_the_minus_strand(build):
    flipped = "a\n" + "".join(
        row(name, 10, reverse_complement(CHROMOSOME[:50]), "-") for name in ("hg.chr1", "mm.chr2")
    )
    assert regions(build(flipped), "strict:1") == EXPECTED


def test_dots_in_species_names(build):
    text = block(
        0, 60, "GCA_028858775.2.chr1", "GCA_028858775.3.CM0541.1", "Z.brevis.s1", "Z.tritici.s1", "a1.v1.s", "a1.v2.s"
    )
    assert build(text).species == ["GCA_028858775.2", "GCA_028858775.3", "Z.brevis", "Z.tritici", "a1"]
    assert build(text, species=["hg", "a1.v1", "a1.v2"]).species == ["a1.v1", "a1.v2"]


def test_one_species_twice_in_a_block(build):
    store = build(block(0, 60, "mm.chr1", "mm.chr2").rstrip() + "\n" + row("rn.chr1", 0, "N" * 60))
    assert (regions(store, "strict:1"), regions(store, "strict:2")["plus"]) == (EXPECTED, "N" * 20)


def test_untidy_blocks(build, caplog):
    tidy = build("##maf version=1\n" + block(0, 60, "mm.chr1")).identity
    extras = "i mm.chr1 N 0 C 0\ne rn.chr1 0 5 + 9 I\nq mm.chr1 99\n"
    first = "track name=x\n" + block(35, 60, "mm.chr1").rstrip() + "\n" + extras + block(0, 9, reference="mm.chr1")
    assert (
        build(first + block(0, 9, reference="hg.chr2"), block(12, 40, "mm.chr1") + block(0, 20, "mm.chr1")).identity
        == tidy
    )
    assert "without the reference, skipped: 1" in caplog.text


def test_wrong_sizes_and_strands(build):
    text = block(0, 60, "mm.chr1")
    assert regions(build(text.replace("mm.chr1 0 60 +", "mm.chr1 0 7 ?")), "strict:1") == EXPECTED
    for wrong, line in ((("hg.chr1 0 60", "hg.chr1 0 59"), 2), (("60 + 60", "60 x 60"), 2), (("\n\n", "A\n"), 3)):
        with pytest.raises(cismo.CismoError, match=rf"0\.maf, line {line}"):
            build(text.replace(*wrong))


def test_mixed_chromosome_names(build, write):
    assert regions(build(block(0, 60, reference="hg.1"))) == EXPECTED
    accessions = block(0, 60, reference="hg.NC_000001.11")
    with pytest.raises(cismo.CismoError, match=r"\(chr1\).*\(NC_000001.11\)"):
        build(accessions)
    assert regions(build(accessions, chrom_aliases=write("aliases", "NC_000001.11\t1\nNC_000002.12\t2\n"))) == EXPECTED


def test_chromosome_ends_and_strands(build, write):
    forward = regions(build(genes="chr1 7 20 a 0 +\nchr1 30 52 b 0 -\n", genome=write("g.fa", f">chr1\n{CHROMOSOME}")))
    assert forward == {"a": CHROMOSOME[:7], "b": reverse_complement(CHROMOSOME[52:])}
    mirrored = write("g.fa", f">chr1\n{reverse_complement(CHROMOSOME)}")
    assert regions(build(genes="chr1 40 53 a 0 -\nchr1 8 30 b 0 +\n", genome=mirrored)) == forward


def test_several_loci_and_isoforms(build, write):
    genome = write("g.fa", fasta({"chr1_alt": dna(random.Random(1), 60), "chr1": CHROMOSOME}))
    rows = [("NM_1", "chr1_alt", 30), ("NM_1", "chr1", 30), ("NM_2", "chr1", 40)]
    store = build(
        genes="".join(f"ACT\t{n}\t{c}\t+\t{s}\t55\t{s}\t55\t1\t{s},\t55,\n" for n, c, s in rows), genome=genome
    )
    result = cismo.motifs(store, ["ACT"], paper=True, widths=[6], library="jaspar:diatoms")
    assert (result.regions.chromosome.tolist(), result.regions.gene.tolist()) == (["chr1"], ["ACT"])


def test_repeatmasker(build, write):
    header = "   SW  perc perc perc  query position in query\nscore div. del. ins.  sequence begin end (left)\n\n"
    hits = "22 5.6 0 0 chr1 11 13 (47) + AT Low 1 3 (0)\n 9 1.0 0 0 chr1 30 31 (29) C L1 LINE (4) 9 8 7 *\n"
    plus, minus = regions(build(block(0, 60), repeats=write("r.out", header + hits)), "repeats").values()
    assert plus == "NNN" + CHROMOSOME[13:29] + "N"
    assert minus == reverse_complement(CHROMOSOME[25:29] + "NN" + CHROMOSOME[31:45])


def test_no_gene_is_lost_silently(build, caplog):
    assert regions(build(block(0, 60), genes="chr1 3e+01 50 plus +\nchr1 5 25 minus -\n")) == EXPECTED
    line = 'chr1\tx\tCDS\t{}\t55\t.\t{}\t0\tgene_id "{}"; transcript_id "unknown_transcript_1";\n'.format
    genes = line(31, "+", "A") + line(51, "+", "B") + line(6, "+", "C") + line(9, ".", "D")
    assert list(regions(build(block(10, 60), genes=genes))) == ["A", "B"]
    assert "outside the alignment" in caplog.text
    assert "1 features have no strand" in caplog.text
