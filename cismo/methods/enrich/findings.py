"""p-values and q-values, and which of the significant matrices are findings and which their echoes.

A motif that cismo found is never tested on the DNA that it was found in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cismo.engine.affinity.null import NEVER_SIGNIFICANT
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.provenance import Discovery
from cismo.engine.scan.sites import SITE_P, Core
from cismo.engine.statistics import SIGNIFICANT, q_values, two_sided
from cismo.errors import CismoError
from cismo.methods.controls import Comparison
from cismo.methods.enrich.scores import ScoredSet, Tables, score_again, score_sets
from cismo.methods.job import Job
from cismo.options.analyses import EnrichOptions

THE_SET, OTHER_GENES, DISCOVERY, NOTHING = "set", "other genes", "discovery", "nothing"  # what a p-value rests on
SAME_SET = 0.8  # the share of their regions that two sets must have in common
DILUTION = 10  # a universe so many times a search's set is not swayed by it, and is not read to find it
ERASED_CHANCES = SITE_P * np.array([0, 1, 4])  # a matrix that leads again loses its weaker sites too


@dataclass(frozen=True)
class Tested:
    """The arrays are by matrix, in the library's order."""

    scored: ScoredSet
    z: Array
    p_values: Array
    q_values: Array
    tested_on: Array
    retested: dict[int, ScoredSet]  # by matrix: the other genes that it was tested on

    @property
    def matrices(self) -> Sequence[Matrix]:
        return self.scored.table.scoring.matrices

    @property
    def order(self) -> Array:
        """Enrichment, best first; then depletion, strongest first; then what was not tested."""
        return np.lexsort(self._sort_keys()[::-1])

    @property
    def best(self) -> int:
        """The first of that order, without sorting."""
        leading = np.arange(len(self.z))
        for key in self._sort_keys():
            leading = leading[~(key[leading] > np.fmin.reduce(key[leading]))]
        return int(leading[0])

    def _sort_keys(self) -> list[Array]:
        strength = np.abs(self.scored.departures.slope) / self.scored.departures.standard_error
        is_depleted = (self.z < 0) | ((self.z == 0) & (self.scored.departures.slope < 0))
        return [np.isnan(self.z), is_depleted, self.q_values, -np.abs(self.z), -strength]

    @property
    def is_significant(self) -> Array:
        return self.q_values <= SIGNIFICANT

    @cached_property
    def kin(self) -> Array:
        """A number that the matrices of one family and one direction share."""
        families = [matrix.family for matrix in self.matrices]
        return 2 * np.unique(families, return_inverse=True)[1] + (self.z < 0)

    def headline(self) -> dict[str, Any]:
        """Its columns in the summary of a batch."""
        matrices, best = self.matrices, self.best
        is_depleted = self.is_significant & (self.z < 0)
        return {
            "regions": len(self.scored.comparison.promoters),
            "enriched": int(np.count_nonzero(self.is_significant & (self.z > 0))),
            "family": matrices[best].family,
            "best": matrices[best].label,
            "q_value": None if np.isnan(self.q_values[best]) else float(self.q_values[best]),
            "depleted": int(np.count_nonzero(is_depleted)),
            "most_depleted": matrices[int(np.nanargmin(self.z))].label if is_depleted.any() else "",
        }


def test_sets(
    job: Job, options: EnrichOptions, comparisons: Sequence[Comparison], matrices: Sequence[Matrix]
) -> Iterator[Tested | CismoError]:
    """In their order, with an error in the place of a set that cannot be tested."""
    tables = Tables(job.runner, options, matrices)
    new_motifs = {number: matrix for number, matrix in enumerate(matrices) if matrix.origin}
    all_scored = score_sets(tables, comparisons, options.seed)
    for _ in comparisons:
        with job.timed("affinities"):
            scored = next(all_scored)
        yield scored if isinstance(scored, CismoError) else _test(tables, scored, new_motifs, options.seed)


def score_untested(scored: ScoredSet, motifs: Sequence[Matrix]) -> Tested:
    """Motifs that were found in this very set get a z, to describe them by, and no p-value."""
    again, missing = score_again(scored, replace(scored.table.scoring, matrices=motifs)), np.full(len(motifs), np.nan)
    return Tested(again, again.departures.z, missing, missing, np.full(len(motifs), NOTHING, object), {})


