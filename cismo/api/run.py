"""`run`: a whole analysis, or a sweep, from a config file."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from cismo.api.activity import score_cells
from cismo.api.analyses import find_motif_catalog
from cismo.api.public import public
from cismo.api.stores import count_backgrounds
from cismo.batches.config import Config, read_config
from cismo.batches.folders import key_of_job, keys_of, other_code, run_tasks, signature, signatures_of
from cismo.batches.summaries import summarise_tasks
from cismo.batches.tasks import Task, tasks_for_each_set
from cismo.cluster.runner import Runner
from cismo.errors import CismoError
from cismo.io.cache import NotKeptError, is_stale, recipe_of, with_room
from cismo.io.claims import claimed_folder, in_turn
from cismo.io.output import read_run, reserved_folder, written_files
from cismo.io.source import identity_of
from cismo.io.store import read_attributes
from cismo.methods.build import build_store
from cismo.methods.job import Job, start
from cismo.options.declare import Options, listed, no_effect
from cismo.options.shared import LIBRARY, Compute, Saving
from cismo.options.stores import BuildOptions
from cismo.options.tools import RunOptions
from cismo.options.values import is_gmt, parse_shard
from cismo.questions.inputs import open_library
from cismo.results.batch import Batch
from cismo.results.saved import BY_COMMAND

log = logging.getLogger(__name__)


@public(RunOptions)
def run(options: RunOptions) -> Batch:
    """Do what a config file asks, keeping what an earlier call finished.

    It raises only if every task fails for one reason; see `failed` otherwise.

    Examples
    --------
    >>> from pathlib import Path
    >>> text = 'input = "promoters.fa"\\n[motifs]\\n[sweep]\\nseed = [1, 2]'
    >>> _ = Path("sweep.toml").write_text(text)
    >>> cismo.run("sweep.toml", "out", dry_run=True).summary["task"].tolist()
    ['seed1', 'seed2']
    """
    plan = read_config(Path(options.config), None if options.output is None else Path(options.output))
    saving = Saving(output=plan.output, force=options.force, report=options.report and plan.report)
    compute = _where_to_compute(options, plan)
    if options.dry_run:
        return _planned(plan, options.shard)
    with ExitStack() as stack:
        job = stack.enter_context(start(compute))
        job.read(options.config)
        record = job.record(options)
        recipe = recipe_of(_content(plan.build), build_store.__module__) if plan.build else ""
        if plan.build and _sets_depend_on_store(plan):
            _ensure_store(job, replace(plan.build, force=options.force), recipe)
        tasks = tasks_for_each_set(job, plan.points)
        own, summary_only = _shard_of(tasks, options.shard), options.summary_only or plan.summary_only
        if summary_only and not (tasks and tasks[0].name):
            raise no_effect("summary_only", "without many sets or a [sweep]")
        if own:
            identity = None if options.shard is None else _identity(plan, tasks, recipe, saving.report)
            stack.enter_context(claimed_folder(plan.output, identity, [task.name for task in own]))
        if plan.build:
            _ensure_store(job, replace(plan.build, force=options.force), recipe)
        if plan.background:
            try:
                count_backgrounds(job, plan.background)
            except NotKeptError as error:
                if not (plan.points or plan.once):
                    raise
                log.warning("%s", error.with_flags)  # the steps do without it
        rows = []
        for section, folder in plan.once:
            summary = _ensure_once(job.runner, section, replace(saving, output=folder))
            rows.append({"task": section.command, "status": "done", **summary})
        if not own:
            return Batch.of(rows, record | job.measurements(), plan.output)
        shard = None if options.shard is None else own
        if summary_only:
            return summarise_tasks(job, tasks, key_of_job(job, plan.points, saving.report), saving, record, shard)
        return run_tasks(job, tasks, saving, record, shard)


def _planned(plan: Config, shard: str | None) -> Batch:
    awaits_store = plan.build and not Path(plan.build.output).exists() and _sets_depend_on_store(plan)
    job = Job(Runner("cpu"))
    tasks = plan.points if awaits_store else tasks_for_each_set(job, plan.points)
    libraries = {
        item for task in plan.points for own in task.steps.values() for item in listed(own.settings().get("library"))
    }
    for library in libraries:
        if not LIBRARY.names_file(library):  # a file may be yet to come
            open_library(job, library)
    sections = [plan.build, plan.background, *(section for section, _ in plan.once)]
    rows = [{"task": section.command, "steps": section.command} for section in sections if section]
    rows += [
        {"task": task.name or ".", "steps": ",".join(task.steps), **task.labels} for task in _shard_of(tasks, shard)
    ]
    return Batch.of([row | {"status": "planned"} for row in rows], {}, plan.output)


def _sets_depend_on_store(plan: Config) -> bool:
    """A table of sets is read with the store's names at hand."""
    return any(own.has_many_sets and not is_gmt(own.genes) for point in plan.points for own in point.steps.values())


