"""Answering tasks in groups, so that they share work and one set's mistake does not stop the others."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cismo.batches.comparison import add_activity, z_by_id
from cismo.batches.tasks import Task, in_groups, of_each_kind, tasks_of
from cismo.cluster import progress
from cismo.cluster.runner import JobError, Load, Runner, with_one_first
from cismo.engine.device import is_cuda_fault
from cismo.errors import CismoError, describe, with_keywords
from cismo.io.wide_table import WideTable
from cismo.methods.enrich.findings import test_sets
from cismo.methods.enrich.scores import Tables
from cismo.methods.job import Job, command_line
from cismo.options.analyses import ScanOptions, SpacingOptions
from cismo.options.declare import listed
from cismo.options.modules import ModulesOptions
from cismo.options.shared import SetOptions
from cismo.options.variants import VariantsOptions
from cismo.questions.inputs import open_input_of, open_library
from cismo.questions.library import with_library
from cismo.questions.steps import STEPS, Question, Search, with_searches
from cismo.results.base import Result
from cismo.results.batch import Analysis, Batch
from cismo.results.motifs import MotifResult

log = logging.getLogger(__name__)
Outcome = dict[str, Any]  # a task's status, with its main figures or its error
Keep = Callable[[Task, Result], Outcome]  # gets each result as soon as it exists, and gives its main figures
Work = Callable[[Sequence[Task], Runner], dict[str, Outcome]]  # answers a group; outcomes are by the name of each task
ALL_Z, RESULT = "all z", "whole result"  # the keys in an outcome that are no columns of the summary
WAVE_BASES = 1 << 23  # for each core, which searches them in the few seconds that a kill may lose
GPU_CORES, MOST_IN_WAVE = 16, 1024  # a GPU counts as so many cores; sets


class Outcomes:
    """Those of a job's tasks. The z of all matrices, or the whole result, that one brings is kept apart."""

    def __init__(self) -> None:
        self.by_task, self.results, self.z = dict[str, Outcome](), dict[str, Result](), WideTable()

    def add(self, finished: Mapping[str, Outcome]) -> None:
        for name, outcome in finished.items():
            if ALL_Z in outcome:
                self.z[name] = outcome[ALL_Z]
            if RESULT in outcome:
                self.results[name] = outcome[RESULT]
            self.by_task[name] = {key: value for key, value in outcome.items() if key not in (ALL_Z, RESULT)}


def answer(job: Job, options: SetOptions) -> Any:
    """The result of one set or, if the options name many, a Batch that holds the result of each."""
    if not options.has_many_sets:
        step = STEPS[options.command]
        (result,) = step.answer(job, [step.ask(job, open_input_of(job, options), options)])
        return result
    tasks = tasks_of(job, options)
    outcomes = Outcomes()
    if options.summary_only:
        with without_notes():
            answer_tasks(job, tasks, partial(summarise_group, None), outcomes)
        return summary_of(job, tasks, outcomes, job.record(options, n_sets=len(tasks)), None)
    answer_tasks(job, tasks, partial(answer_group, _in_memory, None), outcomes)
    batch = batch_of(tasks, outcomes.by_task, job.record(options, n_sets=len(tasks)), None)
    batch.results = {task.name: outcomes.results[task.name] for task in tasks if task.name in outcomes.results}
    add_activity(job, tasks[0], batch, outcomes.z)
    return batch


def summary_of(job: Job, tasks: Sequence[Task], outcomes: Outcomes, run: dict[str, Any], folder: Path | None) -> Batch:
    """From the outcomes of `summarise_group`."""
    batch = batch_of(tasks, outcomes.by_task, run, folder)
    if outcomes.z and not any(key.endswith("library") for key in tasks[0].labels):  # all have the same matrices
        add_activity(job, tasks[0], batch, outcomes.z)
    return batch


def _in_memory(task: Task, result: Result) -> Outcome:
    return {RESULT: result, **result.headline()}


def analyse(steps: Mapping[str, SetOptions], runner: Runner, checkpoints: Path | None = None) -> Result:
    """One set in one or several steps. The later ones get the new motifs, or else the matrices of `find`."""
    results: dict[str, Any] = {}
    for name in filter(steps.__contains__, STEPS):
        options, found = steps[name], results.get("motifs") or results.get("find")
        if found and isinstance(options, SpacingOptions | ScanOptions | ModulesOptions):
            new = found.as_library()
            if isinstance(found, MotifResult) and found.was_tested:
                new = found.significant
            options = replace(options, library=[*new, *listed(options.library)] or "jaspar")
        if isinstance(options, VariantsOptions) and options.model is None:
            options = replace(options, model=results.get("modules"))
        results[name] = answer(Job(runner, checkpoints), options)
    return Analysis.of(results) if len(results) > 1 else next(iter(results.values()))


