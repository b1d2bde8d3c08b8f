"""The affinity model's score of modules in every promoter.

A term's affinity is the summed strength of its sites, or pairs of sites, each weighted by where it lies. Its value is
log2(1 + affinity / 2^cutoff). A module's score rises with the weighted sum of its terms' values.
"""

from typing import Any, NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.hashing import Distinct, distinct
from cismo.engine.modules.index import SiteIndex, faces, least_step, level_of
from cismo.engine.modules.logic import ModuleScores, Scorer
from cismo.engine.modules.tiles import CENTRE_MASK, LANES, LEVEL_SHIFT, MARK_SHIFT, Tiles, make_tiles
from cismo.engine.portable import launch, threads
from cismo.engine.simd import lane_bits, load, lowest_bit, splat, store, where

# A site weighs 64 in the window. Over a shoulder as long as the window, or this many bases, it falls to a fifth.
PLACE_BITS, OUTSIDE, SHOULDER, SLOPE_BITS = 6, 13, 150, 12
INSIDE = 1 << PLACE_BITS
WEAKEST_PAIR = 1 << 8  # the product of two strengths: log odds that sum to 8
PAIR_SHIFT = 4  # of that product, so that sums fit 32 bits
PAIR_DISCOUNT, LEAST_PAIR_CUTOFF = 6, 4  # a pair's cut-off is the sum of its members', less the discount
MOST_AFFINITY = 1 << 30
LENGTH_BITS, USUAL_LENGTH, ADDED_LENGTH = 8, 1000, 100
PER_BIT = 32  # a term's value is a whole number of these, below 1024
BEND = 355  # log2(1 + x) is within 0.008 of x + x (1 - x) BEND / 1024
_LISTED_AT_ONCE = 1024  # slots with pairs, before the CPU adds those up


class TermSites(NamedTuple):
    tiles: Tiles
    widths: DeviceArray
    totals: DeviceArray  # (matrices, promoters): the summed strengths
    anchors: DeviceArray  # (kinds of ANCHOR, tiles), doubled and counted from a tile's start
    factors: DeviceArray  # (promoters): of their lengths


class TermValues(NamedTuple):
    table: DeviceArray  # (rows, promoters), in 1/PER_BIT
    row_of: DeviceArray  # (modules, places); -1 for an empty one


@helper
def pair_cutoff(first: int, second: int) -> int:
    return max(first + second - PAIR_DISCOUNT, LEAST_PAIR_CUTOFF)


def length_factors(lengths: Array) -> Array:
    """A long region has more chance sites, but a real site is worth as much in it: the square root is half-way."""
    return np.sqrt((USUAL_LENGTH + ADDED_LENGTH) / (lengths + ADDED_LENGTH))


class AffinityScorer(Scorer):
    """For pairs up to `distance` apart. The index's levels are strengths, as `Strengths` makes them.

    `origins` has each promoter's base at position 0, counted from its first.
    """

    def __init__(self, device: Device, index: SiteIndex, origins: Array, distance: int) -> None:
        super().__init__(device, index)
        xp, lengths, tiles = device.xp, device.get(index.lengths), make_tiles(device, index, overlap=distance + 1)
        totals = xp.empty(index.spans.shape[:2], np.int32)
        anchors = xp.zeros((enc.BEST_SITE + len(totals), len(lengths)), np.int32)
        anchors[enc.ORIGIN : enc.BEST_SITE] = device.put(np.array([2 * origins, 2 * lengths, lengths], np.int32))
        launch(device, _summarise, totals.size, index, totals, anchors[enc.BEST_SITE :])
        factors = device.put(np.rint(length_factors(lengths) * (1 << LENGTH_BITS)).astype(np.int32))
        self.sites = TermSites(
            tiles, index.widths, totals, anchors.take(tiles.promoters, axis=1) - tiles.starts, factors
        )

    def score(self, models: DeviceArray) -> ModuleScores:
        return self.weigh(models, self.term_values(models))

    def term_values(self, models: DeviceArray) -> TermValues:
        """A term that many modules hold in the same window is scored once."""
        modules = models.reshape(-1, *models.shape[2:])
        found = distinct(self.device, modules, by_term=True)
        table = self.device.xp.empty((len(found.things), self.n_promoters), np.int16)
        if isinstance(self.device, Gpu):
            # Most terms are absent or repeated, and a thread takes further ones if they are not.
            launch(self.device, _values_by_thread, 32 * len(table), self.sites, modules, found, table)
        else:
            numbers, places = np.divmod(found.things, modules.shape[1] - 1)
            headers, terms = modules[numbers, 0], modules[numbers, 1 + places]
            order = np.lexsort((terms[:, enc.SECOND], terms[:, enc.FIRST]))
            _values_by_vector(self.sites, headers[order], terms[order], order, table)
        return TermValues(table, found.row_of)

    def weigh(self, models: DeviceArray, values: TermValues) -> ModuleScores:
        """The scores, from the modules' own IMPACT and INTERCEPT."""
        xp, modules = self.device.xp, models.reshape(-1, *models.shape[2:])
        table, row_of = xp.empty((len(modules), self.n_promoters), np.uint16), xp.empty(len(modules), np.int32)
        weigh = _weigh_by_thread if isinstance(self.device, Gpu) else _weigh_by_vector
        launch(self.device, weigh, table.size, values, modules, table, row_of)
        return ModuleScores(table, row_of.reshape(models.shape[:2]))


