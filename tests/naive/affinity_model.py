"""The affinity model as docs/methods-modules.md states it."""

import math
from functools import cache
from itertools import groupby

import numpy as np
from scipy.optimize import lsq_linear

from cismo.engine.modules.model import Single
from tests.naive.modules import pairs
from tests.naive.oligomers import reverse_complement


@cache
def sites(matrix, sequence, gc):
    """(centre, strands, strength). Log odds are rounded down to eight-thousandths of their range."""
    background = dict(zip("ACGT", [(1 - gc) / 2, gc / 2, gc / 2, (1 - gc) / 2], strict=True))
    columns = [
        {letter: math.log(0.9 * count / sum(row) / q + 0.1) for (letter, q), count in zip(background.items(), row)}  # noqa: B905
        for row in matrix.counts
    ]
    worst, best = (sum(pick(column.values()) for column in columns) for pick in (min, max))
    hits = []
    for start in range(len(sequence) - matrix.width + 1):
        window = sequence[start : start + matrix.width]
        for strand, word in (("+", window), ("-", reverse_complement(window))) if "N" not in window else ():
            share = (sum(column[letter] for column, letter in zip(columns, word, strict=True)) - worst) / (best - worst)
            log_odds = worst + (best - worst) * math.floor((share + 2**-18) * 8000) / 8000
            if log_odds >= 2:
                hits.append((start, strand, log_odds))
    found = []
    for start, both in groupby(hits, key=lambda hit: hit[0]):
        by_strand = {strand: log_odds for _, strand, log_odds in both}
        log_odds = max(by_strand.values())
        strands = {strand for strand, own in by_strand.items() if own == log_odds}
        found.append((start + matrix.width / 2, strands, min(round(2**log_odds), 8191)))
    return found


def place_weight(module, library, sequence, gc, origin, position):
    where = module.placement
    if where.anchor == "whole":
        return 1
    middle = {"start": origin, "summit": origin, "end": len(sequence)}.get(
        where.anchor, len(sequence) / 2
    ) - where.offset
    if where.anchor == "best_site" and (own := sites(library[where.matrix], sequence, gc)):
        middle = max(own, key=lambda site: site[2])[0]
    beyond = abs(position - middle) - module.window / 2
    return np.interp(beyond, [0, min(module.window, 150)], [1, 0.2])


def term_value(term, module, library, sequence, gc, origin):
    if isinstance(term, Single):
        events, cutoff = [(x, strength) for x, _, strength in sites(library[term.matrix], sequence, gc)], term.cutoff
    else:
        members = [library[name] for name in term.matrices]
        found = pairs(term, *members, *(sites(matrix, sequence, gc) for matrix in members))
        events, cutoff = [((a + b) / 2, q * r) for a, b, q, r in found if q * r >= 256], max(sum(term.cutoffs) - 6, 4)
    affinity = sum(strength * place_weight(module, library, sequence, gc, origin, x) for x, strength in events)
    return math.log2(1 + affinity * math.sqrt(1100 / (len(sequence) + 100)) / 2**cutoff)


def module_score(module, library, sequence, gc, origin):
    total = module.intercept + sum(
        t.impact * term_value(t, module, library, sequence, gc, origin) for t in module.terms
    )
    return 0.5 + 0.5 * total / (1 + abs(total))


def promoter_score(model, library, sequence, gc, origin=None):
    values = [(max(module_score(m, library, sequence, gc, origin) for m in g.modules), g.negated) for g in model.groups]
    return min(1 - value if negated else value for value, negated in values)


def ridge_regression(x, y):
    """The weights in standard deviations of y, and R squared less the penalty. `x` has a column for each term."""
    x, y = x - x.mean(axis=0), (y - y.mean()) / y.std()
    weights = np.linalg.solve(x.T @ x + 15 * np.eye(x.shape[1]), x.T @ y)
    return weights, 1 - (np.sum((y - x @ weights) ** 2) + 15 * weights @ weights) / len(y)


def shrunk_weights(x, y):
    """The ridge's, with a further penalty of two standard errors on each. They keep a tenth of what they were."""
    weights, r_squared = ridge_regression(x, y)
    x, y, signs = x - x.mean(axis=0), (y - y.mean()) / y.std(), np.where(weights < 0, -1, 1)
    gram = x.T @ x + 15 * np.eye(x.shape[1])
    wanted = x.T @ y - 2 * signs * np.sqrt((1 - r_squared) * np.diag(gram))
    root, least = np.linalg.cholesky(gram), np.abs(weights) / 10
    return signs * lsq_linear(root.T * signs, np.linalg.solve(root, wanted), (least, np.inf), tol=1e-14).x
