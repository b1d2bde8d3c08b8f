import random

import pytest

import cismo
from cismo import CismoError
from cismo.engine.dna import reverse_complement
from cismo.methods.variants import placing
from tests.support.data import dna, fasta, matrix_for
from tests.support.ucsc import two_bit
from tests.support.variants import frame, vcf

SITE = "TGACTCAG"
LIBRARY = [matrix_for("ap1", SITE, strength=200)]
RNG = random.Random(0)
TEXT = dna(RNG, 100) + SITE + dna(RNG, 92)


def other(letter):
    return "CGTA"["ACGT".index(letter)]


def snp(position, chromosome="chr1", text=TEXT):
    return chromosome, position, text[position - 1], other(text[position - 1])


def counts(result):
    return {fate: count for fate, count in result.run["alleles"].items() if count}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("placing")
    (folder / "g.fa").write_text(fasta({"chr1": TEXT, "chrM": TEXT}))
    regions = ["chr1 50 150 long 0 +", "chr1 60 70 inner 0 +", "chr1 90 120 minus 0 -", "chrM 90 120 mito 0 +"]
    (folder / "r.bed").write_text("\n".join(regions).replace(" ", "\t"))
    return cismo.build(folder / "s", genome=folder / "g.fa", regions=folder / "r.bed")


def test_gives_a_row_for_each_region_in_the_order_of_the_file(store):
    alleles = [snp(103), snp(103, "MT"), snp(50), snp(51, "1"), snp(150), snp(151), snp(80), snp(5, "chr2")]
    found = cismo.variants(store, frame(alleles), library=LIBRARY)
    rows = found.variants[["variant", "chromosome", "region"]].agg(" ".join, axis=1).tolist()
    assert rows == ["v0 chr1 long", "v0 chr1 minus", "v1 MT mito", "v3 1 long", "v4 chr1 long", "v6 chr1 long"]
    assert counts(found) == {"scored": 5, "outside": 2, "unknown_chromosome": 1}
    assert found.changes.strand.tolist() == ["+", "-", "+"] and set(found.changes.alt_sequence) == {"tgCctcag"}
    assert found.run["alleles_by_change"]["lost"] == 2
    assert cismo.variants(store, frame(alleles), ["minus"], library=LIBRARY).variants.region.tolist() == ["minus"]


def test_scores_the_part_of_an_allele_that_lies_in_a_region(store):
    shifted = "".join(map(other, TEXT[85:102]))
    alleles = [
        ("chrM", 86, TEXT[85:102], shifted),
        ("chrM", 105, TEXT[104:130], TEXT[104]),
        ("chrM", 120, TEXT[119:122], TEXT[119]),
    ]
    found = cismo.variants(store, frame(alleles), library=LIBRARY)
    assert found.changes.ref_sequence.tolist() == ["TGactcag", "tgactCAG"]
    assert found.changes.alt_sequence[0] == "ATactcag"
    assert counts(found) == {"scored": 2, "outside": 1}


def test_a_region_may_run_through_the_origin_of_a_circle(write, tmp_path):
    circle = TEXT[104:] + TEXT[:104]
    genome, genes = write("g.fa", fasta({"p circular=true": circle})), write("g.bed", "p\t20\t60\tgene\t0\t+\n")
    store = cismo.build(tmp_path / "s", genome=genome, annotation=genes, upstream=50)
    found = cismo.variants(store, frame([snp(2, "p", circle), snp(199, "p", circle)]), library=LIBRARY)
    assert found.changes.ref_sequence.tolist() == ["tgactCag", "tgActcag"]


def test_links_chromosomes_by_a_table_of_aliases(store, write):
    alleles = frame([snp(103, "NC_000001.11")])
    with pytest.raises(CismoError, match=r"No chromosome of .*NC_000001.11.*chrom_aliases"):
        cismo.variants(store, alleles, library=LIBRARY)
    aliases = write("aliases.tsv", "chr1\tNC_000001.11\nchrM\tNC_012920.1\n")
    assert len(cismo.variants(store, alleles, library=LIBRARY, chrom_aliases=aliases).changes) == 2


