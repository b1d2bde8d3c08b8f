"""What the report says of new motifs."""

from typing import Any

import numpy as np

from cismo.engine.conservation import MAX_IDENTITY
from cismo.engine.placement.sites import Core
from cismo.io.sites import Regions, SiteGroup
from cismo.io.tsv import rows_of
from cismo.report import motif_figures, spacing
from cismo.report.drawing import Figure
from cismo.report.inputs import add_site_map
from cismo.report.methods import CENTRE_TEST, library_name
from cismo.report.page import Section
from cismo.results.motifs import MotifTables
from cismo.results.spacing import significant_leaders, spacing_verdict
from cismo.results.wording import chance, place

DETAILED = 8
CLUSTERED = 0.01  # the p-value below which the page says where sites gather


def overview(result: MotifTables) -> Figure:
    entries = []
    for motif, p_value in zip(result.found[:DETAILED], result.tables["motifs"]["p_value"], strict=False):
        title = f"{motif.id}, {chance('p', p_value)}" if result.was_tested else motif.id
        entries.append((motif, f"{title}\n{'; '.join(known.label for known, _ in result.resembled_by(motif)[:2])}"))
    return motif_figures.logo_list(entries)


def section(result: MotifTables) -> Section:
    section = Section("Motifs")
    if not result.found:
        section.text("No word was common enough to make a motif. More or longer regions, or milder limits, may help.")
        return section
    headings = {"motif": "Motif", "score": "Score"} | ({"p_value": "p-value"} if result.was_tested else {})
    if "ends" in result.run:
        headings |= {"end": "End", "z": "z"}
    headings |= {"n_genes": "Regions", "n_sites": "Sites", "best_match": "Resembles", "match_q_value": "Match q-value"}
    if "centre_p_value" in result.tables["motifs"]:
        headings["centre_p_value"] = "Centre p-value"
    section.table(result.tables["motifs"], headings)
    if result.was_tested:
        null = "this ranking, shuffled" if "ends" in result.run else "a random set like this one"
        section.text(f"A p-value is the chance that the same search finds so good a motif in {null}.", "note")
    groups = {group.motif: group for group in result.site_groups}
    for number, motif in enumerate(result.found[:DETAILED]):
        _add_motif(section, result, number, groups.get(motif.id))
    if "spacing" in result.tables:
        section.text("Spacing of the significant motifs", "heading")
        if significant_leaders(result.tables["spacing"]):
            spacing.add_spacings(section, result.tables, [Core.of(motif).matrix for motif in result.significant])
        else:
            section.text(spacing_verdict(result.tables["spacing"]))
    mapped = result.significant or result.found[: 1 if result.was_tested else 3]
    what = "the significant motifs" if result.significant else "the best candidates"
    add_site_map(section, "motif", result.regions, [groups[motif.id] for motif in mapped if motif.id in groups], what)
    return section


def _add_motif(section: Section, result: MotifTables, number: int, group: SiteGroup | None) -> None:
    motif, row = result.found[number], rows_of(result.tables["motifs"])[number]
    is_doubtful = result.was_tested and motif not in result.significant
    section.text(f"{motif.id} (not significant)" if is_doubtful else motif.id, "heading")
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


def _facts(result: MotifTables, row: dict[str, Any]) -> list[str]:
    facts = [f"{row['n_sites']:,} sites in {row['n_genes']:,} of {result.regions_searched(row)}."]
    if "end" in row:
        facts.append(f"Over the whole ranking, it goes with {row['end']} values (z = {row['z']:.1f}).")
    facts += _placement(result.regions, row)
    if result.regions.conservation is not None and row["n_sites"]:
        overall = result.regions.conservation.mean() / MAX_IDENTITY
        favoured = "" if row["mask"] in ("none", "repeats") else ", though the search favours conserved sites"
        facts.append(f"Their conservation is {row['conservation']:.2f}, against {overall:.2f} overall{favoured}.")
    return facts


def _placement(regions: Regions, row: dict[str, Any]) -> list[str]:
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


def methods(run: dict[str, Any]) -> str:
    mask = "auto" if run.get("conservation_weighted") else run["mask"]
    text = f"Motifs were sought in {run['set']['regions']:,} regions (mask: {mask})"
    named = f"Motifs were compared with {library_name(run)}."
    if run["centres_tested"]:
        named += f" {CENTRE_TEST}"
    if run["spacings_tested"]:
        named += f" Pairs of significant motifs were tested for preferred spacings. {spacing.TEST}"
    if run["parameters"]["paper"]:
        return f"{text} by exhaustive enumeration of oligomers, as described by Mao & Zheng (2006). {named}"
    text += (
        ". Words and spaced dyads in excess were refined into matrices by expectation maximisation against a Markov "
        "background"
    )
    if run["conservation_weighted"]:
        text += f", with sites weighted by their conservation in {len(run['species'])} other species"
    if "ends" in run:
        text += (
            ", at both ends of the ranking. They were scored by the correlation of their sites with the normal scores "
            "of all ranks, beyond length, GC and CpG content"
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
