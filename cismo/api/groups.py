"""Answering a group of sets together, so that one set's mistake does not stop the others."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from cismo.api.inputs import open_input_of
from cismo.api.questions import Question, Step
from cismo.api.results import Batch, Saveable
from cismo.api.sets import split_into_sets
from cismo.cluster import progress
from cismo.cluster.runner import Runner
from cismo.engine.device import is_cuda_fault
from cismo.errors import CismoError, describe, with_keywords
from cismo.io.output import folder_names
from cismo.methods.job import Job, command_line, start
from cismo.options.shared import SetOptions

log = logging.getLogger(__name__)
Outcome = dict[str, Any]  # a set's status, with its main figures or its error
Sets = Mapping[str, SetOptions]  # by the name of each set's folder


def answer(step: Step[Any, Any], options: SetOptions) -> Any:
    """The result of one set or, if the options name many, a Batch that holds the result of each."""
    with start(options) as job:
        return answer_within(job, step, options)


def answer_within(job: Job, step: Step[Any, Any], options: SetOptions) -> Any:
    if not options.has_many_sets:
        return step.within(job, options)
    named = split_into_sets(job, options.for_workers())
    sets = dict(zip(folder_names(list(named)), named.values(), strict=True))
    step.prepare(job, list(sets.values()))
    summarised = None
    if options.is_summary_only:
        outcomes, summarised = _summarise(job, step, sets)
    else:
        outcomes = spread(
            job.runner, partial(_keep_group, step), _groups(sets, group_size(step, len(sets), job.runner))
        )
    results = {name: outcome.pop("result") for name, outcome in outcomes.items() if "result" in outcome}
    rows = [{"task": folder, "set": name, **outcomes[folder]} for folder, name in zip(sets, named, strict=True)]
    report_failures(rows)
    batch = Batch.of(rows, job.record(options, n_sets=len(rows)), None)
    batch.results = {folder: results[folder] for folder in sets if folder in results}
    step.complete(job, options, batch, summarised)
    return batch


def _groups(sets: Sets, size: int) -> list[Sets]:
    names = list(sets)
    return [{name: sets[name] for name in names[at : at + size]} for at in range(0, len(names), size)]


def _summarise(job: Job, step: Step[Any, Any], sets: Sets) -> tuple[dict[str, Outcome], dict[str, Any]]:
    outcomes, summarised = dict[str, Outcome](), dict[str, Any]()
    with progress.stage("Testing sets") as update:
        for group in _groups(sets, step.sets_at_once):
            with _without_notes():
                questions, failures = ask_each(job, step, group)
            outcomes |= failures
            if questions:
                own_outcomes, own_summarised = step.summarise(job, questions)
                outcomes, summarised = outcomes | own_outcomes, summarised | own_summarised
            update(len(outcomes) / len(sets))
    return outcomes, summarised


@contextmanager
def _without_notes() -> Iterator[None]:
    """Thousands of sets would each say how many names matched. Warnings still pass."""
    logger = logging.getLogger("cismo")
    level = logger.level
    if logger.getEffectiveLevel() == logging.INFO:
        logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)


def _keep_group(step: Step[Any, Any], sets: Sets, runner: Runner) -> dict[str, Outcome]:
    return answer_group(Job(runner), step, sets, lambda _, result: {"result": result, **result.headline()})


def group_size(step: Step[Any, Any], n_sets: int, runner: Runner) -> int:
    """Small enough to keep every worker busy."""
    return max(1, min(step.sets_at_once, n_sets // (2 * runner.width)))


def spread(
    runner: Runner, work: Callable[[Any, Runner], dict[str, Outcome]], groups: Sequence[Any]
) -> dict[str, Outcome]:
    if len(groups) < max(2, runner.width):  # too few to fill the workers, so each spreads its own stages
        results = [work(group, runner) for group in groups]
    else:
        results = runner.analyses("Running tasks", work, groups)
    return {name: outcome for result in results for name, outcome in result.items()}


def ask_each(job: Job, step: Step[Any, Any], sets: Sets) -> tuple[dict[str, Question[Any]], dict[str, Outcome]]:
    """The questions that could be asked, and the failures of the others."""
    first, questions, failures = next(iter(sets.values())), {}, dict[str, Outcome]()
    source = open_input_of(job, first)
    for name, options in sets.items():
        with recording_failure(failures, name):
            questions[name] = step.ask(job, source, options)
    return questions, failures


def answer_group(
    job: Job, step: Step[Any, Any], sets: Sets, use: Callable[[str, Saveable], Outcome]
) -> dict[str, Outcome]:
    """`use` gets each result as soon as it exists, and gives its main figures."""
    outcomes: dict[str, Outcome] = {}
    if len(sets) > 1:
        with recording_failure({}, ""):  # a failure in shared work is no one set's, so what is left then runs alone
            questions, outcomes = ask_each(job, step, sets)
            results = step.answer(job, list(questions.values()))
            for name in questions:
                with _speaking_of(name):
                    outcomes[name] = {"status": "done", **use(name, next(results))}
    for name, options in sets.items():
        if name not in outcomes:
            with recording_failure(outcomes, name):
                outcomes[name] = {"status": "done", **use(name, answer_within(job, step, options))}
    return outcomes


@contextmanager
def _speaking_of(name: str) -> Iterator[None]:
    token = progress.subject.set(name)
    try:
        yield
    finally:
        progress.subject.reset(token)


@contextmanager
def recording_failure(outcomes: dict[str, Outcome], name: str) -> Iterator[None]:
    """What ends the whole job passes."""
    try:
        with _speaking_of(name):
            yield
    except (CismoError, OSError, MemoryError) as error:
        outcomes[name] = failure(error)
    except Exception as error:
        if is_cuda_fault(error) or type(error).__name__ == "CancelledError" or _is_interruption(error):
            raise
        log.debug("Task %s failed.", name, exc_info=True)
        outcomes[name] = {"status": "failed", "error": f"an internal error, {error!r}; -v shows where"}


def failure(error: Exception) -> Outcome:
    return {"status": "failed", "error": describe(error)}


def _is_interruption(error: BaseException | None) -> bool:
    """A signal that arrives within compiled code comes out as the cause of another error."""
    while error is not None and not isinstance(error, SystemExit | KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def report_failures(rows: list[dict[str, Any]]) -> None:
    """Raise if all failed for one reason, which is then a mistake in the request; else warn of each."""
    failed = [row for row in rows if row["status"] == "failed"]
    if failed and len(failed) == len(rows) and len({row["error"] for row in failed}) == 1:
        raise CismoError(failed[0]["error"])
    for row in failed:
        if not command_line.get():
            row["error"] = with_keywords(row["error"])
        log.warning("Task %s failed: %s", row["task"], row["error"])
