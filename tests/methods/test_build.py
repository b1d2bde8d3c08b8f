import bz2
import gzip
import lzma
import re

import numpy as np
import pytest

import cismo
from cismo.engine.masking import Mask
from cismo.io.promoters import Promoters
from tests.naive.oligomers import reverse_complement
from tests.support.data import fasta, read_fasta, upstream_maf
from tests.support.random_files import GENOME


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


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_the_limit_of_a_fasta_file_counts_uncompressed_bytes(cli, write, monkeypatch, pack):
    monkeypatch.setattr("cismo.questions.inputs.MOST_FASTA_BYTES", 1000)
    assert len(cismo.load(write("fits.fa", pack(b">a\n" + b"A" * 997)))) == 1
    large = write("large.fa", pack(b">a\n" + b"A" * 998))
    cli.refuses("make a store of it", "export", large, "-o", "o.fa")
    assert len(cismo.build("s", fasta=large)) == 1


def test_both_layouts_agree(yeast, real_data, tmp_path):
    other = cismo.build(tmp_path / "b", maf=real_data / "yeast/upstream1000.txStarts.chrI.maf.gz", repeats="none")
    genes = other.regions.name.tolist()
    a, b = (cismo.export(s, tmp_path / f"{n}.fa", genes=genes, mask="window:2") for n, s in enumerate([yeast, other]))
    assert re.sub(" .*", "", a.read_text()) == b.read_text()


def by_name(store, mask):
    promoters = Promoters(store, np.arange(len(store)), Mask.parse(mask, len(store.species)))
    sequences = promoters.load()
    return {name: sequences[index].tobytes() for index, name in enumerate(promoters.names)}


def test_chromosome_mafs_give_the_upstream_files_regions(yeast, real_data, tmp_path):
    folder = real_data / "yeast"
    inputs = {
        "maf": sorted((folder / "maf").iterdir()),
        "genome": folder / "sacCer3.fa.gz",
        "annotation": folder / "genes.bed",
    }
    store = cismo.build(tmp_path / "s", repeats="none", **inputs)
    assert by_name(store, "none") == by_name(yeast, "none")
    aligned = store.regions.name[np.isin(store.regions.chromosome.tolist(), ["chrI", "chrIII", "chrVI"])].tolist()
    for mask in ("strict:1", "strict:2"):
        ours, theirs = by_name(store, mask), by_name(yeast, mask)
        assert [name for name in aligned if ours[name] != theirs[name]] == []


def test_the_ncbi_gff_gives_the_bed_files_regions(yeast, real_data, tmp_path):
    folder = real_data / "yeast"
    inputs = {
        "genome": folder / "sacCer3.fa.gz",
        "annotation": folder / "ncbi.gff.gz",
        "chrom_aliases": folder / "chrom_aliases.tsv",
    }
    ours, theirs = by_name(cismo.build(tmp_path / "s", **inputs), "none"), by_name(yeast, "none")
    assert [name for name in theirs if ours.get(name) != theirs[name]] == []
