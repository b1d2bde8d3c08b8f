"""Sets of sequences laid out for the search kernels, with the sums that the kernels fill in.

The kernels work in a *folded* code. A word x1..xw is written x1, c(xw), x2, c(xw-1), ..., two bits a letter, where c
complements. Distances stay as they were, and the reverse complement swaps the letters of each pair. So if a word is
taken on the strand with the smaller code, only about half of all prefixes occur, and the kernels skip the rest.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu, blocks
from cismo.engine.dna import Array, Sequences, offsets_of
from cismo.engine.fixed import log_table
from cismo.engine.jit import helper, kernel
from cismo.engine.portable import launch, threads
from cismo.engine.words import run_length

MOST_SETS = 255  # a set's number rides above the word in 32 bits
WORD_BITS = 24
WORD = (1 << WORD_BITS) - 1
SECOND_LETTERS = 0x333333  # the bits of the second letter of each pair
PREFIX_LETTERS = 4
# SPREAD[half] puts a zero letter before each letter of half a word.
SPREAD = np.array([sum((half >> 2 * j & 3) << 4 * j for j in range(6)) for half in range(4096)], np.uint32)
# The four-letter prefixes that begin a word on its smaller strand, and each one's place among them.
PREFIXES = np.array([p for p in range(4**PREFIX_LETTERS) if p <= (p & 0x33) << 2 | p >> 2 & 0x33], np.int32)
PREFIX_RANK = np.searchsorted(PREFIXES, np.arange(4**PREFIX_LETTERS)).astype(np.int32)


@helper
def other_strand(folded: int) -> int:
    return (folded & SECOND_LETTERS) << 2 | folded >> 2 & SECOND_LETTERS


@helper
def unfold(folded: int, width: int) -> int:
    word = 0
    for pair in range(width // 2):
        letters = folded >> 2 * width - 4 - 4 * pair
        word |= (letters >> 2 & 3) << 2 * (width - 1 - pair) | (3 - (letters & 3)) << 2 * pair
    return word


class PackedSets:
    """`slices` each hold a part of every set, and only one is on the device at a time. Each set has a table."""

    windows: DeviceArray  # of the slice that is on the device
    offsets: DeviceArray  # where each of its sequences begins in `windows`

    def __init__(
        self,
        device: Device,
        slices: Sequence[Sequence[Sequences]],
        tables: Sequence[DeviceArray],
        width: int,
        both_strands: bool,
    ) -> None:
        xp = device.xp
        self.device, self.width, self.mismatches = device, width, tables[0].shape[1] - 1
        self._slices, self._both_strands, self._loaded = slices, both_strands, -1
        self.windows_in_all, self.sequences_in_all = np.zeros((2, len(tables)), np.int64)  # by set
        self.candidates = xp.zeros(0, np.uint32)
        for _ in self.each_slice():
            words = xp.sort(xp.concatenate([self.candidates, self.windows[:: 1 + both_strands]]))
            self.candidates = xp.concatenate([words[:1], words[1:][words[1:] != words[:-1]]])
            self.windows_in_all += self.windows_per_set
            self.sequences_in_all += np.diff(self.first_sequence)
        self.first_candidate = self.find(np.arange(len(tables) + 1) << WORD_BITS)

        self.log_background = xp.empty((len(self.candidates), self.mismatches + 1), np.int32)
        for _, alike in groupby(range(len(tables)), lambda number: id(tables[number])):
            numbers = list(alike)
            own = slice(*self.first_candidate[[numbers[0], numbers[-1] + 1]].tolist())
            arguments = tables[numbers[0]], device.put(PREFIX_RANK), self.candidates[own], width
            launch(device, _look_up, own.stop - own.start, *arguments, self.log_background[own])

        self.scores = xp.zeros(len(self.candidates), np.int64)  # seq(m), in fixed point
        self.n_sequences = xp.zeros(len(self.candidates), np.int32)
        self.totals = xp.zeros(len(self.candidates), np.int32)  # Tot

    def each_slice(self) -> Iterator[None]:
        """Put the slices' windows on the device in turn. The kernels add to the sums, so they run once for each."""
        for number, sets in enumerate(self._slices):
            if number != self._loaded:
                sequences = sets[0] if len(sets) == 1 else Sequences.join(sets)
                self._loaded, self.first_sequence = number, offsets_of(map(len, sets))
                arguments = sequences.codes, sequences.offsets, self.first_sequence, self.width, self._both_strands
                self.windows, self.offsets = (
                    _encode_on_gpu(self.device, *arguments) if isinstance(self.device, Gpu) else _encode(*arguments)
                )
                self.host_offsets = self.device.get(self.offsets)
                self.log_table = self.device.put(log_table(int(np.diff(self.host_offsets).max(initial=1))))
            yield

    def find(self, keys: Array) -> Array:
        """How many candidates come before each key."""
        return self.device.get(self.device.xp.searchsorted(self.candidates, self.device.put(keys.astype(np.uint32))))

    def groups(self, starts: Array) -> Array:
        """First and stop of each group's candidates and sequences. `starts` ascend, and include each set's first."""
        edges = np.append(starts, len(self.candidates))
        edges = edges[np.diff(edges, prepend=-1) > 0]
        sets = np.searchsorted(self.first_candidate, edges[:-1], side="right") - 1
        columns = edges[:-1], edges[1:], self.first_sequence[sets], self.first_sequence[sets + 1]
        return np.stack(columns, axis=1).astype(np.int32)

    def groups_of_size(self, size: int) -> Array:
        return self.groups(np.concatenate([np.arange(a, b, size) for a, b in pairwise(self.first_candidate)]))

    def groups_by_prefix(self, inner_letters: int) -> Array:
        """A group for each set and prefix, where a prefix is a word less its last `inner_letters`."""
        sets = np.arange(len(self.first_sequence) - 1)[:, None] << WORD_BITS
        return self.groups(self.find((sets | np.arange(0, 4**self.width, 4**inner_letters)).ravel()))

    @property
    def windows_per_set(self) -> Array:
        return np.diff(self.host_offsets[self.first_sequence])

    @property
    def arguments(self) -> Any:
        """What every search kernel takes first."""
        inputs = self.windows, self.offsets, self.candidates, self.log_background, self.log_table
        return *inputs, self.scores, self.n_sequences, self.totals


