"""The tables, the verdict and the report of `modules`."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, cast

import msgspec
import numpy as np

from cismo.engine.matrix import Matrix
from cismo.engine.modules.affinity.fitness import PARTS
from cismo.engine.modules.fitted.model import MINOR_SHARE, FittedModel
from cismo.engine.modules.model import Model, Module, Single
from cismo.engine.modules.paper.fitness import PARTS as PAPER_PARTS
from cismo.io.model_file import SavedModel, read_model, write_model
from cismo.io.motifs import meme
from cismo.io.tsv import Table
from cismo.methods.modules.search import ModuleSearch
from cismo.report import fitted_figures, module_figures
from cismo.report.drawing import Drawing
from cismo.report.page import Section
from cismo.report.wording import chance, library_name
from cismo.results.base import SIGNIFICANT, Finding, frame_of, regions_of
from cismo.results.prediction import MODEL_SITE_COLUMNS, sites_behind

TWINS_NAMED = 6
LOSS = "A term's loss is how far the correlation with the data falls without it; minor terms are drawn small."


class Figures(msgspec.Struct):
    """What model.json says of the model's quality. Those from cross-validation are None without it."""

    fitness: float
    fitness_parts: dict[str, float]
    p_value: float | None
    heldout_auc: float | None
    best_single_matrix: str
    best_single_heldout_auc: float | None
    permutation_p_value: float | None
    baseline_auc: float | None = None  # a model of format 2 has neither
    added_auc: float | None = None
    heldout_r: float | None = None  # these two for a default model of values
    baseline_r: float | None = None


def _validated(figure: str, meaning: str) -> float | None:
    """An attribute of the result that gives one of its `Figures`."""
    return cast(Any, property(attrgetter(f"figures.{figure}"), doc=f"{meaning}; None without validation."))


