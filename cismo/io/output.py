"""Writing results without leaving half of them, and without harming a file that is not ours."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cismo.errors import CismoError
from cismo.io.cache import CHECKPOINTS
from cismo.io.claims import check_still_claimed, claimed_file, claimed_folder
from cismo.io.files import checksum
from cismo.io.thread_pools import limited_pools

RUN = "run.json"


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2, default=str, allow_nan=False) + "\n", encoding="utf-8")


def safe_name(name: str) -> str:
    """A file name that stays inside its folder and is no option or hidden file."""
    return re.sub(r"^[.-]", "_", re.sub(r"[^\w.+-]", "_", name))[:60] or "_"


def folder_names(names: Sequence[str]) -> list[str]:
    """Distinct even where the file system ignores case."""
    taken, folders = {RUN, "summary.tsv", "activity.tsv", "best.meme", "report.html", "store.zarr", "figures"}, []
    for name in names:
        folder, copy = safe_name(name), 1
        while folder.casefold() in taken:
            folder = f"{safe_name(name)}_{(copy := copy + 1)}"
        taken.add(folder.casefold())
        folders.append(folder)
    return folders


def read_run(folder: Path) -> dict[str, Any]:
    """The folder's run.json; empty if it has none of ours."""
    try:
        run = json.loads((folder / RUN).read_bytes())
        return run if run["program"] == "cismo" and isinstance(run["outputs"], dict) else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def task_folders(folder: Path) -> list[Path]:
    """The subfolders that a batch or a sweep wrote. One that the user has renamed or copied is the user's."""
    found = []
    for path in sorted(folder.glob(f"*/{RUN}")):
        run, name = read_run(path.parent), path.parent.name
        if "key" in run and run.get("labels") and run.get("task", name) == name and not path.parent.is_symlink():
            found.append(path.parent)
    return found


@dataclass(frozen=True)
class Written:
    """The files that a run.json lists, by what has become of them."""

    intact: list[Path]  # the run.json itself comes last, so that it outlasts them when they are removed
    edited: list[Path]
    missing: list[Path]

    @property
    def spoilt(self) -> bool:
        return bool(self.edited or self.missing)


def written_files(folder: Path, run: Mapping[str, Any]) -> Written:
    files = Written([], [], [])
    for name, signature in run.get("outputs", {}).items():
        path = folder / name
        if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
            files.missing.append(path)
        elif checksum(path) == signature:
            files.intact.append(path)
        else:
            files.edited.append(path)
    if run:
        files.intact.append(folder / RUN)
    return files


