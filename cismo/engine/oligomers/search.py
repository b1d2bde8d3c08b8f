"""Score every oligomer of the input and keep the best."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cismo.engine.device import Cpu, Device, DeviceArray, Gpu
from cismo.engine.dna import Array, Sequences, spell
from cismo.engine.fixed import ONE, fixed_log
from cismo.engine.jit import kernel
from cismo.engine.oligomers.direct import by_neighbours, by_pairs, neighbours_seconds, pairs_seconds
from cismo.engine.oligomers.packed import MOST_SETS, WORD, WORD_BITS, PackedSets, other_strand, unfold
from cismo.engine.oligomers.table import by_table, table_seconds
from cismo.engine.portable import launch, threads

METHODS = {"table": by_table, "pairs": by_pairs, "neighbours": by_neighbours}
_SECONDS = {"table": table_seconds, "pairs": pairs_seconds, "neighbours": neighbours_seconds}
_BATCH_BASES = {Cpu: 1 << 18, Gpu: 1 << 24}
SLICE_BASES, _MOST_SLICES = 1 << 24, 256
REJECTED = -(1 << 62)
_SCORE_BITS = 55  # a set's number rides above them


@dataclass(frozen=True)
class OligomerSearch:
    width: int
    mismatches: int
    both_strands: bool = True
    quorum: float = 0.0  # a word must match in more than this share of the sequences
    keep: int = 20
    positive_only: bool = True


@dataclass(frozen=True)
class Oligomer:
    word: str
    mismatches: int
    score: float
    n_sequences: int


Rankings = list[list[Oligomer]]  # for each set, best first


class _Query(NamedTuple):
    sequences: Sequences
    table: DeviceArray


@dataclass
class _Request:
    items: Sequence[_Query]
    results: Rankings | None = None


class _Pooling:
    """One thread uses a GPU at a time. It takes along all the jobs of its kind that came while it waited."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[_Request]] = {}
        self._queue, self._turn = threading.Lock(), threading.Lock()

    def run(self, kind: Hashable, work: Callable[[list[_Query]], Rankings], items: Sequence[_Query]) -> Rankings:
        """`work(items)`, where `work` gives a result per item and is the same for all jobs of a `kind`."""
        own = _Request(items)
        with self._queue:
            self._waiting.setdefault(kind, []).append(own)
        with self._turn:
            with self._queue:
                jobs = self._waiting.pop(kind, []) if own.results is None else []
            if any(job is not own for job in jobs):
                with suppress(MemoryError):  # then each goes alone, and only the one that is too large fails
                    results = iter(work([item for job in jobs for item in job.items]))
                    for job in jobs:
                        job.results = [next(results) for _ in job.items]
            return work(list(items)) if own.results is None else own.results


_poolings: dict[str, _Pooling] = {}  # by the name of each GPU


def best_oligomers(
    device: Device,
    sets: Sequence[Sequences],
    search: OligomerSearch,
    neighbourhoods: DeviceArray,
    method: str | None = None,
) -> Rankings:
    """The best words of each set, best first. Small sets share launches; on a GPU, with other threads' sets too."""

    def work(queries: list[_Query]) -> Rankings:
        batches = _batches(queries, _BATCH_BASES[type(device)])
        return [ranking for batch in batches for ranking in _search(device, batch, search, method, SLICE_BASES)]

    own = [_Query(sequences, neighbourhoods) for sequences in sets]
    if isinstance(device, Gpu):
        return _poolings.setdefault(device.name, _Pooling()).run((search, method), work, own)
    return work(own)


