"""Alleles applied as text, and their sites found window by window."""

import math

from cismo.engine.dna import reverse_complement
from cismo.engine.matrix import background_of, log_odds


def edited(text, position, ref, alt):
    assert text[position - 1 :].upper().startswith(ref)
    return text[: position - 1] + alt + text[position - 1 + len(ref) :]


def best_scores(matrix, before, after):
    """Of each text, among the windows that touch what differs, however it is lined up. NaN if there is none."""
    shorter = min(len(before), len(after))
    same_left = next((n for n in range(shorter) if before[n] != after[n]), shorter)
    same_right = next((n for n in range(shorter) if before[-1 - n] != after[-1 - n]), shorter)
    left, right = min(same_left, shorter - same_right), min(same_right, shorter - same_left)
    table = log_odds(matrix.frequencies, background_of(0.5))

    def best(text):
        starts = range(max(0, left - matrix.width + 1), min(len(text) - right, len(text) - matrix.width + 1))
        words = [word for start in starts if "N" not in (word := text[start : start + matrix.width])]
        scores = (score(table, own) for word in words for own in (word, reverse_complement(word)))
        return max(scores, default=math.nan)

    return best(before), best(after)


def score(table, word):
    return sum(table[place, "ACGT".index(letter)] for place, letter in enumerate(word))
