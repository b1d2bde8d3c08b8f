"""The manual's `sh` and `python` examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("tutorial", "ranked/scores.tsv"),
        ("commands", "library.meme"),
        ("enrich", "ranked/enrichment.tsv"),
        ("find", "changed/enrichment.tsv"),
    ],
)
def test_shell_examples(cli, page, made):
    for program, *arguments in map(shlex.split, examples(ROOT / f"docs/{page}.md", "sh").splitlines()):
        {"cismo": cli, "cp": shutil.copy}[program](*arguments)
    assert Path(made).stat().st_size > 1000


def test_python_example(cli, capsys):
    exec(examples(ROOT / "docs/python.md", "python"), {})
    assert re.match(
        r"Enriched: (?s:.*)\n(One motif is significant|\d+ motifs are significant)", capsys.readouterr().out
    )
    assert Path("motifs.pdf").exists() and Path("results/report.html").exists()


def test_config_example(cli, write):
    config = write("c.toml", examples(ROOT / "docs/config.md", "toml"))
    assert "motifs,modules" in cli("run", config, "--dry-run").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
