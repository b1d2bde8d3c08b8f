"""The Python API: its examples, what it takes in memory, its errors, and loading what it saved."""

import doctest
import inspect
import json
import random
import runpy
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import cismo
from cismo.api.public import public
from cismo.cli.invocation import make_command
from cismo.errors import with_keywords
from cismo.io import source, store
from cismo.io.resident import resident
from cismo.options.analyses import ScanOptions
from cismo.options.declare import Option
from cismo.questions import inputs
from tests.support.data import dna, fasta
from tests.support.paths import ROOT

FUNCTIONS = [name for name in cismo.__all__ if inspect.isfunction(getattr(cismo, name))]
LIBRARY = "jaspar:diatoms"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_parameter_is_documented_and_the_example_runs(cli, name):
    function = getattr(cismo, name)
    for parameter in inspect.signature(function).parameters:
        assert f"\n{parameter} : " in inspect.getdoc(function) or f"\n**{parameter}\n" in inspect.getdoc(function)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(function), {"cismo": cismo}, name, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))
    assert script["PAGE"].read_text() == script["reference"](), "run scripts/make_reference.py"


def test_one_declaration_makes_a_flag_a_keyword_and_a_range_check():
    @dataclass(frozen=True, kw_only=True)
    class Extended(ScanOptions):
        most_sites: Annotated[int, Option("Stop after so many.", least=1)] = 7

    on_the_command_line = make_command(lambda options: print(options.settings()["most_sites"]), Extended)
    in_python, given = public(Extended)(lambda options: options.most_sites), ["a.fa", "--library", "x"]
    assert "Stop after so many.  [default: 7]" in CliRunner().invoke(on_the_command_line, ["--help"]).stdout
    assert CliRunner().invoke(on_the_command_line, [*given, "--most-sites", "3"]).stdout == "3\n"
    assert "--most-sites must be 1" in CliRunner().invoke(on_the_command_line, [*given, "--most-sites", "0"]).stderr
    assert (in_python("a.fa", library="x"), in_python("a.fa", library="x", most_sites=np.int64(2))) == (7, 2)
    with pytest.raises(cismo.CismoError, match="`most_sites` must be 1 or more, not 0"):
        in_python("a.fa", library="x", most_sites=0)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        ("motifs", {"input": 3}, "input must be a path, what `build` or `load` returned or a dict of sequences, not 3"),
        ("motifs", {"input": {"a": 3}}, "input must be"),
        ("motifs", {"genes": 3.5}, "`genes` must be a path, a DataFrame, a list of names or a dict of such"),
        ("motifs", {"n_motifs": "five"}, "`n_motifs` must be a whole number, not 'five'"),
        ("motifs", {"n_motifs": True}, "`n_motifs` must be a whole number"),
        ("motifs", {"widths": [6.5]}, "`widths` must be a list of whole numbers"),
        ("motifs", {"paper": "no"}, "`paper` must be true or false"),
        ("motifs", {"library": [None]}, "`library` must be"),
        ("motifs", {"quorum": float("nan")}, "`quorum` must be 0 or more and below 1"),
        ("enrich", {"strand": "reverse"}, "`strand` must be both or forward"),
        ("enrich", {"genes": ["a"], "top": 3}, "`top` has no effect"),
        ("predict", {"model": 1}, "`model` must be a path or a result of `modules`"),
    ],
)
def test_a_wrong_argument_is_named_as_a_keyword(function, arguments, cause):
    with pytest.raises(cismo.CismoError) as raised:
        getattr(cismo, function)(**{"input": "unread.fa"} | arguments)
    assert cause in str(raised.value)
    assert "--" not in str(raised.value)


def test_an_unknown_keyword_names_the_function():
    with pytest.raises(TypeError, match=r"motifs\(\) got an unexpected keyword argument 'n_motif'"):
        cismo.motifs("a.fa", n_motif=1)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("add --force, or give -o.", "add force=True, or give `output`."),
        ('add --where "p < 1" or --top 200.', 'add where="p < 1" or top=200.'),
        ("or --mask strict:2; leave out --no-prune", 'or mask="strict:2"; leave out prune=False'),
        ("run `cismo build --genome FILE --regions FILE`.", "run `cismo.build(genome=..., regions=...)`."),
        ("my--top.txt, a/--top, '--top' and --top.txt", "my--top.txt, a/--top, '--top' and --top.txt"),
    ],
)
def test_flags_become_keywords(flags, keywords):
    assert with_keywords(flags) == keywords


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[motifs]\nn_motifs = 0", "`n_motifs` must be 1 or more"),
        ("[motifs]\nwidths = [7]", "`widths` chooses from"),
        ('[enrich]\nmask = "strikt:2"', "Unknown mask"),
        ('[scan]\nlibrary = "jaspar"\ncutoff = "best"', "Unknown cut-off"),
        ('[modules]\nlibrary = "jaspar"\n[sweep]\nsurvival = [0.5, 2]', "`survival` must be above 0 and below 1"),
        ('[modules]\nlibrary = "jaspar"\nwindow = "300..100"', "`window` takes N or MIN..MAX"),
        ('[enrich]\nlibrary = "jaspar:fungy"', "no matrix or group called fungy"),
        ("threads = 0\n[motifs]", "`threads` must be 1 or more"),
    ],
)
def test_a_dry_run_catches_bad_values(cli, write, line, cause):
    cli.refuses(cause, "run", write("c.toml", f'input = "a.fa"\n{line}'), "-o", "out", "--dry-run")


@pytest.fixture
def sequences():
    rng = random.Random(0)
    return {name: dna(rng, 200) for name in ["1", "NA", '=say"hi"', *(f"g{n}" for n in range(30))]}


