"""Seeded properties of our readers: what is written is read back, and damage gives our own error."""

import bz2
import contextlib
import gzip
import io
import lzma
import random
from pathlib import Path

import numpy as np
import pytest
from Bio import motifs as bio_motifs

import cismo
from cismo.io.genome.annotation import read_annotation
from cismo.io.motifs import WRITERS, read_matrices
from tests.naive.oligomers import reverse_complement
from tests.support.data import dna, fasta, matrix_for, random_alignment, random_matrix, read_fasta, upstream_maf

GENOME = {f"chr{n}": dna(random.Random(n), 400) for n in (1, 2)}
ANNOTATIONS = {
    "bed": "{c}\t{s}\t{e}\t{t}\t0\t{d}",
    "genePred": "{t}\t{c}\t{d}\t{s}\t{e}\t{s}\t{e}\t1\t{s},\t{e},\t0\t{g}\tcmpl\tcmpl\t0,",
    "refGene": "585\t{t}\t{c}\t{d}\t{s}\t{e}\t{s}\t{e}\t1\t{s},\t{e},\t0\t{g}\tcmpl\tcmpl\t0,",
    "refFlat": "{g}\t{t}\t{c}\t{d}\t{s}\t{e}\t{s}\t{e}\t1\t{s},\t{e},",
    "gtf": '{c}\tx\texon\t{e}\t{e}\t.\t{d}\t.\tgene_id "id{g}"; transcript_id "{t}"; gene_name "{g}";\n'
    '{c}\tx\texon\t{s1}\t{s1}\t.\t{d}\t.\tgene_id "id{g}"; transcript_id "{t}";',
    "gff3": "{c}\tx\tmRNA\t{s1}\t{e}\t.\t{d}\t.\tID=transcript:{t};Parent=gene:id{g}\n"
    "{c}\tx\tgene\t{s1}\t{e}\t.\t{d}\t.\tID=gene:id{g};Name={g};Note=a%3Bb",
}


def transcripts(rng):
    starts = [rng.randint(0, 350) for _ in range(8)]
    return [
        {
            "t": f"T{n}",
            "g": f"G{n}",
            "c": rng.choice(list(GENOME)),
            "s": s,
            "s1": s + 1,
            "e": s + rng.randint(2, 50),
            "d": rng.choice("+-"),
        }
        for n, s in enumerate(starts)
    ]


def annotation(kind, rng):
    return "".join(ANNOTATIONS[kind].format(**fields) + "\n" for fields in transcripts(rng))


def library(rng):
    return [random_matrix(rng, f"M{n}.1", rng.randint(1, 9)) for n in range(4)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ANNOTATIONS)
def test_annotations_read_back(write, kind, seed):
    found = read_annotation(write("a", annotation(kind, random.Random(seed))))
    assert [(f.name, f.chromosome, f.start, f.end, f.strand, f.gene) for f in found] == [
        (t["t"], t["c"], t["s"], t["e"], int(t["d"] + "1"), t["t" if kind == "bed" else "g"])
        for t in transcripts(random.Random(seed))
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", WRITERS)
def test_motif_files_read_back(cli, write, kind, seed):
    matrices = library(random.Random(seed))
    cli("convert", write("in", WRITERS["jaspar"](matrices)), "--to", kind, "-o", "out")
    for before, after in zip(matrices, read_matrices(Path("out")), strict=True):
        assert after.id == before.id
        assert after.frequencies == pytest.approx(before.frequencies, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "parser"),
    [("meme", "minimal"), ("jaspar", "jaspar"), ("transfac", "transfac"), ("homer", "pfm-four-columns")],
)
def test_biopython_reads_our_motif_files(kind, parser):
    matrices = [matrix_for("a", "TGACTCA"), matrix_for("b", "CCAAT", 7)]
    for ours, theirs in zip(matrices, bio_motifs.parse(io.StringIO(WRITERS[kind](matrices)), parser), strict=True):
        assert pytest.approx(ours.frequencies, abs=1e-5) == np.array([theirs.pwm[letter] for letter in "ACGT"]).T


