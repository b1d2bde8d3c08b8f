"""The cache costs no output, survives damage, and decides what is stale."""

import errno
import os
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cismo
from cismo.io import cache
from cismo.io.cache import Cache, Checkpoints
from tests.support.processes import results_in

PROMOTERS = {"a": "ACGTTGACGTCA" * 9, "b": "TTGACGTCAGGC" * 9}
LIBRARY = "jaspar:diatoms"
SCAN = f'output = "out"\nreport = false\n[scan]\nlibrary = "{LIBRARY}"\n[sweep]\ncutoff = [0.9, 0.95]\n'


@pytest.fixture
def store(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("CISMO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_noted", set())
    return cismo.build("s", fasta=PROMOTERS)


def entries():
    return list(Path().rglob("*.npy"))


def use_disk_of(monkeypatch, n_bytes):
    def usage(_):
        return SimpleNamespace(total=n_bytes, free=n_bytes - sum(path.stat().st_size for path in entries()))

    monkeypatch.setattr(shutil, "disk_usage", usage)


def upgrade(monkeypatch):
    monkeypatch.setattr(cache, "code_fingerprint", lambda module="cismo": "0" * 32)


def test_any_flipped_bit_means_that_an_entry_is_computed_again(store):
    array, kept = np.ones(2, [("odds", np.uint16, (2,))]), Cache(store)
    kept.put("key", array)
    (entry,) = entries()
    whole = entry.read_bytes()
    for bit in range(8 * len(whole)):
        entry.write_bytes((int.from_bytes(whole) ^ 1 << bit).to_bytes(len(whole)))
        assert kept.get("key") is None and not kept.has("key")
    assert kept.fetch("key", lambda: array) is array
    assert np.array_equal(kept.get("key"), array)


def test_the_cache_leaves_as_much_free_as_it_takes(store, monkeypatch):
    use_disk_of(monkeypatch, 50_000)
    for key in range(9):
        Cache(store).put(key, np.arange(1000))
    Cache(store).put("too large", np.arange(4000))
    assert (len(entries()), Cache(store).has(8), Cache(store).has("too large")) == (3, True, False)


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
@pytest.mark.parametrize(
    ("writer", "command"),
    [
        ("cismo.results.base.write_table", ("scan", "p.fa", "--library", LIBRARY)),
        ("cismo.results.base.write_table", ("run", "sweep.toml")),
        ("cismo.io.claims.showing_life", ("scan", "p.fa", "--library", LIBRARY)),
        ("cismo.io.store._write_group", ("build", "--fasta", "p.fa")),
        ("cismo.api.stores.write_fasta", ("export", "p.fa")),
        ("cismo.api.tools.write_simulation", ("simulate", "--regions", 5)),
        ("pathlib.Path.replace", ("convert", LIBRARY, "--to", "meme")),
    ],
)
def test_a_full_disk_takes_back_the_cache_of_any_store(cli, store, write, monkeypatch, writer, command, number):
    def write_if_room(*given, **options):
        if entries() or is_full_of_other_files:
            raise OSError(number, os.strerror(number))
        return real(*given, **options)

    cismo.export(store, "p.fa")
    write("sweep.toml", f'input = "p.fa"\n{SCAN}')
    Cache(store).put("in the store", np.arange(9))
    Cache(None).put("in the user's folder", np.arange(9))
    cache._noted.clear()  # as in a new process
    real, is_full_of_other_files = pkgutil.resolve_name(writer), False
    monkeypatch.setattr(writer, write_if_room)
    assert "given back" in cli(*command, "-o", "out").stderr
    assert Path("out").exists() and not list(Path().rglob(".cismo-*"))
    is_full_of_other_files = True
    cli.refuses("The disk is full", *command, "-o", "other")


def test_info_shows_the_size_and_a_command_clears_it(cli, store, write):
    fasta, mine = write("p.fa", ">c\nACGTACGTAA\n"), write("notes.npy", "mine")
    for source in ("s", fasta):
        cli("background", source)
    mine = mine.rename("s/cache/notes.npy")
    in_store, of_fasta = (sum(map(os.path.getsize, Path(own).glob("*.*.npy"))) for own in ("s/cache", "cache"))
    assert (cismo.info("s")["cache_bytes"], cismo.info(fasta)["cache_bytes"]) == (in_store, of_fasta)
    assert cismo.clear_cache("s") == in_store > 0
    assert (cismo.info("s")["cache_bytes"], cismo.info(fasta)["cache_bytes"]) == (0, of_fasta)
    cli("background", "s")
    assert "Freed" in cli("clear-cache").stdout
    assert entries() == [mine]


@pytest.mark.parametrize("more", [(), ("--library", LIBRARY), ("--paper",)])
@pytest.mark.parametrize("short_of", ["disk", "limit"])
def test_background_fails_unless_it_keeps_everything(cli, store, monkeypatch, more, short_of):
    monkeypatch.setattr("cismo.api.stores.PAPER_MISMATCHES", {6: 1})
    cli("background", "s", *more)
    room = cismo.clear_cache("s") - 500
    if short_of == "disk":
        use_disk_of(monkeypatch, room)
    else:
        monkeypatch.setenv("CISMO_CACHE_GB", str(room / 1e9))
    cli.refuses("could not all be kept", "background", "s", *more)


def test_background_mends_a_damaged_table(store):
    cismo.background(store, library=LIBRARY)
    whole = {path: path.read_bytes() for path in entries()}
    for path in whole:
        path.write_bytes(b"")
    cismo.background(store, library=LIBRARY)
    assert {path: path.read_bytes() for path in entries()} == whole


def test_the_steps_of_a_config_do_without_a_background_that_was_not_kept(cli, store, write, monkeypatch):
    monkeypatch.setenv("CISMO_CACHE_GB", "0")
    cli.refuses("could not all be kept", "run", write("alone.toml", 'input = "s"\noutput = "out"\n[background]'))
    assert "could not all be kept" in cli("run", write("steps.toml", f'input = "s"\n{SCAN}[background]')).stderr
    assert Path("out/summary.tsv").exists()


def test_other_code_finds_no_entry_and_no_checkpoint(store, monkeypatch):
    checkpoints = Checkpoints(Path("kept"))
    Cache(store).put("key", np.arange(3))
    checkpoints.save("key", {"generation": 3})
    assert Cache(store).has("key") and checkpoints.load("key") == {"generation": 3}
    upgrade(monkeypatch)
    monkeypatch.setattr("cismo.io.cache.code_fingerprint", cache.code_fingerprint)
    assert not Cache(store).has("key") and checkpoints.load("key") is None


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (f'input = "s"\n{SCAN}', "holds results of another version"),
        (f'{SCAN}[build]\nfasta = "p.fa"', "was built by another version"),
    ],
)
def test_after_an_upgrade_a_sweep_is_neither_resumed_nor_lost(cli, store, write, monkeypatch, config, cause):
    cismo.export(store, "p.fa")
    cli("run", write("sweep.toml", config))
    before = results_in(Path("out"))
    upgrade(monkeypatch)
    cli.refuses(cause, "run", "sweep.toml")
    assert "earlier" not in cli("run", "sweep.toml", "--force").stderr
    assert "2 of 2 tasks were finished earlier" in cli("run", "sweep.toml").stderr
    assert results_in(Path("out")) == before


def test_the_fingerprint_follows_the_code_and_not_the_machine(tmp_path):
    def fingerprints(**variables):
        code = "from cismo.io.cache import code_fingerprint as of; print(of(), of('cismo.engine.oligomers.background'))"
        env = os.environ | variables | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True).split()

    def changes(name):
        with (tmp_path / "cismo" / name).open("a") as file:
            file.write("\n")
        seen.append(fingerprints())
        return [now != before for now, before in zip(*seen[-2:], strict=True)]

    shutil.copytree(Path(cismo.__file__).parent, tmp_path / "cismo")
    seen = [fingerprints(NUMBA_CPU_NAME="generic")]
    assert changes("report/templates/page.html") == [True, False]
    assert changes("engine/oligomers/background.cu") == [True, True]
    assert changes("engine/dna.py") == [True, True]
