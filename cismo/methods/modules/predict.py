"""Applying a saved model to many promoters, a task per batch, and knowing those that it was fitted to."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.composition.features import count_bases, features
from cismo.engine.device import get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.masking import Mask
from cismo.engine.matrix import Sites
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.score import AffinityScorer
from cismo.engine.modules.affinity.strengths import Strengths
from cismo.engine.modules.curve import sums_of
from cismo.engine.modules.explain import listed_sites
from cismo.engine.modules.fitted.inputs import Regions
from cismo.engine.modules.fitted.model import FittedModel
from cismo.engine.modules.index import STRAND_BITS, SiteIndex
from cismo.engine.modules.logic import Scorer
from cismo.engine.modules.paper.score import PaperScorer
from cismo.engine.modules.trust import chance_shares, correlation
from cismo.engine.motifs.matrices import MIN_WIDTH
from cismo.engine.provenance import sparse_sketch, touches
from cismo.engine.scan.scanner import LEVELS, Scanner, similarity
from cismo.engine.statistics import SIGNIFICANT
from cismo.errors import CismoError
from cismo.io.model_file import SavedModel, Training
from cismo.io.promoters import Promoters
from cismo.io.region_table import RegionTable
from cismo.methods.modules.regions import base_weights, origins_for, warn_of_other_cuts
from cismo.methods.scan import BATCH_BASES
from cismo.options.modules import USUAL_FDR, PredictOptions

log = logging.getLogger(__name__)
SITE_FIELDS = [(name, np.int64) for name in ("matrix", "module", "term", "promoter", "start", "reverse", "level")]
SHUFFLES_WANTED, SHUFFLED_BASES, MOST_COPIES = 20_000, 20_000_000, 200


@dataclass(frozen=True)
class ModelScores:
    saved: SavedModel
    promoters: Promoters
    scores: Array  # from 0 to 1, for each promoter
    values: Array  # as `model_values` gives them; NaN for a promoter with no DNA to read
    sites: Array  # behind the scores, with SITE_FIELDS


class ModelInput(Regions):
    """`variants` edits it."""

    @classmethod
    def of(cls, saved: SavedModel, promoters: Promoters) -> Self:
        weights = base_weights([promoters], saved.mean_conservation, saved.unconserved)
        return cls(promoters.load(), origins_for(saved, promoters), weights)


def model_values(saved: SavedModel, given: ModelInput, device: str) -> Array:
    """For each region, what `predict` reports: its prediction if the model has a curve, and else its score."""
    return _as_values(saved, model_scores(saved, given, device), given.sequences)


def _as_values(saved: SavedModel, scores: Array, sequences: Sequences) -> Array:
    return saved.curve(scores, features(count_bases(sequences))) if saved.curve else scores


def score_regions(runner: Runner, saved: SavedModel, regions: Regions) -> Array:
    parts = regions.split(BATCH_BASES)
    return np.concatenate(runner.compute("Scoring regions", partial(model_scores, _light(saved)), parts))


def losses_of_terms(saved: SavedModel, regions: Regions, targets: Array) -> list[float]:
    """For each term of an evolved default model, how far the correlation with the targets falls without it."""
    model = saved.model.to_array(saved.library)
    terms = np.argwhere(enc.has_term(model))
    models = np.repeat(model[None], 1 + len(terms), axis=0)
    models[1 + np.arange(len(terms)), terms[:, 0], 1 + terms[:, 1], enc.IMPACT] = 0
    # A term that is left out also shifts the sum, which would bend a score but leaves the sum's correlation alone.
    sums = sums_of(_scorer(saved, model, regions, "cpu")[1].promoter_scores(models))
    whole, *without = (correlation(own, targets) for own in sums)
    return [round(max(whole - own, 0.0), 6) for own in without]


def model_scores(saved: SavedModel, given: Regions, device: str) -> Array:
    if saved.fitted:
        return saved.fitted.scores(get_device(device), given)
    model = saved.model.to_array(saved.library)
    return _scorer(saved, model, given, device)[1].promoter_scores(model[None])[0]


def apply_model(runner: Runner, saved: SavedModel, promoters: Promoters) -> ModelScores:
    batches = promoters.batches(BATCH_BASES)
    items = list(zip(np.cumsum([0, *map(len, batches)]).tolist(), batches, strict=False))
    outcomes = runner.compute("Scoring regions", partial(_apply, _light(saved)), items)
    return ModelScores(saved, promoters, *map(np.concatenate, zip(*outcomes, strict=True)))


def score_shuffles(runner: Runner, saved: SavedModel, promoters: Promoters, copies: int) -> Array:
    batches = replace(promoters, rows=np.tile(promoters.rows, copies)).batches(BATCH_BASES)
    shuffles = [batch.shuffled(1, seed=number) for number, batch in enumerate(batches)]
    return np.concatenate(runner.compute("Scoring shuffles", partial(_score, _light(saved)), shuffles))


def _light(saved: SavedModel) -> SavedModel:
    """Without what a task need not carry."""
    return replace(saved, training=None)


def _scorer(saved: SavedModel, model: Array, given: Regions, device: str) -> tuple[SiteIndex, Scorer]:
    sequences, origins, weights = given
    if saved.gc is not None:
        strengths = Strengths(get_device(device), saved.library, saved.gc)
        index = strengths.of(strengths.scan(sequences), weights)
        return index, AffinityScorer(get_device(device), index, origins, int(model[:, 1:, enc.FARTHEST].max()))
    terms, lowest = model[:, 1:].reshape(-1, enc.FIELDS), np.full(len(saved.library), enc.CUTOFF_UNITS)
    for member in range(2):
        used = terms[terms[:, enc.FIRST + member] != enc.ABSENT]
        np.minimum.at(lowest, used[:, enc.FIRST + member], used[:, enc.CUTOFF + member])
    index = SiteIndex.of(
        Scanner(get_device(device), saved.library, lowest * enc.PER_UNIT, saved.core_cutoff), sequences
    )
    return index, PaperScorer(get_device(device), index, int(model[:, 0, enc.WINDOW].max()))


def _score(saved: SavedModel, promoters: Promoters, device: str) -> Array:
    return model_scores(saved, ModelInput.of(saved, promoters), device)


def _apply(saved: SavedModel, item: tuple[int, Promoters], device: str) -> tuple[Array, Array, Array]:
    given = ModelInput.of(saved, item[1])
    scores, sites = _fitted_sites(saved.fitted, given, device) if saved.fitted else _evolved_sites(saved, given, device)
    if not saved.model.is_paper:  # its sites have strengths, and tables give similarities
        for number, matrix in enumerate(saved.matrices):
            own = sites[is_own := sites["matrix"] == number]
            found = Sites(own["promoter"], own["start"], own["reverse"] == 1, own["level"])
            sites["level"][is_own] = np.rint(similarity(matrix, found.letters(given.sequences, matrix.width)) * LEVELS)
    sites["promoter"] += item[0]
    has_dna = count_bases(given.sequences)[:, 0] >= MIN_WIDTH
    return scores, np.where(has_dna, _as_values(saved, scores, given.sequences), np.nan), sites


def _fitted_sites(fitted: FittedModel, given: Regions, device: str) -> tuple[Array, Array]:
    terms, parts = [number for number, term in enumerate(fitted.major_terms) for _ in term.matrices], []
    for number, own in enumerate(fitted.sites(get_device(device), given)):
        columns = np.broadcast_arrays(number, 0, terms[number], own.sequence, own.start, own.reverse, 0)
        parts.append(np.rec.fromarrays(columns, np.dtype(SITE_FIELDS)))
    return fitted.scores(get_device(device), given), np.concatenate(parts)


def _evolved_sites(saved: SavedModel, given: Regions, device: str) -> tuple[Array, Array]:
    model = saved.model.to_array(saved.library)
    index, scorer = _scorer(saved, model, given, device)
    index = SiteIndex(*map(scorer.device.get, index))
    rows = [
        (matrix, number, term, promoter, index.starts[at] >> 1, index.starts[at] & 1, index.marks[at] >> STRAND_BITS)
        for promoter in range(len(given.sequences))
        for number, module in enumerate(model)
        for term, matrix, at in listed_sites(index, module, promoter)
    ]
    return scorer.promoter_scores(model[None])[0], np.array(rows, SITE_FIELDS)


def describe_training(promoters: Promoters, control: Promoters) -> Training:
    real = [side for side in (promoters, control) if side.shuffle_seed is None]
    sketch = np.unique(np.concatenate([sparse_sketch(*_dna_of(side)) for side in real]))
    return Training(
        set=_genes_with_copies(promoters),
        control=_genes_with_copies(control) if control.shuffle_seed is None else [],
        sketch=" ".join(f"{value:x}" for value in sketch.tolist()),
        median_length=int(np.median(promoters.source.regions.length)),
        downstream=promoters.source.regions.downstream,
    )


def fitted_as(training: Training | None, promoters: Promoters) -> Array:
    """For each promoter, set, control or no. It needs the name and some of the DNA, as every file has a peak_1."""
    if training is None:
        return np.full(len(promoters), "unknown")
    roles = dict.fromkeys(training.control, "control") | dict.fromkeys(training.set, "set")
    fitted = np.array(
        [roles.get(gene, "no") for gene in _genes_in(promoters.source.regions)[promoters.rows].tolist()], "U7"
    )
    if len(named := np.flatnonzero(fitted != "no")):
        sketch = np.array([int(word, 16) for word in training.sketch.split()], np.int64)
        batches = replace(promoters, rows=promoters.rows[named]).batches(BATCH_BASES)
        is_same = np.concatenate([touches(sketch, *_dna_of(batch), n_words=1) for batch in batches])
        fitted[named[~is_same]] = "no"
    return fitted


def _genes_in(regions: RegionTable) -> Array:
    """A peak goes by its own name, since several share the nearest gene."""
    return regions.name if regions.has_nearest_genes else regions.gene


def _genes_with_copies(promoters: Promoters) -> list[str]:
    """The search counts identical regions once, but the model fits them all."""
    regions = promoters.source.regions
    return _genes_in(regions)[np.isin(regions.fingerprint, regions.fingerprint[promoters.rows])].tolist()


def _dna_of(promoters: Promoters) -> tuple[Sequences, Array]:
    """Unmasked, with its fingerprints."""
    return replace(promoters, mask=Mask("none")).load(), promoters.source.regions.fingerprint[promoters.rows]


@dataclass(frozen=True)
class RankedTargets:
    """The arrays have an element for each promoter."""

    scored: ModelScores
    fitted: Array  # as `fitted_as` says
    q_values: Array
    is_called: Array
    facts: dict[str, Any]  # for run.json


def rank_targets(runner: Runner, saved: SavedModel, promoters: Promoters, options: PredictOptions) -> RankedTargets:
    """The model flatters its own set, which would also make a list of new targets look better than it is. So the
    rates are those among the other promoters, and there are none without any: its threshold then makes the calls."""
    warn_of_other_cuts(saved, promoters)
    fitted = fitted_as(saved.training, promoters)
    is_new = fitted != "set"
    if options.fdr is not None and not is_new.any():
        raise CismoError("--fdr needs other regions than the set that the model was fitted to; add some, or drop it.")
    scored = apply_model(runner, saved, promoters)
    if saved.curve and (n_blank := int(np.isnan(scored.values).sum())):
        log.warning("%d regions get no prediction, since they are N or masked; --mask none reads lower case.", n_blank)
    thresholds, which = np.unique(scored.scores, return_inverse=True)
    rates = np.full(len(thresholds), np.nan)
    if is_new.any() and saved.p_value is not None and saved.p_value > SIGNIFICANT:
        # Real promoters outdo their shuffles in many matrices, but a model of nothing has no targets.
        rates[:] = 1
    elif is_new.any():
        new = replace(promoters, rows=promoters.rows[is_new])
        copies = min(SHUFFLES_WANTED // len(new), SHUFFLED_BASES // max(1, int(new.lengths.sum())), MOST_COPIES)
        rates = chance_shares(scored.scores[is_new], score_shuffles(runner, saved, new, max(1, copies)), thresholds)
    q_values = np.minimum.accumulate(rates)[which]
    fdr = None if options.model_threshold or not is_new.any() else options.fdr or USUAL_FDR
    is_called = scored.scores >= saved.threshold if fdr is None else q_values <= fdr
    is_new_call = is_called & is_new
    facts = {
        "n_called": int(is_called.sum()),
        "n_new_called": int(is_new_call.sum()),
        "n_new_usable": int((is_new & (q_values <= USUAL_FDR)).sum()),
        "called_at_fdr": fdr,
        "least_q_value": float(q_values[is_new].min()) if is_new.any() else None,
        "false_discovery_rate": float(rates[which[is_new_call].min()]) if is_new_call.any() else None,
        "model_p_value": saved.p_value,
        "model_heldout_r": saved.heldout_r,
    }
    return RankedTargets(scored, fitted, q_values, is_called, facts)
