import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

import cismo
from cismo.engine.dna import Sequences, reverse_complement
from cismo.engine.matrix import Sites
from cismo.engine.motifs.locating import position_preference
from cismo.errors import CismoError
from cismo.io.region_table import anchors_of, summits_of
from cismo.io.source import Pieces
from cismo.methods.job import start
from cismo.options.stores import LoadOptions
from cismo.questions.inputs import open_control
from tests.support.data import dna, fasta, read_fasta, upstream_maf
from tests.support.paths import FIXTURES

CHROMOSOME = dna(random.Random(0), 400)
# In the middle on either strand, near each end on either strand, and two that lie 10 bases from each other.
GENES = [(200, 230, "+"), (100, 130, "-"), (5, 9, "+"), (2, 4, "-"), (394, 398, "+"), (385, 392, "-"), (240, 260, "+")]
WORD = "TGACGCATCG"


def anchors(source, treat_as="auto"):
    kind, bases = anchors_of(source.regions, np.arange(len(source)), treat_as)
    return kind, bases.tolist()


def downstream(source):
    return (source.regions.length - source.regions.anchor).tolist()


def bed(lines):
    return "".join(f"chr1 {line}\n".replace(" ", "\t") for line in lines)


@pytest.fixture
def build(tmp_path):
    return lambda **options: cismo.build(tmp_path / "s", force=True, **options)


@pytest.fixture
def genome(write):
    return write("genome.fa", fasta({"chr1": CHROMOSOME}))


@pytest.fixture
def genes(write):
    return write("genes.bed", bed(f"{first} {end} g{n} 0 {strand}" for n, (first, end, strand) in enumerate(GENES)))


class TestStores:
    @pytest.mark.parametrize(
        ("header", "trim", "before", "after"),
        [
            ("chr1", False, [30, 30, 5, 30, 30, 8, 30], [20, 20, 20, 4, 6, 20, 20]),
            ("chr1", True, [30, 30, 1, 1, 2, 2, 10], [20, 20, 20, 4, 6, 20, 20]),
            ("chr1 circular=true", False, [30] * 7, [20] * 7),
            (None, False, [30, 30, 5, 30, 30, 8, 30], [20, 20, 20, 4, 6, 20, 20]),
        ],
    )
    def test_promoters(self, build, write, tmp_path, genes, header, trim, before, after):
        rows = "".join(f"s {species}.chr1 0 400 + 400 {CHROMOSOME}\n" for species in ("hg", "mm"))
        origin = (
            {"genome": write("g.fa", fasta({header: CHROMOSOME}))} if header else {"maf": write("m", f"a\n{rows}\n")}
        )
        store = build(annotation=genes, upstream=30, downstream=20, trim_at_genes=trim, **origin)
        assert (anchors(store), downstream(store)) == (("start", before), after)
        texts = read_fasta(cismo.export(store, tmp_path / "o.fa")).values()
        for text, at, (first, end, strand) in zip(texts, before, GENES, strict=True):
            gene = CHROMOSOME[first:end]
            assert text[at : at + 2] == (gene if strand == "+" else reverse_complement(gene))[:2]

    def test_a_window_longer_than_its_circle(self, build, write, genes):
        store = build(genome=write("g.fa", f">chr1 circular=true\n{CHROMOSOME}"), annotation=genes, downstream=20)
        assert anchors(store) == ("start", [380] * 7)

    @pytest.mark.parametrize("with_genome", [False, True])
    def test_upstream_mafs_are_placed_and_trimmed(self, build, write, genome, with_genome):
        texts = {"a": CHROMOSOME[170:220], "b": reverse_complement(CHROMOSOME[110:160])}
        maf = write("u.maf", upstream_maf({name: {"": text, "mm": text} for name, text in texts.items()}))
        genes = write("a.bed", bed(["200 230 a 0 +", "100 130 b 0 -", "142 193 c 0 +"]))
        options = {"maf": maf, "annotation": genes, "downstream": 20, "genome": genome if with_genome else None}
        whole, trimmed = build(**options), build(**options, trim_at_genes=True)
        assert (anchors(whole), whole.regions.position.tolist()) == (("start", [30, 30]), [170, 110])
        assert (anchors(trimmed), trimmed.regions.position.tolist()) == (("start", [7, 12]), [193, 110])

    @pytest.mark.parametrize(
        ("lines", "extent", "expected"),
        [
            (["100 200 x 0 +", "300 350 y 0 -"], {}, ("start", [100, 50])),
            (["100 101 x 0 +", "300 301 y 0 -"], {"upstream": 40, "downstream": 10}, ("start", [40, 39])),
            (["100 200 x 0 . 5 5 5 100", "300 350 y 0 . 5 5 5 0"], {}, ("summit", [100, 0])),
            (["100 200 x 0 . 5 5 5 20", "0 50 y 0 . 5 5 5 9"], {"upstream": 30}, ("summit", [30, 9])),
        ],
    )
    def test_intervals_and_their_control_windows(self, build, write, genome, lines, extent, expected):
        store = build(genome=genome, regions=write("a.bed", bed(lines)), **extent)
        assert anchors(store) == expected
        controls = store.control_windows()
        shapes = [set(zip(own.regions.length.tolist(), downstream(own), strict=True)) for own in (store, controls)]
        assert anchors(controls)[0] == expected[0] and shapes[1] <= shapes[0]
        assert (summits_of(store.regions, np.arange(2), "peaks") < store.regions.length).all()

    def test_a_point_that_was_cut_around_stays_the_anchor(self, build, write, genome):
        starts = write("a.bed", bed(["100 101 x", "300 301 y"]))
        store = build(genome=genome, regions=starts, upstream=40, downstream=10)
        assert anchors(store, "promoters") == ("start", [40, 40])

    def test_one_window_may_have_two_anchors(self, build, write, genome):
        genes = write("a.bed", bed(["100 200 a 0 +", "150 200 b 0 +"]))
        store = build(genome=genome, annotation=genes, upstream=500, downstream=500)
        assert (store.regions.start.tolist(), anchors(store)) == ([0, 0], ("start", [100, 150]))

    def test_pieces_are_cut_alike(self):
        pieces = Pieces(cismo.load({"a": CHROMOSOME}, downstream=20), np.zeros(2, int), *np.array([[0, 90], [90, 70]]))
        assert anchors(pieces) == ("start", [70, 50])

    def test_export_and_info_tell_the_anchors(self, build, tmp_path, genome, genes):
        store = build(genome=genome, annotation=genes, upstream=30, downstream=20)
        again = cismo.load(cismo.export(store, tmp_path / "o.fa"))
        assert (anchors(again), again.regions.gene.tolist()) == (anchors(store), store.regions.gene.tolist())
        assert cismo.info(store).items() >= {"anchor": "start", "before_anchor": 30, "after_anchor": 20}.items()

    @pytest.mark.parametrize(
        ("version", "expected"), [(1, ("start", [8])), (2, ("summit", [2])), (3, ("start", [3, 6]))]
    )
    def test_every_format_keeps_its_meaning(self, tmp_path, version, expected):
        with zipfile.ZipFile(FIXTURES / f"store-{version}.zip") as archive:
            archive.extractall(tmp_path)
        assert cismo.info(tmp_path / "s", verify=True)["regions"] == len(expected[1])
        assert anchors(cismo.load(tmp_path / "s")) == expected


