import math
from collections import Counter
from functools import cache
from itertools import combinations, product

import numpy as np


def reverse_complement(word):
    return word[::-1].translate(str.maketrans("ACGTacgt", "TGCAtgca"))


def windows(sequence, width, both_strands=True):
    words = [sequence[at : at + width] for at in range(len(sequence) - width + 1)]
    words = [word for word in words if set(word) <= set("ACGT")]
    return words + [reverse_complement(word) for word in words] * both_strands


def hamming(a, b):
    return sum(x != y for x, y in zip(a, b, strict=True))


def number(word):
    return int(word.translate(str.maketrans("ACGT", "0123")), 4)


@cache
def changes(width, distance):
    """Every way to change exactly `distance` letters, as XOR patterns."""
    return np.array(
        [
            sum(change << 2 * place for place, change in zip(places, how, strict=True))
            for places in combinations(range(width), distance)
            for how in product((1, 2, 3), repeat=distance)
        ]
    )


class Background:
    """B(m, d) by listing the neighbours."""

    def __init__(self, sequences, core=8):
        self.core, self.tables = core, {}
        for width in {min(core, 6), core}:
            counts = np.ones(4**width)
            for word, count in Counter(w for sequence in sequences for w in windows(sequence, width)).items():
                counts[number(word)] += count
            self.tables[width] = counts / counts.sum()
        self.neighbourhood = cache(self._neighbourhood)

    def frequency(self, words, width):
        if width <= self.core:
            return self.tables[width][words]
        f, size = self.tables[self.core], 4**self.core
        first, last = words >> 2 * (width - self.core), words % size
        left = f[first] / sum(f[b * size // 4 + first % (size // 4)] for b in range(4))
        right = f[last] / sum(f[last // 4 * 4 + b] for b in range(4))
        return left * self.frequency(words // 4 % 4 ** (width - 2), width - 2) * right

    def _neighbourhood(self, word, distance):
        shell = self.frequency(number(word) ^ changes(len(word), distance), len(word)).sum()
        return shell + (self.neighbourhood(word, distance - 1) if distance else 0)


def scores(sequences, width, mismatches, background, both_strands=True):
    """Word -> (score, sequences with a match), for every candidate."""
    counted = [Counter(windows(sequence, width, both_strands)) for sequence in sequences]
    words = {word for counts in counted for word in counts}
    distance = cache(hamming)
    results = {}
    for word in {min(w, reverse_complement(w)) for w in words} if both_strands else words:
        score = total = matched = 0
        for counts in counted:
            at = Counter()
            for window, count in counts.items():
                at[distance(word, window)] += count
            if at and (best := min(at)) <= mismatches:
                score += math.log(at[best] / (background.neighbourhood(word, best) * counts.total()))
                total += sum(at[d] for d in range(mismatches + 1))
                matched += 1
        n_windows = sum(counts.total() for counts in counted)
        results[word] = score + math.log(total / (background.neighbourhood(word, mismatches) * n_windows)), matched
    return results


def sites(sequences, word, mismatches):
    """{(sequence, start): score} by the paper's rule."""
    width = len(word)
    matches = [
        (index, start, letters)
        for index, sequence in enumerate(sequences)
        for start in range(len(sequence))
        for letters in windows(sequence[start : start + width], width)
        if hamming(letters, word) <= mismatches
    ]
    p = [{b: sum(m[2][j] == b for m in matches) / len(matches) for b in "ACGT"} for j in range(width)]
    best = sum(math.log(max(column.values())) for column in p)
    worst = sum(math.log(min(column.values()) + 0.001) for column in p)
    found = {}
    for index, start, letters in matches:
        score = 100 * (sum(math.log(p[j][b]) for j, b in enumerate(letters)) - worst) / (best - worst)
        if letters == word if width == 6 else score >= 85:
            found[index, start] = max(score, found.get((index, start), 0))
    return found
