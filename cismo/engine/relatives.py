"""DNA that would count more than once: a promoter of two genes, isoforms, paralogues, and repeats."""

import numpy as np

from cismo.engine.dna import Array, N, Sequences
from cismo.engine.jit import helper, kernel
from cismo.engine.randomness import mix
from cismo.engine.words import mismatches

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


@helper
def _rolled(run: int, forward: int, reverse: int, code: int, width: int) -> tuple[int, int, int]:
    """One base on: the unmasked bases in a row, and the word that ends here as read on each strand."""
    within = ~(-4 << 2 * width - 2)
    forward, reverse = forward << 2 | code & 3, reverse >> 2 & ~(-1 << 2 * width - 2) | (~code & 3) << 2 * width - 2
    return (run + 1) * (code & N == 0), forward & within, reverse


@kernel
def hashed_words(codes: Array, offsets: Array, width: int, step: int) -> tuple[Array, Array]:
    """The hash of a word every `step` bases and at the end of each unmasked stretch, and the sequence of each."""
    hashes, owners, n = np.empty(len(codes), np.uint64), np.empty(len(codes), np.int32), 0
    for sequence in range(len(offsets) - 1):
        run = forward = reverse = 0
        stop = offsets[sequence + 1]
        for at in range(offsets[sequence], stop):
            run, forward, reverse = _rolled(run, forward, reverse, codes[at], width)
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
            run, forward, reverse = _rolled(run, forward, reverse, code, WORD)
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