@pytest.mark.parametrize("seed", range(3))
def test_sites_bed_cuts_the_sites_from_the_genome(cli, write, seed):
    genes = write("a.gff", annotation("gff3", random.Random(seed)))
    cli(
        "build",
        "--genome",
        write("g.fa", fasta(GENOME)),
        "--annotation",
        genes,
        "--upstream",
        90,
        "--downstream",
        9,
        "-o",
        "s",
    )
    cli(
        "scan",
        "s",
        "--genes",
        write("g", "T0\nG1\nidG2\nT3\nT4\nT5"),
        "--library",
        write("l", WRITERS["meme"]([matrix_for("m", "GAT")])),
        "--cutoff",
        1,
        "-o",
        "o",
    )
    lines = [line.split() for line in Path("o/sites.bed").read_text().splitlines()]
    assert {(GENOME[c][int(start) : int(end)], strand) for c, start, end, _, _, strand in lines} == {
        ("GAT", "+"),
        ("ATC", "-"),
    }


def test_trimming_and_peaks(tmp_path, write):
    def cut(**options):
        store = cismo.build(tmp_path / "s", genome=write("g.fa", fasta(GENOME)), force=True, **options)
        return read_fasta(cismo.export(store, tmp_path / "o.fa", force=True))

    genes, chromosome = write("g.bed", "1 100 150 a 0 -\n1 180 200 b 0 +\n1 390 399 c 0 +\n"), GENOME["chr1"]
    assert cut(annotation=genes, upstream=100, trim_at_genes=True) == {
        "a": reverse_complement(chromosome[150:180]),
        "b": chromosome[150:180],
        "c": chromosome[290:390],
    }
    peaks = write("p.narrowPeak", "chr1\t100\t160\t.\t0\t.\t1.0\t2.0\t3.0\t20\n")
    assert cut(annotation=peaks) == cut(regions=peaks) == {"chr1:100-160": chromosome[100:160]}
    assert cut(regions=peaks, upstream=5, downstream=5) == {"chr1:100-160": chromosome[115:125]}


def test_trimming_an_upstream_maf(tmp_path, write, caplog):
    chromosome = GENOME["chr1"]
    blocks = {"a": reverse_complement(chromosome[150:250]), "b": chromosome[80:180], "c": chromosome[290:390]}
    blocks |= {"crowded": chromosome[100:200], "unlisted": chromosome[:100]}
    # An insertion in the kept part, and one in the part that is cut.
    rows = {name: {"": f"{b[:9]}-{b[9:90]}-{b[90:]}", "m": f"{b[:9]}A{b[9:90]}A{b[90:]}"} for name, b in blocks.items()}
    genes = "chr1 100 150 a 0 -\nchr1 180 200 b 0 +\nchr1 200 210 crowded 0 +\nchr1 390 399 c 0 +\n"
    inputs = {"maf": write("u.maf", upstream_maf(rows)), "trim_at_genes": True}
    store = cismo.build(tmp_path / "s", annotation=write("g.bed", genes), **inputs)
    assert read_fasta(cismo.export(store, tmp_path / "o.fa", mask="strict:1")) == {
        "a": reverse_complement(chromosome[150:180]),
        "b": chromosome[150:180],
        "c": blocks["c"],
        "unlisted": blocks["unlisted"],
    }
    assert store.regions.position.tolist() == [150, 150, 290, -1]
    assert "against another gene, left out: crowded" in caplog.text
    with pytest.raises(cismo.CismoError, match="`annotation` of genes"):
        cismo.build(tmp_path / "t", **inputs)


def test_a_genome_turns_an_unflipped_upstream_block_and_tells_repeats(tmp_path, write):
    plus = GENOME["chr1"][200:260]
    options = {"annotation": write("g.bed", "chr1 150 200 NM_1 0 -\n"), "genome": write("g.fa", fasta(GENOME))}
    store = cismo.build(
        tmp_path / "s", maf=write("u.maf", upstream_maf({"NM_1": {"": plus.lower(), "m": plus}})), **options
    )
    assert read_fasta(cismo.export(store, tmp_path / "o.fa", mask="strict:1")) == {"NM_1": reverse_complement(plus)}
    assert store.regions.position.tolist() == [200]