class TestFasta:
    def test_anchors_are_part_of_the_identity(self, build):
        records = {"a": CHROMOSOME}
        assert len({cismo.load(records, downstream=n).identity for n in (None, 10, 20)}) == 3
        assert build(fasta=records).identity != build(fasta=records, downstream=10).identity

    def test_a_control_is_cut_alike(self):
        with start(LoadOptions({})) as job:
            control = open_control(job, {"chr1:0-400": CHROMOSOME}, cismo.load({"a": "ACGT" * 9}, downstream=6).regions)
        assert anchors(control) == ("start", [394])

    def test_mistakes(self, cli, write, build):
        path = write("a.fa", fasta({"a": CHROMOSOME}))
        build(fasta=path)
        cli.refuses("is a store", "motifs", "s", "--downstream", 10, "-o", "o")
        cli.refuses("longer than the regions", "enrich", path, "--downstream", 401, "-o", "o")
        cli.refuses("longer than the regions", "build", "--fasta", path, "--downstream", 401, "-o", "o")
        with pytest.raises(CismoError, match="cut into promoters already"):
            build(fasta=path, upstream=10)


def with_word(rng, after):
    """WORD's centre lies 60 bases before the gene's start, and the region runs on for `after`."""
    return dna(rng, rng.randint(40, 140)) + WORD + dna(rng, 55 + after)


class TestResults:
    def test_motifs(self, cli, write):
        rng = random.Random(0)
        write("a.fa", fasta({f"g{n}": with_word(rng, 150) for n in range(40)}))
        write("c.toml", 'input = "a.fa"\ndownstream = 150\nreport = false\n[motifs]\nn_motifs = 1\nnull_sets = 0')
        cli("run", "c.toml", "-o", "out")
        found = cismo.load_result(next(Path("out").rglob("motifs.tsv")).parent)
        position = round(found.motifs["position"][0])
        assert position == pytest.approx(-60, abs=2)
        assert f"{-position} bp before the start" in Path(found.save("again"), "report.html").read_text()

    def test_catalog(self, build, write):
        rng = random.Random(0)
        texts = [with_word(rng, 150) if n % 3 == 0 else dna(rng, 300) for n in range(150)]

        def diverged(text):
            parts = (
                "".join(rng.choice("ACGT") if rng.random() < 0.4 else b for b in part) for part in text.split(WORD)
            )
            return WORD.join(parts)

        blocks = {f"g{n}": {"": text, "mm": diverged(text), "rn": diverged(text)} for n, text in enumerate(texts)}
        found = cismo.catalog(build(maf=write("u.maf", upstream_maf(blocks)), downstream=150), n_motifs=1)
        assert found.motifs["position"][0] == pytest.approx(-60, abs=3)

    def test_the_test_of_positions_lines_up_the_anchors(self):
        rng, regions = np.random.default_rng(0), np.arange(60)
        sequences, bases = Sequences.of([CHROMOSOME] * 60), np.linspace(20, 410, 60).astype(int)

        def preference(starts):
            return position_preference(Sites(regions, starts, np.zeros(60, bool), np.ones(60)), 10, sequences, bases)

        position, p_value = preference(bases - 20)  # which is an even spread within the regions
        assert position == -15 and p_value < 1e-6
        assert np.mean([preference(rng.integers(391, size=60))[1] < 0.05 for _ in range(200)]) <= 0.05