@dataclass(repr=False)
class ModuleResult(Finding):
    """What `modules` returns. It serves as the `model` of `predict`."""

    TABLES = ("scores", "terms", "matrices", "generations", "permutations")
    OTHER_FILES = ("model.json", "model.txt", "fitted.meme")
    EXTRA_SITE_COLUMNS = MODEL_SITE_COLUMNS

    saved: SavedModel
    figures: Figures

    scores = frame_of("scores", "A row for each region of the set and of its control, as in scores.tsv.")
    terms = frame_of("terms", "The terms of a default model, those that matter most first, as in terms.tsv.")
    matrices = frame_of("matrices", "The matrices that the runs chose, and how often.")
    heldout_auc = _validated("heldout_auc", "Of the model by itself, on regions that the search had not seen")
    baseline_auc = _validated("baseline_auc", "The held-out AUC of length and composition alone")
    added_auc = _validated("added_auc", "What the model's matrices add to `baseline_auc`")
    heldout_r = _validated("heldout_r", "Of the predictions with the values of --expression, on unseen regions")
    baseline_r = _validated("baseline_r", "The same of length and composition alone")
    p_value = _validated("p_value", "Of what the matrices add on unseen regions")

    @classmethod
    def of(cls, search: ModuleSearch, run: dict[str, Any]) -> Self:
        regions, run = regions_of(search.scored.promoters), run | {"best_single_matrix": search.best_single.label}
        groups = sites_behind(search.scored, regions)
        return cls(_tables(search), run, regions, groups, search.scored.saved, _figures(search))

    @property
    def model(self) -> Model:
        """The best model of the search, which prints as in model.txt. If it has grown, `terms` has what it became."""
        return self.saved.model

    @property
    def fitness(self) -> float:
        """On the regions that the model was fitted to."""
        return self.figures.fitness

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and self.p_value <= SIGNIFICANT

    def weak_motifs(self) -> set[str]:
        has_failed = self.p_value is not None and not self.is_significant
        return {group.motif for group in self.site_groups if has_failed}

    @property
    def verdict(self) -> str:
        if obstacle := self.run["not_validated_because"]:
            return f"The model may fit nothing but chance, and cannot be validated: {obstacle}."
        if self.p_value is None:
            return "The model was not validated, so it may fit nothing but chance."
        gain = f"held-out AUC {self.heldout_auc:.2f}"
        if self.added_auc is not None:
            gain = (
                f"length and composition alone reach a held-out AUC of {self.baseline_auc:.2f}, "
                f"and the matrices add {self.added_auc:z.2f}"
            )
        figures = f"{gain} ({chance('p', self.p_value)})"
        sides = "the highest values from the lowest" if self.run.get("compares_ends") else "the set from its control"
        of_values = ""
        if self.heldout_r is not None:
            of_values = (
                f"Predicted and measured values have a held-out r of {self.heldout_r:z.2f}; length and composition "
                f"alone reach {self.baseline_r:.2f}."
            )
        if not self.is_significant:
            text = f"No model tells {sides} on unseen regions by its sites: {figures}. Do not trust the best one."
            return f"{text} {of_values}".strip()
        text = (
            f"The model tells {sides} on unseen regions: {figures}. By itself it reaches {self.heldout_auc:.2f}, and "
            f"the best single matrix, {self.run['best_single_matrix']}, {self.figures.best_single_heldout_auc:.2f}."
        )
        return f"{of_values} {text}".strip() + _chief_terms(self.tables.get("terms"))

    def headline(self) -> dict[str, Any]:
        names = "fitness", "heldout_auc", "baseline_auc", "added_auc", "p_value"
        figures = {
            name: getattr(self.figures, name) for name in names + ("heldout_r", "baseline_r") * bool(self.saved.curve)
        }
        return {"regions": len(self.regions), **figures, "matrices": "; ".join(m.label for m in self.saved.matrices)}

    def write(self, folder: Path) -> None:
        super().write(folder)
        write_model(folder / "model.json", self.saved, msgspec.structs.asdict(self.figures))
        legend = [f"{matrix.id} is {matrix.name}" for matrix in self.saved.matrices if matrix.name]
        lines = [str(self.model), f"Threshold = {self.saved.threshold:.4f}", "", *legend]
        if self.saved.fitted:
            lines += ["", "This model has grown into that of terms.tsv, which gives the scores and has that threshold."]
            (folder / "fitted.meme").write_text(meme.write(self.saved.matrices, None), encoding="utf-8")
        (folder / "model.txt").write_text("\n".join(lines).rstrip() + "\n", encoding="utf-8")

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        figures = msgspec.convert(json.loads((folder / "model.json").read_bytes()), Figures)
        return super()._read_fields(folder, run) | {"saved": read_model(folder / "model.json"), "figures": figures}

    def overview(self) -> Drawing:
        if self.saved.fitted:
            return fitted_figures.terms(self.saved.fitted)
        return self._diagram(self.model.modules)

    def _diagram(self, modules: list[Module]) -> Drawing:
        table, every = self.tables.get("terms", {}), [term for module in self.model.modules for term in module.terms]
        losses = dict(zip(every, table.get("loss", ()), strict=False))
        return module_figures.diagram(modules, {matrix.id: matrix for matrix in self.saved.library}, losses)

    def _add_modules(self, section: Section) -> None:
        for number, module in enumerate(self.model.modules, 1):
            section.text(f"Module K{number}, {module.whereabouts}", "heading")
            figure = self._diagram([module])
            caption = "Each matrix with its cut-off."
            if module.placement:
                caption = (
                    "Each matrix with its weight. Sites count in full from the log odds shown, and weaker ones less."
                )
            if "terms" in self.tables:
                caption += f" {LOSS}"
            if any(single.impact < 0 for single in module.singles) or any(pair.impact < 0 for pair in module.pairs):
                caption += " A negative weight marks the control, or the genes that go down."
            if module.pairs:
                caption += " Distances run between centres; arrows show the orientations allowed."
            section.figure(f"module-{number}", figure, caption)
        section.text(str(self.model), "code")

    def _add_terms(self, section: Section, fitted: FittedModel) -> None:
        section.text("The terms that matter", "heading")
        caption = (
            f"Each matrix as the library has it, and as it was fitted to the data. {LOSS} The curves show what a site "
            "weighs at each position, as drawn (solid) and reversed (dotted)."
        )
        section.figure("module-terms", self.overview(), caption)
        headings = {
            "term": "Term",
            "name": "Factor",
            "family": "Family",
            "consensus": "Consensus",
            "direction": "Direction",
        }
        headings |= {"loss": "Loss", "recurrence": "Share of fits", "where": "Where it acts"}
        section.table(self.tables["terms"], headings, folded_as=f"All {len(fitted.terms)} terms, with the minor ones")

    def section(self) -> Section:
        section = Section("Modules")
        if self.saved.fitted:
            self._add_terms(section, self.saved.fitted)
        else:
            self._add_modules(section)
        section.text("How far to trust it", "heading")
        _add_predictions(section, self)
        _add_scores(section, self)
        if self.saved.fitted:
            section.text("The module that it grew from", "heading")
            section.text(str(self.model), "code")
        _add_search(section, self)
        families = {**self.tables["matrices"], "family": list(map(_first_names, self.tables["matrices"]["family"]))}
        headings = {"name": "Factor", "motif": "Matrix", "in_model": "In the model", "recurrence": "Share of runs"}
        section.table(families, headings | {"family": "Near-identical matrices"})
        what = "the model that count most towards each score"
        if self.saved.curve:
            what += f", in the {len(self.regions):,} regions with the highest values only (cismo predict lists all)"
        self.add_site_map(section, "module", list(self.site_groups), what)
        return section

    def methods(self) -> str:
        run = self.run
        given = run["parameters"]
        n_set, n_control = run["set"]["regions"], run["control"]["regions"]
        aim = f"tell {n_set:,} regions from {n_control:,} controls ({run['control']['description']})"
        if self.saved.curve:
            aim = f"predict the values of {n_set + n_control:,} regions"
        text = (
            f"Composite modules of matrices from {library_name(run)} were evolved by the genetic algorithm of Kel et "
            f"al. (2006) to {aim}, with {given['population']} models, up to {given['generations']} "
            f"generations and {given['restarts']} restarts."
        )
        if given.get("paper", True):
            text += " The model and its five-part fitness were the paper's."
        else:
            text += (
                " A module was a shrunken regression on the summed odds of each matrix's sites, weighted by position, "
                "and its fitness a penalised likelihood."
            )
        if self.saved.fitted:
            n_fits, n_matrices = self.saved.fitted.networks.frame.widths.shape
            text += (
                f" Each restart's module was extended to {n_matrices} matrices, which were fitted by gradient descent "
                "together with their weights, their profiles of position and strand, their interactions and the "
                f"counts of three-letter words. The model is the mean of these {n_fits} fits."
            )
        if run.get("conservation_weighted"):
            text += " Sites were also weighted by their conservation."
        if run["folds"]:
            text += f" Accuracy was estimated by {run['folds']}-fold cross-validation of the whole search"
            text += ", against a baseline of length and composition alone."
        if run["motifs_found_in_folds"]:
            text += " The new motifs were found afresh in each fold, without its held-out regions."
        if run["permutations"]:
            text += f" The search was repeated with {run['permutations']} permutations of the labels."
        return text


