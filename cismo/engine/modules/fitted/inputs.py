"""What a network reads of a batch of regions: the affinity of each matrix, and composition; and the gradient of that.

The sites are the motif search's candidates, and the gradient of a matrix is the search's tally of their letters. Every
other sum is made by one thread in one order, or in fixed point.
"""

from typing import NamedTuple

import numpy as np

from cismo.engine.device import Device, DeviceArray, Gpu
from cismo.engine.dna import Array, Sequences, gather
from cismo.engine.fixed import LN_2, ONE, exact_exp, exact_log
from cismo.engine.jit import helper, kernel
from cismo.engine.motifs.candidates import MOST_SCORE, Candidates, Cells, find_candidates
from cismo.engine.motifs.dataset import Dataset, Scope
from cismo.engine.motifs.likelihood import FLANK, tally
from cismo.engine.motifs.matrices import MAX_WIDTH
from cismo.engine.portable import launch, threads

Index = int | np.uint64
KNOTS = 6  # of a profile, which is straight between them
WORDS = 64  # of three letters, which composition counts
BEND = 60.0  # the odds at which a site's strength turns from linear to logarithmic, so that several sites add up
FLOOR = 5.0  # the affinity at which a term does
# The scan first rules windows out in quarters of a nat, which is coarse for soft matrices. So it is given twice each
# score, moved to where its own cap on a site falls on ours.
STRONGEST = 11
SCANNED_ZERO = MOST_SCORE // ONE - 2 * STRONGEST
CHUNK = 16  # regions whose gradient one thread adds up; a batch has a multiple of them
# A base that is ready to scan takes 7 bytes. Each of a CPU's threads would hold its own copy.
RESIDENT_ON_CPU, RESIDENT_ON_GPU = 1 << 24, 1 << 28
# A pair's columns: the other matrix or -1, the doubled distances, the orientations, and whether this one comes second.
PARTNER, NEAREST, FARTHEST, FACING, PARTNERS_FACING, IS_SECOND = range(6)


class Regions(NamedTuple):
    """All that a model reads of some regions."""

    sequences: Sequences  # masked
    origins: Array  # of each region, the base at position 0
    weights: Array | None  # of a site that is centred on each base

    def take(self, rows: Array) -> "Regions":
        taken, starts = self.sequences.take(rows), self.sequences.offsets[rows]
        weights = None if self.weights is None else gather(self.weights, starts, taken.lengths)
        return Regions(taken, self.origins[rows], weights)

    def split(self, n_bases: int) -> list["Regions"]:
        parts = self.sequences.split(n_bases)
        origins = np.split(self.origins, np.cumsum([len(own) for own in parts[:-1]], dtype=int))
        ends = np.cumsum([len(own.codes) for own in parts[:-1]], dtype=int)
        weights = [None] * len(parts) if self.weights is None else np.split(self.weights, ends)
        return list(map(Regions, parts, origins, weights))


class Batch(NamedTuple):
    """On a device."""

    dataset: Dataset
    origins: DeviceArray  # counted in the dataset's bases
    weights: DeviceArray  # empty if all are 1
    rows: DeviceArray  # (networks, regions)


class Feeder:
    """Regions stay on the device if they fit. Otherwise each batch is sent by itself."""

    def __init__(self, device: Device, regions: Regions) -> None:
        self.device, self._regions = device, regions
        most = RESIDENT_ON_GPU if isinstance(device, Gpu) else RESIDENT_ON_CPU
        self._resident = self._send(regions) if len(regions.sequences.codes) <= most else None

    def batch(self, rows: Array) -> Batch:
        if self._resident:
            return Batch(*self._resident, self.device.put(rows.astype(np.int32)))
        wanted, places = np.unique(rows, return_inverse=True)
        own = self.device.put(places.reshape(rows.shape).astype(np.int32))
        return Batch(*self._send(self._regions.take(wanted)), own)

    def _send(self, regions: Regions) -> tuple[Dataset, DeviceArray, DeviceArray]:
        sequences, origins, weights = regions
        dataset = Dataset.of([sequences], [np.full(5, 0.25**2)], [None]).on(self.device)
        weights = np.asarray(() if weights is None else weights, np.float32)
        return dataset, self.device.put(sequences.offsets[:-1] + origins), self.device.put(weights)