def remove_files(paths: Sequence[Path], top: Path) -> None:
    """Also removes the folders below `top` that this leaves empty."""
    for path in paths:
        path.unlink(missing_ok=True)
    for folder in sorted({parent for path in paths for parent in path.parents if top in parent.parents}, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def check_command(folder: Path, run: Mapping[str, Any], command: str) -> None:
    if run and run.get("command") != command:
        earlier = str(run.get("command"))
        kind = ""
        if earlier.endswith(" batch"):
            kind = " with a folder for each set"
        elif "n_sets" in run:
            kind = " from --summary-only or `save`"
        raise CismoError(
            f"{folder} holds the results of `cismo {earlier.removesuffix(' batch')}`{kind}; choose another folder."
        )


def check_folder(
    folder: Path, command: str, force: bool, names: Iterable[str] = (), inputs: Iterable[Path] = ()
) -> list[Path]:
    """Raise unless files of these names may be written there. Return the earlier run's files, which are to go."""
    if folder.exists() and not folder.is_dir():
        raise CismoError(f"{folder} is a file; -o needs a folder here.")
    run = read_run(folder)
    check_command(folder, run, command)
    has_tasks = command == "run" or command.endswith(" batch")
    if not has_tasks and (tasks := task_folders(folder)):
        raise CismoError(f"{folder} holds the tasks of a batch or sweep, such as {tasks[0]}; choose another folder.")
    if run and not force:
        raise CismoError(f"{folder} already holds results; add --force to replace them, or choose another folder.")
    earlier, targets = written_files(folder, run), [folder / name for name in (*names, RUN)]
    for path in (*earlier.edited, *targets):
        if os.path.lexists(path) and path not in earlier.intact:
            raise CismoError(f"{path} was not written by cismo, or was edited since; move it or choose another folder.")
    for parent in {path.parent for path in (*earlier.intact, *targets)}:
        if parent.exists() and not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
            raise CismoError(f"Cannot write into {parent}; move it or choose another folder.")
    for path in inputs:
        if path.exists() and any(path.samefile(other) for other in earlier.intact):
            raise CismoError(f"{path} is an input and --force would remove it; choose another folder.")
    return earlier.intact


def journal_in(folder: Path, key: str) -> Path:
    """Where a job that saves only its summary keeps its finished tasks until then."""
    return folder / CHECKPOINTS / f"summary-{key}"


def other_journals(folder: Path, force: bool, key: str = "") -> list[Path]:
    """Those of jobs with another key, which only `force` may give up."""
    entries = folder.glob(f"{CHECKPOINTS}/summary-*/*.npz")
    journals = sorted({entry.parent for entry in entries} - {journal_in(folder, key)})
    if journals and not force:
        raise CismoError(
            f"{folder} holds the finished tasks of another job, which had --summary-only. "
            "Run that very command again to finish it, add --force to give them up, or choose another folder."
        )
    return journals


@contextmanager
def reserved_folder(
    folder: Path, command: str, force: bool, names: Iterable[str], inputs: Iterable[Path] = ()
) -> Iterator[None]:
    """Around an analysis and its saving: fail before the work if it could not be saved, and keep other jobs out."""
    with claimed_folder(folder):
        check_folder(folder, command, force, names, inputs)
        other_journals(folder, force)
        yield
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)  # of a killed job, whose place this one has taken


@contextmanager
def staged_folder(folder: Path, force: bool, run: dict[str, Any], expected: Iterable[str] = ()) -> Iterator[Path]:
    """A place to write files, which move into `folder` with a run.json if the block ends well."""
    with claimed_folder(folder) as workspace, TemporaryDirectory(dir=workspace) as temporary:
        scratch = Path(temporary)
        check_folder(folder, run["command"], force, expected)
        with limited_pools():  # a result may be written and drawn after its job has ended
            yield scratch
        names = sorted(path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file())
        write_json(scratch / RUN, {"program": "cismo", **run, "outputs": {n: checksum(scratch / n) for n in names}})
        inputs = [Path(entry["path"]) for entry in run.get("inputs", [])]
        check_still_claimed(workspace)
        remove_files(check_folder(folder, run["command"], force, names, inputs), folder)
        for parent in {(folder / name).parent for name in names}:  # all that needs room comes before the first move
            parent.mkdir(parents=True, exist_ok=True)
        # run.json goes first, so that whatever follows is known to be ours.
        for name in (RUN, *names):
            (scratch / name).replace(folder / name)


@contextmanager
def staged_file(path: Path, force: bool, inputs: Iterable[Path]) -> Iterator[Path]:
    """A place to write a file, which becomes `path` if the block ends well. `force` replaces any file but an input."""
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise CismoError(f"{path} is not a plain file; -o needs a file name here.")
    for given in inputs:
        if path.exists() and given.exists() and (path.samefile(given) or given.resolve() in path.resolve().parents):
            raise CismoError(f"{path} is an input, which even --force does not replace; choose another output.")
    with claimed_file(path) as scratch:
        if os.path.lexists(path) and not force:
            raise CismoError(f"{path} exists; add --force to replace it.")
        yield scratch / path.name
        check_still_claimed(scratch)
        (scratch / path.name).replace(path)
