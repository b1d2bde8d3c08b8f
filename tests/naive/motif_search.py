"""The default motif search, the slow and obvious way, as docs/methods.md states it. Sequences are strings."""

import math
from collections import Counter
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

SHAPES = [(3, 0, 3), (4, 0, 3), (4, 0, 4), *((3, gap, 3) for gap in range(1, 18))]
GROUPS = [SHAPES[:1], SHAPES[1:2], SHAPES[2:3], SHAPES[3:6], SHAPES[6:]]
KINDS = [
    (
        share / math.comb(4, size),
        np.array([together / size if k in own else (1 - together) / (4 - size) for k in range(4)]),
    )
    for share, size, together in ((0.55, 1, 0.97), (0.12, 1, 0.7), (0.15, 2, 0.92), (0.18, 4, 1.0))
    for own in combinations(range(4), size)
]


def other_strand(word):
    return word.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def markov_chain(texts, longest):
    """P(last letter | the others), by word. Each context leans on the next shorter one with the weight of 40 words."""
    strands, chain = [*texts, *map(other_strand, texts)], {}
    for width in range(1, longest + 1):
        counts = Counter(text[at : at + width] for text in strands for at in range(len(text)))
        for context in map("".join, product("ACGT", repeat=width - 1)):
            words = [context + letter for letter in "ACGT"]
            weights = [counts[word] + 40 * chain.get(word[1:], 0.25) for word in words]
            chain |= {word: weight / sum(weights) for word, weight in zip(words, weights, strict=True)}
    return chain


def background_costs(text, chain):
    """-ln of each base's probability."""
    order = max(map(len, chain)) - 1
    words = (text[max(0, at - order) : at + 1].rpartition("N")[2] for at in range(len(text)))
    return [min(-math.log(chain[word]), 5.25) if word else 0 for word in words]


class Regions:
    def __init__(self, texts, chain):
        self.texts, self.costs = texts, [background_costs(text, chain) for text in texts]
        self.chain = chain
        self.sizes = np.array([len(text) - text.count("N") for text in texts])
        self.exposure = (self.sizes / self.sizes.mean()) ** 0.7


def count_words(texts):
    """On either strand. A word that recurs within 16 bases counts once."""
    counts = Counter()
    for text, (left, gap, right) in product(texts, SHAPES):
        last_seen = {}
        for at in range(len(text) - left - gap - right + 1):
            if "N" not in (window := text[at : at + left + gap + right]):
                word = window[:left] + "N" * gap + window[-right:]
                word = min(word, other_strand(word))
                counts[word] += at - last_seen.get(word, -99) > 16
                last_seen[word] = at
    return counts


def are_variants(word, other):
    """Whether they share all but a letter or two at their ends, or, if long, differ in one letter."""
    for strand in (other, other_strand(other)):
        core = 5 if len(word) == 6 else len(word) - 2
        if "N" not in word and any(word[at : at + core] in strand for at in range(len(word) - core + 1)):
            return True
        if len(word) == len(strand) > 6 and sum(a != b for a, b in zip(word, strand, strict=True)) <= 1:
            return True
    return False


def chance(word, chain):
    """Of its letters, each given the two before it. The halves of a dyad are independent."""
    return math.prod(chain[part[max(0, at - 2) : at + 1]] for part in word.split("N") for at in range(len(part)))


def seeds(regions, pool, n_seeds, control):
    """`control` holds the texts of a large set's control, or is None."""
    seen, usual, chosen = count_words(regions.texts), count_words(pool.texts), []
    scale = regions.sizes.sum() / (pool.sizes.sum() + 1)
    if control:
        chain = markov_chain(control, 3)
        usual = Counter({word: n * chance(word, chain) / chance(word, pool.chain) for word, n in usual.items()})

    def excess(word):
        expected = usual[word] * scale + 0.02
        return round(seen[word] * math.log(seen[word] / expected) - seen[word] + expected, 6)

    for shapes, count in zip(GROUPS, n_seeds, strict=True):
        forms = [(left + right, gap) for left, gap, right in shapes]
        words = [word for word in seen if (len(word) - word.count("N"), word.count("N")) in forms]
        words = [word for word in words if seen[word] >= 2 and seen[word] > usual[word] * scale + 1]
        own = []
        for word in sorted(words, key=lambda word: (-excess(word), len(word), word))[:40]:
            if len(own) < count and not any(are_variants(word, other) for other in own):
                own.append(word)
        chosen += own
    return chosen


