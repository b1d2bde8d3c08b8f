"""The tables, the verdict and the report of `catalog`."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cismo.engine.matrix import Matrix
from cismo.io.genes import write_gmt
from cismo.io.sites import ResultRegions
from cismo.io.tsv import columns_of, rows_of
from cismo.report import motif_figures
from cismo.report.drawing import Drawing
from cismo.report.page import Logo, Noted, Page, Section, methods_section
from cismo.report.wording import library_name, named, place
from cismo.results.base import IN_OVERVIEW, Finding, frame_of, regions_of, site_group

if TYPE_CHECKING:
    from cismo.methods.catalog import ConservedMotif, ConservedMotifs

COLUMNS = "motif consensus score q_value n_sites n_genes conserved_share expected_share best_match match"
COLUMNS += " match_similarity match_q_value position position_p_value forward_share strand_p_value seed variants family"
PREFERENCE = 0.001  # the p-value below which a position or a strand is mentioned
HEADINGS = {
    "motif": "Motif",
    "family": "Resembles",
    "match_similarity": "Similarity",
    "q_value": "q-value",
    "n_sites": "Sites",
    "n_genes": "Genes",
    "conserved_share": "Conserved",
    "expected_share": "Expected",
}


@dataclass(repr=False)
class MotifCatalog(Finding):
    """What `catalog` returns. It serves as a `library` too."""

    TABLES = ("motifs",)
    MATRIX_FILES = (("found", "motifs.meme"), ("known", "matches.meme"))
    OTHER_FILES = ("targets.gmt",)

    found: list[Matrix]  # best first, as the rows of the table of motifs
    known: list[Matrix]  # those that name a motif

    motifs = frame_of("motifs", "A row for each motif, best first, as in motifs.tsv.")

    @classmethod
    def of(cls, outcome: "ConservedMotifs", run: dict[str, Any]) -> Self:
        regions, motifs = regions_of(outcome.promoters), outcome.motifs
        # Without names, which several motifs may share, so that sites.bed tells them apart.
        groups = [
            site_group(replace(motif.matrix, name=""), motif.footprint.sites.listed, outcome.marked, regions)
            for motif in motifs
        ]
        tables = {"motifs": columns_of(list(map(_row, motifs)), COLUMNS.split())}
        known = list(dict.fromkeys(motif.match.matrix for motif in motifs if motif.match))
        run = run | {"letter_frequencies": outcome.marked.letter_frequencies().tolist()}
        return cls(tables, run, regions, groups, [motif.matrix for motif in motifs], known)

    @property
    def targets(self) -> dict[str, list[str]]:
        """For each motif, the genes with a conserved site, as in targets.gmt."""
        return {group.motif: self.regions.genes_with(group.sites) for group in self.site_groups}

    def as_library(self) -> list[Matrix]:
        return self.found

    @property
    def is_significant(self) -> bool:
        return bool(self.found)

    @property
    def verdict(self) -> str:
        if not self.found:
            return "No motif is conserved more often than its surroundings and its composition predict."
        rows = rows_of(self.tables["motifs"])
        best = rows[0]
        how_many = "One motif is" if len(rows) == 1 else f"{len(rows)} motifs are"
        alike = f", which resembles {named(best.get('family'), best['best_match'])}," if best["best_match"] else ","
        return (
            f"{how_many} conserved beyond chance. The best, "
            f"{best['consensus'].strip('N')}{alike} is conserved at {best['conserved_share']:.0%} of its "
            f"matches, where {best['expected_share']:.0%} were expected."
        )

    def headline(self) -> dict[str, Any]:
        return {"regions": len(self.regions), "motifs": len(self.found)}

    def write(self, folder: Path) -> None:
        super().write(folder)
        write_gmt(folder / "targets.gmt", self.targets, {matrix.id: matrix.name for matrix in self.found})

    def overview(self) -> Drawing:
        entries = []
        for motif, row in zip(self.found[:IN_OVERVIEW], rows_of(self.tables["motifs"]), strict=False):
            alike = f", like {named(row.get('family'), row['best_match'])}" if row["best_match"] else ""
            shares = f"{row['conserved_share']:.0%} conserved, {row['expected_share']:.0%} expected"
            lines = motif.id.partition("_")[0] + alike, f"{row['n_sites']:,} sites; {shares}"
            entries.append((motif, "\n".join([*lines, _preferences(row, self.regions)])))
        return motif_figures.logo_list(entries)

    def page(self) -> Page:
        run = self.run
        sections = [self.section()] if self.found else []
        sections += [_input_section(run), methods_section(run, [self.methods()])]
        title = f"cismo: conserved motifs of {Path(run['parameters']['store']).name}"
        return Page(title, [(self.verdict, self.is_significant)], sections)

    def section(self) -> Section:
        section, rows = Section("Motifs"), rows_of(self.tables["motifs"])
        shown = {
            "motif": [
                Logo(motif, [motif.id, _preferences(row, self.regions)])
                for motif, row in zip(self.found, rows, strict=True)
            ],
            "family": [Noted(row.get("family", ""), row["best_match"]) for row in rows],
        }
        section.table({**self.tables["motifs"], **shown}, HEADINGS)
        section.text(
            "Each motif matches many places in the promoters. Its sites are the matches that the other species have "
            "kept. The expected share is that of other words of like composition in equally conserved surroundings. A "
            "resemblance suggests a family of factors, and does not prove which one binds. A q-value is the share of "
            "chance findings to expect among the motifs down to this one. targets.gmt lists each motif's genes, and "
            "motifs.meme serves as the --library of cismo enrich and cismo modules.",
            "note",
        )
        caption = "Letter height is information, up to 2 bits."
        section.figure("overview", self.overview(), caption, folded_as="The best motifs as a figure")
        section.text("Positions", "heading")
        caption = "Where the best motifs' sites lie. Dotted: the sites of all motifs, scaled to the same number."
        figure = motif_figures.positions(list(self.site_groups), self.regions, against_all=True)
        section.figure("positions", figure, caption)
        return section

    def methods(self) -> str:
        run = self.run
        return (
            f"Words of 6 to 8 bases and spaced pairs of triplets were counted in {run['regions']:,} regions aligned "
            f"with {len(run['species'])} other species. Each was tested for being conserved more often than a logistic "
            "model of its composition and of the conservation of its surroundings predicts. The best word was refined "
            "into a matrix and its sites were set aside, until no word was significant at a false discovery rate of "
            f"5%. Motifs were then compared with {library_name(run)}."
        )


def _row(motif: "ConservedMotif") -> dict[str, Any]:
    footprint, sites, match = motif.footprint, motif.footprint.sites, motif.match
    return {
        "motif": motif.matrix.id,
        "consensus": motif.matrix.consensus,
        "score": footprint.score,
        "q_value": motif.q_value,
        "n_sites": len(sites.listed),
        "n_genes": len(np.unique(sites.listed.sequence)),
        "conserved_share": sites.conserved_share,
        "expected_share": sites.expected_share,
        "best_match": match.matrix.label if match else "",
        "match": match.matrix.id if match else "",
        "match_similarity": match.similarity if match else math.nan,
        "match_q_value": match.q_value if match else math.nan,
        "position": sites.position,
        "position_p_value": sites.position_p_value,
        "forward_share": sites.forward_share,
        "strand_p_value": sites.strand_p_value,
        "family": match.matrix.family if match else "",
        "seed": str(footprint.seed),
        "variants": ",".join(map(str, footprint.variants)),
    }


def _preferences(row: dict[str, Any], regions: ResultRegions) -> str:
    preferences = []
    if row["position_p_value"] < PREFERENCE:
        preferences.append(f"typically {place(row['position'], regions.anchors.kind)}")
    if row["strand_p_value"] < PREFERENCE:
        preferences.append(f"{row['forward_share']:.0%} on the gene's strand")
    return "; ".join(preferences)


def _input_section(run: dict[str, Any]) -> Section:
    section, least = Section("Input"), run["least_conservation"]
    section.text(
        f"{run['regions']:,} regions with {run['bases']:,} bases. Without repeats, and with shared DNA taken once, "
        f"{run['counted_bases']:,} bases were counted."
    )
    rule = "every species has it" if least == 1 else f"the species that have it hold {least:.0%} of the weight"
    share = run["conserved_bases"] / max(run["counted_bases"], 1)
    section.text(f"A base is conserved if {rule}, which is true of {share:.0%}.")
    section.folded(f"{len(run['species'])} aligned species", run["species"])
    return section
