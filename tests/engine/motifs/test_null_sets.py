from unittest.mock import Mock

import numpy as np
import pytest
from scipy import stats

from cismo.engine.composition.features import count_bases, features
from cismo.engine.dna import Sequences
from cismo.engine.motifs.null_sets import PoolClass, RankingClass, is_in_doubt, tail_probability
from cismo.engine.ranking import Ranking
from cismo.engine.statistics import q_values


def test_sets_of_like_size_and_composition_are_one_class():
    pool = Mock(__len__=lambda _: 5000)
    pool.features = features(count_bases(Sequences.of(["AAGGCCTTCATG" * 40])))

    def kind(size, unit="AAGGCCTTCATG", n_masked=0):
        return PoolClass.of(Sequences.of([unit * 40 + "N" * n_masked] * size), pool)

    assert kind(80) == kind(99) == kind(80, n_masked=300) == (80, (0, 0, 0))
    assert kind(80, "AAGGCCTTCAGG").steps == (0, 3, 0)
    assert kind(100) == kind(3000) == kind(100, "AAGGCCTTCAGG") == (100, (0, 0, 0))
    assert kind(4950).size == 4950  # what is left for a control matters


def test_more_null_sets_are_needed_only_while_a_p_value_is_in_doubt():
    null = np.random.default_rng(1).gumbel(size=96)
    assert not is_in_doubt([-2.0, 40.0], null[:12])
    assert [is_in_doubt([-2.0, 3.0], null[:count]) for count in (12, 24, 48, 96)] == [True, True, True, False]


def test_only_large_ties_set_a_ranking_apart():
    values = np.random.default_rng(0).normal(size=2000)
    assert RankingClass.of(Ranking(values)) == RankingClass.of(Ranking(values.round(2))) == ((),)
    assert RankingClass.of(Ranking(np.arange(2000) < 4)).ties == ((0, 1996),)
    assert RankingClass.of(Ranking(np.arange(2000).clip(1890))) == RankingClass.of(Ranking(np.arange(2000).clip(1880)))


def test_p_values_are_uniform_even_from_few_null_sets():
    scores = np.random.default_rng(0).gumbel(5, 2, (3000, 13))
    p = np.array([tail_probability(row[0], row[1:]) for row in scores])
    assert 0.025 < (p <= 0.05).mean() < 0.06
    assert (p <= 0.005).mean() < 0.009
    assert q_values(p[:50]) == pytest.approx(stats.false_discovery_control(p[:50]))
