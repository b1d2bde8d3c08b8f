"""The output of a batch or a sweep: a folder per task, all of one job."""

import logging
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cismo.errors import CismoError
from cismo.io.cache import is_stale
from cismo.io.checkpoints import CHECKPOINTS
from cismo.io.claims import WORKSPACES, in_turn, remove_leftovers
from cismo.io.output import check_command, read_run, remove_files, task_folders, written_files

log = logging.getLogger(__name__)


def other_code(folder: Path) -> CismoError:
    return CismoError(
        f"{folder} holds results of another version of cismo, which may differ from this one's. Add --force to compute "
        "them again, choose another folder to keep both, or go on with the version that made them."
    )


@dataclass(frozen=True)
class TaskFolders:
    output: Path
    command: str  # of each task
    keys: Mapping[str, str]  # of all the job's tasks, in any shard, by folder; "" stands for the output itself

    def outdated(self) -> list[Path]:
        """Folders with results of other inputs, settings or code, or of tasks that this job does not have."""
        names = {*self.keys, *(folder.name for folder in task_folders(self.output))}
        if "key" in read_run(self.output):  # a job of one task, not a summary
            names.add("")
        found = []
        for name in sorted(names):
            run = read_run(self.output / name)
            if run and (name not in self.keys or run.get("key") != self.keys[name]):
                check_command(self.output / name, run, self.command)
                found.append(self.output / name)
        return found

    def check_same_job(self) -> None:
        if outdated := self.outdated():
            if is_stale(read_run(outdated[0]).get("key")):
                raise other_code(outdated[0])
            raise CismoError(
                f"{outdated[0]} holds results of other inputs or settings; "
                "add --force to replace them, or choose another folder."
            )

    def finished(self, name: str) -> dict[str, Any] | None:
        """The summary of an earlier run of this very task, if its files are whole."""
        run = read_run(self.output / name)
        if run.get("key") == self.keys[name] and not written_files(self.output / name, run).spoilt:
            return run["summary"]
        return None

    def remove_outdated(self) -> None:
        """Remove other jobs' results, and the summary, which no longer describes the folder."""
        with in_turn(self.output):  # another shard may do the same, and then write in their place
            has_summary = read_run(self.output) and "key" not in read_run(self.output)
            folders = [self.output] if has_summary else []
            for folder in dict.fromkeys(folders + self.outdated()):
                files = written_files(folder, read_run(folder))
                for path in files.edited:
                    log.warning("%s is of an earlier job, and stays because it was edited.", path)
                remove_files(files.intact, self.output)

    def remove_leftovers(self, own: Collection[str], done: set[str]) -> None:
        """Remove killed jobs' half-written files, and all checkpoints but those of this job's unfinished tasks.

        Of this job's tasks, only the folders of this shard's `own` are touched.
        """
        for folder in {workspace.parent for workspace in self.output.glob(f"*/{WORKSPACES}")}:
            if folder.name in own or folder.name not in self.keys:
                remove_leftovers(folder)
        needed = {key for name, key in self.keys.items() if name not in done}
        for checkpoints in list((self.output / CHECKPOINTS).glob("*")):
            if checkpoints.name not in needed:
                shutil.rmtree(checkpoints, ignore_errors=True)
        with suppress(OSError):
            (self.output / CHECKPOINTS).rmdir()
