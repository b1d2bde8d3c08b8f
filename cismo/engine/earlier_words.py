"""Where each word has occurred before, in any amount of DNA and on all cores.

One hash table of all words would miss the processor's cache at every base, and serve one thread. So each part of the
DNA sorts its words into buckets, each bucket is matched with a small table, and each part then reads its answers.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from cismo.engine.device import Cpu
from cismo.engine.dna import Array, N, Sequences, offsets_of
from cismo.engine.jit import helper, kernel
from cismo.engine.simd import count_bits

Value = TypeVar("Value")
PART_BASES = 1 << 16
PLACE_BITS = 27  # an entry is a word of up to 18 letters, and below it a place within its part


def with_earlier_words(
    sequences: Sequences,
    width: int,
    use: Callable[[Sequences, int, Array], Value],
    cpu: Cpu,
    *,
    latest: bool = False,
    margin: int = 0,
    sampling: int = 1,
) -> list[Value]:
    """What `use` makes of each part, its start in `codes`, and the place of the first, or `latest`, earlier copy of the
    word that ends at each of its bases.

    A place is twice the word's end in `codes`, plus 1 if the copy is on the other strand; it is negative if there is no
    copy. A word counts only with `margin` unmasked bases on both sides, and is then placed where they end. With
    `sampling`, a power of 2, one word in so many counts. Each word that counts takes 8 bytes.
    """
    parts = sequences.split(max(PART_BASES, len(sequences.codes) >> 10))
    starts = offsets_of(len(part.codes) for part in parts)
    n_buckets = 1 << (2 * len(sequences.codes) // sampling // PART_BASES).bit_length()
    entries, edges = np.empty(starts[-1], np.int64), np.empty((len(parts), n_buckets + 1), np.int64)
    values: dict[int, Value] = {}

    def sort(number: int) -> None:
        part = parts[number]
        _sort_words(part.codes, part.offsets, width, margin, sampling, starts[number], entries, edges[number])

    def match(bucket: int) -> None:
        n_words = int((edges[:, bucket + 1] - edges[:, bucket]).sum())
        _match_bucket(entries, edges, starts, bucket, latest, np.full(1 << (4 * n_words - 1).bit_length(), -1))

    def read(number: int) -> None:
        earlier = np.full(len(parts[number].codes), -1)
        _note_by_base(entries[edges[number, 0] : edges[number, -1]], earlier)
        values[number] = use(parts[number], starts[number], earlier)

    cpu.each(sort, range(len(parts)))
    cpu.each(match, range(n_buckets))
    cpu.each(read, range(len(parts)))
    return [values[number] for number in range(len(parts))]


@helper
def rolled(run: int, forward: int, reverse: int, code: int, width: int) -> tuple[int, int, int]:
    """One base on: the unmasked bases in a row, and the word that ends here as read on each strand."""
    within = ~(-4 << 2 * width - 2)
    forward, reverse = forward << 2 | code & 3, reverse >> 2 & ~(-1 << 2 * width - 2) | (~code & 3) << 2 * width - 2
    return (run + 1) * (code & N == 0), forward & within, reverse


@kernel
def _sort_words(
    codes: Array, offsets: Array, width: int, margin: int, sampling: int, start: int, entries: Array, edges: Array
) -> None:
    """Fill `entries` from `start` on, by bucket and then by place, and `edges` with where each bucket begins."""
    n_buckets, n = len(edges) - 1, 0
    unsorted = np.empty(len(codes), np.int64) if n_buckets > 1 else entries[start:]
    for sequence in range(len(offsets) - 1):
        run = forward = reverse = 0
        for at in range(offsets[sequence], offsets[sequence + 1]):
            _, forward, reverse = rolled(0, forward, reverse, codes[np.uint64(max(at - margin, 0))], width)
            run = 0 if codes[np.uint64(at)] & N else run + 1
            # An odd factor scrambles the words, and keeps them apart.
            key = min(forward, reverse) * 0x9E3779B97 & (1 << 63 - PLACE_BITS) - 1
            unsorted[np.uint64(n)] = key << PLACE_BITS | at << 1 | (reverse < forward)
            n += (run >= width + 2 * margin) & (key >> 16 & sampling - 1 == 0)
    edges[0], edges[n_buckets] = start, start + n
    if n_buckets > 1:
        shift = 63 - count_bits(n_buckets - 1)
        for bucket in range(n_buckets):
            edges[bucket + 1] = 0
        for index in range(n):
            edges[np.uint64((unsorted[index] >> shift) + 1)] += 1
        for bucket in range(n_buckets):  # each bucket's start, which moves to its end as it fills
            edges[bucket + 1], start = start, start + edges[bucket + 1]
        for index in range(n):
            following = np.uint64((unsorted[index] >> shift) + 1)
            entries[np.uint64(edges[following])] = unsorted[index]
            edges[following] += 1


@kernel
def _match_bucket(entries: Array, edges: Array, starts: Array, bucket: int, latest: bool, table: Array) -> None:
    """Replace each entry's word by the place of its earlier copy. `table` has a power of 2 of empty slots."""
    slot_bits = count_bits(len(table) - 1)
    # The bits that all words of a bucket share are dropped, which makes room for a place in all of the DNA.
    bucket_bits = count_bits(edges.shape[1] - 2)
    of_place = (1 << PLACE_BITS + bucket_bits) - 1
    for part in range(len(edges)):
        own = entries[edges[part, bucket] : edges[part, bucket + 1]]
        for index, entry in enumerate(own):
            word, within = entry << bucket_bits & ~of_place & (1 << 63) - 1, entry & (1 << PLACE_BITS) - 1
            slot = word >> 63 - slot_bits
            while (table[np.uint64(slot)] >= 0) & (table[np.uint64(slot)] & ~of_place != word):
                slot = slot + 1 & len(table) - 1
            held = table[np.uint64(slot)]
            own[index] = (held >> 63 | held & of_place ^ within & 1) << PLACE_BITS | within
            table[np.uint64(slot)] = word | 2 * starts[part] + within if (held < 0) | latest else held


@kernel
def _note_by_base(entries: Array, earlier: Array) -> None:
    for entry in entries:
        earlier[np.uint64((entry & (1 << PLACE_BITS) - 1) >> 1)] = entry >> PLACE_BITS
