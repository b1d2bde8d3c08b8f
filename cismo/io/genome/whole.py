"""A whole genome as an input: each chromosome is a region, and stays on disk."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cismo.engine.dna import REPEAT, Array, N, Sequences, encode, offsets_of
from cismo.errors import CismoError
from cismo.io.files import open_input, require_file
from cismo.io.genome.features import Chromosomes
from cismo.io.genome.sequence import Genome
from cismo.io.genome.twobit import BYTE_ORDERS
from cismo.io.parts import describe_bases
from cismo.io.region import Record
from cismo.io.region_table import RegionTable
from cismo.io.source import Source
from cismo.io.table_file import naming_full_scratch

CHROMOSOME_BASES = 100_000  # a record that is longer is no promoter or peak


def is_genome(path: Path) -> bool:
    with require_file(path).open("rb") as file:
        if file.read(4) in BYTE_ORDERS:
            return True
    with open_input(path) as reader:
        return any(max(map(len, block.split(b">"))) > CHROMOSOME_BASES for block in reader.blocks())


class WholeGenome(Source):
    """Its composition, and whether letter case marks repeats, are those of the middle of its longest chromosome."""

    def __init__(self, path: Path, checksum: str, report: Callable[[float], None]) -> None:
        self._scratch = TemporaryDirectory(prefix="cismo-")
        with naming_full_scratch():
            self._genome = Genome.open(path, Path(self._scratch.name, "genome"), Chromosomes(), report)
        lengths = {key: own for key, own in self._genome.lengths.items() if own[1]}
        if not lengths:
            raise CismoError(f"{path} holds no sequences; check that it is the right file, and whole.")
        self._keys = list(lengths)
        longest = max(lengths, key=lambda key: lengths[key][1])
        start = max(0, lengths[longest][1] // 2 - 5 * CHROMOSOME_BASES)
        sample = _codes(self._genome.fetch(longest, start, start + 10 * CHROMOSOME_BASES))
        names, sizes = zip(*lengths.values(), strict=True)
        stored, rows = describe_bases(Sequences.of([sample])).repeat(len(names)), range(len(names))
        stored["length"], stored["part"], stored["fingerprint"] = sizes, rows, rows
        records = [Record(name, content=row, stored_as=row) for row, name in enumerate(names)]
        repeats, parts = "lowercase" if (sample < N).any() else "none", [{"species": ()}] * len(names)
        manifest = {"repeats": repeats, "species": (), "parts": parts, "checksum": checksum}
        super().__init__(path, manifest, RegionTable.of(records, stored, Counter()))

    def read_array(self, part: int, name: str) -> Array:
        return _codes(self._genome.fetch(self._keys[part]))

    def stretches(self, rows: Array, starts: Array, stops: Array) -> Sequences:
        """Of those chromosomes, with repeats marked. Neighbours are read at once, which is quicker from 2bit."""
        order = np.lexsort((starts, rows))
        is_apart = (np.diff(rows[order]) != 0) | (np.diff(starts[order] // CHROMOSOME_BASES) != 0)
        offsets = offsets_of(stops - starts)
        letters = np.empty(offsets[-1], np.uint8)
        for group in np.split(order, np.flatnonzero(is_apart) + 1) if len(order) else ():
            first = int(starts[group[0]])
            read = self._genome.fetch(self._keys[rows[group[0]]], first, int(stops[group].max()))
            for to, start, stop in zip(*(own[group].tolist() for own in (offsets, starts, stops)), strict=True):
                letters[to : to + stop - start] = read[start - first : stop - first]
        return Sequences(encode(letters) if self.manifest["repeats"] == "none" else _codes(letters), offsets)


def _codes(letters: Array) -> Array:
    return encode(letters) | (letters >= ord("a")) * np.uint8(REPEAT)
