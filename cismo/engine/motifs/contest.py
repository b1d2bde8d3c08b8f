"""The default search, for a batch: words become matrices, which compete by their scores. It uses no random numbers."""

from itertools import islice

import numpy as np

from cismo.engine.device import Gpu
from cismo.engine.dna import Array
from cismo.engine.fixed import logs
from cismo.engine.jit import kernel
from cismo.engine.motifs.contrasts import Contrast
from cismo.engine.motifs.matrices import Matrices
from cismo.engine.motifs.refine import Fits, loosened, refine
from cismo.engine.motifs.searches import LARGE_SET
from cismo.engine.motifs.seeding import choose_seeds, padded_letters, seed_matrices, unlike
from cismo.engine.oligomers.background import neighbourhoods
from cismo.engine.oligomers.search import Oligomer, best_oligomers
from cismo.engine.words import count_words

# Seeds of 6, 7 and 8 letters and with a short and a long gap, and the finalists among them. With many regions the
# counts of words are a surer guide, so fewer words need to be tried.
WIDE_SEARCH, NARROW_SEARCH = (10, 10, 10, 2, 3, 12), (4, 4, 5, 2, 3, 8)
ROUGH_STEPS, STEPS = 2, 5  # of refinement, for every seed and for a finalist
FEWEST_SITES = 1.5
AGREEMENT = 1.5  # nats for each factor e in the number of matrices that came to the same motif
NOTHING = -40.0  # the best score of a set without a seed


class Contest:
    """Every matrix of each search. `seeds` has the letters that each grew from."""

    def __init__(self, contrast: Contrast) -> None:
        self.contrast, scope = contrast, contrast.scope
        breadth = np.where(np.diff(scope.bounds)[:, None] < LARGE_SET, WIDE_SEARCH, NARROW_SEARCH)
        owners, seeds = _seeds(contrast, np.ascontiguousarray(breadth[:, :-1]))
        rough = refine(scope, seed_matrices(owners, seeds), ROUGH_STEPS)
        scores = contrast.scores(rough)
        chosen = _finalists(rough, scores, breadth[:, -1], Taken(contrast))
        plain, order = rough.matrices.take(chosen), np.argsort(np.tile(owners[chosen], 2), kind="stable")
        finalists = refine(scope, Matrices.join([plain, loosened(scope, plain)]).take(order), STEPS, resize=True)
        self.seeds, self.fits = np.vstack([seeds, seeds[np.tile(chosen, 2)[order]]]), Fits.join([rough, finalists])
        self.scores = np.append(scores, contrast.scores(finalists))
        self.scores += AGREEMENT * logs(1 + self.fits.matrices.count_alike())
        self._is_final = np.zeros(len(self.scores), bool)

    def winners(self, is_wanted: Array) -> Array:
        """The best of the wanted matrices, for each search that has one. Their `scores` are then final.

        A deduction only lowers a score, so it is worked out when its matrix comes near the top. Where a round costs
        more than a scan, as on a GPU, each takes in more matrices. The winners are the same.
        """
        owners, depth = self.fits.matrices.owners, 1
        (wanted,) = np.nonzero(is_wanted & (self.fits.n_sites >= FEWEST_SITES))
        while True:
            order = wanted[np.lexsort((-self.scores[wanted], owners[wanted]))]
            heads = np.searchsorted(owners[order], owners[order])
            ranks, n_final = np.arange(len(order)) - heads, np.append(0, self._is_final[order].cumsum())
            if not len(open_ones := order[(ranks < depth) & (n_final[1:] == n_final[heads])]):
                return order[ranks == 0]
            self.scores[open_ones] -= self.contrast.deductions(self.fits, open_ones)
            self._is_final[open_ones] = True
            depth *= 8 if isinstance(self.contrast.device, Gpu) else 1


def best_scores(contrast: Contrast) -> list[float]:
    contest, scores = Contest(contrast), np.full(len(contrast.searches), NOTHING)
    winners = contest.winners(np.ones(len(contest.scores), bool))
    scores[contest.fits.matrices.owners[winners]] = np.maximum(contest.scores[winners], NOTHING)
    return scores.tolist()


def _seeds(contrast: Contrast, counts: Array) -> tuple[Array, Array]:
    """The search and the letters of each, in the order of the searches."""
    parts = [choose_seeds(words, counts) for words in contrast.words]
    for number in range(len(counts) if contrast.settings.oligomers else 0):
        for ranking in oligomers_of(contrast, number):
            words = list(islice(unlike(oligomer.word for oligomer in ranking), counts[number, 0]))
            parts.append((np.full(len(words), number), padded_letters(words)))
    if len(parts) == 1:
        return parts[0]
    owners, letters = map(np.concatenate, zip(*parts, strict=True))
    kept = np.unique(np.column_stack([owners, letters]), axis=0, return_index=True)[1]
    return owners[kept], letters[kept]


def oligomers_of(contrast: Contrast, number: int) -> list[list[Oligomer]]:
    """The best words of one search by the paper's score, for each width that the settings ask for."""
    device, sequences, rankings = contrast.device, contrast.searches[number].sequences, []
    for search in contrast.settings.oligomers:
        table = neighbourhoods(device, count_words(sequences), search.width, search.mismatches, core=2)
        rankings += best_oligomers(device, [sequences], search, table)
    return rankings


def _finalists(fits: Fits, scores: Array, counts: Array, taken: "Taken") -> Array:
    """Of each search, so many of the best whose sites are not mostly those of better ones."""
    owners, chosen = fits.matrices.owners, [np.empty(0, int)]
    order = np.lexsort((-scores, owners))
    for n_chosen in range(1, counts.max() + 1):
        is_head = np.diff(owners[order], prepend=-1) > 0
        chosen.append(order[is_head])
        taken.add(fits, chosen[-1], np.full(len(chosen[-1]), 2))
        order = order[~is_head & (counts[owners[order]] > n_chosen)]
        order = order[taken.shares(fits, order) <= 0.7]
    return np.sort(np.concatenate(chosen))


class Taken:
    """The bases near the centres of sites."""

    def __init__(self, contrast: Contrast) -> None:
        self._is_taken = np.zeros(len(contrast.scope.dataset.words), bool)

    def add(self, fits: Fits, which: Array, within: Array) -> None:
        _visit_centres(fits.centres, fits.first_cells, which, within, self._is_taken, np.empty(len(which)))

    def shares(self, fits: Fits, which: Array) -> Array:
        """Of the sites of each of those."""
        shares = np.empty(len(which))
        _visit_centres(fits.centres, fits.first_cells, which, np.full(len(which), -1), self._is_taken, shares)
        return shares


@kernel
def _visit_centres(
    centres: Array, first_cells: Array, which: Array, within: Array, is_taken: Array, shares: Array
) -> None:
    """Find the share of each matrix's that are taken, and then take the bases `within` so many of them."""
    for place, k in enumerate(which):
        n_sites = n_taken = 0
        for centre in centres[first_cells[k] : first_cells[k + 1]].ravel():
            n_sites += centre >= 0
            n_taken += is_taken[centre]  # the last base is padding, and never taken
            if within[place] >= 0 and centre >= 0:
                is_taken[max(centre - within[place], 0) : centre + within[place] + 1] = True
        shares[place] = n_taken / max(n_sites, 1)