def _where_to_compute(options: RunOptions, plan: Config) -> Compute:
    """The call has the last word."""
    given = {name: getattr(options, name) for name in Compute.declarations() if options.is_set(name)}
    of_file = dict(plan.compute)
    if options.cluster is not None:
        of_file.pop("threads", None)  # the file's threads are for runs without a cluster
    return Compute(**of_file | given).checked()


def _shard_of(tasks: list[Task], shard: str | None) -> list[Task]:
    if shard is None:
        return tasks
    number, n_shards = parse_shard(shard)
    return tasks[(number - 1) % n_shards :: n_shards]


def _content(section: Options) -> dict[str, list[Any]]:
    """What a section gives, its files counted by their content."""
    given = {name: listed(value) for name, value in section.settings().items() if section.is_set(name)}
    return {name: [signature(v) if isinstance(v, Path) else v for v in own] for name, own in given.items()}


def _identity(plan: Config, tasks: list[Task], recipe: str, report: bool) -> str:
    """Equal for the shards of one job, also before one of them has built the store or the catalog."""
    awaited = {Path(plan.build.output): recipe} if plan.build else {}
    awaited |= {folder.absolute() / "motifs.meme": str(section.settings()) for section, folder in plan.once}
    return identity_of(keys_of(tasks, signatures_of(tasks, awaited), report))


def _ensure_store(job: Job, build: BuildOptions, recipe: str) -> None:
    """Of shards that start together, one builds and the others wait."""
    store = Path(build.output)
    with in_turn(store.parent, store.name):
        attributes = read_attributes(store)
        if attributes.get("recipe") == recipe:
            log.info("%s was built from these files earlier and is kept.", store)
            return
        if is_stale(attributes.get("recipe"), build_store.__module__) and not build.force:
            raise CismoError(
                f"{store} was built by another version of cismo, which may have read its files differently. "
                "Add --force to build it again; or, to use it as it is, give it as `input` and leave out [build]."
            )
        if attributes and not build.force:
            raise CismoError(f"{store} was built from other files or settings; add --force to build it again.")
        with_room(store, lambda: build_store(job.runner, build, recipe), is_slow=True)


def _ensure_once(runner: Runner, options: Any, saving: Saving) -> dict[str, Any]:
    """Made once for all sets and shards, and kept like a task. Returns its main figures."""
    folder, recipe = Path(saving.output), recipe_of([saving.report, _content(options)])
    with in_turn(folder.parent, folder.name):
        earlier = read_run(folder)
        if earlier.get("recipe") == recipe and not written_files(folder, earlier).spoilt:
            log.info("The %s in %s was made earlier and is kept.", options.command, folder)
            return earlier["summary"]
        if is_stale(earlier.get("recipe")) and not saving.force:
            raise other_code(folder)
        may_replace = saving.force or earlier.get("recipe") == recipe
        with reserved_folder(folder, options.command, may_replace, BY_COMMAND[options.command].files(saving.report)):
            found = (find_motif_catalog if options.command == "catalog" else score_cells)(Job(runner), options)
            found.run |= {"recipe": recipe, "summary": found.headline()}
            found.save(folder, force=may_replace, report=saving.report)
        return found.headline()
