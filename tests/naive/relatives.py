"""Shared DNA, on strings."""

import math

import numpy as np

from cismo.engine.dna import encode, reverse_complement
from cismo.engine.randomness import mix
from cismo.engine.relatives import NO_WORD, SKETCH, WORD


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
