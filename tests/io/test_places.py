import random

import numpy as np
import pandas as pd
import pytest

import cismo
from cismo.cluster.runner import Runner
from cismo.methods.job import Job
from cismo.options.analyses import EnrichOptions
from cismo.questions.genes import choose_comparison
from tests.support.data import dna, fasta
from tests.support.small_files import tabs

GENOME = {name: dna(random.Random(name), 2000) for name in ("chr1", "chr2")}
PEAKS = "chr1|100|400|a|0|.|9|1|1|40\nchr1|400|700|b|0|.|7|1|1|150\nchr2|500|760|c|0|.|8|1|1|100\n"
GENES = "chr1|200|900|NM_1|0|+\nchr2|300|551|NM_2|0|-\nchr2|1500|1900|NM_3|0|+\n"


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("places")
    files = {"genome": fasta(GENOME), "regions": tabs(PEAKS), "annotation": tabs(GENES)}
    for name, text in files.items():
        (folder / name).write_text(text)

    def build(name, *given, **options):
        return cismo.build(folder / name, threads=1, **{own: folder / own for own in ("genome", *given)}, **options)

    named = {f"chr{n}:{s + 1}-{e}": GENOME[f"chr{n}"][s:e] for n, s, e in [(1, 100, 400), (1, 400, 700), (2, 500, 760)]}
    return {
        "whole": build("whole", "regions"),
        "around summits": build("cut", "regions", "annotation", upstream=450, downstream=450),
        "FASTA": cismo.load(named),
        "promoters": build("promoters", "annotation", upstream=150),
    }


def rows(store, genes, tmp_path, **options):
    path = cismo.export(store, tmp_path / "o.fa", genes=genes, force=True, **options)
    names = [line[1:].split()[0] for line in path.read_text().splitlines() if line[0] == ">"]
    return [store.regions.name.tolist().index(name) for name in names]


TABLES = {
    "Signac": '"",p_val,avg_log2FC\nchr1-100-400,1e-9,3.1\nchr2-500-760,1e-20,1.4\n',
    "Signac's markers": "p_val|gene\nchr1-100-400|1e-9|chr1-100-400\nchr2-500-760|1e-9|chr2-500-760\n"
    "chr1-100-4001|1e-9|chr1-100-400\nchr2-500-7601|1e-20|chr2-500-760\n",
    "Signac, with genes": ",p_val,gene_name\nchr1-100-400,1e-9,NM_1\nchr2-500-760,1e-20,NM_2\n",
    "SnapATAC2": "feature name,log2(fold_change),p-value\nchr1:100-400,3.1,1e-9\nchr2:500-760,1.4,1e-20\n",
    "DiffBind": ",seqnames,start,end,width,strand,Fold,FDR\n2,chr1,101,400,300,*,4.5,1e-3\n7,chr2,501,760,260,*,1,0\n",
    "ArchR": ",group_name,seqnames,idx,start,end,Log2FC,FDR\n3,C1,chr1,11,101,400,4,1e-3\n9,C1,chr2,13,501,760,1,0\n",
    "another caller's peaks": "track name=x\n1|90|380|b|5.5\n2|550|800|a|7.5\n2|1100|1200|c|1\n",
    "summits": "chr1 140 141 s1 5\nchr2 600 601 s2 7\n",
    "HOMER": "#PeakID|chr|start|end|strand|Peak Score\n1-1|chr1|101|400|+|5\n2-1|chr2|501|760|+|7\n",
    "a list": "peak\nchr2:500-760\n1_101_400\n",
}


@pytest.mark.parametrize("store", ["whole", "around summits", "FASTA"])
@pytest.mark.parametrize("kind", TABLES)
def test_intervals_select_the_regions_there(stores, write, tmp_path, store, kind):
    table = write("table", tabs(TABLES[kind]))
    assert rows(stores[store], table, tmp_path) == [0, 2]
    assert rows(stores[store], table, tmp_path, top=1) == [2]


@pytest.mark.parametrize(
    "name", ["chr1:400-700", "1:401-700", "chr1_400_700", "chr1.400.700", "chr1:4e+02..700", "chr1:401-700:*"]
)
def test_spellings(stores, name):
    assert [stores[store].locator.find(name).rows for store in ("whole", "around summits", "FASTA")] == [(1,)] * 3


