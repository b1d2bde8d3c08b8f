"""The whole default search: against its naive twin, on either device, and alone or in a batch."""

import random
from functools import partial

import numpy as np
import pytest

from cismo.engine.composition.features import count_bases, design_of, features
from cismo.engine.device import Cpu
from cismo.engine.motifs import candidates
from cismo.engine.motifs.contest import Contest, best_scores
from cismo.engine.motifs.discovery import discover
from cismo.engine.motifs.null_sets import PoolClass
from cismo.engine.motifs.searches import alone, of_set
from tests.naive import motif_search as naive
from tests.support.data import dna
from tests.support.motifs import batch_of, pool_of


def promoters(n_own, n_others, length):
    """The first have worn copies of a word."""
    rng = random.Random(n_own)

    def promoter(word):
        worn = "".join(rng.choice("ACGT") if rng.random() < 0.08 else letter for letter in word)
        text = dna(rng, rng.randrange(length)) + worn + dna(rng, length // 2) + "N" + dna(rng, 7)
        return naive.other_strand(text) if rng.random() < 0.5 else text

    return [promoter("TGACTCATC" if n < n_own else dna(rng, 9)) for n in range(n_own + n_others)]


def case(n_own, n_others, length):
    """A pool and a search, and the twin's view of the set and the pool."""
    texts = promoters(n_own, n_others, length)
    pool, chain = pool_of(texts), naive.markov_chain(texts, 5)
    search = of_set(pool.take(np.arange(n_own)), pool, Cpu())
    return pool, search, naive.Regions(search.sequences.texts(), chain), naive.Regions(texts, chain)


def assert_same(pool, search, scored):
    contest, expected = Contest(batch_of([search], pool=pool)), sorted(scored, key=lambda pair: -pair[0])
    is_wanted, order = np.ones(len(contest.scores), bool), []
    while len(winner := contest.winners(is_wanted)):
        order.append(winner[0])
        is_wanted[winner] = False
    assert len(order) == len(expected) > 10
    # Weak matrices have many windows near the cut-offs, where the last digits decide.
    assert contest.scores[order[:10]] == pytest.approx([score for score, _ in expected[:10]], abs=0.02)
    best, matrix = contest.fits.matrices.matrix(order[0]), expected[0][1].matrix
    assert min(np.abs(best - strand).max() for strand in (matrix, matrix[::-1, ::-1])) < 1e-3
    consensus = "".join("ACGT"[letter] for letter in best.argmax(axis=1))
    assert "TGACTCATC" in consensus + naive.other_strand(consensus)


def test_a_small_set():
    pool, search, own, everything = case(10, 50, 30)
    scored = naive.search(own, everything, partial(naive.likelihood_score, own), (10, 10, 10, 2, 3), 12)
    deduction = partial(naive.deduction, own, pool=everything, control=search.control.rows)
    assert_same(pool, search, [(score - deduction(fit), fit) for score, fit in scored])


def test_a_large_set():
    pool, search, own, everything = case(100, 420, 10)
    control = [everything.texts[row] for row in search.control.rows]
    terms = design_of(np.vstack([features(count_bases(search.sequences)), pool.features[search.control.rows]]))
    judges, weights = naive.Regions(own.texts + control, own.chain), 1.0 * (np.arange(len(terms)) < 100)
    score = partial(naive.association_score, own, judges, weights, terms)
    assert_same(pool, search, naive.search(own, everything, score, (4, 4, 5, 2, 3), 8, control))


def test_words_that_suit_the_composition_of_a_large_set_do_not_hide_its_motif():
    rng = random.Random(0)
    texts = ["".join(rng.choices("ACGT", [1, 4, 4, 1] if n < 1200 else [3, 1, 1, 3], k=200)) for n in range(4000)]
    texts[:20] = [text[:100] + "TGACTCAT" + text[108:] for text in texts[:20]]
    pool = pool_of(texts)
    ((found, _),) = discover(batch_of([of_set(pool.take(np.arange(400)), pool, Cpu())], pool=pool), 1)
    assert "TGACTCAT" in found[0].matrix.consensus + naive.other_strand(found[0].matrix.consensus)


@pytest.mark.parametrize("kind", ["small", "conserved", "large", "alone"])
def test_a_search_has_the_same_bits_on_any_device_alone_or_in_a_batch(device, kind, monkeypatch):
    texts, both_strands = promoters(40, 460 if kind == "large" else 60, 14), kind != "conserved"
    prior = None if both_strands else np.random.default_rng(0).uniform(0.1, 2, sum(map(len, texts))).astype(np.float32)
    pool = pool_of(texts, both_strands, prior)
    sets = [pool.take(np.arange(*rows)) for rows in ([(0, 100), (90, 200)] if kind == "large" else [(0, 9), (36, 44)])]
    searches = [alone(own.sequences, None) if kind == "alone" else of_set(own, pool, Cpu()) for own in sets]
    together = discover(batch_of(searches, device, both_strands, pool), 2)
    monkeypatch.setattr(candidates, "WINDOWS_ON_CPU", 1000)
    with np.printoptions(floatmode="unique", threshold=10**6):
        assert repr(together) == repr([discover(batch_of([one], Cpu(2), both_strands, pool), 2)[0] for one in searches])
    assert len(together[0][0]) == 2


def test_four_times_the_null_sets_take_about_as_many_launches_uploads_and_reads(soft_gpu, gpu):
    pool, counts = pool_of(promoters(0, 60, 14)), []
    rngs = map(np.random.default_rng, range(48))
    searches = [search for (search,) in PoolClass(8, (0, 0, 0)).draw(pool, rngs)]
    for n in (12, 48):
        soft_gpu.reset_counts()
        assert best_scores(batch_of(searches[:n], gpu, pool=pool)) == best_scores(batch_of(searches[:n], pool=pool))
        counts.append(soft_gpu.counts())
    assert all(counts[1][event] <= 1.3 * counts[0][event] for event in ("launch", "upload", "blocking read"))
