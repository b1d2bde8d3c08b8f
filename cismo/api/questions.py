"""Choosing a set and its control, for every analysis."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from cismo.api.genes import find_chosen_genes, find_genes, refuse_whole_table
from cismo.api.inputs import open_control, open_input_of
from cismo.api.rankings import read_ranking
from cismo.api.results import Batch, Saveable
from cismo.engine.masking import Mask
from cismo.engine.ranking import Ranking
from cismo.io.genes import Matched
from cismo.io.promoters import Promoters
from cismo.io.source import Source
from cismo.methods.controls import Comparison, GivenControl, find_comparison
from cismo.methods.job import Job
from cismo.options.shared import ComparisonOptions, RankingOptions, SetOptions
from cismo.options.spacing import SpacingOptions

log = logging.getLogger(__name__)
Given = TypeVar("Given", bound=SetOptions)
Answer = TypeVar("Answer", bound=Saveable)


@dataclass(frozen=True)
class Question(Generic[Given]):
    """One set, ready for a method."""

    options: Given
    matched: Matched
    comparison: Comparison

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
    sets_at_once: int  # the most that one task of a batch takes
    swept_together: Sequence[str] = ()

    def within(self, job: Job, options: Given) -> Answer:
        """A single set is a batch of one."""
        source = open_input_of(job, options)
        (answer,) = self.answer(job, [self.ask(job, source, options)])
        return answer

    def prepare(self, job: Job, sets: Sequence[Given]) -> None:
        """Build what the groups of a batch would otherwise each build for themselves."""

    def summarise(self, job: Job, questions: Mapping[str, Question[Given]]) -> tuple[dict[str, Any], dict[str, Any]]:
        """For --summary-only: the status and main figures of each set, and whatever `complete` needs of it."""
        raise NotImplementedError

    def complete(self, job: Job, options: Given, batch: Batch, summarised: Any = None) -> None:
        """Add to a finished batch what compares its sets."""


def choose_set(job: Job, source: Source, options: ComparisonOptions | SpacingOptions) -> tuple[Matched, Promoters]:
    """Each gene once."""
    matched = find_chosen_genes(job, source, options)
    refuse_whole_table(job, source, options, matched)
    rows = source.catalog.once_each(matched.rows)
    if n_copies := len(matched.rows) - len(rows):
        log.info("Isoforms and identical regions count once: %d left out.", n_copies)
    return matched, Promoters(source, rows, Mask.parse(options.mask, len(source.species)))


def given_control(job: Job, source: Source, options: ComparisonOptions) -> GivenControl | None:
    if options.control is not None:
        other = job.once(("control", source.identity), partial(open_control, job, options.control, source.catalog))
        return GivenControl(other, np.arange(len(other)), is_other_input=True)
    if options.control_genes is not None:
        matched = job.once("control genes", partial(find_genes, job, source, options.control_genes))
        return GivenControl(source, matched.rows, is_other_input=False)
    return None


def choose_comparison(
    job: Job, source: Source, options: ComparisonOptions, fewest_given: int = 1, disjoint: bool = False
) -> tuple[Matched, Comparison]:
    """The set and what it is compared with, or a ranking. See `find_comparison` for the last two arguments."""
    if isinstance(options, RankingOptions) and options.expression is not None:
        matched, rows, values = read_ranking(job, source, options)
        ranked = Promoters(source, rows, Mask.parse(options.mask, len(source.species)))
        return matched, Comparison(ranked, None, ranking=Ranking(values))
    matched, promoters = choose_set(job, source, options)
    return matched, find_comparison(promoters, given_control(job, source, options), fewest_given, disjoint)
