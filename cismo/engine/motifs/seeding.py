"""Seeds: the words that a set holds more often than expected."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, Gpu
from cismo.engine.dna import Array, reverse_complement
from cismo.engine.jit import kernel
from cismo.engine.motifs.dataset import Dataset
from cismo.engine.words import (
    FIRST_COLUMN,
    N_WORDS,
    SHAPES,
    Shape,
    counted_as,
    counts_at,
    reverse_complements,
    spelling,
)

# Words of 6, 7 and 8 letters, dyads with a gap of up to 3, and those with a longer one.
GROUP_EDGES = FIRST_COLUMN[[0, 1, 2, 3, 6, -1]]
RANKED = 40  # words of each group
LEAST_EXPECTED = 0.02
CLUMP = 16  # a word that was there within so many bases before is not counted again
_LAYOUT = np.column_stack([SHAPES, FIRST_COLUMN[:-1]]).astype(np.int32)


class Word(NamedTuple):
    text: str  # with N in its gap
    excess: float  # ln of the likelihood ratio of its own rate to the expected one, for a Poisson count
    column: int  # in the table of words


def best_words(observed: Array, expected: Array) -> list[list[Word]]:
    """For each group of words, those most in excess, best first. Both arguments have a count for every word."""
    (columns,) = np.nonzero(observed >= 2)
    columns = columns[observed[columns] > expected[columns] + 1]
    seen, usual = observed[columns], expected[columns].astype(float) + LEAST_EXPECTED
    excess = (seen * np.log(seen / usual) - seen + usual).round(6)
    rankings = []
    for start, stop in pairwise(np.searchsorted(columns, GROUP_EDGES)):
        own = excess[start:stop]
        least = np.partition(own, -RANKED)[-RANKED] if len(own) > RANKED else -np.inf
        best = start + np.flatnonzero(own >= least)
        best = best[np.argsort(-excess[best], kind="stable")[:RANKED]]
        rankings.append(list(map(Word, spelling(columns[best]), excess[best].tolist(), columns[best].tolist())))
    return rankings


def choose_seeds(rankings: Sequence[Sequence[Word]], counts: Sequence[int]) -> list[str]:
    """So many of the best words of each group."""
    chosen = (
        islice(unlike(word.text for word in ranking), count) for ranking, count in zip(rankings, counts, strict=True)
    )
    return [seed for seeds in chosen for seed in seeds]


def unlike(words: Iterable[str]) -> Iterator[str]:
    """Without the shifts and one-letter variants of better words."""
    pieces: set[str] = set()
    for word in words:
        own = set()
        if "N" not in word:
            core = len(word) - 1 - (len(word) > 6)
            own |= {word[at : at + core] for at in range(len(word) - core + 1)}
        if len(word) > 6:
            own |= {f"{word[:at]}.{word[at + 1 :]}" for at, letter in enumerate(word) if letter != "N"}
        if not own & pieces:
            yield word
            pieces |= own | set(map(reverse_complement, own))


def expected_by_chain(chain: Array, n_bases: int, both_strands: bool) -> Array:
    """The count of every word in so many bases, under a Markov chain's first three orders."""
    chances = {2: (counts_at(chain, 2).reshape(4, 4) * counts_at(chain, 1)[:, None]).ravel().astype(np.float32)}
    steps = counts_at(chain, 3).astype(np.float32)
    for width in range(3, 9):
        chances[width] = (chances[width - 1].repeat(4).reshape(-1, 64) * steps).ravel()
    two_parts = np.outer(chances[3] * n_bases, chances[3]).ravel()
    expected = np.concatenate([two_parts if shape.gap else n_bases * chances[shape.n_letters] for shape in SHAPES])
    return expected * _n_readings() if both_strands else expected


@cache
def _n_readings() -> Array:
    """How many words count as each: two, or one for a palindrome."""
    sizes = [shape.n_letters for shape in SHAPES]
    return np.concatenate([1 + (np.arange(4**size) != reverse_complements(size)) for size in sizes], dtype=np.float32)


@cache
def _as_read(both_strands: bool) -> Array:
    """`counted_as` for each shape in turn, by the letters as a dataset has them, with the first one lowest."""
    tables = [counted_as(shape.n_letters, both_strands).reshape((4,) * shape.n_letters) for shape in SHAPES]
    return np.concatenate([table.T.ravel() for table in tables])


def count_all_shapes(device: Device, dataset: Dataset, both_strands: bool) -> Array:
    """The count of each word and dyad; shape (N_WORDS,)."""
    offsets, words, reach, _, _ = dataset.arrays
    inputs, counts = (offsets, words, reach, _LAYOUT, _as_read(both_strands)), device.xp.zeros(N_WORDS, np.int64)
    if isinstance(device, Gpu):
        device.launch("motifs/seeding.cu", "add_words", (len(dataset), len(SHAPES)), *map(device.put, inputs), counts)
    else:
        _add_words(*inputs, np.full(N_WORDS, -2 * CLUMP, np.int32), counts)
    return device.get(counts)


def regions_with(dataset: Dataset, shape: Shape, columns: Sequence[int], both_strands: bool) -> list[int]:
    """How many regions hold each of these words, which are of one shape without a gap."""
    offsets, words, reach, _, _ = dataset.arrays
    size = 4**shape.n_letters
    numbers = np.zeros(size, np.uint8)
    numbers[np.array(columns, int) - shape.columns.start] = 1 + np.arange(len(columns))
    found = numbers[_as_read(both_strands)[shape.columns]].take(
        (words[:-4] | words[4:].astype(np.uint16) << 8) & size - 1
    )
    (starts,) = np.nonzero((found > 0) & (reach[:-4] >= shape.n_letters))
    pairs = np.unique(np.searchsorted(offsets, starts, side="right") << 8 | found[starts])
    return np.bincount(pairs & 255, minlength=1 + len(columns))[1:].tolist()


@kernel
def _add_words(
    offsets: Array, words: Array, reach: Array, layout: Array, counted: Array, last_seen: Array, counts: Array
) -> None:
    """Shape by shape, so that its columns stay in the cache."""
    for shape in range(len(layout)):
        left, right, first = layout[shape, 0], layout[shape, 2], np.uint64(layout[shape, 3])
        apart, width = np.uint64(left + layout[shape, 1]), left + layout[shape, 1] + right
        left_bits, right_bits, clock = (1 << 2 * left) - 1, (1 << 2 * right) - 1, 0
        for number in range(len(offsets) - 1):
            for at in range(np.uint64(offsets[number]), np.uint64(offsets[number + 1])):
                clock += 1
                if reach[at] >= width:
                    word = words[at] & left_bits | (words[at + apart] & right_bits) << 2 * left
                    column = first + counted[first + np.uint64(word)]
                    counts[column] += clock - last_seen[column] > CLUMP
                    last_seen[column] = clock
            clock += CLUMP
