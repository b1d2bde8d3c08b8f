"""Millions of lines of tab-separated words and numbers, some four times as quickly as Arrow writes them.

Each line has a slot that the longest would fit. The slots are filled a column at a time, and then closed up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import BinaryIO, NamedTuple

import numpy as np

from cismo.engine import simd
from cismo.engine.dna import Array
from cismo.engine.jit import kernel
from cismo.io.tsv import DECIMALS, in_quotes

BYTES_AT_ONCE = 1 << 19  # of slots, so that they stay in the processor's cache
_SPARE = 64  # bytes are copied a whole vector at a time
_LONGEST_NUMBER = 18  # a sign, 15 digits, a point and a tab
_TAB, _NEWLINE, _MINUS, _POINT = b"\t\n-."
# For 0 to 999: its three digits, and how many of them a fraction that ends with it needs.
_TRIPLES = b"".join(b"%03d%c" % (n, len((b"%03d" % n).rstrip(b"0"))) for n in range(1000))


class _Letters(NamedTuple):
    joined: Array
    offsets: Array
    longest: int


@dataclass(frozen=True)
class Words:
    """Made ready once, however many lines have them."""

    words: Sequence[str]

    @cached_property
    def plain(self) -> _Letters:
        return _letters_of([word.encode() for word in self.words])

    @cached_property
    def quoted(self) -> _Letters:
        return _letters_of([in_quotes(word).encode() for word in self.words])

    @cached_property
    def as_array(self) -> Array:
        return np.array(self.words, object)


class Chosen(NamedTuple):
    """A column of words."""

    words: Words
    numbers: Array


Column = Chosen | Array  # an array has numbers, or bytes of one length


def values_of(column: Column) -> Array:
    """As they would be read from the lines."""
    if isinstance(column, Chosen):
        return column.words.as_array[column.numbers]
    if column.dtype.kind == "S":
        return column.astype(str).astype(object)
    if column.dtype.kind == "f":
        return column.astype(float).round(DECIMALS[column.dtype.name])
    return column.astype(np.int64)


def write_lines(file: BinaryIO, columns: Sequence[Column], quoted: bool = False) -> None:
    """If `quoted`, all text is."""
    prepared = [_prepared(column, quoted) for column in columns]
    slot = sum(own.longest + 1 if isinstance(own, _Letters) else _LONGEST_NUMBER for own, _ in prepared) + _SPARE
    n_lines, step = len(prepared[0][1]), max(1, BYTES_AT_ONCE // slot)
    triples = _with_spare(_TRIPLES)
    slots, text = np.empty((2, min(step, n_lines) * slot), np.uint8)
    for at in range(0, n_lines, step):
        lines = np.arange(min(step, n_lines - at))
        starts, ends = lines * slot, lines * slot
        for own, cells in prepared:
            if isinstance(own, _Letters):
                _put_words(own.joined, own.offsets[:-1], own.offsets[1:], cells[at : at + step], _TAB, slots, ends)
            else:
                _put_numbers(cells[at : at + step].astype(float), own, triples, slots, ends)
        places = np.append(0, (ends - starts).cumsum())
        _put_words(slots, starts, ends - 1, lines, _NEWLINE, text, places[:-1].copy())
        file.write(text[: places[-1]].data)


def _prepared(column: Column, quoted: bool) -> tuple[_Letters | int, Array]:
    """Letters and which of them each line has, or a number of decimals and each line's number."""
    if isinstance(column, Chosen):
        return column.words.quoted if quoted else column.words.plain, np.ascontiguousarray(column.numbers, np.int64)
    if column.dtype.kind == "S":
        texts = np.strings.add(np.strings.add(b'"', column), b'"') if quoted else column
        offsets = np.arange(len(texts) + 1) * texts.itemsize
        return _Letters(_with_spare(texts.tobytes()), offsets, texts.itemsize), np.arange(len(texts))
    decimals = DECIMALS[column.dtype.name] if column.dtype.kind == "f" else 0
    if np.abs(column).max(initial=0) < (1e9 if decimals else 1e15):
        return decimals, column
    words = [np.format_float_positional(value, decimals, trim="-").encode() for value in column.tolist()]  # NaN too
    return _letters_of(words), np.arange(len(words))


def _letters_of(words: Sequence[bytes]) -> _Letters:
    lengths = [0, *map(len, words)]
    return _Letters(_with_spare(b"".join(words)), np.array(list(accumulate(lengths))), max(lengths))


def _with_spare(joined: bytes) -> Array:
    return np.frombuffer(bytearray().join([joined, bytes(_SPARE)]), np.uint8)


@kernel
def _put_words(letters: Array, starts: Array, stops: Array, words: Array, after: int, text: Array, ends: Array) -> None:
    """Add each line's word, and `after`, to `text` at that line's end."""
    for line in range(len(words)):
        start, end = starts[np.uint64(words[line])], ends[line]
        length, done = stops[np.uint64(words[line])] - start, 0
        while done < length:
            simd.store(text, end + done, simd.load(letters, start + done))
            done += _SPARE
        text[np.uint64(end + length)], ends[line] = after, end + length + 1


@kernel
def _put_numbers(numbers: Array, decimals: int, triples: Array, text: Array, ends: Array) -> None:
    """Likewise, three digits at a time, with at most six decimals and no zeros at their end."""
    scale, to_millionths = (1e6, 1) if decimals == 6 else (1e4, 100)
    for line in range(len(numbers)):
        whole, fraction, end = np.int64(abs(numbers[line])), np.int64(0), ends[line]
        if decimals:
            millionths = np.uint64(np.rint(abs(numbers[line]) * scale) * to_millionths)
            whole, fraction = np.int64(millionths // np.uint64(10**6)), np.int64(millionths % np.uint64(10**6))
        text[np.uint64(end)] = _MINUS
        end += numbers[line] < 0
        power = 1
        while power * 1000 <= whole:
            power *= 1000
        triple = whole // power if power > 1 else whole
        n_zeros = (triple < 10) + (triple < 100)
        simd.store(text, end, simd.load(triples, 4 * triple + n_zeros))
        end += 3 - n_zeros
        while power > 1:
            power //= 1000
            simd.store(text, end, simd.load(triples, 4 * (whole // power % 1000)))
            end += 3
        if decimals:
            high, low = 4 * (fraction // 1000), 4 * (fraction % 1000)
            text[np.uint64(end)] = _POINT
            simd.store(text, end + 1, simd.load(triples, high))
            simd.store(text, end + 4, simd.load(triples, low))
            end += 4 + triples[np.uint64(low + 3)] if low else triples[np.uint64(high + 3)] + (high > 0)
        text[np.uint64(end)], ends[line] = _TAB, end + 1
