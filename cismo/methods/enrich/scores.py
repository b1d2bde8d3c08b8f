"""A z-score for each matrix in each of many sets and rankings, from one product with the table."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.affinity import traits
from cismo.engine.affinity.null import WEIGHT_UNIT, Contrast, Departures
from cismo.engine.affinity.product import SparseWeights, weighted_sums
from cismo.engine.composition.shuffles import usual_shift
from cismo.engine.device import get_device
from cismo.engine.dna import Array, offsets_of, to_ascii
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix
from cismo.engine.statistics import normal_scores
from cismo.errors import CismoError
from cismo.io.peaks import summits_of
from cismo.io.promoters import Promoters, load_once_each
from cismo.io.region import Region
from cismo.io.source import MemorySource, Source
from cismo.methods.controls import Comparison
from cismo.methods.enrich.reference import Reference, ReferencePlan, needs_recutting, plan_reference
from cismo.methods.enrich.table import RegionTable, Scoring, background_letters
from cismo.options.enrich import TableOptions

log = logging.getLogger(__name__)
SETS_AT_ONCE, WEIGHTS_AT_ONCE, ROWS_AT_ONCE = 512, 1 << 18, 1 << 12
FEWEST_RANKED = 10
# Copies are one observation. It weighs more if it was listed twice, as a promoter is when both of its genes respond.
MOST_GENES_COUNTED = 2
SECONDS_PER_TERM = 2e-10  # of the product, on one core


@dataclass(frozen=True)
class Scored:
    """One set or ranking. `rows` are those of the table that it has in the contrast: the ones with unmasked DNA."""

    comparison: Comparison
    table: RegionTable
    reference: Reference
    rows: Array
    contrast: Contrast
    departures: Departures  # with one value for each matrix
    regions: Promoters  # of the table: the comparison's, or against shuffles those without their shared DNA


class Tables:
    """The tables that the sets of one job need: nearly always one."""

    def __init__(self, runner: Runner, options: TableOptions, matrices: Sequence[Matrix]) -> None:
        self._runner, self._options, self._matrices = runner, options, matrices
        self._tables: dict[object, RegionTable] = {}

    def of_source(self, source: Source) -> RegionTable:
        """The one that serves its rankings, and its sets against its other regions."""
        return self._table(source, Mask.parse(self._options.mask, len(source.species)), True, True)

    def of(self, comparison: Comparison) -> RegionTable:
        promoters, universe = comparison.promoters, comparison.universe
        source = promoters.source
        if comparison.ranking is not None:
            is_same_source = is_aligned = True
        elif universe is None or needs_recutting(comparison):
            is_same_source = is_aligned = False
        else:
            is_same_source, is_aligned = universe.source is source, universe.source.species == source.species
        if self._options.mask == "auto" and source.species and not is_aligned and universe is not None:
            log.warning("The control is not aligned as the set is, so conservation is not used.")
        if _has_only_shuffles(comparison):
            return RegionTable(self._runner, source, promoters.mask, self._scoring(source, False, False), keep=False)
        return self._table(source, promoters.mask, is_same_source, is_aligned)

    def _table(self, source: Source, mask: Mask, is_same_source: bool, is_aligned: bool) -> RegionTable:
        key = source.identity, mask, is_same_source, is_aligned
        if key not in self._tables:
            self._tables[key] = RegionTable(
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
            by_position=is_same_source and summits_of(source.catalog, np.arange(1), self._options.treat_as) is None,
        )


class _Planned(NamedTuple):
    comparison: Comparison
    table: RegionTable
    plan: ReferencePlan


def score_sets(tables: Tables, comparisons: Sequence[Comparison], seed: int) -> Iterator[Scored | CismoError]:
    """In their order, with an error in the place of a set that cannot be scored."""
    for chunk in _in_chunks(comparisons):
        planned = [_Planned(one, tables.of(one), plan_reference(one, seed)) for one in map(_without_copies, chunk)]
        by_reference, needed = defaultdict(list), defaultdict(list)
        for number, (comparison, table, plan) in enumerate(planned):
            by_reference[plan.key(table)].append(number)
            needed[table].append(comparison.promoters.rows)
        for numbers in by_reference.values():
            needed[planned[numbers[0]].table].append(planned[numbers[0]].plan.rows)
        for table, rows in needed.items():
            table.provide(np.unique(np.concatenate(rows)))
        scored: dict[int, Scored | CismoError] = {}
        for numbers in by_reference.values():
            _, table, plan = planned[numbers[0]]
            own = _score_together(table, plan.fit(table), [planned[number].comparison for number in numbers])
            scored.update(zip(numbers, own, strict=True))
        for number, comparison in enumerate(chunk):
            own_score = scored[number]
            yield replace(own_score, comparison=comparison) if isinstance(own_score, Scored) else own_score


def score_again(scored: Scored, scoring: Scoring) -> Array:
    """Each matrix's z under another scoring of the same set and reference; 0 if that leaves too little DNA."""
    table = RegionTable(scored.table.runner, scored.table.source, scored.table.mask, scoring, keep=False)
    plan = scored.reference.plan
    table.provide(np.union1d(scored.regions.rows, plan.rows))
    (again,) = _score_together(table, plan.fit(table), [replace(scored.comparison, promoters=scored.regions)])
    return again.departures.z if isinstance(again, Scored) else np.zeros(len(scoring.matrices))


