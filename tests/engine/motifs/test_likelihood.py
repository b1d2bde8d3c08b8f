import math
import random
from itertools import combinations

import numpy as np
import pytest
from scipy import special

from cismo.engine.dna import Sequences
from cismo.engine.motifs import likelihood as sites
from cismo.engine.motifs import refine
from cismo.engine.motifs.dataset import Dataset
from cismo.engine.motifs.refine import seed_frequencies
from cismo.engine.words import counts_at
from tests.naive.oligomers import number, reverse_complement, windows
from tests.support.data import awkward_sequences, dna, random_matrix
from tests.support.motifs import CHAIN, EXACT, WORD, uniform


def naive_background_cost(text, at):
    word = text[max(0, at - 2) : at + 1].rpartition("N")[2]
    return -math.log(counts_at(CHAIN, len(word))[number(word)]) if word else 0


@pytest.mark.parametrize("width", [3, 6, 11, 17])
def test_the_likelihood_and_its_sites_equal_naive(width):
    rng, shares = random.Random(width), np.array([0.7, 0.2, 0.1])
    f = random_matrix(rng, "m", width).counts + 1
    f /= f.sum(axis=1, keepdims=True)
    best = "".join("ACGT"[letter] for letter in f.argmax(axis=1))
    texts = [*awkward_sequences(), best + dna(rng, 160) + reverse_complement(best) + best + "N" + best]
    dataset = Dataset.of(Sequences.of(texts), CHAIN)
    candidates = sites.find_candidates(dataset, [seed_frequencies("ACGTACGTAC" * 2), f], True)
    (_, odds), chances = sites.sequence_odds(candidates, shares)
    firsts = candidates.firsts[1]
    counts = np.zeros((width, 4))
    for index, text in enumerate(texts):
        found, n_windows = [], len(windows(text, width, False))
        for at in range(len(text)):
            for word in windows(text[at : at + width], width):
                background = sum(naive_background_cost(text, at + j) for j in range(width))
                ratio = math.exp(background) * math.prod(f[j, "ACGT".index(letter)] for j, letter in enumerate(word))
                found += [(at, word, 1 / (1 / ratio + 1 / sites.MOST_ODDS) / (2 * (n_windows + 20)))] * bool(
                    ratio > math.e
                )
        apart = [
            c
            for k in (1, 2, 3)
            for c in combinations(range(len(found)), k)
            if all(np.diff([found[i][0] for i in c]) >= width)
        ]
        terms = [shares[len(c) - 1] * math.factorial(len(c)) * math.prod(found[i][2] for i in c) for c in apart]
        expected = [
            sum(term for c, term in zip(apart, terms, strict=True) if i in c) / sum(terms) for i in range(len(found))
        ]
        assert odds[index] == pytest.approx(sum(terms), rel=1e-4)
        assert chances[firsts[index] : firsts[index + 1]] == pytest.approx(expected, rel=1e-4)
        for (_, word, _), chance in zip(found, expected, strict=True):
            counts[range(width), ["ACGT".index(letter) for letter in word]] += chance * (chance >= 0.002)
    sums = sites.tally(dataset, candidates, chances, np.array([0, 2]))
    assert sums[1, sites.FLANK :][:width, :4] == pytest.approx(counts, abs=1e-3)


def test_the_share_with_sites_is_the_likeliest():
    rng, grid = np.random.default_rng(0), np.linspace(0.001, 0.999, 999)
    odds, exposure = rng.lognormal(0, 2, 40), rng.uniform(0.3, 3, 40)
    own = grid[:, None] * exposure / (1 - grid[:, None] + grid[:, None] * exposure)
    likelihood = np.log(1 - own + own * odds).sum(axis=1) + 3 * np.log(grid) + np.log(1 - grid)
    assert sites.fit_shares(odds[None], exposure, 3.0, 1.0)[0] == pytest.approx(grid[likelihood.argmax()], abs=2e-3)


def test_columns_equal_naive():
    counts = np.random.default_rng(0).gamma(0.5, 8, (9, 4))
    joint = np.exp(refine.KINDS[:, 0]) * (refine.KINDS[:, 1:5] ** counts[:, None]).prod(axis=2)
    free = refine.FREE_SHARE * 6 * special.gamma(counts + 1).prod(axis=1) / special.gamma(counts.sum(axis=1) + 4)
    total, free_mean = joint.sum(axis=1) + free, (counts + 1) / (counts + 1).sum(axis=1, keepdims=True)
    evidence, mean = refine.weigh_columns(counts)
    assert evidence == pytest.approx(np.log(total))
    assert mean == pytest.approx((joint @ refine.KINDS[:, 1:5] + free[:, None] * free_mean) / total[:, None])


RATIO = (0.97 / 0.25) ** 6  # of WORD under EXACT, against the background


def test_the_expectation_step():
    # Each sequence has one window, and is treated as if it had 21. 70% of the sequences with sites have just one.
    candidates, weights, odds, likelihood = sites.expect(uniform([WORD, "CCCCCC"]), [EXACT], False)
    capped = 1 / (1 / RATIO + 1 / sites.MOST_ODDS)
    assert candidates.places.tolist() == [0]
    assert odds[0] == pytest.approx([0.7 * capped / 21, 0], rel=1e-4)
    # The share s maximises s^3 (1 - s) * (1 + s x) * (1 - s), so 6 x s^2 - (4 x - 5) s - 3 = 0.
    x = odds[0, 0] - 1
    share = (4 * x - 5 + math.sqrt((4 * x - 5) ** 2 + 72 * x)) / (12 * x)
    assert weights == pytest.approx([share * (x + 1) / (1 + share * x)], rel=1e-4)
    assert likelihood == pytest.approx([math.log(share**3 * (1 - share) ** 2 * (1 + share * x))], abs=1e-4)


def test_the_maximisation_step_reads_each_site_along_its_strand():
    acg, aca_reversed = 1 << 1, 6 << 1 | 1
    found = sites.Candidates(np.array([[0, 1, 2]]), np.array([acg, aca_reversed], np.int32), None, np.array([3]))
    (sums,) = sites.tally(uniform(["TACGA", "ATGTC"]), found, np.array([1, 0.5]), np.array([1]))
    own = sums[sites.FLANK - 1 : sites.FLANK + 4]
    assert own[:, :4].tolist() == [[0, 0, 0.5, 1], [1.5, 0, 0, 0], [0, 1.5, 0, 0], [0.5, 0, 1, 0], [1, 0, 0, 0.5]]
    assert own[:, 4] == pytest.approx([1.5 * math.log(4)] * 5, rel=1e-5)
    assert sums.sum() == pytest.approx(own.sum())
