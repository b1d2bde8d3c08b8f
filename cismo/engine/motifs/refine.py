"""The M step: from seeds to matrices of the right width, and the evidence for them."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.device import DeviceArray
from cismo.engine.dna import Array
from cismo.engine.fixed import ONE, exact_exp, exact_log, log_gamma, logs
from cismo.engine.jit import helper, kernel
from cismo.engine.motifs.candidates import Candidates, Cells, in_parts
from cismo.engine.motifs.dataset import Scope
from cismo.engine.motifs.likelihood import COLUMNS, FLANK, expect, tally
from cismo.engine.motifs.matrices import MAX_WIDTH, MIN_WIDTH, Matrices
from cismo.engine.portable import launch, threads

OCCAM = 0.5  # of the cost of the columns: a motif's shifts and variants share it
MARGIN, FREE_STEPS = 2, 2  # of loosening: columns on each side, and steps
# A few dozen sites cannot pin down three free numbers per column, and a search that tries fits noise. So a column is of
# one of 15 kinds, and a matrix pays for the choice of each. Only with many sites does the free kind repay its cost.
# Share, how many letters are favoured, and their frequency together.
FAMILIES = (0.55, 1, 0.97), (0.12, 1, 0.7), (0.15, 2, 0.92), (0.18, 4, 1.0)
FREE_SHARE = 0.01
SPACER = 0.4  # a column in which no letter reaches this


class Fits(NamedTuple):
    """Matrices after a step of refinement. The sites and the evidence are those of the matrices before that step."""

    matrices: Matrices
    evidence: Array  # about the ln of the Bayes factor against the background alone
    costs: Array  # in nats, of choosing the columns
    n_sites: Array
    n_cells: Array
    odds: Array  # (cells,) the likelihood ratio of each region, if it has sites
    centres: Array  # (cells, 3) of its likely sites; -1 for those that it lacks

    @classmethod
    def join(cls, parts: Sequence["Fits"]) -> Self:
        matrices, *others = zip(*parts, strict=True)
        return cls(Matrices.join(matrices), *map(np.concatenate, others))

    @property
    def first_cells(self) -> Array:
        return np.append(0, self.n_cells.cumsum())


def refine(scope: Scope, matrices: Matrices, n_steps: int, resize: bool = False) -> Fits:
    """Expectation maximisation of each matrix; with `resize`, every other step also chooses its columns anew."""
    frequencies, widths, *others = map(
        np.concatenate, zip(*in_parts(scope, matrices, partial(_refine, n_steps, resize)), strict=True)
    )
    return Fits(Matrices(frequencies, widths, matrices.owners), *others)


def _refine(n_steps: int, resize: bool, cells: Cells, frequencies: DeviceArray, widths: DeviceArray) -> list[Array]:
    device, xp, n = cells.scope.device, cells.scope.device.xp, len(widths)
    kinds, columns, centres = device.put(_kinds()), xp.empty((n, COLUMNS, 5)), xp.empty((len(cells), 3), np.int32)
    for step in range(1, n_steps + 1):
        flank = FLANK * (resize and step % 2 == 1 and step < n_steps)
        expectation = expect(cells, frequencies, widths)
        sums = tally(cells, expectation.candidates, expectation.weights, widths, flank)
        launch(device, _weigh_columns, n * COLUMNS, sums, widths, flank, kinds, columns)
        used, old_widths, frequencies, widths = frequencies, widths, xp.empty_like(frequencies), xp.empty_like(widths)
        launch(device, _choose_columns, n, sums, columns, old_widths, flank, kinds, frequencies, widths)
    figures = xp.empty((3, n))
    launch(device, _sum_up, n, sums, columns, widths, used, frequencies, expectation.likelihood, figures)
    launch(device, _note_centres, len(cells), expectation.candidates, expectation.weights, widths, centres)
    matrices, sites = map(device.get, (frequencies, widths)), map(device.get, (expectation.odds, centres))
    return [*matrices, *device.get(figures), np.diff(cells.bounds), *sites]


def loosened(scope: Scope, matrices: Matrices) -> Matrices:
    """Each matrix with more columns on both sides, refined with free frequencies.

    A short core keeps to its own exact matches. This lets sites in that make up for a mismatch with their flanks, which
    is how a long or degenerate motif grows from a word.
    """
    margins = np.minimum(MARGIN, (MAX_WIDTH - matrices.widths) // 2)
    wide = matrices.reframed(-margins, matrices.widths + margins)

    def loosen(cells: Cells, frequencies: DeviceArray, widths: DeviceArray) -> Array:
        for _ in range(FREE_STEPS):
            counts = _letter_counts(cells, frequencies, widths) + ONE // 2
            frequencies = counts / counts.sum(axis=2, keepdims=True)
        return scope.device.get(frequencies)

    return wide._replace(frequencies=np.concatenate(in_parts(scope, wide, loosen)))


def letter_counts(scope: Scope, matrices: Matrices) -> Array:
    """Of the sites of each; shape (matrices, MAX_WIDTH, 4)."""
    return np.concatenate(in_parts(scope, matrices, lambda *part: scope.device.get(_letter_counts(*part)))) / ONE


def _letter_counts(cells: Cells, frequencies: DeviceArray, widths: DeviceArray) -> DeviceArray:
    expectation = expect(cells, frequencies, widths)
    return tally(cells, expectation.candidates, expectation.weights, widths, 0)[:, FLANK:-FLANK, :4]


@cache
def _kinds() -> Array:
    """Rows of four frequencies, their logarithms, and ln(share). The spacer is last."""
    rows = []
    for share, size, favoured in FAMILIES:
        choices = list(combinations(range(4), size))
        for letters in choices:
            f = [favoured / size if letter in letters else (1 - favoured) / (4 - size) for letter in range(4)]
            rows.append([*f, *logs(np.array([*f, share / len(choices)]))])
    return np.array(rows)


@helper
def _log_chance(kinds: Array, kind: int, a: float, c: float, g: float, t: float) -> float:
    return float(kinds[kind, 8] + (a * kinds[kind, 4] + c * kinds[kind, 5]) + (g * kinds[kind, 6] + t * kinds[kind, 7]))


@kernel
def _weigh_columns(sums: Array, widths: Array, most_flank: int, kinds: Array, columns: Array) -> None:
    """For each counted column, with its kind unknown: the expected frequencies, and ln of the chance of its letters."""
    for item in threads(len(widths) * COLUMNS):
        k, j = item // COLUMNS, item % COLUMNS
        flank = min(most_flank, MAX_WIDTH - widths[k])
        if FLANK - flank <= j < FLANK + widths[k] + flank:
            a, c, g, t = sums[k, j, 0] / ONE, sums[k, j, 1] / ONE, sums[k, j, 2] / ONE, sums[k, j, 3] / ONE
            n = a + c + g + t + 4
            free = log_gamma(a + 1) + log_gamma(c + 1) + log_gamma(g + 1) + log_gamma(t + 1) - log_gamma(n)
            free += exact_log(6 * FREE_SHARE)
            highest = free
            for kind in range(len(kinds)):
                highest = max(highest, _log_chance(kinds, kind, a, c, g, t))
            total = exact_exp(free - highest)
            f0, f1, f2, f3 = (a + 1) * (total / n), (c + 1) * (total / n), (g + 1) * (total / n), (t + 1) * (total / n)
            for kind in range(len(kinds)):
                log_weight = _log_chance(kinds, kind, a, c, g, t) - highest
                if log_weight > -20:
                    weight = exact_exp(log_weight)
                    f0, f1 = f0 + weight * kinds[kind, 0], f1 + weight * kinds[kind, 1]
                    f2, f3 = f2 + weight * kinds[kind, 2], f3 + weight * kinds[kind, 3]
                    total += weight
            columns[k, j, 0], columns[k, j, 1] = f0 / total, f1 / total
            columns[k, j, 2], columns[k, j, 3] = f2 / total, f3 / total
            columns[k, j, 4] = highest + exact_log(total)


@kernel
def _choose_columns(
    sums: Array, columns: Array, widths: Array, most_flank: int, kinds: Array, frequencies: Array, new_widths: Array
) -> None:
    """With a flank, the run of columns that gains most and keeps three of the matrix's own. It spends `sums`."""
    for k in threads(len(widths)):
        flank = min(most_flank, MAX_WIDTH - widths[k])
        start, stop, end = int(FLANK), FLANK + widths[k], FLANK + widths[k] + flank
        if most_flank:
            for j in range(FLANK - flank, end):
                sums[k, j, 4] += int(columns[k, j, 4] * ONE)
                if max(max(columns[k, j, 0], columns[k, j, 1]), max(columns[k, j, 2], columns[k, j, 3])) < SPACER:
                    # It earns nothing, or it would gain from any flaw in the background.
                    sums[k, j, 4] = min(sums[k, j, 4], int(kinds[len(kinds) - 1, 8] * ONE))
            best = np.int64(-1) << 62
            for first in range(FLANK - flank, FLANK + widths[k] - 2):
                gain = np.int64(0)
                for j in range(first, min(first + MAX_WIDTH, end)):
                    gain += sums[k, j, 4]
                    if gain > best and j + 1 >= max(first + MIN_WIDTH, FLANK + 3):
                        best, start, stop = gain, first, j + 1
        new_widths[k] = stop - start
        for j in range(MAX_WIDTH):
            for letter in range(4):
                frequencies[k, j, letter] = columns[k, start + j, letter] if start + j < stop else 0.25


