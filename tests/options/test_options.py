"""An option that has no effect is an error."""

import json
import shutil
from pathlib import Path

import pytest

import cismo

SCAN = "scan s --library jaspar:diatoms -o out"


@pytest.fixture
def project(cli, simulated, write):
    shutil.copytree(simulated / "store.zarr", "s")
    write("t.tsv", "gene\tcluster\tscore\nSIM000001\t1\t5\nSIM000002\t2\t7\n")
    write("sets.gmt", "a\t\tSIM000001\n")
    write("a.fa", ">a\nACGT\n")


@pytest.mark.parametrize(
    ("option", "command"),
    [
        ("--column", "export s --genes t.tsv --column cluster -o o.fa"),
        ("--column", "motifs s --genes t.tsv --where score>1 --column cluster -o out"),
        ("--bottom", "export s --bottom 3 -o o.fa"),
        ("--top", "enrich s --genes sets.gmt --top 3 -o out"),
        ("--species", "export s --species mouse -o o.fa"),
        ("--species", "background s --mask repeats --species mouse"),
        ("--species", "evaluate --known t.tsv --store s --mask none --species mouse"),
        ("--force", "evaluate --known t.tsv --store s --force"),
        ("--species", f"{SCAN} --species mouse"),
        ("--control", f"{SCAN} --cutoff minFN --control a.fa"),
        ("--seed", f"{SCAN} --cutoff 0.9 --seed 1"),
        ("--threads", f"{SCAN} --cluster local:1 --threads 2"),
        ("--dashboard", f"{SCAN} --dashboard 0"),
        ("--reference", "build --fasta a.fa --reference hg38 -o out"),
        ("--species", "build --fasta a.fa --species mouse -o out"),
        ("--chrom-aliases", "build --fasta a.fa --chrom-aliases t.tsv -o out"),
        ("--device gpu", "build --fasta a.fa --device gpu -o out"),
        ("--noise", "simulate --kind pair --noise 1 -o out"),
        ("--probability", "simulate --probability 0.5 -o out"),
        ("--n-species", "simulate --kind singles --n-species 3 -o out"),
        ("--no-compress", "simulate --kind singles --no-compress -o out"),
    ],
)
def test_it_is_refused(cli, project, option, command):
    cli.refuses(f"{option} has no effect", *command.split())


def test_a_cluster_is_not_ranked(cli, project):
    cli.refuses(
        '--where "cluster == 1"',
        *["export", "s", "--genes", "t.tsv", "--top", "1", "--column", "cluster", "-o", "o.fa"],
    )


def test_a_default_is_never_refused(tmp_path):
    folder = cismo.simulate(tmp_path, regions=2, length=100, noise=0.5, probability=0.9)
    assert (folder / "truth.tsv").exists()


def test_species_under_a_model_without_conservation(project):
    quick = {"library": "jaspar:diatoms", "generations": 1, "restarts": 1, "folds": 0}
    model = cismo.modules("s", [f"SIM00000{n}" for n in range(1, 9)], **quick)
    with pytest.raises(cismo.CismoError, match="`species` has no effect with the mask repeats"):
        cismo.predict("s", model, species=["mouse"])


def test_a_config_gives_an_option_to_the_tasks_that_use_it(cli, project, write):
    config = 'input = "s"\noutput = "out"\nseed = 3\n[scan]\ngenes = "t.tsv"\nlibrary = "jaspar:diatoms"\n[sweep]\n'
    cli("run", write("c.toml", config + 'cutoff = ["minFN", "minFP"]'))
    assert [json.loads(path.read_text())["seed"] for path in sorted(Path("out").glob("*/run.json"))] == [0, 3]
    cli.refuses("seed has no effect", "run", write("c.toml", config + 'cutoff = ["minFN"]'), "--dry-run")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('genes = "sets.gmt"\ntop = 5\n[motifs]', "top has no effect"),
        ('genes = "t.tsv"\n[motifs]\ncolumn = "score"', "column in [motifs] has no effect"),
        ('names = "t.tsv"\n[background]', "no section here uses names"),
        ('threads = 2\ncluster = "local:1"\n[motifs]', "--threads has no effect"),
    ],
)
def test_a_config_with_an_option_for_no_step(cli, project, write, text, cause):
    cli.refuses(cause, "run", write("c.toml", f'input = "s"\noutput = "out"\n{text}'), "--dry-run")


def test_a_cluster_on_the_command_line_overrides_the_configs_threads(cli, project, write):
    config = write("c.toml", 'input = "s"\noutput = "out"\nthreads = 2\n[motifs]')
    assert "planned" in cli("run", config, "--cluster", "local:1", "--dry-run").stdout
