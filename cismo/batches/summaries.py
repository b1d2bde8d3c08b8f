"""A batch or a sweep that saves only its summary. Until then, a journal keeps the figures of each finished group."""

import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cismo.batches.answers import ALL_Z, Outcome, Outcomes, answer_tasks, summarise_group, summary_of, without_notes
from cismo.batches.tasks import Task
from cismo.cluster.runner import Runner
from cismo.errors import CismoError
from cismo.io.cache import CHECKPOINTS, Checkpoints
from cismo.io.output import check_folder, journal_in, other_journals, read_run, task_folders, written_files
from cismo.io.resident import resident
from cismo.io.source import identity_of
from cismo.methods.job import Job
from cismo.options.shared import Saving
from cismo.results.batch import Batch
from cismo.results.saved import load

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Journal:
    folder: Path

    def read(self) -> Outcomes:
        """Of the tasks that are done."""
        outcomes = Outcomes()
        for path in self.folder.glob("*.*.npz"):
            if entry := Checkpoints(self.folder).load(path.name.partition(".")[0]):
                done = json.loads(entry["done"])
                for outcome, z in zip(done.values(), entry["z"], strict=False):
                    outcome[ALL_Z] = z
                outcomes.add(done)
        return outcomes

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        done = {name: dict(outcome) for name, outcome in outcomes.items() if outcome["status"] == "done"}
        z = np.array([outcome.pop(ALL_Z) for outcome in done.values() if ALL_Z in outcome])
        if done:
            Checkpoints(self.folder).save(identity_of(list(done)), {"done": json.dumps(done), "z": z})


def _recorded(journal: Journal, group: Sequence[Task], runner: Runner) -> dict[str, Outcome]:
    journal.add(outcomes := summarise_group(journal.folder, group, runner))
    shutil.rmtree(journal.folder / group[-1].key, ignore_errors=True)  # its searches' checkpoints
    return outcomes


def summarise_tasks(
    job: Job,
    tasks: Sequence[Task],
    key: str,
    saving: Saving,
    run: dict[str, Any],
    shard: Sequence[Task] | None = None,
) -> Batch:
    """As `run_tasks`. `key` is that of the whole job's inputs, settings and code."""
    output = Path(saving.output)
    earlier, journal = read_run(output), Journal(journal_in(output.absolute(), key))
    is_same_job = earlier.get("recipe") == key
    if is_same_job and not journal.folder.exists() and not written_files(output, earlier).spoilt:
        log.info("All tasks were finished earlier and are kept.")
        return load(output)  # type: ignore[return-value]
    check_folder(output, run["command"], saving.force or is_same_job, Batch.files(saving.report))
    if folders := task_folders(output):
        raise CismoError(f"{output} holds the tasks of a batch or sweep, such as {folders[0]}; choose another folder.")
    for outdated in other_journals(output, saving.force, key):
        shutil.rmtree(outdated, ignore_errors=True)

    own = [replace(task, key=identity_of(task.name)) for task in (tasks if shard is None else shard)]
    outcomes = journal.read()
    if n_kept := sum(task.name in outcomes.by_task for task in own):
        log.info("%d of %d tasks were finished earlier and are kept.", n_kept, len(own))
    with without_notes():
        answer_tasks(job, own, partial(_recorded, journal), outcomes)
    resident.affinities.clear()  # the summary of many sets is written in their room
    resident.references.clear()
    run = run | job.measurements() | {"n_sets": len(tasks), "recipe": key}
    summary = summary_of(job, own, outcomes, run, output)
    if shard is None:
        summary.save(output, force=True, report=saving.report)
        if not summary.failed:  # else the next call tries only those again
            shutil.rmtree(output / CHECKPOINTS, ignore_errors=True)
    else:
        log.info("The same command without --shard, as a last call, writes the summary of all shards.")
    return summary