def candidates(text, costs, matrix, least=3):
    """(start, is reverse, ratio) of the windows whose log likelihood ratio reaches `least`."""
    width, logs = len(matrix), [dict(zip("ACGT", column, strict=True)) for column in np.log(matrix).tolist()]
    starts = [at for at in range(len(text) - width + 1) if "N" not in text[at : at + width]]
    found = []
    for at, is_reverse in product(starts, (False, True)):
        word = other_strand(text[at : at + width]) if is_reverse else text[at : at + width]
        log_ratio = sum(costs[at : at + width]) + sum(map(dict.get, logs, word))
        if log_ratio >= least:
            found.append((at, is_reverse, math.exp(min(log_ratio, 14)) / (2 * len(starts) + 40)))
    return found


def odds_of_region(found, width):
    """Its likelihood ratio if it has one to three sites, and each candidate's chance of being one of them."""
    terms = {
        sites: (0.7, 0.22, 0.08)[n - 1] * math.factorial(n) * math.prod(ratio for _, _, ratio in sites)
        for n in (1, 2, 3)
        for sites in combinations(found, n)
        if all(b[0] - a[0] >= width for a, b in combinations(sites, 2))
    }
    odds = sum(terms.values())
    return odds, [sum(term for sites, term in terms.items() if site in sites) / odds for site in found]


def chance_of_sites(share, exposure):
    return share * exposure / (1 - share + share * exposure)


def likeliest_share(odds, exposure, with_sites, without):
    """And its log likelihood, with so many imagined regions of each kind."""

    def loss(share):
        own = np.log1p(chance_of_sites(share, exposure) * (odds - 1)).sum()
        return -own - with_sites * math.log(share) - without * math.log(1 - share)

    best = minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-8})
    return best.x, -best.fun


def expect(regions, matrix):
    """The sites as (region, start, is reverse, weight), each region's odds, and the log likelihood."""
    found = [candidates(text, costs, matrix, 1) for text, costs in zip(regions.texts, regions.costs, strict=True)]
    odds, chances = zip(*(odds_of_region(own, len(matrix)) for own in found), strict=True)
    odds = np.array(odds)
    share, likelihood = likeliest_share(odds, regions.exposure, 3, 1)
    prior = chance_of_sites(share, regions.exposure)
    has_sites = prior * odds / (1 - prior + prior * odds)
    sites = [
        (k, at, is_reverse, chance * has_sites[k])
        for k in range(len(found))
        for (at, is_reverse, _), chance in zip(found[k], chances[k], strict=True)
    ]
    return sites, odds, likelihood


def tally(regions, sites, width, flank):
    """The letters of the sites and their unbroken flanks, and the sum of their background costs, by column."""
    counts, costs = np.zeros((width + 2 * flank, 4)), np.zeros(width + 2 * flank)
    for (k, start, is_reverse, weight), offset in product(sites, range(-flank, width + flank)):
        text, at = regions.texts[k], start + offset
        if 0 <= at < len(text) and "N" not in text[min(at, start) : max(at, start) + 1]:
            column = flank + (width - 1 - offset if is_reverse else offset)
            counts[column, ("TGCA" if is_reverse else "ACGT").index(text[at])] += weight
            costs[column] += weight * regions.costs[k][at]
    return counts, costs


def weigh_column(counts):
    """ln of the chance of its letters, and the frequencies to expect, over all the kinds that it may be of."""
    free = math.log(6 * 0.01) + sum(map(math.lgamma, counts + 1)) - math.lgamma(counts.sum() + 4)
    logs = np.array([*(math.log(share) + counts @ np.log(f) for share, f in KINDS), free])
    total = np.logaddexp.reduce(logs)
    return total, np.exp(logs - total) @ [*(f for _, f in KINDS), (counts + 1) / (counts.sum() + 4)]


