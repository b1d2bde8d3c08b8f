"""Alleles as edits of sequences that may lie on either strand."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cismo.engine.dna import BREAK, LETTER, Array, N, Sequences
from cismo.engine.jit import kernel

# How an allele fits a sequence. Of several sequences, the highest speaks for the allele.
OUTSIDE, UNKNOWN_DNA, FITS, MISMATCH = range(4)


@dataclass(frozen=True)
class Edits:
    """Each by itself puts its letters in place of the bases from `start` to `stop` of its sequence."""

    sequence: Array
    start: Array
    stop: Array
    letters: Sequences

    @classmethod
    def none(cls, n_sequences: int) -> Self:
        """One for each sequence, which leaves it as it is."""
        zeros = np.zeros(n_sequences + 1, np.int64)
        return cls(np.arange(n_sequences), zeros[1:], zeros[1:], Sequences(np.empty(0, np.uint8), zeros))

    def __len__(self) -> int:
        return len(self.start)

    @property
    def growth(self) -> Array:
        return self.letters.lengths - (self.stop - self.start)

    def take(self, which: Array) -> "Edits":
        letters = cut(self.letters.codes, self.letters.offsets[which], self.letters.offsets[which + 1])
        return Edits(self.sequence[which], self.start[which], self.stop[which], letters)

    def reach(self, offsets: Array, flank: int | None = None) -> tuple[Array, Array, Array, Array]:
        """Where each edit's left flank, its bases and its right flank begin, and where that ends, in all sequences."""
        first, last = offsets[self.sequence], offsets[self.sequence + 1]
        start, stop = first + self.start, first + self.stop
        if flank is not None:
            first, last = np.maximum(first, start - flank), np.minimum(last, stop + flank)
        return first, start, stop, last

    def applied(self, track: Sequences, new: Array, flank: int | None = None) -> Sequences:
        """For each edit, its sequence of any values by base, with those that are `new` for its letters."""
        first, start, stop, last = self.reach(track.offsets, flank)
        return Sequences(*_splice(track.codes, first, start, stop, last, new, self.letters.offsets))

    def applied_to_masked(self, dna: Sequences) -> Sequences:
        """What is put into masked DNA is masked."""
        inherited = np.bitwise_and(*self._neighbours(dna))
        return self.applied(dna, np.where(inherited & N, np.uint8(N), self.letters.codes) | inherited & BREAK)

    def applied_to_measures(self, track: Sequences, flank: int | None = None) -> Sequences:
        """Of what belongs to a place whatever its letter is, such as conservation."""
        return self.applied(track, np.minimum(*self._neighbours(track)), flank)

    def _neighbours(self, track: Sequences) -> tuple[Array, Array]:
        """For each new letter, the values on either side of an insertion, or twice that of the base it replaces."""
        first, start, stop, last = (np.repeat(own, self.letters.lengths) for own in self.reach(track.offsets))
        step = np.arange(len(start)) - np.repeat(self.letters.offsets[:-1], self.letters.lengths)
        left = np.minimum(start + step, stop - 1)
        return track.codes[np.maximum(left, first)], track.codes[np.minimum(left + (start == stop), last - 1)]

    def moved(self, places: Array) -> Array:
        """Where the base at each edit's place lies afterwards."""
        return np.where(places >= self.stop, places + self.growth, np.minimum(places, self.stop + self.growth))


def cut(values: Array, starts: Array, stops: Array) -> Sequences:
    return Sequences(*_splice(values, starts, stops, stops, stops, values[:0], np.zeros(len(starts) + 1, np.int64)))


def fit_alleles(
    dna: Sequences, sequence: Array, is_reverse: Array, places: Array, refs: Sequences, alts: Sequences
) -> tuple[Array, Edits]:
    """How each allele fits its sequence, and its edit, without the letters that it shares with the reference.

    Alleles are on the plus strand, and their `places` count from the base of the sequence that is first there.
    Only the part of an allele that lies in the sequence counts.
    """
    bounds = dna.offsets[sequence], dna.offsets[sequence + 1]
    fits, starts, stops, firsts, lasts = _fit(
        dna.codes, *bounds, is_reverse, places, refs.codes, refs.offsets, alts.codes, alts.offsets
    )
    n_letters, lengths = len(alts.codes), dna.lengths[sequence]
    both_strands = np.concatenate([alts.codes, alts.codes[::-1] ^ np.uint8(3)])
    letters = cut(both_strands, *np.where(is_reverse, [2 * n_letters - lasts, 2 * n_letters - firsts], [firsts, lasts]))
    starts, stops = np.where(is_reverse, [lengths - stops, lengths - starts], [starts, stops])
    return fits, Edits(sequence, starts, stops, letters)


@kernel
def _fit(
    dna: Array,
    firsts: Array,
    lasts: Array,
    is_reverse: Array,
    places: Array,
    refs: Array,
    ref_offsets: Array,
    alts: Array,
    alt_offsets: Array,
) -> Array:
    """Rows: the fit; the start and stop of the edit on the plus strand; those of its letters in `alts`."""
    found = np.zeros((5, len(places)), np.int64)
    for i in range(len(places)):
        ref, alt = refs[ref_offsets[i] : ref_offsets[i + 1]], alts[alt_offsets[i] : alt_offsets[i + 1]]
        same, ref_end, alt_end, length = 0, len(ref), len(alt), lasts[i] - firsts[i]
        while same < min(ref_end, alt_end) and ref[same] == alt[same]:
            same += 1
        while same < min(ref_end, alt_end) and ref[ref_end - 1] == alt[alt_end - 1]:
            ref_end, alt_end = ref_end - 1, alt_end - 1
        start, stop = places[i] + same, places[i] + ref_end
        if (0 <= start <= length) if start == stop else (start < length and stop > 0):
            found[0, i], found[1, i], found[2, i] = FITS, max(start, 0), min(stop, length)
            found[3, i] = alt_offsets[i] + min(same + max(-start, 0), alt_end)
            found[4, i] = alt_offsets[i] + (alt_end if stop <= length else min(same + length - start, alt_end))
        for at in range(max(places[i], 0), min(places[i] + len(ref), length)):
            letter = (dna[lasts[i] - 1 - at] ^ 3 if is_reverse[i] else dna[firsts[i] + at]) & LETTER
            if letter & N:
                found[0, i] = min(found[0, i], UNKNOWN_DNA)
            elif letter != ref[at - places[i]]:
                found[0, i] = MISMATCH
                break
    return found


@kernel
def _splice(
    values: Array, firsts: Array, starts: Array, stops: Array, lasts: Array, new: Array, new_offsets: Array
) -> tuple[Array, Array]:
    offsets = np.zeros(len(firsts) + 1, np.int64)
    for i in range(len(firsts)):
        offsets[i + 1] = offsets[i] + starts[i] - firsts[i] + new_offsets[i + 1] - new_offsets[i] + lasts[i] - stops[i]
    spliced = np.empty(offsets[-1], values.dtype)
    for i in range(len(firsts)):
        at, middle = offsets[i], new[new_offsets[i] : new_offsets[i + 1]]
        for piece in (values[firsts[i] : starts[i]], middle, values[stops[i] : lasts[i]]):
            target = spliced[at:]
            for step in range(len(piece)):
                target[step] = piece[step]
            at += len(piece)
    return spliced, offsets
