"""The conservation masks of Mao & Zheng (2006), and what they need to know of an alignment."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from cismo.engine.device import Cpu, Device, DeviceArray, Gpu
from cismo.engine.dna import BREAK, LETTER, REPEAT, Array, N, Sequences, encode
from cismo.engine.jit import kernel
from cismo.errors import CismoError
from cismo.options.values import LONGEST_GAP, parse_mask

GAP, UNALIGNED = b"-."


@dataclass(frozen=True)
class Tracks:
    """Regions end to end, with one value per reference base."""

    bases: Array  # letter codes, plus REPEAT
    votes: Array  # other species with the same base
    gaps: Array  # reference gap columns just before the base, up to LONGEST_GAP
    offsets: Array


def is_base(letters: Array) -> Array:
    return letters > UNALIGNED


def summarise(reference: Array, others: Iterable[Array]) -> Tracks:
    """Tracks of one alignment, given as ASCII: the reference in lower case in repeats, the others in upper case."""
    columns = is_base(reference)
    letters = reference[columns]
    bases = encode(letters) | (letters >= ord("a")) * np.uint8(REPEAT)
    if not (others := list(others)):
        return Tracks(bases, np.zeros(len(bases), np.uint16), np.zeros_like(bases), np.array([0, len(bases)]))
    upper = reference & np.uint8(0xDF)  # turns gaps into bytes that no row holds
    votes = np.zeros(len(reference), np.uint16)
    occupied = np.zeros(len(reference), bool)
    for row in others:
        votes += row == upper
        occupied |= is_base(row)
    # A column that only left-out species filled is no gap.
    inserted = np.cumsum(occupied & ~columns, dtype=np.int32)[columns]
    gaps = np.minimum(np.diff(inserted, prepend=0), LONGEST_GAP).astype(np.uint8)
    votes = votes[columns] * (bases & LETTER != N)
    return Tracks(bases, votes, gaps, np.array([0, len(bases)]))


@dataclass(frozen=True)
class Mask:
    kind: str
    votes: int = 0
    size: int = 11
    threshold: int = 7

    @classmethod
    def parse(cls, text: str, n_species: int) -> Self:
        """Read a mask for an alignment with `n_species` beside the reference. Of `auto`, this is what it leaves out."""
        kind, species, window = parse_mask("repeats" if text == "auto" else text)
        if not species:
            return cls(kind)
        votes = math.ceil(Fraction(species[:-1]) * n_species / 100) if species.endswith("%") else int(species)
        if n_species == 0:
            raise CismoError(f"The mask {text} needs aligned species and the input has none: use none or repeats.")
        if not 1 <= votes <= n_species:
            raise CismoError(
                f"The mask {text} needs {votes} species beside the reference, and the input has {n_species}: "
                f"choose T from 1 to {n_species}."
            )
        return cls(kind, votes, *window or ())

    def __str__(self) -> str:
        if not self.votes:
            return self.kind
        window = "" if self == Mask(self.kind, self.votes) else f":{self.size}:{self.threshold}"
        return f"{self.kind}:{self.votes}{window}"

    def apply(self, tracks: Tracks) -> Sequences:
        return Sequences(self.codes_on(Cpu(), tracks), tracks.offsets)

    def codes_on(self, device: Device, tracks: Tracks) -> DeviceArray:
        bases = device.put(tracks.bases)
        if self.kind == "none":
            return bases & LETTER
        if self.kind == "repeats":
            return device.xp.minimum(bases, N)
        reach, codes = self.size // 2 if self.kind == "window" else 0, device.xp.empty_like(bases)
        arrays = bases, *map(device.put, (tracks.votes, tracks.gaps, tracks.offsets))
        arguments: tuple[Any, ...] = *arrays, self.votes, reach, self.threshold, codes
        if isinstance(device, Gpu):
            device.launch("masking.cu", "keep_conserved", (len(tracks.offsets) - 1,), *arguments)
        else:
            _keep_conserved(*arguments)
        return codes


def paper_masks(n_species: int) -> list[Mask]:
    """The range of the paper's Figure 1."""
    return [Mask("repeats")] + [Mask(kind, votes + 1) for kind in ("strict", "window") for votes in range(n_species)]


@kernel
def _keep_conserved(
    bases: Array, votes: Array, gaps: Array, offsets: Array, needed: int, reach: int, threshold: int, codes: Array
) -> None:
    for region in range(len(offsets) - 1):
        start, stop = offsets[region], offsets[region + 1]
        # running[c] sums the scores of the columns before c. A gap longer than the reach acts like one that long.
        running = np.zeros((stop - start + 2) * (reach + 1) if reach else 0, np.int32)
        columns = np.empty(stop - start if reach else 0, np.int64)
        if reach:
            column = reach
            for at in range(start, stop):
                column += min(gaps[at], reach) if at > start else 0
                columns[at - start] = column
                column += 1
                running[column] = (bases[at] < N) & (votes[at] >= needed)
            for c in range(1, column + reach + 1):
                running[c] += running[c - 1]
        for at in range(start, stop):
            kept = votes[at] >= needed
            if reach:
                column = columns[at - start]
                kept |= running[column + reach + 1] - running[column - reach] > threshold
            letter = bases[at] if kept & (bases[at] & (N | REPEAT) == 0) else N
            codes[at] = letter | BREAK * ((gaps[at] > 0) & (at > start))
