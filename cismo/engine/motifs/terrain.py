"""Sequences made ready for motif discovery: each base with its background probability and its prior weight."""

from dataclasses import dataclass, replace

import numpy as np

from cismo.engine.dna import BREAK, Array, N, Sequences
from cismo.engine.fixed import fixed_log
from cismo.engine.jit import kernel
from cismo.engine.oligomers.background import word_weights
from cismo.engine.relatives import copied_stretches, diverged_copies
from cismo.engine.scan.scanner import WIDEST, words_and_reach
from cismo.engine.words import count_words, counts_at, run_length

NEARBY = 75  # the background follows the composition within this many bases
STEADINESS = 300.0  # the weight of the genome against that, in dinucleotides
LENGTH_POWER = 0.7  # a longer promoter is likelier to have a site
SHARED_POWER = 2.0  # and so is one that two genes of the set vouch for
LONGEST_PERIOD, SHORTEST_REPEAT = 4, 12


@dataclass(frozen=True)
class Terrain:
    sequences: Sequences
    words: Array
    reach: Array
    surprise: Array  # running sum of -ln(background probability), in fixed point
    prior: Array  # of a site here, averaging 1 over each sequence
    exposure: Array  # by sequence, how much likelier than usual it is to have sites at all

    @classmethod
    def of(
        cls, sequences: Sequences, chain: Array, prior: Array | None = None, n_genes: Array | None = None
    ) -> "Terrain":
        codes, offsets = sequences.codes, sequences.offsets
        prior, sizes = _normalised(np.ones(len(codes), np.float32) if prior is None else prior, codes, offsets)
        exposure = (sizes / sizes.mean()) ** LENGTH_POWER * (
            1 if n_genes is None else np.minimum(n_genes, 2) ** SHARED_POWER
        )
        return cls(
            sequences, *words_and_reach(sequences), _surprise(codes, offsets, chain, STEADINESS), prior, exposure
        )

    def erased(self, positions: Array, chain: Array | None, order: int) -> "Terrain":
        """The background forgets the erased bases, or what is left would stand out against it.

        Without a `chain`, one of that `order` is fitted to what is left.
        """
        codes, offsets = self.sequences.codes.copy(), self.sequences.offsets
        codes[positions] = N
        sequences = Sequences(codes, offsets)
        chain = markov_chain(count_words(sequences), order + 1) if chain is None else chain
        words, reach = words_and_reach(sequences)
        return replace(
            self, sequences=sequences, words=words, reach=reach, surprise=_surprise(codes, offsets, chain, STEADINESS)
        )

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array, Array]:
        return self.sequences.offsets, self.words, self.reach, self.surprise, self.prior, self.exposure


def without_simple_repeats(sequences: Sequences) -> Sequences:
    return Sequences(_mask_repeats(sequences.codes, sequences.offsets, SHORTEST_REPEAT), sequences.offsets)


def without_redundancy(sequences: Sequences) -> tuple[Sequences, Array]:
    """Shared stretches count once, and simple repeats not at all. Also, for how many genes each sequence now stands."""
    codes, n_genes = without_simple_repeats(sequences).codes, np.ones(len(sequences))
    lengths = sequences.lengths
    for _, holder, start, stop in copied_stretches(Sequences(codes, sequences.offsets)).tolist():
        codes[start:stop] = N
        n_genes[holder] += (stop - start) / lengths[holder]
    codes[diverged_copies(sequences.codes, sequences.offsets)] = N
    return Sequences(codes, sequences.offsets), n_genes


def markov_chain(counts: Array, longest: int) -> Array:
    """P(last letter | the others) for every word, laid out like the counts. Rare contexts lean on shorter ones."""
    chain = np.ones(4 ** (longest + 1) // 3)
    for width in range(1, longest + 1):
        shorter = np.tile(counts_at(chain, width - 1), 4) if width > 1 else 0.25
        weights = (word_weights(counts, width) - 1 + 40 * shorter).reshape(-1, 4)
        counts_at(chain, width)[:] = (weights / weights.sum(axis=1, keepdims=True)).ravel()
    return chain


def tilted(counts: Array, like: Array) -> Array:
    """The counts as they would be with the dinucleotide composition of `like`."""
    ours, theirs = markov_chain(counts, 2), markov_chain(like, 2)
    factor, step = (counts_at(theirs, width) / counts_at(ours, width) for width in (1, 2))
    result = counts.copy()
    for width in range(2, 9):
        factor = (factor.reshape(-1, 4, 1) * step.reshape(4, 4)).ravel()
        counts_at(result, width)[:] = np.rint(counts_at(counts, width) * factor)
    return result


@kernel
def _mask_repeats(codes: Array, offsets: Array, shortest: int) -> Array:
    masked = codes.copy()
    for sequence in range(len(offsets) - 1):
        for period in range(1, LONGEST_PERIOD + 1):
            run, needed = 0, shortest + 2 * (period - 1) - period
            for at in range(offsets[sequence] + period, offsets[sequence + 1]):
                run = (run + 1) * (codes[at] == codes[at - period])
                if run >= needed:
                    for back in range(needed + period if run == needed else 1):
                        masked[at - back] = N
    return masked


@kernel
def _surprise(codes: Array, offsets: Array, chain: Array, steadiness: float) -> Array:
    longest = 1
    while (1 << 2 * longest + 2) // 3 < len(chain):
        longest += 1
    total, nearby = np.zeros(len(codes) + WIDEST, np.int64), np.zeros(16)
    inverse = 1 / chain[5:21]
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        run = word = 0
        nearby[:] = 0
        for at in range(start - NEARBY, stop):
            for edge, change in ((at + NEARBY, 1), (at - NEARBY, -1)):
                if start < edge < stop and (codes[edge] & BREAK | (codes[edge] | codes[edge - 1]) & N) == 0:
                    nearby[(codes[edge - 1] & 3) << 2 | codes[edge] & 3] += change
            if at < start:
                continue
            run, word = min(run_length(run, codes[at]), longest), word << 2 | codes[at] & 3
            within = (1 << 2 * run) - 1
            row = (within & 0x5555) + (word & within & ~3)
            chance = chain[row + (word & 3)] if run else 1.0
            if run > 1:
                own = others = 0.0
                for letter in range(4):
                    pair, is_own = word & 12 | letter, letter == word & 3
                    weight = chain[row + letter] * ((nearby[pair] - is_own) * inverse[pair] + steadiness)
                    own, others = own + weight * is_own, others + weight
                chance = own / others
            total[at + 1] = total[at] - fixed_log(chance)
    return total


@kernel
def _normalised(prior: Array, codes: Array, offsets: Array) -> tuple[Array, Array]:
    """Also each sequence's unmasked length."""
    result, sizes = np.ones(len(prior) + WIDEST, np.float32), np.empty(len(offsets) - 1)
    for sequence in range(len(offsets) - 1):
        total, n = 1e-9, 1e-9
        for at in range(offsets[sequence], offsets[sequence + 1]):
            total, n = total + prior[at] * (codes[at] & N == 0), n + (codes[at] & N == 0)
        for at in range(offsets[sequence], offsets[sequence + 1]):
            result[at] = prior[at] * n / total
        sizes[sequence] = n
    return result, sizes
