"""DNA that would count more than once: a promoter of two genes, isoforms, paralogues, and repeats."""

import numpy as np

from cismo.engine.device import Cpu
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.earlier_words import PART_BASES, rolled, with_earlier_words
from cismo.engine.jit import helper, kernel
from cismo.engine.randomness import mix
from cismo.engine.simd import count_bits

WORD = 18  # bases; shared DNA is recognised by its words
BRIDGE = 40  # shared words this close belong to one stretch
LEAST_SHARED = 40  # bases of a stretch that must lie in shared words; more than any binding site has
RELATED_SHARE = 0.1  # of its length, that makes a sequence a relative
SKETCH = 32  # words that stand for a sequence
NO_WORD = np.iinfo(np.uint64).max
SEED, LEAST_IDENTICAL = 10, 44  # of 64 bases around a shared word, for diverged copies
NEARLY_EXACT = 62
LONGEST_PERIOD = 4
SHORTEST_REPEAT = 12  # bases, at a period of 1; each longer period needs 2 more


@kernel
def hashed_words(codes: Array, offsets: Array, width: int, step: int) -> tuple[Array, Array]:
    """The hash of a word every `step` bases and at the end of each unmasked stretch, and the sequence of each."""
    hashes, owners, n = np.empty(len(codes), np.uint64), np.empty(len(codes), np.int32), 0
    for sequence in range(len(offsets) - 1):
        run = forward = reverse = 0
        stop = offsets[sequence + 1]
        for at in range(offsets[sequence], stop):
            run, forward, reverse = rolled(run, forward, reverse, codes[at], width)
            if run >= width and (step == 1 or (run - width) % step == 0 or at + 1 == stop or codes[at + 1] & N):
                hashes[n], owners[n] = mix(np.uint64(min(forward, reverse))), sequence
                n += 1
    return hashes[:n], owners[:n]


def sketches(sequences: Sequences) -> Array:
    """uint64 [sequence, SKETCH]: the least hash of its words in each class, so shared DNA gives shared hashes."""
    least = np.full((len(sequences), SKETCH), NO_WORD, np.uint64)
    _sketch(sequences.codes, sequences.offsets, least)
    return least


@kernel
def _sketch(codes: Array, offsets: Array, least: Array) -> None:
    for sequence in range(len(offsets) - 1):
        run = forward = reverse = 0
        for code in codes[offsets[sequence] : offsets[sequence + 1]]:
            run, forward, reverse = rolled(run, forward, reverse, code, WORD)
            if run >= WORD:
                hashed = mix(np.uint64(min(forward, reverse) + 1))
                place = hashed % np.uint64(SKETCH)
                least[sequence, place] = min(least[sequence, place], hashed)