def _encode_on_gpu(
    gpu: Gpu, codes: Array, offsets: Array, first_sequence: Array, width: int, both_strands: bool
) -> tuple[DeviceArray, DeviceArray]:
    xp, n_strands, bounds = gpu.xp, 1 + both_strands, gpu.put(offsets)
    set_of = gpu.put(np.arange(len(first_sequence) - 1, dtype=np.int32).repeat(np.diff(first_sequence)))
    windows, kept = xp.empty((len(codes), n_strands), np.uint32), xp.zeros(len(codes), np.uint8)
    arguments = gpu.put(codes), bounds, set_of, len(set_of), width, n_strands, windows, kept
    gpu.launch("oligomers/packed.cu", "encode", (blocks(len(codes)),), *arguments)
    places = xp.flatnonzero(kept)
    return windows[places].ravel(), xp.searchsorted(places, bounds) * n_strands


@kernel
def _encode(codes: Array, offsets: Array, first_sequence: Array, width: int, both_strands: bool) -> tuple[Array, Array]:
    """Every window as `set << WORD_BITS | folded word`. With both strands, the smaller of each two comes first."""
    windows = np.empty(len(codes) * (1 + both_strands) + 2, np.uint32)
    window_offsets = np.zeros(len(offsets), np.int64)
    within, n = (1 << 2 * width) - 1, 0
    for number in range(len(first_sequence) - 1):
        for sequence in range(first_sequence[number], first_sequence[number + 1]):
            run = forward = reverse = 0
            for code in codes[offsets[sequence] : offsets[sequence + 1]]:
                run = run_length(run, code)
                forward = (forward << 2 | code & 3) & within
                reverse = reverse >> 2 | (3 - (code & 3)) << 2 * width - 2
                head, tail = SPREAD[forward >> width], SPREAD[reverse >> width]
                plus, minus = head << 2 | tail, tail << 2 | head
                windows[n] = number << WORD_BITS | (min(plus, minus) if both_strands else plus)
                windows[n + 1] = number << WORD_BITS | max(plus, minus)
                n += (run >= width) * (1 + both_strands)
            window_offsets[sequence + 1] = n
    return windows[:n], window_offsets


@kernel
def _look_up(logs: Array, prefix_rank: Array, candidates: Array, width: int, rows: Array) -> None:
    """Copy the rows of `logs` for folded words into `rows`."""
    shift = 2 * (width - PREFIX_LETTERS)
    for c in threads(len(candidates)):
        word = min(candidates[c] & WORD, other_strand(candidates[c] & WORD))
        row = prefix_rank[word >> shift] << shift | word & (1 << shift) - 1
        for shell in range(logs.shape[1]):
            rows[c, shell] = logs[row, shell]
