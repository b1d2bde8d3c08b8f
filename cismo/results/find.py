"""The table, the verdict and the report of `find`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from cismo.engine.matrix import Matrix, Sites
from cismo.engine.scan.sites import Core
from cismo.io.genes import write_gmt
from cismo.io.sites import ResultRegions, SiteGroup
from cismo.io.tsv import columns_of, rows_of
from cismo.methods.find import Merged
from cismo.report.drawing import COLOURS, Drawing
from cismo.report.factors import Factor, add_factors, factor_figure
from cismo.report.page import Section
from cismo.report.wording import CENTRE_TEST, chance, listing
from cismo.results.base import SIGNIFICANT, Finding, frame_of, regions_of, site_group
from cismo.results.enrich import enrichment_methods, enrichment_table
from cismo.results.motifs import CLUSTERED
from cismo.results.spacing import SPACING_TEST, SpacingResult, add_spacings, significant_leaders, spacing_tables

COLUMNS = "family direction q_value factors motif new_motif n_targets consensus share control_share changed echoes"
SortFactors = Callable[[list[str], bool], tuple[list[str], list[str]]]  # by a row's direction: all, and the changed


@dataclass(repr=False)
class Factors(Finding):
    """What `find` returns. It serves as a `library` too."""

    TABLES = ("factors", "enrichment", *SpacingResult.TABLES)
    MATRIX_FILES = (("matrices", "factors.meme"), ("found", "motifs.meme"))
    OTHER_FILES = ("targets.gmt",)
    EXTRA_SITE_COLUMNS = ("name",)

    matrices: list[Matrix]  # one for each row
    found: list[Matrix]  # the new motifs, significant or not

    factors = frame_of("factors", "A row for each family, best first, as in factors.tsv.")
    enrichment = frame_of("enrichment", "A row for each known matrix, as `enrich` gives it.")
    spacing = frame_of("spacing", "In peaks, the spacings of the significant rows' matrices, as in spacing.tsv.")

    @classmethod
    def of(cls, merged: Merged, sort_factors: SortFactors, run: dict[str, Any]) -> Self:
        known, matrices = merged.known, [row.lead.matrix for row in merged.rows]
        regions = replace(regions_of(known.listed), summit=merged.centring.summits)
        groups = [
            replace(site_group(row.lead.matrix, sites, known.sequences, regions), name=row.family)
            for row, sites in zip(merged.rows, merged.sites, strict=True)
        ]
        table = columns_of(list(_rows(merged, regions, sort_factors)), COLUMNS.split())
        tables = {"factors": {**table, **merged.centring.column()}, "enrichment": enrichment_table(known)}
        if merged.spaced is not None:
            tables |= spacing_tables(merged.spaced)
        found = [motif.matrix for motif in merged.search.motifs] if merged.search else []
        run = run | {"letter_frequencies": known.sequences.letter_frequencies().tolist()}
        return cls(tables, run | {"was_searched": merged.search is not None}, regions, groups, matrices, found)

    def as_library(self) -> list[Matrix]:
        """The matrices of the significant rows, or else of the closest."""
        return self.matrices[: len(self.significant) or None]

    @property
    def significant(self) -> list[dict[str, Any]]:
        return [row for row in rows_of(self.tables["factors"]) if row["q_value"] <= SIGNIFICANT]

    @property
    def is_significant(self) -> bool:
        return bool(self.significant)

    @property
    def targets(self) -> dict[str, list[str]]:
        """By significant family, the genes with a site, as in targets.gmt. Those with the best sites come first."""
        return {group.name: _genes_of(group.sites, self.regions) for group in self._significant_sites()}

    def weak_motifs(self) -> set[str]:
        return set(self.tables["factors"]["motif"]) - {row["motif"] for row in self.significant}

    def _significant_sites(self) -> list[SiteGroup]:
        weak = self.weak_motifs()
        return [group for group in self.site_groups if group.motif not in weak]

    def write(self, folder: Path) -> None:
        super().write(folder)
        descriptions = {row["family"]: f"{row['direction']} {row['motif']}" for row in self.significant}
        targets = self.targets
        write_gmt(folder / "targets.gmt", {family: targets.get(family, []) for family in descriptions}, descriptions)

    @property
    def verdict(self) -> str:
        if not (rows := self.significant):
            claim = "goes with the ranking" if self.run["is_ranking"] else "is enriched"
            return f"No family of factors {claim} (q > {SIGNIFICANT}). The closest are listed."
        sentences = [
            f"{direction.capitalize()}: {listing(families)}."
            for direction in ("enriched", "up", "down")
            if (families := [row["family"] for row in rows if row["direction"] == direction])
        ]
        first = min(rows, key=lambda row: row["q_value"])
        whose = "the regions at that end" if self.run["is_ranking"] else "the set"
        shares = f"a site in {first['share']:.0%} of {whose} against {first['control_share']:.0%} of others"
        strongest = f"The strongest is {first['family']}, with {shares} ({chance('q', first['q_value'])})."
        return " ".join([*sentences, strongest])

    def headline(self) -> dict[str, Any]:
        best = next(iter(rows_of(self.tables["factors"])), {})
        shown = {name: best.get(name) for name in ("family", "direction", "q_value")}
        return {"regions": self.run["set"]["regions"], "significant": len(self.significant), **shown}

    def overview(self) -> Drawing:
        return factor_figure(self._for_page())

    def section(self) -> Section:
        section = Section("Factors")
        add_factors(section, self._for_page())
        if significant_leaders(self.tables.get("spacing", {})):
            section.text("Spacing", "heading")
            add_spacings(section, self.tables, [Core.of(matrix).matrix for matrix in self.matrices])
        if groups := self._significant_sites()[: len(COLOURS)]:
            where = ", each at its own end of the ranking" if self.run["is_ranking"] else ""
            self.add_site_map(section, "factors", groups, f"the leading families{where}")
        return section

    def _for_page(self) -> list[Factor]:
        found = {motif.id: motif for motif in self.found}
        genes = {group.motif: _genes_of(group.sites, self.regions) for group in self.site_groups}
        return [
            Factor(
                row["family"],
                matrix,
                **{name: row[name] for name in ("direction", "q_value", "share", "control_share")},
                candidates=list(filter(None, row["factors"].split(","))),
                targets=genes.get(row["motif"], []),
                new_motif=found.get(row["new_motif"]),
                remark=_remark(row),
            )
            for row, matrix in zip(rows_of(self.tables["factors"]), self.matrices, strict=True)
        ]

    def methods(self) -> str:
        text = enrichment_methods(self.run)
        if self.run["was_searched"]:
            text += (
                " New motifs were sought by expectation maximisation, and tested against the same search in random "
                "sets or shuffled rankings. Each joined the family of known matrices that it resembles."
            )
        text += (
            " A family's q-value is by Benjamini and Hochberg's method, with half of the weight on the known matrices "
            "and half on the search."
        )
        if "centre_p_value" in self.tables["factors"]:
            text += f" {CENTRE_TEST}"
        return f"{text} {SPACING_TEST}" if "spacing" in self.tables else text


def _rows(merged: Merged, regions: ResultRegions, sort_factors: SortFactors) -> Iterator[dict[str, Any]]:
    is_ranking = merged.known.facts["is_ranking"]
    for row, q_value, sites in zip(merged.rows, merged.q_values.tolist(), merged.sites, strict=True):
        lead, shares = row.lead, row.lead.detailed.shares
        factors, changed = sort_factors([name for one in merged.members(row) for name in one.factors], lead.is_up)
        yield {
            "family": row.family,
            "direction": ("up" if lead.is_up else "down") if is_ranking else "enriched",
            "q_value": q_value,
            "factors": ",".join(factors),
            "motif": lead.matrix.id,
            "new_motif": row.new_motif.id if row.new_motif else "",
            "n_targets": len(_genes_of(sites, regions)),
            "consensus": lead.matrix.consensus,
            "share": float(shares.share[lead.number]),
            "control_share": float(shares.expected[lead.number]),
            "changed": ",".join(changed),
            "echoes": "; ".join(row.echoes),
        }


def _genes_of(sites: Sites, regions: ResultRegions) -> list[str]:
    return list(dict.fromkeys(regions.gene[sites.sequence[np.argsort(-sites.score, kind="stable")]].tolist()))


def _remark(row: dict[str, Any]) -> str:
    remarks = [f"changed too: {listing(row['changed'].split(','), 3)}"] if row["changed"] else []
    if row.get("centre_p_value", 1) < CLUSTERED:
        remarks.append(f"central ({chance('p', row['centre_p_value'])})")
    if row["echoes"]:
        remarks.append(f"overlaps the sites of {listing(row['echoes'].split('; '), 3)}")
    return "; ".join(remarks)
