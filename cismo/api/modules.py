"""`modules`: the combination of matrices that marks a set of genes."""

from collections.abc import Iterator, Sequence

from cismo.api.groups import answer
from cismo.api.inputs import open_library
from cismo.api.public import public
from cismo.api.questions import Question, Step, choose_comparison
from cismo.api.results import ModuleResult
from cismo.io.source import Source
from cismo.methods.job import Job
from cismo.methods.modules.ranking import split_ranking
from cismo.methods.modules.search import MOST_MATRICES, search_sets
from cismo.options.modules import ModulesOptions


@public(ModulesOptions)
def modules(options: ModulesOptions) -> ModuleResult:
    """Evolve a model of composite modules that tells a set of genes from a control, or that follows `expression`.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="singles", regions=200, length=300)
    >>> found = cismo.modules(
    ...     data / "promoters.fa", data / "genes.txt", library=data / "library.jaspar", restarts=1, generations=10
    ... )
    >>> found.heldout_auc > 0.8
    True
    """
    return answer(MODULES, options)


def _ask(job: Job, source: Source, options: ModulesOptions) -> Question[ModulesOptions]:
    matched, comparison = choose_comparison(job, source, options, disjoint=True)
    if comparison.ranking is not None:
        comparison = split_ranking(comparison.promoters, comparison.ranking, options)
    return Question(options, matched, comparison)


def _answer(job: Job, questions: Sequence[Question[ModulesOptions]]) -> Iterator[ModuleResult]:
    matrices = open_library(job, questions[0].options.library, MOST_MATRICES)
    searches = search_sets(job, [(question.options, question.comparison) for question in questions], matrices)
    for question, search in zip(questions, searches, strict=True):
        yield ModuleResult.of(search, question.record(job, search.facts))


_OF_THE_SEARCH = (
    "singles pairs modules window distance count weights miss_cost population generations patience survival "
    "recombination mutation restarts folds permutations prune seed"
)
MODULES = Step(ModulesOptions, ModuleResult, _ask, _answer, sets_at_once=1, swept_together=_OF_THE_SEARCH.split())