def answer_tasks(job: Job, tasks: Sequence[Task], work: Work, outcomes: Outcomes) -> None:
    """Add the `outcomes` that are missing. Tasks keep their earlier groups, and so find their checkpoints."""
    if not (pending := [task for task in tasks if task.name not in outcomes.by_task]):
        return
    has_table = _prepare(job, pending)
    step, kinds = STEPS.get(tasks[0].command), of_each_kind(pending, ["set"])

    def do(groups: list[list[Task]], is_python: bool) -> None:
        load = Load.PYTHON if is_python and job.runner.repays_forks(sum(map(len, groups))) else Load.ANALYSES
        groups = with_one_first(groups) if load is Load.PYTHON else groups
        with closing(_spread(job.runner, work, groups, load)) as finished:
            for own in finished:
                outcomes.add(own)

    if step and step.search and len(kinds) < max(2, job.runner.width) and not tasks[0].options.settings().get("paper"):
        for kind in kinds:
            for wave in _searched_in_waves(job, step.search, kind, outcomes.by_task):
                do(in_groups(wave, job.runner), is_python=True)
    else:
        groups = ([one for one in group if one.name not in outcomes.by_task] for group in in_groups(tasks, job.runner))
        do(list(filter(None, groups)), is_python=has_table)


def _spread(runner: Runner, work: Work, groups: list[list[Task]], load: Load) -> Generator[dict[str, Outcome]]:
    """The outcomes of each group, as they come."""
    if len(groups) < max(2, runner.width):  # too few to fill the workers, so each spreads its own stages
        return (work(group, runner) for group in groups)
    return runner.analyses("Running tasks", partial(_under, command_line.get(), work), groups, load)


def _under(line: str, work: Work, group: Sequence[Task], runner: Runner) -> dict[str, Outcome]:
    """Another thread or worker does not know the command line, which each task's run.json records."""
    token = command_line.set(line)
    try:
        return work(group, runner)
    finally:
        command_line.reset(token)


def _searched_in_waves(
    job: Job, search: Search, tasks: Sequence[Task], outcomes: dict[str, Outcome]
) -> Iterator[list[Task]]:
    """The sets of a wave are searched in large batches on all workers and GPUs, and share their null sets.

    A task that cannot be asked goes into `outcomes`.
    """
    runner, waiting = job.runner, deque(tasks)
    while waiting:
        own, asked = Job(runner), list[tuple[Task, Question[Any]]]()
        room = WAVE_BASES * max(runner.width, GPU_CORES * runner.n_gpus * (runner.device == "gpu"))
        while waiting and room > 0 and len(asked) < MOST_IN_WAVE:
            with _recording_failure(outcomes, (task := waiting.popleft()).name):
                source = own.once("input", partial(open_input_of, own, task.options))
                asked.append((task, question := STEPS[task.command].ask(own, source, task.options)))
                room -= int(question.comparison.promoters.lengths.sum())
        wave = [task for task, _ in asked]
        with _recording_failure({}, ""), job.timed("search"):  # after a failure each group searches for itself
            questions = with_searches(own, search, [question for _, question in asked])
            wave = [replace(task, question=one, inputs=own.inputs) for task, one in zip(wave, questions, strict=True)]
        if wave:
            yield wave


def answer_group(keep: Keep, checkpoints: Path | None, group: Sequence[Task], runner: Runner) -> dict[str, Outcome]:
    """Its checkpoints go by its last task, which is the last to be kept."""
    job, outcomes = Job(runner, checkpoints and checkpoints / group[-1].key), dict[str, Outcome]()
    if len(group) > 1 or group[0].question:
        with _recording_failure({}, ""):  # a failure in shared work is no one set's, so what is left then runs alone
            questions = _ask_each(job, group, outcomes)
            results = STEPS[group[0].command].answer(job, list(questions.values()))
            for task in (task for task in group if task.name in questions):
                with progress.speaking_of(task.name):
                    outcomes[task.name] = {"status": "done", **keep(task, next(results))}
    for task in (task for task in group if task.name not in outcomes):
        with _recording_failure(outcomes, task.name):
            outcomes[task.name] = {"status": "done", **keep(task, analyse(task.steps, runner, job.checkpoints))}
    return outcomes