def copied_stretches(sequences: Sequences, sampling: int = 1) -> Array:
    """Rows of sequence, an earlier sequence, and the start and stop in `codes` of what the first repeats of it.

    It takes up to 24 bytes a base. With `sampling`, a power of 2, only one word in so many is looked at and kept.
    """
    n_bases = len(sequences.codes)
    seen = np.zeros(1024 << (n_bases * 3 // 2048 // sampling).bit_length(), np.int64)
    found = np.empty((n_bases // LEAST_SHARED, 4), np.int64)
    return found[: _stretches(sequences.codes, sequences.offsets, sampling, seen, found)].copy()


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
def _stretches(codes: Array, offsets: Array, sampling: int, seen: Array, found: Array) -> int:
    """The number of rows of `found`. `seen` is a hash table of word << 24 | 1 + the first sequence that holds it."""
    size, n = len(seen), 0
    for sequence in range(len(offsets) - 1):
        run = forward = reverse = start = stop = shared = owner = lead = 0
        for at in range(offsets[sequence], offsets[sequence + 1] + 1):
            at_end = at == offsets[sequence + 1]
            if shared and (at_end or at - stop > BRIDGE + WORD):
                if shared >= LEAST_SHARED:
                    if shared < stop - start:  # an inexact copy goes on past its last shared word
                        start, stop = max(start - BRIDGE, offsets[sequence]), min(stop + BRIDGE, offsets[sequence + 1])
                    found[n, 0], found[n, 1], found[n, 2], found[n, 3] = sequence, owner, start, stop
                    n += 1
                shared = lead = 0
            if at_end:
                break
            run, forward, reverse = _rolled(run, forward, reverse, codes[at], WORD)
            word = min(forward, reverse)
            hashed = np.int64(mix(np.uint64(word)))
            if run < WORD or hashed >> 48 & sampling - 1:
                continue
            slot = hashed & size - 1
            while seen[slot] and seen[slot] >> 24 != word:
                slot = slot + 1 & size - 1
            if not seen[slot]:
                seen[slot] = word << 24 | sequence + 1
            holder = (seen[slot] & 0xFFFFFF) - 1
            if holder != sequence:
                if not shared:
                    start = at + 1 - WORD
                shared += min(WORD, at + 1 - stop) if shared else WORD
                stop = at + 1
                owner = holder if lead == 0 else owner  # a running majority vote
                lead += 1 if holder == owner else -1
    return n


def diverged_copies(sequences: Sequences) -> Array:
    """Whether each base lies in a later copy of an interspersed repeat, such as an Alu that nobody masked."""
    codes, offsets = sequences.codes, sequences.offsets
    identical, covered = np.zeros(len(codes), np.uint8), np.zeros(len(codes), bool)
    latest = np.zeros(1 << min(max((4 * len(codes) - 1).bit_length(), 8), 22), np.int64)
    forward, reverse = np.zeros((2, len(codes)), np.uint64)
    _identity_to_earlier(codes, offsets, forward, reverse, latest, identical)
    (ends,) = np.nonzero(identical >= LEAST_IDENTICAL)  # of windows; those that overlap make one copy
    owners = np.searchsorted(offsets, ends, side="right") - 1
    (firsts,) = np.nonzero((np.diff(ends, prepend=-65) > 64) | (np.diff(owners, prepend=-1) > 0))
    # A diverged copy goes on past the indel that ends the match.
    margins = BRIDGE * (np.maximum.reduceat(identical[ends], firsts) < NEARLY_EXACT)
    starts = np.maximum(ends[firsts] - 63 - margins, offsets[owners[firsts]])
    stops = np.minimum(np.maximum.reduceat(ends, firsts) + 1 + margins, offsets[owners[firsts] + 1])
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        covered[start:stop] = True
    return covered


@kernel
def _identity_to_earlier(
    codes: Array, offsets: Array, forward: Array, reverse: Array, latest: Array, identical: Array
) -> None:
    """Of the 64 bases that end at each, how many match the last window that had the same word at its centre.

    `forward` and `reverse` get the 32 letters that end at each base, on each strand. `latest` has, by the hash of a
    word, where its last window ends << 1 | strand.
    """
    size = len(latest)
    for sequence in range(len(offsets) - 1):
        run = plus = minus = 0
        for at in range(offsets[sequence], offsets[sequence + 1]):
            run, plus, minus = _rolled(run, plus, minus, codes[at], 32)
            forward[at], reverse[at] = plus, minus
            if run < 64:
                continue
            # The word at the window's centre.
            within, half = np.uint64((1 << 2 * SEED) - 1), np.uint64(SEED)
            word = (forward[at - 32] << half | forward[at] >> np.uint64(64 - SEED)) & within
            other = (reverse[at] << half | reverse[at - 32] >> np.uint64(64 - SEED)) & within
            slot, strand = np.int64(mix(min(word, other))) & size - 1, other < word
            end, same_strand = latest[slot] >> 1, latest[slot] & 1 == strand
            latest[slot] = at << 1 | strand
            if end and at - end >= 64:
                left, right = (forward[end - 32], forward[end]) if same_strand else (reverse[end], reverse[end - 32])
                identical[at] = 64 - mismatches(forward[at - 32], left) - mismatches(forward[at], right)


def without_simple_repeats(sequences: Sequences) -> Sequences:
    masked = sequences.codes.copy()
    _mask_repeats(sequences.codes, sequences.offsets, masked)
    return Sequences(masked, sequences.offsets)


def counted_once(sequences: Sequences, unmasked: Sequences) -> tuple[Sequences, Array]:
    """Shared stretches count once, and simple repeats not at all. Also, for how many genes each sequence now stands.

    Copies are sought in the `unmasked` sequences, since a mask may leave only scraps of them, too short to recognise.
    """
    codes, n_genes, lengths = without_simple_repeats(sequences).codes, np.ones(len(sequences)), sequences.lengths
    for _, holder, start, stop in copied_stretches(without_simple_repeats(unmasked)).tolist():
        codes[start:stop] = N
        n_genes[holder] += (stop - start) / lengths[holder]
    codes[diverged_copies(sequences)] = N
    return Sequences(codes, sequences.offsets), n_genes


def without_redundancy(sequences: Sequences, unmasked: Sequences) -> Sequences:
    return counted_once(sequences, unmasked)[0]


@kernel
def _mask_repeats(codes: Array, offsets: Array, masked: Array) -> None:
    for sequence in range(len(offsets) - 1):
        for period in range(1, LONGEST_PERIOD + 1):
            run, needed = 0, SHORTEST_REPEAT + 2 * (period - 1) - period
            for at in range(offsets[sequence] + period, offsets[sequence + 1]):
                run = (run + 1) * (codes[np.uint64(at)] == codes[np.uint64(at - period)])
                if run >= needed:
                    for back in range(needed + period if run == needed else 1):
                        masked[at - back] = N
