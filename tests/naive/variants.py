"""Alleles applied as text, and their sites found window by window."""

import math

from cismo.engine.dna import reverse_complement
from cismo.engine.matrix import background_of, log_odds


def edited(text, position, ref, alt):
    assert text[position - 1 :].upper().startswith(ref)
    return text[: position - 1] + alt + text[position - 1 + len(ref) :]


def best_scores(matrix, before, after):
    """Of each text, among the windows that touch what differs, however it is lined up. NaN if there is none.

    The shorter text is padded with ?, which scores 0. Also returns whether the better window is without any.
    """
    shorter = min(len(before), len(after))
    same_left = next((n for n in range(shorter) if before[n] != after[n]), shorter)
    same_right = next((n for n in range(shorter) if before[-1 - n] != after[-1 - n]), shorter)
    left, right = min(same_left, shorter - same_right), min(same_right, shorter - same_left)
    table = log_odds(matrix.frequencies, background_of(0.5))

    def best(text):
        spare = max(len(before), len(after)) - len(text)
        text = "?" * spare + text + "?" * spare
        starts = range(max(0, spare + left - matrix.width + 1), len(text) - max(spare + right, matrix.width - 1))
        words = [word for start in starts if "N" not in (word := text[start : start + matrix.width])]
        scores = ((score(table, own), "?" not in own) for word in words for own in (word, reverse_complement(word)))
        return max(scores, default=(math.nan, False))

    (ref, is_ref_whole), (alt, is_alt_whole) = best(before), best(after)
    return (ref, alt), is_ref_whole if ref > alt or math.isnan(alt) else is_alt_whole


def score(table, word):
    return sum(table[place, "ACGT".index(letter)] for place, letter in enumerate(word) if letter != "?")