class Scanners(NamedTuple):
    """The matrices of all networks, end to end."""

    log_weights: DeviceArray  # (matrices, MAX_WIDTH, 4)
    offsets: DeviceArray  # added to a window's log weights. It is a site if the sum is above 0
    profiles: DeviceArray  # (matrices, strands, KNOTS): the ln of a site's weight at each knot
    widths: DeviceArray
    pairs: DeviceArray  # (matrices, 6)
    spans: DeviceArray  # (networks, 2): the positions of the first and the last knot. No DNA beyond them counts


class Affinities:
    """Of each network's matrices in its own regions of a batch."""

    def __init__(self, device: Device, scanners: Scanners, batch: Batch) -> None:
        xp, (n_networks, n_rows), n_matrices = device.xp, batch.rows.shape, len(scanners.widths)
        self._device, self._scanners, self._batch = device, scanners, batch
        bounds = np.arange(n_networks + 1) * n_rows
        scope = Scope(device, True, batch.dataset, batch.rows.ravel(), None, bounds, bounds[:0])
        self._cells = cells = Cells.of(scope, np.arange(n_matrices) // (n_matrices // n_networks))
        frequencies, self._profiles = xp.empty((n_matrices, MAX_WIDTH, 4)), xp.empty_like(scanners.profiles)
        launch(device, _exponentiate, n_matrices, scanners, frequencies, self._profiles)
        self.sites = sites = find_candidates(cells, frequencies, scanners.widths, SCANNED_ZERO * ONE)
        # By site: the weight of its place; its strength's slope in its score; its strength; its partners', or else 1.
        weights, self._rises, self.strengths, self.company = xp.empty((4, len(sites.places)))
        self.values, self._sums = xp.empty((2, n_networks, n_rows, n_matrices // n_networks))
        launch(device, _weigh_sites, len(cells), scanners, self._profiles, batch, sites, weights)
        launch(device, _strengthen_sites, len(weights), sites.ratios, weights, self._rises, self.strengths)
        launch(device, _sum_sites, len(cells), scanners, sites, self.strengths, self.company, self._sums, self.values)

    def gradient(self, slopes: DeviceArray) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """Of the log weights, the offsets and the profiles, from that of the values."""
        device, scanners, xp = self._device, self._scanners, self._device.xp
        by_site = xp.empty(len(self.strengths), np.int32)
        by_knot = xp.zeros((len(self._cells) // CHUNK, 2, KNOTS), np.int64)
        given = self.sites, self._rises, self.strengths, self.company, slopes / (FLOOR + self._sums)
        launch(device, _share_slopes, len(by_knot), scanners, self._profiles, self._batch, *given, by_site, by_knot)
        letters = tally(self._cells, self.sites, by_site, scanners.widths, 0)[:, FLANK : FLANK + MAX_WIDTH, :4]
        profiles = by_knot.reshape(len(letters), -1, 2, KNOTS).sum(axis=1)
        return letters / ONE, letters[:, 0].sum(axis=1) / ONE, profiles * self._profiles / ONE


@kernel
def _exponentiate(scanners: Scanners, frequencies: Array, profiles: Array) -> None:
    """The frequencies are scaled so that a score of 0 is scanned as SCANNED_ZERO."""
    log_weights = scanners.log_weights
    for m in threads(len(frequencies)):
        width, best = scanners.widths[m], scanners.offsets[m]
        for column in range(width):
            best += _greatest(log_weights, m, column)
        each = min(max(best / width - 2 * LN_2, -2.0), 0.0) + SCANNED_ZERO / 2 / width
        for column in range(width):
            top = _greatest(log_weights, m, column)
            for letter in range(4):
                loss = min(top - log_weights[m, column, letter], 10.0)
                frequencies[m, column, letter] = exact_exp(2 * (each - loss))
        for at in range(2 * KNOTS):
            profiles[m, at & 1, at >> 1] = exact_exp(scanners.profiles[m, at & 1, at >> 1])


@helper
def _between_knots(profiles: Array, m: Index, strand: Index, x: float) -> float:
    left = profiles[np.uint64(m), np.uint64(strand), np.uint64(int(x))]
    return left + (profiles[np.uint64(m), np.uint64(strand), np.uint64(int(x) + 1)] - left) * (x - int(x))


@helper
def _greatest(values: Array, m: int, column: int) -> float:
    return max(max(values[m, column, 0], values[m, column, 1]), max(values[m, column, 2], values[m, column, 3]))


@helper
def _first_knot(spans: Array, network: Index, origin: int, width: int) -> tuple[float, float]:
    """The start of a window that is centred on the first knot, and the knots to a base."""
    return origin + spans[network, 0] - width / 2, (KNOTS - 1) / (spans[network, 1] - spans[network, 0])


@kernel
def _weigh_sites(scanners: Scanners, profiles: Array, batch: Batch, sites: Candidates, weights: Array) -> None:
    n_rows = batch.rows.shape[1]
    for cell in threads(len(sites.matrices)):
        m = np.uint64(sites.matrices[cell])
        network, width = sites.matrices[cell] // (len(profiles) // len(batch.rows)), scanners.widths[m]
        zero, step = _first_knot(scanners.spans, network, batch.origins[batch.rows[network, cell % n_rows]], width)
        for i in range(np.uint64(sites.firsts[cell]), np.uint64(sites.firsts[cell + 1])):
            start, weight = sites.places[i] >> 1, 0.0
            x = (start - zero) * step
            if 0 <= x < KNOTS - 1:
                weight = _between_knots(profiles, m, sites.places[i] & 1, x)
                if len(batch.weights):
                    weight *= np.float64(batch.weights[start + (width >> 1)])
            weights[i] = weight


@kernel
def _strengthen_sites(ratios: Array, weights: Array, rises: Array, strengths: Array) -> None:
    """One loop over all sites, which the compiler makes of vectors."""
    least = exact_exp(-1.0 * SCANNED_ZERO)
    for i in threads(len(ratios)):
        odds = np.sqrt(max(ratios[i] * least, 1.0))
        rises[i] = weights[i] * odds / (odds + BEND - 1)
        strengths[i] = weights[i] * exact_log(1 + (odds - 1) * (1 / BEND))


@kernel
def _sum_sites(
    scanners: Scanners, sites: Candidates, strengths: Array, company: Array, sums: Array, values: Array
) -> None:
    n_rows, n_own = sums.shape[1], sums.shape[2]
    for cell in threads(len(sites.matrices)):
        m, total = sites.matrices[cell], 0.0
        partner, k = scanners.pairs[m, PARTNER], m % n_own
        for i in range(np.uint64(sites.firsts[cell]), np.uint64(sites.firsts[cell + 1])):
            company[i] = 1.0
            if partner >= 0:
                other = cell + (partner - k) * n_rows
                company[i] = _partners(scanners, sites, strengths, m, sites.places[i], other)
            total += strengths[i] * company[i]
        sums[m // n_own, cell % n_rows, k], values[m // n_own, cell % n_rows, k] = total, exact_log(1 + total / FLOOR)


@helper
def _partners(scanners: Scanners, sites: Candidates, strengths: Array, m: int, place: int, cell: int) -> float:
    """The summed strength of the sites in that cell which make a pair with this one."""
    pairs, total = scanners.pairs, 0.0
    shift = scanners.widths[sites.matrices[cell]] - scanners.widths[m] - (place >> 1 << 1)
    for j in range(sites.firsts[cell], sites.firsts[cell + 1]):
        step = (sites.places[j] >> 1 << 1) + shift
        if step > pairs[m, FARTHEST]:
            break
        leftward = int(step < 0) ^ pairs[m, IS_SECOND]
        faces = pairs[m, FACING] >> (place & 1 ^ leftward) & pairs[m, PARTNERS_FACING] >> (
            sites.places[j] & 1 ^ leftward
        )
        if faces & 1 and pairs[m, NEAREST] <= abs(step) <= pairs[m, FARTHEST]:
            total += strengths[j]
    return total


@kernel
def _share_slopes(
    scanners: Scanners,
    profiles: Array,
    batch: Batch,
    sites: Candidates,
    rises: Array,
    strengths: Array,
    company: Array,
    slopes: Array,
    by_site: Array,
    by_knot: Array,
) -> None:
    """From the slope of each sum, that of each site's log odds and of each knot, in fixed point."""
    n_rows, n_own = slopes.shape[1], slopes.shape[2]
    for chunk in threads(len(by_knot)):
        m = sites.matrices[chunk * CHUNK]
        network, partner, first = m // n_own, scanners.pairs[m, PARTNER], chunk * CHUNK % n_rows
        for row in range(first, first + CHUNK):
            slope = ONE * (slopes[network, row, m % n_own] + (slopes[network, row, partner] if partner >= 0 else 0.0))
            origin, cell = batch.origins[batch.rows[network, row]], m * n_rows + row
            zero, step = _first_knot(scanners.spans, network, origin, scanners.widths[m])
            for i in range(np.uint64(sites.firsts[cell]), np.uint64(sites.firsts[cell + 1])):
                by_site[i] = np.int32(min(max(slope * company[i] * rises[i], -2e9), 2e9))
                if rises[i] > 0:
                    x, strand = ((sites.places[i] >> 1) - zero) * step, np.uint64(sites.places[i] & 1)
                    own, later = slope * company[i] * strengths[i] / _between_knots(profiles, m, strand, x), x - int(x)
                    by_knot[chunk, strand, np.uint64(int(x))] += int(own * (1 - later))
                    by_knot[chunk, strand, np.uint64(int(x) + 1)] += int(own * later)


def composition(
    device: Device, batch: Batch, spans: DeviceArray, shares: DeviceArray
) -> tuple[DeviceArray, DeviceArray]:
    """For each network and region, the words near each knot, less their usual `shares` there; and its GC content
    and the number of its words.

    A base that is masked or missing thus counts as an average one.
    """
    counts, traits = device.xp.zeros((*batch.rows.shape, KNOTS, WORDS)), device.xp.empty((*batch.rows.shape, 2))
    launch(device, _count_words, batch.rows.size, batch, spans, shares, counts, traits)
    return counts.reshape(*batch.rows.shape, -1), traits


@kernel
def _count_words(batch: Batch, spans: Array, shares: Array, counts: Array, traits: Array) -> None:
    dataset, n_rows = batch.dataset, batch.rows.shape[1]
    for item in threads(len(counts) * n_rows):
        network, place = np.uint64(item // n_rows), np.uint64(item % n_rows)
        row, n_words, n_gc = batch.rows[network, place], 0, 0
        zero, step = _first_knot(spans, network, batch.origins[row], 3)
        for at in range(np.uint64(dataset.offsets[row]), np.uint64(dataset.offsets[row + 1])):
            x = (int(at) - zero) * step
            if dataset.reach[at] >= 3 and 0 <= x < KNOTS - 1:
                word, later = np.uint64(dataset.words[at] & WORDS - 1), x - int(x)
                counts[network, place, np.uint64(int(x)), word] += 1 - later
                counts[network, place, np.uint64(int(x) + 1), word] += later
                n_words, n_gc = n_words + 1, n_gc + ((dataset.words[at] ^ dataset.words[at] >> 1) & 1)
        for knot in range(KNOTS):
            total = 0.0
            for number in range(WORDS):
                total += counts[network, place, knot, number]
            for number in range(WORDS):
                counts[network, place, knot, number] -= total * shares[network, knot, number]
        traits[network, place, 0], traits[network, place, 1] = (n_gc + 1) / (n_words + 2), n_words
