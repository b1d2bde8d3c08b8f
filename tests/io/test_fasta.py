import random

import numpy as np
import pytest

import cismo
from cismo.io.fasta import read_records
from cismo.io.files import open_input
from cismo.io.genome.features import Chromosomes
from cismo.io.genome.sequence import Genome
from cismo.io.names import Lookup
from tests.support.data import dna, fasta
from tests.support.small_alignment import regions


def test_repeated_and_empty_fasta_names(write, caplog):
    store = cismo.load(write("a.fa", ">a\nACGT\n>a\nACGT\n>a\nGGGG\n>\nTTTT\n>b\n"))
    assert regions(store) == {"a": "ACGT", "a#2": "GGGG", "sequence_4": "TTTT"}
    assert "repeated records counted once: 1" in caplog.text


def test_other_letters(write):
    store = cismo.load(write("a.fa", ">a\nacgurynnngc\n"))
    assert (regions(store, "repeats"), cismo.info(store)["gc"]) == ({"a": "ACGTNNNNNGC"}, 0.6667)
    with pytest.raises(cismo.CismoError, match="protein"):
        cismo.load(write("b.fa", ">p\nMEEPQSDPSVEPPLSQETF\n"))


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


def test_a_whole_chromosome_is_refused(cli, write):
    cli.refuses("cismo build --genome", "motifs", write("chr.fa", ">chr1\n" + "ACGT" * 60_000), "-o", "o")


def test_sequences(public_files, tmp_path):
    for path, facts in public_files("2bit", "fasta"):
        if path.suffix == ".2bit":
            genome = Genome.open(path, tmp_path / "g", Chromosomes(), float)
            records = [genome.fetch(key, 0, 10**9).tobytes() for key in genome.places]
        else:
            with open_input(path) as reader:
                records = [letters for _, letters in read_records(reader)]
        text = b"".join(records).decode()
        assert f"{len(records)} records, {len(text)} bases" in facts, path
        assert f"lower-case {sum(map(str.islower, text))}, N {text.upper().count('N')}" in facts, path
