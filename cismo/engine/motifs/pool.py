"""The real DNA that controls and null sets are drawn from, made ready once for any number of sets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cismo.engine.composition.controls import matching_weights
from cismo.engine.composition.features import count_bases, features
from cismo.engine.device import Cpu, Device, DeviceArray
from cismo.engine.dna import Array, Sequences, gather
from cismo.engine.motifs.dataset import Dataset, markov_chain, prior_within_regions
from cismo.engine.motifs.seeding import count_all_shapes
from cismo.engine.relatives import without_simple_repeats

CHAIN_WIDTH = 5  # letters in a word of the Markov chain
CONTROL_BASES, CONTROL_PER_BASE = 1_000_000, 15  # a control has the greater of these, if the pool allows


class Regions(NamedTuple):
    """A set to search."""

    sequences: Sequences
    unmasked: Sequences
    prior: Array | None  # by base, from conservation
    in_pool: Array  # the rows of the pool that it holds, which are no control for it


class PoolArrays(NamedTuple):
    """What stays on a device."""

    dataset: Dataset
    word_rates: DeviceArray  # counts per unmasked base

    def on(self, device: Device) -> "PoolArrays":
        return PoolArrays(self.dataset.on(device), device.put(self.word_rates))


def mean_features(sequences: Sequences) -> Array:
    """Of the DNA that a search sees, which may be far less than the regions hold."""
    counts = count_bases(without_simple_repeats(sequences))
    return features(counts[counts[:, 0] >= min(1, counts[:, 0].max())]).mean(axis=0)


@dataclass(frozen=True)
class Pool:
    regions: Regions
    chain: Array
    sizes: Array  # the unmasked bases of each region
    features: Array
    arrays: PoolArrays

    @classmethod
    def of(cls, cpu: Cpu, regions: Regions, counts: Array, both_strands: bool) -> "Pool":
        """`counts` are of the words in the pool, or in all the DNA that it is a part of."""
        chain, sequences = markov_chain(counts, CHAIN_WIDTH), without_simple_repeats(regions.sequences, cpu)
        dataset = Dataset.of([sequences], [chain], [prior_within_regions(sequences, regions.prior)])
        bases = count_bases(sequences)
        rates = count_all_shapes(cpu, dataset, 0, len(sequences), both_strands) / (bases[:, 0].sum() + 1)
        return cls(regions, chain, bases[:, 0].copy(), features(bases), PoolArrays(dataset, rates.astype(np.float32)))

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, rows: Array) -> Regions:
        sequences, unmasked, prior, _ = self.regions
        own_prior = None if prior is None else gather(prior, sequences.offsets[rows], sequences.lengths[rows])
        return Regions(sequences.take(rows), unmasked.take(rows), own_prior, rows)

    def weights_for(self, target: Array, size: int, left_out: Array) -> Array:
        """For each region, so that a sample of `size` has about the `target` for its mean features."""
        weights, sizes = np.zeros(len(self)), self.sizes.copy()
        sizes[left_out] = -1
        is_taken = sizes >= min(1, sizes.max())
        weights[is_taken] = matching_weights(self.features.compress(is_taken, axis=0), target, size)
        return weights

    def control_for(self, regions: Regions) -> Array:
        """The rows of other regions that together resemble the set. No chance is involved."""
        weights = self.weights_for(mean_features(regions.sequences), len(regions.sequences), regions.in_pool)
        n_bases = max(CONTROL_BASES, CONTROL_PER_BASE * len(regions.sequences.codes))
        count = min(n_bases / (weights * self.regions.sequences.lengths).sum(), 1 / (weights * weights).sum())
        running = np.minimum(count * weights, 1).cumsum()
        return np.flatnonzero(np.diff(np.floor(running + 0.5), prepend=0) > 0)


def is_ample(size: int, pool_size: int) -> bool:
    """Whether a set of that size is a small part of a pool."""
    return pool_size >= 4 * size + 20