def test_a_reference_allele_that_disagrees_is_listed_and_never_scored(store, caplog):
    half_right = ("chr1", 119, TEXT[118:121] + other(TEXT[121]), TEXT[118])  # right as far as `minus` goes
    alleles = frame([("chr1", 103, "G", "T"), half_right, *map(snp, range(71, 79))])
    found = cismo.variants(store, alleles, library=LIBRARY)
    assert not {"v0", "v1"} & set(found.variants.variant) and counts(found) == {"scored": 8, "mismatched": 2}
    assert found.mismatches.dna.tolist() == ["A", TEXT[118:122]]
    assert "2 of the 10" in caplog.text and "another assembly" in caplog.text


def test_a_short_list_of_another_assembly_is_refused_though_some_fit_by_chance(store):
    with pytest.raises(CismoError, match=r"1 of the 3 .* another assembly"):
        cismo.variants(store, frame([snp(71), snp(72), ("chr1", 103, "G", "T")]), library=LIBRARY)


def test_a_position_past_the_end_disagrees_with_the_dna(write, caplog):
    beyond = ("1", 201, "A", "C")
    for source in ({"chr1": TEXT}, write("g.2bit", two_bit({"chr1": TEXT}))):
        with pytest.raises(CismoError, match=r"1:201 is past the end of chr1 \(200 bases\).* another assembly"):
            cismo.variants(source, frame([beyond]), library=LIBRARY)
        found = cismo.variants(source, frame([beyond, *map(snp, range(197, 201))]), library=LIBRARY)
        assert counts(found) == {"scored": 4, "past_end": 1} and "1 past the end" in found.verdict
    assert caplog.text.count("past the end of chr1") == 2


def test_unknown_dna_is_no_sign_of_another_assembly():
    found = cismo.variants({"chr1": "N" * 50 + TEXT[50:]}, frame(list(map(snp, range(1, 52)))), library=LIBRARY)
    assert counts(found) == {"scored": 1, "unknown_letters": 50}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda at, ref, alt: (at + 17, ref, alt), r"another assembly \(their header says hg19 \(GRCh37\)\)"),
        (lambda at, ref, alt: (at - 1, ref, alt), "count from 0"),
        (lambda at, ref, alt: (at, alt, ref) if at % 2 else (at, ref, alt), "swapped"),
        (lambda at, ref, alt: (at, reverse_complement(ref), reverse_complement(alt)), "other strand"),
    ],
)
def test_stops_at_many_mismatches_and_names_the_likely_cause(store, write, spoil, cause):
    spoilt = (spoil(*snp(position)[1:]) for position in range(55, 125))
    text = vcf(*(("chr1", position, ".", ref, alt) for position, ref, alt in spoilt))
    with pytest.raises(CismoError, match=cause):
        path = write("v.vcf", text.replace("#CHROM", "##contig=<ID=chr1,length=249250621>\n#CHROM"))
        cismo.variants(store, path, library=LIBRARY)


def test_a_genome_gives_the_same_sites_in_any_format_batches_and_order(write, monkeypatch):
    rng = random.Random(1)
    texts = {"chr1": TEXT, "chr2": TEXT.lower() + dna(rng, 250_000) + TEXT}
    ends = range(len(texts["chr2"]) - 199, len(texts["chr2"]) + 1)
    alleles = [snp(at, "chr2", texts["chr2"].upper()) for at in (*range(1, 201), *ends)] + [snp(103), snp(1), snp(200)]
    alleles = frame(alleles)
    whole = cismo.variants(write("g.fa", fasta(texts)), alleles, library=LIBRARY)
    assert "chr" not in str(set(whole.variants.gene))
    assert whole.variants.in_repeat.tolist() == [True] * 200 + [False] * 203
    assert whole.variants.n_lost.sum() == 2 * 7 + 1  # one letter of the eight only turns the site round, in cTGAGTCA
    monkeypatch.setattr(placing, "AT_ONCE", 50)
    genome = write("g.2bit", two_bit(texts))
    pieces = cismo.variants(genome, alleles.sample(frac=1, random_state=0), library=LIBRARY, threads=2)
    assert sorted(pieces.changes.itertuples(index=False)) == sorted(whole.changes.itertuples(index=False))
    assert pieces.run["alleles_by_change"] == whole.run["alleles_by_change"]
