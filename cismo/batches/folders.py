"""A batch or a sweep with a folder for each task. A folder is kept if its inputs have not changed."""

import json
import logging
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from cismo.batches.answers import Outcome, Outcomes, answer_group, answer_tasks, batch_of
from cismo.batches.comparison import add_activity
from cismo.batches.summaries import summarise_tasks
from cismo.batches.tasks import Task, tasks_of
from cismo.errors import CismoError
from cismo.io.cache import CHECKPOINTS, is_stale, recipe_of
from cismo.io.claims import WORKSPACES, check_still_claimed, claimed_folder, in_turn, remove_leftovers
from cismo.io.files import checksum, require_file
from cismo.io.output import (
    check_command,
    check_folder,
    other_journals,
    read_run,
    remove_files,
    task_folders,
    written_files,
)
from cismo.io.pipes import pipes_saved
from cismo.io.source import identity_of
from cismo.methods.job import Job, start
from cismo.options.shared import Saving, SetOptions
from cismo.questions.steps import expected_files
from cismo.results.base import Result
from cismo.results.batch import Analysis, Batch

log = logging.getLogger(__name__)
Signatures = Mapping[Path, str]  # of the content of files and stores


def run_sets(given: SetOptions, saving: Saving) -> Batch:
    with pipes_saved(given.checked()) as options, claimed_folder(Path(saving.output)), start(options) as job:
        tasks = tasks_of(job, options)
        if options.summary_only:
            key = key_of_job(job, [Task("", {}, {options.command: options.for_workers()})], saving.report)
            return summarise_tasks(job, tasks, key, saving, job.record(given))
        return run_tasks(job, tasks, saving, job.record(given, command=f"{options.command} batch"))


def signature(path: Path) -> str:
    if path.is_dir():
        from cismo.io.store import open_store, read_attributes

        if read_attributes(path):
            return f"store:{open_store(path).identity}"
        return identity_of({str(own.relative_to(path)): checksum(own) for own in path.rglob("*") if own.is_file()})
    return checksum(require_file(path))


def signatures_of(tasks: Sequence[Task], known: Signatures) -> dict[Path, str]:
    """Of every file that the tasks read, beside those `known` already."""
    paths = dict.fromkeys(path for task in tasks for path in task.files() if path not in known)
    return {**known, **{path: signature(path) if path.exists() else "absent" for path in paths}}


def keys_of(tasks: Sequence[Task], signatures: Signatures, report: bool) -> dict[str, str]:
    """By name. Files count by their content, so that a project may move. Equal tasks must not share checkpoints."""

    def content(value: Any) -> str:
        import dask.tokenize

        if isinstance(value, Path):
            return signatures[value]
        return getattr(value, "identity", None) or dask.tokenize.tokenize(value)

    def key(task: Task) -> str:
        settings = json.dumps({step: own.settings() for step, own in task.steps.items()}, default=content)
        return recipe_of([task.name, report, settings, sorted(signatures[path] for path in task.files())])

    return {task.name: key(task) for task in tasks}


def key_of_job(job: Job, points: Sequence[Task], report: bool) -> str:
    """Of tasks that may each still name many sets."""
    return recipe_of(keys_of(points, _noted_signatures(job, points), report))


def _noted_signatures(job: Job, tasks: Sequence[Task]) -> Signatures:
    signatures = signatures_of(tasks, {})
    job.inputs |= {str(path): value for path, value in signatures.items()}
    return signatures


@dataclass(frozen=True)
class Saver:
    """Puts each result into its task's folder."""

    output: Path
    scratch: Path  # of the job's claim on the output
    signatures: Signatures
    report: bool
    before_saving: Callable[[], None] | None = None

    def __call__(self, task: Task, result: Result) -> Outcome:
        for entry in result.run["inputs"]:
            if self.signatures.get(Path(entry["path"]), entry["checksum"]) != entry["checksum"]:
                raise CismoError(f"{entry['path']} was rebuilt or changed while the job ran; run the job again.")
        result.run |= {"key": task.key, "task": task.name, "summary": result.headline(), "labels": task.labels}
        if not task.name:  # it has no summary, and the command line tells these
            steps = result.steps if isinstance(result, Analysis) else {task.command: result}
            result.run["verdicts"] = {step: _verdict(own) for step, own in steps.items()}
        check_still_claimed(self.scratch)
        if self.before_saving:
            self.before_saving()
        result.save(self.output / task.name, force=True, report=self.report)
        shutil.rmtree(self.output / CHECKPOINTS / task.key, ignore_errors=True)
        return result.run["summary"]


def _verdict(result: Result) -> str:
    return getattr(result, "verdict", None) or ", ".join(f"{n:,} {what}" for what, n in result.headline().items())


def other_code(folder: Path) -> CismoError:
    return CismoError(
        f"{folder} holds results of another version of cismo, which may differ from this one's. Add --force to compute "
        "them again, choose another folder to keep both, or go on with the version that made them."
    )


