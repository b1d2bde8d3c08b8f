"""The tasks of a batch or a sweep. Each is one analysis of one set, with a folder of its own."""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cismo.api.analysis import STEPS, analyse
from cismo.api.groups import Outcome, answer_group, group_size, recording_failure
from cismo.api.results import Saveable
from cismo.api.sets import split_into_sets
from cismo.cluster.runner import Runner
from cismo.errors import CismoError
from cismo.io.cache import recipe_of
from cismo.io.checkpoints import CHECKPOINTS
from cismo.io.claims import check_still_claimed
from cismo.io.motifs import library_files
from cismo.io.output import folder_names
from cismo.methods.job import Job
from cismo.options.declare import listed
from cismo.options.shared import SetOptions

SWEPT_AT_ONCE = 48
Signatures = Mapping[Path, str]  # of the content of files and stores


@dataclass(frozen=True)
class Task:
    name: str  # of its folder; empty if it has the output to itself
    labels: dict[str, Any]  # what sets it apart, for the summary
    steps: dict[str, SetOptions]

    @property
    def command(self) -> str:
        return next(iter(self.steps)) if len(self.steps) == 1 else "run"

    def files(self) -> list[Path]:
        """Also those behind the names of libraries."""
        files = [path for options in self.steps.values() for path in options.files()]
        for options in self.steps.values():
            names = [item for item in listed(options.settings().get("library")) if isinstance(item, str | Path)]
            files += [path for name in names for path in library_files(name)]
        return files

    def key(self, signatures: Signatures, report: bool) -> str:
        """Files count by their content, so that a project may move. Equal tasks must not share checkpoints."""

        def content(value: Any) -> str:
            return signatures[value] if isinstance(value, Path) else identity_in_memory(value)

        settings = json.dumps({step: own.settings() for step, own in self.steps.items()}, default=content)
        contents = sorted(signatures[path] for path in self.files())
        return recipe_of([self.name, report, settings, contents])

    def shares_work_with(self, other: "Task") -> bool:
        """Whether the two differ only in their sets."""
        own, others = ({name: value for name, value in task.labels.items() if name != "set"} for task in (self, other))
        return len(self.steps) == 1 and own == others


def tasks_for_each_set(job: Job, points: Sequence[Task]) -> list[Task]:
    """Split the points of a sweep, which are named by their values, into a task for each of their sets."""
    tasks = []
    for point in points:
        many = {step: split_into_sets(job, own) for step, own in point.steps.items() if _gets_folders(own)}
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


def _gets_folders(options: SetOptions) -> bool:
    return options.has_many_sets and not options.is_summary_only


def identity_in_memory(value: Any) -> str:
    import dask.tokenize

    return getattr(value, "identity", None) or dask.tokenize.tokenize(value)


def in_groups(tasks: Sequence[Task], runner: Runner) -> list[list[Task]]:
    """Runs of tasks that one call of a method can answer."""
    if tasks and (step := STEPS.get(tasks[0].command)) and step.swept_together:
        return _in_sweeps(tasks, step.swept_together)
    groups: list[list[Task]] = []
    for task in tasks:
        most = group_size(STEPS[task.command], len(tasks), runner) if task.command in STEPS else 1
        if groups and len(groups[-1]) < most and task.shares_work_with(groups[-1][0]):
            groups[-1].append(task)
        else:
            groups.append([task])
    return groups


def _in_sweeps(tasks: Sequence[Task], swept_together: Sequence[str]) -> list[list[Task]]:
    """Tasks that differ only in those options. Their method spreads its work over the workers itself."""
    sweeps: dict[str, list[Task]] = {}
    for task in tasks:
        rest = {key: value for key, value in task.labels.items() if key.rpartition(".")[2] not in swept_together}
        sweeps.setdefault(repr(rest), []).append(task)
    return [own[at : at + SWEPT_AT_ONCE] for own in sweeps.values() for at in range(0, len(own), SWEPT_AT_ONCE)]


@dataclass(frozen=True)
class Worker:
    """Does tasks and saves them. It travels to wherever they run."""

    output: Path
    scratch: Path  # of the job's claim on the output
    signatures: Signatures
    report: bool
    before_saving: Callable[[], None] | None = None

    def __call__(self, group: Sequence[tuple[Task, str]], runner: Runner) -> dict[str, Outcome]:
        """Each task comes with its key. Outcomes are by the task's name."""
        (first, key), by_name = group[0], {task.name: (task, key) for task, key in group}
        checkpoints = self.output / CHECKPOINTS / key
        if len(first.steps) == 1:
            sets = {task.name: task.steps[first.command] for task, _ in group}
            job, step = Job(runner, checkpoints), STEPS[first.command]
            return answer_group(job, step, sets, lambda name, result: self._save(*by_name[name], result))
        outcomes: dict[str, Outcome] = {}
        with recording_failure(outcomes, first.name):
            result = analyse(first.steps, runner, checkpoints)
            outcomes[first.name] = {"status": "done", **self._save(first, key, result)}
        return outcomes

    def _save(self, task: Task, key: str, result: Saveable) -> Outcome:
        for entry in result.run["inputs"]:
            if self.signatures.get(Path(entry["path"]), entry["checksum"]) != entry["checksum"]:
                raise CismoError(f"{entry['path']} was rebuilt or changed while the job ran; run the job again.")
        result.run |= {"key": key, "task": task.name, "summary": result.headline(), "labels": task.labels}
        check_still_claimed(self.scratch)
        if self.before_saving:
            self.before_saving()
        result.save(self.output / task.name, force=True, report=self.report)
        shutil.rmtree(self.output / CHECKPOINTS / key, ignore_errors=True)
        return result.run["summary"]
