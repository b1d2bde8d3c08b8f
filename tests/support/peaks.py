"""Peaks with planted sites."""

from cismo.engine.dna import reverse_complement
from tests.support.data import dna

CENTRAL, ANYWHERE = "GGATACAGCT", "CTTGACCAAT"


def with_sites(rng, length, summit):
    """One motif begins within 3 bases of 5 before the summit, and another lies anywhere."""
    text = dna(rng, length)
    for word, at in ((ANYWHERE, rng.randrange(length - 10)), (CENTRAL, summit - 5 + rng.randint(-3, 3))):
        text = text[:at] + word + text[at + 10 :]
    return text


def both_strands(text):
    return f"{text} {reverse_complement(text)}"
