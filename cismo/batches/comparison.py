"""The table that compares the sets of a batch."""

import numpy as np

from cismo.batches.tasks import Task
from cismo.engine.dna import Array
from cismo.io.tsv import read_table
from cismo.methods.enrich.details import compare_sets
from cismo.methods.job import Job
from cismo.options.analyses import EnrichOptions
from cismo.questions.inputs import open_input_of, open_library
from cismo.questions.library import with_library
from cismo.results.batch import Batch


def add_activity(job: Job, first: Task, batch: Batch, z_by_task: dict[str, Array]) -> None:
    """The table that compares the sets. The z of a task that `z_by_task` lacks comes from its result."""
    done = [row for row in batch.rows if row["status"] == "done"]
    options = first.steps.get("enrich") or first.steps.get("find")
    if not (done and "set" in done[0] and isinstance(options, EnrichOptions)):
        return
    if not options.is_set("library"):
        options = with_library(job, open_input_of(job, options), options)
    matrices = open_library(job, options.library)
    for task in (row["task"] for row in done if row["task"] not in z_by_task):
        z_by_motif = _z_by_motif(batch, task, options.command)
        z_by_task[task] = np.array([z_by_motif.get(matrix.id, np.nan) for matrix in matrices])
    label = "set" if len({row["set"] for row in done}) == len(done) else "task"
    z_by_set = {row[label]: z_by_task[row["task"]] for row in done}
    batch.tables["activity"], batch.best = compare_sets(matrices, z_by_set)


def _z_by_motif(batch: Batch, task: str, step: str) -> dict[str, float]:
    """From the task's file if it has one, since an earlier run or another shard may have done it."""
    if batch.folder is None:
        table = batch.results[task].tables["enrichment"]
    else:
        folder = batch.folder / task
        table = read_table((folder / step if (folder / step).is_dir() else folder) / "enrichment.tsv", ["motif"])
    return dict(zip(table["motif"], table["z"], strict=True))