class Fit(NamedTuple):
    matrix: np.ndarray
    sites: list
    odds: np.ndarray
    evidence: float
    cost: float

    def centres(self, within=0):
        starts = [(k, at) for k, at, _, weight in self.sites if weight > 0.3]
        return [(k, at + len(self.matrix) // 2 + off) for k, at in starts for off in range(-within, within + 1)]


def refine(regions, matrix, n_steps, resize=False):
    for step in range(1, n_steps + 1):
        is_resizing, old, width = resize and step in (1, 3), matrix, len(matrix)
        flank = min(24 - width, 12) * is_resizing
        sites, odds, likelihood = expect(regions, old)
        counts, costs = tally(regions, sites, width, flank)
        logs, frequencies = map(np.array, zip(*map(weigh_column, counts), strict=True))
        span = slice(flank, flank + width)
        if is_resizing:
            gains = np.where(frequencies.max(axis=1) < 0.4, np.minimum(logs + costs, math.log(0.18)), logs + costs)
            runs = [slice(a, b) for a, b in combinations(range(len(gains) + 1), 2) if 6 <= b - a <= 24]
            runs = [run for run in runs if run.start < flank + width - 2 and run.stop >= flank + 3]
            span = max(runs, key=lambda run: math.fsum(gains[run]))
        matrix = frequencies[span]
    old_cost, cost = ((counts[span] * np.log(f)).sum() - logs[span].sum() for f in (old, matrix))
    return Fit(matrix, sites, odds, likelihood - old_cost / 2, cost)


def loosened(regions, matrix):
    matrix = np.pad(matrix, ((2, 2), (0, 0)), constant_values=0.25)
    for _ in range(2):
        counts = tally(regions, expect(regions, matrix)[0], len(matrix), 0)[0] + 0.5
        matrix = counts / counts.sum(axis=1, keepdims=True)
    return matrix


def likelihood_score(regions, fit):
    return fit.evidence + 3 * math.log(min(1, sum(site[3] for site in fit.sites) / len(regions.texts) + 0.001))


def deduction(regions, fit, pool, control):
    found = [candidates(pool.texts[k], pool.costs[k], fit.matrix) for k in control]
    odds = np.array([odds_of_region(own, len(fit.matrix))[0] for own in found])
    share, _ = likeliest_share(odds, (pool.sizes[control] / regions.sizes.mean()) ** 0.7, 0.1, 1)
    explained = max(0, np.log1p(chance_of_sites(share, regions.exposure) * (fit.odds - 1)).sum())
    return explained - 0.75 * min(explained, 16)


def association_score(regions, judges, weights, terms, fit):
    """The `judges` are the regions and their control; `terms` are the smooth functions of their composition."""
    found = [candidates(text, costs, fit.matrix) for text, costs in zip(judges.texts, judges.costs, strict=True)]
    exposure = (judges.sizes / regions.sizes.mean()) ** 0.7
    affinity = np.log1p(3 * exposure * [sum(ratio for _, _, ratio in own) for own in found])
    x, y = (values - terms @ np.linalg.lstsq(terms, values)[0] for values in (affinity, weights))
    z = np.corrcoef(x, y)[0, 1] * math.sqrt(len(x)) if affinity.any() else 0
    return max(z, 0) ** 2 / 2 - fit.cost


def similarity(a, b):
    a, b = np.rint((a - 0.25) * 128), np.rint((b - 0.25) * 128)
    overlaps = (sum(np.correlate(a[:, k], c[:, k], "full") for k in range(4)).max() for c in (b, b[::-1, ::-1]))
    return max(overlaps) / max(np.linalg.norm(a) * np.linalg.norm(b), 1)


def search(regions, pool, score, n_seeds, n_finalists, control=None):
    """Every fit with its score, before any `deduction`."""
    letters = dict(zip("ACGT", 0.05 + 0.8 * np.eye(4), strict=True)) | {"N": np.full(4, 0.25)}
    fits = [
        refine(regions, np.array(list(map(letters.get, seed))), 2) for seed in seeds(regions, pool, n_seeds, control)
    ]
    finalists, taken = [], set()
    for fit in sorted(fits, key=score, reverse=True):
        if len(finalists) < n_finalists and sum(map(taken.__contains__, fit.centres())) <= 0.7 * len(fit.centres()):
            finalists.append(fit.matrix)
            taken.update(fit.centres(within=2))
    finalists += [loosened(regions, matrix) for matrix in finalists]
    fits += [refine(regions, matrix, 5, resize=True) for matrix in finalists]
    return [
        (score(fit) + 1.5 * math.log(sum(similarity(fit.matrix, other.matrix) >= 0.75 for other in fits)), fit)
        for fit in fits
        if sum(site[3] for site in fit.sites) >= 1.5
    ]