def _figures(search: ModuleSearch) -> Figures:
    best, validation, permuted = search.best, search.validation, search.permuted_fitness
    n_as_good = sum(fitness >= best.fitness for fitness in permuted)
    return Figures(
        fitness=best.fitness,
        fitness_parts=dict(
            zip(PAPER_PARTS if search.scored.saved.model.is_paper else PARTS, best.parts.tolist(), strict=True)
        ),
        p_value=validation.p_value if validation else None,
        heldout_auc=validation.auc if validation else None,
        best_single_matrix=search.best_single.id,
        best_single_heldout_auc=validation.single_auc if validation else None,
        permutation_p_value=(1 + n_as_good) / (1 + len(permuted)) if permuted else None,
        baseline_auc=validation.baseline_auc if validation else None,
        added_auc=validation.added_auc if validation else None,
        heldout_r=validation.r if validation else None,
        baseline_r=validation.baseline_r if validation else None,
    )


def _terms(search: ModuleSearch) -> Table:
    """A grown model's come by their loss, and the others in the order of the model's notation."""
    saved, rows = search.scored.saved, []
    if fitted := saved.fitted:
        for own in fitted.terms:
            rows.append((own.matrices, own.origins, own.direction, own.recurrence, fitted.whereabouts(own)))
    else:
        families = {family.matrix.id: family for family in search.families}
        for group, module, term in ((g, m, t) for g in saved.model.groups for m in g.modules for t in m.terms):
            members = [families[name] for name in ([term.matrix] if isinstance(term, Single) else term.matrices)]
            matrices, direction = (
                tuple(member.matrix for member in members),
                -1 if (term.impact < 0) != group.negated else 1,
            )
            rows.append(
                (matrices, matrices, direction, min(member.recurrence for member in members), module.whereabouts)
            )
    now, origins, directions, recurrences, places = zip(*rows, strict=True)

    def joined(field: str, column: Sequence[Sequence[Matrix | None]] = now) -> list[str]:
        texts = ([getattr(matrix, field, "") for matrix in own] for own in column)
        return [" + ".join(text or "new" for text in own) if any(own) else "" for own in texts]

    return {
        "term": np.arange(len(rows)) + 1,
        "motif": joined("id"),
        "name": joined("name"),
        "family": joined("family"),
        "consensus": [text.strip("N") for text in joined("consensus")],
        "direction": ["up" if own > 0 else "down" for own in directions],
        "loss": search.losses,
        "recurrence": recurrences,
        "where": places,
        "origin": joined("label", origins),
    }


