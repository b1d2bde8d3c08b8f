"""Tables as people save them: text with any usual separator, or a workbook."""

import csv
import io
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from cismo.errors import CismoError
from cismo.io.files import read_text, require_file

Rows = list[list[str]]
MISSING = frozenset({"", "-", ".", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "--", "---"})
_PADDING = " \t\u00a0\u200b\ufeff"
_QUOTES = "\"'\u201c\u201d\u2018\u2019"


def read_rows(path: Path) -> Rows:
    """The rows that hold something, as trimmed text. Comment lines are left out, unless one is the header."""
    path = require_file(path)
    raw = _read_workbook(path) if zipfile.is_zipfile(path) else _read_delimited(path)
    rows = [row for row in ([_trim(cell) for cell in cells] for cells in raw) if any(row)]
    first = next((number for number, row in enumerate(rows) if not _is_comment(row)), len(rows))
    body = [row for row in rows[first:] if not _is_comment(row)]
    if not body:
        raise CismoError(f"{path} holds no rows; check that it is the right file.")
    if first and len(rows[first - 1]) == len(body[0]) > 1 and all(rows[first - 1]):
        return [[rows[first - 1][0].lstrip("# "), *rows[first - 1][1:]], *body]
    return body


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def column_of(rows: Rows, index: int) -> list[str]:
    return [row[index] if index < len(row) else "" for row in rows]


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not is_missing(row[0])


def _trim(cell: str) -> str:
    cell = cell.strip(_PADDING)
    if len(cell) > 1 and cell[0] in _QUOTES and cell[-1] in _QUOTES:
        return cell[1:-1].strip(_PADDING)
    return re.sub(r"^'(?=[=+@-])", "", cell)  # our own tables guard such text against spreadsheets


def _read_delimited(path: Path) -> Rows:
    lines = re.sub(r"\A\W?sep=.\W*?\n", "", read_text(path)).splitlines()
    sample = [re.sub(r'"[^"]*"', "x", line) for line in lines[:2000] if line.strip() and not line.startswith("#")]
    # Tabs and semicolons first: such tables may hold commas in every row.
    for separator in "\t;,":
        if 2 * sum(separator in line for line in sample) > len(sample):
            break
    else:
        separator = " " if 2 * sum(len(line.split()) > 1 for line in sample) > len(sample) else "\t"
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    with suppress(csv.Error):
        rows = list(csv.reader(io.StringIO("\n".join(lines)), delimiter=separator, skipinitialspace=True, strict=True))
        if not any("\n" in cell and "\t" in cell for row in rows for cell in row):
            return rows
    # Unquoted tables may hold lone quotes, as in 5" flank, which would swallow the rows between them.
    return [line.split(separator) for line in lines]


def _read_workbook(path: Path) -> Rows:
    import openpyxl

    try:
        with path.open("rb") as file:
            sheets = {
                sheet.title: [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
                for sheet in openpyxl.load_workbook(file, data_only=True).worksheets
            }
    except Exception as error:  # zip, XML and openpyxl each raise their own
        raise CismoError(f"{path} is not a readable .xlsx workbook; save it again as .xlsx or .csv.") from error
    filled = {title: rows for title, rows in sheets.items() if any(map(any, rows))}
    if len(filled) > 1:
        raise CismoError(f"{path} has several sheets ({', '.join(filled)}); save the one you mean as its own file.")
    return next(iter(filled.values()), [])
