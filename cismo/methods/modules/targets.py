"""A model's likely targets, and how many of them chance would give."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.dna import Array
from cismo.engine.modules.trust import chance_shares
from cismo.engine.statistics import SIGNIFICANT
from cismo.errors import CismoError
from cismo.io.model_file import SavedModel
from cismo.io.promoters import Promoters
from cismo.methods.modules.predict import Scored, apply_model, fitted_as, score_shuffles
from cismo.methods.modules.regions import warn_of_other_cuts
from cismo.options.modules import USUAL_FDR, PredictOptions

SHUFFLES_WANTED, SHUFFLED_BASES, MOST_COPIES = 20_000, 20_000_000, 200


@dataclass(frozen=True)
class Targets:
    """The arrays have an element for each promoter."""

    scored: Scored
    fitted: Array  # as `fitted_as` says
    q_values: Array
    is_called: Array
    facts: dict[str, Any]  # for run.json


def rank_targets(runner: Runner, saved: SavedModel, promoters: Promoters, options: PredictOptions) -> Targets:
    """The model flatters its own set, which would also make a list of new targets look better than it is. So the
    rates are those among the other promoters, and there are none without any: its threshold then makes the calls."""
    warn_of_other_cuts(saved, promoters)
    fitted = fitted_as(saved.training, promoters)
    is_new = fitted != "set"
    if options.fdr is not None and not is_new.any():
        raise CismoError("--fdr needs other promoters than the set that the model was fitted to; add some, or drop it.")
    scored = apply_model(runner, saved, promoters)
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
    }
    return Targets(scored, fitted, q_values, is_called, facts)
