"""The part of a batch's page that compares its sets: what tells them apart, what they share, and each by itself."""

from collections.abc import Mapping, Sequence

import numpy as np

from cismo.engine.compare import first_of_each
from cismo.engine.matrix import Matrix
from cismo.engine.statistics import SIGNIFICANT, q_values, two_sided
from cismo.io.tsv import Table, columns_of, rows_of
from cismo.methods.enrich.sets import FIRST_COLUMNS
from cismo.report.heatmap import heatmap
from cismo.report.page import Logo, Noted, Section, matrix_link
from cismo.report.wording import listing

MOST_SETS = 80
FAMILIES_SHOWN = 10, 40  # at least and at most; between them, those that are significant in some set


def comparison(tables: Mapping[str, Table], best: Sequence[Matrix]) -> tuple[str, list[Section]]:
    """The answer in words, and the sections. Only the `best` matrices are drawn."""
    matrices, alone = {matrix.id: matrix for matrix in best}, Section("Each set by itself")
    meaning = "Each set against its control: red is enriched, or with high values, and blue is the opposite."
    meaning += " A family may stand out here only because its sites overlap a stronger one's; a set's own page tells."
    _add_heatmap(alone, "activity", tables["activity"], matrices, meaning)
    if "contrast" not in tables:
        return "", [alone]
    apart, together = Section("What tells the sets apart"), Section("What the sets share")
    meaning = "Each set against the other sets: red where it has more of a family's sites, blue where it has fewer."
    telling = _add_heatmap(apart, "contrast", tables["contrast"], matrices, meaning)
    shared = _add_shared(together, tables["shared"], matrices)
    answer = f"Shared: {listing(shared)}. " if shared else ""
    answer += (
        f"What tells the sets apart: {listing(telling)}." if telling else "No family clearly tells the sets apart."
    )
    return answer, [apart, together, alone]


def _add_shared(section: Section, table: Table, matrices: Mapping[str, Matrix]) -> list[str]:
    """Returns the significant families."""
    rows = [row for row in rows_of(table) if row["motif"] in matrices and row["q_value"] <= SIGNIFICANT]
    if rows:
        headings = {"family": "Family", "motif": "Motif", "z": "z", "q_value": "q-value", "n_sets": "Enriched in sets"}
        named = _named([row["family"] for row in rows], [matrices[row["motif"]] for row in rows])
        section.table({**columns_of(rows, headings), **named}, headings)
    else:
        section.text("No family is common to the sets.")
    return [row["family"] for row in rows]


def _add_heatmap(section: Section, name: str, table: Table, matrices: Mapping[str, Matrix], meaning: str) -> list[str]:
    """Of a table that has a column of z for each set. Returns the families that are significant in some set."""
    sets = np.array([column for column in table if column not in FIRST_COLUMNS])
    rows, families = np.flatnonzero([motif in matrices for motif in table["motif"]]), np.array(table["family"])
    rows = rows[first_of_each(families[rows])]
    z = np.nan_to_num(np.array([np.asarray(table[column])[rows] for column in sets], float).T)
    columns = np.sort(np.argsort(-np.abs(z).max(axis=0), kind="stable")[:MOST_SETS])
    q_value = np.array([q_values(two_sided(np.asarray(table[own], float)))[rows] for own in sets[columns]]).T
    is_significant = (q_value <= SIGNIFICANT).any(axis=1)
    shown = np.lexsort((-np.abs(z).max(axis=1), ~is_significant))[: np.clip(is_significant.sum(), *FAMILIES_SHOWN)]
    leaders, labels, z = (
        [matrices[table["motif"][row]] for row in rows[shown]],
        families[rows[shown]].tolist(),
        z[shown],
    )

    if not is_significant.any():
        section.text("Nothing here is significant. These families come closest.")
    caption = f"{meaning} A row is the z of a family's best matrix, and a dot marks q ≤ {SIGNIFICANT} within its set."
    if len(columns) < len(sets):
        caption += f" These are the {len(columns)} sets with the strongest findings."
    figure = heatmap(leaders, labels, sets[columns].tolist(), z[:, columns], q_value[shown] <= SIGNIFICANT)
    section.figure(name, figure, f"{caption} {name}.tsv has every value.")
    extremes = {"high": sets[z.argmax(1)], "high_z": z.max(1), "low": sets[z.argmin(1)], "low_z": z.min(1)}
    headings = {"family": "Family", "motif": "Motif", "high": "Highest in", "high_z": "z", "low": "Lowest in"}
    summary = "The matrices, and each one's highest and lowest set"
    section.table({**_named(labels, leaders), **extremes}, headings | {"low_z": "z"}, folded_as=summary)
    return labels[: is_significant.sum()]


def _named(families: Sequence[str], matrices: Sequence[Matrix]) -> Table:
    return {
        "family": [Noted(family, matrix.name) for family, matrix in zip(families, matrices, strict=True)],
        "motif": [Logo(matrix, [matrix_link(matrix.id)]) for matrix in matrices],
    }
