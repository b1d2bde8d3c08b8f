"""The affinity model's sites, weak ones included, and its score of modules in every promoter.

A term's affinity is the summed strength of its sites, or pairs of sites, each weighted by where it lies. Its value is
log2(1 + affinity / 2^cutoff). A module's score rises with the weighted sum of its terms' values.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array, Sequences
from cismo.engine.jit import helper, kernel
from cismo.engine.matrix import Matrix, background_of
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.hashing import distinct
from cismo.engine.modules.index import STRAND_BITS, SiteIndex
from cismo.engine.modules.scoring import CENTRE_MASK, LANES, LEVEL_SHIFT, ModuleScores, Scorer, faces
from cismo.engine.scan.scanner import LEVELS
from cismo.engine.scan.sites import LogOdds
from cismo.engine.simd import lane_bits, load, splat, store, where, within

LEAST_LOG_ODDS, MOST_LOG_ODDS = 2, 13  # in nats
MODULE_PSEUDO_SHARE = 0.1  # with the usual share, a model finds far fewer new targets
# A site weighs 64 in the window. Over a shoulder as long as the window, or this many bases, it falls to a fifth.
PLACE_BITS, INSIDE, OUTSIDE, SHOULDER, SLOPE_BITS = 6, 64, 13, 150, 12
WEAKEST_PAIR = 1 << 8  # the product of two strengths: log odds that sum to 8
PAIR_SHIFT = 4  # of that product, so that sums fit 32 bits
PAIR_DISCOUNT, LEAST_PAIR_CUTOFF = 6, 4  # a pair's cut-off is the sum of its members', less the discount
MOST_AFFINITY = 1 << 30
LENGTH_BITS, USUAL_LENGTH, ADDED_LENGTH = 8, 1000, 100
PER_BIT = 32  # a term's value is a whole number of these, below 1024
BEND = 355  # log2(1 + x) is within 0.008 of x + x (1 - x) BEND / 1024
UNIT_SUM = enc.WEIGHT_UNITS * PER_BIT  # a weighted sum of 1
_LEAST_OVERLAP = 200  # spares promoters of little over 1,000 bases a second tile


def gc_content(sequences: Sequences) -> float:
    """The background of the odds."""
    return round(float(background_of(sequences.letter_frequencies()[1:3].sum())[1:3].sum()), 2)


def odds_index(
    device: Device, matrices: Sequence[Matrix], gc: float, sequences: Sequences, weights: Array | None = None
) -> SiteIndex:
    """A site's level is its strength: 2 to the power of its log odds in nats, which is its odds to the power 0.69.

    The odds themselves would leave all to the best site. `weights` has a factor for a site centred on each base.
    """
    odds = LogOdds(matrices, background_of(gc), MODULE_PSEUDO_SHARE)
    least_levels = np.ceil(odds.levels_at_bits(LEAST_LOG_ODDS / np.log(2))).clip(1, LEVELS + 1)
    hits = odds.scanner(device, least_levels).scan(sequences)
    index = SiteIndex.of(hits, np.array([matrix.width for matrix in matrices]), sequences, merge_shifts=False)
    marks, bounds = index.marks.copy(), index.offsets[:: index.n_promoters]
    for number in range(len(matrices)):
        own = slice(bounds[number], bounds[number + 1])
        nats = odds.bits_by_level(number) * np.log(2)
        strengths = (2 ** np.minimum(nats, MOST_LOG_ODDS))[marks[own] >> STRAND_BITS]
        if weights is not None:
            n_sites = np.diff(index.offsets[number * index.n_promoters :][: index.n_promoters + 1])
            strengths *= weights[np.repeat(sequences.offsets[:-1], n_sites) + index.centres[own] // 2]
        levels = np.rint(strengths).clip(1, 2**MOST_LOG_ODDS - 1).astype(np.uint16)
        marks[own] = levels << STRAND_BITS | marks[own] & (1 << STRAND_BITS) - 1
    return replace(index, marks=marks)


@kernel
def best_centres(offsets: Array, centres: Array, marks: Array, lengths: Array) -> Array:
    """Shape (matrices, promoters): the doubled centre of the first strongest site, or else of the promoter."""
    best = np.empty(len(offsets) - 1, np.int32)
    for cell in range(len(best)):
        strongest, best[cell] = 0, lengths[cell % len(lengths)]
        for site in range(offsets[cell], offsets[cell + 1]):
            if marks[site] >> STRAND_BITS > strongest:
                strongest, best[cell] = marks[site] >> STRAND_BITS, centres[site]
    return best.reshape(-1, len(lengths))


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
    """For pairs up to `distance` apart. The index's levels are strengths, as `odds_index` makes them.

    `origins` has each promoter's base at position 0, counted from its first.
    """

    def __init__(self, device: Device, index: SiteIndex, origins: Array, distance: int) -> None:
        super().__init__(device, index, overlap=max(distance + 1, _LEAST_OVERLAP))
        lengths = index.lengths.astype(np.int32)
        self._factors = device.put(np.rint(length_factors(lengths) * (1 << LENGTH_BITS)).astype(np.int32))
        anchors = np.zeros((enc.BEST_SITE + len(index.widths), len(lengths)), np.int32)  # doubled
        anchors[enc.ORIGIN], anchors[enc.END], anchors[enc.CENTRE] = 2 * origins, 2 * lengths, lengths
        anchors[enc.BEST_SITE :] = best_centres(index.offsets, index.centres, index.marks, lengths)
        if not isinstance(device, Gpu):
            anchors = anchors[:, self.tiles.promoters] - self.tiles.starts
        self._anchors = device.put(anchors)

    def score(self, modules: DeviceArray) -> ModuleScores:
        return self.weigh(modules, self.term_values(modules))

    def term_values(self, modules: DeviceArray) -> TermValues:
        """A term that many modules hold in the same window is scored once."""
        row_of, terms, rows = distinct(self.device.xp, self.keys.of_terms(modules).ravel())
        table = self.new_table(rows, np.int16)
        arguments = self.widths, self._anchors, self._factors, modules, terms, rows, table
        if isinstance(self.device, Gpu):
            sizes = self.n_promoters, modules.shape[1]
            self._launch(self.device, "term_values", len(rows), *self.sites, *arguments, *sizes)
        else:
            tiles = self.tiles
            _term_values(tiles.slots, tiles.first_slot, tiles.promoters, tiles.own_lengths, *arguments)
        return TermValues(table, row_of.reshape(len(modules), -1))

    def weigh(self, modules: DeviceArray, values: TermValues) -> ModuleScores:
        """The scores, from the modules' own IMPACT and INTERCEPT."""
        xp = self.device.xp
        table = xp.empty((len(modules), self.n_promoters), np.uint16)
        if isinstance(self.device, Gpu):
            self._launch(
                self.device, "weigh", len(modules), *values, modules, table, self.n_promoters, modules.shape[1]
            )
        else:
            _weigh(*values, modules, table)
        return ModuleScores(table, xp.where(enc.is_present(modules), xp.arange(len(modules), dtype=np.int32), -1))

    @staticmethod
    def _launch(gpu: Gpu, name: str, n_blocks: int, *arguments: Any) -> None:
        gpu.launch("modules/affinity/score.cu", name, (n_blocks,), *arguments, threads=128)


