"""The places where a seed, or a word one letter away from it, occurs."""

from dataclasses import dataclass, fields

import numpy as np

from cismo.engine.dna import LETTER, Array, N, Sequences, encode
from cismo.engine.footprints.marks import CONSERVED, COPY, EXPLAINED, FLANK, level_of
from cismo.engine.jit import kernel
from cismo.engine.words import Shape, near_matches

REACH = 10  # columns on either side of a seed that its matrix may gain
EXACT = -1


def seed_columns(seed: str) -> Array:
    """Those of a window that hold the seed's letters."""
    return REACH + Shape.of(seed).places


def seed_letters(seed: str) -> Array:
    return encode(seed.replace("N", ""))


@dataclass(frozen=True)
class Windows:
    """Each reaches REACH bases past the seed on either side, and is read along the seed's strand."""

    position: Array  # of the seed's leftmost base, among all the bases
    reverse: Array
    letters: Array  # [window, column]; N where masked or outside the region
    mismatch: Array  # the column that differs from the seed, or EXACT
    flags: Array  # COPY and EXPLAINED, if any base of the seed has them
    is_conserved: Array  # in every base of the seed
    chance: Array  # of that

    def __len__(self) -> int:
        return len(self.position)

    def take(self, which: Array) -> "Windows":
        return Windows(*(getattr(self, column.name)[which] for column in fields(self)))


def find_windows(marked: Sequences, seed: str, chance: Array) -> Windows:
    """`chance` is what `fit_chances` gives."""
    shape, (starts, reverse, _) = Shape.of(seed), near_matches(marked, seed, 1)
    letters, flags, word, level = _describe(marked.codes, marked.offsets, starts, reverse, shape.width, shape.places)
    differs = letters[:, seed_columns(seed)] != seed_letters(seed)
    return Windows(
        position=starts,
        reverse=reverse == 1,
        letters=letters,
        mismatch=np.where(differs.any(axis=1), seed_columns(seed)[differs.argmax(axis=1)], EXACT),
        flags=flags & (COPY | EXPLAINED),
        is_conserved=flags & CONSERVED != 0,
        chance=chance[shape.columns][word, level],
    )


@kernel
def _describe(
    codes: Array, offsets: Array, starts: Array, reverse: Array, width: int, columns: Array
) -> tuple[Array, Array, Array, Array]:
    """Each hit's letters, flags, word and level."""
    letters = np.full((len(starts), width + 2 * REACH), N, np.uint8)
    flags, words, levels = (
        np.zeros(len(starts), np.uint8),
        np.zeros(len(starts), np.int32),
        np.zeros(len(starts), np.int8),
    )
    running, region = np.zeros(width + 4 * FLANK + 1, np.int32), 0
    for hit in range(len(starts)):
        start, is_reverse = starts[hit], reverse[hit]
        while offsets[region + 1] <= start:
            region += 1
        first, stop = offsets[region], offsets[region + 1]
        for at in range(max(start - REACH, first), min(start + width + REACH, stop)):
            letter = codes[at] & LETTER
            if letter == N:
                continue
            if is_reverse:
                letters[hit, start + width + REACH - 1 - at] = 3 - letter
            else:
                letters[hit, at - start + REACH] = letter
        in_any, in_all = 0, CONSERVED
        for column in columns:
            in_any, in_all = in_any | codes[start + column], in_all & codes[start + column]
            words[hit] = words[hit] << 2 | codes[start + column] & 3
        flags[hit] = in_any & (COPY | EXPLAINED) | in_all
        left, right = max(start - 2 * FLANK, first), min(start + width + 2 * FLANK, stop)
        for at in range(left, right):
            running[at - left + 1] = running[at - left] + (codes[at] & CONSERVED != 0)
        levels[hit] = level_of(running[: right - left + 1], start - left, width)
    return letters, flags, words, levels