@dataclass(frozen=True)
class TaskFolders:
    output: Path
    command: str  # of each task
    keys: Mapping[str, str]  # of all the job's tasks, in any shard, by folder; "" stands for the output itself

    def outdated(self) -> list[Path]:
        """Folders with results of other inputs, settings or code, or of tasks that this job does not have."""
        names = {*self.keys, *(folder.name for folder in task_folders(self.output))}
        if "key" in read_run(self.output):  # a job of one task, not a summary
            names.add("")
        found = []
        for name in sorted(names):
            run = read_run(self.output / name)
            if run and (name not in self.keys or run.get("key") != self.keys[name]):
                check_command(self.output / name, run, self.command)
                found.append(self.output / name)
        return found

    def check_same_job(self) -> None:
        if outdated := self.outdated():
            if is_stale(read_run(outdated[0]).get("key")):
                raise other_code(outdated[0])
            raise CismoError(
                f"{outdated[0]} holds results of other inputs or settings; "
                "add --force to replace them, or choose another folder."
            )

    def finished(self, name: str) -> dict[str, Any] | None:
        """The summary of an earlier run of this very task, if its files are whole."""
        run = read_run(self.output / name)
        if run.get("key") == self.keys[name] and not written_files(self.output / name, run).spoilt:
            return run["summary"]
        return None

    def remove_outdated(self) -> None:
        """Remove other jobs' results, and the summary, which no longer describes the folder."""
        with in_turn(self.output):  # another shard may do the same, and then write in their place
            has_summary = read_run(self.output) and "key" not in read_run(self.output)
            folders = [self.output] if has_summary else []
            for folder in dict.fromkeys(folders + self.outdated()):
                files = written_files(folder, read_run(folder))
                for path in files.edited:
                    log.warning("%s is of an earlier job, and stays because it was edited.", path)
                remove_files(files.intact, self.output)

    def remove_leftovers(self, own: Collection[str], done: set[str]) -> None:
        """Remove killed jobs' half-written files, and all checkpoints but those of this job's unfinished tasks.

        Of this job's tasks, only the folders of this shard's `own` are touched.
        """
        for folder in {workspace.parent for workspace in self.output.glob(f"*/{WORKSPACES}")}:
            if folder.name in own or folder.name not in self.keys:
                remove_leftovers(folder)
        needed = {key for name, key in self.keys.items() if name not in done}
        for checkpoints in list((self.output / CHECKPOINTS).glob("*")):
            if checkpoints.name not in needed:
                shutil.rmtree(checkpoints, ignore_errors=True)
        with suppress(OSError):
            (self.output / CHECKPOINTS).rmdir()


def run_tasks(
    job: Job, tasks: Sequence[Task], saving: Saving, run: dict[str, Any], shard: Sequence[Task] | None = None
) -> Batch:
    """Do a job's `tasks`, or one `shard` of them, in a folder that the caller has claimed. `run` describes the job."""
    output, own, has_summary = Path(saving.output), tasks if shard is None else shard, all(task.name for task in tasks)
    signatures = _noted_signatures(job, tasks)
    folders = TaskFolders(output, tasks[0].command, keys_of(tasks, signatures, saving.report))

    with in_turn(output):  # another shard may be removing outdated results
        if has_summary:
            may_replace = saving.force or "n_sets" not in read_run(output)  # which a lone summary has
            check_folder(output, run["command"], may_replace, Batch.files(saving.report))
        other_journals(output, saving.force)
        if not saving.force:
            folders.check_same_job()
        kept = {task.name: summary for task in own if (summary := folders.finished(task.name)) is not None}
        for task in (task for task in own if task.name not in kept):
            names = expected_files(list(task.steps), saving.report)
            check_folder(output / task.name, task.command, True, names, task.files())
        is_replacing = bool(folders.outdated())
    if kept:
        log.info("%d of %d tasks were finished earlier and are kept.", len(kept), len(own))

    outcomes = Outcomes()
    outcomes.add({name: {"status": "done", **summary} for name, summary in kept.items()})
    with claimed_folder(output) as scratch:
        saver = Saver(output.absolute(), scratch.absolute(), signatures, saving.report)
        _do(job, saver, [replace(task, key=folders.keys[task.name]) for task in own], outcomes, folders, is_replacing)
        check_still_claimed(scratch)
    done = {name for name, outcome in outcomes.by_task.items() if outcome["status"] == "done"}
    folders.remove_leftovers({task.name for task in own}, done)
    finished = batch_of(own, outcomes.by_task, run | job.measurements(), output)
    if is_replacing and own and not done:
        log.warning("No task succeeded, so %s keeps the earlier job's results.", output)
        return finished
    if is_replacing and done <= kept.keys():
        folders.remove_outdated()
    if shard is None and has_summary:
        add_activity(job, tasks[0], finished, outcomes.z)
        finished.save(output, force=True, report=saving.report)
    return finished


def _do(
    job: Job, saver: Saver, tasks: list[Task], outcomes: Outcomes, folders: TaskFolders, is_replacing: bool
) -> None:
    """Add the `outcomes` that are missing."""
    pending, checkpoints = [task for task in tasks if task.name not in outcomes.by_task], saver.output / CHECKPOINTS
    if pending and not is_replacing:
        folders.remove_outdated()
    # An earlier job's results go, all at once, when this one has its first. A mistake that fails every task loses none.
    for task in pending if is_replacing else []:
        outcomes.add(
            answer_group(replace(saver, before_saving=folders.remove_outdated), checkpoints, [task], job.runner)
        )
        if outcomes.by_task[task.name]["status"] == "done":
            break
    answer_tasks(job, tasks, partial(answer_group, saver, checkpoints), outcomes)
