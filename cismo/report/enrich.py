"""What the report says of known matrices."""

from typing import Any

from cismo.engine.matrix import Matrix
from cismo.io.tsv import columns_of, rows_of
from cismo.report import motif_figures
from cismo.report.drawing import Figure
from cismo.report.inputs import add_site_map
from cismo.report.methods import CENTRE_TEST, library_name
from cismo.report.page import Logo, Section, matrix_link
from cismo.results.base import SIGNIFICANT
from cismo.results.enrich import EnrichmentTables, Row
from cismo.results.wording import chance

IN_OVERVIEW, FEWEST_LISTED, RELATIVES_NAMED, MAPPED = 8, 5, 3, 3


def overview(result: EnrichmentTables) -> Figure:
    shown = _leaders(result, 1)[:IN_OVERVIEW]
    if result.run["is_ranking"]:
        shown = _leaders(result, 1)[: IN_OVERVIEW // 2] + _leaders(result, -1)[: IN_OVERVIEW // 2]
    entries = []
    for matrix, row in shown or _leaders(result, -1)[:IN_OVERVIEW]:
        shares = f"a site in {row['share']:.0%} of the regions, against {row['control_share']:.0%}"
        entries.append((matrix, f"{matrix.label}, z = {row['z']:.1f}, {chance('q', row['q_value'])}\n{shares}"))
    return motif_figures.logo_list(entries)


def section(result: EnrichmentTables) -> Section:
    section, is_ranking = Section("Known matrices"), result.run["is_ranking"]
    section.figure("enriched-logos", overview(result), "The best matrix of each of the leading families.")
    for sign, title in (
        (1, "With high values" if is_ranking else "Enriched"),
        (-1, "With low values" if is_ranking else "Depleted"),
    ):
        if leaders := _leaders(result, sign):
            section.text(
                title if result.findings(sign) else f"{title}: the closest, none of them significant", "heading"
            )
            _add_table(section, result, leaders)
    section.text(
        "Related factors bind alike, so any member of a family may be the one at work. A family that echoes another "
        "is not significant by itself once that one's sites are taken out. Fold compares binding odds with those of "
        "other regions of the same length and composition. "
        f"enrichment.tsv lists all {len(result.tables['enrichment']['motif']):,} matrices.",
        "note",
    )
    strongest = {row["motif"] for sign in (1, -1) for row in result.findings(sign)[:MAPPED]}
    if groups := [group for group in result.site_groups if group.motif in strongest]:
        what = "the strongest findings, each at its own end of the ranking" if is_ranking else "the strongest findings"
        add_site_map(section, "enriched", result.regions, groups, what)
    return section


def _leaders(result: EnrichmentTables, sign: int) -> list[tuple[Matrix, Row]]:
    """The best of each significant family in that direction, echoes last; or else the closest enriched ones."""
    matrices = {matrix.id: matrix for matrix in result.best}
    rows = [row for row in rows_of(result.tables["enrichment"]) if row["motif"] in matrices]
    rows = [row for row in rows if (row["z"] < 0) == (sign < 0)]
    significant = sorted((row for row in rows if row["q_value"] <= SIGNIFICANT), key=lambda row: bool(row["echo_of"]))
    if sign > 0 and not significant:
        significant = rows[:FEWEST_LISTED]
    return [(matrices[row["motif"]], row) for row in significant]


def _add_table(section: Section, result: EnrichmentTables, leaders: list[tuple[Matrix, Row]]) -> None:
    significant = [row for row in rows_of(result.tables["enrichment"]) if row["q_value"] <= SIGNIFICANT]
    rows = [
        row
        | {"logo": Logo(matrix), "motif": matrix_link(matrix.id), "remarks": _remarks(row, significant)}
        | {share: f"{row[share]:.0%}" for share in ("share", "control_share")}
        for matrix, row in leaders
    ]
    headings = {"logo": "Logo", "name": "Factor", "motif": "Matrix", "z": "z", "q_value": "q", "fold": "Fold"}
    headings |= {"share": "With a site", "control_share": "Of others"}
    if "centre_p_value" in rows[0]:
        headings["centre_p_value"] = "Central p"
    section.table(columns_of(rows, [*headings, "remarks"]), headings | {"remarks": "Family"})


def _remarks(leader: Row, significant: list[Row]) -> str:
    remarks = [f"Echoes {leader['echo_of']}."] if leader["echo_of"] else []
    family = [row for row in significant if row["family"] == leader["family"] and row["z"] * leader["z"] > 0]
    if names := [
        name for name in dict.fromkeys(row["name"] or row["motif"] for row in family) if name != leader["family"]
    ]:
        more = f" and {len(names) - RELATIVES_NAMED} more" if len(names) > RELATIVES_NAMED else ""
        remarks.append(f"Also {', '.join(names[:RELATIVES_NAMED])}{more}.")
    return " ".join(remarks)


def methods(run: dict[str, Any]) -> str:
    n_regions, n_controls = run["set"]["regions"], run["control"]["regions"]
    weights = [
        *([f"its conservation in {len(run['species'])} other species"] if run["conservation_weighted"] else []),
        *(["its distance from the gene's start"] if run["position_weighted"] else []),
    ]
    text = f"For each matrix of {library_name(run)}, binding odds were summed over every window of each region"
    if weights:
        text += f", each window weighted by {' and by '.join(weights)}"
    if run["is_ranking"]:
        text += (
            f". Their logarithms in {n_regions:,} regions were related to the normal scores of their ranks, against "
        )
    else:
        text += f". Their logarithms in {n_regions:,} regions were compared with those in {n_controls:,} controls: "
    central = f" {CENTRE_TEST}" if run["centring_tested"] else ""
    return (
        f"{text}{run['control']['description']}. Two-sided p-values come from a saddlepoint approximation, and were "
        f"corrected for the number of matrices by Benjamini and Hochberg's method.{central}"
    )
