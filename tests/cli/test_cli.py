import json
import subprocess
import sys
from pathlib import Path

import pytest

from cismo.cli import main
from cismo.engine import device
from tests.support.data import upstream_maf
from tests.support.processes import results_in


@pytest.fixture
def motifs(simulated):
    return "motifs", simulated / "store.zarr", "--genes", simulated / "genes.txt", "--paper", "--widths", "6,8"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--mask", "strict:8"], "needs 8 species"),
        (["--mask", "strict:2", "--species", "mouse"], "needs 2 species"),
        (["--species", "yeti"], "no aligned species yeti"),
        (["--widths", "7"], "6, 8, 10, 12, not 7"),
        (["--mismatches", "5"], "from 0 to 4, not 5"),
        (["--quorum", "50"], "below 1, not 50"),
        (["--device", "gpu"], "No usable GPU"),
        (["--genes", "absent.txt"], "absent.txt does not exist"),
    ],
)
def test_impossible_requests(cli, motifs, monkeypatch, arguments, cause):
    monkeypatch.setattr(device, "count_gpus", lambda: 0)
    cli.refuses(cause, *motifs, *arguments, "-o", "out")


def test_unknown_genes(cli, motifs, write):
    cli.refuses("None of the 2 names", *motifs, "--genes", write("g.txt", "TP53\nMYC\n"), "-o", "out")


def test_a_mask_that_leaves_nothing(cli, write):
    cli("build", "--maf", write("a.maf", upstream_maf({"g": {"": "ACGTACGTAC", "m": "ACGT.CGTAC"}})), "-o", "s")
    cli.refuses("leaves no word", "motifs", "s", "--paper", "--mask", "strict:1", "-o", "out")


def test_force_spares_what_is_not_ours(cli, motifs, write):
    notes = write("notes.txt", "mine")
    cli(*motifs, "-o", ".")
    cli.refuses("add --force", *motifs, "-o", ".")
    cli(*motifs, "-o", ".", "--force")
    assert notes.read_text() == "mine"
    write("sites.tsv", "mine now")
    cli.refuses("sites.tsv was not written by cismo", *motifs, "-o", ".", "--force")


def test_a_run_file_cannot_send_force_outside_its_folder(cli, motifs):
    cli(*motifs, "-o", "a")
    cli(*motifs, "-o", "b")
    run = json.loads(Path("b/run.json").read_text())
    run["outputs"]["../a/sites.tsv"] = run["outputs"]["sites.tsv"]
    Path("b/run.json").write_text(json.dumps(run))
    cli(*motifs, "-o", "b", "--force")
    assert Path("a/sites.tsv").exists()


def test_force_replaces_a_lone_file_but_never_an_input(cli, write):
    cli("build", "--fasta", write("a.fa", ">a\nACGT\n"), "-o", "s")
    cli("convert", "jaspar:diatoms", "--to", "meme", "-o", "lib")
    export, convert = ("export", "s", "--genes", write("genes", "a\n")), ("convert", "lib", "--to", "jaspar")
    for command, inputs in ((export, ["genes", "s/zarr.json"]), (convert, ["lib"])):
        notes = write("notes.txt", "mine")
        cli.refuses("add --force", *command, "-o", notes)
        cli(*command, "-o", notes, "--force")
        assert notes.read_text().startswith(">")
        for path in inputs:
            cli.refuses("is an input", *command, "-o", path, "--force")
    cli.refuses("is an input", "export", "a.fa", "-o", "a.fa", "--force")


@pytest.mark.parametrize("name", main.commands)
def test_every_help_has_an_example(cli, name):
    assert f"cismo {name}" in cli(name, "--help").output.partition("Example")[2]


def test_help_imports_nothing_heavy():
    code = "import sys, cismo.cli; print({'numpy', 'numba', 'zarr', 'dask', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_force_spares_other_commands(cli, motifs):
    cli(*motifs, "-o", "out")
    cli.refuses("results of `cismo motifs`", "simulate", "--regions", 1, "-o", "out", "--force")


def test_the_same_command_twice(cli, simulated):
    for threads in (1, 2):
        cli("motifs", simulated / "store.zarr", "--genes", simulated / "genes.txt", "--threads", threads, "-o", threads)
    assert results_in(Path("1")) == results_in(Path("2"))
