"""What a reader wants beside a p-value: echoes, how many regions have a site, and where."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cismo.cluster.runner import Load
from cismo.engine.affinity.null import WEIGHT_UNIT, Shares, SiteShares
from cismo.engine.affinity.odds import to_bits
from cismo.engine.device import get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.relatives import without_simple_repeats
from cismo.engine.scan.scanner import LEVELS, Hits
from cismo.engine.scan.sites import LogOdds, best_of_overlapping
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.methods.enrich.findings import Tested, find_echoes
from cismo.methods.enrich.reference import describe_control
from cismo.methods.enrich.scores import ScoredSet
from cismo.methods.enrich.table import Scoring
from cismo.methods.input_facts import describe_input, summarise
from cismo.methods.job import Job


@dataclass(frozen=True, eq=False)
class Detailed:
    """The arrays are by matrix, in the library's order."""

    tested: Tested
    fold: Array
    echo_of: Array  # the number of the finding that accounts for it; -1 for none
    shares: Shares
    cutoff: Array  # from 0 for the worst possible window to 1 for the best
    listed: Promoters  # the set, or both ends of a ranking
    sequences: Sequences  # of those
    facts: dict[str, Any]  # for run.json


def describe(job: Job, tested: Tested) -> Detailed:
    scored = tested.scored
    comparison, scoring = scored.comparison, scored.table.scoring
    slope, shares = scored.departures.slope.copy(), _shares(scored)
    for number, again in tested.retested.items():
        slope[number] = again.departures.slope[number]
    for again in {id(again): again for again in tested.retested.values()}.values():
        numbers = [number for number, own in tested.retested.items() if own is again]
        for column, honest in zip(shares, _shares(again), strict=True):
            column[numbers] = honest[numbers]

    with job.timed("echoes"):
        echo_of = find_echoes(tested)
    ends, cutoff = _Ends.of(scored), _scaled(job, scoring, shares.cutoff)
    listed = comparison.promoters
    if comparison.ranking is not None:
        listed = replace(listed, rows=scored.rows[ends.high | ends.low])
    fold = np.exp2(slope * ends.span).round(4)
    return Detailed(tested, fold, echo_of, shares, cutoff, listed, listed.load(), _facts(scored, listed))


def list_sites(job: Job, detailed: Detailed, numbers: list[int]) -> dict[Matrix, Sites]:
    """Of those matrices, in the listed regions. In a ranking, each has only the sites at its own end."""
    tested, scored = detailed.tested, detailed.tested.scored
    task = partial(_find_sites, scored.table.scoring, numbers, detailed.cutoff)
    with job.timed("sites"):
        (found,) = job.runner.compute("Listing sites", task, [detailed.sequences], Load.MIXED)
    if scored.comparison.ranking is not None:
        is_high = np.isin(detailed.listed.rows, scored.rows[_Ends.of(scored).high])
        found = [own.take(is_high[own.sequence] == (tested.z[k] > 0)) for k, own in zip(numbers, found, strict=True)]
    return {tested.matrices[number]: sites for number, sites in zip(numbers, found, strict=True)}


class _Ends(NamedTuple):
    """The regions whose sites are counted, for a matrix that goes with high values and for one that goes with low."""

    high: Array
    low: Array
    span: float  # between their mean weights; 1 for a set, which is both

    @classmethod
    def of(cls, scored: ScoredSet) -> "_Ends":
        if scored.comparison.ranking is None:
            return cls(np.ones(len(scored.rows), bool), np.ones(len(scored.rows), bool), 1.0)
        is_usable = np.isin(scored.comparison.promoters.rows, scored.rows)
        ranking = scored.comparison.ranking.take(is_usable)
        high, low = ranking.high, ranking.low
        weights = scored.weighting.weights * scored.weighting.copies / WEIGHT_UNIT
        return cls(high, low, float(weights[high].mean() - weights[low].mean()))


def _shares(scored: ScoredSet) -> Shares:
    reference, weighting, ends = scored.reference, scored.weighting, _Ends.of(scored)
    counter = resident.site_shares.get(reference.key, partial(SiteShares, reference.best, reference.model.design))

    def of_end(end: Array, is_rich: Array) -> Shares:
        (best,) = scored.table.take(scored.rows[end], ["best"])
        return counter.of(best, 1 / weighting.copies[end], weighting.design[end], weighting.in_reference[end], is_rich)

    is_high = scored.departures.slope >= 0
    if scored.comparison.ranking is None:
        return of_end(ends.high, is_high)
    high, low = (of_end(end, np.ones_like(is_high)) for end in (ends.high, ends.low))
    return Shares(*(np.where(is_high, ours, theirs) for ours, theirs in zip(high, low, strict=True)))


def _scaled(job: Job, scoring: Scoring, codes: Array) -> Array:
    slack = 0.05  # bits; the kernel's odds are rounded
    odds = job.once(("log odds", scoring.key), partial(LogOdds, scoring.matrices, scoring.letters))
    levels = odds.levels_at_bits(to_bits(codes) - slack)
    return np.floor(levels.clip(0, LEVELS)) / LEVELS


def _find_sites(scoring: Scoring, numbers: list[int], cutoff: Array, sequences: Sequences, device: str) -> list[Sites]:
    if not numbers:
        return []
    odds = LogOdds([scoring.matrices[number] for number in numbers], scoring.letters)
    sequences = without_simple_repeats(sequences)
    hits = odds.scanner(get_device(device), np.rint(cutoff[numbers] * LEVELS), scoring.both_strands).scan(sequences)
    by_matrix = ((hits.of(place), scoring.matrices[number].width) for place, number in enumerate(numbers))
    return [
        Hits(own.keys[best_of_overlapping(own.position, own.level, width)]).sites(sequences) for own, width in by_matrix
    ]


def _facts(scored: ScoredSet, listed: Promoters) -> dict[str, Any]:
    comparison, scoring = scored.comparison, scored.table.scoring
    facts = describe_input(listed) | {"set": summarise(comparison.promoters)._asdict()}
    others = comparison.promoters if comparison.universe is None else comparison.universe
    n_in_set = 0 if comparison.ranking is not None else int(np.count_nonzero(scored.weighting.in_reference))
    control = summarise(others)._replace(regions=len(scored.reference.summed) - n_in_set)._asdict()
    return facts | {
        "control": control | {"description": describe_control(comparison, scored.reference)},
        "is_ranking": comparison.ranking is not None,
        "conservation_weighted": scoring.by_conservation,
        "position_weighted": scoring.by_position,
    }