@kernel
def _summarise(index: SiteIndex, totals: Array, best_centres: Array) -> None:
    """The best centre is that of the first strongest site, or else that of the promoter."""
    for cell in threads(len(totals) * len(index.lengths)):
        matrix, promoter = cell // len(index.lengths), cell % len(index.lengths)
        total, strongest, centre = 0, 0, index.lengths[promoter]
        for site in range(index.spans[matrix, promoter, 0], index.spans[matrix, promoter, 1]):
            strength = level_of(index.marks[site])
            centre = index.centres[site] if strength > strongest else centre
            total, strongest = min(total + strength, MOST_AFFINITY), max(strongest, strength)
        totals[matrix, promoter], best_centres[matrix, promoter] = total, centre


class _Window(NamedTuple):
    """In doubled bases."""

    half: int
    shoulder: int
    slope: int


@helper
def _window_of(header: Array) -> _Window:
    shoulder = 2 * min(header[enc.WINDOW], SHOULDER)
    slope = 0 if header[enc.ANCHOR] == enc.WHOLE else ((INSIDE - OUTSIDE << SLOPE_BITS) - 1) // shoulder + 1
    return _Window(header[enc.WINDOW], shoulder, slope)


@helper
def _place_weight(window: _Window, step: int) -> int:
    """`step` runs from the middle of the window."""
    return INSIDE - (min(max(abs(step) - window.half, 0), window.shoulder) * window.slope >> SLOPE_BITS)


@helper
def _pair_affinity(term: Array, window: _Window, middle: int, a: int, b: int) -> int:
    """Of two sites that are strong enough and at the right distance, if they have the orientations."""
    leftward, a_mark, b_mark = b & CENTRE_MASK < a & CENTRE_MASK, a >> MARK_SHIFT, b >> MARK_SHIFT
    fits = faces(term, a_mark, b_mark, leftward)
    if term[enc.FIRST] == term[enc.SECOND]:
        fits |= faces(term, b_mark, a_mark, not leftward)
    strength, centre = (a >> LEVEL_SHIFT) * (b >> LEVEL_SHIFT), (a & CENTRE_MASK) + (b & CENTRE_MASK) >> 1
    return fits * (strength >> PAIR_SHIFT) * _place_weight(window, centre - middle)


@helper
def _value(term: Array, affinity: int, factor: int) -> int:
    """log2(1 + affinity * factor / 2^(cut-off + LENGTH_BITS)), from the bits of a float that holds it exactly."""
    cutoff = term[enc.CUTOFF]
    if term[enc.SECOND] != enc.ABSENT:
        cutoff = pair_cutoff(cutoff, term[enc.SECOND_CUTOFF]) - PAIR_SHIFT
    scaled = np.int64(min(affinity, MOST_AFFINITY)) * factor >> (PLACE_BITS + cutoff & 63)
    bits = np.int32(np.float64((1 << LENGTH_BITS) + scaled).view(np.int64) >> 42)
    fraction = bits & 1023
    log = bits - (1023 + LENGTH_BITS << 10) + (fraction * (1024 - fraction) * BEND >> 20)
    return min(log * PER_BIT + 512 >> 10, 1023)  # type: ignore[return-value]


