"""The E step of expectation maximisation. A region has no site, or else one, two or three that do not overlap."""

from typing import NamedTuple

import numpy as np

from cismo.engine.device import DeviceArray, Gpu
from cismo.engine.dna import Array
from cismo.engine.fixed import ONE, exact_log, fixed_log
from cismo.engine.jit import helper, kernel
from cismo.engine.motifs.candidates import Candidates, Cells, find_candidates
from cismo.engine.motifs.matrices import MAX_WIDTH
from cismo.engine.portable import launch, threads, with_helpers

FLANK = 12  # the most columns that are counted on either side of a matrix
COLUMNS = FLANK + MAX_WIDTH + FLANK  # of a tally
ONE_SITE, TWO_SITES, THREE_SITES = 0.7, 0.22, 0.08  # of the regions that have sites
LEAST_FITTED = ONE  # a score. A matrix is fitted to weaker windows than those that it is judged by in a control
HALVINGS = 14  # of the range of a share
AFFINITY_STEPS = 1024  # to a unit


class Expectation(NamedTuple):
    candidates: Candidates
    weights: DeviceArray  # the chance that each candidate is a site, in fixed point
    odds: DeviceArray  # (cells,) the likelihood ratio of a region, if it has sites
    likelihood: DeviceArray  # (matrices,) ln of the likelihood ratio of the whole set, with the prior of its share


def expect(cells: Cells, frequencies: DeviceArray, widths: DeviceArray) -> Expectation:
    device, candidates = cells.scope.device, find_candidates(cells, frequencies, widths, LEAST_FITTED)
    odds, before = region_odds(cells, candidates, widths)
    shares, likelihood = fit_shares(cells, odds, 3.0, 1.0)
    after, weights = device.xp.empty_like(before), device.xp.empty(len(before), np.int32)
    given = candidates, widths, cells.shifts, cells.scope.exposure, shares, odds, before
    launch(device, _weigh_sites, len(cells), *given, after, weights)
    return Expectation(candidates, weights, odds, likelihood)