def _test(tables: Tables, scored: ScoredSet, new_motifs: dict[int, Matrix], seed: int) -> Tested:
    from scipy.special import ndtri

    z, retested = scored.departures.z.copy(), dict[int, ScoredSet]()
    tested_on, of_discovery = np.array([THE_SET], object).repeat(len(z)), dict[int, float]()
    origins = {number: matrix.origin for number, matrix in new_motifs.items() if matrix.origin}
    comparison = scored.comparison
    for discovery in dict.fromkeys(origin.discovery for origin in origins.values()):
        numbers = [number for number, origin in origins.items() if origin.discovery is discovery]
        seen = comparison.promoters.seen_by(discovery) if discovery else np.ones(len(comparison.promoters), bool)
        seen_controls = _seen_controls(comparison, discovery)
        if not seen.any() and not seen_controls.any():
            continue
        z[numbers], tested_on[numbers] = np.nan, NOTHING
        is_same_set = discovery and seen.sum() >= SAME_SET * max(len(seen), discovery.n_regions)
        if is_same_set and comparison.ranking is None:
            of_discovery |= {k: origins[k].p_value for k in numbers if not np.isnan(origins[k].p_value)}
        elif (unseen := _without(comparison, seen, seen_controls)) and isinstance(
            again := next(score_sets(tables, [unseen], seed)), ScoredSet
        ):
            z[numbers], tested_on[numbers] = again.departures.z[numbers], OTHER_GENES if seen.any() else THE_SET
            retested |= dict.fromkeys(numbers, again)

    p_values = two_sided(z)
    adjusted = q_values(p_values)
    for number, p_value in of_discovery.items():  # which allows for its whole search already
        p_values[number] = adjusted[number] = p_value
        z[number], tested_on[number] = round(-ndtri(p_value / 2), 4), DISCOVERY
    return Tested(scored, z, p_values, adjusted, tested_on, retested)


def _seen_controls(comparison: Comparison, discovery: Discovery | None) -> Array:
    """For each region of the universe. A motif looks depleted in any set beside the genes that it was found in."""
    universe = comparison.universe
    if universe is None or discovery is None or len(universe) > DILUTION * discovery.n_regions:
        return np.zeros(0 if universe is None else len(universe), bool)
    return universe.seen_by(discovery)


def _without(comparison: Comparison, seen: Array, seen_controls: Array) -> Comparison | None:
    """None if that leaves nothing of the set, or of its universe."""
    universe = comparison.universe
    if seen.all() or (universe is not None and seen_controls.all()):
        return None
    if universe is not None:
        universe = replace(universe, rows=universe.rows[~seen_controls])
    unseen = replace(comparison.promoters, rows=comparison.promoters.rows[~seen])
    ranking = None if comparison.ranking is None else comparison.ranking.take(~seen)
    return replace(comparison, promoters=unseen, universe=universe, ranking=ranking, pool=None)


def find_echoes(tested: Tested) -> Array:
    """For each significant matrix, the finding that accounts for it; else -1."""
    findings, causes = _findings(tested)
    for finding in findings:
        causes[tested.kin == tested.kin[finding]] = finding
    causes[findings] = -1
    return np.where(tested.is_significant, causes, -1)


def _findings(tested: Tested) -> tuple[list[int], Array]:
    """Strongest first; and for each other matrix that was tested again, the finding that cost it most."""
    scoring, matrices = tested.scored.table.scoring, tested.matrices
    findings, causes, greatest_loss = list[int](), np.full(len(matrices), -1), np.full(len(matrices), -np.inf)
    strength = at_first = np.where(tested.is_significant, np.abs(tested.z), 0)
    n_erasures, kin = np.zeros(len(matrices), int), tested.kin

    def stands_alone(z: Array) -> Array:
        """Benjamini and Hochberg's bar, with each finding as one discovery: its echoes must not lower it."""
        return two_sided(z) * len(matrices) <= SIGNIFICANT * (len(findings) + 1)

    is_open = is_waiting = tested.is_significant
    while is_open.any():
        # A finding's relative may lead too, with sites that the finding's own matrix misses.
        best = int(np.where(is_open, strength, -1).argmax())
        if is_waiting[best]:
            findings.append(best)
        n_erasures[best] += 1
        is_waiting = is_waiting & (kin != kin[findings[-1]]) & ((strength > NEVER_SIGNIFICANT) | (causes < 0))
        if not is_waiting.any():
            break
        may_lead = is_waiting | (np.isin(kin, kin[findings]) & (n_erasures < len(ERASED_CHANCES) - 1))
        again = np.flatnonzero(is_waiting | (may_lead & stands_alone(strength))).tolist()
        erased = [(Core.of(matrices[k]).matrix, ERASED_CHANCES[n]) for k, n in enumerate(n_erasures) if n]
        rescoring = replace(scoring, matrices=[matrices[k] for k in again], erased=erased)
        left = score_again(tested.scored, rescoring).departures
        # Erasing also costs precision, which is no sign of an echo. A matrix that keeps its whole effect keeps its z.
        kept = np.clip(left.slope / tested.scored.departures.slope[again], 0, 1)
        loss = np.zeros(len(matrices))
        loss[again] = strength[again] - np.maximum(left.z * np.sign(tested.z[again]), at_first[again] * kept**2)
        causes[is_waiting & (loss > greatest_loss)] = findings[(kin[findings] == kin[best]).argmax()]
        strength, greatest_loss = np.minimum(strength - loss, at_first), np.maximum(greatest_loss, loss)
        is_open = may_lead & stands_alone(strength) & stands_alone(strength[is_waiting]).any()
    return findings, causes
