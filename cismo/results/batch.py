"""The results of many analyses: the steps of one run, and the tasks of a batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from cismo.engine.matrix import Matrix
from cismo.engine.statistics import SIGNIFICANT
from cismo.io.tsv import Table, columns_of, rows_of
from cismo.io.wide_table import WideTable
from cismo.methods.enrich.sets import FIRST_COLUMNS
from cismo.report.comparison import comparison
from cismo.report.page import Link, Page, Section, methods_section
from cismo.results.base import Finding, Result, file_of_sets, frame_of, page_of

MOST_TASKS, AT_A_GLANCE = 5000, 20  # on the page, and in the terminal
VERDICTS = "status", "significant", "p_value", "q_value", "consensus", "family", "matrices"


@dataclass(repr=False)
class Analysis(Result):
    """The results of a config's several steps on one set, by name in `steps`. Each is saved in a subfolder."""

    steps: dict[str, Result]

    @classmethod
    def of(cls, steps: dict[str, Result]) -> Self:
        runs = {step: result.run for step, result in steps.items()}
        first = next(iter(runs.values()))
        inputs = {entry["path"]: entry for run in runs.values() for entry in run["inputs"]}
        run = {name: first[name] for name in ("version", "command_line", "seed", "device")}
        run |= {name: {step: own[name] for step, own in runs.items()} for name in ("parameters", "timings")}
        return cls({}, run | {"command": "run", "inputs": list(inputs.values()), "steps": runs}, steps)

    def headline(self) -> dict[str, Any]:
        return {
            f"{step}_{name}": value for step, result in self.steps.items() for name, value in result.headline().items()
        }

    def text_columns(self) -> set[str]:
        return {name for result in self.steps.values() for name in result.text_columns()}

    def write(self, folder: Path) -> None:
        for step, result in self.steps.items():
            (folder / step).mkdir()
            result.write(folder / step)

    def page(self) -> Page | None:
        findings = [result for result in self.steps.values() if isinstance(result, Finding)]
        page = page_of(findings, self.run) if findings else None
        if not (variants := self.steps.get("variants")) or not (own := variants.page()):
            return page
        return Page(page.title, page.answers + own.answers, page.sections + own.sections) if page else own

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.steps.values()))


@dataclass(repr=False)
class Batch(Result):
    """What `batch` and `run` return, and any analysis of many sets. The latter keeps each set's own in `results`."""

    TABLES = ("summary", "shared")
    OTHER_FILES = ("activity.tsv", "contrast.tsv")  # each a `WideTable`
    MATRIX_FILES = (("best", "best.meme"),)
    has_report = True

    folder: Path | None  # that holds the tasks' folders, if they were saved as they finished
    results: Mapping[str, Result] = field(default_factory=dict)  # by task; empty if they were only saved
    best: list[Matrix] | None = None  # those that the page draws, if the sets were compared

    summary = frame_of("summary", "A row for each task, as in summary.tsv.")
    activity = frame_of(
        "activity", "From `enrich`: a row for each matrix and a column of z-scores for each set, as in activity.tsv."
    )
    contrast = frame_of("contrast", "Likewise, the z of each set against the other sets, as in contrast.tsv.")
    shared = frame_of("shared", "A row for each family, with the z that most sets reach, as in shared.tsv.")

    @classmethod
    def of(cls, rows: list[dict[str, Any]], run: dict[str, Any], folder: Path | None) -> Self:
        names = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name == "error")
        return cls({"summary": {name: [row.get(name) for row in rows] for name in names}}, run, folder)

    @property
    def rows(self) -> list[dict[str, Any]]:
        return rows_of(self.tables["summary"])

    @property
    def failed(self) -> list[dict[str, Any]]:
        """The rows of the tasks that failed, each with its `error`."""
        return [row for row in self.rows if row["status"] == "failed"]

    @property
    def verdict(self) -> str:
        rows = self.rows
        answer = f"{len(rows) - len(self.failed):,} of {len(rows):,} tasks finished."
        if p_values := [p for row in rows for p in _p_values(row)]:
            n_significant = sum(p <= SIGNIFICANT for p in p_values)
            answer += f" {n_significant:,} of their {len(p_values):,} best findings are significant at 0.05"
            by_chance = round(SIGNIFICANT * len(p_values))
            answer += f"; among so many, chance alone gives up to {by_chance:,}." if by_chance else "."
        return answer

    def leading(self, most: int) -> Table:
        """So many rows of the summary, with the strongest findings first if there are too many to take in."""
        rows = self.rows
        if len(rows) > AT_A_GLANCE:
            rows.sort(key=lambda row: min(_p_values(row), default=1))
        return columns_of(rows[:most], self.tables["summary"])

    @property
    def main_columns(self) -> list[str]:
        """Of the summary, with the verdicts before the details."""
        left_out = {"set", "error"} if self.failed else {"set", "error", "status"}
        names = [name for name in self.tables["summary"] if name not in left_out]
        return sorted(names, key=lambda name: name != "task" and not name.endswith(VERDICTS))

    def headline(self) -> dict[str, Any]:
        return {"sets": len(self.rows), "failed": len(self.failed)}

    def write(self, folder: Path) -> None:
        Result.write(
            replace(self, tables={name: own for name, own in self.tables.items() if name in self.TABLES}), folder
        )
        for name, table in self.tables.items():
            if isinstance(table, WideTable):
                table.save(folder / f"{name}.tsv")

    def _save_parts(self, folder: Path, report: bool) -> None:
        for name, result in self.results.items():
            result.save(folder / name, report=report)

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        fields, wide = super()._read_fields(folder, run), [folder / name for name in cls.OTHER_FILES]
        fields["tables"] |= {path.stem: WideTable.load(path, len(FIRST_COLUMNS)) for path in wide if path.exists()}
        return fields | {"folder": folder}

    def page(self) -> Page:
        found, sections = comparison(self.tables, self.best) if self.best else ("", [])
        sections += [_tasks(self), methods_section(self.run, [])]
        title = ", ".join(filter(None, (file_of_sets(self.run.get("parameters", {})), "summary")))
        return Page(f"cismo: {title}", [(f"{found} {self.verdict}".lstrip(), not self.failed)], sections)


def _p_values(row: Mapping[str, Any]) -> list[float]:
    """Of the best finding of each of a task's steps."""
    return [p for name, p in row.items() if name.endswith(("p_value", "q_value")) and p is not None and p >= 0]


def _has_report(result: Batch, task: str) -> bool:
    if result.folder is None:
        return isinstance(result.results.get(task), Finding)
    return Path(result.folder, task, "report.html").exists()


def _tasks(result: Batch) -> Section:
    section = Section("Tasks")
    table = dict(result.leading(MOST_TASKS))
    folders = table["task"]
    sets_tell_tasks_apart = len(set(table.get("set", ()))) == len(folders)
    labels = table.pop("set") if sets_tell_tasks_apart else folders
    table["task"] = [
        Link(label, f"./{quote(folder)}/report.html") if _has_report(result, folder) else label
        for folder, label in zip(folders, labels, strict=True)
    ]
    section.text(
        "Click a heading to sort. Each p-value is for its own task, not corrected for the number of tasks.", "note"
    )
    if len(folders) < len(result.rows):
        section.text(f"These are the {len(folders):,} strongest. summary.tsv has every task.", "note")
    table = {name: table[name] for name in result.main_columns if name in table}
    section.table(table, {name: name.replace("_", " ") for name in table})
    for row in result.failed[:MOST_TASKS]:
        section.text(f"{row['task']} failed: {row['error']}", "note")
    return section
