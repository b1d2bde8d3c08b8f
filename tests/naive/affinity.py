"""Binding odds and their test, the slow and obvious way."""

import math

import numpy as np

from cismo.engine.dna import reverse_complement


def window_odds(matrix, letters, window):
    return math.prod(
        0.98 * column["ACGT".index(base)] / letters["ACGT".index(base)] + 0.02
        for column, base in zip(matrix.frequencies, window, strict=True)
    )


def odds(matrix, letters, text, weights, both_strands):
    """Summed over the windows, each with the weight of its central base; and those of the best window."""
    total = best = 0
    for start in range(len(text) - matrix.width + 1):
        window = text[start : start + matrix.width]
        if "N" not in window:
            strands = [window, reverse_complement(window)] if both_strands else [window]
            better = max(window_odds(matrix, letters, strand) for strand in strands)
            total, best = total + better * weights[start + matrix.width // 2], max(best, better)
    return total, best


def counts(text, weights):
    """Of the unmasked bases, of G and C, and of the G in each CpG."""
    pairs = [(text[max(at - 1, 0) : at + 1], weight) for at, weight in enumerate(weights)]
    return [
        sum(weight for pair, weight in pairs if pair.endswith(endings))
        for endings in (tuple("ACGT"), tuple("GC"), "CG")
    ]


def affinities(summed_odds):
    """In bits above each matrix's upper quartile."""
    return np.log2(1 + summed_odds / np.quantile(summed_odds, 0.75, axis=0, method="inverted_cdf"))


def slopes(values, terms, weights):
    """Of a plain regression of each column of `values` on the weights and the terms."""
    return np.linalg.lstsq(np.column_stack([weights, terms]), values)[0][0]


def chance_of_sum(values, n, total, rng, tries):
    return np.mean(rng.choice(values, (tries, n)).sum(axis=1) >= total)
