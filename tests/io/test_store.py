import bz2
import gzip
import json
import lzma
import random
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import zarr

import cismo
from cismo.io import maf
from cismo.io.cache import Cache
from tests.support.data import random_alignment, read_fasta, upstream_maf
from tests.support.paths import FIXTURES

BLOCKS = {f"NM_{n}.1": random_alignment(random.Random(n), 120, ["mm3", "rn3"]) for n in range(8)}
MAF = upstream_maf(BLOCKS)
LAYOUT_B = """a
r txupstream 8 NM_1
s hg19.chr17 10 8 - 100 ACgt-ACGT
s mm10        0 8 +   8 ACGTTA.GT
"""


def contents(store):
    """Every region's rows, read with zarr alone as docs/store.md describes."""
    root = zarr.open_group(store, mode="r")
    found = {}
    for name, part, start, size in zip(
        *(root[f"regions/{c}"][:] for c in ("name", "part", "column", "n_columns")), strict=True
    ):
        entry = root.attrs["manifest"]["parts"][part]
        rows = root[f"parts/{entry['name']}/rows"][:, start : start + size]
        found[name] = {species: bytes(row).decode() for species, row in zip(["", *entry["species"]], rows, strict=True)}
    return found


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, bz2.compress, lzma.compress, lambda b: b.replace(b"\n", b"\r\n")]
)
def test_every_row_is_kept_whatever_the_compression_or_name(cli, write, pack):
    cli("build", "--maf", write("a.maf.gz", pack(MAF.encode())), "-o", "s")
    expected = {name: {s: row.upper() if s else row for s, row in rows.items()} for name, rows in BLOCKS.items()}
    assert contents("s") == expected
    facts = json.loads(cli("info", "s", "--json").stdout)
    assert (facts["regions"], facts["species"]) == (8, ["mm3", "rn3"])


def test_layout_b_gives_names_and_coordinates(tmp_path, write):
    regions = cismo.build(tmp_path / "s", maf=write("b.maf", LAYOUT_B)).regions
    assert [regions.name[0], regions.chromosome[0], regions.position[0], regions.strand[0]] == ["NM_1", "chr17", 82, -1]
    assert read_fasta(cismo.export(tmp_path / "s", tmp_path / "o.fa", mask="strict:1")) == {"NM_1": "ACNNANGT"}


@pytest.mark.parametrize("piece_bytes", [1, 300, 1000])
def test_pieces_of_a_plain_file_hold_each_block_once(write, piece_bytes):
    pieces = maf.split_file(write("a.maf", MAF), piece_bytes)
    assert len(pieces) > 2
    assert [block.rows[0].source for piece in pieces for block in piece.blocks(float)] == list(BLOCKS)
    with pytest.raises(cismo.CismoError, match=f"line {MAF.count(chr(10)) + 1}:"):
        list(maf.split_file(write("a.maf", MAF + "oops\n"), piece_bytes)[-1].blocks(float))


def test_isoforms_are_stored_once_and_count_once(tmp_path, write):
    store = cismo.build(tmp_path / "s", maf=write("a.maf", upstream_maf(BLOCKS | {"twin": BLOCKS["NM_0.1"]})))
    assert store.regions.start[-1] == store.regions.start[0]
    assert store.regions.once_each(np.arange(9)).tolist() == list(range(8))


def test_names_find_regions(cli, write):
    cli("build", "--maf", write("a.maf", MAF), "--names", write("n.tsv", "NM_2\tACTA1\nNM_3\tMYOG\n"), "-o", "s")
    cli("export", "s", "--genes", write("g.txt", "myog\nNM_5\n"), "-o", "o.fa")
    assert read_fasta(Path("o.fa")) == {n: BLOCKS[n][""].replace("-", "").upper() for n in ("NM_3.1", "NM_5.1")}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(MAF.encode())[:-40], "truncated"),
        (MAF[:-30], "cut short"),
        (MAF[: MAF.rindex("s rn3")], "2 of 3 rows"),
        ("", "is empty"),
        ("##maf version=1\n", "holds no sequences"),
        ("<!DOCTYPE html><html>404</html>", "web page"),
        (">a\nACGT\n", "use --fasta"),
        ("a\ns x 0 5 + 5 ACGT\n", "line 2: the reference row says 5 bases"),
        ("a\ns x 0 4 + 4 AC!T\n", "'!' is not a DNA letter"),
        ("a\ns hg19.chr1 7 4 + 900 ACGT\n", "--annotation"),
    ],
)
def test_bad_files_leave_nothing(cli, write, content, cause):
    cli.refuses(cause, "build", "--maf", write("a.maf", content), "-o", "s")


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-3] + b"abc")])
def test_any_lost_or_damaged_file_is_an_error(tmp_path, write, harm):
    cismo.build(tmp_path / "s", maf=write("a.maf", MAF), chunk_bases=500)
    arrays = list((tmp_path / "s").rglob("c.*"))
    assert len(arrays) > 20
    for path in [*arrays, arrays[0].with_name("zarr.json"), tmp_path / "s/zarr.json"]:
        intact = path.read_bytes()
        harm(path)
        with pytest.raises(cismo.CismoError, match="damaged"):
            cismo.info(tmp_path / "s", verify=True)
        path.write_bytes(intact)


