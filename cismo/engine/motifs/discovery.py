"""The default search: words become matrices, and the matrices are ranked by their scores. It uses no random numbers."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from cismo.engine.compare import similarities
from cismo.engine.composition.features import count_bases
from cismo.engine.dna import Array, N, Sequences
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.motifs.contrasts import LARGE_SET, Contrast, erased
from cismo.engine.motifs.dataset import Dataset, exposure_of
from cismo.engine.motifs.locating import locate
from cismo.engine.motifs.refine import MIN_WIDTH, Fit, loosened, refine, seed_frequencies
from cismo.engine.motifs.seeding import choose_seeds, regions_with, unlike
from cismo.engine.oligomers.background import neighbourhoods
from cismo.engine.oligomers.search import Oligomer, best_oligomers
from cismo.engine.relatives import without_simple_repeats
from cismo.engine.words import SHAPES, count_words

# Seeds of 6, 7 and 8 letters and with a short and a long gap, and the finalists among them. With many regions the
# counts of words are a surer guide, so fewer words need to be tried.
WIDE_SEARCH, NARROW_SEARCH = ((10, 10, 10, 2, 3), 12), ((4, 4, 5, 1, 2), 5)
ROUGH_STEPS, STEPS = 2, 5  # of refinement, for every seed and for a finalist
OLIGOMERS_KEPT, WORDS_LISTED = 10, 20  # of each width
FEWEST_SITES = 1.5
SAME_MOTIF = 0.75
AGREEMENT = 1.5  # nats for each factor e in the number of matrices that came to the same motif
STRONG = 5.0  # a motif with a higher score may have drawn the seeds away from others
NOTHING = -40.0  # the best score of a set without a seed


@dataclass(frozen=True)
class ScoredMotif:
    seed: str
    fit: Fit
    score: float

    @property
    def matrix(self) -> Matrix:
        """The letters of its likely sites, as whole counts."""
        frequencies = (self.fit.counts + 1e-3) / (self.fit.counts + 1e-3).sum(axis=1, keepdims=True)
        running = np.rint(frequencies.cumsum(axis=1) * max(1, round(self.fit.weights.sum())))
        return Matrix("", "", np.diff(running, prepend=0))


class Located(NamedTuple):
    found: ScoredMotif
    sites: Sites  # in every region
    distinct_sites: Sites  # with shared DNA counted once


def best_score(contrast: Contrast) -> float:
    return max(NOTHING, next((motif.score for motif in best_first(contrast)), NOTHING))


def best_first(contrast: Contrast, is_wanted: Callable[[Fit], bool] = lambda _: True) -> Iterator[ScoredMotif]:
    """Every matrix of one search, from the highest score down."""
    dataset, both_strands = contrast.dataset, contrast.settings.both_strands
    n_seeds, n_finalists = WIDE_SEARCH if len(dataset) < LARGE_SET else NARROW_SEARCH
    seeds = [seed for rankings in contrast.words for seed in choose_seeds(rankings, n_seeds)]
    seeds += [
        seed for ranked in _oligomers(contrast) for seed in islice(unlike(o.word for o in ranked), OLIGOMERS_KEPT)
    ]
    if not (seeds := list(dict.fromkeys(seeds))):
        return
    fits = refine(dataset, [seed_frequencies(seed) for seed in seeds], both_strands, ROUGH_STEPS)
    scores = contrast.scores(fits)
    chosen = _distinct(fits, np.argsort(-scores.round(6), kind="stable"), dataset, n_finalists)
    plain = [fits[number].frequencies for number in chosen]
    finalists = refine(dataset, [*plain, *loosened(dataset, plain, both_strands)], both_strands, STEPS, resize=True)
    seeds, fits = seeds + 2 * [seeds[number] for number in chosen], fits + finalists
    scores = np.append(scores, contrast.scores(finalists))
    matrices = [fit.frequencies for fit in fits]
    scores += AGREEMENT * np.log(np.maximum((similarities(matrices, matrices) >= SAME_MOTIF).sum(axis=1), 1))
    # A deduction only lowers a score, so it is worked out when its matrix comes to the top.
    queue = [(-round(scores[k], 6), k, False) for k, fit in enumerate(fits) if fit.weights.sum() >= FEWEST_SITES]
    heapq.heapify(queue)
    while queue:
        negative, number, is_final = heapq.heappop(queue)
        if not is_wanted(fits[number]):
            continue
        if is_final:
            yield ScoredMotif(seeds[number], fits[number], -float(negative))
        else:
            heapq.heappush(queue, (round(negative + contrast.deduction(fits[number]), 6), number, True))


def listed_words(contrast: Contrast) -> dict[int, list[Oligomer]]:
    """The best words of each width: by the paper's score if the settings ask for it, or else by their excess."""
    if searches := contrast.settings.searches:
        return {
            search.width: ranked[:WORDS_LISTED] for search, ranked in zip(searches, _oligomers(contrast), strict=True)
        }
    listed = {}
    for shape, ranking in zip(SHAPES, contrast.words[0], strict=False):
        if not shape.gap:
            words = ranking[:WORDS_LISTED]
            counts = regions_with(
                contrast.dataset, shape, [word.column for word in words], contrast.settings.both_strands
            )
            listed[shape.n_letters] = [
                Oligomer(word.text, 0, word.excess, n) for word, n in zip(words, counts, strict=True)
            ]
    return listed


