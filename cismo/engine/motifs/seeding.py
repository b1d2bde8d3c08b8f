"""Seeds: the words that a set holds more often than expected."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from cismo.engine.device import Cpu, DeviceArray, Gpu
from cismo.engine.dna import Array, N, Sequences, encode, reverse_complement
from cismo.engine.fixed import exact_log
from cismo.engine.jit import helper, kernel
from cismo.engine.motifs.dataset import Dataset, Scope
from cismo.engine.motifs.matrices import MAX_WIDTH, Matrices
from cismo.engine.portable import with_helpers
from cismo.engine.words import FIRST_COLUMN, N_WORDS, SHAPES, letters_of, mismatches, reverse_complements, run_length

GROUPS = np.array([0, 1, 2, 3, 6, len(SHAPES)])  # of shapes: 6, 7 and 8 letters, a gap of up to 3, and a longer one
RANKED = 40  # words of each group
CLUMP = 16  # a word that was there within so many bases before is not counted again
EXCESS_STEPS = 1024  # to a nat
_LAYOUT = np.column_stack([SHAPES, FIRST_COLUMN[:-1]])


class Words(NamedTuple):
    """The best of each search and group of shapes, best first; shape (searches, groups, RANKED)."""

    columns: Array  # in the table of words
    excess: Array  # ln of the likelihood ratio of its own rate to the expected one, in EXCESS_STEPS; 0 for no word


def count_all_shapes(cpu: Cpu, dataset: Dataset, first: int, stop: int, both_strands: bool) -> Array:
    """The count of each word and dyad in those regions; shape (N_WORDS,)."""
    counts, offsets = np.zeros(N_WORDS, np.int32), dataset.offsets[first : stop + 1]
    add = partial(_add_words, offsets, dataset.words, dataset.reach, both_strands, counts)
    cpu.each(add, [_LAYOUT] if cpu.threads == 1 else _LAYOUT[:, None])
    return counts


@cache
def readings(both_strands: bool) -> Array:
    """How many words count as each: two on both strands, unless it is a palindrome."""
    sizes = [shape.n_letters for shape in SHAPES]
    has_twin = np.concatenate([np.arange(4**size) != reverse_complements(size) for size in sizes])
    return (1 + both_strands * has_twin).astype(np.float32)


def best_words(scope: Scope, rates: DeviceArray, chains: Array, n_bases: Array) -> Words:
    """The scope's searches hold all the rows of its dataset, in order.

    A search expects a word at its rate in so many bases, times its probability in a Markov chain of triplets.
    """
    device, dataset, n = scope.device, scope.dataset, len(n_bases)
    heads, tails = _chances(chains, n_bases)
    if isinstance(device, Gpu):
        source, layout = with_helpers("motifs/seeding.cu", column_of, excess_of), device.put(_LAYOUT)
        counts, keys = device.xp.zeros((n, N_WORDS), np.int32), device.xp.empty((n, len(GROUPS) - 1, RANKED), np.int64)
        grid, dna = (n, len(SHAPES), min(1 + int(np.diff(scope.bounds).max()) // 64, 1024)), dataset[:3]
        device.launch(source, "add_words", grid, device.put(scope.bounds), *dna, scope.both_strands, counts, layout)
        tables = *map(device.put, (heads, tails, GROUPS)), layout
        device.launch(source, "rank_words", (n, len(GROUPS) - 1), counts, rates, *tables, keys)
        keys = device.get(keys)
    else:
        keys = np.zeros((n, len(GROUPS) - 1, RANKED), np.int64)
        for k in range(n):
            counts = count_all_shapes(device, dataset, scope.bounds[k], scope.bounds[k + 1], scope.both_strands)
            _rank_words(counts, rates, heads[k], tails[k], GROUPS, _LAYOUT, keys[k])
    return Words(~keys & 0xFFFFFFFF, keys >> 32)


def _chances(chains: Array, n_bases: Array) -> tuple[Array, Array]:
    """Float32 factors for a word's last three letters, and for the 3 to 5 before them, laid out as counts are.

    The last three go by the two letters before them, and those of a dyad come after all of these.
    """
    n, steps = len(chains), chains[:, 21:85]
    heads = [chains[:, :1], chains[:, 1:5], chains[:, 1:5].repeat(4, axis=1) * chains[:, 5:21]]
    tails = np.ones((n, 16))
    for _ in range(3):
        heads.append((heads[-1].repeat(4, axis=1).reshape(n, -1, 64) * steps[:, None]).reshape(n, -1))
        tails = (tails.repeat(4, axis=1).reshape(n, -1, 64) * steps[:, None]).reshape(n, -1)
    return (np.hstack(heads) * n_bases[:, None]).astype(np.float32), np.hstack([tails, heads[3]]).astype(np.float32)


@helper
def column_of(left_word: int, right_word: int, left: int, right: int, both_strands: bool) -> np.uint16:
    """Within its shape, from the bytes of a dataset at its two parts. Those have the first letter lowest."""
    word = np.uint16(left_word & (1 << 2 * left) - 1 | (right_word & (1 << 2 * right) - 1) << 2 * left)
    own = np.uint16(word >> 8 | word << 8)
    own = np.uint16(own >> 4 & 0x0F0F | (own & 0x0F0F) << 4)
    own = np.uint16(np.uint16(own >> 2 & 0x3333 | (own & 0x3333) << 2) >> (16 - 2 * (left + right) & 15))
    other = np.uint16(word ^ (1 << 2 * (left + right)) - 1)
    return other if both_strands and other < own else own


@helper
def excess_of(seen: int, expected: float) -> int:
    """For a Poisson count."""
    if seen <= expected + 1:
        return np.int64(0)  # type: ignore[return-value]
    usual = np.float64(expected) + 0.02
    return int(min(EXCESS_STEPS * (seen * exact_log(seen / usual) - seen + usual) + 1, 2e9))


@kernel
def _add_words(offsets: Array, words: Array, reach: Array, both_strands: bool, counts: Array, layout: Array) -> None:
    """Shape by shape, so that its columns stay in the cache."""
    columns, last_seen = np.empty(4096, np.uint16), np.empty(4**8, np.int32)
    for shape in range(len(layout)):
        left, gap, right, own = layout[shape, 0] & 7, layout[shape, 1], layout[shape, 2] & 7, counts[layout[shape, 3] :]
        last_seen[: 1 << 2 * (left + right)] = -2 * CLUMP
        region, width = 0, left + gap + right
        for start in range(offsets[0], offsets[-1], len(columns)):
            size = min(len(columns), offsets[-1] - start)
            lefts, rights, fitting = words[start:], words[start + left + gap :], reach[start:]
            for i in range(size):
                columns[i] = column_of(lefts[i], rights[i], left, right, both_strands)
            done = 0
            while done < size:
                stop, clock = min(offsets[region + 1] - start, size), start + CLUMP * region
                for i in range(np.uint64(done), np.uint64(stop)):
                    if fitting[i] >= width:
                        column, now = np.uint64(columns[i]), clock + np.int64(i)
                        own[column] += now - last_seen[column] > CLUMP
                        last_seen[column] = now
                done, region = stop, region + (start + stop == offsets[region + 1])


@kernel
def _rank_words(
    counts: Array, rates: Array, heads: Array, tails: Array, groups: Array, layout: Array, keys: Array
) -> None:
    """A key has the excess in its high half, and the complement of the column in its low one."""
    for group in range(len(keys)):
        best = keys[group]
        for shape in range(groups[group], groups[group + 1]):
            n_heads, first = 1 << 2 * (layout[shape, 0] + layout[shape, 2] - 3), layout[shape, 3]
            for head in range(n_heads):
                seen, rate = counts[first + 64 * head :], rates[first + 64 * head :]
                factor, tail = heads[n_heads // 3 + head], tails[64 * (16 if layout[shape, 1] else head & 15) :]
                # An excess is at most (seen - expected)² / (2 expected), which rules out most words at once.
                bar, is_open = np.float32(1.9 / EXCESS_STEPS * ((best[-1] >> 32) - 1)), False
                for i in range(64):
                    expected = rate[i] * factor * tail[i]
                    over = np.float32(seen[i]) - expected
                    is_open |= (over > np.float32(0.9)) & (over * over >= bar * expected)
                for i in range(64 if is_open else 0):
                    expected = rate[i] * factor * tail[i]
                    if seen[i] > expected + 1 and (seen[i] - expected) * (seen[i] - expected) >= bar * expected:
                        key, place = excess_of(seen[i], expected) << 32 | ~(first + 64 * head + i) & 0xFFFFFFFF, RANKED
                        while place and best[place - 1] < key:
                            place -= 1
                            if place + 1 < RANKED:
                                best[place + 1] = best[place]
                            best[place] = key


def choose_seeds(words: Words, counts: Array) -> tuple[Array, Array]:
    """Of each search and group, so many of the best words, without the shifts and one-letter variants of better ones.

    They come as their searches, and their letters, padded with N.
    """
    is_chosen = np.zeros(words.columns.shape, bool)
    shapes = np.searchsorted(FIRST_COLUMN, words.columns, side="right") - 1
    _choose(words.columns - FIRST_COLUMN[shapes], shapes, words.excess, _LAYOUT, counts, is_chosen)
    left, gap, right, first = _LAYOUT[shapes[is_chosen]].T[..., None]
    from_end = left + gap + right - 1 - np.arange(MAX_WIDTH)
    is_left, is_right = from_end >= gap + right, (from_end >= 0) & (from_end < right)
    letters = words.columns[is_chosen][:, None] - first >> 2 * np.maximum(from_end - gap * is_left, 0) & 3
    return np.nonzero(is_chosen)[0], np.where(is_left | is_right, letters, N).astype(np.uint8)


@kernel
def _are_variants(word: int, other: int, n_letters: int, gap: int) -> bool:
    """Whether they share all but a letter or two at their ends, or, if long, differ in one letter."""
    core = n_letters - 1 - (n_letters > 6)
    for shift in range(0 if gap else n_letters - core + 1):
        for other_shift in range(n_letters - core + 1):
            if (word >> 2 * shift ^ other >> 2 * other_shift) & (1 << 2 * core) - 1 == 0:
                return True
    return n_letters + gap > 6 and mismatches(word, other) <= 1


@kernel
def _choose(words: Array, shapes: Array, excess: Array, layout: Array, counts: Array, is_chosen: Array) -> None:
    for k, group in np.ndindex(counts.shape):
        own, chosen, n = words[k, group], is_chosen[k, group], 0
        for rank in range(RANKED):
            if n == counts[k, group] or excess[k, group, rank] == 0:
                break
            left, gap, right, _ = layout[shapes[k, group, rank]]
            other, is_new = 0, True
            for place in range(left + right):
                other = other << 2 | ~own[rank] >> 2 * place & 3
            for better in range(rank):
                if chosen[better] and shapes[k, group, better] == shapes[k, group, rank]:
                    for word in (own[rank], other):
                        is_new &= not _are_variants(word, own[better], left + right, gap)
            chosen[rank] = is_new
            n += is_new


def unlike(words: Iterable[str]) -> Iterator[str]:
    """The same choice among words of one width, without gaps."""
    chosen: list[int] = []
    for word in words:
        numbers = [int(text.translate(str.maketrans("ACGT", "0123")), 4) for text in (word, reverse_complement(word))]
        if not any(_are_variants(number, better, len(word), 0) for number in numbers for better in chosen):
            chosen.append(numbers[0])
            yield word


def padded_letters(words: Sequence[str]) -> Array:
    return encode("".join(word.ljust(MAX_WIDTH, "N") for word in words)).reshape(-1, MAX_WIDTH)


def seed_matrices(owners: Array, letters: Array) -> Matrices:
    columns = np.vstack([np.where(np.eye(4), 0.85, 0.05), np.full(4, 0.25)])
    return Matrices(columns[letters], MAX_WIDTH - (letters[:, ::-1] != N).argmax(axis=1), owners)


def regions_with(sequences: Sequences, words: Array, n_letters: int, both_strands: bool) -> Array:
    """How many regions hold each of these words, which are numbers."""
    numbers, counts = np.zeros(4**n_letters, np.uint8), np.zeros((2, 1 + len(words)), np.int64)
    numbers[words] = 1 + np.arange(len(words))
    if both_strands:
        numbers[(3 - letters_of(words, n_letters)) @ 4 ** np.arange(n_letters)] = numbers[words]
    _count_regions(sequences.codes, sequences.offsets, n_letters, numbers, counts[0], counts[1])
    return counts[0, 1:]


@kernel
def _count_regions(codes: Array, offsets: Array, n_letters: int, numbers: Array, counts: Array, latest: Array) -> None:
    for region in range(1, len(offsets)):
        run = word = 0
        for code in codes[offsets[region - 1] : offsets[region]]:
            run, word = run_length(run, code), (word << 2 | code & 3) & len(numbers) - 1
            number = numbers[np.uint64(word)]
            if number and run >= n_letters:
                counts[number] += latest[number] != region
                latest[number] = region
