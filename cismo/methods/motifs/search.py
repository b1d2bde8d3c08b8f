"""The search for new motifs, from a set and its control to named motifs with p-values."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cismo.cluster.runner import Load
from cismo.engine.compare import Names, best_matches
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix
from cismo.engine.motifs import paper
from cismo.engine.motifs.discovery import WORDS_LISTED
from cismo.engine.motifs.null_sets import ROUNDS, SMALLEST, AloneClass, PoolClass, tail_probability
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
from cismo.methods.controls import SHUFFLES, Comparison
from cismo.methods.input_facts import describe_input
from cismo.methods.job import Job
from cismo.methods.motifs.plans import (
    AlonePlan,
    Found,
    Motif,
    MotifSearch,
    Plan,
    PoolPlan,
    RankingPlan,
    Rankings,
    SetPlan,
    null_distribution,
    own_pool,
    shared_pool,
)
from cismo.options.analyses import MotifsOptions

log = logging.getLogger(__name__)
LONGEST_REGION, MOST_BASES, MOST_BASES_FOR_PAPER = 200_000, 30_000_000, 500_000_000
FEWEST_RANKED, MOST_RANKED_BASES = 50, 120_000_000
WORD_SECONDS = 2.5e-8  # of a CPU core for each base in the table of words, which is all that a GPU takes over


def search_sets(
    job: Job, options: MotifsOptions, comparisons: Sequence[Comparison], known: Sequence[Matrix]
) -> Iterator[MotifSearch]:
    """The `known` matrices only name what was found. Under --paper, a universe stands for its whole source."""
    words = options.mismatches_by_width
    recorded = SearchOptions(
        options.paper, options.mask, tuple(words), tuple(words.values()), options.quorum, options.strand, options.seed
    )
    names = resident.names.get(tuple(known), partial(Names, known))
    for comparison in comparisons:
        if options.paper:
            found = _search_as_paper(job, comparison, _searches(recorded))
        else:
            found = _search(job, options, comparison, recorded)
        with job.timed("naming"):
            matches = best_matches([motif.matrix for motif in found.motifs], names)
        promoters = comparison.promoters
        discovery = Discovery(promoters.source.path.name, len(promoters), recorded, promoters.sketch(found.promoters))
        motifs = []
        for rank, (motif, own_matches) in enumerate(zip(found.motifs, matches, strict=True), 1):
            matrix = replace(motif.matrix, origin=Origin(discovery, rank, motif.p_value))
            motifs.append(replace(motif, matrix=matrix, matches=tuple(own_matches)))
        yield replace(found, motifs=motifs)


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
    return [motif.matrix for motif in _find(job, plan, n_motifs).motifs]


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


def _searches(options: SearchOptions) -> list[OligomerSearch]:
    n_kept = WORDS_LISTED if options.paper else RANKED
    return [
        OligomerSearch(width, mismatches, options.strand == "both", options.quorum, n_kept)
        for width, mismatches in zip(options.widths, options.mismatches, strict=True)
    ]


def _search_as_paper(job: Job, comparison: Comparison, searches: list[OligomerSearch]) -> MotifSearch:
    promoters, control = comparison.promoters, None if comparison.universe is None else comparison.universe.source
    sequences = promoters.load_searchable()
    warn_of_thin_background(promoters, control, searches)
    motifs, rankings = follow_paper(job, promoters, control, searches)
    return MotifSearch(promoters, sequences, motifs, rankings, np.empty(0), describe_input(promoters))


def _search(job: Job, options: MotifsOptions, comparison: Comparison, recorded: SearchOptions) -> MotifSearch:
    promoters = comparison.promoters
    sequences = promoters.load_searchable()
    with job.timed("background"):
        plan = _plan(job, comparison, recorded)
    if options.mask == "auto" and promoters.source.species and not plan.conserved:
        log.warning("The control lacks the aligned species, so conservation is not used; --control-genes keeps it.")
    with job.timed("search"):
        found = _find(job, plan, options.n_motifs)
    motifs, null, is_tested = found.motifs, np.empty(0), bool(found.motifs) and options.null_sets != 0
    if is_tested:
        with job.timed("null sets"):
            null = null_distribution(job.runner, plan, [one.score for one in motifs], options.seed, options.null_sets)
        motifs = [replace(one, p_value=tail_probability(one.score, null) if len(null) else SMALLEST) for one in motifs]
    motifs = sorted(motifs, key=lambda one: one.end != "high" or one.p_value > SIGNIFICANT)
    motifs = [
        replace(one, matrix=replace(one.matrix, id=f"m{rank}_{one.consensus}")) for rank, one in enumerate(motifs, 1)
    ]
    control = SHUFFLES if comparison.universe is None else f"{comparison.kind} matched in length, GC and CpG content"
    facts = describe_input(promoters, found.control, control) | {"null_description": plan.null_description}
    facts |= {"null_sets": len(null), "is_tested": is_tested, "conservation_weighted": plan.conserved}
    if isinstance(plan, RankingPlan):
        sequences, facts["ends"] = found.promoters.load(), found.ends
    return MotifSearch(found.promoters, sequences, motifs, found.rankings, null, facts)


def _find(job: Job, plan: Plan, count: int) -> Found:
    return job.runner.compute("Searching", plan.search, [count], Load.MIXED)[0]


def _plan(job: Job, comparison: Comparison, options: SearchOptions) -> Plan:
    promoters, universe, source = comparison.promoters, comparison.universe, comparison.promoters.source
    conserved = options.mask == "auto" and bool(source.species)
    if conserved and universe is not None:
        conserved = set(source.species) <= set(universe.source.species)
        if conserved and universe.source is not source:
            universe = replace(universe, source=universe.source.with_species(source.species))
    both_strands = options.strand == "both"
    common = promoters, conserved, both_strands, tuple(_searches(options))
    if universe is None and comparison.ranking is not None:
        pool = PoolPlan((promoters,), conserved, both_strands, once_each=True)
        job.runner.choose_device(WORD_SECONDS * pool.n_bases * min(ROUNDS))
        return RankingPlan(*common, pool=pool, ranking=comparison.ranking)
    if universe is None:
        job.runner.choose_device(WORD_SECONDS * promoters.lengths.sum())
        return AlonePlan(*common, kind=AloneClass.of(source.regions.n_acgt[promoters.rows], conserved))
    if universe.source is source and not comparison.given:
        pool = shared_pool(job.runner, promoters, conserved, both_strands)
        in_pool = np.flatnonzero(~np.isin(pool.parts[0].rows, universe.rows))
    else:
        pool = own_pool(promoters, universe, conserved, both_strands)
        in_pool = len(pool.parts[0]) + np.arange(len(promoters))
    job.runner.choose_device(WORD_SECONDS * pool.n_bases)
    (kind,) = job.runner.compute("Preparing the pool", partial(_class_of, pool), [promoters], Load.MIXED)
    return SetPlan(*common, pool=pool, in_pool=in_pool, kind=kind)


def _class_of(pool: PoolPlan, promoters: Promoters, device: str) -> PoolClass:
    return PoolClass.of(promoters.load(), pool.load(device))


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
