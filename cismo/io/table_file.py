"""A table that may be too large for memory: its TSV text, in a file that goes when the table does."""

import io
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from cismo.engine.dna import Array, Sequences
from cismo.errors import CismoError, is_disk_full
from cismo.io.tsv import append_rows, unguarded

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def naming_full_scratch() -> Iterator[None]:
    """The usual message for a full disk would blame the output's folder."""
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise
        folder = tempfile.gettempdir()
        raise CismoError(f"The temporary folder {folder} is full; set TMPDIR to one with more room.") from error


class TableFile:
    def __init__(self, text: bytes = b"", saved: Path | None = None) -> None:
        """One that was `saved` is read where it lies."""
        self._file: BinaryIO = saved.open("rb") if saved else tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        if text:
            self.append(text)

    def append(self, text: bytes) -> None:
        with naming_full_scratch():
            self._file.write(text)
            self._file.flush()

    @contextmanager
    def _from_the_top(self) -> Iterator[BinaryIO]:
        self._file.seek(0)
        yield self._file
        self._file.seek(0, io.SEEK_END)

    def save(self, path: Path) -> None:
        with self._from_the_top() as file, path.open("wb") as target:
            shutil.copyfileobj(file, target, 1 << 20)

    def frame(self, text_columns: Collection[str]) -> "pd.DataFrame":
        import pandas as pd

        with self._from_the_top() as file:
            names = file.readline().decode().split()
            kinds = {name: str for name in names if name in text_columns}
            missing = {name: [""] for name in names if name not in kinds}
            frame = pd.read_csv(file, sep="\t", names=names, dtype=kinds, na_values=missing, keep_default_na=False)
        return frame.assign(**{name: frame[name].astype("category").map(unguarded).astype(str) for name in kinds})

    def __reduce__(self) -> tuple[Any, ...]:
        with self._from_the_top() as file:
            text = file.read()
        return TableFile, (text,)


def as_lines(columns: Mapping[str, Any], quoted: bool) -> bytes:
    """Of Arrow's columns."""
    append_rows(text := io.BytesIO(), columns, list(columns), quoted)
    return text.getvalue()


def number_column(numbers: Array, decimals: int | None = None) -> Any:
    """Empty where they are NaN. Without `decimals`, they keep seven digits whatever their size."""
    import pyarrow as pa

    values = numbers.astype(np.float32) if decimals is None else numbers.round(decimals) + 0.0  # and no -0
    buffers = [pa.py_buffer(np.packbits(~np.isnan(values), bitorder="little")), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def ascii_column(texts: Sequences) -> Any:
    import pyarrow as pa

    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(texts.offsets), pa.py_buffer(texts.codes))