def region_odds(cells: Cells, candidates: Candidates, widths: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
    """The likelihood ratio of each cell if it has sites; and the sums over one and over two windows up to each."""
    device = cells.scope.device
    odds, before = device.xp.empty(len(cells)), device.xp.empty((len(candidates.places), 2))
    launch(device, _sum_over_sites, len(cells), candidates, widths, before, odds)
    return odds, before


@kernel
def _sum_over_sites(candidates: Candidates, widths: Array, before: Array, odds: Array) -> None:
    matrices, firsts, places, ratios = candidates.matrices, candidates.firsts, candidates.places, candidates.ratios
    for cell in threads(len(odds)):
        clear, width = np.uint64(firsts[cell]), widths[np.uint64(matrices[cell])]
        one, two, three, clear_one, clear_two = 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(clear, np.uint64(firsts[cell + 1])):
            while (places[clear] >> 1) + width <= places[i] >> 1:
                clear_one, clear_two = before[clear, 0], before[clear, 1]
                clear += np.uint64(1)
            one, two, three = one + ratios[i], two + ratios[i] * clear_one, three + ratios[i] * clear_two
            before[i, 0], before[i, 1] = one, two
        chance = 1 / candidates.n_windows[cell]  # that a site lies in a given one
        odds[cell] = chance * (ONE_SITE * one + chance * (2 * TWO_SITES * two + chance * (6 * THREE_SITES * three)))


@kernel
def _weigh_sites(
    candidates: Candidates,
    widths: Array,
    shifts: Array,
    exposure: Array,
    shares: Array,
    odds: Array,
    before: Array,
    after: Array,
    weights: Array,
) -> None:
    """`after` is room for the sums over one and over two windows from each on."""
    matrices, firsts, places, ratios = candidates.matrices, candidates.firsts, candidates.places, candidates.ratios
    for cell in threads(len(odds)):
        k, first, last = np.uint64(matrices[cell]), firsts[cell], firsts[cell + 1] - 1
        own = shares[k] * exposure[np.uint64(cell + shifts[k])]
        chance, width, beyond, clear = 1 / candidates.n_windows[cell], widths[k], last, last
        scale = ONE * chance * own / (1 - shares[k] + own * odds[cell])
        one, two, later_one, later_two = 0.0, 0.0, 0.0, 0.0
        for back in range(last, first - 1, -1):
            i = np.uint64(back)
            start = places[i] >> 1
            while places[np.uint64(beyond)] >> 1 >= start + width:
                later_one, later_two = after[np.uint64(beyond), 0], after[np.uint64(beyond), 1]
                beyond -= 1
            while clear >= first and (places[np.uint64(clear)] >> 1) + width > start:
                clear -= 1
            one, two = one + ratios[i], two + ratios[i] * later_one
            after[i, 0], after[i, 1] = one, two
            others, pairs = later_one, later_two
            if clear >= first:
                others += before[np.uint64(clear), 0]
                pairs += before[np.uint64(clear), 1] + before[np.uint64(clear), 0] * later_one
            weight = (
                scale * ratios[i] * (ONE_SITE + chance * (2 * TWO_SITES * others + chance * 6 * THREE_SITES * pairs))
            )
            weights[i] = np.int32(weight)


def fit_shares(cells: Cells, odds: DeviceArray, with_sites: float, without: float) -> tuple[DeviceArray, DeviceArray]:
    """For each matrix, the likeliest share of regions that have sites, given so many imagined ones of each kind.

    Also its log likelihood ratio.
    """
    device, n_matrices = cells.scope.device, len(cells.bounds) - 1
    results = device.xp.empty(n_matrices), device.xp.empty(n_matrices)
    arguments = cells.firsts, cells.shifts, cells.scope.exposure, odds, with_sites, without, *results
    if isinstance(device, Gpu):
        n_threads = min(32 * cells.grid[1], 512)
        device.launch(_source(), "bisect_shares", (n_matrices,), *arguments, threads=n_threads)
    else:
        _bisect_shares(*arguments)
    return results


def _source() -> str:
    return with_helpers("motifs/likelihood.cu", surplus, log_ratio)


@helper
def surplus(share: float, exposure: float, odds: float) -> np.int32:
    """The chance that a region has sites, less that chance before its bases were seen; in fixed point."""
    own, rest = share * exposure, 1 - share
    return np.int32(ONE * own * rest * (odds - 1) / ((rest + own * odds) * (rest + own)))


@helper
def log_ratio(share: float, exposure: float, odds: float) -> int:
    """Of a region's likelihood to that of its background, in fixed point. Its exposure multiplies its odds of sites."""
    return fixed_log((1 - share + share * exposure * odds) / (1 - share + share * exposure))


@kernel
def _bisect_shares(
    firsts: Array,
    shifts: Array,
    exposure: Array,
    odds: Array,
    with_sites: float,
    without: float,
    shares: Array,
    likelihood: Array,
) -> None:
    for k in range(len(shares)):
        own, exposed = odds[firsts[k] : firsts[k + 1]], exposure[firsts[k] + shifts[k] :]
        share, step = 0.5, 0.25
        for _ in range(HALVINGS):
            total = 0
            for i in range(len(own)):
                total += int(surplus(share, exposed[i], own[i]))
            share += step if total / ONE + with_sites * (1 - share) > without * share else -step
            step /= 2
        total = 0
        for i in range(len(own)):
            total += log_ratio(share, exposed[i], own[i])
        shares[k] = share
        likelihood[k] = total / ONE + with_sites * exact_log(share) + without * exact_log(1 - share)


def affinities(cells: Cells, frequencies: DeviceArray, widths: DeviceArray) -> Array:
    """For each cell, how strongly the matrix would bind that region, in AFFINITY_STEPS."""
    device, candidates = cells.scope.device, find_candidates(cells, frequencies, widths)
    found = device.xp.empty(len(cells), np.int16)
    launch(device, _sum_affinities, len(cells), candidates, cells.shifts, cells.scope.exposure, found)
    return device.get(found)


@kernel
def _sum_affinities(candidates: Candidates, shifts: Array, exposure: Array, found: Array) -> None:
    for cell in threads(len(found)):
        total = 0.0
        for i in range(np.uint64(candidates.firsts[cell]), np.uint64(candidates.firsts[cell + 1])):
            total += candidates.ratios[i]
        own = exposure[np.uint64(cell + shifts[np.uint64(candidates.matrices[cell])])]
        found[cell] = np.int32(AFFINITY_STEPS * exact_log(1 + 3 * own * total / candidates.n_windows[cell]) + 0.5)


def tally(cells: Cells, candidates: Candidates, weights: DeviceArray, widths: DeviceArray, flank: int) -> DeviceArray:
    """The letters of each matrix's sites, each site counted by its weight, in fixed point.

    The shape is (matrices, COLUMNS, 5), with a matrix's first column at FLANK. With a `flank`, up to so many bases on
    either side are counted too, and after A, C, G and T comes the sum of their -ln(background probability).
    """
    device, dataset = cells.scope.device, cells.scope.dataset
    sums = device.xp.zeros((len(widths), COLUMNS, 5), np.int64)
    sites = cells.firsts, candidates.firsts, candidates.places, weights
    arguments = dataset.words, dataset.reach, dataset.costs, *sites, widths, flank, sums
    if isinstance(device, Gpu):
        device.launch(_source(), "tally", cells.grid, *arguments, threads=COLUMNS)
    else:
        _tally(*arguments)
    return sums


@kernel
def _tally(
    words: Array,
    reach: Array,
    costs: Array,
    first_cells: Array,
    firsts: Array,
    places: Array,
    weights: Array,
    widths: Array,
    most_flank: int,
    sums: Array,
) -> None:
    """A site that lies whole within its flanks is counted two letters at a time, in the order of the DNA."""
    pairs, backgrounds = np.empty((2, COLUMNS // 2, 16), np.int64), np.empty((2, COLUMNS), np.int64)
    for k in range(len(widths)):
        width, flank, own = widths[k], min(most_flank, MAX_WIDTH - widths[k]), sums[k]
        span, pairs[:], backgrounds[:] = width + 2 * flank, 0, 0
        for i in range(np.uint64(firsts[first_cells[k]]), np.uint64(firsts[first_cells[k + 1]])):
            weight, first, reverse = np.int64(weights[i]), (places[i] >> 1) - flank, np.uint64(places[i] & 1)
            left, right = 0, span
            if first >= 0 and reach[np.uint64(first)] >= span:
                for pair in range(np.uint64(span + 1 >> 1)):
                    pairs[reverse, pair, np.uint64(words[np.uint64(first + 2 * np.int64(pair))] & 15)] += weight
            else:
                left, right = max(-first, 0), min(span, flank + reach[first + flank])
                while reach[first + left] <= flank - left:
                    left += 1
                for j in range(left, right):
                    column, letter = (span - 1 - j, ~words[first + j]) if reverse else (j, words[first + j])
                    own[FLANK - flank + column, letter & 3] += weight
            for j in range(np.uint64(left), np.uint64(right if most_flank else left)):
                at = np.uint64(first + np.int64(j))
                cost = np.uint32(costs[at + np.uint64(1)] - costs[at])
                backgrounds[reverse, j] += np.int64(np.uint64(np.uint32(weight)) * np.uint64(cost) >> np.uint64(20))
        for j in range(span):
            forward, backward = own[FLANK - flank + j], own[FLANK - flank + span - 1 - j]
            for letters in range(16):
                letter = letters >> 2 * (j & 1) & 3
                forward[letter] += pairs[0, j >> 1, letters]
                backward[3 - letter] += pairs[1, j >> 1, letters]
            forward[4] += backgrounds[0, j]
            backward[4] += backgrounds[1, j]
