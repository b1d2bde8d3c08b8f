"""Inputs of the motif search that are small enough to work out on paper."""

import random

import numpy as np

from cismo.engine.device import Cpu
from cismo.engine.dna import Sequences
from cismo.engine.motifs.contrasts import SearchSettings, contrast_of
from cismo.engine.motifs.dataset import exposure_of, markov_chain
from cismo.engine.motifs.matrices import MAX_WIDTH, Matrices
from cismo.engine.motifs.pool import Pool, Regions
from cismo.engine.motifs.searches import Search
from cismo.engine.words import count_words
from tests.support.data import dna

WORD = "GATTAC"
EXACT = np.where(np.eye(4), 0.97, 0.01)[["ACGT".index(letter) for letter in WORD]]
UNIFORM = np.full(85, 0.25)  # a chain in which every base has a probability of a quarter
BACKGROUND = dna(random.Random(0), 5000, "AACGTT")
CHAIN = markov_chain(count_words(Sequences.of([BACKGROUND])), 3)


def search_of(texts, chain=UNIFORM, **others):
    sizes = np.array([len(text) - text.count("N") for text in texts])
    return Search(Sequences.of(texts), None, exposure_of(sizes), chain, **others)


def batch_of(searches, device=None, both_strands=True, pool=None):
    device = device or Cpu()
    return contrast_of(device, SearchSettings(both_strands), searches, pool and pool.arrays.on(device))


def pool_of(texts, both_strands=True, prior=None):
    sequences = Sequences.of(texts)
    regions = Regions(sequences, sequences, prior, np.arange(len(texts)))
    return Pool.of(Cpu(), regions, count_words(sequences), both_strands)


def matrices_of(frequencies, owners=None):
    padded = [np.pad(own, ((0, MAX_WIDTH - len(own)), (0, 0)), constant_values=0.25) for own in frequencies]
    return Matrices(np.array(padded), np.array(list(map(len, frequencies))), np.array(owners or [0] * len(padded)))
