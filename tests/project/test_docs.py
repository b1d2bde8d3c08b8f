"""The manual's `sh` and `python` examples run, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    runpy.run_path(str(ROOT / "docs/make_examples.py"))["main"](folder)
    return folder


def commands(guide):
    return [shlex.split(line) for line in examples(ROOT / f"docs/{guide}.md", "sh").splitlines()]


# For guides that are followed in turn, what their files must hold.
GUIDES = {
    "expression variants": {
        "changed/factors.tsv": "NFY\tdown",
        "module/terms.tsv": "RELA",
        "ranked/scores.tsv": "true\tGENE600",
        "assay_model/terms.tsv": "HNF4",
        "alleles/changes.tsv": "RELA\tNF-kappaB-related\tlost",
        "effects/changes.tsv": "CEBP",
    },
    "peaks": {"bound/targets.gmt": "SOX-related", "opened/targets.gmt": "POU", "partners/spacing.tsv": "POU5F1"},
    "cells": {"activity/groups.tsv": "GATA1", "clusters/summary.tsv": "CEBP-related"},
    "alignment": {"conserved/targets.gmt": "SIM0", "known/enrichment.tsv": "c1_"},
    "cluster": {"many/summary.tsv": "NFY"},
}


@pytest.mark.parametrize("guides", GUIDES)
def test_the_guides_run(cli, example_files, guides):
    shutil.copytree(example_files, ".", dirs_exist_ok=True)
    for guide in guides.split():
        for program, *arguments in commands(guide):
            assert program == "cismo"
            cli(*arguments)
    assert [file for file, answer in GUIDES[guides].items() if answer not in Path(file).read_text()] == []


def test_the_guides_can_share_a_folder():
    lines = [line for guide in " ".join(GUIDES).split() for line in commands(guide)]
    outputs = [line[line.index("-o") + 1] for line in lines if "-o" in line]
    assert len(set(outputs)) == len(outputs)


@pytest.mark.skipif(not shutil.which("snakemake"), reason="needs snakemake")
def test_the_snakemake_rule(example_files, tmp_path):
    snakefile = ROOT / "configs/Snakefile"
    assert examples(ROOT / "docs/cluster.md", "python") in snakefile.read_text()
    shutil.copytree(example_files, tmp_path, dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["snakemake", "-s", snakefile, "--cores", "1"], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )
    assert "NFY" in (tmp_path / "factors/summary.tsv").read_text()


def test_a_batch_in_the_shards_of_a_job_array(cli, example_files):
    shutil.copytree(example_files, ".", dirs_exist_ok=True)
    shutil.copy(ROOT / "configs/batch.toml", ".")
    cli("build", "--genome", "genome.fa", "--annotation", "genes.gtf", "-o", "promoters.zarr")
    for shard in "1/2", "2/2":
        cli("run", "batch.toml", "--shard", shard)
    cli("run", "batch.toml")
    assert "NFY" in Path("factors/summary.tsv").read_text()


def test_python_example(cli, capsys):
    exec(examples(ROOT / "docs/python.md", "python"), {})
    assert re.match(r"Enriched: (?s:.*)\nK1 = ", capsys.readouterr().out)
    assert Path("factors.pdf").exists() and Path("results/report.html").exists()


def test_config_example(cli, write):
    config = write("c.toml", examples(ROOT / "docs/commands.md", "toml"))
    assert "motifs,modules" in cli("run", config, "--dry-run").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