def test_a_list_with_thousands_separators(stores, write, tmp_path):
    assert rows(stores["promoters"], write("list", "chr2:1,300-1,450\nchr1:100-1,000\n"), tmp_path) == [0, 2]


def test_a_name_that_looks_like_a_place_finds_no_neighbour():
    assert cismo.load({"sample_1_200": "ACGT"}).locator.find("sample_1_201").rows == ()


def test_a_table_of_genes_with_coordinates_goes_by_its_genes(stores, write, tmp_path):
    table = write("table", "gene,chr,start,end\nNM_2,chr1,100,400\n")
    assert rows(stores["promoters"], table, tmp_path) == [1]
    assert rows(stores["around summits"], table, tmp_path) == [2]
    assert rows(stores["whole"], table, tmp_path) == [0]
    assert rows(stores["promoters"], write("bed", "chr1 60 150\nchr1 900 990\nchr2 0 9\n"), tmp_path) == [0]


def test_intervals_that_match_no_better_than_chance_are_refused(stores, tmp_path, monkeypatch):
    frame = pd.DataFrame({"chrom": "chr1", "start": [0, 20, 40, 120], "end": [10, 30, 50, 300]})
    assert rows(stores["whole"], frame, tmp_path) == [0]
    monkeypatch.setattr("cismo.io.places.ELSEWHERE", 200)
    with pytest.raises(cismo.CismoError, match=r"Only 1 of the 4.*same assembly"):
        rows(stores["whole"], frame, tmp_path)


def test_other_chromosome_names_are_shown(stores, write, tmp_path):
    with pytest.raises(cismo.CismoError, match=r"NC_1:100-400.*same assembly"):
        rows(stores["whole"], write("bed", "NC_1 100 400\nNC_1 400 700\n"), tmp_path)


def ranking(store, table, **options):
    comparison = choose_comparison(Job(Runner("cpu")), store, EnrichOptions(store, expression=table, **options))[1]
    return dict(zip(comparison.promoters.names, comparison.ranking.values.tolist(), strict=True))


def test_intervals_and_genes_rank_peaks(stores, write):
    store = stores["around summits"]
    assert ranking(store, write("table", TABLES["DiffBind"])) == {"a": 4.5, "c": 1}
    assert ranking(store, write("peaks.txt", tabs(PEAKS))) == {"a": 9, "b": 7, "c": 8}
    assert ranking(store, {"NM_1": 2, "NM_2": -1, "X": 0, "Y": 0, "Z": 0}) == {"a": 2, "b": 2, "c": -1}


def test_the_summits_of_one_peak_keep_their_own_scores(write, tmp_path):
    peaks = write("peaks", tabs("chr1|100|400|p_a|0|.|9|1|1|40\nchr1|100|400|p_b|0|.|7|1|1|250\n"))
    store = cismo.build(tmp_path / "s", genome=write("g", fasta(GENOME)), regions=peaks, upstream=9, downstream=9)
    assert ranking(store, peaks) == {"p_a": 9, "p_b": 7}


def test_each_peak_has_its_nearest_gene_and_counts(stores, tmp_path):
    regions = stores["around summits"].regions
    assert regions.gene.tolist() == ["NM_1", "NM_1", "NM_2"]
    assert regions.gene_distance.tolist() == [140 - 200, 550 - 200, 550 - 600]
    assert len(regions.once_each(np.arange(3))) == 3
    assert rows(stores["around summits"], ["nm_1", "NM_3", "X", "Y"], tmp_path) == [0, 1]
    with pytest.raises(cismo.CismoError, match="None of the 1 names"):
        rows(stores["around summits"], ["NM_3"], tmp_path)


@pytest.mark.parametrize("store", ["whole", "around summits"])
def test_exported_peaks_keep_their_summits_and_stay_apart(stores, tmp_path, store):
    ours, again = stores[store].regions, cismo.load(cismo.export(stores[store], tmp_path / "o.fa")).regions
    assert (again.anchor_kind, again.downstream) == ("summit", ours.downstream)
    assert again.anchor.tolist() == ours.anchor.tolist()
    assert len(again.once_each(np.arange(3))) == 3
