"""The sites of every matrix in every promoter."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cismo.engine.dna import Array, Sequences
from cismo.engine.jit import kernel
from cismo.engine.scan.scanner import Hits

PLUS, MINUS = 1, 2
STRAND_BITS = 2


@dataclass(frozen=True)
class SiteIndex:
    """The sites of matrix `m` in promoter `p` begin at `offsets[m * n_promoters + p]`, in order of position."""

    offsets: Array
    centres: Array  # doubled, to be whole
    marks: Array  # level << STRAND_BITS | strands
    starts: Array  # start << 1 | reverse, of a hit that stands for the site
    widths: Array
    lengths: Array

    @classmethod
    def of(cls, hits: Hits, widths: Array, sequences: Sequences, merge_shifts: bool = True) -> Self:
        """Without `merge_shifts`, hits count as overlapping only if they are the two strands of one word."""
        reaches = widths if merge_shifts else np.ones(len(widths))
        offsets, centres, marks, starts = _merge(
            hits.keys, widths.astype(np.int32), reaches.astype(np.int32), sequences.offsets
        )
        n = offsets[-1]
        return cls(
            offsets, centres[:n].copy(), marks[:n].copy(), starts[:n].copy(), widths.astype(np.int32), sequences.lengths
        )

    @property
    def n_promoters(self) -> int:
        return len(self.lengths)

    def span(self, matrix: int, promoter: int) -> range:
        at = matrix * self.n_promoters + promoter
        return range(self.offsets[at], self.offsets[at + 1])


@kernel
def _merge(keys: Array, widths: Array, reaches: Array, sequence_offsets: Array) -> tuple[Array, Array, Array, Array]:
    """A hit stands if none that overlaps it is better. Overlapping equals become one site midway between them.

    Neither rule looks at the strand or the direction, so a reverse complement has the mirrored sites.
    """
    n_promoters = len(sequence_offsets) - 1
    offsets = np.zeros(len(widths) * n_promoters + 1, np.int64)
    centres, marks = np.empty(len(keys), np.int32), np.empty(len(keys), np.uint16)
    starts = np.empty(len(keys), np.int32)
    n = promoter = 0
    last = -(1 << 20)
    for i in range(len(keys)):
        matrix, place, level = keys[i] >> 48, keys[i] >> 16, keys[i] & 0x7FFF  # places of two matrices are far apart
        width, reach, beaten = widths[matrix], reaches[matrix], False
        for step in (-1, 1):
            j = i + step
            while not beaten and 0 <= j < len(keys) and abs((keys[j] >> 16) - place) < reach:
                beaten = keys[j] & 0x7FFF > level
                j += step
        if beaten:
            continue
        promoter *= last >> 32 == matrix
        while sequence_offsets[promoter + 1] <= place & 0xFFFFFFFF:
            promoter += 1
        start, reverse = (place & 0xFFFFFFFF) - sequence_offsets[promoter], keys[i] >> 15 & 1
        if place - last >= reach:
            marks[n], starts[n] = level << STRAND_BITS, start << 1 | reverse
            offsets[matrix * n_promoters + promoter + 1] += 1
            n += 1
        centres[n - 1] = (starts[n - 1] >> 1) + start + width
        marks[n - 1] |= MINUS if reverse else PLUS
        last = place
    for i in range(1, len(offsets)):
        offsets[i] += offsets[i - 1]
    return offsets, centres, marks, starts