def _oligomers(contrast: Contrast) -> list[list[Oligomer]]:
    """The best words by the paper's score, for each search that the settings ask for."""
    device, sequences = contrast.settings.device, contrast.dataset.sequences
    rankings = []
    for search in contrast.settings.searches:
        table = neighbourhoods(device, count_words(sequences), search.width, search.mismatches, core=2)
        rankings += best_oligomers(device, [sequences], search, table)
    return rankings


def _distinct(fits: Sequence[Fit], order: Array, dataset: Dataset, count: int) -> list[int]:
    """The first `count` in that order whose sites are not mostly those of the ones before."""
    taken = _Taken(dataset)
    chosen: list[int] = []
    for number in order.tolist():
        if len(chosen) < count and taken.share_of(fits[number]) <= 0.7:
            chosen.append(number)
            taken.add(fits[number], 2)
    return chosen


class _Taken:
    """The bases near the centres of sites."""

    def __init__(self, dataset: Dataset) -> None:
        self._is_taken = np.zeros(len(dataset.arrays.words), bool)

    def add(self, fit: Fit, within: int) -> None:
        self._is_taken[(self._centres(fit)[:, None] + np.arange(-within, within + 1)).ravel()] = True

    def share_of(self, fit: Fit) -> float:
        centres = self._centres(fit)
        return np.count_nonzero(self._is_taken[centres]) / max(1, len(centres))

    def is_mostly_free(self, fit: Fit) -> bool:
        return self.share_of(fit) <= 0.3

    @staticmethod
    def _centres(fit: Fit) -> Array:
        return (fit.places[fit.weights > 0.3] >> 1) + fit.width // 2


def different_motifs(contrast: Contrast, whole: Sequences) -> Iterator[Located]:
    """Motifs that share few sites. After a strong one, its sites are erased and the search starts again.

    `whole` holds the regions with their shared DNA left in, where sites are listed for every gene that has them.
    """
    both_strands, is_fruitful = contrast.settings.both_strands, True
    earlier: list[Array] = []
    whole = without_simple_repeats(whole)
    while is_fruitful:
        is_fruitful, taken, used = False, _Taken(contrast.dataset), []
        listed = replace(
            contrast.dataset.with_sequences(whole, contrast.chain), exposure=exposure_of(count_bases(whole)[:, 0])
        )
        for motif in best_first(contrast, taken.is_mostly_free):
            taken.add(motif.fit, motif.fit.width // 2)
            used.append(motif.fit)
            if earlier and similarities([motif.fit.frequencies], earlier).max() >= SAME_MOTIF:
                continue
            earlier.append(motif.fit.frequencies)
            is_fruitful = True
            yield _located(motif, contrast.dataset, listed, both_strands)
            if motif.score > STRONG:
                break
        if is_fruitful:
            matrices = [fit.frequencies for fit in used]
            whole = erased(whole, refine(listed, matrices, both_strands, 1))
            contrast = contrast.without(refine(contrast.dataset, matrices, both_strands, 1))


def _located(motif: ScoredMotif, dataset: Dataset, listed: Dataset, both_strands: bool) -> Located:
    motif = replace(motif, fit=refine(dataset, [motif.fit.frequencies], both_strands, 1)[0])
    consensus = motif.matrix.consensus
    start, stop = len(consensus) - len(consensus.lstrip("N")), len(consensus.rstrip("N"))
    if MIN_WIDTH <= stop - start < len(consensus):  # without the columns at its ends that would show as N
        motif = replace(motif, fit=refine(dataset, [motif.fit.frequencies[start:stop]], both_strands, 1)[0])
    sites = locate(listed, motif.fit.frequencies, both_strands)
    starts = dataset.sequences.offsets[sites.sequence] + sites.start
    return Located(motif, sites, sites.take(dataset.sequences.codes[starts] & N == 0))
