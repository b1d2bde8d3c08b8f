"""Writing results without leaving half of them, and without harming a file that is not ours."""

import csv
import json
import math
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from cismo.errors import CismoError
from cismo.io.files import checksum, open_input

Table = Mapping[str, Any]  # columns by name
RUN = "run.json"


def write_table(path: Path, table: Table) -> None:
    with table_writer(path, list(table)) as write:
        write(table)


@contextmanager
def table_writer(path: Path, names: Sequence[str], header: bool = True) -> Iterator[Callable[[Table], None]]:
    """Write a long table a piece at a time."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        if header:
            writer.writerow(map(_cell, names))
        yield lambda table: writer.writerows(zip(*(_cells(table[name]) for name in names), strict=True))


def _cells(column: Any) -> Iterable[Any]:
    if not isinstance(column, np.ndarray):
        return map(_cell, column)
    if column.dtype.kind in "iu":
        return column.tolist()
    values = column.tolist()
    return map({value: _cell(value) for value in set(values)}.__getitem__, values)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else f"{value:.4f}" if abs(value) >= 1 else f"{value:.6g}"
    if isinstance(value, bool):
        return "true" if value else "false"
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and len(value) > 1 and value[0] in "=+-@\t\r":
        return f"'{value}"
    return value


def columns_of(rows: Sequence[Mapping[str, Any]], names: Iterable[str]) -> Table:
    return {name: [row[name] for row in rows] for name in names}


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2, default=str, allow_nan=False) + "\n", encoding="utf-8")


def safe_name(name: str) -> str:
    """A file name that stays inside its folder and is no option or hidden file."""
    return re.sub(r"^[.-]", "_", re.sub(r"[^\w.+-]", "_", name))[:60] or "_"


def check_folder(
    folder: Path, command: str, force: bool, names: Iterable[str] = (), inputs: Iterable[Path] = ()
) -> list[Path]:
    """Raise unless files of these names may be written there. Return the earlier run's files, which are to go."""
    if folder.exists() and not folder.is_dir():
        raise CismoError(f"{folder} is a file; -o needs a folder here.")
    earlier = _earlier_outputs(folder, command)
    if earlier and not force:
        raise CismoError(f"{folder} already holds results; add --force to replace them, or choose another folder.")
    for path in (folder / name for name in (*names, RUN)):
        if (path.exists() or path.is_symlink()) and path not in earlier:
            raise CismoError(f"{path} was not written by cismo, or was edited since; move it or choose another folder.")
    for path in inputs:
        if path.exists() and any(path.samefile(other) for other in earlier):
            raise CismoError(f"{path} is an input and --force would remove it; choose another folder.")
    return earlier


def _earlier_outputs(folder: Path, command: str) -> list[Path]:
    """The files that the folder's run.json lists and that are as it wrote them."""
    try:
        run = json.loads((folder / RUN).read_bytes())
        listed = dict(run["outputs"]) if run["program"] == "cismo" else None
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        return []
    if listed is None:
        return []
    if run.get("command") != command:
        raise CismoError(f"{folder} holds the results of `cismo {run.get('command')}`; choose another folder.")
    paths = {folder / name: signature for name, signature in listed.items()}
    inside = (path for path in paths if path.is_file() and path.resolve().is_relative_to(folder.resolve()))
    return [*(path for path in inside if checksum(path) == paths[path]), folder / RUN]


@contextmanager
def staged_folder(folder: Path, force: bool, run: dict[str, Any]) -> Iterator[Path]:
    """A place to write files, which move into `folder` with a run.json if the block ends well."""
    check_folder(folder, run["command"], force)
    with _scratch_in(folder) as scratch:
        yield scratch
        names = sorted(path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file())
        write_json(scratch / RUN, {"program": "cismo", **run, "outputs": {n: checksum(scratch / n) for n in names}})
        inputs = [Path(entry["path"]) for entry in run.get("inputs", [])]
        for path in check_folder(folder, run["command"], force, names, inputs):
            path.unlink()
        # run.json goes first, so that whatever follows is known to be ours.
        for name in (RUN, *names):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(folder / name)


@contextmanager
def staged_file(path: Path, force: bool, inputs: Iterable[Path], ours: re.Pattern[bytes]) -> Iterator[Path]:
    """A lone file has no run.json, so it is replaced only if it begins as `ours` do."""
    if path.exists():
        if not path.is_file():
            raise CismoError(f"{path} is not a plain file; -o needs a file name here.")
        if any(other.exists() and path.samefile(other) for other in inputs):
            raise CismoError(f"{path} is an input; choose another output.")
        if path.stat().st_size:
            with open_input(path) as reader:
                if not ours.match(next(reader.blocks())):
                    raise CismoError(f"{path} exists and was not written by this command; choose another name.")
        if not force:
            raise CismoError(f"{path} exists; add --force to replace it.")
    with _scratch_in(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    made = [parent for parent in (folder, *folder.parents) if not parent.exists()]
    scratch = folder / f".cismo-{uuid.uuid4().hex}"
    try:
        scratch.mkdir(parents=True)
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        for parent in made:
            with suppress(OSError):  # it holds the results
                parent.rmdir()


def remove_scratch(folder: Path) -> None:
    """What a killed run left half written."""
    for path in folder.glob(".cismo-" + "[0-9a-f]" * 32):
        shutil.rmtree(path, ignore_errors=True)
