"""A z-score for each matrix in each of many sets and rankings, from one product with the table."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.affinity.null import WEIGHT_UNIT, Departures, Weighting
from cismo.engine.affinity.odds import to_bits
from cismo.engine.affinity.product import SparseWeights, weighted_sums
from cismo.engine.composition.features import LENGTH_UNIT
from cismo.engine.composition.shuffles import usual_shift
from cismo.engine.device import get_device
from cismo.engine.dna import Array, offsets_of
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix
from cismo.engine.relatives import count_copies
from cismo.engine.scan.scanner import SECONDS_PER_WINDOW
from cismo.engine.statistics import normal_scores
from cismo.errors import CismoError
from cismo.io.promoters import Promoters
from cismo.io.region_table import summits_of
from cismo.io.source import Source
from cismo.methods.controls import Comparison
from cismo.methods.enrich.reference import Reference, ReferencePlan, made_comparable, plan_reference, plan_whole
from cismo.methods.enrich.table import AffinityTable, Scoring, background_letters
from cismo.options.analyses import TableOptions

log = logging.getLogger(__name__)
SETS_AT_ONCE, WEIGHTS_AT_ONCE, ROWS_AT_ONCE = 512, 1 << 18, 1 << 12
FEWEST_RANKED, LEAST_UNMASKED = 10, 0.05
# Copies are one observation. It weighs more if it was listed twice, as a promoter is when both of its genes respond.
MOST_GENES_COUNTED = 2


@dataclass(frozen=True)
class ScoredSet:
    """One set or ranking. `rows` are those of the table that have a weight: the ones with unmasked DNA."""

    comparison: Comparison
    table: AffinityTable
    reference: Reference
    rows: Array
    weighting: Weighting
    departures: Departures  # with one value for each matrix


class Tables:
    """The tables that the sets of one job need: nearly always one."""

    def __init__(self, runner: Runner, options: TableOptions, matrices: Sequence[Matrix]) -> None:
        self._runner, self._options, self._matrices = runner, options, matrices
        self._tables: dict[object, AffinityTable] = {}

    def of_source(self, source: Source) -> AffinityTable:
        """The one that serves its rankings, and its sets against its other regions."""
        return self._table(source, Mask.parse(self._options.mask, len(source.species)), True, True)

    def of(self, comparison: Comparison) -> AffinityTable:
        promoters, universe = comparison.promoters, comparison.universe
        source = promoters.source
        if comparison.has_only_shuffles:
            return AffinityTable(self._runner, source, promoters.mask, self._scoring(source, False, False), keep=False)
        other = source if universe is None else universe.source
        if self._options.mask == "auto" and source.species and other.species != source.species:
            log.warning("The control is not aligned as the set is, so conservation is not used.")
        return self._table(source, promoters.mask, other is source, other.species == source.species)

    def _table(self, source: Source, mask: Mask, is_same_source: bool, is_aligned: bool) -> AffinityTable:
        key = source.identity, mask, is_same_source, is_aligned
        if key not in self._tables:
            self._tables[key] = AffinityTable(
                self._runner, source, mask, self._scoring(source, is_same_source, is_aligned)
            )
        return self._tables[key]

    def _scoring(self, source: Source, is_same_source: bool, is_aligned: bool) -> Scoring:
        """The set and its control must be weighted alike, or not at all."""
        return Scoring(
            self._matrices,
            background_letters(source),
            both_strands=self._options.strand == "both",
            by_conservation=self._options.mask == "auto" and bool(source.species) and is_aligned,
            by_position=is_same_source and summits_of(source.regions, np.arange(1), self._options.treat_as) is None,
        )


class _Planned(NamedTuple):
    comparison: Comparison
    table: AffinityTable
    plan: ReferencePlan


def score_sets(tables: Tables, comparisons: Sequence[Comparison], seed: int) -> Iterator[ScoredSet | CismoError]:
    """In their order, with an error in the place of a set that cannot be scored."""
    for chunk in _in_chunks(comparisons):
        comparable = (made_comparable(comparison, seed) for comparison in chunk)
        planned = [_Planned(one, tables.of(one), plan_reference(one, seed)) for one in comparable]
        by_reference, needed = defaultdict(list), defaultdict(list)
        for number, (comparison, table, plan) in enumerate(planned):
            by_reference[plan.key(table)].append(number)
            needed[table].append(comparison.promoters.rows)
        for numbers in by_reference.values():
            needed[planned[numbers[0]].table].append(planned[numbers[0]].plan.rows)
        for table, rows in needed.items():
            table.provide(np.unique(np.concatenate(rows)))
        scored: dict[int, ScoredSet | CismoError] = {}
        for numbers in by_reference.values():
            _, table, plan = planned[numbers[0]]
            own = _score_together(table, plan.fit(table), [planned[number].comparison for number in numbers])
            scored.update(zip(numbers, own, strict=True))
        for number, comparison in enumerate(chunk):
            own_score = scored[number]
            yield replace(own_score, comparison=comparison) if isinstance(own_score, ScoredSet) else own_score


def score_again(scored: ScoredSet, scoring: Scoring) -> ScoredSet:
    """Under another scoring of the same set, against enough of its reference."""
    table = AffinityTable(scored.table.runner, scored.table.source, scored.table.mask, scoring, keep=False)
    plan = scored.reference.plan.cut_down(len(scored.rows))
    table.provide(np.union1d(scored.rows, plan.rows))
    reference, (features,) = plan.fit(table), table.take(scored.rows, ["features"])
    design, in_reference = reference.model.basis.design(features), np.isin(scored.rows, reference.rows)
    weighting = scored.weighting._replace(design=design, in_reference=in_reference)
    places = [np.arange(len(scored.rows))]
    (departures,) = map(Departures, *_departures(scored.comparison, table, reference, scored.rows, places, [weighting]))
    return ScoredSet(scored.comparison, table, reference, scored.rows, weighting, departures)


def _in_chunks(comparisons: Sequence[Comparison]) -> Iterator[list[Comparison]]:
    chunk, n_weights = list[Comparison](), 0
    for comparison in comparisons:
        chunk.append(comparison)
        n_weights += len(comparison.promoters)
        if len(chunk) == SETS_AT_ONCE or n_weights >= WEIGHTS_AT_ONCE:
            yield chunk
            chunk, n_weights = [], 0
    if chunk:
        yield chunk


def _score_together(
    table: AffinityTable, reference: Reference, comparisons: Sequence[Comparison]
) -> Iterator[ScoredSet | CismoError]:
    rows = np.unique(np.concatenate([comparison.promoters.rows for comparison in comparisons]))
    is_usable, features, sketches = table.take(rows, ["is_usable", "features", "sketch"])
    design, in_reference = reference.model.basis.design(features), np.isin(rows, reference.rows)
    places, weightings, failures = {}, {}, {}  # by the number of the comparison
    for number, comparison in enumerate(comparisons):
        own = rows.searchsorted(comparison.promoters.rows)
        try:
            _check_unmasked(comparison.promoters, is_usable[own], features[own])
            weights = _weights(comparison, is_usable[own])
        except CismoError as error:
            failures[number] = error
            continue
        places[number] = own = own[is_usable[own]]
        copies = count_copies(sketches[own])
        shared_out = np.rint(WEIGHT_UNIT * weights * np.minimum(copies, MOST_GENES_COUNTED) / copies)
        if comparison.ranking is None:
            shared_out = np.maximum(shared_out, 1)
        weightings[number] = Weighting(shared_out.astype(np.int16), copies, design[own], in_reference[own])
    if weightings:
        together = _departures(comparisons[0], table, reference, rows, [*places.values()], [*weightings.values()])
        departures = map(Departures, *together)
    for number, comparison in enumerate(comparisons):
        yield failures.get(number) or ScoredSet(
            comparison, table, reference, rows[places[number]], weightings[number], next(departures)
        )


def _check_unmasked(promoters: Promoters, is_usable: Array, features: Array) -> None:
    """A mask that counts species is meant to leave little."""
    share = np.average(np.exp(features[:, -1] * LENGTH_UNIT) * is_usable, weights=np.maximum(promoters.lengths, 1))
    if not is_usable.any() or (share < LEAST_UNMASKED and not promoters.mask.votes):
        raise CismoError(
            f"Only {share:.1%} of the set's DNA lies outside repeats and the mask; check that "
            "it is the right input, or try a milder mask, such as --mask none."
        )


def _weights(comparison: Comparison, is_usable: Array) -> Array:
    """Of the usable regions: 1 in a set, and the normal score of its rank in a ranking."""
    if comparison.ranking is None:
        return np.ones(np.count_nonzero(is_usable))
    values = comparison.ranking.values[is_usable]
    if len(values) < FEWEST_RANKED or np.ptp(values) == 0:
        raise CismoError(
            f"A ranking needs {FEWEST_RANKED} genes or more that have DNA and differ in value, and this has "
            f"{len(values)} with {len(np.unique(values))} different values; give a few genes as --genes."
        )
    scores = normal_scores(values)
    return scores - scores.mean()


def _departures(
    first: Comparison,
    table: AffinityTable,
    reference: Reference,
    rows: Array,
    places: list[Array],
    weightings: list[Weighting],
) -> Departures:
    """`places` are those of each weighting's regions in `rows`. The table is read a slice of those at a time."""
    starts, all_places, matrices = offsets_of(map(len, places)), np.concatenate(places), table.scoring.matrices
    weights, runner = np.concatenate([weighting.weights for weighting in weightings]), table.runner
    runner.choose_device(SECONDS_PER_WINDOW * len(weights) * len(matrices))
    sums, allowance = np.zeros((len(weightings), len(matrices)), np.int64), np.zeros(len(matrices))
    for at in range(0, len(rows), ROWS_AT_ONCE):
        (inside,) = np.nonzero((all_places >= at) & (all_places < at + ROWS_AT_ONCE))
        sets = SparseWeights(inside.searchsorted(starts), (all_places[inside] - at).astype(np.int32), weights[inside])
        affinities = reference.model.affinities(table.take(rows[at : at + ROWS_AT_ONCE], ["summed"])[0])
        sums += runner.compute("Summing over sets", partial(_product, sets), [affinities])[0]
    if first.has_only_shuffles:  # such a set has a reference of its own
        size = len(first.promoters), int(first.promoters.source.regions.n_acgt[first.promoters.rows].sum())
        allowance[:] = [usual_shift(matrix.frequencies, *size) for matrix in matrices]
    return reference.model.departures(weightings, sums, allowance)


def _product(sets: SparseWeights, affinities: Array, device: str) -> Array:
    return weighted_sums(get_device(device), sets, get_device(device).put(affinities))


def affinities_of(table: AffinityTable, rows: Array, adjusted: bool) -> Array:
    """Float32 of shape (rows, matrices): bits, or standard deviations from what composition predicts."""
    table.provide(rows)
    model = None
    if adjusted:
        everything = Promoters(table.source, table.source.regions.once_each(np.arange(len(table.source))), table.mask)
        model = plan_whole(everything, seed=0).fit(table).model
    values = np.empty((len(rows), len(table.scoring.matrices)), np.float32)
    for at in range(0, len(rows), ROWS_AT_ONCE):
        is_usable, features, codes = table.take(rows[at : at + ROWS_AT_ONCE], ["is_usable", "features", "summed"])
        own = to_bits(codes) if model is None else model.standardised(codes, model.basis.design(features)).round(4)
        values[at : at + ROWS_AT_ONCE] = np.where(is_usable[:, None], own, np.nan)
    return values
