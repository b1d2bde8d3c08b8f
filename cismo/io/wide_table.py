"""A table with a column of numbers for each of any number of sets. They lie in a file that goes when the table does."""

import csv
import io
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from cismo.engine.dna import Array
from cismo.io.table_file import as_lines, naming_full_scratch
from cismo.io.tsv import Table, arrow_column, as_text, n_rows, unguarded, write_table

CELLS_AT_ONCE = 1 << 21
CELL = np.dtype(np.float32)


class WideTable(Mapping[str, Any]):
    """Its first columns are the `labels`, which are text."""

    def __init__(self, labels: Table | None = None, numbers: Table | None = None) -> None:
        self.labels = dict(labels or {})
        self._places: dict[str, tuple[int, int]] = {}  # of each column in the file, and its length
        self._n_cells = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for heading, column in (numbers or {}).items():
            self[heading] = column

    def __setitem__(self, heading: str, column: Array) -> None:
        self._places[heading] = self._n_cells, len(column)
        self._n_cells += len(column)
        self._write(heading, 0, column)

    def __getitem__(self, heading: str) -> Any:
        return self.labels[heading] if heading in self.labels else self._read(heading, 0, self._places[heading][1])

    def __iter__(self) -> Iterator[str]:
        return chain(self.labels, self._places)

    def __len__(self) -> int:
        return len(self.labels) + len(self._places)

    def __reduce__(self) -> tuple[Any, ...]:
        return WideTable, (self.labels, {heading: self[heading] for heading in self._places})

    def _write(self, heading: str, first: int, numbers: Array) -> None:
        with naming_full_scratch():
            self._file.seek((self._places[heading][0] + first) * CELL.itemsize)
            self._file.write(np.ascontiguousarray(numbers, CELL).data)
            self._file.flush()

    def _read(self, heading: str, first: int, most: int) -> Array:
        start, length = self._places[heading]
        n_bytes, at = min(most, length - first) * CELL.itemsize, (start + first) * CELL.itemsize
        return np.frombuffer(os.pread(self._file.fileno(), n_bytes, at), CELL)

    def save(self, path: Path) -> None:
        write_table(path, dict.fromkeys(self, ()))
        labels, step = zip(*self.labels.values(), strict=True), -(-CELLS_AT_ONCE // len(self))
        with path.open("ab") as file:
            for first in range(0, n_rows(self), step):
                band = np.empty((len(self._places), min(step, n_rows(self) - first)), CELL)
                for column, heading in zip(band, self._places, strict=True):
                    column[:] = self._read(heading, first, step)
                for row in band.T:
                    csv.writer(text := io.StringIO(), delimiter="\t").writerow(map(as_text, next(labels)))
                    numbers = as_lines({"": arrow_column(row)}, quoted=False)[:-1].replace(b"\n", b"\t")
                    file.write(text.getvalue().removesuffix("\r\n").encode() + b"\t" + numbers + b"\n")

    @classmethod
    def load(cls, path: Path, n_labels: int) -> Self:
        with path.open(encoding="utf-8", newline="") as file:
            rows = csv.reader(file, delimiter="\t")
            headings, texts = list(map(unguarded, next(rows))), list[list[str]]()
            with path.open("rb") as lines:
                room = sum(1 for _ in lines)  # no fewer than the rows
            table = cls()
            table._places = {heading: (place * room, room) for place, heading in enumerate(headings[n_labels:])}
            step = -(-CELLS_AT_ONCE // len(headings))
            while band := [(row[:n_labels], np.array(row[n_labels:], CELL)) for row in islice(rows, step)]:
                for heading, column in zip(table._places, np.array([numbers for _, numbers in band]).T, strict=True):
                    table._write(heading, len(texts), column)
                texts += [own for own, _ in band]
        table.labels = {headings[place]: [unguarded(row[place]) for row in texts] for place in range(n_labels)}
        table._places = {heading: (start, len(texts)) for heading, (start, _) in table._places.items()}
        table._n_cells = room * len(table._places)
        return table
