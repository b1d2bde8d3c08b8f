"""What the affinity model knows of a region besides its letters: where its windows count from, and its conservation."""

import logging
from collections.abc import Sequence

import numpy as np

from cismo.engine.conservation import UNCONSERVED, weight_by_sum
from cismo.engine.dna import Array, offsets_of
from cismo.io.model_file import SavedModel
from cismo.io.promoters import Promoters
from cismo.io.region_table import anchors_of
from cismo.io.source import MemorySource, Pieces
from cismo.methods.conservation import conservation_sums

log = logging.getLogger(__name__)


def origins_in_search(promoters: Promoters, control: Promoters, treat_as: str) -> Array:
    """Of the set, then of its control.

    A control from elsewhere is taken to run as far past its starts as the set does. Otherwise a window where only
    the set has DNA would tell them apart.
    """
    kind, own = anchors_of(promoters.source.regions, promoters.rows, treat_as)
    others = anchors_of(control.source.regions, control.rows, "peaks" if kind == "summit" else "promoters").bases
    if kind == "start" and control.source is not promoters.source:
        others = others + int(np.median(control.lengths - others) - np.median(promoters.lengths - own))
    return np.concatenate([own, others])


def origins_for(saved: SavedModel, promoters: Promoters) -> Array:
    treat_as = "peaks" if "summit" in saved.anchors else "promoters"
    return anchors_of(promoters.source.regions, promoters.rows, treat_as).bases


def warn_of_other_cuts(saved: SavedModel, promoters: Promoters) -> None:
    regions = promoters.source.regions
    anchor = max(saved.anchors - {"whole", "best_site"}, default=None)
    if anchor is None or saved.training is None:
        return
    fitted, given = saved.training.median_length, int(np.median(regions.length))
    is_other_length = abs(given - fitted) > 0.05 * fitted
    if saved.fitted and (is_other_length or promoters.lengths.max() > 1.5 * np.ptp(saved.fitted.span)):
        log.warning(
            "The model was fitted to regions of about %d bp, and these have %d to %d. It reads only the DNA %s, so "
            "its values are surest for regions that were cut alike.",
            fitted,
            promoters.lengths.min(),
            promoters.lengths.max(),
            saved.fitted.stretch,
        )
    elif anchor in ("end", "centre") and is_other_length:
        log.warning(
            "The model was fitted to regions of about %d bp, and these have %d. It counts positions from a region's "
            "%s, so check that both were cut alike there.",
            fitted,
            given,
            anchor,
        )
    elif anchor in ("start", "summit") and anchor != regions.anchor_kind:
        log.warning(
            "The model counts positions from a %s, but these regions seem to have a %s.", anchor, regions.anchor_kind
        )
    elif anchor == "start" and not regions.downstream and (saved.training.downstream or is_other_length):
        source = promoters.source
        if "anchor" in source.manifest and (regions.position >= 0).all():  # cismo cut them, and recorded where
            return
        log.warning(
            "The model counts positions from a gene's start, and these regions are taken to end there. If they run "
            "into their genes, %s with --downstream.",
            "say how far" if isinstance(source, MemorySource) else "build the store again",
        )


def are_aligned_alike(promoters: Promoters, control: Promoters) -> bool:
    """Shuffles, and pieces of longer regions, have no conservation of their own."""
    is_whole = control.shuffle_seed is None and not isinstance(control.source, Pieces)
    return is_whole and bool(promoters.source.species) and control.source.species == promoters.source.species


def base_weights(sets: Sequence[Promoters], mean: float | None, unconserved: float = UNCONSERVED) -> Array | None:
    """Of a site that is centred on each base of the regions, end to end, over their `mean`; None without that."""
    return weight_by_sum(unconserved)[np.concatenate(list(map(conservation_sums, sets)))] / mean if mean else None


def mean_weights(promoters: Promoters) -> Array:
    """For each region."""
    weights = weight_by_sum()[conservation_sums(promoters)]
    totals = np.append(0, weights.cumsum(dtype=float))[offsets_of(promoters.lengths)]
    return np.diff(totals) / np.maximum(promoters.lengths, 1)
