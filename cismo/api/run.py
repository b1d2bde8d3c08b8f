"""`run`: a whole analysis, or a sweep, from a config file."""

import logging
import re
from pathlib import Path
from typing import Any, Unpack

import filelock

from cismo.api.batch import Batch, run_tasks, signature
from cismo.api.build import build
from cismo.api.config import Config, read_config
from cismo.api.inputs import listed
from cismo.api.job import Compute, Job, start
from cismo.api.store import background
from cismo.errors import CismoError
from cismo.io.files import PathLike
from cismo.io.source import identity_of
from cismo.io.store import read_attributes

log = logging.getLogger(__name__)


def run(
    config: PathLike,
    output: PathLike | None = None,
    *,
    shard: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    report: bool = True,
    **compute: Unpack[Compute],
) -> Batch:
    """Do what a config file asks, keeping what an earlier call finished. `shard="I/N"` does every Nth task only."""
    plan = read_config(Path(config), None if output is None else Path(output))
    tasks = plan.tasks
    if shard is not None:
        match = re.fullmatch(r"(\d+)/([1-9]\d*)", shard)
        if not match or int(match[1]) > int(match[2]):
            raise CismoError(f"--shard takes I/N with I from 1 to N (or 0 to N-1), not {shard!r}.")
        tasks = tasks[(int(match[1]) - 1) % int(match[2]) :: int(match[2])]
    if dry_run:
        stages = [name for name in ("build", "background") if getattr(plan, name) is not None]
        rows = [{"task": name, "steps": name} for name in stages]
        rows += [{"task": task.name or ".", "steps": ",".join(task.steps), **task.labels} for task in tasks]
        return Batch(plan.output, [row | {"status": "planned"} for row in rows], {})
    defaults: Any = {name: value for name, value in plan.settings.items() if name in Compute.__annotations__}
    with start("run", {"config": config}, defaults | compute) as job:
        job.read(config)
        if plan.build is not None:
            _ensure_store(job, plan, plan.build, force)
        if plan.background is not None:
            background(plan.store, **plan.background, cluster=job.runner)
        if not tasks:
            return Batch(plan.output, [], job.record())
        return run_tasks(job, tasks, plan.output, force, report and plan.settings.get("report", True), shard is None)


def _ensure_store(job: Job, plan: Config, arguments: dict[str, Any], force: bool) -> None:
    """Of shards that start together, one builds and the others wait."""
    contents = {
        name: [signature(v) if isinstance(v, Path) else v for v in listed(value)] for name, value in arguments.items()
    }
    recipe = identity_of(contents)
    plan.store.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(plan.store.with_name(f".{plan.store.name}.lock")):
        attributes = read_attributes(plan.store)
        if attributes.get("recipe") == recipe:
            log.info("%s was built from these files earlier and is kept.", plan.store)
            return
        if attributes and not force:
            raise CismoError(f"{plan.store} was built from other files or settings; add --force to build it again.")
        build(plan.store, **arguments, force=force, recipe=recipe, cluster=job.runner)
