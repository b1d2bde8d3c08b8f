import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import cismo
from cismo.batches import summaries
from cismo.batches.answers import analyse
from cismo.batches.folders import Saver
from cismo.cli import main
from cismo.cluster import progress, runner
from cismo.cluster.runner import Runner
from cismo.methods.modules import runs as module_runs
from cismo.options.modules import ModulesOptions
from tests.support.data import read_tsv
from tests.support.paths import ROOT
from tests.support.processes import has_checkpoint, results_in

CONFIGS = ROOT / "configs"
SWEEP = """
genes = "sets.gmt"
output = "out"
report = false
[build]
maf = "*.maf.gz"
[motifs]
paper = true
widths = [6, 8]
[sweep]
mask = ["repeats", "strict:2"]
"""


def names(numbers):
    return "\t".join(f"SIM{n:06}" for n in numbers)


@pytest.fixture
def project(simulated, cli, write):
    shutil.copy(simulated / "upstream.maf.gz", "upstream5000.maf.gz")
    write("sets.gmt", f"planted\t\t{names(range(1, 17))}\n../other\t\t{names(range(20, 30))}\n")
    return write("sweep.toml", SWEEP)


def test_shards_then_a_last_call_equal_one_run(cli, project):
    assert len(cli("run", project, "--dry-run").stdout.splitlines()) == 6
    assert not Path("out").exists()
    cli("run", project, "-o", "whole")
    for shard in ("1/3", "3/3"):
        cli("run", project, "--shard", shard)
    assert len(list(Path("out").glob("*/motifs.tsv"))) == 3
    assert "3 of 4 tasks were finished earlier" in cli("run", project).stderr
    assert results_in(Path("out")) == results_in(Path("whole"))
    assert [(row["set"], row["mask"]) for row in read_tsv(Path("out/summary.tsv"))][:2] == [
        ("planted", "repeats"),
        ("../other", "repeats"),
    ]


def test_changed_input_is_never_answered_from_old_results(cli, project, write):
    cli("run", project)
    write("sets.gmt", f"planted\t\t{names(range(1, 9))}\n../other\t\t{names(range(20, 30))}\n")
    cli.refuses("add --force", "run", project)
    cli("run", project, "--force", "--shard", "1/4")
    assert not Path("out/summary.tsv").exists()
    assert "3 of 4 tasks were finished earlier" in cli("run", project, "--force").stderr
    assert read_tsv(Path("out/summary.tsv"))[0]["regions"] == "8"
    Path("out/planted_repeats/sites.tsv").unlink()
    assert "3 of 4 tasks were finished earlier" in cli("run", project).stderr
    write("sweep.toml", SWEEP.replace("[motifs]", 'species = ["mouse", "dog"]\n[motifs]'))
    cli.refuses("built from other files or settings", "run", project)


def test_a_run_of_one_set_tells_its_verdicts(simulated, cli, write):
    config = f'input = "{simulated}/store.zarr"\ngenes = "{simulated}/genes.txt"\n'
    config += 'library = "jaspar:diatoms"\n[enrich]\n[scan]'
    first, again = (cli("run", write("c.toml", config), "-o", "out", "--no-report").stdout for _ in range(2))
    assert first == again and "status" not in first
    assert first.startswith(f"enrich: {cismo.load_result('out').steps['enrich'].verdict[:20]}") and "scan: " in first


@pytest.mark.parametrize("summary_only", [False, True])
def test_enrich_of_many_sets_is_the_same_on_forks(simulated, tmp_path, monkeypatch, summary_only):
    def run(threads):
        options = {"library": "jaspar:diatoms", "summary_only": summary_only, "threads": threads}
        result = cismo.enrich(simulated / "store.zarr", sets, **options)
        return results_in(result.save(tmp_path / str(threads), report=False))

    monkeypatch.setattr(runner, "FORKED_FROM", 6)
    sets = {f"s{first}": [f"SIM{n:06}" for n in range(first, first + 20)] for first in range(1, 61, 10)}
    assert run(2) == run(1)


def test_a_warning_names_its_set(simulated, cli, write):
    sets = write("sets.gmt", f"whole\t\t{names(range(1, 9))}\nmisspelt\t\t{names(range(9, 19))}\tTP53\n")
    result = cli("motifs", simulated / "store.zarr", "--genes", sets, "--paper", "--widths", "6,8", "-o", "out")
    (line,) = (line for line in result.stderr.splitlines() if "TP53" in line)
    assert line.startswith("Warning: misspelt: ")


def test_a_warning_names_its_set_in_python_too(simulated, caplog):
    sets = {"whole": names(range(1, 9)).split(), "misspelt": [*names(range(9, 19)).split(), "TP53"]}
    cismo.scan(simulated / "store.zarr", sets, library="jaspar:diatoms")
    assert [message.split(":")[0] for message in caplog.messages if "TP53" in message] == ["misspelt"]


