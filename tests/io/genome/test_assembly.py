import gzip
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

import cismo
from cismo.methods.job import start
from cismo.options.analyses import EnrichOptions
from cismo.options.stores import InputOrSources
from cismo.questions.inputs import open_input_of, with_input_built
from tests.support.data import fasta
from tests.support.small_files import ONE, TWO, tabs
from tests.support.ucsc import checksums, gene_table, serving, two_bit

GENOME, SUMS = "/toy1/bigZips/toy1.2bit", "/toy1/bigZips/md5sum.txt"
GENES, SELECT = "/toy1/database/ncbiRefSeq.txt.gz", "/toy1/database/ncbiRefSeqSelect.txt.gz"
TRANSCRIPTS = [
    ("NM_9.1", "chr1_x_alt", "+", 25, 50, "A"),
    ("NM_1.1", "chr1", "+", 20, 50, "A"),
    ("NM_2.1", "chr1", "+", 30, 50, "A"),
    ("XM_3.1", "chr2", "+", 20, 90, "B"),
    ("NR_4.1", "chr2", "+", 30, 90, "B"),
    ("NM_5.1", "chr2", "+", 40, 90, "B"),
]


@pytest.fixture
def server(monkeypatch, tmp_path_factory):
    genome = two_bit({"chr1": ONE, "chr2": TWO, "chr1_x_alt": ONE[::-1]})
    files = {GENOME: genome, SUMS: checksums("toy1.2bit", genome), GENES: gene_table(*TRANSCRIPTS)}
    with serving(files | {SELECT: gene_table(TRANSCRIPTS[0], TRANSCRIPTS[2])}) as server:
        server.cache = tmp_path_factory.mktemp("cache")
        monkeypatch.setenv("CISMO_CACHE_DIR", str(server.cache))
        monkeypatch.setenv("CISMO_UCSC_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


def build(path, **options):
    return cismo.build(path, assembly="toy1", upstream=10, threads=1, **options)


def test_a_promoter_for_each_gene_and_one_download(server, tmp_path, export):
    store = build(tmp_path / "a")
    assert export(store) == {"NM_2.1": ONE[20:30], "NM_5.1": TWO[30:40]}
    assert list(export(store, genes=["XM_3", "A"])) == ["NM_2.1", "NM_5.1"]
    server.asked.clear()
    assert build(tmp_path / "b").identity == store.identity
    assert server.asked == []


def test_peaks_get_the_assemblys_genes_or_the_users(server, tmp_path, write):
    peaks = write("peaks", "chr2 18 26\n")
    own = build(tmp_path / "a", regions=peaks, annotation=write("genes", "chr2 5 9 mine 0 +\n"))
    assert (own.regions.gene.tolist(), server.asked) == (["mine"], [SUMS, GENOME])
    regions = build(tmp_path / "b", regions=peaks).regions
    assert (regions.gene.tolist(), regions.gene_distance.tolist()) == (["B"], [2])


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("/toy1/database/refGene.txt.gz", gene_table(("NM_1", "chr1", "+", 20, 50, "A"))),
        (
            "/toy1/bigZips/genes/toy1.ncbiRefSeq.gtf.gz",
            gzip.compress(tabs('chr1|x|exon|21|50|.|+|.|gene_id "A"; transcript_id "NM_1";\n').encode()),
        ),
    ],
    ids=["refGene", "GTF"],
)
def test_an_assembly_with_other_files(server, tmp_path, export, write, path, content):
    server.files = {GENOME: server.files[GENOME]}
    with pytest.raises(cismo.CismoError, match="has no RefSeq genes"):
        build(tmp_path / "s")
    assert len(build(tmp_path / "p", regions=write("peaks", "chr2 18 26\n"))) == 1
    server.files[path] = content
    assert export(build(tmp_path / "s"), genes=["A"]) == {"NM_1": ONE[10:20]}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda server: server.files.pop(GENOME), "takes UCSC's name"),
        (lambda server: server.cut.add(GENOME), "cut short"),
        (lambda server: server.cut.add(GENES), "cut short"),
        (lambda server: server.files.update({GENOME: server.files[GENOME][:-1] + b"x"}), "came damaged"),
        (lambda server: server.files.update({GENOME: server.files[GENOME][:-1], SUMS: 404}), "came damaged"),
        (lambda server: server.files.update({GENES: server.files[GENES][:-9]}), "came damaged"),
        (lambda server: server.files.update({GENES: b"<html>Please log in</html>"}), "came damaged"),
        (lambda server: server.files.update({GENES: 503}), "answers 503"),
    ],
)
def test_a_failed_download_is_named_and_not_kept(server, cli, spoil, cause):
    whole = dict(server.files)
    spoil(server)
    cli.refuses(cause, "build", "--assembly", "toy1", "-o", "s")
    server.files, server.cut = whole, set()
    assert len(build("s")) == 2
    kept = {path.name for path in (server.cache / "assemblies/toy1").iterdir()}
    assert kept == {"toy1.2bit", "ncbiRefSeq.txt.gz", "ncbiRefSeqSelect.txt.gz"}


def test_without_a_network(server, cli, monkeypatch):
    build("first")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CISMO_UCSC_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert len(build("second")) == 2
        cli.refuses("does not answer", "build", "--assembly", "toy2", "-o", "s")
    cli.refuses("takes UCSC's name", "build", "--assembly", "../toy1", "-o", "s")


def test_two_commands_at_once_fetch_once(server, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(build, [tmp_path / "a", tmp_path / "b"])
    assert first.identity == second.identity
    assert sorted(server.asked) == sorted([GENOME, SUMS, GENES, SELECT])


@dataclass(frozen=True, kw_only=True)
class Building(InputOrSources, EnrichOptions):
    pass


def test_a_store_that_is_built_on_the_way_is_kept(server, write, export):
    def opened(**given):
        with start(options := Building(threads=1, **given).checked()) as job:
            return open_input_of(job, with_input_built(job, options).checked())

    given = {"genome": write("genome", fasta({"chr1": ONE})), "regions": write("peaks", "chr1 10 30 p\n")}
    first = opened(**given)
    built = (first.path / "zarr.json").stat().st_mtime_ns
    assert (opened(**given).path / "zarr.json").stat().st_mtime_ns == built
    assert export(opened(**given, upstream=5, downstream=5)) == {"p": ONE[15:25]}
    write("peaks", "chr1 10 40 p\n")
    assert export(opened(**given)) == {"p": ONE[10:40]}
    assert cismo.clear_cache() > 0 and not first.path.exists()
    with pytest.raises(cismo.CismoError, match="`genome` has no effect"):
        opened(input=given["genome"], **given)
