"""Regions with planted pairs of sites."""

import random

from cismo.engine.dna import reverse_complement
from tests.support.data import dna, matrix_for

A, B, PALINDROME = "GGATACAGC", "CTTGACCA", "TCACGTGA"
LIBRARY = [matrix_for(name, word, 97) for name, word in (("a", A), ("b", B), ("p", PALINDROME))]


def peaks(insert, n_with=25, n=80, length=120, seed=0):
    """`insert(rng)` lies anywhere in the first regions, on either strand."""
    rng, made = random.Random(seed), {}
    for number in range(n):
        text = insert(rng) if number < n_with else ""
        before = rng.randrange(length - len(text))
        text = dna(rng, before) + text + dna(rng, length - len(text) - before)
        made[f"peak{number}"] = reverse_complement(text) if rng.random() < 0.5 else text
    return made


def spaced(left, gap, right):
    return lambda rng: left + dna(rng, gap) + right
