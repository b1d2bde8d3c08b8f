"""The result of `enrich`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cismo.engine.matrix import Matrix
from cismo.engine.motifs.significance import SMALLEST
from cismo.errors import examples
from cismo.io.motifs import meme, read_written
from cismo.io.tsv import Table, rows_of
from cismo.methods.enrich.details import Detailed
from cismo.methods.enrich.tests import DISCOVERY, NOTHING
from cismo.results.base import SIGNIFICANT, Finding
from cismo.results.sites import regions_of, site_group
from cismo.results.wording import LEAST_EXACT, chance

if TYPE_CHECKING:
    import pandas as pd

SMALL_CONTROL = 50
FAMILIES_KEPT = 20  # of each direction, significant or not
Row = dict[str, Any]


@dataclass(repr=False)
class EnrichmentTables(Finding):
    TABLES = ("enrichment",)
    OTHER_FILES = ("best.meme",)
    EXTRA_SITE_COLUMNS = ("name",)

    best: list[Matrix]  # the best of each of the first families

    @classmethod
    def of(cls, detailed: Detailed, run: dict[str, Any]) -> Self:
        tested, regions = detailed.tested, replace(regions_of(detailed.listed), summit=detailed.centring.summits)
        matrices, order = tested.scored.table.scoring.matrices, tested.order
        groups = [site_group(matrices[k], sites, detailed.sequences, regions) for k, sites in detailed.sites.items()]
        leaders = order[detailed.family[order] == order]
        depleted = leaders[(tested.is_significant & (tested.z < 0))[leaders]]
        best = [matrices[k] for k in dict.fromkeys([*leaders[:FAMILIES_KEPT], *depleted[:FAMILIES_KEPT]])]
        return cls({"enrichment": _table(detailed)}, run | {"summary": tested.headline()}, regions, groups, best)

    @property
    def enrichment(self) -> "pd.DataFrame":
        """A row for each matrix, as in enrichment.tsv: the enriched ones, best first, and then the depleted ones."""
        return self.frame("enrichment")

    def findings(self, sign: int) -> list[Row]:
        """The significant rows with a z of this sign that are no echoes."""
        rows = rows_of(self.tables["enrichment"])
        return [row for row in rows if row["q_value"] <= SIGNIFICANT and row["z"] * sign > 0 and not row["echo_of"]]

    def leading_rows(self, most: int) -> list[int]:
        """The numbers of the rows with the smallest q-values, in either direction, in the table's order."""
        return sorted(np.argsort(self.tables["enrichment"]["q_value"], kind="stable")[:most].tolist())

    @property
    def is_significant(self) -> bool:
        return any(q <= SIGNIFICANT for q in self.tables["enrichment"]["q_value"])

    @property
    def verdict(self) -> str:
        table = self.tables["enrichment"]
        untested = [motif for motif, basis in zip(table["motif"], table["tested_on"], strict=True) if basis == NOTHING]
        directions = ("With high values", "With low values") if self.run["is_ranking"] else ("Enriched", "Depleted")
        found = [(direction, self.findings(sign)) for direction, sign in zip(directions, (1, -1), strict=True)]
        sentences = [self._finding(direction, rows) for direction, rows in found if rows]
        if not sentences and len(untested) < len(table["motif"]):
            sentences.append(self._nothing())
        if untested:
            sentences.append(
                f"Not tested: {examples(untested, 3)}, which `cismo motifs` found in these genes or their control, "
                "or in genes that the library does not name."
            )
        return " ".join(sentences)

    def _finding(self, direction: str, rows: list[Row]) -> str:
        first, names = rows[0], [row["name"] or row["motif"] for row in rows]
        count = "one family of matrices" if len(rows) == 1 else f"{len(rows)} families of matrices"
        label = first["motif"] if first["name"] in ("", first["motif"]) else f"{first['name']} ({first['motif']})"
        size = f"{first['fold']:.2g} times the usual binding odds"
        is_rich = first["z"] > 0 or self.run["is_ranking"]
        if first["share"] != first["control_share"] and (first["share"] > first["control_share"]) == is_rich:
            regions = "regions at that end" if self.run["is_ranking"] else "regions"
            size = f"a site in {first['n_genes']} of {first['n_tested']} {regions}"
            size += f" against {first['control_share']:.0%} of others"
        basis, floor = "", LEAST_EXACT
        if first["tested_on"] == DISCOVERY:
            basis, floor = ", from the search that found it", SMALLEST
        strongest = f"The strongest is {label}, with {size} ({chance('q', first['q_value'], floor)}{basis})."
        return f"{direction}: {count} ({examples(names)}). {strongest}"

    def _nothing(self) -> str:
        claim = "goes with the ranking" if self.run["is_ranking"] else "is enriched"
        n_matrices = len(self.tables["enrichment"]["motif"])
        none = f"None of the {n_matrices:,} matrices {claim} (q > 0.05). The closest are listed."
        if n_matrices == 1:
            none = "The one matrix is not significant (q > 0.05)."
        if self.run["control"]["regions"] < SMALL_CONTROL:
            return f"{none} A control of under {SMALL_CONTROL} regions can hide an enrichment."
        return none

    def headline(self) -> dict[str, Any]:
        return self.run["summary"]

    def write(self, folder: Path) -> None:
        super().write(folder)
        (folder / "best.meme").write_text(meme.write(self.best), encoding="utf-8")

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        return super()._read_fields(folder, run) | {"best": read_written(folder / "best.meme")}


def _table(detailed: Detailed) -> Table:
    tested, shares = detailed.tested, detailed.shares
    matrices, order = tested.scored.table.scoring.matrices, tested.order
    names = [matrix.name or matrix.id for matrix in matrices]
    central = {} if detailed.centring.p_values is None else {"centre_p_value": detailed.centring.p_values[order]}
    return {
        "motif": [matrices[k].id for k in order],
        "name": [matrices[k].name for k in order],
        "consensus": [matrices[k].consensus for k in order],
        "p_value": tested.p_values[order],
        "q_value": tested.q_values[order],
        "n_genes": shares.n_with_site[order],
        "n_tested": shares.n_tested[order],
        "share": shares.share[order],
        "control_share": shares.expected[order],
        "cutoff": detailed.cutoff[order],
        "z": tested.z[order],
        "fold": detailed.fold[order],
        "family": [names[k] for k in detailed.family[order]],
        "echo_of": ["" if k < 0 else names[k] for k in detailed.echo_of[order]],
        "tested_on": tested.tested_on[order].tolist(),
        **central,
    }
