"""One list of families, from the known matrices that go with a set and the new motifs that it holds."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from cismo.engine.compare import RELATIVES, gives_name, similarities
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.statistics import SIGNIFICANT, q_values
from cismo.errors import CismoError
from cismo.methods.centring import Centring, find_centring
from cismo.methods.controls import Comparison
from cismo.methods.enrich.details import Detailed, describe, list_sites
from cismo.methods.enrich.findings import score_untested, test_sets
from cismo.methods.job import Job
from cismo.methods.motifs import search as motif_search
from cismo.methods.motifs.plans import Motif, MotifSearch
from cismo.methods.spacing import Spaced, find_spacings
from cismo.options.analyses import FindOptions, MotifsOptions

log = logging.getLogger(__name__)
FEWEST_ROWS = 10  # which are also the most whose spacings are tested


class Evidence(NamedTuple):
    """A known matrix or a new motif, by its number among those that were described together."""

    detailed: Detailed
    number: int
    is_up: bool
    chance: float  # its p-value over its share of the 5%: each method has half, and the known matrices share theirs

    @property
    def matrix(self) -> Matrix:
        return self.detailed.tested.matrices[self.number]


@dataclass(eq=False)
class Row:
    family: str
    lead: Evidence  # whose logo and sites it has
    chance: float  # the least of its evidence
    new_motif: Matrix | None = None
    echoes: list[str] = field(default_factory=list)  # other families, whose enrichment it accounts for


@dataclass(frozen=True)
class Merged:
    """The lists and arrays are by row, best first."""

    rows: list[Row]
    q_values: Array
    sites: list[Sites]  # in `known.listed`
    centring: Centring
    spaced: Spaced | None  # of the significant rows, in peaks
    known: Detailed
    search: MotifSearch | None

    def members(self, row: Row) -> list[Matrix]:
        """The known matrices of its family, those that go its way most strongly first."""
        tested = self.known.tested
        order = np.argsort(-tested.z if row.lead.is_up else tested.z, kind="stable").tolist()
        return [tested.matrices[number] for number in order if tested.matrices[number].family == row.family]


def search_for_find(
    job: Job, options: FindOptions, comparisons: Sequence[Comparison]
) -> list[motif_search.Searched | None]:
    """None for a set in which new motifs are not sought."""
    chosen = [_to_search(options, comparison) for comparison in comparisons]
    searches = iter(motif_search.search_together(job, _of_search(options), list(filter(None, chosen))))
    return [next(searches) if comparison else None for comparison in chosen]


def find_in_sets(
    job: Job,
    options: FindOptions,
    comparisons: Sequence[Comparison],
    searches: Sequence[motif_search.Searched | None],
    library: Sequence[Matrix],
) -> Iterator[Merged]:
    all_tested = test_sets(job, options, comparisons, library)
    for comparison, searched, tested in zip(comparisons, searches, all_tested, strict=True):
        if isinstance(tested, CismoError):
            raise tested
        known = describe(job, tested)
        search = motif_search.finish(job, _of_search(options), comparison, searched, library) if searched else None
        rows = _known_rows(known)
        if search and search.motifs:
            new = describe(job, score_untested(tested.scored, [motif.matrix for motif in search.motifs]))
            for number, motif in enumerate(search.motifs):
                # The number of motifs this good that chance gives; a p-value cannot tell one from many.
                expected = -math.log1p(-motif.p_value) if motif.p_value < 1 else math.inf
                _add_motif(rows, motif, Evidence(new, number, motif.end != "low", 2 * expected))
        yield _completed(job, options, list(rows.values()), known, search)


def _of_search(options: FindOptions) -> MotifsOptions:
    shared = {name: getattr(options, name) for name in ("input", "mask", "strand", "seed", "treat_as", "null_sets")}
    return MotifsOptions(**shared, n_motifs=max(options.n_motifs, 1))


def _to_search(options: FindOptions, comparison: Comparison) -> Comparison | None:
    """The known matrices still answer for a set that the search cannot take."""
    if not options.n_motifs:
        return None
    try:
        motif_search.check_size(comparison, paper=False)
    except CismoError as error:
        log.warning("New motifs are not sought. %s", error)
        return None
    return comparison


def _known_rows(known: Detailed) -> dict[str, Row]:
    """By family. One that only echoes a finding goes by that finding's row, which lists it."""
    tested, matrices = known.tested, known.tested.matrices
    is_ranking = tested.scored.comparison.ranking is not None
    # A set is asked only what it is rich in, which halves the two-sided p-value.
    p_values = tested.p_values if is_ranking else np.where(tested.z > 0, tested.p_values / 2, 1 - tested.p_values / 2)
    order = np.lexsort((-np.abs(tested.z), p_values, known.echo_of >= 0))
    rows, by_finding = dict[str, Row](), dict[int, Row]()
    for number in order[~np.isnan(p_values[order])].tolist():
        matrix, z, finding = matrices[number], tested.z[number], int(known.echo_of[number])
        row = rows.get(matrix.family)
        if row is None and finding >= 0 and finding in by_finding:
            rows[matrix.family] = by_finding[finding]
            by_finding[finding].echoes.append(matrix.family)
        elif row is None:
            chance = 2 * len(matrices) * p_values[number]
            lead = Evidence(known, number, bool(z > 0 or not is_ranking), chance)
            rows[matrix.family] = by_finding[number] = Row(matrix.family, lead, chance)
    return rows


