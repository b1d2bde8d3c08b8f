import random
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

import cismo
import cismo.engine.placement.summits as centring
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences, reverse_complement
from cismo.engine.placement.summits import Peaks, best_window_p_value, centre_p_values
from cismo.engine.scan.sites import Core, find_sites
from cismo.io.region_table import summits_of
from tests.naive import placement as naive
from tests.support.data import awkward_sequences, dna, fasta, matrix_for, read_tsv

CENTRAL, ANYWHERE = "GGATACAGCT", "CTTGACCAAT"
QUICK = {"n_motifs": 2, "null_sets": 0, "library": "jaspar:fungi"}


def with_sites(rng, length, summit):
    """One motif begins within 3 bases of 5 before the summit, and another lies anywhere."""
    text = dna(rng, length)
    for word, at in ((ANYWHERE, rng.randrange(length - 10)), (CENTRAL, summit - 5 + rng.randint(-3, 3))):
        text = text[:at] + word + text[at + 10 :]
    return text


def row_of(word, result):
    (row,) = (row for row in result.motifs.itertuples() if word[2:-2] in both_strands(row.consensus))
    return row


def both_strands(text):
    return f"{text} {reverse_complement(text)}"


def p_values_of(words, texts, device=None):
    sequences, cores = Sequences.of(texts), [Core.of(matrix_for(word, word)) for word in words]
    hits = find_sites(device or Cpu(1), cores, sequences)
    return centre_p_values(hits, [core.width for core in cores], Peaks(sequences, sequences.lengths // 2))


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


class TestCentring:
    def test_ranks_against_naive(self, monkeypatch):
        monkeypatch.setattr(centring, "PSEUDOCOUNT", 1e12)  # no trend in composition
        rng = random.Random(0)
        texts = [
            *filter(None, awkward_sequences()),
            *(dna(rng, rng.randint(20, 90), "ACGT" * 9 + "N") for _ in range(60)),
        ]
        sequences, summits = Sequences.of(texts), np.array([rng.randrange(len(text)) for text in texts])
        peaks = Peaks(sequences, summits)
        for word in ("AAC", "AC"):
            sites = peaks.best_sites(find_sites(Cpu(1), [Core.of(matrix_for(word, word))], sequences))
            assert sites.sequence.tolist() == [n for n, text in enumerate(texts) if word in both_strands(text)]
            ranks, by_composition = centring._Places(peaks, len(word)).ranks(sites)
            assert by_composition == pytest.approx(ranks)
            for region, start, rank in zip(sites.sequence, sites.start, ranks, strict=True):
                low, high = naive.rank_range(texts[region], summits[region], start, len(word))
                assert rank == pytest.approx(low + peaks.luck[region] * (high - low))

    def test_the_best_window_is_paid_for(self):
        ranks = np.concatenate([np.full(32, 0.1), np.linspace(0.5, 1, 32)])
        assert best_window_p_value(ranks) == pytest.approx(6 * binom.sf(31, 64, 0.1), rel=0.02)
        assert best_window_p_value(np.array([0.3])) == pytest.approx(0.3)

    @pytest.mark.parametrize("n_sites", [5, 300])
    def test_even_ranks_give_cautious_p_values(self, n_sites):
        p = np.array([best_window_p_value(ranks) for ranks in np.random.default_rng(0).random((3000, n_sites))])
        assert all(0.5 < (p < level).mean() / level <= 1 for level in (0.05, 0.2, 0.5, 0.8))

    def test_gc_rich_centres_do_not_centre_gc_rich_motifs(self, monkeypatch):
        rng = random.Random(0)
        gc = 0.4 + 0.2 * np.exp(-(((np.arange(200) - 100) / 40) ** 2) / 2)
        texts = ["".join(rng.choice("GC" if rng.random() < share else "AT") for share in gc) for _ in range(600)]
        words = [dna(rng, 6, "GC") for _ in range(20)]
        assert np.median(p_values_of(words, texts)) > 0.15
        monkeypatch.setattr(centring, "PSEUDOCOUNT", 1e12)
        assert np.median(p_values_of(words, texts)) < 0.001

    def test_masked_flanks_do_not_centre_a_motif(self):
        rng = random.Random(0)
        texts = ["N" * 70 + with_sites(rng, 60, 30) + "N" * 70 for _ in range(100)]
        central, anywhere = p_values_of([CENTRAL, ANYWHERE], texts)
        assert central < 1e-40 < 0.05 < anywhere
        assert np.isnan(p_values_of([CENTRAL], ["N" * 50, "ACGT"])).all()

    def test_the_same_on_any_device_and_in_any_batch(self, device):
        rng = random.Random(0)
        texts = [with_sites(rng, 80, 40) for _ in range(20)]
        alone = [p_values_of([word], texts)[0] for word in (CENTRAL, ANYWHERE)]
        assert p_values_of([CENTRAL, ANYWHERE], texts, device).tolist() == alone


class TestMotifs:
    def test_positions_count_from_the_summits(self, cli, write):
        rng = random.Random(0)
        summits = [rng.randint(20, 60) for _ in range(60)]
        write("genome.fa", fasta({"chr1": "".join(with_sites(rng, 200, at) + dna(rng, 800) for at in summits)}))
        rows = (f"chr1\t{1000 * n}\t{1000 * n + 200}\tx{n}\t0\t.\t5\t5\t5\t{at}\n" for n, at in enumerate(summits))
        store = cismo.build("s", genome="genome.fa", regions=write("a.narrowPeak", "".join(rows)))
        found = cismo.load_result(cismo.motifs(store, **QUICK).save("out", report=False))
        assert abs(row_of(CENTRAL, found).position) <= 2
        assert row_of(CENTRAL, found).centre_p_value < 1e-30 < 0.05 < row_of(ANYWHERE, found).centre_p_value
        assert [int(row["summit"]) for row in read_tsv(Path("out/regions.tsv"))] == summits
        page = Path(found.save("again"), "report.html").read_text().replace("&#39;", "'")
        assert "They gather at the peak's summit" in page and "CentriMo" in page
        assert not any("region's end" in path.read_text() for path in Path("again/figures").iterdir())

    @pytest.mark.parametrize(
        ("stem", "options", "position", "is_tested"),
        [
            ("peak", {}, 0, True),
            ("g", {}, -50, True),  # these may be peaks too
            ("g", {"treat_as": "peaks"}, 0, True),
            ("peak", {"treat_as": "promoters"}, -50, False),
            ("g", {"genes": [f"g{number}" for number in range(35)]}, -50, False),
        ],
    )
    def test_a_fasta_file(self, stem, options, position, is_tested):
        rng = random.Random(0)
        found = cismo.motifs({f"{stem}{n}": with_sites(rng, 100, 50) for n in range(40)}, **QUICK, **options)
        assert abs(row_of(CENTRAL, found).position - position) <= 2
        assert ("centre_p_value" in found.motifs) == is_tested
