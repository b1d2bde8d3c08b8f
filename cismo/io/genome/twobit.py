"""UCSC's 2bit format, read in place.

The libraries for it make a Python object of each of a mammal's five million repeats, or search them for every window.
"""

import struct
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError

BYTE_ORDERS = {b"\x43\x27\x41\x1a": "<", b"\x1a\x41\x27\x43": ">"}  # by a file's first bytes
_FOUR_LETTERS = np.frombuffer(b"TCAG", np.uint8)[np.arange(256)[:, None] >> [6, 4, 2, 0] & 3].ravel().view(np.uint32)


@dataclass(frozen=True)
class Runs:
    """Where the file lists the runs of N or of lower case in a sequence: their starts in order, then their sizes."""

    offset: int
    count: int
    dtype: str

    def within(self, file: Array, start: int, end: int) -> Array:
        """1 for each base from `start` to `end` that is in a run, else 0."""
        starts, sizes = file[self.offset : self.offset + 8 * self.count].view(self.dtype).reshape(2, -1)
        near = slice(max(0, bisect_right(starts, start) - 1), bisect_right(starts, end))
        edges = np.empty(2 * len(starts[near]) + 2, np.int64)
        edges[0], edges[1:-1:2], edges[2:-1:2], edges[-1] = start, starts[near], starts[near] + sizes[near], end
        lengths = np.diff(np.maximum.accumulate(np.minimum(edges, end)))
        return np.repeat(np.arange(len(lengths)).astype(np.uint8) & 1, lengths)


@dataclass(frozen=True)
class PackedSequence:
    offset: int  # of its bases, four to a byte
    length: int
    unknown: Runs
    repeats: Runs

    def letters(self, file: Array, start: int, end: int) -> Array:
        packed = file[self.offset + start // 4 : self.offset + (end + 3) // 4]
        letters = _FOUR_LETTERS.take(packed).view(np.uint8)[start % 4 :][: end - start]
        if self.unknown.count:
            letters[self.unknown.within(file, start, end).view(bool)] = ord("N")
        letters |= self.repeats.within(file, start, end) * np.uint8(0x20)
        return letters


def read_index(path: Path) -> list[tuple[str, PackedSequence]]:
    """The sequences with their names."""
    size = path.stat().st_size
    with path.open("rb") as file:

        def read(code: str) -> int:
            return struct.unpack(order + code, file.read(struct.calcsize(order + code)))[0]

        def runs() -> Runs:
            count = read("I")
            return Runs(file.seek(8 * count, 1) - 8 * count, count, f"{order}u4")

        def sequence_at(offset: int) -> PackedSequence:
            file.seek(offset)
            length, unknown, repeats, _reserved = read("I"), runs(), runs(), read("I")
            if file.tell() + (length + 3) // 4 > size:
                raise EOFError
            return PackedSequence(file.tell(), length, unknown, repeats)

        try:
            order = BYTE_ORDERS[file.read(4)]
            version, n_sequences, _reserved = read("I"), read("I"), read("I")
            # Version 1 has longer offsets, for a file of over 4 GB.
            offsets = [(file.read(read("B")).decode(), read("IQ"[version])) for _ in range(n_sequences)]
            return [(name, sequence_at(offset)) for name, offset in offsets]
        except (LookupError, ValueError, EOFError, struct.error) as error:
            raise CismoError(f"{path} is a truncated or damaged 2bit file; download it again.") from error
