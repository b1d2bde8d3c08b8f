"""What run.json and the report say of a set and its control."""

import logging
from typing import Any, NamedTuple

from cismo.engine.words import count_words, masking_percentage
from cismo.io.promoters import Promoters
from cismo.methods.controls import FEWEST_CONTROLS

log = logging.getLogger(__name__)
MOSTLY_MASKED = 80  # percent; about half of a mammal's DNA is repeats


class Summary(NamedTuple):
    regions: int
    mean_length: float
    gc: float  # a share of the bases
    cpg: float


def describe_input(promoters: Promoters, control: Promoters | None = None, description: str = "") -> dict[str, Any]:
    """Also warns of what would make the findings doubtful."""
    kept, unmasked = count_words(promoters.load(), 6), count_words(promoters.load_unmasked(), 6)
    masked = masking_percentage(kept, unmasked)
    if masked > MOSTLY_MASKED and not promoters.mask.votes:
        log.warning("%.0f%% of the set is masked as repeats, which lower case marks; --mask none keeps it.", masked)
    facts = {
        "mask": str(promoters.mask),
        "masking_percentage": masked,
        "species": promoters.source.species,
        "set": summarise(promoters)._asdict(),
    }
    if control is None:
        return facts
    if doubt := _doubt(summarise(promoters), summarise(control)):
        log.warning("The control is a poor one: %s. Differences of that kind may pass for motifs.", doubt)
        description += f" (a poor match: {doubt})"
    return facts | {"control": summarise(control)._asdict() | {"description": description}}


def summarise(regions: Promoters) -> Summary:
    table, rows = regions.source.regions, regions.rows
    n_bases = max(1, int(table.n_acgt[rows].sum()))
    n_gc, n_cpg = int(table.n_gc[rows].sum()), int(table.n_cpg[rows].sum())
    return Summary(len(rows), float(regions.lengths.mean()), n_gc / n_bases, n_cpg / n_bases)


def _doubt(ours: Summary, theirs: Summary) -> str:
    if theirs.regions < FEWEST_CONTROLS:
        return "it has only 1 region" if theirs.regions == 1 else f"it has only {theirs.regions} regions"
    if abs(ours.gc - theirs.gc) > 0.03:
        return f"it has {theirs.gc:.0%} GC against the set's {ours.gc:.0%}"
    if not 0.67 < theirs.mean_length / ours.mean_length < 1.5:
        return f"its regions average {theirs.mean_length:.0f} bp against the set's {ours.mean_length:.0f}"
    return ""