def _search(
    device: Device, queries: list[_Query], search: OligomerSearch, method: str | None, slice_bases: int
) -> Rankings:
    """A batch that does not fit the device's memory is halved, and so are the slices of a single set."""
    sets = [query.sequences for query in queries]
    slices = [sets] if len(sets) > 1 else [[part] for part in sets[0].split(slice_bases)]

    def whole() -> Rankings:
        packed = PackedSets(device, slices, [query.table for query in queries], search.width, search.both_strands)
        for _ in packed.each_slice():
            if len(packed.windows):
                METHODS[method or min(METHODS, key=lambda name: _SECONDS[name](packed))](packed)
        return _best(packed, _finish(packed, search), search)

    try:
        return whole()
    except MemoryError:
        if len(sets) == 1 and len(slices) >= min(len(sets[0]), _MOST_SLICES):
            raise
    if len(sets) == 1:
        return _search(device, queries, search, method, min(slice_bases, len(sets[0].codes)) // 2)
    halves = queries[: len(sets) // 2], queries[len(sets) // 2 :]
    return [ranking for half in halves for ranking in _search(device, half, search, method, slice_bases)]


def _batches(queries: Sequence[_Query], most_bases: int) -> Iterator[list[_Query]]:
    batch: list[_Query] = []
    for query in queries:
        if batch and (len(batch) == MOST_SETS or sum(len(q.sequences.codes) for q in [*batch, query]) > most_bases):
            yield batch
            batch = []
        batch.append(query)
    if batch:
        yield batch


def _finish(packed: PackedSets, search: OligomerSearch) -> DeviceArray:
    """Add glo(m) to the scores, reject words below the quorum, and return the words unfolded."""
    device, quorum = packed.device, Fraction(str(search.quorum))
    needed = np.array([math.floor(quorum * int(n)) + 1 for n in packed.sequences_in_all], np.int32)
    words = device.xp.empty(len(packed.candidates), np.int32)
    arrays = packed.candidates, packed.log_background, packed.n_sequences, packed.totals, packed.scores, words
    per_set = device.put(packed.windows_in_all), device.put(needed)
    launch(device, _finish_scores, len(words), *arrays, *per_set, search.width, int(search.both_strands))
    return words


@kernel
def _finish_scores(
    candidates: Array,
    log_background: Array,
    n_sequences: Array,
    totals: Array,
    scores: Array,
    words: Array,
    n_windows: Array,
    needed: Array,
    width: int,
    both_strands: int,
) -> None:
    mismatches = log_background.shape[1] - 1
    for c in threads(len(words)):
        number, folded = candidates[c] >> WORD_BITS, candidates[c] & WORD
        scores[c] += fixed_log(totals[c] / n_windows[number]) - log_background[c, mismatches]
        if n_sequences[c] < needed[number]:
            scores[c] = REJECTED
        words[c] = min(unfold(folded, width), unfold(other_strand(folded) if both_strands else folded, width))


def _best(packed: PackedSets, words: DeviceArray, search: OligomerSearch) -> Rankings:
    """One sort finds every set's lowest score to keep, so a GPU is waited for once a batch."""
    device, xp, edges = packed.device, packed.device.xp, packed.first_candidate
    if not edges[-1]:
        return [[] for _ in edges[1:]]
    refused = 0 if search.positive_only else -(1 << _SCORE_BITS - 1)
    sets = (packed.candidates >> WORD_BITS).astype(np.int64)
    keys = (sets << _SCORE_BITS) + (xp.maximum(packed.scores, refused) - refused)
    last_kept = np.minimum(np.maximum(edges[1:] - search.keep, edges[:-1]), edges[-1] - 1)
    lowest = xp.sort(keys)[device.put(last_kept)]
    chosen = xp.flatnonzero((keys >= lowest[sets]) & (packed.scores > refused))
    columns = sets, packed.scores, words, packed.n_sequences
    number, score, word, matched = (device.get(column[chosen]) for column in columns)
    rankings = np.split(np.lexsort((word, -score, number)), np.searchsorted(number, np.arange(1, len(edges) - 1)))
    return [
        [
            Oligomer(spell(int(word[i]), search.width), search.mismatches, int(score[i]) / ONE, int(matched[i]))
            for i in ranking[: search.keep]
        ]
        for ranking in rankings
    ]