@helper
def _tile_affinity(sites: TermSites, term: Array, window: _Window, middle: int, tile: int) -> int:
    slots, first_slot, own_length = sites.tiles.slots, sites.tiles.first_slot, sites.tiles.own_lengths[tile]
    n_blocks, lane, total = len(sites.tiles.starts) // LANES, np.int64(tile & LANES - 1), np.int64(0)
    firsts, seconds = term[enc.FIRST] * n_blocks + tile // LANES, term[enc.SECOND] * n_blocks + tile // LANES
    if term[enc.SECOND] == enc.ABSENT:
        for slot in range(first_slot[firsts], first_slot[firsts + 1]):
            site = slots[lane + np.int64(slot) * LANES]
            strength = site >> LEVEL_SHIFT if site & CENTRE_MASK < own_length else 0
            total += strength * _place_weight(window, (site & CENTRE_MASK) - middle)
        return total  # type: ignore[return-value]
    nearest, farthest = least_step(term, sites.widths), 2 * term[enc.FARTHEST]
    b_start, b_stop = first_slot[seconds], first_slot[seconds + 1]
    for i in range(first_slot[firsts], first_slot[firsts + 1]):
        a = slots[lane + np.int64(i) * LANES]
        for j in range(i + 1 if firsts == seconds else b_start, b_stop):
            b = slots[lane + np.int64(j) * LANES]
            if (a >> LEVEL_SHIFT) * (b >> LEVEL_SHIFT) < WEAKEST_PAIR:
                break  # later sites are weaker still
            is_in_reach = nearest <= abs((b & CENTRE_MASK) - (a & CENTRE_MASK)) <= farthest
            if is_in_reach and min(a & CENTRE_MASK, b & CENTRE_MASK) < own_length:
                total += _pair_affinity(term, window, middle, a, b)
    return total  # type: ignore[return-value]


@kernel
def _values_by_thread(sites: TermSites, modules: Array, found: Distinct, table: Array) -> None:
    """For the GPU. 128 threads take a term, and neighbours among them read neighbouring tiles."""
    tiles, n_places = sites.tiles, modules.shape[1] - 1
    for thread in threads(found.n_things[0] << 7):
        number, place = found.things[thread >> 7] // n_places, found.things[thread >> 7] % n_places
        header, term, row = modules[number, 0], modules[number, 1 + place], table[found.row_of[number, place]]
        window, anchors, offset = _window_of(header), sites.anchors[header[enc.ANCHOR]], 2 * header[enc.OFFSET]
        for rank in range(thread & 127, len(row), 128):
            promoter, affinity = tiles.promoters[rank], np.int64(0)
            if term[enc.SECOND] == enc.ABSENT and not window.slope:
                affinity += np.int64(sites.totals[term[enc.FIRST], promoter]) * INSIDE
            else:
                for k in range(len(tiles.first_tile) - 1):
                    tile = tiles.first_tile[k] + rank
                    if tile >= tiles.first_tile[k + 1]:
                        break
                    affinity += _tile_affinity(sites, term, window, anchors[tile] - offset, tile)
            row[promoter] = _value(term, affinity, sites.factors[promoter])  # type: ignore[arg-type]


@helper
def _least(a: Any, b: int) -> Any:
    return where(a < b, a, b)