def test_a_long_batch_shows_its_findings_first(simulated, cli, write):
    planted = "\t".join((simulated / "genes.txt").read_text().split())
    sets = write(
        "sets.gmt", "".join(f"r{n}\t\t{names(range(n, n + 9))}\n" for n in range(1, 22)) + f"real\t\t{planted}"
    )
    result = cli("motifs", simulated / "store.zarr", "--genes", sets, "--null-sets", 12, "--summary-only", "-o", "out")
    verdict, _, _, first, *_ = result.stdout.splitlines()
    assert verdict.startswith("22 of 22 tasks finished.")
    assert first.startswith("real ")


def test_one_failing_set_loses_no_other(simulated, cli, write):
    sets = write("sets.gmt", f"bad\t\tTP53\nGood\t\t{names(range(1, 9))}\ngood\t\t{names(range(9, 19))}\n")
    arguments = [
        "motifs",
        str(simulated / "store.zarr"),
        "--genes",
        str(sets),
        "--paper",
        "--widths",
        "6,8",
        "-o",
        "out",
    ]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 1
    assert "1 of 3 tasks failed: bad" in result.stderr
    rows = read_tsv(Path("out/summary.tsv"))
    assert [(row["task"], row["status"]) for row in rows] == [("bad", "failed"), ("Good", "done"), ("good_2", "done")]
    assert "TP53" in rows[0]["error"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("widths", "widhts", "did you mean widths?"),
        ("[motifs]", "[motif]", "did you mean motifs?"),
        ("mask = [", "masc = [", "did you mean mask?"),
        ("paper = true", 'paper = "yes"', "`paper` must be true or false"),
        ('["repeats", "strict:2"]', '"repeats"', "Expected array"),
        ('"out"', "out", "line 3"),
        ("report = false", "restarts = 3", "no section here uses restarts"),
    ],
)
def test_mistakes_in_a_config(cli, project, write, old, new, cause):
    cli.refuses(cause, "run", write("bad.toml", SWEEP.replace(old, new)))


def test_a_search_goes_on_from_its_checkpoint(simulated, tmp_path, monkeypatch):
    def search(checkpoints=None, seed=0):
        arguments = {"library": "jaspar:nematodes", "population": 30, "generations": 20, "restarts": 1, "folds": 0}
        options = ModulesOptions(simulated / "store.zarr", simulated / "genes.txt", seed=seed, **arguments)
        result = analyse({"modules": options}, Runner("cpu", 1), checkpoints)
        return str(result.model), result.frame("generations").to_csv()

    def interrupt(share):
        shares.append(share)
        if len(shares) == 12:
            raise KeyboardInterrupt

    expected, shares = search(), []
    monkeypatch.setattr(module_runs, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(progress, "report", interrupt)
    with pytest.raises(KeyboardInterrupt):
        search(checkpoints=tmp_path)
    assert search(checkpoints=tmp_path) == expected
    assert shares == pytest.approx([generation / 20 for generation in (*range(1, 13), *range(12, 21))])
    assert search(checkpoints=tmp_path, seed=1) == search(seed=1)


def test_a_task_that_ends_leaves_the_checkpoints_of_an_equal_one(simulated, tmp_path, monkeypatch):
    def save_only_the_second(self, task, result):
        if task.name == "first":
            raise cismo.CismoError("not yet")
        return save(self, task, result)

    save, genes = Saver.__call__, (simulated / "genes.txt").read_text().split()
    monkeypatch.setattr(Saver, "__call__", save_only_the_second)
    monkeypatch.setattr("cismo.batches.answers.in_groups", lambda tasks, runner: [[task] for task in tasks])
    quick = {"library": "jaspar:diatoms", "generations": 2, "restarts": 1, "folds": 0, "threads": 1, "report": False}
    done = cismo.batch("modules", simulated / "store.zarr", {"first": genes, "second": genes}, tmp_path, **quick)
    assert [row["status"] for row in done.rows] == ["failed", "done"]
    assert has_checkpoint(tmp_path)


def test_a_group_that_was_half_saved_finds_its_checkpoints(simulated, write, monkeypatch):
    def stop_at_the_second(self, task, result):
        if task.name == "seed2":
            raise KeyboardInterrupt
        return save(self, task, result)

    config = f'input = "{simulated}/store.zarr"\ngenes = "{simulated}/genes.txt"\nreport = false\noutput = "out"\n'
    config += '[modules]\nlibrary = "jaspar:diatoms"\ngenerations = 2\nrestarts = 1\nfolds = 0\n'
    path, save = write("c.toml", f"{config}[sweep]\nseed = [1, 2, 3]"), Saver.__call__
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Saver, "__call__", stop_at_the_second)
        cismo.run(path, threads=1)
    monkeypatch.delattr(module_runs, "evolve")  # nothing is searched again
    assert [row["status"] for row in cismo.run(path, threads=1).rows] == ["done"] * 3


