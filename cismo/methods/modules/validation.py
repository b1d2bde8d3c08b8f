"""Cross-validation of the whole module search."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cismo.engine import relatives
from cismo.engine.composition.features import LENGTH_UNIT, count_bases, design_of, features
from cismo.engine.dna import Array, Sequences
from cismo.engine.modules import baseline, trust
from cismo.engine.modules.search import Outcome
from cismo.engine.randomness import stream
from cismo.errors import CismoError
from cismo.io.promoters import Promoters

USUAL_AUC, USUAL_PAPER_AUC = 0.63, 0.6  # of a model that tells ordinary DNA from its shuffles
STRATUM, MOST_STRATA = 100, 32  # promoters; so the strata of all covariates cost a few percent of the evidence


@dataclass(frozen=True)
class Folds:
    """Both arrays run over the set's promoters and then the control's."""

    fold: Array  # -1 without validation
    family: Array  # promoters that share DNA have the same number

    def held_out(self) -> dict[str, Array]:
        """For each fold by name, which promoters it hides from the search."""
        return {f"fold {number}": self.fold == number for number in np.unique(self.fold[self.fold >= 0])}


@dataclass(frozen=True)
class Validation:
    folds: Array  # -1 for a promoter that a motif of the library was found in
    scores: Array  # each promoter's, under the model of the search that did not see it
    auc: float  # of the model by itself
    single_auc: float
    baseline_auc: float  # of length and composition alone
    added_auc: float  # what the model adds to that
    p_value: float


def split_into_folds(promoters: Promoters, control: Promoters, n_folds: int, seed: int) -> Folds:
    in_set = np.arange(len(promoters) + len(control)) < len(promoters)
    if not n_folds:
        return Folds(np.full(len(in_set), -1), np.arange(len(in_set)))
    sequences = Sequences.join([promoters.load(), control.load()])
    families = together = relatives.families(sequences, max(2, len(in_set) // (2 * n_folds)))
    if control.shuffle_seed is not None:  # a shuffle stays with its promoter, whose composition it has
        together = np.resize(families[: len(promoters)], len(in_set))
    n_folds = min(n_folds, *(len(np.unique(together[side])) for side in (in_set, ~in_set)))
    folds = trust.assign_folds(in_set, together, n_folds, stream(seed, "folds"))
    if any(len(np.unique(folds[side])) < 2 for side in (in_set, ~in_set)):
        raise CismoError("A set's promoters are all copies of one another, so none can be held out; use --folds 0.")
    return Folds(np.unique(folds, return_inverse=True)[1], families)


@dataclass(frozen=True)
class Composition:
    """All that any matrix would tell of a promoter: the length, GC and CpG content of its unmasked DNA, the share of it
    that is unmasked, and its mean conservation where sites are weighted by that."""

    smooth: Array  # (promoters, terms): functions of those
    covariates: Array  # (promoters, 6): they themselves, and the whole length

    @classmethod
    def of(cls, sequences: Sequences, conservation: Array | None) -> Self:
        counts = count_bases(sequences)
        unmasked = np.maximum(counts[:, 0], 1) / np.maximum(sequences.lengths, 1)
        others = np.log([unmasked, np.ones(len(counts)) if conservation is None else conservation]).round(6)
        covariates = np.column_stack([features(counts), *others / LENGTH_UNIT])
        return cls(design_of(covariates), np.column_stack([covariates, sequences.lengths]))

    def with_strata(self) -> Array:
        """The smooth terms, and one for each narrow range of each covariate. A window can make a score bend at any
        length, and a search finds whatever a smooth function has missed."""
        n_strata = min(len(self.smooth) // STRATUM, MOST_STRATA)
        terms = [self.smooth]
        for covariate in self.covariates.T:
            edges = np.quantile(covariate, np.linspace(0, 1, n_strata + 1)[1:-1], method="lower")
            stratum = np.searchsorted(edges, covariate)
            terms.append(stratum[:, None] == np.unique(stratum)[1:])
        return np.hstack(terms)


def validate(
    winners: list[Outcome | None],
    folds: Folds,
    sets: tuple[Promoters, Promoters],
    untestable: Array,
    is_compared: Array,
    values: Array | None,
    is_paper: bool,
    composition: Composition,
) -> Validation:
    """The AUCs count the promoters that `is_compared` marks. The baseline and the p-value go by any `values`.

    A fold without a winner, which found no motif, scores all alike.
    """
    promoters, control = sets
    fold = np.where(untestable, -1, folds.fold)
    in_set, flat = np.arange(len(fold)) < len(promoters), np.zeros(len(fold))
    scores = [winner.scores if winner else flat for winner in winners]
    single_scores = [winner.single_scores if winner else flat for winner in winners]
    followed = in_set.astype(float) if values is None else values
    baselines = baseline.baselines(composition.smooth, followed, fold, len(winners))
    combined = baseline.with_model(composition.smooth, followed, fold, baselines, scores)
    auc, single_auc, baseline_auc, combined_auc = (
        trust.held_out_auc(own, np.where(is_compared, fold, -1), in_set)
        for own in (scores, single_scores, baselines, combined)
    )
    baseline_auc = max(baseline_auc, 0.5)  # a model gets no credit for a baseline that does worse than chance
    usual_auc = 0.5
    if control.shuffle_seed is not None:
        usual_auc = USUAL_PAPER_AUC if is_paper else USUAL_AUC
    return Validation(
        folds=fold,
        scores=np.where(fold >= 0, np.array(scores)[fold, np.arange(len(fold))], np.nan),
        auc=auc,
        single_auc=single_auc,
        baseline_auc=baseline_auc,
        added_auc=max(combined_auc, 0.5) - baseline_auc,
        p_value=trust.held_out_p_value(
            scores, fold, in_set, folds.family, composition.with_strata(), usual_auc, values
        ),
    )