def test_the_downstream_of_a_config_goes_to_its_build(cli, write):
    write("a.fa", "".join(f">g{n}\n{'ACGGT' * 20}{'A' * n}\n" for n in range(3)))
    config = 'output = "out"\ndownstream = 30\n[build]\nfasta = "a.fa"\n[scan]\nlibrary = "jaspar:fungi:CBF1"'
    cli("run", write("c.toml", config))
    assert cismo.load("out/store.zarr").regions.downstream == 30
    cli("export", "out/store.zarr", "-o", "again.fa")
    cli.refuses("runs 30 bp into its genes", "enrich", "again.fa", "--downstream", 10, "-o", "known")


class TestWhatArePeaks:
    @pytest.mark.parametrize(
        ("names", "are_peaks"),
        [
            (["chr1:100-200", "chrX:5-105"], True),
            (["10:127740102..127740291:1", "2:10..90:1"], True),
            (["mm9_chr3_121848111_121848740_+", "mm9_chr4_1_90_+"], True),
            (["Oct4_peak_1", "Oct4_peak_2::chr1:5-90(-)"], True),
            (["chr1:100-200(+)", "chr1:500-600(-)"], False),
            (["ACTA1_promoter::chr1:100-200", "MYOD1_promoter::chr1:500-600"], False),
            (["NM_1_up_1000_chr1_67208779_f", "NM_2_up_1000_chr1_8383390_f"], False),
            (["PEAK1", "ACTA1", "MYOD1"], False),
            (["seq1", "seq2"], False),
        ],
    )
    def test_names(self, names, are_peaks):
        source = cismo.load({name: "ACGTTGCAA"[: 9 - number] for number, name in enumerate(names)})
        rows = np.arange(1)
        assert (summits_of(source.regions, rows) is not None) == are_peaks
        assert summits_of(source.regions, rows, "peaks").tolist() == [4]
        assert summits_of(source.regions, rows, "promoters") is None

    @pytest.mark.parametrize(
        ("lines", "extent", "summits"),
        [
            (["100 200 x 0 . 5 5 5 20", "300 341 y 0 . 5 5 5 -1"], {}, [20, 20]),
            (["100 200 x 0 . 5 5 5 20", "0 40 y 0 . 5 5 5 10"], {"upstream": 30, "downstream": 70}, [30, 10]),
            (["100 200 x 0 - 5 5 5 20", "300 400 y 0 + 5 5 5 20"], {}, [79, 20]),
            (["100 200 x 0 +", "300 350 y 0 +"], {}, [50, 25]),
            (["100 101 x", "300 301 y"], {"upstream": 10, "downstream": 40}, [10, 10]),
            (["100 200 x 0 +", "300 400 y 0 -"], {}, None),
        ],
    )
    def test_stores_of_intervals(self, write, tmp_path, lines, extent, summits):
        genome = write("genome.fa", fasta({"chr1": dna(random.Random(0), 500)}))
        bed = write("a.bed", "".join(f"chr1 {line}\n".replace(" ", "\t") for line in lines))
        found = summits_of(cismo.build(tmp_path / "s", genome=genome, regions=bed, **extent).regions, np.arange(2))
        assert (found if found is None else found.tolist()) == summits

    @pytest.mark.parametrize(
        "text",
        [
            "chr1\t100\t200\tp1\t0\t.\t5\t5\t5\t20\n",
            'track name="my peaks"\r\n1 100 200\r\n',
            '"","seqnames","start","end"\n"1","chr1",100,200\n',
        ],
    )
    def test_intervals_in_place_of_sequences_get_advice(self, cli, write, text):
        write("my peaks.narrowPeak", text)
        advice = "cismo build --genome GENOME.fa --regions 'my peaks.narrowPeak'"
        cli.refuses(advice, "motifs", "my peaks.narrowPeak", "-o", "out")
        with pytest.raises(cismo.CismoError, match="lists intervals"):
            cismo.enrich("my peaks.narrowPeak")
