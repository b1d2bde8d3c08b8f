"""What the report says of a model of modules."""

import re
from typing import Any

import numpy as np

from cismo.report import module_figures
from cismo.report.drawing import Figure
from cismo.report.inputs import add_site_map
from cismo.report.methods import library_name
from cismo.report.page import Section
from cismo.results.modules import ModuleTables
from cismo.results.wording import chance

TWINS_NAMED = 6


def overview(result: ModuleTables) -> Figure:
    return module_figures.diagram(result.model.modules, {matrix.id: matrix for matrix in result.saved.library})


def section(result: ModuleTables) -> Section:
    section = Section("Modules")
    for number, module in enumerate(result.model.modules, 1):
        section.text(f"Module K{number}, {module.whereabouts}", "heading")
        figure = module_figures.diagram([module], {matrix.id: matrix for matrix in result.saved.library})
        caption = "Each matrix with its cut-off."
        if module.placement:
            caption = "Each matrix with its weight. Sites count in full from the log odds shown, and weaker ones less."
        if any(single.impact < 0 for single in module.singles) or any(pair.impact < 0 for pair in module.pairs):
            caption += " A negative weight marks the control, or the genes that go down."
        if module.pairs:
            caption += " Distances run between centres; arrows show the orientations allowed."
        section.figure(f"module-{number}", figure, caption)
    section.text(str(result.model), "code")
    section.text("How far to trust it", "heading")
    _add_scores(section, result)
    _add_search(section, result)
    families = {**result.tables["matrices"], "family": list(map(_first_names, result.tables["matrices"]["family"]))}
    headings = {"name": "Factor", "motif": "Matrix", "in_model": "In the model", "recurrence": "Share of runs"}
    section.table(families, headings | {"family": "Near-identical matrices"})
    add_site_map(
        section, "module", result.regions, list(result.site_groups), "the model that count most towards each score"
    )
    return section


def _add_scores(section: Section, result: ModuleTables) -> None:
    is_compared = np.array(result.tables["scores"]["set"]) != "middle"
    scores = {name: np.array(column)[is_compared] for name, column in result.tables["scores"].items()}
    caption, held_out = "The histograms show the promoters that the model was fitted to, which flatters it.", None
    if result.heldout_auc is not None:
        held_out = scores["heldout_score"], scores["fold"] - 1, result.heldout_auc
        caption += " The curve shows the model by itself, on promoters that the search had not seen."
    figure = module_figures.separation(scores["score"], scores["set"] == "A", result.saved.threshold, held_out)
    section.figure("module-scores", figure, caption)
    if result.baseline_auc is not None and result.added_auc is not None:
        caption = "On promoters that the search had not seen. The verdict goes by the difference between the bars."
        section.figure("module-gain", module_figures.gain(result.baseline_auc, result.added_auc), caption)


def _add_search(section: Section, result: ModuleTables) -> None:
    generations, permuted = result.tables["generations"], result.tables.get("permutations", {}).get("fitness", [])
    caption = f"The final model has fitness {result.fitness:.3f}."
    if permuted:
        p_value = chance("p", result.figures.permutation_p_value or 1, floor=1 / (1 + len(permuted)))
        caption += f" Against searches with shuffled labels, {p_value}."
    history = np.column_stack([generations["best_fitness"], generations["mean_fitness"]])
    section.figure("module-search", module_figures.search(history, result.fitness, permuted), caption)


def _first_names(labels: str) -> str:
    names = re.sub(r" \([^()]*\)(?=; |$)", "", labels).split("; ")
    return "; ".join(names if len(names) <= TWINS_NAMED else [*names[:TWINS_NAMED], "..."])


def methods(run: dict[str, Any]) -> str:
    given = run["parameters"]
    text = (
        f"Composite modules of matrices from {library_name(run)} were evolved by the genetic algorithm of Kel et al. "
        f"(2006) to tell {run['set']['regions']:,} regions from {run['control']['regions']:,} controls "
        f"({run['control']['description']}), with {given['population']} models, up to {given['generations']} "
        f"generations and {given['restarts']} restarts."
    )
    if given.get("paper", True):
        text += " The model and its five-part fitness were the paper's."
    else:
        text += (
            " A module was a ridge regression on the summed odds of each matrix's sites, weighted by position, and its "
            "fitness a penalised likelihood."
        )
    if run.get("conservation_weighted"):
        text += " Sites were also weighted by their conservation."
    if run["folds"]:
        text += f" Accuracy was estimated by {run['folds']}-fold cross-validation of the whole search"
        text += ", against a baseline of length and composition alone."
    if run["motifs_found_in_folds"]:
        text += " The new motifs were found afresh in each fold, without its held-out promoters."
    if run["permutations"]:
        text += f" The search was repeated with {run['permutations']} permutations of the labels."
    return text