def _add_motif(rows: dict[str, Row], motif: Motif, new: Evidence) -> None:
    """It joins the finding that it resembles most, else the family that it is named for, else no row."""
    named = [match.matrix for match in motif.matches if gives_name(match.similarity, match.q_value)]
    findings = [row for row in rows.values() if row.chance <= SIGNIFICANT and row.lead.is_up == new.is_up]
    row = rows.get(named[0].family) if named else None
    if findings:
        (alike,) = similarities([new.matrix.frequencies], [finding.lead.matrix.frequencies for finding in findings])
        if alike.max() >= RELATIVES and row not in findings:
            row = findings[alike.argmax()]
    if row is not None and row.chance <= max(new.chance, SIGNIFICANT):
        if row.lead.is_up == new.is_up:
            row.chance, row.new_motif = min(row.chance, new.chance), row.new_motif or new.matrix
            return
        row = None
    if row is None:
        family = f"new motif {motif.consensus}"
        rows.setdefault(family, Row(family, new, new.chance, new.matrix))
    else:  # which its known matrices alone would not have made significant
        row.lead, row.chance, row.new_motif = new, new.chance, new.matrix


def _completed(job: Job, options: FindOptions, rows: list[Row], known: Detailed, search: MotifSearch | None) -> Merged:
    """The q-values are Benjamini and Hochberg's with weights, and a row is one discovery."""
    rows = sorted(dict.fromkeys(rows), key=lambda row: row.chance)
    q = q_values(np.array([row.chance for row in rows]), n_tests=1)
    n_significant = int(np.count_nonzero(q <= SIGNIFICANT))
    # As in `enrich` and `motifs`, the findings that go up come before those that go down.
    order = sorted(range(n_significant), key=lambda number: not rows[number].lead.is_up)
    order += range(n_significant, min(FEWEST_ROWS, len(rows)))
    rows, q = [rows[number] for number in order], q[order]
    matrices, sites = [row.lead.matrix for row in rows], dict[Matrix, Sites]()
    for detailed in dict.fromkeys(row.lead.detailed for row in rows):
        sites |= list_sites(job, detailed, [row.lead.number for row in rows if row.lead.detailed is detailed])
    listed = replace(known.tested.scored.comparison, promoters=known.listed)
    centring, spaced = find_centring(job, listed, matrices, options.treat_as, options.strand == "both"), None
    if centring.p_values is not None and n_significant:
        spaced = find_spacings(job, known.listed, matrices[: min(n_significant, FEWEST_ROWS)])
    return Merged(rows, q, [sites[matrix] for matrix in matrices], centring, spaced, known, search)
