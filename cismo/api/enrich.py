"""`enrich`: which known matrices go with a set of genes or a ranking. `affinities`: the table that it reads."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cismo.api.genes import find_genes
from cismo.api.groups import Outcome, answer, failure
from cismo.api.inputs import open_input_of, open_library, open_source
from cismo.api.public import public
from cismo.api.questions import Question, Step, choose_comparison
from cismo.api.results import Batch, Enrichment
from cismo.engine.dna import Array
from cismo.errors import CismoError
from cismo.io.source import Source
from cismo.io.tsv import read_table
from cismo.methods.enrich.activity import compare_sets
from cismo.methods.enrich.details import describe
from cismo.methods.enrich.scores import Tables
from cismo.methods.enrich.tests import test_sets
from cismo.methods.enrich.whole_table import affinities_of
from cismo.methods.job import Job, start
from cismo.options.enrich import AffinitiesOptions, EnrichOptions

if TYPE_CHECKING:
    import pandas as pd


@public(EnrichOptions)
def enrich(options: EnrichOptions) -> Enrichment:
    """Find the known matrices that bind a set of genes more than others like them, or that go with `expression`.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="expression", regions=300, length=300)
    >>> promoters, library = data / "promoters.fa", data / "library.jaspar"
    >>> known = cismo.enrich(promoters, data / "genes.txt", library=library)
    >>> "HNF4A" in known.enrichment.query("q_value < 0.05 and z > 0")["name"].tolist()
    True
    >>> cismo.enrich(promoters, expression=data / "expression.tsv", library=library).verdict[:16]
    'With high values'
    """
    return answer(ENRICH, options)


@public(AffinitiesOptions)
def affinities(options: AffinitiesOptions) -> "pd.DataFrame":
    """The table of regions x matrices: base-2 logarithms of each region's summed binding odds.

    Rows go by the regions' names and columns by the matrices' ids. `attrs` has the `genes` of the rows and the `names`
    of the columns. A region with no unmasked DNA has NaN.

    Examples
    --------
    >>> table = cismo.affinities({"with": "ATGTCACGTGACAT", "without": "ATGTCAGTTGACAT"}, library="jaspar:fungi:CBF1")
    >>> table.idxmax().tolist()
    ['with']
    """
    import pandas as pd

    with start(options) as job:
        source = open_source(job, options.input, options.names, options.species, options.downstream)
        matrices = open_library(job, options.library)
        rows = find_genes(job, source, options.genes).rows
        table = Tables(job.runner, options, matrices).of_source(source)
        values = affinities_of(table, rows, options.adjusted)
    regions, motifs = source.catalog.name[rows].tolist(), [matrix.id for matrix in matrices]
    frame = pd.DataFrame(values, pd.Index(regions, name="region"), pd.Index(motifs, name="motif"), copy=False)
    frame.attrs["genes"] = dict(zip(regions, source.catalog.gene[rows].tolist(), strict=True))
    frame.attrs["names"] = {matrix.id: matrix.name for matrix in matrices}
    return frame


def _ask(job: Job, source: Source, options: EnrichOptions) -> Question[EnrichOptions]:
    return Question(options, *choose_comparison(job, source, options))


def _answer(job: Job, questions: Sequence[Question[EnrichOptions]]) -> Iterator[Enrichment]:
    options, comparisons = questions[0].options, [question.comparison for question in questions]
    outcomes = test_sets(job, options, comparisons, open_library(job, options.library))
    for question, tested in zip(questions, outcomes, strict=True):
        if isinstance(tested, CismoError):
            raise tested
        detailed = describe(job, options, tested)
        yield Enrichment.of(detailed, question.record(job, detailed.facts))


class _EnrichStep(Step[EnrichOptions, Enrichment]):
    def prepare(self, job: Job, sets: Sequence[EnrichOptions]) -> None:
        options = sets[0]
        source = open_input_of(job, options)
        n_genes = sum(len(own.genes) if isinstance(own.genes, list) else len(source) for own in sets)
        if options.control is None and 2 * n_genes > len(source):
            Tables(job.runner, options, open_library(job, options.library)).of_source(source).build()

    def summarise(
        self, job: Job, questions: Mapping[str, Question[EnrichOptions]]
    ) -> tuple[dict[str, Outcome], dict[str, Array]]:
        outcomes, z_by_task = {}, {}
        options, comparisons = next(iter(questions.values())).options, [one.comparison for one in questions.values()]
        all_tested = test_sets(job, options, comparisons, open_library(job, options.library))
        for name, tested in zip(questions, all_tested, strict=True):
            if isinstance(tested, CismoError):
                outcomes[name] = failure(tested)
            else:
                outcomes[name], z_by_task[name] = {"status": "done", **tested.headline()}, tested.z.astype(np.float32)
        return outcomes, z_by_task

    def complete(self, job: Job, options: EnrichOptions, batch: Batch, summarised: Any = None) -> None:
        done = [row for row in batch.rows if row["status"] == "done"]
        if not done or "set" not in done[0]:
            return
        matrices, z_by_task = open_library(job, options.library), summarised or {}
        for task in (row["task"] for row in done if row["task"] not in z_by_task):
            z_by_motif = _z_by_motif(batch, task)
            z_by_task[task] = np.array([z_by_motif.get(matrix.id, np.nan) for matrix in matrices])
        label = "set" if len({row["set"] for row in done}) == len(done) else "task"
        z_by_set = {row[label]: z_by_task[row["task"]] for row in done}
        batch.tables["activity"], batch.best = compare_sets(matrices, z_by_set)


def _z_by_motif(batch: Batch, task: str) -> dict[str, float]:
    """From the task's file if it has one, since an earlier run or another shard may have done it."""
    if batch.folder is None:
        table = batch.results[task].tables["enrichment"]
    else:
        folder = batch.folder / task
        table = read_table(
            (folder / "enrich" if (folder / "enrich").is_dir() else folder) / "enrichment.tsv", ["motif"]
        )
    return dict(zip(table["motif"], table["z"], strict=True))


ENRICH = _EnrichStep(EnrichOptions, Enrichment, _ask, _answer, sets_at_once=256)
