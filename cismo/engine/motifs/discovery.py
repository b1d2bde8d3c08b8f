"""The motifs of a batch of real sets, one after another, with their sites."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cismo.engine.dna import Array, N, Sequences, decode
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.motifs.contest import Contest, Taken, oligomers_of
from cismo.engine.motifs.contrasts import Contrast
from cismo.engine.motifs.dataset import Scope
from cismo.engine.motifs.locating import erase, locate, windows_of
from cismo.engine.motifs.matrices import MIN_WIDTH, Matrices
from cismo.engine.motifs.refine import letter_counts
from cismo.engine.motifs.seeding import EXCESS_STEPS, regions_with
from cismo.engine.oligomers.search import Oligomer
from cismo.engine.words import SHAPES, spelling

WORDS_LISTED = 20  # of each width
STRONG = 5.0  # a motif with a higher score may have drawn the seeds away from others
Rankings = dict[int, list[Oligomer]]  # the best words of each width


class Located(NamedTuple):
    matrix: Matrix
    seed: str
    score: float
    z: float  # of its association with the regions' weights, if it was judged by that
    sites: Sites  # in every region
    distinct_sites: Sites  # with shared DNA counted once


def discover(contrast: Contrast, count: int) -> list[tuple[list[Located], Rankings]]:
    """For each search, up to `count` motifs that share few sites, and its best words.

    After a strong motif its sites are erased, and the search starts again.
    """
    rankings, found = _listed_words(contrast), [list[Located]() for _ in contrast.searches]
    numbers, earlier = np.arange(len(found)), list[Matrices]()  # the owners of `earlier` count among all searches
    while True:
        contest, room = Contest(contrast), np.array([count - len(found[number]) for number in numbers])
        used, new = _choose(contest, numbers, earlier, room)
        wholes = [one.whole or one.sequences for one in contrast.searches]
        listed, matrices = contrast.scope_of(wholes), contest.fits.matrices
        for owner, located in zip(matrices.owners[new], _located(contest, new, listed, wholes), strict=True):
            found[numbers[owner]].append(located)
        n_new = np.bincount(matrices.owners[new], minlength=len(numbers))
        goes_on = (n_new > 0) & (n_new < room)
        if not goes_on.any():
            return list(zip(found, rankings, strict=True))
        spent = matrices.take(used[goes_on[matrices.owners[used]]])
        own = erase(contrast.scope, spent, [one.sequences for one in contrast.searches])
        wholes = erase(listed, spent, wholes)
        searches = [contrast.erased(contrast.searches[k], own[k], wholes[k]) for k in np.flatnonzero(goes_on).tolist()]
        contrast, numbers = replace(contrast, searches=searches), numbers[goes_on]


def _choose(contest: Contest, numbers: Array, earlier: list[Matrices], room: Array) -> tuple[Array, Array]:
    """The winners of each search up to its first strong one, and those of them that are unlike all `earlier` ones."""
    fits, owners, taken, room = contest.fits, contest.fits.matrices.owners, Taken(contest.contrast), room.copy()
    is_wanted, is_used, new = np.ones(len(owners), bool), np.zeros(len(owners), bool), [np.empty(0, int)]
    while len(winners := contest.winners(is_wanted)):
        matrices = fits.matrices.take(winners)._replace(owners=numbers[owners[winners]])
        is_new = Matrices.join([matrices, *earlier]).count_alike()[: len(winners)] == 0
        earlier.append(matrices.take(is_new))
        new.append(winners[is_new])
        room[owners[new[-1]]] -= 1
        room[owners[new[-1][contest.scores[new[-1]] > STRONG]]] = 0
        taken.add(fits, winners, matrices.widths // 2)
        is_used[winners] = True
        is_wanted &= ~is_used & (room[owners] > 0)
        is_wanted[is_wanted] = taken.shares(fits, np.flatnonzero(is_wanted)) <= 0.3
    chosen = np.concatenate(new)
    return np.flatnonzero(is_used), chosen[np.argsort(owners[chosen], kind="stable")]


def _located(contest: Contest, which: Array, listed: Scope, wholes: list[Sequences]) -> list[Located]:
    contrast, matrices = contest.contrast, contest.fits.matrices.take(which)
    spans = np.array([_telling_span(matrix) for matrix in _of_sites(contrast, matrices)], int).reshape(-1, 2)
    matrices = matrices.reframed(*spans.T)
    columns = which, _of_sites(contrast, matrices), matrices.owners, contrast.z(matrices), windows_of(listed, matrices)
    found = []
    for number, matrix, owner, z, windows in zip(*columns, strict=True):
        sites, once_each = locate(windows, matrix.width, wholes[owner]), contrast.searches[owner].sequences
        distinct = sites.take(once_each.codes[once_each.offsets[sites.sequence] + sites.start] & N == 0)
        seed = decode(contest.seeds[number]).rstrip("N")
        found.append(Located(matrix, seed, float(contest.scores[number]), float(z), sites, distinct))
    return found


def _of_sites(contrast: Contrast, matrices: Matrices) -> list[Matrix]:
    """The letters of their likely sites, as whole counts."""
    counts = letter_counts(contrast.scope, matrices) + 1e-3
    totals = counts.sum(axis=2, keepdims=True)
    whole = np.diff(np.rint((counts / totals).cumsum(axis=2) * np.maximum(np.rint(totals[:, :1]), 1)), prepend=0)
    return [Matrix("", "", own[:width]) for own, width in zip(whole, matrices.widths, strict=True)]


def _telling_span(matrix: Matrix) -> tuple[int, int]:
    """Without the columns at its ends that would show as N."""
    consensus = matrix.consensus
    start, stop = len(consensus) - len(consensus.lstrip("N")), len(consensus.rstrip("N"))
    return (start, stop) if stop - start >= MIN_WIDTH else (0, len(consensus))


def _listed_words(contrast: Contrast) -> list[Rankings]:
    """The best words of each width: by the paper's score if the settings ask for it, or else by their excess."""
    listed = [Rankings() for _ in contrast.searches]
    for number, (rankings, search) in enumerate(zip(listed, contrast.searches, strict=True)):
        for asked, ranked in zip(contrast.settings.oligomers, oligomers_of(contrast, number), strict=True):
            rankings[asked.width] = ranked[:WORDS_LISTED]
        for group, shape in enumerate(SHAPES[: 0 if contrast.settings.oligomers else 3]):
            columns, excess = (values[number, group, :WORDS_LISTED] for values in contrast.words[0])
            columns, words = columns[excess > 0], columns[excess > 0] - shape.columns.start
            counts = regions_with(search.sequences, words, shape.n_letters, contrast.settings.both_strands)
            rows = zip(spelling(columns), (excess / EXCESS_STEPS).tolist(), counts.tolist(), strict=False)
            rankings[shape.n_letters] = [Oligomer(word, 0, score, n) for word, score, n in rows]
    return listed