def _without_copies(comparison: Comparison) -> Comparison:
    """Other real DNA would hold copies of a repeat too, but shuffles hold none. Against them, it counts once."""
    if not _has_only_shuffles(comparison):
        return comparison
    promoters = comparison.promoters
    sequences, _ = load_once_each([promoters])
    regions = (Region(str(number), to_ascii(sequences[number])) for number in range(len(sequences)))
    source = MemorySource(promoters.source.path, regions)
    return replace(comparison, promoters=Promoters(source, np.arange(len(source)), Mask("none")))


def _has_only_shuffles(comparison: Comparison) -> bool:
    return comparison.universe is None and comparison.ranking is None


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
    table: RegionTable, reference: Reference, comparisons: Sequence[Comparison]
) -> Iterator[Scored | CismoError]:
    rows = np.unique(np.concatenate([comparison.promoters.rows for comparison in comparisons]))
    counts, sketches = table.take(rows, ["counts", "sketch"])
    is_usable, in_reference = counts[:, traits.N_BASES] >= traits.FEWEST_BASES, np.isin(rows, reference.rows)
    design = reference.model.adjustment.design(traits.covariates(counts))
    places, contrasts, failures = {}, {}, {}  # by the number of the comparison
    for number, comparison in enumerate(comparisons):
        own = rows.searchsorted(comparison.promoters.rows)
        try:
            weights = _weights(comparison, is_usable[own])
        except CismoError as error:
            failures[number] = error
            continue
        places[number] = own = own[is_usable[own]]
        copies = traits.count_copies(sketches[own])
        shared_out = np.rint(WEIGHT_UNIT * weights * np.minimum(copies, MOST_GENES_COUNTED) / copies)
        if comparison.ranking is None:
            shared_out = np.maximum(shared_out, 1)
        contrasts[number] = Contrast(shared_out.astype(np.int16), copies, design[own], in_reference[own])

    departures: Iterator[tuple[Array, ...]] = iter(())
    if contrasts:
        sums = _weighted_sums(table, reference, rows, list(places.values()), list(contrasts.values()))
        allowance = _allowance(comparisons[0], table.scoring.matrices)
        departures = zip(*reference.model.departures(list(contrasts.values()), sums, allowance), strict=True)
    for number, comparison in enumerate(comparisons):
        if number in failures:
            yield failures[number]
        else:
            yield Scored(
                comparison,
                table,
                reference,
                rows[places[number]],
                contrasts[number],
                Departures(*next(departures)),
                comparison.promoters,
            )


def _weights(comparison: Comparison, is_usable: Array) -> Array:
    """Of the usable regions: 1 in a set, and the normal score of its rank in a ranking."""
    if not is_usable.any():
        raise CismoError(
            f"No region has {traits.FEWEST_BASES} bases outside repeats and the mask; check that it is the right "
            "input, or try a milder mask, such as --mask none."
        )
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


def _allowance(comparison: Comparison, matrices: Sequence[Matrix]) -> Array:
    """Against shuffles, each set has a reference of its own."""
    if not _has_only_shuffles(comparison):
        return np.zeros(len(matrices))
    return np.array([usual_shift(matrix.frequencies, len(comparison.promoters)) for matrix in matrices])


def _weighted_sums(
    table: RegionTable, reference: Reference, rows: Array, places: list[Array], contrasts: list[Contrast]
) -> Array:
    """`places` are those of each contrast's regions in `rows`. The table is read a slice of those at a time."""
    starts, all_places = offsets_of(map(len, places)), np.concatenate(places)
    weights, runner = np.concatenate([contrast.weights for contrast in contrasts]), table.runner
    runner.choose_device(SECONDS_PER_TERM * len(weights) * len(table.scoring.matrices))
    sums = np.zeros((len(contrasts), len(table.scoring.matrices)), np.int64)
    for first in range(0, len(rows), ROWS_AT_ONCE):
        (inside,) = np.nonzero((all_places >= first) & (all_places < first + ROWS_AT_ONCE))
        sets = SparseWeights(
            inside.searchsorted(starts), (all_places[inside] - first).astype(np.int32), weights[inside]
        )
        affinities = reference.model.affinities(*table.take(rows[first : first + ROWS_AT_ONCE], ["summed"]))
        sums += runner.compute("Summing over sets", partial(_product, sets), [affinities])[0]
    return sums


def _product(sets: SparseWeights, affinities: Array, device: str) -> Array:
    return weighted_sums(get_device(device), sets, affinities)
