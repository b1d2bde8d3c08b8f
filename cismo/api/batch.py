"""`batch`: many analyses in one command. A task's folder is kept if its inputs have not changed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cismo.api.analysis import STEPS, expected_files
from cismo.api.groups import Outcome, answer_within, recording_failure, report_failures, spread
from cismo.api.results import Batch
from cismo.api.sets import split_into_sets
from cismo.api.tasks import Signatures, Task, Worker, in_groups
from cismo.errors import CismoError
from cismo.io.claims import check_still_claimed, claimed_folder, in_turn
from cismo.io.files import PathLike, checksum, require_file
from cismo.io.genes import read_gmt
from cismo.io.output import check_folder, folder_names
from cismo.io.pipes import pipes_saved
from cismo.io.task_folders import TaskFolders
from cismo.methods.job import Job, start
from cismo.options.kinds import DataFrame, GeneSets, Input
from cismo.options.shared import Saving, SetOptions

log = logging.getLogger(__name__)


def batch(
    command: str,
    input: Input,
    sets: PathLike | GeneSets | DataFrame,
    output: PathLike,
    *,
    force: bool = False,
    report: bool = True,
    **options: object,
) -> Batch:
    """Run one analysis on many sets, each into a folder of its own. After an interruption, the same call continues.

    It raises only if every set fails for one reason; see `failed` otherwise.

    Parameters
    ----------
    command : motifs, enrich, spacing, scan or modules
        The function to run.
    input : a path, what `build` or `load` returned or a dict of sequences
        A store or a FASTA file.
    sets : a path, a dict or a DataFrame
        A .gmt file, lists of genes by the name of their set, or a table with the keyword `by` or `each_column`.
    output : a path
        Folder for the sets' folders and summary.tsv.
    force : true or false; default False
        Replace the results of other inputs, other settings or another version of cismo.
    report : true or false; default True
        Write report.html and its figures, beside the tables.
    **options
        The other keywords of that function.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="singles", regions=300, length=300)
    >>> genes = (data / "genes.txt").read_text().split()
    >>> sets = {"odd": genes[::2], "even": genes[1::2]}
    >>> done = cismo.batch("enrich", data / "promoters.fa", sets, "out", library=data / "library.jaspar", report=False)
    >>> done.summary["status"].tolist()
    ['done', 'done']
    """
    if command not in STEPS:
        raise CismoError(f"A batch runs one of {', '.join(STEPS)}, not {command!r}.")
    if isinstance(sets, Mapping):
        sets = {name: [genes] if isinstance(genes, str) else genes for name, genes in sets.items()}
    given = STEPS[command].options(input, **{"expression" if options.get("each_column") else "genes": sets}, **options)
    if not given.has_many_sets and isinstance(sets, str | Path):  # a .gmt file under another name
        given = replace(given, genes=read_gmt(Path(sets)))
    if not given.has_many_sets:
        raise CismoError("`sets` must be a .gmt file, a dict of gene lists, or a table with `by` or `each_column`.")
    return run_sets(given, Saving(output=output, force=force, report=report))


def run_sets(given: SetOptions, saving: Saving) -> Batch:
    with pipes_saved(given.checked()) as options, claimed_folder(Path(saving.output)), start(options) as job:
        step, shared = STEPS[options.command], options.for_workers()
        if options.is_summary_only:
            check_folder(Path(saving.output), options.command, saving.force, Batch.expected_files(saving.report))
            summary = answer_within(job, step, options)
            summary.save(saving.output, force=saving.force, report=saving.report)
            return summary
        named = split_into_sets(job, shared)
        tasks = [
            Task(folder, {"set": name}, {options.command: own})
            for folder, (name, own) in zip(folder_names(list(named)), named.items(), strict=True)
        ]
        return run_tasks(job, tasks, saving, job.record(given, command=f"{options.command} batch"))


def signature(path: Path) -> str:
    if path.is_dir():
        from cismo.io.store import open_store

        return f"store:{open_store(path).identity}"
    return checksum(require_file(path))


def signatures_of(tasks: Sequence[Task], known: Signatures) -> dict[Path, str]:
    """Of every file that the tasks read, beside those `known` already."""
    paths = dict.fromkeys(path for task in tasks for path in task.files() if path not in known)
    return {**known, **{path: signature(path) if path.exists() else "absent" for path in paths}}


def run_tasks(
    job: Job, tasks: Sequence[Task], saving: Saving, run: dict[str, Any], shard: Sequence[Task] | None = None
) -> Batch:
    """Do a job's `tasks`, or one `shard` of them, in a folder that the caller has claimed. `run` describes the job."""
    output, own, has_summary = Path(saving.output), tasks if shard is None else shard, all(task.name for task in tasks)
    signatures = signatures_of(tasks, {})
    job.inputs |= {str(path): value for path, value in signatures.items()}
    folders = TaskFolders(output, tasks[0].command, {task.name: task.key(signatures, saving.report) for task in tasks})

    with in_turn(output):  # another shard may be removing outdated results
        if has_summary:
            check_folder(output, run["command"], True, Batch.expected_files(saving.report))
        if not saving.force:
            folders.check_same_job()
        kept = {task.name: summary for task in own if (summary := folders.finished(task.name)) is not None}
        pending = [task for task in own if task.name not in kept]
        for task in pending:
            names = expected_files(list(task.steps), saving.report)
            check_folder(output / task.name, task.command, True, names, task.files())
        is_replacing = bool(folders.outdated())
    if kept:
        log.info("%d of %d tasks were finished earlier and are kept.", len(kept), len(own))

    outcomes = {name: {"status": "done", **summary} for name, summary in kept.items()}
    with claimed_folder(output) as scratch:
        worker = Worker(output.absolute(), scratch.absolute(), signatures, saving.report)
        outcomes |= _do(job, worker, pending, folders, is_replacing)
        check_still_claimed(scratch)
    done = {name for name, outcome in outcomes.items() if outcome["status"] == "done"}
    folders.remove_leftovers({task.name for task in own}, done)
    rows = [{"task": task.name, **task.labels, **outcomes[task.name]} for task in own]
    report_failures(rows)
    finished = Batch.of(rows, run | job.measurements(), output)
    if is_replacing and own and not done:
        log.warning("No task succeeded, so %s keeps the earlier job's results.", output)
        return finished
    if is_replacing and done <= kept.keys():
        folders.remove_outdated()
    if shard is None and has_summary:
        for name, options in tasks[0].steps.items():
            STEPS[name].complete(job, options, finished)
        finished.save(output, force=True, report=saving.report)
    return finished


def _do(job: Job, worker: Worker, tasks: list[Task], folders: TaskFolders, is_replacing: bool) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    if tasks and not is_replacing:
        folders.remove_outdated()
    # An earlier job's results go, all at once, when this one has its first. A mistake that fails every task loses none.
    while tasks and is_replacing:
        first, *tasks = tasks
        outcomes |= replace(worker, before_saving=folders.remove_outdated)(
            [(first, folders.keys[first.name])], job.runner
        )
        is_replacing = outcomes[first.name]["status"] != "done"
    if tasks and tasks[0].command in STEPS and tasks[-1].shares_work_with(tasks[0]):
        with recording_failure({}, ""):  # the tasks will meet the mistake themselves
            STEPS[tasks[0].command].prepare(job, [task.steps[task.command] for task in tasks])
    groups = [[(task, folders.keys[task.name]) for task in group] for group in in_groups(tasks, job.runner)]
    return outcomes | spread(job.runner, worker, groups)