def _chief_terms(terms: Table | None) -> str:
    if not terms:
        return ""
    losses = np.array(terms["loss"], float)
    chief = [k for k in np.argsort(-losses, kind="stable")[:3] if losses[k] >= MINOR_SHARE * losses.max()]
    labels = (_label(terms["name"][k], terms["family"][k]) or terms["consensus"][k] for k in chief)
    named = dict.fromkeys(f"{label} ({terms['direction'][k]})" for label, k in zip(labels, chief, strict=True))
    return f" What counts most: {'; '.join(named)}."


def _label(name: str, family: str) -> str:
    """A family's name need not hint at the matrix, which the tables go by."""
    return f"{name}, of the family {family}" if family and name.upper() not in family.upper() else family or name


def _tables(search: ModuleSearch) -> dict[str, Table]:
    promoters, best, families = search.scored.promoters, search.best, search.families
    scores = {
        "region": promoters.names + search.control.names,
        "score": search.scores,
        "set": ["A"] * len(promoters) + np.where(search.is_compared[len(promoters) :], "B", "middle").tolist(),
        "call": search.scores >= search.scored.saved.threshold,
    }
    if search.validation:
        scores |= {"fold": search.validation.folds + 1, "heldout_score": search.validation.scores}
    if search.values is not None and search.predictions is not None:
        scores |= {"value": search.values, "prediction": search.predictions}
    if search.validation and search.validation.predictions is not None:
        scores["heldout_prediction"] = search.validation.predictions
    best_fitness, mean_fitness = best.history.T
    tables: dict[str, Table] = {
        "scores": scores,
        "matrices": {
            "motif": [family.matrix.id for family in families],
            "name": [family.matrix.name for family in families],
            "in_model": [family.in_model for family in families],
            "recurrence": [family.recurrence for family in families],
            "family": ["; ".join(twin.label for twin in family.twins) for family in families],
        },
        "generations": {
            "generation": np.arange(len(best_fitness)) + 1,
            "best_fitness": best_fitness,
            "mean_fitness": mean_fitness,
        },
    }
    if search.losses:
        tables["terms"] = _terms(search)
    if search.permuted_fitness:
        tables["permutations"] = {"fitness": search.permuted_fitness}
    return tables


def _add_predictions(section: Section, result: ModuleResult) -> None:
    scores, column = result.tables["scores"], "prediction" if result.heldout_r is None else "heldout_prediction"
    if column not in scores:
        return
    caption = "The model was fitted to these regions, which flatters it."
    if result.heldout_r is not None:
        caption = (
            f"Each region is predicted by a model that had not seen it: r = {result.heldout_r:z.2f}. Length and "
            f"composition alone reach {result.baseline_r:.2f}."
        )
    figure = fitted_figures.predictions(*(np.array(scores[name], float) for name in (column, "value")))
    section.figure("module-predictions", figure, caption)


def _add_scores(section: Section, result: ModuleResult) -> None:
    is_compared = np.array(result.tables["scores"]["set"]) != "middle"
    scores = {name: np.array(column)[is_compared] for name, column in result.tables["scores"].items()}
    caption, held_out = "The histograms show the regions that the model was fitted to, which flatters it.", None
    if result.run.get("compares_ends"):
        caption += " The set is those with the highest values and the control the lowest; the middle is left out."
    if result.heldout_auc is not None:
        held_out = scores["heldout_score"], scores["fold"] - 1, result.heldout_auc
        caption += " The curve shows the model by itself, on regions that the search had not seen."
    figure = module_figures.separation(scores["score"], scores["set"] == "A", result.saved.threshold, held_out)
    section.figure("module-scores", figure, caption)
    if result.baseline_auc is not None and result.added_auc is not None:
        caption = "On regions that the search had not seen. The verdict goes by the difference between the bars."
        section.figure("module-gain", module_figures.gain(result.baseline_auc, result.added_auc), caption)


def _add_search(section: Section, result: ModuleResult) -> None:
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