@helper
def _add_singles(sites: TermSites, header: Array, matrix: int, by_tile: Array, affinities: Array) -> None:
    tiles, window, n_blocks = sites.tiles, _window_of(header), len(by_tile) // LANES
    for block in range(n_blocks):
        middle = load(sites.anchors[header[enc.ANCHOR]], block * LANES) - 2 * header[enc.OFFSET]
        own_length, total = load(tiles.own_lengths, block * LANES), splat(np.int32(0))
        for slot in range(tiles.first_slot[matrix * n_blocks + block], tiles.first_slot[matrix * n_blocks + block + 1]):
            site = load(tiles.slots, slot * LANES)
            step = (site & CENTRE_MASK) - middle
            beyond = where(step < 0, step * -1, step) - window.half
            lost = _least(where(beyond >= 0, beyond, 0), window.shoulder) * window.slope >> SLOPE_BITS
            weighted = (site >> LEVEL_SHIFT) * (splat(np.int32(INSIDE)) - lost)
            total = _least(where(site & CENTRE_MASK < own_length, total + weighted, total), MOST_AFFINITY)
        store(by_tile, block * LANES, total)
    for tile in range(len(by_tile)):
        affinities[np.uint64(tiles.promoters[tile])] += by_tile[tile]


@helper
def _near_slots(slots: Array, block: int, i: int, start: int, stop: int, farthest: int, near: Array, n: int) -> int:
    """Append the slots from `start` in which a site is near that of slot `i`, and strong enough. Return their number.

    It takes no branch on what it finds, which could not be predicted.
    """
    a = load(slots, i * LANES)
    for j in range(start, stop):
        b, at = load(slots, j * LANES), np.uint64(n)
        lanes = lane_bits((a >> LEVEL_SHIFT) * (b >> LEVEL_SHIFT) >= WEAKEST_PAIR)
        if not lanes:
            break  # later sites are weaker still
        lanes &= lane_bits((b - (a - farthest) & CENTRE_MASK) <= 2 * farthest)
        near[at, 0], near[at, 1], near[at, 2], near[at, 3] = i, j, block, lanes
        n += lanes != 0
    return n


@helper
def _pairs_in(tiles: Tiles, near: Array, pairs: Array) -> int:
    """List the two sites, their tile and their distance, and return the number."""
    n = 0
    for k in range(len(near)):
        lanes = np.int64(near[k, 3])
        while lanes:
            lane, at, lanes = lowest_bit(lanes), np.uint64(n), lanes & lanes - 1
            a, b = tiles.slots[np.uint64(near[k, 0] * LANES + lane)], tiles.slots[np.uint64(near[k, 1] * LANES + lane)]
            tile, step = near[k, 2] * LANES + lane, abs((b & CENTRE_MASK) - (a & CENTRE_MASK))
            pairs[at, 0], pairs[at, 1], pairs[at, 2], pairs[at, 3] = a, b, tile, step
            n += min(a & CENTRE_MASK, b & CENTRE_MASK) < tiles.own_lengths[np.uint64(tile)]
    return n


@helper
def _add_listed(sites: TermSites, header: Array, term: Array, pairs: Array, chosen: Array, affinities: Array) -> None:
    window, anchors = _window_of(header), sites.anchors[header[enc.ANCHOR]]
    nearest, n = least_step(term, sites.widths), 0
    n_steps, offset = np.uint64(max(0, 2 * term[enc.FARTHEST] - nearest + 1)), 2 * header[enc.OFFSET]
    for at in range(len(pairs)):
        chosen[np.uint64(n)] = at
        n += int(np.uint64(pairs[at, 3] - nearest) < n_steps)
    for at in chosen[:n]:
        tile = np.uint64(pairs[at, 2])
        affinity = _pair_affinity(term, window, anchors[tile] - offset, pairs[at, 0], pairs[at, 1])
        affinities[np.uint64(sites.tiles.promoters[tile])] += affinity


