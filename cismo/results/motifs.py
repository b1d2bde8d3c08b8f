"""The tables, the verdict and the report of `motifs`."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cismo.engine.compare import gives_name
from cismo.engine.conservation import MAX_IDENTITY
from cismo.engine.matrix import Matrix
from cismo.engine.motifs.locating import position_preference
from cismo.engine.scan.sites import Core
from cismo.engine.statistics import SIGNIFICANT
from cismo.io.sites import ResultRegions, SiteGroup
from cismo.io.tsv import Table, columns_of, named_columns, rows_of
from cismo.methods.centring import Centring
from cismo.methods.motifs.plans import Motif, MotifSearch
from cismo.methods.spacing import Spaced
from cismo.report import motif_figures
from cismo.report.drawing import Drawing
from cismo.report.page import Logo, Noted, Section
from cismo.report.wording import CENTRE_TEST, chance, library_name, named, place
from cismo.results.base import IN_OVERVIEW, Finding, frame_of, regions_of, site_group
from cismo.results.spacing import (
    SPACING_TEST,
    SpacingResult,
    add_spacings,
    significant_leaders,
    spacing_tables,
    spacing_verdict,
)

MOTIF_COLUMNS = "motif consensus score p_value mask n_genes n_sites best_match"
MOTIF_COLUMNS += " match_q_value position position_p_value conservation genes family"
OLIGOMER_COLUMNS = "width mismatches rank oligomer score n_sequences reported"
MATCH_COLUMNS = "motif match name similarity p_value q_value family"
HEADINGS = {
    "motif": "Motif",
    "family": "Resembles",
    "p_value": "p-value",
    "score": "Score",
    "end": "End",
    "z": "z",
    "n_genes": "Regions",
    "n_sites": "Sites",
    "centre_p_value": "Centre p-value",
    "match_q_value": "Match q-value",
}
CLUSTERED = 0.01  # the p-value below which the page says where sites gather


@dataclass(repr=False)
class MotifResult(Finding):
    """What `motifs` returns. It serves as a `library` too."""

    TABLES = ("motifs", "oligomers", "matches", "null", *SpacingResult.TABLES)
    MATRIX_FILES = (("found", "motifs.meme"), ("known", "matches.meme"))

    found: list[Matrix]  # best first, as the rows of the table of motifs
    known: list[Matrix]  # those that the table of matches names

    motifs = frame_of("motifs", "A row for each motif, best first, as in motifs.tsv.")
    oligomers = frame_of("oligomers", "The best words of each width.")
    matches = frame_of("matches", "The known matrices closest to each motif.")
    spacing = frame_of(
        "spacing", "The spacings of the significant motifs, as in spacing.tsv; empty if no motif is significant."
    )

    @classmethod
    def of(cls, search: MotifSearch, centring: Centring, spaced: Spaced | None, run: dict[str, Any]) -> Self:
        """`spaced` are the significant motifs, if there are any."""
        regions = replace(regions_of(search.promoters), summit=centring.summits)
        groups = [site_group(motif.matrix, motif.sites, search.sequences, regions) for motif in search.motifs]
        rows = [_motif_row(motif, group, search, regions) for motif, group in zip(search.motifs, groups, strict=True)]
        tables = {
            "motifs": {**columns_of(rows, MOTIF_COLUMNS.split()), **centring.column()},
            "oligomers": _oligomer_table(search),
            "matches": _match_table(search.motifs),
        }
        if "ends" in search.facts:
            tables["motifs"] = {
                **tables["motifs"],
                "end": [motif.end for motif in search.motifs],
                "z": [motif.z for motif in search.motifs],
            }
        if len(search.null):
            tables["null"] = {"score": search.null}
        if spaced is not None:
            tables |= spacing_tables(spaced)
        known = list(dict.fromkeys(match.matrix for motif in search.motifs for match in motif.matches))
        run = run | {"letter_frequencies": search.sequences.letter_frequencies().tolist()}
        run |= {"centres_tested": centring.p_values is not None, "spacings_tested": spaced is not None}
        return cls(tables, run, regions, groups, [motif.matrix for motif in search.motifs], known)

    def as_library(self) -> list[Matrix]:
        return self.found

    @property
    def was_tested(self) -> bool:
        return self.run.get("is_tested", False)

    @property
    def significant(self) -> list[Matrix]:
        p_values = self.tables["motifs"]["p_value"]
        return [matrix for matrix, p in zip(self.found, p_values, strict=True) if p <= SIGNIFICANT]

    @property
    def is_significant(self) -> bool:
        return bool(self.significant)

    def weak_motifs(self) -> set[str]:
        return {motif.id for motif in self.found if self.was_tested and motif not in self.significant}

    def resembled_by(self, motif: Matrix) -> list[tuple[Matrix, float]]:
        """The known matrices that are close enough to name it, each with its similarity."""
        known = {matrix.id: matrix for matrix in self.known}
        return [
            (known[row["match"]], row["similarity"])
            for row in rows_of(self.tables["matches"])
            if row["motif"] == motif.id and gives_name(row["similarity"], row["q_value"]) and row["match"] in known
        ]

    def regions_searched(self, row: dict[str, Any]) -> str:
        """Where the sites of a row of the table of motifs were sought, in words."""
        if "end" in row:
            return f"the {self.run['ends'][row['end']]:,} {row['end']}est regions"
        return f"{len(self.regions):,} regions"

    @property
    def verdict(self) -> str:
        if not self.found:
            if quorum := self.run["parameters"]["quorum"]:
                return f"No motif was found in more than {quorum:.0%} of the regions (--quorum)."
            return "No motif was found."
        best, n_significant = rows_of(self.tables["motifs"])[0], len(self.significant)
        described = best["consensus"]
        if alike := self.resembled_by(self.found[0]):
            known, similarity = alike[0]
            described += f", which resembles {named(best.get('family'), known.label)}, at similarity {similarity:.2f}"
        described += f", in {best['n_genes']} of {self.regions_searched(best)}"
        if not self.was_tested:
            return f"The best motif is {described}. It was not tested against chance."
        p = chance("p", best["p_value"])
        if not n_significant:
            nulls = "shuffled rankings" if "ends" in self.run else "random sets"
            return f"No motif is significant: {nulls} give ones as good too often (best {p})."
        if n_significant == 1:
            return f"One motif is significant: {described} ({p})."
        return f"{n_significant} motifs are significant. The best is {described} ({p})."

    def headline(self) -> dict[str, Any]:
        best = rows_of(self.tables["motifs"])[0] if self.found else {}
        shown = {name: best.get(name) for name in ("consensus", "p_value", "family", "best_match", "score")}
        tested = {"significant": len(self.significant)} if self.was_tested else {"p_value": None}
        if "ends" in self.run:
            shown |= {name: best.get(name) for name in ("end", "z")}
        return {"regions": self.run["set"]["regions"], **shown, **tested}

    def overview(self) -> Drawing:
        entries = []
        for motif, row in zip(self.found[:IN_OVERVIEW], rows_of(self.tables["motifs"]), strict=False):
            title = f"{motif.id}, {chance('p', row['p_value'])}" if self.was_tested else motif.id
            alike = "; ".join(known.label for known, _ in self.resembled_by(motif)[:2])
            entries.append((motif, "\n".join(filter(None, (title, row.get("family"), alike)))))
        return motif_figures.logo_list(entries)

    def section(self) -> Section:
        section = Section("Motifs")
        if not self.found:
            section.text(
                "No word was common enough to make a motif. More or longer regions, or milder limits, may help."
            )
            return section
        rows = rows_of(self.tables["motifs"])
        table = {
            **self.tables["motifs"],
            "motif": [Logo(motif, [motif.id]) for motif in self.found],
            "family": [Noted(row.get("family", ""), row["best_match"]) for row in rows],
        }
        headings = {name: heading for name, heading in HEADINGS.items() if name in table}
        if not self.was_tested:
            del headings["p_value"]
        section.table(table, headings, n_open=len(self.significant) or None)
        if self.was_tested:
            null = "this ranking, shuffled" if "ends" in self.run else "a random set like this one"
            section.text(f"A p-value is the chance that the same search finds so good a motif in {null}.", "note")
        groups = {group.motif: group for group in self.site_groups}
        for number, motif in enumerate(self.found[:IN_OVERVIEW]):
            _add_motif(section, self, number, groups.get(motif.id))
        if "spacing" in self.tables:
            section.text("Spacing of the significant motifs", "heading")
            if significant_leaders(self.tables["spacing"]):
                add_spacings(section, self.tables, [Core.of(motif).matrix for motif in self.significant])
            else:
                section.text(spacing_verdict(self.tables["spacing"]))
        mapped = self.significant or self.found[: 1 if self.was_tested else 3]
        what = "the significant motifs" if self.significant else "the best candidates"
        with_sites = [groups[motif.id] for motif in mapped if motif.id in groups]
        self.add_site_map(section, "motif", with_sites, what, with_positions=False)
        return section

    def methods(self) -> str:
        run = self.run
        mask = "auto" if run.get("conservation_weighted") else run["mask"]
        text = f"Motifs were sought in {run['set']['regions']:,} regions (mask: {mask})"
        named = f"Motifs were compared with {library_name(run)}."
        if run["centres_tested"]:
            named += f" {CENTRE_TEST}"
        if run["spacings_tested"]:
            named += f" Pairs of significant motifs were tested for preferred spacings. {SPACING_TEST}"
        if run["parameters"]["paper"]:
            return f"{text} by exhaustive enumeration of oligomers, as described by Mao & Zheng (2006). {named}"
        text += (
            ". Words and spaced dyads in excess were refined into matrices by expectation maximisation against a "
            "Markov background"
        )
        if run["conservation_weighted"]:
            text += f", with sites weighted by their conservation in {len(run['species'])} other species"
        if "ends" in run:
            text += (
                ", at both ends of the ranking. They were scored by the correlation of their sites with the normal "
                "scores of all ranks, beyond length, GC and CpG content"
            )
        else:
            text += f", and compared with {run['control']['description']}"
        if run["null_sets"]:
            text += (
                ". P-values come from a Gumbel distribution fitted to the best scores of the same search in "
                f"{run['null_sets']} {run['null_description']}"
            )
        elif run["is_tested"]:
            text += ". All scores were far beyond any that chance gives, so no null sets were searched"
        return f"{text}. {named}"


def _motif_row(motif: Motif, group: SiteGroup, search: MotifSearch, regions: ResultRegions) -> dict[str, Any]:
    alike = [match for match in motif.matches if gives_name(match.similarity, match.q_value)]
    distinct = motif.distinct_sites or motif.sites
    position, position_p = position_preference(distinct, group.width, search.sequences, regions.anchors.bases)
    conservation = group.extra.get("conservation", np.empty(0))
    return {
        "motif": motif.matrix.id,
        "consensus": motif.consensus,
        "score": motif.score,
        "p_value": motif.p_value,
        "mask": motif.mask,
        "n_genes": len(np.unique(motif.sites.sequence)),
        "n_sites": len(motif.sites),
        "best_match": "; ".join(match.matrix.label for match in alike),
        "match_q_value": alike[0].q_value if alike else math.nan,
        "position": position,
        "position_p_value": position_p,
        "conservation": float(conservation.mean()) if len(conservation) else math.nan,
        "genes": ",".join(regions.genes_with(motif.sites)),
        "family": alike[0].matrix.family if alike else "",
    }


def _oligomer_table(search: MotifSearch) -> Table:
    seeds = {motif.seed for motif in search.motifs}
    rows = [
        (width, oligomer.mismatches, rank, oligomer.word, oligomer.score, oligomer.n_sequences, oligomer.word in seeds)
        for width, ranking in search.rankings.items()
        for rank, oligomer in enumerate(ranking, 1)
    ]
    return named_columns(OLIGOMER_COLUMNS, rows)


def _match_table(motifs: list[Motif]) -> Table:
    rows = [
        (motif.matrix.id, known.id, known.name, match.similarity, match.p_value, match.q_value, known.family)
        for motif in motifs
        for match in motif.matches
        for known in [match.matrix]
    ]
    return named_columns(MATCH_COLUMNS, rows)


def _add_motif(section: Section, result: MotifResult, number: int, group: SiteGroup | None) -> None:
    motif, row = result.found[number], rows_of(result.tables["motifs"])[number]
    is_doubtful = result.was_tested and motif not in result.significant
    title = ": ".join(filter(None, (motif.id, row.get("family"))))
    section.text(f"{title} (not significant)" if is_doubtful else title, "heading")
    section.text(" ".join(_facts(result, row)))

    caption, known = "Letter height is information, up to 2 bits.", None
    if alike := result.resembled_by(motif):
        known, similarity = alike[0]
        caption += f" Similarity to the known matrix: {similarity:.2f} ({chance('q', row['match_q_value'])})."
    section.figure(f"motif-{number + 1}-logo", motif_figures.logo_on_both_strands(motif, known), caption)
    if group is not None:
        null = np.array(result.tables["null"]["score"] if "null" in result.tables else [])
        section.figure(
            f"motif-{number + 1}-evidence",
            motif_figures.evidence(row["score"], row["p_value"], null, group, result.regions),
            "How it compares with chance, and where its sites lie." if len(null) else "Where its sites lie.",
        )
    section.folded("Its genes", row["genes"].split(","))


def _facts(result: MotifResult, row: dict[str, Any]) -> list[str]:
    facts = [f"{row['n_sites']:,} sites in {row['n_genes']:,} of {result.regions_searched(row)}."]
    if "end" in row:
        facts.append(f"Over the whole ranking, it goes with {row['end']} values (z = {row['z']:.1f}).")
    facts += _placement(result.regions, row)
    if result.regions.conservation is not None and row["n_sites"]:
        overall = result.regions.conservation.mean() / MAX_IDENTITY
        favoured = "" if row["mask"] in ("none", "repeats") else ", though the search favours conserved sites"
        facts.append(f"Their conservation is {row['conservation']:.2f}, against {overall:.2f} overall{favoured}.")
    return facts


def _placement(regions: ResultRegions, row: dict[str, Any]) -> list[str]:
    are_peaks = regions.summit is not None
    if row.get("centre_p_value", 1) < CLUSTERED:
        where = regions.anchor_name if are_peaks else "the region's centre"
        return [f"They gather at {where} ({chance('p', row['centre_p_value'])})."]
    if are_peaks:
        return [f"They do not clearly gather at {regions.anchor_name}."]
    if row["position_p_value"] < CLUSTERED:
        where = place(row["position"], regions.anchors.kind)
        return [f"They cluster, typically {where} ({chance('p', row['position_p_value'])})."]
    return []