def test_a_many_column_names_table_after_the_build(tmp_path, write):
    promoters = write("a.fa", fasta({"NM_1.2": "ACGT", "NM_2.1": "GGCC", "NM_3.1": "TTAA"}))
    biomart = "Gene stable ID,Gene start (bp),Gene name,RefSeq mRNA ID,Gene type\n"
    biomart += "ENSG01,5,ACT,NM_1,coding\nENSG01,5,ACT,,coding\nENSG02,9,MYC,NM_3,coding\n"
    exported = cismo.export(promoters, tmp_path / "o.fa", genes=["ENSG01.7", "myc"], names=write("mart.csv", biomart))
    assert exported.read_text() == ">NM_1.2 ACT\nACGT\n>NM_3.1 MYC\nTTAA\n"


def test_a_whole_chromosome_is_refused(cli, write):
    cli.refuses("cismo build --genome", "motifs", write("chr.fa", ">chr1\n" + "ACGT" * 60_000), "-o", "o")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_the_limit_of_a_fasta_file_counts_uncompressed_bytes(cli, write, monkeypatch, pack):
    monkeypatch.setattr("cismo.questions.inputs.MOST_FASTA_BYTES", 1000)
    assert len(cismo.load(write("fits.fa", pack(b">a\n" + b"A" * 997)))) == 1
    large = write("large.fa", pack(b">a\n" + b"A" * 998))
    cli.refuses("make a store of it", "export", large, "-o", "o.fa")
    assert len(cismo.build("s", fasta=large)) == 1


def damage(rng, text):
    data = bytearray(text.encode())
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 5, 10**6])] = rng.choice(
            [b"", b"\n", b"\t", b" ", b"-", b"0", b"9" * 30, b"\xff", b">", b'"', b"x"]
        )
    return bytes(data)


@pytest.mark.parametrize(
    "kind", [*ANNOTATIONS, *WRITERS, "upstream", "chromosome", "fasta", "repeats", "table", "names", "aliases"]
)
def test_damage_gives_our_own_error(tmp_path, write, kind):
    rng, genome = random.Random(kind), write("g.fa", fasta(GENOME))
    genes, bad = write("g.bed", annotation("bed", rng)), tmp_path / "bad"

    def build(**options):
        return lambda: cismo.build(tmp_path / "s", force=True, threads=1, **options)

    table = "gene,p,note\nchr1,0.01,a\nchr2,0.5,b\n"
    letters = GENOME["chr1"][:80]
    cases = {name: (annotation(name, rng), build(genome=genome, annotation=bad)) for name in ANNOTATIONS}
    cases |= {name: (WRITERS[name](library(rng)), lambda: read_matrices(bad)) for name in WRITERS}
    cases |= {
        "upstream": (upstream_maf({f"g{n}": random_alignment(rng, 20, "mr") for n in range(3)}), build(maf=bad)),
        "chromosome": (
            f"a\ns h.chr1 0 80 + 400 {letters}\ns m.c 0 80 - 99 {letters}\n\n" * 2,
            build(maf=bad, annotation=genes),
        ),
        "fasta": (fasta(GENOME), lambda: cismo.load(bad)),
        "repeats": (
            "2 1.0 0 0 chr1 11 13 (4) + A B 1 3 (0) 1\nchr2 5 9\n",
            build(genome=genome, annotation=genes, repeats=bad),
        ),
        "table": (table, lambda: cismo.export(genome, tmp_path / "o.fa", genes=bad, where="p < 1", top=1, force=True)),
        "names": (table, lambda: cismo.load(genome, names=bad)),
        "aliases": ("chr1\tone\nchr2\ttwo\n", build(genome=genome, annotation=genes, chrom_aliases=bad)),
    }
    text, read = cases[kind]
    write("bad", text)
    assert read()
    for _ in range(40):
        write("bad", damage(rng, text))
        with contextlib.suppress(cismo.CismoError):
            read()
