"""Weighted conservation of a source's regions, computed a part at a time and kept."""

from functools import partial

import numpy as np

from cismo.engine.conservation import species_weight, weighted_identity, window_sums
from cismo.engine.dna import Array, offsets_of
from cismo.io.cache import Cache
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import Source


def conservation(source: Source, rows: Array) -> Array:
    """A uint8 for each base of the regions, end to end, out of MAX_IDENTITY."""
    lengths = source.regions.length[rows]
    result = np.zeros(lengths.sum(), np.uint8)
    for part, moves in source.by_part(rows):
        if source.manifest["parts"][part]["species"]:
            key = ("conservation", part, *source.species)
            identity = resident.conservation.get(
                (source.identity, key), partial(Cache(source, __name__).fetch, key, partial(_compute, source, part))
            )
            for to, of in moves:
                result[to] = identity[of]
    return result


def conservation_sums(promoters: Promoters) -> Array:
    return window_sums(conservation(promoters.source, promoters.rows), offsets_of(promoters.lengths))


def _compute(source: Source, part: int) -> Array:
    entries = (entry for entry in source.manifest["species"] if entry["name"] in source.species)
    weights = {entry["name"]: species_weight(entry["aligned"], entry["identical"]) for entry in entries}
    reference, others = source.species_rows(part)
    identity = weighted_identity(
        reference, ((weights[name], row) for name, row in others.items()), sum(weights.values()) or 1
    )
    # What is inserted before a region's first base may belong to its neighbour in the part.
    starts = source.regions.start[source.rows_in(part)]
    identity[starts] = 0
    return identity
