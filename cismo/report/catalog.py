"""What the report says of a catalog of conserved motifs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cismo.engine.dna import Array
from cismo.io.sites import Regions, SiteGroup
from cismo.io.tsv import rows_of
from cismo.report import motif_figures
from cismo.report.drawing import SET, Figure, new_figure, short, styled
from cismo.report.methods import library_name, methods_section
from cismo.report.page import Page, Section
from cismo.results.catalog import ConservedMotifTables
from cismo.results.wording import place

IN_OVERVIEW, WITH_LOGO, PLACED = 8, 60, 12  # motifs
PREFERENCE = 0.001  # the p-value below which a position or a strand is mentioned
HEADINGS = {
    "motif": "Motif",
    "q_value": "q-value",
    "n_sites": "Sites",
    "n_genes": "Genes",
    "conserved_share": "Conserved",
    "expected_share": "Expected",
    "best_match": "Resembles",
    "match_similarity": "Similarity",
}


def overview(result: ConservedMotifTables) -> Figure:
    return _logos(result, IN_OVERVIEW)


def page(result: ConservedMotifTables) -> Page:
    run = result.run
    sections = [_logo_section(result), _position_section(result), _table_section(result)] if result.found else []
    sections += [_input_section(run), methods_section(run, [_methods(run)])]
    title = f"cismo: conserved motifs of {Path(run['parameters']['store']).name}"
    return Page(title, [(result.verdict, result.is_significant)], sections)


def _logo_section(result: ConservedMotifTables) -> Section:
    section, shown = Section("Motifs"), result.found[:WITH_LOGO]
    section.text(
        "Each motif matches many places in the promoters. Its sites are the matches that the other species have kept. "
        "The expected share is that of other words of like composition in equally conserved surroundings. A "
        "resemblance suggests a family of factors, and does not prove which one binds.",
        "note",
    )
    which = "All motifs" if len(shown) == len(result.found) else f"The best {len(shown)} motifs"
    caption = f"{which}. Letter height is information, up to 2 bits."
    section.figure("overview", _logos(result, WITH_LOGO), caption)
    return section


def _logos(result: ConservedMotifTables, most: int) -> Figure:
    captions = (_caption(row, result.regions) for row in rows_of(result.tables["motifs"]))
    return motif_figures.logo_list(list(zip(result.found[:most], captions, strict=False)))


def _caption(row: dict[str, Any], regions: Regions) -> str:
    rank = row["motif"].partition("_")[0]
    lines = [
        f"{rank}, like {row['best_match']}" if row["best_match"] else rank,
        f"{row['n_sites']:,} sites; {row['conserved_share']:.0%} conserved, {row['expected_share']:.0%} expected",
    ]
    preferences = []
    if row["position_p_value"] < PREFERENCE:
        preferences.append(f"typically {place(row['position'], regions.anchors.kind)}")
    if row["strand_p_value"] < PREFERENCE:
        preferences.append(f"{row['forward_share']:.0%} on the gene's strand")
    return "\n".join([*lines, "; ".join(preferences)])


def _position_section(result: ConservedMotifTables) -> Section:
    section, groups = Section("Positions"), list(result.site_groups)
    if groups:
        caption = "Where the best motifs' sites lie. Dotted: the sites of all motifs, scaled to the same number."
        section.figure("positions", _positions(groups, result.regions), caption)
    return section


@styled()
def _positions(groups: Sequence[SiteGroup], regions: Regions) -> Figure:
    anchors = regions.anchors.bases
    centres = [group.sites.start + group.width / 2 - anchors[group.sites.sequence] for group in groups]
    edges: Array = np.linspace(
        np.quantile(np.concatenate(centres), 0.01), np.quantile(regions.length - anchors, 0.99), 21
    )
    counts = np.array([np.histogram(own, edges)[0] for own in centres])
    shown, n_columns = groups[:PLACED], 4
    n_rows = -(-len(shown) // n_columns)
    figure = new_figure(8, 0.4 + 1.3 * n_rows)
    for number, group in enumerate(shown):
        axes = figure.add_subplot(n_rows, n_columns, number + 1, title=short(group.motif, 20))
        axes.stairs(counts[number], edges, fill=True, color=SET)
        axes.stairs(counts.sum(axis=0) * counts[number].sum() / counts.sum(), edges, color="#333333", linestyle=":")
        motif_figures.mark_anchor(axes, edges)
        axes.locator_params(nbins=3)
    figure.supxlabel(f"bp from {regions.anchor_name}", fontsize="medium")
    figure.supylabel("Sites", fontsize="medium")
    return figure


def _table_section(result: ConservedMotifTables) -> Section:
    section = Section("Table")
    section.table(result.tables["motifs"], HEADINGS)
    section.text(
        "A q-value is the share of chance findings to expect among the motifs down to this one. targets.gmt lists "
        "each motif's genes, and motifs.meme serves as the --library of cismo enrich and cismo modules.",
        "note",
    )
    return section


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


def _methods(run: dict[str, Any]) -> str:
    return (
        f"Words of 6 to 8 bases and spaced pairs of triplets were counted in {run['regions']:,} regions aligned with "
        f"{len(run['species'])} other species. Each was tested for being conserved more often than a logistic model "
        "of its composition and of the conservation of its surroundings predicts. The best word was refined into a "
        "matrix and its sites were set aside, until no word was significant at a false discovery rate of 5%. "
        f"Motifs were then compared with {library_name(run)}."
    )
