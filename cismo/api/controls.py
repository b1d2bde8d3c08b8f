"""Choosing what a set of promoters is compared with."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from cismo.api.inputs import Genes, Input, find_genes, open_source
from cismo.api.job import Job
from cismo.cluster.promoters import Promoters
from cismo.engine.dna import Array, Sequences
from cismo.engine.masking import Mask
from cismo.engine.matching import features, matched_sample
from cismo.engine.relatives import RELATED_SHARE, copied_stretches
from cismo.engine.seeds import stream
from cismo.engine.words import count_words, masking_percentage
from cismo.errors import CismoError, examples
from cismo.io.genes import Matched
from cismo.io.source import Source

log = logging.getLogger(__name__)
FEWEST_CONTROLS = 10
MOSTLY_MASKED = 80  # percent; about half of a mammal's DNA is repeats
SHUFFLES = "shuffled copies that keep local composition and the counts of 3-letter words"


def find_universe(
    job: Job, promoters: Promoters, control_genes: Genes | None, control: Input | None, disjoint: bool = False
) -> Promoters:
    """The regions to compare with, less the set's own. With `disjoint`, a control may hold all of the set or none."""
    source, own = promoters.source, promoters.source.catalog
    if control is not None and control_genes is not None:
        raise CismoError("Give --control or --control-genes, not both.")
    if control is not None:
        source = open_source(job, control)
        if promoters.mask.votes:
            if not set(promoters.source.species) <= set(source.species):
                raise CismoError(
                    f"{source.path} lacks the aligned species that {promoters.mask} needs; use --mask repeats."
                )
            source = source.with_species(promoters.source.species)
    rows = source.catalog.once_each(find_genes(job, source, control_genes).rows)
    shared = np.isin(source.catalog.fingerprint[rows], own.fingerprint[promoters.rows])
    if control is None:
        shared |= _among(own.gene[rows], own.gene[promoters.rows])
    if control is not None or control_genes is not None:
        if shared.all():
            raise CismoError("The set and its control overlap completely; give a control with other genes.")
        by_name = rows[shared & _among(source.catalog.gene[rows], own.gene[promoters.rows])]
        if disjoint and 0 < len(by_name) < len(promoters):
            raise CismoError(
                f"The set and its control overlap in {len(by_name)} genes ({examples(source.catalog.gene[by_name])}); "
                "remove them from one of the two."
            )
        if shared.any():
            log.info("%d regions of the control are in the set, and are left out of the control.", shared.sum())
    return Promoters(source, rows[~shared], promoters.mask)


def _among(names: Array, others: Array) -> Array:
    known = set(others.tolist())
    return np.array([name in known for name in names.tolist()], bool)


def composition(source: Source, rows: Array) -> Array:
    catalog = source.catalog
    return features(catalog.n_acgt[rows], catalog.n_gc[rows], catalog.n_cpg[rows])


def matched_control(promoters: Promoters, universe: Promoters, per_region: int, seed: int) -> Promoters:
    """The regions of the universe most like the set's in length, GC and CpG content."""
    wanted, candidates = composition(promoters.source, promoters.rows), composition(universe.source, universe.rows)
    sample = replace(
        universe, rows=universe.rows[matched_sample(wanted, candidates, per_region, stream(seed, "control"))]
    )
    # The other gene of a shared promoter resembles the set best of all, and is no control.
    stretches = copied_stretches(Sequences.join([promoters.load(), sample.load()]))
    stretches = stretches[(stretches[:, 0] >= len(promoters)) & (stretches[:, 1] < len(promoters))]
    shared = np.bincount(stretches[:, 0] - len(promoters), stretches[:, 3] - stretches[:, 2], len(sample))
    unrelated = shared < RELATED_SHARE * sample.lengths
    return replace(sample, rows=sample.rows[unrelated]) if unrelated.mean() > 0.5 else sample


def is_usable(promoters: Promoters, universe: Promoters, given: bool) -> bool:
    return given or len(universe) >= max(len(promoters) // 2, FEWEST_CONTROLS)


def choose_control(
    promoters: Promoters, universe: Promoters, given: bool, size: int, seed: int, always_match: bool = False
) -> tuple[Promoters, str]:
    """About `size` control regions, and a description of them. A small control that was given may stay whole."""
    per_region = max(1, -(-size // len(promoters)))
    if not is_usable(promoters, universe, given):
        return promoters.shuffled(per_region, seed), SHUFFLES
    if given and len(universe) <= (1 if always_match else 2 * per_region) * len(promoters):
        return universe, "the control as given"
    return matched_control(promoters, universe, per_region, seed), "regions matched in length, GC and CpG content"


def describe_input(
    matched: Matched, promoters: Promoters, control: Promoters | None = None, description: str = ""
) -> dict[str, Any]:
    """What run.json and the report say of the input."""

    def summary(regions: Promoters) -> dict[str, float]:
        catalog, rows = regions.source.catalog, regions.rows
        shares = (
            float(column[rows].sum() / max(1, catalog.n_acgt[rows].sum())) for column in (catalog.n_gc, catalog.n_cpg)
        )
        return {
            "regions": len(rows),
            "mean_length": float(regions.lengths.mean()),
            **dict(zip(("gc", "cpg"), shares, strict=True)),
        }

    if copies := len(matched.rows) - len(promoters.source.catalog.once_each(matched.rows)):
        log.info("Isoforms and identical regions count once: %d left out.", copies)
    if control is not None and (doubt := _doubt(summary(promoters), summary(control))):
        log.warning("The control is a poor one: %s. Differences of that kind may pass for motifs.", doubt)
        description += f" (a poor match: {doubt})"
    kept, unmasked = (count_words(replace(promoters, mask=mask).load()) for mask in (promoters.mask, Mask("none")))
    if (masked := masking_percentage(kept, unmasked)) > MOSTLY_MASKED and not promoters.mask.votes:
        log.warning("%.0f%% of the set is masked as repeats, which lower case marks; --mask none keeps it.", masked)
    facts = {"genes": matched.summary(), "mask": str(promoters.mask), "masking_percentage": masked}
    compared = {} if control is None else {"control": summary(control) | {"description": description}}
    return facts | {"species": promoters.source.species, "set": summary(promoters)} | compared


def caveat(run: dict[str, Any]) -> str:
    """What a positive verdict must add."""
    is_shuffled = run["control"]["description"].startswith(SHUFFLES)
    return " Against shuffles, a motif that is common in all such DNA counts too." * is_shuffled


def _doubt(ours: dict[str, float], theirs: dict[str, float]) -> str:
    if theirs["regions"] < FEWEST_CONTROLS:
        return f"it has only {theirs['regions']} region{'s' * (theirs['regions'] > 1)}"
    if abs(ours["gc"] - theirs["gc"]) > 0.03:
        return f"it has {theirs['gc']:.0%} GC against the set's {ours['gc']:.0%}"
    if not 0.67 < theirs["mean_length"] / ours["mean_length"] < 1.5:
        return f"its regions average {theirs['mean_length']:.0f} bp against the set's {ours['mean_length']:.0f}"
    return ""
