import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

import cismo
from cismo.engine.dna import reverse_complement
from cismo.engine.matrix import background_of, log_odds
from tests.naive import variants as naive
from tests.support.data import dna, matrix_for, random_matrix
from tests.support.variants import every_kind, frame

SITE = "TGACTCAGCA"
LIBRARY = [matrix_for("ap1", SITE, strength=200)]


def test_finds_what_a_search_of_every_window_finds(device):
    rng = random.Random(0)
    library = [random_matrix(rng, f"m{width}", width) for width in (4, 5, 6, 7)]
    words = [rng.choice([word, reverse_complement(word)]) for word in 2 * [best_word(matrix) for matrix in library]]
    text = words[0] + "AAAAAACACACAN" + "".join(word + dna(rng, 2) for word in words[1:]) + words[3]
    alleles = [("c", *own) for at in range(1, len(text) + 1, 3) for own in every_kind(rng, text, at)]
    found = cismo.variants({"c": text}, frame(alleles), library=library, site_p=1e-3, device=device.name[:3]).changes
    listed = {(row.variant, row.motif): row for row in found.itertuples()}
    for matrix in library:
        table = log_odds(matrix.frequencies, background_of(0.5))
        every = sorted(naive.score(table, word) for word in itertools.product("ACGT", repeat=matrix.width))
        cutoff = min(score for score in every[-1 - len(every) // 1000 :] if is_rare(every, score) or score == every[-1])
        for number, (_, *allele) in enumerate(alleles):
            scores, is_whole = naive.best_scores(matrix, text, naive.edited(text, *allele))
            (ref, alt), are_sites = np.nan_to_num(scores), [score >= cutoff - 1e-9 for score in scores]
            row = listed.pop((f"v{number}", matrix.id), None)
            assert (row is not None) == (any(are_sites) and abs(alt - ref) >= 1 and is_whole), allele
            if row:
                assert (row.ref_score, row.alt_score) == pytest.approx(scores, abs=0.006, nan_ok=True)
                assert row.change == [["gained", "lost"], ["stronger", "weaker"]][all(are_sites)][int(alt < ref)]
                site = (row.alt_sequence if alt > ref else row.ref_sequence).upper()
                assert naive.score(table, site) == pytest.approx(max(ref, alt), abs=1e-6)
    assert not listed and {"gained", "lost"} <= set(found.change)


def best_word(matrix):
    return "".join("ACGT"[letter] for letter in matrix.counts.argmax(axis=1))


def is_rare(scores, score):
    return len(scores) - np.searchsorted(scores, score - 1e-9) <= len(scores) / 1000


def changes(text, *alleles, library=LIBRARY, **options):
    return cismo.variants({"c": text}, frame([("c", *own) for own in alleles]), library=library, **options).changes


def test_spells_both_alleles_along_the_site():
    (row,) = changes(f"CCCCC{reverse_complement(SITE)}CCCCC", (13, "TCA", "AAA")).itertuples()
    assert (row.change, row.strand, row.ref_sequence, row.alt_sequence) == ("lost", "-", "tGActcagca", "tTTctcagca")


def test_a_site_that_survives_is_weaker_and_a_small_change_is_left_out():
    assert changes(f"CC{SITE}CC", (3, "T", "A")).change.tolist() == ["weaker"]
    assert changes(f"CC{SITE}CC", (3, "T", "A"), min_change=10).empty


@pytest.mark.parametrize("turn", [str, reverse_complement])
def test_a_site_that_only_overhangs_the_end_is_neither_gained_nor_lost(turn):
    counts = np.vstack([np.full((3, 4), 50.0), LIBRARY[0].counts])
    blank_flank, short, long = [replace(LIBRARY[0], counts=counts)], turn(f"C{SITE}CCCCC"), turn(f"CGGG{SITE}CCCCC")
    assert changes(short, (1, short, long), library=blank_flank).empty
    assert changes(long, (1, long, short), library=blank_flank).empty
    whole, cut = turn(f"{SITE}CCCCC"), turn(f"{SITE[2:]}CCCCC")
    (row,) = changes(whole, (1, whole, cut)).itertuples()
    assert (row.change, row.alt_sequence) == ("weaker", "nnactcagca")


def test_a_change_in_a_repeat_is_the_same_wherever_it_is_written():
    library, text = [matrix_for("run", "CAAAAAAG", 200), matrix_for("within", "AAAAA", 200)], "TTTTTTTTCAAAAAAGTTTTTTTT"
    found = changes(text, *((at, text[at - 1 : at + 1], text[at - 1]) for at in range(9, 15)), library=library)
    assert found.motif.tolist() == ["run"] * 6 and found.alt_score.nunique() == 1


def test_wide_and_narrow_matrices_each_reach_their_far_end():
    rng = random.Random(1)
    word = dna(rng, 64)
    library = [matrix_for(f"w{width}", word[:width]) for width in (8, 9, 33, 64)]
    found = changes(dna(rng, 70) + word + dna(rng, 70), (71, word[0], "ACGT".replace(word[0], "")[0]), library=library)
    assert sorted(found.ref_sequence.str.upper(), key=len) == [word[:width] for width in (8, 9, 33, 64)]
