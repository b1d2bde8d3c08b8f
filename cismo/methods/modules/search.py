"""The search for a model of composite modules, from a set and its control to a validated model."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cismo.engine.compare import TWINS, align, twins
from cismo.engine.composition.features import count_bases, features
from cismo.engine.conservation import UNCONSERVED
from cismo.engine.dna import LETTER, Array, Sequences
from cismo.engine.matrix import Matrix
from cismo.engine.modules.affinity.score import SHOULDER
from cismo.engine.modules.affinity.strengths import gc_content
from cismo.engine.modules.curve import Curve
from cismo.engine.modules.encoding import PER_UNIT
from cismo.engine.modules.fitted.inputs import Regions
from cismo.engine.modules.logic import Target
from cismo.engine.modules.model import Model
from cismo.engine.modules.objective import EvolutionSettings, NegativeWeights, SearchGoal
from cismo.engine.modules.screening import unrelated_matrices
from cismo.engine.modules.search import EvolvedModel, Run
from cismo.engine.modules.trust import best_threshold, trend
from cismo.engine.randomness import stream
from cismo.engine.ranking import FEWEST_AT_END, Ranking
from cismo.engine.scan.cutoffs import Cutoff
from cismo.engine.scan.scanner import LEVELS
from cismo.errors import CismoError
from cismo.io.model_file import SavedModel
from cismo.io.promoters import Promoters
from cismo.io.region_table import anchors_of
from cismo.methods.controls import Comparison
from cismo.methods.input_facts import describe_input, summarise
from cismo.methods.job import Job
from cismo.methods.modules.growth import FEWEST_REGIONS, LEAST_EXPLAINED, Attempt, Data, Grown, grow, sample_of
from cismo.methods.modules.predict import ModelScores, apply_model, describe_training, losses_of_terms, score_regions
from cismo.methods.modules.regions import are_aligned_alike, base_weights, mean_weights, origins_in_search
from cismo.methods.modules.runs import IndexRecipe, OddsLibrary, Order, evolve_all
from cismo.methods.modules.validation import (
    Composition,
    Validation,
    find_exposure,
    motifs_of_fold,
    split_into_folds,
    validate,
)
from cismo.methods.scan import Profile
from cismo.options.modules import CONTROLS_PER_GENE, FEWEST_CONTROLS, ModulesOptions

log = logging.getLogger(__name__)
SMALLEST_SET, MOST_PROMOTERS, MOST_MATRICES = 4, 200_000, 5000
MOST_SEARCHED = 50_000  # regions that the genetic algorithm sees, if the model may then grow on all


@dataclass(frozen=True)
class Family:
    matrix: Matrix
    twins: list[Matrix]
    in_model: bool
    recurrence: float  # the share of runs, with those of the folds, whose model holds one of the family


@dataclass(frozen=True)
class ModuleSearch:
    scored: ModelScores  # the set, under the best model
    control: Promoters
    is_compared: Array  # by promoter of the set, then of the control; not the middle of a ranking
    values: Array | None  # likewise, as are the next two
    scores: Array
    predictions: Array | None
    losses: list[float]  # for each term of a default model, as in `FittedTerm`
    best: EvolvedModel
    best_single: Matrix
    families: list[Family]
    validation: Validation | None
    permuted_fitness: list[float]
    facts: dict[str, Any]  # for run.json


def search_sets(
    job: Job, questions: Sequence[tuple[ModulesOptions, Comparison]], matrices: list[Matrix]
) -> Iterator[ModuleSearch]:
    """The runs of all questions that share a site index advance together."""
    plans = [_Plan(job, options, comparison, matrices) for options, comparison in questions]
    if len(tasks := {plan.task for plan in plans}) == 1:  # of several sets, it would go under the first one's name
        log.info("%s", *tasks)
    with job.timed("search"):
        orders = [plan.orders() for plan in plans]
        outcomes = iter(evolve_all(job, [order for own in orders for order in own]))
    for plan, own in zip(plans, orders, strict=True):
        by_name: dict[str, list[EvolvedModel]] = {}
        for order in own:
            by_name.setdefault(str(order.run.name[0]), []).append(next(outcomes))
        yield plan.conclude({name: sorted(runs, key=lambda run: -run.fitness) for name, runs in by_name.items()})


class _Plan:
    """The searches for one set: of all its promoters, of each fold and of each permutation."""

    def __init__(self, job: Job, options: ModulesOptions, comparison: Comparison, matrices: list[Matrix]) -> None:
        self.job, self.options, self.comparison, self.matrices = job, options, comparison, matrices
        self.promoters, (self.control, self.description) = comparison.promoters, _choose_control(options, comparison)
        own_sequences, self.control_sequences = self.promoters.load_searchable(), self.control.load_searchable()
        self.sequences = Sequences.join([own_sequences, self.control_sequences])
        self.in_set = in_set = np.arange(len(self.promoters) + len(self.control)) < len(self.promoters)

        self.normal_scores, self.is_compared, low_end = None, np.ones(len(in_set), bool), None
        if comparison.ranking is not None and not options.paper:
            self.normal_scores = comparison.ranking.scores
            if options.split is None:
                self.is_compared = in_set | comparison.ranking.low
            low_end = self.is_compared[~in_set]
        self.may_grow, self.searched = _may_grow(options, comparison, self.control), np.ones(len(in_set), bool)
        if self.may_grow and len(in_set) > MOST_SEARCHED:
            for side in (np.flatnonzero(in_set), np.flatnonzero(~in_set)):
                n_kept = max(len(side) * MOST_SEARCHED // len(in_set), FEWEST_AT_END)
                self.searched[stream(options.seed, "searched").permutation(side)[n_kept:]] = False
        self.sets = self.promoters, self.control
        self.anchor = anchors_of(self.promoters.source.regions, self.promoters.rows, options.treat_as).kind
        self.values = None if comparison.ranking is None else comparison.ranking.values
        self.origins = origins_in_search(*self.sets, options.treat_as)
        self.settings = EvolutionSettings.of(options, self._negative_weights())

        may_negate = self.settings.limits.modules[1] > 1
        self.exposure = find_exposure(matrices, self.promoters, self.control, may_negate, low_end)
        self.n_permutations = options.permutations
        if self.n_permutations and not self.exposure.is_clean:
            log.warning("No labels are shuffled, since motifs that were found in these genes would beat any.")
            self.n_permutations = 0
        n_folds = 0 if self.exposure.obstacle else min(options.folds, len(self.promoters) // 2, len(self.control) // 2)
        self.folds = split_into_folds(self.promoters, self.control, n_folds, options.seed)
        self.conservation = None  # of each promoter, if sites are weighed by it
        if options.mask == "auto" and are_aligned_alike(self.promoters, self.control):
            self.conservation = np.concatenate([mean_weights(self.promoters), mean_weights(self.control)])
        self.composition = Composition.of(self.sequences, self.conservation)
        self.recipe, self.target = self._recipe(matrices), self._target(np.zeros(len(in_set), bool))
        self.recipes = {"all": self.recipe}

    @property
    def task(self) -> str:
        if self.normal_scores is not None and self.options.split is None:
            return f"Fitting the values of {len(self.in_set)} regions."
        return f"Comparing {len(self.promoters)} regions with {len(self.control)} others: {self.description}."

    def _target(self, hidden: Array) -> Target:
        """Of a ranking, the default model fits what length and composition leave, and so spends no terms on them."""
        values = self.values
        if self.normal_scores is not None:
            values = np.where(
                hidden, 0, self.normal_scores - trend(self.composition.smooth, self.normal_scores, ~hidden)
            )
        own = self.searched
        return Target.of(self.in_set[own], None if values is None else values[own]).without(hidden[own])

    def _negative_weights(self) -> NegativeWeights:
        """What DNA has less of than its shuffles says nothing of regulation, and a new motif may owe its sites in the
        control to having been found there."""
        if self.normal_scores is not None:
            return "free"
        has_new_motifs = any(matrix.origin for matrix in self.matrices)
        return "barred" if has_new_motifs or self.control.shuffle_seed is not None else "charged"

    def orders(self) -> list[Order]:
        orders = self._restarts("all", self.recipe, self.target)
        for name, hidden in self.folds.held_out().items():
            if recipe := self._recipe_of_fold(hidden):
                self.recipes[name] = recipe
                orders += self._restarts(name, recipe, self._target(hidden))
        for number in range(self.n_permutations):
            shuffle = stream(self.options.seed, "permutation", number).permutation(self.searched.sum())
            orders += self._restarts(f"permutation {number}", self.recipe, self.target.reordered(shuffle))
        return orders

    def _restarts(self, name: str, recipe: IndexRecipe, target: Target) -> list[Order]:
        search = SearchGoal(target, self.settings)
        return [Order(recipe, Run(search, self.options.seed, (name, k))) for k in range(self.options.restarts)]

    def _recipe_of_fold(self, hidden: Array) -> IndexRecipe | None:
        """Motifs that were found in the set are found again without the fold. None if that leaves too few."""
        if not self.exposure.repeated:
            return self.recipe
        own = [*motifs_of_fold(self.job, self.exposure, self.comparison, self.control, hidden), *self.exposure.kept]
        fewest = self.settings.limits.singles[0]
        n_unlike = len(unrelated_matrices(twins(own), fewest)) if own and self.options.paper else len(own)
        return self._recipe(own) if n_unlike >= max(fewest, 1) else None

    def _recipe(self, library: list[Matrix]) -> IndexRecipe:
        sides, options = np.split(self.searched, [len(self.promoters)]), self.options
        sets = tuple(replace(own, rows=own.rows[side]) for own, side in zip(self.sets, sides, strict=True))
        if options.cutoff is None:
            gc = gc_content(self.sequences)
            mean = None if self.conservation is None else round(float(self.conservation.mean()), 4)
            return IndexRecipe(sets, OddsLibrary(library, gc, mean, self.origins[self.searched]))
        levels = Cutoff.parse(options.cutoff).levels(self.job.cpu, library, lambda: self.control_sequences)
        levels = np.clip(levels // PER_UNIT * PER_UNIT, PER_UNIT, LEVELS)
        return IndexRecipe(sets, Profile(library, levels, options.core_cutoff or 0.0))

    def conclude(self, outcomes: dict[str, list[EvolvedModel]]) -> ModuleSearch:
        """`outcomes` has the restarts of each search by its name, best first."""
        held_out, exposure = self.folds.held_out(), self.exposure
        best, by_id = outcomes["all"][0], {matrix.id: matrix for matrix in self.matrices}
        with_this_library = ["all"] if exposure.repeated else ["all", *held_out]
        models = [model for name in with_this_library for model in self._models(name, outcomes[name])]
        saved, grown = self._saved(models[0], best.threshold, by_id), self._grown(outcomes)
        validation = self._validate(outcomes, grown, saved) if held_out else None
        saved, scores, losses = self._completed(saved, best, grown.get("all"))
        if validation:
            saved = replace(saved, p_value=validation.p_value, heldout_r=validation.r)
        # The rest of a ranking is no control that could be matched; the baseline allows for its composition.
        facts = describe_input(self.promoters, self.control if self.normal_scores is None else None, self.description)
        facts.setdefault("control", summarise(self.control)._asdict() | {"description": self.description})
        facts |= {
            "folds": len(held_out),
            "motifs_found_in_folds": bool(held_out and exposure.repeated),
            "conservation_weighted": self.conservation is not None,
            "permutations": self.n_permutations,
            "not_validated_because": exposure.obstacle,
            "compares_ends": self.normal_scores is not None and self.options.split is None,
        }
        return ModuleSearch(
            scored=apply_model(self.job.runner, saved, self.promoters),
            control=self.control,
            is_compared=self.is_compared,
            values=self.values,
            scores=scores,
            predictions=saved.curve(scores, self._features) if saved.curve else None,
            losses=losses,
            best=best,
            best_single=self.matrices[best.single],
            families=_recurring_families(models, by_id),
            validation=validation,
            permuted_fitness=[outcomes[f"permutation {k}"][0].fitness for k in range(self.n_permutations)],
            facts=facts,
        )

    def _models(self, name: str, runs: list[EvolvedModel]) -> list[Model]:
        return [Model.from_array(run.model, list(self.recipes[name].sites.matrices), self.anchor) for run in runs]

    @cached_property
    def _data(self) -> Data:
        sites = self.recipe.sites
        assert isinstance(sites, OddsLibrary)
        return Data(self.sets, self.anchor, self.origins, sites.mean_conservation)

    @cached_property
    def _regions(self) -> Regions:
        return Regions(self.sequences, self.origins, base_weights(self.sets, self._data.mean_conservation))

    @cached_property
    def _features(self) -> Array:
        return features(count_bases(self.sequences))

    @cached_property
    def _followed(self) -> Array:
        """What a default model should follow, with a variance of 1."""
        if self.values is None or self.normal_scores is None:
            return _standardised(self.in_set)
        return without_outliers(self.values, self.normal_scores)

    def _for_all(self, of_searched: Array, elsewhere: float = 0.5) -> Array:
        own = np.full(len(self.searched), elsewhere)
        own[self.searched] = of_searched
        return own

    def _grown(self, outcomes: dict[str, list[EvolvedModel]]) -> dict[str, Grown]:
        """By the name of the search, for those that gain by it."""
        attempts, own = [], self.searched
        for name, hidden in ({"all": np.zeros(len(own), bool)} | self.folds.held_out()).items():
            if self.may_grow and name in outcomes and (best := outcomes[name][0]).parts[0] >= LEAST_EXPLAINED:
                centred = best.scores - best.scores.mean()
                design = np.column_stack([self.composition.smooth[own], centred / np.linalg.norm(centred)])
                rival = self._for_all(trend(design, self._followed[own], ~hidden[own]), np.nan)
                library = list(self.recipes[name].sites.matrices)
                attempts.append(Attempt(name, self._models(name, outcomes[name]), library, hidden, rival))
        if not attempts:
            return {}
        with self.job.timed("fit"):
            grown = grow(self.job, self._data, self._regions, self._followed, attempts, self.options.seed)
        return {attempt.name: model for attempt, model in zip(attempts, grown, strict=True) if model}

    def _curve(self, scores: Array, is_grown: bool, rows: Array) -> Curve:
        """A model that has not grown knows nothing of composition, so its curve adds that."""
        assert self.values is not None
        return Curve.of(scores[rows], self._features[rows, : 0 if is_grown else None], self.values[rows])

    def _validate(
        self, outcomes: dict[str, list[EvolvedModel]], grown: dict[str, Grown], saved: SavedModel
    ) -> Validation:
        """A fold without a winner, which found no motif, scores all alike."""
        held_out, scores, single_scores = self.folds.held_out(), [], []
        searched = self._regions.take(np.flatnonzero(self.searched)) if grown else None
        for name in held_out:
            flat = np.zeros(self.searched.sum())
            own, single = (
                (outcomes[name][0].scores, outcomes[name][0].single_scores) if name in outcomes else (flat, flat)
            )
            if searched and name in grown:
                own = score_regions(self.job.runner, replace(saved, fitted=grown[name].model), searched)
            scores.append(self._for_all(own))
            single_scores.append(self._for_all(single))
        validation = validate(
            scores,
            single_scores,
            self.folds,
            self.sets,
            self.exposure.seen | ~self.searched,
            self.is_compared,
            self.normal_scores,
            bool(self.options.paper),
            self.composition,
        )
        if self.values is None or self.options.paper:
            return validation
        predictions = [
            self._curve(own, name in grown, self.searched & ~hidden)(own, self._features)
            for (name, hidden), own in zip(held_out.items(), scores, strict=True)
        ]
        return validation.with_predictions(predictions, self.values, self.composition)

    def _completed(
        self, saved: SavedModel, best: EvolvedModel, grown: Grown | None
    ) -> tuple[SavedModel, Array, list[float]]:
        """The model with all that was fitted after the search, its scores, and the losses of its terms."""
        if self.options.paper:
            return saved, best.scores, []
        rows, scores = sample_of(len(self.in_set), self.options.seed), best.scores
        sample = self._regions.take(rows), self._followed[rows]
        if grown:
            saved = replace(saved, fitted=grown.model.explained(grown.seeds, self.matrices, *sample))
        if grown or not self.searched.all():
            scores = score_regions(self.job.runner, saved, self._regions)
            saved = replace(saved, threshold=best_threshold(scores, self.in_set, self.options.miss_cost))
        if self.values is not None:
            saved = replace(saved, curve=self._curve(scores, bool(grown), np.arange(len(scores))))
            unmasked = np.concatenate([own.load_unmasked().codes for own in self.sets])
            if not self.promoters.mask.votes and np.array_equal(unmasked & LETTER, self.sequences.codes & LETTER):
                saved = replace(saved, mask="none")  # it has never seen a masked base, so lower case must not make one
        return (
            saved,
            scores,
            [term.loss for term in saved.fitted.terms] if saved.fitted else losses_of_terms(saved, *sample),
        )

    def _saved(self, model: Model, threshold: float, library: dict[str, Matrix]) -> SavedModel:
        mask, sites = self.promoters.mask, self.recipe.sites
        if isinstance(sites, OddsLibrary) and self.options.window is None:
            # A window must not claim DNA that the search never saw. One as long as its shoulder scores as before.
            last = int((self.sequences.lengths - self.origins).max())
            groups = (
                replace(group, modules=tuple(module.ending_by(last, SHOULDER) for module in group.modules))
                for group in model.groups
            )
            model = replace(model, groups=tuple(groups))
        return SavedModel(
            model=model,
            library=[library[name] for name in model.matrices],
            threshold=threshold,
            mask=str(mask),
            species=self.promoters.source.species if mask.votes or self.conservation is not None else [],
            core_cutoff=self.options.core_cutoff or 0.0,
            gc=sites.gc if isinstance(sites, OddsLibrary) else None,
            mean_conservation=sites.mean_conservation if isinstance(sites, OddsLibrary) else None,
            unconserved=UNCONSERVED,
            training=describe_training(self.promoters, self.control),
            p_value=None,
        )


def without_outliers(values: Array, normal_scores: Array) -> Array:
    """Standardised. Values with lighter tails than a normal curve have none, and normal scores would stretch them."""
    own = _standardised(values)
    return own if np.mean((own * own) ** 2) < 3 else _standardised(normal_scores)


def _standardised(values: Array) -> Array:
    return ((values - values.mean()) / values.std()).round(6)


def _choose_control(options: ModulesOptions, comparison: Comparison) -> tuple[Promoters, str]:
    """The control, and a description of it."""
    promoters = comparison.promoters
    if comparison.ranking is not None and comparison.universe is not None:
        control, description = comparison.universe, comparison.kind
    else:
        size = options.control_size or max(FEWEST_CONTROLS, CONTROLS_PER_GENE * len(promoters))
        control, description = comparison.control(size, options.seed, always_match=options.control_size is not None)
    is_too_large = len(promoters) + len(control) > MOST_PROMOTERS and not _may_grow(options, comparison, control)
    if min(len(promoters), len(control)) < SMALLEST_SET or is_too_large:
        raise CismoError(
            f"A set and its control each need at least {SMALLEST_SET} regions, and together may have "
            f"{MOST_PROMOTERS:,} if the model cannot grow. The set has {len(promoters)} and its control "
            f"({description}) {len(control)}."
        )
    return control, description


def _may_grow(options: ModulesOptions, comparison: Comparison, control: Promoters) -> bool:
    """Fitted matrices would tell any real DNA from its shuffles."""
    sizes = len(comparison.promoters), len(control)
    n_regions = min(sizes) if comparison.ranking is None else sum(sizes)
    return options.may_grow and control.shuffle_seed is None and n_regions >= FEWEST_REGIONS


def _recurring_families(models: list[Model], library: dict[str, Matrix]) -> list[Family]:
    """The best model's matrices, then those of other runs that are no twins of an earlier one."""
    seen = [library[name] for name in dict.fromkeys(name for model in models for name in model.matrices)]
    families, covered = [], set[str]()
    for matrix, alike in zip(seen, align(seen, list(library.values())).similarity >= TWINS, strict=True):
        members = {name for name, is_twin in zip(library, alike, strict=True) if is_twin} | {matrix.id}
        if (in_model := matrix.id in models[0].matrices) or matrix.id not in covered:
            recurrence = sum(not members.isdisjoint(model.matrices) for model in models) / len(models)
            families.append(
                Family(matrix, [library[name] for name in sorted(members - {matrix.id})], in_model, recurrence)
            )
        covered |= members
    return families


def split_ranking(ranked: Promoters, ranking: Ranking, options: ModulesOptions) -> Comparison:
    """The genes with values above `split` against the others.

    Most genes of a table do not change, so the affinity model takes only its upper end. The paper's takes half.
    """
    split, values = options.split, ranking.values
    if split is None and options.paper:
        split = float(np.median(values))
        if split == values.max():  # more than half of the genes share the greatest value
            split = float(values[values < split].max())
    elif split is None:
        split = float(values[~ranking.high].max())
    is_high = values > split
    high, low = (Promoters(ranked.source, ranked.rows[side], ranked.mask) for side in (is_high, ~is_high))
    in_order = np.concatenate([values[is_high], values[~is_high]])
    return Comparison(high, low, given=True, kind=f"genes with values up to {split:g}", ranking=Ranking(in_order))
