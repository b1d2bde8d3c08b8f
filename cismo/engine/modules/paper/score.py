"""The paper's score of modules in every promoter.

The GPU sweeps each promoter's sites with one thread. The CPU works on tiles, where the best matches in a window are
the first ones there.
"""

from typing import Any

import numpy as np

from cismo.engine import simd
from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.encoding import PER_UNIT
from cismo.engine.modules.hashing import distinct
from cismo.engine.modules.index import STRAND_BITS, SiteIndex
from cismo.engine.modules.scoring import CENTRE_MASK, LANES, LEVEL_SHIFT, ModuleScores, Scorer, faces
from cismo.engine.scan.scanner import LEVELS
from cismo.engine.simd import lane_bits, load, splat, store, where, within

MOST_EVENTS = 1024  # beyond this the sweep is faster
EVENT = 3 * LANES  # a site or a pair: where it begins, how far before that a window may begin, and its value
SCALE_BITS = 30  # the fixed point of the factor that brings a module's greatest score to MAX_SCORE


class PaperScorer(Scorer):
    """For modules with windows up to `window`. The index's levels are Match's similarities."""

    def __init__(self, device: Device, index: SiteIndex, window: int) -> None:
        super().__init__(device, index, overlap=window)

    def score(self, modules: DeviceArray) -> ModuleScores:
        xp = self.device.xp
        row_of, numbers, rows = distinct(xp, self.keys.of_modules(modules))
        modules, scores = modules[numbers], self.new_table(rows, np.uint16)
        members = enc.has_term(modules).astype(np.int64) + enc.has_pair(modules)
        greatest = LEVELS * (members * modules[:, 1:, enc.IMPACT] * modules[:, 1:, enc.COUNT]).sum(axis=1)
        scales = ((enc.MAX_SCORE << SCALE_BITS) - 1) // xp.maximum(greatest, 1) + 1
        if isinstance(self.device, Gpu):
            arguments = *self.sites, self.widths, self.n_promoters, modules, scales, rows, modules.shape[1], scores
            self.device.launch("modules/paper/score.cu", "score_modules", (len(rows),), *arguments, threads=128)
        else:
            self._on_cpu(modules[rows >= 0], scales[rows >= 0], rows[rows >= 0], scores)
        return ModuleScores(scores, row_of)

    def _on_cpu(self, modules: Array, scales: Array, rows: Array, scores: Array) -> None:
        slots, first_slot, promoters, _, _ = self.tiles
        events = simd.aligned_zeros(MOST_EVENTS * EVENT, np.int32)
        crowded = np.zeros((len(rows), len(promoters) // LANES), bool)
        _score(slots, first_slot, promoters, self.widths, modules, scales, rows, scores, events, crowded)
        for number in np.flatnonzero(crowded.any(axis=1)):
            for promoter in np.unique(promoters.reshape(-1, LANES)[crowded[number]]).tolist():
                raw = best_window(*self.sites, self.widths, modules[number], promoter)
                scores[rows[number], promoter] = raw * scales[number] >> SCALE_BITS


@helper
def _passing(slots: Array, start: int, stop: int, least: int) -> int:
    """The end of the slots in which some lane passes a cut-off."""
    while start < stop and lane_bits(load(slots, start * LANES) >= least):
        start += 1
    return start


@helper
def _insert(events: Array, first: int, n: int, low: Any, room: Any, value: Any) -> int:
    """Add an event to the lanes that have one, keeping each lane's events in order of value."""
    for at in range(first * EVENT, n * EVENT, EVENT):
        old_low, old_room, old_value = load(events, at), load(events, at + LANES), load(events, at + 2 * LANES)
        better = old_value < value
        store(events, at, where(better, low, old_low))
        store(events, at + LANES, where(better, room, old_room))
        store(events, at + 2 * LANES, where(better, value, old_value))
        low, room, value = where(better, old_low, low), where(better, old_room, room), where(better, old_value, value)
    store(events, n * EVENT, low)
    store(events, n * EVENT + LANES, room)
    store(events, n * EVENT + 2 * LANES, value)
    return n + (lane_bits(value >= 1) != 0)


@kernel
def _add_pairs(
    slots: Array,
    a_slots: tuple[int, int],
    b_slots: tuple[int, int],
    term: Array,
    closest: int,
    span: int,
    events: Array,
    n: int,
) -> int:
    """The number of events afterwards, or -1 if they do not fit."""
    a_least, b_least = term[enc.CUTOFF] * PER_UNIT << LEVEL_SHIFT, term[enc.SECOND_CUTOFF] * PER_UNIT << LEVEL_SHIFT
    a_facing, b_facing, impact = term[enc.FACING], term[enc.SECOND_FACING], term[enc.IMPACT]
    same = term[enc.FIRST] == term[enc.SECOND]
    nearest = max(2 * term[enc.NEAREST], closest, 1)
    n_distances = max(0, min(2 * term[enc.FARTHEST], span - 1) - nearest + 1)
    first, b_stop = n, _passing(slots, b_slots[0], b_slots[1], min(a_least, b_least) if same else b_least)
    for i in range(a_slots[0], _passing(slots, a_slots[0], a_slots[1], min(a_least, b_least) if same else a_least)):
        a = load(slots, i * LANES)
        for j in range(i + 1 if same else b_slots[0], b_stop):
            b = load(slots, j * LANES)
            step = (b & CENTRE_MASK) - (a & CENTRE_MASK)
            leftward = step < 0
            distance = where(leftward, step * -1, step)
            fits = (a >= a_least) & (b >= b_least) & faces(a, a_facing, leftward) & faces(b, b_facing, leftward)
            if same:
                fits = fits | (b >= a_least) & (a >= b_least) & faces(b, a_facing, step >= 0) & faces(
                    a, b_facing, step >= 0
                )
            fits = fits & within(distance - nearest, n_distances)
            if lane_bits(fits):
                if (n + 1) * EVENT > len(events):
                    return -1
                value = where(fits, ((a >> LEVEL_SHIFT) + (b >> LEVEL_SHIFT)) * impact, 0)
                n = _insert(
                    events, first, n, where(leftward, b, a) & CENTRE_MASK, where(fits, distance * -1 + span, 0), value
                )
    return n


@helper
def _best_in_lanes(events: Array, stops: Array, counts: Array, n_terms: int) -> Any:
    """Only windows that begin at an event need trying."""
    best = splat(np.int32(0))
    for anchor in range(stops[n_terms]):
        begin, total = load(events, anchor * EVENT), splat(np.int32(0))
        for term in range(n_terms):
            left = splat(counts[term])
            for at in range(stops[term] * EVENT, stops[term + 1] * EVENT, EVENT):
                taken = within(load(events, at) - begin, load(events, at + LANES)) & (left >= 1)
                total = where(taken, total + load(events, at + 2 * LANES), total)
                left = where(taken, left - 1, left)
        best = where(best < total, total, best)
    return best


@kernel
def _score(
    slots: Array,
    first_slot: Array,
    promoters: Array,
    widths: Array,
    modules: Array,
    scales: Array,
    rows: Array,
    scores: Array,
    events: Array,
    crowded: Array,
) -> None:
    """Marks in `crowded`, and skips, the blocks whose events do not fit."""
    n_blocks = len(promoters) // LANES
    stops, counts, best = (
        np.zeros(enc.MOST_TERMS + 1, np.int64),
        np.zeros(enc.MOST_TERMS, np.int32),
        np.empty(LANES, np.int32),
    )
    for number in range(len(modules)):
        module, row = modules[number], scores[rows[number]]
        span = 2 * module[0, enc.WINDOW]
        row[:] = 0
        for block in range(n_blocks):
            n = n_terms = 0
            for k in range(1, len(module)):
                first, second = module[k, enc.FIRST], module[k, enc.SECOND]
                if first == enc.ABSENT:
                    continue
                a_slots = first_slot[first * n_blocks + block], first_slot[first * n_blocks + block + 1]
                if second != enc.ABSENT:
                    b_slots = first_slot[second * n_blocks + block], first_slot[second * n_blocks + block + 1]
                    closest = widths[first] + widths[second] - 2 * enc.OVERLAP
                    n = _add_pairs(slots, a_slots, b_slots, module[k], closest, span, events, n)
                    if n < 0:
                        break
                else:
                    least, impact = module[k, enc.CUTOFF] * PER_UNIT << LEVEL_SHIFT, module[k, enc.IMPACT]
                    stop = _passing(slots, a_slots[0], a_slots[1], least)
                    if (n + stop - a_slots[0]) * EVENT > len(events):
                        n = -1
                        break
                    for slot in range(a_slots[0], stop):
                        site = load(slots, slot * LANES)
                        store(events, n * EVENT, site & CENTRE_MASK)
                        store(events, n * EVENT + LANES, where(site >= least, splat(np.int32(span)), 0))
                        store(events, n * EVENT + 2 * LANES, (site >> LEVEL_SHIFT) * impact)
                        n += 1
                counts[n_terms] = module[k, enc.COUNT]
                n_terms += 1
                stops[n_terms] = n
            if n < 0:
                crowded[number, block] = True
                continue
            store(best, 0, _best_in_lanes(events, stops, counts, n_terms))
            for lane in range(LANES):
                promoter = np.uint64(promoters[np.uint64(block * LANES + lane)])
                row[promoter] = max(np.int64(row[promoter]), best[lane] * scales[number] >> SCALE_BITS)


@helper
def _fits(term: Array, a: int, b: int, leftward: bool) -> bool:
    a_strands, b_strands = ((a & 1) << 1 | a >> 1 & 1, (b & 1) << 1 | b >> 1 & 1) if leftward else (a & 3, b & 3)
    passes = (
        a >> STRAND_BITS >= term[enc.CUTOFF] * enc.PER_UNIT
        and b >> STRAND_BITS >= term[enc.SECOND_CUTOFF] * enc.PER_UNIT
    )
    return passes and a_strands & term[enc.FACING] != 0 and b_strands & term[enc.SECOND_FACING] != 0


@helper
def _keep_best(best: Array, value: int) -> None:
    for place in range(len(best)):
        best[place], value = max(best[place], value), min(best[place], value)


@kernel
def best_window(offsets: Array, centres: Array, marks: Array, widths: Array, module: Array, promoter: int) -> int:
    """The sweep of score.cu on the CPU, for the rare promoters too crowded for the vector kernel."""
    n_promoters, span, terms = (len(offsets) - 1) // len(widths), 2 * module[0, enc.WINDOW], module[1:]
    cursors, stops = np.zeros((2, len(terms), 2), np.int64)
    for k in range(len(terms)):
        for member in range(2):
            if terms[k, member] != enc.ABSENT:
                at = terms[k, member] * n_promoters + promoter
                cursors[k, member], stops[k, member] = offsets[at], offsets[at + 1]
    best, begin, highest = np.zeros(enc.MOST_COUNT, np.int64), -1, 0
    while True:
        following = 1 << 40
        for k in range(len(terms)):
            for member in range(2):
                while cursors[k, member] < stops[k, member] and centres[cursors[k, member]] <= begin:
                    cursors[k, member] += 1
                if cursors[k, member] < stops[k, member]:
                    following = min(following, centres[cursors[k, member]])
        if following == 1 << 40:
            return highest
        begin, total = following, 0
        for k in range(len(terms)):
            term, kept = terms[k], best[: terms[k, enc.COUNT]]
            same, kept[:] = term[enc.FIRST] == term[enc.SECOND], 0
            nearest = max(
                2 * term[enc.NEAREST], 1, widths[term[enc.FIRST]] + widths[term[enc.SECOND]] - 2 * enc.OVERLAP
            )
            for i in range(cursors[k, 0], stops[k, 0]):
                if centres[i] >= begin + span:
                    break
                if term[enc.SECOND] == enc.ABSENT and marks[i] >> STRAND_BITS >= term[enc.CUTOFF] * enc.PER_UNIT:
                    _keep_best(kept, marks[i] >> STRAND_BITS)
                for j in range(i + 1 if same else cursors[k, 1], stops[k, 1]):
                    step = centres[j] - centres[i]
                    if centres[j] >= begin + span or step > 2 * term[enc.FARTHEST]:
                        break
                    fits = _fits(term, marks[i], marks[j], step < 0) or (
                        same and _fits(term, marks[j], marks[i], step > 0)
                    )
                    if fits and nearest <= abs(step) <= 2 * term[enc.FARTHEST]:
                        _keep_best(kept, (marks[i] >> STRAND_BITS) + (marks[j] >> STRAND_BITS))
            total += term[enc.IMPACT] * kept.sum()
        highest = max(highest, total)
