"""The tables that cismo writes, and reads again. Arrow writes large ones, over ten times quicker than `csv`."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cismo.engine.dna import Array

Table = Mapping[str, Any]  # columns by name, each a list or an array
_FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)
DECIMALS = {"float64": 6, "float32": 4}
CELLS_PER_WRITE = 1 << 19


def columns_of(rows: Sequence[Mapping[str, Any]], names: Iterable[str]) -> Table:
    return {name: [row[name] for row in rows] for name in names}


def named_columns(names: str, rows: Sequence[Sequence[Any]]) -> Table:
    """`names` are separated by spaces."""
    return {name: [row[place] for row in rows] for place, name in enumerate(names.split())}


def rows_of(table: Table) -> list[dict[str, Any]]:
    columns = (column.tolist() if isinstance(column, np.ndarray) else column for column in table.values())
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def n_rows(table: Table) -> int:
    return len(next(iter(table.values()), ()))


def text_columns(table: Table) -> list[str]:
    """`read_table` needs to know these, as a gene may be called 1 or NaN."""
    return [
        name
        for name, column in table.items()
        if isinstance(next((value for value in column if value is not None), None), str)
    ]


def write_table(path: Path, table: Table) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(as_text, table))
        writer.writerows(zip(*map(_cells, table.values()), strict=True))


def read_table(path: Path, text: Iterable[str]) -> Table:
    """What `write_table` wrote."""
    import pandas as pd

    with path.open(encoding="utf-8", newline="") as file:
        headings = next(csv.reader(file, delimiter="\t"))
    names = list(map(unguarded, headings))
    converters = {place: unguarded for place, name in enumerate(names) if name in text}
    missing = {heading: ["NaN", "nan", ""] for heading, name in zip(headings, names, strict=True) if name not in text}
    frame = pd.read_csv(path, sep="\t", converters=converters, na_values=missing, keep_default_na=False)
    return {name: column.tolist() for name, (_, column) in zip(names, frame.items(), strict=True)}


def as_text(cell: str) -> str:
    """With a leading apostrophe where a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _cells(column: Any) -> Iterable[Any]:
    values = column.tolist() if isinstance(column, np.ndarray) else list(column)
    kinds = set(map(type, values))
    is_plain = kinds == {int} or (kinds == {str} and not any(map(_FORMULA.match, set(values))))
    return values if is_plain else map(_cell, values)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        if math.isnan(value):
            return "NaN"
        return f"{value:.4f}" if abs(value) >= 1 else f"{value:.6g}"
    if isinstance(value, bool):
        return "true" if value else "false"
    return as_text(value) if isinstance(value, str) else value


def append_rows(file: Any, columns: Mapping[str, Any], names: Sequence[str], quoted: bool) -> None:
    import pyarrow as pa
    from pyarrow import csv

    style = "needed" if quoted else "none"  # "needed" quotes all text
    n_rows = max(1024, CELLS_PER_WRITE // len(names))
    options = csv.WriteOptions(include_header=False, batch_size=n_rows, delimiter="\t", quoting_style=style)
    csv.write_csv(pa.Table.from_arrays([columns[name] for name in names], list(names)), file, options)


def in_quotes(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def needs_quotes(texts: Iterable[str]) -> bool:
    return bool(re.search('["\t\r\n]', "".join(texts)))


def text_column(texts: Sequence[str]) -> Any:
    encoded = [text.encode() for text in texts]
    return _texts(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def arrow_column(column: Array) -> Any:
    """Numbers, or bytes of one length. `pyarrow.array` would first spend a third of a second importing pandas."""
    import pyarrow as pa

    if column.dtype.kind == "S":
        return _texts(column.tobytes(), np.arange(len(column) + 1) * column.itemsize)
    numbers = (
        column.astype(float).round(DECIMALS[column.dtype.name]) if column.dtype.kind == "f" else column.astype(np.int64)
    )
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, pa.py_buffer(numbers)])


def _texts(joined: bytes, offsets: Array) -> Any:
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets.astype(np.int64)), pa.py_buffer(joined)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
