"""Making a set and a control from the values of all genes."""

import numpy as np

from cismo.engine.ranking import Ranking
from cismo.io.promoters import Promoters
from cismo.methods.controls import Comparison
from cismo.options.modules import ModulesOptions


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
