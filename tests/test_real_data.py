import re

import numpy as np
import pytest

import cismo
from cismo.engine.masking import Mask
from cismo.io.promoters import Promoters
from tests.naive.oligomers import reverse_complement
from tests.support.data import read_tsv


@pytest.fixture(scope="module")
def yeast(real_data, tmp_path_factory):
    folder = real_data / "yeast"
    output = tmp_path_factory.mktemp("yeast") / "s"
    return cismo.build(output, maf=folder / "upstream1000.maf.gz", names=folder / "gene_names.tsv", repeats="none")


@pytest.fixture(scope="module")
def proteasome(real_data):
    symbols = (row["symbol"] for row in read_tsv(real_data / "yeast/gene_names.tsv"))
    return [symbol for symbol in symbols if re.fullmatch(r"(PRE|PUP|RPN|RPT)\d+|SCL1", symbol) and symbol != "RPN4"]


def test_what_the_masks_keep(yeast):
    assert len(yeast) == 5983
    assert [row["sixmers_kept"] for row in cismo.background(yeast, ["strict:2", "strict:1"])] == [794_601, 3_048_514]


@pytest.mark.parametrize("mask", ["repeats", "strict:2"])
def test_the_proteasome_gives_rpn4(yeast, proteasome, mask):
    best = cismo.motifs(yeast, proteasome, paper=True, mask=mask).motifs.consensus[0]
    assert "GGTGGCAAA" in f"{best} {reverse_complement(best)}"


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
