"""The search for new motifs, from a set and its control to named motifs with p-values."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cismo.engine.compare import Names, best_matches
from cismo.engine.dna import Array
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix
from cismo.engine.motifs import paper
from cismo.engine.motifs.contrasts import SearchSettings
from cismo.engine.motifs.discovery import WORDS_LISTED, Rankings
from cismo.engine.motifs.null_sets import SMALLEST, tail_probability
from cismo.engine.motifs.seeding import RANKED
from cismo.engine.oligomers.background import longest_filled
from cismo.engine.oligomers.search import OligomerSearch
from cismo.engine.provenance import Discovery, Origin, SearchOptions
from cismo.engine.statistics import SIGNIFICANT
from cismo.engine.words import LONGEST_COUNTED
from cismo.errors import CismoError
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import Source
from cismo.methods.backgrounds import Background, rank_oligomers, word_counts
from cismo.methods.controls import SHUFFLES, Comparison, can_be_joined, is_too_short, recut
from cismo.methods.input_facts import describe_input
from cismo.methods.job import Job
from cismo.methods.motifs.plans import AlonePlan, Found, Motif, MotifSearch, Plan, RankingPlan, SetPlan, find_all
from cismo.methods.motifs.pools import PoolPlan, own_pool, part_of, shared_pool
from cismo.methods.motifs.significance import NullSets
from cismo.options.analyses import MotifsOptions

log = logging.getLogger(__name__)
LONGEST_REGION, MOST_BASES, MOST_BASES_FOR_PAPER = 200_000, 30_000_000, 500_000_000
FEWEST_RANKED, MOST_RANKED_BASES = 50, 120_000_000


class Searched(NamedTuple):
    """What the default search found in one set, with the best scores of its null sets."""

    found: Found
    null: Array
    facts: dict[str, Any]  # for run.json


def search_together(job: Job, options: MotifsOptions, comparisons: Sequence[Comparison]) -> Sequence[Searched | None]:
    """The work that sets share, spread over the job's runner. Under --paper there is none."""
    if options.paper:
        return [None] * len(comparisons)
    recorded = _recorded(options)
    with job.timed("background"):
        plans = [_plan(job, comparison, recorded) for comparison in comparisons]
    with job.timed("search"):
        sets = list(zip(plans, find_all(job.runner, _settings(recorded), plans, options.n_motifs), strict=True))
    tested = [number for number, (_, found) in enumerate(sets) if found.motifs and options.null_sets != 0]
    with job.timed("null sets"):
        null_sets = NullSets(job.runner, _settings(recorded), options.seed)
        nulls = dict(zip(tested, null_sets.of_each([sets[k] for k in tested], options.null_sets), strict=True))
    searched = []
    for number, (plan, found) in enumerate(sets):
        null = nulls.get(number, np.empty(0))
        facts = {"null_description": plan.null_description, "null_sets": len(null), "is_tested": number in nulls}
        facts |= {"device": job.runner.device}  # a batch's sets are finished on CPUs
        searched.append(Searched(found, null, facts | {"conservation_weighted": plan.conserved}))
    return searched


def finish(
    job: Job, options: MotifsOptions, comparison: Comparison, searched: Searched | None, known: Sequence[Matrix]
) -> MotifSearch:
    """The rest, for one set: its p-values, names and warnings."""
    recorded, promoters = _recorded(options), comparison.promoters
    if searched is None:
        found = _search_as_paper(job, comparison, _searches(recorded))
    else:
        found = _with_p_values(options, comparison, searched)
    with job.timed("naming"):
        names = resident.names.get(tuple(known), partial(Names, known))
        matches = best_matches([motif.matrix for motif in found.motifs], names)
    discovery = Discovery(promoters.source.path.name, len(promoters), recorded, promoters.sketch(found.promoters))
    motifs = []
    for rank, (motif, own_matches) in enumerate(zip(found.motifs, matches, strict=True), 1):
        matrix = replace(motif.matrix, origin=Origin(discovery, rank, motif.p_value))
        motifs.append(replace(motif, matrix=matrix, matches=tuple(own_matches)))
    return replace(found, motifs=motifs)


