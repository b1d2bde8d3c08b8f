"""Many analyses in one command. Each is a task with a folder of its own, kept if its inputs have not changed."""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cismo.api.analysis import FILE_OPTIONS, STEPS, analyse
from cismo.api.inputs import listed, load
from cismo.api.job import Compute, Job, start
from cismo.api.result import SIGNIFICANT, Result, frame
from cismo.cluster import progress
from cismo.cluster.runner import Runner
from cismo.engine.device import is_cuda_fault
from cismo.errors import CismoError, describe, examples
from cismo.io.files import PathLike, checksum, require_file
from cismo.io.genes import read_gmt
from cismo.io.motifs import library_files
from cismo.io.output import RUN, Table, check_folder, remove_scratch, safe_name
from cismo.io.source import identity_of

if TYPE_CHECKING:
    import pandas as pd

    from cismo.report.page import Page

log = logging.getLogger(__name__)
CHECKPOINTS = ".cismo-checkpoints"


@dataclass(frozen=True)
class Task:
    name: str  # of its folder; empty if it has the output to itself
    labels: dict[str, Any]  # what sets it apart, for the summary
    steps: dict[str, dict[str, Any]]  # the arguments of each analysis

    @property
    def command(self) -> str:
        return next(iter(self.steps)) if len(self.steps) == 1 else "run"

    def files(self) -> Iterator[Path]:
        for arguments in self.steps.values():
            for name in FILE_OPTIONS & arguments.keys():
                for value in listed(arguments[name]):
                    if isinstance(value, Path) or name == "library":
                        yield from library_files(value) if name == "library" else [value]

    def key(self, signatures: Mapping[Path, str], report: bool) -> str:
        """Files count by their content, so that a project may move."""

        def content(value: Any) -> Any:
            return signatures[value] if isinstance(value, Path) else list(value)

        files = sorted(signatures[path] for path in self.files())
        return identity_of([version("cismo"), report, json.dumps(self.steps, default=content, sort_keys=True), files])


@dataclass(repr=False)
class Batch(Result):
    folder: Path
    rows: list[dict[str, Any]]
    run: dict[str, Any]

    @property
    def summary(self) -> "pd.DataFrame":
        return frame(self.tables()["summary"])

    @property
    def failed(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["status"] == "failed"]

    def page(self) -> "Page":
        from cismo.report.methods import methods_section
        from cismo.report.page import Page
        from cismo.report.sections import batch_section

        answer = f"{len(self.rows) - len(self.failed):,} of {len(self.rows):,} tasks finished."
        if p_values := [
            p for row in self.rows for name, p in row.items() if name.endswith(("p_value", "q_value")) and p is not None
        ]:
            n_significant = sum(p <= SIGNIFICANT for p in p_values)
            answer += f" {n_significant:,} of their {len(p_values):,} best findings are significant at 0.05."
        return Page("cismo: summary", [(answer, not self.failed)], [batch_section(self), methods_section([self.run])])

    def tables(self) -> dict[str, Table]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return {
            "summary": {
                name: [row.get(name) for row in self.rows] for name in sorted(names, key=lambda n: n == "error")
            }
        }


def batch(
    command: str,
    input: PathLike,
    sets: PathLike | Mapping[str, Iterable[str]],
    output: PathLike,
    *,
    force: bool = False,
    report: bool = True,
    **options: Any,
) -> Batch:
    """Run `motifs`, `enrich`, `scan` or `modules` on every set of a .gmt file, each into a folder under `output`."""
    if command not in STEPS:
        raise CismoError(f"A batch runs one of {', '.join(STEPS)}, not {command!r}.")
    compute: Any = {name: options.pop(name) for name in Compute.__annotations__ if name in options}
    with start(f"{command} batch", {"input": input, "sets": sets, **options}, compute) as job:
        named = read_gmt(job.read(sets)) if isinstance(sets, str | Path) else sets
        arguments = with_paths({"input": input, **options}, Path())
        folders = folder_names(list(named))
        tasks = [
            Task(folder, {"set": name}, {command: arguments | {"genes": list(genes)}})
            for folder, (name, genes) in zip(folders, named.items(), strict=True)
        ]
        return run_tasks(job, tasks, Path(output), force, report)


