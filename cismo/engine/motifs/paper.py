"""Mao & Zheng's choice of motifs among the best oligomers, and their sites."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cismo.engine.dna import Array, Sequences, reverse_complement
from cismo.engine.matrix import Sites, count_letters
from cismo.engine.oligomers.search import Oligomer
from cismo.engine.words import near_matches

REPORTED_RANKS = 10
SITE_THRESHOLD = 85


def select(rankings: Mapping[int, Sequence[Oligomer]], both_strands: bool = True) -> list[Oligomer]:
    """The words in their width's best ten that are redundant both ways, best first."""

    def rivals(width: int, but: str = "") -> list[str]:
        words = [other.word for other in rankings.get(width, ()) if other.word != but]
        if both_strands:
            words += [reverse_complement(word) for word in words]
        return words

    chosen = []
    for width, ranking in rankings.items():
        for oligomer in ranking[:REPORTED_RANKS]:
            word = oligomer.word
            vertical = any(_is_variant(word, other, oligomer.mismatches) for other in rivals(width, but=word))
            contained = any(word in longer for longer in rivals(width + 2))
            contains = any(shorter in word for shorter in rivals(width - 2))
            if vertical and (contained or contains):
                chosen.append(oligomer)
    return sorted(chosen, key=lambda oligomer: (-oligomer.score, oligomer.word))


def _is_variant(word: str, other: str, mismatches: int) -> bool:
    near = sum(a != b for a, b in zip(word, other, strict=True)) <= mismatches
    return near or any(word[shift:] == other[:-shift] or other[shift:] == word[:-shift] for shift in (1, 2))


def locate(sequences: Sequences, oligomer: Oligomer, both_strands: bool = True) -> tuple[Array, Sites]:
    """The letter counts of all the word's matches, and the matches that score well against them."""
    width = len(oligomer.word)
    matches = Sites.at(sequences, *near_matches(sequences, oligomer.word, oligomer.mismatches, both_strands))
    letters = matches.letters(sequences, width)
    counts = count_letters(letters)
    p = counts / len(matches)
    best, worst = np.log(p.max(axis=1)).sum(), np.log(p.min(axis=1) + 0.001).sum()
    scores = 100 * (np.log(p[np.arange(width), letters]).sum(axis=1) - worst) / (best - worst)
    sites = replace(matches, score=scores).take(matches.score == 0 if width == 6 else scores >= SITE_THRESHOLD)
    # Of a site found on both strands, the better strand stands; the plus strand on a tie.
    sites = sites.take(np.lexsort((sites.reverse, -sites.score.round(9), sites.start, sites.sequence)))
    return counts, sites.take((np.diff(sites.start, prepend=-1) != 0) | (np.diff(sites.sequence, prepend=-1) != 0))