def test_finished_shards_of_a_summary_are_given_up_only_by_force(cli, simulated, write):
    sets = write("sets.gmt", "".join(f"r{n}\t\t{names(range(n, n + 9))}\n" for n in (1, 2)))
    common = (
        f'input = "{simulated / "store.zarr"}"\ngenes = "{sets}"\noutput = "out"\n[scan]\nlibrary = "jaspar:diatoms"\n'
    )
    config, other = write("a.toml", common), write("b.toml", common.replace("diatoms", "urochordates"))
    cli("run", config, "--summary-only", "--shard", "1/2")
    lone = "scan", simulated / "store.zarr", "--library", "jaspar:diatoms", "-o", "out"
    for arguments in (("run", config), ("run", other, "--summary-only"), lone):
        assert "finished tasks of another job" in CliRunner().invoke(main, list(map(str, arguments))).output
    assert "1 of 2 tasks were finished earlier" in cli("run", config, "--summary-only").stderr


def test_a_warning_is_not_repeated_for_every_task(cli, simulated, write):
    sets = write("sets.gmt", "".join(f"r{n}\t\t{names(range(n, n + 9))}\tTP53\n" for n in range(1, 7)))
    arguments = "scan", simulated / "store.zarr", "--genes", sets, "--library", "jaspar:diatoms", "--summary-only"
    assert cli(*arguments, "-o", "few").stderr.count("TP53") == 3
    assert cli(*arguments, "-o", "all", "-v").stderr.count("TP53") == 6


def test_a_sweep_may_keep_only_its_summary(cli, project):
    cli("run", project, "-o", "whole")
    cli("run", project, "--summary-only", "--shard", "1/2")
    assert "2 of 4 tasks were finished earlier" in cli("run", project, "--summary-only").stderr
    assert Path("out/summary.tsv").read_text() == Path("whole/summary.tsv").read_text()
    assert {path.name for path in Path("out").iterdir()} == {"store.zarr", "run.json", "summary.tsv"}
    assert "All tasks were finished earlier" in cli("run", project, "--summary-only").stderr
    cli.refuses("add --force", "run", project, "--summary-only", "-o", "whole")
    cli.refuses("choose another folder", "run", project, "--summary-only", "-o", "whole", "--force")
    cli.refuses("holds", "run", project)


@pytest.mark.parametrize("command", ["enrich", "scan"])
def test_an_interrupted_summary_goes_on(simulated, tmp_path, monkeypatch, command):
    def stop_at_the_second(checkpoints, group, runner):
        groups.append([task.name for task in group])
        if len(groups) == 2:
            raise KeyboardInterrupt
        return summarise(checkpoints, group, runner)

    def run(folder):
        sets = {f"s{n}": names(range(n, n + 12)).split() for n in range(1, 5)}
        options = {"library": "jaspar:diatoms", "summary_only": True, "threads": 1, "report": False}
        cismo.batch(command, simulated / "store.zarr", sets, tmp_path / folder, **options)
        return results_in(tmp_path / folder)

    expected, groups, summarise = run("unbroken"), [], summaries.summarise_group
    monkeypatch.setattr(summaries, "summarise_group", stop_at_the_second)
    with pytest.raises(KeyboardInterrupt):
        run("out")
    assert run("out") == expected
    assert groups == [["s1", "s2"], ["s3", "s4"], ["s3", "s4"]]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("mao-zheng-2006", "mao-zheng/summary.tsv"),
        ("kel-2006", "kel/planted/permutations.tsv"),
        ("ga-sweep", "ga-sweep/window300_population500_seed3/model.json"),
        ("human-background", "human.zarr/cache"),
        ("whole-analysis", "muscle/modules/model.json"),
    ],
)
def test_the_example_configs_run(cli, project, simulated, write, name, written):
    shutil.copy(simulated / "genes.txt", "muscle.txt")
    shutil.copy("sets.gmt", "phases.gmt")
    write("symbols.tsv", "SIM000001\tACTA1\n")
    cismo.export(simulated / "store.zarr", "promoters.fa")
    if name == "ga-sweep":
        shutil.copytree(simulated / "store.zarr", "human.zarr")
    text = (CONFIGS / f"{name}.toml").read_text().replace("permutations = 100", "permutations = 1")
    quick = text.replace("[modules]", "[modules]\ngenerations = 2\nrestarts = 1\nfolds = 0").replace(
        "vertebrates", "nematodes"
    )
    cli("run", write("config.toml", quick), "--no-report")
    assert Path(written).exists()
    if name == "whole-analysis":
        assert json.loads(Path("muscle/run.json").read_text())["parameters"].keys() == {"motifs", "modules"}
