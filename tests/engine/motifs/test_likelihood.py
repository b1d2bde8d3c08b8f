import math
import random

import numpy as np
import pytest

from cismo.engine.fixed import ONE
from cismo.engine.motifs.candidates import Cells, find_candidates
from cismo.engine.motifs.likelihood import FLANK, expect, tally
from tests.naive import motif_search as naive
from tests.support.data import awkward_sequences, dna, random_matrix
from tests.support.motifs import BACKGROUND, CHAIN, EXACT, WORD, batch_of, matrices_of, search_of


def cells_of(batch, matrices):
    return Cells.of(batch.scope, matrices.owners), *map(batch.device.put, matrices[:2])


@pytest.mark.parametrize("width", [6, 11, 17, 24])
def test_the_likelihood_and_the_tally_equal_naive(device, width):
    rng = random.Random(width)
    f = random_matrix(rng, "m", width).counts + 0.1
    f /= f.sum(axis=1, keepdims=True)
    best = "".join("ACGT"[letter] for letter in f.argmax(axis=1))
    texts = [best + dna(rng, 160) + naive.other_strand(best) + best + "N" + best, *awkward_sequences(), "AC" + best]
    batch = batch_of([search_of([WORD * 3]), search_of(texts, CHAIN)], device)
    cells, frequencies, widths = cells_of(batch, matrices_of([EXACT, f], [0, 1]))
    candidates, weights, odds, likelihood = expect(cells, frequencies, widths)
    regions = naive.Regions(texts, naive.markov_chain([BACKGROUND], 3))
    sites, expected_odds, expected_likelihood = naive.expect(regions, f)
    assert device.get(odds)[1:] == pytest.approx(expected_odds, rel=1e-4)
    assert device.get(likelihood)[1] == pytest.approx(expected_likelihood, abs=1e-3)
    assert device.get(weights)[-len(sites) :] / ONE == pytest.approx([site[3] for site in sites], abs=1e-3)
    flank = min(FLANK, 24 - width)
    counts, costs = naive.tally(regions, sites, width, flank)
    sums = device.get(tally(cells, candidates, weights, widths, FLANK))[1] / ONE
    assert sums[FLANK - flank : FLANK + width + flank] == pytest.approx(np.column_stack([counts, costs]), abs=5e-3)
    assert sums.sum() == pytest.approx(counts.sum() + costs.sum(), rel=1e-3)


@pytest.mark.parametrize("width", [6, 9, 24])
def test_the_rough_filter_loses_no_candidate(width):
    """Also where the background finds the bases very unlikely, and where nearly every window is a candidate."""
    rng, background = random.Random(width), "A" * 3000 + dna(random.Random(1), 40)
    f = np.random.default_rng(width).dirichlet([1.5] * 4, width)
    texts = [dna(rng, 1500), dna(rng, 300, "AAAAAAAC"), dna(rng, 300, "CG")]
    for text in (BACKGROUND, background):
        chain = naive.markov_chain([text], 3)
        table = np.array([1, *(chain[word] for word in sorted(chain, key=lambda word: (len(word), word)))])
        found = find_candidates(*cells_of(batch_of([search_of(texts, table)]), matrices_of([f])))
        expected = [naive.candidates(own, naive.background_costs(own, chain), f) for own in texts]
        assert np.diff(found.firsts).tolist() == list(map(len, expected))
        assert found.ratios / found.n_windows.repeat(np.diff(found.firsts)) == pytest.approx(
            [ratio for own in expected for _, _, ratio in own], rel=1e-4
        )


def test_the_expectation_step(device):
    # Each region has one window, and is treated as if it had 41. 70% of the regions with sites have just one.
    batch = batch_of([search_of([WORD, "GTAATC"])], device, both_strands=False)
    candidates, *others = expect(*cells_of(batch, matrices_of([EXACT])))
    weights, odds, likelihood = map(device.get, others)
    assert device.get(candidates.places).tolist() == [0]
    assert odds == pytest.approx([0.7 * (0.97 / 0.25) ** 6 / 41, 0], rel=1e-4)
    # The share s maximises s^3 (1 - s) * (1 + s x) * (1 - s), so 6 x s^2 - (4 x - 5) s - 3 = 0.
    x = odds[0] - 1
    share = (4 * x - 5 + math.sqrt((4 * x - 5) ** 2 + 72 * x)) / (12 * x)
    assert weights / ONE == pytest.approx([share * (x + 1) / (1 + share * x)], rel=1e-4)
    assert likelihood == pytest.approx([math.log(share**3 * (1 - share) ** 2 * (1 + share * x))], abs=1e-4)