def with_paths(arguments: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """File names as absolute paths, since a worker has a working folder of its own."""

    def resolve(name: str, value: Any) -> Any:
        if name == "library":
            bundled = (str(item).lower().partition(":")[0] == "jaspar" for item in listed(value))
            return [
                str(item) if is_bundled else resolve("input", item)
                for item, is_bundled in zip(listed(value), bundled, strict=True)
            ]
        is_file = name in FILE_OPTIONS and isinstance(value, str | Path)
        return (base / Path(value).expanduser()).absolute() if is_file else value

    return {name: resolve(name, value) for name, value in arguments.items() if value is not None}


def folder_names(names: Sequence[str]) -> list[str]:
    """Distinct even where the file system ignores case."""
    taken, folders = {RUN, "summary.tsv", "report.html", "store.zarr", "figures"}, []
    for name in names:
        folder, copy = safe_name(name), 1
        while folder.casefold() in taken:
            folder = f"{safe_name(name)}_{(copy := copy + 1)}"
        taken.add(folder.casefold())
        folders.append(folder)
    return folders


def signature(path: Path) -> str:
    return f"store:{load(path).identity}" if path.is_dir() else checksum(require_file(path))


def run_tasks(
    job: Job, tasks: Sequence[Task], output: Path, force: bool, report: bool, summarise: bool = True
) -> Batch:
    has_summary = all(task.name for task in tasks)
    old_summary = check_folder(output, job.command, True, ["summary.tsv"]) if has_summary else []
    signatures = {
        path: signature(path) if path.exists() else "absent"
        for path in dict.fromkeys(path for task in tasks for path in task.files())
    }
    job.inputs |= {str(path): value for path, value in signatures.items()}
    keys = [task.key(signatures, report) for task in tasks]
    outcomes = [_kept(output / task.name, task, key, force) for task, key in zip(tasks, keys, strict=True)]
    pending = [number for number, outcome in enumerate(outcomes) if outcome is None]
    if len(pending) < len(tasks):
        log.info("%d of %d tasks were finished earlier and are kept.", len(tasks) - len(pending), len(tasks))

    for path in old_summary if pending else ():
        path.unlink(missing_ok=True)
    work = partial(_run_task, output.absolute(), signatures, report)
    items = [(tasks[number], keys[number]) for number in pending]
    if len(pending) < job.runner.width:  # too few to fill the workers, so each spreads its own stages
        results = [work(item, job.runner) for item in items]
    else:
        results = job.runner.analyses("Running tasks", work, items)
    for number, result in zip(pending, results, strict=True):
        outcomes[number] = result
    for key, outcome in zip(keys, outcomes, strict=True):
        if outcome and outcome["status"] == "done":  # also those of a job killed just as a task ended
            shutil.rmtree(output / CHECKPOINTS / key, ignore_errors=True)
    with suppress(OSError):
        (output / CHECKPOINTS).rmdir()

    rows = [
        {"task": task.name, **task.labels, **(outcome or {})} for task, outcome in zip(tasks, outcomes, strict=True)
    ]
    finished = Batch(output, rows, job.record())
    if errors := {row["error"] for row in finished.failed}:
        if len(finished.failed) == len(rows) and len(errors) == 1:
            raise CismoError(errors.pop())
        for row in finished.failed:
            log.warning("Task %s failed: %s", row["task"], row["error"])
    if summarise and has_summary:
        remove_scratch(output)
        finished.save(output, force=True, report=report)
    return finished


def raise_failures(finished: Batch) -> None:
    if finished.failed:
        names = examples(row["task"] for row in finished.failed)
        raise CismoError(f"{len(finished.failed)} of {len(finished.rows)} tasks failed: {names}. The others are kept.")


def _kept(folder: Path, task: Task, key: str, force: bool) -> dict[str, Any] | None:
    """The outcome of an earlier run of this very task, if its files are whole."""
    earlier = check_folder(folder, task.command, True)
    run = json.loads((folder / RUN).read_bytes()) if earlier else {}
    if run.get("key") == key:
        return {"status": "done", **run["summary"]} if len(earlier) > len(run["outputs"]) else None
    if earlier and not force:
        raise CismoError(f"{folder} holds results of other inputs or settings; add --force to compute them again.")
    return None


def _run_task(
    output: Path, signatures: Mapping[Path, str], report: bool, item: tuple[Task, str], runner: Runner
) -> dict[str, Any]:
    task, key = item
    checkpoints, token = output / CHECKPOINTS / key, progress.subject.set(task.name)
    try:
        result = analyse(task.steps, {"cluster": runner, "checkpoints": checkpoints})
        for entry in result.run["inputs"]:
            if signatures.get(Path(entry["path"]), entry["checksum"]) != entry["checksum"]:
                raise CismoError(f"{entry['path']} was rebuilt or changed while the job ran; run the job again.")
        result.run |= {"key": key, "summary": result.headline(), "labels": task.labels}
        remove_scratch(output / task.name)
        result.save(output / task.name, force=True, report=report)
    except (CismoError, OSError, MemoryError) as error:
        return {"status": "failed", "error": describe(error)}
    except Exception as error:
        if is_cuda_fault(error) or type(error).__name__ == "CancelledError":
            raise
        log.debug("Task %s failed.", task.name, exc_info=True)
        return {"status": "failed", "error": f"an internal error, {error!r}; -v shows where"}
    finally:
        progress.subject.reset(token)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return {"status": "done", **result.run["summary"]}