def _recorded(options: MotifsOptions) -> SearchOptions:
    words = options.mismatches_by_width
    return SearchOptions(
        options.paper, options.mask, tuple(words), tuple(words.values()), options.quorum, options.strand, options.seed
    )


def _settings(options: SearchOptions) -> SearchSettings:
    return SearchSettings(options.strand == "both", tuple(_searches(options)))


def find_again(job: Job, comparison: Comparison, discovery: Discovery, n_motifs: int) -> list[Matrix]:
    """The best motifs of an earlier discovery's method, on other promoters."""
    options, searches = discovery.options, _searches(discovery.options)
    mask = Mask.parse(options.mask, len(comparison.promoters.source.species))
    if comparison.promoters.mask.kind == "none" and mask.kind == "repeats":
        mask = Mask("none")  # the control may mark no repeats
    promoters, universe = replace(comparison.promoters, mask=mask), comparison.universe
    if options.paper:
        return [motif.matrix for motif in follow_paper(job, promoters, None, searches)[0][:n_motifs]]
    if universe is not None:
        is_aligned = set(promoters.source.species) <= set(universe.source.species)
        universe = replace(universe, mask=mask) if is_aligned or not mask.votes else None
    plan = _plan(job, Comparison(promoters, universe, given=True), options)
    return [motif.matrix for motif in find_all(job.runner, _settings(options), [plan], n_motifs)[0].motifs]


def check_size(comparison: Comparison, paper: bool) -> None:
    promoters, is_ranking = comparison.promoters, comparison.ranking is not None
    lengths, most_bases = promoters.lengths, MOST_BASES_FOR_PAPER if paper else MOST_BASES
    if lengths.max() > LONGEST_REGION:
        raise CismoError(
            f"{promoters.names[lengths.argmax()]} has {lengths.max():,} bases and `motifs` takes regions of up to "
            f"{LONGEST_REGION:,}. Cut promoters or peaks out of it with `cismo build --genome FILE --annotation FILE`."
        )
    if is_ranking and len(promoters) < FEWEST_RANKED:
        raise CismoError(
            f"A ranking needs values for at least {FEWEST_RANKED} genes, not {len(promoters)}; "
            "give so few as a set, with --genes."
        )
    if is_ranking and lengths.sum() > MOST_RANKED_BASES:
        raise CismoError(
            f"The ranked regions have {lengths.sum():,} bases and the limit is {MOST_RANKED_BASES:,}; "
            "build shorter promoters, or take the best genes as a set with --genes and --top."
        )
    if not is_ranking and lengths.sum() > most_bases:
        raise CismoError(
            f"The set has {lengths.sum():,} bases and the limit is {most_bases:,}; "
            "choose the co-regulated genes with --genes, or the best with --top."
        )
    promoters.load_searchable()


def _searches(options: SearchOptions) -> list[OligomerSearch]:
    n_kept = WORDS_LISTED if options.paper else RANKED
    return [
        OligomerSearch(width, mismatches, options.strand == "both", options.quorum, n_kept)
        for width, mismatches in zip(options.widths, options.mismatches, strict=True)
    ]


def _search_as_paper(job: Job, comparison: Comparison, searches: list[OligomerSearch]) -> MotifSearch:
    promoters, control = comparison.promoters, None if comparison.universe is None else comparison.universe.source
    sequences = promoters.load()
    warn_of_thin_background(promoters, control, searches)
    motifs, rankings = follow_paper(job, promoters, control, searches)
    return MotifSearch(promoters, sequences, motifs, rankings, np.empty(0), describe_input(promoters))


