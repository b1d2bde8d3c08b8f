"""Pieces of hand-written files, in which | stands for a tab."""

import random

from tests.support.data import dna

ONE, TWO = (dna(random.Random(seed), 100) for seed in (1, 2))


def tabs(text):
    return text.replace("|", "\t")


def block(*sources, letters=ONE):
    """A source that ends in ! has N throughout. Each sequence has one base more than is aligned."""
    rows = (f"s {name.rstrip('!')} 0 100 + 101 {'N' * 100 if name[-1] == '!' else letters}\n" for name in sources)
    return f"a\n{''.join(rows)}\n"


GENES = {"annotation": "chr1|30|50|a|0|+\nchr2|30|50|b|0|+\n", "upstream": 20}
LETTERS = "A:|7|0|0\nC:|1|5|0\nG:|1|5|0\nT:|1|0|10\n"
