"""The tables that compare the sets of a batch."""

import csv

import numpy as np

from cismo.batches.tasks import Task
from cismo.engine.dna import Array
from cismo.io.tsv import Table, unguarded
from cismo.io.wide_table import WideTable
from cismo.methods.enrich.sets import compare_sets
from cismo.methods.job import Job
from cismo.options.analyses import EnrichOptions
from cismo.questions.inputs import open_input_of, open_library
from cismo.questions.library import with_library
from cismo.results.batch import Batch


def add_activity(job: Job, first: Task, batch: Batch, z_by_task: WideTable) -> None:
    """`enrich` gives its z in the library's order, and `find` as `z_by_id` does. The rest come from the results."""
    done = [row for row in batch.rows if row["status"] == "done"]
    options = first.steps.get("enrich") or first.steps.get("find")
    if not (done and "set" in done[0] and isinstance(options, EnrichOptions)):
        return
    if not options.is_set("library"):
        options = with_library(job, open_input_of(job, options), options)
    matrices = open_library(job, options.library)
    label = "set" if len({row["set"] for row in done}) == len(done) else "task"
    headings, places = {row["task"]: row[label] for row in done}, np.argsort([one.id for one in matrices]).argsort()
    for task in headings:
        if task not in z_by_task:
            z_by_motif = _saved_z(batch, task, options.command)
            z_by_task[task] = np.array([z_by_motif.get(matrix.id, np.nan) for matrix in matrices])
        elif options.command == "find":
            z_by_task[task] = z_by_task[task][places]
    sizes = np.array([row.get("regions") or row[f"{options.command}_regions"] for row in done])
    tables, batch.best = compare_sets(matrices, z_by_task, headings, sizes)
    batch.tables |= tables


def z_by_id(enrichment: Table) -> Array:
    return np.asarray(enrichment["z"], np.float32)[np.argsort(np.array(enrichment["motif"]))]


def _saved_z(batch: Batch, task: str, step: str) -> dict[str, float]:
    """From the task's file if it has one, since an earlier run or another shard may have done it."""
    if batch.folder is None:
        table = batch.results[task].tables["enrichment"]
        return dict(zip(table["motif"], table["z"], strict=True))
    folder = batch.folder / task
    path = (folder / step if (folder / step).is_dir() else folder) / "enrichment.tsv"
    with path.open(encoding="utf-8", newline="") as file:  # not by pandas, whose import would be a tenth of the job
        return {unguarded(row["motif"]): float(row["z"]) for row in csv.DictReader(file, delimiter="\t")}
