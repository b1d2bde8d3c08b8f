"""Cross-validation of the whole module search, which stays honest when the library holds motifs that cismo found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cismo.engine import relatives
from cismo.engine.composition.features import LENGTH_UNIT, count_bases, design_of, features
from cismo.engine.dna import Array, Sequences
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix
from cismo.engine.modules import trust
from cismo.engine.provenance import Discovery
from cismo.engine.randomness import stream
from cismo.errors import CismoError, examples
from cismo.io.promoters import Promoters
from cismo.methods.controls import Comparison
from cismo.methods.job import Job
from cismo.methods.motifs.search import find_again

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
    predictions: Array | None = None  # like `scores`, in the units of the values, for a default model of those
    r: float | None = None  # of those with the values
    baseline_r: float | None = None

    def with_predictions(self, by_fold: Sequence[Array], values: Array, composition: "Composition") -> Self:
        rows = np.flatnonzero(self.folds >= 0)
        baselines = [trust.trend(composition.smooth, values, self.folds != number) for number in range(len(by_fold))]
        predictions, baseline = (np.array(own)[self.folds, np.arange(len(values))] for own in (by_fold, baselines))
        r, baseline_r = (trust.correlation(own[rows], values[rows]) for own in (predictions, baseline))
        return replace(
            self, predictions=np.where(self.folds >= 0, predictions, np.nan), r=r, baseline_r=max(baseline_r, 0.0)
        )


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
    """All that any matrix would tell of a promoter: the length, GC and CpG content of its DNA outside the mask and
    simple repeats, the share of it that this is, and its mean conservation where sites are weighted by that."""

    smooth: Array  # (promoters, terms): functions of those
    covariates: Array  # (promoters, 6): they themselves, and the whole length

    @classmethod
    def of(cls, sequences: Sequences, conservation: Array | None) -> Self:
        counts = count_bases(relatives.without_simple_repeats(sequences))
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
    scores: list[Array],
    single_scores: list[Array],
    folds: Folds,
    sets: tuple[Promoters, Promoters],
    untestable: Array,
    is_compared: Array,
    values: Array | None,
    is_paper: bool,
    composition: Composition,
) -> Validation:
    """The AUCs count the promoters that `is_compared` marks. The baseline and the p-value go by any `values`."""
    promoters, control = sets
    fold = np.where(untestable, -1, folds.fold)
    in_set = np.arange(len(fold)) < len(promoters)
    followed = in_set.astype(float) if values is None else values
    baselines = [trust.trend(composition.smooth, followed, fold != number) for number in range(len(scores))]
    combined = trust.with_model(composition.smooth, followed, fold, baselines, scores)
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


@dataclass(frozen=True)
class Exposure:
    """What the searches that made a library have seen of a set."""

    seen: Array  # by promoter of the set, then of the control; those that a kept matrix was found in
    kept: list[Matrix]  # the matrices that every fold may use
    repeated: dict[Discovery, int]  # the searches that each fold runs again, and how many motifs it takes of each
    obstacle: str  # why no honest figure can be given; empty if one can

    @property
    def is_clean(self) -> bool:
        return not (self.seen.any() or self.repeated or self.obstacle)


def find_exposure(
    matrices: Sequence[Matrix], promoters: Promoters, control: Promoters, may_negate: bool, low_end: Array | None
) -> Exposure:
    """`low_end` is given where a model follows the values of all genes, up or down. It marks those of the control
    that the set is checked against."""
    seen, repeated, obstacle = np.zeros(len(promoters), bool), dict[Discovery, int](), ""
    seen_in_control = np.zeros(len(control), bool)
    ranks: dict[Discovery, int] = {}
    for origin in (matrix.origin for matrix in matrices if matrix.origin):
        if origin.discovery:
            ranks[origin.discovery] = max(origin.rank, ranks.get(origin.discovery, 0))
    for discovery, n_motifs in ranks.items():
        own = promoters.seen_by(discovery)
        if own.mean() > 0.5:
            repeated[discovery] = n_motifs
            try:
                Mask.parse(discovery.options.mask, len(promoters.source.species))
            except CismoError:
                obstacle = f"its motifs were found here under {discovery.options.mask}, which this input lacks"
        else:
            seen |= own
            if low_end is not None:
                seen_in_control |= control.seen_by(discovery)
        if may_negate and control.shuffle_seed is None and control.seen_by(discovery).mean() > 0.5:
            obstacle = "its motifs were found in the control"
    if seen.mean() > 0.75:
        obstacle = "its motifs were found in several parts of this set"
    if low_end is not None and seen_in_control[low_end].mean() > 0.75:
        obstacle = "its motifs were found in the genes with the lowest values"
    if lost := [matrix.id for matrix in matrices if matrix.origin and not matrix.origin.discovery]:
        obstacle = (
            f"the library does not say in which genes {examples(lost, 3)} was found; "
            "give the motifs.meme that `cismo motifs` writes"
        )
    kept = [matrix for matrix in matrices if not matrix.origin or matrix.origin.discovery not in repeated]
    return Exposure(np.concatenate([seen, seen_in_control]), kept, repeated, obstacle)


def motifs_of_fold(
    job: Job, exposure: Exposure, comparison: Comparison, control: Promoters, held_out: Array
) -> list[Matrix]:
    """The new motifs of a search that sees neither the set's nor the control's `held_out` promoters."""
    promoters, universe = comparison.promoters, comparison.universe
    training = replace(promoters, rows=promoters.rows[~held_out[: len(promoters)]])
    if universe is not None:
        universe = replace(universe, rows=np.setdiff1d(universe.rows, control.rows[held_out[len(promoters) :]]))
    blind = replace(comparison, promoters=training, universe=universe)
    found = [matrix for discovery, n in exposure.repeated.items() for matrix in find_again(job, blind, discovery, n)]
    return [replace(matrix, id=f"new{number}") for number, matrix in enumerate(found)]
