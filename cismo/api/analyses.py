"""The functions that return the result of an analysis."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cismo.api.public import public
from cismo.batches.answers import answer
from cismo.batches.folders import run_sets
from cismo.errors import CismoError
from cismo.io.genes import read_gmt
from cismo.io.promoters import Promoters
from cismo.methods.enrich.scores import Tables, affinities_of
from cismo.methods.job import Job, start
from cismo.methods.modules.predict import rank_targets
from cismo.options.analyses import (
    AffinitiesOptions,
    CatalogOptions,
    EnrichOptions,
    FindOptions,
    MotifsOptions,
    ScanOptions,
    SpacingOptions,
)
from cismo.options.kinds import DataFrame, GeneSets, Input, PathLike
from cismo.options.modules import ModulesOptions, PredictOptions
from cismo.options.shared import Saving
from cismo.questions.genes import find_genes
from cismo.questions.inputs import open_library, open_source
from cismo.questions.library import with_library
from cismo.questions.models import matched_to, open_model
from cismo.questions.steps import STEPS
from cismo.results.batch import Batch
from cismo.results.catalog import MotifCatalog
from cismo.results.enrich import Enrichment
from cismo.results.find import Factors
from cismo.results.modules import ModuleResult
from cismo.results.motifs import MotifResult
from cismo.results.prediction import Prediction
from cismo.results.sites import ScanResult
from cismo.results.spacing import SpacingResult

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


@public(FindOptions)
def find(options: FindOptions) -> Factors:
    """Find the families of factors behind a set of genes, a ranking or peaks, from known matrices and new motifs.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="singles", regions=200, length=300, planted=40)
    >>> found = cismo.find(data / "promoters.fa", data / "genes.txt", library=data / "library.jaspar", n_motifs=1)
    >>> "HNF4A/HNF4G" in found.targets, found.factors["direction"][0]
    (True, 'enriched')
    """
    with start(options) as job:
        return answer(job, options)


@public(MotifsOptions)
def motifs(options: MotifsOptions) -> MotifResult:
    """Find the motifs that a set of genes share, or that mark the ends of a ranking, each with a p-value.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="singles", regions=200, length=300, planted=40)
    >>> found = cismo.motifs(data / "promoters.fa", data / "genes.txt", library=data / "library.jaspar", n_motifs=1)
    >>> found.is_significant, len(found.motifs)
    (True, 1)
    """
    with start(options) as job:
        return answer(job, options)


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
    with start(options) as job:
        return answer(job, options)


@public(SpacingOptions)
def spacing(options: SpacingOptions) -> SpacingResult:
    """Find the distances and orientations at which two matrices, or one and itself, have sites more often than chance.

    Examples
    --------
    >>> import random
    >>> def dna(length):
    ...     return "".join(random.choices("ACGT", k=length))
    >>> peaks = {f"peak{n}": dna(50) + "GTAAACAA" + dna(4) + "TTCCCAAATTAGGAAA" + dna(50) for n in range(40)}
    >>> found = cismo.spacing(peaks, library="jaspar:fungi", primary="MCM1")
    >>> "FKH2" in found.spacing.query("q_value < 0.05")["second_name"].tolist()
    True
    """
    with start(options) as job:
        return answer(job, options)


@public(ScanOptions)
def scan(options: ScanOptions) -> ScanResult:
    """Find the sites of a library's matrices by Match's similarity.

    Examples
    --------
    >>> found = cismo.scan({"MET28": "TTGACTAAGTCACGTGATATAAGC"}, library="jaspar:fungi", cutoff=0.99)
    >>> found.sites.query("name == 'CBF1'")["sequence"].str.contains("CACGTG").all().item()
    True
    """
    with start(options) as job:
        return answer(job, options)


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
    with start(options) as job:
        return answer(job, options)


def batch(
    command: str,
    input: Input,
    sets: PathLike | GeneSets | DataFrame,
    output: PathLike,
    *,
    force: bool = False,
    report: bool = True,
    **options: object,
) -> Batch:
    """Run one analysis on many sets, each into a folder of its own. After an interruption, the same call continues.

    It raises only if every set fails for one reason; see `failed` otherwise.

    Parameters
    ----------
    command : find, motifs, enrich, spacing, scan or modules
        The function to run.
    input : a path, what `build` or `load` returned or a dict of sequences
        A store or a FASTA file.
    sets : a path, a dict or a DataFrame
        A .gmt file, lists of genes by the name of their set, or a table with the keyword `by` or `each_column`.
    output : a path
        Folder for the sets' folders and summary.tsv.
    force : true or false; default False
        Replace the results of other inputs, other settings or another version of cismo.
    report : true or false; default True
        Write report.html and its figures, beside the tables.
    **options
        The other keywords of that function.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="singles", regions=300, length=300)
    >>> genes = (data / "genes.txt").read_text().split()
    >>> sets = {"odd": genes[::2], "even": genes[1::2]}
    >>> done = cismo.batch("enrich", data / "promoters.fa", sets, "out", library=data / "library.jaspar", report=False)
    >>> done.summary["status"].tolist()
    ['done', 'done']
    """
    if command not in STEPS:
        raise CismoError(f"A batch runs one of {', '.join(STEPS)}, not {command!r}.")
    if isinstance(sets, Mapping):
        sets = {name: [genes] if isinstance(genes, str) else genes for name, genes in sets.items()}
    given = STEPS[command].options(input, **{"expression" if options.get("each_column") else "genes": sets}, **options)
    if not given.has_many_sets and isinstance(sets, str | Path):  # a .gmt file under another name
        given = replace(given, genes=read_gmt(Path(sets)))
    if not given.has_many_sets:
        raise CismoError("`sets` must be a .gmt file, a dict of gene lists, or a table with `by` or `each_column`.")
    return run_sets(given, Saving(output=output, force=force, report=report))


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
        matrices = open_library(job, with_library(job, source, options).library)
        rows = find_genes(job, source, options.genes).rows
        table = Tables(job.runner, options, matrices).of_source(source)
        values = affinities_of(table, rows, options.adjusted)
    regions, motifs = source.regions.name[rows].tolist(), [matrix.id for matrix in matrices]
    frame = pd.DataFrame(values, pd.Index(regions, name="region"), pd.Index(motifs, name="motif"), copy=False)
    frame.attrs["genes"] = dict(zip(regions, source.regions.gene[rows].tolist(), strict=True))
    frame.attrs["names"] = {matrix.id: matrix.name for matrix in matrices}
    return frame


@public(PredictOptions)
def predict(options: PredictOptions) -> Prediction:
    """Rank promoters under a model of `modules`, with a q-value and the sites behind each score.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="singles", regions=200, length=300)
    >>> promoters, genes = data / "promoters.fa", (data / "genes.txt").read_text().split()
    >>> model = cismo.modules(promoters, genes, library=data / "library.jaspar", restarts=1, generations=10, folds=0)
    >>> cismo.predict(promoters, model).scores["gene"][0] in genes
    True
    """
    with start(options) as job:
        saved = open_model(job, options.model)
        source = open_source(job, options.input, options.names, options.species, options.downstream)
        saved, source, mask = matched_to(saved, source, options.mask, bool(options.species))
        promoters = Promoters(source, find_genes(job, source, options.genes).rows, mask)
        targets = rank_targets(job.runner, saved, promoters, options)
        return Prediction.of(targets, job.record(options, species=source.species, **targets.facts))


@public(CatalogOptions)
def catalog(options: CatalogOptions) -> MotifCatalog:
    """Find every motif that a store's alignment conserves beyond chance, with its sites and target genes.

    Examples
    --------
    >>> data = cismo.simulate("sim", regions=150, length=500, planted=150)
    >>> found = cismo.catalog(cismo.build("sim.zarr", maf=data / "upstream.maf.gz"))
    >>> found.is_significant, len(found.targets[found.motifs["motif"][0]]) > 20
    (True, True)
    """
    with start(options) as job:
        return find_motif_catalog(job, options)


def find_motif_catalog(job: Job, options: CatalogOptions) -> MotifCatalog:
    from cismo.methods.catalog import find_conserved_motifs  # whose kernels the other analyses need not load

    source = open_source(job, options.store, options.names, options.species)
    options = with_library(job, source, options)
    outcome = find_conserved_motifs(job, source, options.n_motifs, open_library(job, options.library))
    return MotifCatalog.of(outcome, job.record(options, **outcome.facts))
