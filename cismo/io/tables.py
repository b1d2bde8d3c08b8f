"""Tables as people save them: text with any usual separator, or a workbook."""

import csv
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError
from cismo.io.files import open_input, read_text, require_file

Rows = list[list[str]]
MISSING = frozenset({"", "-", ".", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "--", "---"})
_PADDING = " \t\u00a0\u200b\ufeff"
_QUOTES = "\"'\u201c\u201d\u2018\u2019"
_UNTIDY = re.compile(f"[{_PADDING}{_QUOTES}]")
_is_comment = re.compile(r"#(?!N/A)|track\s+\w+=|browser\s+[a-z]").match
_HIDDEN_ROW = re.compile(rb'<row [^>]*hidden="(1|true)"[^>/]*><c')
_BED_ROW = re.compile(r"[^\s,;]+(\s+\d[\d.e+]*){2}(\s|$)")


@dataclass(frozen=True)
class FrameTable:
    """A DataFrame, to be read as the file that it would be saved as."""

    frame: Any

    def __str__(self) -> str:
        return str(self.frame.attrs.get("subject", "the DataFrame"))

    def rows(self) -> Rows:
        if self.frame.empty:
            raise CismoError("The DataFrame is empty; check how it was filtered.")
        index = self.frame.index
        are_row_numbers = index.name is None and index.dtype.kind in "iu"
        text = self.frame.convert_dtypes().to_csv(index=not are_row_numbers)  # ids beside a NaN become whole again
        return [list(map(_trim, cells)) for cells in csv.reader(StringIO(text))]


TableSource = Path | FrameTable


def is_workbook(path: Path) -> bool:
    return zipfile.is_zipfile(require_file(path))


def hides_rows(origin: TableSource) -> bool:
    """As a workbook does that was saved with a filter on. pandas does not tell."""
    if isinstance(origin, FrameTable) or not is_workbook(origin):
        return False
    with zipfile.ZipFile(origin) as book:
        return any(_HIDDEN_ROW.search(book.read(part)) for part in book.namelist() if "worksheets/" in part)


def read_cells(path: Path, with_hidden_rows: bool = False) -> Rows:
    """Every row, as trimmed text."""
    raw = _read_workbook(path) if is_workbook(path) else _read_delimited(path)
    if not with_hidden_rows and hides_rows(path):
        raise CismoError(f"{path} hides rows; show them all, or copy those that you mean to a new file.")
    return [list(map(_trim, cells)) if _UNTIDY.search("".join(cells)) else cells for cells in raw]


def read_lines(origin: TableSource, with_hidden_rows: bool = False) -> dict[int, list[str]]:
    """The rows that hold something, by their lines. Comment lines are left out, unless one is the header."""
    if isinstance(origin, FrameTable):
        return dict(enumerate(origin.rows(), 1))
    rows = {number: row for number, row in enumerate(read_cells(origin, with_hidden_rows), 1) if any(row)}
    body = {number: row for number, row in rows.items() if not _is_comment(" ".join(row[:2]))}
    if not body:
        raise CismoError(f"{origin} holds no rows; check that it is the right file.")
    first = next(iter(body))
    for number in [number for number in rows if number < first and rows[number][0].startswith("#")][-1:]:
        last = rows[number][rows[number][0] == "#" and len(rows[number]) > len(rows[first]) :]
        if len(last) == len(rows[first]) and any(last[1:]):
            return {number: [_trim(last[0].lstrip("#")), *last[1:]]} | body
    return body


def read_rows(origin: TableSource) -> Rows:
    return list(read_lines(origin).values())


def stream_cells(path: Path, welcome: str = "") -> Iterator[list[str]]:
    """As `read_cells`, a line at a time, for UTF-8 text that may be too large to hold."""
    with open_input(path) as reader:
        lines = (line.decode(errors="replace").rstrip("\r") for line in reader.lines(welcome))
        head = list(islice(lines, 20_000))
        separator = _find_separator([line for line in head if not line.startswith("##")])
        for line in chain(head, lines):
            if '"' in line or "'" in line or " " in line:
                split = csv.reader([line], delimiter=separator, skipinitialspace=True)
                yield list(map(_trim, next(split)))
            else:
                yield line.split(separator)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def to_number(cell: str) -> float | None:
    """With a decimal point or comma; None for anything else. <0.001 is just below that bound."""
    try:
        number = float(cell.removeprefix("<").replace("\u2212", "-").replace(",", "."))
    except ValueError:
        return None
    return math.nextafter(number, 0) if cell[0] == "<" else number


def numbers_of(rows: Rows, index: int) -> Array:
    """NaN for whatever is no number."""
    return np.array(list(map(to_number, column_of(rows, index))), float)


def column_of(rows: Rows, index: int) -> list[str]:
    return [row[index] if index < len(row) else "" for row in rows]


def _trim(cell: str) -> str:
    cell = cell.strip(_PADDING)
    if len(cell) > 1 and cell[0] in _QUOTES and cell[-1] in _QUOTES:
        return cell[1:-1].strip(_PADDING)
    is_guarded = cell.startswith(("'=", "'+", "'@", "'-"))  # as our own tables guard such text against spreadsheets
    return cell[1:] if is_guarded else cell


def _read_delimited(path: Path) -> Rows:
    lines = re.sub(r"\A\W?sep=.\W*?\n", "", read_text(path)).splitlines()  # Excel's hint
    # BED may mix tabs with spaces, and has commas within its fields.
    if _BED_ROW.match(next((line for line in lines if line.strip() and not _is_comment(line)), "")):
        return [line.split("\t" if line.count("\t") > 1 else None) for line in lines]
    separator = _find_separator(lines)
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    with suppress(csv.Error):
        rows = list(csv.reader(StringIO("\n".join(lines)), delimiter=separator, skipinitialspace=True, strict=True))
        if len(rows) == len(lines) or not any("\n" in cell and "\t" in cell for row in rows for cell in row):
            return rows
    # Unquoted tables may hold lone quotes, as in 5" flank, which would swallow the rows between them.
    return [line.split(separator) for line in lines]


def _find_separator(lines: list[str]) -> str:
    """The one that most lines hold. csv.Sniffer is misled by titles, decimal commas and lists of one column."""
    sample = [re.sub(r'"[^"]*"', "x", line) for line in lines[:2000] if line.strip() and not _is_comment(line)]
    for separator in "\t;,":  # commas last: the other tables may hold one in every row
        if 2 * sum(separator in line for line in sample) > len(sample):
            return separator
    return " " if 2 * sum(len(line.split()) > 1 for line in sample) > len(sample) else "\t"


def _read_workbook(path: Path) -> Rows:
    import pandas as pd

    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except Exception as error:  # zip, XML and openpyxl each raise their own
        raise CismoError(f"{path} is not a readable .xlsx workbook; save it again as .xlsx or .csv.") from error
    filled = {title: sheet.fillna("").to_numpy().tolist() for title, sheet in sheets.items() if not sheet.empty}
    if len(filled) > 1:
        raise CismoError(f"{path} has several sheets ({', '.join(filled)}); save the one you mean as its own file.")
    return next(iter(filled.values()), [])
