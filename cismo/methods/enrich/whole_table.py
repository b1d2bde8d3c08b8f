"""The table as users see it."""

import numpy as np

from cismo.engine.affinity.odds import to_bits
from cismo.engine.dna import Array
from cismo.io.promoters import Promoters
from cismo.methods.enrich.reference import plan_whole
from cismo.methods.enrich.scores import ROWS_AT_ONCE
from cismo.methods.enrich.table import RegionTable


def affinities_of(table: RegionTable, rows: Array, adjusted: bool) -> Array:
    """Float32 of shape (rows, matrices): bits, or standard deviations from what composition predicts."""
    table.provide(rows)
    model = None
    if adjusted:
        everything = Promoters(table.source, table.source.catalog.once_each(np.arange(len(table.source))), table.mask)
        model = plan_whole(everything, seed=0).fit(table).model
    values = np.empty((len(rows), len(table.scoring.matrices)), np.float32)
    for at in range(0, len(rows), ROWS_AT_ONCE):
        is_usable, features, codes = table.take(rows[at : at + ROWS_AT_ONCE], ["is_usable", "features", "summed"])
        own = to_bits(codes) if model is None else model.standardised(codes, model.basis.design(features)).round(4)
        values[at : at + ROWS_AT_ONCE] = np.where(is_usable[:, None], own, np.nan)
    return values
