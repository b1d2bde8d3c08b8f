"""Sequences made ready for motif discovery: each base with its background probability and its prior weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cismo.engine.composition.features import count_bases, features
from cismo.engine.conservation import WINDOW
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.fixed import fixed_log
from cismo.engine.jit import kernel
from cismo.engine.oligomers.background import word_weights
from cismo.engine.scan.scanner import WIDEST, words_and_reach
from cismo.engine.words import counts_at, run_length

LENGTH_POWER = 0.7  # a longer promoter is likelier to have a site


class DatasetArrays(NamedTuple):
    """What the kernels read. The arrays by base are padded, so that a window may run past the last base."""

    offsets: Array  # (sequences + 1,) where each sequence begins
    words: Array  # by base: the four letters from there on, the first in the lowest bits
    reach: Array  # by base: how wide a window from there can be
    background_cost: Array  # by base: the sum of -ln(background probability) before it, in fixed point, modulo 2**32
    prior: Array  # by base: the weight of a site there, averaging 1 over each sequence; empty if all are 1


@dataclass(frozen=True)
class Dataset:
    sequences: Sequences
    arrays: DatasetArrays
    exposure: Array  # (sequences,) the factor on each one's odds of having sites at all

    @classmethod
    def of(cls, sequences: Sequences, chain: Array, prior: Array | None = None) -> "Dataset":
        """`prior` has a float32 weight for each base."""
        sizes, weights = count_bases(sequences)[:, 0], np.empty(0, np.float32)
        if prior is not None:
            means = (count_bases(sequences, prior)[:, 0] + 1e-9) / (sizes + 1e-9)
            weights = np.append(prior / np.repeat(means, sequences.lengths), np.ones(WIDEST)).astype(np.float32)
        return cls(sequences, _arrays(sequences, chain, weights), exposure_of(sizes))

    def __len__(self) -> int:
        return len(self.exposure)

    @cached_property
    def sizes(self) -> Array:
        """The unmasked bases of each sequence."""
        return self._counts[:, 0]

    @cached_property
    def features(self) -> Array:
        return features(self._counts)

    @cached_property
    def _counts(self) -> Array:
        return count_bases(self.sequences)

    def with_sequences(self, sequences: Sequences, chain: Array) -> "Dataset":
        """The same regions with other letters, as when sites have been erased."""
        return Dataset(sequences, _arrays(sequences, chain, self.arrays.prior), self.exposure)

    def masked(self, sequences: Sequences) -> "Dataset":
        """With more bases masked, and the same background for the others."""
        words, reach = words_and_reach(sequences)
        return Dataset(sequences, self.arrays._replace(words=words, reach=reach), self.exposure)

    def views(self) -> list["Dataset"]:
        """Where seeds are sought: in all of it, and with an alignment also in the windows of above-average prior."""
        if not len(self.arrays.prior):
            return [self]
        codes, offsets = self.sequences.codes, self.sequences.offsets
        is_near = np.convolve(self.arrays.prior > 1, np.ones(WINDOW, bool), "same")[: len(codes)]
        return [self, self.masked(Sequences(np.where(is_near, codes, np.uint8(N)), offsets))]


def _arrays(sequences: Sequences, chain: Array, prior: Array) -> DatasetArrays:
    return DatasetArrays(sequences.offsets, *words_and_reach(sequences), background_cost(sequences, chain), prior)


def exposure_of(sizes: Array) -> Array:
    return ((sizes + 1e-9) / (sizes.mean() + 1e-9)) ** LENGTH_POWER


def markov_chain(counts: Array, longest: int) -> Array:
    """P(last letter | the others) for every word, laid out like the counts. Rare contexts lean on shorter ones."""
    chain = np.ones(4 ** (longest + 1) // 3)
    for width in range(1, longest + 1):
        shorter = np.tile(counts_at(chain, width - 1), 4) if width > 1 else 0.25
        weights = (word_weights(counts, width) - 1 + 40 * shorter).reshape(-1, 4)
        counts_at(chain, width)[:] = (weights / weights.sum(axis=1, keepdims=True)).ravel()
    return chain


def background_cost(sequences: Sequences, chain: Array) -> Array:
    """The running sum of -ln(each base's background probability); shape (bases + padding,).

    It is in fixed point and wraps around at 2**32, which the difference over a window never notices. A masked base
    costs nothing.
    """
    total, longest = np.zeros(len(sequences.codes) + WIDEST, np.uint32), ((3 * len(chain)).bit_length() - 1) // 2
    _sum_costs(sequences.codes, sequences.offsets, chain, longest, np.empty(len(chain), np.int64), total)
    return total


@kernel
def _sum_costs(codes: Array, offsets: Array, chain: Array, longest: int, costs: Array, total: Array) -> None:
    """`costs` is room for those of the chain's words."""
    for word in range(len(chain)):
        costs[word] = -fixed_log(chain[word])
    running = 0
    for sequence in range(len(offsets) - 1):
        run = word = 0
        for at in range(np.uint64(offsets[sequence]), np.uint64(offsets[sequence + 1])):
            run, word = min(run_length(run, codes[at]), longest), word << 2 | codes[at] & 3
            within = (1 << 2 * run) - 1
            running += costs[np.uint64((within & 0x55555) + (word & within))] if run else 0
            total[at + np.uint64(1)] = running
