"""A network of a grown model, as docs/methods-growth.md states it."""

import math

import numpy as np

from tests.naive.oligomers import reverse_complement


def sites(weights, frame, k, text, origin, conservation):
    """(centre, is reverse, strength)"""
    width, (first, last) = frame.widths[k], frame.spans
    for start in range(len(text) - width + 1):
        window, centre = text[start : start + width], start + width / 2
        if "N" in window or not first <= centre - origin < last:
            continue
        for strand, word in enumerate((window, reverse_complement(window))):
            score = weights.offsets[k] + sum(weights.log_weights[k, i, "ACGT".index(b)] for i, b in enumerate(word))
            if score > 0:
                place = np.interp(centre - origin, np.linspace(first, last, 6), np.exp(weights.profiles[k, strand]))
                strength = math.log1p(math.expm1(min(score, 11)) / 60)
                yield centre, strand, strength * place * conservation[start + width // 2]


def affinity(found, pairs, k):
    partner, nearest, farthest, facing, other_facing, is_second = pairs[k]
    if partner < 0:
        return sum(strength for *_, strength in found[k])
    if is_second:
        return affinity(found, pairs, partner)
    return sum(
        a * b
        for x, a_strand, a in found[k]
        for y, b_strand, b in found[partner]
        if nearest <= 2 * abs(y - x) <= farthest
        and facing in (3, 1 if a_strand == (y < x) else 2)
        and other_facing in (3, 1 if b_strand == (y < x) else 2)
    )


def output(networks, number, text, origin, conservation):
    weights, frame = (part._make(own[number] for own in part) for part in networks)
    found = [list(sites(weights, frame, k, text, origin, conservation)) for k in range(len(frame.widths))]
    values = [math.log1p(affinity(found, frame.pairs, k) / 5) for k in range(len(found))]
    counts, (first, last), words = np.zeros((6, 64)), frame.spans, []
    for start in range(len(text) - 2):
        if "N" not in (word := text[start : start + 3]) and first <= start + 1.5 - origin < last:
            nearness = [np.interp(start + 1.5 - origin, np.linspace(first, last, 6), knot) for knot in np.eye(6)]
            counts[:, sum("ACGT".index(letter) * 4**place for place, letter in enumerate(word))] += nearness
            words.append(word)
    counts -= counts.sum(axis=1, keepdims=True) * frame.word_shares
    gc = (sum(word[0] in "CG" for word in words) + 1) / (len(words) + 2)
    inputs = np.append((np.array([*values, gc, len(words)]) - frame.means[0]) * frame.scales[0], 1)
    inputs[-3:] = inputs[-3:].clip(-5, 5)
    summed = inputs @ weights.direct + counts.ravel() @ weights.words * frame.word_scales[0]
    return (summed + np.maximum(np.append(inputs, summed) @ weights.inner, 0) @ weights.outer).item()
