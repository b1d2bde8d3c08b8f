import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import cismo
from cismo.io.motifs import WRITERS
from cismo.report.factors import Factor, add_factors
from cismo.report.page import Page, Section
from tests.support.data import dna, fasta, matrix_for, read_tsv

HOSTILE = ["<script>alert(1)</script>", "=1+1", "../x", "$a^$", '"><img/src=//x>']


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-quic", "--disable-background-networking"]
        )


@pytest.fixture
def view(browser):
    """Opens a report, and holds it to having no error, no request and no undrawn figure."""

    def view(path):
        page, problems = browser.new_page(offline=True), []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.endswith("report.html") or problems.append(request.url))
        page.goto(Path(path).absolute().as_uri())
        widths = page.eval_on_selector_all("figure img", "images => images.map(image => image.naturalWidth)")
        assert all(page.eval_on_selector_all("td img", "logos => logos.map(logo => logo.naturalWidth)"))
        assert problems == []
        assert all(width > 100 for width in widths)
        assert len(widths) == len(list(Path(path).parent.glob("figures/*.svg")))
        return page

    return view


def test_the_demo(cli, view):
    output = cli("demo").stdout
    assert output.splitlines()[-1].endswith("cismo-demo/report.html")
    significant = [row for row in read_tsv(Path("cismo-demo/motifs/motifs.tsv")) if float(row["p_value"]) < 0.05]
    assert all(any(name in row["best_match"] for row in significant) for name in ("CBF1", "MET3"))

    page = view("cismo-demo/report.html")
    assert "MET31/MET32" in page.locator(".answer").first.inner_text()
    assert "simulated, not real" in page.inner_text("body")
    assert page.locator("img").count() > 10
    table = page.locator("table").filter(has=page.get_by_role("button", name="Sites")).first
    for descending in (False, True):
        table.get_by_role("button", name="Sites").click()
        sites = list(map(int, table.locator("tbody:not(.folded) td:nth-child(6)").all_inner_texts()))
        assert sites == sorted(sites, reverse=descending)
        assert len(set(sites)) > 1


def test_nothing_found_is_said_first(tmp_path, write, view):
    promoters = write("a.fa", fasta((f"g{n}", dna(random.Random(n), 300)) for n in range(20)))
    for analysis, words in ((cismo.motifs, "No motif is significant"), (cismo.enrich, "None of the 103")):
        folder = analysis(promoters, library="jaspar:nematodes").save(tmp_path / analysis.__name__)
        assert view(folder / "report.html").locator("p").first.inner_text().startswith(words)


def test_a_thousand_genes_stay_under_five_megabytes(tmp_path, view):
    data = cismo.simulate(tmp_path / "sim", regions=1000, planted=1000, length=400)
    store = cismo.build(tmp_path / "s", maf=data / "upstream.maf.gz")
    report = cismo.motifs(store, null_sets=8, library="jaspar:nematodes").save(tmp_path / "out") / "report.html"
    assert report.stat().st_size < 5e6
    assert "1,000" in view(report).inner_text("body")


def test_users_text_stays_text(cli, write, view):
    rng = random.Random(0)
    names = [*HOSTILE, *(f"g{n}" for n in range(100))]
    write("a.fa", fasta((name, dna(rng, 60) + "TGACTCAGCA" * (n < 15) + dna(rng, 60)) for n, name in enumerate(names)))
    write(
        "lib",
        WRITERS["jaspar"]([matrix_for(name, "TGACTCAGCA" if n < 2 else dna(rng, 8)) for n, name in enumerate(HOSTILE)]),
    )
    write("sets.gmt", "".join("\t".join([name, "", *names[:15]]) + "\n" for name in HOSTILE[:3]))
    steps = "[motifs]\n[enrich]\n[modules]\ngenerations = 3\nrestarts = 1\npermutations = 2\n"
    cli("run", write("c.toml", f'input = "a.fa"\ngenes = "sets.gmt"\nlibrary = "lib"\n{steps}'), "-o", "out")
    assert sorted(path.name for path in Path().iterdir()) == ["a.fa", "c.toml", "lib", "out", "sets.gmt"]

    index = view("out/report.html")
    assert index.locator("td a").all_inner_texts() == HOSTILE[:3]
    for link in index.locator("td a").all():
        page = view(Path("out", link.get_attribute("href").replace("%2B", "+")))
        assert all(name in page.text_content("body") for name in HOSTILE)
    cells = [cell for path in Path("out").rglob("*.tsv") for row in read_tsv(path) for cell in row.values()]
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_a_table_of_factors_sorts_and_folds_its_weak_rows(tmp_path, view):
    rows = [("down", 1e-9, 0.2), ("up", 1e-300, 0.1), ("up", 0.01, 0.3), ("up", 0.2, 0.9), ("down", 0.7, float("nan"))]
    factors = [
        Factor(name, matrix_for(name, "TGACTCA"), direction, q_value, share, 0.05, HOSTILE, HOSTILE[:3], remark=name)
        for name, (direction, q_value, share) in zip(HOSTILE, rows, strict=True)
    ]
    add_factors(section := Section("Factors"), factors)
    Page("", [], [section]).write(tmp_path)
    page = view(tmp_path / "report.html")

    def families():
        return [HOSTILE.index(name) for name in page.locator("td b:visible").all_inner_texts()]

    assert families() == [1, 2, 0]  # up before down
    for heading, order in (("q-value", [1, 0, 2]), ("q-value", [2, 0, 1]), ("With a site", [1, 0, 2])):
        page.get_by_role("button", name=heading).click()
        assert families() == order
    page.get_by_role("button", name="2 more, not significant").click()
    assert families() == [1, 0, 2, 3, 4]
    page.locator("td:last-child summary").first.click()
    assert page.locator("td p:visible").all_inner_texts() == [", ".join(HOSTILE[:3])]


def test_a_page_needs_no_plotting_library(write):
    rng = random.Random(0)
    promoters = write("a.fa", fasta((f"g{n}", dna(rng, 100)) for n in range(20)))
    program = f"import cismo, sys; cismo.enrich('{promoters}', library='jaspar:nematodes').save('{promoters}.out')"
    subprocess.run([sys.executable, "-c", f"{program}; assert 'matplotlib' not in sys.modules"], check=True)


def test_results_in_a_notebook(simulated):
    inputs = simulated / "store.zarr", simulated / "genes.txt"
    found = cismo.motifs(*inputs, library="jaspar:nematodes")
    model = cismo.modules(*inputs, library=found, generations=3, restarts=1)
    for result, table in (
        (found, found.motifs),
        (model, model.scores),
        (known := cismo.enrich(*inputs, library=found), known.enrichment),
    ):
        assert len(table) and len(result.sites)
        assert isinstance(result.plot(), Figure) and "<svg" in result.plot()._repr_svg_()
        assert "<img" in result._repr_html_()
        assert result.verdict in repr(result)
    assert "<table" in cismo.predict(inputs[0], model)._repr_html_()
