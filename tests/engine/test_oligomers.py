import random
from functools import cache

import numpy as np
import pytest

from cismo.engine.device import Cpu
from cismo.engine.dna import BREAK, Sequences
from cismo.engine.oligomers.background import longest_filled, neighbourhoods
from cismo.engine.oligomers.search import OligomerSearch, best_oligomers
from cismo.engine.words import count_words
from cismo.options.values import PAPER_MISMATCHES
from tests.naive import oligomers as naive
from tests.support.data import awkward_sequences, dna

GENOME = [dna(random.Random(n), 3000, "AAACGTTN" if n else "ACGT") for n in range(20)] + ["A" * 500]
methods = pytest.mark.parametrize(
    ("device", "method"),
    [("cpu", "table"), ("cpu", "pairs"), ("cpu", "neighbours"), ("gpu", "table"), ("gpu", "pairs")],
    indirect=["device"],
)
_tables = {}


def table(device, width, mismatches, core=8):
    key = device.name, width, mismatches, core
    if key not in _tables:
        _tables[key] = neighbourhoods(device, count_words(Sequences.of(GENOME)), width, mismatches, core)
    return _tables[key]


@cache
def naive_scores(texts, width, mismatches, both_strands, core):
    return naive.scores(texts, width, mismatches, naive_background(core), both_strands)


@cache
def naive_background(core):
    return naive.Background(GENOME, core)


def search_all(device, sets, width, mismatches, method=None, both_strands=True, core=8):
    search = OligomerSearch(width, mismatches, both_strands, keep=10**9, positive_only=False)
    return best_oligomers(device, sets, search, table(device, width, mismatches, core), method)


def assert_equals_naive(device, texts, width, mismatches, method, both_strands=True, core=8):
    (found,) = search_all(device, [Sequences.of(texts)], width, mismatches, method, both_strands, core)
    expected = naive_scores(tuple(texts), width, mismatches, both_strands, core)
    assert {o.word: o.n_sequences for o in found} == {word: n for word, (_, n) in expected.items()}
    assert [o.score for o in found] == pytest.approx([expected[o.word][0] for o in found], abs=2e-6 * (len(texts) + 1))
    assert found == sorted(found, key=lambda o: (-o.score, o.word))


@methods
@pytest.mark.parametrize(("width", "mismatches"), [*PAPER_MISMATCHES.items(), (6, 0), (6, 4), (10, 1)])
@pytest.mark.parametrize("both_strands", [True, False])
def test_awkward_sequences(device, method, width, mismatches, both_strands):
    assert_equals_naive(device, awkward_sequences(), width, mismatches, method, both_strands)


@methods
@pytest.mark.parametrize("seed", range(6))
def test_random_families(device, method, seed):
    rng = random.Random(seed)
    ancestor = dna(rng, 45)
    texts = ["".join(rng.choice("ACGTN") if rng.random() < 0.15 else b for b in ancestor) for _ in range(6)]
    assert_equals_naive(device, texts, *list(PAPER_MISMATCHES.items())[seed % 4], method)


@methods
def test_more_than_4096_sequences(device, method):
    rng = random.Random(1)
    assert_equals_naive(device, ["AAAAAAA" + dna(rng, 2, "AC") for _ in range(4200)], 8, 2, method)


@methods
def test_counts_stay_exact_in_a_long_sequence(device, method):
    texts = ["A" * 150_000 + "CAAAAAGAAAAAAAAT" + "AC" * 40_000 + "GGATTC", "AAACAAAAAG"]
    assert_equals_naive(device, texts, 6, 2, method)


@pytest.mark.parametrize("n_windows", [63, 64, 65])
def test_counts_stay_exact_where_six_bits_end(device, n_windows):
    texts = ["C" * (n_windows + 7) + "NGCCCCCCCN" + dna(random.Random(0), 30), "GGCCCCCC"]
    assert_equals_naive(device, texts, 8, 2, "table")


def test_a_lower_markov_order(device):
    assert_equals_naive(device, awkward_sequences(3), 8, 2, None, core=4)
    assert longest_filled(count_words(Sequences.of(GENOME[:1]))) == 4


@pytest.mark.parametrize(("width", "mismatches"), PAPER_MISMATCHES.items())
def test_devices_methods_and_threads_agree_to_the_bit(gpu, width, mismatches):
    assert np.array_equal(gpu.get(table(gpu, width, mismatches)), table(Cpu(), width, mismatches))
    sets = [Sequences.of([dna(random.Random(n), 700 if width < 12 else 150) for n in range(4)])]
    expected = search_all(Cpu(), sets, width, mismatches, "table")
    for device in (gpu, Cpu(threads=3)):
        for method in ("table", "pairs"):
            assert search_all(device, sets, width, mismatches, method) == expected
    assert search_all(Cpu(), sets, width, mismatches, "neighbours") == expected


@methods
def test_sets_in_one_batch_score_as_alone(device, method):
    rng = random.Random(2)
    sets = [Sequences.of([dna(rng, rng.randint(0, 30)) for _ in range(n % 4)]) for n in range(270)]
    assert search_all(device, sets, 6, 1, method) == [search_all(Cpu(), [one], 6, 1, "pairs")[0] for one in sets]


def test_quorum_sign_and_keep(device):
    texts = [dna(random.Random(n), 80) for n in range(6)]
    (found,) = best_oligomers(
        device, [Sequences.of(texts)], OligomerSearch(6, 1, quorum=0.5, keep=7), table(device, 6, 1)
    )
    expected = naive_scores(tuple(texts), 6, 1, True, 8)
    passing = sorted((-score, word) for word, (score, n) in expected.items() if n > 3 and score > 0)
    assert [o.word for o in found] == [word for _, word in passing[:7]]


def test_ties_go_to_the_smaller_word(device):
    uniform = neighbourhoods(device, count_words(Sequences.of([])), 6, 1)
    (found,) = best_oligomers(
        device, [Sequences.of(["GGCCGA", "TTTTTT", "CACACA"])], OligomerSearch(6, 1, keep=2), uniform
    )
    assert [o.word for o in found] == ["AAAAAA", "CACACA"]


def test_no_word_crosses_a_break(device):
    broken = Sequences.of(["ACGGTCAATTGCAC"])
    broken.codes[7] |= BREAK
    assert search_all(device, [broken], 6, 1) == search_all(device, [Sequences.of(["ACGGTCANATTGCAC"])], 6, 1)
