"""Sets of promoters as recipes, so that a task carries a few numbers and reads the store itself."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cismo.engine.composition.shuffles import shuffled
from cismo.engine.device import Cpu, Device, DeviceArray
from cismo.engine.dna import Array, Sequences, to_ascii
from cismo.engine.masking import Mask
from cismo.engine.provenance import Discovery, sketch_of
from cismo.engine.randomness import stream
from cismo.engine.relatives import counted_once
from cismo.engine.words import count_words, counts_at
from cismo.errors import CismoError
from cismo.io.region import Region
from cismo.io.resident import resident
from cismo.io.source import MemorySource, Source, digest, identity_of


@dataclass(frozen=True)
class Promoters:
    source: Source
    rows: Array  # of the source's regions
    mask: Mask
    shuffle_seed: int | None = None  # if the regions are to be shuffled as they are loaded

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def key(self) -> list[Any]:
        return [self.source.identity, self.source.species, digest(self.rows), str(self.mask), self.shuffle_seed]

    @property
    def lengths(self) -> Array:
        return self.source.regions.length[self.rows]

    @property
    def names(self) -> list[str]:
        names = self.source.regions.name[self.rows].tolist()
        return names if self.shuffle_seed is None else [f"shuffled{n}:{name}" for n, name in enumerate(names, 1)]

    def load(self) -> Sequences:
        sequences = self.mask.apply(self.source.tracks(self.rows, conservation=bool(self.mask.votes)))
        return sequences if self.shuffle_seed is None else shuffled(sequences, stream(self.shuffle_seed, "shuffle"))

    def load_on(self, device: Device) -> tuple[DeviceArray, Array]:
        """The codes of `load`, masked on the device; and the offsets."""
        if self.shuffle_seed is not None:
            sequences = self.load()
            return device.put(sequences.codes), sequences.offsets
        tracks = self.source.tracks(self.rows, conservation=bool(self.mask.votes))
        return self.mask.codes_on(device, tracks), tracks.offsets

    def load_unmasked(self) -> Sequences:
        return replace(self, mask=Mask("none")).load()

    def load_searchable(self) -> Sequences:
        """As `load`, but it is an error if nothing is left to search."""
        sequences = self.load()
        if not counts_at(count_words(sequences, 6), 6).any():
            if counts_at(count_words(self.load_unmasked(), 6), 6).any():
                raise CismoError(f"The mask {self.mask} leaves no word of 6 bases; try a milder one, or --mask none.")
            raise CismoError("No region has 6 bases of A, C, G and T in a row; check that it is the right input.")
        return sequences

    def sketch(self, fitted: "Promoters") -> Array:
        """What `seen_by` recognises these regions by; and parts of those among them that motifs were `fitted` to."""
        searched = replace(fitted, mask=Mask("none" if self.mask.kind == "none" else "repeats"))
        return sketch_of(searched.load_once_each(), self.source.regions.fingerprint[self.rows])

    def seen_by(self, discovery: Discovery) -> Array:
        """For each region, whether that search saw its DNA."""
        return discovery.has_seen(self.load_unmasked(), self.source.regions.fingerprint[self.rows])

    def shuffled(self, copies: int, seed: int) -> "Promoters":
        return Promoters(self.source, np.tile(self.rows, copies), self.mask, seed)

    def batches(self, n_bases: int) -> list["Promoters"]:
        """Of about so many bases. If they are shuffled, each has a seed of its own, so that no two shuffle alike."""
        parts = np.split(self.rows, np.flatnonzero(np.diff(self.lengths.cumsum() // n_bases)) + 1)
        if self.shuffle_seed is None:
            return [replace(self, rows=rows) for rows in parts]
        seeds = stream(self.shuffle_seed, "batches").integers(1 << 62, size=len(parts)).tolist()
        return [replace(self, rows=rows, shuffle_seed=seed) for rows, seed in zip(parts, seeds, strict=True)]

    def sample(self, n_bases: int, rng: np.random.Generator) -> "Promoters":
        """Random regions, as many as it takes to reach so many bases."""
        order = rng.permutation(len(self))
        enough = np.searchsorted(self.lengths[order].cumsum(), n_bases) + 1
        return replace(self, rows=self.rows[np.sort(order[:enough])])

    def with_sequences(self, sequences: Sequences) -> "Promoters":
        """DNA that was made from these regions, as a source of its own."""
        regions = (Region(str(number), to_ascii(sequences[number])) for number in range(len(sequences)))
        source = MemorySource(self.source.path, regions)
        return Promoters(source, np.arange(len(source)), Mask("none"))

    def load_once_each(self, cpu: Cpu | None = None) -> Sequences:
        """With shared DNA counted once. The steps of an analysis share the result, so none may change it."""
        return resident.once_each.get(
            identity_of(self.key), lambda: counted_once(self.load(), self.load_unmasked(), cpu)[0]
        )
