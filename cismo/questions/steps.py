"""The analyses of sets of genes. Each asks a question of every set, and answers many in one call of its method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from cismo.errors import CismoError
from cismo.io.genes import Matched
from cismo.io.promoters import Promoters
from cismo.io.source import Source
from cismo.methods.centring import find_centring
from cismo.methods.controls import FEWEST_CONTROLS, Comparison
from cismo.methods.enrich.details import describe, list_sites
from cismo.methods.enrich.findings import test_sets
from cismo.methods.find import find_in_sets, search_for_find
from cismo.methods.input_facts import describe_input
from cismo.methods.job import Job
from cismo.methods.modules import search as module_search
from cismo.methods.modules.search import split_ranking
from cismo.methods.motifs import search as motif_search
from cismo.methods.scan import scan_sets
from cismo.methods.spacing import find_spacings, space_sets
from cismo.options.analyses import EnrichOptions, FindOptions, MotifsOptions, ScanOptions, SpacingOptions
from cismo.options.modules import ModulesOptions
from cismo.options.shared import SetOptions
from cismo.options.variants import VariantsOptions
from cismo.questions.candidates import GeneStates
from cismo.questions.genes import choose_comparison, choose_set, find_chosen_genes, given_control, masked
from cismo.questions.inputs import open_library, open_source, with_input_built
from cismo.questions.library import with_library
from cismo.questions.variants import survey_variants
from cismo.results.base import REPORT_FILES, SIGNIFICANT, Result
from cismo.results.enrich import Enrichment
from cismo.results.find import Factors
from cismo.results.modules import ModuleResult
from cismo.results.motifs import MotifResult
from cismo.results.sites import ScanResult
from cismo.results.spacing import SpacingResult
from cismo.results.variants import VariantResult

Given = TypeVar("Given", bound=SetOptions)
Answer = TypeVar("Answer", bound=Result)
Search = Callable[[Job, Any, Sequence[Comparison]], Sequence[motif_search.Searched | None]]


@dataclass(frozen=True)
class Question(Generic[Given]):
    """One set, ready for a method."""

    options: Given
    matched: Matched
    comparison: Comparison
    is_searched: bool = False
    searched: motif_search.Searched | None = None

    def record(self, job: Job, facts: dict[str, Any]) -> dict[str, Any]:
        return job.record(self.options, genes=self.matched.summary(), **facts)


@dataclass(frozen=True)
class Step(Generic[Given, Answer]):
    """An analysis of sets of genes. Questions that are answered together differ only in their sets, or only in
    the options of `swept_together`."""

    options: type[Given]
    result: type[Answer]
    ask: Callable[[Job, Source, Given], Question[Given]]
    answer: Callable[[Job, Sequence[Question[Given]]], Iterator[Answer]]
    at_once: int = 16  # the most that are answered together
    swept_together: Sequence[str] = ()
    search: Search | None = None  # the part of `answer` that a batch does first, for far more sets at once


def with_searches(job: Job, search: Search, questions: Sequence[Question[Given]]) -> Sequence[Question[Given]]:
    if all(question.is_searched for question in questions):
        return questions
    searches = search(job, questions[0].options, [question.comparison for question in questions])
    return [replace(own, is_searched=True, searched=found) for own, found in zip(questions, searches, strict=True)]


def _ask_motifs(job: Job, source: Source, options: MotifsOptions) -> Question[MotifsOptions]:
    if options.paper:
        matched, promoters = choose_set(job, source, options)
        control = given_control(job, source, options)
        comparison = Comparison(promoters, Promoters(control.source, control.rows, promoters.mask) if control else None)
    else:
        matched, comparison = choose_comparison(job, source, options, fewest_given=FEWEST_CONTROLS)
    motif_search.check_size(comparison, options.paper)
    return Question(with_library(job, source, options), matched, comparison)


def _answer_motifs(job: Job, questions: Sequence[Question[MotifsOptions]]) -> Iterator[MotifResult]:
    options, known = questions[0].options, open_library(job, questions[0].options.library)
    for question in with_searches(job, motif_search.search_together, questions):
        search = motif_search.finish(job, options, question.comparison, question.searched, known)
        found, both_strands = [motif.matrix for motif in search.motifs], options.strand == "both"
        searched = replace(question.comparison, promoters=search.promoters)  # of a ranking, only its ends
        centring = find_centring(job, searched, found, options.treat_as, both_strands)
        significant = [motif.matrix for motif in search.motifs if motif.p_value <= SIGNIFICANT]
        spaced = find_spacings(job, search.promoters, significant) if significant else None
        yield MotifResult.of(search, centring, spaced, question.record(job, search.facts))


def _ask_enrich(job: Job, source: Source, options: EnrichOptions) -> Question[EnrichOptions]:
    return Question(with_library(job, source, options), *choose_comparison(job, source, options))


def _answer_enrich(job: Job, questions: Sequence[Question[EnrichOptions]]) -> Iterator[Enrichment]:
    options, comparisons = questions[0].options, [question.comparison for question in questions]
    outcomes = test_sets(job, options, comparisons, open_library(job, options.library))
    for question, tested in zip(questions, outcomes, strict=True):
        if isinstance(tested, CismoError):
            raise tested
        detailed, order = describe(job, tested), tested.order
        has_sites = tested.is_significant & ((tested.z > 0) | (question.comparison.ranking is not None))
        sites = list_sites(job, detailed, order[has_sites[order]].tolist())
        listed = replace(question.comparison, promoters=detailed.listed)
        centring = find_centring(job, listed, tested.matrices, options.treat_as, options.strand == "both")
        yield Enrichment.of(detailed, sites, centring, question.record(job, detailed.facts))


def _ask_find(job: Job, source: Source, options: FindOptions) -> Question[FindOptions]:
    options = with_library(job, source, with_input_built(job, options))
    return Question(options, *choose_comparison(job, source, options, fewest_given=FEWEST_CONTROLS))


def _answer_find(job: Job, questions: Sequence[Question[FindOptions]]) -> Iterator[Factors]:
    options, comparisons = questions[0].options, [question.comparison for question in questions]
    searches = [question.searched for question in with_searches(job, search_for_find, questions)]
    outcomes = find_in_sets(job, options, comparisons, searches, open_library(job, options.library))
    for question, merged in zip(questions, outcomes, strict=True):
        states = GeneStates.of(job, question.options, question.matched, question.comparison)
        yield Factors.of(merged, states.sort, question.record(job, merged.known.facts))


def _ask_spacing(job: Job, source: Source, options: SpacingOptions) -> Question[SpacingOptions]:
    matched, promoters = choose_set(job, source, options)
    return Question(options, matched, Comparison(promoters, None))


def _answer_spacing(job: Job, questions: Sequence[Question[SpacingOptions]]) -> Iterator[SpacingResult]:
    options, sets = questions[0].options, [question.comparison.promoters for question in questions]
    outcomes = space_sets(job, options, sets, open_library(job, options.library))
    for question, spaced in zip(questions, outcomes, strict=True):
        facts = describe_input(spaced.promoters) | {"n_tests": spaced.n_tests}
        yield SpacingResult.of(spaced, question.record(job, facts))


def _ask_scan(job: Job, source: Source, options: ScanOptions) -> Question[ScanOptions]:
    matched = find_chosen_genes(job, source, options)
    return Question(options, matched, Comparison(masked(source, matched.rows, options.mask), None))


def _answer_scan(job: Job, questions: Sequence[Question[ScanOptions]]) -> Iterator[ScanResult]:
    options, sets = questions[0].options, [question.comparison.promoters for question in questions]
    control = None if options.control is None else open_source(job, options.control)
    outcomes = scan_sets(job, options, sets, open_library(job, options.library), control)
    for question, scanned in zip(questions, outcomes, strict=True):
        yield ScanResult.of(scanned, question.record(job, {"species": scanned.promoters.source.species}))


def _ask_modules(job: Job, source: Source, options: ModulesOptions) -> Question[ModulesOptions]:
    matched, comparison = choose_comparison(job, source, options, disjoint=True)
    if comparison.ranking is not None:
        comparison = split_ranking(comparison.promoters, comparison.ranking, options)
    return Question(options, matched, comparison)


def _answer_modules(job: Job, questions: Sequence[Question[ModulesOptions]]) -> Iterator[ModuleResult]:
    matrices = open_library(job, questions[0].options.library, module_search.MOST_MATRICES)
    searches = module_search.search_sets(
        job, [(question.options, question.comparison) for question in questions], matrices
    )
    for question, search in zip(questions, searches, strict=True):
        yield ModuleResult.of(search, question.record(job, search.facts))


def _ask_variants(job: Job, source: Source, options: VariantsOptions) -> Question[VariantsOptions]:
    matched = find_chosen_genes(job, source, options)
    options = with_library(job, source, options) if options.model is None else options
    return Question(options, matched, Comparison(masked(source, matched.rows, "none"), None))


def _answer_variants(job: Job, questions: Sequence[Question[VariantsOptions]]) -> Iterator[VariantResult]:
    for question in questions:
        survey = survey_variants(job, question.options, question.comparison.promoters)
        yield VariantResult.of(survey, question.record(job, survey.facts))


_OF_THE_SEARCH = (
    "singles pairs modules window distance count weights miss_cost population generations patience survival "
    "recombination mutation restarts folds permutations prune seed set"
)
# In the order in which a config runs them.
STEPS: dict[str, Step[Any, Any]] = {
    "find": Step(FindOptions, Factors, _ask_find, _answer_find, search=search_for_find),
    "motifs": Step(MotifsOptions, MotifResult, _ask_motifs, _answer_motifs, search=motif_search.search_together),
    "enrich": Step(EnrichOptions, Enrichment, _ask_enrich, _answer_enrich, at_once=256),
    "spacing": Step(SpacingOptions, SpacingResult, _ask_spacing, _answer_spacing),
    "scan": Step(ScanOptions, ScanResult, _ask_scan, _answer_scan),
    "modules": Step(ModulesOptions, ModuleResult, _ask_modules, _answer_modules, 48, _OF_THE_SEARCH.split()),
    "variants": Step(VariantsOptions, VariantResult, _ask_variants, _answer_variants),
}


def expected_files(steps: list[str], report: bool) -> list[str]:
    """What these steps may write, so that an obstacle is found before they run."""
    if len(steps) == 1:
        return STEPS[steps[0]].result.files(report)
    names = [f"{step}/{name}" for step in steps for name in STEPS[step].result.files(report=False)]
    return [*names, *REPORT_FILES] if report else names