def _with_p_values(options: MotifsOptions, comparison: Comparison, searched: Searched) -> MotifSearch:
    (found, null, facts), promoters = searched, comparison.promoters
    if options.mask == "auto" and promoters.source.species and not facts["conservation_weighted"]:
        log.warning("The control lacks the aligned species, so conservation is not used; --control-genes keeps it.")
    motifs = found.motifs
    if facts["is_tested"]:
        motifs = [replace(one, p_value=tail_probability(one.score, null) if len(null) else SMALLEST) for one in motifs]
    motifs = sorted(motifs, key=lambda one: one.end != "high" or one.p_value > SIGNIFICANT)
    motifs = [
        replace(one, matrix=replace(one.matrix, id=f"m{rank}_{one.consensus}")) for rank, one in enumerate(motifs, 1)
    ]
    control = SHUFFLES if comparison.universe is None else f"{comparison.kind} matched in length, GC and CpG content"
    facts = describe_input(promoters, found.control, control) | facts | ({"ends": found.ends} if found.ends else {})
    return MotifSearch(found.promoters, found.promoters.load(), motifs, found.rankings, null, facts)


def _plan(job: Job, comparison: Comparison, options: SearchOptions) -> Plan:
    promoters, universe, source = comparison.promoters, comparison.universe, comparison.promoters.source
    conserved = options.mask == "auto" and bool(source.species)
    if conserved and universe is not None:
        conserved = set(source.species) <= set(universe.source.species)
        if conserved and universe.source is not source:
            universe = replace(universe, source=universe.source.with_species(source.species))
    both_strands = options.strand == "both"
    if universe is None and comparison.ranking is not None:
        pool = PoolPlan((promoters,), conserved, both_strands, once_each=True)
        return RankingPlan(promoters, conserved, pool, comparison.ranking)
    if universe is None:
        return AlonePlan(promoters, conserved, None)
    if not conserved and is_too_short(universe, promoters) and can_be_joined(universe, promoters):
        universe = recut(part_of(universe, promoters), promoters.lengths, may_join=True)
    if universe.source is source and not comparison.given:
        pool = shared_pool(job, promoters, conserved, both_strands)
        in_pool = np.flatnonzero(~np.isin(pool.parts[0].rows, universe.rows, kind="table"))
    else:
        pool = own_pool(promoters, universe, conserved, both_strands)
        in_pool = len(pool.parts[0]) + np.arange(len(promoters))
    return SetPlan(promoters, conserved, pool, in_pool)


def follow_paper(
    job: Job, promoters: Promoters, control: Source | None, searches: list[OligomerSearch]
) -> tuple[list[Motif], Rankings]:
    """The background is all of `control`, or else all of the promoters' source."""
    universe, both_strands = promoters.source if control is None else control, searches[0].both_strands
    sequences = promoters.load()
    with job.timed("background"):
        (counts,) = word_counts(job.runner, universe, [Mask("none")])
    # A full table of the set's own words would hide its motifs.
    core = longest_filled(counts, per_word=100) if _is_own_background(promoters, control) else LONGEST_COUNTED
    with job.timed("search"):
        rankings = rank_oligomers(job.runner, promoters, Background(universe, counts, core), searches)
    found = []
    for number, oligomer in enumerate(paper.select(rankings, both_strands), 1):
        letters, sites = paper.locate(sequences, oligomer, both_strands)
        matrix = Matrix(f"m{number}_{oligomer.word}", "", letters)
        found.append(Motif(matrix, sites, oligomer.word, oligomer.word, oligomer.score, str(promoters.mask)))
    return found, rankings


def warn_of_thin_background(promoters: Promoters, control: Source | None, searches: list[OligomerSearch]) -> None:
    n_bases = int((promoters.source if control is None else control).regions.n_acgt.sum())
    if _is_own_background(promoters, control):
        log.warning("The set is its own background; all promoters, as --control or in INPUT, make a better one.")
    elif 2 * n_bases < 4**LONGEST_COUNTED:
        log.warning("The background has only %d bases, too few to tell common words from rare.", n_bases)
    if not any(other.width == search.width + 2 for search in searches for other in searches):
        log.warning("The paper reports a word only if a width 2 longer or shorter agrees; add such a width.")


def _is_own_background(promoters: Promoters, control: Source | None) -> bool:
    return control is None and 2 * len(promoters) > len(promoters.source)