def count_copies(sketches: Array) -> Array:
    """For each sequence, the most sequences, itself included, that each hold any of a quarter of its words.

    That is 2 for the genes of a shared promoter, and the size of a family of recent paralogues.
    """
    is_word = sketches != NO_WORD
    n_holders = np.sort(_count_equals(sketches, 2 << len(sketches).bit_length()) * is_word)
    return np.maximum(n_holders[np.arange(len(sketches)), -is_word.sum(axis=1) // 4], 1).astype(np.int64)


@kernel
def _count_equals(sketches: Array, size: int) -> Array:
    """How often each hash occurs in its column. `size` is that of a hash table, a power of 2."""
    counts = np.empty(sketches.shape, np.int32)
    slots, words, tallies = np.empty(len(sketches), np.int64), np.empty(size, np.uint64), np.empty(size, np.int32)
    for place in range(SKETCH):
        tallies[:] = 0
        for row, word in enumerate(sketches[:, place]):
            slot = np.int64(word // np.uint64(SKETCH)) & size - 1
            while tallies[slot] and words[slot] != word:
                slot = slot + 1 & size - 1
            words[slot], slots[row] = word, slot
            tallies[slot] += 1
        for row, slot in enumerate(slots):
            counts[row, place] = tallies[slot]
    return counts


def copied_stretches(sequences: Sequences, sampling: int = 1, cpu: Cpu | None = None) -> Array:
    """Rows of sequence, an earlier sequence, and the start and stop in `codes` of what the first repeats of it.

    With `sampling`, a power of 2, only one word in so many is looked at and kept.
    """

    def of_part(part: Sequences, start: int, earlier: Array) -> Array:
        return _stretches(sequences.offsets, start, np.flatnonzero(earlier >= 0), earlier)

    return np.concatenate(with_earlier_words(sequences, WORD, of_part, cpu or Cpu(), sampling=sampling))


def families(sequences: Sequences, largest: int) -> Array:
    """A label per sequence, equal for relatives. The closest are joined first, up to `largest` in a family."""
    stretches = copied_stretches(sequences)
    pairs, which = np.unique(stretches[:, :2], axis=0, return_inverse=True)
    shared = np.bincount(which.ravel(), stretches[:, 3] - stretches[:, 2], len(pairs))
    share = shared / sequences.lengths[pairs].min(axis=1, initial=1 << 62)
    labels = np.arange(len(sequences))
    members = {label: [label] for label in range(len(sequences))}
    for pair in np.argsort(-share, kind="stable")[: np.count_nonzero(share >= RELATED_SHARE)]:
        a, b = labels[pairs[pair]].tolist()
        if a != b and (len(members[a]) + len(members[b]) <= largest or share[pair] > 0.8):
            labels[members[a]] = b
            members[b] += members.pop(a)
    return labels


@kernel
def _stretches(offsets: Array, part_start: int, repeated: Array, earlier: Array) -> Array:
    """`repeated` are the bases of the part at which a word ends that has an earlier copy."""
    found, n = np.empty((len(earlier) // LEAST_SHARED, 4), np.int64), 0
    sequence = holder = start = stop = shared = owner = lead = 0
    for index in range(len(repeated) + 1):
        at = part_start + repeated[index] if index < len(repeated) else offsets[-1]
        if shared and (at >= offsets[sequence + 1] or at - stop > BRIDGE + WORD):
            if shared >= LEAST_SHARED:
                if shared < stop - start:  # an inexact copy goes on past its last shared word
                    start, stop = max(start - BRIDGE, offsets[sequence]), min(stop + BRIDGE, offsets[sequence + 1])
                found[n, 0], found[n, 1], found[n, 2], found[n, 3] = sequence, owner, start, stop
                n += 1
            shared = lead = 0
        if index == len(repeated):
            break
        sequence, holder = (
            _sequence_at(offsets, at, sequence),
            _sequence_at(offsets, earlier[repeated[index]] >> 1, holder),
        )
        if holder != sequence:
            if not shared:
                start = at + 1 - WORD
            shared += min(WORD, at + 1 - stop) if shared else WORD
            stop = at + 1
            owner = holder if lead == 0 else owner  # a running majority vote
            lead += 1 if holder == owner else -1
    return found[:n]


@helper
def _sequence_at(offsets: Array, at: int, guess: int) -> int:
    if offsets[guess] <= at < offsets[guess + 1]:
        return guess
    first, n_left = 0, len(offsets)
    while n_left > 1:
        half = n_left >> 1
        first, n_left = first + half * (offsets[np.uint64(first + half)] <= at), n_left - half
    return first


def diverged_copies(sequences: Sequences, cpu: Cpu | None = None) -> Array:
    """Whether each base lies in a later copy of an interspersed repeat, such as an Alu that nobody masked.

    Each window of 64 bases is compared with the last one that had the same word at its centre.
    """
    n_bases = len(sequences.codes)
    bits = np.zeros((2, 2, n_bases // 64 * 8 + 16), np.uint8)  # [strand, the bit of a letter, base]
    for bit in (0, 1):
        letters, n_bytes = sequences.codes & 1 << bit, -(-n_bases // 8)
        bits[0, bit, :n_bytes] = np.packbits(letters, bitorder="little")
        bits[1, bit, ::-1][:n_bytes] = ~np.packbits(letters, bitorder="big")

    def of_part(part: Sequences, start: int, earlier: Array) -> Array:
        identical, covered = np.zeros(len(earlier), np.uint8), np.zeros(len(earlier), np.bool_)
        _count_identical(bits.view(np.uint64), start, earlier, identical)
        _cover_copies(part.offsets, np.flatnonzero(identical >= LEAST_IDENTICAL), identical, covered)
        return covered

    margin = (64 - SEED) // 2
    return np.concatenate(with_earlier_words(sequences, SEED, of_part, cpu or Cpu(), latest=True, margin=margin))


@helper
def _window(bits: Array, strand: int, bit: int, start: int) -> np.uint64:
    index, shift = np.uint64(start >> 6), np.uint64(start & 63)
    low, high = bits[strand, bit, index], bits[strand, bit, np.uint64(start + 63 >> 6)]
    return low >> shift | high << np.uint64(-start & 63)


@kernel
def _count_identical(bits: Array, part_start: int, earlier: Array, identical: Array) -> None:
    for at, place in enumerate(earlier):
        own, other, strand = part_start + at - 63, (place >> 1) - 63, place & 1
        if place >= 0 and own - other >= 64:
            other = 64 * bits.shape[2] - 64 - other if strand else other
            low = _window(bits, 0, 0, own) ^ _window(bits, strand, 0, other)
            identical[at] = 64 - count_bits(low | _window(bits, 0, 1, own) ^ _window(bits, strand, 1, other))


@kernel
def _cover_copies(offsets: Array, ends: Array, identical: Array, covered: Array) -> None:
    """`ends` are those of the windows that match. Windows that overlap make one copy."""
    sequence = first = best = 0
    for last in range(len(ends)):
        while offsets[sequence + 1] <= ends[last]:
            sequence += 1
        begin, end, best = offsets[sequence], offsets[sequence + 1], max(best, int(identical[ends[last]]))
        if last + 1 == len(ends) or ends[last + 1] >= min(ends[last] + 65, end):
            margin = BRIDGE * (best < NEARLY_EXACT)  # a diverged copy goes on past the indel that ends the match
            for at in range(max(ends[first] - 63 - margin, begin), min(ends[last] + 1 + margin, end)):
                covered[np.uint64(at)] = True
            first, best = last + 1, 0


def without_simple_repeats(sequences: Sequences, cpu: Cpu | None = None) -> Sequences:
    masked = Sequences(sequences.codes.copy(), sequences.offsets)
    parts = zip(sequences.split(PART_BASES), masked.split(PART_BASES), strict=True)
    (cpu or Cpu()).each(lambda part: _mask_repeats(part[0].codes, part[0].offsets, part[1].codes), parts)
    return masked


def counted_once(sequences: Sequences, unmasked: Sequences, cpu: Cpu | None = None) -> tuple[Sequences, Array]:
    """Shared stretches count once, and simple repeats not at all. Also, for how many genes each sequence now stands.

    Copies are sought in the `unmasked` sequences, since a mask may leave only scraps of them, too short to recognise.
    """
    codes, n_genes, lengths = without_simple_repeats(sequences, cpu).codes, np.ones(len(sequences)), sequences.lengths
    for _, holder, start, stop in copied_stretches(without_simple_repeats(unmasked, cpu), cpu=cpu).tolist():
        codes[start:stop] = N
        n_genes[holder] += (stop - start) / lengths[holder]
    codes[diverged_copies(sequences, cpu)] = N
    return Sequences(codes, sequences.offsets), n_genes


@kernel
def _mask_repeats(codes: Array, offsets: Array, masked: Array) -> None:
    for sequence in range(len(offsets) - 1):
        end = offsets[sequence + 1]
        for period in range(1, LONGEST_PERIOD + 1):
            start, shortest = offsets[sequence], SHORTEST_REPEAT + 2 * (period - 1)
            while start + shortest <= end:
                stop = start + shortest
                at = stop - 1  # from the far end, so that one mismatch rules out most starts
                while at - period >= start and codes[np.uint64(at)] == codes[np.uint64(at - period)]:
                    at -= 1
                if at - period < start:
                    while stop < end and codes[stop] == codes[stop - period]:
                        stop += 1
                    masked[start:stop], at = N, stop
                start = at - period + 1
