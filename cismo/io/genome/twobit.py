"""UCSC's 2bit format, read in place.

The libraries for it make a Python object of each of a mammal's five million repeats, or search them for every window.
"""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.errors import CismoError

BYTE_ORDERS = {b"\x43\x27\x41\x1a": "<", b"\x1a\x41\x27\x43": ">"}  # by a file's first bytes
_FOUR_LETTERS = np.frombuffer(b"TCAG", np.uint8)[np.arange(256)[:, None] >> [6, 4, 2, 0] & 3].ravel().view(np.uint32)


@dataclass(frozen=True)
class PackedSequence:
    offset: int  # of its bases, four to a byte
    length: int
    unknown: tuple[int, int]  # the offset and the count of its runs of N: their starts in order, then their sizes
    repeats: tuple[int, int]  # likewise
    is_big_endian: bool

    def letters(self, file: Array, start: int, end: int) -> Array:
        packed = file[self.offset + start // 4 : self.offset + (end + 3) // 4]
        letters = _unpacked(packed, np.empty(len(packed), np.uint32)).view(np.uint8)[start % 4 :][: end - start]
        _mark(letters, start, file, *self.unknown, self.is_big_endian, 0, ord("N"))
        _mark(letters, start, file, *self.repeats, self.is_big_endian, 0xFF, 0x20)
        return letters


@kernel
def _unpacked(packed: Array, fours: Array) -> Array:
    for at in range(len(packed)):
        fours[at] = _FOUR_LETTERS[packed[at]]
    return fours


@helper
def _number(file: Array, at: int, is_big_endian: bool) -> int:
    number = 0
    for byte in range(4):
        number = number << 8 | file[at + (byte if is_big_endian else 3 - byte)]
    return number


@kernel
def _mark(letters: Array, start: int, file: Array, at: int, n_runs: int, is_big: bool, kept: int, added: int) -> None:
    """Within the runs, keep some bits of each letter and add others. The letters begin at base `start`."""
    first, beyond = 0, n_runs
    while beyond - first > 1:
        middle = (first + beyond) // 2
        first, beyond = (middle, beyond) if _number(file, at + 4 * middle, is_big) <= start else (first, middle)
    for run in range(first, n_runs):
        low = _number(file, at + 4 * run, is_big) - start
        if low >= len(letters):
            break
        stretch = letters[max(low, 0) : max(low + _number(file, at + 4 * (n_runs + run), is_big), 0)]
        for base in range(len(stretch)):
            stretch[base] = stretch[base] & kept | added


def read_index(path: Path) -> list[tuple[str, PackedSequence]]:
    """The sequences with their names."""
    size = path.stat().st_size
    with path.open("rb") as file:

        def read(code: str) -> int:
            return struct.unpack(order + code, file.read(struct.calcsize(order + code)))[0]

        def runs() -> tuple[int, int]:
            count = read("I")
            return file.seek(8 * count, 1) - 8 * count, count

        def sequence_at(offset: int) -> PackedSequence:
            file.seek(offset)
            length, unknown, repeats, _reserved = read("I"), runs(), runs(), read("I")
            if file.tell() + (length + 3) // 4 > size:
                raise EOFError
            return PackedSequence(file.tell(), length, unknown, repeats, order == ">")

        try:
            order = BYTE_ORDERS[file.read(4)]
            version, n_sequences, _reserved = read("I"), read("I"), read("I")
            # Version 1 has longer offsets, for a file of over 4 GB.
            offsets = [(file.read(read("B")).decode(), read("IQ"[version])) for _ in range(n_sequences)]
            return [(name, sequence_at(offset)) for name, offset in offsets]
        except (LookupError, ValueError, EOFError, struct.error) as error:
            raise CismoError(f"{path} is a truncated or damaged 2bit file; download it again.") from error
