"""The results of many analyses: the steps of one run, and the tasks of a batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from cismo.engine.compare import first_of_each
from cismo.engine.matrix import Matrix
from cismo.engine.statistics import q_values, two_sided
from cismo.io.motifs import meme, read_written
from cismo.io.tsv import columns_of, rows_of
from cismo.methods.enrich.sets import FIRST_COLUMNS
from cismo.report.heatmap import heatmap
from cismo.report.page import Link, Logo, Noted, Page, Section, matrix_link, methods_section
from cismo.results.base import SIGNIFICANT, Finding, Result, frame_of, page_of

MOST_SETS, MOST_TASKS = 80, 5000  # in a heatmap, and in the table
FAMILIES_SHOWN = 10, 40  # at least and at most; between them, those that are significant in some set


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
        return page_of(findings, self.run) if findings else None

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.steps.values()))


@dataclass(repr=False)
class Batch(Result):
    """What `batch` and `run` return, and any analysis of many sets. The latter keeps each set's own in `results`."""

    TABLES = ("summary", "activity", "contrast", "shared")
    LARGE_TABLES = ("activity", "contrast")
    OTHER_FILES = ("best.meme",)
    has_report = True

    folder: Path | None  # that holds the tasks' folders, if they were saved as they finished
    results: Mapping[str, Result] = field(default_factory=dict)  # by task; empty if they were only saved
    best: list[Matrix] = field(default_factory=list)  # of the first rows of the table of activity

    summary = frame_of("summary", "A row for each task, as in summary.tsv.")
    activity = frame_of(
        "activity", "From `enrich`: a row for each matrix and a column of z-scores for each set, as in activity.tsv."
    )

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

    def headline(self) -> dict[str, Any]:
        return {"sets": len(self.rows), "failed": len(self.failed)}

    def _save_parts(self, folder: Path, report: bool) -> None:
        for name, result in self.results.items():
            result.save(folder / name, report=report)

    def write(self, folder: Path) -> None:
        super().write(folder)
        if self.best:
            (folder / "best.meme").write_text(meme.write(self.best), encoding="utf-8")

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        best = read_written(folder / "best.meme") if (folder / "best.meme").exists() else []
        return super()._read_fields(folder, run) | {"folder": folder, "best": best}

    def page(self) -> Page:
        rows, n_failed = self.rows, len(self.failed)
        answer = f"{len(rows) - n_failed:,} of {len(rows):,} tasks finished."
        p_values = [
            p for row in rows for name, p in row.items() if name.endswith(("p_value", "q_value")) and p is not None
        ]
        if p_values:
            n_significant = sum(p <= SIGNIFICANT for p in p_values)
            answer += f" {n_significant:,} of their {len(p_values):,} best findings are significant at 0.05."
        comparisons = {"contrast": _contrast, "shared": _shared, "activity": _activity} if self.best else {}
        sections = [section_of(self) for name, section_of in comparisons.items() if name in self.tables]
        sections += [_tasks(self), methods_section(self.run, [])]
        return Page("cismo: summary", [(answer, not n_failed)], sections)


def _has_report(result: Batch, task: str) -> bool:
    if result.folder is None:
        return isinstance(result.results.get(task), Finding)
    return Path(result.folder, task, "report.html").exists()


def _tasks(result: Batch) -> Section:
    section = Section("Tasks")
    table = {name: column[:MOST_TASKS] for name, column in result.tables["summary"].items()}
    folders = table["task"]
    sets_tell_tasks_apart = len(set(table.get("set", ()))) == len(folders)
    labels = table.pop("set") if sets_tell_tasks_apart else folders
    table["task"] = [
        Link.to_file(label, f"{folder}/report.html") if _has_report(result, folder) else label
        for folder, label in zip(folders, labels, strict=True)
    ]
    section.text(
        "Click a heading to sort. Each p-value is for its own task, not corrected for the number of tasks.", "note"
    )
    section.table(table, {name: name.replace("_", " ") for name in table})
    return section


def _contrast(result: Batch) -> Section:
    section = Section("What tells the sets apart")
    meaning = "Each set against the other sets: red where it has more of a family's sites, blue where it has fewer."
    _add_heatmap(section, result, "contrast", meaning)
    return section


def _shared(result: Batch) -> Section:
    section, matrices = Section("What the sets share"), {matrix.id: matrix for matrix in result.best}
    rows = [
        row | {"family": Noted(row["family"], row["name"]), "motif": _logo(matrices[row["motif"]])}
        for row in rows_of(result.tables["shared"])
        if row["motif"] in matrices and row["q_value"] <= SIGNIFICANT
    ]
    headings = {"family": "Family", "motif": "Motif", "z": "z", "q_value": "q-value", "n_sets": "Enriched in sets"}
    if rows:
        section.table(columns_of(rows, headings), headings)
    else:
        section.text("No family is common to the sets.")
    return section


def _activity(result: Batch) -> Section:
    section = Section("Each set by itself")
    meaning = "Each set against its control: red is enriched, or with high values, and blue is the opposite."
    _add_heatmap(section, result, "activity", meaning)
    return section


def _add_heatmap(section: Section, result: Batch, name: str, meaning: str) -> None:
    """Of the table of that name, which has a column of z for each set; and each row's extremes."""
    table, matrices = result.tables[name], {matrix.id: matrix for matrix in result.best}
    sets = np.array([column for column in table if column not in FIRST_COLUMNS])
    rows = np.flatnonzero([motif in matrices for motif in table["motif"]])
    rows = rows[first_of_each(np.array(table["family"])[rows])]
    z = np.nan_to_num(np.array([np.asarray(table[column])[rows] for column in sets], float).T)
    columns = np.sort(np.argsort(-np.abs(z).max(axis=0), kind="stable")[:MOST_SETS])
    q_value = np.array([q_values(two_sided(np.asarray(table[own], float)))[rows] for own in sets[columns]]).T
    is_marked = q_value <= SIGNIFICANT
    n_shown = np.clip(is_marked.any(axis=1).sum(), *FAMILIES_SHOWN)
    shown = np.lexsort((-np.abs(z).max(axis=1), ~is_marked.any(axis=1)))[:n_shown]
    leaders, families = [matrices[table["motif"][row]] for row in rows[shown]], np.array(table["family"])[rows[shown]]
    z, is_marked = z[shown], is_marked[shown]

    caption = f"{meaning} A row is the z of a family's best matrix, and a dot marks q ≤ {SIGNIFICANT} within its set."
    if len(columns) < len(sets):
        caption += f" These are the {len(columns)} sets with the strongest findings."
    figure = heatmap(leaders, families.tolist(), sets[columns].tolist(), z[:, columns], is_marked)
    section.figure(name, figure, f"{caption} {name}.tsv has every value.")
    extremes = {
        "family": [Noted(family, matrix.name) for family, matrix in zip(families, leaders, strict=True)],
        "motif": list(map(_logo, leaders)),
        "high": sets[z.argmax(axis=1)],
        "high_z": z.max(axis=1),
        "low": sets[z.argmin(axis=1)],
        "low_z": z.min(axis=1),
    }
    headings = {"family": "Family", "motif": "Motif", "high": "Highest in", "high_z": "z", "low": "Lowest in"}
    section.table(extremes, headings | {"low_z": "z"}, folded_as="The matrices, and each one's highest and lowest set")


def _logo(matrix: Matrix) -> Logo:
    return Logo(matrix, [matrix_link(matrix.id)])