def summarise_group(checkpoints: Path | None, group: Sequence[Task], runner: Runner) -> dict[str, Outcome]:
    """Only each task's main figures; and of `enrich`, which then lists no sites, the z of each matrix."""
    if group[0].command != "enrich":
        return answer_group(_summarised, checkpoints, group, runner)
    job, outcomes = Job(runner), dict[str, Outcome]()
    with _recording_failure(shared := dict[str, Outcome](), ""):
        questions = _ask_each(job, group, outcomes)
        options = next(iter(questions.values()), group[0]).options
        comparisons = [question.comparison for question in questions.values()]
        all_tested = test_sets(job, options, comparisons, open_library(job, options.library)) if questions else iter(())
        for name, tested in zip(questions, all_tested, strict=True):
            if isinstance(tested, CismoError):
                outcomes[name] = _failure(tested)
            else:
                outcomes[name] = {"status": "done", **tested.headline(), ALL_Z: tested.z.astype(np.float32)}
    return {task.name: outcomes.get(task.name) or dict(shared[""]) for task in group}


def _summarised(task: Task, result: Result) -> Outcome:
    return result.headline() | ({ALL_Z: z_by_id(result.tables["enrichment"])} if task.command == "find" else {})


def _ask_each(job: Job, tasks: Sequence[Task], outcomes: dict[str, Outcome]) -> dict[str, Question[Any]]:
    """The questions that could be asked. The failures of the others go into `outcomes`."""
    source, questions = open_input_of(job, tasks[0].options), {}
    for task in tasks:
        job.inputs |= task.inputs
        with _recording_failure(outcomes, task.name):
            questions[task.name] = task.question or STEPS[task.command].ask(job, source, task.options)
    return questions


@contextmanager
def _recording_failure(outcomes: dict[str, Outcome], name: str) -> Iterator[None]:
    """What ends the whole job passes."""
    try:
        with progress.speaking_of(name):
            yield
    except JobError:
        raise
    except (CismoError, OSError, MemoryError) as error:
        outcomes[name] = _failure(error)
    except Exception as error:
        if is_cuda_fault(error) or type(error).__name__ == "CancelledError" or _is_interruption(error):
            raise
        log.debug("Task %s failed.", name, exc_info=True)
        outcomes[name] = {"status": "failed", "error": f"an internal error, {error!r}; -v shows where"}


def _failure(error: Exception) -> Outcome:
    return {"status": "failed", "error": describe(error)}


def _is_interruption(error: BaseException | None) -> bool:
    """A signal that arrives within compiled code comes out as the cause of another error."""
    while error is not None and not isinstance(error, SystemExit | KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def batch_of(tasks: Sequence[Task], outcomes: dict[str, Outcome], run: dict[str, Any], folder: Path | None) -> Batch:
    """Raises if all failed for one reason, which is then a mistake in the request; else warns of each."""
    rows = [{"task": task.name, **task.labels, **outcomes[task.name]} for task in tasks]
    failed = [row for row in rows if row["status"] == "failed"]
    if failed and len(failed) == len(rows) and len({row["error"] for row in failed}) == 1:
        raise CismoError(failed[0]["error"])
    for row in failed:
        if not command_line.get():
            row["error"] = with_keywords(row["error"])
        log.warning("Task %s failed: %s", row["task"], row["error"])
    return Batch.of(rows, run, folder)


def _prepare(job: Job, tasks: Sequence[Task]) -> bool:
    """Build the table that the groups would otherwise each build for themselves, and say whether there is one."""
    if tasks[0].command in ("enrich", "find") and tasks[0].labels_but(["set"]) == tasks[-1].labels_but(["set"]):
        with _recording_failure({}, ""):  # the tasks will meet the mistake themselves
            source = open_input_of(job, options := tasks[0].options)
            sizes = (len(task.options.genes if isinstance(task.options.genes, list) else source) for task in tasks)
            if options.control is None and 2 * sum(sizes) > len(source):
                matrices = open_library(job, with_library(job, source, options).library)
                Tables(job.runner, options, matrices).of_source(source).build()
                return True
    return False


@contextmanager
def without_notes() -> Iterator[None]:
    """Thousands of sets would each say how many names matched. Warnings still pass."""
    logger = logging.getLogger("cismo")
    level = logger.level
    if logger.getEffectiveLevel() == logging.INFO:
        logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
