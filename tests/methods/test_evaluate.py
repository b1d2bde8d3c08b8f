from pathlib import Path

import pytest

import cismo
from tests.support.data import read_tsv, upstream_maf


def test_a_hit_overlaps_by_five(cli, write):
    known = write("k.tsv", "motif\tregion\tstart\tend\nA\tg\t10\t20\nA\tg\t50\t60\nB\th\t10\t20\nB\th\t90\t99\n")
    guesses = write("p.bed", "g\t15\t25\tx\ng\t5\t15\tx\ng\t56\t66\tx\nh\t10\t20\ty\nh\t50\t60\tz\n")
    cli("evaluate", "--known", known, "--predicted", guesses, "-o", "out")
    rows = {row["factor"]: row for row in read_tsv(Path("out/accuracy.tsv"))}
    assert [float(rows["all"][name]) for name in ("Sn", "PPR", "AP")] == pytest.approx([2 / 4, 3 / 5, 0.55])
    assert (rows["A"]["motif"], rows["B"]["motif"], float(rows["combined"]["PPR"])) == ("x", "y", 3 / 4)


def test_what_each_mask_keeps(tmp_path, write):
    rows = {"": "ACGTACGTAC-GTACGTACGT", "m": "ACGTACCTACTGTACGTACGT"}
    store = cismo.build(tmp_path / "s", maf=write("a.maf", upstream_maf({"g": rows})))
    known = write("k.bed", "g\t0\t8\ng\t7\t15\n")  # the second spans the gap
    table = cismo.evaluate(known, store=store).masks.set_index("mask")
    assert table.loc["repeats", ["masking_percentage", "sites_kept"]].tolist() == [0, 1]
    assert table.loc["strict:1", ["masking_percentage", "sites_kept"]].tolist() == pytest.approx([100 - 600 / 15, 0.5])


def test_sites_that_cannot_be_meant(cli, write, simulated):
    store = simulated / "store.zarr"
    cli.refuses("lacks: nobody", "evaluate", "--known", write("k", "nobody\t1\t9\n"), "--store", store)
    cli.refuses("has 800 bases", "evaluate", "--known", write("k", "SIM000001\t1\t900\n"), "--store", store)
    cli.refuses("a greater end", "evaluate", "--known", write("k", "SIM000001\t9\t1\n"), "--store", store)
