import re

import pytest

import cismo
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
    genes = other.catalog.name.tolist()
    a, b = (cismo.export(s, tmp_path / f"{n}.fa", genes=genes, mask="window:2") for n, s in enumerate([yeast, other]))
    assert re.sub(" .*", "", a.read_text()) == b.read_text()
