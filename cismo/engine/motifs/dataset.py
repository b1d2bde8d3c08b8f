"""DNA made ready for the search, and the regions of it that each search of a batch reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.composition.features import count_bases
from cismo.engine.device import Device, DeviceArray
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.fixed import ONE, exps, fixed_log, logs
from cismo.engine.jit import kernel
from cismo.engine.oligomers.background import word_weights
from cismo.engine.scan.scanner import words_and_reach
from cismo.engine.words import counts_at, run_length

LENGTH_POWER = 0.7  # a longer promoter is likelier to have a site
ROUGH_BITS = 18  # a rough cost is in quarters of a nat
PADDING = 128  # bases, so that a vector of windows may run past the last


class Dataset(NamedTuple):
    """What the kernels read."""

    offsets: DeviceArray  # (regions + 1,) where each region begins
    words: DeviceArray  # by base: the four letters from there on, the first in the lowest bits
    reach: DeviceArray  # by base: how wide a window from there can be
    costs: DeviceArray  # by base: the sum of -ln(background probability) before it, in fixed point, modulo 2**32
    rough_costs: DeviceArray  # the same, in one byte
    prior: DeviceArray  # by base: the weight of a site there; empty if all are 1

    @classmethod
    def of(cls, parts: Sequence[Sequences], chains: Sequence[Array], priors: Sequence[Array | None]) -> Self:
        """On the host. Each part has its own background."""
        codes, offsets, first = np.concatenate([*(part.codes for part in parts), np.full(PADDING, N, np.uint8)]), [], 0
        costs, rough_costs = np.zeros(len(codes), np.uint32), np.zeros(len(codes), np.uint8)
        for part, chain in zip(parts, chains, strict=True):
            _sum_costs(part.codes, part.offsets, chain, costs[first:], rough_costs[first:])
            offsets.append(part.offsets[:-1] + first)
            first += len(part.codes)
        padded = Sequences(codes, np.concatenate([*offsets, [first]]))
        prior = np.concatenate([np.empty(0, np.float32), *(own for own in priors if own is not None)])
        return cls(padded.offsets, *words_and_reach(padded), costs, rough_costs, prior)

    def on(self, device: Device) -> "Dataset":
        return Dataset(*map(device.put, self))


@dataclass(frozen=True)
class Scope:
    """For each search of a batch, a list of regions."""

    device: Device
    both_strands: bool
    dataset: Dataset  # on the device, as are the next two
    rows: DeviceArray  # of the dataset: those of one search after another
    exposure: DeviceArray  # for each of the rows, the factor on its odds of having sites at all
    bounds: Array  # (searches + 1,) where each search's rows begin
    n_bases: Array  # (searches,)


def exposure_of(sizes: Array, usual: float | None = None) -> Array:
    """From the unmasked bases of each region. It is 1 for the `usual` number, by default their mean."""
    return exps(LENGTH_POWER * logs((sizes + 1e-9) / ((sizes.mean() if usual is None else usual) + 1e-9)))


def prior_within_regions(sequences: Sequences, prior: Array | None) -> Array | None:
    """Float32 weights for each base, scaled to a mean of 1 in each region."""
    if prior is None:
        return None
    means = (count_bases(sequences, prior)[:, 0] + 1e-9) / (count_bases(sequences)[:, 0] + 1e-9)
    return (prior / np.repeat(means, sequences.lengths)).astype(np.float32)


def markov_chain(counts: Array, longest: int) -> Array:
    """P(last letter | the others) for every word, laid out like the counts. Rare contexts lean on shorter ones."""
    chain = np.ones(4 ** (longest + 1) // 3)
    for width in range(1, longest + 1):
        shorter = np.tile(counts_at(chain, width - 1), 4) if width > 1 else 0.25
        weights = (word_weights(counts, width) - 1 + 40 * shorter).reshape(-1, 4)
        counts_at(chain, width)[:] = (weights / weights.sum(axis=1, keepdims=True)).ravel()
    return chain


@kernel
def _sum_costs(codes: Array, offsets: Array, chain: Array, totals: Array, rough_totals: Array) -> None:
    """The sums wrap around, which the difference over a window never notices. A masked base costs nothing."""
    costs, longest, running = np.zeros(len(chain), np.int64), 0, np.int64(totals[0])
    for word in range(1, len(chain)):
        costs[word] = min(-fixed_log(chain[word]), 21 * ONE // 4)  # so that the rough cost of 12 bases fits a byte
    while 4 << 2 * longest < len(chain):
        longest += 1
    for sequence in range(len(offsets) - 1):
        run = word = 0
        for at in range(np.uint64(offsets[sequence]), np.uint64(offsets[sequence + 1])):
            run, word = min(run_length(run, codes[at]), longest), word << 2 | codes[at] & 3
            within = (1 << 2 * run) - 1
            running += costs[np.uint64((within & 0x55555) + (word & within))]
            totals[at + np.uint64(1)], rough_totals[at + np.uint64(1)] = running, running >> ROUGH_BITS
