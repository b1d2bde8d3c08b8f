"""Where and how a new motif was found. A motif cannot be tested on the DNA that it was found in."""

from dataclasses import dataclass

import numpy as np

from cismo.engine.dna import Array, Sequences
from cismo.engine.relatives import hashed_words

# Motif files and models hold these hashes, so the three numbers cannot change.
WORD = 24  # bases; too long to be shared by chance
STEP = 64  # bases between the words of a sketch
HASH_BITS = 40
FEWEST_SHARED_WORDS = 2  # one may be a scrap of a repeat


@dataclass(frozen=True)
class SearchOptions:
    """The options of `motifs` that decide what is found."""

    paper: bool
    mask: str
    widths: tuple[int, ...]
    mismatches: tuple[int, ...]
    quorum: float
    strand: str
    seed: int


@dataclass(frozen=True, eq=False)
class Discovery:
    """One run of `motifs`. The `sketch` recognises its DNA under any name, and does not reveal it."""

    input: str
    n_regions: int
    options: SearchOptions
    sketch: Array  # sorted hashes, of whole regions and of a word every STEP bases

    def has_seen(self, sequences: Sequences, fingerprints: Array) -> Array:
        """For each sequence, whether the search saw it or a part of it, on either strand."""
        return touches(self.sketch, sequences, fingerprints, FEWEST_SHARED_WORDS)


@dataclass(frozen=True)
class Origin:
    """A new motif's place in its discovery. `discovery` is None if the motif's file has lost it."""

    discovery: Discovery | None
    rank: int
    p_value: float  # NaN if it was not tested


def sketch_of(sequences: Sequences, fingerprints: Array) -> Array:
    hashes, _ = _hash_words(sequences, STEP)
    return np.union1d(hashes, _shortened(fingerprints))


def sparse_sketch(sequences: Sequences, fingerprints: Array) -> Array:
    """Of whole regions, and of a quarter of the words of `sketch_of`."""
    hashes, _ = _hash_words(sequences, STEP)
    return np.union1d(hashes[hashes % 4 == 0], _shortened(fingerprints))


def touches(sketch: Array, sequences: Sequences, fingerprints: Array, n_words: int) -> Array:
    """For each sequence, whether it, or so many of its words, are in the sketch."""
    hashes, owners = _hash_words(sequences, 1)
    n_shared = np.bincount(owners[np.isin(hashes, sketch)], minlength=len(sequences))
    return (n_shared >= n_words) | np.isin(_shortened(fingerprints), sketch)


def _shortened(hashes: Array) -> Array:
    return (hashes >> np.uint64(64 - HASH_BITS)).view(np.int64)


def _hash_words(sequences: Sequences, step: int) -> tuple[Array, Array]:
    hashes, owners = hashed_words(sequences.codes, sequences.offsets, WORD, step)
    return _shortened(hashes), owners
