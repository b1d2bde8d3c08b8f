"""Steps of the motif search on inputs small enough to work out on paper."""

import math
import random
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.optimize import minimize

from cismo.engine.composition.controls import matching_weights
from cismo.engine.composition.features import count_bases, design_of, features
from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from cismo.engine.fixed import ONE
from cismo.engine.motifs import likelihood as sites
from cismo.engine.motifs.contrasts import SearchSettings, SmallSet, partial_z
from cismo.engine.motifs.dataset import Dataset
from cismo.engine.motifs.null_sets import PoolClass, null_sets_needed
from cismo.engine.motifs.refine import Fit, refine, seed_frequencies
from cismo.engine.motifs.seeding import best_words, choose_seeds
from cismo.engine.statistics import logistic_log_odds, q_values
from cismo.engine.words import N_WORDS, spelling
from tests.support.data import dna

WORD = "GATTAC"
EXACT = np.where(np.eye(4), 0.97, 0.01)[["ACGT".index(letter) for letter in WORD]]
RATIO = (0.97 / 0.25) ** 6  # of WORD under EXACT, against the background


def uniform(texts):
    """A dataset in whose background every base has a probability of a quarter."""
    dataset = Dataset.of(Sequences.of(texts), np.full(21, 0.25))
    cost = np.rint(np.arange(len(dataset.arrays.background_cost)) * math.log(4) * ONE).astype(np.int64)
    return replace(dataset, arrays=dataset.arrays._replace(background_cost=cost.astype(np.uint32)))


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


def test_one_step_mends_a_wrong_letter_of_the_seed():
    (fit,) = refine(uniform([WORD] * 30), [seed_frequencies("GATTAG")], False, 1)
    assert fit.frequencies.argmax(axis=1).tolist() == EXACT.argmax(axis=1).tolist()
    assert fit.counts == pytest.approx(fit.weights.sum() * EXACT.round())


def test_a_matrix_is_refined_alike_alone_and_among_others():
    rng = random.Random(0)
    dataset = uniform([dna(rng, 40) + "TTGATTACGG" + dna(rng, 40) for _ in range(20)])
    seeds = [seed_frequencies(seed) for seed in ("ACGTAC", WORD, "TTGNNNNCGG")]
    for seed, fit in zip(seeds, refine(dataset, seeds, True, 5, resize=True), strict=True):
        (alone,) = refine(dataset, [seed], True, 5, resize=True)
        assert alone.frequencies == pytest.approx(fit.frequencies)
        assert alone.evidence == pytest.approx(fit.evidence)
    assert "".join("ACGT"[letter] for letter in fit.frequencies.argmax(axis=1)) == "TTGATTACGG"


def deduction_against(control, odds, rows=None):
    fit, pool = Fit(EXACT, EXACT, np.empty(0), np.empty(0), np.array(odds, float), 50.0, 0.0), Mock()
    pool.dataset, rows = uniform(control), np.arange(len(control) if rows is None else rows)
    return SmallSet(SearchSettings(Cpu(), False), uniform([WORD] * len(odds)), None, pool, rows).deduction(fit)


def test_what_the_control_takes_off_a_score():
    # With no site in 9 controls, their share maximises s^0.1 (1 - s)^10, and is 1 / 101.
    without = ["CCCCCC"] * 9
    # At that share a sequence with odds of 102 is twice as likely as its background. The first 16 nats count at 25%.
    assert deduction_against(without, [102] * 4) == pytest.approx(0.25 * 4 * math.log(2), abs=0.02)
    assert deduction_against(without, [102] * 40) == pytest.approx(0.25 * 16 + 40 * math.log(2) - 16, abs=0.2)
    assert deduction_against(without, [0] * 4) == 0


def test_only_sites_in_the_rows_of_the_control_lower_a_score():
    pool, odds = ["CCCCCC"] * 9 + [WORD] * 9, [102] * 4
    assert deduction_against(pool, odds, 9) == deduction_against(pool[:9], odds)
    assert deduction_against(pool, odds) > deduction_against(pool[:9], odds) + 3


