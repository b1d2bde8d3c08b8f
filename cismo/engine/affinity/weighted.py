"""DNA on a device as the table of affinities reads it: without simple repeats, and with a weight for each base."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cismo.engine.affinity.odds import CODE_OF_EVEN_ODDS, fixed_bits
from cismo.engine.conservation import WINDOW, weight_by_sum
from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import LETTER, Array, N, Sequences
from cismo.engine.jit import kernel
from cismo.engine.relatives import NO_WORD, SKETCH, sketches, without_simple_repeats

# Sites are commonest about this far before a gene's start, within a factor of two either way.
USUAL_DISTANCE, LOG_SPREAD, ELSEWHERE = 200, 0.7, 0.25
_CUDA = "affinity/weighted.cu"


@dataclass(frozen=True)
class WeightedDna:
    device: Device
    codes: DeviceArray
    offsets: DeviceArray
    log_weights: DeviceArray  # in `fixed_bits`, of a site that is centred on each base

    @classmethod
    def of(
        cls, device: Device, codes: DeviceArray, offsets: Array, starts: Array | None, identity: Array | None
    ) -> Self:
        """To weigh by position, `starts` has the base of each region at which its gene starts.

        To weigh by conservation, `identity` has that of each base.
        """
        lengths, bounds, log_weights = np.diff(offsets), device.put(offsets), device.xp.empty(len(codes), np.int16)
        by_position, firsts = np.zeros(lengths.max(initial=0), np.int16), np.zeros(len(lengths), np.int64)
        if starts is not None:
            by_position, firsts = _by_position(lengths, starts)
        identity = np.empty(0, np.uint8) if identity is None else identity
        tables = map(device.put, (by_position, firsts, fixed_bits(np.log2(weight_by_sum())), identity))
        arguments: tuple[Any, ...] = bounds, *tables, int(len(identity) > 0), log_weights
        if not isinstance(device, Gpu):
            _weigh(*arguments)
            return cls(device, without_simple_repeats(Sequences(codes, offsets)).codes, bounds, log_weights)
        masked = device.xp.empty_like(codes)
        device.launch(_CUDA, "weigh", (len(lengths),), *arguments)
        device.launch(_CUDA, "mask_repeats", (len(lengths),), codes, bounds, masked)
        return cls(device, masked, bounds, log_weights)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def on_host(self) -> Sequences:
        return Sequences(self.device.get(self.codes), self.device.get(self.offsets))

    def with_codes(self, codes: Array) -> Self:
        return replace(self, codes=self.device.put(codes))

    def count_bases(self) -> tuple[Array, Array]:
        """Each region's unmasked bases; and the counts for its `features`, in which each base has its weight."""
        counts = self.device.xp.zeros((len(self), 4))
        arguments = self.codes, self.offsets, self.log_weights, counts
        if isinstance(self.device, Gpu):
            self.device.launch(_CUDA, "count_weighted", (len(self),), *arguments)
        else:
            _count_weighted(*arguments)
        counts = self.device.get(counts)
        return counts[:, 0], counts[:, 1:]

    def sketches(self) -> Array:
        if not isinstance(self.device, Gpu):
            return sketches(self.on_host())
        least = self.device.xp.full((len(self), SKETCH), NO_WORD, np.uint64)
        self.device.launch(_CUDA, "sketch", (len(self),), self.codes, self.offsets, least)
        return self.device.get(least)


def _by_position(lengths: Array, starts: Array) -> tuple[Array, Array]:
    """The log weights from the farthest base before a gene's start on, and where each region begins among them."""
    farthest = starts.max(initial=0)
    before = np.arange(farthest, (starts - lengths).min(initial=0), -1)
    bump = np.exp(-0.5 * (np.log(np.maximum(before, 1) / USUAL_DISTANCE) / LOG_SPREAD) ** 2)
    return fixed_bits(np.log2(ELSEWHERE + bump)), (farthest - starts).astype(np.int64)


@kernel
def _weigh(
    offsets: Array,
    by_position: Array,
    firsts: Array,
    by_sum: Array,
    identity: Array,
    has_identity: int,
    log_weights: Array,
) -> None:
    for region, first in enumerate(firsts):
        start, stop = offsets[region], offsets[region + 1]
        for at in range(stop - start):
            log_weights[np.uint64(start + at)] = by_position[np.uint64(first + at)]
        for at in range(start, stop if has_identity else start):
            left, total = max(min(at - WINDOW // 2, stop - WINDOW), start), 0
            for other in range(left, min(left + WINDOW, stop)):
                total += identity[np.uint64(other)]
            log_weights[at] += by_sum[total]


@kernel
def _count_weighted(codes: Array, offsets: Array, log_weights: Array, counts: Array) -> None:
    """A weight has 8 bits, and they all lie within a few powers of two, so the sums are exact in any order."""
    for region in range(len(counts)):
        n_plain = n_bases = n_gc = n_cpg = 0
        previous = N
        for at in range(np.uint64(offsets[region]), np.uint64(offsets[region + 1])):
            letter, code = codes[at] & LETTER, log_weights[at] + CODE_OF_EVEN_ODDS
            weight = (128 | code & 127) << (code >> 7) - 111  # `to_odds`, times 2**23
            n_plain += letter < N
            n_bases += weight * (letter < N)
            n_gc += weight * ((letter == 1) | (letter == 2))
            n_cpg += weight * ((previous == 1) & (letter == 2))
            previous = letter
        counts[region] = float(n_plain), n_bases / 2**23, n_gc / 2**23, n_cpg / 2**23
