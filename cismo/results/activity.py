"""The files, the verdict and the report of `activity`."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cismo.engine.compare import first_of_each
from cismo.engine.matrix import Matrix
from cismo.io.activity_file import NAME, ActivityFile
from cismo.io.tsv import Table, columns_of, rows_of
from cismo.report.cell_figures import embedding_figure, spreads_figure
from cismo.report.drawing import Drawing
from cismo.report.heatmap import heatmap
from cismo.report.page import Logo, Noted, Page, Section, methods_section
from cismo.report.wording import library_name
from cismo.results.base import SIGNIFICANT, Answer, frame_of

if TYPE_CHECKING:
    from cismo.methods.activity import Activities, Marks

FAMILIES_SHOWN, FAMILIES_OF_GROUP, GROUPS_NAMED = 15, 3, 10
Row = dict[str, Any]


@dataclass(repr=False)
class Activity(Answer):
    """What `activity` returns."""

    TABLES = ("matrices", "groups")
    MATRIX_FILES = (("leading", "leading.meme"),)
    OTHER_FILES = (NAME,)

    file: ActivityFile
    leading: list[Matrix]  # those that the report shows

    matrices = frame_of("matrices", "A row for each matrix, the most variable first, as in matrices.tsv.")
    groups = frame_of("groups", "A row for each group and matrix, as in groups.tsv.")

    @classmethod
    def of(cls, outcome: "Activities", run: dict[str, Any]) -> Self:
        matrices, order = outcome.matrices, np.argsort(-outcome.spreads, kind="stable")
        spreads = {"sd_z": outcome.spreads[order].tolist()}
        tables: dict[str, Table] = {"matrices": _named([matrices[own] for own in order]) | spreads}
        if outcome.marks:
            tables["groups"] = _groups_table(outcome.marks, list(matrices))
        result = cls(tables, run | {"matrices": [matrix.id for matrix in matrices]}, outcome.file, [])
        shown = {row["motif"] for row in (*result.most_variable(), *result.leading_rows())}
        result.leading = [matrix for matrix in matrices if matrix.id in shown]
        return result

    def to_anndata(self) -> Any:
        """Cells x matrices of z, with the input's `obs` and UMAP, as in activity.h5ad."""
        return self.file.to_anndata()

    def write(self, folder: Path) -> None:
        super().write(folder)
        shutil.copyfile(self.file.path, folder / NAME)

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        return super()._read_fields(folder, run) | {"file": ActivityFile(folder.absolute() / NAME)}

    def most_variable(self) -> list[Row]:
        """The best row of each of the leading families."""
        return _by_family(rows_of(self.tables["matrices"]))[:FAMILIES_SHOWN]

    def leading_rows(self) -> list[Row]:
        """For each group, the best rows of the few families that are most clearly higher in it, or come closest."""
        by_group: dict[str, list[Row]] = {}
        for row in rows_of(self.tables.get("groups", {})):
            by_group.setdefault(row["group"], []).append(row)
        leading = (row for rows in by_group.values() for row in _by_family(rows)[:FAMILIES_OF_GROUP])
        return [row for row in leading if row["pooled_z"] > 0]

    @property
    def is_significant(self) -> bool:
        """Whether any matrix is higher or lower in any group."""
        return any(q <= SIGNIFICANT for q in self.tables.get("groups", {}).get("q_value", ()))

    @property
    def verdict(self) -> str:
        if "groups" not in self.tables:
            best = self.most_variable()[:3]
            return (
                f"Among {self.run['cells']:,} cells or samples, the most variable families are "
                f"{', '.join(map(_family, best))}. "
                f"The first one's z has a standard deviation of {best[0]['sd_z']:.2f}, where noise alone gives 1."
            )
        rows, n_groups = self.leading_rows(), len(set(self.tables["groups"]["group"]))
        firsts = [rows[at] for at in first_of_each([row["group"] for row in rows])]
        if not (marks := list(filter(_is_mark, firsts))):
            hint = " Promoters are weak evidence, so the closest rows are only hints." * (self.run["kind"] == "genes")
            return f"No family is significantly more active in any of the {n_groups} groups.{hint}"
        named = ", ".join(f"{_family(row)} in {row['group']}" for row in marks[:GROUPS_NAMED])
        named += " and others" * (len(marks) > GROUPS_NAMED)
        return f"In {len(marks)} of the {n_groups} groups, a family is more active than in the rest: {named}."

    def headline(self) -> dict[str, Any]:
        return {"cells": self.run["cells"], "most_variable": _family(self.most_variable()[0])}

    def overview(self) -> Drawing:
        return self._heatmap() if "groups" in self.tables else self._spreads()

    def _shown(self) -> list[Row]:
        """Each group's first family comes before any second. What is not significant only fills up."""
        rows = self.leading_rows()
        turns = [sum(row["group"] == other["group"] for other in rows[:at]) for at, row in enumerate(rows)]
        order = sorted(range(len(rows)), key=lambda at: (not _is_mark(rows[at]), turns[at], -rows[at]["pooled_z"]))
        shown = _by_family([rows[at] for at in order] or self.most_variable())
        return shown[: max(FAMILIES_SHOWN, sum(map(_is_mark, shown))) if rows else None]

    def _spreads(self) -> Drawing:
        rows = self.most_variable()
        return spreads_figure(list(map(_label, rows)), np.array([row["sd_z"] for row in rows]))

    def _heatmap(self) -> Drawing:
        table, rows = self.tables["groups"], self._shown()
        groups, by_id = list(dict.fromkeys(table["group"])), {matrix.id: matrix for matrix in self.leading}
        place = {pair: at for at, pair in enumerate(zip(table["motif"], table["group"], strict=True))}
        cells = np.array([[place[row["motif"], group] for group in groups] for row in rows])
        z, q = (np.array(table[column])[cells] for column in ("mean_z", "q_value"))
        matrices = [by_id[row["motif"]] for row in rows]
        return heatmap(matrices, list(map(_label, rows)), groups, z, q <= SIGNIFICANT, least_limit=1)

    def page(self) -> Page:
        run, logos = self.run, {matrix.id: Logo(matrix) for matrix in self.leading}
        sections = []
        if "groups" in self.tables:
            sections.append(section := Section("What marks each group"))
            section.figure(
                "groups", self._heatmap(), "The mean z of each group's cells, for one matrix of each family."
            )
            rows = [
                row | {"family": Noted(_family(row), row["name"]), "logo": logos[row["motif"]]}
                for row in sorted(self.leading_rows(), key=_is_mark, reverse=True)
            ]
            headings = {"group": "Group", "n_cells": "Cells", "family": "Family", "logo": "Motif", "mean_z": "Mean z"}
            headings |= {"auc": "AUC", "q_value": "q-value"}
            if rows:
                section.table(columns_of(rows, headings), headings, sum(map(_is_mark, rows)) or None)
                section.text("The AUC is the chance that a cell of the group has a higher z than another cell.", "note")
        if (points := self.file.embedding()) is not None and np.isfinite(points).all(axis=1).any():
            rows, columns = self._shown()[:9], run["matrices"]
            z = np.hstack([self.file.columns(at, at + 1) for at in (columns.index(row["motif"]) for row in rows)])
            sections.append(section := Section("On the UMAP"))
            section.figure(
                "umap", embedding_figure(points, list(map(_label, rows)), z), "Each cell's z, on the input's own UMAP."
            )
        sections.append(section := Section("The most variable families"))
        section.figure(
            "overview", self._spreads(), "Each family's most variable matrix. Noise alone gives the dotted line."
        )
        sections += [self._input_section(), methods_section(run, [self.methods()])]
        answer = self.verdict, self.is_significant or "groups" not in self.tables
        return Page(f"cismo: motif activity in {Path(run['counts']).name}", [answer], sections)

    def _input_section(self) -> Section:
        section, run = Section("Input"), self.run
        section.text(
            f"{run['cells']:,} cells or samples, with a median of {run['median_reads']:,.0f} reads in the "
            f"{run['features_used']:,} {run['kind']} that were used, of {run['features']:,} features. The others have "
            "no region, no unmasked DNA or no reads, or are of another kind."
        )
        if n_empty := run["cells_without_reads"]:
            section.text(f"{n_empty:,} cells have no reads there. Their z is 0, and they are in no group.")
        if run["kind"] == "genes":
            section.text("Promoters say far less of a cell's factors than its open peaks do, so read these as hints.")
        return section

    def methods(self) -> str:
        text = (
            f"Each cell's reads in {self.run['kind']}, less those expected from all cells, were weighted by the "
            f"regions' affinity for each matrix of {library_name(self.run)}, after allowing for length, GC and CpG "
            "content and mean coverage. The sum was divided by its standard deviation for affinities that are "
            "unrelated to the reads."
        )
        if "groups" in self.tables:
            text += (
                " Each group was compared with the other cells by Student's t-test of z, and by the same z for its "
                "pooled reads; the larger p-value was corrected for all groups and matrices (Benjamini & Hochberg)."
            )
        return text


