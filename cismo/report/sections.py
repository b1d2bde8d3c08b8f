"""What the report says of each kind of result."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cismo.engine.compare import align
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.motifs.naming import NAMEABLE
from cismo.io.output import columns_of
from cismo.report import module_figures, motif_figures
from cismo.report.drawing import Figure
from cismo.report.page import Link, Section

if TYPE_CHECKING:
    from cismo.api.batch import Batch
    from cismo.api.enrich import Enrichment
    from cismo.api.evaluate import Evaluation
    from cismo.api.module_result import ModuleResult
    from cismo.api.motif_result import MotifResult
    from cismo.api.result import ResultWithSites

DETAILED, MAPPED = 8, 6


def input_section(run: dict[str, Any], title: str = "Input") -> Section:
    section, genes = Section(title), run["genes"]
    source, n_regions = Path(run["parameters"]["input"]).name, run["set"]["regions"]
    if run["parameters"].get("genes") or run["parameters"].get("expression"):
        section.text(f"{genes['matched']:,} of {genes['names']:,} names matched in {source}.")
    section.text(f"Distinct regions analysed: {n_regions:,}, from {source}.")
    for kind, label in (("unmatched", "not found"), ("ambiguous", "left out because they fit several genes")):
        if genes[kind]:
            section.folded(f"{len(genes[kind]):,} {label}", genes[kind])
    kept = f"Masking ({run['mask']}) kept {100 - run['masking_percentage']:.0f}% of the 6-mers."
    weighed = f" Sites were weighted by their conservation in {len(run['species'])} other species."
    section.text(kept + weighed * run.get("conservation_weighted", False))
    if "control" in run:
        section.text(f"The set was compared with {run['control']['description']}.")
    rows = [
        {"": name.capitalize(), **run[name], "mean_length": round(run[name]["mean_length"])}
        | {x: 100 * run[name][x] for x in ("gc", "cpg")}
        for name in ("set", "control")
        if name in run
    ]
    headings = {"": "Regions of", "regions": "Number", "mean_length": "Mean length, bp", "gc": "GC, %", "cpg": "CpG, %"}
    section.table(columns_of(rows, headings), headings)
    return section


def _site_map(
    section: Section, name: str, result: "ResultWithSites", found: list[tuple[str, int, Sites]], what: str
) -> None:
    genes = result.promoters.source.catalog.gene[result.promoters.rows].tolist()
    figure = motif_figures.site_map(genes, result.sequences, result.conservation, found[:MAPPED])
    track = " Darker grey is better conserved." * (result.conservation is not None)
    section.text("Site map", "heading")
    section.figure(f"{name}-site-map", figure, f"Sites of {what}, the regions with most sites first.{track}")


def motif_overview(result: "MotifResult") -> Figure:
    entries = [
        (
            motif.matrix,
            motif.matrix.id
            + f", p = {motif.p_value:.2g}" * bool(len(result.null))
            + f"\n{'; '.join(motif.resembles[:2])}",
        )
        for motif in result.found[:DETAILED]
    ]
    return motif_figures.logo_list(entries)


def motif_section(result: "MotifResult") -> Section:
    section, table, tested = Section("Motifs"), result.motif_table, bool(len(result.null))
    if not result.found:
        section.text("No word was common enough to make a motif. More or longer regions, or milder limits, may help.")
        return section
    headings = {"motif": "Motif", "score": "Score"} | ({"p_value": "p-value"} if tested else {})
    section.table(
        table,
        headings
        | {"n_genes": "Regions", "n_sites": "Sites", "best_match": "Resembles", "match_q_value": "Match q-value"},
    )
    if tested:
        section.text(
            "A p-value is the chance that the same search finds so good a motif in a random set like this one.", "note"
        )
    for number, motif in enumerate(result.found[:DETAILED]):
        row = {name: column[number] for name, column in table.items()}
        doubtful = tested and motif not in result.significant
        section.text(motif.matrix.id + " (not significant)" * doubtful, "heading")
        facts = [f"{row['n_sites']:,} sites in {row['n_genes']:,} of {len(result.promoters):,} regions."]
        if row["position_p_value"] < 0.01:
            facts.append(
                f"They cluster, around {-row['position']:.0f} bp from the region's end (p = "
                f"{row['position_p_value']:.1g})."
            )
        if result.conservation is not None and row["n_sites"]:
            favoured = ", though the search favours conserved sites" * (motif.mask not in ("none", "repeats"))
            facts.append(
                f"Their conservation is {row['conservation']:.2f}, against {result.conservation.mean():.2f} "
                f"overall{favoured}."
            )
        section.text(" ".join(facts))
        match = motif.best_match
        likeness = (
            f" Similarity to the known matrix: {match.similarity:.2f} (q = {match.q_value:.2g})." if match else ""
        )
        logos = motif_figures.logo_on_both_strands(motif.matrix, match)
        section.figure(f"motif-{number + 1}-logo", logos, f"Letter height is information, up to 2 bits.{likeness}")
        figure = motif_figures.evidence(
            motif.score, motif.p_value, result.null, motif.sites, motif.matrix.width, result.sequences
        )
        section.figure(
            f"motif-{number + 1}-evidence",
            figure,
            "How it compares with chance, and where its sites lie." if tested else "Where its sites lie.",
        )
        section.folded("Its genes", row["genes"].split(","))
    mapped = result.significant or result.found[: 1 if tested else 3]
    what = "the significant motifs" if result.significant else "the best candidates"
    _site_map(section, "motif", result, [(m.matrix.id, m.matrix.width, m.sites) for m in mapped], what)
    return section


def enrichment_overview(result: "Enrichment") -> Figure:
    return motif_figures.logo_list(
        [
            (
                matrix,
                f"{matrix.label}, q = {row['q_value']:.2g}\n{row['share']:.0%} of the set, "
                f"{row['control_share']:.0%} of the control",
            )
            for matrix, row in zip(result.matrices[:DETAILED], result.rows, strict=False)
        ]
    )


def enrichment_section(result: "Enrichment") -> Section:
    section = Section("Known matrices")
    section.figure(
        "enriched-logos",
        enrichment_overview(result),
        "The best matrices. Related factors bind alike, so they come in runs.",
    )
    headings = {
        "name": "Factor",
        "motif": "Matrix",
        "consensus": "Consensus",
        "p_value": "p-value",
        "q_value": "q-value",
    }
    section.table(
        result.tables()["enrichment"], headings | {"share": "Share of the set", "control_share": "Of the control"}, 30
    )
    section.text(f"enrichment.tsv lists all {len(result.rows):,}.", "note")
    found: list[tuple[Matrix, Sites]] = []
    for matrix, sites, _ in islice(result.site_groups(), 200):  # related matrices would cover one another's sites
        if len(found) < 3 and not (found and align([matrix], [m for m, _ in found]).similarity.max() >= NAMEABLE):
            found.append((matrix, sites))
    if found:
        _site_map(
            section, "enriched", result, [(m.label, m.width, own) for m, own in found], "the best unlike matrices"
        )
    return section


def module_overview(result: "ModuleResult") -> Figure:
    return module_figures.diagram(result.model.modules, {matrix.id: matrix for matrix in result.saved.library})


def module_section(result: "ModuleResult") -> Section:
    section, checked = Section("Modules"), result.validation
    for number, module in enumerate(result.model.modules, 1):
        section.text(f"Module K{number}, within {module.window} bp", "heading")
        figure = module_figures.diagram([module], {matrix.id: matrix for matrix in result.saved.library})
        caption = (
            "Each matrix with its cut-off."
            + " Distances run between centres; arrows show the orientations allowed." * bool(module.pairs)
        )
        section.figure(f"module-{number}", figure, caption)
    section.text(str(result.model), "code")
    section.text("How far to trust it", "heading")
    held_out = (checked.scores, checked.folds, checked.auc) if checked else None
    figure = module_figures.separation(result.best.scores, result.in_set, result.saved.threshold, held_out)
    caption = "The histograms show the promoters that the model was fitted to, which flatters it."
    section.figure(
        "module-scores", figure, caption + " The curve shows promoters that the search had not seen." * bool(checked)
    )
    caption = f"The final model has fitness {result.fitness:.3f}."
    if result.permuted_fitness:
        caption += f" Against searches with shuffled labels, p = {result.permutation_p_value:.2g}."
    section.figure(
        "module-search", module_figures.search(result.best.history, result.fitness, result.permuted_fitness), caption
    )
    families = dict(result.tables()["matrices"])
    families["family"] = [
        "; ".join(t.name or t.id for t in f.twins[:6]) + "; ..." * (len(f.twins) > 6) for f in result.families
    ]
    headings = {"name": "Factor", "motif": "Matrix", "in_model": "In the model", "recurrence": "Share of restarts"}
    section.table(families, headings | {"family": "Near-identical matrices"})
    found = [(matrix.name or matrix.id, matrix.width, sites) for matrix, sites, _ in result.site_groups()]
    _site_map(section, "module", result, found, "the model that count towards each score")
    return section


def evaluation_section(result: "Evaluation", title: str, introduction: str) -> Section:
    section, tables = Section(title), result.tables()
    section.text(introduction)
    rows = [
        row | {"predictions": Path(row["predictions"]).name} for row in result.accuracy_rows if row["factor"] == "all"
    ]
    headings = {
        "predictions": "Mask",
        "known": "Known sites",
        "predicted": "Predicted",
        "Sn": "Sensitivity",
        "PPR": "Precision",
    }
    section.table(columns_of(rows, headings), headings)
    section.table(
        tables["masks"], {"mask": "Mask", "masking_percentage": "Masked, %", "sites_kept": "Share of sites kept"}
    )
    return section


def batch_section(result: "Batch") -> Section:
    section, table = Section("Tasks"), dict(result.tables()["summary"])
    has_page = [Path(result.folder, name, "report.html").exists() for name in table["task"]]
    labels = table.pop("set", table["task"]) if len(set(table.get("set", ()))) == len(has_page) else table["task"]
    table["task"] = [
        Link(label, f"{name}/report.html") if linked else label
        for name, label, linked in zip(table["task"], labels, has_page, strict=True)
    ]
    section.text(
        "Click a heading to sort. Each p-value is for its own task, not corrected for the number of tasks.", "note"
    )
    section.table(table, {name: name.replace("_", " ") for name in table})
    return section