@helper
def _add_pairs(sites: TermSites, headers: Array, terms: Array, room: Any, affinities: Array) -> None:
    """For terms of one couple of matrices, whose pairs of sites are sought once."""
    tiles, n_blocks, farthest, (near, pairs, chosen) = sites.tiles, len(sites.tiles.starts) // LANES, 0, room
    for term in terms:
        farthest = max(farthest, 2 * term[enc.FARTHEST])
    first, second = terms[0, enc.FIRST] * n_blocks, terms[0, enc.SECOND] * n_blocks
    block, i = 0, np.int64(tiles.first_slot[first])
    while block < n_blocks:
        n = 0
        while block < n_blocks and n < _LISTED_AT_ONCE:
            if i == tiles.first_slot[first + block + 1]:
                block += 1
                continue
            start, stop = (
                i + 1 if first == second else tiles.first_slot[second + block],
                tiles.first_slot[second + block + 1],
            )
            n, i = _near_slots(tiles.slots, block, i, start, stop, farthest, near, n), i + 1  # type: ignore[arg-type]
        listed = pairs[: _pairs_in(tiles, near[:n], pairs)]
        for k in range(len(terms)):
            _add_listed(sites, headers[k], terms[k], listed, chosen, affinities[k])


@kernel
def _values_by_vector(sites: TermSites, headers: Array, terms: Array, rows: Array, table: Array) -> None:
    """For the CPU. The terms are in order of their matrices."""
    n_promoters, by_tile = len(sites.factors), np.empty(len(sites.tiles.starts), np.int32)
    affinities = np.empty((max(1, 256 * _LISTED_AT_ONCE // n_promoters), n_promoters), np.int64)
    most, start = _LISTED_AT_ONCE + CENTRE_MASK // 2, 0  # no tile has more sites than bases
    room = np.empty((most, 4), np.int32), np.empty((LANES * most, 4), np.int32), np.empty(LANES * most, np.uint32)
    while start < len(terms):
        first, second, stop = terms[start, enc.FIRST], terms[start, enc.SECOND], start + 1
        while second != enc.ABSENT and stop < min(len(terms), start + len(affinities)):
            if terms[stop, enc.FIRST] != first or terms[stop, enc.SECOND] != second:
                break
            stop += 1
        is_whole = second == enc.ABSENT and headers[start, enc.ANCHOR] == enc.WHOLE
        for k in range(stop - start):
            for promoter in range(n_promoters):
                affinities[k, promoter] = sites.totals[first, promoter] * INSIDE if is_whole else 0
        if second != enc.ABSENT:
            _add_pairs(sites, headers[start:stop], terms[start:stop], room, affinities)
        elif not is_whole:
            _add_singles(sites, headers[start], first, by_tile, affinities[0])
        for k in range(start, stop):
            term, own, row = terms[k], affinities[k - start], table[rows[k]]
            for promoter in range(n_promoters):
                row[promoter] = _value(term, own[promoter], sites.factors[promoter])
        start = stop


@helper
def _score(total: int) -> int:
    """Of a weighted sum of values."""
    half = enc.MAX_SCORE // 2
    return half + np.int32(half * float(total) / (enc.WEIGHT_UNITS * PER_BIT + abs(float(total))))  # type: ignore[return-value]


@kernel
def _weigh_by_thread(values: TermValues, modules: Array, scores: Array, row_of: Array) -> None:
    for cell in threads(len(scores) * scores.shape[1]):
        number, promoter = cell // scores.shape[1], cell % scores.shape[1]
        module, rows, total = modules[number], values.row_of[number], modules[number, 0, enc.INTERCEPT] * PER_BIT
        for place in range(len(rows)):
            if rows[place] >= 0:
                total += module[1 + place, enc.IMPACT] * values.table[rows[place], promoter]
        scores[number, promoter] = _score(total)
        if not promoter:
            row_of[number] = number if enc.count_terms(module) else -1


@kernel
def _weigh_by_vector(values: TermValues, modules: Array, scores: Array, row_of: Array) -> None:
    totals = np.empty(scores.shape[1], np.int32)
    for number in range(len(modules)):
        row_of[number] = number if enc.count_terms(modules[number]) else -1
        if row_of[number] < 0:
            continue
        totals[:] = modules[number, 0, enc.INTERCEPT] * PER_BIT
        for place in range(values.row_of.shape[1]):
            if values.row_of[number, place] >= 0:
                row, weight = values.table[values.row_of[number, place]], modules[number, 1 + place, enc.IMPACT]
                for promoter in range(len(totals)):
                    totals[promoter] += weight * row[promoter]
        own = scores[number]
        for promoter in range(len(totals)):
            own[promoter] = _score(totals[promoter])