def _named(matrices: list[Matrix]) -> dict[str, list[Any]]:
    columns = {"motif": "id", "name": "name", "family": "family"}
    return {column: [getattr(matrix, field) for matrix in matrices] for column, field in columns.items()}


def _groups_table(marks: "Marks", matrices: list[Matrix]) -> Table:
    """Within each group, what is most clearly higher comes first."""
    is_mark = np.where(marks.q_values <= SIGNIFICANT, np.sign(marks.z_of_pools), 0)
    order = np.lexsort((-marks.z_of_pools, -is_mark))
    groups = np.repeat(np.arange(len(order)), len(matrices))
    columns = {"mean_z": marks.contrasts.mean_z, "auc": marks.contrasts.auc, "q_value": marks.q_values}
    columns["pooled_z"] = marks.z_of_pools
    table = {"group": [marks.names[own] for own in groups]} | _named([matrices[own] for own in order.ravel()])
    table |= {name: values[groups, order.ravel()].tolist() for name, values in columns.items()}
    return table | {"n_cells": marks.sizes[groups].tolist()}


def _is_mark(row: Row) -> bool:
    return row["q_value"] <= SIGNIFICANT


def _family(row: Row) -> str:
    return row["family"] or row["name"] or row["motif"]


def _label(row: Row) -> str:
    return _family(row) if row["name"] in ("", _family(row)) else f"{_family(row)} ({row['name']})"


def _by_family(rows: list[Row]) -> list[Row]:
    return [rows[at] for at in first_of_each(list(map(_family, rows)))] if rows else []