def test_force_replaces_only_a_store(cli, write):
    build = "build", "--maf", write("a.maf", MAF), "-o"
    cli(*build, "s")
    Cache(cismo.load("s")).put("key", np.arange(3))
    cli.refuses("add --force", *build, "s")
    cli.refuses("cut short", "build", "--maf", write("b.maf", MAF[:-30]), "-o", "s", "--force")
    cli.refuses("not a cismo store", *build, ".", "--force")
    cli(*build, "s", "--force")
    Path("s/parts/notes.txt").write_text("mine")
    cli.refuses("cismo did not write", *build, "s", "--force")


def test_a_reader_stops_when_its_store_is_rebuilt(tmp_path, write):
    old = cismo.build(tmp_path / "s", maf=write("a.maf", MAF))
    cismo.build(tmp_path / "s", maf=write("b.maf", LAYOUT_B), force=True)
    with pytest.raises(cismo.CismoError, match="rebuilt"):
        old.tracks(np.arange(2))


def test_a_newer_format_is_refused(cli, write):
    cli("build", "--maf", write("a.maf", MAF), "-o", "s")
    zarr.open_group("s").attrs["version"] = 99
    cli.refuses("upgrade cismo", "info", "s")


def test_format_1_opens_whole(tmp_path):
    with zipfile.ZipFile(FIXTURES / "store-1.zip") as archive:
        archive.extractall(tmp_path)
    assert cismo.info(tmp_path / "s", verify=True)["species"] == ["mm10"]
    assert cismo.load(tmp_path / "s").regions.position.tolist() == [82]
    for alias in ("ACTA1", "ENSG01"):
        exported = cismo.export(tmp_path / "s", tmp_path / f"{alias}.fa", genes=[alias], mask="strict:1")
        assert exported.read_text() == ">NM_1 ACTA1\nACNNANGT\n"


class TestCache:
    @pytest.fixture
    def store(self, tmp_path, write):
        return cismo.build(tmp_path / "s", maf=write("a.maf", MAF))

    def test_is_kept_and_a_damaged_entry_is_made_again(self, store):
        Cache(store).put("key", np.arange(100))
        assert Cache(store).fetch("key", lambda: np.zeros(1))[-1] == 99
        (entry,) = store.cache_folder.iterdir()
        entry.write_bytes(entry.read_bytes()[:-8] + bytes(8))
        assert Cache(store).fetch("key", lambda: np.ones(1)).tolist() == [1]

    def test_a_store_that_cannot_be_written_still_caches(self, store):
        shutil.rmtree(store.cache_folder, ignore_errors=True)
        store.cache_folder.touch()  # blocks even root
        Cache(store).put("elsewhere", np.arange(3))
        assert Cache(store).get("elsewhere").tolist() == [0, 1, 2]

    def test_is_bounded(self, store, monkeypatch):
        monkeypatch.setenv("CISMO_CACHE_GB", "2e-5")
        for key in range(5):
            Cache(store).put(key, np.arange(1000))
        assert len(list(store.cache_folder.iterdir())) == 2


def test_format_2_opens_whole(tmp_path):
    with zipfile.ZipFile(FIXTURES / "store-2.zip") as archive:
        archive.extractall(tmp_path)
    assert cismo.info(tmp_path / "s", verify=True)["control_windows"] == 1
    assert cismo.export(tmp_path / "s", tmp_path / "a.fa").read_text() == ">peak after_summit=6\nACGTTGCA\n"
    regions = cismo.load(tmp_path / "s").regions
    assert (regions.anchor_kind, regions.anchor.tolist(), regions.score.tolist()) == ("summit", [2], [7.5])
    assert (regions.position.tolist(), regions.circumference.tolist()) == ([24], [28])
