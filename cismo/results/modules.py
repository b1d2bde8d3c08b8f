"""The result of `modules`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from cismo.engine.modules.affinity.fitness import PARTS
from cismo.engine.modules.model import Model
from cismo.engine.modules.paper.fitness import PARTS as PAPER_PARTS
from cismo.io.model_file import SavedModel, read_model, write_model
from cismo.io.tsv import Table
from cismo.methods.modules.search import ModuleSearch
from cismo.results.base import SIGNIFICANT, Finding
from cismo.results.predict import MODEL_SITE_COLUMNS, sites_behind
from cismo.results.sites import regions_of
from cismo.results.wording import chance

if TYPE_CHECKING:
    import pandas as pd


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


@dataclass(repr=False)
class ModuleTables(Finding):
    TABLES = ("scores", "matrices", "generations", "permutations")
    OTHER_FILES = ("model.json", "model.txt")
    EXTRA_SITE_COLUMNS = MODEL_SITE_COLUMNS

    saved: SavedModel
    figures: Figures

    @classmethod
    def of(cls, search: ModuleSearch, run: dict[str, Any]) -> Self:
        regions, run = regions_of(search.scored.promoters), run | {"best_single_matrix": search.best_single.label}
        groups = sites_behind(search.scored, regions)
        return cls(_tables(search), run, regions, groups, search.scored.saved, _figures(search))

    @property
    def scores(self) -> "pd.DataFrame":
        """A row for each promoter of the set and of its control, as in scores.tsv."""
        return self.frame("scores")

    @property
    def matrices(self) -> "pd.DataFrame":
        """The matrices that the runs chose, and how often."""
        return self.frame("matrices")

    @property
    def model(self) -> Model:
        """The best model, which prints as in model.txt."""
        return self.saved.model

    @property
    def fitness(self) -> float:
        """On the promoters that the model was fitted to."""
        return self.figures.fitness

    @property
    def heldout_auc(self) -> float | None:
        """Of the model by itself, on promoters that the search had not seen; None without validation."""
        return self.figures.heldout_auc

    @property
    def baseline_auc(self) -> float | None:
        """The held-out AUC of length and composition alone; None without validation."""
        return self.figures.baseline_auc

    @property
    def added_auc(self) -> float | None:
        """What the model's matrices add to `baseline_auc`; None without validation."""
        return self.figures.added_auc

    @property
    def p_value(self) -> float | None:
        """Of what the matrices add on unseen promoters; None without validation."""
        return self.figures.p_value

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and self.p_value <= SIGNIFICANT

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
        if not self.is_significant:
            return f"No model tells {sides} on unseen promoters by its sites: {figures}. Do not trust the best one."
        return (
            f"The model tells {sides} on unseen promoters: {figures}. By itself it reaches {self.heldout_auc:.2f}, and "
            f"the best single matrix, {self.run['best_single_matrix']}, {self.figures.best_single_heldout_auc:.2f}."
        )

    def headline(self) -> dict[str, Any]:
        names = "fitness", "heldout_auc", "baseline_auc", "added_auc", "p_value"
        figures = {name: getattr(self.figures, name) for name in names}
        return {"regions": len(self.regions), **figures, "matrices": "; ".join(m.label for m in self.saved.library)}

    def write(self, folder: Path) -> None:
        super().write(folder)
        write_model(folder / "model.json", self.saved, msgspec.structs.asdict(self.figures))
        legend = [f"{matrix.id} is {matrix.name}" for matrix in self.saved.library if matrix.name]
        lines = [str(self.model), f"Threshold = {self.saved.threshold:.4f}", "", *legend]
        (folder / "model.txt").write_text("\n".join(lines).rstrip() + "\n", encoding="utf-8")

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        figures = msgspec.convert(json.loads((folder / "model.json").read_bytes()), Figures)
        return super()._read_fields(folder, run) | {"saved": read_model(folder / "model.json"), "figures": figures}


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
    )


def _tables(search: ModuleSearch) -> dict[str, Table]:
    promoters, best, families = search.scored.promoters, search.best, search.families
    scores = {
        "region": promoters.names + search.control.names,
        "score": best.scores,
        "set": ["A"] * len(promoters) + np.where(search.is_compared[len(promoters) :], "B", "middle").tolist(),
        "call": best.scores >= best.threshold,
    }
    if search.validation:
        scores |= {"fold": search.validation.folds + 1, "heldout_score": search.validation.scores}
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
    if search.permuted_fitness:
        tables["permutations"] = {"fitness": search.permuted_fitness}
    return tables
