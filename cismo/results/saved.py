"""A result from the folder that it was saved in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cismo.errors import CismoError
from cismo.io.output import RUN, read_run, written_files
from cismo.results.activity import Activity
from cismo.results.base import Result
from cismo.results.batch import Analysis, Batch
from cismo.results.catalog import MotifCatalog
from cismo.results.enrich import Enrichment
from cismo.results.find import Factors
from cismo.results.modules import ModuleResult
from cismo.results.motifs import MotifResult
from cismo.results.prediction import Prediction
from cismo.results.sites import Evaluation, ScanResult
from cismo.results.spacing import SpacingResult
from cismo.results.variants import VariantResult

BY_COMMAND: dict[str, type[Result]] = {
    "find": Factors,
    "motifs": MotifResult,
    "enrich": Enrichment,
    "modules": ModuleResult,
    "spacing": SpacingResult,
    "catalog": MotifCatalog,
    "activity": Activity,
    "scan": ScanResult,
    "predict": Prediction,
    "variants": VariantResult,
    "evaluate": Evaluation,
}


def load(folder: Path) -> Result:
    run = read_run(folder)
    if not run:
        raise CismoError(f"{folder} has no run.json of cismo's; give the folder that a command or `save` wrote.")
    if "text_columns" not in run:
        raise CismoError(f"{folder} holds no result that can be loaded; its tables open with pandas.read_table.")
    files = written_files(folder, run)
    if spoilt := [path for path in (*files.missing, *files.edited) if path.suffix not in (".html", ".svg", ".bed")]:
        raise CismoError(f"{spoilt[0]} is missing or was edited, so the result cannot be loaded.")
    return _read(folder, {name: value for name, value in run.items() if name not in ("program", "outputs")})


def _read(folder: Path, run: dict[str, Any]) -> Result:
    if "steps" in run:
        shared = {"text_columns": run["text_columns"]}
        return Analysis({}, run, {step: _read(folder / step, own | shared) for step, own in run["steps"].items()})
    result = (Batch if "n_sets" in run else BY_COMMAND.get(run["command"], Batch)).read(folder, run)
    if isinstance(result, Batch):
        tasks = [row["task"] for row in result.rows if row["status"] == "done"]
        result.results = _SavedTasks(
            {task: folder.absolute() / task for task in tasks if (folder / task / RUN).exists()}
        )
    return result


@dataclass(frozen=True, eq=False)
class _SavedTasks(Mapping[str, Result]):
    """Each is read when it is asked for, since a batch may have thousands."""

    folders: dict[str, Path]

    def __getitem__(self, task: str) -> Result:
        return load(self.folders[task])

    def __iter__(self) -> Iterator[str]:
        return iter(self.folders)

    def __len__(self) -> int:
        return len(self.folders)
