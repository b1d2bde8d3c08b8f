import random

import numpy as np
import pytest
from scipy.stats import binom

import cismo.engine.placement.summits as centring
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from cismo.engine.placement.summits import Peaks, best_window_p_value, centre_p_values
from cismo.engine.scan.sites import Core, find_sites
from tests.naive import placement as naive
from tests.support.data import awkward_sequences, dna, matrix_for
from tests.support.peaks import ANYWHERE, CENTRAL, both_strands, with_sites


def p_values_of(words, texts, device=None):
    sequences, cores = Sequences.of(texts), [Core.of(matrix_for(word, word)) for word in words]
    hits = find_sites(device or Cpu(1), cores, sequences)
    return centre_p_values(hits, [core.width for core in cores], Peaks(sequences, sequences.lengths // 2))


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
