import pytest

import cismo
from tests.support.small_files import GENES, ONE, TWO, block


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
def test_ancestors_vote_only_when_named(build_from_texts, export, header, ancestor):
    maf, name = header + block("hg.chr1", ancestor, "mm.chr1!"), ancestor.split(".")[0]
    store = build_from_texts(maf=maf, **GENES)
    assert (store.species, export(store, mask="strict:1")) == (["mm"], {"a": "N" * 20})
    assert export(build_from_texts(maf=maf, species=[name], **GENES), mask="strict:1") == {"a": ONE[10:30]}


def test_whole_sequences_below_an_ancestor_are_no_upstream_file(build_from_texts, export):
    maf = block("Anc0.Anc0refChr0", "hg.chr1", "mm.chr1").replace("101", "100")
    assert export(build_from_texts(maf=maf, reference="hg", **GENES)) == {"a": ONE[10:30]}


def test_a_species_that_begins_like_a_contig(build_from_texts):
    assert build_from_texts(maf=block("tiger.1", "lion.5"), **GENES).species == ["lion"]


def test_a_store_that_holds_ancestors(build_from_texts, export, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("cismo.io.maf.is_ancestor", lambda name: False)
        older.setattr("cismo.io.source.is_ancestor", lambda name: False)
        path = build_from_texts(maf=block("hg.chr1", "Anc0.x", "mm.chr1!"), **GENES).path
    assert cismo.load(path).species == ["mm"]
    assert export(path, mask="strict:1") == {"a": "N" * 20}
    assert export(path, mask="strict:1", species=["Anc0"]) == {"a": ONE[10:30]}


@pytest.mark.parametrize("names", [("chr1", "chr2"), ("1", "2"), ("NC_000001.11", "NC_000002.12"), ("Gm01", "Gm02")])
def test_a_pair_without_species_names(build_from_texts, export, names):
    maf = block(names[0], names[0]) + block(names[1], f"{names[0]}!", letters=TWO)
    store = build_from_texts(maf=maf, annotation="{}|30|50|a|0|+\n{}|30|50|b|0|+\n".format(*names), upstream=20)
    assert export(store) == {"a": ONE[10:30], "b": TWO[10:30]}
    assert export(store, mask="strict:1") == {"a": ONE[10:30], "b": "N" * 20}
    with pytest.raises(cismo.CismoError, match="no species names"):
        build_from_texts(maf=block("chr1", "chr1", "chr2"), **GENES)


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
def test_a_reference_in_doubt(build_from_texts, export, maf):
    with pytest.raises(cismo.CismoError, match="`reference`"):
        build_from_texts(maf=maf, **GENES)
    assert export(build_from_texts(maf=maf, reference="hg", **GENES)) == {"a": ONE[10:30]}
