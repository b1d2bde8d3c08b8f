"""The tables, the verdict and the report of `enrich`."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cismo.engine.compare import first_of_each
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.motifs.null_sets import SMALLEST
from cismo.errors import examples
from cismo.io.tsv import Table, rows_of
from cismo.methods.centring import Centring
from cismo.methods.enrich.details import Detailed
from cismo.methods.enrich.findings import DISCOVERY, NOTHING
from cismo.report.drawing import COLOURS, Drawing
from cismo.report.factors import Factor, add_factors, factor_figure
from cismo.report.page import Section
from cismo.report.wording import CENTRE_TEST, LEAST_EXACT, chance, library_name
from cismo.results.base import SIGNIFICANT, Finding, frame_of, regions_of, site_group

SMALL_CONTROL = 50
FAMILIES_KEPT = 20  # of each direction, significant or not
Row = dict[str, Any]


@dataclass(repr=False)
class Enrichment(Finding):
    """What `enrich` returns."""

    TABLES = ("enrichment",)
    MATRIX_FILES = (("best", "best.meme"),)
    EXTRA_SITE_COLUMNS = ("name",)

    best: list[Matrix]  # the best of each of the first families

    enrichment = frame_of(
        "enrichment",
        "A row for each matrix, as in enrichment.tsv: the enriched ones, best first, and then the depleted ones.",
    )

    @classmethod
    def of(cls, detailed: Detailed, sites: dict[Matrix, Sites], centring: Centring, run: dict[str, Any]) -> Self:
        tested, regions = detailed.tested, replace(regions_of(detailed.listed), summit=centring.summits)
        matrices, order = tested.matrices, tested.order
        groups = [site_group(matrix, own, detailed.sequences, regions) for matrix, own in sites.items()]
        echoes_last = order[np.argsort(detailed.echo_of[order] >= 0, kind="stable")]
        leaders = order[np.isin(order, echoes_last[first_of_each(tested.kin[echoes_last])])]
        depleted = leaders[(tested.is_significant & (tested.z < 0))[leaders]]
        best = [matrices[k] for k in dict.fromkeys([*leaders[:FAMILIES_KEPT], *depleted[:FAMILIES_KEPT]])]
        central = {} if centring.p_values is None else {"centre_p_value": centring.p_values[order]}
        run = run | {"centring_tested": bool(central), "summary": tested.headline()}
        return cls({"enrichment": {**enrichment_table(detailed), **central}}, run, regions, groups, best)

    @cached_property
    def rows(self) -> list[Row]:
        return rows_of(self.tables["enrichment"])

    def findings(self, sign: int) -> list[Row]:
        """The significant rows with a z of this sign that are no echoes."""
        return [
            row for row in self.rows if row["q_value"] <= SIGNIFICANT and row["z"] * sign > 0 and not row["echo_of"]
        ]

    def leading_rows(self) -> list[int]:
        """The number of a row for each family: the findings, and then those with the smallest q-values."""
        table = self.tables["enrichment"]
        is_finding = (np.array(table["q_value"]) <= SIGNIFICANT) & (np.array(table["echo_of"]) == "")
        order = np.lexsort((table["p_value"], ~is_finding))
        return order[first_of_each(np.array(table["family"])[order])].tolist()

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
        first, names = rows[0], [row["family"] for row in rows]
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

    def overview(self) -> Drawing:
        return factor_figure(self._for_page())

    def _for_page(self) -> list[Factor]:
        """The findings, their echoes in other families, and then the closest."""
        matrices, sites = (
            {matrix.id: matrix for matrix in self.best},
            {one.motif: one.sites for one in self.site_groups},
        )
        directions = ("down", "up") if self.run["is_ranking"] else ("depleted", "enriched")
        candidates = defaultdict(list)
        for row in self.rows:
            if row["q_value"] <= SIGNIFICANT or row["motif"] in matrices:
                candidates[row["family"], row["z"] > 0].append(row["name"] or row["motif"])
        return [
            Factor(
                matrix=matrices[row["motif"]],
                direction=directions[int(row["z"] > 0)],
                **{name: row[name] for name in ("family", "q_value", "share", "control_share")},
                candidates=list(dict.fromkeys(candidates[row["family"], row["z"] > 0])),
                targets=self.regions.genes_with(sites[row["motif"]]) if row["motif"] in sites else [],
                remark=f"echoes {row['echo_of']}" if row["echo_of"] else f"z = {row['z']:.1f}, {row['fold']:.2g}-fold",
            )
            for row in sorted(self.rows, key=lambda row: (bool(row["echo_of"]), row["z"] < 0))
            if row["motif"] in matrices
        ]

    def section(self) -> Section:
        section, is_ranking = Section("Known matrices"), self.run["is_ranking"]
        add_factors(section, self._for_page(), "enriched-logos")
        section.text(
            "A family that echoes another is not significant by itself once that one's sites are taken out. Fold "
            "compares binding odds with those of other regions of the same length and composition. "
            f"enrichment.tsv lists all {len(self.rows):,} matrices.",
            "note",
        )
        most = len(COLOURS) // 2
        strongest = {row["motif"] for sign in (1, -1) for row in self.findings(sign)[:most]}
        if groups := [group for group in self.site_groups if group.motif in strongest]:
            where = ", each at its own end of the ranking" if is_ranking else ""
            self.add_site_map(section, "enriched", groups, f"the strongest findings{where}")
        return section

    def methods(self) -> str:
        central = f" {CENTRE_TEST}" if self.run["centring_tested"] else ""
        correction = "They are two-sided, and were corrected by Benjamini and Hochberg's method."
        return f"{enrichment_methods(self.run)} {correction}{central}"


def enrichment_methods(run: dict[str, Any]) -> str:
    n_regions, n_controls = run["set"]["regions"], run["control"]["regions"]
    weights = [
        *([f"its conservation in {len(run['species'])} other species"] if run["conservation_weighted"] else []),
        *(["its distance from the gene's start"] if run["position_weighted"] else []),
    ]
    text = f"For each matrix of {library_name(run)}, binding odds were summed over every window of each region"
    if weights:
        text += f", each window weighted by {' and by '.join(weights)}"
    text += f". Their logarithms in {n_regions:,} regions"
    if run["is_ranking"]:
        text += " were related to the normal scores of their ranks, against "
    else:
        text += f" were compared with those in {n_controls:,} controls: "
    return f"{text}{run['control']['description']}. P-values come from a saddlepoint approximation."


def enrichment_table(detailed: Detailed) -> Table:
    tested, shares = detailed.tested, detailed.shares
    matrices, order = tested.matrices, tested.order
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
        "family": [matrices[k].family for k in order],
        "echo_of": ["" if k < 0 else matrices[k].family for k in detailed.echo_of[order]],
        "tested_on": tested.tested_on[order].tolist(),
    }