def test_seeds_are_the_words_in_excess_without_their_variants():
    observed, expected = np.ones(N_WORDS), np.ones(N_WORDS)
    texts = spelling(np.arange(N_WORDS))
    for word, count in {"GATTAC": 9, "ATTACG": 8, "CCCGGA": 5, "CGGNNNNNNNNNNNCCG": 4, "AAAAAA": 0}.items():
        observed[texts.index(word)] = count
    rankings = best_words(observed, expected)
    assert rankings[0][0].excess == pytest.approx(9 * math.log(9 / 1.02) - 9 + 1.02)
    assert choose_seeds(rankings, [5] * 5) == ["GATTAC", "CCCGGA", "CGGNNNNNNNNNNNCCG"]


def test_association_is_a_partial_correlation():
    rng = np.random.default_rng(0)
    composition = rng.normal(size=(600, 3))
    affinity = rng.exponential(size=(2, 600)) + composition[:, 1]
    values, design = 0.8 * affinity[0] + composition[:, 1] + rng.normal(size=600), design_of(composition)
    residuals = [y - design @ np.linalg.lstsq(design, y)[0] for y in (*affinity, values)]
    assert partial_z(affinity, values, design) == pytest.approx(
        np.corrcoef(residuals)[2, :2] * math.sqrt(600), abs=1e-5
    )


def test_logistic_regression_reaches_its_optimum_although_a_few_regions_are_unlike_all_others():
    rng = np.random.default_rng(0)
    design, is_member = np.c_[np.ones(3000), rng.normal(size=(3000, 3))], np.arange(3000) < 150
    design[144:152, 1] = 10  # six members and two others
    design /= np.sqrt((design**2).mean(axis=0))

    def loss(slopes):
        return np.logaddexp(0, design @ slopes).sum() - (design @ slopes)[is_member].sum() + slopes @ slopes / 2

    assert logistic_log_odds(design, is_member) == pytest.approx(design @ minimize(loss, np.zeros(4)).x, abs=1e-3)


def test_matching_weights_reach_their_target_unless_too_few_regions_would_carry_them():
    composition = np.random.default_rng(0).normal(size=(5000, 3)) * 2
    target = np.array([1.0, -1.0, 0.0])
    assert matching_weights(composition, target, 50) @ composition == pytest.approx(target, abs=0.05)
    assert 1 / (matching_weights(composition, 30 * target, 50) ** 2).sum() >= 130


def test_sets_of_like_size_and_composition_are_one_class():
    pool = Mock(__len__=lambda _: 5000)
    pool.dataset.features = features(count_bases(Sequences.of(["AAGGCCTTCATG" * 40])))

    def kind(size, unit="AAGGCCTTCATG", n_masked=0):
        return PoolClass.of(Sequences.of([unit * 40 + "N" * n_masked] * size), pool)

    assert kind(100) == kind(124) == kind(100, n_masked=300) == (100, (0, 0, 0))
    assert kind(99).size == 80
    assert kind(100, "AAGGCCTTCAGG").steps == (0, 3, 0)
    assert kind(1500) == kind(3000)  # null sets need not be so large
    assert kind(4950).size == 4950  # what is left for a control matters


def test_more_null_sets_are_needed_only_while_a_p_value_is_in_doubt():
    null = np.random.default_rng(1).gumbel(size=96)
    assert null_sets_needed([3.0], null[:0]) == 12
    assert null_sets_needed([-2.0, 40.0], null) == 12
    assert [null_sets_needed([-2.0, 3.0], null[:count]) for count in (12, 24, 48, 96)] == [24, 48, 96, 96]


def test_q_values():
    assert q_values(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx([0.04, np.nan, 0.03, 0.04], nan_ok=True)
    assert q_values(np.empty(0)).size == 0
