import numpy as np
import pytest

from cismo.engine.dna import Sequences
from cismo.engine.words import count_words, counts_at
from tests.naive import oligomers as naive
from tests.support.data import awkward_sequences


@pytest.mark.parametrize("width", range(1, 9))
def test_word_counts(width):
    texts = awkward_sequences(1)
    words = [naive.number(word) for text in texts for word in naive.windows(text, width, both_strands=False)]
    assert np.array_equal(counts_at(count_words(Sequences.of(texts)), width), np.bincount(words, minlength=4**width))
