"""Sets of promoters as recipes, so that a task carries a few numbers and reads the store itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cismo.engine.composition.shuffles import shuffled
from cismo.engine.dna import Array, Sequences
from cismo.engine.masking import Mask
from cismo.engine.provenance import Discovery, sketch_of
from cismo.engine.randomness import stream
from cismo.engine.relatives import without_redundancy
from cismo.engine.words import count_words, counts_at
from cismo.errors import CismoError
from cismo.io.source import Source, digest


@dataclass(frozen=True)
class Promoters:
    source: Source
    rows: Array  # of the source's catalog
    mask: Mask
    shuffle_seed: int | None = None  # if the regions are to be shuffled as they are loaded

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def key(self) -> list[Any]:
        return [self.source.identity, self.source.species, digest(self.rows), str(self.mask), self.shuffle_seed]

    @property
    def lengths(self) -> Array:
        return self.source.catalog.length[self.rows]

    @property
    def names(self) -> list[str]:
        names = self.source.catalog.name[self.rows].tolist()
        return names if self.shuffle_seed is None else [f"shuffled{n}:{name}" for n, name in enumerate(names, 1)]

    def load(self) -> Sequences:
        sequences = self.mask.apply(self.source.tracks(self.rows, conservation=bool(self.mask.votes)))
        return sequences if self.shuffle_seed is None else shuffled(sequences, stream(self.shuffle_seed, "shuffle"))

    def load_searchable(self) -> Sequences:
        """As `load`, but it is an error if nothing is left to search."""
        sequences = self.load()
        if not counts_at(count_words(sequences), 6).any():
            if counts_at(count_words(replace(self, mask=Mask("none")).load()), 6).any():
                raise CismoError(f"The mask {self.mask} leaves no word of 6 bases; try a milder one, or --mask none.")
            raise CismoError("No region has 6 bases of A, C, G and T in a row; check that it is the right input.")
        return sequences

    def sketch(self, fitted: "Promoters") -> Array:
        """What `seen_by` recognises these regions by; and parts of those among them that motifs were `fitted` to."""
        searched = replace(fitted, mask=Mask("none" if self.mask.kind == "none" else "repeats"))
        return sketch_of(load_once_each([searched])[0], self.source.catalog.fingerprint[self.rows])

    def seen_by(self, discovery: Discovery) -> Array:
        """For each region, whether that search saw its DNA."""
        return discovery.has_seen(replace(self, mask=Mask("none")).load(), self.source.catalog.fingerprint[self.rows])

    def shuffled(self, copies: int, seed: int) -> "Promoters":
        return Promoters(self.source, np.tile(self.rows, copies), self.mask, seed)

    def batches(self, n_bases: int) -> list["Promoters"]:
        edges = np.flatnonzero(np.diff(self.lengths.cumsum() // n_bases)) + 1
        return [Promoters(self.source, rows, self.mask) for rows in np.split(self.rows, edges)]


def load_once_each(draw: Sequence[Promoters]) -> tuple[Sequences, Array]:
    """As `without_redundancy`. That comes before shuffling, or shuffles would keep words that the set has lost."""
    sequences = [replace(part, shuffle_seed=None).load() for part in draw]
    if (seed := draw[0].shuffle_seed) is None:
        return without_redundancy(Sequences.join(sequences))
    _, first, copy_of = np.unique(draw[0].rows, return_index=True, return_inverse=True)
    originals, n_genes = without_redundancy(sequences[0].take(first))
    return shuffled(originals.take(copy_of), stream(seed, "shuffle")), n_genes[copy_of]
