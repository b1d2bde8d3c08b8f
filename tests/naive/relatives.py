"""Shared DNA, on strings."""

import math

import numpy as np

from cismo.engine.dna import encode, reverse_complement
from cismo.engine.randomness import mix
from cismo.engine.relatives import (
    BRIDGE,
    LEAST_IDENTICAL,
    LEAST_SHARED,
    LONGEST_PERIOD,
    NEARLY_EXACT,
    NO_WORD,
    SEED,
    SHORTEST_REPEAT,
    SKETCH,
    WORD,
)


def hashed_words(text, width, step, plus=0):
    for stretch in text.split("N"):
        last = len(stretch) - width
        for start in sorted({*range(0, last, step), last}) if last >= 0 else ():
            word = min(stretch[start : start + width], reverse_complement(stretch[start : start + width]))
            yield int(mix(np.uint64(int("".join(map(str, encode(word))), 4) + plus)))


def sketch(text):
    hashes = list(hashed_words(text, WORD, 1, plus=1))
    return [min((own for own in hashes if own % SKETCH == place), default=NO_WORD) for place in range(SKETCH)]


def copies(sketches):
    result = []
    for own in sketches:
        holders = sorted((np.count_nonzero(sketches == word) for word in own if word != NO_WORD), reverse=True)
        result.append(holders[math.ceil(len(holders) / 4) - 1] if holders else 1)
    return result


def earlier_places(texts, width, latest=False, margin=0):
    """By the base at which each word's margin ends: that of its earlier copy, and whether it is on the other strand."""
    seen, places, offset = {}, {}, 0
    for text in texts:
        for start in range(margin, len(text) - width - margin + 1):
            if "N" not in text[start - margin : start + width + margin]:
                word, end = text[start : start + width], offset + start + width + margin - 1
                either = min(word, reverse_complement(word))
                if either in seen:
                    places[end] = seen[either][0], seen[either][1] != word
                if latest or either not in seen:
                    seen[either] = end, word
        offset += len(text)
    return places


def copied_stretches(texts):
    owners = [number for number, text in enumerate(texts) for _ in text]
    groups = []
    for end, (other, _) in earlier_places(texts, WORD).items():
        if owners[other] != owners[end]:
            if not groups or owners[end] != owners[groups[-1][-1]] or end - groups[-1][-1] - 1 > BRIDGE + WORD:
                groups.append([])
            groups[-1].append(end)
    rows = []
    for ends in groups:
        shared = {base for end in ends for base in range(end - WORD + 1, end + 1)}
        margin = BRIDGE if len(shared) <= max(shared) - min(shared) else 0
        own = [base for base, owner in enumerate(owners) if owner == owners[ends[0]]]
        if len(shared) >= LEAST_SHARED:
            rows.append([owners[ends[0]], max(min(shared) - margin, own[0]), min(max(shared) + margin, own[-1]) + 1])
    return rows


def diverged_copies(texts):
    joined, owners = "".join(texts), [number for number, text in enumerate(texts) for _ in text]
    groups = []
    for end, (other, is_reverse) in earlier_places(texts, SEED, True, (64 - SEED) // 2).items():
        window = joined[other - 63 : other + 1]
        pairs = zip(joined[end - 63 : end + 1], reverse_complement(window) if is_reverse else window, strict=True)
        if end - other >= 64 and (identical := sum(a == b for a, b in pairs)) >= LEAST_IDENTICAL:
            if not groups or owners[end] != owners[max(groups[-1])] or end - max(groups[-1]) > 64:
                groups.append({})
            groups[-1][end] = identical
    covered = [False] * len(joined)
    for group in groups:
        margin = BRIDGE if max(group.values()) < NEARLY_EXACT else 0
        for base in range(max(min(group) - 63 - margin, 0), min(max(group) + 1 + margin, len(joined))):
            covered[base] |= owners[base] == owners[min(group)]
    return covered


def without_simple_repeats(text):
    masked = list(text)
    for period in range(1, LONGEST_PERIOD + 1):
        length = SHORTEST_REPEAT + 2 * (period - 1)
        for start in range(len(text) - length + 1):
            if text[start : start + length] == (text[start : start + period] * length)[:length]:
                masked[start : start + length] = "N" * length
    return "".join(masked)
