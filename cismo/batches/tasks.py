"""The tasks of a batch or a sweep. Many sets come from a .gmt file, a table of clusters, or a table of conditions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cismo.cluster.runner import Runner
from cismo.errors import CismoError, examples
from cismo.io.gene_table import warn_of_mixed_groups
from cismo.io.genes import read_gmt
from cismo.io.motifs import library_files
from cismo.io.output import folder_names
from cismo.io.tables import column_of, is_missing
from cismo.methods.job import Job
from cismo.options.declare import listed
from cismo.options.shared import RankingOptions, SetOptions
from cismo.options.values import is_gmt
from cismo.questions.genes import chosen_names, gene_table, mean_by_name, refuse_unfiltered, table_of
from cismo.questions.inputs import open_input_of, with_input_built
from cismo.questions.steps import STEPS, Question

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """The analyses of one set."""

    name: str  # of its folder; empty if it has the output to itself
    labels: dict[str, Any]  # what sets it apart, for the summary
    steps: dict[str, SetOptions]
    key: str = ""  # of its inputs, settings and code, if it is to be saved
    question: Question[Any] | None = None  # if it has been asked and searched already
    inputs: Mapping[str, str] = field(default_factory=dict)  # that were read for that, as in `Job`

    @property
    def command(self) -> str:
        return next(iter(self.steps)) if len(self.steps) == 1 else "run"

    @property
    def options(self) -> Any:
        """Of a task with one step."""
        return self.steps[self.command]

    def files(self) -> list[Path]:
        """Also those behind the names of libraries."""
        files = [path for options in self.steps.values() for path in options.files()]
        for options in self.steps.values():
            names = [item for item in listed(options.settings().get("library")) if isinstance(item, str | Path)]
            files += [path for name in names for path in library_files(name)]
        return files

    def labels_but(self, names: Sequence[str]) -> str:
        """Equal for tasks that differ only in those."""
        return repr({key: value for key, value in self.labels.items() if key.rpartition(".")[2] not in names})


def tasks_of(job: Job, options: SetOptions) -> list[Task]:
    """For options that name many sets."""
    named = _split_into_sets(job, with_input_built(job, options).for_workers())
    folders = zip(folder_names(list(named)), named.items(), strict=True)
    return [Task(folder, {"set": name}, {options.command: own}) for folder, (name, own) in folders]


def tasks_for_each_set(job: Job, points: Sequence[Task]) -> list[Task]:
    """Split the points of a sweep, which are named by their values, into a task for each of their sets."""
    tasks = []
    for point in points:
        many = {step: _split_into_sets(job, own) for step, own in point.steps.items() if own.has_many_sets}
        if not many:
            tasks.append(point)
        for name in dict.fromkeys(name for sets in many.values() for name in sets):
            steps = {step: many[step].get(name) if step in many else own for step, own in point.steps.items()}
            if None in steps.values():
                raise CismoError(f"Only some of the steps have a set called {name}; give them the same sets.")
            folder = f"{name}_{point.name}" if point.name else name
            tasks.append(Task(folder, {"set": name} | point.labels, {s: own for s, own in steps.items() if own}))
    if len(tasks) == 1 and not tasks[0].labels:
        return tasks
    return [replace(task, name=name) for task, name in zip(tasks, folder_names([t.name for t in tasks]), strict=True)]


def _split_into_sets(job: Job, options: SetOptions) -> dict[str, SetOptions]:
    """By the name of each set, the options that analyse it alone."""
    sets = read_gmt(job.read(options.genes)) if is_gmt(options.genes) else options.genes
    if isinstance(sets, Mapping):
        if not sets:
            raise CismoError("There are no sets; give at least one.")
        return {str(name): replace(options, genes=genes) for name, genes in sets.items()}
    source = open_input_of(job, options)
    origin = table_of(job, options.genes if options.ranking is None else options.ranking)
    assert origin is not None  # the options were checked
    table, changes = gene_table(job, source, origin, options.gene_column), dict[str, dict[str, Any]]()
    if isinstance(options, RankingOptions) and options.each_column:
        if not table.numeric_columns:
            raise CismoError(f"{origin} has no column of numbers; its columns are {examples(table.header, 30)}.")
        columns = enumerate(table.whole.given_header)
        if empty := [heading for at, heading in columns if heading and all(map(is_missing, column_of(table.rows, at)))]:
            log.warning("%s: columns without values are left out: %s.", origin, examples(empty))
        changes = {column: {"each_column": False, "column": column} for column in table.numeric_columns}
    elif options.by is not None:
        picked = {"by": None, "where": None, "top": None, "bottom": None, "column": None}
        if options.ranking is None and not options.picks_rows:
            refuse_unfiltered(table, options)
        table = table.where(options.where) if options.where else table
        if options.command == "find" and options.ranking is None and options.bottom is None:
            table = table.markers()
        groups = table.groups(options.by)
        if options.ranking is None and options.top is None and options.bottom is None:
            warn_of_mixed_groups(groups)
        for name, group in groups.items():
            if isinstance(options, RankingOptions) and options.expression is not None:
                changes[name] = picked | {"expression": mean_by_name(group, options)}
            else:
                changes[name] = picked | {"genes": chosen_names(source, group, options)}
    return {name: replace(options, **own) for name, own in changes.items()}


def in_groups(tasks: Sequence[Task], runner: Runner) -> list[list[Task]]:
    """Tasks that one call of a method can answer."""
    if (step := STEPS.get(tasks[0].command)) is None:
        return [[task] for task in tasks]
    # Few enough to keep every worker busy; but a method that sweeps spreads its work over them itself.
    size = step.at_once if step.swept_together else max(1, min(step.at_once, len(tasks) // (2 * runner.width)))
    kinds = of_each_kind(tasks, step.swept_together or ["set"])
    return [own[at : at + size] for own in kinds for at in range(0, len(own), size)]


def of_each_kind(tasks: Sequence[Task], differing: Sequence[str]) -> list[list[Task]]:
    """Those of a kind differ only in these labels."""
    alike: dict[str, list[Task]] = {}
    for task in tasks:
        alike.setdefault(task.labels_but(differing), []).append(task)
    return list(alike.values())
