import os
import random
import socket
from pathlib import Path

import pytest
from click.testing import CliRunner

import cismo
from cismo.cli import main
from tests.support.ap1 import AP1, genes
from tests.support.data import dna, fasta

pytest_plugins = ["tests.support.kernel_coverage", "tests.support.gpu_fixtures"]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["CISMO_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def no_downloads():
    """--assembly meets a closed port, unless a test serves it files."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        os.environ |= {"CISMO_UCSC_URL": f"http://127.0.0.1:{closed.getsockname()[1]}", "no_proxy": "127.0.0.1"}
        yield


@pytest.fixture(scope="session")
def real_data():
    if "CISMO_TEST_DATA" not in os.environ:
        pytest.skip("CISMO_TEST_DATA does not name the folder of real data")
    return Path(os.environ["CISMO_TEST_DATA"])


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A folder with a small simulated alignment, its truth and its store."""
    folder = cismo.simulate(tmp_path_factory.mktemp("simulated"), regions=120, length=800, planted=16)
    cismo.build(folder / "store.zarr", maf=folder / "upstream.maf.gz", chunk_bases=20_000)
    return folder


class CommandLine:
    def __call__(self, *arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def refuses(self, cause, *arguments):
        """The command fails with one line that names the cause, and changes no file in the current folder."""
        before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if "cache" not in path.parts}
        result = CliRunner().invoke(main, [*map(str, arguments), "-q"], catch_exceptions=False)
        assert result.exit_code == 1, result.output
        (line,) = (line for line in result.stderr.splitlines() if not line.startswith("Warning"))
        assert cause in line
        assert before == {p: p.is_file() and p.read_bytes() for p in Path().rglob("*") if "cache" not in p.parts}


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return CommandLine()


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def ap1_promoters(tmp_path_factory):
    """The first 60 of 700 have an AP-1 site."""
    rng, path = random.Random(0), tmp_path_factory.mktemp("promoters") / "all.fa"
    texts = (dna(rng, 150) + (AP1 if n < 60 else dna(rng, 10)) + dna(rng, 140) for n in range(700))
    path.write_text(fasta(zip(genes(0, 700), texts, strict=True)))
    return path


@pytest.fixture(scope="module")
def yeast(real_data, tmp_path_factory):
    folder = real_data / "yeast"
    output = tmp_path_factory.mktemp("yeast") / "s"
    return cismo.build(output, maf=folder / "upstream1000.maf.gz", names=folder / "gene_names.tsv", repeats="none")
