"""The real DNA that controls and null sets are drawn from, made ready once for any number of sets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device
from cismo.engine.dna import Array, Sequences, gather
from cismo.engine.motifs.dataset import Dataset, unmasked_lengths
from cismo.engine.motifs.markov import markov_chain
from cismo.engine.motifs.word_table import word_sums
from cismo.engine.relatives import without_simple_repeats
from cismo.engine.words import count_words

ORDER, HIGH_ORDER = 4, 6  # of the Markov chains
CONTROL_BASES, CONTROL_PER_BASE = 1_000_000, 15  # a control has the greater of these, if the pool allows
STRATUM_BASES, MOST_GC_STRATA = 400_000, 6


class Regions(NamedTuple):
    """A set to search."""

    sequences: Sequences
    composition: Array  # (regions, 3) as from `matching.features`
    prior: Array | None  # by base, from conservation
    in_pool: Array  # the rows of the pool that it holds, which are no control for it


@dataclass(frozen=True)
class Pool:
    regions: Regions
    counts: Array  # of its words
    chain: Array
    dataset: Dataset
    sizes: Array  # (regions,) unmasked bases
    strata: Array  # (regions,) groups of like GC and CpG content
    word_rates: Array  # (views of the dataset, strata, words) counts per unmasked base

    @classmethod
    def of(
        cls,
        device: Device,
        sequences: Sequences,
        composition: Array,
        prior: Array | None,
        counts: Array,
        both_strands: bool,
    ) -> "Pool":
        """`counts` are of the words in the pool, or in all the DNA that it is a part of."""
        chain = markov_chain(counts, ORDER + 1)
        dataset = Dataset.of(without_simple_repeats(sequences), chain, prior)
        strata, sizes = _strata(composition, len(sequences.codes)), unmasked_lengths(dataset.sequences)
        groups = [np.flatnonzero(strata == stratum) for stratum in range(strata.max() + 1)]
        rates = [[_word_rates(device, view, rows, both_strands) for rows in groups] for view in dataset.views()]
        regions = Regions(sequences, composition, prior, np.arange(len(sequences)))
        return cls(regions, counts, chain, dataset, sizes, strata, np.array(rates, np.float32))

    def __len__(self) -> int:
        return len(self.strata)

    def take(self, rows: Array) -> Regions:
        sequences, composition, prior, _ = self.regions
        own_prior = None if prior is None else gather(prior, sequences.offsets[rows], sequences.lengths[rows])
        return Regions(sequences.take(rows), composition[rows], own_prior, rows)

    def chain_without(self, sequences: Sequences) -> Array:
        """A Markov chain of the rest of the pool, which knows its general motifs, such as the GC box."""
        return markov_chain(np.maximum(self.counts - count_words(sequences), 0), HIGH_ORDER + 1)

    def expected_words(self, composition: Array, n_bases: Array, view: int = 0) -> Array:
        """The count of every word in regions of this `composition`, with so many bases each."""
        members = self.strata == np.arange(self.word_rates.shape[1])[:, None]
        content = self.regions.composition[:, 1:]
        centres = members @ content / members.sum(axis=1, keepdims=True)
        nearest = ((composition[:, None, 1:] - centres) ** 2).sum(axis=2).round(6).argmin(axis=1)
        bases = np.bincount(nearest, n_bases, len(centres)).astype(np.float32)
        return np.einsum("s,sw->w", bases, self.word_rates[view])  # not through BLAS, whose sums depend on its threads

    def control_for(self, regions: Regions) -> Array:
        """The rows of other regions that together resemble the set. No chance is involved."""
        others = np.delete(np.arange(len(self)), regions.in_pool)
        weights = matching_weights(
            self.regions.composition[others], regions.composition.mean(axis=0), len(regions.composition)
        )
        n_bases = max(CONTROL_BASES, CONTROL_PER_BASE * len(regions.sequences.codes))
        count = min(n_bases / (weights * self.regions.sequences.lengths[others]).sum(), 1 / (weights**2).sum())
        running = np.minimum(count * weights, 1).cumsum().round(6)
        return others[np.diff(np.floor(running + 0.5), prepend=0) > 0]


def is_ample(size: int, pool_size: int) -> bool:
    """Whether a set of that size is a small part of a pool."""
    return pool_size >= 4 * size + 20


def _word_rates(device: Device, dataset: Dataset, rows: Array, both_strands: bool) -> Array:
    counts = word_sums(device, dataset, rows, np.ones(len(rows)), both_strands)
    return counts / (unmasked_lengths(dataset.sequences.take(rows)).sum() + 1)


def matching_weights(composition: Array, target: Array, size: int) -> Array:
    """The most even weights, summing to 1, under which the regions' mean composition is near `target`.

    They are spread over at least twice `size` regions, or half of all, even if the mean then stays off its target.
    """
    away, stiffness = composition - target, 0.05
    while True:
        slopes = np.zeros(away.shape[1])
        for _ in range(8):  # Newton's method
            weights = _softmax(away @ slopes)
            mean = weights @ away
            curvature = (away.T * weights) @ away - np.outer(mean, mean) + stiffness * np.eye(len(slopes))
            step = np.linalg.solve(curvature, mean + stiffness * slopes)
            slopes -= step / max(1.0, np.abs(step).max())
            if np.abs(step).max() < 1e-3:
                break
        weights = _softmax(away @ slopes.round(4))
        if 1 / (weights**2).sum() >= min(2 * size + 30, len(away) / 2):
            return weights
        stiffness *= 4


def _softmax(logs: Array) -> Array:
    weights = np.exp(np.maximum(logs - logs.max(), -50))
    return weights / weights.sum()


def _strata(composition: Array, n_bases: int) -> Array:
    """Equal groups by GC content, each halved by CpG content. A small pool is one group."""
    n_groups = min(n_bases // STRATUM_BASES, MOST_GC_STRATA, len(composition) // 2)
    strata = np.zeros(len(composition), np.int64)
    for number, rows in enumerate(
        np.array_split(np.argsort(composition[:, 1], kind="stable"), n_groups) if n_groups else ()
    ):
        by_cpg = rows[np.argsort(composition[rows, 2], kind="stable")]
        strata[by_cpg] = 2 * number + (np.arange(len(rows)) >= len(rows) // 2)
    return strata