@kernel
def _sum_up(
    sums: Array, columns: Array, widths: Array, used: Array, fitted: Array, likelihood: Array, figures: Array
) -> None:
    """The evidence, cost and number of sites. A cost is what a variational bound charges for choosing frequencies."""
    for k in threads(len(widths)):
        old_cost, cost = 0.0, 0.0
        for j in range(widths[k]):
            for letter in range(4):
                old_cost += sums[k, FLANK + j, letter] / ONE * exact_log(used[k, j, letter])
                cost += sums[k, FLANK + j, letter] / ONE * exact_log(fitted[k, j, letter])
            old_cost, cost = old_cost - columns[k, FLANK + j, 4], cost - columns[k, FLANK + j, 4]
        figures[0, k], figures[1, k] = likelihood[k] - OCCAM * old_cost, cost
        figures[2, k] = (sums[k, FLANK, 0] + sums[k, FLANK, 1] + sums[k, FLANK, 2] + sums[k, FLANK, 3]) / ONE


@kernel
def _note_centres(candidates: Candidates, weights: Array, widths: Array, centres: Array) -> None:
    for cell in threads(len(centres)):
        centres[cell, 0], centres[cell, 1], centres[cell, 2], n = -1, -1, -1, 0
        for i in range(candidates.firsts[cell], candidates.firsts[cell + 1]):
            if weights[i] > 0.3 * ONE and n < 3:
                centres[cell, n] = (candidates.places[i] >> 1) + (widths[candidates.matrices[cell]] >> 1)
                n += 1
