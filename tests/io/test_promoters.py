import random

import numpy as np

import cismo
from cismo.engine.masking import Mask
from cismo.io.promoters import Promoters
from tests.support.data import dna


def test_batches_of_shuffles_are_shuffled_and_differ():
    source = cismo.load({"a": dna(random.Random(0), 300)})
    plain = Promoters(source, np.arange(1), Mask("none"))
    texts = [text for batch in plain.shuffled(4, seed=1).batches(300) for text in batch.load().texts()]
    assert len({*texts, *plain.load().texts()}) == 5 and len({"".join(sorted(text)) for text in texts}) == 1
