"""The classes that users get: results that also save, draw and show themselves."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from cismo.io.cache import with_room
from cismo.io.files import PathLike
from cismo.io.output import staged_folder
from cismo.options.shared import Saving
from cismo.results.base import Finding, Result
from cismo.results.batch import BatchTables, StepTables
from cismo.results.catalog import ConservedMotifTables
from cismo.results.enrich import EnrichmentTables
from cismo.results.evaluate import EvaluationTables
from cismo.results.modules import ModuleTables
from cismo.results.motifs import MotifTables
from cismo.results.predict import PredictionTables
from cismo.results.scan import ScanTables
from cismo.results.spacing import SpacingTables

if TYPE_CHECKING:  # matplotlib takes half a second to import
    from cismo.report.drawing import Figure
    from cismo.report.page import Page

REPORT_FILES = ("report.html", "figures/overview.svg")  # the second stands for all figures


class Saveable(Result):
    has_report: ClassVar[bool] = False

    @classmethod
    def expected_files(cls, report: bool) -> list[str]:
        return [*cls.files(), *REPORT_FILES] if report and cls.has_report else cls.files()

    def page(self) -> "Page | None":
        return None

    def save(self, folder: PathLike, *, force: bool = False, report: bool = True) -> Path:
        """Write the result's files into `folder`, with report.html unless `report` is false.

        An earlier run's files are replaced only with `force`, and other files never.
        """
        saving = Saving(output=folder, force=force, report=report)
        with_room(Path(saving.output), lambda: self._save(saving))
        return Path(folder)

    def _save(self, saving: Saving) -> None:
        run: dict[str, Any] = self.run | {"text_columns": sorted(self.text_columns())}
        with staged_folder(Path(saving.output), saving.force, run) as scratch:
            began = time.perf_counter()
            self.write(scratch)
            self._save_parts(scratch, saving.report)
            seconds = {"writing": time.perf_counter() - began}
            if saving.report and (page := self.page()):
                page.write(scratch)
                seconds["report"] = time.perf_counter() - began - seconds["writing"]
            run["timings"] = _with_seconds(run["timings"], seconds)

    def _save_parts(self, folder: Path, report: bool) -> None:
        """Those that are whole results by themselves."""

    def _repr_html_(self) -> str:
        return "".join(self.frame(name).to_html(max_rows=20) for name in self.tables)


def _with_seconds(timings: dict[str, Any], seconds: dict[str, float]) -> dict[str, Any]:
    steps = {name: value for name, value in timings.items() if name != "total"}
    of_steps = sum(own["total"] for own in steps.values() if isinstance(own, dict))
    total = timings.get("total", of_steps) + sum(seconds.values())
    return steps | {name: round(value, 3) for name, value in (seconds | {"total": total}).items()}


class Plottable(Saveable, Finding):
    has_report = True

    def plot(self) -> "Figure":
        """The main figure, as a matplotlib Figure."""
        from cismo.report import findings

        return findings.overview(self)

    def page(self) -> "Page":
        from cismo.report import findings

        return findings.page([self], self.run.get("labels", {}))

    def _repr_html_(self) -> str:
        from cismo.report import findings

        return findings.preview(self)


class MotifResult(Plottable, MotifTables):
    """What `motifs` returns. It serves as a `library` too."""


class Enrichment(Plottable, EnrichmentTables):
    """What `enrich` returns."""


class ModuleResult(Plottable, ModuleTables):
    """What `modules` returns. It serves as the `model` of `predict`."""


class SpacingResult(Plottable, SpacingTables):
    """What `spacing` returns."""


class MotifCatalog(Plottable, ConservedMotifTables):
    """What `catalog` returns. It serves as a `library` too."""

    def page(self) -> "Page":
        from cismo.report import catalog

        return catalog.page(self)


class ScanResult(Saveable, ScanTables):
    """What `scan` returns."""


class Prediction(Saveable, PredictionTables):
    """What `predict` returns."""


class Evaluation(Saveable, EvaluationTables):
    """What `evaluate` returns."""


class Analysis(Saveable, StepTables):
    """The results of a config's several steps, by name in `steps`."""

    def page(self) -> "Page | None":
        from cismo.report import findings

        own = [result for result in self.steps.values() if isinstance(result, Finding)]
        return findings.page(own, self.run.get("labels", {})) if own else None


class Batch(Saveable, BatchTables):
    """What `batch` and `run` return, and any analysis of many sets. The latter keeps each set's own in `results`."""

    has_report = True

    def _save_parts(self, folder: Path, report: bool) -> None:
        for name, result in self.results.items():
            assert isinstance(result, Saveable)
            result.save(folder / name, report=report)

    def page(self) -> "Page":
        from cismo.report import batch

        return batch.page(self)


BY_COMMAND: dict[str, type[Saveable]] = {
    "motifs": MotifResult,
    "enrich": Enrichment,
    "modules": ModuleResult,
    "spacing": SpacingResult,
    "catalog": MotifCatalog,
    "scan": ScanResult,
    "predict": Prediction,
    "evaluate": Evaluation,
}
