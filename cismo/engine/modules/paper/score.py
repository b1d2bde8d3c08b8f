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
from cismo.engine.modules.index import SiteIndex, faces, least_step, level_of
from cismo.engine.modules.logic import ModuleScores, Scorer
from cismo.engine.modules.tiles import CENTRE_MASK, LANES, LEVEL_SHIFT, MARK_SHIFT, make_tiles
from cismo.engine.portable import with_helpers
from cismo.engine.scan.scanner import LEVELS
from cismo.engine.simd import lane_bits, load, splat, store, where, within

MOST_EVENTS = 1024  # beyond this the sweep is faster
EVENT = 3 * LANES  # a site or a pair: where it begins, how far before that a window may begin, and its value
SCALE_BITS = 30  # the fixed point of the factor that brings a module's greatest score to MAX_SCORE
SHARED_CELLS = 128 * (4 * 6 + 1)  # hold the sweeps of a block on the GPU: 128 of the usual six terms, or fewer of more
_NEVER = (1 << 31) - 1


class PaperScorer(Scorer):
    """For modules with windows up to `window`. The index's levels are Match's similarities."""

    def __init__(self, device: Device, index: SiteIndex, window: int) -> None:
        super().__init__(device, index)
        self._index = index
        if not isinstance(device, Gpu):
            self._tiles = make_tiles(device, index, overlap=window)

    def score(self, models: DeviceArray) -> ModuleScores:
        device, modules = self.device, models.reshape(-1, *models.shape[2:])
        found = distinct(device, modules, by_term=False)
        scores = device.xp.empty((len(found.things), self.n_promoters), np.uint16)
        if isinstance(device, Gpu):
            index, n_rows = self._index, modules.shape[1]
            arguments = index.spans, index.centres, index.marks, index.widths, modules, *found, scores
            source, n_warps = (
                with_helpers("modules/paper/score.cu", SiteIndex, swept),
                SHARED_CELLS // (4 * n_rows - 3) // 32,
            )
            sizes = self.n_promoters, n_rows
            device.launch(source, "score_modules", (len(modules),), *arguments, *sizes, threads=32 * min(n_warps, 4))
        else:
            self._on_cpu(modules[found.things], scores)
        return ModuleScores(scores, found.row_of.reshape(models.shape[:2]))

    def _on_cpu(self, modules: Array, scores: Array) -> None:
        tiles, events = self._tiles, simd.aligned_zeros(MOST_EVENTS * EVENT, np.int32)
        crowded = np.zeros((len(modules), len(tiles.promoters) // LANES), bool)
        _score(tiles.slots, tiles.first_slot, tiles.promoters, self.widths, modules, scores, events, crowded)
        state = np.empty((4, modules.shape[1] - 1), np.int32)
        for number in np.flatnonzero(crowded.any(axis=1)):
            for promoter in np.unique(tiles.promoters.reshape(-1, LANES)[crowded[number]]).tolist():
                scores[number, promoter] = swept(self._index, modules[number], promoter, state)


@helper
def _scale(module: Array) -> int:
    greatest = 0
    for row in range(1, len(module)):
        n_members = (module[row, enc.FIRST] != enc.ABSENT) + (module[row, enc.SECOND] != enc.ABSENT)
        greatest += LEVELS * n_members * module[row, enc.IMPACT] * module[row, enc.COUNT]
    return ((np.int64(enc.MAX_SCORE) << SCALE_BITS) - 1) // max(greatest, 1) + 1  # type: ignore[return-value]


@helper
def _facing(sites: Any, facing: int, leftward: Any) -> Any:
    """Whether the sites in a slot have a pair member's orientation, given the direction in which the pair runs."""
    mirrored = (facing & 1) << 1 | facing >> 1
    return (sites & where(leftward, splat(np.int32(mirrored << MARK_SHIFT)), facing << MARK_SHIFT)) >= 1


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
    nearest: int,
    span: int,
    events: Array,
    n: int,
) -> int:
    """The number of events afterwards, or -1 if they do not fit."""
    a_least, b_least = term[enc.CUTOFF] * PER_UNIT << LEVEL_SHIFT, term[enc.SECOND_CUTOFF] * PER_UNIT << LEVEL_SHIFT
    a_facing, b_facing, impact = term[enc.FACING], term[enc.SECOND_FACING], term[enc.IMPACT]
    same = term[enc.FIRST] == term[enc.SECOND]
    n_distances = max(0, min(2 * term[enc.FARTHEST], span - 1) - nearest + 1)
    first, b_stop = n, _passing(slots, b_slots[0], b_slots[1], min(a_least, b_least) if same else b_least)
    for i in range(a_slots[0], _passing(slots, a_slots[0], a_slots[1], min(a_least, b_least) if same else a_least)):
        a = load(slots, i * LANES)
        for j in range(i + 1 if same else b_slots[0], b_stop):
            b = load(slots, j * LANES)
            step = (b & CENTRE_MASK) - (a & CENTRE_MASK)
            leftward = step < 0
            distance = where(leftward, step * -1, step)
            fits = (a >= a_least) & (b >= b_least) & _facing(a, a_facing, leftward) & _facing(b, b_facing, leftward)
            if same:
                swapped = _facing(b, a_facing, step >= 0) & _facing(a, b_facing, step >= 0)
                fits = fits | (b >= a_least) & (a >= b_least) & swapped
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
        module, row, scale = modules[number], scores[number], _scale(modules[number])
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
                    n = _add_pairs(slots, a_slots, b_slots, module[k], least_step(module[k], widths), span, events, n)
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
                row[promoter] = max(np.int64(row[promoter]), best[lane] * scale >> SCALE_BITS)


@helper
def _fits(term: Array, a: int, b: int, leftward: bool) -> bool:
    passes = level_of(a) >= term[enc.CUTOFF] * PER_UNIT and level_of(b) >= term[enc.SECOND_CUTOFF] * PER_UNIT
    return passes and faces(term, a, b, leftward)


@helper
def _in_window(index: SiteIndex, at: int, stop: int, least: int, begin: int, span: int) -> tuple[int, int, int]:
    """Of the sites from `at` that reach a level: where those in the window begin and end, and the next `begin` at
    which one leaves it or enters."""
    centres, marks = index.centres, index.marks
    while at < stop and (centres[at] < begin or level_of(marks[at]) < least):
        at += 1
    end = at
    while end < stop and (centres[end] < begin + span or level_of(marks[end]) < least):
        end += 1
    return at, end, min(centres[at] + 1 if at < stop else _NEVER, centres[end] - span + 1 if end < stop else _NEVER)


@helper
def _best_matches(index: SiteIndex, term: Array, firsts: tuple[int, int], seconds: tuple[int, int]) -> int:
    """The summed levels of a term's best matches among these sites. Each round takes the best of those that are left,
    so that no list of them is needed."""
    centres, marks, is_pair = index.centres, index.marks, term[enc.SECOND] != enc.ABSENT
    same, nearest = term[enc.FIRST] == term[enc.SECOND], least_step(term, index.widths) if is_pair else 0
    total, n_wanted, ceiling = 0, term[enc.COUNT], _NEVER
    while n_wanted > 0:
        best, n_best, n_left, sum_left = 0, 0, 0, np.int64(0)
        for i in range(firsts[0], firsts[1]):
            for j in range(i + 1 if same else seconds[0], seconds[1] if is_pair else seconds[0] + 1):
                level = level_of(marks[i])
                fits = level >= term[enc.CUTOFF] * PER_UNIT
                if is_pair:
                    step = centres[j] - centres[i]
                    if step > 2 * term[enc.FARTHEST]:
                        break
                    level += level_of(marks[j])
                    fits = nearest <= abs(step) <= 2 * term[enc.FARTHEST] and (
                        _fits(term, marks[i], marks[j], step < 0) or (same and _fits(term, marks[j], marks[i], True))
                    )
                if fits and level < ceiling:
                    best, n_best = max(best, level), 1 if level > best else n_best + (level == best)
                    n_left, sum_left = n_left + 1, sum_left + level
        if n_left <= n_wanted:
            return total + np.int32(sum_left)  # type: ignore[return-value]
        total, n_wanted, ceiling = total + best * min(n_best, n_wanted), n_wanted - n_best, best
    return total


@kernel
def swept(index: SiteIndex, module: Array, promoter: int, state: Array) -> int:
    """A module's score, on the GPU and in promoters that are too crowded for the CPU's vectors.

    The window moves from one place where a term's sites change to the next, and only that term is scored again.
    `state` has room for four numbers for each term.
    """
    cursors, second_cursors, values, changes = state[0], state[1], state[2], state[3]
    spans, span, k = index.spans, 2 * module[0, enc.WINDOW], 0
    for place in range(len(values)):
        first, second = module[1 + place, enc.FIRST], module[1 + place, enc.SECOND]
        cursors[place], second_cursors[place] = spans[max(first, 0), promoter, 0], spans[max(second, 0), promoter, 0]
        values[place], changes[place] = 0, _NEVER if first == enc.ABSENT else 0
    begin, total, best = 0, 0, 0
    while True:
        following = _NEVER
        for place in range(len(changes)):
            if changes[place] < following:
                k, following = place, changes[place]
        if following > begin:
            begin, best = following, max(best, total)
        if begin == _NEVER:
            return best * _scale(module) >> SCALE_BITS
        term = module[1 + k]
        first, second = term[enc.FIRST], term[enc.SECOND]
        least, second_least = term[enc.CUTOFF] * PER_UNIT, term[enc.SECOND_CUTOFF] * PER_UNIT
        least = min(least, second_least) if first == second else least
        at, end, change = _in_window(index, cursors[k], spans[first, promoter, 1], least, begin, span)
        second_at, second_end = at, end
        if second != enc.ABSENT and second != first:
            stop = spans[second, promoter, 1]
            second_at, second_end, other = _in_window(index, second_cursors[k], stop, second_least, begin, span)
            change = min(change, other)
        value = term[enc.IMPACT] * _best_matches(index, term, (at, end), (second_at, second_end))
        total += value - values[k]
        cursors[k], second_cursors[k], values[k], changes[k] = at, second_at, value, change
