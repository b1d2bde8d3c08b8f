"""An output folder holds one job's results, and nothing of the user's is lost."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import cismo
from cismo.questions.steps import STEPS, expected_files
from tests.support.data import read_tsv
from tests.support.processes import results_in

SETS = {name: [f"SIM{n:06}" for n in range(first, first + 5)] for name, first in (("a", 1), ("b", 6), ("c", 11))}
CONFIG = 'input = "p.fa"\ngenes = "sets.gmt"\noutput = "out"\nreport = false\n[scan]\nlibrary = "jaspar:diatoms"\n'
SCAN = "scan", "p.fa", "--library", "jaspar:diatoms", "--no-report", "-o", "out"
BATCH = *SCAN, "--genes", "sets.gmt"
# The command line, with `scan` replaced by the function `stand_in`.
WITH_STAND_IN = """
import ctypes, os, signal, sys, time, cismo
from cismo.questions import steps
from cismo.cli import main
real = steps.scan_sets
def stand_in(*given, **options):
{}
steps.scan_sets = stand_in
main()
"""
WAITING = "    print(flush=True); sys.stdin.read(); return real(*given, **options)"


def write_sets(sets):
    Path("sets.gmt").write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in sets.items()))


@pytest.fixture(autouse=True)
def project(cli, simulated, write):
    cismo.export(simulated / "store.zarr", "p.fa")
    write_sets(SETS)
    write("one.toml", CONFIG)
    write("other.toml", CONFIG + "cutoff = 0.99")


@contextmanager
def paused(*arguments):
    """A job that has begun its search, and goes on when the block ends."""
    command = [sys.executable, "-c", WITH_STAND_IN.format(WAITING), *arguments, "--threads", "1", "-q"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        yield process
        process.communicate(timeout=200)


def hidden():
    return sorted(Path().rglob(".cismo-*"))


def test_a_second_job_is_refused_and_a_killed_one_leaves_no_lock(cli):
    with paused(*SCAN) as first:
        for second in (SCAN, BATCH, ("run", "one.toml", "--shard", "1/2"), ("demo", "-o", "out")):
            cli.refuses("Another job is writing to out", *second, "--force")
        first.kill()
    assert hidden()
    cli(*SCAN)
    assert not hidden()


def test_only_other_shards_of_the_same_job_share_its_folder(cli):
    with paused("run", "one.toml", "--shard", "1/2") as first:
        for second in (("other.toml", "--shard", "2/2"), ("one.toml", "--shard", "1/2"), ("one.toml",)):
            cli.refuses("Another job", "run", *second, "--force")
        cli("run", "one.toml", "--shard", "2/2")
    assert first.returncode == 0
    assert "3 of 3 tasks were finished earlier" in cli("run", "one.toml").stderr
    assert not hidden()


def test_shards_in_turn_never_mix_two_jobs(cli):
    cli("run", "one.toml", "--shard", "1/2")
    cli.refuses("other inputs or settings", "run", "other.toml", "--shard", "2/2")
    cli.refuses("tasks of a batch or sweep", *SCAN, "--force")
    cli("run", "other.toml", "--shard", "2/2", "--force")
    assert [path.name for path in Path("out").iterdir()] == ["b"]


def test_force_removes_dropped_and_failing_sets(cli):
    cli(*BATCH)
    write_sets({"a": SETS["a"]})
    cli.refuses("add --force", *BATCH)
    write_sets({"a": SETS["a"], "b": ["TP53"]})
    finished = cismo.batch("scan", "p.fa", "sets.gmt", "out", library=["jaspar:diatoms"], force=True, report=False)
    assert [row["status"] for row in finished.rows] == ["done", "failed"]
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "run.json", "summary.tsv"]


def test_force_spares_the_users_files_in_a_dropped_set(cli, write):
    cli(*BATCH)
    mine = [write("out/b/notes.txt", "mine"), write("out/b/sites.tsv", "mine")]
    Path("out/c").rename("out/kept")
    write_sets({"a": SETS["a"]})
    assert "sites.tsv is of an earlier job" in cli(*BATCH, "--force").stderr
    assert sorted(Path("out/b").absolute().iterdir()) == mine
    assert Path("out/kept/sites.tsv").exists()
    assert [row["task"] for row in read_tsv(Path("out/summary.tsv"))] == ["a"]


def test_a_mistake_with_force_loses_nothing(cli):
    cli(*BATCH)
    cli.refuses("Unknown mask", *BATCH, "--force", "--mask", "oops")


def test_leftovers_in_a_batch_go(cli):
    cli(*BATCH)
    before, dead = results_in(Path("out")), "0" * 32
    for folder in (f".cismo-{dead}", f"a/.cismo-{dead}", f"gone/.cismo-{dead}", f".cismo-checkpoints/{dead}"):
        Path("out", folder).mkdir(parents=True)
        Path("out", folder, "half").write_text("written")
    cli(*BATCH)
    assert (hidden(), results_in(Path("out")), Path("out/gone").exists()) == ([], before, False)


@pytest.mark.parametrize(("command", "folder"), [(SCAN, "out"), (BATCH, "out/c"), (("run", "one.toml"), "out/c")])
def test_an_obstacle_is_found_before_the_search(cli, write, monkeypatch, command, folder):
    cli(*command)
    monkeypatch.setattr("cismo.questions.steps.scan_sets", lambda *_: pytest.fail("the search began"))
    write(f"{folder}/sites.tsv", "edited")
    cli.refuses("sites.tsv was not written by cismo, or was edited", *command, "--force")
    Path(folder, "run.json").unlink()
    cli.refuses("was not written by cismo", *command, "--force")
    cli.refuses("Cannot write to p.fa/out", *command, "-o", "p.fa/out")


def test_the_files_that_are_checked_beforehand_are_those_written(simulated):
    quick = {
        "motifs": {"null_sets": 8, "n_motifs": 1, "widths": [6]},
        "modules": {"generations": 1, "restarts": 1, "folds": 0, "permutations": 1},
    }
    for step in STEPS.keys() - {"variants"}:
        result = getattr(cismo, step)("p.fa", simulated / "genes.txt", library="jaspar:diatoms", **quick.get(step, {}))
        written = json.loads((result.save(step, report=False) / "run.json").read_text())["outputs"]
        sometimes = {"find": {"spacing.tsv", "histograms.tsv"}, "modules": {"fitted.meme"}}.get(step, set())
        assert set(written) | {"sites.bed"} | sometimes == set(expected_files([step], report=False))


AS_NUMBA_DOES = """\
    try:
        os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)
    except BaseException as error:
        raise SystemError("returned a result with an exception set") from error"""
IN_A_CALLBACK = (
    "    ctypes.CFUNCTYPE(None)(lambda: (os.kill(os.getpid(), signal.SIGTERM), time.sleep(60)))(); time.sleep(60)"
)


@pytest.mark.parametrize(("body", "arguments"), [(AS_NUMBA_DOES, SCAN), (AS_NUMBA_DOES, BATCH), (IN_A_CALLBACK, SCAN)])
def test_sigterm_within_compiled_code_ends_quietly(body, arguments):
    command = [sys.executable, "-c", WITH_STAND_IN.format(body), *arguments, "--threads", "1", "-q"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=55)
    assert (ended.returncode, ended.stderr) == (128 + signal.SIGTERM, "")
    assert not Path("out").exists()