@helper
def _least(a: Any, b: int) -> Any:
    return where(a < b, a, b)


@helper
def _place_weight(step: Any, window: int, shoulder: int, slope: int) -> Any:
    """`step` runs from the middle of the window. It and `shoulder` are doubled, so `window` is the half-length."""
    beyond = where(step < 0, step * -1, step) - window
    return splat(np.int32(INSIDE)) - (_least(where(beyond >= 0, beyond, 0), shoulder) * slope >> SLOPE_BITS)


@helper
def _value(affinity: int, factor: int, shift: int) -> int:
    """log2(1 + affinity * factor / 2^(shift + LENGTH_BITS)), from the bits of a float that holds it exactly."""
    bits = int(np.float64((1 << LENGTH_BITS) + (affinity * factor >> shift)).view(np.int64)) >> 42
    fraction = bits & 1023
    log = bits - (1023 + LENGTH_BITS << 10) + (fraction * (1024 - fraction) * BEND >> 20)
    return min(log * PER_BIT + 512 >> 10, 1023)


@kernel
def _term_values(
    slots: Array,
    first_slot: Array,
    promoters: Array,
    own_lengths: Array,
    widths: Array,
    anchors: Array,
    factors: Array,
    modules: Array,
    terms: Array,
    rows: Array,
    table: Array,
) -> None:
    n_blocks, n_places = len(promoters) // LANES, modules.shape[1] - 1
    by_tile, affinities = np.empty(len(promoters), np.int32), np.empty(len(factors), np.int64)
    for number in range(len(terms)):
        if rows[number] < 0:
            continue
        module = modules[terms[number] // n_places]
        header, term = module[0], module[1 + terms[number] % n_places]
        first, second, window = term[enc.FIRST], term[enc.SECOND], header[enc.WINDOW]
        shoulder = 2 * min(window, SHOULDER)
        slope = 0 if header[enc.ANCHOR] == enc.WHOLE else ((INSIDE - OUTSIDE << SLOPE_BITS) - 1) // shoulder + 1
        anchor, offset = anchors[header[enc.ANCHOR]], 2 * header[enc.OFFSET]
        if second == enc.ABSENT:
            shift = PLACE_BITS + term[enc.CUTOFF]
            for block in range(n_blocks):
                middle, own_length = load(anchor, block * LANES) - offset, load(own_lengths, block * LANES)
                total = splat(np.int32(0))
                for slot in range(first_slot[first * n_blocks + block], first_slot[first * n_blocks + block + 1]):
                    site = load(slots, slot * LANES)
                    centre = site & CENTRE_MASK
                    weighted = (site >> LEVEL_SHIFT) * _place_weight(centre - middle, window, shoulder, slope)
                    total = _least(where(centre < own_length, total + weighted, total), MOST_AFFINITY)
                store(by_tile, block * LANES, total)
        else:
            cutoff = pair_cutoff(term[enc.CUTOFF], term[enc.SECOND_CUTOFF])
            shift, same = PLACE_BITS + cutoff - PAIR_SHIFT, first == second
            a_facing, b_facing = term[enc.FACING], term[enc.SECOND_FACING]
            nearest = max(2 * term[enc.NEAREST], widths[first] + widths[second] - 2 * enc.OVERLAP, 1)
            n_distances = max(0, 2 * term[enc.FARTHEST] - nearest + 1)
            for block in range(n_blocks):
                middle, own_length = load(anchor, block * LANES) - offset, load(own_lengths, block * LANES)
                total = splat(np.int32(0))
                b_start, b_stop = first_slot[second * n_blocks + block], first_slot[second * n_blocks + block + 1]
                for i in range(first_slot[first * n_blocks + block], first_slot[first * n_blocks + block + 1]):
                    a = load(slots, i * LANES)
                    for j in range(i + 1 if same else b_start, b_stop):
                        b = load(slots, j * LANES)
                        strength = (a >> LEVEL_SHIFT) * (b >> LEVEL_SHIFT)
                        if not lane_bits(strength >= WEAKEST_PAIR):
                            break  # later sites are weaker still
                        step = (b & CENTRE_MASK) - (a & CENTRE_MASK)
                        leftward = step < 0
                        distance, left = where(leftward, step * -1, step), where(leftward, b, a) & CENTRE_MASK
                        fits = faces(a, a_facing, leftward) & faces(b, b_facing, leftward)
                        if same:
                            fits = fits | faces(b, a_facing, step >= 0) & faces(a, b_facing, step >= 0)
                        fits = fits & within(distance - nearest, n_distances)
                        fits = fits & (strength >= WEAKEST_PAIR) & (left < own_length)
                        weight = _place_weight(left + (distance >> 1) - middle, window, shoulder, slope)
                        total = _least(where(fits, total + (strength >> PAIR_SHIFT) * weight, total), MOST_AFFINITY)
                store(by_tile, block * LANES, total)
        affinities[:] = 0
        for tile in range(len(promoters)):
            affinities[np.uint64(promoters[tile])] += by_tile[tile]
        row = table[rows[number]]
        for promoter in range(len(row)):
            row[promoter] = _value(min(affinities[promoter], MOST_AFFINITY), factors[promoter], shift & 63)


@kernel
def _weigh(values: Array, row_of: Array, modules: Array, scores: Array) -> None:
    totals, half = np.empty(scores.shape[1], np.int32), enc.MAX_SCORE // 2
    for number in range(len(modules)):
        totals[:] = modules[number, 0, enc.INTERCEPT] * PER_BIT
        for place in range(row_of.shape[1]):
            if row_of[number, place] >= 0:
                row, weight = values[row_of[number, place]], modules[number, 1 + place, enc.IMPACT]
                for promoter in range(len(totals)):
                    totals[promoter] += weight * row[promoter]
        own = scores[number]
        for promoter in range(len(totals)):
            total = np.float64(totals[promoter])
            own[promoter] = half + np.int32(half * total / (UNIT_SUM + abs(total)))
