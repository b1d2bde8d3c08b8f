"""What positions count from: a promoter's anchor is its gene's start, and a peak's is its summit."""

from typing import NamedTuple

import numpy as np

from cismo.engine.dna import Array
from cismo.io.catalog import Catalog, usual_anchors
from cismo.io.region import AnchorKind

_KINDS: dict[str, AnchorKind] = {"peaks": "summit", "promoters": "start"}


class Anchors(NamedTuple):
    """What positions count from."""

    kind: AnchorKind
    bases: Array  # for each region, the base at position 0, counted from its first; it may lie outside the region


def anchors_of(catalog: Catalog, rows: Array, treat_as: str = "auto") -> Anchors:
    """Regions that were cut around a point keep it, whatever `treat_as` calls them."""
    kind = _KINDS.get(treat_as, catalog.anchor_kind)
    if kind == catalog.anchor_kind or catalog.downstream:
        return Anchors(kind, catalog.anchor[rows])
    return Anchors(kind, usual_anchors(kind, catalog.length[rows]))


def summits_of(catalog: Catalog, rows: Array, treat_as: str = "auto") -> Array | None:
    """The base of each peak that is nearest to its anchor. None for promoters."""
    kind, bases = anchors_of(catalog, rows, treat_as)
    return np.clip(bases, 0, catalog.length[rows] - 1) if kind == "summit" else None
