"""Inputs of the motif search that are small enough to work out on paper."""

import math
import random
from dataclasses import replace

import numpy as np

from cismo.engine.dna import Sequences
from cismo.engine.fixed import ONE
from cismo.engine.motifs.dataset import Dataset, markov_chain
from cismo.engine.words import count_words
from tests.support.data import dna

WORD = "GATTAC"
EXACT = np.where(np.eye(4), 0.97, 0.01)[["ACGT".index(letter) for letter in WORD]]


def uniform(texts):
    """A dataset in whose background every base has a probability of a quarter."""
    dataset = Dataset.of(Sequences.of(texts), np.full(21, 0.25))
    cost = np.rint(np.arange(len(dataset.arrays.background_cost)) * math.log(4) * ONE).astype(np.int64)
    return replace(dataset, arrays=dataset.arrays._replace(background_cost=cost.astype(np.uint32)))


CHAIN = markov_chain(count_words(Sequences.of([dna(random.Random(0), 5000, "AACGTT")])), 3)
