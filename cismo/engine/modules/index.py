"""The sites of every matrix in every promoter, on a device."""

from typing import NamedTuple, Self

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array, Sequences
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.portable import launch, threads
from cismo.engine.scan.scanner import MATRIX_SHIFT, POSITION_SHIFT, REVERSE_SHIFT, Scanner

STRAND_BITS = 2  # one for the plus strand and one for the minus, as in ALONG and AGAINST


class SiteIndex(NamedTuple):
    spans: DeviceArray  # (matrices, promoters, 2): where its sites begin and end, in order of position
    centres: DeviceArray  # doubled, to be whole
    marks: DeviceArray  # level << STRAND_BITS | strands
    starts: DeviceArray  # start << 1 | reverse, of a hit that stands for the site
    widths: DeviceArray
    lengths: DeviceArray

    @classmethod
    def of(cls, scanner: Scanner, sequences: Sequences, merge_shifts: bool = True) -> Self:
        """Without `merge_shifts`, hits count as overlapping only if they are the two strands of one word."""
        device, keys = scanner.device, scanner.keys_on_device(sequences)
        spans = device.xp.empty((len(scanner.widths), len(sequences), 2), np.int32)
        columns = (device.xp.empty(len(keys), kind) for kind in (np.int32, np.uint16, np.int32))
        index = cls(spans, *columns, device.put(scanner.widths), device.put(sequences.lengths.astype(np.int32)))  # type: ignore[call-arg]
        n_pieces = len(sequences) if isinstance(device, Gpu) else 1
        launch(
            device, _merge, len(spans) * n_pieces, keys, device.put(sequences.offsets), merge_shifts, n_pieces, index
        )
        return index

    def of_promoters(self, device: Device, promoters: Array) -> Self:
        """It shares the sites."""
        chosen = device.put(promoters)
        return self._replace(spans=self.spans.take(chosen, axis=1), lengths=self.lengths[chosen])


@helper
def first_reaching(ordered: Array, low: int, high: int, value: int) -> int:
    """The first place from `low` that holds at least the value, or else `high`."""
    while low < high:
        middle = low + high >> 1
        low, high = middle + 1 if ordered[middle] < value else low, high if ordered[middle] < value else middle
    return low


@helper
def level_of(mark: int) -> int:
    return np.int32(mark) >> STRAND_BITS  # type: ignore[return-value]


@helper
def faces(term: Array, a: int, b: int, leftward: bool) -> bool:
    """Whether the sites with these marks, as first and second member, have a pair's orientations."""
    if leftward:
        a, b = (a & 1) << 1 | a >> 1 & 1, (b & 1) << 1 | b >> 1 & 1
    return (a & term[enc.FACING] != 0) & (b & term[enc.SECOND_FACING] != 0)


@helper
def least_step(term: Array, widths: Array) -> int:
    """The least distance between a pair's doubled centres."""
    return max(max(2 * term[enc.NEAREST], 1), widths[term[enc.FIRST]] + widths[term[enc.SECOND]] - 2 * enc.OVERLAP)


@helper
def _is_beaten(keys: Array, at: int, step: int, reach: int) -> bool:
    """By a hit on one side. The places of two matrices are far apart."""
    other, level_mask = at + step, (1 << REVERSE_SHIFT) - 1
    while 0 <= other < len(keys) and abs((keys[other] >> POSITION_SHIFT) - (keys[at] >> POSITION_SHIFT)) < reach:
        if keys[other] & level_mask > keys[at] & level_mask:
            return True
        other += step
    return False


@kernel
def _merge(keys: Array, offsets: Array, merge_shifts: bool, n_pieces: int, index: SiteIndex) -> None:
    """A hit stands if none that overlaps it is better. Overlapping equals become one site midway between them.

    Neither rule looks at the strand or the direction, so a reverse complement has the mirrored sites. A thread takes
    a matrix in a piece of the promoters, and its sites begin where its hits do.
    """
    spans, centres, marks, starts, size = index.spans, index.centres, index.marks, index.starts, len(offsets) - 1
    for thread in threads(len(spans) * n_pieces):
        matrix, first = thread // n_pieces, thread % n_pieces * (size // n_pieces)
        base, width = np.int64(matrix) << MATRIX_SHIFT - POSITION_SHIFT, index.widths[matrix]
        at = first_reaching(keys, 0, len(keys), base + offsets[first] << POSITION_SHIFT)
        n, reach = at, width if merge_shifts else 1
        for promoter in range(first, first + size // n_pieces):
            origin, end, last = base + offsets[promoter], base + offsets[promoter + 1] << POSITION_SHIFT, -reach
            spans[matrix, promoter, 0] = n
            while at < len(keys) and keys[at] < end:
                if not (_is_beaten(keys, at, -1, reach) or _is_beaten(keys, at, 1, reach)):
                    start, reverse = np.int32((keys[at] >> POSITION_SHIFT) - origin), keys[at] >> REVERSE_SHIFT & 1
                    if start - last >= reach:
                        marks[n], starts[n] = (keys[at] & (1 << REVERSE_SHIFT) - 1) << STRAND_BITS, start << 1 | reverse
                        n += 1
                    centres[n - 1] = (starts[n - 1] >> 1) + start + width
                    marks[n - 1] |= 1 << reverse
                    last = start
                at += 1
            spans[matrix, promoter, 1] = n