def test_sequences_and_tables_in_memory_give_their_files_result(write, sequences):
    table = pd.DataFrame({"symbol": [f"g{n}" for n in range(30)], "padj": np.linspace(0.001, 0.9, 30)})
    options = {"library": LIBRARY, "cutoff": 0.7, "where": "padj < 0.2"}
    expected = cismo.scan(write("a.fa", fasta(sequences.items())), write("t.csv", table.to_csv()), **options)
    assert expected.regions.name.tolist() == [f"g{n}" for n in range(7)]
    for frame in (table, table.set_index("symbol"), table.sample(frac=1, random_state=0)):
        pd.testing.assert_frame_equal(cismo.scan(sequences, frame, **options).sites, expected.sites)
    with pytest.raises(cismo.CismoError, match="the DataFrame looks like a table of all genes"):
        cismo.enrich(sequences, table, library=LIBRARY)


def test_regions_may_be_a_dataframe(tmp_path, write):
    genome = write("g.fa", fasta([("chr1", dna(random.Random(1), 400))]))
    frame = pd.DataFrame({"Chromosome": "chr1", "Start": [10, 100], "End": [30, 150], "Strand": ["+", "-"]})
    bed = write("r.bed", "chr1\t10\t30\t.\t.\t+\nchr1\t100\t150\t.\t.\t-\n")
    stores = [cismo.build(tmp_path / str(n), genome=genome, regions=own) for n, own in enumerate((frame, bed))]
    assert stores[0].identity == stores[1].identity
    with pytest.raises(cismo.CismoError, match="needs one column each for chrom, start and end"):
        cismo.build(tmp_path / "bad", genome=genome, regions=frame.drop(columns="End"))


def assert_same(loaded, result, frames):
    assert type(loaded) is type(result)
    for name in frames:
        ours, theirs = getattr(loaded, name), getattr(result, name)
        assert len(theirs)
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, atol=1e-4, rtol=1e-4)


def test_saved_results_load_again(cli, simulated):
    given = simulated / "store.zarr", simulated / "genes.txt"
    found = cismo.motifs(*given, n_motifs=2, null_sets=8, library="jaspar:vertebrates")
    model = cismo.modules(*given, library=found, restarts=1, generations=3, folds=2)
    results = {
        "motifs": (found, ["motifs", "matches", "oligomers", "sites"]),
        "enrich": (cismo.enrich(*given, library="jaspar:vertebrates:SRF,MEF2A,MYOD1,CTCF"), ["enrichment", "sites"]),
        "modules": (model, ["scores", "matrices", "sites"]),
        "predict": (cismo.predict(given[0], model), ["scores", "sites"]),
        "evaluate": (cismo.evaluate(simulated / "truth.tsv", store=given[0]), ["masks"]),
    }
    for name, (result, frames) in results.items():
        loaded = cismo.load_result(result.save(name, report=False))
        assert_same(loaded, result, frames)
        assert repr(loaded) == repr(result)
        assert Path(loaded.save(f"{name}-again"), "report.html").exists() == result.has_report
    assert cismo.predict(given[0], cismo.load_result("modules")).scores.equals(results["predict"][0].scores)
    assert (
        cismo.scan(*given, library=cismo.load_result("motifs")).matrices.motif.tolist() == found.motifs.motif.tolist()
    )


def test_awkward_names_survive_saving(cli, sequences):
    result = cismo.scan(sequences, library=LIBRARY, cutoff=0.6)
    assert {"1", "NA", '=say"hi"'} <= set(result.sites.region)
    assert_same(cismo.load_result(result.save("sites")), result, ["sites", "matrices"])
    Path("sites/sites.tsv").write_text("edited")
    with pytest.raises(cismo.CismoError, match=r"sites\.tsv is missing or was edited"):
        cismo.load_result("sites")


def test_the_steps_of_a_run_load_again(cli, write, sequences):
    write("a.fa", fasta(sequences.items()))
    steps = f'input = "a.fa"\ngenes = ["g1", "g2", "g3", "g4"]\nlibrary = "{LIBRARY}"\n[enrich]\n[scan]'
    cismo.run(write("c.toml", f"{steps}\n[sweep]\nseed = [1, 2]"), "out", report=False)
    assert cismo.load_result("out").summary.seed.tolist() == [1, 2]
    assert cismo.load_result("out/seed2").steps["scan"].run["seed"] == 2


def test_run_json_counts_the_writing(cli, sequences):
    result = cismo.scan(sequences, library=LIBRARY)
    timings = json.loads(Path(result.save("sites"), "run.json").read_text())["timings"]
    assert timings["total"] == pytest.approx(result.run["timings"]["total"] + timings["writing"], abs=0.002)


def test_a_batch_opens_each_thing_once(cli, simulated, monkeypatch):
    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: (calls.append(name), real(*arguments))[1])

    calls = []
    for owner, name in ((store, "Store"), (source, "Lookup"), (inputs, "read_matrices")):
        count(owner, name)
    resident.clear()
    sets = {f"set{n}": [f"SIM{k:06}" for k in range(n + 1, n + 6)] for n in range(9)} | {"bad": ["nobody"]}
    done = cismo.batch("scan", simulated / "store.zarr", sets, "out", library=LIBRARY, threads=1)
    assert sorted(calls) == ["Lookup", "Store", "read_matrices"]
    assert [row["task"] for row in done.failed] == ["bad"]
    assert "--" not in done.failed[0]["error"]
    alone = cismo.scan(simulated / "store.zarr", sets["set3"], library=LIBRARY).save("alone")
    assert Path("out/set3/sites.tsv").read_bytes() == (alone / "sites.tsv").read_bytes()
