"""The engine of `catalog` beside its naive twins, and on marks with a known answer."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from cismo.engine.conservation import conservation_bar, tally_least_identities
from cismo.engine.dna import Sequences, decode, encode, reverse_complement, spell
from cismo.engine.footprints.conserved_motifs import different_distributions, find_footprints, find_occurrences
from cismo.engine.footprints.conserved_words import (
    CONSERVED,
    COPY,
    EXPLAINED,
    N_LEVELS,
    count_shapes,
    excess_scores,
    explain,
    fit_chances,
    mark_copies,
)
from cismo.engine.matrix import Matrix
from cismo.engine.words import N_WORDS, SHAPES, Shape
from tests.naive import footprints as naive
from tests.support.data import awkward_sequences, dna


def packed(word):
    return int("".join(map(str, encode(word))), 4)


@pytest.fixture
def regions():
    rng = random.Random(1)
    texts = [*awkward_sequences(), dna(rng, 400, "AAACGTTT"), dna(rng, 300, "AAAAACGTTTTTN"), dna(rng, 45)]
    flags = [CONSERVED] * 40 + [0] * 12 + [COPY, EXPLAINED | CONSERVED]
    return [(text, rng.choices(flags, k=len(text))) for text in texts]


def marked_of(regions):
    return Sequences.of(encode(text) | np.array(flags, np.uint8) for text, flags in regions)


def test_counts(regions):
    counts = count_shapes(marked_of(regions))
    for shape in SHAPES:
        own = counts[shape.columns]
        found = {
            (spell(r, shape.n_letters), level, bool(kept)): own[r, level, kept] for r, level, kept in np.argwhere(own)
        }
        assert found == naive.counts(regions, shape)
        assert len(found) > 200


def test_explaining_leaves_the_counts_of_what_is_left(regions):
    marked = marked_of(regions)
    counts, edges = count_shapes(marked), marked.offsets[-4:-1]
    before = counts.sum()
    explain(marked, counts, np.unique([5, 50, *edges, *edges - 1, edges[0] + 200, edges[0] + 203, edges[1] + 150]))
    assert np.array_equal(counts, count_shapes(marked))
    assert counts.sum() < before


def test_the_bar_for_a_conserved_base(regions):
    rng = random.Random(2)
    regions = [(text, rng.choices(range(100, 256), k=len(text))) for text, _ in regions]
    sequences, identity = Sequences.of(text for text, _ in regions), [value for _, own in regions for value in own]
    tally = tally_least_identities(sequences, np.array(identity, np.uint8))
    assert +Counter(dict(enumerate(tally))) == naive.least_identities(regions)
    # Words with an unaligned base do not count: of the other 100, 4 reach 255 and 6 reach 200.
    assert conservation_bar(np.bincount([0] * 900 + [90] * 94 + [200] * 2 + [255] * 4)) == 200


def test_copies():
    rng = random.Random(3)
    shared = dna(rng, 200)
    marked = Sequences.of([dna(rng, 150) + shared, reverse_complement(shared) + dna(rng, 150), dna(rng, 300)])
    mark_copies(marked)
    assert set(range(360, 540)) <= set(np.flatnonzero(marked.codes & COPY)) <= set(range(350, 590))


@pytest.mark.parametrize(
    ("shape", "word"), [(Shape(3, 0, 3), "AAATTT"), (Shape(4, 0, 3), "AATTAAA"), (Shape(3, 17, 3), "AAATAT")]
)
def test_occurrences(regions, shape, word):
    chance = np.random.default_rng(0).random((N_WORDS, N_LEVELS))
    found = find_occurrences(marked_of(regions), word[: shape.left] + "N" * shape.gap + word[shape.left :], chance)
    own = chance[shape.columns]
    expected = [(*facts, own[packed(w), level]) for *facts, w, level in naive.occurrences(regions, shape, word)]
    columns = found.position, found.reverse, map(decode, found.letters), found.is_exact, found.flags
    assert list(zip(*columns, found.is_conserved, found.chance, strict=True)) == expected
    assert len(expected) > 10


def test_scores():
    rng = np.random.default_rng(4)
    chance, n = rng.uniform(0.01, 0.5, (30, N_LEVELS)), rng.integers(1, 40, (30, N_LEVELS))
    kept = rng.binomial(n, np.sqrt(chance))
    kept[0], kept[1] = n[0], n[1] * chance[1]  # always conserved; no more than expected
    scores = excess_scores(np.stack([n - kept, kept], axis=2).astype(np.int32), chance)
    assert scores[1] == 0
    for row in (0, *range(2, 30)):
        assert scores[row] == pytest.approx(naive.excess_score(n[row] - kept[row], kept[row], chance[row]), rel=1e-5)


def test_positions_are_compared_as_scipy_does():
    rng = np.random.default_rng(6)
    first, second = rng.integers(0, 100, 2000), rng.integers(3, 103, 3000)
    assert different_distributions(first, second) == pytest.approx(stats.ks_2samp(first, second).pvalue, rel=0.1)


def footprints_of(codes, is_conserved):
    marked = Sequences.of(codes | is_conserved * np.uint8(CONSERVED))
    mark_copies(marked)
    return find_footprints(marked, marked.lengths, count_shapes(marked), 10, lambda share: None)


def test_composition_and_conserved_stretches_are_no_motifs():
    """GC-rich stretches are well kept, a CpG seldom is, and a run of A nearly always."""
    rng = np.random.default_rng(7)
    in_stretch = np.repeat(rng.random((600, 10)) < 0.25, 100, axis=1)
    codes = np.where(rng.random(in_stretch.shape) < np.where(in_stretch, 0.65, 0.35), 1, 0).astype(np.uint8)
    codes = np.where(rng.random(codes.shape) < 0.5, codes, 3 - codes)
    loss = np.where(in_stretch, 0.08, 0.35)
    cpg, run = (codes == 1) & (np.roll(codes, -1, 1) == 2), (codes % 3 == 0) & (np.roll(codes, 1, 1) == codes)
    loss = np.where(cpg | np.roll(cpg, 1, 1), 2.5 * loss, np.where(run | np.roll(run, -1, 1), 0.6 * loss, loss))
    is_conserved = rng.random(codes.shape) > loss
    assert footprints_of(codes, is_conserved) == []

    counts = count_shapes(Sequences.of(codes | is_conserved * np.uint8(CONSERVED)))
    chance = fit_chances(counts)
    assert (chance[packed("ACGTCA"), 7:11] < 0.8 * chance[packed("AGCTCA"), 7:11]).all()


def test_words_of_cpg_islands_are_no_motifs():
    """Close species: little is lost but CpG, and that only outside islands, where it is also rare."""
    rng = np.random.default_rng(10)
    in_island = np.repeat(rng.random((3000, 1)) < 0.1, 1000, axis=1)
    codes = (rng.random(in_island.shape) < np.where(in_island, 0.65, 0.45)).astype(np.uint8)
    codes = np.where(rng.random(codes.shape) < 0.5, codes, 3 - codes)
    is_methylated = (codes == 1) & (np.roll(codes, -1, 1) == 2) & ~in_island
    has_decayed = is_methylated & (rng.random(codes.shape) < 0.75)
    codes[has_decayed], is_methylated[has_decayed] = 3, False
    loss = np.where(is_methylated | np.roll(is_methylated, 1, 1), 0.3, 0.03)
    assert footprints_of(codes, rng.random(codes.shape) > loss) == []


def test_a_wide_motif_is_found_once_and_whole_with_its_place_and_strand():
    rng = np.random.default_rng(8)
    codes, is_conserved = rng.integers(0, 4, (600, 500), np.uint8), rng.random((600, 500)) < 0.6
    motif, spacers = encode("GTCACTAAACGGATC"), [6, 7, 8]
    columns = np.setdiff1d(np.arange(15), spacers)
    starts = rng.integers(380, 420, 200)
    for region, start in enumerate(starts):
        codes[region, start + columns] = np.where(rng.random(12) < 0.04, rng.integers(0, 4, 12), motif[columns])
        is_conserved[region, start + columns] = True
    (found,) = footprints_of(codes, is_conserved)
    consensus, sites = Matrix("", "", found.frequencies).consensus, found.sites
    is_turned = consensus != "GTCACTNNNCGGATC"
    assert (reverse_complement(consensus) if is_turned else consensus) == "GTCACTNNNCGGATC"
    assert len(sites.listed) > 180 and np.array_equal(sites.listed.start, starts[sites.listed.sequence])
    assert sites.conserved_share > 0.95 and sites.expected_share < 0.1
    assert sites.forward_share == (0 if is_turned else 1) and sites.strand_p_value < 1e-40
    assert -100 < sites.position < -85 and sites.position_p_value < 1e-6


def test_a_conserved_stretch_in_many_copies_counts_once():
    rng = np.random.default_rng(9)
    codes, is_conserved = rng.integers(0, 4, (300, 500), np.uint8), rng.random((300, 500)) < 0.6
    codes[:40, 100:300], is_conserved[:40, 190:200] = codes[0, 100:300], True
    assert footprints_of(codes, is_conserved) == []
